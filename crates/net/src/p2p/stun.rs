//! STUN's Binding method (RFC 8489), with no credentials.

use std::net::{IpAddr, SocketAddr};

pub(super) const REQUEST: u16 = 0x0001;
/// It asks for no answer, so it serves to open a NAT.
pub(super) const INDICATION: u16 = 0x0011;
pub(super) const SUCCESS: u16 = 0x0101;
const FAILURE: u16 = 0x0111;
const COOKIE: [u8; 4] = [0x21, 0x12, 0xa4, 0x42];
const ERROR_CODE: u16 = 0x0009;
const UNKNOWN_ATTRIBUTES: u16 = 0x000a;
const XOR_MAPPED_ADDRESS: u16 = 0x0020;
/// Those from here on may be ignored.
const FIRST_OPTIONAL: u16 = 0x8000;

pub(super) type Transaction = [u8; 12];

pub(super) struct Message<'a> {
    pub(super) kind: u16,
    pub(super) transaction: Transaction,
    attributes: &'a [u8],
}

pub(super) fn write(kind: u16, transaction: Transaction, attributes: &[(u16, &[u8])]) -> Vec<u8> {
    let mut body = Vec::new();
    for (name, value) in attributes {
        body.extend([&name.to_be_bytes(), &(value.len() as u16).to_be_bytes(), *value].concat());
        body.resize(body.len().next_multiple_of(4), 0);
    }
    [&kind.to_be_bytes()[..], &(body.len() as u16).to_be_bytes(), &COOKIE, &transaction, &body].concat()
}

impl<'a> Message<'a> {
    pub(super) fn read(datagram: &'a [u8]) -> Option<Self> {
        let (&[a @ ..0x40, b, c, d], rest) = datagram.split_first_chunk()? else { return None };
        let (&transaction, attributes) = rest.strip_prefix(&COOKIE)?.split_first_chunk()?;
        let message = Self { kind: u16::from_be_bytes([a, b]), transaction, attributes };
        (attributes.len() == usize::from(u16::from_be_bytes([c, d]))).then_some(message)
    }

    fn attributes(&self) -> impl Iterator<Item = (u16, &'a [u8])> {
        let mut bytes = self.attributes;
        std::iter::from_fn(move || {
            let &[a, b, c, d] = bytes.split_off(..4)?.first_chunk()?;
            let len = usize::from(u16::from_be_bytes([c, d]));
            Some((u16::from_be_bytes([a, b]), &bytes.split_off(..len.next_multiple_of(4))?[..len]))
        })
    }

    /// Hides a port and an address from NATs that would rewrite them, or shows them again.
    fn masked(&self, port: [u8; 2], ip: &[u8]) -> Vec<u8> {
        let mask = COOKIE[..2].iter().chain(&COOKIE).chain(&self.transaction);
        port.iter().chain(ip).zip(mask).map(|(byte, mask)| byte ^ mask).collect()
    }

    /// The answer to a request.
    pub(super) fn answer(&self, sender: SocketAddr) -> Vec<u8> {
        if let Some((name, _)) = self.attributes().find(|(name, _)| *name < FIRST_OPTIONAL) {
            let attributes = [(ERROR_CODE, &[0, 0, 4, 20][..]), (UNKNOWN_ATTRIBUTES, &name.to_be_bytes())];
            return write(FAILURE, self.transaction, &attributes);
        }
        let (family, ip) = match sender.ip().to_canonical() {
            IpAddr::V4(ip) => (1, ip.octets().to_vec()),
            IpAddr::V6(ip) => (2, ip.octets().to_vec()),
        };
        let value = [vec![0, family], self.masked(sender.port().to_be_bytes(), &ip)].concat();
        write(SUCCESS, self.transaction, &[(XOR_MAPPED_ADDRESS, &value)])
    }

    /// The address in an answer.
    pub(super) fn address(&self) -> Option<SocketAddr> {
        let (_, value) = self.attributes().find(|(name, _)| *name == XOR_MAPPED_ADDRESS)?;
        let (&port, ip) = value.get(2..)?.split_first_chunk()?;
        let plain = self.masked(port, ip);
        let (&port, ip) = plain.split_first_chunk()?;
        let ip = <[u8; 4]>::try_from(ip).map(IpAddr::from).or(<[u8; 16]>::try_from(ip).map(IpAddr::from));
        Some((ip.ok()?, u16::from_be_bytes(port)).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_masked_as_in_rfc_5769_and_an_unknown_demand_is_refused() {
        let transaction = [0xb7, 0xe7, 0xa7, 0x01, 0xbc, 0x34, 0xd6, 0x86, 0xfa, 0x87, 0xdf, 0xae];
        let answer = |attributes, sender| {
            Message::read(&write(REQUEST, transaction, attributes)).unwrap().answer(sender)
        };
        for (sender, start) in [
            ("192.0.2.1:32853", [0, 1, 0xa1, 0x47, 0xe1, 0x12, 0xa6, 0x43]),
            ("[2001:db8:1234:5678:11:2233:4455:6677]:32853", [0, 2, 0xa1, 0x47, 0x01, 0x13, 0xa9, 0xfa]),
        ] {
            let sender = sender.parse().unwrap();
            let bytes = answer(&[(0x8022, b"software!")], sender);
            assert_eq!(
                (&bytes[24..32], Message::read(&bytes).unwrap().address()),
                (&start[..], Some(sender))
            );
            let refusal = answer(&[(3, &[0; 4])], sender);
            assert_eq!(
                (&refusal[..2], &refusal[20..]),
                (&[1, 0x11][..], &[0, 9, 0, 4, 0, 0, 4, 20, 0, 10, 0, 2, 0, 3, 0, 0][..])
            );
        }
    }
}
