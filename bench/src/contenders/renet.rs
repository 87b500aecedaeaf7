use std::time::Duration;

use bytes::Bytes;
use renet::{ChannelConfig, ConnectionConfig, RenetClient, SendType};
use tickwire::wire::Time;

use super::{End, Pair, Sink};

/// What its netcode layer adds to a packet. The bytes are counted; the encryption is not run.
const NETCODE_LEN: usize = 20;
/// Each flush sends an ack, so it flushes after each send and otherwise once a frame, as a game would.
const FRAME_US: u64 = 16_667;

struct Renet {
    client: RenetClient,
    updated: Time,
    next_flush: Time,
}

pub fn pair(resend_ms: u64) -> Pair {
    let send_type = SendType::ReliableOrdered { resend_time: Duration::from_millis(resend_ms) };
    let channels = vec![ChannelConfig { channel_id: 0, max_memory_usage_bytes: 5 << 20, send_type }];
    [(); 2].map(|()| {
        let mut client = RenetClient::new(ConnectionConfig {
            server_channels_config: channels.clone(),
            client_channels_config: channels.clone(),
            ..ConnectionConfig::default()
        });
        client.set_connected();
        Box::new(Renet { client, updated: Time::ZERO, next_flush: Time::ZERO }) as _
    })
}

impl End for Renet {
    fn send(&mut self, now: Time, message: &[u8]) -> bool {
        self.client.send_message(0, Bytes::copy_from_slice(message));
        self.next_flush = now;
        true
    }

    fn input(&mut self, _: Time, _: Time, datagram: &mut [u8]) {
        self.client.process_packet(&datagram[..datagram.len() - NETCODE_LEN]);
    }

    fn receive(&mut self, _: Time, messages: Sink<'_>) {
        while let Some(message) = self.client.receive_message(0) {
            messages(&message);
        }
    }

    fn flush(&mut self, now: Time, datagrams: Sink<'_>) {
        if now < self.next_flush {
            return;
        }
        self.client.update(now - self.updated);
        (self.updated, self.next_flush) = (now, now.plus_micros(FRAME_US));
        let mut datagram = [0; 1500];
        for packet in self.client.get_packets_to_send() {
            datagram[..packet.len()].copy_from_slice(&packet);
            datagrams(&datagram[..packet.len() + NETCODE_LEN]);
        }
    }
}
