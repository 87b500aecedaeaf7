//! The server at which peers find each other.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use tickwire_transport::{Event, PeerId, Reason, SecretKey};

use super::notes::{self, NOTES, Note, RELAYED};
use crate::carrier::{Address, MAX_NAME_LEN};
use crate::{Carrier, Host, HostError, LocalAddress, Options};

const NOTE_TIMEOUT: Duration = Duration::from_secs(10);

/// What a [`Rendezvous`] holds, and has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RendezvousStats {
    /// The names that are taken now.
    pub names: u64,
    /// Guests that it has introduced to a host.
    pub introductions: u64,
    /// Bytes that it has relayed.
    pub relayed_bytes: u64,
    /// Packets that it has not relayed, since their guest was over its rate.
    pub throttled: u64,
}

#[derive(Debug)]
enum Role {
    Host { name: String, local: SocketAddr, guests: BTreeSet<u32> },
    Guest(u32),
}

#[derive(Debug)]
struct Guest {
    peer: PeerId,
    host: PeerId,
    /// When what has been relayed for it will have been paid for, at its rate.
    paid_at: Instant,
}

/// Introduces the clients of `p2p://ADDRESS/NAME` to the server that listens there, so that they can get through their NATs, and
/// relays for those that cannot. It cannot read what it relays. It is also a STUN server.
#[derive(Debug)]
pub struct Rendezvous {
    host: Host,
    relay_rate: u32,
    names: BTreeMap<String, PeerId>,
    roles: BTreeMap<PeerId, Role>,
    guests: BTreeMap<u32, Guest>,
    /// Visitors, by when they must have said what they want.
    newcomers: VecDeque<(Instant, PeerId)>,
    stats: RendezvousStats,
}

/// A private address is passed on only to a visitor with the same public one, since many NATs do not loop back. Any other
/// would let one visitor aim another's packets at a stranger.
fn addresses(public: SocketAddr, local: SocketAddr, for_whom: SocketAddr) -> [SocketAddr; 2] {
    let is_private = matches!(local.ip(), IpAddr::V4(ip) if ip.is_private());
    [public, if is_private && public.ip() == for_whom.ip() { local } else { public }]
}

impl Rendezvous {
    /// The bytes a second that are relayed for each guest, both ways together, unless [set](Self::set_relay_rate).
    pub const RELAY_RATE: u32 = 250_000;

    /// Listens for UDP at `addresses`, as [`Host::server`] does. `options.transport` limits its visitors, and may ask them for tokens.
    pub fn new(
        addresses: impl ToString,
        keys: impl Into<Vec<SecretKey>>,
        mut options: Options,
    ) -> Result<Self, HostError> {
        let addresses = addresses.to_string();
        if let Some(address) = Address::each(&addresses).flatten().find(|it| it.carrier != Carrier::Udp) {
            return Err(address.refused("a rendezvous listens for UDP alone").into());
        }
        options.answers_stun = true;
        notes::configure(&mut options.transport);
        let (names, roles, guests, stats) = Default::default();
        Ok(Self {
            host: Host::server(addresses, keys, options)?,
            relay_rate: Self::RELAY_RATE,
            names,
            roles,
            guests,
            newcomers: VecDeque::new(),
            stats,
        })
    }

    /// With 0 it relays nothing.
    pub const fn set_relay_rate(&mut self, bytes_per_second: u32) {
        self.relay_rate = bytes_per_second;
    }

    /// Where it listens.
    pub fn listening(&self) -> &[LocalAddress] {
        self.host.listening()
    }

    /// What it holds, and has done.
    pub fn stats(&self) -> RendezvousStats {
        RendezvousStats { names: self.names.len() as u64, ..self.stats }
    }

    /// Does its work for this long. Call it in a loop.
    pub fn serve(&mut self, span: Duration) {
        let start = Instant::now();
        while let Some((_, peer)) = self.newcomers.pop_front_if(|(due, _)| *due <= start) {
            if !self.roles.contains_key(&peer) {
                self.host.close(peer, Reason::Kicked("it has not said what it wants".into()));
            }
        }
        while let Some(event) = span.checked_sub(start.elapsed()).and_then(|left| self.host.wait_event(left))
        {
            match event {
                Event::Message { peer, channel: RELAYED, data, .. } => _ = self.relay(peer, &data),
                Event::Message { peer, data, .. } if !self.roles.contains_key(&peer) => {
                    if let Err(cause) = self.admit(peer, &data) {
                        self.host.close(peer, Reason::Kicked(cause.into()));
                    }
                }
                Event::Connected { peer, .. } => {
                    self.newcomers.push_back((Instant::now() + NOTE_TIMEOUT, peer))
                }
                Event::Closed { peer, .. } => self.forget(peer),
                _ => {}
            }
        }
    }

