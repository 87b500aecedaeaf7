//! The files that a release's command has written, and every later one must open.

use std::fs;

use serde_json::{Value, json};

use crate::process::json;
use crate::services::{Server, folder, path};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/formats");
const KEY: &str = "tw1-879461c00f5b89895d47f63a30013ac536f5c178121c2dce0e6f6ef4a969f346";

#[test]
fn a_data_folder_of_format_1_still_has_its_keys_players_and_results() {
    // The sample grows old, and nothing may be pruned for that.
    let folder = folder("results.match_days = 36500");
    fs::create_dir(path(&folder, "data")).unwrap();
    for file in fs::read_dir(format!("{SAMPLES}/data-1")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join("data").join(file.file_name())).unwrap();
    }
    let server = Server::start(&folder);
    let login = server.web.ok(
        &Value::Null,
        "POST /v1/login",
        json!({ "email": "ann@game.example", "password": "correct horse" }),
    );
    let guest = server.web.ok(
        &Value::Null,
        "POST /v1/login",
        json!({ "device": "a-random-secret-that-the-game-keeps" }),
    );
    assert_eq!([&login["key"], &login["player"]], [&json!(KEY), &guest["player"]]);
    assert_eq!(server.web.get(&login, "/v1/saves/slot1")["value"], json!({ "level": 3 }));
    assert_eq!(server.web.get(&login, "/v1/wallet")["items"], json!({ "coins": 90, "sword": 1 }));
    assert!(server.web.get(&login, "/v1/leaderboards/duel").to_string().contains("1520"));
}

#[test]
fn settings_and_a_baseline_of_format_1_open() {
    assert!(json("doctor --config {}", &[&format!("{SAMPLES}/settings-1.toml")])["checks"].is_array());
    let folder = folder("");
    let server = Server::start(&folder);
    let words = format!(
        "bots {} --count 1 --game idle --seconds 1 --tolerance 65535 --baseline {{}}",
        server.listener.address
    );
    assert_eq!(json(&words, &[&format!("{SAMPLES}/baseline-1.json")])["connected"], 1);
}
