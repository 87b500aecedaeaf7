//! One seed's run: players come in, things go wrong, and then all must be well again.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arena::Arena;
use duel::Duel;
use fastrand::Rng;
use tickwire::client::protocol::RoomId;
use tickwire::client::{Code, Event, Failure, HostedMatch, Options, RelayedMatch};
use tickwire::server::{App, Caller, Settings};
use tickwire::services::{Matchmaking, Results, Storage};
use tickwire::sync::{Header, Sealing, Seat};
use tickwire::testing::TestServer;
use tickwire::wire::{Tick, Time};

use crate::faults::{self, Fault};
use crate::games::{Audit, Serial, Subject};
use crate::machine::{Hands, Machine, Nonce};
use crate::modes::{Mode, Truth};

/// How long each part of the healing may take.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a player who is in touch may take to hear of a new node.
const NEWS_TAKES: Duration = Duration::from_secs(2);

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub(crate) fn run(seed: u64, tells: bool) {
    let mut rng = Rng::with_seed(seed);
    let players = rng.usize(2..=4);
    let tell = match rng.u8(..10) {
        0..3 => Story::<HostedMatch<Audit>>::tell,
        3..7 => Story::<RelayedMatch<Audit>>::tell,
        7 => Story::<HostedMatch<Arena>>::tell,
        8 => Story::<RelayedMatch<Arena>>::tell,
        _ => Story::<RelayedMatch<Duel>>::tell,
    };
    tell(seed, players, rng, tells);
}

struct Player<M> {
    machine: Machine<M>,
    link: &'static str,
    link_mends_at: Time,
    /// Where its last machine was.
    held: Option<(RoomId, Seat)>,
}

impl<M> Player<M> {
    const fn new(machine: Machine<M>, link: &'static str, held: Option<(RoomId, Seat)>) -> Self {
        Self { machine, link, link_mends_at: Time::NEVER, held }
    }
}

struct Node {
    number: usize,
    started_at: Time,
    broker_mends_at: Time,
}

struct Story<M> {
    test: TestServer,
    app: Box<dyn Fn() -> App>,
    header: Header,
    searches: bool,
    players: Vec<Player<M>>,
    /// Those that run and do not drain.
    nodes: Vec<Node>,
    /// A killed node takes sessions and rooms with it, and a stranded player loses their session. Nothing else may.
    has_lost_a_node: bool,
    /// A node was out of reach before all had entered.
    has_lost_touch: bool,
    healed_at: Time,
    /// One who logs in before this may not be told of their seat at another node.
    nodes_meet_at: Time,
    truth: Arc<Mutex<Truth>>,
    rng: Rng,
    tells: bool,
}

impl<M: Mode> Story<M> {
    fn tell(seed: u64, players: usize, rng: Rng, tells: bool) {
        let mut story = Self::new(seed, players, rng, tells);
        if story.rng.u8(..5) > 0 {
            story.until("all play", Hands::Busy, Self::all_play);
        }
        for _ in 0..story.rng.u8(1..8) {
            let next = story.test.now() + ms(story.rng.u64(..1500));
            story.until("the next fault", Hands::Busy, |story| story.test.now() >= next);
            story.strike();
        }
        story.until("the faults are over", Hands::Busy, |story| story.test.now() >= story.healed_at);
        story.until("all are in rooms", Hands::Busy, |story| story.machines().all(|it| it.place.is_some()));
        if !story.is_split() {
            story.check_progress();
        }
    }

    fn new(seed: u64, players: usize, mut rng: Rng, tells: bool) -> Self {
        let mut header = M::Game::header(players, &mut rng);
        if M::IS_RELAYED {
            header.rules.turn_ticks = [1, 1, 2, 4][rng.usize(..4)];
            header.rules.keyframe_every = ms(rng.u64(1000..30_000));
            header.rules.sealing =
                if rng.bool() { Sealing::Timed { wait: ms(rng.u64(..100)) } } else { header.rules.sealing };
        }
        // Only where each player has a team of their own.
        let searches = header.seats.len() <= players && rng.u8(..3) == 0;
        let (players, is_cluster) = (players.min(header.seats.len()), rng.u8(..3) == 0);
        let (truth, nonces) = (Arc::<Mutex<Truth>>::default(), Arc::new(Mutex::new(BTreeSet::new())));
        let (own_header, own_truth) = (header.clone(), truth.clone());
        let app = move || {
            let nonces = nonces.clone();
            let app = App::new().call(move |_: Caller, Nonce(nonce)| {
                assert!(nonces.lock().unwrap().insert(nonce), "a call has run twice");
                async move { Ok(nonce) }
            });
            match M::serve(app, &own_header, players as u8, &own_truth) {
                (app, mode) if searches => {
                    app.with(Storage).with(Results).with(Matchmaking::new().mode("game", mode))
                }
                (app, _) => app,
            }
        };
        let settings = if is_cluster { "nats = 'any'" } else { "" }.parse().unwrap();
        let mut story = Self {
            test: TestServer::with_settings(app(), settings, seed),
            app: Box::new(app),
            header,
            searches,
            players: Vec::new(),
            nodes: vec![Node { number: 0, started_at: Time::ZERO, broker_mends_at: Time::NEVER }],
            has_lost_a_node: false,
            has_lost_touch: false,
            healed_at: Time::ZERO,
            nodes_meet_at: Time::ZERO,
            truth,
            rng,
            tells,
        };
        story.say(format_args!(
            "{} at {}, {:?}",
            std::any::type_name::<M>(),
            story.header.rate,
            story.header.rules
        ));
        story.say(format_args!("{players} players; matchmaking: {searches}; a cluster: {is_cluster}"));
        is_cluster.then(|| story.add_node());
        for number in 0..players {
            let link = faults::link(&mut story.rng);
            let machine = story.boot(number, link, Serial::default());
            story.players.push(Player::new(machine, link, None));
        }
        story
    }

