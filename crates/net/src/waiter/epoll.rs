//! A wait in one call of the system, where the poller's own takes five.

use std::mem::MaybeUninit;
use std::num::NonZero;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use polling::{Events, Poller};
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use super::MAX_READY;

/// The poller keeps this key for its own wake-ups.
const NOTIFIED: u64 = usize::MAX as u64;
const ALARM: u64 = 1 << 32;

#[derive(Default)]
pub(super) struct Shortcut {
    /// Made for the first wait that sleeps.
    timer: Option<OwnedFd>,
    rings_at: Option<Instant>,
}

impl Shortcut {
    /// Adds the keys that are ready. It fails if there is no descriptor for its timer.
    pub(super) fn wait(&mut self, poller: &Poller, until: Instant, ready: &mut Vec<usize>) -> Option<()> {
        let now = Instant::now();
        // Deadlines mostly move later. An alarm that is too early is left, since setting one is dear and a wait may end early.
        if now < until && self.rings_at.is_none_or(|at| at <= now || at > until) {
            let (it_interval, it_value) = (Timespec::default(), (until - now).try_into().ok()?);
            let setting = Itimerspec { it_interval, it_value };
            time::timerfd_settime(self.timer(poller)?, TimerfdTimerFlags::empty(), &setting).ok()?;
            self.rings_at = Some(until);
        }
        let mut events = [MaybeUninit::uninit(); MAX_READY];
        let timeout = (until <= now).then(Timespec::default);
        // A signal ends it early.
        for event in epoll::wait(poller, &mut events, timeout.as_ref()).into_iter().flat_map(|(came, _)| came)
        {
            match event.data.u64() {
                ALARM => {}
                // Only the poller's own wait makes it ready for the next. Sockets report for as long as they are ready, so none is missed.
                NOTIFIED => {
                    _ = poller.wait(&mut Events::with_capacity(NonZero::<usize>::MIN), Some(Duration::ZERO))
                }
                key => ready.push(key as usize),
            }
        }
        Some(())
    }

    fn timer(&mut self, poller: &Poller) -> Option<&OwnedFd> {
        if self.timer.is_none() {
            let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC).ok()?;
            epoll::add(poller, &timer, EventData::new_u64(ALARM), EventFlags::IN).ok()?;
            self.timer = Some(timer);
        }
        self.timer.as_ref()
    }
}
