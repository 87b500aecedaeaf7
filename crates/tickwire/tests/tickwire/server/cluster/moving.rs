//! Deploys.

use arena::Arena;
use tickwire::authority::{self, ClientEvent, ClientOptions, ServerOptions};
use tickwire::client::protocol::{Draining, Recipe, Report, Verdict};
use tickwire::sync::{self, Game, Pacing, Replay, Session};
use tickwire::wire::Tick;

use super::super::matches::{Sum, header};
use super::*;

/// Starts a node, and drains an old one until it has gone.
fn replace(test: &mut TestServer, old: usize, app: App, settings: Settings) {
    test.add_node(app, settings);
    test.at(old).drain(ms(60_000));
    let begun = test.now();
    test.until(|test| test.has_stopped().then_some(()));
    assert!(test.now() - begun < ms(3000));
}

#[test]
fn every_node_is_replaced_in_turn_with_no_match_ended_no_message_lost_or_doubled_and_short_pauses() {
    // A move takes three round trips, and its losses.
    for (seed, (link, longest)) in tickwire::testing::seeds(4).zip([("wifi", 500), ("4g", 1000)].repeat(2)) {
        let mut test = nodes(3, seed);
        let (all, idler) = (counters(&mut test, 3, 22, link), test.join("idler", "4g"));
        let slow = test.client_mut(idler).call(&echo("patience", 2000));
        let rooms = Vec::from_iter(all.iter().map(|(guest, _)| test.client(*guest).room().unwrap().id));
        test.add_node(node_app(), settings(""));
        test.at(0).drain(ms(60_000));
        assert_eq!(test.answer(&slow), Ok(said("patience")));
        (1..4).for_each(|old| replace(&mut test, old, node_app(), settings("")));
        let late = test.at(6).join("late", "4g");
        assert_eq!(test.call(late, &Join::id(rooms[21])).unwrap().taken, 3);
        rest(&mut test, &all);
        for ((guest, account), room) in all.iter().zip(rooms) {
            let account = account.borrow();
            assert!(account.is_exact() && test.client(*guest).room().unwrap().id == room);
            assert!(
                !account.events.iter().any(is_trouble) && pushes::<Draining>(&account.events).is_empty(),
                "{:?}",
                account.events
            );
            assert!(account.longest_pause < ms(longest), "{:?}", account.longest_pause);
        }
        assert_eq!(test.call(idler, &echo("here", 0)), Ok(said("here")));
    }
}

#[test]
fn a_room_that_cannot_move_or_has_no_node_of_its_version_finishes_where_it_is_and_its_players_then_go() {
    let mut test = nodes_of(node_app, &["game_version = 'old'"], 1);
    let guests = [("ann", "parlour"), ("bob", "ledger")].map(|(name, kind)| {
        let guest = test.join(name, "wifi");
        test.call(guest, &Join::any(kind)).map(|_| guest).unwrap()
    });
    test.add_node(node_app(), settings("game_version = 'new'"));
    test.drain(ms(60_000));
    test.run(ms(5000));
    assert_eq!((each(&mut test, "rooms"), pushes::<Draining>(&test.events(guests[0])).len()), ([2, 0], 1));
    test.add_node(node_app(), settings("game_version = 'old'"));
    test.run(ms(2000));
    assert_eq!(each(&mut test, "rooms"), [1, 0, 1]);
    test.client_mut(guests[0]).play(COUNTED, b"close").unwrap();
    test.until(|test| test.at(0).has_stopped().then_some(()));
    assert!(
        guests.iter().all(|guest| test.call(*guest, &echo("on", 0)).is_ok())
            && test.now() < Time::ZERO + ms(12_000)
    );
}

#[test]
fn a_hosted_match_moves_with_its_world_and_its_predicting_clients_play_on() {
    let app = || {
        App::new().room("arena", |setup| {
            Ok(Hosted::<Arena>::movable(setup, arena::header(setup.seed), ServerOptions::default())?.plan())
        })
    };
    let mut test = nodes_of(app, &[""], 1);
    let games = ["ann", "bob"].map(|name| {
        let game = authority::Client::<Arena, ()>::new((), arena::build(), ClientOptions::default());
        let (guest, shared) = (test.join(name, "4g"), Rc::new(RefCell::new((game, Vec::new()))));
        let own = shared.clone();
        test.automate(guest, move |now, events: &[Event], client: &mut Client| {
            let (game, seen) = &mut *own.borrow_mut();
            play(events).iter().for_each(|message| game.handle_message(now, message));
            game.set_input(&arena::Pad::default()).unwrap();
            game.update(now);
            while let Some(message) = game.poll_message() {
                client.play(message.channel, message.bytes).unwrap();
            }
            seen.extend(std::iter::from_fn(|| game.poll_event()).filter(|it| {
                matches!(it, ClientEvent::Welcomed | ClientEvent::Moved | ClientEvent::Closed(_))
            }));
        });
        (test.call(guest, &Join::any("arena")).unwrap().id, shared)
    });
    let (room, begun) = (games[0].0, test.now());
    for old in 0..2 {
        test.run(ms(5000));
        replace(&mut test, old, app(), settings(""));
    }
    test.run(ms(5000));
    let look = |hosted: &mut Hosted<Arena>, context: &mut Context| {
        (
            hosted.server.tick(),
            Vec::from_iter(context.members().map(|(member, _)| hosted.server.stats(member).unwrap())),
        )
    };
    let (tick, stats) = test.at(2).on_server(async move |hub| hub.ask(room, look).await).unwrap();
    assert!(tick.0.abs_diff(((test.now() - begun).as_secs_f64() * 30.0) as u64) < 20);
    assert!(
        stats.len() == 2 && stats.iter().all(|it| it.ticks > 100 && it.starved_inputs * 10 < it.ticks),
        "{stats:?}"
    );
    for (game, seen) in
        games.iter().map(|(_, shared)| shared.borrow()).collect::<Vec<_>>().iter().map(|it| &**it)
    {
        assert!(
            matches!(seen[..], [ClientEvent::Welcomed, ClientEvent::Moved, ClientEvent::Moved])
                && game.world().is_some(),
            "{seen:?}"
        );
    }
}

