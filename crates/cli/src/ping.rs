use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;
use tickwire::transport::{Event, Reason, SendError};
use tickwire::wire::TickRate;

use crate::args::{Class, Network, Remote, announce, hang_up};
use crate::report::{Delays, Report};
use crate::terminal::{GLANCE, interrupted, progress};

/// Measure round trips to `tickwire echo`, and check every echo's bytes
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire ping 127.0.0.1:7777 --size 32 --rate 60 --count 600 --link 4g")]
pub(crate) struct Ping {
    #[command(flatten)]
    remote: Remote,
    /// Bytes in each message, from 4 to 65536
    #[arg(long, value_name = "BYTES", default_value_t = 32, value_parser = clap::value_parser!(u32).range(4..=65_536))]
    size: u32,
    /// Messages a second
    #[arg(long, value_name = "HZ", default_value = "60")]
    rate: TickRate,
    /// Messages in all, up to 100 million
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    count: u32,
    /// The delivery class
    #[arg(long, default_value = "ordered", ignore_case = true)]
    class: Class,
    #[command(flatten)]
    network: Network,
}

/// A message is its number, then bytes that follow from it.
fn fill(message: &mut [u8], number: u32) {
    message[..4].copy_from_slice(&number.to_le_bytes());
    fastrand::Rng::with_seed(number.into()).fill(&mut message[4..]);
}

#[derive(Default)]
struct Tally {
    /// When each message was sent, until its echo has come.
    awaited: Vec<Option<Instant>>,
    highest: u32,
    received: usize,
    out_of_order: u64,
    duplicates: u64,
    corrupt: u64,
    interruptions: u64,
}

impl Tally {
    /// Returns the round trip, if this is a good first echo.
    fn count(&mut self, echo: &[u8], scratch: &mut [u8]) -> Option<Duration> {
        let number = echo.first_chunk().map_or(u32::MAX, |number| u32::from_le_bytes(*number));
        fill(scratch, number);
        let Some(awaited) = self.awaited.get_mut(number as usize).filter(|_| echo == scratch) else {
            self.corrupt += 1;
            return None;
        };
        self.duplicates += u64::from(awaited.is_none());
        let sent_at = awaited.take()?;
        self.received += 1;
        self.out_of_order += u64::from(number < self.highest);
        self.highest = self.highest.max(number);
        Some(sent_at.elapsed())
    }
}

impl Ping {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let (mut host, peer) = self.remote.connect(self.network.options())?;
        let (mut tally, mut rtt, mut message) =
            (Tally::default(), Delays::new(), vec![0; self.size as usize]);
        let (count, bar, start) =
            (self.count as usize, progress(Some(self.count.into()), "sent"), Instant::now());
        // The number tells `echo` which repair to answer with.
        let channel = self.class.channel(self.network.repair.map_or(0, |mode| mode as u8));
        let (mut last_news, mut is_cut_off, mut failure) = (start, false, None);
        while tally.received < count && failure.is_none() && !interrupted() {
            let (number, mut wait) = (tally.awaited.len(), GLANCE);
            if number < count {
                wait = self.rate.duration_of(number as u64).saturating_sub(start.elapsed()).min(GLANCE);
            } else if !is_cut_off
                && last_news.elapsed() > self.patience(host.stats(peer).unwrap_or_default().round_trip)
            {
                break;
            }
            if wait.is_zero() {
                fill(&mut message, number as u32);
                match host.send(peer, channel, &message) {
                    Ok(_) => {
                        last_news = Instant::now();
                        tally.awaited.push(Some(last_news));
                        host.flush();
                        bar.inc(1);
                    }
                    // The queue will drain, or the reason for the close will come.
                    Err(SendError::Full | SendError::NotConnected) => wait = Duration::from_millis(1),
                    Err(error) => return Err(error.into()),
                }
            }
            let first = host.wait_event(wait);
            for event in first.into_iter().chain(std::iter::from_fn(|| host.poll_event())).inspect(announce) {
                match event {
                    Event::Interrupted { .. } => {
                        (is_cut_off, tally.interruptions) = (true, tally.interruptions + 1)
                    }
                    Event::Restored { .. } => (is_cut_off, last_news) = (false, Instant::now()),
                    Event::Message { data, .. } => {
                        last_news = Instant::now();
                        tally.count(&data, &mut message).into_iter().for_each(|delay| rtt.record(delay));
                    }
                    Event::Closed { reason, .. } => failure = Some(format!("the connection ended: {reason}")),
                    _ => {}
                }
            }
        }
        let repair_bytes = host.stats(peer).unwrap_or_default().bytes_repair;
        let carrier = host.carrier(peer).map(|carrier| carrier.to_string());
        hang_up(&mut host, &Reason::Finished);
        let mut report = self.report(&tally, &rtt, failure);
        carrier.iter().for_each(|carrier| report.text += &format!(", over {carrier}"));
        (report.json["repair_bytes"], report.json["carrier"]) = (repair_bytes.into(), carrier.into());
        Ok(report)
    }

    fn is_guaranteed(&self) -> bool {
        matches!(self.class, Class::Ordered | Class::Reliable)
    }

    /// How long to wait for more echoes after the last message or echo.
    fn patience(&self, rtt: Duration) -> Duration {
        Duration::from_secs(if self.is_guaranteed() { 20 } else { 1 }) + 2 * rtt
    }

    fn report(&self, tally: &Tally, rtt: &Delays, failure: Option<String>) -> Report {
        let (sent, &Tally { received, out_of_order, duplicates, corrupt, .. }) = (tally.awaited.len(), tally);
        let missing = received == 0 || self.is_guaranteed() && received < sent && !interrupted();
        Report {
            text: format!(
                "{sent} sent, {received} received, {out_of_order} out of order, {duplicates} duplicates\nround trip {rtt}"
            ),
            json: json!({
                "sent": sent, "received": received, "out_of_order": out_of_order, "duplicates": duplicates,
                "corrupt": corrupt, "interruptions": tally.interruptions, "round_trip_ms": rtt.json(),
            }),
            failure: failure
                .or((corrupt > 0)
                    .then(|| format!("{corrupt} answers were not what was sent; is that `tickwire echo`?")))
                .or(missing.then(|| format!("{} of {sent} messages were not echoed", sent - received))),
        }
    }
}
