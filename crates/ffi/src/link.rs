//! What a client and a host have in common.

use std::sync::Mutex;

use tickwire::net::{self, HostError};
use tickwire::transport::{Config, PeerId, PublicKey, Repair, Trust};
use tickwire::wire::Channel;

use crate::client::Client;
use crate::event::{Events, TwEvent};
use crate::handles::{TwHandle, lock, object, wrong};

use crate::memory::{TwBuffer, TwBytes, foreign, growing, needed};
use crate::status::*;

/// A channel is a class plus a number. At most once, in any order.
pub const TW_UNRELIABLE: u32 = 0x100;
/// At most once, and never older than one that has come.
pub const TW_LATEST: u32 = 0x200;
/// Sent again until its deadline.
pub const TW_TIMELY: u32 = 0x300;
/// Exactly once, in any order.
pub const TW_RELIABLE: u32 = 0x400;
/// Exactly once, in order.
pub const TW_ORDERED: u32 = 0x500;

/// Accept whoever answers, though someone on the path can then pose as the server.
pub const TW_UNPINNED: u32 = 1;
/// Have no thread, and work only within `tw_poll`, which must then be called every few milliseconds.
pub const TW_POLLED: u32 = 2;

/// The settings of a client or a host. What is 0 or empty has its default.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwConfig {
    size: u32,
    /// `TW_UNPINNED` and `TW_POLLED`.
    flags: u32,
    /// To dial or to listen on, with commas between, such as `example.com:7777,tcp://example.com:7777`.
    pub(crate) addresses: TwBytes,
    /// To dial, the server's public key. To listen, its secret one; default: a new one.
    pub(crate) key: TwBytes,
    /// To dial, a connect token, in the place of the key.
    token: TwBytes,
    /// `fast`, `lean` or `off`: how much is spent on rebuilding lost packets.
    repair: TwBytes,
    /// A bad network to test on, such as `4g`.
    link: TwBytes,
    /// A client's build, for the server's metrics.
    pub(crate) label: TwBytes,
    link_seed: u64,
    /// That of the game's protocol which a client speaks. Default 1.
    pub(crate) version: u32,
    /// The most that a host takes. Default 16,384.
    max_peers: u32,
    /// In a browser: where the hashes of the server's certificates are asked for, or those themselves.
    certificates: TwBytes,
}

/// The state of the link to one peer. Bytes are UDP payload.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwStats {
    size: u32,
    /// 0 for UDP, 1 TCP, 2 WebSocket, 3 WebSocket in TLS, 4 QUIC, 5 WebTransport, and 7 a relay.
    carrier: u32,
    round_trip_us: u64,
    jitter_us: u64,
    /// The share of recent packets that did not reach the peer, from 0 to 1.
    loss: f64,
    /// Bytes a second.
    send_rate: u64,
    receive_rate: u64,
    packets_sent: u64,
    packets_received: u64,
    packets_lost: u64,
    packets_rebuilt: u64,
    bytes_sent: u64,
    bytes_received: u64,
    /// Those that are unsent or unconfirmed.
    bytes_queued: u64,
}

growing!(TwConfig, TwStats);

impl TwConfig {
    pub(crate) fn trust(&self) -> Outcome<Trust> {
        match (self.token.parsed("token")?, self.key.parsed::<PublicKey>("key")?) {
            (Some(token), _) => Ok(Trust::token(token)),
            (_, Some(key)) => Ok(Trust::pin(key)),
            _ if self.flags & TW_UNPINNED != 0 => Ok(Trust::unpinned()),
            _ => Err(invalid("give the server's key or a token, or say that it is unpinned")),
        }
    }

    pub(crate) fn options(&self, transport: Config) -> Outcome<net::Options> {
        let mut options = net::Options::default();
        options.transport = transport;
        #[cfg(target_family = "wasm")]
        options.certificates.push_str(self.certificates.text("certificates")?);
        #[cfg(not(target_family = "wasm"))]
        {
            (options.link, options.link_seed) = (self.link.parsed("link")?, self.link_seed);
            options.driver =
                if self.flags & TW_POLLED == 0 { net::Driver::Background } else { net::Driver::Polled };
        }
        options.transport.channel_defaults.repair = match self.repair.text("repair")? {
            "" | "lean" => Repair::Lean,
            "fast" => Repair::Fast,
            "off" => Repair::Off,
            other => {
                return Err(invalid(format_args!("`repair` is {other:?}, and must be fast, lean or off")));
            }
        };
        Some(self.max_peers)
            .filter(|most| *most > 0)
            .inspect(|most| options.transport.max_peers = *most as usize);
        Ok(options)
    }
}

impl From<HostError> for Fault {
    fn from(error: HostError) -> Self {
        let is_ours = matches!(error, HostError::Address(_) | HostError::Config(_) | HostError::Connect(_));
        fault(if is_ours { TW_ERROR_INVALID } else { TW_ERROR_SYSTEM }, error)
    }
}

const CLASSES: [fn(u8) -> Channel; 5] =
    [Channel::Unreliable, Channel::Latest, Channel::Timely, Channel::Reliable, Channel::Ordered];

fn channel_of(code: u32) -> Outcome<Channel> {
    let class = CLASSES.get((code >> 8).wrapping_sub(1) as usize);
    class
        .map(|class| class(code as u8))
        .ok_or_else(|| invalid(format_args!("{code} is no channel, such as TW_ORDERED + 0")))
}

