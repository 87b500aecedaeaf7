//! A load test beside an earlier one.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::Value;

pub(super) const FORMAT: u64 = 1;
/// Latency may grow by this much beside the tolerance, since on a fast network a small change is many percent.
const SLACK_MS: f64 = 5.0;
/// With fewer calls than this, a p99 is one call's luck.
const CALLS_FOR_P99: u64 = 500;

pub(super) fn read(path: &Path, scenario: &Value) -> anyhow::Result<Value> {
    let read = || {
        let text = io::read_to_string(File::open(path)?.take(1 << 20))?;
        let baseline: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        ensure!(baseline["format"] == FORMAT, "it is not what --save of this version writes");
        ensure!(
            baseline["scenario"] == *scenario,
            "it is of {}, and this run is of {scenario}",
            baseline["scenario"]
        );
        Ok(baseline)
    };
    read().with_context(|| format!("cannot use the baseline {path:?}"))
}

fn errors(result: &Value) -> Value {
    result["errors"]
        .as_object()
        .into_iter()
        .flat_map(|errors| errors.values())
        .filter_map(Value::as_f64)
        .sum::<f64>()
        .into()
}

pub(super) fn regressions(old: &Value, new: &Value, tolerance: u16) -> Vec<String> {
    let mut figures = Vec::from_iter(
        ["kbit_up", "kbit_down", "queued"]
            .map(|name| (name.to_owned(), old[name].clone(), new[name].clone(), 0.0)),
    );
    figures.push(("errors".into(), errors(old), errors(new), 0.0));
    for (route, then) in old["latency_ms"].as_object().into_iter().flatten() {
        let shares =
            if then["calls"].as_u64() < Some(CALLS_FOR_P99) { &["p50"][..] } else { &["p50", "p99"] };
        figures.extend(shares.iter().map(|it| {
            (format!("{it} of {route}"), then[it].clone(), new["latency_ms"][route][it].clone(), SLACK_MS)
        }));
    }
    let limit = |then: f64| then * (1.0 + f64::from(tolerance) / 100.0);
    let is_within = |then: &Value, now: &Value, slack: f64| {
        then.as_f64().zip(now.as_f64()).is_some_and(|(then, now)| now <= limit(then) + slack)
    };
    let worse = figures.into_iter().filter(|(_, then, now, slack)| !is_within(then, now, *slack));
    worse.map(|(name, then, now, _)| format!("{name} has gone from {then} to {now}")).collect()
}