#[test]
fn a_relayed_match_moves_before_it_starts_and_in_its_middle_and_has_one_whole_replay_at_any_node() {
    for (kind, pacing) in [("lockstep", Pacing::Adaptive), ("rollback", Pacing::ROLLBACK)] {
        let folders = [(); 4].map(|()| tempfile::tempdir().unwrap());
        let [first, rest @ ..] = folders.each_ref().map(|it| {
            format!("data = '{}'\nverifier = ['sh', '-c', 'test -s $0 && echo red']", it.path().display())
        });
        let (mut test, verdicts) = (nodes_of(node_app, &[&first], 1), Rc::new(RefCell::new(Vec::new())));
        for (number, next) in rest[..2].iter().enumerate() {
            let (guest, verdicts, mut has_reported) =
                (test.at(number).join(&format!("p{number}"), "4g"), verdicts.clone(), false);
            let mut game = Game::<Sum, ()>::new(Session::join((), header(1).build, pacing));
            test.automate(guest, move |now, events: &[Event], client: &mut Client| {
                verdicts.borrow_mut().extend(pushes::<Verdict>(events));
                if client.room().is_none() {
                    return;
                }
                play(events).iter().for_each(|message| game.session.handle_message(now, (), message));
                game.set_input(&((now.as_micros() >> 18) as u8)).unwrap();
                game.update(|| now).unwrap();
                while let Some(message) = game.session.poll_message() {
                    client.play(message.channel, message.bytes).unwrap();
                }
                while let Some(event) = game.session.poll_event() {
                    assert!(!matches!(event, sync::Event::Closed(_) | sync::Event::Desync(_)), "{event:?}");
                }
                let checksum = game
                    .session
                    .checksum_of(Tick(600))
                    .filter(|_| !std::mem::replace(&mut has_reported, true));
                checksum.map(|checksum| client.call(&Report { tick: 600, checksum, result: "red".into() }));
            });
            test.call(
                guest,
                &Join::any(Recipe { setup: header(2).to_bytes().unwrap(), ..Recipe::from(kind) }),
            )
            .unwrap();
            test.run(ms(4000));
            replace(&mut test, number, node_app(), settings(next));
        }
        test.until(|_| (verdicts.borrow().len() == 2).then_some(()));
        let Verdict { room, result, is_disputed, .. } = verdicts.take().remove(0);
        let other = test.add_node(node_app(), settings(&rest[2]));
        assert!(
            (result.as_deref(), is_disputed) == (Some("red"), false) && test.now() < Time::ZERO + ms(20_000)
        );
        let replay = Replay::read(
            &test.at(other).on_server(async move |hub| hub.cluster().unwrap().replay(room).await).unwrap(),
        )
        .unwrap();
        assert!(replay.is_complete() && replay.verify::<Sum>(&header(1).build).unwrap().checksums > 500);
        #[cfg(unix)]
        assert_eq!(
            test.on_server(async move |hub| (hub.verify(room).await, hub.keep_replay(room, ms(1)).await)),
            (Ok("red".into()), true)
        );
    }
}

#[test]
fn two_nodes_that_are_stopped_at_any_distance_in_time_lose_no_match() {
    for gap in 0..12 {
        let mut test = nodes(1, gap);
        let all = counters(&mut test, 1, 16, "fiber");
        (0..2).for_each(|_| _ = test.add_node(node_app(), settings("")));
        test.run(ms(2000));
        test.at(0).drain(ms(60_000));
        test.run(ms(2 * gap));
        test.at(1).drain(ms(60_000));
        test.run(ms(5000));
        rest(&mut test, &all);
        assert!(
            all.iter().map(|it| it.1.borrow()).all(|it| it.is_exact() && !it.events.iter().any(is_trouble))
        );
        assert!([0, 1].iter().all(|node| test.at(*node).has_stopped()));
    }
}
