use std::io::Write;

use crate::process::{Listener, failure, json};

#[test]
fn a_ping_feels_the_link_that_is_given_scheduled_or_typed() {
    let (echo, schedule) = (Listener::start("echo", &[]), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&schedule, "time;link\r\n0,2;\r\n").unwrap();
    let (words, paths) =
        ("proxy --to {} --link delay=10ms --schedule {}", [&echo.address, schedule.path().to_str().unwrap()]);
    assert!(failure(&format!("{words} --listen 0"), &paths).contains("line 2"));

    std::fs::write(&schedule, "time;link\r\n0.2;up.delay=50ms\r\n").unwrap();
    let mut proxy = Listener::start(words, &paths);
    let median = |proxy: &Listener| {
        json("ping {} --count 10", &[&proxy.address])["round_trip_ms"]["p50"].as_f64().unwrap()
    };
    assert_eq!([proxy.says("link"), proxy.says("link")], ["link delay=10ms", "link up.delay=50ms"]);
    assert!(median(&proxy) >= 49.9);
    assert!(proxy.says(" clients").starts_with("1 clients | up "));

    proxy.child.stdin.as_mut().unwrap().write_all(b"3g\n\ndelay=60ms\nCut\nmend\n").unwrap();
    assert!(proxy.says("not changed").contains("no such preset"));
    assert_eq!([(); 3].map(|()| proxy.says("link")), ["link delay=60ms", "link cut", "link delay=60ms"]);
    assert!(median(&proxy) >= 119.9);
}

#[test]
fn it_ends_with_its_counts() {
    let counts = json("proxy --tcp --listen 0 --to 9 --link 4g --seconds 0.1", &[]);
    assert_eq!([&counts["clients"], &counts["up"]["packets"], &counts["down"]["lost"]], [0; 3]);
}
