use tickwire_wire::Time;

use super::Repair;

/// Below these losses a mode sends nothing. Resends then touch under one message in a hundred, or
/// under one in a thousand.
const LEAN_LEAST_LOSS: f32 = 0.004;
const FAST_LEAST_LOSS: f32 = 0.0004;
/// A symbol rides if it costs about what a datagram of its own would: this, and a little for each message.
const SMALL_LEN: usize = 44;
const SMALL_LEN_PER_MESSAGE: usize = 28;
const MAX_SMALL_LEN: usize = 200;
/// Far enough behind its source not to share its fate in a short fade, and near enough to go unnoticed.
const SPACING_US: u64 = 3_000;
/// A longer pause between sources is not taken for the game's tick.
const LONGEST_TICK_US: u64 = 70_000;
/// The most symbols that a source earns.
const MOST_SYMBOLS: f32 = 2.2;

/// What is known of the path.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conditions {
    pub(crate) loss: f32,
    /// The mean length of an outage, or 0 where losses are independent.
    pub(crate) burst_us: u64,
    pub(crate) rtt_us: u64,
    pub(crate) reorder_us: u64,
}

/// What one packet carries.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Load {
    pub(crate) mode: Repair,
    pub(crate) len: usize,
    /// Not counting `Latest` ones, which are stale by the next packet.
    pub(crate) messages: usize,
    pub(crate) resendable: bool,
    pub(crate) has_resend: bool,
    pub(crate) bulk: bool,
}

/// How a packet is protected.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Protection {
    pub(crate) small: bool,
    /// How long a loss should be left to the symbols before it is resent. With none, the next
    /// packet to arrive settles it.
    pub(crate) grace_us: u64,
}

/// Symbols that are owed, and when the next must leave.
#[derive(Clone, Copy, Debug)]
struct Debt {
    symbols: f32,
    due: Time,
}

impl Debt {
    const NONE: Self = Self { symbols: 0.0, due: Time::NEVER };

    /// Takes up to `most` whole symbols. If more are left, they are due at `next`.
    fn take(&mut self, most: f32, next: Time) -> u8 {
        let count = self.symbols.min(most).floor();
        self.symbols -= count;
        self.due = if self.symbols >= 1.0 { next } else { Time::NEVER };
        count as u8
    }
}

/// Decides how many symbols each packet earns, and when they leave.
#[derive(Debug)]
pub(crate) struct Controller {
    /// They ride on the next packet, and go alone only if none comes in time.
    riding: Debt,
    /// They go in datagrams of their own.
    alone: Debt,
    per_datagram: f32,
    spacing_us: u64,
    /// An empty packet follows a large one, so that the peer sees a loss now and not at the next tick.
    chase_at: Time,
    /// The longest recent pause between packets with messages.
    tick_us: u64,
    last_load: Time,
}

impl Controller {
    pub(crate) const fn new() -> Self {
        let (riding, alone, chase_at, last_load) = (Debt::NONE, Debt::NONE, Time::NEVER, Time::ZERO);
        Self { riding, alone, per_datagram: 1.0, spacing_us: SPACING_US, chase_at, tick_us: 0, last_load }
    }

    /// The symbols that each packet earns in fast mode.
    fn fast_symbols(&self, path: &Conditions) -> f32 {
        // An outage that outlasts a tick takes sources and their symbols together, and only a higher
        // rate after it catches up.
        let ticks_lost = path.burst_us as f32 / self.tick_us.max(8_000) as f32;
        (1.0 + 3.0 * path.loss + 2.0 * (ticks_lost - 0.8).max(0.0)).min(MOST_SYMBOLS)
    }

    /// The bytes that go out for each byte of large messages.
    pub(crate) fn expansion(&self, mode: Repair, path: &Conditions) -> f32 {
        if mode == Repair::Fast && path.loss >= FAST_LEAST_LOSS { 1.0 + self.fast_symbols(path) } else { 1.0 }
    }

