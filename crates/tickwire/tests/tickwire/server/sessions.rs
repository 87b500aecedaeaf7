use tickwire::client::protocol::{CALLS, Join, Leave, Ping};
use tickwire::transport::{self, Reason, TokenError};
use tickwire::wire::{Kind, Packing};

use super::*;

#[test]
fn anonymous_players_come_in_only_where_that_is_allowed_and_cannot_be_posed_as() {
    let (mut test, _) = start(1);
    let [stranger, poser] = [None, Some("~1")].map(|name| test.connect(name, "fiber", Options::default()));
    assert_eq!(code(test.call(stranger, &Ping)), Code::NOT_LOGGED_IN);
    assert_eq!((test.welcome(stranger), closing(&mut test, poser).code), (Ok(()), Code::FORBIDDEN));
    assert!(test.client(stranger).welcome().unwrap().player.starts_with('~'));

    let mut test = TestServer::with_settings(App::new(), settings("anonymous = 'nobody'"), 1);
    let stranger = test.connect(None, "fiber", Options::default());
    assert_eq!(test.welcome(stranger), Err(Reason::Token(TokenError::Missing)));
    test.join("ann", "fiber");
}

#[test]
fn a_request_before_login_gets_a_typed_error_and_a_client_that_never_greets_is_closed() {
    let (mut test, _) = start(1);
    let guest = test.connect(None, "fiber", Options::default());
    test.stop_reading(guest);
    test.run(ms(100));
    let (peer, mut request) = (test.client(guest).peer(), Vec::new());
    Packing::default().pack(Kind::Request(7), Ping::ROUTE, &[], &mut request);
    test.endpoint(guest).send(peer, CALLS, &request).unwrap();
    let mut answers = Vec::new();
    let reason = test.until(|test| match test.endpoint(guest).poll_event()? {
        transport::Event::Message { data, .. } => {
            let envelope = Packing::default().unpack(&data).unwrap();
            answers.push((envelope.kind, CallError::<()>::from_bytes(&envelope.body).unwrap().code()));
            None
        }
        transport::Event::Closed { reason, .. } => Some(reason),
        _ => None,
    });
    assert_eq!(answers, [(Kind::Error(7), Some(Code::NOT_LOGGED_IN))]);
    assert_eq!(Failure::from(reason), Failure::new(Code::NOT_LOGGED_IN, "no Hello came within 10 s"));
}

#[test]
fn a_second_login_replaces_the_first_and_takes_its_seat() {
    let (mut test, diary) = start(1);
    let [bob, old] = ["bob", "ann"].map(|name| test.join(name, "wifi"));
    let [room, _] = [bob, old].map(|guest| test.call(guest, &Join::any("parlour")).unwrap().id);
    let new = test.join("ann", "wifi");
    assert_eq!(
        (closing(&mut test, old).code, test.client(new).welcome().unwrap().held),
        (Code::REPLACED, Some(room))
    );
    test.call(new, &Join::id(room)).unwrap();
    assert_eq!(diary.take()[1..], ["ann Some(1) came", "ann Some(1) left: Dropped", "ann Some(1) came"]);
    assert_eq!(test.metrics().get("players", &[]), 2.0);
}

#[test]
fn a_session_outlasts_a_cut_and_a_seat_outlasts_its_session_for_the_grace_time() {
    for comes_back in [true, false] {
        let diary = Diary::default();
        let mut test =
            TestServer::with_settings(app(&diary), settings("resume_seconds = 10\nseat_seconds = 20"), 1);
        let ann = test.join("ann", "4g");
        let room = test.call(ann, &Join::any("parlour")).unwrap().id;
        test.set_link(ann, "loss=100%");
        test.client_mut(ann).play(Channel::Ordered(0), b"from the tunnel").unwrap();
        test.run(ms(20_000));
        test.change_address(ann);
        test.set_link(ann, "4g");
        test.run(ms(4000));
        assert_eq!(play(&test.events(ann)), [&b"welcome"[..], b"from the tunnel"]);

        test.set_link(ann, "loss=100%");
        test.run(ms(if comes_back { 40_000 } else { 47_000 }));
        assert_eq!(
            diary.take()[1..],
            ["ann Some(0) left: Dropped", "closed"][..if comes_back { 1 } else { 2 }]
        );
        let ann = test.join("ann", "4g");
        assert_eq!(test.client(ann).welcome().unwrap().held, comes_back.then_some(room));
        test.call(ann, &Leave).unwrap();
        assert_eq!(test.metrics().get("rooms", &[]), 0.0);
    }
}

