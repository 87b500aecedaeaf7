//! The most that one core serves in one world.

use std::time::Duration;

use tickwire::authority::{PeerStats, Replicated, Server, ServerOptions, Sight};
use tickwire::snapshot::Priority;
use tickwire::sync::{Outcome, Seat};
use tickwire::wire::TickRate;

use crate::hall::{Hall, House, Mind};
use crate::plains::{self, Plains};

fn stats<G: Replicated>(house: &House<G>) -> Vec<PeerStats> {
    house.peers.iter().filter_map(|peer| house.server.stats((*peer)?)).collect()
}

/// Prints the CPU of some ticks, and what changed from `before` them to `after`.
fn report(mut times: Vec<Duration>, before: &[PeerStats], after: &[PeerStats]) {
    let count = times.len();
    times.sort_unstable();
    let ms = |time: Duration| time.as_secs_f64() * 1000.0;
    let (mean, p99) = (ms(times.iter().sum()) / count as f64, ms(times[(times.len() - 1) * 99 / 100]));
    let gains = |figure: fn(&PeerStats) -> u64| {
        Vec::from_iter(after.iter().zip(before).map(|(new, old)| (figure(new) - figure(old)) as f64))
    };
    let (bytes, [ticks, starved]) = (
        gains(|it| it.payload_bytes),
        [gains(|it| it.ticks), gains(|it| it.starved_inputs)].map(|it| it.iter().sum::<f64>()),
    );
    println!(
        "| | |\n|---|--:|\n| ms a tick, mean and p99 | {mean:.2}, {p99:.2} |\n| ticks a second on one core | {:.1} |",
        1000.0 / mean
    );
    let [mean, most] =
        [bytes.iter().sum::<f64>() / bytes.len() as f64, bytes.iter().copied().fold(0.0, f64::max)]
            .map(|it| it / count as f64);
    println!("| payload bytes a tick, for the mean client and the largest | {mean:.1}, {most:.1} |");
    println!("| inputs that missed their tick | {starved} of {ticks} |");
}

#[derive(clap::Args)]
pub struct Shooter {
    #[arg(long, default_value_t = 128)]
    players: usize,
    #[arg(long, default_value_t = 10)]
    seconds: u64,
    /// How often the world is sent
    #[arg(long, default_value = "128")]
    send_rate: TickRate,
}

impl Shooter {
    pub fn run(self) -> anyhow::Result<()> {
        let mut options = ServerOptions::default();
        options.send_rate = Some(self.send_rate);
        let server = || Server::<shooter::Shooter, _>::new(shooter::header(self.players), options.clone());
        let (mut hall, mut hits) = (Hall::new(server()?, self.players, true)?, [0; 2]);
        let (mut bots, mut before) =
            (Vec::from_iter((0..self.players as u64).map(shooter::Bot::new)), Vec::new());
        for tick in (0..(3 + self.seconds) * 128).rev() {
            hall.tick(|seat, client| {
                let Some(client) = client else { return Default::default() };
                for effect in client.effects().iter().filter(|effect| effect.value.by == seat) {
                    hits[0] += u32::from(effect.outcome == Outcome::Predicted);
                    hits[1] += u32::from(effect.outcome == Outcome::Cancelled);
                }
                bots[seat.index()].play(seat, client.scene())
            })?;
            if tick == self.seconds * 128 {
                before = stats(&hall.house);
            }
        }
        // So many real clients on its core empty the server's cache. It is timed alone, on the datagrams that they sent.
        let (mut house, mut times) = (House::new(server()?)?, Vec::new());
        for (is_open, mut bytes, mut datagrams) in hall.arrivals.take().unwrap_or_default() {
            is_open.then(|| house.open()).transpose()?;
            times.push(house.tick(&mut bytes, &mut datagrams)?);
        }
        anyhow::ensure!(stats(&house) == stats(&hall.house), "the second run was not the same as the first");
        report(times.split_off(times.len() - self.seconds as usize * 128), &before, &stats(&house));
        println!("| hits on a shooter's screen, and those that were denied | {}, {} |", hits[0], hits[1]);
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct World {
    #[arg(long, default_value_t = 1000)]
    players: usize,
    #[arg(long, default_value_t = 20_000)]
    movers: u32,
    /// In metres
    #[arg(long, default_value_t = 4000)]
    side: u32,
    /// Payload bytes a second for each player [default: what the link takes]
    #[arg(long)]
    budget: Option<usize>,
    /// How often the world is sent
    #[arg(long, default_value = "30")]
    send_rate: TickRate,
    /// As many again come first, and are not counted
    #[arg(long, default_value_t = 150)]
    ticks: u64,
}

impl World {
    pub fn run(self) -> anyhow::Result<()> {
        let mut options = ServerOptions::default();
        options.send_rate = Some(self.send_rate);
        options.sight = Some(Sight::new(&[(30.0, Priority::new(100)), (100.0, Priority::new(25).every(3))]));
        let server = Server::<Plains, _>::new(plains::header(self.players, self.movers, self.side), options)?;
        let mut hall = Hall::new(server, 4, false)?;
        hall.house.budget = self.budget.map_or(usize::MAX, |bytes| bytes / 30);
        let run = |hall: &mut Hall<Plains>| {
            let tick = |_| {
                let tick = hall.house.server.tick().0;
                hall.tick(|Seat(seat), _| {
                    fastrand::Rng::with_seed(((tick + u64::from(seat)) / 30) << 16 | u64::from(seat)).u8(..)
                })
            };
            (0..self.ticks).map(tick).collect::<Result<Vec<_>, _>>().map(|times| (times, stats(&hall.house)))
        };
        let ((_, before), (times, after)) = (run(&mut hall)?, run(&mut hall)?);
        report(times, &before, &after);
        let replicas = hall
            .guests
            .iter()
            .filter_map(|guest| if let Mind::Real(client) = &guest.mind { Some(client) } else { None });
        let ages = replicas.flat_map(|client| {
            client
                .replica()
                .into_iter()
                .flat_map(|it| it.entities())
                .map(|it| client.stats().answered.back(it.exact_at.0).0)
        });
        let ages = Vec::from_iter(ages);
        println!("| entities that each of four real clients holds | {} |", ages.len() / 4);
        println!("| the stalest of them, in ticks | {} |", ages.iter().max().unwrap_or(&0));
        Ok(())
    }
}
