//! KCP's settings.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use tickwire_transport::ConfigError;
use tickwire_wire::Transmit;

use super::{fec, segment};

/// The C library refuses more.
const MAX_FRAGMENTS: usize = 127;

/// Parity beneath KCP. What a peer sends is read whatever is set here, but lost datagrams are rebuilt only if both have the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KcpFec {
    /// Bare KCP, as the C library speaks it.
    #[default]
    Off,
    /// kcp-go's: after so many datagrams of data, so many of Reed-Solomon parity. It is written as `10+3`.
    Fixed(u8, u8),
    /// Between two doors: from none to full duplication, by the loss that each side measures. A listener speaks bare KCP
    /// to any other client. It is written as `auto`.
    Auto,
}

impl FromStr for KcpFec {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let count = |text: &str| text.trim().parse::<u8>().ok().filter(|count| *count > 0);
        let fixed =
            text.split_once('+').and_then(|(data, parity)| Some(Self::Fixed(count(data)?, count(parity)?)));
        match &*text.to_ascii_lowercase() {
            "off" => Ok(Self::Off),
            "auto" => Ok(Self::Auto),
            _ => fixed.ok_or("expected off, auto, or DATA+PARITY such as 10+3, each from 1 to 255"),
        }
    }
}

/// kcp-go's outermost layer. Both ends must have the same.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KcpSeal {
    /// As kcp-go with no cipher at all.
    #[default]
    Off,
    /// As kcp-go's cipher `none`: a CRC-32, against damage alone.
    Crc,
    /// As kcp-go's AES-GCM, under a key of 16 or 32 bytes that all clients share.
    AesGcm(Vec<u8>),
}

impl KcpSeal {
    /// The bytes before and after what is sealed.
    pub(super) const fn margins(&self) -> (usize, usize) {
        match self {
            Self::Off => (0, 0),
            Self::Crc => (20, 0),
            Self::AesGcm(_) => (12, 16),
        }
    }
}

/// It shows no key.
impl fmt::Debug for KcpSeal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Off => "Off",
            Self::Crc => "Crc",
            Self::AesGcm(_) => "AesGcm",
        })
    }
}

/// KCP's settings. Start from a preset and change fields. The default is [`turbo`](Self::turbo).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KcpOptions {
    /// KCP's `nodelay`: a resend waits at least 30 ms, not 100, and each wait is half as long again as the last, not twice as long.
    pub nodelay: bool,
    /// KCP's `interval`: the longest that an ack waits for data to ride with, up to 5 s. Data never waits for it.
    pub interval: Duration,
    /// KCP's `resend`: a segment is sent again once so many later ones are acked. 0 leaves it to the clock.
    pub resend: u32,
    /// The opposite of KCP's `nc`: whether loss shrinks the window.
    pub congestion_window: bool,
    /// How many segments may be under way. Default 256.
    pub send_window: u16,
    /// How many may wait behind one that is missing. Default 256.
    pub receive_window: u16,
    /// The longest datagram, with FEC and seal: 100 to 1,472. Default 1,400.
    pub mtu: usize,
    /// KCP's stream mode, in which each message goes behind its length in four bytes, as on TCP. Default false.
    pub stream: bool,
    /// A line fails when nothing that it has sent is acked for so long. Default 10 s.
    pub dead_after: Duration,
    /// Default: off.
    pub fec: KcpFec,
    /// Default: off.
    pub seal: KcpSeal,
}

impl KcpOptions {
    /// `nodelay(0, 40, 0, 0)`: as polite as TCP.
    pub const fn normal() -> Self {
        Self::preset(false, 40, 0, true)
    }

    /// `nodelay(0, 30, 2, 1)`.
    pub const fn fast() -> Self {
        Self::preset(false, 30, 2, false)
    }

    /// `nodelay(1, 10, 2, 1)`.
    pub const fn turbo() -> Self {
        Self::preset(true, 10, 2, false)
    }

    const fn preset(nodelay: bool, interval_ms: u64, resend: u32, congestion_window: bool) -> Self {
        Self {
            nodelay,
            interval: Duration::from_millis(interval_ms),
            resend,
            congestion_window,
            send_window: 256,
            receive_window: 256,
            mtu: 1400,
            stream: false,
            dead_after: Duration::from_secs(10),
            fec: KcpFec::Off,
            seal: KcpSeal::Off,
        }
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let (data, parity) = if let KcpFec::Fixed(data, parity) = self.fec { (data, parity) } else { (1, 1) };
        let key_len = if let KcpSeal::AesGcm(key) = &self.seal { key.len() } else { 16 };
        let wanted_len = if key_len > 16 { 32 } else { 16 };
        let ranges = [
            ("KCP's interval in ms", self.interval.as_millis().try_into().unwrap_or(usize::MAX), 0, 5000),
            ("KCP's windows", self.send_window.min(self.receive_window).into(), 1, u16::MAX.into()),
            ("KCP's mtu", self.mtu, 100, Transmit::MAX_LEN),
            ("each of KCP's FEC counts", data.min(parity).into(), 1, 255),
            ("the sum of KCP's FEC counts", usize::from(data) + usize::from(parity), 2, 256),
            ("the length of KCP's key, which is 16 or 32 bytes,", key_len, wanted_len, wanted_len),
        ];
        let wrong = ranges.into_iter().find(|(_, value, min, max)| !(min..=max).contains(&value));
        wrong.map_or(Ok(()), |(field, _, min, max)| Err(ConfigError::OutOfRange { field, min, max }))
    }

    /// How many bytes of segments a datagram holds.
    pub(super) const fn room(&self) -> usize {
        let (before, after) = self.seal.margins();
        self.mtu - before - after - if matches!(self.fec, KcpFec::Off) { 0 } else { fec::HEADER_LEN }
    }

    pub(crate) const fn max_message_len(&self) -> usize {
        if self.stream { usize::MAX } else { MAX_FRAGMENTS * (self.room() - segment::HEADER_LEN) }
    }
}

impl Default for KcpOptions {
    fn default() -> Self {
        Self::turbo()
    }
}
