use std::sync::atomic::{AtomicU32, Ordering};

use tickwire::client::protocol::{CALLS, Create, Ping, Refused};
use tickwire::wire::{
    Compression, DecodeError, Decoder, EncodeError, Encoder, Kind, Packing, Protocol, Route, Schema, Version,
};

use super::*;

fn within(timeout: Duration) -> CallOptions {
    let mut options = CallOptions::default();
    options.timeout = Some(timeout);
    options
}

#[test]
fn a_call_gets_its_response_or_its_own_error_and_a_panic_fails_only_that_call() {
    let (mut test, _) = start(1);
    let ann = test.join("ann", "4g");
    assert_eq!(test.call(ann, &echo("hello", 0)), Ok(said("hello")));
    assert_eq!(test.call(ann, &echo("HEY", 5)), Err(CallError::Game(Rude::Shouting { letters: 3 })));
    assert_eq!([0, 5].map(|wait| code(test.call(ann, &echo("panic", wait)))), [Code::INTERNAL; 2]);
    let [slow, quick] =
        [("slow", 3000), ("quick", 0)].map(|(text, wait)| test.client_mut(ann).call(&echo(text, wait)));
    assert_eq!((test.answer(&quick), slow.answer()), (Ok(said("quick")), None));
    assert_eq!(test.answer(&slow), Ok(said("slow")));

    let (metrics, name) = (test.metrics(), ("name", "Echo"));
    assert_eq!(
        [
            metrics.get("route_seconds_count", &[name]),
            metrics.get("failures_total", &[("cause", "INTERNAL")])
        ],
        [6.0, 2.0]
    );
    assert!((3.0..3.05).contains(&metrics.get("route_seconds", &[name, ("quantile", "1")])));
    assert!(metrics.get("message_bytes_total", &[name, ("direction", "out")]) > 60.0);
}

#[test]
fn a_handler_is_stopped_by_either_deadline_by_cancelling_and_by_its_callers_going() {
    let diary = Diary::default();
    let mut test = TestServer::new(app(&diary).deadline(Echo::ROUTE, ms(3000)), 1);
    let [ann, bob] = ["ann", "bob"].map(|name| test.join(name, "wifi"));
    let overdue = test.client_mut(ann).call(&echo("overdue", 3100));
    let impatient = test.client_mut(ann).call_with(&echo("impatient", 2000), within(ms(500)));
    let [cancelled, kept] = ["cancelled", "kept"].map(|text| test.client_mut(ann).call(&echo(text, 2000)));
    let abandoned = test.client_mut(bob).call(&echo("abandoned", 2000));
    test.run(ms(200));
    test.client_mut(ann).cancel(&cancelled);
    test.client_mut(bob).close();
    test.run(ms(5000));
    let codes = [overdue, impatient, cancelled, abandoned].map(|call| code(call.answer().unwrap()));
    assert_eq!(codes, [Code::DEADLINE, Code::DEADLINE, Code::CANCELLED, Code::CLOSED]);
    assert_eq!((kept.answer(), diary.take()), (Some(Ok(said("kept"))), vec!["kept".into()]));
    assert_eq!(test.metrics().get("handler_bytes", &[]), 0.0);
}

#[test]
fn notifications_start_in_order_and_one_that_fails_is_reported() {
    let diary = Diary::default();
    let noted = diary.clone();
    let app = App::new().on(move |_, Said(text)| {
        noted.write(&text);
        async move { if text == "7" { Err(Failure::new(Code(1007), "unlucky")) } else { Ok(()) } }
    });
    let mut test = TestServer::new(app, 1);
    let ann = test.join("ann", "awful");
    let texts = Vec::from_iter((0..200).map(|number| number.to_string()));
    texts.iter().for_each(|text| test.client_mut(ann).notify(&said(text)).unwrap());
    test.call(ann, &Ping).unwrap();
    assert_eq!(diary.take(), texts);
    assert_eq!(
        pushes::<Refused>(&test.events(ann)),
        [Refused { route: Said::ROUTE.0, failure: Failure::new(Code(1007), "unlucky") }]
    );
}

#[test]
fn an_unknown_id_a_malformed_body_and_a_wrong_kind_get_typed_errors_and_a_damaged_envelope_a_close() {
    #[derive(Wire)]
    #[wire(id = 0x01_00_0001)]
    struct Impostor(bool);
    #[derive(Wire)]
    #[wire(id = 0x7f_00_0001)]
    struct Unknown;
    impl Request for Impostor {
        type Response = ();
        type Error = u64;
    }
    impl Request for Unknown {
        type Response = ();
        type Error = ();
    }
    let (mut test, _) = start(1);
    let ann = test.join("ann", "fiber");
    assert_eq!(
        [code(test.call(ann, &Unknown)), code(test.call(ann, &Impostor(true)))],
        [Code::UNKNOWN_ROUTE, Code::MALFORMED]
    );
    assert!(
        test.call(ann, &echo(&"x".repeat(70_000), 0))
            .unwrap_err()
            .to_string()
            .contains("over the peer's limit")
    );
    test.client_mut(ann).notify(&echo("no answer wanted", 0)).unwrap();
    test.call(ann, &Ping).unwrap();
    assert_eq!(pushes::<Refused>(&test.events(ann))[0].failure.text, "Echo is a request");
    let peer = test.client(ann).peer();
    test.endpoint(ann).send(peer, CALLS, &[0xff]).unwrap();
    assert_eq!(closing(&mut test, ann).code, Code::MALFORMED);
    assert!(!test.metrics().to_string().contains("0x7f"), "a client has added a series");
}

