use std::io::{BufRead, BufReader, Read, Write};

use serde_json::Value;

use crate::process::*;

fn demo(words: &str, paths: &[&str]) -> Value {
    json(&format!("demo --game duel --headless {words}"), paths)
}

#[test]
fn a_recorded_duel_verifies_and_any_change_to_it_is_placed() {
    let folder = tempfile::tempdir().unwrap();
    let [whole, other, changed] =
        ["whole", "other", "changed"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    let rollback = demo("--mode rollback --link 4g --seconds 10 --record {}", &[&whole]);
    let lockstep = demo("--mode lockstep --link 4g --seconds 10 --record {}", &[&other]);
    assert!([&rollback, &lockstep].iter().all(|report| report["ticks"] == 600 && report["desyncs"] == 0));
    assert!(rollback["rollbacks"].as_u64() > Some(20) && lockstep["rollbacks"] == 0);
    assert_eq!(demo("--mode rollback --link 4g --seconds 10", &[]), rollback);
    for words in ["replay info {}", "replay verify {}"] {
        let report = json(words, &[&whole]);
        assert!(
            report["ticks"] == 600
                && report["complete"] == true
                && report["checksum"] == rollback["checksum"]
        );
    }
    assert_eq!(json("replay diff {} {}", &[&whole, &whole])["same"], true);
    let output = run("replay diff {} {}", &[&whole, &other]);
    assert!(!output.status.success() && output.stdout.starts_with(b"the inputs differ at tick "));

    let mut bytes = std::fs::read(&whole).unwrap();
    std::fs::write(&changed, &bytes[..bytes.len() / 2]).unwrap();
    let cut = json("replay verify {}", &[&changed]);
    assert!(cut["complete"] == false && (250..350).contains(&cut["ticks"].as_u64().unwrap()));
    bytes[2000] ^= 1;
    std::fs::write(&changed, &bytes).unwrap();
    assert!(failure("replay verify {}", &[&changed]).contains("damaged or has been changed at byte 19"));
    assert!(failure("replay info {}", &[SAMPLE]).contains("not a tickwire replay"));
    assert!(failure("demo --game duel --headless --link loss=100%", &[]).contains("cannot connect"));
}

#[test]
fn controllers_from_a_file_give_one_match_in_any_mode_and_however_the_file_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let write = |text: &str| {
        std::fs::write(folder.path().join("pads.csv"), text).unwrap();
        folder.path().join("pads.csv").to_str().unwrap().to_owned()
    };
    let rows = (0..400).map(|row| {
        format!("{},{},{},0,0,0,0,{}\n", row / 2, row % 2, 80 - row % 2 * 160, row / 16 % 2 * 256)
    });
    let clean =
        format!("tick,player,stick_x,stick_y,cstick_x,cstick_y,trigger,buttons\n{}", String::from_iter(rows));
    let expected = demo("--mode lockstep --link fiber --inputs {}", &[&write(&clean)]);
    let saved = format!("\u{feff}Finals\r\n{}", clean.to_uppercase().replace(',', ";").replace('\n', "\r\n"));
    let found = demo("--mode rollback --link awful,outage=2s..7s --inputs {}", &[&write(&saved)]);
    assert!(found["ticks"] == 200 && found["checksum"] == expected["checksum"]);
    assert_ne!(demo("--inputs {}", &[&write(&clean.replace("256", "0"))])["checksum"], expected["checksum"]);
    assert!(
        failure("demo --game duel --headless --inputs {} --record {}", &[&write(&clean), &write(&clean)])
            .contains("overwrite")
    );
    for (text, words) in [
        (clean.replace("trigger", "shoulder"), "no column `trigger`"),
        (clean.replace("-80", "-800"), "at tick 0, player 1 has -800 in `stick_x`"),
        (clean.replace("-80", "-0.8"), "`stick_x` has fractions"),
        (clean.clone() + "0,2,0,0,0,0,0,0", "2 players, and it has 3"),
    ] {
        assert!(
            failure("demo --game duel --headless --inputs {}", &[&write(&text)]).contains(words),
            "{words}"
        );
    }
}

#[test]
#[ignore = "needs $TICKWIRE_DATA"]
fn real_controllers_give_the_same_match_in_lockstep_and_with_rollback() {
    for name in ["melee_a", "melee_b"] {
        let path = format!("{}/inputs/{name}.csv.gz", std::env::var("TICKWIRE_DATA").unwrap());
        let [lockstep, rollback] =
            ["lockstep", "rollback"].map(|mode| demo(&format!("--mode {mode} --inputs {{}}"), &[&path]));
        assert_eq!((&lockstep["checksum"], &rollback["desyncs"]), (&rollback["checksum"], &0.into()));
        assert!(rollback["rollbacks"].as_u64() > rollback["ticks"].as_u64().map(|ticks| ticks / 2));
    }
}

