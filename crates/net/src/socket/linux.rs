//! `recvmmsg` and `sendmmsg`, with the called address and the arrival time in control messages.

#![allow(unsafe_code, reason = "sockets: no kept crate wraps these calls without allocating")]

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6, UdpSocket};
use std::os::fd::AsRawFd;
use std::time::Duration;
use std::{io, mem, ptr};

use libc::{
    c_int, in_addr, in_pktinfo, in6_addr, in6_pktinfo, iovec, mmsghdr, msghdr, sockaddr_in, sockaddr_in6,
};

use super::{BATCH, Datagram};
use crate::random::since_1970;

/// What the kernel reads or writes for one datagram, besides its bytes. All zeros is a valid value.
#[repr(C)]
struct Envelope {
    bytes: iovec,
    /// Room and alignment for a timestamp and an IPv6 packet info, each behind its header.
    control: [u64; 10],
    address: Address,
}

#[repr(C)]
union Address {
    v4: sockaddr_in,
    v6: sockaddr_in6,
}

pub(super) fn prepare(socket: &UdpSocket, address: SocketAddr, may_fragment: bool) -> io::Result<()> {
    set(socket, libc::SOL_SOCKET, libc::SO_TIMESTAMPNS, 1)?;
    // An IPv6 socket sends both families.
    let mode = if may_fragment { libc::IP_PMTUDISC_DONT } else { libc::IP_PMTUDISC_PROBE };
    set(socket, libc::IPPROTO_IP, libc::IP_MTU_DISCOVER, mode)?;
    if address.is_ipv6() && !may_fragment {
        set(socket, libc::IPPROTO_IPV6, libc::IPV6_MTU_DISCOVER, libc::IPV6_PMTUDISC_PROBE)?;
    }
    // A socket on one address can only answer from it. An IPv6 socket reports IPv4 calls as mapped.
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => set(socket, libc::IPPROTO_IP, libc::IP_PKTINFO, 1),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => set(socket, libc::IPPROTO_IPV6, libc::IPV6_RECVPKTINFO, 1),
        _ => Ok(()),
    }
}

fn set(socket: &UdpSocket, level: c_int, option: c_int, value: c_int) -> io::Result<()> {
    // SAFETY: the pointer and length describe `value`, which outlives the call.
    let result = unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            level,
            option,
            (&raw const value).cast(),
            size_of_val(&value) as _,
        )
    };
    count(result).map(drop)
}

fn count(result: c_int) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

fn blank() -> ([mmsghdr; BATCH], [Envelope; BATCH]) {
    // SAFETY: both are C structs of integers and pointers, for which zero is valid.
    unsafe { mem::zeroed() }
}

/// Points a header at its envelope, and that at the bytes.
fn wire_up(header: &mut msghdr, envelope: &mut Envelope, bytes: *mut u8, len: usize) {
    envelope.bytes = iovec { iov_base: bytes.cast(), iov_len: len };
    (header.msg_iov, header.msg_iovlen) = (&raw mut envelope.bytes, 1);
    (header.msg_name, header.msg_namelen) = ((&raw mut envelope.address).cast(), size_of::<Address>() as _);
    header.msg_control = (&raw mut envelope.control).cast();
    header.msg_controllen = size_of_val(&envelope.control) as _;
}

/// Fills the front of `batch`, and returns how far. An error means that nothing was read.
pub(crate) fn receive(socket: &UdpSocket, batch: &mut [Datagram]) -> io::Result<usize> {
    let (mut headers, mut envelopes) = blank();
    for ((header, envelope), datagram) in headers.iter_mut().zip(&mut envelopes).zip(&mut *batch) {
        wire_up(&mut header.msg_hdr, envelope, datagram.buffer.as_mut_ptr(), datagram.buffer.len());
    }
    let wanted = batch.len().min(BATCH) as _;
    // SAFETY: the first `wanted` headers point at live buffers of the lengths that they state.
    let received = count(unsafe {
        libc::recvmmsg(socket.as_raw_fd(), headers.as_mut_ptr(), wanted, 0, ptr::null_mut())
    })?;
    let wall_clock = since_1970();
    for (header, datagram) in headers.iter().zip(batch).take(received) {
        datagram.len = header.msg_len as usize;
        // SAFETY: the kernel has just filled this header, and its envelope is still alive.
        unsafe { read_envelope(&header.msg_hdr, wall_clock, datagram) };
    }
    Ok(received)
}

