//! With MariaDB and Redis, which each test starts for itself on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use tickwire::client::protocol::Join;
use tickwire::wire::Channel;

use super::storage::{Level, cached, train, trainer};
use super::*;

struct Daemon {
    command: Command,
    child: Option<Child>,
    port: u16,
    _folder: tempfile::TempDir,
}

impl Daemon {
    fn new(command: impl Fn(&str, u16) -> Command) -> Self {
        let (folder, port) = (
            tempfile::tempdir().unwrap(),
            TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(),
        );
        let mut daemon = Self {
            command: command(folder.path().to_str().unwrap(), port),
            child: None,
            port,
            _folder: folder,
        };
        daemon.start();
        daemon
    }

    fn mariadb() -> Self {
        Self::new(|folder, port| {
            let usual =
                ["--no-defaults".into(), format!("--datadir={folder}"), "--innodb-log-file-size=16M".into()];
            let made = Command::new("mariadb-install-db")
                .args(&usual)
                .arg("--auth-root-authentication-method=normal")
                .output()
                .unwrap();
            assert!(made.status.success(), "{made:?}");
            let mut command = Command::new("/usr/sbin/mariadbd");
            command.args(usual).args([
                "--user=root",
                "--bind-address=127.0.0.1",
                "--max-connections=500",
                &format!("--port={port}"),
                &format!("--socket={folder}/socket"),
            ]);
            command
        })
    }

    fn redis() -> Self {
        Self::new(|folder, port| {
            let mut command = Command::new("redis-server");
            command.args(["--bind", "127.0.0.1", "--save", "", "--dir", folder, "--port", &port.to_string()]);
            command
        })
    }

    fn mysql(&self) -> String {
        format!("mysql://root@127.0.0.1:{}", self.port)
    }

