use tickwire::link::PRESETS;

use crate::process::*;

#[test]
fn its_own_clients_end_exact_over_real_sockets() {
    let result = json("stream {} --tick-rate 300 --clients 20 --link wifi --seconds 0.5", &[SAMPLE]);
    assert_eq!([&result["ticks"], &result["values_wrong"], &result["final_state_equal"]], [150, 0, 20]);
    assert!(
        result["values_checked"].as_u64().unwrap() > 0
            && result["server_cpu"]["percent"].as_f64().unwrap() > 0.0
    );
}

/// Streams a file through every preset on virtual time, and holds the result to the documented figures.
fn check_presets(file: &str, hertz: f64) {
    for (preset, _) in PRESETS {
        let result =
            json(&format!("stream {{}} --tick-rate {hertz} --clients 4 --link {preset} --simulate"), &[file]);
        assert_eq!([&result["values_wrong"], &result["final_state_equal"]], [0, 4], "{file} on {preset}");
        if *preset == "4g" {
            assert!(result["exact_percent"].as_f64().unwrap() >= 90.0, "{file}: {result}");
            assert!(
                result["age_ms"]["p99"].as_f64().unwrap() < f64::max(150.0, 3000.0 / hertz),
                "{file}: {result}"
            );
        }
    }
}

#[test]
fn the_sample_is_exact_on_every_preset() {
    check_presets(SAMPLE, 30.0);
}

#[test]
fn repair_recovers_lost_ticks() {
    let words = "stream {} --tick-rate 30 --clients 8 --link 4g --simulate --repair";
    let [off, fast] = ["off", "fast"]
        .map(|mode| json(&format!("{words} {mode}"), &[SAMPLE])["exact_percent"].as_f64().unwrap());
    assert!(off < 97.0 && fast > 99.0, "{off} {fast}");
}

#[test]
#[ignore = "needs real recordings in $TICKWIRE_DATA; .ci/run runs it"]
fn real_recordings_are_exact_on_every_preset() {
    let folder = std::path::Path::new(&std::env::var("TICKWIRE_DATA").unwrap()).join("recordings");
    let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        let name = file.file_name().unwrap().to_str().unwrap();
        let rates = [("dense", 22.0), ("melee", 60.0), ("hl2dm", 16.7), ("nfl", 10.0)];
        check_presets(
            file.to_str().unwrap(),
            rates.iter().find(|(kind, _)| name.contains(kind)).map_or(30.0, |rate| rate.1),
        );
    }
}

#[test]
fn watch_writes_rows_of_the_file_in_order_and_all_of_its_last_tick() {
    let (folder, file) = (tempfile::tempdir().unwrap(), std::fs::read_to_string(SAMPLE).unwrap());
    let out = folder.path().join("seen.csv");
    let mut server = Listener::start("stream {} --tick-rate 150 --wait 1 --repair off", &[SAMPLE]);
    let words =
        format!("watch {} --out {{}} --link delay=5ms,shuffle=10ms,loss=10% --repair fast", server.address);
    let result = json(&words, &[out.to_str().unwrap()]);
    assert!(server.child.wait().unwrap().success());

    let (seen, mut rows) = (std::fs::read_to_string(out).unwrap(), file.lines());
    assert!(
        seen.lines().all(|line| rows.any(|row| row == line))
            && seen.starts_with("tick,entity,kind,x,y,score\n")
    );
    assert!(seen.ends_with(&file[file.find("\n299,").unwrap()..]));
    assert!(result["ticks"].as_u64() > Some(285), "{result}");
    assert_eq!(result["rows"], seen.lines().count() - 1);
}

#[test]
fn a_bad_file_and_a_dead_link_fail_with_their_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "tick,entity,x\n0,0,1\n1,0,oops\n").unwrap();
    let error = failure("stream {} --tick-rate 30", &[file.path().to_str().unwrap()]);
    assert!(error.contains("line 3, column 3 (x): \"oops\" is not a number"), "{error}");
    assert!(failure("stream {} --tick-rate 30 --simulate --link loss=100%", &[SAMPLE]).contains("no answer"));
}
