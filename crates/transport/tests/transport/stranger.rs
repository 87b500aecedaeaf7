//! A second client, written from `docs/protocol.md` with none of the crate's code. It checks the
//! document, and can break the rules with valid keys.

use blake2::Blake2sMac256;
use blake2::digest::Mac;
use chacha20poly1305::aead::AeadInOut;
use chacha20poly1305::{ChaCha20Poly1305, KeyInit};
use snow::params::{CipherChoice, DHChoice, HashChoice};
use snow::resolvers::{CryptoResolver, DefaultResolver};
use snow::types::{Cipher, Dh, Hash, Random};
use tickwire_transport::{Channel, Claims, Config, Endpoint, Event, PeerId, SigningKey, Token, TokenPolicy};
use tickwire_wire::{Node, Path, Time};

use crate::harness::*;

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
    fn resolve_cipher(&self, choice: &CipherChoice) -> Option<Box<dyn Cipher>> {
        DefaultResolver.resolve_cipher(choice)
    }
}

pub(crate) fn varint(value: u64) -> Vec<u8> {
    if value < 128 { vec![value as u8] } else { [vec![value as u8 | 128], varint(value >> 7)].concat() }
}

/// Sends one handshake packet, and returns the answer's type and body.
fn ask(server: &mut Endpoint, kind: u8, body: &[u8]) -> (u8, Vec<u8>) {
    let mut packet = [&[kind], &b"attempt!"[..], body].concat();
    packet.extend(crc32fast::hash(&packet).to_le_bytes());
    server.handle_datagram(Time::ZERO, HERE, &mut packet);
    let answer = drain(server, Time::ZERO).remove(0);
    let (content, crc) = answer.split_at(answer.len() - 4);
    assert_eq!((&content[1..9], crc), (&b"attempt!"[..], &crc32fast::hash(content).to_le_bytes()[..]));
    (content[0], content[9..].to_vec())
}

fn hello(server: &mut Endpoint, min: u8, max: u8) -> (u8, Vec<u8>) {
    ask(server, 0x41, &[&[min, max][..], &[0; 177]].concat())
}

pub(crate) struct Stranger {
    pub(crate) server: Endpoint,
    pub(crate) peer: PeerId,
    pub(crate) now: Time,
    /// Where it sends from.
    pub(crate) path: Path,
    secrets: [[u8; 32]; 2],
    sent: u64,
    received: u64,
}

impl Stranger {
    pub(crate) fn connect() -> Self {
        Self::connect_to(server(Config::default()), &[])
    }

    pub(crate) fn connect_to(mut server: Endpoint, token: &[u8]) -> Self {
        let (kind, challenge) = hello(&mut server, 1, 9);
        assert_eq!((kind, challenge[0], challenge.len()), (0x42, 1, 1 + 20 + 32));
        let prologue = [&[1, 9, 1, 0], &challenge[1..21]].concat();
        let pattern = "Noise_NK_25519_ChaChaPoly_BLAKE2s".parse().unwrap();
        let builder = snow::Builder::with_resolver(pattern, Box::new(NotRandom)).prologue(&prologue).unwrap();
        let mut noise = builder.remote_public_key(&challenge[21..]).unwrap().build_initiator().unwrap();

        let mut buffer = [0; 1000];
        let ticket = [&[3; 16][..], &[1, 0], &varint(token.len() as u64), token].concat();
        let terms =
            [varint(5), vec![0], varint(1 << 20), varint(1 << 20), ticket, b"from the future".to_vec()]
                .concat();
        let len = noise.write_message(&terms, &mut buffer).unwrap();
        let (kind, accept) = ask(&mut server, 0x43, &[&prologue, &buffer[..len]].concat());
        let len = noise.read_message(&accept, &mut buffer).unwrap();
        assert_eq!(
            (kind, &buffer[..len]),
            (0x44, &[vec![0, 0, 0], varint(64 << 10), varint(1 << 20)].concat()[..])
        );

        let secrets = noise.dangerously_get_raw_split().into();
        let peer = server.peers().next().unwrap();
        let mut stranger = Self { server, peer, now: Time::ZERO, path: HERE, secrets, sent: 0, received: 0 };
        stranger.send(&[]);
        assert!(matches!(stranger.server.poll_event(), Some(Event::Connected { .. })));
        stranger
    }

