//! Ten players in timed lockstep at 30 Hz. The relay and the sessions are ours in every row; only the carrier differs.

use std::time::Duration;

use tickwire::link::LinkSpec;
use tickwire::sync::{
    Event, Game, Header, Inputs, Options, Pacing, Relay, Sealing, Seat, Session, Simulation,
};
use tickwire::sync::{Outcome, RelayEvent};
use tickwire::transport::Repair;
use tickwire::wire::{DecodeError, Tick, TickRate, Time, Wire};

use super::{Script, Scripts};
use crate::arena::{Arena, parallel, quantile_ms};
use crate::contenders::{Make, fec, kcp, tickwire as ours};

const PLAYERS: usize = 10;
const TICK_US: u64 = 33_333;
/// A longer wait between two ticks is a stall.
const STALL_US: u64 = TICK_US * 3 / 2;
const CARRIERS: [(&str, Make); 5] = [
    ("tickwire", |_| ours::pair(Repair::Lean)),
    ("KCP", |_| kcp::pair(1)),
    ("KCP, FEC 10+3", |_| fec::pair(kcp::pair(2), 10, 3)),
    ("KCP, FEC 3+2", |_| fec::pair(kcp::pair(2), 3, 2)),
    ("KCP, FEC 2+2", |_| fec::pair(kcp::pair(2), 2, 2)),
];

#[derive(clap::Args)]
pub struct Lockstep {
    #[command(flatten)]
    scripts: Scripts,
    #[arg(long, default_value_t = 30)]
    minutes: u64,
    #[arg(long, default_value = "4g")]
    link: LinkSpec,
}

/// A stick and buttons are held. A command is the millisecond at which it was given, and comes back as an effect.
#[derive(Wire, Clone)]
struct Probe {
    ticks: u64,
}

impl Simulation for Probe {
    type Input = u32;
    type Command = u32;
    type Effect = (Seat, u32);

    fn start(_: &Header) -> Result<Self, DecodeError> {
        Ok(Self { ticks: 0 })
    }

    fn step(&mut self, _: Tick, inputs: &Inputs<u32, u32>, effects: &mut Vec<(Seat, u32)>) {
        self.ticks += 1;
        effects.extend(inputs.commands().map(|(seat, given_ms)| (seat, *given_ms)));
    }
}

#[derive(Default)]
struct Tally {
    stalls: u64,
    stalled_us: u64,
    delays_us: Vec<u64>,
    /// Up and down.
    bytes: [u64; 2],
}

struct Player {
    arena: Arena,
    game: Game<Probe, ()>,
    /// Its latest tick, and when that ran.
    ran: (u64, Time),
    random: fastrand::Rng,
}

impl Player {
    fn poll(&mut self, seat: Seat, scripts: &[Script], tally: &mut Tally) {
        let (game, now) = (&mut self.game, self.arena.now);
        self.arena.read(0, &mut |message| game.session.handle_message(now, (), message));
        // Each has one side of one recording, from a place of its own, and reads it 30 times a second.
        let script = &scripts[seat.index() / 2 % scripts.len()];
        let frame = (now.as_micros() + 3331 * u64::from(seat.0)) / TICK_US * 2 + 1500 * u64::from(seat.0);
        let pad = script[frame as usize % script.len()][seat.index() % 2];
        let ([x, y], [low, high]) = (pad.stick.map(i8::cast_unsigned), pad.buttons.to_le_bytes());
        game.set_input(&u32::from_le_bytes([x, y, low, high])).unwrap();
        if self.ran.0 > 0 && self.random.u32(..1000) == 0 {
            game.command(&((now.as_micros() / 1000) as u32)).unwrap();
        }
        game.update(|| now).unwrap();
        while let Some(message) = game.session.poll_message() {
            assert!(self.arena.ends[0].send_on(now, message.channel, message.bytes));
        }
        self.arena.write(0);
        while let Some(event) = game.session.poll_event() {
            assert!(!matches!(event, Event::Closed(_)), "{event:?}");
        }
        let own = game.effects().iter().filter(|it| it.outcome == Outcome::Confirmed && it.value.0 == seat);
        tally.delays_us.extend(own.map(|effect| now.as_micros() - 1000 * u64::from(effect.value.1)));
        let ticks = game.world().map_or(0, |probe| probe.ticks);
        if ticks > self.ran.0 {
            let (before, at) = std::mem::replace(&mut self.ran, (ticks, now));
            if before > 0 && now.micros_since(at) > STALL_US {
                tally.stalls += 1;
                tally.stalled_us += now.micros_since(at) - TICK_US;
            }
        }
    }
}

