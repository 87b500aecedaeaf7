//! Relays and games joined by modelled links. The unreliable channel goes through the model, and the ordered ones
//! take its longest delay and lose nothing.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tickwire_link::{LinkSpec, Pipe};
use tickwire_sync::*;
use tickwire_wire::{Channel, Time};

use crate::game::{IS_FUZZED, MACHINE, Tally, build};

pub(crate) type Id = u8;
pub(crate) const RELAY: Id = 100;
pub(crate) const FRAME_US: u64 = 16_667;

type Tamper = Box<dyn FnMut(Id, &mut Vec<u8>)>;

struct Wire {
    pipe: Pipe<()>,
    ordered: VecDeque<(Time, Vec<u8>)>,
    delay: Duration,
    is_cut: bool,
    sent_len: usize,
}

pub(crate) struct Machine {
    pub(crate) game: Game<Tally, Id>,
    pub(crate) events: Vec<Event>,
    pub(crate) effects: Vec<Effect<(Seat, Option<u64>)>>,
    pub(crate) files: Vec<Vec<u8>>,
    pub(crate) is_frozen: bool,
    /// Its clock is the table's times this, plus so many microseconds.
    pub(crate) clock: (f64, u64),
    pub(crate) frame_us: u64,
    next_frame: Time,
    /// How many ticks each frame has run, and how far it was predicting.
    pub(crate) frames: Vec<(u64, u64)>,
}

pub(crate) struct Table {
    pub(crate) now: Time,
    pub(crate) relay: Option<Relay<Id>>,
    pub(crate) relay_events: Vec<RelayEvent<Id>>,
    pub(crate) relay_files: Vec<Vec<u8>>,
    pub(crate) repeaters: BTreeMap<Id, Repeater<Id>>,
    pub(crate) machines: BTreeMap<Id, Machine>,
    wires: BTreeMap<(Id, Id), Wire>,
    /// Whether every player's stick moves at random.
    pub(crate) is_busy: bool,
    /// How far time moves at once.
    pub(crate) step_us: u64,
    pub(crate) rng: fastrand::Rng,
    /// If set, it is given every message before that is sent.
    pub(crate) tamper: Option<Tamper>,
}

fn keep(part: Recorded, files: &mut Vec<Vec<u8>>) {
    files.extend(part.is_first.then(Vec::new));
    files.last_mut().unwrap().extend(part.bytes);
}

fn deliver(wires: &mut BTreeMap<(Id, Id), Wire>, now: Time, to: Id, mut handle: impl FnMut(Id, &[u8])) {
    for (&(from, _), wire) in wires.iter_mut().filter(|(ends, _)| ends.1 == to) {
        while let Some((_, bytes)) = wire.ordered.pop_front_if(|(at, _)| *at <= now && !wire.is_cut) {
            handle(from, &bytes);
        }
        while let Some(arrival) = wire.pipe.poll(now) {
            handle(from, &arrival.bytes);
        }
    }
}

impl Table {
    pub(crate) fn empty(seed: u64) -> Self {
        Self {
            now: Time::ZERO,
            relay: None,
            relay_events: vec![],
            relay_files: vec![],
            repeaters: BTreeMap::new(),
            machines: BTreeMap::new(),
            wires: BTreeMap::new(),
            is_busy: true,
            step_us: 1000,
            rng: fastrand::Rng::with_seed(seed),
            tamper: None,
        }
    }

    /// A relay, and a player for each seat that starts with one. Its id is its seat.
    pub(crate) fn new(header: Header, link: &str, options: impl Into<Options>, seed: u64) -> Self {
        let (mut table, options) = (Self::empty(seed), options.into());
        table.relay = Some(Relay::new(header.clone()).unwrap());
        for (seat, _) in (0..).zip(&header.seats).filter(|(_, seat)| seat.occupant == Occupant::Player) {
            table.seat(seat, seat, link, options.clone());
        }
        table
    }

    /// Players who are all joined to each other, of whom `host` runs the relay.
    pub(crate) fn of_peers(header: Header, host: Id, link: &str, pacing: Pacing, seed: u64) -> Self {
        let (mut table, count) = (Self::empty(seed), header.seats.len() as u8);
        for id in 0..count {
            let mut session = match id == host {
                true => Session::host(header.clone(), Seat(id.into()), pacing).unwrap(),
                false => Session::join(host, build(), pacing),
            };
            for other in (0..count).filter(|other| *other != id) {
                session.add_peer(other, Seat(other.into())).unwrap();
                table.link(id, other, link);
            }
            table.add(id, session);
        }
        table
    }