    /// Plans for a packet with messages. Returns `None` if it is to be no source.
    pub(crate) fn on_load(&mut self, now: Time, load: &Load, path: &Conditions) -> Option<Protection> {
        let pause_us = now.micros_since(std::mem::replace(&mut self.last_load, now));
        if pause_us > SPACING_US {
            self.tick_us = if pause_us > LONGEST_TICK_US { 0 } else { pause_us }.max(self.tick_us * 7 / 8);
        }
        let small = load.len <= MAX_SMALL_LEN.min(SMALL_LEN + SMALL_LEN_PER_MESSAGE * load.messages);
        let (extra, mut grace_us) = (f32::from(u8::from(load.has_resend)), path.rtt_us / 2);
        match load.mode {
            Repair::Fast if path.loss >= FAST_LEAST_LOSS => {
                let (symbols, datagrams) = (self.fast_symbols(path), 1.0 + 3.0 * path.loss);
                self.per_datagram = (symbols / datagrams * 1.2).round();
                self.spacing_us = path.burst_us.min(self.tick_us / 3).max(SPACING_US);
                self.owe_alone(now, symbols + extra * path.loss.sqrt());
            }
            Repair::Lean if path.loss < LEAN_LEAST_LOSS || load.bulk => return None,
            Repair::Lean if small && load.messages > 0 => {
                // Waiting for a ride makes sense only if it comes sooner than a resend could.
                let wait_us = self.tick_us * 9 / 8 + 1_000;
                self.riding.symbols += (1.0 + 2.5 * path.loss + extra).min(MOST_SYMBOLS);
                self.riding.due =
                    now.plus_micros(if wait_us < path.rtt_us { wait_us } else { 0 }.max(SPACING_US));
            }
            Repair::Lean if load.has_resend => {
                (self.per_datagram, self.spacing_us, grace_us) = (1.0, SPACING_US, 0);
                self.owe_alone(now, 1.0);
            }
            Repair::Lean if load.resendable => {
                let wait_us = SPACING_US + path.reorder_us;
                // It saves at most a tick, which must be a fair share of the time that a resend takes.
                if self.tick_us == 0 || self.tick_us > (2 * wait_us).max(path.rtt_us / 4) {
                    self.chase_at = now.plus_micros(wait_us);
                }
                return None;
            }
            _ => return None,
        }
        Some(Protection { small, grace_us })
    }

    fn owe_alone(&mut self, now: Time, symbols: f32) {
        self.alone.symbols += symbols;
        self.alone.due = self.alone.due.min(now.plus_micros(self.spacing_us));
    }

    /// Owes no more than so many sources could use.
    pub(crate) fn limit(&mut self, sources: usize) {
        for debt in [&mut self.riding, &mut self.alone] {
            debt.symbols = debt.symbols.min(sources as f32 * (MOST_SYMBOLS + 1.0));
            debt.take(0.0, debt.due);
        }
    }

    /// Drops all plans: the path has no room for them.
    pub(crate) fn forgive(&mut self) {
        (self.riding, self.alone, self.chase_at) = (Debt::NONE, Debt::NONE, Time::NEVER);
    }

    /// When a packet must leave for repair's sake.
    pub(crate) fn deadline(&self) -> Time {
        self.riding.due.min(self.alone.due).min(self.chase_at)
    }

    /// Any packet does a chaser's job. Returns whether one was wanted.
    pub(crate) fn take_chase(&mut self) -> bool {
        std::mem::replace(&mut self.chase_at, Time::NEVER) != Time::NEVER
    }

    pub(crate) fn take_riding(&mut self, now: Time) -> u8 {
        self.riding.take(3.0, now.plus_micros(self.tick_us.max(SPACING_US) * 9 / 8))
    }

    pub(crate) fn take_alone(&mut self, now: Time) -> u8 {
        if now < self.alone.due {
            return 0;
        }
        // A backlog belongs to many sources, whose symbols need no spacing among themselves.
        let backlog = self.alone.symbols >= self.per_datagram + 2.0;
        self.alone.take(self.per_datagram, now.plus_micros(if backlog { 0 } else { self.spacing_us }))
    }

    /// Symbols that were taken did not fit the datagram.
    pub(crate) fn put_back(&mut self, now: Time, symbols: u8) {
        self.owe_alone(now, symbols.into());
    }
}
