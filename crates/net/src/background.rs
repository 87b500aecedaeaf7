use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use polling::Poller;

use crate::pump::Pump;
use crate::waiter::Waiter;

pub(crate) struct State {
    pub(crate) pump: Pump,
    /// When the thread will work next, unless a datagram comes first.
    wake_at: Instant,
    stopping: bool,
    /// The task that waits for an event.
    pub(crate) waker: Option<Waker>,
}

/// What the game and the thread share. With no thread, the lock is never contended.
pub(crate) struct Shared {
    state: Mutex<State>,
    pub(crate) has_event: Condvar,
}

impl Shared {
    pub(crate) fn new(pump: Pump) -> Arc<Self> {
        let state = Mutex::new(State { pump, wake_at: Instant::now(), stopping: false, waker: None });
        Arc::new(Self { state, has_event: Condvar::new() })
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("the host is unusable after a panic inside it")
    }

    pub(crate) fn is_poisoned(&self) -> bool {
        self.state.is_poisoned()
    }
}

/// The thread of [`Driver::Background`](crate::Driver::Background).
pub(crate) struct Background {
    poller: Arc<Poller>,
    thread: JoinHandle<()>,
}

impl Background {
    pub(crate) fn spawn(shared: Arc<Shared>, waiter: Waiter) -> io::Result<Self> {
        let poller = waiter.poller.clone();
        let thread = thread::Builder::new().name("tickwire".into()).spawn(move || run(&shared, waiter))?;
        Ok(Self { poller, thread })
    }

    /// Makes the thread work no later than `time`.
    pub(crate) fn wake_by(&self, state: &mut State, time: Instant) {
        if time < state.wake_at {
            state.wake_at = time;
            self.poller.notify().expect("the poller is open");
        }
    }

    pub(crate) fn stop(self, shared: &Shared) {
        if let Ok(mut state) = shared.state.lock() {
            state.stopping = true;
        }
        _ = self.poller.notify();
        // Its panic, if it had one, has been printed and has poisoned the lock.
        _ = self.thread.join();
    }
}

fn run(shared: &Shared, mut waiter: Waiter) {
    let mut readable = false;
    loop {
        let mut state = shared.lock();
        if state.stopping {
            return;
        }
        if readable || Instant::now() >= state.wake_at {
            state.pump.receive();
            state.pump.transmit();
            state.wake_at = state.pump.deadline();
        }
        let (wake_at, has_event) = (state.wake_at, state.pump.endpoint.has_event());
        let waker = state.waker.take_if(|_| has_event);
        drop(state);
        waker.into_iter().for_each(Waker::wake);
        if has_event {
            shared.has_event.notify_one();
        }
        readable = waiter.wait(wake_at).next().is_some();
    }
}
