//! What a flood of handshakes on loopback does to the players who are connected already.

use std::collections::VecDeque;
use std::net::{SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use cpu_time::ThreadTime;
use tickwire::net::{Driver, Host, Options, generate_key};
use tickwire::transport::{Channel, Config, Endpoint, Event, PeerId, Reason, Trust};
use tickwire::wire::{Node, Path, Time, Transmit};

const TICK: Duration = Duration::from_micros(16_667);
const PATH: Path = Path::new([0; Path::ID_LEN]);
/// Four times the server's budget, and about all that the flooder has the time to make.
const TRUE_INITS_PER_SECOND: u64 = 2000;

#[derive(clap::Args)]
pub struct Flood {
    /// Handshakes a second
    #[arg(long, default_value_t = 50_000)]
    rate: u64,
    #[arg(long, default_value_t = 20)]
    players: usize,
    /// For each kind of flood
    #[arg(long, default_value_t = 20)]
    seconds: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Nothing,
    Junk,
    Hellos,
    FalseInits,
    TrueInits,
}

const KINDS: [(Kind, &str); 5] = [
    (Kind::Nothing, "none"),
    (Kind::Junk, "random bytes, half of them for a live connection"),
    (Kind::Hellos, "Hello alone"),
    (Kind::FalseInits, "Hello, then an Init with a good cookie and a false seal"),
    (Kind::TrueInits, "Hello, and 2,000 a second go on to a true Init"),
];

impl Flood {
    pub fn run(self) -> anyhow::Result<()> {
        println!(
            "| flood | a second | round trip p50 ms | p99 | bytes back for each sent | memory gained, first half | second | server CPU |"
        );
        println!("|---|--:|--:|--:|--:|--:|--:|--:|");
        KINDS.into_iter().try_for_each(|(kind, name)| self.measure(kind, name))
    }

    fn measure(&self, kind: Kind, name: &str) -> anyhow::Result<()> {
        let mut options = Options::default();
        options.driver = Driver::Polled;
        let server = Host::server("127.0.0.1:0", generate_key(), options.clone())?;
        let (address, span, is_over) =
            (server.local_addr(), Duration::from_secs(self.seconds), AtomicBool::new(false));
        thread::scope(|scope| {
            let serving = scope.spawn(|| echo(server, &is_over));
            let result = (|| {
                let mut players = Players::join(address, self.players, options)?;
                let flooder = scope.spawn(move || Flooder::new(address)?.run(kind, self.rate, span));
                let mut memory = vec![resident_kib()?];
                for _ in 0..2 {
                    players.play(span / 2)?;
                    memory.push(resident_kib()?);
                }
                let Flooder { count, sent, received, .. } = flooder.join().expect("it does not panic")?;
                players.trips.sort_unstable();
                let [p50, p99] =
                    [50, 99].map(|rank| players.trips[players.trips.len() * rank / 100].as_secs_f64() * 1e3);
                let (rate, gain) = (count / self.seconds, received as f64 / sent.max(1) as f64);
                let [first, second] = [0, 1].map(|half| memory[half + 1] - memory[half]);
                anyhow::Ok(format!("{rate} | {p50:.2} | {p99:.2} | {gain:.2} | {first} KiB | {second} KiB"))
            })();
            is_over.store(true, Ordering::Relaxed);
            let busy = serving.join().expect("it does not panic").div_duration_f64(span) * 100.0;
            result.map(|figures| println!("| {name} | {figures} | {busy:.0}% |"))
        })
    }
}

fn resident_kib() -> anyhow::Result<i64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let figure = status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok(figure.context("the system gives no VmRSS")?.parse()?)
}

/// Returns the CPU time that it took.
fn echo(mut server: Host, is_over: &AtomicBool) -> Duration {
    let start = ThreadTime::now();
    while !is_over.load(Ordering::Relaxed) {
        if let Some(Event::Message { peer, channel, data, .. }) = server.wait_event(TICK) {
            // The players notice what is missing.
            _ = server.send(peer, channel, &data);
        }
    }
    start.elapsed()
}

/// Each sends the time at 60 Hz, and notes how long its echo took. They share a socket.
struct Players {
    host: Host,
    peers: Vec<PeerId>,
    origin: Instant,
    trips: Vec<Duration>,
}

impl Players {
    fn join(server: SocketAddr, count: usize, options: Options) -> anyhow::Result<Self> {
        let (mut host, _) = Host::client(server, Trust::unpinned(), options)?;
        (1..count).try_for_each(|_| host.connect(server, Trust::unpinned()).map(drop))?;
        let joined = (0..count).map(|_| match host.wait_event(Duration::from_secs(5)) {
            Some(Event::Connected { peer, .. }) => Ok(peer),
            other => bail!("cannot join: {other:?}"),
        });
        let peers = joined.collect::<Result<_, _>>()?;
        // Filled at once, so that it is not taken for the server's growth.
        let mut trips = vec![Duration::MAX; 1 << 20];
        trips.clear();
        Ok(Self { host, peers, origin: Instant::now(), trips })
    }