/// # Safety
/// `header` must be one that [`wire_up`] made and the kernel filled.
unsafe fn read_envelope(header: &msghdr, wall_clock: Duration, datagram: &mut Datagram) {
    (datagram.route.local, datagram.waited) = (Ipv6Addr::UNSPECIFIED.into(), Duration::ZERO);
    // SAFETY: the family says which member of the address is set, the `CMSG` functions stay within
    // the control buffer, and each message's level and type say what its data is.
    unsafe {
        let address = &*header.msg_name.cast::<Address>();
        let (v4, v6) = (&address.v4, &address.v6);
        datagram.route.remote = match c_int::from(v4.sin_family) {
            libc::AF_INET => SocketAddr::from((v4.sin_addr.s_addr.to_ne_bytes(), u16::from_be(v4.sin_port))),
            _ => SocketAddrV6::new(
                v6.sin6_addr.s6_addr.into(),
                u16::from_be(v6.sin6_port),
                0,
                v6.sin6_scope_id,
            )
            .into(),
        };
        let mut next = libc::CMSG_FIRSTHDR(header);
        while let Some(message) = next.as_ref() {
            let data = libc::CMSG_DATA(next);
            match (message.cmsg_level, message.cmsg_type) {
                (libc::SOL_SOCKET, libc::SCM_TIMESTAMPNS) => {
                    let stamp = data.cast::<libc::timespec>().read_unaligned();
                    datagram.waited =
                        wall_clock.saturating_sub(Duration::new(stamp.tv_sec as u64, stamp.tv_nsec as u32));
                }
                (libc::IPPROTO_IP, libc::IP_PKTINFO) => {
                    datagram.route.local =
                        data.cast::<in_pktinfo>().read_unaligned().ipi_spec_dst.s_addr.to_ne_bytes().into();
                }
                (libc::IPPROTO_IPV6, libc::IPV6_PKTINFO) => {
                    datagram.route.local =
                        data.cast::<in6_pktinfo>().read_unaligned().ipi6_addr.s6_addr.into();
                }
                _ => {}
            }
            next = libc::CMSG_NXTHDR(header, next);
        }
    }
}

/// Sends from the front of `batch`, and returns how many. An error concerns the first alone.
pub(crate) fn send(socket: &UdpSocket, batch: &[Datagram]) -> io::Result<usize> {
    match batch {
        // A client's usual case, for which the plain call is cheaper.
        [Datagram { route, len, buffer, .. }] if route.local.is_unspecified() => {
            socket.send_to(&buffer[..*len], route.remote).map(|_| 1)
        }
        _ => send_many(socket, batch),
    }
}

fn send_many(socket: &UdpSocket, batch: &[Datagram]) -> io::Result<usize> {
    let (mut headers, mut envelopes) = blank();
    for ((header, envelope), datagram) in headers.iter_mut().zip(&mut envelopes).zip(batch) {
        set_remote(&mut envelope.address, datagram.route.remote);
        wire_up(&mut header.msg_hdr, envelope, datagram.buffer.as_ptr().cast_mut(), datagram.len);
        set_source(&mut header.msg_hdr, datagram.route.local);
    }
    // SAFETY: that many headers point at live buffers of the lengths that they state, which are only read.
    count(unsafe { libc::sendmmsg(socket.as_raw_fd(), headers.as_mut_ptr(), batch.len().min(BATCH) as _, 0) })
}

fn ipv4(ip: Ipv4Addr) -> in_addr {
    in_addr { s_addr: u32::from_ne_bytes(ip.octets()) }
}

fn set_remote(address: &mut Address, remote: SocketAddr) {
    let port = remote.port().to_be();
    match remote {
        SocketAddr::V4(remote) => {
            address.v4 = sockaddr_in {
                sin_family: libc::AF_INET as _,
                sin_port: port,
                sin_addr: ipv4(*remote.ip()),
                sin_zero: [0; 8],
            };
        }
        SocketAddr::V6(remote) => {
            address.v6 = sockaddr_in6 {
                sin6_family: libc::AF_INET6 as _,
                sin6_port: port,
                sin6_flowinfo: 0,
                sin6_addr: in6_addr { s6_addr: remote.ip().octets() },
                sin6_scope_id: remote.scope_id(),
            };
        }
    }
}

fn set_source(header: &mut msghdr, local: IpAddr) {
    match local {
        _ if local.is_unspecified() => header.msg_controllen = 0,
        IpAddr::V4(ip) => {
            let info =
                in_pktinfo { ipi_ifindex: 0, ipi_spec_dst: ipv4(ip), ipi_addr: ipv4(Ipv4Addr::UNSPECIFIED) };
            set_control(header, libc::IPPROTO_IP, libc::IP_PKTINFO, info);
        }
        IpAddr::V6(ip) => {
            let info = in6_pktinfo { ipi6_addr: in6_addr { s6_addr: ip.octets() }, ipi6_ifindex: 0 };
            set_control(header, libc::IPPROTO_IPV6, libc::IPV6_PKTINFO, info);
        }
    }
}

fn set_control<T>(header: &mut msghdr, level: c_int, kind: c_int, value: T) {
    const { assert!(size_of::<T>() <= 32) };
    // SAFETY: `wire_up` pointed the header at 80 aligned bytes, which hold a control header and `T`.
    unsafe {
        let message = libc::CMSG_FIRSTHDR(header);
        ((*message).cmsg_level, (*message).cmsg_type) = (level, kind);
        (*message).cmsg_len = libc::CMSG_LEN(size_of::<T>() as _) as _;
        libc::CMSG_DATA(message).cast::<T>().write_unaligned(value);
        header.msg_controllen = libc::CMSG_SPACE(size_of::<T>() as _) as _;
    }
}
