//! The plain door, and KCP's other implementations. `tests/peers/build` builds those.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use tickwire::net::{Door, DoorEvent, DoorOptions, KcpFec, KcpSeal, Proxy};

use crate::process::{Listener, failure};

const KEY: [u8; 32] = [7; 32];

fn peer(name: &str) -> Command {
    Command::new(format!("{}/../../target/peers/{name}", env!("CARGO_MANIFEST_DIR")))
}

fn lossy(address: &str) -> Proxy {
    let link = "delay=5ms,loss=10%".parse().unwrap();
    Proxy::udp("127.0.0.1:0", address.trim().trim_start_matches("kcp://"), link, 1).unwrap()
}

fn first_number(text: &[u8]) -> u64 {
    str::from_utf8(text).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

/// Checks that each message comes back.
fn echoes(door: &mut Door, address: &str, count: u16) {
    let line = door.dial(address).unwrap();
    let message = |number: u16| number.to_le_bytes().repeat(200);
    (0..count).for_each(|number| door.send(line, &message(number)).unwrap());
    for number in 0..count {
        let event = door.wait_event(Duration::from_secs(30));
        assert!(
            matches!(&event, Some(DoorEvent::Message { data, .. }) if *data == message(number)),
            "{event:?}"
        );
    }
}

#[cfg(unix)]
#[test]
fn echo_has_a_door_beside_its_sessions() {
    let mut echo = Listener::start("echo --json --listen kcp://0 --door tcp://0,ws://0 --kcp-fec 10+3", &[]);
    let mut options = DoorOptions::default();
    options.kcp.fec = KcpFec::Fixed(10, 3);
    let (mut door, [kcp, tcp, websocket]) =
        (Door::new(options).unwrap(), [(); 3].map(|()| echo.next_address()));
    let proxy = lossy(&kcp);
    [format!("kcp://{}", proxy.local_addr()), tcp, websocket]
        .iter()
        .for_each(|it| echoes(&mut door, it, 300));
    let report = echo.stop();
    assert!(
        report["clients"] == 3 && report["echoed"] == 900 && report["kcp_rebuilt"].as_u64() > Some(0),
        "{report}"
    );

    for (words, cause) in [
        ("--door 0", "a door's carriers are"),
        ("--listen kcp://0 --link 4g", "tickwire proxy"),
        ("--listen kcp://0 --kcp-fec 10", "such as 10+3"),
        ("--listen kcp://0 --kcp-key Cargo.toml", "16 or 32 bytes"),
    ] {
        assert!(failure(&format!("echo {words}"), &[]).contains(cause), "{words}");
    }
}

#[cfg(unix)]
#[test]
#[ignore = "needs kcp-go; .ci/run runs it"]
fn kcp_go_calls_us_under_loss_and_each_side_rebuilds_what_the_other_sent() {
    let key = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key, KEY).unwrap();
    let key = key.path().to_str().unwrap();
    for (ours, theirs) in [
        ("", ""),
        ("--kcp-fec auto --kcp-preset fast", ""),
        ("--kcp-stream", "-stream -size 3000"),
        ("--kcp-fec 10+3", "-data 10 -parity 3"),
        ("--kcp-fec 3+2 --kcp-crc", "-data 3 -parity 2 -crc"),
        ("--kcp-fec 10+3 --kcp-key {}", &format!("-data 10 -parity 3 -key {key}")),
    ] {
        let mut echo = Listener::start(&format!("echo --json --listen kcp://0 {ours}"), &[key]);
        let proxy = lossy(&echo.next_address());
        let call = peer("kcp_go")
            .args(theirs.split_whitespace())
            .args(["call", &proxy.local_addr().to_string()])
            .output();
        let (call, report) = (call.unwrap(), echo.stop());
        assert!(
            call.status.success() && report["echoed"] == 300 && report["bad_datagrams"] == 0,
            "{call:?} {report}"
        );
        let rebuilt = [first_number(&call.stdout), report["kcp_rebuilt"].as_u64().unwrap()];
        assert_eq!(rebuilt.map(|count| count >= 10), [theirs.contains("parity"); 2], "{ours}: {rebuilt:?}");
    }
}

#[test]
#[ignore = "needs kcp-go; .ci/run runs it"]
fn we_call_kcp_go_under_loss() {
    for (fec, seal, theirs) in
        [(KcpFec::Off, KcpSeal::Off, ""), (KcpFec::Fixed(10, 3), KcpSeal::Crc, "-data 10 -parity 3 -crc")]
    {
        let mut command = peer("kcp_go");
        command.args(theirs.split_whitespace()).arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let mut said = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
        let (proxy, mut options) =
            (lossy(&said.next().unwrap()["listening on ".len()..]), DoorOptions::default());
        (options.kcp.fec, options.kcp.seal) = (fec, seal);
        let mut door = Door::new(options).unwrap();
        echoes(&mut door, &format!("kcp://{}", proxy.local_addr()), 1000);
        assert!(server.wait().unwrap().success());
        let rebuilt = [first_number(said.next().unwrap().as_bytes()), door.stats().rebuilt];
        assert_eq!(rebuilt.map(|count| count >= 10), [fec != KcpFec::Off; 2], "{rebuilt:?}");
    }
}

#[test]
#[ignore = "needs KCP's C library; .ci/run runs it"]
fn the_c_library_gets_its_fragmented_messages_back_under_loss() {
    let mut echo = Listener::start("echo --listen kcp://0", &[]);
    let proxy = lossy(&echo.next_address());
    let call = peer("kcp_c").arg(proxy.local_addr().port().to_string()).output().unwrap();
    assert_eq!(call.stdout, b"100\n", "{call:?}");
}
