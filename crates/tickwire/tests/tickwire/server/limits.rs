//! The figures in `docs/limits.md`, at each limit and one past it.

use std::task::{Poll, Waker};

use tickwire::client::protocol::{
    CALLS, Create, Join, Leave, Ping, Recipe, Refuge, RoomId, VOICE, WantRefuge,
};
use tickwire::sync::Pacing;
use tickwire::transport;
use tickwire::wire::{Compression, Kind, Packing, Protocol};

use super::actors::{Guild, Order, guilds};
use super::cluster::nodes_of;
use super::door::Line;
use super::matches::relayed;
use super::*;

/// A link with no delay, so that what is sent together arrives together.
pub(crate) const NEAR: &str = "delay=0ms";
const PLAY: Channel = Channel::Ordered(0);

pub(crate) fn refusal<T>(result: Result<T, impl Into<CallError<()>>>) -> Option<Code> {
    result.err().map(|error| error.into().code().unwrap())
}

/// `attempt` is given the limit, and then one more.
#[track_caller]
pub(crate) fn takes_size(limit: usize, past: Code, attempt: &mut dyn FnMut(usize) -> Option<Code>) {
    assert_eq!([limit, limit + 1].map(attempt), [None, Some(past)]);
}

/// `attempt` is given each number from 0 to the limit.
#[track_caller]
pub(crate) fn takes_count(limit: usize, past: Code, attempt: &mut dyn FnMut(usize) -> Option<Code>) {
    assert_eq!((0..=limit).find_map(|done| Some((done, attempt(done)?))), Some((limit, past)));
}

/// Makes one call too many at once, and again a second later.
#[track_caller]
pub(crate) fn takes_calls(test: &mut TestServer, per_second: usize, at_once: usize, call: fn(&mut Client)) {
    let guest = test.join(&format!("caller of {at_once}"), NEAR);
    for allowed in [at_once, per_second] {
        (0..=allowed).for_each(|_| call(test.client_mut(guest)));
        test.run(ms(1000));
        let is_refused =
            |it: &&Event| matches!(it, Event::Answered { failure: Some(Code::RATE_LIMITED), .. });
        assert_eq!(test.events(guest).iter().filter(is_refused).count(), 1);
    }
}

/// For a rate that ends its sender. `attempt` is given what to send at once, and what a second later.
#[track_caller]
fn takes_bursts(per_second: usize, at_once: usize, attempt: fn([usize; 2]) -> Option<Code>) {
    assert_eq!(
        [[at_once, per_second], [at_once + 1, 0], [at_once, per_second + 1]].map(attempt),
        [None, Some(Code::RATE_LIMITED), Some(Code::RATE_LIMITED)]
    );
}

/// What something that waits once it is queued has failed with before that.
pub(crate) fn refusal_at_once(work: impl Future<Output = Result<(), Failure>>) -> Option<Code> {
    match std::pin::pin!(work).poll(&mut std::task::Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => refusal(result),
        Poll::Pending => None,
    }
}

/// The text that makes a [`Said`] so long.
fn filler(len: usize) -> String {
    "x".repeat(2 * len - Said("x".repeat(len)).to_bytes().unwrap().len())
}

/// One whose body is so long.
fn echo_of(len: usize, wait_ms: u32) -> Echo {
    Echo { text: filler(len - 4), wait_ms }
}

fn seated(kind: &str) -> (TestServer, Guest, RoomId) {
    let (mut test, _) = start(1);
    let ann = test.join("ann", NEAR);
    let room = test.call(ann, &Join::any(kind)).unwrap().id;
    test.run(ms(100));
    test.events(ann);
    (test, ann, room)
}

fn ended(test: &TestServer, guest: Guest) -> Option<Code> {
    test.client(guest).closed().map(|reason| Failure::from(reason.clone()).code)
}

/// A client that has connected and does not know it yet, with the event that would make it greet.
fn visitor() -> (TestServer, Guest, transport::Event) {
    let (mut test, _) = start(1);
    let guest = test.connect(None, NEAR, Options::default());
    test.stop_reading(guest);
    let connected = test.until(|test| test.endpoint(guest).poll_event());
    (test, guest, connected)
}

fn visit_ended(test: &mut TestServer, guest: Guest) -> Option<Code> {
    std::iter::from_fn(|| test.endpoint(guest).poll_event()).find_map(|event| match event {
        transport::Event::Closed { reason, .. } => Some(Failure::from(reason).code),
        _ => None,
    })
}

