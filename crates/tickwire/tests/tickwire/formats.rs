//! What a release has written or sent, and all later code must read. `docs/compatibility.md` lists the formats.

use std::time::Duration;

use tickwire::authority::{Client, Entities, Listing, Replicated, Server};
use tickwire::sync::{Build, Game, Header, Inputs, Pacing, Relay, Seat, Session, Simulation};
use tickwire::transport::*;
use tickwire::wire::{
    self, DecodeError, EntityId, Huffman, Node, Path, Protocol, SchemaFile, Tick, TickRate, Time, Wire,
};

/// A sample is made once, and never again.
fn sample(name: &str, make: impl FnOnce() -> Vec<u8>) -> Vec<u8> {
    let path = format!("{}/../../samples/formats/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read(&path).unwrap_or_else(|_| {
        std::fs::write(&path, make()).unwrap();
        panic!("{name} is new: commit it");
    })
}

/// What has reached the client, and the server, in one frame.
#[derive(Wire, Default)]
struct Arrivals(#[wire(max_len = [2000, 1 << 16])] [Vec<Vec<u8>>; 2]);

#[derive(Wire)]
struct Talk(#[wire(max_len = 1000)] Vec<Arrivals>);

/// Takes a frame's arrivals, and gives what it sends.
type Side<'a> = &'a mut dyn FnMut(u64, Time, &[Vec<u8>]) -> Vec<Vec<u8>>;

/// Has a client and a server hear what each heard when the sample was made. What they say now goes nowhere.
fn overhear(name: &str, is_lost: fn(u64, usize) -> bool, mut sides: [Side<'_>; 2]) {
    let mut frame = |number: u64, Arrivals(heard): &Arrivals| {
        [0, 1].map(|side| sides[side](number, Time::from_micros(number * 20_000), &heard[side]))
    };
    let bytes = sample(name, || {
        let mut talk = vec![Arrivals::default()];
        for number in 0..150 {
            let [up, down] = frame(number, talk.last().unwrap());
            let mut heard = [down, up];
            (0..2).filter(|side| is_lost(number, *side)).for_each(|side| heard[side].clear());
            talk.push(Arrivals(heard));
        }
        Talk(talk).to_bytes().unwrap()
    });
    (0..).zip(&Talk::from_bytes(&bytes).unwrap().0).for_each(|(number, heard)| _ = frame(number, heard));
}

const CLASSES: [fn(u8) -> Channel; 5] =
    [Channel::Unreliable, Channel::Latest, Channel::Timely, Channel::Reliable, Channel::Ordered];

fn exchange(endpoint: &mut Endpoint, now: Time, heard: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let (path, mut buffer) = (Path::new([1; Path::ID_LEN]), [0; wire::Transmit::MAX_LEN]);
    endpoint.poll_lookup().inspect(|lookup| endpoint.handle_lookup(lookup, Ok(&[path])));
    heard.iter().for_each(|datagram| endpoint.handle_datagram(now, path, &mut datagram.clone()));
    std::iter::from_fn(|| endpoint.poll_transmit(now, &mut buffer).map(|sent| buffer[..sent.len].to_vec()))
        .collect()
}

#[test]
fn a_token_a_handshake_and_each_class_of_protocol_1_are_understood() {
    let (key, signer, mut config) =
        (SecretKey::from_bytes([1; 32]), SigningKey::from_bytes([2; 32]), Config::default());
    let token = sample("token-1.txt", || {
        let claims = Claims::new("game", "ann", key.public_key());
        Token::new(&signer, claims, 60, [3; 16]).unwrap().to_secret_text().into()
    });
    let mut client = Endpoint::client(config.clone(), [4; 32]).unwrap();
    let peer =
        client.connect("server", Trust::token(str::from_utf8(&token).unwrap().parse().unwrap())).unwrap();
    config.tokens = Some(TokenPolicy::new("game", signer.public_key()));
    let mut server = Endpoint::server(config, key, [5; 32]).unwrap();
    server.set_wall_clock(Time::ZERO, Duration::ZERO);
    let message = |number: u64| vec![number as u8; if number == 29 { 3000 } else { 20 }];
    let mut speak = |number, now, heard: &[Vec<u8>]| {
        (20..30)
            .contains(&number)
            .then(|| client.send(peer, CLASSES[number as usize % 5](0), &message(number)).unwrap());
        exchange(&mut client, now, heard)
    };
    // With no acks, what the client sends does not hang on what this server would. The message of frame 22 must be rebuilt.
    let is_lost = |number, side| if side == 0 { number >= 20 } else { number == 22 || number > 40 };
    overhear(
        "transport-1.bin",
        is_lost,
        [&mut speak, &mut |_, now, heard| exchange(&mut server, now, heard)],
    );

    assert!(matches!(client.poll_event(), Some(Event::Connected { .. })));
    assert!(
        matches!(server.poll_event(), Some(Event::Connected { claims: Some(claims), .. }) if claims.player == "ann")
    );
    let mut messages =
        Vec::from_iter(std::iter::from_fn(|| server.poll_event()).filter_map(|event| match event {
            Event::Message { channel, data, .. } => Some((data.to_vec(), channel)),
            _ => None,
        }));
    messages.sort_by_key(|(data, _)| data[0]);
    assert_eq!(
        messages,
        Vec::from_iter((20..30).map(|number| (message(number), CLASSES[number as usize % 5](0))))
    );
}

#[derive(Wire, Clone, Debug, Default, PartialEq)]
#[wire(id = 0x01_00_0001)]
struct Cart {
    #[wire(range = -100..=100, precision = 0.25)]
    x: f32,
    load: u16,
}

/// After it has run to the end, with one command.
const PARKED: Cart = Cart { x: 10.0, load: 700 };

impl Simulation for Cart {
    type Input = bool;
    type Command = u16;
    type Effect = ();

    fn start(_: &Header) -> Result<Self, DecodeError> {
        Ok(Self::default())
    }

    fn step(&mut self, _: Tick, inputs: &Inputs<bool, u16>, _: &mut Vec<()>) {
        inputs.iter().filter(|(_, runs)| **runs).for_each(|_| self.x = (self.x + 0.25).min(PARKED.x));
        inputs.commands().for_each(|(_, load)| self.load += load);
    }
}

impl Replicated for Cart {
    type Entity = Self;

    fn publish(&self, entities: &mut Entities<Self>) {
        entities.add(EntityId(0), self, Listing::default().owned_by(Seat(0)));
    }

    fn adopt(&mut self, _: EntityId, cart: Option<&Self>) {
        *self = cart.cloned().unwrap_or_default();
    }
}

fn header() -> Header {
    Header::new(Build::new("cart", &[]), 1, TickRate::hertz(30), 1)
}

#[test]
fn a_hosted_match_and_its_handover_in_format_1_are_understood() {
    let mut client = Client::<Cart, ()>::new((), header().build, Default::default());
    let mut server = Server::<Cart, ()>::new(header(), Default::default()).unwrap();
    server.admit_player((), Seat(0)).unwrap();
    let mut play = |number, now, heard: &[Vec<u8>]| {
        heard.iter().for_each(|message| client.handle_message(now, message));
        client.set_input(&true).unwrap();
        (number == 50).then(|| client.command(&PARKED.load).unwrap());
        client.update(now);
        std::iter::from_fn(|| client.poll_message().map(|it| it.bytes.to_vec())).collect()
    };
    let mut serve = |_, now, heard: &[Vec<u8>]| {
        heard.iter().for_each(|message| server.handle_message(now, (), message));
        server.update(|| now, |()| 1000).unwrap();
        std::iter::from_fn(|| server.poll_message().map(|it| it.bytes.to_vec())).collect()
    };
    overhear("hosted-1.bin", |_, _| false, [&mut play, &mut serve]);
    assert_eq!(
        [&client.replica().unwrap().get(EntityId(0)).unwrap().state().unwrap(), server.world()],
        [&PARKED; 2]
    );

    let saved = sample("handover-1.bin", || server.save().unwrap());
    assert_eq!(*Server::<Cart, ()>::restore(&saved, Default::default()).unwrap().world(), PARKED);
}

#[test]
fn a_relayed_match_of_protocol_1_is_understood() {
    let mut game = Game::<Cart, ()>::new(Session::join((), header().build, Pacing::Adaptive));
    let mut relay = Relay::new(header()).unwrap();
    relay.admit_player((), &[Seat(0)]).unwrap();
    relay.record();
    let mut play = |number, now, heard: &[Vec<u8>]| {
        heard.iter().for_each(|message| game.session.handle_message(now, (), message));
        game.set_input(&true).unwrap();
        (number == 50).then(|| game.command(&PARKED.load).unwrap());
        game.update(|| now).unwrap();
        std::iter::from_fn(|| game.session.poll_message().map(|it| it.bytes.to_vec())).collect()
    };
    let mut serve = |_, now, heard: &[Vec<u8>]| {
        heard.iter().for_each(|message| relay.handle_message(now, (), message));
        relay.update(now);
        std::iter::from_fn(|| relay.poll_message().map(|it| it.bytes.to_vec())).collect()
    };
    overhear("relayed-1.bin", |_, _| false, [&mut play, &mut serve]);
    assert_eq!(game.world(), Some(&PARKED));
    let replay = Vec::from_iter(std::iter::from_fn(|| relay.poll_recording()).flat_map(|part| part.bytes));
    let verified = tickwire::sync::Replay::read(&replay).unwrap().verify::<Cart>(&header().build).unwrap();
    assert!(verified.ticks > 50);
}

#[test]
fn a_schema_file_a_greeting_and_a_huffman_table_of_format_1_open() {
    let table = Huffman::from_bytes(&sample("table-1.huffman", || Huffman::train([&b"gate"[..]]).to_bytes()))
        .unwrap();
    let protocol = Protocol::new(1..=1).unwrap().with::<Cart>().unwrap().with_table(&table);
    assert!(protocol.agree(&sample("greeting-1.bin", || protocol.greeting())).unwrap().shares_table);
    let file = sample("schema-1.json", || protocol.schema_file().to_string().into());
    let file: SchemaFile = str::from_utf8(&file).unwrap().parse().unwrap();
    assert_eq!((file.listings().count(), file.breaks_in(&protocol.schema_file())), (1, Vec::new()));
}
