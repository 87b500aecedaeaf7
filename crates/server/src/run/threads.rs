//! Each shard's thread, and the watchdog that replaces one which a room does not give back.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tickwire_client::protocol::Left;
use tickwire_client::{Code, Failure};
use tickwire_net::{Door, Host, Outlet, Watch, far_end};
use tickwire_transport::Endpoint;
use tickwire_wire::{Node, Time};

use crate::Hub;
use crate::room::{Handle, Stage};
use crate::shard::{Shard, Wires};

/// A busy shard works in rounds this far apart, and sleeps between them whatever arrives. So many packets share each wake-up.
const ROUND: Duration = Duration::from_millis(1);
/// The load from which it counts as that.
const BUSY: f64 = 0.05;
/// How long clients have to confirm the last that they are sent.
const FAREWELL: Duration = Duration::from_secs(1);

enum Sockets {
    Trunk(Host, Option<Box<Door>>),
    Branch(Box<Endpoint>, Outlet),
}

impl Sockets {
    fn with<T>(&mut self, work: impl FnOnce(&mut Wires<'_>) -> T) -> T {
        match self {
            Self::Trunk(host, door) => host
                .with_endpoint(|endpoint| work(&mut Wires { endpoint, door: door.as_deref_mut(), far_end })),
            Self::Branch(endpoint, _) => work(&mut Wires { endpoint, door: None, far_end }),
        }
    }
}

/// Its thread holds the lock on it at all times but during a room's turn.
struct Runner {
    number: u16,
    shard: Shard,
    sockets: Sockets,
    watch: Watch,
    origin: Instant,
    /// The room whose turn it is, and since when.
    turn: Option<(Arc<Handle>, Time)>,
}

impl Runner {
    fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    fn begin_round(&mut self, now: Time, is_stopping: bool) {
        if let Sockets::Trunk(host, _) = &mut self.sockets {
            host.receive();
        }
        self.sockets.with(|wires| {
            self.shard.receive(now, wires);
            is_stopping.then(|| self.shard.shut(wires));
        });
    }

    fn next_turn(&mut self, now: Time) -> Option<Box<Stage>> {
        let stage = self.sockets.with(|wires| self.shard.next_turn(now, wires.endpoint))?;
        self.turn = Some((stage.context.handle.clone(), now));
        Some(stage)
    }

    /// Returns when there is next work, unless some arrives.
    fn end_round(&mut self, hub: &Hub, now: Time) -> Instant {
        self.sockets.with(|wires| self.shard.hand_on(now, wires));
        let at = |time: Time| self.origin + (time.min(now + FAREWELL) - Time::ZERO);
        let wake = match &mut self.sockets {
            Sockets::Trunk(host, door) => {
                host.flush();
                door.iter_mut().for_each(|door| door.flush());
                door.iter().map(|door| door.next_wake()).fold(host.next_wake(), Instant::min)
            }
            Sockets::Branch(endpoint, outlet) => {
                match outlet.flush(endpoint, now) {
                    0 => {}
                    failures => hub.count("dropped", "send_error", failures),
                }
                at(endpoint.poll_deadline())
            }
        };
        let has_events = self.sockets.with(|wires| {
            self.shard.cross(wires.endpoint);
            wires.endpoint.has_event()
        });
        wake.min(at(if has_events { now } else { self.shard.deadline() }))
    }

    fn sleep(&mut self, hub: &Hub, begun: Time, wake: Instant) {
        let (now, next_round) = (Instant::now(), self.origin + (begun + ROUND - Time::ZERO));
        self.shard.meter.busy += now - (next_round - ROUND);
        // A call's answer should not wait, but play can.
        let is_playing = self.shard.meter.load.busy > BUSY && hub.0.owed.load(Ordering::Relaxed) == 0;
        if wake > now && (wake <= now + ROUND || is_playing && now < next_round) {
            thread::sleep(if wake <= now + ROUND { wake.max(next_round) } else { next_round } - now);
        } else if wake > now && hub.0.posts[usize::from(self.number)].doze() {
            drop(self.watch.wait(wake));
        }
    }
}

pub(super) struct Threads {
    hub: Hub,
    runners: Vec<Mutex<Option<Runner>>>,
    /// How many threads each has lost.
    lost: Vec<AtomicU64>,
    is_stopping: AtomicBool,
    is_deserted: AtomicBool,
    stopped_at: Mutex<Option<Instant>>,
}

impl Threads {
    pub(super) fn start(hub: &Hub, mut host: Host, mut door: Option<Door>) -> io::Result<Arc<Self>> {
        let (origin, mut watch) = (host.origin(), Watch::new()?);
        watch.add_host(&host, 0)?;
        door.iter_mut().try_for_each(|door| watch.add_door(door, 1))?;
        let branch = |_| {
            Ok((
                Sockets::Branch(host.with_endpoint(Endpoint::branch).into(), Outlet::of(&host)?),
                Watch::new()?,
            ))
        };
        let branches = (1..hub.0.posts.len()).map(branch).collect::<io::Result<Vec<_>>>()?;
        let all = [(Sockets::Trunk(host, door.map(Box::new)), watch)].into_iter().chain(branches);
        let runners = (0..).zip(all).map(|(number, (sockets, watch))| {
            hub.0.posts[usize::from(number)].waker.get_or_init(|| watch.waker());
            Mutex::new(Some(Runner {
                number,
                shard: Shard::new(hub, number),
                sockets,
                watch,
                origin,
                turn: None,
            }))
        });
        let threads = Arc::new(Self {
            hub: hub.clone(),
            runners: runners.collect(),
            lost: hub.0.posts.iter().map(|_| 0.into()).collect(),
            is_stopping: false.into(),
            is_deserted: false.into(),
            stopped_at: None.into(),
        });
        (0..threads.runners.len()).try_for_each(|number| threads.spawn(number))?;
        let watched = threads.clone();
        thread::Builder::new().name("watchdog".into()).spawn(move || watched.keep_watch())?;
        Ok(threads)
    }

