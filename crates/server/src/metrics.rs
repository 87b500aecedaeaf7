//! What a server counts and times. No label's value comes from a client, so no client can add a series.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::Ordering;
use std::time::Duration;

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use tickwire_wire::{Route, Time};

use crate::Hub;

/// Percentiles are of this span and the one before it.
const SPAN_US: u64 = 60_000_000;
const QUANTILES: [f64; 6] = [0.0, 0.5, 0.9, 0.99, 0.999, 1.0];

/// How long something takes.
pub(crate) struct Timing(Mutex<Times>);

struct Times {
    count: u64,
    sum: Duration,
    span: u64,
    /// In microseconds, the newer first.
    recent: [Histogram<u32>; 2],
}

impl Default for Timing {
    fn default() -> Self {
        let recent = [(); 2].map(|()| Histogram::new(2).expect("two digits are allowed"));
        Self(Mutex::new(Times { count: 0, sum: Duration::ZERO, span: 0, recent }))
    }
}

impl Times {
    fn turn(&mut self, now: Time) {
        let span = (now.as_micros() / SPAN_US).max(self.span);
        for _ in 0..(span - std::mem::replace(&mut self.span, span)).min(2) {
            self.recent.swap(0, 1);
            self.recent[0].reset();
        }
    }
}

impl Timing {
    pub(crate) fn record(&self, now: Time, took: Duration) {
        let mut times = self.0.lock();
        times.turn(now);
        (times.count, times.sum) = (times.count + 1, times.sum + took);
        times.recent[0].record(took.as_micros() as u64).expect("the histogram grows to fit");
    }
}

#[derive(Default)]
pub(crate) struct Meters {
    /// By their metric and their label's value.
    counters: Mutex<BTreeMap<(&'static str, &'static str), u64>>,
    /// In and out.
    bytes: Mutex<BTreeMap<Route, (&'static str, [usize; 2])>>,
    pub(crate) lateness: Timing,
}

impl Meters {
    pub(crate) fn count(&self, metric: &'static str, label: &'static str, count: u64) {
        *self.counters.lock().entry((metric, label)).or_default() += count;
    }

    pub(crate) fn count_bytes(&self, route: Route, name: &'static str, [inward, outward]: [usize; 2]) {
        let mut bytes = self.bytes.lock();
        let (_, sums) = bytes.entry(route).or_insert((name, [0; 2]));
        *sums = [sums[0] + inward, sums[1] + outward];
    }
}

#[derive(Clone, Debug)]
struct Sample {
    name: String,
    labels: Vec<(&'static str, String)>,
    value: f64,
}

/// A server's figures at one moment. It prints as Prometheus reads it, and `docs/running.md` lists the names.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    /// By their name and their type.
    families: BTreeMap<(String, &'static str), Vec<Sample>>,
}

impl Metrics {
    /// The sum of the series that have this name, less its `tickwire_`, and these labels. It is 0 if there are none.
    pub fn get(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let has = |sample: &Sample, (key, value): &(&str, &str)| {
            sample.labels.iter().any(|own| (own.0, &*own.1) == (key, value))
        };
        let named = self.families.values().flatten().filter(|sample| sample.name == name);
        named
            .filter(|sample| labels.iter().all(|label| has(sample, label)))
            .fold(0.0, |sum, sample| sum + sample.value)
    }