/// It saves so many bytes.
struct Hoard(usize);

impl Room for Hoard {
    fn save(&mut self, _: &mut Context) -> Option<Vec<u8>> {
        Some(vec![0; self.0])
    }
}

#[test]
fn a_visitor_has_ten_seconds_to_greet() {
    let greet_after = |wait_ms| {
        let (mut test, guest, connected) = visitor();
        test.run(ms(wait_ms));
        let now = test.now();
        test.client_mut(guest).handle_event(now, connected);
        test.run(ms(100));
        visit_ended(&mut test, guest)
    };
    assert_eq!([9990, 10_010].map(greet_after), [None, Some(Code::NOT_LOGGED_IN)]);
}

#[test]
fn a_visitor_may_send_only_so_fast() {
    takes_bursts(10, 100, |bursts| {
        let ((mut test, guest, connected), mut ping) = (visitor(), Vec::new());
        Packing::default().pack(Kind::Request(1), Ping::ROUTE, &[], &mut ping);
        for count in bursts {
            (0..count).for_each(|_| _ = test.endpoint(guest).send(connected.peer(), CALLS, &ping));
            test.run(ms(1050));
        }
        visit_ended(&mut test, guest)
    });
}

#[test]
fn a_clients_message_is_refused_if_it_is_too_long_and_ends_its_session_if_it_expands_too_far() {
    let (mut test, _) = start(1);
    let ann = test.join("ann", NEAR);
    // A request's envelope has 5 bytes.
    takes_size(64 << 10, Code::MALFORMED, &mut |len| test.call(ann, &echo_of(len - 5, 0)).err()?.code());
    assert_eq!(test.call(ann, &Ping), Ok(()));

    let mut options = Options::default();
    options.compression = Compression::Snappy;
    let bob = test.connect(None, NEAR, options);
    test.welcome(bob).unwrap();
    takes_size(64 << 10, Code::MALFORMED, &mut |len| {
        test.call(bob, &echo_of(len, 0)).err().and_then(|_| ended(&test, bob))
    });
}

#[test]
fn a_message_that_is_too_long_for_a_client_ends_its_session() {
    let (mut test, ann, room) = seated("parlour");
    takes_size(16 << 20, Code::MALFORMED, &mut |len| {
        // Play has a byte before it.
        let send = move |_: &mut Parlour, context: &mut Context| {
            context.send_to(PLAY, &vec![0; len - 1], |_, _| true)
        };
        test.on_server(async move |hub| hub.ask(room, send).await).unwrap();
        test.until(|test| {
            (ended(test, ann).is_some() || !play(&test.events(ann)).is_empty()).then(|| ended(test, ann))
        })
    });
}

const DOORS: &str = "door = 'tcp://0, wss://0, quic://0'";

