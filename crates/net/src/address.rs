use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use tickwire_wire::{DecodeError, Path, Reader, Writer};

/// The two ends of a UDP path, which is what a [`Path`]'s id holds here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    /// In the family of the socket: an IPv4 peer of an IPv6 socket has a mapped address.
    pub(crate) remote: SocketAddr,
    /// The address that the peer called, or the unspecified one to let the system choose.
    pub(crate) local: IpAddr,
    /// The number of the host's socket.
    pub(crate) socket: u8,
}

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

fn widened(ip: IpAddr) -> Ipv6Addr {
    match ip {
        IpAddr::V4(ip) => ip.to_ipv6_mapped(),
        IpAddr::V6(ip) => ip,
    }
}

impl Route {
    pub(crate) const fn to(remote: SocketAddr) -> Self {
        Self { remote, local: IpAddr::V6(Ipv6Addr::UNSPECIFIED), socket: 0 }
    }

    pub(crate) fn path(self) -> Path {
        let mut id = [0; Path::ID_LEN];
        let mut writer = Writer::new(&mut id);
        writer.byte(self.remote.is_ipv4().into());
        writer.bytes(&widened(self.remote.ip()).octets());
        writer.bytes(&self.remote.port().to_le_bytes());
        writer.bytes(
            &if let SocketAddr::V6(remote) = self.remote { remote.scope_id() } else { 0 }.to_le_bytes(),
        );
        writer.bytes(&widened(self.local).octets());
        writer.byte(self.socket);
        let mut path = Path::new(id);
        let remote = self.remote.ip().to_canonical();
        path.max_len = max_len(remote.is_ipv4());
        path.origin = match remote {
            IpAddr::V4(ip) => ip.to_bits(),
            // One subscriber has a whole /64.
            IpAddr::V6(ip) => (ip.to_bits() >> 96 ^ ip.to_bits() >> 64) as u32,
        };
        path
    }

    pub(crate) fn of(path: &Path) -> Self {
        let mut reader = Reader::new(&path.id);
        let mut read = || {
            let (is_ipv4, ip) = (reader.byte()? == 1, Ipv6Addr::from(reader.array::<16>()?));
            let (port, scope) = (u16::from_le_bytes(reader.array()?), u32::from_le_bytes(reader.array()?));
            let (local, socket) = (Ipv6Addr::from(reader.array::<16>()?), reader.byte()?);
            Ok::<_, DecodeError>(match is_ipv4 {
                true => Self {
                    remote: SocketAddr::new(ip.to_canonical(), port),
                    local: local.to_canonical(),
                    socket,
                },
                false => {
                    Self { remote: SocketAddrV6::new(ip, port, 0, scope).into(), local: local.into(), socket }
                }
            })
        };
        read().expect("an id is long enough")
    }
}
