//! Nodes as processes, on a real NATS.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{SIGCONT, SIGSTOP, SIGTERM};
use serde_json::{Value, json};
use tempfile::TempDir;
use tickwire::client::protocol::{Create, Join, Reset};
use tickwire::client::{Connection, Event, Options};
use tickwire::transport::Trust;

use crate::process::{Listener, command, failure, json};
use crate::services::{Server, buy_fifty_twice, connect, folder, path};

fn nats(folder: &TempDir, flags: &str) -> Listener {
    let mut command = Command::new("nats-server");
    command.args(format!("-a 127.0.0.1 -js -sd nats {flags}").split(' ')).current_dir(folder);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut nats =
        Listener { stderr: BufReader::new(child.stderr.take().unwrap()), child, address: String::new() };
    nats.address = nats.says("client connections on ").rsplit(' ').next().unwrap().into();
    nats.says("Server is ready");
    nats
}

/// With a folder whose settings name it.
fn broker() -> (Listener, TempDir, TempDir) {
    let own = tempfile::tempdir().unwrap();
    let nats = nats(&own, "-p -1");
    let shared = folder(&format!("nats = 'nats://{}'", nats.address));
    (nats, own, shared)
}

fn node(folder: &TempDir, role: &str) -> Listener {
    let mut node =
        Listener::start(&format!("serve --role {role} --config {{}}"), &[&path(folder, "server.toml")]);
    node.says("node ");
    node
}

fn ask(folder: &TempDir, words: &str) -> Value {
    json(&format!("{words} --config {{}}"), &[&path(folder, "server.toml")])
}

#[track_caller]
fn soon(mut is_so: impl FnMut() -> bool) {
    assert!((0..600).any(|_| is_so() || (std::thread::sleep(Duration::from_millis(100)), false).1));
}

