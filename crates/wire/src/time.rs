use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::str::FromStr;
use std::time::Duration;

/// A moment on a monotonic clock, in microseconds from an origin that the driver chooses.
///
/// Arithmetic saturates, so a time from a peer or a huge timeout cannot overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// The clock's origin.
    pub const ZERO: Self = Self(0);
    /// Later than any moment that will come.
    pub const NEVER: Self = Self(u64::MAX);

    /// The moment `micros` after the origin.
    pub const fn from_micros(micros: u64) -> Self {
        Self(micros)
    }

    /// Microseconds since the origin.
    pub const fn as_micros(self) -> u64 {
        self.0
    }

    /// The moment `micros` after this one.
    pub const fn plus_micros(self, micros: u64) -> Self {
        Self(self.0.saturating_add(micros))
    }

    /// The moment `micros` before this one, or the origin.
    pub const fn minus_micros(self, micros: u64) -> Self {
        Self(self.0.saturating_sub(micros))
    }

    /// Microseconds since `earlier`, or 0 if that is later.
    pub const fn micros_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, span: Duration) -> Self {
        self.plus_micros(u64::try_from(span.as_micros()).unwrap_or(u64::MAX))
    }
}

impl AddAssign<Duration> for Time {
    fn add_assign(&mut self, span: Duration) {
        *self = *self + span;
    }
}

impl Sub for Time {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_micros(self.micros_since(earlier))
    }
}

/// Ticks per second, as a ratio, since 1/60 s is no whole number of microseconds.
///
/// It parses from `60`, `16.7` or `50/3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TickRate {
    ticks: u32,
    seconds: u32,
}

/// A tick rate that is no number, or out of range.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a rate is a number from 0.01 to 100000 a second, such as 60, 16.7 or 50/3")]
#[non_exhaustive]
pub struct TickRateError;

impl TickRate {
    /// So many ticks a second. It panics for 0.
    #[track_caller]
    pub const fn hertz(ticks: u16) -> Self {
        assert!(ticks > 0, "a tick rate is over 0");
        Self { ticks: ticks as u32, seconds: 1 }
    }

    /// `ticks` ticks in every `seconds` seconds: from 0.01 to 100,000 a second.
    pub fn new(ticks: u32, seconds: u32) -> Result<Self, TickRateError> {
        if !(0.01..=100_000.0).contains(&(f64::from(ticks) / f64::from(seconds))) {
            return Err(TickRateError);
        }
        let (mut divisor, mut rest) = (ticks, seconds);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        Ok(Self { ticks: ticks / divisor, seconds: seconds / divisor })
    }

    /// The ratio in lowest terms: ticks, and the seconds that they take.
    pub const fn ratio(self) -> (u32, u32) {
        (self.ticks, self.seconds)
    }

    /// How long `ticks` ticks take. Count from a fixed start, and rounding never builds up.
    pub fn duration_of(self, ticks: u64) -> Duration {
        let micros = u128::from(ticks) * u128::from(self.seconds) * 1_000_000;
        Duration::from_micros(u64::try_from(micros.div_ceil(u128::from(self.ticks))).unwrap_or(u64::MAX))
    }

    /// The whole ticks that pass in `span`.
    pub fn ticks_in(self, span: Duration) -> u64 {
        let ticks = span.as_micros() * u128::from(self.ticks) / (u128::from(self.seconds) * 1_000_000);
        u64::try_from(ticks).unwrap_or(u64::MAX)
    }
}

impl FromStr for TickRate {
    type Err = TickRateError;

    fn from_str(text: &str) -> Result<Self, TickRateError> {
        let whole = |part: &str| part.trim().parse().map_err(|_| TickRateError);
        let text = text.trim().to_ascii_lowercase();
        let text = text.strip_suffix("hz").unwrap_or(&text);
        match text.split_once('/') {
            Some((ticks, seconds)) => Self::new(whole(ticks)?, whole(seconds)?),
            None => {
                let hertz: f64 = text.trim().parse().map_err(|_| TickRateError)?;
                Self::new((hertz * 10_000.0).round() as u32, 10_000)
            }
        }
    }
}

impl fmt::Display for TickRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hertz = f64::from(self.ticks) / f64::from(self.seconds);
        write!(f, "{} Hz", (hertz * 100.0).round() / 100.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_month_of_ticks_does_not_drift() {
        let rate: TickRate = "60".parse().unwrap();
        let month = Duration::from_secs(30 * 86_400);
        assert_eq!(rate.duration_of(60 * month.as_secs()), month);
        assert!((0..1000).all(|ticks| rate.ticks_in(rate.duration_of(ticks)) == ticks));
    }

    #[test]
    fn rates_parse_as_decimals_and_ratios() {
        assert_eq!("16.7".parse::<TickRate>().unwrap().ratio(), (167, 10));
        assert_eq!("100/6".parse::<TickRate>().unwrap().ratio(), (50, 3));
        assert_eq!(TickRate::hertz(60).to_string().parse(), Ok(TickRate::hertz(60)));
        for bad in ["0", "-1", "1/0", "0/0", "NaN", "inf", "fast", "", "1e9"] {
            assert_eq!(bad.parse::<TickRate>(), Err(TickRateError), "{bad}");
        }
    }

    #[test]
    fn time_saturates_at_both_ends() {
        assert_eq!(Time::from_micros(5) + Duration::MAX, Time::NEVER);
        assert_eq!(Time::ZERO - Time::from_micros(5), Duration::ZERO);
        assert_eq!([3, 9].map(|micros| Time::from_micros(5).minus_micros(micros).as_micros()), [2, 0]);
    }
}
