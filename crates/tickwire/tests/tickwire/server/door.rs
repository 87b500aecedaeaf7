//! Clients that have none of our code: they pack their own envelopes.

use prost::Message as _;
use ring::hmac;
use serde_json::{Value, json};
use tickwire::exact::Fixed;
use tickwire::net::{Door, DoorEvent, DoorOptions, LineId};
use tickwire::wire::format::{Format, MessagePack};

use super::*;

pub(super) struct Line(pub(super) Door, pub(super) LineId);

impl Line {
    pub(super) fn dial(server: &Server, which: usize) -> Self {
        let mut options = DoorOptions::default();
        options.max_message_len = 2 << 20;
        if let Some(http) = server.http() {
            let about: Value = serde_json::from_str(&running::get(http, "/v1/server", "").2).unwrap();
            let hex = about["certificates"][0].as_str().unwrap();
            let hash = std::array::from_fn(|place| u8::from_str_radix(&hex[2 * place..][..2], 16).unwrap());
            options.lines.tls = options.lines.tls.pin([tickwire::net::CertificateHash(hash)]);
        }
        let mut door = Door::new(options).unwrap();
        let line = door.dial(server.door()[which]).unwrap();
        Self(door, line)
    }

    /// Its kind, its id and its body. All numbers here take one byte.
    pub(super) fn next(&mut self) -> (u8, [u8; 3], Vec<u8>) {
        let Some(DoorEvent::Message { data, .. }) = self.0.wait_event(ms(20_000)) else {
            panic!("no message")
        };
        (data[0], [data[1], data[2], data[3]], data[if data[0] < 3 { 5 } else { 4 }..].into())
    }

    pub(super) fn call(&mut self, id: [u8; 3], body: &[u8]) -> (u8, Vec<u8>) {
        self.0.send(self.1, &[&[0], &id[..], &[9], body].concat()).unwrap();
        std::iter::repeat_with(|| self.next())
            .find(|(kind, ..)| *kind < 3)
            .map(|(kind, _, body)| (kind, body))
            .unwrap()
    }

    fn json(&mut self, id: [u8; 3], body: impl AsRef<[u8]>) -> Value {
        serde_json::from_slice(&self.call(id, body.as_ref()).1).unwrap()
    }
}

#[derive(Wire, Debug, PartialEq)]
#[wire(id = 0x01_00_0005)]
struct Everything {
    #[wire(range = -1000..=1000)]
    whole: i32,
    big: u64,
    single: f32,
    #[wire(range = 0..=10, precision = 0.5)]
    step: f64,
    fixed: Fixed,
    #[wire(max_len = 4)]
    bytes: Vec<u8>,
    #[wire(max_len = 4)]
    numbers: Vec<u32>,
    maybe: Option<bool>,
    #[wire(max_len = 4)]
    rude: Vec<Rude>,
    said: Said,
}

impl Request for Everything {
    type Response = Self;
    type Error = ();
}

fn open() -> (Server, tempfile::TempDir) {
    let app = app(&Diary::default())
        .call(async |_, all: Everything| Ok(Everything { whole: all.whole * 2, ..all }));
    listen(app, "door = 'tcp://0, ws://0, wss://0, quic://0, kcp://0'")
}

const HELLO: &str = r#"{"oldest": 1, "newest": 1}"#;