pub(crate) fn code_of(channel: Channel) -> u32 {
    u32::from(channel.number())
        + match channel {
            Channel::Unreliable(_) => TW_UNRELIABLE,
            Channel::Latest(_) => TW_LATEST,
            Channel::Timely(_) => TW_TIMELY,
            Channel::Reliable(_) => TW_RELIABLE,
            Channel::Ordered(_) => TW_ORDERED,
        }
}

pub(crate) trait Link {
    fn host(&mut self) -> &mut net::Host;
    /// The one that a number names.
    fn peer(&self, number: u64) -> PeerId;
    /// Its events, with at least one if anything has happened.
    fn events(&mut self) -> &mut Events;
    /// Returns the message's id, if it is to have a receipt.
    fn send(&mut self, peer: PeerId, channel: Channel, data: &[u8], wants_receipt: bool) -> Outcome<u64>;
    fn flush(&mut self);
    fn disconnect(&mut self, peer: PeerId, why: &str);
}

fn with_link<R>(handle: TwHandle, work: impl FnOnce(&mut dyn Link) -> Outcome<R>) -> Outcome<R> {
    let object = object(handle)?;
    #[cfg(not(target_family = "wasm"))]
    if let Some(host) = object.downcast_ref::<Mutex<crate::host::Host>>() {
        return work(&mut *lock(host)?);
    }
    work(&mut *lock(
        object.downcast_ref::<Mutex<Client>>().ok_or_else(|| wrong(handle, "a client or a host"))?,
    )?)
}

fn tell(link: TwHandle, news: impl FnOnce(&mut net::Host)) -> TwStatus {
    run(|| {
        with_link(link, |link| {
            link.flush();
            news(link.host());
            Ok(())
        })
    })
}

/// The next event of a client or a host, with its data. Call it until it is `TW_NONE`, at least once a frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_poll(
    link: TwHandle,
    event: *mut TwEvent,
    data: Option<&mut TwBuffer>,
) -> TwStatus {
    find(|| with_link(link, |link| link.events().hand_out(&foreign!(event)?, needed(data, "data")?)))
}

/// Queues a message: a host's for a peer, or a client's for its room, with any `peer`. A client's on `TW_TIMELY + 6` is voice.
/// A host that gives `receipt` gets the message's id there, and later an event of what became of it.
#[unsafe(no_mangle)]
pub extern "C" fn tw_send(
    link: TwHandle,
    peer: u64,
    channel: u32,
    data: TwBytes,
    receipt: Option<&mut u64>,
) -> TwStatus {
    run(|| {
        let (channel, data) = (channel_of(channel)?, data.get("data")?);
        let id = with_link(link, |link| link.send(link.peer(peer), channel, data, receipt.is_some()))?;
        receipt.into_iter().for_each(|receipt| *receipt = id);
        Ok(())
    })
}

/// Sends what is queued, now. Otherwise it leaves with the next `tw_poll`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_flush(link: TwHandle) -> TwStatus {
    tell(link, |_| {})
}

/// Tells all peers that this side will be silent, as when an app goes to the background. Its sessions are kept for 5 minutes.
#[unsafe(no_mangle)]
pub extern "C" fn tw_suspend(link: TwHandle) -> TwStatus {
    tell(link, net::Host::suspend)
}

/// Ends that.
#[unsafe(no_mangle)]
pub extern "C" fn tw_resume(link: TwHandle) -> TwStatus {
    tell(link, net::Host::resume)
}

/// Says that the device has another network, so that a session moves to it at once.
#[unsafe(no_mangle)]
pub extern "C" fn tw_network_changed(link: TwHandle) -> TwStatus {
    tell(link, net::Host::network_changed)
}

/// Ends a session once what was sent has arrived, and `TW_EVENT_CLOSED` follows. A client gives up its seat. A host may say why.
#[unsafe(no_mangle)]
pub extern "C" fn tw_disconnect(link: TwHandle, peer: u64, why: TwBytes) -> TwStatus {
    run(|| with_link(link, |link| why.text("why").map(|why| link.disconnect(link.peer(peer), why))))
}

/// Reads a link's statistics. It is `TW_NONE` while there is no connection.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_stats(link: TwHandle, peer: u64, stats: *mut TwStats) -> TwStatus {
    find(|| {
        let out = foreign!(stats)?;
        let found = with_link(link, |link| {
            let peer = link.peer(peer);
            Ok(link.host().stats(peer).zip(link.host().carrier(peer)))
        })?;
        Ok(found.map(|(stats, carrier)| {
            out.write(TwStats {
                size: 0,
                carrier: carrier as u32,
                round_trip_us: stats.round_trip.as_micros() as u64,
                jitter_us: stats.jitter.as_micros() as u64,
                loss: stats.loss.into(),
                send_rate: stats.send_rate,
                receive_rate: stats.receive_rate,
                packets_sent: stats.packets_sent,
                packets_received: stats.packets_received,
                packets_lost: stats.packets_lost,
                packets_rebuilt: stats.packets_rebuilt,
                bytes_sent: stats.bytes_sent,
                bytes_received: stats.bytes_received,
                bytes_queued: stats.bytes_queued,
            });
        }))
    })
}