impl Lockstep {
    fn play(&self, scripts: &[Script], carrier: usize, pacing: Pacing) -> Tally {
        let mut header = Header::new(duel::build(), 1, TickRate::new(30, 1).unwrap(), PLAYERS);
        header.rules.sealing = Sealing::Timed { wait: Duration::ZERO };
        let (mut relay, mut options, mut tally) =
            (Relay::new(header).unwrap(), Options::from(pacing), Tally::default());
        // Repeating inputs over KCP would only add to its bytes.
        options.carrier_loses = carrier == 0;
        let mut players = Vec::from_iter((0..PLAYERS as u8).map(|seat| {
            relay.admit_player(seat, &[Seat(seat.into())]).unwrap();
            Player {
                arena: Arena::new(CARRIERS[carrier].1(0), &self.link, 1 + u64::from(seat)),
                game: Game::new(Session::join((), duel::build(), options.clone())),
                ran: (0, Time::ZERO),
                random: fastrand::Rng::with_seed(seat.into()),
            }
        }));
        let mut now = players.iter().map(|player| player.arena.now).max().unwrap();
        while relay.open_tick().0 < self.minutes * 60 * 30 {
            now = now.plus_micros(1000);
            for (seat, player) in (0..).zip(&mut players) {
                player.arena.now = now;
                player.poll(Seat(seat.into()), scripts, &mut tally);
                player.arena.read(1, &mut |message| relay.handle_message(now, seat, message));
            }
            relay.update(now);
            while let Some(message) = relay.poll_message() {
                let end = &mut players[usize::from(message.to)].arena.ends[1];
                assert!(end.send_on(now, message.channel, message.bytes));
            }
            players.iter_mut().for_each(|player| player.arena.write(1));
            while let Some(event) = relay.poll_event() {
                assert!(!matches!(event, RelayEvent::Desync(..) | RelayEvent::Refused(..)), "{event:?}");
            }
        }
        tally.bytes = [0, 1].map(|side| players.iter().map(|it| it.arena.pipes[side].stats().bytes).sum());
        tally.delays_us.sort_unstable();
        tally
    }

    pub fn run(self) -> anyhow::Result<()> {
        let scripts = self.scripts.read()?;
        println!(
            "| buffer | library | stalls | stalled, s | input to step, ms: median | p99 | p99.9 | MB up | MB down |"
        );
        println!("|---|---|--:|--:|--:|--:|--:|--:|--:|");
        for (buffer, pacing) in
            [("100 ms", Pacing::Buffered(Duration::from_millis(100))), ("none", Pacing::Immediate)]
        {
            let tallies =
                parallel(&Vec::from_iter(0..CARRIERS.len()), |carrier| self.play(&scripts, *carrier, pacing));
            for ((name, _), tally) in CARRIERS.iter().zip(tallies) {
                let each = |total: u64| total as f64 / PLAYERS as f64;
                let [median, p99, p999] =
                    [0.5, 0.99, 0.999].map(|share| quantile_ms(&tally.delays_us, share));
                println!(
                    "| {buffer} | {name} | {:.1} | {:.2} | {median:.0} | {p99:.0} | {p999:.0} | {:.1} | {:.1} |",
                    each(tally.stalls),
                    each(tally.stalled_us) / 1e6,
                    each(tally.bytes[0]) / 1e6,
                    each(tally.bytes[1]) / 1e6,
                );
            }
        }
        Ok(())
    }
}
