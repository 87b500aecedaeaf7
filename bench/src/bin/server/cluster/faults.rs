//! Each fault in turn, under players. The seed picks the victims, the moments and the links' losses.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::{Mutex, MutexGuard};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::ensure;
use tickwire::client::protocol::Create;
use tickwire::client::{Connection, Options};
use tickwire::link::LinkSpec;
use tickwire::robots::Fleet;
use tickwire::transport::Trust;

use super::counted::{Account, Seen, robot};
use super::daemons::{MariaDb, Nats, until};
use super::node;
use crate::pads::record;
use crate::process::Process;

const SECOND: Duration = Duration::from_secs(1);

struct Rig<'a> {
    games: Vec<Process>,
    gateways: Vec<Process>,
    database: MariaDb,
    nats: Nats,
    accounts: &'a [Mutex<Account>],
    rng: fastrand::Rng,
}

fn signal(process: &Process, name: &str) -> anyhow::Result<()> {
    ensure!(Command::new("kill").args([name, &process.child.id().to_string()]).status()?.success());
    Ok(())
}

impl Rig<'_> {
    fn accounts(&self) -> impl Iterator<Item = MutexGuard<'_, Account>> {
        self.accounts.iter().map(|account| account.lock().expect("nothing panics with it"))
    }

    fn add_game(&mut self) -> anyhow::Result<()> {
        self.games.push(node(&self.nats, "game", &self.database.setting())?);
        Ok(())
    }

    /// One that has rooms.
    fn victim(&mut self) -> Process {
        self.rng.shuffle(&mut self.games);
        let place = self.games.iter().position(|game| game.metrics()("rooms{") > 0.0);
        self.games.remove(place.expect("the players are somewhere"))
    }

    fn all_play(&self) -> anyhow::Result<Duration> {
        let since = Instant::now();
        until("all play", || self.accounts().all(|account| account.heard_at > Some(since)))
    }

    /// Prints a row for a fault, with what its players have seen from its beginning until they play again and have all their answers.
    fn suffer(&mut self, name: &str, fault: fn(&mut Self) -> anyhow::Result<String>) -> anyhow::Result<()> {
        sleep(2 * SECOND + SECOND.mul_f64(self.rng.f64()));
        self.accounts().for_each(|mut account| account.seen = Seen::default());
        let more = fault(self)?;
        self.all_play()?;
        sleep(SECOND);
        let sent = Vec::from_iter(self.accounts().map(|account| account.sent));
        until("all numbers come back", || {
            self.accounts().zip(&sent).all(|(it, sent)| it.next_answer >= *sent)
        })?;
        let mut all = Vec::from_iter(self.accounts().map(|mut account| std::mem::take(&mut account.seen)));
        all.sort_by_key(|seen| seen.pause);
        let [median, p99, most] =
            [50, 99, 100].map(|share| all[(all.len() - 1) * share / 100].pause.as_millis());
        let sum = |figure: fn(&Seen) -> u32| all.iter().map(figure).sum::<u32>();
        let (endings, resets, answers) = (sum(|it| it.endings), sum(|it| it.resets), sum(|it| it.answers));
        let misfits = sum(|it| if it.resets == 0 { it.misfits } else { 0 });
        println!(
            "| {name} | {median} | {p99} | {most} | {endings} | {resets} | {misfits} of {answers} | {more} |"
        );
        Ok(())
    }

    fn replace_games(&mut self) -> anyhow::Result<String> {
        self.rng.shuffle(&mut self.games);
        let mut drains = Vec::new();
        for _ in 0..self.games.len() {
            self.add_game()?;
            let (mut old, start) = (self.games.remove(0), Instant::now());
            signal(&old, "-TERM")?;
            ensure!(old.child.wait()?.success(), "a node has not exited with 0");
            drains.push(start.elapsed().as_secs_f64());
            sleep(SECOND);
        }
        Ok(format!("they exited with 0 after {drains:.1?} s"))
    }

    fn kill_game(&mut self) -> anyhow::Result<String> {
        let rooms = self.victim().metrics()("rooms{");
        sleep(SECOND);
        self.all_play()?;
        self.add_game().map(|()| format!("it had {rooms} rooms"))
    }

    fn kill_gateway(&mut self) -> anyhow::Result<String> {
        let packets = |gateway: &Process| gateway.metrics()("gateway_packets_total") as u64;
        self.gateways.sort_by_cached_key(packets);
        let share = 100 * packets(&self.gateways[1]) / self.gateways.iter().map(packets).sum::<u64>();
        self.gateways.pop();
        sleep(SECOND);
        Ok(format!("it had carried {share}% of all packets"))
    }

    fn freeze_game(&mut self) -> anyhow::Result<String> {
        let mut frozen = self.victim();
        signal(&frozen, "-STOP")?;
        sleep(15 * SECOND);
        signal(&frozen, "-CONT")?;
        ensure!(!frozen.child.wait()?.success(), "the node has not found that it is out");
        let log = frozen.log.take().expect("it is a node").join().expect("it only reads");
        let refused = log.iter().filter(|line| line.contains("can write nothing")).count();
        self.add_game().map(|()| format!("{refused} of its writes were refused"))
    }

    /// It is healed when no node has been put out, each has its lease, and a new player makes a room.
    fn heal(&mut self) -> anyhow::Result<String> {
        let make_room = || {
            let mut newcomer =
                Connection::open(&self.gateways[0].addresses[0], Trust::unpinned(), Options::default())?;
            anyhow::Ok(newcomer.call(&Create { recipe: "messages".into(), is_private: true })?)
        };
        let has_lease = |node: &Process| node.metrics()("cluster_has_lease") == 1.0;
        let is_whole = || self.games.iter().chain(&self.gateways).all(has_lease) && make_room().is_ok();
        let took = until("the cluster heals", is_whole)?;
        sleep(12 * SECOND);
        ensure!(
            is_whole() && self.games.iter().all(|game| game.metrics()("cluster_nodes{role=\"game") == 3.0)
        );
        Ok(format!("a new player had a room after {:.1} s", took.as_secs_f64()))
    }

    fn check_database(&self) -> anyhow::Result<()> {
        self.accounts().for_each(|mut account| (account.is_resting, account.is_to_finish) = (true, true));
        until("all matches end", || self.accounts().all(|account| account.seen.endings > 0))?;
        sleep(2 * SECOND);
        let rooms = BTreeSet::from_iter(self.accounts().map(|account| account.room)).len();
        let results = self.database.rows("SELECT COUNT(*), result FROM game.matches GROUP BY result")?;
        let mut turns = self.database.rows("SELECT room, node FROM game.marks ORDER BY room, number")?;
        let marks = turns.len();
        turns.dedup();
        let late = turns.len() - BTreeSet::from_iter(&turns).len();
        println!(
            "\n{rooms} matches have the results {results:?}; {late} of {marks} writes came after the next owner's"
        );
        ensure!(results == [format!("{rooms}\tplayed out")] && late == 0, "the database is wrong");
        Ok(())
    }

    fn run(mut self) -> anyhow::Result<()> {
        self.all_play()?;
        println!(
            "| fault | longest pause, ms: median | p99 | most | put out | reset | numbers lost or doubled | |"
        );
        println!("|---|--:|--:|--:|--:|--:|--:|---|");
        self.suffer("none, for 10 s", |_| Ok((sleep(10 * SECOND), String::new()).1))?;
        self.suffer("each game node is replaced", Self::replace_games)?;
        self.suffer("a game node is killed", Self::kill_game)?;
        self.suffer("a gateway is killed", Self::kill_gateway)?;
        self.suffer("a game node is frozen for 15 s", Self::freeze_game)?;
        self.suffer("the leader of NATS is killed", |rig| rig.nats.kill_leader().and_then(|()| rig.heal()))?;
        self.suffer("all of NATS is killed for 30 s", |rig| {
            rig.nats.kill_all();
            sleep(30 * SECOND);
            rig.nats.revive().and_then(|()| rig.heal())
        })?;
        self.check_database()
    }
}

pub fn run(players: usize, link: LinkSpec, seed: u64) -> anyhow::Result<()> {
    let (accounts, pads) = (Vec::from_iter((0..players).map(|_| Mutex::default())), &*record().leak());
    let (nats, database, rng) = (Nats::start(3)?, MariaDb::start()?, fastrand::Rng::with_seed(seed));
    let mut rig = Rig { games: Vec::new(), gateways: Vec::new(), database, nats, accounts: &accounts, rng };
    (0..3).try_for_each(|_| rig.add_game())?;
    rig.gateways = vec![node(&rig.nats, "gateway", "")?, node(&rig.nats, "gateway", "")?];
    let mut fleet =
        Fleet::new(Vec::from_iter(rig.gateways.iter().map(|it| &*it.addresses[0])).join(","), players);
    (fleet.frames_per_second, fleet.span, fleet.link, fleet.seed) = (30, 900 * SECOND, Some(link), seed);
    fleet.ramp *= 4;
    std::thread::scope(|scope| {
        let faults = scope.spawn(|| rig.run());
        let report = fleet.run(|number| robot(pads, &accounts[number]), |_| !faults.is_finished())?;
        faults.join().expect("it has not panicked").map_err(|error| error.context(report))
    })
}
