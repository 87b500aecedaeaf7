//! `HostedMatch` and `RelayedMatch`. The example `simulate` takes them through faults.

use arena::Arena;
use tickwire::authority::{Entities, Listing, Replicated, ServerOptions};
use tickwire::client::protocol::{Join, Leave, Recipe};
use tickwire::client::{HostedMatch, Match, RelayedMatch};
use tickwire::sync::{Build, Header, Inputs, Occupant, Pacing, Simulation};
use tickwire::wire::{DecodeError, EntityId, Tick, Wire};

use super::matches::header;
use super::*;
use crate::authority::game::{Field, RUN};

fn server() -> TestServer {
    let app = App::new().relays().room("field", |_| {
        let result =
            |field: &Field| field.things.values().any(|thing| thing.x > 30.0).then(|| "0 has run".into());
        Ok(Hosted::<Field>::new(header(2), ServerOptions::default())?.until(result).plan())
    });
    TestServer::new(app, 1)
}

fn frames<M: Match>(
    test: &mut TestServer,
    guest: Guest,
    play: &mut M,
    mut each: impl FnMut(&mut M),
) -> Result<(), Failure> {
    (0..100).try_for_each(|_| {
        each(play);
        test.run(ms(16));
        test.update(guest, play).map(drop)
    })
}

#[test]
fn a_hosted_match_joins_once_it_may_has_its_seat_again_after_a_crash_and_hears_its_result() {
    let mut test = server();
    let other = test.join("other", "wifi");
    test.call(other, &Join::any("field")).unwrap();
    let [(_, before, _), (guest, after, mut play)] = [(); 2].map(|()| {
        let (guest, mut play) =
            (test.connect(Some("ann"), "4g", Options::default()), HostedMatch::<Field>::new(header(2).build));
        play.join("field");
        frames(&mut test, guest, &mut play, |_| {}).unwrap();
        (guest, (test.client(guest).room().map(|room| room.id), play.game.seat()), play)
    });
    assert!(before == after && after.1.is_some());
    test.until(|test| {
        frames(test, guest, &mut play, |play| play.game.set_input(&RUN).unwrap()).unwrap();
        play.verdict().map(|verdict| assert_eq!(verdict.result.as_deref(), Some("0 has run")))
    });
}

fn race() -> App {
    App::new().room("race", |_| {
        let has_won = |field: &Field| field.things.values().any(|it| it.x > 3.0).then(|| "0 has run".into());
        Ok(Hosted::<Field>::new(header(2), ServerOptions::default())?.when_full().until(has_won).plan())
    })
}

fn racer(test: &mut TestServer, name: &str, link: &str) -> (Guest, HostedMatch<Field>) {
    let mut play = HostedMatch::<Field>::new(header(2).build);
    play.join("race");
    (test.join(name, link), play)
}

#[test]
fn a_hosted_match_waits_until_it_is_full_and_its_end_is_drawn_before_its_verdict() {
    for seed in tickwire::testing::seeds(10) {
        let mut test = TestServer::new(race(), seed);
        let (ann, mut runner) = racer(&mut test, "ann", "4g");
        (0..8).for_each(|_| {
            frames(&mut test, ann, &mut runner, |it| it.game.set_input(&RUN).unwrap()).unwrap()
        });
        assert!(test.client(ann).seat().is_some() && runner.game.world().is_none());
        let (bob, mut onlooker) = racer(&mut test, "bob", "awful");
        test.until(|test| {
            runner.game.set_input(&RUN).unwrap();
            test.update(ann, &mut runner).and(test.update(bob, &mut onlooker)).unwrap();
            onlooker.verdict().map(drop)
        });
        assert!(onlooker.game.scene().iter().any(|drawn| drawn.entity.x > 3.0));
    }
}