#[test]
fn a_message_to_a_client_at_the_door_has_a_mebibyte() {
    let app = App::new().call(async |_, echo: Echo| Ok(Said("x".repeat(echo.text.parse().unwrap()))));
    let (server, _folder) = listen(app, DOORS);
    let outcomes = [1 << 20, (1 << 20) + 1].map(|len: usize| {
        let mut line = Line::dial(&server, 0);
        line.call([0, 0, 1], br#"{"oldest": 1, "newest": 1}"#);
        // An answer has an envelope of 5 bytes, and two quotes.
        let body = format!(r#"{{"text": "{}", "wait_ms": 0}}"#, len - 7);
        line.0.send(line.1, &[&[0, 1, 0, 1, 9], body.as_bytes()].concat()).unwrap();
        let (kind, _, body) = std::iter::repeat_with(|| line.next())
            .find(|(kind, id, _)| *kind < 3 || *id == [0, 0, 9])
            .unwrap();
        (kind < 3).then_some(5 + body.len())
    });
    assert_eq!(outcomes, [Some(1 << 20), None]);
}

#[derive(Wire, Clone, Debug, PartialEq)]
struct Four(bool, bool, bool, bool);

/// With itself, it is 16 values.
#[derive(Wire, Clone, Debug, PartialEq)]
struct Part(Four, Four, Four);

#[derive(Wire, Clone, Debug, PartialEq)]
#[wire(id = 0x01_00_0006)]
struct Parts {
    #[wire(max_len = 20_000)]
    parts: Vec<Part>,
    more: Option<bool>,
}

impl Request for Parts {
    type Response = u8;
    type Error = ();
}

#[test]
fn a_protobuf_message_stands_for_only_so_many_values() {
    let (server, _folder) = listen(App::new().call(async |_, _: Parts| Ok(0)), DOORS);
    let mut line = Line::dial(&server, 0);
    assert_eq!(line.call([0, 0, 3], &[0x08, 1, 0x10, 1]).0, 1);
    let empty_parts = [0x0a_u8, 0].repeat(262_144 / 16);
    assert_eq!(line.call([1, 0, 6], &empty_parts).0, 1);
    let (kind, failure) = line.call([1, 0, 6], &[empty_parts, vec![0x10, 1]].concat());
    let failure = String::from_utf8_lossy(&failure);
    assert!(kind == 2 && failure.contains("over 262,144 values"), "{failure}");
}

#[test]
fn a_player_whose_waiting_calls_have_reached_a_mebibyte_is_told_busy() {
    takes_size((1 << 20) - 1, Code::BUSY, &mut |owed| {
        let (mut test, ann, _) = seated("parlour");
        for part in 0..32 {
            test.client_mut(ann).call(&echo_of((owed + part) / 32 - 1024 - 5, 5000));
        }
        refusal(test.call(ann, &Ping))
    });
}

#[test]
fn a_client_for_which_too_much_waits_is_closed_as_too_slow() {
    // Each counts as 64 bytes more, and its envelope has 4.
    let push = |test: &mut TestServer, total: usize, then: Option<Said>| {
        test.on_server(async move |hub| {
            let player = hub.player("ann").unwrap();
            (0..64).for_each(|part| player.push(&Said(filler((total + part) / 64 - 68))).unwrap());
            refusal(player.push(&then?))
        })
    };
    takes_size(4 << 20, Code::CLOSED, &mut |in_mailbox| {
        push(&mut seated("parlour").0, in_mailbox, Some(said("")))
    });
    takes_size(4 << 20, Code::TOO_SLOW, &mut |on_channel| {
        let (mut test, ann, _) = seated("parlour");
        push(&mut test, on_channel, None);
        test.run(ms(3000));
        ended(&test, ann).or_else(|| (pushes::<Said>(&test.events(ann)).len() < 64).then_some(Code::DEADLINE))
    });
}

#[test]
fn a_player_has_a_thousand_critical_keys_in_ten_minutes() {
    let (mut test, ann, _) = seated("parlour");
    let begun = test.now();
    let calls = Vec::from_iter((0..=1000).map(|_| {
        test.run(ms(1));
        test.client_mut(ann).call(&Buy { price: 0 })
    }));
    takes_count(1000, Code::BUSY, &mut |number| refusal(test.answer(&calls[number])));
    test.client_mut(ann).close();
    test.run(ms(100));
    let rest = ms(599_500) - (test.now() - begun);
    test.stall(rest);
    test.run(rest);
    let ann = test.join("ann", NEAR);
    assert_eq!(code(test.call(ann, &Buy { price: 0 })), Code::BUSY);
    test.run(ms(700));
    assert_eq!(test.call(ann, &Buy { price: 0 }), Ok(100));
}

#[test]
fn a_player_calls_about_rooms_and_makes_them_only_so_fast() {
    let (mut test, _) = start(1);
    takes_calls(&mut test, 10, 40, |client| _ = client.call(&Leave));
    takes_calls(&mut test, 1, 10, |client| {
        _ = client.call(&Create { recipe: "parlour".into(), is_private: true })
    });
}

#[test]
fn a_player_is_in_only_so_many_groups_whose_names_are_only_so_long() {
    let (test, ..) = seated("parlour");
    let player = test.hub().player("ann").unwrap();
    let join = |name: String| refusal(test.hub().join_group(&name, &player));
    takes_count(256, Code::FULL, &mut |number| join(format!("{number:x<128}")));
    takes_size(128, Code::MALFORMED, &mut |len| join(format!("{:x<len$}", 0)));
}

#[test]
fn a_room_is_made_only_from_a_recipe_and_a_plan_within_their_sizes() {
    let app = App::new()
        .room(&"x".repeat(64), |_| Ok(Plan::new(Hoard(0), 1)))
        .room("hall", |setup| Ok(Plan::new(Hoard(0), setup.bytes.len() as u16)));
    let mut test = TestServer::new(app, 1);
    let mut create = |kind: &str, label, setup| {
        let recipe = Recipe { kind: kind.into(), label: "x".repeat(label), setup: vec![0; setup] };
        refusal(test.on_server(async move |hub| hub.create_room(&recipe, true).await))
    };
    takes_size(64, Code::MALFORMED, &mut |len| create(&"x".repeat(len), 0, 0));
    takes_size(64, Code::MALFORMED, &mut |len| create("hall", len, 1));
    takes_size(32 << 10, Code::MALFORMED, &mut |len| create(&"x".repeat(64), 0, len));
    takes_size(16_383, Code::MALFORMED, &mut |seats| create("hall", 0, seats));
}

#[test]
fn a_room_takes_only_so_many_spectators() {
    let (mut test, _, room) = seated("messages");
    takes_count(64, Code::FULL, &mut |number| {
        let guest = test.join(&number.to_string(), NEAR);
        refusal(test.call(guest, &Join::id(room).watching()))
    });
}

#[test]
fn a_room_has_only_so_many_timers_and_jobs_and_its_result_is_cut() {
    let (mut test, ann, room) = seated("parlour");
    let fill = |_: &mut Parlour, context: &mut Context| {
        takes_count(65_536, Code::BUSY, &mut |_| refusal(context.after(ms(1000), |_: &mut Parlour, _| ())));
        takes_count(16, Code::BUSY, &mut |_| refusal(context.work(|| (), |_: &mut Parlour, _, ()| ())));
        context.finish(&"x".repeat(1025));
    };
    test.on_server(async move |hub| hub.ask(room, fill).await).unwrap();
    test.run(ms(100));
    assert_eq!(pushes::<protocol::Verdict>(&test.events(ann))[0].result, Some("x".repeat(1024)));
}

#[test]
fn a_room_whose_mailbox_is_full_refuses_asks() {
    let (mut test, _, room) = seated("parlour");
    test.freeze(ms(100));
    test.on_server(async move |hub| {
        // An ask counts as 1 KiB and 64 bytes, and the one that crosses the limit is taken.
        takes_count((4 << 20) / 1088 + 1, Code::BUSY, &mut |_| {
            refusal_at_once(hub.ask(room, |_: &mut Parlour, _| ()))
        })
    });
}

#[test]
fn a_sender_of_reliable_play_to_a_full_mailbox_is_closed_with_the_seat_held() {
    takes_size(4 << 20, Code::BUSY, &mut |waiting| {
        let mut test = TestServer::with_settings(app(&Diary::default()), settings("shards = 1"), 1);
        let ann = test.join("ann", NEAR);
        let room = test.call(ann, &Join::any("parlour")).unwrap().id;
        test.run(ms(100));
        test.freeze(ms(100));
        test.on_server(async move |hub| {
            (0..3854).for_each(|_| assert_eq!(refusal_at_once(hub.ask(room, |_: &mut Parlour, _| ())), None))
        });
        // An ask counts as 1,088 bytes, and play as 65 more than its own.
        for len in [waiting - 3854 * 1088 - 65, 0] {
            test.client_mut(ann).play(PLAY, &vec![0; len]).unwrap();
        }
        test.run(ms(300));
        let (why, again) = (ended(&test, ann), test.join("ann", NEAR));
        assert_eq!(test.client(again).welcome().unwrap().held, Some(room));
        why
    });
}

#[test]
fn voice_that_is_too_long_or_too_fast_is_dropped_and_counted() {
    let (mut test, ann, _) = seated("parlour");
    let dropped = |test: &mut TestServer| {
        test.run(ms(1000));
        test.metrics().get("dropped_total", &[("cause", "voice")])
    };
    takes_size(1000, Code::MALFORMED, &mut |len| refusal(test.client_mut(ann).speak(&vec![0; len])));
    assert_eq!(dropped(&mut test), 0.0);
    // The count of rooms entered, the frame's number, and the frame.
    let peer = test.client(ann).peer();
    test.endpoint(ann).send(peer, VOICE, &[1; 1 + 2 + 1001]).unwrap();
    assert_eq!(dropped(&mut test), 1.0);
    for total in [2.0, 3.0] {
        (0..101).for_each(|_| test.client_mut(ann).speak(b"").unwrap());
        assert_eq!(dropped(&mut test), total);
    }
}

#[test]
fn a_seat_of_a_room_of_messages_is_put_out_one_message_past_its_rate() {
    fn send(bursts: [usize; 2], last_len: usize) -> Option<Code> {
        let (mut test, ann, _) = seated("messages");
        for (count, last_len) in bursts.into_iter().zip([1, last_len]) {
            (0..count).rev().for_each(|left| {
                _ = test.client_mut(ann).play(PLAY, &[255; 256][..if left == 0 { last_len } else { 1 }])
            });
            test.run(ms(1003));
        }
        test.events(ann)
            .into_iter()
            .find_map(|event| if let Event::Left(Left::Failed(why)) = event { Some(why.code) } else { None })
    }
    takes_bursts(250, 2500, |bursts| send(bursts, 1));
    takes_size(255, Code::RATE_LIMITED, &mut |len| send([2500, 250], len));
}

#[test]
fn a_verifiers_result_is_only_so_long_or_the_players_word_stands() {
    let results = [1024, 1025].map(|len| {
        let verifier = format!("['sh', '-c', 'printf %0{len}d 0']");
        relayed("rollback", Pacing::ROLLBACK, &[Some("red"); 2], &verifier).0.result
    });
    assert_eq!(results, [Some("0".repeat(1024)), Some("red".into())]);
}

#[test]
fn only_so_many_matches_wait_for_a_verifier() {
    let (server, _folder) = listen(App::new(), "");
    // None is polled twice, so each that has waited keeps its place.
    let mut waiting = Vec::new();
    for mut next in (0..100_000).map(|_| Box::pin(server.hub().verify(RoomId(1)))) {
        match next.as_mut().poll(&mut std::task::Context::from_waker(Waker::noop())) {
            Poll::Pending => waiting.push(next),
            Poll::Ready(Err(Failure { code: Code::BUSY, .. })) => break,
            Poll::Ready(_) => {}
        }
    }
    assert_eq!(waiting.len(), 2 + 254);
}

#[test]
fn an_actor_has_only_so_long_a_name_and_so_many_timers() {
    let mut test = guilds();
    takes_size(128, Code::MALFORMED, &mut |len| {
        refusal(test.hub().actor::<Guild>(&"x".repeat(len)).tell(Order::Donate(0)))
    });
    let guest = test.join("planners", NEAR);
    takes_count(1024, Code::BUSY, &mut |_| refusal(test.call(guest, &Order::DonateIn { seconds: 100 })));
}

#[test]
fn a_client_holds_only_so_many_unread_events_and_unsent_bytes() {
    takes_size(65_536, Code::TOO_SLOW, &mut |unread| {
        let (mut test, ann, _) = seated("parlour");
        test.stop_reading(ann);
        test.client_mut(ann).play(PLAY, b"").unwrap();
        let (message, now) = (test.until(|test| test.endpoint(ann).poll_event()), test.now());
        (0..unread).for_each(|_| test.client_mut(ann).handle_event(now, message.clone()));
        test.run(ms(1));
        ended(&test, ann)
    });
    takes_size(4 << 20, Code::BUSY, &mut |unsent| {
        let (mut test, ann, _) = seated("parlour");
        test.client_mut(ann).play(PLAY, &vec![0; unsent - 1]).unwrap();
        refusal(test.client_mut(ann).play(PLAY, b""))
    });
}

#[test]
fn play_has_eight_channels_and_a_failures_text_is_cut() {
    let (mut test, ann, _) = seated("parlour");
    takes_size(7, Code::MALFORMED, &mut |it| {
        refusal(test.client_mut(ann).play(Channel::Ordered(it as u8), b""))
    });
    assert_eq!(Failure::new(Code::BUSY, "x".repeat(1025)).text.len(), 1024);
}

#[test]
fn settings_are_only_so_long() {
    let read = |len| "#".repeat(len).parse::<Settings>().err().map(|error| error.to_string());
    assert_eq!([1 << 20, (1 << 20) + 1].map(read), [None, Some("line 1: the file is over 1 MiB".into())]);
}

#[test]
fn notes_hold_only_so_much_in_all() {
    let notes = Notes::default();
    // Each has a name of 1 byte, and 6 more before its text.
    let write =
        |name, len: usize| refusal(notes.change(name, |text: &mut String| *text = "x".repeat(len - 7)));
    assert_eq!(write("a", 128 << 10), None);
    takes_size(256 << 10, Code::FULL, &mut |total| write("b", total - (128 << 10)));
}

#[test]
fn an_errand_between_nodes_is_only_so_long_and_only_so_many_wait_in_line() {
    const FETCH: Errand<usize, String> = Errand::new("fetch");
    const WAIT: Errand<(), ()> = Errand::new("wait");
    let app = || {
        // An answer has 6 bytes before its text.
        App::new()
            .errand(&FETCH, async |_, len| Ok("x".repeat(len - 6)))
            .errand(&WAIT, |_, ()| std::future::pending())
    };
    let mut test = nodes_of(app, &["", ""], 1);
    let other = Whom::Node(test.at(1).hub().node_id().into());
    test.at(0).on_server(async move |hub| {
        let at_limit = hub.errand(other.clone(), &FETCH, &(32 << 20)).await.map(|text| text.len() + 6);
        let past = refusal(hub.errand(other.clone(), &FETCH, &((32 << 20) + 1)).await);
        assert_eq!((at_limit, past), (Ok(32 << 20), Some(Code::FULL)));
        // The first is under way, and does not wait.
        takes_count(1 + 4096, Code::BUSY, &mut |_| {
            refusal_at_once(hub.errand_in_line(other.clone(), &WAIT, &()))
        });
    });
}

#[test]
fn a_checkpoint_is_only_so_long_and_is_made_at_most_ten_times_a_second() {
    let written = |(len, every_ms)| {
        let app = || {
            App::new().room("hoard", move |_| {
                let mut plan = Plan::new(Hoard(len), 1);
                plan.checkpoint = Some(ms(every_ms));
                Ok(plan)
            })
        };
        let mut test = nodes_of(app, &[""], 1);
        test.on_server(async |hub| hub.create_room(&"hoard".into(), true).await).unwrap();
        test.run(ms(1080));
        test.metrics().get("checkpoints_total", &[("cause", "written")])
    };
    // The room's recipe, seats and notes count too.
    let cases = [((900 << 10) - 256, 1000), (900 << 10, 1000), (0, 1), (0, 100), (0, 110)];
    assert_eq!(cases.map(written), [1.0, 0.0, 10.0, 10.0, 9.0]);
}

#[test]
fn a_client_whose_session_is_lost_tries_to_rejoin_for_thirty_seconds() {
    let mut test = nodes_of(App::new, &[""], 1);
    let ann = test.join("ann", "delay=20ms");
    test.run(ms(1000));
    // The node is gone before her first try reaches it.
    test.hub().player("ann").unwrap().kick(Failure::new(Code::UNAVAILABLE, "the node is out"));
    test.run(ms(10));
    test.stall(Duration::MAX);
    let outcomes = [29_900, 200].map(|wait| {
        test.run(ms(wait));
        ended(&test, ann)
    });
    assert_eq!(outcomes, [None, Some(Code::UNAVAILABLE)]);
}

#[test]
fn a_node_keeps_a_client_that_rejoins_waiting_for_two_minutes() {
    let mut test = nodes_of(App::new, &["shards = 1"], 1);
    let ann = test.join("ann", NEAR);
    test.stop_reading(ann);
    test.client_mut(ann).notify(&WantRefuge).unwrap();
    let refuge = test.until(|test| {
        let transport::Event::Message { data, .. } = test.endpoint(ann).poll_event()? else { return None };
        let envelope = Packing::default().unpack(&data).ok().filter(|it| it.route == Refuge::ROUTE)?;
        Refuge::from_bytes(&envelope.body).ok()
    });
    // Her first session lives on, so the second is never let in.
    let second = test.connect_with(Some(refuge.token.parse().unwrap()), NEAR, Options::default());
    // The node looks once a second.
    let outcomes = [119_900, 1200].map(|wait| {
        test.run(ms(wait));
        ended(&test, second)
    });
    assert_eq!(outcomes, [None, Some(Code::CONFLICT)]);
}

#[test]
fn a_logout_that_cannot_be_stored_keeps_its_player_from_other_nodes_for_ten_minutes() {
    let app = || App::new().on_move(async |_| Err(Failure::new(Code::UNAVAILABLE, "the database is away")));
    let mut test = nodes_of(app, &["lease_seconds = 600"; 2], 1);
    let ann = test.at(0).join("ann", NEAR);
    test.client_mut(ann).close();
    // Time costs little while the nodes stand still. They wake to renew their leases.
    for _ in 0..4 {
        test.run(ms(1000));
        (0..2).for_each(|node| test.at(node).stall(ms(147_500)));
        test.run(ms(147_500));
    }
    test.run(ms(1000));
    let ann = test.at(1).connect(Some("ann"), NEAR, Options::default());
    let is_in = [4900, 1600].map(|wait| {
        test.run(ms(wait));
        test.client(ann).welcome().is_some()
    });
    assert_eq!(is_in, [false, true]);
}

#[test]
fn a_version_of_the_shared_settings_has_only_so_many_bytes() {
    let (mut test, tables) = (nodes_of(App::new, &[""], 1), tempfile::tempdir().unwrap());
    // One file too many is found once all are read, so a version that is small enough is not copied to the broker.
    let create = |number: usize| std::fs::File::create(tables.path().join(format!("t{number}.csv"))).unwrap();
    (1..=1000).for_each(|number| drop(create(number)));
    for (len, words) in [(256 << 20, "1 to 1,000 files"), ((256 << 20) + 1, "up to 256 MiB")] {
        create(0).set_len(len).unwrap();
        let folder = tables.path().to_owned();
        let pushed =
            test.on_server(async move |hub| hub.cluster().unwrap().push_config(None, Some(&folder)).await);
        let cause = pushed.unwrap_err().text;
        assert!(cause.contains(words), "{cause}");
    }
}

#[test]
fn a_node_has_only_so_high_a_route_and_so_many_connections() {
    let is_taken = |(route, max_peers)| {
        let mut config = transport::Config::default();
        (config.route, config.max_peers) = (route, max_peers);
        transport::Endpoint::server(config, transport::SecretKey::from_bytes([1; 32]), [0; 32]).is_ok()
    };
    assert_eq!([(4095, 1_048_576), (4096, 1), (1, 1_048_577)].map(is_taken), [true, false, false]);
}

#[test]
fn shared_settings_have_only_so_many_tables_and_their_oldest_version_goes() {
    let [data, tables] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let mut test = nodes_of(
        || App::new().with(tickwire::services::tables::Tables::new()),
        &[&format!("data = '{}'", data.path().display())],
        1,
    );
    let mut push = |files: usize| {
        let folder = tables.path().to_owned();
        (0..files)
            .for_each(|number| std::fs::write(folder.join(format!("t{number}.csv")), "id\n1\n").unwrap());
        test.on_server(async move |hub| {
            let cluster = hub.cluster().unwrap();
            cluster.push_config(None, Some(&folder)).await?;
            cluster.config_history().await.map(|history| history[0].number)
        })
    };
    assert_eq!(Vec::from_iter((0..21).map(|_| push(1).unwrap())), [vec![1; 20], vec![2]].concat());
    takes_size(1000, Code::MALFORMED, &mut |files| refusal(push(files)));
}

#[test]
fn a_line_of_the_clusters_log_is_cut() {
    let mut test = nodes_of(App::new, &[""], 1);
    let page = test.on_server(async |hub| {
        hub.log_event(None, None, &"x".repeat((8 << 10) + 1));
        tokio::time::sleep(ms(500)).await;
        hub.cluster().unwrap().log_before(None, &LogFilter::default(), 1).await
    });
    assert_eq!(page.unwrap().lines.pop().unwrap().text.len(), 8 << 10);
}

#[test]
fn only_so_many_bytes_of_the_clusters_log_wait_at_a_node() {
    let dropped = [0, 1].map(|more: usize| {
        let mut test = nodes_of(App::new, &[""], 1);
        // The lines of its start are shipped.
        test.run(ms(1100));
        test.on_server(async move |hub| {
            for len in [4096 - 128; 2047].into_iter().chain([4096 - 128 + more]) {
                hub.log_event(None, None, &"x".repeat(len));
            }
        });
        test.metrics().get("log_lines_dropped_total", &[])
    });
    assert_eq!(dropped, [0.0, 1.0]);
}

#[test]
fn a_push_through_a_cluster_reaches_only_the_newest_versions() {
    let mut test = nodes_of(|| App::new().protocol(Protocol::new(1..=65).unwrap()), &["", ""], 1);
    let heard = [2, 1].map(|version| {
        let mut options = Options::default();
        options.versions = version..=version;
        let guest = test.at(1).connect(None, NEAR, options);
        test.welcome(guest).unwrap();
        test.at(0).on_server(async |hub| hub.tell_all(&said("news"))).unwrap();
        test.run(ms(100));
        pushes::<Said>(&test.events(guest)).len()
    });
    assert_eq!(heard, [1, 0]);
}
