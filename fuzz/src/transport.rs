//! Handshakes, what is inside a seal, and exported sessions.

use std::time::Duration;

use blake2::Blake2sMac256;
use blake2::digest::Mac;
use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit, Nonce};
use snow::params::{CipherChoice, DHChoice, HashChoice};
use snow::resolvers::{CryptoResolver, DefaultResolver};
use snow::types::{self, Dh, Hash, Random};
use tickwire::transport::{
    Channel, Cipher, Claims, Config, Destination, Endpoint, Repair, SecretKey, SigningKey, Token,
    TokenPolicy, Trust, route_of,
};
use tickwire::wire::{Append, Node, Path, Time, Transmit};

use crate::{Seeds, Side, Tape, with_crc};

const SECRET: [u8; 32] = [1; 32];
pub(crate) const KEY: SecretKey = SecretKey::from_bytes(SECRET);
pub(crate) const SIGNER: SigningKey = SigningKey::from_bytes([2; 32]);
const PATH: Path = Path::new([1; Path::ID_LEN]);
const CHANNELS: [fn(u8) -> Channel; 5] =
    [Channel::Unreliable, Channel::Latest, Channel::Timely, Channel::Reliable, Channel::Ordered];

pub(crate) fn token() -> Token {
    Token::new(&SIGNER, Claims::new("game", "ann", KEY.public_key()), 30, [6; 16]).unwrap()
}

/// An endpoint and its clock.
pub(crate) struct End(pub(crate) Endpoint, pub(crate) Time);

impl End {
    pub(crate) fn new(side: Side) -> Self {
        let mut config = Config::default();
        (config.cipher, config.max_peers) = (Cipher::ChaCha20Poly1305, 4);
        config.channel(Channel::Ordered(0)).repair = Repair::Fast;
        if side == Side::Client {
            let mut client = Endpoint::client(config, [3; 32]).unwrap();
            client.connect_by(PATH, Trust::unpinned()).unwrap();
            return Self(client, Time::ZERO);
        }
        config.tokens.insert(TokenPolicy::new("game", SIGNER.public_key())).is_optional = true;
        Self(Endpoint::server(config, KEY, [4; 32]).unwrap(), Time::ZERO)
    }

    /// Takes datagrams, lets 10 ms pass, and returns those that it sends.
    pub(crate) fn turn(&mut self, heard: Seeds) -> Seeds {
        for mut datagram in heard {
            route_of(&datagram);
            self.0.handle_datagram(self.1, PATH, &mut datagram);
        }
        self.1 += Duration::from_millis(10);
        let mut buffer = [0; Transmit::MAX_LEN];
        std::iter::from_fn(|| self.0.poll_transmit(self.1, &mut buffer).map(|it| buffer[..it.len].into()))
            .collect()
    }

    /// Sends on each class of channel in turn, and once in fragments.
    fn chat(&mut self, turn: usize) {
        let Some(peer) = self.0.peers().next() else { return };
        let message = vec![7; if turn == 4 { 1200 } else { 3 }];
        _ = self.0.send_with_receipt(peer, CHANNELS[turn % 5](0), &message);
        _ = (self.0.stats(peer), self.0.budget(peer, Channel::Ordered(0), Duration::from_millis(10)));
    }
}

pub(crate) fn handshake(tape: &mut Tape<'_>, side: Side) {
    let (mut client, mut server, mut down) = (End::new(Side::Client), End::new(Side::Server), Vec::new());
    let mend = |it: Vec<u8>| if it.first() < Some(&0x80) { with_crc(&it, 0) } else { it };
    while !tape.is_over() {
        let up = client.turn(tape.swap(side == Side::Client, down).into_iter().map(mend).collect());
        down = server.turn(tape.swap(side == Side::Server, up).into_iter().map(mend).collect());
    }
}

struct NotRandom;

impl Random for NotRandom {
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), snow::Error> {
        bytes.fill(9);
        Ok(())
    }
}

impl CryptoResolver for NotRandom {
    fn resolve_rng(&self) -> Option<Box<dyn Random>> {
        Some(Box::new(Self))
    }

    fn resolve_dh(&self, choice: &DHChoice) -> Option<Box<dyn Dh>> {
        DefaultResolver.resolve_dh(choice)
    }

    fn resolve_hash(&self, choice: &HashChoice) -> Option<Box<dyn Hash>> {
        DefaultResolver.resolve_hash(choice)
    }

    fn resolve_cipher(&self, choice: &CipherChoice) -> Option<Box<dyn types::Cipher>> {
        DefaultResolver.resolve_cipher(choice)
    }
}