    fn tell(&mut self, peer: PeerId, note: &Note<'_>) {
        if self.host.send(peer, NOTES, note.to_string().as_bytes()).is_err() {
            self.host.close(peer, Reason::Kicked("it does not take its notes".into()));
        }
    }

    fn admit(&mut self, peer: PeerId, note: &[u8]) -> Result<(), &'static str> {
        const NOBODY: &str = "nobody hosts under this name";
        let public = self.host.peer_addr(peer).ok_or("it has no connection")?;
        let role = match Note::read(note) {
            Some(Note::Host(name, _)) if self.names.contains_key(name) => return Err("this name is taken"),
            Some(Note::Host(name, local)) if name.len() <= MAX_NAME_LEN => {
                self.names.insert(name.into(), peer);
                self.tell(peer, &Note::Listed(public));
                Role::Host { name: name.into(), local, guests: BTreeSet::new() }
            }
            Some(Note::Join(name, own)) => {
                let host = *self.names.get(name).ok_or(NOBODY)?;
                let hosts = self.host.peer_addr(host).ok_or(NOBODY)?;
                let Some(Role::Host { local, guests, .. }) = self.roles.get_mut(&host) else {
                    return Err(NOBODY);
                };
                let mut numbers = (0..).map(|step| (self.stats.introductions + step) as u32);
                let (number, local) = (numbers.find(|it| !self.guests.contains_key(it)).unwrap_or(0), *local);
                guests.insert(number);
                self.guests.insert(number, Guest { peer, host, paid_at: Instant::now() });
                self.stats.introductions += 1;
                self.tell(host, &Note::Meet(number, addresses(public, own, hosts)));
                self.tell(peer, &Note::Meet(number, addresses(hosts, local, public)));
                Role::Guest(number)
            }
            _ => return Err("this is a rendezvous, which is dialled as p2p://HOST:PORT/NAME"),
        };
        self.roles.insert(peer, role);
        Ok(())
    }

    fn relay(&mut self, from: PeerId, message: &[u8]) -> Option<()> {
        let guest = self.guests.get_mut(&u32::from_le_bytes(*message.first_chunk()?))?;
        let (_, to) =
            [(guest.peer, guest.host), (guest.host, guest.peer)].into_iter().find(|way| way.0 == from)?;
        let now = Instant::now();
        // A second's worth may go at once.
        let cost = Duration::from_secs(message.len() as u64).checked_div(self.relay_rate);
        let paid_at =
            cost.map(|cost| guest.paid_at.max(now) + cost).filter(|at| *at <= now + Duration::from_secs(1));
        self.stats.throttled += u64::from(paid_at.is_none());
        guest.paid_at = paid_at?;
        self.host.send(to, RELAYED, message).ok().map(|_| self.stats.relayed_bytes += message.len() as u64)
    }

    fn forget(&mut self, peer: PeerId) {
        match self.roles.remove(&peer) {
            Some(Role::Host { name, guests, .. }) => {
                self.names.remove(&name);
                for guest in guests.iter().filter_map(|number| self.guests.get(number)) {
                    self.host.close(guest.peer, Reason::Kicked("the host has left".into()));
                }
            }
            Some(Role::Guest(number)) => {
                if let Some(Guest { host, .. }) = self.guests.remove(&number)
                    && let Some(Role::Host { guests, .. }) = self.roles.get_mut(&host)
                {
                    guests.remove(&number);
                    self.tell(host, &Note::Left(number));
                }
            }
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate_key;

    #[test]
    fn a_guest_has_250_kilobytes_relayed_at_once() {
        let mut rendezvous = Rendezvous::new("127.0.0.1:0", generate_key(), Options::default()).unwrap();
        let [peer, host] = [1, 2].map(PeerId::from_bits);
        let throttled = [250_000, 250_001].map(|len| {
            rendezvous.guests.insert(0, Guest { peer, host, paid_at: Instant::now() });
            rendezvous.relay(peer, &vec![0; len]);
            rendezvous.stats().throttled
        });
        assert_eq!(throttled, [0, 1]);
    }
}
