//! Real sockets and threads.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use tickwire::client::protocol::{Join, Ping, Recipe};
use tickwire::robots::Fleet;
use tickwire::transport::Trust;

use super::*;

/// The status, the head and the body.
pub(super) fn get(address: SocketAddr, path: &str, headers: &str) -> (u16, String, String) {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n{headers}\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), head.into(), body.into())
}

fn connect(server: &Server, which: usize) -> Connection {
    Connection::open(server.listening()[which], Trust::pin(server.public_key()), Options::default()).unwrap()
}

fn own_room(label: usize) -> Join {
    Join::any(Recipe { label: label.to_string(), ..Recipe::from("parlour") })
}

#[track_caller]
fn wait_for<T>(connection: &mut Connection, pick: impl Fn(Event) -> Option<T>) -> T {
    std::iter::from_fn(|| connection.wait_event(ms(20_000))).find_map(pick).unwrap()
}

#[track_caller]
fn plays(connection: &mut Connection) {
    connection.client.play(Channel::Ordered(0), b"anyone?").unwrap();
    wait_for(connection, |event| {
        matches!(event, Event::Play { data, .. } if data == "anyone?").then_some(())
    });
}

#[test]
fn players_on_every_carrier_play_on_both_shards_and_are_told_when_it_stops() {
    let (folder, mut settings) = (
        tempfile::tempdir().unwrap(),
        settings(
            "listen = '0, tcp://0, ws://0, wss://0, quic://0, https://0'\nshards = 2\nlabels = ['a \"b\"']",
        ),
    );
    settings.data = folder.path().into();
    let server = app(&Diary::default()).start(settings).unwrap();
    let mut options = Options::default();
    options.label = Some("a \"b\"".into());
    let token = Trust::token(server.token("ann", ms(60_000)).unwrap());
    let mut all = Vec::from_iter((0..12).map(|number| connect(&server, number / 2)));
    all.push(Connection::open(server.listening()[0], token, options).unwrap());
    for (number, connection) in all.iter_mut().enumerate() {
        connection.call(&own_room(number)).unwrap();
        plays(connection);
        assert_eq!(connection.call(&echo("moved", 1)), Ok(said("moved")));
    }
    let (status, _, metrics) = get(server.admin().unwrap(), "/metrics", "");
    let lines = [
        r#"tickwire_players{carrier="wss",version="1",client="other"} 2"#,
        r#"tickwire_players{carrier="udp",version="1",client="a \"b\""} 1"#,
        r#"tickwire_rooms{kind="parlour"} 13"#,
        r#"tickwire_route_seconds_count{id="0x01_00_0001",name="Echo"} 13"#,
        "tickwire_rooms_failed_total 0",
        "# TYPE tickwire_tick_lateness_seconds summary",
    ];
    assert!(status == 200 && lines.iter().all(|line| metrics.lines().any(|own| own == *line)), "{metrics}");
    assert_eq!(metrics.contains("\ntickwire_kernel_drops_total 0\n"), cfg!(target_os = "linux"));

    server.stop(Duration::ZERO);
    for connection in &mut all {
        wait_for(connection, |event| pushes::<Said>(&[event]).pop());
        let reason =
            wait_for(connection, |event| if let Event::Closed(reason) = event { Some(reason) } else { None });
        assert_eq!(Failure::from(reason).code, Code::DRAINING);
    }
}

