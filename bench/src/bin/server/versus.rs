//! Beside Colyseus. One client drives both over plain WebSocket, and ours is also driven by its own.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};
use tickwire::client::protocol::{Join, Recipe};
use tickwire::client::{Client, Event};
use tickwire::net::{Door, DoorEvent, DoorOptions, LineId};
use tickwire::robots::Fleet;
use tickwire::wire::{Channel, Time};

use crate::process::{Echo, Process, http};

/// Long enough for Node's compiler.
const WARM_UP: Duration = Duration::from_secs(4);
const SPAN: Duration = Duration::from_secs(6);
const CONNECTIONS: usize = 200;
const PERIOD: Duration = Duration::from_millis(50);
const PAYLOAD: [u8; 32] = [7; 32];
/// A capacity run must not be held to the rates and the load that protect a real server.
const UNBOUNDED: &str = "messages_per_second = 1000000\nmax_load_percent = 1000\nlate_ms = 60000";

fn echo() -> Echo {
    Echo { number: 1_000_000, text: "sixteen letters.".into() }
}

/// Clients with none of our code, each in a room of ten.
struct Crowd {
    door: Door,
    lines: Vec<LineId>,
    is_ours: bool,
}

impl Crowd {
    fn join(server: &Process, count: usize, hertz: u8) -> anyhow::Result<Self> {
        let mut crowd = Self {
            door: Door::new(DoorOptions::default())?,
            lines: Vec::new(),
            is_ours: server.addresses.len() > 1,
        };
        for _ in 0..count {
            let line = if crowd.is_ours {
                crowd.join_ours(&server.addresses[2], hertz)
            } else {
                crowd.join_theirs(&server.addresses[0], hertz)
            }?;
            crowd.lines.push(line);
        }
        Ok(crowd)
    }

    fn wait_for(&mut self, wanted: LineId, first_byte: u8) -> anyhow::Result<()> {
        loop {
            match self.door.wait_event(Duration::from_secs(10)).context("no answer")? {
                DoorEvent::Message { line, data, .. } if line == wanted && data[0] == first_byte => {
                    return Ok(());
                }
                DoorEvent::Closed { why, .. } => bail!("a client was closed: {why:?}"),
                _ => {}
            }
        }
    }

    fn join_ours(&mut self, address: &str, hertz: u8) -> anyhow::Result<LineId> {
        let (line, recipe) =
            (self.door.dial(address)?, json!({ "kind": "messages", "label": "", "setup": [10, hertz] }));
        for (id, body) in [
            ([0, 0, 2], json!({ "oldest": 1, "newest": 1 })),
            ([0, 1, 1], json!({ "room": { "Any": recipe }, "watches": false })),
        ] {
            self.door.send(line, &[&[0][..], &id, &[1], &rmp_serde::to_vec(&body)?].concat())?;
            self.wait_for(line, 1)?;
        }
        Ok(line)
    }

    fn join_theirs(&mut self, address: &str, hertz: u8) -> anyhow::Result<LineId> {
        let answer = http(
            address.trim_start_matches("ws://"),
            "POST /matchmake/joinOrCreate/bench",
            &json!({ "hertz": hertz }).to_string(),
        )?;
        let seat: Value = serde_json::from_str(&answer)?;
        let [process, room, session] =
            ["processId", "roomId", "sessionId"].map(|key| seat[key].as_str().unwrap_or_default());
        let line = self.door.dial(format!("{address}/{process}/{room}?sessionId={session}"))?;
        self.wait_for(line, 10)?;
        self.door.send(line, &[10])?;
        Ok(line)
    }

    fn next(&mut self, timeout: Duration) -> anyhow::Result<Option<(LineId, bytes::Bytes)>> {
        match self.door.wait_event(timeout) {
            Some(DoorEvent::Message { line, data, .. }) => Ok(Some((line, data))),
            Some(DoorEvent::Closed { why, .. }) => bail!("a client was closed: {why:?}"),
            _ => Ok(None),
        }
    }
}