    /// Each series' name, labels and value.
    pub fn series(&self) -> impl Iterator<Item = (&str, &[(&'static str, String)], f64)> {
        self.families.values().flatten().map(|sample| (&*sample.name, &sample.labels[..], sample.value))
    }

    pub(crate) fn add(&mut self, name: &str, labels: &[(&'static str, &str)], value: f64) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.add_to((name, kind), "", labels, value);
    }

    fn add_to(
        &mut self,
        (family, kind): (&str, &'static str),
        suffix: &str,
        labels: &[(&'static str, &str)],
        value: f64,
    ) {
        let labels = labels
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(key, value)| (*key, (*value).into()))
            .collect();
        self.families.entry((family.into(), kind)).or_default().push(Sample {
            name: format!("{family}{suffix}"),
            labels,
            value,
        });
    }

    fn add_timing(&mut self, name: &str, labels: &[(&'static str, &str)], timing: &Timing, now: Time) {
        let mut times = timing.0.lock();
        times.turn(now);
        let (count, sum, [mut recent, older]) = (times.count, times.sum, times.recent.clone());
        drop(times);
        recent.add(older).expect("the histogram grows to fit");
        let family = (name, "summary");
        for quantile in QUANTILES.iter().filter(|_| !recent.is_empty()) {
            let (text, seconds) = (quantile.to_string(), recent.value_at_quantile(*quantile) as f64 / 1e6);
            self.add_to(family, "", &[labels, &[("quantile", &text)]].concat(), seconds);
        }
        self.add_to(family, "_sum", labels, sum.as_secs_f64());
        self.add_to(family, "_count", labels, count as f64);
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        for ((family, kind), samples) in &self.families {
            writeln!(f, "# TYPE tickwire_{family} {kind}")?;
            for Sample { name, labels, value } in samples {
                let labels =
                    Vec::from_iter(labels.iter().map(|(key, value)| format!("{key}=\"{}\"", escaped(value))));
                match &labels[..] {
                    [] => writeln!(f, "tickwire_{name} {value}"),
                    _ => writeln!(f, "tickwire_{name}{{{}}} {value}", labels.join(",")),
                }?;
            }
        }
        Ok(())
    }
}

impl Hub {
    /// All that the server counts and times. It looks at every player and room, so do not call it in a tick.
    pub fn metrics(&self) -> Metrics {
        let (shared, now, mut all) = (&self.0, self.now(), Metrics::default());
        for (route, entry) in &shared.app.routes {
            all.add_timing(
                "route_seconds",
                &[("id", &route.to_string()), ("name", entry.name)],
                &entry.timing,
                now,
            );
        }
        let rooms = shared.directory.lock().handles();
        for (name, kind) in &shared.app.kinds {
            all.add_timing("tick_seconds", &[("kind", name)], &kind.ticks, now);
            all.add(
                "rooms",
                &[("kind", name)],
                rooms.iter().filter(|room| room.kind.name == *name).count() as f64,
            );
        }
        all.add_timing("tick_lateness_seconds", &[], &shared.meters.lateness, now);
        let (counters, bytes) = (shared.meters.counters.lock().clone(), shared.meters.bytes.lock().clone());
        for ((metric, label), count) in counters {
            let key = if metric == "play_bytes" { "direction" } else { "cause" };
            all.add(&format!("{metric}_total"), &[(key, label)], count as f64);
        }
        // So that a rate of these has a value before the first event.
        for metric in
            ["ticks_missed", "failures", "logins_refused", "sessions_ended", "rooms_failed", "dropped"]
        {
            if all.get(&format!("{metric}_total"), &[]) == 0.0 {
                all.add(&format!("{metric}_total"), &[], 0.0);
            }
        }
        for (route, (name, sums)) in bytes {
            for (direction, sum) in ["in", "out"].into_iter().zip(sums) {
                all.add(
                    "message_bytes_total",
                    &[("id", &route.to_string()), ("name", name), ("direction", direction)],
                    sum as f64,
                );
            }
        }
        let (settings, players, mut crowds) = (self.settings(), self.players(), BTreeMap::<_, f64>::new());
        players.iter().for_each(|player| {
            *crowds.entry((player.carrier(), player.version(), player.0.label)).or_default() += 1.0
        });
        players.is_empty().then(|| all.add("players", &[], 0.0));
        for ((carrier, version, label), count) in crowds {
            let label = label.map_or("other", |place| &settings.labels[place]);
            all.add(
                "players",
                &[("carrier", &carrier.to_string()), ("version", &version.to_string()), ("client", label)],
                count,
            );
        }
        let ([actors, for_actors], mut logins) = (shared.actors.lock().census(), 0);
        for (number, gauge) in shared.gauges.iter().enumerate() {
            let (gauge, shard) = (gauge.lock(), number.to_string());
            all.add("shard_load", &[("shard", &shard)], gauge.load.busy);
            all.add("bad_datagrams_total", &[("shard", &shard)], gauge.dropped as f64);
            logins += gauge.queued;
        }
        let depths = [
            ("login", logins),
            ("shards", shared.posts.iter().map(|post| post.len()).sum()),
            ("rooms", rooms.iter().map(|room| room.mailbox.len()).sum()),
            ("players", players.iter().map(|player| player.0.mailbox.len()).sum()),
            ("actors", for_actors),
        ];
        depths
            .into_iter()
            .for_each(|(queue, depth)| all.add("queue_depth", &[("queue", queue)], depth as f64));
        all.add("handler_bytes", &[], shared.owed.load(Ordering::Relaxed) as f64);
        all.add("actors", &[], actors as f64);
        all.add("lost_threads", &[], shared.lost_threads.load(Ordering::Relaxed) as f64);
        self.add_cluster_metrics(&mut all);
        shared
            .app
            .hooks
            .metrics
            .iter()
            .flat_map(|gauges| gauges(self))
            .for_each(|(name, value)| all.add(name, &[], value));
        all
    }
}