    fn start(&mut self) {
        self.child = Some(self.command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let is_up = |_| {
            TcpStream::connect(("127.0.0.1", self.port))
                .inspect_err(|_| std::thread::sleep(Duration::from_millis(50)))
                .is_ok()
        };
        assert!((0..1200).any(is_up));
    }

    fn kill(&mut self) {
        self.child.take().map(|mut child| child.kill().and_then(|()| child.wait()));
    }

    fn signal(&self, name: &str) {
        assert!(
            Command::new("kill")
                .args([name, &self.child.as_ref().unwrap().id().to_string()])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn every_other_test_passes_on_mariadb() {
    let (server, mut tests) = (Daemon::mariadb(), Command::new(std::env::current_exe().unwrap()));
    let output = tests
        .args(["services::", "--include-ignored", "--skip", "services::servers"])
        .env(MYSQL, server.mysql())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    let databases = std::fs::read_dir(server._folder.path())
        .unwrap()
        .flatten()
        .filter(|it| it.file_name().to_string_lossy().starts_with("test_"));
    assert!(databases.count() > 25);
}

#[test]
#[ignore = "needs MariaDB"]
fn while_mysql_is_away_calls_fail_with_that_cause_matches_play_on_and_all_comes_back() {
    let mut server = Daemon::mariadb();
    let home = Home { url: new_database(&server.mysql()), ..Home::embedded() };
    let mut game = home.serve(trainer(), "storage.timeout_seconds = 1");
    let logins = ["ann", "bob"].map(|name| game.guest(name));
    let ann = game.play(&logins[0]);
    assert_eq!(train(&mut game, ann, 1, 5), Ok(5));

    server.kill();
    game.store().put_later("bob", "", &Level(9)).unwrap();
    game.fails(NOBODY, "POST /v1/login", device("cat"), "503 UNAVAILABLE: MySQL cannot be reached");
    assert_eq!(train(&mut game, ann, 2, 5), Err(Some(Code::UNAVAILABLE)));
    let bob = game.play(&logins[1]);
    assert_eq!(
        game.call(ann, &Join::any("messages")).unwrap().id,
        game.call(bob, &Join::any("messages")).unwrap().id
    );
    game.client_mut(ann).play(Channel::Ordered(0), b"\xffstill here").unwrap();
    game.run(seconds(11));
    assert!(
        game.events(bob)
            .iter()
            .any(|event| matches!(event, Event::Play { data, .. } if data.ends_with(b"still here")))
    );
    let error = app().start(home.settings("")).unwrap_err().to_string();
    assert!(error.starts_with("MySQL cannot be reached"), "{error}");

    server.start();
    game.run(seconds(6));
    assert_eq!([train(&mut game, ann, 2, 5), train(&mut game, ann, 3, 5)], [Ok(10), Ok(15)]);
    assert_eq!(game.tx("", |tx| tx.get::<Level>("bob", "")).unwrap().unwrap().value, Level(9));

    // A restart between two calls fails neither.
    server.kill();
    server.start();
    assert_eq!(game.guest("cat")["is_new"], true);
    server.signal("-STOP");
    // Its threads stop one by one.
    let failure = (0..10_000).find_map(|_| game.tx("", |_| Ok(())).err()).unwrap();
    assert!(failure.text.contains("has not answered in time"));
    server.signal("-CONT");
    game.run(seconds(1));
    assert_eq!(train(&mut game, ann, 4, 5), Ok(20));
}

#[test]
#[ignore = "needs Redis"]
fn servers_share_a_cache_in_redis_and_losing_it_loses_nothing() {
    let (mut redis, home) = (Daemon::redis(), Home::embedded());
    let [mut one, mut two] =
        [(); 2].map(|()| home.serve(app(), &format!("storage.redis = 'redis://127.0.0.1:{}'", redis.port)));
    let guess = |game: &mut Game| {
        game.http("POST /v1/login", &[], r#"{"email": "ann@game.example", "password": "a wrong guess"}"#).0
    };
    assert_eq!([cached(&mut one, 1), cached(&mut two, 2)], [1, 1]);
    assert_eq!(
        [(); 6].map(|()| [guess(&mut one), guess(&mut two)]).concat(),
        [&[401; 10][..], &[429; 2]].concat()
    );

    redis.kill();
    assert_eq!([cached(&mut one, 3), cached(&mut one, 4)], [3, 4]);
    assert_eq!([(); 6].map(|()| guess(&mut one)), [401, 401, 401, 401, 401, 429]);
    let ann = one.guest("ann");
    one.ok(&ann, "PUT /v1/saves/slot", json!({ "value": 1 }));
    let forgotten = one.on_server(async |hub| Cache::of(&hub)?.forget("top").await).unwrap_err();
    assert!(
        forgotten.text.starts_with("Redis has failed")
            && one.metrics().get("cache_failures_total", &[]) > 0.0
    );

    redis.start();
    one.run(seconds(1));
    assert_eq!([cached(&mut one, 5), cached(&mut two, 6)], [5, 5]);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_migration_carries_every_table_to_mysql_or_nothing() {
    let (server, mut home) = (Daemon::mariadb(), Home::embedded());
    let app = || {
        app().with(
            Schema::new("pets")
                .step("CREATE TABLE pets (name VARCHAR(9) PRIMARY KEY, photo MEDIUMBLOB)")
                .step("INSERT INTO pets VALUES ('first', NULL)"),
        )
    };
    let mut game = home.serve(app(), "payments.sandbox = true");
    let ann = game.guest("ann");
    game.ok(&ann, "POST /v1/receipts", json!({ "provider": "sandbox", "product": "coins", "receipt": "1" }));
    game.ok(&ann, "PUT /v1/saves/%F0%9F%97%A1", json!({ "value": "存档".repeat(40_000) }));
    let pets = |tx: &mut Tx<'_>| {
        (0..5000).try_for_each(|number| {
            tx.execute("INSERT INTO pets VALUES (?, ?)", (number.to_string(), [0_u8, 255])).map(drop)
        })
    };
    game.tx("", pets).unwrap();
    let (before, file) =
        (game.get(&ann, "/v1/account/export"), home.folder.path().join("tickwire.db").display().to_string());

    let url = new_database(&server.mysql());
    let change = |mut game: Game, by: i64| {
        game.tx("", move |tx| tx.execute("UPDATE holdings SET amount = amount + ? WHERE player > ''", by))
            .unwrap()
    };
    assert!(migrate(&file, &url, |_, _| {}).unwrap_err().text.contains("stop its server first"));
    change(game, 1);
    assert!(migrate(&file, &url, |_, _| {}).unwrap_err().text.contains("off its ledger"));
    change(home.serve(app(), ""), -1);
    home.url = url.clone();
    assert!(app().start(home.settings("")).unwrap_err().to_string().contains("has not finished"));
    let counts = migrate(&file, &url, |_, _| {}).unwrap();
    assert_eq!([counts["pets"], counts["ledger"], counts["records"]], [5001, 1, 1]);
    assert!(migrate(&file, &url, |_, _| {}).unwrap_err().text.contains("has tables already"));

    let mut game = home.serve(app(), "");
    assert_eq!(game.get(&ann, "/v1/account/export"), before);
    assert_eq!(
        game.tx("", |tx| tx.first("SELECT photo FROM pets WHERE name = '7'", ())),
        Ok(Some((vec![0_u8, 255],)))
    );
}

#[test]
#[ignore = "needs Redis"]
fn leaderboards_and_presence_live_in_redis_and_come_back_to_one_that_is_empty() {
    use super::results::{board, duels, named};
    let (mut redis, home) = (Daemon::redis(), Home::embedded());
    let settings = format!("storage.redis = 'redis://127.0.0.1:{}'\n{}", redis.port, duels());
    let (mut game, mut other) =
        (home.serve(live_app(), &settings), home.serve(app(), &settings[..settings.find('\n').unwrap()]));
    let crowd = |tx: &mut Tx<'_>| {
        tx.execute("INSERT INTO rating_counts VALUES ('duel', 1490, 4500)", ())?;
        (0..4500).try_for_each(|number| {
            tx.execute(
                "INSERT INTO ratings VALUES (?, 'duel', 1490, 1, 0, ?)",
                (format!("{number:04}"), number),
            )
            .map(drop)
        })
    };
    game.tx("", crowd).unwrap();
    let [(ann, as_ann), (bob, as_bob)] = ["ann", "bob"].map(|name| named(&mut game, name));
    game.contest("duel", &[ann, bob], None);
    let mut look = |game: &mut Game, span| {
        game.run(seconds(span));
        let (before, id) = (
            game.metrics().get("leaderboard_reads_from_redis_total", &[]),
            text(&as_ann["player"]).to_owned(),
        );
        assert_eq!(board(game, &as_ann)[..2], [(1, "ann".into(), 1520), (2, String::new(), 1490)]);
        assert_eq!(game.get(&as_bob, "/v1/ratings/duel")["standing"]["rank"], 4502);
        other.run(seconds(1));
        let is_online =
            other.on_server(async move |hub| tickwire::services::accounts::is_online(&hub, &id).await);
        (game.metrics().get("leaderboard_reads_from_redis_total", &[]) - before, is_online)
    };
    assert_eq!(look(&mut game, 2), (2.0, true));
    redis.kill();
    assert_eq!(look(&mut game, 2), (0.0, false));
    redis.start();
    assert_eq!(look(&mut game, 21), (2.0, true));
    game.client_mut(ann).close();
    assert_eq!(look(&mut game, 1), (2.0, false));
}
