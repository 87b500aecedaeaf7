use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use crate::{Trace, units};

/// The named links, each with the description that it stands for.
pub const PRESETS: &[(&str, &str)] = &[
    ("perfect", "delay=0ms"),
    ("fiber", "delay=10ms,jitter=1ms,loss=0.1%"),
    ("wifi", "delay=15ms,jitter=10ms,loss=2%"),
    ("5g", "delay=15ms,jitter=10ms,loss=1%"),
    ("4g", "delay=40ms,jitter=20ms,loss=5%"),
    ("burst", "delay=40ms,jitter=20ms,loss=5%,burst=50ms"),
    ("awful", "delay=75ms,jitter=30ms,loss=20%"),
    ("satellite", "delay=280ms,jitter=40ms,loss=5%"),
];

const KEYS: &str = "delay, jitter, shuffle, loss, burst, reorder, duplicate, corrupt, rate, trace, queue, \
                    police, bucket, mtu and outage";

/// How much may wait at a bottleneck before it drops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Queue {
    /// This many bytes.
    Bytes(usize),
    /// What the bottleneck moves in this time, at its mean rate.
    Time(Duration),
}

/// One direction of a path. The default delivers everything at once.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Direction {
    /// The least time that a datagram takes.
    pub delay: Duration,
    /// Up to this much more, uniformly, keeping order.
    pub jitter: Duration,
    /// Up to this much more, uniformly, with no regard for order.
    pub shuffle: Duration,
    /// The share of datagrams lost, from 0 to 1.
    pub loss: f64,
    /// If not zero, the loss comes as outages of this mean length, which fill that share of the time.
    pub burst: Duration,
    /// The share of datagrams held back by up to 50 ms, so that later ones pass them.
    pub reorder: f64,
    /// The share of datagrams that arrive twice.
    pub duplicate: f64,
    /// The share of datagrams that have one bit flipped.
    pub corrupt: f64,
    /// The rate of a bottleneck, in bits a second.
    pub rate: Option<u64>,
    /// A bottleneck whose capacity follows a recording. It takes the place of `rate`.
    pub trace: Option<Arc<Trace>>,
    /// The bottleneck's queue: 200 ms unless set.
    pub queue: Option<Queue>,
    /// The rate, in bits a second, above which a token bucket drops with no queueing.
    pub police: Option<u64>,
    /// The size of that bucket in bytes: 100 ms of its rate unless set, and at least two packets.
    pub bucket: Option<usize>,
    /// The largest IP packet that passes.
    pub mtu: Option<usize>,
    /// Spans of the clock in which nothing passes.
    pub outages: Vec<Range<Duration>>,
}

/// Both directions of a path.
///
/// It parses from a [preset](PRESETS), settings, or both: `4g`, `delay=40ms,loss=5%`,
/// `wifi,up.rate=1mbit`. The keys are the fields of [`Direction`], with `outage=5s..8s` for each
/// outage. Parsing `trace=FILE` reads that file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinkSpec {
    /// From client to server.
    pub up: Direction,
    /// From server to client.
    pub down: Direction,
}

/// A link description that cannot be used, with the part that is at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{part:?}: {cause}")]
pub struct SpecError {
    part: String,
    cause: String,
}

impl FromStr for LinkSpec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let mut link = Self::default();
        for (index, part) in text.split(',').map(str::trim).filter(|part| !part.is_empty()).enumerate() {
            let applied = match part.split_once('=') {
                Some((key, value)) => link.set(&key.trim().to_ascii_lowercase(), value.trim()),
                None if index == 0 => preset(part).map(|preset| link = preset),
                None => Err("expected key=value; a preset must come first".into()),
            };
            applied.map_err(|cause| SpecError { part: part.into(), cause })?;
        }
        link.check().map_err(|cause| SpecError { part: text.into(), cause: cause.into() })?;
        Ok(link)
    }
}

fn preset(name: &str) -> Result<LinkSpec, String> {
    let Some((_, text)) = PRESETS.iter().find(|(preset, _)| preset.eq_ignore_ascii_case(name)) else {
        let names: Vec<&str> = PRESETS.iter().map(|(name, _)| *name).collect();
        return Err(format!("no such preset; use {}, or settings such as delay=40ms", names.join(", ")));
    };
    Ok(text.parse().expect("presets are valid"))
}