#[test]
fn a_room_that_never_returns_is_given_up_and_its_neighbours_play_on_until_too_many_have_been() {
    let (server, _folder) =
        listen(app(&Diary::default()), "stuck_ms = 400\nmax_load_percent = 1000\nlate_ms = 60000");
    let mut all = [(); 3].map(|()| connect(&server, 0));
    all.iter_mut()
        .enumerate()
        .for_each(|(number, connection)| _ = connection.call(&own_room(number)).unwrap());
    for lost in 1..=4 {
        assert_eq!(get(server.admin().unwrap(), "/healthz", "").0, 200);
        all[2].call(&own_room(2)).unwrap();
        all[2].client.play(Channel::Ordered(0), b"hang").unwrap();
        let why =
            wait_for(
                &mut all[2],
                |event| if let Event::Left(Left::Failed(why)) = event { Some(why) } else { None },
            );
        assert_eq!(why.text, "the room has stopped answering");
        all[..2].iter_mut().for_each(plays);
        assert_eq!(server.hub().metrics().get("lost_threads", &[]), f64::from(lost));
    }
    for path in ["/healthz", "/readyz"] {
        let (status, _, body) = get(server.admin().unwrap(), path, "");
        assert_eq!((status, &*body), (503, "4 rooms have never returned\n"));
    }
}

#[test]
fn http_tells_players_where_to_dial_and_only_the_listed_pages_may_read_it() {
    let (server, _folder) =
        listen(App::new().relays(), "origins = 'https://game.example'\nadvertise = 'play.example:7777'");
    let ask = |origin: &str| get(server.http().unwrap(), "/v1/server", &format!("Origin: {origin}\r\n"));
    let (status, head, body) = ask("https://game.example");
    let about: serde_json::Value = serde_json::from_str(&body).unwrap();
    assert_eq!(
        (status, &about["addresses"][0], &about["key"]),
        (200, &"play.example:7777".into(), &server.public_key().to_string().into())
    );
    assert!(
        head.contains("access-control-allow-origin: https://game.example")
            && !ask("https://evil.example").1.contains("allow-origin")
    );
    assert_eq!(
        [get(server.http().unwrap(), "/metrics", "").0, get(server.admin().unwrap(), "/readyz", "").0],
        [404, 200]
    );
}

#[test]
fn keys_are_made_once_kept_private_and_a_damaged_one_is_not_replaced() {
    let (server, folder) = listen(App::new(), "http = 'off'\nadmin = 'OFF'");
    let (key, mut settings) = (server.public_key(), Settings::clone(&server.hub().settings()));
    assert_eq!((server.http(), server.admin()), (None, None));
    settings.listen = vec![server.listening()[0].to_string()];
    drop(server);
    assert_eq!(App::new().start(settings.clone()).unwrap().public_key(), key);
    #[cfg(unix)]
    for (name, mode) in [("", 0o700), ("server.key", 0o600), ("signing.key", 0o600), ("door.key", 0o600)] {
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&settings.data.join(name).metadata().unwrap()) & 0o777,
            mode
        );
    }
    let path = folder.path().join("data/server.key");
    std::fs::write(&path, "half a k").unwrap();
    assert!(App::new().start(settings).unwrap_err().to_string().contains("server.key"));
    assert_eq!(std::fs::read(path).unwrap(), b"half a k");
}

#[test]
fn a_scripted_fleet_counts_its_calls_and_errors_and_who_was_let_in() {
    let (server, _folder) =
        listen(app(&Diary::default()), "max_players = 6\nmax_queue = 3\nmax_load_percent = 1000");
    let mut fleet = Fleet::new(server.listening()[0], 13);
    fleet.span = ms(60_000);
    let robot = |_, events: &[Event], client: &mut Client| {
        if events.iter().any(|event| matches!(event, Event::Welcomed(_))) {
            client.call(&Ping);
            client.call(&Join::any("chess"));
        }
    };
    let is_done =
        |report: &tickwire::robots::Report| report.errors.values().sum::<u64>() == 10 && report.queued == 3;
    let report = fleet.run(|_| robot, |report| !is_done(report)).unwrap();
    assert_eq!(
        [report.connected, report.queued, report.failed, report.disconnected],
        [6, 3, 4, 0],
        "{report}"
    );
    assert_eq!((report.latency["Ping"].count(), report.errors["Join: NOT_FOUND"]), (6, 6));
}
