use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::error::check_range;
use crate::route::SLOT_BITS;
use crate::{Channel, ChannelOptions, Cipher, ConfigError, MAX_ROUTE, TokenPolicy};

pub(crate) const MESSAGE_LIMITS: RangeInclusive<usize> = 1024..=1 << 30;
pub(crate) const WINDOW_LIMITS: RangeInclusive<usize> = 16 << 10..=1 << 30;

/// The settings of an [`Endpoint`](crate::Endpoint). Start from the default and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The most peers at once, up to 16 million. More are refused as full. Default 16,384.
    pub max_peers: usize,
    /// Tells this server from others behind one [gateway](crate::route_of): 1 to 4,095, with up to 2^20 peers. Default 0, for none.
    pub route: u16,
    /// How long a quiet connection waits before it asks for a sign of life. Default 2 s.
    pub heartbeat: Duration,
    /// How long a peer may be silent before its connection is given up. Default 15 s.
    pub timeout: Duration,
    /// How much longer its session waits to be resumed, before the peer is closed. Default 60 s.
    pub grace: Duration,
    /// How long a peer that has said that it is [suspended](crate::Endpoint::suspend) may be silent, if
    /// that is longer. Default 5 minutes.
    pub pause_timeout: Duration,
    /// How long reliable messages may make no progress on a path that works, as when the peer's game
    /// never reads. Default 60 s.
    pub stall_timeout: Duration,
    /// How long a handshake may take. Default 10 s.
    pub connect_timeout: Duration,
    /// The most key exchanges that a server does in a second; other clients are told when to try again.
    /// Default 500, which takes about a sixth of a core.
    pub handshakes_per_second: usize,
    /// The most that all peers together may hold in messages that are unconfirmed, incomplete or
    /// unread: at least 64 KiB. Past it those that hold the most are closed. Default 1 GiB.
    pub memory_budget: usize,
    /// If set, a server admits only clients with a token that meets it.
    pub tokens: Option<TokenPolicy>,
    /// The largest message that this side takes from a server: 1 KiB to 1 GiB. Default 16 MiB.
    pub max_message_from_server: usize,
    /// The largest message that this side takes from a client: 1 KiB to 1 GiB. Default 64 KiB.
    pub max_message_from_client: usize,
    /// How far a peer may send ahead of what the game has read, beyond one largest message: 16 KiB
    /// to 1 GiB. Default 1 MiB.
    pub receive_window: usize,
    /// The cipher that a client asks for. Default: the one that this machine runs faster.
    pub cipher: Cipher,
    /// The options of each channel that is not in `channels`.
    pub channel_defaults: ChannelOptions,
    /// The options of single channels; [`channel`](Self::channel) is the short way to set them.
    pub channels: BTreeMap<Channel, ChannelOptions>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_peers: 16_384,
            route: 0,
            heartbeat: Duration::from_secs(2),
            timeout: Duration::from_secs(15),
            grace: Duration::from_secs(60),
            pause_timeout: Duration::from_secs(300),
            stall_timeout: Duration::from_secs(60),
            connect_timeout: Duration::from_secs(10),
            handshakes_per_second: 500,
            memory_budget: 1 << 30,
            tokens: None,
            max_message_from_server: 16 << 20,
            max_message_from_client: 64 << 10,
            receive_window: 1 << 20,
            cipher: Cipher::fastest(),
            channel_defaults: ChannelOptions::default(),
            channels: BTreeMap::new(),
        }
    }
}

impl Config {
    /// One channel's options, to change: `config.channel(Channel::Ordered(0)).priority = 1`.
    pub fn channel(&mut self, channel: Channel) -> &mut ChannelOptions {
        self.channels.entry(channel).or_insert(self.channel_defaults)
    }

    /// What a client's connection id has beside its slot.
    pub(crate) const fn route_bits(&self) -> u32 {
        (self.route as u32) << SLOT_BITS
    }

    pub(crate) fn options_of(&self, channel: Channel) -> ChannelOptions {
        self.channels.get(&channel).copied().unwrap_or(self.channel_defaults)
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        check_range("max_peers", self.max_peers, 1..=1 << if self.route == 0 { 24 } else { SLOT_BITS })?;
        check_range("route", self.route.into(), 0..=MAX_ROUTE.into())?;
        check_range("max_message_from_server", self.max_message_from_server, MESSAGE_LIMITS)?;
        check_range("max_message_from_client", self.max_message_from_client, MESSAGE_LIMITS)?;
        check_range("receive_window", self.receive_window, WINDOW_LIMITS)?;
        check_range("handshakes_per_second", self.handshakes_per_second, 1..=1_000_000)?;
        check_range("memory_budget", self.memory_budget, 64 << 10..=usize::MAX)?;
        self.tokens.iter().try_for_each(TokenPolicy::check)?;
        if self.heartbeat < Duration::from_millis(1) || self.heartbeat > self.timeout / 2 {
            return Err(ConfigError::Heartbeat);
        }
        Ok(())
    }
}
