//! The demo in real time. A server, the bots and the player's client talk over UDP, and a page is that client's screen and keys.

mod hosted;
mod relayed;
mod stage;
mod web;

use std::io::IsTerminal;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tickwire::link::{Direction, LinkSpec, PRESETS};

use self::stage::Stage;
use super::games::{Keys, arena_map};
use super::{Demo, Game, Mode};
use crate::report::{Report, rounded};
use crate::terminal::interrupted;

/// How long the loop waits for the page, before it serves the sockets again.
const NAP: Duration = Duration::from_millis(1);

/// The page's sliders: milliseconds each way, and percent. It cannot give a link as text, which may name a file.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Link {
    delay: u16,
    jitter: u16,
    loss: f64,
    burst: u16,
}

impl Link {
    fn of(LinkSpec { down, .. }: &LinkSpec) -> Self {
        let [delay, jitter, burst] =
            [down.delay, down.jitter, down.burst].map(|span| span.as_millis() as u16);
        Self { delay, jitter, loss: rounded(down.loss * 100.0), burst }
    }

    fn spec(self) -> LinkSpec {
        let mut way = Direction::default();
        [way.delay, way.jitter, way.burst] =
            [self.delay, self.jitter, self.burst].map(|ms| Duration::from_millis(ms.into()));
        way.loss = (self.loss / 100.0).clamp(0.0, 1.0);
        LinkSpec { up: way.clone(), down: way }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Settings {
    game: Game,
    mode: Mode,
    link: Link,
    prediction: bool,
    interpolation: bool,
    repair: bool,
    compensation: bool,
    interest: bool,
}

/// What the page sends for each frame that it is to draw.
#[derive(Deserialize)]
struct Request {
    /// Each state of the keys since the last, or none while a bot plays.
    keys: Vec<Keys>,
    /// If they have changed.
    settings: Option<Settings>,
}

pub(super) fn run(demo: &Demo, mode: Mode) -> anyhow::Result<Report> {
    let address = demo.listen.as_deref().unwrap_or("127.0.0.1:0");
    let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address:?}"))?;
    let (address, mut link) = (listener.local_addr()?, demo.link.clone());
    let mut settings = Settings {
        game: demo.game,
        mode,
        link: Link::of(&link),
        prediction: true,
        interpolation: true,
        repair: true,
        compensation: true,
        interest: false,
    };
    let mut stage = Stage::new(&settings, &link, demo.seed)?;
    let presets = PRESETS.iter().filter_map(|(name, _)| Some((*name, json!(Link::of(&name.parse().ok()?)))));
    let requests = web::serve(listener, json!({ "presets": Value::from_iter(presets), "map": arena_map() }))?;
    // From here on a signal must find the handler in place.
    interrupted();
    eprintln!("listening on {address}\nplay at http://{address}/ and stop with Ctrl-C");
    if demo.listen.is_none() && std::io::stderr().is_terminal() {
        // With no browser to open, the address above will do.
        _ = open::that_detached(format!("http://{address}/"));
    }

    let (start, mut frames) = (Instant::now(), 0u64);
    while !interrupted() && demo.seconds.is_none_or(|seconds| start.elapsed() < seconds) {
        stage.serve()?;
        let Ok((request, reply)) = requests.recv_timeout(NAP) else { continue };
        let old = settings;
        settings = request.settings.unwrap_or(old);
        if (settings.game, settings.mode) == (Game::Duel, Mode::Authoritative) {
            settings.mode = Mode::Rollback;
        }
        if settings.link != old.link {
            link = settings.link.spec();
            stage.set_link(&link);
        }
        // A relay's sessions agree on repair when they join, and a server is given its sight at its start.
        let start_of =
            |it: Settings| (it.game, it.mode, it.interest, it.repair || it.mode == Mode::Authoritative);
        if start_of(settings) != start_of(old) || stage.is_broken {
            stage = Stage::new(&settings, &link, demo.seed)?;
        }
        let mut frame = stage.show(&request.keys, &settings)?;
        frame["settings"] = json!(settings);
        // The page may have closed.
        _ = reply.send(frame);
        frames += 1;
    }
    let seconds = rounded(start.elapsed().as_secs_f64());
    let text = format!("the demo ran for {seconds:.0} s, and the page drew {frames} frames");
    Ok(Report { text, json: json!({ "seconds": seconds, "frames": frames }), failure: None })
}
