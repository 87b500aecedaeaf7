//! Cuts, new addresses, sleeps, resumes and moves between servers, at any moment from the first Hello on.

use std::collections::BTreeMap;

use fastrand::Rng;
use tickwire_link::{NodeId, Sim};
use tickwire_transport::{
    Channel, Claims, Destination, Endpoint, Event, PeerId, Reason, SecretKey, SendError, SigningKey, Token,
    TokenPolicy, Trust,
};
use tickwire_wire::Time;

use crate::harness::*;
use crate::promises::{message, random_link};

const CHANNELS: [Channel; 3] = [ORDERED, Channel::Ordered(9), Channel::Reliable(0)];

/// One direction of one channel.
#[derive(Default)]
struct Ledger {
    lens: Vec<usize>,
    received: Vec<u64>,
    receipts: Vec<u64>,
}

enum Home {
    Nowhere,
    At(usize, PeerId),
    InTransit(usize, Vec<u8>, Time),
}

struct Journey {
    sim: Sim<Endpoint>,
    rng: Rng,
    client: NodeId,
    to_server: PeerId,
    servers: [NodeId; 3],
    home: Home,
    ledgers: BTreeMap<(usize, Channel), Ledger>,
    is_cut_off: bool,
    is_asleep: bool,
}

fn key(server: usize) -> SecretKey {
    SecretKey::from_bytes([server as u8; 32])
}

impl Journey {
    fn new(seed: u64) -> Self {
        let (mut sim, mut rng, signer) =
            (Sim::new(seed), Rng::with_seed(seed).fork(), SigningKey::from_bytes([5; 32]));
        let config = config(|config| {
            (config.heartbeat, config.timeout) = [(ms(200), ms(400)), (ms(2000), ms(4000))][rng.usize(..2)];
            (config.grace, config.connect_timeout, config.stall_timeout) =
                (ms(600_000), ms(600_000), ms(600_000));
            config.receive_window = [16 << 10, 1 << 20][rng.usize(..2)];
            config.tokens = Some(TokenPolicy::new("game", signer.public_key()));
        });
        let servers = [0, 1, 2]
            .map(|place| sim.add(Endpoint::server(config.clone(), key(place), [place as u8; 32]).unwrap()));
        let client = sim.add(Endpoint::client(config, std::array::from_fn(|_| rng.u8(..))).unwrap());
        let token =
            Token::new(&signer, Claims::new("game", "alice", key(0).public_key()), 3000, [0; 16]).unwrap();
        let to_server = sim[client].connect(&servers[0].name(), Trust::token(token)).unwrap();
        let (home, ledgers) = (Home::Nowhere, BTreeMap::new());
        Self { sim, rng, client, to_server, servers, home, ledgers, is_cut_off: false, is_asleep: false }
    }

    fn set_link(&mut self, link: &str) {
        self.servers.iter().for_each(|server| self.sim.link(self.client, *server, &link.parse().unwrap()));
    }

    fn send(&mut self, side: usize) {
        let (node, peer) = match self.home {
            _ if side == CLIENT => (self.client, self.to_server),
            Home::At(server, peer) => (self.servers[server], peer),
            _ => return,
        };
        let longest = [60, 60, 1500, 60_000][self.rng.usize(..4)];
        let (channel, len) = (CHANNELS[self.rng.usize(..3)], 8 + self.rng.usize(..longest));
        let ledger = self.ledgers.entry((side, channel)).or_default();
        match self.sim[node].send_with_receipt(peer, channel, &message(ledger.lens.len() as u64, len)) {
            Ok(id) => assert_eq!(id.0 as usize, (ledger.lens.len(), ledger.lens.push(len)).0),
            Err(error) => {
                assert!(error == SendError::NotConnected && ledger.lens.is_empty() && side == CLIENT)
            }
        }
    }

    fn disturb(&mut self) {
        match (self.rng.u8(..12), &self.home) {
            (0, _) => self.set_link("loss=100%"),
            (1..=3, _) => {
                let link = random_link(&mut self.rng);
                self.set_link(&link);
            }
            (4 | 5, _) => self.sim.change_address(self.client),
            (6, _) => self.sim[self.client].network_changed(),
            (7, _) if !self.is_asleep => {
                if self.rng.bool() {
                    self.sim[self.client].suspend();
                    self.run(0);
                }
                self.sim.sleep(self.client);
                self.is_asleep = true;
            }
            (7..=9, _) if self.is_asleep => self.wake(),
            (10 | 11, &Home::At(from, peer)) => {
                let to = self.rng.usize(..3);
                let destination = Destination::new(self.servers[to].name(), key(to).public_key()).unwrap();
                let bytes = self.sim[self.servers[from]].export(peer, destination).unwrap();
                self.home =
                    Home::InTransit(to, bytes, self.sim.now() + ms(self.rng.u64(..2) * self.rng.u64(..1000)));
            }
            _ => {}
        }
    }

