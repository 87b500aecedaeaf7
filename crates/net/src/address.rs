use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use tickwire_wire::{DecodeError, Path, Reader, Writer};

use crate::Carrier;

/// The two ends of a path, which is what a [`Path`]'s id holds here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    /// In the family of the socket: an IPv4 peer of an IPv6 socket has a mapped address.
    pub(crate) remote: SocketAddr,
    pub(crate) carrier: Carrier,
    /// For UDP: the address that the peer called, or the unspecified one to let the system choose; and the number of the socket.
    pub(crate) local: IpAddr,
    pub(crate) socket: u8,
    /// For any other carrier, the number of its line. Else 0.
    pub(crate) line: u64,
    /// For UDP: what stands between. Its address then takes the place of `local` in a path.
    pub(crate) gateway: Option<SocketAddr>,
}

/// Bits of a path's first byte, above its carrier.
const HAS_GATEWAY: u8 = 0x80;
const GATEWAY_IS_IPV4: u8 = 0x40;

/// What fits inside another packet of 1,200 bytes, which is the least that QUIC promises.
const WRAPPED_LEN: u16 = 1140;
/// What fits inside one of our own first packets.
const RELAYED_LEN: u16 = 1000;

/// What fits an Ethernet frame. Where we do not forbid fragments, a probe would pass in pieces, so
/// packets keep to what fits IPv6's least MTU.
const fn max_len(is_ipv4: bool) -> u16 {
    match (cfg!(target_os = "linux"), is_ipv4) {
        (true, true) => 1472,
        (true, false) => 1452,
        (false, _) => 1232,
    }
}

/// What to bind a socket to that dials this address. One that dials loopback is not open to the network.
pub(crate) const fn local_for(remote: SocketAddr) -> IpAddr {
    match (remote.is_ipv4(), remote.ip().is_loopback()) {
        (true, true) => IpAddr::V4(Ipv4Addr::LOCALHOST),
        (true, false) => IpAddr::V4(Ipv4Addr::UNSPECIFIED),
        (false, true) => IpAddr::V6(Ipv6Addr::LOCALHOST),
        (false, false) => IpAddr::V6(Ipv6Addr::UNSPECIFIED),
    }
}

/// The carrier and the remote address of a path that a [`Host`](crate::Host) has made.
pub fn far_end(path: &Path) -> (Carrier, SocketAddr) {
    let Route { carrier, mut remote, .. } = Route::of(path);
    remote.set_ip(remote.ip().to_canonical());
    (carrier, remote)
}

pub(crate) fn widened(ip: IpAddr) -> Ipv6Addr {
    match ip {
        IpAddr::V4(ip) => ip.to_ipv6_mapped(),
        IpAddr::V6(ip) => ip,
    }
}

impl Route {
    pub(crate) const fn to(remote: SocketAddr) -> Self {
        Self {
            remote,
            carrier: Carrier::Udp,
            local: IpAddr::V6(Ipv6Addr::UNSPECIFIED),
            socket: 0,
            line: 0,
            gateway: None,
        }
    }

    pub(crate) fn path(self) -> Path {
        let mut id = [0; Path::ID_LEN];
        let mut writer = Writer::new(&mut id);
        let flags = self.gateway.map_or(0, |it| HAS_GATEWAY | if it.is_ipv4() { GATEWAY_IS_IPV4 } else { 0 });
        writer.byte(flags | (self.carrier as u8) << 1 | u8::from(self.remote.is_ipv4()));
        writer.bytes(&widened(self.remote.ip()).octets());
        writer.bytes(&self.remote.port().to_le_bytes());
        let scope = if let SocketAddr::V6(remote) = self.remote { remote.scope_id() } else { 0 };
        writer.bytes(&self.gateway.map_or(scope, |it| it.port().into()).to_le_bytes());
        let is_udp = self.carrier == Carrier::Udp;
        writer.bytes(&if is_udp {
            widened(self.gateway.map_or(self.local, |it| it.ip())).octets()
        } else {
            u128::from(self.line).to_be_bytes()
        });
        writer.byte(self.socket);
        let mut path = Path::new(id);
        let remote = self.remote.ip().to_canonical();
        (path.rank, path.max_len) = match self.carrier {
            Carrier::Udp if self.gateway.is_some() => {
                (0, max_len(false).min(crate::gateway::MAX_WRAPPED_LEN))
            }
            Carrier::Udp => (0, max_len(remote.is_ipv4())),
            carrier if carrier.is_on_tcp() => (2, max_len(remote.is_ipv4())),
            Carrier::Relay => (1, RELAYED_LEN),
            _ => (1, WRAPPED_LEN),
        };
        path.loses = self.carrier.loses();
        path.origin = match remote {
            IpAddr::V4(ip) => ip.to_bits(),
            // One subscriber has a whole /64.
            IpAddr::V6(ip) => (ip.to_bits() >> 96 ^ ip.to_bits() >> 64) as u32,
        };
        path
    }

    pub(crate) fn carrier_of(path: &Path) -> Carrier {
        Carrier::from_number((path.id[0] & !(HAS_GATEWAY | GATEWAY_IS_IPV4)) >> 1)
    }

    pub(crate) fn of(path: &Path) -> Self {
        let mut reader = Reader::new(&path.id);
        let mut read = || {
            let (first, ip) = (reader.byte()?, Ipv6Addr::from(reader.array::<16>()?));
            let (port, scope) = (u16::from_le_bytes(reader.array()?), u32::from_le_bytes(reader.array()?));
            let (local, socket) = (Ipv6Addr::from(reader.array::<16>()?), reader.byte()?);
            let (remote, called) = match first % 2 == 1 {
                true => (SocketAddr::new(ip.to_canonical(), port), local.to_canonical()),
                false => (SocketAddrV6::new(ip, port, 0, scope).into(), local.into()),
            };
            Ok::<_, DecodeError>(match Self::carrier_of(path) {
                Carrier::Udp if first & HAS_GATEWAY != 0 => {
                    let gateway =
                        if first & GATEWAY_IS_IPV4 == 0 { local.into() } else { local.to_canonical() };
                    Self {
                        gateway: Some((gateway, scope as u16).into()),
                        socket,
                        ..Self::to((remote.ip(), port).into())
                    }
                }
                Carrier::Udp => Self { local: called, socket, ..Self::to(remote) },
                carrier => Self { carrier, line: local.to_bits() as u64, ..Self::to(remote) },
            })
        };
        read().expect("an id is long enough")
    }
}
