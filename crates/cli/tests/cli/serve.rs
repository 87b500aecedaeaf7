use std::process::Command;

use serde_json::json;

use crate::process::{Listener, failure, json};

/// With the folder of its data, and its key.
fn serve(config: &str) -> (Listener, tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["server.toml", "data"].map(|name| folder.path().join(name).display().to_string());
    // The machine that runs the tests is busy with other tests.
    std::fs::write(&paths[0], format!("max_load_percent = 1000\nlate_ms = 60000\n{config}")).unwrap();
    let mut server = Listener::start("serve --json --config {} --data {}", &[&paths[0], &paths[1]]);
    let key = server.says("server key ")["server key ".len()..].into();
    (server, folder, key)
}

#[test]
fn robots_really_play_each_game_on_a_server_with_no_settings_of_its_own() {
    let (server, _folder, _) = serve("");
    for game in ["--game arena --link wifi", "--light", "--game duel"] {
        let result = json(&format!("bots {} --count 4 --seconds 4 {game}", server.address), &[]);
        let counts = ["connected", "playing", "failed", "disconnected"].map(|name| result[name].clone());
        assert_eq!(
            (counts, &result["latency_ms"]["Join"]["calls"]),
            ([4, 4, 0, 0].map(Into::into), &json!(4)),
            "{result}"
        );
        assert!(result["frames_played"].as_u64() > Some(0) && result["bytes_received"].as_u64() > Some(0));
    }
    #[cfg(unix)]
    assert_eq!(server.stop()["sessions"], 12);
}

#[test]
fn robots_log_in_by_token_and_fail_when_refused_or_worse_than_their_baseline() {
    let (server, folder, key) = serve("anonymous = 'nobody'");
    let [signing, saved] =
        ["data/signing.key", "base.json"].map(|name| folder.path().join(name).display().to_string());
    let bots = format!("bots {} --count 2 --seconds 5 --game idle", server.address);
    assert!(failure(&bots.replace("seconds 5", "seconds 1"), &[]).contains("2 robots failed"));
    let bots = format!("{bots} --server-key {key} --signing-key {{}} --link fiber");
    json(&format!("{bots} --save {{}}"), &[&signing, &saved]);
    json(&format!("{bots} --tolerance 60000 --baseline {{}}"), &[&signing, &saved]);
    assert!(
        failure(&format!("{} --baseline {{}}", bots.replace("fiber", "delay=300ms")), &[&signing, &saved])
            .contains("p50 of Ping has gone from")
    );
    assert!(
        failure(&format!("{} --baseline {{}}", bots.replace("count 2", "count 3")), &[&signing, &saved])
            .contains("and this run is of")
    );
}

#[cfg(unix)]
#[test]
fn sigterm_lets_a_match_finish_and_then_exits_with_0() {
    use tickwire::client::protocol::{Draining, Join, Leave};
    use tickwire::client::{Code, Connection, Event, Options};
    use tickwire::transport::Trust;

    let (mut server, _folder, key) = serve("log_json = true");
    let mut player =
        Connection::open(&server.address, Trust::pin([key.parse().unwrap()]), Options::default()).unwrap();
    player.call(&Join::any("messages")).unwrap();
    server.signal(nix::sys::signal::SIGTERM);
    let line: serde_json::Value = serde_json::from_str(&server.says("draining")).unwrap();
    assert_eq!((&line["rooms"], &line["seconds"]), (&json!(1), &json!(300)));
    let mut events = std::iter::from_fn(|| player.wait_event(std::time::Duration::from_secs(20)));
    assert!(events.any(|event| matches!(event, Event::Push(push) if push.read::<Draining>().is_some())));
    assert_eq!(player.call(&Join::any("arena")).unwrap_err().code(), Some(Code::DRAINING));
    assert!(server.child.try_wait().unwrap().is_none());
    player.call(&Leave).unwrap();
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn the_doctor_names_what_to_raise_and_the_environment_overrides_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("server.toml");
    let doctor = |file: &str, variable: &str, value: &str| {
        std::fs::write(&path, file).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_tickwire"));
        let output = command.args(["doctor", "--config"]).arg(&path).env(variable, value).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let report = doctor("max_players = 1\nmax_queue = 0", "TICKWIRE_SERVE_MAX_PLAYERS", "8000000");
    let is_granted = report.contains("descriptors: ") && report.lines().next().unwrap().ends_with("enough");
    assert!(is_granted || report.contains("ulimit -n 8001024"), "{report}");
    assert!(report.contains("receive buffer: "));
    assert!(
        doctor("", "TICKWIRE_SERVE_SHARD", "1")
            .contains(r#"TICKWIRE_SERVE_SHARD: there is no key "shard"; the nearest is "shards""#)
    );
    assert!(
        doctor("\nlisen = 1", "OTHER", "")
            .contains(r#"server.toml, line 2: there is no key "lisen"; the nearest is "listen""#)
    );
}

#[test]
fn a_token_comes_with_the_secret_for_the_door() {
    let (_server, folder, key) = serve("");
    let [signing, door] =
        ["signing", "door"].map(|name| folder.path().join(format!("data/{name}.key")).display().to_string());
    let made = json(
        &format!("token --key {{}} --door-key {{}} --audience tickwire --player ann --server-key {key}"),
        &[&signing, &door],
    );
    let (door_key, token) = (
        std::fs::read_to_string(door).unwrap().parse().unwrap(),
        made["token"].as_str().unwrap().parse().unwrap(),
    );
    assert_eq!(made["door_secret"], tickwire::server::door_secret(&door_key, &token));
}

#[test]
#[ignore = "needs openssl and curl; .ci/run runs it"]
fn the_players_side_of_http_shows_a_real_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let run = |words: &str| {
        let mut words = words.split(' ');
        let output = Command::new(words.next().unwrap()).args(words).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    run(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem",
    );
    let config = folder.path().join("server.toml").display().to_string();
    let [cert, key, data] = ["cert.pem", "key.pem", "data"].map(|name| folder.path().join(name));
    std::fs::write(&config, format!("cert = {cert:?}\ncert_key = {key:?}\ndata = {data:?}")).unwrap();
    let mut server = Listener::start("serve --config {}", &[&config]);
    let url = server.says("http listening on ")["http listening on ".len()..].to_owned();
    let about = run(&format!("curl --silent --show-error --noproxy * --cacert cert.pem {url}/v1/server"));
    assert!(url.starts_with("https://"));
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&about).unwrap()["addresses"],
        json!([server.address])
    );
}