/// Shakes hands with `end` on these terms. Returns the secrets of what it hears, and of what it says.
fn shake(end: &mut End, side: Side, terms: &[u8]) -> Option<[[u8; 32]; 2]> {
    let pattern = "Noise_NK_25519_ChaChaPoly_BLAKE2s".parse().unwrap();
    let (builder, mut buffer) = (snow::Builder::with_resolver(pattern, Box::new(NotRandom)), [0; 1400]);
    let packet =
        |kind, attempt: &[u8], body: &[u8]| vec![with_crc(&[&[kind], attempt, body, &[0; 4]].concat(), 0)];
    let body = |mut said: Seeds| said.pop().map(|it| it[9..it.len() - 4].to_vec());
    // Every server here has one seed, so any one's challenge will do.
    let challenge = body(End::new(Side::Server).turn(packet(0x41, &[0; 8], &[1; 179])))?;
    if side == Side::Server {
        let echo = [&[1, 1, 1, 0], &challenge[1..21]].concat();
        let mut noise =
            builder.prologue(&echo).ok()?.remote_public_key(&challenge[21..]).ok()?.build_initiator().ok()?;
        let len = noise.write_message(terms, &mut buffer).ok()?;
        let verdict = body(end.turn(packet(0x43, &[0; 8], &[&echo, &buffer[..len]].concat())))?;
        noise.read_message(&verdict, &mut buffer).ok()?;
        return Some(noise.dangerously_get_raw_split().into());
    }
    let hello = end.turn(Vec::new()).pop()?;
    let init = body(end.turn(packet(0x42, &hello[1..9], &challenge)))?;
    let mut noise =
        builder.prologue(&init[..24]).ok()?.local_private_key(&SECRET).ok()?.build_responder().ok()?;
    noise.read_message(&init[24..], &mut buffer).ok()?;
    let len = noise.write_message(terms, &mut buffer).ok()?;
    end.0.handle_datagram(end.1, PATH, &mut packet(0x44, &hello[1..9], &buffer[..len])[0]);
    let (to_server, to_client) = noise.dangerously_get_raw_split();
    Some([to_client, to_server])
}

/// A peer that has the keys. Its first turn is its terms, and then a message is a number and a packet's frames.
///
/// The honest one says back what it hears, which has every kind of frame as the endpoint writes it.
pub(crate) fn sealed(tape: &mut Tape<'_>, side: Side) {
    let (mut end, mut terms) = (End::new(side), vec![0; if side == Side::Server { 2 } else { 3 }]);
    [1 << 16, 1 << 20].into_iter().for_each(|limit| terms.varint(limit));
    if side == Side::Server {
        terms.extend([&[3; 16][..], &[1, 0, 0]].concat());
    }
    let Some(secrets) = shake(&mut end, side, &tape.swap(true, vec![terms]).concat()) else {
        return assert!(matches!(tape, Tape::Playing(_)), "the honest terms are refused");
    };
    let [seal, open] = secrets.map(|it| {
        ChaCha20Poly1305::new(&Blake2sMac256::new(&it.into()).chain_update([0; 8]).finalize().into_bytes())
    });
    let nonce = |flags, number| Nonce::from([flags, 0, 0, 0, number, 0, 0, 0, 0, 0, 0, 0]);
    let (mut echoes, mut turn) = (vec![vec![0]], 0);
    while !tape.is_over() {
        let packets = tape.swap(true, echoes).into_iter().filter_map(|mut frames| {
            let (&mut number, frames) = frames.split_first_mut()?;
            let head = [0x81 | (number & 3) << 4, 0, number, 0];
            let tag = seal.encrypt_inout_detached(&nonce(head[0], number), &[], frames.into()).unwrap();
            Some([&head, &*frames, &tag].concat())
        });
        let opened = end.turn(packets.collect()).into_iter().filter_map(|mut packet| {
            let (flags, number) = (packet[0], packet[2]);
            let (frames, tag) = packet[3 + usize::from(flags & 3)..].split_last_chunk_mut::<16>()?;
            open.decrypt_inout_detached(&nonce(flags, number), &[], frames.into(), &(*tag).into()).ok()?;
            // Some are lost, so that there is something to repair, and probes for a size are long.
            (number % 7 != 6 && frames.len() < 1100).then(|| [&[number], &*frames].concat())
        });
        echoes = opened.collect();
        while end.0.poll_event().is_some() {}
        end.chat(turn);
        turn += 1;
    }
}

/// A pair in the middle of a talk, in which the server's last packets were lost.
fn talking() -> [End; 2] {
    let ([mut client, mut server], mut down) = ([Side::Client, Side::Server].map(End::new), Vec::new());
    for turn in 0..10 {
        [&mut client, &mut server].into_iter().for_each(|end| end.chat(turn));
        down = server.turn(client.turn(down));
    }
    [client, server]
}

fn exported(server: &mut End) -> Option<Vec<u8>> {
    let peer = server.0.peers().next()?;
    server.0.export(peer, Destination::new("there", KEY.public_key()).unwrap()).ok()
}

/// An exported session, which its client then comes back to.
pub(crate) fn export(input: &[u8]) {
    let mut server = End::new(Side::Server);
    if server.0.import(&with_crc(input, 0)).is_err() {
        return;
    }
    let [mut client, mut old] = talking();
    exported(&mut old);
    let mut down = old.turn(Vec::new());
    for turn in 0..12 {
        [&mut client, &mut server].into_iter().for_each(|end| end.chat(turn));
        down = server.turn(client.turn(down));
        client.0.poll_lookup().inspect(|lookup| client.0.handle_lookup(lookup, Ok(&[PATH])));
        while server.0.poll_event().is_some() {}
    }
    exported(&mut server);
}

pub(crate) fn export_seeds() -> Seeds {
    vec![exported(&mut talking()[1]).unwrap()]
}