    fn say(&self, line: std::fmt::Arguments<'_>) {
        self.tells.then(|| println!("{:8.3} {line}", (self.test.now() - Time::ZERO).as_secs_f64()));
    }

    fn add_node(&mut self) {
        let (started_at, number) = (self.test.now(), self.test.add_node((self.app)(), Settings::default()));
        self.nodes.push(Node { number, started_at, broker_mends_at: Time::NEVER });
    }

    fn boot(&mut self, number: usize, link: &str, sent: Serial) -> Machine<M> {
        let node = self.nodes[self.rng.usize(..self.nodes.len())].number;
        self.say(format_args!("player {number} starts on {link}, at node {node}"));
        let guest = self.test.at(node).connect(Some(&format!("player {number}")), link, Options::default());
        Machine::new(guest, M::start(&self.header, self.searches, &mut self.rng), sent, &mut self.rng)
    }

    fn restart(&mut self, number: usize) {
        let Player { machine: Machine { guest, sent, place, .. }, link, held, .. } = self.players[number];
        self.test.sleep(guest, Duration::MAX);
        let mut machine = self.boot(number, link, sent);
        // So that one who is turned away does not knock without a pause.
        machine.next_frame = self.test.now() + ms(500);
        self.players[number] = Player::new(machine, link, place.or(held));
    }

    fn strike(&mut self) {
        let fault = Fault::pick(&mut self.rng, self.nodes.len() > 1);
        let (number, place) = (self.rng.usize(..self.players.len()), self.rng.usize(..self.nodes.len()));
        self.say(format_args!("{fault:?}, for player {number} or node {}", self.nodes[place].number));
        if let (Fault::ServerStall(span) | Fault::BrokerOutage(span), 2..) = (fault, self.nodes.len()) {
            self.has_lost_touch |= self.players.iter().any(|it| it.machine.place.is_none());
            self.nodes_meet_at = self.nodes_meet_at.max(self.test.now() + span);
        }
        let (player, now) = (&mut self.players[number], self.test.now());
        let (test, guest) = (self.test.at(self.nodes[place].number), player.machine.guest);
        let mut end_of = |span| {
            self.healed_at = self.healed_at.max(now + span);
            now + span
        };
        match fault {
            Fault::Outage(settings, span) => {
                test.set_link(guest, &format!("{},{settings}", player.link.replace("burst", "4g")));
                player.link_mends_at = end_of(span);
            }
            Fault::NewLink(link) => (player.link, player.link_mends_at) = (link, now),
            Fault::NewAddress => test.change_address(guest),
            Fault::Hitch(span) => player.machine.next_frame = end_of(span),
            Fault::Sleep(span) => {
                test.sleep(guest, span);
                player.machine.next_frame = end_of(span);
            }
            Fault::Restart => self.restart(number),
            Fault::ServerHitch(span) => test.freeze(end_of(span) - now),
            Fault::ServerStall(span) => test.stall(end_of(span) - now),
            Fault::BrokerOutage(span) => {
                test.cut_off(true);
                self.nodes[place].broker_mends_at = end_of(span);
            }
            Fault::NodeReplaced | Fault::NodeKilled => {
                let node = self.nodes.remove(place).number;
                self.add_node();
                self.test.at(node).cut_off(false);
                if matches!(fault, Fault::NodeKilled) {
                    self.test.stall(Duration::MAX);
                    self.has_lost_a_node = true;
                } else {
                    self.test.drain(PATIENCE * 4);
                }
            }
        }
    }

    fn step(&mut self, hands: Hands) {
        let now = self.test.now();
        for node in self.nodes.iter_mut().filter(|node| now >= node.broker_mends_at) {
            self.test.at(node.number).cut_off(false);
            node.broker_mends_at = Time::NEVER;
        }
        for number in 0..self.players.len() {
            let Player { machine, link, link_mends_at, .. } = &mut self.players[number];
            if now >= *link_mends_at {
                self.test.set_link(machine.guest, link);
                *link_mends_at = Time::NEVER;
            }
            if now >= machine.next_frame {
                self.frame(number, hands);
            }
        }
        self.test.run(ms(1));
    }

