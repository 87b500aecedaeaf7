use std::time::Duration;

use tickwire_link::{NodeId, Sim};
use tickwire_transport::{
    Absence, Channel, Config, Endpoint, Event, MessageId, PeerId, Reason, SecretKey, SendError, Stats, Trust,
};
use tickwire_wire::{Node, Path, Time, Transmit};

pub(crate) const KEY: SecretKey = SecretKey::from_bytes([7; 32]);
pub(crate) const CLIENT: usize = 0;
pub(crate) const SERVER: usize = 1;
pub(crate) const HERE: Path = Path::new([1; Path::ID_LEN]);
pub(crate) const ORDERED: Channel = Channel::Ordered(0);
pub(crate) const CLASSES: [fn(u8) -> Channel; 5] =
    [Channel::Unreliable, Channel::Latest, Channel::Timely, Channel::Reliable, Channel::Ordered];

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) fn config(change: impl FnOnce(&mut Config)) -> Config {
    let mut config = Config::default();
    change(&mut config);
    config
}

pub(crate) fn server(config: Config) -> Endpoint {
    Endpoint::server(config, KEY, [1; 32]).unwrap()
}

pub(crate) fn client(config: Config, seed: u8) -> Endpoint {
    Endpoint::client(config, [seed; 32]).unwrap()
}

pub(crate) fn pinned() -> Trust {
    Trust::pin(KEY.public_key())
}

/// All that an endpoint has to send.
pub(crate) fn drain(endpoint: &mut Endpoint, now: Time) -> Vec<Vec<u8>> {
    let mut buffer = [0; Transmit::MAX_LEN];
    std::iter::from_fn(|| endpoint.poll_transmit(now, &mut buffer).map(|sent| buffer[..sent.len].to_vec()))
        .collect()
}

/// Moves datagrams between two endpoints, with no delay, until both are quiet.
pub(crate) fn shuttle(a: &mut Endpoint, b: &mut Endpoint, now: Time) {
    let mut buffer = [0; Transmit::MAX_LEN];
    while a.poll_deadline().min(b.poll_deadline()) <= now {
        while let Some(sent) = a.poll_transmit(now, &mut buffer) {
            b.handle_datagram(now, HERE, &mut buffer[..sent.len]);
        }
        while let Some(sent) = b.poll_transmit(now, &mut buffer) {
            a.handle_datagram(now, HERE, &mut buffer[..sent.len]);
        }
    }
}

/// A client and a server with no simulator between them, and each one's id for the other.
pub(crate) fn wired() -> ([Endpoint; 2], [PeerId; 2]) {
    let (mut client, mut server) = (client(Config::default(), 2), server(Config::default()));
    client.connect_by(HERE, pinned()).unwrap();
    shuttle(&mut client, &mut server, Time::ZERO);
    let mut ends = [client, server];
    let peers = ends.each_mut().map(|end| match end.poll_event() {
        Some(Event::Connected { peer, .. }) => peer,
        other => panic!("{other:?}"),
    });
    (ends, peers)
}

/// A client and a server on a simulated link, with all that each one's game has been told.
pub(crate) struct Pair {
    pub(crate) sim: Sim<Endpoint>,
    pub(crate) nodes: [NodeId; 2],
    pub(crate) events: [Vec<(Time, Event)>; 2],
    /// Whether each side's game polls its events.
    pub(crate) reading: [bool; 2],
}

impl Pair {
    pub(crate) fn dialing(link: &str, seed: u64, config: Config, trust: Trust) -> Self {
        let mut sim = Sim::new(seed);
        let nodes = [sim.add(client(config.clone(), 2)), sim.add(server(config))];
        sim[nodes[CLIENT]].connect(&nodes[SERVER].name(), trust).unwrap();
        let mut pair = Self { sim, nodes, events: Default::default(), reading: [true; 2] };
        pair.set_link(link);
        pair
    }

    pub(crate) fn with(link: &str, seed: u64, config: Config) -> Self {
        let mut pair = Self::dialing(link, seed, config, pinned());
        while pair.events[SERVER].is_empty() {
            assert!(pair.sim.now() < Time::ZERO + ms(10_000), "no connection with seed {seed}");
            pair.run(ms(10));
        }
        pair
    }

    pub(crate) fn new(link: &str) -> Self {
        Self::with(link, 1, Config::default())
    }

    pub(crate) fn set_link(&mut self, link: &str) {
        self.sim.link(self.nodes[CLIENT], self.nodes[SERVER], &link.parse().unwrap());
    }

    pub(crate) fn set_stream(&mut self, link: &str) {
        self.sim.link_stream(self.nodes[CLIENT], self.nodes[SERVER], &link.parse().unwrap());
    }

