//! The server's protocol, in each dialect, and what nodes tell each other.

use std::time::Duration;

use serde_json::{Value, json};
use tickwire::client::protocol::{
    CALLS, Cancel, Entered, Hello, Join, Left, Presence, Queued, Refuge, RoomId, RoomInfo, VOICE, Welcome,
};
use tickwire::client::{Client, Event, JitterBuffer, Options};
use tickwire::server::testing::TestServer;
use tickwire::server::{App, LogLine, Node, Wired};
use tickwire::transport::Channel;
use tickwire::wire::format::{Format, MessagePack};
use tickwire::wire::{Kind, Message, Packing, Route, Wire};
use tickwire_cluster::{decode, encode};

use crate::tape::{joined, messages};
use crate::transport::End;
use crate::wire::{Everything, protocol};
use crate::{Seeds, Side};

type Word = (Node, LogLine, Wired<Everything>);

pub(crate) fn cluster(input: &[u8]) {
    if let Ok(word) = decode::<Word>(input) {
        assert_eq!(decode::<Word>(&encode(&word).unwrap()).unwrap().0, word.0);
    }
}

pub(crate) fn cluster_seeds() -> Seeds {
    vec![encode(&(Node::default(), LogLine::default(), Wired(Everything::sample(16)))).unwrap().into()]
}

/// A message's first byte picks its channel.
fn addressed(input: &[u8]) -> impl Iterator<Item = (Channel, &[u8])> {
    let channel = |byte: u8| [CALLS, VOICE, Channel::Ordered(0)][usize::from(byte % 3)];
    messages(input).filter_map(<[u8]>::split_first).map(move |(first, data)| (channel(*first), data)).take(32)
}

fn call(kind: Kind, route: Route, body: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    Packing::default().pack(kind, route, body, &mut bytes);
    [vec![0], bytes].concat()
}

fn notice<M: Message>(message: &M) -> Vec<u8> {
    call(Kind::Notification, M::ROUTE, &message.to_bytes().unwrap())
}

pub(crate) fn server(input: &[u8]) {
    let mut test =
        TestServer::new(App::new().protocol(protocol()).call(async |_, all: Everything| Ok(all)), 1);
    let guest = test.connect(Some("ann"), "perfect", Options::default());
    // Its client never learns that it is connected, so the Hello is the input's.
    test.stop_reading(guest);
    let peer = test.until(|test| test.endpoint(guest).poll_event()).peer();
    for (channel, data) in addressed(input) {
        _ = test.endpoint(guest).send(peer, channel, data);
        test.run(Duration::from_millis(3));
    }
}

pub(crate) fn server_seeds() -> Seeds {
    let hello = json!({"oldest": 1, "newest": 2, "label": "a", "compression": "none"});
    let all = json!({
        "whole": -21, "big": i64::MIN, "single": 0.5, "double": 1e9, "place": 2.5, "speed": 1, "size": 3, "turn": 1,
        "aim": [0, 1, 0], "pose": [0, 0, 0, 1], "fixed": -1.5, "bytes": [1, 255],
        "parts": [null, "Bare", {"Named": "é"}, {"Flags": {"flags": [true, false]}}],
    });
    let values = [hello, all, json!({"room": {"Code": "ABCD"}, "watches": false})];
    let packed = |value: &Value| {
        let mut bytes = Vec::new();
        MessagePack.encode(value, &mut bytes).map(|()| bytes).unwrap()
    };
    let hello = Hello { oldest: 1, newest: 2, token: None, label: None, compression: None };
    let doubles = |key: u8, parts: &[f64]| {
        parts.iter().flat_map(|part| [&[key][..], &part.to_le_bytes()].concat()).collect::<Vec<u8>>()
    };
    let protobuf = [
        b"\x08\x05\x10\x07\x62\x02hi\x6a\x08\x0a\x06\x12\x04\x0a\x02hi".into(),
        doubles(0x39, &[2.0]),
        doubles(0x49, &[0.0, 1.0, 0.0]),
        doubles(0x51, &[0.0, 0.0, 0.0, 1.0]),
    ];
    let dialects = [
        [hello.to_bytes(), Everything::sample(16).to_bytes(), Join::code("ABCD").to_bytes()]
            .map(Result::unwrap),
        values.each_ref().map(|value| value.to_string().into()),
        values.each_ref().map(packed),
        [b"\x08\x01\x10\x02".into(), protobuf.concat(), b"\x0a\x05\x1a\x03\x0a\x01A".into()],
    ];
    let seed = |(dialect, bodies): (u32, [Vec<u8>; 3])| {
        let calls = (0..).zip([Route(dialect), Everything::ROUTE, Join::ROUTE]).zip(bodies);
        let mut all =
            Vec::from_iter(calls.map(|((number, route), body)| call(Kind::Request(number), route, &body)));
        all.extend([notice(&Cancel { call: 1 }), b"\x01\0\0\0voice".into()]);
        joined(&all)
    };
    (0..).zip(dialects).map(seed).collect()
}

pub(crate) fn client(input: &[u8]) {
    let ([mut ours, mut theirs], mut down) = ([Side::Client, Side::Server].map(End::new), Vec::new());
    for _ in 0..4 {
        down = theirs.turn(ours.turn(down));
    }
    let [server, player] = [&ours, &theirs].map(|end| end.0.peers().next().unwrap());
    let (mut client, mut voice) =
        (Client::new(server, Options::default()), JitterBuffer::new(Duration::from_millis(20)));
    let mut calls = Vec::new();
    for (channel, data) in addressed(input) {
        _ = theirs.0.send(player, channel, data);
        down = ours.turn(theirs.turn(down));
        while let Some(event) = ours.0.poll_event() {
            client.handle_event(ours.1, event);
        }
        while let Some(event) = client.poll_event() {
            if let Event::Voice { number, frame, .. } = event {
                voice.insert(ours.1, number, frame);
            }
        }
        calls.push(client.call(&Everything::sample(0)));
        client.update(ours.1, &mut ours.0);
        voice.poll(ours.1);
    }
    calls.iter().for_each(|call| _ = call.answer());
}

pub(crate) fn client_seeds() -> Seeds {
    let welcome = Welcome { player: "ann".into(), version: 2, compresses: false, session: 1, held: None };
    let room =
        RoomInfo { id: RoomId(1), code: "A".into(), kind: "k".into(), label: "".into(), seats: 2, taken: 1 };
    let other = Presence { seat: 1, player: Some("bo".into()) };
    vec![joined(&[
        notice(&Queued { place: 1 }),
        call(Kind::Response(0), Hello::ROUTE, &welcome.to_bytes().unwrap()),
        call(Kind::Response(2), Everything::ROUTE, &Everything::sample(16).to_bytes().unwrap()),
        notice(&Entered { room, seat: Some(0), others: vec![other.clone()] }),
        b"\x01\x01\x01\0\0\0voice".into(),
        b"\x02\x01play".into(),
        notice(&other),
        notice(&Refuge { addresses: "there".into(), token: crate::transport::token().to_secret_text() }),
        notice(&Left::Asked),
    ])]
}