    fn key(&self, way: usize, number: u64) -> ChaCha20Poly1305 {
        let mac = Blake2sMac256::new(&self.secrets[way].into()).chain_update((number / 65_536).to_le_bytes());
        ChaCha20Poly1305::new(&mac.finalize().into_bytes())
    }

    fn nonce(flags: u8, number: u64) -> chacha20poly1305::Nonce {
        [&[flags, 0, 0, 0], &number.to_le_bytes()[..]].concat()[..].try_into().unwrap()
    }

    /// Sends frames in a packet that asks for an ack at once.
    pub(crate) fn send(&mut self, frames: &[u8]) {
        let (header, mut body) = ([0b1011_0001, 0, self.sent as u8, (self.sent >> 8) as u8], frames.to_vec());
        let tag = self.key(0, self.sent).encrypt_inout_detached(
            &Self::nonce(header[0], self.sent),
            &[],
            (&mut body[..]).into(),
        );
        self.server.handle_datagram(self.now, self.path, &mut [&header, &body[..], &tag.unwrap()].concat());
        self.sent += 1;
    }

    /// Receives and acknowledges all that the server has to send.
    pub(crate) fn keep_up(&mut self) {
        self.receive();
        let largest = varint(self.received - 1);
        self.send(&[&[0xc0], &largest[..], &[0], &largest].concat());
    }

    /// Leaves packet numbers out, as if those packets were lost.
    pub(crate) fn skip(&mut self, packets: u64) {
        self.sent += packets;
    }

    pub(crate) fn go_back(&mut self, packets: u64) {
        self.sent -= packets;
    }

    /// The frames of each packet that the server has to send.
    pub(crate) fn receive(&mut self) -> Vec<Vec<u8>> {
        let packets = drain(&mut self.server, self.now);
        let open = |mut packet: Vec<u8>| {
            assert_eq!((packet[0] & 0b1100_1100, packet[1], packet[2]), (0x80, 5, self.received as u8));
            let header_len = 3 + usize::from(packet[0] & 3);
            let (header, sealed) = packet.split_at_mut(header_len);
            let (body, tag) = sealed.split_last_chunk_mut::<16>().unwrap();
            let nonce = Self::nonce(header[0], self.received);
            self.key(1, self.received)
                .decrypt_inout_detached(&nonce, &[], body.into(), &(*tag).into())
                .unwrap();
            self.received += 1;
            body.to_vec()
        };
        packets.into_iter().map(open).collect()
    }
}

#[test]
fn a_client_written_from_the_document_can_talk_to_the_server() {
    let mut stranger = Stranger::connect();
    // Ordered channel 0: message 1 whole, then message 0 in two fragments.
    stranger.send(
        &[&[0xa0, 1, 1, b'!', 0xa8, 0, 0x81, 8, 1, 0x80, 8][..], &[7; 1024], &[0xa8, 0, 0x81, 8, 0, 1, 7]]
            .concat(),
    );
    for expected in [&[7; 1025][..], b"!"] {
        assert!(
            matches!(stranger.server.poll_event(), Some(Event::Message { channel: ORDERED, data, .. }) if data == expected)
        );
    }
    stranger.server.send_with_receipt(stranger.peer, Channel::Unreliable(9), b"yo").unwrap();
    assert_eq!(stranger.receive(), [[0xc0, 1, 0, 1, 0x37, 9, 2, b'y', b'o', 0x03]]);
    stranger.send(&[0xc0, 0, 0, 0, 0x02, 1, 0, 3, b'b', b'y', b'e']);
    assert_eq!(stranger.receive(), [[0xc0, 2, 0, 1, 0x02, 1, 0, 3, b'b', b'y', b'e']]);
    assert!(matches!(stranger.server.poll_event(), Some(Event::Receipt { .. })));
    assert!(matches!(stranger.server.poll_event(), Some(Event::Closed { by_peer: true, .. })));
}