#[test]
fn a_json_client_logs_in_calls_and_plays_beside_a_native_one_on_each_carrier() {
    let (server, _folder) = open();
    let mut native =
        Connection::open(server.listening()[0], tickwire::transport::Trust::unpinned(), Options::default())
            .unwrap();
    let room = native.call(&protocol::Join::any("parlour")).unwrap();
    for which in 0..5 {
        let mut line = Line::dial(&server, which);
        assert_eq!(line.json([0, 0, 1], HELLO)["version"], 1);
        assert_eq!(line.json([1, 0, 1], r#"{"text": "hé", "wait_ms": 0}"#), "hé");
        assert_eq!(
            line.json([1, 0, 1], r#"{"text": "HEY", "wait_ms": 0.0}"#),
            json!({"Game": {"Shouting": {"letters": 3}}})
        );
        assert_eq!(
            line.json([0, 1, 1], json!({"room": {"Code": room.code}, "watches": false}).to_string())["id"],
            room.id.0
        );
        line.0.send(line.1, &[3, 0, 2, 0x80, 8, 1, which as u8]).unwrap();
        line.0.flush();
        let heard = |event: &Event| matches!(event, Event::Play { channel: Channel::Ordered(0), data, .. } if data[..] == [which as u8]);
        while !heard(&native.wait_event(ms(20_000)).unwrap()) {}
        while line.next() != (3, [0, 2, 0x80], vec![8, 1, which as u8]) {}
        assert_eq!(line.json([0, 1, 4], ""), json!({}));
    }
}

#[test]
fn every_type_has_its_shape_in_json_and_messagepack_and_a_wrong_one_is_named() {
    let (server, _folder) = open();
    let mut all = json!({
        "whole": -21, "big": u64::MAX, "single": 0.25, "step": 2.5, "fixed": -1.5, "bytes": [1, 255], "numbers": [7], "maybe": null,
        "rude": [{"Shouting": {"letters": 2}}], "said": "so",
    });
    let [mut text, mut packed] = [(); 2].map(|()| Line::dial(&server, 0));
    let pack = |value: &Value| {
        let mut bytes = Vec::new();
        MessagePack.encode(value, &mut bytes).map(|()| bytes).unwrap()
    };
    text.json([0, 0, 1], HELLO);
    packed.call([0, 0, 2], &pack(&json!({"oldest": 1, "newest": 1})));
    let answers = [
        text.json([1, 0, 5], all.to_string()),
        MessagePack.decode(&packed.call([1, 0, 5], &pack(&all)).1).unwrap(),
    ];
    let mistakes = [
        ("whole", json!(2000), "whole: "),
        ("said", Value::Null, "cannot be read: said: expected a string"),
        ("rude", json!(["Polite"]), "rude.0: expected Shouting"),
        ("extra", json!(1), "no field \"extra\""),
    ];
    for (field, value, words) in mistakes {
        let mut wrong = all.clone();
        wrong[field] = value;
        let error = text.json([1, 0, 5], wrong.to_string());
        assert!(
            error["Failed"]["code"] == 2 && error["Failed"]["text"].as_str().unwrap().contains(words),
            "{error}"
        );
    }
    all["whole"] = (-42).into();
    assert_eq!(answers, [all.clone(), all]);
}

#[test]
fn a_protobuf_client_is_understood_by_the_documented_types() {
    #[derive(prost::Message, Clone, PartialEq)]
    struct Number(#[prost(uint32, tag = 1)] u32, #[prost(uint32, tag = 2)] u32);
    #[derive(prost::Message, Clone, PartialEq)]
    struct OneOf(#[prost(message, optional, tag = 1)] Option<Number>);
    #[derive(prost::Message, Clone, PartialEq)]
    struct Text(#[prost(string, tag = 1)] String);
    #[derive(prost::Message, Clone, PartialEq)]
    struct All(
        #[prost(int32, tag = 1)] i32,
        #[prost(uint64, tag = 2)] u64,
        #[prost(float, tag = 3)] f32,
        #[prost(double, tag = 4)] f64,
        #[prost(double, tag = 5)] f64,
        #[prost(bytes, tag = 6)] Vec<u8>,
        #[prost(uint32, repeated, tag = 7)] Vec<u32>,
        #[prost(bool, optional, tag = 8)] Option<bool>,
        #[prost(message, repeated, tag = 9)] Vec<OneOf>,
        #[prost(message, optional, tag = 10)] Option<Text>,
    );
    let (server, _folder) = open();
    let mut line = Line::dial(&server, 0);
    assert_eq!(line.call([0, 0, 3], &Number(1, 1).encode_to_vec()).0, 1);
    let all = All(
        -21,
        u64::MAX,
        0.25,
        2.5,
        -1.5,
        vec![0, 255],
        vec![0, 300],
        Some(false),
        vec![OneOf(Some(Number(2, 0)))],
        Some(Text("so".into())),
    );
    let mut answer = |bytes: &[u8]| All::decode(&line.call([1, 0, 5], bytes).1[..]).unwrap();
    assert_eq!(
        [answer(&all.encode_to_vec()), answer(&[])],
        [All { 0: -42, ..all.clone() }, All { 9: Some(Text::default()), ..All::default() }]
    );
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..300 {
        let mut bytes = all.encode_to_vec();
        let place = rng.usize(..bytes.len());
        bytes[place] = rng.u8(..);
        refused += usize::from(line.call([1, 0, 5], &bytes).0 == 2);
    }
    assert_eq!(server.hub().metrics().get("failures_total", &[("cause", "MALFORMED")]), refused as f64);
    assert!(refused > 50);
}

#[test]
fn at_the_door_a_token_works_once_and_a_critical_request_needs_its_signature_and_a_new_nonce() {
    let (server, folder) = open();
    let token = server.token("ann", ms(60_000)).unwrap();
    let door_key = std::fs::read_to_string(folder.path().join("data/door.key")).unwrap();
    let secret = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, door_key.trim().as_bytes()),
        token.to_secret_text().as_bytes(),
    );
    assert_eq!(
        door_secret(&door_key.parse().unwrap(), &token),
        String::from_iter(secret.as_ref().iter().map(|byte| format!("{byte:02x}")))
    );
    let signed = |key: u8, nonce: u64, body: &str| {
        let head = [&[key; 16][..], &nonce.to_be_bytes()].concat();
        let signature = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, secret.as_ref()),
            &[&[2, 0, 0, 1], &head[..], body.as_bytes()].concat(),
        );
        [&head, signature.as_ref(), body.as_bytes()].concat()
    };
    let [mut ann, mut thief, mut stranger] = [(); 3].map(|()| Line::dial(&server, 0));
    let hello = json!({"oldest": 1, "newest": 1, "token": token.to_secret_text()}).to_string();
    assert_eq!(ann.json([0, 0, 1], &hello)["player"], "ann");
    assert!(thief.json([0, 0, 1], &hello)["Failed"]["text"].as_str().unwrap().contains("has been used"));
    assert_eq!(
        (thief.next().1, matches!(thief.0.wait_event(ms(20_000)), Some(DoorEvent::Closed { .. }))),
        ([0, 0, 9], true)
    );

    let (first, mut altered) = (signed(1, 1, r#"{"price": 10}"#), signed(2, 5, r#"{"price": 10}"#));
    altered[0] ^= 1;
    assert_eq!(
        [ann.json([2, 0, 1], &first), ann.json([2, 0, 1], signed(1, 2, r#"{"price": 10}"#))],
        [90, 90]
    );
    stranger.json([0, 0, 1], HELLO);
    let refusals =
        [ann.json([2, 0, 1], &first), ann.json([2, 0, 1], altered), stranger.json([2, 0, 1], &first)];
    let causes = [
        "the nonce is not above the last",
        "the signature is wrong",
        "at the plain door, a critical request needs a token",
    ];
    assert_eq!(refusals, causes.map(|text| json!({"Failed": {"code": 4, "text": text}})));
    assert_eq!(ann.json([2, 0, 1], signed(2, 3, r#"{"price": 10}"#)), 80);
}
