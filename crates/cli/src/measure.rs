use std::collections::VecDeque;

use anyhow::{Context, ensure};
use clap::Args;
use serde_json::{Map, json};
use tickwire::snapshot::recording::Recording;
use tickwire::snapshot::{Costs, Replica, View};
use tickwire::wire::{IP_UDP_LEN, Tick};

use crate::plain_delta;
use crate::report::{Report, kbit, rounded};
use crate::source::Source;
use crate::terminal::{interrupted, progress};

/// What a new connection takes in one packet.
const MESSAGE_LEN: usize = 1024;
/// IP, UDP, the transport's header and tag, and a message's frame.
const HEADERS_LEN: usize = IP_UDP_LEN + 19 + 3;

/// Show what a recording would cost to stream, field by field, on a link that loses nothing
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire measure samples/chase.csv --tick-rate 30 --ack-delay 6")]
pub(crate) struct Measure {
    #[command(flatten)]
    source: Source,
    /// How many ticks pass before the server knows that a snapshot has arrived
    #[arg(long, value_name = "TICKS", default_value_t = 6, value_parser = clap::value_parser!(u64).range(1..=1024))]
    ack_delay: u64,
}

impl Measure {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let recording = self.source.open()?;
        let costs = self.stream(&recording)?;
        Ok(self.report(&recording, &costs))
    }

    /// Plays it to one viewer from a cold start, and checks all that the viewer decodes.
    fn stream(&self, recording: &Recording) -> anyhow::Result<Costs> {
        let (first, last) = (recording.first_tick(), recording.last_tick());
        let mut world = recording.publisher(self.source.tick_rate)?;
        let (viewer, mut replica) = (world.add_viewer(View::All), Replica::untyped(&world.description())?);
        world.count_costs();
        let (bar, mut unconfirmed, mut sent) =
            (progress(Some(last.0 - first.0 + 1), "ticks"), VecDeque::new(), 0);
        for tick in (first.0..=last.0).map(Tick) {
            ensure!(!interrupted(), "stopped by a signal");
            while let Some((_, number)) = unconfirmed.pop_front_if(|(due, _)| *due <= tick.0) {
                world.confirm(viewer, number);
            }
            recording.commit_to(&mut world, tick)?;
            let mut failure = None;
            world.publish(viewer, usize::MAX, MESSAGE_LEN, |message| {
                failure = failure.take().or(replica.apply(message).err());
                sent += 1;
                unconfirmed.push_back((tick.0 + self.ack_delay, sent));
                Some(sent)
            });
            failure.map_or(Ok(()), Err).with_context(|| format!("tick {tick} does not decode"))?;
            let held = replica.entities().map(|entity| (entity.id, entity.values));
            ensure!(held.eq(recording.at(tick)), "tick {tick} decodes to other values than the file's");
            ensure!(replica.faults() == 0, "tick {tick} does not match its hash");
            bar.inc(1);
        }
        Ok(world.costs().expect("they are counted").clone())
    }

    /// Mean bytes a tick at four bytes a field, and as plain differences once there is a tick to differ from.
    fn yardsticks(&self, recording: &Recording) -> [f64; 2] {
        let (first, last, mut bytes) = (recording.first_tick().0, recording.last_tick().0, Vec::new());
        let rows: usize = (first..=last).map(|tick| recording.at(Tick(tick)).len()).sum();
        let deltas = (first + self.ack_delay..=last).map(|tick| {
            bytes.clear();
            plain_delta::encode(recording, Tick(tick - self.ack_delay), Tick(tick), &mut bytes);
            bytes.len()
        });
        let (ticks, width) = (last - first + 1, recording.columns().fields().len());
        [
            (4 * rows * width) as f64 / ticks as f64,
            deltas.sum::<usize>() as f64 / ticks.saturating_sub(self.ack_delay) as f64,
        ]
    }

    fn report(&self, recording: &Recording, costs: &Costs) -> Report {
        let ticks = recording.last_tick().0 - recording.first_tick().0 + 1;
        let per_tick = |amount: f64| rounded(amount / ticks as f64);
        let (bytes, [raw, delta]) = (per_tick(costs.bytes as f64), self.yardsticks(recording).map(rounded));
        let wire_rate = (costs.bytes + costs.messages * HEADERS_LEN as u64) as f64
            / self.source.tick_rate.duration_of(ticks).as_secs_f64();
        let (kbit, gigabytes) = (kbit(wire_rate, 1.0), rounded(wire_rate * 3600.0 * 1e3 / 1e9));

        let fields = costs.field_bits.iter().map(|(name, bits)| (name.clone(), per_tick(*bits).into()));
        let [ids, models, frames] =
            [costs.id_bits, 8.0 * costs.model_bytes as f64, costs.frame_bits()].map(per_tick);
        let beside = if delta.is_nan() {
            format!("raw {raw:.1}")
        } else {
            format!("raw {raw:.1}, plain delta {delta:.1}")
        };
        let text = format!(
            "{costs}\n{bytes:.1} bytes a tick over {ticks} ticks ({beside})\n{kbit:.1} kbit/s with headers, {gigabytes:.1} GB for a thousand player-hours"
        );
        let json = json!({
            "ticks": ticks, "bytes_per_tick": bytes, "raw_bytes_per_tick": raw, "delta_bytes_per_tick": delta,
            "kbit_per_second": kbit, "gigabytes_per_thousand_player_hours": gigabytes,
            "bits_per_tick": {
                "fields": fields.collect::<Map<_, _>>(),
                "ids": ids, "models": models, "frames": frames,
            },
        });
        Report { text, json, failure: None }
    }
}