#[test]
fn closing_within_a_millisecond_of_each_login_never_leaves_two_sessions_or_any_at_the_end() {
    for seed in tickwire::testing::seeds(200) {
        let (diary, live) = (Diary::default(), Arc::new(Mutex::new(0)));
        let count = |change: i32| {
            let live = live.clone();
            move |_| {
                *live.lock().unwrap() += change;
                async {}
            }
        };
        let mut test = TestServer::with_settings(
            app(&diary).on_login(count(1)).on_logout(count(-1)),
            settings("seat_seconds = 1"),
            seed,
        );
        for _ in 0..50 {
            let ann = test.join("ann", "delay=1ms,jitter=2ms");
            test.client_mut(ann).call(&Join::any("parlour"));
            test.client_mut(ann).close();
            assert!(test.hub().players().len() <= 1);
        }
        test.run(ms(1500));
        let metrics = test.metrics();
        assert_eq!(
            (metrics.get("players", &[]), metrics.get("rooms", &[]), *live.lock().unwrap()),
            (0.0, 0.0, 0)
        );
        assert_eq!(metrics.get("sessions_ended_total", &[]), 50.0);
    }
}

#[test]
fn a_flood_and_a_client_that_never_reads_are_closed_with_their_reasons_and_cost_others_nothing() {
    let (mut test, _) = start(1);
    let [ann, flooder, greedy, deaf] =
        ["ann", "flooder", "greedy", "deaf"].map(|name| test.join(name, "fiber"));
    let calls = Vec::from_iter((0..2000).map(|_| test.client_mut(greedy).call(&echo("", 3000))));
    (0..15_000).for_each(|_| test.client_mut(flooder).notify(&said("")).unwrap());
    test.stop_reading(deaf);
    for _ in 0..100 {
        test.on_server(
            |hub| async move { hub.player("deaf").map(|deaf| deaf.push(&said(&"x".repeat(300_000)))) },
        );
        let start = test.now();
        test.call(ann, &Ping).unwrap();
        assert!(test.now() - start < ms(30));
    }
    assert_eq!(closing(&mut test, flooder).code, Code::RATE_LIMITED);
    let busy = calls
        .iter()
        .filter(|call| test.answer(call).is_err_and(|error| error.code() == Some(Code::BUSY)))
        .count();
    assert!((950..1000).contains(&busy), "{busy}");
    let metrics = test.metrics();
    assert_eq!(
        [metrics.get("sessions_ended_total", &[("cause", "TOO_SLOW")]), metrics.get("players", &[])],
        [1.0, 2.0]
    );
}

#[test]
fn a_kick_arrives_after_what_was_pushed() {
    let (mut test, _) = start(1);
    let ann = test.join("ann", "awful");
    test.on_server(|hub| async move {
        let ann = hub.player("ann").unwrap();
        ann.push(&said("last words")).unwrap();
        ann.kick(Failure::new(Code(2000), "banned"));
    });
    assert_eq!(
        (closing(&mut test, ann), pushes(&test.events(ann))),
        (Failure::new(Code(2000), "banned"), vec![said("last words")])
    );
}

#[test]
fn one_seed_gives_one_run() {
    let trace = |seed| {
        let (mut test, diary) = start(seed);
        let guests = Vec::from_iter((0..9).map(|_| test.connect(None, "4g", Options::default())));
        for (number, guest) in (0..).zip(&guests) {
            let (diary, mut rng) = (diary.clone(), fastrand::Rng::with_seed(number));
            test.automate(*guest, move |now, events: &[Event], client: &mut Client| {
                events.iter().for_each(|event| diary.write(format!("{now:?} {number} {event:?}")));
                match rng.u8(..60) {
                    0 => drop(client.call(&Join::any("parlour"))),
                    1 => drop(client.call(&echo("later", rng.u32(..99)))),
                    2 => drop(client.call(&Buy { price: 1 })),
                    3 => drop(client.call(&Leave)),
                    4..20 => drop(client.play(Channel::Unreliable(0), &[rng.u8(..)])),
                    _ => {}
                }
            });
        }
        test.run(ms(10_000));
        (diary.take(), test.metrics().to_string())
    };
    let first = trace(1);
    assert!(first.0.len() > 2000, "{}", first.0.len());
    assert!(first == trace(1) && first != trace(2));
}

#[test]
fn a_compressed_message_costs_what_it_expands_to_and_a_strange_channel_closes_only_its_sender() {
    let (mut test, _) = start(1);
    let mut options = Options::default();
    options.compression = tickwire::wire::Compression::Deflate(9);
    let bomber = test.connect(None, "fiber", options);
    test.welcome(bomber).unwrap();
    (0..300).for_each(|_| test.client_mut(bomber).notify(&said(&"x".repeat(60_000))).unwrap());
    assert_eq!(closing(&mut test, bomber).code, Code::RATE_LIMITED);

    let [ann, bob] = ["ann", "bob"].map(|name| test.join(name, "fiber"));
    [ann, bob].iter().for_each(|guest| _ = test.call(*guest, &Join::any("parlour")).unwrap());
    assert!(test.client_mut(bob).play(Channel::Ordered(8), b"").is_err());
    let peer = test.client(bob).peer();
    test.endpoint(bob).send(peer, Channel::Ordered(8), &[1]).unwrap();
    assert_eq!((closing(&mut test, bob).code, test.call(ann, &Ping)), (Code::MALFORMED, Ok(())));
}
