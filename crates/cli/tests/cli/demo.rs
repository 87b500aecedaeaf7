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
    assert!(failure("demo --headless --link loss=100%", &[]).contains("cannot connect"));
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
        failure("demo --headless --inputs {} --record {}", &[&write(&clean), &write(&clean)])
            .contains("overwrite")
    );
    for (text, words) in [
        (clean.replace("trigger", "shoulder"), "no column `trigger`"),
        (clean.replace("-80", "-800"), "at tick 0, player 1 has -800 in `stick_x`"),
        (clean.replace("-80", "-0.8"), "`stick_x` has fractions"),
        (clean.clone() + "0,2,0,0,0,0,0,0", "2 players, and it has 3"),
    ] {
        assert!(failure("demo --headless --inputs {}", &[&write(&text)]).contains(words), "{words}");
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
fn a_demo_fails_if_a_player_is_gone_at_the_end() {
    assert!(
        failure("demo --headless --seconds 20 --link 4g,outage=2s..60s", &[]).contains("did not come back")
    );
}