    fn play(&mut self, span: Duration) -> anyhow::Result<()> {
        let (start, gap) = (Instant::now(), TICK / self.peers.len() as u32);
        for (turn, peer) in (1..=(span.as_nanos() / gap.as_nanos()) as u32).zip(self.peers.iter().cycle()) {
            self.host.send(*peer, Channel::Ordered(0), &self.origin.elapsed().as_nanos().to_le_bytes())?;
            self.host.flush();
            while let Some(event) = self.host.wait_event((gap * turn).saturating_sub(start.elapsed())) {
                let Event::Message { data, .. } = event else { bail!("a player was disturbed: {event:?}") };
                self.trips.push(
                    self.origin.elapsed()
                        - Duration::from_nanos_u128(u128::from_le_bytes(data[..].try_into()?)),
                );
            }
        }
        Ok(())
    }
}

struct Flooder {
    socket: UdpSocket,
    rng: fastrand::Rng,
    /// It makes the true Inits, and never hears the answers.
    client: Endpoint,
    dials: VecDeque<PeerId>,
    count: u64,
    sent: usize,
    received: usize,
}

impl Flooder {
    fn new(server: SocketAddr) -> anyhow::Result<Self> {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        socket.connect(server)?;
        socket.set_nonblocking(true)?;
        socket2::SockRef::from(&socket).set_recv_buffer_size(4 << 20)?;
        let client = Endpoint::client(Config::default(), [1; 32])?;
        Ok(Self {
            socket,
            rng: fastrand::Rng::with_seed(1),
            client,
            dials: VecDeque::new(),
            count: 0,
            sent: 0,
            received: 0,
        })
    }

    fn run(mut self, kind: Kind, rate: u64, span: Duration) -> anyhow::Result<Self> {
        let (start, mut buffer) = (Instant::now(), [0; Transmit::MAX_LEN]);
        while kind != Kind::Nothing && start.elapsed() < span {
            let due = (start.elapsed().as_micros() as u64 * rate / 1_000_000).min(self.count + 200);
            while self.count < due {
                self.count += 1;
                self.start_one(kind, rate)?;
            }
            while let Ok(len) = self.socket.recv(&mut buffer) {
                self.received += len;
                self.follow_up(kind, &mut buffer[..len]);
            }
            thread::sleep(Duration::from_micros(200));
        }
        Ok(self)
    }

    fn send(&mut self, datagram: &[u8]) {
        self.sent += self.socket.send(datagram).unwrap_or(0);
    }

    fn send_handshake(&mut self, parts: &[&[u8]]) {
        let mut packet = parts.concat();
        packet.extend(crc32fast::hash(&packet).to_le_bytes());
        self.send(&packet);
    }

    fn send_for_client(&mut self) {
        let mut buffer = [0; Transmit::MAX_LEN];
        while let Some(Transmit { len, .. }) = self.client.poll_transmit(Time::ZERO, &mut buffer) {
            self.send(&buffer[..len]);
        }
    }

    fn start_one(&mut self, kind: Kind, rate: u64) -> anyhow::Result<()> {
        if kind == Kind::Junk {
            let mut junk = vec![0; self.rng.usize(20..1200)];
            self.rng.fill(&mut junk);
            if self.rng.bool() {
                junk[..2].copy_from_slice(&[0x82, 0]);
            }
            self.send(&junk);
        } else if kind == Kind::TrueInits && self.count.is_multiple_of((rate / TRUE_INITS_PER_SECOND).max(1))
        {
            self.dials.push_back(self.client.connect_by(PATH, Trust::unpinned())?);
            self.send_for_client();
        } else {
            let attempt = self.rng.u64(..).to_le_bytes();
            self.send_handshake(&[&[0x41], &attempt, &[1, 1], &[0; 177]]);
        }
        Ok(())
    }

    fn follow_up(&mut self, kind: Kind, answer: &mut [u8]) {
        if answer[0] == 0x42 && kind == Kind::FalseInits {
            self.send_handshake(&[&[0x43], &answer[1..9], &[1, 1, 1, 0], &answer[10..30], &[9; 80]]);
        } else if answer[0] == 0x42 && kind == Kind::TrueInits {
            self.client.handle_datagram(Time::ZERO, PATH, answer);
            if self.client.poll_deadline() == Time::ZERO {
                self.send_for_client();
                self.dials
                    .pop_front()
                    .into_iter()
                    .for_each(|peer| self.client.close_now(peer, Reason::Finished));
                while self.client.poll_event().is_some() {}
            }
        }
    }
}