#[test]
fn a_hosted_result_is_told_a_second_later_or_when_its_room_is_empty() {
    for all_leave in [false, true] {
        let (told, times) = std::sync::mpsc::channel();
        let app = App::new().on_verdict(move |hub, _, _| {
            told.send(hub.now()).unwrap();
            async {}
        });
        let app = app.room("race", |_| {
            Ok(Hosted::<Field>::new(header(1), ServerOptions::default())?
                .when_full()
                .until(|_| Some("0".into()))
                .plan())
        });
        let mut test = TestServer::new(app, 1);
        let (ann, start) = (test.join("ann", "perfect"), test.now());
        test.call(ann, &Join::any("race")).unwrap();
        test.run(ms(100));
        all_leave.then(|| test.call(ann, &Leave).unwrap());
        let wait = test.until(|_| times.try_recv().ok()) - start;
        assert!(if all_leave { wait < ms(200) } else { (ms(1000)..ms(1100)).contains(&wait) }, "{wait:?}");
    }
}

#[test]
fn a_hosted_match_that_has_moved_waits_only_if_it_had_not_begun() {
    let app = || {
        App::new().room("race", |setup| {
            Ok(Hosted::<Arena>::movable(setup, duo(), ServerOptions::default())?.when_full().plan())
        })
    };
    fn duo() -> Header {
        let mut header = arena::header(1);
        header.seats[2..].iter_mut().for_each(|seat| seat.occupant = Occupant::Bot);
        header
    }
    for has_begun in [false, true] {
        let mut test = super::cluster::nodes_of(app, &[""], 1);
        let (ann, mut play) = (test.join("ann", "wifi"), HostedMatch::<Arena>::new(duo().build));
        play.join("race");
        frames(&mut test, ann, &mut play, |_| {}).unwrap();
        if has_begun {
            let bob = test.join("bob", "wifi");
            test.call(bob, &Join::any("race")).unwrap();
            frames(&mut test, ann, &mut play, |_| {}).unwrap();
            test.call(bob, &Leave).unwrap();
        }
        test.add_node(app(), settings(""));
        test.at(0).drain(ms(60_000));
        (0..4).for_each(|_| frames(&mut test, ann, &mut play, |_| {}).unwrap());
        assert!(test.has_stopped() && test.client(ann).seat().is_some());
        assert_eq!(play.game.stats().tick.0 > 200, has_begun);
    }
}

#[test]
fn a_match_fails_with_the_cause_where_there_is_no_way_in() {
    let mut test = server();
    let guest = test.join("ann", "4g");
    let mut play = HostedMatch::<Field>::new(Build::new("another", &[]));
    let mut failure = |seek: fn(&mut HostedMatch<Field>)| {
        seek(&mut play);
        frames(&mut test, guest, &mut play, |_| {}).unwrap_err()
    };
    assert!(failure(|play| play.join("no such kind")).text.contains("no such kind"));
    let no_queue = failure(|play| play.find_match("duel"));
    assert!(no_queue.code == Code::UNKNOWN_ROUTE && no_queue.text.ends_with("has no Matchmaking"));
    assert!(failure(|play| play.join("field")).text.contains("is played with the build"));
}

#[test]
fn a_match_of_the_wrong_type_is_told_which_its_room_takes() {
    let mut test = server();
    let [ann, bob] = ["ann", "bob"].map(|name| test.join(name, "4g"));
    let mut hosted = HostedMatch::<Field>::new(header(2).build);
    hosted.join(Recipe { setup: header(2).to_bytes().unwrap(), .."rollback".into() });
    let mut relayed = RelayedMatch::<duel::Duel>::new(duel::build(), Pacing::ROLLBACK);
    test.client_mut(bob).call(&Join::any("field"));
    let why = frames(&mut test, bob, &mut relayed, |_| {}).unwrap_err();
    assert!(why.text.ends_with("takes a HostedMatch"), "{why}");
    assert!(frames(&mut test, ann, &mut hosted, |_| {}).unwrap_err().text.ends_with("takes a RelayedMatch"));
}

#[test]
fn a_set_up_that_cannot_be_read_is_named_as_the_cause() {
    let app = App::new().room("field", |setup| {
        Ok(Hosted::<Field>::new(header(u8::from_bytes(setup.bytes)?.into()), ServerOptions::default())?
            .plan())
    });
    let mut test = TestServer::new(app, 1);
    let ann = test.join("ann", "4g");
    let failure = format!("{:?}", test.call(ann, &Join::any("field")).unwrap_err());
    assert!(
        failure.contains("MALFORMED") && failure.contains("from a set-up of 0 B: the data ends"),
        "{failure}"
    );
}