impl LinkSpec {
    /// Refuses settings that would silently do nothing.
    fn check(&self) -> Result<(), &'static str> {
        let any = |test: fn(&Direction) -> bool| test(&self.up) || test(&self.down);
        if any(|way| way.outages.iter().any(Range::is_empty)) {
            Err("an outage must end after it starts")
        } else if any(|way| way.rate.is_some() && way.trace.is_some()) {
            Err("give a rate or a trace, not both")
        } else if any(|way| !way.burst.is_zero()) && !any(|way| way.loss > 0.0) {
            Err("burst shapes the loss, so it needs a loss")
        } else if any(|way| way.queue.is_some()) && !any(|way| way.rate.is_some() || way.trace.is_some()) {
            Err("a queue needs a rate or a trace")
        } else if any(|way| way.bucket.is_some()) && !any(|way| way.police.is_some()) {
            Err("a bucket needs a police rate")
        } else {
            Ok(())
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key.split_once('.') {
            Some(("up", key)) => self.up.set(key, value),
            Some(("down", key)) => self.down.set(key, value),
            _ => self.up.set(key, value).and_then(|()| self.down.set(key, value)),
        }
    }
}

impl Direction {
    /// What it does to a stream, which hides all else: its delay and jitter, its bottleneck, and its cuts. A loss of 100% is a cut.
    #[must_use]
    pub fn for_stream(&self) -> Self {
        let Self { delay, jitter, rate, trace, queue, police, bucket, outages, loss, .. } = self.clone();
        Self {
            delay,
            jitter,
            rate,
            trace,
            queue,
            police,
            bucket,
            outages,
            loss: loss.floor(),
            ..Self::default()
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let expected = |what: &str| format!("expected {what}");
        let time = |text: &str| units::duration(text).map_err(expected);
        let chance = || units::chance(value).map_err(expected);
        let rate = || units::bits_per_second(value).map_err(expected);
        let bytes = || units::bytes(value).map_err(expected);
        match key {
            "delay" => self.delay = time(value)?,
            "jitter" => self.jitter = time(value)?,
            "shuffle" => self.shuffle = time(value)?,
            "loss" => self.loss = chance()?,
            "burst" => self.burst = time(value)?,
            "reorder" => self.reorder = chance()?,
            "duplicate" => self.duplicate = chance()?,
            "corrupt" => self.corrupt = chance()?,
            "rate" => self.rate = Some(rate()?),
            "police" => self.police = Some(rate()?),
            "bucket" => self.bucket = Some(bytes()?),
            "mtu" => self.mtu = Some(bytes()?),
            "queue" => {
                let queue = time(value).map(Queue::Time).or_else(|_| bytes().map(Queue::Bytes));
                self.queue = Some(queue.map_err(|_| expected("a time or a size, such as 200ms or 64KB"))?);
            }
            "outage" => {
                let (start, end) = value.split_once("..").ok_or_else(|| expected("a span such as 5s..8s"))?;
                self.outages.push(time(start)?..time(end)?);
            }
            "trace" => {
                let file = std::fs::File::open(value).map_err(|error| error.to_string())?;
                self.trace = Some(Arc::new(Trace::read(file).map_err(|error| error.to_string())?));
            }
            _ => {
                return Err(format!(
                    "no such setting; there are {KEYS}, each also with up. or down. before it"
                ));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preset_can_be_changed_in_one_direction() {
        let link: LinkSpec = " 4G, up.rate = 1.5Mbit/s, Down.Loss=0.5 %, queue=64KB,".parse().unwrap();
        assert_eq!((link.up.delay, link.down.jitter), (Duration::from_millis(40), Duration::from_millis(20)));
        assert_eq!((link.up.rate, link.down.rate), (Some(1_500_000), None));
        assert_eq!((link.up.loss, link.down.loss), (0.05, 0.005));
        assert_eq!(link.up.queue, Some(Queue::Bytes(64_000)));
    }

    #[test]
    fn a_mistake_is_named_with_its_cure() {
        for (text, words) in [
            ("3g", "no such preset; use perfect, fiber"),
            ("4g,dealy=4ms", "\"dealy=4ms\": no such setting"),
            ("delay=40", "with its unit"),
            ("delay=-4ms", "with its unit"),
            ("loss=0.05", "percentage"),
            ("loss=101%", "percentage"),
            ("rate=0kbit", "a rate"),
            ("outage=5s..2s", "must end after"),
            ("loss=1%,wifi", "must come first"),
            ("burst=50ms", "needs a loss"),
            ("4g,queue=1s", "needs a rate"),
        ] {
            let error = text.parse::<LinkSpec>().unwrap_err().to_string();
            assert!(error.contains(words), "{text}: {error}");
        }
    }

    #[test]
    fn a_trace_is_read_from_its_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "1\n2\n").unwrap();
        let link: LinkSpec = format!("down.trace={}", file.path().display()).parse().unwrap();
        assert_eq!(link.down.trace.unwrap().mean_bits_per_second(), 12_000_000);
        assert_eq!(link.up.trace, None);
    }
}