#[test]
fn symbols_made_from_the_document_rebuild_two_lost_packets() {
    fn product(a: u8, b: u8) -> u8 {
        if b == 0 { 0 } else { (a * (b & 1)) ^ product(a << 1 ^ ((a >> 7) * 0x1d), b >> 1) }
    }
    let weight = |packet: u64, index: u64, source: u64| {
        let x = (packet * 512 + index * 64 + packet - source).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (((x ^ x >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % 255 + 1) as u8
    };
    // Packets 1 and 2 are lost, and packet 3 has a plain symbol and a weighted one.
    let (first, second) = ([0xa0, 0, 1, b'a', 0], [0xa0, 1, 2, b'b', b'c']);
    let sum = |a, b| (0..5).map(|at| product(first[at], a) ^ product(second[at], b)).collect::<Vec<u8>>();
    let mut stranger = Stranger::connect();
    stranger.skip(2);
    stranger.send(
        &[vec![0x05, 0b11, 5], sum(1, 1), vec![0x04, 0b11, 5], sum(weight(3, 1, 1), weight(3, 1, 2))]
            .concat(),
    );
    for expected in ["a", "bc"] {
        assert!(
            matches!(stranger.server.poll_event(), Some(Event::Message { data, .. }) if data == expected)
        );
    }
    assert_eq!(stranger.receive(), [[0xe0, 0b11, 3, 0, 3]]);
}

#[test]
fn the_key_changes_with_the_packet_number_as_the_document_says() {
    let mut stranger = Stranger::connect();
    for _ in 0..7 {
        stranger.skip(30_000);
        stranger.send(&[0x20, 0]);
        assert!(matches!(stranger.server.poll_event(), Some(Event::Message { .. })));
    }
}

#[test]
fn a_challenge_answered_as_the_document_says_moves_the_connection() {
    let mut stranger = Stranger::connect();
    stranger.receive();
    let (old, new) = (stranger.path, Path::new([2; 40]));
    stranger.path = new;
    stranger.send(&[&[0x06][..], b"my nonce", &[0; 20]].concat());
    let answer = stranger.receive().remove(0);
    assert_eq!((&answer[..9], answer[9], answer.len()), (&b"\x07my nonce"[..], 0x06, 18));
    // Neither a guess nor the right answer from elsewhere will do.
    for (from, nonce, path) in
        [(new, &b"a guess!"[..], old), (old, &answer[10..], old), (new, &answer[10..], new)]
    {
        stranger.path = from;
        stranger.send(&[&[0x07], nonce].concat());
        assert_eq!(stranger.server.path(stranger.peer), Some(path));
    }
}

#[test]
fn a_token_made_from_the_document_opens_a_session() {
    use ed25519_dalek::Signer;
    let key = ed25519_dalek::SigningKey::from_bytes(&[5; 32]);
    let server_key = hex::decode(&KEY.public_key().to_string()[4..]).unwrap();
    let head = [&b"twt\x01"[..], key.verifying_key().as_bytes(), &30u64.to_le_bytes(), &[6; 16]].concat();
    let signed = [&head[..], b"\x04game\x05alice\x20", &server_key, b"\x02hi"].concat();
    let token = [&signed[..], &key.sign(&signed).to_bytes()].concat();

    let (signer, mut claims) =
        (SigningKey::from_bytes([5; 32]), Claims::new("game", "alice", KEY.public_key()));
    claims.data = b"hi".into();
    let ours = Token::new(&signer, claims, 30, [6; 16]).unwrap();
    assert_eq!(ours.to_secret_text(), format!("tw1-token-{}", hex::encode(&token)));
    let policy = TokenPolicy::new("game", signer.public_key());
    Stranger::connect_to(server(config(|config| config.tokens = Some(policy))), &token);
}

#[test]
fn a_client_with_no_shared_version_is_told_the_servers_range() {
    let mut server = server(Config::default());
    let (kind, refusal) = hello(&mut server, 2, 9);
    assert_eq!((kind, &refusal[..]), (0x45, &[6, 0x81, 2, 0][..]));

    let mut client = client(Config::default(), 2);
    client.connect_by(HERE, pinned()).unwrap();
    let mut answer = [&[0x45], &drain(&mut client, Time::ZERO)[0][1..9], &[6, 0x82, 6, 0]].concat();
    answer.extend(crc32fast::hash(&answer).to_le_bytes());
    client.handle_datagram(Time::ZERO, HERE, &mut answer);
    let Some(Event::Closed { reason, .. }) = client.poll_event() else { panic!() };
    assert_eq!(reason.to_string(), "the server speaks only protocol versions 2 to 3");
}