    fn frame(&mut self, number: usize, hands: Hands) {
        let Player { machine, held, .. } = &mut self.players[number];
        let now = self.test.now();
        let told = machine.frame(&mut self.test, &mut self.truth.lock().unwrap(), hands, &mut self.rng);
        held.take_if(|_| now < self.nodes_meet_at && self.test.client(machine.guest).welcome().is_none());
        if let Some((place, held)) = machine.place.zip(*held).filter(|_| !self.has_lost_a_node) {
            assert_eq!(place, held, "player {number} has come back to another seat");
        }
        // With no gateway, one who knows of no node that still runs can only log in again.
        let knows_none = match machine.in_touch_at {
            Time::ZERO => self.nodes.iter().any(|node| node.number > 1),
            at => self.nodes[0].number > 1 && self.nodes[0].started_at + NEWS_TAKES > at,
        };
        let is_stranded = knows_none && now - machine.cut_since > PATIENCE / 3;
        self.has_lost_a_node |= is_stranded;
        let told = if is_stranded { Err(Failure::new(Code::UNAVAILABLE, "it is stranded")) } else { told };
        let was_playing = machine.place.is_some();
        match told {
            Ok(events) => {
                let news = events
                    .iter()
                    .filter(|it| !matches!(it, Event::Play { .. } | Event::Answered { failure: None, .. }));
                news.for_each(|event| self.say(format_args!("player {number}: {event:?}")));
            }
            Err(failure) => {
                self.say(format_args!("player {number}: {failure:?}"));
                assert!(!was_playing || self.has_lost_a_node, "player {number} is out: {failure:?}");
                self.restart(number);
            }
        }
    }

    #[track_caller]
    fn until(&mut self, goal: &str, hands: Hands, mut is_met: impl FnMut(&mut Self) -> bool) {
        let end = self.test.now() + PATIENCE;
        while !is_met(self) {
            if self.test.now() >= end {
                self.machines().for_each(|it| self.say(format_args!("{:?}, {:?}", it.sent, it.play.stats())));
                panic!("not within {PATIENCE:?}: {goal}");
            }
            self.step(hands);
        }
        self.say(format_args!("now {goal}"));
    }

    fn machines(&self) -> impl Iterator<Item = &Machine<M>> {
        self.players.iter().map(|player| &player.machine)
    }

    /// Nodes that cannot reach each other each open a room, and a relayed match waits until it is full.
    fn is_split(&self) -> bool {
        let rooms = BTreeSet::from_iter(self.machines().map(|it| it.place.map(|(room, _)| room)));
        M::IS_RELAYED && !self.searches && self.has_lost_touch && rooms.len() > 1
    }

    fn all_play(&mut self) -> bool {
        self.machines().all(|machine| machine.play.confirmed().0 > 0)
    }

    fn check_progress(&mut self) {
        let (mut marks, second) = (Vec::<(u16, u64, Time)>::new(), self.header.rate.ticks_in(ms(1000)));
        self.until("each runs a second of ticks, and has a call answered", Hands::Busy, |story| {
            let now = Vec::from_iter(
                story.machines().map(|it| (it.sent.stay, it.play.confirmed().0, it.in_touch_at)),
            );
            // One who has entered a room anew counts from there.
            if !marks.iter().map(|(stay, ..)| stay).eq(now.iter().map(|(stay, ..)| stay)) || !story.all_play()
            {
                marks.clone_from(&now);
            }
            now.iter().zip(&marks).all(|(now, mark)| now.1 >= mark.1 + second && now.2 > mark.2)
        });
        self.until("every command has run for all in its room", Hands::Resting, |story| {
            let has_heard = |machine: &Machine<M>, sender: &Machine<M>| match (machine.place, sender.place) {
                (Some((own, _)), Some((room, seat))) if own == room && sender.sent.number > 0 => {
                    machine.play.last_command(seat) == Some(sender.sent)
                }
                _ => true,
            };
            story.machines().all(|machine| story.machines().all(|sender| has_heard(machine, sender)))
        });
        let last = self
            .machines()
            .map(|machine| machine.play.confirmed())
            .max()
            .map(|tick| Tick(tick.0 + 2))
            .unwrap();
        self.until("all end alike", Hands::Resting, |story| {
            let truth = story.truth.lock().unwrap();
            let machines = story.players.iter_mut().map(|player| &mut player.machine);
            let ends = machines.map(|it| it.place.is_some_and(|(room, _)| it.play.ends(last, room, &truth)));
            ends.filter(|has_ended| !has_ended).count() == 0
        });
    }
}
