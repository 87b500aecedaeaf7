//! The kinds of room that come ready-made.

use std::cell::RefCell;
use std::rc::Rc;

use tickwire::authority::{self, ClientOptions, LightClient, ServerOptions};
use tickwire::client::protocol::{Join, Leave, Recipe, Report, TICKS, Verdict};
use tickwire::sync::{Build, Game, Header, Inputs, Pacing, Replay, Session, Simulation};
use tickwire::wire::{DecodeError, EntityId, Tick, TickRate};

use super::*;
use crate::authority::game::{Field, RUN};

pub(super) fn header(players: usize) -> Header {
    Header::new(Build::new("test", &[]), 1, TickRate::hertz(60), players)
}

#[test]
fn a_hosted_game_is_played_by_predicting_and_light_clients_on_every_shard_until_it_is_won() {
    let app = App::new().room("field", |_| {
        let hosted =
            Hosted::<Field>::new(header(2), ServerOptions::default())?.after_tick(|server, context| {
                if server.tick() == Tick(1200) {
                    let starved = context
                        .members()
                        .map(|(member, _)| server.stats(member).unwrap())
                        .map(|it| it.starved_inputs * 100 / it.ticks)
                        .max();
                    context.broadcast(&said(&format!("{}% starved", starved.unwrap()))).unwrap();
                    context.close();
                }
            });
        Ok(hosted.plan())
    });
    let mut test = TestServer::new(app, 1);
    let games = [0, 1].map(|room| {
        let [real, light] = ["real", "light"].map(|name| test.join(&format!("{name}{room}"), "4g"));
        let game = Rc::new(RefCell::new((
            authority::Client::<Field, ()>::new((), header(2).build, ClientOptions::default()),
            Vec::new(),
        )));
        let (shared, mut acker) = (game.clone(), LightClient::default());
        test.automate(real, move |now, events: &[Event], client: &mut Client| {
            let (game, words) = &mut *shared.borrow_mut();
            words.extend(pushes::<Said>(events));
            play(events).iter().for_each(|message| game.handle_message(now, message));
            game.set_input(&RUN).unwrap();
            game.update(now);
            while let Some(message) = game.poll_message() {
                _ = client.play(message.channel, message.bytes);
            }
        });
        test.automate(light, move |now, events: &[Event], client: &mut Client| {
            play(events).iter().for_each(|message| acker.handle_message(now, message).unwrap());
            acker.set_input(&RUN).unwrap();
            acker.update(now).map(|message| client.play(TICKS, message));
        });
        [real, light].iter().for_each(|guest| _ = test.call(*guest, &Join::any("field")).unwrap());
        game
    });
    test.run(ms(22_000));
    for game in games {
        let (game, words) = &*game.borrow();
        assert_eq!(*words, [said("0% starved")]);
        assert!(
            [0, 1].iter().all(|id| game.world().unwrap().things[&EntityId(*id)].x > 100.0)
                && game.stats().corrections < 5
        );
    }
    let metrics = test.metrics();
    assert_eq!(
        [metrics.get("tick_seconds_count", &[("kind", "field")]), metrics.get("rooms", &[])],
        [2400.0, 0.0]
    );
}

#[derive(Wire, Clone)]
pub(crate) struct Sum(u64);

impl Simulation for Sum {
    type Input = u8;
    type Command = ();
    type Effect = ();

    fn start(header: &Header) -> Result<Self, DecodeError> {
        Ok(Self(header.seed >> 8))
    }

    fn step(&mut self, _: Tick, inputs: &Inputs<u8>, _: &mut Vec<()>) {
        self.0 += inputs.iter().map(|(_, input)| u64::from(*input)).sum::<u64>();
    }
}

const QUITS: &str = "";

/// Each plays 200 ticks and then makes its claim, if it has one. Gives the verdict that the first hears, and the files.
pub(super) fn relayed(
    kind: &str,
    pacing: Pacing,
    claims: &[Option<&'static str>],
    verifier: &str,
) -> (Verdict, Replay, serde_json::Value) {
    let (folder, mut settings) = (tempfile::tempdir().unwrap(), settings(&format!("verifier = {verifier}")));
    settings.data = folder.path().into();
    let (mut test, verdicts) =
        (TestServer::with_settings(App::new().relays(), settings, 1), Rc::new(RefCell::new(Vec::new())));
    for (number, mut claim) in claims.iter().copied().enumerate() {
        let (guest, verdicts) = (test.join(&format!("p{number}"), "4g"), verdicts.clone());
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
            if let Some(checksum) = game.session.checksum_of(Tick(200))
                && let Some(result) = claim.take()
            {
                match result {
                    QUITS => drop(client.call(&Leave)),
                    _ => drop(client.call(&Report { tick: 200, checksum, result: result.into() })),
                }
            }
        });
        // Each has a seed of its own, and comes after the deadline for loading.
        let mut header = header(claims.len());
        header.seed = number as u64;
        test.call(guest, &Join::any(Recipe { setup: header.to_bytes().unwrap(), ..Recipe::from(kind) }))
            .unwrap();
        test.run(ms(if number == 0 { 40_000 } else { 0 }));
    }
    test.until(|_| (verdicts.borrow().len() == claims.len()).then_some(()));
    let verdict = verdicts.borrow()[0].clone();
    let read = |extension| {
        std::fs::read(folder.path().join(format!("replays/{}.{extension}", verdict.room))).unwrap()
    };
    assert_eq!(std::fs::read_dir(folder.path().join("replays")).unwrap().count(), 2);
    let (replay, record) =
        (Replay::read(&read("replay")).unwrap(), serde_json::from_slice(&read("json")).unwrap());
    (verdict, replay, record)
}

