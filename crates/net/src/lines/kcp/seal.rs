//! kcp-go's outermost layer, and the socket beneath it.

use std::io;
use std::net::UdpSocket;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ring::aead::{AES_128_GCM, AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use tickwire_wire::Transmit;

use super::KcpSeal;
use crate::address::Route;
use crate::lines::way::Turn;
use crate::random;

pub(super) struct Port {
    socket: Arc<UdpSocket>,
    margins: (usize, usize),
    key: Option<LessSafeKey>,
    /// Others have the same key, so nonces count up from 96 random bits.
    nonce: ([u8; 4], AtomicU64),
}

impl Port {
    pub(super) fn new(socket: Arc<UdpSocket>, seal: &KcpSeal) -> io::Result<Self> {
        let key = if let KcpSeal::AesGcm(key) = seal { Some(key) } else { None };
        let key =
            key.map(|key| UnboundKey::new(if key.len() == 16 { &AES_128_GCM } else { &AES_256_GCM }, key));
        let key = key.transpose().map_err(|_| io::ErrorKind::InvalidInput)?.map(LessSafeKey::new);
        Ok(Self {
            socket,
            margins: seal.margins(),
            key,
            nonce: (random::seed(), u64::from_le_bytes(random::seed()).into()),
        })
    }

    /// Seals and sends a datagram that is given in two parts.
    pub(super) fn send(&self, to: Route, head: &[u8], body: &[u8], turn: &mut Turn) {
        let (mut datagram, (before, after)) = ([0; Transmit::MAX_LEN], self.margins);
        let datagram = &mut datagram[..before + head.len() + body.len() + after];
        let (front, rest) = datagram.split_at_mut(before);
        let (inner, back) = rest.split_at_mut(head.len() + body.len());
        inner[..head.len()].copy_from_slice(head);
        inner[head.len()..].copy_from_slice(body);
        if let Some(key) = &self.key {
            front[..4].copy_from_slice(&self.nonce.0);
            front[4..].copy_from_slice(&self.nonce.1.fetch_add(1, Ordering::Relaxed).to_le_bytes());
            let nonce = Nonce::try_assume_unique_for_key(front).expect("it has 12 bytes");
            back.copy_from_slice(
                key.seal_in_place_separate_tag(nonce, Aad::empty(), inner).expect("it is short").as_ref(),
            );
        } else if let Some(check) = front.last_chunk_mut() {
            // The 16 bytes before it are a nonce, which only a cipher needs.
            *check = crc32fast::hash(inner).to_le_bytes();
        }
        turn.outbox.send(&self.socket, to, datagram);
    }

    pub(super) fn open<'a>(&self, datagram: &'a mut [u8]) -> Option<&'a [u8]> {
        let (front, rest) = datagram.split_at_mut_checked(self.margins.0)?;
        match &self.key {
            Some(key) => Some(
                key.open_in_place(Nonce::try_assume_unique_for_key(front).ok()?, Aad::empty(), rest).ok()?,
            ),
            None => front
                .last_chunk()
                .is_none_or(|check| *check == crc32fast::hash(rest).to_le_bytes())
                .then_some(rest),
        }
    }
}
