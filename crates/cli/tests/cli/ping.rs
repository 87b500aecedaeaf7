use crate::process::*;

#[test]
fn every_class_is_echoed_and_the_reliable_ones_lose_nothing() {
    let echo = Listener::start("echo", &[]);
    for class in ["ordered", "reliable", "timely", "latest", "unreliable"] {
        let words = format!(
            "ping {} --size 1500 --rate 200 --count 60 --class {class} --link delay=5ms,loss=10%",
            echo.address
        );
        let result = json(&words, &[]);
        assert_eq!(
            (&result["sent"], &result["duplicates"], &result["corrupt"]),
            (&60.into(), &0.into(), &0.into())
        );
        assert!(result["round_trip_ms"]["p50"].as_f64().unwrap() >= 10.0);
        assert!(result["received"] == 60 || !["ordered", "reliable"].contains(&class), "{class}: {result}");
        assert!(result["out_of_order"] == 0 || !["ordered", "latest"].contains(&class), "{class}: {result}");
    }
}

#[test]
fn the_repair_that_ping_asks_for_holds_both_ways() {
    let echo = Listener::start("echo --repair off", &[]);
    let words =
        format!("ping {} --class unreliable --rate 200 --count 300 --link delay=20ms,loss=10%", echo.address);
    let [off, fast] = ["off", "fast"].map(|mode| json(&format!("{words} --repair {mode}"), &[]));
    assert!(off["repair_bytes"] == 0 && off["received"].as_u64() < Some(270), "{off}");
    assert!(fast["received"].as_u64() > Some(285), "{fast}");
}

#[test]
fn a_key_from_keygen_can_be_pinned_and_no_other_passes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("server.key");
    let path = file.to_str().unwrap();
    let public = json("keygen --out {}", &[path])["public_key"].as_str().unwrap().to_owned();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    assert!(failure("keygen --out {}", &[path]).contains("exists"));

    let echo = Listener::start("echo --key {}", &[path]);
    let ping = format!("ping {} --count 1", echo.address);
    assert_eq!(json(&format!("{ping} --server-key {public}"), &[])["received"], 1);
    assert!(String::from_utf8(run(&ping, &[]).stderr).unwrap().contains(&format!("fingerprint {public}")));
    let other = json("keygen", &[])["public_key"].as_str().unwrap().to_owned();
    assert!(failure(&format!("{ping} --server-key {other}"), &[]).contains("not the pinned one"));
}

#[test]
fn a_ping_goes_on_through_an_outage_and_a_narrow_path_by_the_address_that_answers() {
    let echo = Listener::start("echo", &[]);
    let words = format!(
        "ping 127.0.0.1:1,{} --size 3000 --rate 20 --count 60 --link mtu=700,outage=1s..4s",
        echo.address
    );
    let result = json(&words, &[]);
    assert!(result["received"] == 60 && result["interruptions"].as_u64() >= Some(1), "{result}");
}

#[test]
fn mistakes_are_named_and_every_command_has_an_example() {
    assert!(failure("ping nowhere", &[]).contains("HOST:PORT"));
    assert!(failure("ping 1 --link 3g", &[]).contains("no such preset"));
    assert!(failure("echo --key {}", &[SAMPLE]).contains("expected a server's secret key"));
    for command in
        ["stream", "watch", "measure", "echo", "ping", "lab", "keygen", "token", "schema", "path", "navmesh"]
    {
        let help = String::from_utf8(run(&format!("{command} --help"), &[]).stdout).unwrap();
        assert!(help.contains(&format!("\n  tickwire {command} ")), "{command}");
    }
}