/// Its step is not repeatable, and it lists an entity twice.
#[derive(Wire, Clone)]
struct Careless(u64);

impl Simulation for Careless {
    type Input = u8;
    type Command = ();
    type Effect = ();

    fn start(_: &Header) -> Result<Self, DecodeError> {
        Ok(Self(0))
    }

    fn step(&mut self, _: Tick, _: &Inputs<u8>, _: &mut Vec<()>) {
        thread_local!(static STEPS: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
        self.0 = STEPS.replace(STEPS.get() + 1);
    }
}

impl Replicated for Careless {
    type Entity = u8;

    fn publish(&self, entities: &mut Entities<u8>) {
        (0..2).for_each(|_| entities.add(EntityId(7), &0, Listing::default()));
    }

    fn adopt(&mut self, _: EntityId, _: Option<&u8>) {}
}

#[test]
#[should_panic = "a game has gone wrong: entity 7 is published twice"]
fn an_entity_that_cannot_be_sent_fails_the_test() {
    let plan = |_: &Setup| Ok(Hosted::<Careless>::new(header(1), ServerOptions::default())?.plan());
    let mut test = TestServer::new(App::new().room("careless", plan), 1);
    let ann = test.join("ann", "4g");
    test.client_mut(ann).call(&Join::any("careless"));
    test.run(ms(1000));
}

fn play_carelessly(allows_mistakes: bool) {
    let mut test = server();
    test.allows_mistakes = allows_mistakes;
    let mut players = ["ann", "bob"].map(|name| {
        let mut play = RelayedMatch::<Careless>::new(header(2).build, Pacing::Adaptive);
        play.join(&header(2)).unwrap();
        (test.join(name, "wifi"), play)
    });
    test.until(|test| {
        players.iter_mut().for_each(|(guest, play)| _ = test.update(*guest, play).unwrap());
        let mut events = players.iter().flat_map(|(_, play)| play.events());
        events.any(|event| matches!(event, tickwire::sync::Event::Desync(_))).then_some(())
    });
}

#[test]
fn a_desync_fails_the_test_unless_that_is_allowed_and_then_the_players_hear_of_it() {
    play_carelessly(true);
    let panic = std::panic::catch_unwind(|| play_carelessly(false)).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().starts_with("a game has gone wrong"));
}

#[test]
fn a_relayed_match_passes_over_a_lobby_and_a_seat_that_is_held_elsewhere() {
    let mut test = server();
    let first = test.join("ann", "4g");
    test.call(first, &Join::any("field")).unwrap();
    let (guest, mut play) =
        (test.join("ann", "4g"), RelayedMatch::<duel::Duel>::new(duel::build(), Pacing::ROLLBACK));
    let mut alone = duel::header(0);
    alone.seats[1].occupant = tickwire::sync::Occupant::Empty;
    play.join(&alone).unwrap();
    (0..5).for_each(|_| frames(&mut test, guest, &mut play, |play| play.report(Tick(30), "draw")).unwrap());
    assert_eq!(play.verdict().and_then(|verdict| verdict.result.as_deref()), Some("draw"));

    play.room_kind = Some("lockstep".into());
    test.client_mut(guest).call(&Join::any(Recipe::from("field")));
    frames(&mut test, guest, &mut play, |_| {}).unwrap();
    assert!(test.client(guest).room().is_some() && play.game.session.is_finished());
}

#[test]
fn a_match_whose_room_closes_with_no_result_fails_after_90_s() {
    let mut test = server();
    let (guest, mut play) = (test.join("ann", "4g"), HostedMatch::<Field>::new(header(2).build));
    play.join("field");
    frames(&mut test, guest, &mut play, |_| {}).unwrap();
    let room = test.client(guest).room().unwrap().id;
    test.on_server(async move |hub| hub.close_room(room).await).unwrap();
    let start = test.now();
    let failure = test.until(|test| test.update(guest, &mut play).err());
    assert_eq!((failure.code, (test.now() - start).as_secs()), (Code::DEADLINE, 90));
}