    pub(crate) fn end(&mut self, side: usize) -> &mut Endpoint {
        &mut self.sim[self.nodes[side]]
    }

    pub(crate) fn peer(&self, side: usize) -> PeerId {
        match self.events[side][0].1 {
            Event::Connected { peer, .. } => peer,
            ref other => panic!("{other:?}"),
        }
    }

    pub(crate) fn send(
        &mut self,
        side: usize,
        channel: Channel,
        data: &[u8],
    ) -> Result<MessageId, SendError> {
        let peer = self.peer(side);
        self.end(side).send(peer, channel, data)
    }

    pub(crate) fn send_with_receipt(&mut self, side: usize, channel: Channel, data: &[u8]) -> MessageId {
        let peer = self.peer(side);
        self.end(side).send_with_receipt(peer, channel, data).unwrap()
    }

    pub(crate) fn stats(&self, side: usize) -> Stats {
        self.sim[self.nodes[side]].stats(self.peer(side)).unwrap()
    }

    pub(crate) fn run(&mut self, span: Duration) {
        let end = self.sim.now() + span;
        loop {
            for side in [CLIENT, SERVER] {
                while let Some(event) = self.reading[side].then(|| self.end(side).poll_event()).flatten() {
                    self.events[side].push((self.sim.now(), event));
                }
            }
            if !self.sim.step(end) {
                break;
            }
        }
    }

    /// The client sends messages that start with the time, and ask for receipts.
    pub(crate) fn stream(&mut self, channel: Channel, len: usize, count: usize, gap: Duration) {
        for _ in 0..count {
            let message = [&self.sim.now().as_micros().to_le_bytes()[..], &vec![7; len - 8]].concat();
            self.send_with_receipt(CLIENT, channel, &message);
            self.run(gap);
        }
    }

    /// Both sides send a numbered message every 16 ms.
    pub(crate) fn play(&mut self, channel: Channel, len: usize, span: Duration) {
        for _ in 0..span.as_millis() / 16 {
            let message = [&self.sim.now().as_micros().to_le_bytes()[..], &vec![7; len - 8]].concat();
            [CLIENT, SERVER].into_iter().for_each(|side| _ = self.send(side, channel, &message).unwrap());
            self.run(ms(16));
        }
    }

    pub(crate) fn change_address(&mut self, side: usize) {
        self.sim.change_address(self.nodes[side]);
    }

    /// How long after `start` a side first received something on a channel.
    pub(crate) fn first_after(&self, side: usize, on: Channel, start: Time) -> Duration {
        self.received(side, on).iter().find(|(at, _)| *at > start).unwrap().0 - start
    }

    /// Each interruption with its cause, and each restoration.
    pub(crate) fn notices(&self, side: usize) -> Vec<(Time, Option<Absence>)> {
        let notices = self.events[side].iter().filter_map(|(at, event)| match event {
            Event::Interrupted { cause, .. } => Some((*at, Some(*cause))),
            Event::Restored { .. } => Some((*at, None)),
            _ => None,
        });
        notices.collect()
    }

    /// How long those that arrived took, shortest first.
    pub(crate) fn delays(&self, channel: Channel) -> Vec<Duration> {
        let delay = |(at, data): (Time, &[u8])| {
            at - Time::from_micros(u64::from_le_bytes(data[..8].try_into().unwrap()))
        };
        let mut delays: Vec<Duration> = self.received(SERVER, channel).into_iter().map(delay).collect();
        delays.sort_unstable();
        delays
    }

    /// What a side has received on a channel, and when.
    pub(crate) fn received(&self, side: usize, on: Channel) -> Vec<(Time, &[u8])> {
        let messages = self.events[side].iter().filter_map(|(at, event)| match event {
            Event::Message { channel, data, .. } if *channel == on => Some((*at, &data[..])),
            _ => None,
        });
        messages.collect()
    }

    /// Each receipt (`true`) and each giving up (`false`) on a channel.
    pub(crate) fn outcomes(&self, side: usize, on: Channel) -> Vec<(Time, u64, bool)> {
        let outcomes = self.events[side].iter().filter_map(|(at, event)| match event {
            Event::Receipt { channel, id, .. } if *channel == on => Some((*at, id.0, true)),
            Event::Unconfirmed { channel, id, .. } if *channel == on => Some((*at, id.0, false)),
            _ => None,
        });
        outcomes.collect()
    }

    pub(crate) fn closed(&self, side: usize) -> Option<(Reason, bool)> {
        match self.events[side].last()? {
            (_, Event::Closed { reason, by_peer, .. }) => Some((reason.clone(), *by_peer)),
            _ => None,
        }
    }
}
