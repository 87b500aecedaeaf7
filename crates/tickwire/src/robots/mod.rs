//! Load tests: many [`Robot`]s on one thread, over real sockets.
//!
//! ```no_run
//! use tickwire::client::{Client, Event, protocol::Ping};
//! use tickwire::robots::Fleet;
//! use tickwire::wire::Time;
//!
//! let mut fleet = Fleet::new("127.0.0.1:7777", 500);
//! let robot = |_: Time, events: &[Event], client: &mut Client| {
//!     if events.iter().any(|event| matches!(event, Event::Welcomed(_) | Event::Answered { .. })) {
//!         client.call(&Ping);
//!     }
//! };
//! println!("{}", fleet.run(|_| robot, |_| true)?);
//! # Ok::<(), tickwire::net::HostError>(())
//! ```

mod report;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::{Duration, Instant};

pub use self::report::{Latency, Report};
use crate::client::protocol::transport_config;
use crate::client::{self, Client, Event, Robot};
use crate::link::LinkSpec;
use crate::net::{self, Driver, Host, HostError, Watch};
use crate::transport::{PeerId, Trust};
use crate::wire::Time;

const PROGRESS_EVERY: Duration = Duration::from_millis(250);
/// A server does 500 handshakes a second, so a crowd must be patient.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);
/// How long the robots' goodbyes may take.
const FAREWELL: Duration = Duration::from_secs(2);

/// A load test's settings.
#[non_exhaustive]
pub struct Fleet {
    /// The server, on any carriers.
    pub addresses: String,
    /// How many robots.
    pub count: usize,
    /// The span over which they start. Default: 400 a second.
    pub ramp: Duration,
    /// How long they go on after that. Default 10 s.
    pub span: Duration,
    /// How many frames each runs in a second. Default 60.
    pub frames_per_second: u32,
    /// How many share a UDP socket, and so a link. Default 20.
    pub per_socket: usize,
    /// A bad network in front of each socket.
    pub link: Option<LinkSpec>,
    /// Of those networks.
    pub seed: u64,
    /// Each robot's client's.
    pub options: client::Options,
    /// Each robot's token or pinned key, by its number. It is asked as the robot starts. Default: any server will do.
    pub trust: Box<dyn FnMut(usize) -> Trust>,
}

struct Member<R> {
    client: Client,
    robot: R,
    events: Vec<Event>,
    bytes: [u64; 2],
}

/// The robots of one socket.
struct Crew<R> {
    host: Host,
    members: BTreeMap<PeerId, Member<R>>,
    next_frame: Instant,
    /// Its entry among the wakes, if it has one.
    wake: Option<Instant>,
}

impl<R: Robot> Crew<R> {
    fn serve(&mut self, origin: Instant, frame: Duration, report: &mut Report) {
        let (instant, now) = (Instant::now(), Time::ZERO + origin.elapsed());
        self.host.receive();
        let is_frame = instant >= self.next_frame;
        if is_frame {
            self.next_frame = (self.next_frame + frame).max(instant);
        }
        self.host.with_endpoint(|endpoint| {
            while let Some(event) = endpoint.poll_event() {
                // One that has rejoined a cluster is still listed under its first peer.
                let first = Some(event.peer()).filter(|peer| self.members.contains_key(peer));
                let first = first.or_else(|| {
                    Some(*self.members.iter().find(|(_, it)| it.client.has_peer(event.peer()))?.0)
                });
                let Some(Member { client, events, .. }) = first.and_then(|peer| self.members.get_mut(&peer))
                else {
                    continue;
                };
                client.handle_event(now, event);
                // Its hello, or its goodbye, need not wait for a frame.
                client.update(now, endpoint);
                events.extend(std::iter::from_fn(|| client.poll_event()));
            }
            for Member { client, robot, events, bytes } in self.members.values_mut().filter(|_| is_frame) {
                events.extend(std::iter::from_fn(|| client.poll_event()));
                events.iter().for_each(|event| report.note(event, client));
                robot.frame(now, events, client);
                events.clear();
                client.update(now, endpoint);
                endpoint
                    .stats(client.peer())
                    .inspect(|stats| *bytes = [stats.bytes_sent, stats.bytes_received]);
            }
        });
        self.host.flush();
    }
}

impl Fleet {
    /// So many robots for the server at these addresses.
    pub fn new(addresses: impl ToString, count: usize) -> Self {
        Self {
            addresses: addresses.to_string(),
            count,
            ramp: Duration::from_micros(2500).saturating_mul(count.try_into().unwrap_or(u32::MAX)),
            span: Duration::from_secs(10),
            frames_per_second: 60,
            per_socket: 20,
            link: None,
            seed: 1,
            options: client::Options::default(),
            trust: Box::new(|_| Trust::unpinned()),
        }
    }