#[test]
fn the_arena_runs_in_all_three_modes() {
    let hosted = json("demo --game arena --mode authoritative --headless --seconds 20 --link 4g", &[]);
    let figure = |key: &str| hosted[key].as_f64().unwrap();
    assert!(
        figure("ticks") == 600.0 && figure("corrections") > 0.0 && figure("starved_inputs") < 6.0,
        "{hosted}"
    );
    assert!((5.0..24.0).contains(&figure("kbit_per_client")), "{hosted}");
    assert_eq!(json("demo --headless --seconds 20", &[]), hosted);
    assert!(
        json("demo --headless --seconds 20 --link burst", &[])["starved_inputs"].as_f64()
            > Some(figure("starved_inputs"))
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    for mode in ["lockstep", "rollback"] {
        let path = [file.path().to_str().unwrap()];
        let report = json(&format!("demo --mode {mode} --headless --seconds 5 --record {{}}"), &path);
        assert!(report["desyncs"] == 0 && json("replay verify {}", &path)["checksum"] == report["checksum"]);
    }
    for (words, cause) in [
        ("--game duel --mode authoritative", "lockstep or with rollback"),
        ("--headless --record x.replay", "--mode lockstep"),
        ("--headless --seconds 30 --link 4g,outage=9s..60s", "dropped out"),
    ] {
        assert!(failure(&format!("demo {words}"), &[]).contains(cause), "{words}");
    }
}

#[test]
#[ignore = "needs $TICKWIRE_DATA"]
fn real_controllers_in_the_arena_take_under_24_kbit_and_are_in_time() {
    for name in ["melee_a", "melee_b"] {
        let path = format!("{}/inputs/{name}.csv.gz", std::env::var("TICKWIRE_DATA").unwrap());
        let report = json("demo --headless --link 4g --inputs {}", &[&path]);
        let figure = |key: &str| report[key].as_f64().unwrap();
        assert!(
            figure("kbit_per_client") <= 24.0 && figure("starved_inputs") < figure("inputs") / 1000.0,
            "{report}"
        );
    }
}

#[test]
fn the_page_is_served_and_only_that_page_may_play() {
    let demo = Listener::start("demo", &[]);
    let ask = |path: &str, headers: &str| {
        let mut stream = std::net::TcpStream::connect(&demo.address).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nHost: {}\r\n{headers}\r\n", demo.address).unwrap();
        BufReader::new(stream).lines().next().unwrap().unwrap()
    };
    let from = |origin: &str| {
        let key = "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
        format!("Connection: upgrade\r\nUpgrade: websocket\r\n{key}\r\nOrigin: http://{origin}\r\n")
    };
    let answers = [
        ask("/", ""),
        ask("/../Cargo.toml", ""),
        ask("/play", &from(&demo.address)),
        ask("/play", &from("example.com")),
    ];
    assert_eq!(answers.each_ref().map(|line| &line[9..12]), ["200", "404", "101", "403"]);
}

#[test]
fn a_demo_fails_if_a_player_is_gone_at_the_end() {
    assert!(
        failure("demo --game duel --headless --seconds 20 --link 4g,outage=2s..60s", &[])
            .contains("did not come back")
    );
}

#[test]
fn a_demo_lasts_up_to_86_400_seconds() {
    // The inputs are read next, so that no day is played.
    let [longest, past] = ["86400", "86400.001"]
        .map(|seconds| failure("demo --headless --seconds {} --inputs no-such-file.csv", &[seconds]));
    assert!(longest.contains("no-such-file.csv"), "{longest}");
    assert!(past.contains("over the limit of 86400"), "{past}");
}

/// The next text from the demo, or none if it has hung up.
fn next_text(page: &mut impl Read) -> Option<Vec<u8>> {
    let mut read = |len: usize| {
        let mut bytes = vec![0; len];
        page.read_exact(&mut bytes).ok().map(|()| bytes)
    };
    let len = match read(2).filter(|head| head[0] == 0x81)?[1] {
        short @ ..126 => vec![short],
        126 => read(2)?,
        _ => read(8)?,
    };
    read(len.into_iter().fold(0, |len, byte| len << 8 | usize::from(byte)))
}

#[test]
fn a_pages_request_has_16_kibibytes() {
    let demo = Listener::start("demo --game duel", &[]);
    let mut page = BufReader::new(std::net::TcpStream::connect(&demo.address).unwrap());
    let upgrade = "GET /play HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\
                   Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    page.get_mut().write_all(upgrade.as_bytes()).unwrap();
    (&mut page).lines().map(Result::unwrap).find(String::is_empty).unwrap();
    next_text(&mut page).unwrap();
    let is_answered = [16_384u16, 16_385].map(|len| {
        let request = format!("{:1$}", r#"{"keys": []}"#, usize::from(len));
        let frame = [&[0x81, 0xfe][..], &len.to_be_bytes(), &[0; 4], request.as_bytes()].concat();
        page.get_mut().write_all(&frame).unwrap();
        next_text(&mut page).is_some()
    });
    assert_eq!(is_answered, [true, false]);
}
