//! What the proxy's user types, and the counters that they see.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use tickwire::link::PipeStats;
use tickwire::net::ProxyStats;

use crate::report::kbit;

const PERIOD: Duration = Duration::from_secs(1);
const MAX_LINE_LEN: u64 = 4096;

pub(super) struct Console {
    lines: Receiver<String>,
    is_terminal: bool,
    /// When the counters were last worked out, from what, and how they read.
    last: (Instant, ProxyStats, String),
}

impl Console {
    pub(super) fn open() -> io::Result<Self> {
        let (sender, lines) = sync_channel(0);
        thread::Builder::new().name("tickwire-keys".into()).spawn(move || read_lines(&sender))?;
        if io::stdin().is_terminal() {
            eprintln!("type another link, cut or mend, and Enter");
        }
        let (stats, is_terminal) = (ProxyStats::default(), io::stderr().is_terminal());
        Ok(Self { lines, is_terminal, last: (Instant::now(), stats, counters(&stats, &stats, PERIOD)) })
    }

    /// On a terminal the counters always have the line above the cursor, so that they never touch what is being typed.
    pub(super) fn say(&self, text: &str) {
        eprintln!("{text}");
        if self.is_terminal {
            eprintln!("{}", self.last.2);
        }
    }

    /// Shows the counters if they are due, and waits for a line that is not blank.
    pub(super) fn wait(&mut self, patience: Duration, stats: &ProxyStats) -> Option<String> {
        let (since, before, shown) = &self.last;
        if since.elapsed() >= PERIOD {
            let text = counters(before, stats, since.elapsed());
            match self.is_terminal {
                _ if text == *shown => {}
                // Save the cursor, go up, write with no wrapping, clear the rest, and go back.
                true => eprint!("\x1b7\x1b[A\r\x1b[?7l{text}\x1b[K\x1b[?7h\x1b8"),
                false => eprintln!("{text}"),
            }
            self.last = (Instant::now(), *stats, text);
        }
        let line = self.lines.recv_timeout(patience);
        if line == Err(RecvTimeoutError::Disconnected) {
            thread::sleep(patience);
        }
        line.ok().filter(|line| !line.is_empty())
    }
}

fn counters(before: &ProxyStats, now: &ProxyStats, span: Duration) -> String {
    let way = |before: PipeStats, now: PipeStats| {
        let packets = (now.datagrams - before.datagrams) as f64 / span.as_secs_f64();
        let rate = kbit((now.bytes - before.bytes) as f64, span.as_secs_f64());
        format!("{packets:.0}/s {rate:.0} kbit/s {} lost", now.lost + now.overflowed)
    };
    let troubles =
        [(now.errors, "errors"), (now.refused, "refused")].into_iter().filter(|(count, _)| *count > 0);
    let troubles = String::from_iter(troubles.map(|(count, name)| format!(", {count} {name}")));
    format!(
        "{} clients{troubles} | up {} | down {}",
        now.clients,
        way(before.up, now.up),
        way(before.down, now.down)
    )
}

fn read_lines(lines: &SyncSender<String>) {
    // A job in the background that reads its terminal is stopped, unless it blocks this signal. Then the read fails.
    #[cfg(unix)]
    let _ = nix::sys::signal::SigSet::from(nix::sys::signal::Signal::SIGTTIN).thread_block();
    loop {
        let mut line = Vec::new();
        match io::stdin().lock().take(MAX_LINE_LEN).read_until(b'\n', &mut line) {
            Ok(0) => return,
            Ok(_) => _ = lines.send(String::from_utf8_lossy(&line).trim().into()),
            Err(_) => thread::sleep(PERIOD),
        }
    }
}
