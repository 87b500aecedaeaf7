use std::time::Duration;

use tickwire::transport::{Channel, Config, Endpoint, Event, PeerId, Repair, SecretKey, Trust};
use tickwire::wire::{Node, Path, Time, Transmit};

use super::{End, Pair, Sink};

const PATH: Path = Path::new([0; Path::ID_LEN]);

struct Tickwire {
    endpoint: Endpoint,
    peer: Option<PeerId>,
    buffer: [u8; Transmit::MAX_LEN],
}

pub fn pair(repair: Repair) -> Pair {
    let mut config = Config::default();
    config.channel_defaults.repair = repair;
    config.channel(tickwire::sync::CHANNELS[0]).repair = Repair::Off;
    let key = SecretKey::from_bytes([7; 32]);
    let mut client = Endpoint::client(config.clone(), [1; 32]).unwrap();
    client.connect_by(PATH, Trust::pin(key.public_key())).unwrap();
    let server = Endpoint::server(config, key, [2; 32]).unwrap();
    [client, server].map(|endpoint| Box::new(Tickwire { endpoint, peer: None, buffer: [0; _] }) as _)
}

impl End for Tickwire {
    fn send(&mut self, now: Time, message: &[u8]) -> bool {
        self.send_on(now, Channel::Ordered(0), message)
    }

    fn send_on(&mut self, _: Time, channel: Channel, message: &[u8]) -> bool {
        self.peer.is_some_and(|peer| self.endpoint.send(peer, channel, message).is_ok())
    }

    fn input(&mut self, _: Time, arrival: Time, datagram: &mut [u8]) {
        self.endpoint.handle_datagram(arrival, PATH, datagram);
    }

    fn receive(&mut self, _: Time, messages: Sink<'_>) {
        while let Some(event) = self.endpoint.poll_event() {
            match event {
                Event::Connected { peer, .. } => self.peer = Some(peer),
                Event::Message { data, .. } => messages(&data),
                _ => {}
            }
        }
    }

    fn flush(&mut self, now: Time, datagrams: Sink<'_>) {
        while let Some(sent) = self.endpoint.poll_transmit(now, &mut self.buffer) {
            datagrams(&self.buffer[..sent.len]);
        }
    }

    fn deadline(&self) -> Time {
        self.endpoint.poll_deadline()
    }

    fn budget(&self, tick_us: u64) -> usize {
        self.peer.map_or(0, |peer| {
            self.endpoint.budget(peer, Channel::Ordered(0), Duration::from_micros(tick_us)).bytes
        })
    }

    fn is_connected(&mut self) -> bool {
        self.peer.is_some()
    }
}