/// Counts work and the server's CPU over the span that follows the warm-up.
struct Watch<'a> {
    server: &'a Process,
    start: Instant,
    before: Option<(Instant, Duration, f64)>,
}

impl<'a> Watch<'a> {
    fn new(server: &'a Process) -> Self {
        Self { server, start: Instant::now(), before: None }
    }

    /// Once it is over: the work in a second, and the share of a core.
    fn look(&mut self, work: f64) -> Option<[f64; 2]> {
        let (now, server) = (Instant::now(), self.server);
        let (then, cpu, done) = *(now >= self.start + WARM_UP)
            .then(|| self.before.get_or_insert_with(|| (now, server.cpu(), work)))?;
        (now >= then + SPAN).then(|| {
            [(work - done) / (now - then).as_secs_f64(), (server.cpu() - cpu).div_duration_f64(now - then)]
        })
    }

    fn fleet<R: tickwire::client::Robot>(
        mut self,
        mut fleet: Fleet,
        work: &Cell<f64>,
        robot: impl FnMut(usize) -> R,
    ) -> anyhow::Result<[f64; 2]> {
        let (mut result, count) = (None, fleet.count);
        fleet.span = Duration::from_secs(60);
        let report = fleet.run(robot, |report| {
            self.start = if report.connected < count { Instant::now() } else { self.start };
            result = self.look(work.get());
            result.is_none()
        })?;
        result.filter(|_| report.errors.is_empty()).with_context(|| report.to_string())
    }
}

fn plain_requests(server: &Process, window: usize) -> anyhow::Result<[f64; 2]> {
    let (mut crowd, body) = (Crowd::join(server, CONNECTIONS, 0)?, rmp_serde::to_vec_named(&echo())?);
    let (head, answer): (&[u8], _) = if crowd.is_ours { (&[0, 1, 0, 1, 1], 1) } else { (&[21, 1, 1], 22) };
    let (request, mut watch, mut answers) = ([head, &body].concat(), Watch::new(server), 0.0);
    crowd
        .lines
        .iter()
        .cycle()
        .take(CONNECTIONS * window)
        .try_for_each(|line| crowd.door.send(*line, &request))?;
    loop {
        if let Some((line, data)) = crowd.next(SPAN)?.filter(|(_, data)| !crowd.is_ours || data[0] < 3) {
            ensure!(data[0] == answer && data.ends_with(b"sixteen letters."), "that is no echo: {data:?}");
            answers += 1.0;
            crowd.door.send(line, &request)?;
        }
        if let Some(result) = watch.look(answers) {
            return Ok(result);
        }
    }
}

fn native_requests(server: &Process, window: usize) -> anyhow::Result<[f64; 2]> {
    let (mut fleet, answers) = (Fleet::new(&server.addresses[1], CONNECTIONS), &Cell::new(0.0));
    (fleet.per_socket, fleet.frames_per_second) = (1, 1000);
    let robot = move |_, events: &[Event], client: &mut Client| {
        let answered = events.iter().filter(|event| matches!(event, Event::Answered { .. })).count();
        let first = if events.iter().any(|event| matches!(event, Event::Welcomed(_))) { window } else { 0 };
        answers.update(|sum| sum + answered as f64);
        (0..answered + first).for_each(|_| _ = client.call(&echo()));
    };
    Watch::new(server).fleet(fleet, answers, |_| robot)
}

