//! What idle players hold, and what players who have gone leave behind.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::ensure;
use tickwire::client::protocol::Join;
use tickwire::client::{Client, Event};
use tickwire::robots::Fleet;
use tickwire::wire::Time;

use crate::process::Process;

/// The default would make these runs take minutes longer.
const EAGER: &str = "handshakes_per_second = 3000";
/// A client on WebSocket takes several descriptors, so they are spread over processes.
const EACH_PROCESS: usize = 2500;
const WAVE: usize = 1000;

pub fn idlers(address: &str, count: usize, per_socket: usize) -> anyhow::Result<()> {
    let mut fleet = Fleet::new(address, count);
    (fleet.per_socket, fleet.frames_per_second, fleet.span) = (per_socket, 1, Duration::from_secs(600));
    fleet.run(|_| |_: Time, _: &[Event], _: &mut Client| {}, |_| true)?;
    Ok(())
}

pub fn idle(udp: usize, websocket: usize) -> anyhow::Result<()> {
    let (server, start) = (Process::ours(&format!("{EAGER}\nmax_load_percent = 1000"))?, Instant::now());
    let streams =
        (0..websocket).step_by(EACH_PROCESS).map(|first| (1, EACH_PROCESS.min(websocket - first), 1));
    let spawn = |(carrier, count, per_socket): (usize, usize, usize)| {
        // They share the server's core too. If they starve it, all dial again at once, and run out of ports.
        Process::start(
            Command::new("nice").arg(std::env::current_exe()?).args([
                "idlers",
                &server.addresses[carrier],
                &count.to_string(),
                &per_socket.to_string(),
            ]),
            0,
        )
    };
    // One crowd after another, so that their handshakes do not crowd out the heartbeats.
    let (mut clients, mut wanted) = (Vec::new(), 0);
    for crowd in streams.chain((udp > 0).then_some((0, udp, 1000))) {
        clients.push(spawn(crowd)?);
        wanted += crowd.1;
        while server.metrics()("players") < wanted as f64 {
            ensure!(start.elapsed().as_secs() < 400, "only {} have logged in", server.metrics()("players"));
            sleep(Duration::from_secs(2));
        }
    }
    let (cpu, span) = (server.cpu(), Duration::from_secs(20));
    sleep(span);
    let (share, metrics) = ((server.cpu() - cpu).div_duration_f64(span), server.metrics());
    let [udp, websocket] = ["udp", "ws"].map(|carrier| metrics(&format!("players{{carrier=\"{carrier}\"")));
    println!(
        "| on UDP | on WebSocket | resident MiB | share of a core |\n|--:|--:|--:|--:|\n| {udp} | {websocket} | {:.0} | {share:.2} |",
        server.resident_mib()
    );
    Ok(())
}

pub fn churn() -> anyhow::Result<()> {
    let server = Process::ours(&format!("{EAGER}\nmax_load_percent = 1000\nlate_ms = 60000"))?;
    println!("| joins and leaves | resident MiB |\n|--:|--:|\n| 0 | {:.1} |", server.resident_mib());
    for wave in 1..=100 {
        let mut fleet = Fleet::new(&server.addresses[0], WAVE);
        (fleet.ramp, fleet.span) = (Duration::from_millis(500), Duration::from_secs(30));
        let robot = |_: Time, events: &[Event], client: &mut Client| {
            events
                .iter()
                .any(|event| matches!(event, Event::Welcomed(_)))
                .then(|| client.call(&Join::any("arena")));
        };
        let report = fleet.run(|_| robot, |report| report.playing < WAVE)?;
        ensure!(report.playing == WAVE, "{report}");
        if [1, 5, 50, 100].contains(&wave) {
            sleep(Duration::from_secs(2));
            let left = server.metrics();
            ensure!(left("players") + left("rooms") == 0.0, "some have not left");
            println!("| {} | {:.1} |", wave * WAVE, server.resident_mib());
        }
    }
    Ok(())
}