    pub(crate) fn relay(&mut self) -> &mut Relay<Id> {
        self.relay.as_mut().unwrap()
    }

    pub(crate) fn seat(&mut self, id: Id, seat: u8, link: &str, options: impl Into<Options>) {
        self.relay().admit_player(id, &[Seat(seat.into())]).unwrap();
        self.join(id, RELAY, link, options);
    }

    pub(crate) fn join(&mut self, id: Id, relay: Id, link: &str, options: impl Into<Options>) {
        self.link(id, relay, link);
        self.add(id, Session::join(relay, build(), options));
    }

    pub(crate) fn add(&mut self, id: Id, session: Session<Id>) {
        let (game, next_frame) = (Game::new(session), self.now.plus_micros(self.rng.u64(..FRAME_US)));
        let (events, effects, files, frames) = Default::default();
        let machine = Machine {
            game,
            events,
            effects,
            files,
            is_frozen: false,
            clock: (1.0, 0),
            frame_us: FRAME_US,
            next_frame,
            frames,
        };
        self.machines.insert(id, machine);
    }

    pub(crate) fn link(&mut self, first: Id, second: Id, link: &str) {
        let LinkSpec { up, down } = link.parse().unwrap();
        for (ends, way) in [((first, second), up), ((second, first), down)] {
            let (delay, pipe) = (way.delay + way.jitter, Pipe::new(way.clone(), self.rng.u64(..)));
            let wire = self.wires.entry(ends).or_insert(Wire {
                pipe,
                ordered: VecDeque::new(),
                delay,
                is_cut: false,
                sent_len: 0,
            });
            wire.pipe.set_spec(way);
            wire.delay = delay;
        }
    }

    /// Stops or restores one direction of a link.
    pub(crate) fn cut(&mut self, from: Id, to: Id, is_cut: bool) {
        self.wires.get_mut(&(from, to)).unwrap().is_cut = is_cut;
    }

    /// What has come for a machine by now.
    pub(crate) fn take_mail(&mut self, to: Id) -> Vec<(Id, Vec<u8>)> {
        let mut mail = Vec::new();
        deliver(&mut self.wires, self.now, to, |from, bytes| mail.push((from, bytes.into())));
        mail
    }

    pub(crate) fn sent_len(&self, from: Id, to: Id) -> usize {
        self.wires[&(from, to)].sent_len
    }

    pub(crate) fn machine(&mut self, id: Id) -> &mut Machine {
        self.machines.get_mut(&id).unwrap()
    }

    pub(crate) fn game(&mut self, id: Id) -> &mut Game<Tally, Id> {
        &mut self.machine(id).game
    }

    pub(crate) fn world(&self, id: Id) -> &Tally {
        self.machines[&id].game.world().unwrap()
    }

    pub(crate) fn stats(&self, id: Id) -> Stats {
        self.machines[&id].game.session.stats()
    }

    pub(crate) fn desyncs(&self) -> Vec<(Id, &Desync)> {
        let events = self.relay_events.iter();
        events
            .filter_map(|event| if let RelayEvent::Desync(id, it) = event { Some((*id, it)) } else { None })
            .collect()
    }

    pub(crate) fn refusals(&self) -> Vec<(Id, Refusal)> {
        let events = self.relay_events.iter().cloned();
        events
            .filter_map(|event| if let RelayEvent::Refused(id, it) = event { Some((id, it)) } else { None })
            .collect()
    }

    pub(crate) fn run(&mut self, seconds: f64) {
        let end = self.now + Duration::from_secs_f64(seconds);
        while self.now < end {
            self.step();
        }
    }

    /// Returns the seconds that it took.
    #[track_caller]
    pub(crate) fn run_until(&mut self, limit: f64, is_done: impl Fn(&Self) -> bool) -> f64 {
        let start = self.now;
        while !is_done(self) {
            assert!(
                (self.now - start).as_secs_f64() < limit,
                "it did not happen in {limit} s: {:?}",
                self.relay_events
            );
            self.step();
        }
        (self.now - start).as_secs_f64()
    }

    /// Ends the round, and checks that every machine has the same world, which it returns.
    #[track_caller]
    pub(crate) fn finish(&mut self) -> Tally {
        self.relay.iter_mut().for_each(Relay::finish);
        self.machines.values_mut().filter_map(|it| it.game.session.relay()).for_each(Relay::finish);
        self.run_until(60.0, |table| {
            table.machines.values().all(|it| it.game.session.is_finished())
                && table.relay_events.contains(&RelayEvent::Finished)
        });
        let first = self.world(*self.machines.keys().next().unwrap()).clone();
        self.machines.keys().for_each(|id| assert!(*self.world(*id) == first, "{id} has another world"));
        first
    }