#[test]
fn a_relayed_match_is_saved_and_its_result_is_what_the_players_agree_on() {
    for (kind, pacing) in [("lockstep", Pacing::Adaptive), ("rollback", Pacing::ROLLBACK)] {
        let (verdict, replay, record) = relayed(kind, pacing, &[Some("red"), Some("red")], "[]");
        assert_eq!(
            (verdict.result.as_deref(), verdict.is_disputed, verdict.is_verified, &verdict.silent[..]),
            (Some("red"), false, false, &[][..])
        );
        assert!(
            replay.is_complete()
                && replay.header().seed > 1
                && replay.verify::<Sum>(&header(1).build).unwrap().checksums > 200
        );
        assert_eq!(
            (&record["format"], &record["seats"][1]["player"], &record["seats"][1]["report"]["tick"]),
            (&1.into(), &"p1".into(), &200.into())
        );
        let keys = ["room", "build", "result", "is_verified", "is_disputed", "verifier_error"];
        let keys =
            keys.into_iter().chain(["seats/1/seat", "seats/1/report/checksum", "seats/1/report/result"]);
        keys.for_each(|key| assert!(record.pointer(&format!("/{key}")).is_some(), "{key}"));
    }
}

#[test]
fn a_disagreement_is_disputed_as_is_a_claim_that_the_other_plays_on_past_but_not_one_that_they_leave() {
    let outcome = |claims: &[_]| {
        let (Verdict { result, is_disputed, silent, .. }, ..) =
            relayed("lockstep", Pacing::Adaptive, claims, "[]");
        (result, is_disputed, silent)
    };
    assert_eq!(outcome(&[Some("red"), Some("blue")]), (None, true, vec![]));
    assert_eq!(outcome(&[Some("red"), Some("blue"), Some("red")]), (Some("red".into()), true, vec![]));
    assert_eq!(outcome(&[Some("red"), None]), (None, true, vec![1]));
    assert_eq!(outcome(&[Some("red"), Some(QUITS)]), (Some("red".into()), false, vec![1]));
}

#[cfg(unix)]
#[test]
fn an_outside_verifier_has_the_last_word_unless_it_fails() {
    let judged = |script| {
        relayed(
            "rollback",
            Pacing::ROLLBACK,
            &[Some("red"), Some("red")],
            &format!("['sh', '-c', '{script}']"),
        )
    };
    let (verdict, ..) = judged(r#"test -s "$0" && echo blue"#);
    assert_eq!(
        (verdict.result.as_deref(), verdict.is_verified, verdict.is_disputed),
        (Some("blue"), true, true)
    );
    let (verdict, _, record) = judged("echo blue; exit 3");
    assert_eq!((verdict.result.as_deref(), verdict.is_verified), (Some("red"), false));
    assert!(record["verifier_error"].as_str().unwrap().contains("exit status: 3"));
}

#[test]
fn a_room_of_messages_passes_them_to_all_or_to_one_and_puts_out_a_flooder() {
    let (mut test, _) = start(1);
    let guests = ["ann", "bob", "cy"].map(|name| test.join(name, "wifi"));
    let join = Join::any(Recipe { setup: vec![3], ..Recipe::from("messages") });
    guests.iter().for_each(|guest| assert_eq!(test.call(*guest, &join).unwrap().seats, 3));
    [&b"\xffall"[..], b"\x02one"]
        .iter()
        .for_each(|message| test.client_mut(guests[1]).play(Channel::Ordered(3), message).unwrap());
    test.run(ms(500));
    assert_eq!(
        guests.map(|guest| play(&test.events(guest))),
        [vec![b"\x01all".to_vec()], vec![], vec![b"\x01all".to_vec(), b"\x01one".to_vec()]]
    );
    assert_eq!(
        code(test.call(guests[0], &Report { tick: 0, checksum: 0, result: "me".into() })),
        Code::NOT_FOUND
    );

    (0..3000).for_each(|_| test.client_mut(guests[0]).play(Channel::Reliable(0), b"\xff").unwrap());
    assert!(matches!(leaving(&mut test, guests[0]), Left::Failed(Failure { code: Code::RATE_LIMITED, .. })));
    test.client_mut(guests[1]).play(Channel::Reliable(5), b"\xff").unwrap();
    assert!(matches!(leaving(&mut test, guests[1]), Left::Failed(Failure { code: Code::MALFORMED, .. })));
    test.call(guests[2], &Leave).unwrap();
    assert_eq!(
        test.client_mut(guests[2]).play(Channel::Ordered(0), b"\xff").unwrap_err().code,
        Code::NOT_FOUND
    );
}

#[test]
fn a_room_of_messages_with_a_rate_gathers_them_into_one_packet_a_tick() {
    let (mut test, _) = start(1);
    let [ann, bob] = ["ann", "bob"].map(|name| test.join(name, "fiber"));
    let join = Join::any(Recipe { setup: vec![2, 10], ..Recipe::from("messages") });
    [ann, bob].iter().for_each(|guest| _ = test.call(*guest, &join).unwrap());
    for number in 0..200 {
        test.client_mut(ann).play(Channel::Ordered(0), &[255, number]).unwrap();
        test.run(ms(10));
    }
    test.run(ms(200));
    assert_eq!(play(&test.events(bob)), Vec::from_iter((0..200).map(|number| vec![0, number])));
    let peer = test.client(bob).peer();
    assert!(test.endpoint(bob).stats(peer).unwrap().packets_received < 60);
}
