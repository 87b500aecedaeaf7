use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::process::{Listener, SAMPLE, failure, json};

/// A server, and its addresses for UDP, TCP and WebSocket.
fn on_every_carrier(words: &str, paths: &[&str]) -> (Listener, [String; 3]) {
    let mut server = Listener::start(&format!("{words} --listen tcp://0 --listen ws://:0"), paths);
    let [websocket, udp] = [(); 2].map(|()| server.next_address());
    let tcp = server.address.clone();
    (server, [udp, tcp, websocket])
}

#[test]
fn ping_takes_each_carrier_and_the_one_that_answers() {
    let (_echo, [udp, tcp, websocket]) = on_every_carrier("echo", &[]);
    let blocked = Listener::start("proxy --link loss=100% --to {}", &[&udp]);
    let both = format!("{},{websocket}/play", blocked.address);
    for (address, carrier) in
        [(&format!("udp://{udp}"), "udp"), (&tcp, "tcp"), (&websocket, "ws"), (&both, "ws")]
    {
        let report = json("ping {} --count 20 --rate 200", &[address]);
        assert_eq!((report["received"].as_u64(), report["carrier"].as_str()), (Some(20), Some(carrier)));
    }
    assert!(failure("ping sctp://7777", &[]).contains("the carriers are"));
}

#[test]
fn ping_takes_the_carriers_that_have_a_certificate() {
    let mut echo = Listener::start("echo --listen wss://0,quic://0,https://0", &[]);
    for address in [echo.address.clone(), echo.next_address(), echo.next_address()] {
        let report = json("ping {} --count 20 --rate 200", &[&address]);
        assert!(
            report["received"] == 20 && report["carrier"] == address.split_once(':').unwrap().0,
            "{report}"
        );
    }
    assert_eq!(echo.says("certificate sha-256 ").len(), 20 + 64);
    let error = failure("echo --listen wss://0 --cert {} --cert-key {}", &[SAMPLE, SAMPLE]);
    assert!(error.contains("chase.csv\": it holds no certificate in PEM"), "{error}");
}

#[test]
fn peers_meet_at_a_rendezvous_which_also_answers_stun() {
    let mut rendezvous = Listener::start("rendezvous --listen 0", &[]);
    let (name, second) = (format!("p2p://{}/den", rendezvous.address), rendezvous.next_address());
    assert!(failure("ping {}", &[&name]).contains("nobody hosts under this name"));
    let mut echo = Listener::start("echo --listen {}", &[&name]);
    echo.says("listed at the rendezvous, which sees");
    assert_eq!(json("ping {} --count 5", &[&name])["carrier"], "udp");
    Listener::start("echo --listen {}", &[&name]).says("this name is taken");

    let nat = Listener::start("proxy --to {}", &[&second]);
    for (other, is_symmetric) in [(&second, false), (&nat.address, true)] {
        let report = json("stun {} {}", &[&rendezvous.address, other]);
        assert!(
            report["public"][0] == format!("127.0.0.1:{}", report["local_port"])
                && report["symmetric"] == is_symmetric
        );
    }
}

#[test]
fn a_recording_is_watched_over_a_stream() {
    let (_stream, [.., websocket]) =
        on_every_carrier("stream {} --tick-rate 600 --clients 2 --wait 1", &[SAMPLE]);
    let out = tempfile::NamedTempFile::new().unwrap();
    json("watch {} --out {}", &[&websocket, out.path().to_str().unwrap()]);
    let [file, seen] = [SAMPLE.as_ref(), out.path()].map(|path| std::fs::read_to_string(path).unwrap());
    assert!(seen.ends_with(&file[file.find("\n299,").unwrap()..]));
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// It was free a moment ago.
fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Waits until something listens there.
fn call(port: u16) -> TcpStream {
    let start = Instant::now();
    loop {
        match TcpStream::connect(("127.0.0.1", port)) {
            Ok(stream) => return stream,
            Err(error) => assert!(start.elapsed() < Duration::from_secs(30), "{error}"),
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[cfg(unix)]
#[test]
fn with_no_descriptor_to_spare_accepting_pauses_and_then_strangers_give_way() {
    let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
    let report = std::fs::File::create(folder.path().join("report")).unwrap();
    let script = format!("ulimit -n 32; exec \"$0\" echo --listen tcp://{port} --json");
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_tickwire")]).stdout(report).stderr(Stdio::null());
    let (mut echo, start) = (Running(command.spawn().unwrap()), Instant::now());
    let crowd = Vec::from_iter((0..60).map(|_| call(port)));
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(json(&format!("ping tcp://{port} --count 3"), &[])["received"], 3);
    drop(crowd);
    assert!(Command::new("sh").args(["-c", &format!("kill {}", echo.0.id())]).status().unwrap().success());
    assert!(echo.0.wait().unwrap().success());
    let report: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("report")).unwrap()).unwrap();
    assert!(report["connections"]["crowded_out"].as_u64() > Some(0), "{report}");
    let pauses = u128::from(report["connections"]["accept_pauses"].as_u64().unwrap());
    assert!((1..=start.elapsed().as_millis() / 100 + 1).contains(&pauses), "{report}");
}

#[test]
#[ignore = "needs nginx; .ci/run runs it"]
fn a_websocket_works_behind_nginx_as_the_guide_sets_it_up() {
    let (_echo, [.., websocket]) = on_every_carrier("echo --trust-proxy 127.0.0.1", &[]);
    let guide = include_str!("../../../../docs/carriers.md");
    let location = guide.split_once("```nginx").unwrap().1.split_once("```").unwrap().0;
    let (location, port, folder) =
        (location.replace("127.0.0.1:7778", &websocket[5..]), free_port(), tempfile::tempdir().unwrap());
    let temporaries =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path .;")).concat();
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}}
         http {{ access_log off; {temporaries} server {{ listen 127.0.0.1:{port}; {location} }} }}"
    );
    std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
    let _nginx = Running(
        Command::new("nginx")
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(folder.path())
            .spawn()
            .unwrap(),
    );
    call(port);
    let report = json(&format!("ping ws://{port}/play --count 50 --rate 200 --size 3000"), &[]);
    assert_eq!((report["received"].as_u64(), report["carrier"].as_str()), (Some(50), Some("ws")));
}