    /// The same, for a match in which nothing should have gone wrong.
    #[track_caller]
    pub(crate) fn finish_clean(&mut self) -> Tally {
        let world = self.finish();
        assert_eq!((self.desyncs(), self.refusals()), (vec![], vec![]));
        world
    }

    pub(crate) fn step(&mut self) {
        self.now = self.now.plus_micros(self.step_us);
        let (now, mut sent) = (self.now, Vec::new());
        let mut send = |from: Id, message: Message<'_, Id>| {
            sent.push((from, message.to, message.channel, message.bytes.to_vec()))
        };
        if let Some(relay) = &mut self.relay {
            deliver(&mut self.wires, now, RELAY, |from, bytes| relay.handle_message(now, from, bytes));
            relay.update(now);
            assert!(relay.poll_deadline() > now, "a server would spin");
            while let Some(message) = relay.poll_message() {
                send(RELAY, message);
            }
            self.relay_events.extend(std::iter::from_fn(|| relay.poll_event()));
            std::iter::from_fn(|| relay.poll_recording()).for_each(|part| keep(part, &mut self.relay_files));
        }
        for (&id, repeater) in &mut self.repeaters {
            deliver(&mut self.wires, now, id, |from, bytes| repeater.handle_message(from, bytes));
            repeater.update(now);
            while let Some(message) = repeater.poll_message() {
                send(id, message);
            }
            self.relay_events.extend(std::iter::from_fn(|| repeater.poll_event()));
        }
        for (&id, machine) in self.machines.iter_mut().filter(|(_, it)| !it.is_frozen && it.next_frame <= now)
        {
            let period = (machine.frame_us as f64 / machine.clock.0) as u64;
            machine.next_frame = machine.next_frame.max(now.minus_micros(period)).plus_micros(period);
            let own = Time::from_micros((now.as_micros() as f64 * machine.clock.0) as u64 + machine.clock.1);
            let game = &mut machine.game;
            deliver(&mut self.wires, now, id, |from, bytes| game.session.handle_message(own, from, bytes));
            if self.is_busy && self.rng.u8(..3) == 0 {
                game.set_input(&self.rng.u32(..1 << 31)).unwrap();
            }
            let before = game.session.stats().tick.0;
            MACHINE.set(id);
            assert!(game.update(|| own).is_ok() || IS_FUZZED.get());
            let stats = game.session.stats();
            machine.frames.push((stats.tick.0.saturating_sub(before), stats.predicted_ticks));
            machine.effects.extend_from_slice(game.effects());
            while let Some(message) = game.session.poll_message() {
                send(id, message);
            }
            machine.events.extend(std::iter::from_fn(|| game.session.poll_event()));
            std::iter::from_fn(|| game.session.poll_recording())
                .for_each(|part| keep(part, &mut machine.files));
            while let Some(event) = game.session.relay().and_then(Relay::poll_event) {
                self.relay_events.push(match event {
                    RelayEvent::Desync(peer, desync) => RelayEvent::Desync(peer.unwrap_or(id), desync),
                    RelayEvent::Refused(peer, cause) => RelayEvent::Refused(peer.unwrap_or(id), cause),
                    RelayEvent::Note(tick, note) => RelayEvent::Note(tick, note),
                    RelayEvent::Started => RelayEvent::Started,
                    _ => RelayEvent::Finished,
                });
            }
        }
        for (from, to, channel, mut bytes) in sent {
            self.tamper.iter_mut().for_each(|tamper| tamper(from, &mut bytes));
            let Some(wire) = self.wires.get_mut(&(from, to)) else { continue };
            wire.sent_len += bytes.len();
            match channel {
                Channel::Ordered(_) => wire.ordered.push_back((now + wire.delay, bytes)),
                _ if wire.is_cut => {}
                _ => wire.pipe.send(now, (), &bytes),
            }
        }
    }
}

pub(crate) fn timed(mut header: Header, wait_ms: u64) -> Header {
    header.rules.sealing = Sealing::Timed { wait: Duration::from_millis(wait_ms) };
    header
}

pub(crate) fn with(pacing: Pacing, change: impl FnOnce(&mut Options)) -> Options {
    let mut options = pacing.into();
    change(&mut options);
    options
}

/// Each way to play, for what must hold in all.
pub(crate) fn modes(header: &Header) -> [(Header, Pacing); 4] {
    [
        (header.clone(), Pacing::Adaptive),
        (timed(header.clone(), 0), Pacing::Immediate),
        (header.clone(), Pacing::ROLLBACK),
        (timed(header.clone(), 60), Pacing::ROLLBACK),
    ]
}
