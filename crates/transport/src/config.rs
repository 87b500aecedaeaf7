use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::{Channel, ChannelOptions, Cipher, ConfigError};

pub(crate) const MESSAGE_LIMITS: RangeInclusive<usize> = 1024..=1 << 30;
pub(crate) const WINDOW_LIMITS: RangeInclusive<usize> = 16 << 10..=1 << 30;

/// The settings of an [`Endpoint`](crate::Endpoint). Start from the default and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The most peers at once, up to 16 million. More are refused as full. Default 16,384.
    pub max_peers: usize,
    /// How long a quiet connection waits before it asks for a sign of life. Default 2 s.
    pub heartbeat: Duration,
    /// How long a peer may be silent before it is closed. Default 15 s.
    pub timeout: Duration,
    /// How long a handshake may take. Default 10 s.
    pub connect_timeout: Duration,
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
            heartbeat: Duration::from_secs(2),
            timeout: Duration::from_secs(15),
            connect_timeout: Duration::from_secs(10),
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

    pub(crate) fn options_of(&self, channel: Channel) -> ChannelOptions {
        self.channels.get(&channel).copied().unwrap_or(self.channel_defaults)
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let sizes = [
            ("max_peers", self.max_peers, 1..=1 << 24),
            ("max_message_from_server", self.max_message_from_server, MESSAGE_LIMITS),
            ("max_message_from_client", self.max_message_from_client, MESSAGE_LIMITS),
            ("receive_window", self.receive_window, WINDOW_LIMITS),
        ];
        if let Some((field, _, range)) = sizes.into_iter().find(|(_, value, range)| !range.contains(value)) {
            return Err(ConfigError::OutOfRange { field, min: *range.start(), max: *range.end() });
        }
        if self.heartbeat < Duration::from_millis(1) || self.heartbeat > self.timeout / 2 {
            return Err(ConfigError::Heartbeat);
        }
        Ok(())
    }
}