pub fn requests() -> anyhow::Result<()> {
    println!(
        "| on the way, each | server | requests a second | for a second of CPU | ratio |\n|--:|---|--:|--:|--:|"
    );
    for window in [1, 16] {
        let runs = [
            ("Colyseus", plain_requests(&Process::colyseus()?, window)?),
            ("tickwire, the door in MessagePack", plain_requests(&Process::ours(UNBOUNDED)?, window)?),
            ("tickwire, its own client, encrypted", native_requests(&Process::ours(UNBOUNDED)?, window)?),
        ];
        let theirs = runs[0].1[0] / runs[0].1[1];
        for (name, [rate, share]) in runs {
            println!(
                "| {window} | {name} | {rate:.0} | {:.0} | {:.1} |",
                rate / share,
                rate / share / theirs
            );
        }
    }
    Ok(())
}

fn plain_relay(server: &Process, players: usize, hertz: u8) -> anyhow::Result<[f64; 2]> {
    let mut crowd = Crowd::join(server, players, hertz)?;
    // Ours is unreliable play on channel 0, in the first room that was entered, for everyone.
    let head: &[u8] = if crowd.is_ours { &[3, 0, 2, 0, 1, 255] } else { &[17, 2] };
    let share_of_others = if crowd.is_ours || hertz == 0 { 1.0 } else { 0.9 };
    let (message, mut watch, mut heard, mut sent) = ([head, &PAYLOAD].concat(), Watch::new(server), 0.0, 0);
    loop {
        let due = watch.start + PERIOD.mul_f64(sent as f64 / players as f64);
        if due <= Instant::now() {
            // A stride that shares no factor with the count, so that a room's players do not send together.
            crowd.door.send(crowd.lines[sent * 7919 % players], &message)?;
            sent += 1;
        } else if let Some((_, data)) =
            crowd.next(due - Instant::now())?.filter(|(_, data)| data.ends_with(&PAYLOAD))
        {
            heard += (data.len() / PAYLOAD.len()) as f64 * share_of_others;
        }
        if let Some(result) = watch.look(heard) {
            return Ok(result);
        }
    }
}

fn native_relay(server: &Process, players: usize, hertz: u8) -> anyhow::Result<[f64; 2]> {
    let (mut fleet, heard) = (Fleet::new(&server.addresses[0], players), &Cell::new(0.0));
    (fleet.per_socket, fleet.frames_per_second) = (1, 20);
    let (join, message) = (
        &Join::any(Recipe { setup: vec![10, hertz], ..Recipe::from("messages") }),
        &[&[255], &PAYLOAD[..]].concat(),
    );
    let robot = move |_: Time, events: &[Event], client: &mut Client| {
        events.iter().any(|event| matches!(event, Event::Welcomed(_))).then(|| client.call(join));
        heard.update(|sum| {
            sum + events.iter().filter(|event| matches!(event, Event::Play { .. })).count() as f64
        });
        _ = client.play(Channel::Unreliable(0), message);
    };
    Watch::new(server).fleet(fleet, heard, |_| robot)
}

pub fn relay(players: usize) -> anyhow::Result<()> {
    println!(
        "| passed on | server | delivered | share of a core | players a core | ratio |\n|---|---|--:|--:|--:|--:|"
    );
    for (mode, hertz, players) in [("at once", 0, players), ("each 50 ms", 20, 2 * players)] {
        let runs = [
            ("Colyseus", plain_relay(&Process::colyseus()?, players, hertz)?),
            ("tickwire, the door on WebSocket", plain_relay(&Process::ours(UNBOUNDED)?, players, hertz)?),
            ("tickwire, UDP, encrypted", native_relay(&Process::ours(UNBOUNDED)?, players, hertz)?),
        ];
        // By what was delivered, in case a server has not kept up.
        let for_a_core = |[rate, share]: [f64; 2]| rate / (9.0 * 20.0) / share;
        for (name, run @ [rate, share]) in runs {
            let (delivered, ratio) =
                (rate / (players * 9 * 20) as f64 * 100.0, for_a_core(run) / for_a_core(runs[0].1));
            println!(
                "| {mode} | {name} | {delivered:.0}% | {share:.2} | {:.0} | {ratio:.1} |",
                for_a_core(run)
            );
        }
    }
    Ok(())
}