    fn spawn(self: &Arc<Self>, number: usize) -> io::Result<()> {
        let threads = self.clone();
        thread::Builder::new().name(format!("shard {number}")).spawn(move || threads.run(number)).map(drop)
    }

    /// Returns when the server has stopped, or another thread has taken over.
    fn run(&self, number: usize) -> Option<()> {
        let (mut guard, lost) = (self.runners[number].lock(), self.lost[number].load(Ordering::SeqCst));
        let is_own = || self.lost[number].load(Ordering::SeqCst) == lost;
        loop {
            let (runner, is_stopping) = (guard.as_mut()?, self.is_stopping.load(Ordering::SeqCst));
            let begun = runner.now();
            runner.begin_round(begun, is_stopping);
            let mut now = runner.now();
            let end = now + ROUND;
            while let Some(mut stage) = guard.as_mut()?.next_turn(now) {
                drop(guard);
                stage.run(now);
                // Before the lock too, which its successor may never let go.
                let Some(again) = is_own().then(|| self.runners[number].lock()).filter(|_| is_own()) else {
                    self.hub.0.lost_threads.fetch_sub(1, Ordering::SeqCst);
                    return None;
                };
                guard = again;
                let runner = guard.as_mut()?;
                let took = runner.now() - now;
                runner.sockets.with(|wires| runner.shard.end_turn(stage, now, took, wires));
                (runner.turn, now) = (None, runner.now());
                if now >= end {
                    break;
                }
            }
            let runner = guard.as_mut()?;
            let wake = runner.end_round(&self.hub, now);
            if is_stopping && self.may_end(runner) {
                return guard.take().map(drop);
            }
            runner.sleep(&self.hub, begun, wake);
        }
    }

    /// The trunk knows of the branches' peers too, so it alone can tell that all have gone.
    fn may_end(&self, runner: &mut Runner) -> bool {
        if let Sockets::Trunk(host, door) = &mut runner.sockets
            && host.with_endpoint(|endpoint| {
                endpoint.peers().next().is_none() && endpoint.branch_paths().next().is_none()
            })
            && door.as_ref().is_none_or(|door| door.stats().open == 0)
        {
            self.is_deserted.store(true, Ordering::SeqCst);
            self.wake_all();
        }
        let is_over = self.stopped_at.lock().is_some_and(|at| at.elapsed() > FAREWELL);
        is_over || self.is_deserted.load(Ordering::SeqCst) && runner.shard.is_empty()
    }

    fn wake_all(&self) {
        self.hub.0.posts.iter().filter_map(|post| post.waker.get()).for_each(|waker| waker.wake_by_ref());
    }

    fn keep_watch(self: Arc<Self>) {
        let limit = Duration::from_millis(self.hub.settings().stuck_ms.into());
        // Counted in looks, so that a machine which has been frozen costs no room.
        let (step, mut seen) = (
            (limit / 8).min(Duration::from_millis(250)),
            vec![(Time::NEVER, Duration::ZERO); self.runners.len()],
        );
        while Arc::strong_count(&self) > 1
            && self.stopped_at.lock().is_none_or(|at| at.elapsed() < 2 * FAREWELL)
        {
            thread::sleep(step);
            for (number, (runner, seen)) in self.runners.iter().zip(&mut seen).enumerate() {
                let Some(mut guard) = runner.try_lock() else { continue };
                let Some((runner, (room, since))) =
                    guard.as_mut().and_then(|runner| runner.turn.clone().map(|turn| (runner, turn)))
                else {
                    continue;
                };
                *seen = (since, if seen.0 == since { seen.1 + step } else { step });
                if seen.1 >= limit {
                    tracing::error!(
                        room = room.id.0,
                        kind = room.kind.name,
                        shard = number,
                        "a room's turn has not returned; giving it up"
                    );
                    runner.shard.end_room(
                        room.id,
                        &Left::Failed(Failure::new(Code::INTERNAL, "the room has stopped answering")),
                    );
                    runner.turn = None;
                    self.hub.0.lost_threads.fetch_add(1, Ordering::SeqCst);
                    self.lost[number].fetch_add(1, Ordering::SeqCst);
                    self.hub.count("rooms_failed", "stuck", 1);
                    // If this fails the shard stands still, and the health check says so.
                    _ = self
                        .spawn(number)
                        .inspect_err(|error| tracing::error!(%error, "there is no thread for the shard"));
                }
            }
        }
    }

    /// Closes every session, and waits until the sockets are closed.
    pub(super) fn stop(&self) {
        *self.stopped_at.lock() = Some(Instant::now());
        self.is_stopping.store(true, Ordering::SeqCst);
        self.wake_all();
        let end = Instant::now() + 2 * FAREWELL;
        for runner in &self.runners {
            while runner.try_lock().is_none_or(|runner| runner.is_some()) && Instant::now() < end {
                thread::sleep(ROUND);
            }
        }
    }
}