fn players(folder: &TempDir) -> u64 {
    ask(folder, "cluster nodes")["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|node| node["players"].as_u64())
        .sum()
}

fn is_told_of_reset(player: &mut Connection) -> bool {
    let events = std::iter::from_fn(|| player.wait_event(Duration::from_secs(60)));
    let mut events = events.inspect(|event| {
        if !matches!(event, Event::Play { .. }) {
            eprintln!("{event:?}")
        }
    });
    events.any(|event| matches!(event, Event::Push(push) if push.read::<Reset>().is_some()))
}

fn anonymous(addresses: &str) -> Connection {
    Connection::open(addresses, Trust::unpinned(), Options::default()).unwrap()
}

#[test]
#[ignore = "needs nats-server"]
fn a_local_cluster_serves_journeys_takes_settings_keeps_a_log_and_replays_and_stops_whole() {
    let folder = folder("");
    let [config, data, shared, replay] =
        ["server.toml", "data", "shared.toml", "match.replay"].map(|name| path(&folder, name));
    let mut up = Server::new(Listener::start(
        "cluster up --json --sandbox-payments --config {} --data {}",
        &[&config, &data],
    ));
    let url = up.listener.says("nats listening on ").rsplit(' ').next().unwrap().to_owned();
    let words = |words: &str| format!("{words} --nats {url}");
    let ask = |what: &str, paths: &[&str]| json(&words(what), paths);
    assert_eq!(json(&format!("bots {} --journey --count 6", up.web.1), &[])["journeys"], 6);
    let (ann, nodes) = (up.web.guest("ann"), ask("cluster nodes", &[])["nodes"].take());
    let roles = Vec::from_iter(nodes.as_array().unwrap().iter().map(|node| node["roles"].clone()));
    assert_eq!(
        json!([roles, ann["addresses"]]),
        json!([[["game"], ["game"], ["gateway"], ["login", "admin"]], [up.listener.address]])
    );

    let mut files =
        std::fs::read_dir(folder.path().join("data/replays")).unwrap().map(|file| file.unwrap().path());
    let room = files.next().unwrap().file_stem().unwrap().display().to_string();
    ask(&format!("cluster replay {room} --out {{}}"), &[&replay]);
    json("replay verify {}", &[&replay]);

    let mut player = connect(&ann);
    let mut may_create = || player.call(&Create { recipe: "messages".into(), is_private: true }).is_ok();
    std::fs::write(&shared, "max_room = 0").unwrap();
    assert!(
        failure(&words("config push {}"), &[&shared])
            .contains(r#"shared.toml, line 1: there is no key "max_room""#)
    );
    for (text, is_open) in [("", true), ("max_rooms = 0", false)] {
        std::fs::write(&shared, text).unwrap();
        ask(
            "config push {} --tables {}",
            &[&shared, concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/tables")],
        );
        assert_eq!(may_create(), is_open);
    }
    assert_eq!((&ask("config rollback", &[])["restores"], may_create()), (&json!(1), true));
    assert_eq!(ask("config history", &[])["versions"].as_array().unwrap().len(), 3);
    assert_eq!(
        ask("config show 2", &[]),
        json!({ "settings": "max_rooms = 0", "tables": ["items.csv", "monsters.csv"] })
    );
    let about_ann = format!("logs --player {}", ann["player"].as_str().unwrap());
    soon(|| ask(&about_ann, &[])["lines"][0]["text"] == "logged in");
    let stray = failure(&words("serve --listen 0 --data {}"), &[&path(&folder, "other")]);
    assert!(
        stray.contains("other nodes have another database")
            && ask("cluster nodes", &[])["nodes"][4].is_null(),
        "{stray}"
    );
    ask("cluster rotate-keys", &[]);
    connect(&up.web.guest("bob"));

    let old = nodes[0]["id"].as_str().unwrap();
    let mut follower =
        command(&words(&format!("logs --follow --node {old}")), &[]).stdout(Stdio::piped()).spawn().unwrap();
    ask(&format!("cluster drain {old}"), &[]);
    let lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let line = lines.map(Result::unwrap).find(|line| line.contains("draining")).unwrap();
    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert!(line.contains(&format!("{old} info  draining")), "{line}");
    soon(|| ask("cluster nodes", &[])["nodes"].as_array().unwrap().len() == 3);
    assert!(may_create() && ask("logs", &[])["lines"].to_string().contains("the keys are new"));
    assert_eq!(up.listener.stop()["stopped"], 3);
    assert!(failure(&words("cluster nodes"), &[]).contains("cannot connect to 127.0.0.1"));
}

#[test]
#[ignore = "needs nats-server"]
fn robots_play_on_through_a_gateway_while_their_node_is_replaced_twice_and_each_exits_with_0() {
    let (_nats, _store, folder) = broker();
    let (mut old, gateway) = (node(&folder, "game"), node(&folder, "gateway"));
    std::thread::scope(|scope| {
        let bots = scope
            .spawn(|| json(&format!("bots {} --count 12 --seconds 12 --link wifi", gateway.address), &[]));
        for _ in 0..2 {
            soon(|| players(&folder) == 12);
            let new = node(&folder, "game");
            old.signal(SIGTERM);
            assert!(std::mem::replace(&mut old, new).child.wait().unwrap().success() && !bots.is_finished());
        }
        let result = bots.join().unwrap();
        assert_eq!(
            json!([result["playing"], result["latency_ms"]["Join"]["calls"]]),
            json!([12, 12]),
            "{result}"
        );
    });
    assert_eq!(ask(&folder, "logs")["lines"].to_string().matches("a room has moved").count(), 4);
}

#[test]
#[ignore = "needs nats-server"]
fn a_match_outlives_its_gateway_its_node_and_the_next_which_freezes_and_wakes_to_exit_with_1() {
    let (_nats, _store, folder) = broker();
    let (first, [used, spare]) = (Server::start(&folder), [(); 2].map(|()| node(&folder, "gateway")));
    // A player is told only of the gateways that their node has heard of.
    soon(|| ask(&folder, "cluster nodes")["nodes"].as_array().unwrap().len() == 3);
    std::thread::sleep(Duration::from_secs(1));
    spare.signal(SIGSTOP);
    let mut player = anonymous(&format!("{},{}", used.address, spare.address));
    let room = player.call(&Join::any("arena")).unwrap().id;
    spare.signal(SIGCONT);
    drop(used);
    let mut second = node(&folder, "game");
    assert_eq!(player.call(&Join::id(room)).unwrap().id, room);
    soon(|| first.metrics().contains("tickwire_checkpoints_total"));
    drop(first);
    std::fs::write(path(&folder, "shared.toml"), "").unwrap();
    assert_eq!(ask(&folder, &format!("config push {}", path(&folder, "shared.toml")))["version"], 1);
    assert!(is_told_of_reset(&mut player));
    let _third = node(&folder, "game");
    second.signal(SIGSTOP);
    assert!(is_told_of_reset(&mut player) && player.client.room().unwrap().id == room);
    second.signal(SIGCONT);
    second.says("this node's lease has run out");
    assert_eq!(second.child.wait().unwrap().code(), Some(1));
    assert_eq!(
        ask(&folder, &format!("logs --room {room}"))["lines"]
            .to_string()
            .matches("to its checkpoint")
            .count(),
        2
    );
}

#[test]
#[ignore = "needs nats-server"]
fn when_nats_has_been_away_for_longer_than_a_lease_the_same_nodes_go_on() {
    let (broker, store, folder) = broker();
    let nodes = [(); 2].map(|()| node(&folder, "game"));
    let (mut player, port) =
        (anonymous(&nodes[0].address), broker.address.rsplit(':').next().unwrap().to_owned());
    let (room, before) =
        (player.call(&Join::any("messages")).unwrap().id, ask(&folder, "cluster nodes")["nodes"].take());
    drop(broker);
    std::thread::sleep(Duration::from_secs(7));
    assert!(anonymous(&nodes[1].address).log_in().unwrap_err().to_string().contains("NATS"));
    let _broker = nats(&store, &format!("-p {port}"));
    soon(|| anonymous(&nodes[1].address).call(&Join::id(room)).is_ok());
    std::thread::sleep(Duration::from_secs(7));
    let after = ask(&folder, "cluster nodes")["nodes"].take();
    assert!((0..2).all(|at| before[at]["id"] == after[at]["id"]) && player.call(&Join::id(room)).is_ok());
}

#[test]
#[ignore = "needs nats-server"]
fn fifty_purchases_sent_to_two_nodes_of_which_one_is_killed_spend_100_coins_exactly() {
    let (_nats, _store, folder) = broker();
    let [first, other] = [(); 2].map(|()| Server::start(&folder));
    buy_fifty_twice(first, Some(&other.web.clone()), || other);
}

#[test]
#[ignore = "needs nats-server and openssl"]
fn a_node_shows_nats_a_password_and_a_certificate_and_no_refusal_repeats_the_password() {
    let store = tempfile::tempdir().unwrap();
    let signed =
        "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
    for (name, more) in [("ca", ""), ("own", signed)] {
        let words = format!(
            "req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        );
        assert!(
            Command::new("openssl")
                .args(words.split_whitespace())
                .current_dir(&store)
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    let nats = nats(
        &store,
        "-p -1 --user game --pass s3@cret --tlsverify --tlscert own.pem --tlskey own.key --tlscacert ca.pem",
    );
    let [ca, cert, key] = ["ca.pem", "own.pem", "own.key"].map(|name| path(&store, name));
    let settings = |password: &str, files: &str| {
        folder(&format!("nats = 'tls://game:{password}@{}'\n{files}", nats.address))
    };
    let all = format!("nats_ca = '{ca}'\nnats_cert = '{cert}'\nnats_key = '{key}'");
    let good = settings("s3%40cret", &all);
    anonymous(&node(&good, "game").address).call(&Join::any("arena")).unwrap();
    for (password, files) in [("wrong-cret", &*all), ("s3%40cret", all.lines().next().unwrap())] {
        let refusal =
            failure("serve --listen 0 --config {}", &[&path(&settings(password, files), "server.toml")]);
        assert!(refusal.contains("NATS: cannot connect") && !refusal.contains("cret"), "{refusal}");
    }
}

#[test]
#[ignore = "needs nats-server"]
fn nodes_that_start_together_with_three_new_nats_servers_all_come_up() {
    let stores = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let free = [(); 3].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let routes = free.map(|socket| format!("nats://{}", socket.local_addr().unwrap()));
    let flags = |at: usize| {
        format!("-p -1 -n {at} --cluster_name all --cluster {} --routes {}", routes[at], routes.join(","))
    };
    let servers = [0, 1, 2].map(|at| nats(&stores[at], &flags(at)));
    let folder = folder(&format!(
        "nats = '{}'",
        servers.each_ref().map(|it| format!("nats://{}", it.address)).join(",")
    ));
    let _nodes = std::thread::scope(|scope| {
        let starts =
            ["game", "game", "game", "game", "gateway"].map(|role| scope.spawn(|| node(&folder, role)));
        starts.map(|start| start.join().unwrap())
    });
    soon(|| ask(&folder, "cluster nodes")["nodes"].to_string().matches("serving").count() == 5);
}