    fn host(&self, number: usize) -> Result<Host, HostError> {
        let mut options = net::Options::default();
        (options.driver, options.transport, options.link) =
            (Driver::Polled, transport_config(), self.link.clone());
        (options.transport.connect_timeout, options.link_seed) =
            (CONNECT_TIMEOUT, self.seed.wrapping_add(number as u64));
        Host::unconnected(options)
    }

    /// Runs the robots that `robot` makes, by their numbers. `progress` sees the figures four times a second, and ends the test with `false`.
    pub fn run<R: Robot>(
        &mut self,
        mut robot: impl FnMut(usize) -> R,
        mut progress: impl FnMut(&Report) -> bool,
    ) -> Result<Report, HostError> {
        let (origin, frame) = (Instant::now(), Duration::from_secs(1) / self.frames_per_second.max(1));
        let (mut watch, mut crews, mut wakes) =
            (Watch::new()?, Vec::<Crew<R>>::new(), BinaryHeap::<Reverse<(Instant, usize)>>::new());
        let (mut report, mut next_progress, mut ready) = (Report::default(), origin, Vec::new());
        let (count, ramp, end) = (self.count, self.ramp, self.ramp.saturating_add(self.span));
        let start_of =
            |number: usize| (number < count).then(|| origin + ramp.mul_f64(number as f64 / count as f64));
        loop {
            let now = Instant::now();
            while start_of(report.started).is_some_and(|start| start <= now) && now.elapsed() < frame {
                let number = report.started / self.per_socket.max(1);
                if number == crews.len() {
                    // Frames are spread, as those of real players are.
                    let (host, next_frame) =
                        (self.host(number)?, now + frame.mul_f64((number as f64 * 0.618).fract()));
                    watch.add_host(&host, number)?;
                    crews.push(Crew { host, members: BTreeMap::new(), next_frame, wake: None });
                }
                let peer = crews[number].host.connect(&self.addresses, (self.trust)(report.started))?;
                let (client, robot) = (Client::new(peer, self.options.clone()), robot(report.started));
                crews[number]
                    .members
                    .insert(peer, Member { client, robot, events: Vec::new(), bytes: [0; 2] });
                report.started += 1;
                ready.push(number);
            }
            while let Some(&Reverse((wake, number))) = wakes.peek().filter(|Reverse((wake, _))| *wake <= now)
            {
                wakes.pop();
                ready.extend(crews[number].wake.take_if(|own| *own == wake).map(|_| number));
            }
            for number in ready.drain(..) {
                let crew = &mut crews[number];
                crew.serve(origin, frame, &mut report);
                let wake = crew.host.next_wake().min(crew.next_frame);
                wakes.extend((crew.wake.replace(wake) != Some(wake)).then_some(Reverse((wake, number))));
            }
            if now >= next_progress || now - origin >= end {
                next_progress = now + PROGRESS_EVERY;
                report.count(
                    now - origin,
                    crews.iter().flat_map(|crew| crew.members.values()).map(|it| (&it.client, it.bytes)),
                );
                if !progress(&report) || now - origin >= end {
                    break;
                }
            }
            let wake =
                wakes.peek().map(|Reverse((wake, _))| *wake).into_iter().chain(start_of(report.started));
            ready.extend(watch.wait(wake.fold(next_progress, Instant::min)));
        }
        report.finish();
        say_goodbye(crews.into_iter().map(|crew| crew.host).collect());
        Ok(report)
    }
}

/// Until the server has heard, so that it holds no sessions for robots that are gone.
fn say_goodbye(mut hosts: Vec<Host>) {
    let end = Instant::now() + FAREWELL;
    for host in &mut hosts {
        host.with_endpoint(|it| {
            Vec::from_iter(it.peers())
                .into_iter()
                .for_each(|peer| it.close_now(peer, crate::transport::Reason::Finished))
        });
        host.flush();
    }
    while !hosts.is_empty() && Instant::now() < end {
        std::thread::sleep(Duration::from_millis(5));
        hosts.retain_mut(|host| {
            while host.poll_event().is_some() {}
            host.with_endpoint(|endpoint| endpoint.peers().next().is_some())
        });
    }
}

impl std::fmt::Debug for Fleet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fleet")
            .field("addresses", &self.addresses)
            .field("count", &self.count)
            .finish_non_exhaustive()
    }
}