#[test]
fn no_bytes_from_a_player_panic_the_server() {
    let (mut test, _) = start(1);
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..60 {
        let guest = test.join(&format!("p{round}"), "fiber");
        test.call(guest, &protocol::Join::any(["parlour", "messages"][round % 2])).unwrap();
        for _ in 0..30 {
            let (mut bytes, body) =
                (Vec::new(), Vec::from_iter((0..rng.usize(..40)).map(|_| rng.u8(..) & rng.u8(..))));
            let kind = [Kind::Request(rng.u32(..4)), Kind::Notification, Kind::Error(1)][rng.usize(..3)];
            Packing::default().pack(
                kind,
                Route::new(rng.u8(..3), rng.u8(..3), rng.u16(..10)),
                &body,
                &mut bytes,
            );
            let (peer, channel) = (
                test.client(guest).peer(),
                rng.choice([CALLS, CALLS, protocol::VOICE, Channel::Latest(1)]).unwrap(),
            );
            _ = test.endpoint(guest).send(peer, channel, if channel == CALLS { &bytes } else { &body });
        }
    }
    let ann = test.join("ann", "fiber");
    assert_eq!(test.call(ann, &echo("still here", 0)), Ok(said("still here")));
    let metrics = test.metrics();
    assert!(metrics.get("failures_total", &[("cause", "MALFORMED")]) > 50.0);
    assert_eq!(
        metrics.get("failures_total", &[("cause", "INTERNAL")]) + metrics.get("rooms_failed_total", &[]),
        0.0
    );
}

#[test]
fn middleware_keeps_a_module_to_some_and_limits_by_player_address_and_route() {
    for (per, allowed) in [(Per::Player, [3, 3, 0]), (Per::Address, [3, 0, 0]), (Per::Route, [3, 0, 0])] {
        let app = app(&Diary::default()).permit(Scope::Module(2), |caller| caller.player.id() == "ann");
        let mut test =
            TestServer::new(app.limit(Scope::Module(1), per, Rate::new(3, ms(60_000))).log(Scope::All), 1);
        let passed = ["ann", "bob", "ann"].map(|name| {
            let guest = test.join(name, "fiber");
            assert_eq!(
                test.call(guest, &Buy { price: 0 }).map_err(|error| error.code()).err(),
                (name == "bob").then_some(Some(Code::FORBIDDEN))
            );
            let answers = [(); 5].map(|()| {
                test.call(guest, &echo("", 0))
                    .map_err(|error| assert_eq!(error.code(), Some(Code::RATE_LIMITED)))
            });
            answers.iter().flatten().count()
        });
        assert_eq!(passed, allowed, "{per:?}");
    }
}

#[test]
fn a_critical_request_acts_once_across_retries_cancelling_and_sessions() {
    let (mut test, _) = start(1);
    let ann = test.join("ann", "wifi");
    let first = test.client_mut(ann).call_with(&Buy { price: 10 }, within(ms(1)));
    assert_eq!(code(test.answer(&first)), Code::DEADLINE);
    let mut again = CallOptions::default();
    again.key = Some(first.key());
    let retries = [(); 3].map(|()| test.client_mut(ann).call_with(&Buy { price: 10 }, again));
    assert_eq!(retries.map(|call| test.answer(&call)), [Ok(90), Ok(90), Ok(90)]);

    let [ann, bob] = ["ann", "bob"].map(|name| test.join(name, "wifi"));
    let [same, other] = [10, 11].map(|price| test.client_mut(ann).call_with(&Buy { price }, again));
    assert_eq!((test.answer(&same), code(test.answer(&other))), (Ok(90), Code::MALFORMED));
    let bobs = test.client_mut(bob).call_with(&Buy { price: 10 }, again);
    assert_eq!([test.answer(&bobs), test.call(ann, &Buy { price: 10 })], [Ok(80), Ok(70)]);

    test.run(ms(601_000));
    let forgotten = test.client_mut(ann).call_with(&Buy { price: 10 }, again);
    assert_eq!(test.answer(&forgotten), Ok(60));
}

