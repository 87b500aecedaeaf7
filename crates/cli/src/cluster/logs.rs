use std::io::Write;

use clap::Args;
use serde_json::json;
use tickwire::server::{LogFilter, LogLine};

use super::Broker;
use crate::report::Report;
use crate::terminal::{GLANCE, interrupted, spinner};

/// Read the log and the game's events of all nodes of a cluster
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire logs --room 4503599627370496 --follow")]
pub(crate) struct Logs {
    /// Only those of the nodes whose ids begin so
    #[arg(long, value_name = "ID")]
    node: Option<String>,
    /// Only those about this player
    #[arg(long, value_name = "ID")]
    player: Option<String>,
    /// Only those about this room
    #[arg(long, value_name = "ID")]
    room: Option<u64>,
    /// How many of the newest
    #[arg(long, short = 'n', value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    lines: u32,
    /// Go on with new ones until Ctrl-C. With --json, each is an object on a line of its own
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    broker: Broker,
}

pub(super) fn date(millis: u64) -> String {
    let at = time::OffsetDateTime::from_unix_timestamp_nanos(i128::from(millis) * 1_000_000)
        .unwrap_or(time::OffsetDateTime::UNIX_EPOCH);
    format!("{}T{:02}:{:02}:{:02}.{:03}Z", at.date(), at.hour(), at.minute(), at.second(), at.millisecond())
}

/// What a player has written cannot begin a line or steer the terminal.
fn show(LogLine { at_ms, node, level, player, room, text, .. }: &LogLine) -> String {
    let about = [
        player.as_ref().map(|player| format!(" player={player:?}")),
        room.map(|room| format!(" room={room}")),
    ];
    let line =
        format!("{} {node} {level:5} {text}{}", date(*at_ms), String::from_iter(about.into_iter().flatten()));
    line.chars()
        .map(|letter| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() })
        .collect()
}

impl Logs {
    pub(crate) fn run(self, is_json: bool) -> anyhow::Result<Report> {
        let (mut filter, count) = (LogFilter::default(), self.lines as usize);
        (filter.node, filter.player, filter.room) = (self.node, self.player, self.room);
        self.broker.with(async |cluster| {
            let (progress, mut page) = (spinner("reading"), cluster.log_before(None, &filter, count).await?);
            while let Some(place) = page.older.filter(|_| page.lines.len() < count && !interrupted()) {
                let older = cluster.log_before(Some(place), &filter, count - page.lines.len()).await?;
                (page.lines, page.older) = ([older.lines, page.lines].concat(), older.older);
            }
            drop((progress, page.lines.drain(..page.lines.len().saturating_sub(count))));
            if !self.follow {
                let text = if page.lines.is_empty() {
                    "no such lines".into()
                } else {
                    Vec::from_iter(page.lines.iter().map(show)).join("\n")
                };
                return Ok(Report { text, json: json!({ "lines": page.lines }), failure: None });
            }
            let (mut followed, mut was_away) = (0, false);
            while !interrupted() {
                for line in page.lines.drain(..) {
                    writeln!(
                        std::io::stdout(),
                        "{}",
                        if is_json { json!(line).to_string() } else { show(&line) }
                    )?;
                    followed += 1;
                }
                tokio::time::sleep(2 * GLANCE).await;
                match cluster.log_from(page.newer, &filter).await {
                    Ok(newer) => (page, was_away) = (newer, false),
                    Err(why) if !std::mem::replace(&mut was_away, true) => eprintln!("waiting: {why}"),
                    Err(_) => {}
                }
            }
            Ok(Report {
                text: format!("{followed} lines"),
                json: json!({ "followed": followed }),
                failure: None,
            })
        })
    }
}
