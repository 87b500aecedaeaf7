//! The bytes and the encoder's CPU for real recordings, beside a plain delta and that delta under zstd.

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::Context;
use cpu_time::ThreadTime;
use tickwire::snapshot::Publisher;
use tickwire::snapshot::recording::Recording;
use tickwire::wire::{Column, Columns, EntityId, Tick, TickRate};
use zstd::zstd_safe::CParameter;

use crate::plain_delta;

const ACK_DELAY: u64 = 6;
/// The start of each kind's file names, and its tick rate. Dense Rocket League has a rate of its own.
const KINDS: [(&str, &str); 4] = [("rl", "30"), ("melee", "60"), ("hl2dm", "16.7"), ("nfl", "10")];

#[derive(clap::Args)]
pub struct Snapshots {
    /// A folder of recordings whose names start with rl, melee, hl2dm or nfl
    folder: PathBuf,
}

/// One viewer whose receipts come `ACK_DELAY` ticks late.
struct Stream {
    world: Publisher,
    viewer: tickwire::snapshot::ViewerId,
    unconfirmed: VecDeque<(u64, u64)>,
    sent: u64,
    bytes: usize,
}

impl Stream {
    fn new(columns: Columns, rate: TickRate) -> Self {
        let mut world = Publisher::new(columns, rate);
        Self { viewer: world.add_viewer(), world, unconfirmed: VecDeque::new(), sent: 0, bytes: 0 }
    }

    fn publish(&mut self, tick: u64) {
        while let Some((_, number)) = self.unconfirmed.pop_front_if(|(due, _)| *due <= tick) {
            self.world.confirm(self.viewer, number);
        }
        self.world.publish(self.viewer, usize::MAX, 1024, |message| {
            (self.sent, self.bytes) = (self.sent + 1, self.bytes + message.len());
            self.unconfirmed.push_back((tick + ACK_DELAY, self.sent));
            Some(self.sent)
        });
    }
}

/// The mean bytes and the best mean microseconds of a tick, over five runs.
fn per_tick(ticks: u64, mut run: impl FnMut() -> usize) -> (f64, f64) {
    let timed = |_| {
        let start = ThreadTime::now();
        (run() as f64 / ticks as f64, start.elapsed().as_secs_f64() * 1e6 / ticks as f64)
    };
    (0..5).map(timed).min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are five")
}

fn each_delta(recording: &Recording, mut take: impl FnMut(&[u8]) -> usize) -> usize {
    let mut bytes = Vec::new();
    let lens = (ACK_DELAY..=recording.last_tick().0).map(|tick| {
        bytes.clear();
        plain_delta::encode(recording, Tick(tick - ACK_DELAY), Tick(tick), &mut bytes);
        take(&bytes)
    });
    lens.sum()
}

/// Each packet alone, in a frame with no extras. Its four bytes of magic are not counted.
fn with_zstd(recording: &Recording, level: i32, dictionary: &[u8]) -> anyhow::Result<impl FnMut() -> usize> {
    let (mut packer, mut out) =
        (zstd::bulk::Compressor::with_dictionary(level, dictionary)?, Vec::with_capacity(1 << 16));
    packer.set_parameter(CParameter::ContentSizeFlag(false))?;
    packer.set_parameter(CParameter::DictIdFlag(false))?;
    Ok(move || {
        each_delta(recording, |delta| packer.compress_to_buffer(delta, &mut out).expect("it fits") - 4)
    })
}

impl Snapshots {
    pub fn run(self) -> anyhow::Result<()> {
        let mut files = std::fs::read_dir(&self.folder)?
            .map(|entry| Ok(entry?.path()))
            .collect::<anyhow::Result<Vec<_>>>()?;
        files.sort();
        println!(
            "| recording | raw | plain delta | with zstd 19 | tickwire | us, delta and zstd 3 | us, tickwire |\n|---|--:|--:|--:|--:|--:|--:|"
        );
        for (kind, rate) in KINDS {
            let named =
                files.iter().filter_map(|file| Some((file.file_name()?.to_str()?.split('.').next()?, file)));
            let open =
                |(name, file)| anyhow::Ok((name, Recording::open(file, None).context(String::from(name))?));
            let recordings = named
                .filter(|(name, _)| name.starts_with(kind))
                .map(open)
                .collect::<Result<Vec<(&str, _)>, _>>()?;
            for (name, recording) in &recordings {
                let mut samples = Vec::new();
                for (_, other) in recordings.iter().filter(|(other, _)| other != name) {
                    each_delta(other, |delta| (samples.push(delta.to_vec()), 0).1);
                }
                let rate = if name.ends_with("dense") { "22" } else { rate };
                row(name, recording, rate.parse()?, &zstd::dict::from_samples(&samples, 32 << 10)?)?;
            }
        }
        scaling()
    }
}

fn row(name: &str, recording: &Recording, rate: TickRate, dictionary: &[u8]) -> anyhow::Result<()> {
    let ticks = recording.last_tick().0 + 1;
    let rows: usize = (0..ticks).map(|tick| recording.at(Tick(tick)).len()).sum();
    let raw = (4 * rows * recording.schema().fields().len()) as f64 / ticks as f64;
    let [delta, zstd] = [each_delta(recording, <[u8]>::len), with_zstd(recording, 19, dictionary)?()]
        .map(|bytes| bytes as f64 / (ticks - ACK_DELAY) as f64);
    let (_, their_micros) = per_tick(ticks, with_zstd(recording, 3, dictionary)?);
    let (ours, our_micros) = per_tick(ticks, || {
        let mut stream = Stream::new(recording.schema().clone(), rate);
        for tick in 0..ticks {
            recording.commit_to(&mut stream.world, Tick(tick)).expect("a recording fits its own columns");
            stream.publish(tick);
        }
        stream.bytes
    });
    println!(
        "| {name} | {raw:.0} | {delta:.1} | {zstd:.1} | {ours:.1} | {their_micros:.1} | {our_micros:.1} |"
    );
    Ok(())
}

/// A hundred entities wander in worlds of two sizes.
fn scaling() -> anyhow::Result<()> {
    const TICKS: u64 = 5000;
    println!("\n| entities, of which 100 change | us a tick |\n|---|--:|");
    for count in [1000, 10_000] {
        let columns = Columns::new(["x", "y", "z"].map(|name| Column::new(name, -1_000_000..=1_000_000)))?;
        let (mut stream, mut rng, mut tick) =
            (Stream::new(columns, "60".parse()?), fastrand::Rng::with_seed(1), 0);
        (0..count).try_for_each(|id| stream.world.set(EntityId(id), &[0; 3]))?;
        let (_, micros) = per_tick(TICKS, || {
            for _ in 0..TICKS {
                for id in (0..count).step_by(count as usize / 100) {
                    stream
                        .world
                        .set(EntityId(id), &[tick as i32, rng.i32(-9..9), 0])
                        .expect("it is in range");
                }
                stream.world.commit();
                stream.publish(tick);
                tick += 1;
            }
            0
        });
        println!("| {count} | {micros:.1} |");
    }
    Ok(())
}