    fn wake(&mut self) {
        self.sim.wake(self.client, self.rng.bool());
        self.sim[self.client].resume();
        self.is_asleep = false;
    }

    fn run(&mut self, millis: u64) {
        let end = self.sim.now() + ms(millis);
        while self.sim.step(end) {}
        if let Home::InTransit(to, bytes, at) = &self.home
            && *at <= end
        {
            self.home = Home::At(*to, self.sim[self.servers[*to]].import(bytes).unwrap());
        }
    }

    fn read(&mut self, side: usize) {
        for (place, node) in
            if side == CLIENT { vec![self.client] } else { self.servers.into() }.into_iter().enumerate()
        {
            while let Some(event) = self.sim[node].poll_event() {
                match event {
                    Event::Connected { peer, .. } if side == SERVER => {
                        assert!(matches!(
                            std::mem::replace(&mut self.home, Home::At(place, peer)),
                            Home::Nowhere
                        ));
                    }
                    Event::Message { channel, data, .. } => {
                        let ledger = self.ledgers.get_mut(&(1 - side, channel)).unwrap();
                        let id = u64::from_le_bytes(data[..8].try_into().unwrap());
                        assert!(data == message(id, ledger.lens[id as usize]), "altered");
                        ledger.received.push(id);
                    }
                    Event::Receipt { channel, id, .. } => {
                        self.ledgers.get_mut(&(side, channel)).unwrap().receipts.push(id.0)
                    }
                    Event::Interrupted { .. } | Event::Restored { .. } if side == CLIENT => {
                        self.is_cut_off = !self.is_cut_off;
                        assert_eq!(self.is_cut_off, matches!(event, Event::Interrupted { .. }));
                    }
                    Event::Closed { reason: Reason::Moved(_), .. } if side == SERVER => {}
                    Event::Closed { .. } | Event::Unconfirmed { .. } => panic!("side {side}: {event:?}"),
                    _ => {}
                }
            }
        }
    }

    fn is_done(&self) -> bool {
        let is_settled =
            |ledger: &Ledger| ledger.receipts.len().min(ledger.received.len()) >= ledger.lens.len();
        matches!(self.home, Home::At(..)) && !self.is_cut_off && self.ledgers.values().all(is_settled)
    }
}

fn travel(seed: u64) {
    let mut journey = Journey::new(seed);
    journey.set_link("4g");
    for _ in 0..60 {
        let [span, disturbs, sends, reads] = [(); 4].map(|()| journey.rng.usize(..));
        if disturbs % 2 == 0 {
            journey.disturb();
        }
        journey.send(sends % 2);
        journey.run((span % [10, 60, 60, 200, 200, 200, 1000, 6000][span >> 8 & 7]) as u64);
        journey.read(reads % 2);
    }
    journey.set_link("4g");
    journey.wake();
    let healed = journey.sim.now();
    while !journey.is_done() {
        assert!(journey.sim.now() - healed < ms(30_000), "it has not drained");
        journey.run(100);
        [CLIENT, SERVER].into_iter().for_each(|side| journey.read(side));
    }
    for ((_, channel), mut ledger) in journey.ledgers {
        if let Channel::Reliable(_) = channel {
            ledger.received.sort_unstable();
            ledger.receipts.sort_unstable();
        }
        let all: Vec<u64> = (0..ledger.lens.len() as u64).collect();
        assert_eq!((&ledger.received, &ledger.receipts), (&all, &all));
    }
}

fn travel_all(seeds: std::ops::Range<u64>) {
    seeds.for_each(|seed| assert!(std::panic::catch_unwind(|| travel(seed)).is_ok(), "seed {seed}"));
}

#[test]
fn nothing_reliable_is_lost_doubled_or_reordered() {
    travel_all(0..300);
}

#[test]
#[ignore = "takes two minutes; .ci/run runs it"]
fn nor_in_ten_thousand_journeys() {
    travel_all(300..10_000);
}