#[test]
fn a_server_that_freezes_over_a_create_makes_one_room_and_all_eight_are_in_it() {
    for seed in tickwire::testing::seeds(100) {
        let (mut test, _) = start(seed);
        let guests = [0, 1, 2, 3, 4, 5, 6, 7]
            .map(|number| test.connect(Some(&format!("p{number}")), "wifi", Options::default()));
        guests.iter().for_each(|guest| test.welcome(*guest).unwrap());
        let (create, mut options) =
            (Create { recipe: "messages".into(), is_private: false }, within(ms(2000)));
        let mut call = test.client_mut(guests[0]).call_with(&create, options);
        test.run(ms(seed % 8));
        test.freeze(ms(5000));
        let room = loop {
            options.key = Some(call.key());
            match test.answer(&call) {
                Ok(room) => break room,
                Err(_) => call = test.client_mut(guests[0]).call_with(&create, options),
            }
        };
        guests.iter().for_each(|guest| _ = test.call(*guest, &protocol::Join::id(room.id)).unwrap());
        let rooms = test.on_server(|hub| async move { hub.rooms("messages", None).await.unwrap() });
        assert_eq!(Vec::from_iter(rooms.iter().map(|room| (room.id, room.taken))), [(room.id, 8)]);
    }
}

#[test]
fn a_broadcast_is_encoded_once_for_each_version_and_reaches_only_its_group() {
    static ENCODED: AtomicU32 = AtomicU32::new(0);
    #[derive(Debug, PartialEq)]
    struct Counted;
    impl Wire for Counted {
        const DEPTH: usize = 1;

        fn write(&self, _: &mut Encoder<'_>) -> Result<(), EncodeError> {
            ENCODED.fetch_add(1, Ordering::Relaxed);
            Ok(())
        }

        fn read(_: &mut Decoder<'_>) -> Result<Self, DecodeError> {
            Ok(Self)
        }

        fn schema(version: Version) -> Schema {
            <()>::schema(version)
        }
    }
    #[derive(Wire, Debug, PartialEq)]
    #[wire(id = 0x01_00_0009, since = 2)]
    struct News(Counted, #[wire(since = 3)] u8);

    let protocol = Protocol::new(1..=3).unwrap().with_advice("update at example.com").unwrap();
    let app = App::new().protocol(protocol).on_login(async |Caller { player, hub, .. }| {
        hub.join_group(if player.id() == "outsider" { "elsewhere" } else { "all" }, &player).unwrap();
    });
    let mut test = TestServer::new(app, 1);
    let guests = [
        ("a", 1..=1),
        ("b", 1..=2),
        ("c", 2..=2),
        ("d", 2..=9),
        ("e", 3..=3),
        ("outsider", 3..=3),
        ("f", 4..=5),
    ]
    .map(|(name, versions)| {
        let mut options = Options::default();
        options.versions = versions;
        test.connect(Some(name), "wifi", options)
    });
    let refusal = Failure::from(test.welcome(guests[6]).unwrap_err());
    assert_eq!(
        refusal,
        Failure::new(
            Code::VERSION,
            "the client speaks versions 4 to 5, and the server 1 to 3. update at example.com"
        )
    );
    test.run(ms(500));
    assert_eq!(
        test.on_server(|hub| async move { hub.broadcast(&hub.group("all"), &News(Counted, 7)) }),
        Ok(4)
    );
    test.run(ms(500));
    let heard = guests.map(|guest| pushes::<News>(&test.events(guest)).pop().map(|news| news.1));
    assert_eq!(
        (heard, ENCODED.load(Ordering::Relaxed)),
        ([None, Some(0), Some(0), Some(7), Some(7), None, None], 2)
    );

    test.client_mut(guests[1]).close();
    test.run(ms(500));
    assert_eq!(test.on_server(|hub| async move { hub.group("all").len() }), 4);
    assert_eq!(
        test.metrics().get("players", &[("version", "3"), ("client", "other"), ("carrier", "udp")]),
        3.0
    );
}

#[test]
fn each_client_has_its_own_compression_and_one_that_the_server_lacks_is_left_out() {
    let (mut test, _) = start(1);
    let text = "again and ".repeat(2000);
    let sizes = [Compression::None, Compression::Snappy, Compression::Zstd(3)].map(|compression| {
        let mut options = Options::default();
        options.compression = compression;
        let guest = test.connect(None, "fiber", options);
        test.welcome(guest).unwrap();
        assert_eq!(test.call(guest, &echo(&text, 0)), Ok(said(&text)));
        let peer = test.client(guest).peer();
        let stats = test.endpoint(guest).stats(peer).unwrap();
        [stats.bytes_sent, stats.bytes_received].map(|bytes| bytes < 5000)
    });
    assert_eq!(sizes, [[false; 2], [true; 2], [false; 2]]);
}

#[test]
fn a_mistake_in_the_app_is_named_at_its_start() {
    let mistake = |app: App| app.start(Settings::default()).unwrap_err().to_string();
    let twice = app(&Diary::default()).call(async |_, _: Echo| Ok(said("")));
    assert!(mistake(twice).ends_with("Echo and Echo both have a handler at 0x01_00_0001"));
    assert!(mistake(App::new().call(async |_, Ping| Ok(()))).contains("module 0"));
    assert!(
        mistake(App::new().permit(Scope::Module(9), |_| false)).contains("Module(9), which has no handler")
    );
    assert!(mistake(App::new().relays().relays()).contains("\"lockstep\" is there twice"));
}
