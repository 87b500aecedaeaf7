//! Accounts, saves and purchases on the stock server: over real HTTP, and through real crashes.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tickwire::client::protocol::Join;
use tickwire::client::{Connection, Options};
use tickwire::transport::Trust;

use crate::process::{Listener, failure, json};

/// The machine that runs the tests is busy with other tests.
const PATIENT: &str = "max_load_percent = 1000\nlate_ms = 60000\nhandshakes_per_second = 5000\n";

pub(crate) struct Server {
    pub(crate) listener: Listener,
    pub(crate) web: Web,
    admin: String,
}

#[derive(Clone)]
pub(crate) struct Web(ureq::Agent, pub(crate) String);

pub(crate) fn folder(config: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("data");
    std::fs::write(
        folder.path().join("server.toml"),
        format!("{PATIENT}data = '{}'\n{config}", data.display()),
    )
    .unwrap();
    folder
}

pub(crate) fn path(folder: &tempfile::TempDir, name: &str) -> String {
    folder.path().join(name).display().to_string()
}

impl Server {
    pub(crate) fn metrics(&self) -> String {
        self.web.0.get(format!("{}/metrics", self.admin)).call().unwrap().body_mut().read_to_string().unwrap()
    }

    pub(crate) fn start(folder: &tempfile::TempDir) -> Self {
        Self::new(Listener::start("serve --sandbox-payments --config {}", &[&path(folder, "server.toml")]))
    }

    pub(crate) fn new(mut listener: Listener) -> Self {
        let [http, admin] = ["http", "admin"].map(|side| {
            listener.says(&format!("{side} listening on ")).rsplit(' ').next().unwrap().to_owned()
        });
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(Duration::from_secs(30)));
        Self { listener, web: Web(agent.build().into(), http), admin }
    }
}

impl Web {
    /// `None` if there is no answer.
    fn send(&self, login: &Value, line: &str, body: Value) -> Option<(u16, Value)> {
        let (method, path) = line.split_once(' ').unwrap();
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.1));
        let request = request
            .header("authorization", format!("Bearer {}", login["access_token"].as_str().unwrap_or("")));
        let mut answer = self
            .0
            .run(request.body(if method == "GET" { String::new() } else { body.to_string() }).unwrap())
            .ok()?;
        Some((answer.status().as_u16(), answer.body_mut().read_to_string().ok()?.parse().unwrap()))
    }

    #[track_caller]
    pub(crate) fn ok(&self, login: &Value, line: &str, body: Value) -> Value {
        let (status, body) = self.send(login, line, body).unwrap();
        assert_eq!(status, 200, "{line}: {body}");
        body
    }

    #[track_caller]
    pub(crate) fn get(&self, login: &Value, path: &str) -> Value {
        self.ok(login, &format!("GET {path}"), Value::Null)
    }

    pub(crate) fn guest(&self, name: impl std::fmt::Display) -> Value {
        self.ok(&Value::Null, "POST /v1/login", json!({ "device": format!("{name:-<16}") }))
    }
}

fn coins(receipt: impl ToString) -> Value {
    json!({ "provider": "sandbox", "product": "coins", "receipt": receipt.to_string() })
}

fn sword(request: impl ToString) -> Value {
    json!({ "product": "sword", "request_id": request.to_string() })
}

pub(crate) fn connect(login: &Value) -> Connection {
    let token = login["connect_token"].as_str().unwrap().parse().unwrap();
    let mut connection =
        Connection::open(login["addresses"][0].as_str().unwrap(), Trust::token(token), Options::default())
            .unwrap();
    connection.log_in().unwrap();
    connection
}

/// Each player's steps are a payment, a purchase and a save, in turn. After a crash they repeat the step that had no answer.
fn step(web: &Web, login: &Value, number: u64) -> Option<()> {
    let (line, body) = match number % 3 {
        0 => ("POST /v1/receipts", coins(format!("{} {number}", login["player"]))),
        1 => ("POST /v1/purchases", sword(number)),
        _ => ("PUT /v1/saves/slot", json!({ "value": number })),
    };
    let (status, answer) = web.send(login, line, body)?;
    assert!(status == 200 || status == 429, "{answer}");
    (status == 200).then_some(())
}

fn check(web: &Web, login: &Value, steps: u64) {
    let (export, [paid, bought, saved]) =
        (web.get(login, "/v1/account/export"), [2, 1, 0].map(|turn| (steps + turn) / 3));
    let rows = export["ledger"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["items"].as_str().unwrap().parse::<Value>().unwrap());
    let sums =
        ["coins", "sword"].map(|item| rows.clone().filter_map(|items| items[item].as_i64()).sum::<i64>());
    let wallet = web.get(login, "/v1/wallet")["items"].take();
    assert_eq!(sums, [(paid * 100 - bought * 10) as i64, bought as i64]);
    assert_eq!(
        (["coins", "sword"].map(|item| wallet[item].as_i64().unwrap_or(0)), rows.count() as u64),
        (sums, paid + bought)
    );
    assert_eq!(web.get(login, "/v1/saves/slot")["value"], saved * 3 - 1);
}

fn crash(times: u64) {
    let (folder, mut rng) = (folder(""), fastrand::Rng::with_seed(1));
    let mut server = Server::start(&folder);
    let players = [0, 1, 2, 3, 4, 5, 6, 7].map(|name| (server.web.guest(name), AtomicU64::new(0)));
    let all_steps = || players.iter().map(|(_, steps)| steps.load(Ordering::SeqCst)).sum::<u64>();
    for _ in 0..times {
        let (Server { listener, web, .. }, before) = (server, all_steps());
        std::thread::scope(|scope| {
            for (login, steps) in &players {
                scope.spawn(|| {
                    while step(&web, login, steps.load(Ordering::SeqCst))
                        .map(|()| steps.fetch_add(1, Ordering::SeqCst))
                        .is_some()
                    {}
                });
            }
            // So that it dies among writes, however slow the machine is.
            assert!(
                (0..30_000).any(|_| (
                    std::thread::sleep(Duration::from_millis(1)),
                    all_steps() >= before + 8
                )
                    .1)
            );
            std::thread::sleep(Duration::from_micros(rng.u64(..20_000)));
            drop(listener);
        });
        server = Server::start(&folder);
        // Before a retry could hide a loss.
        for (login, steps) in players.iter().filter(|(_, steps)| steps.load(Ordering::SeqCst) >= 3) {
            let last = steps.load(Ordering::SeqCst) / 3 * 3 - 1;
            assert!(
                [last, last + 3]
                    .map(Some)
                    .contains(&server.web.get(login, "/v1/saves/slot")["value"].as_u64())
            );
        }
    }
    for (login, steps) in &players {
        let steps = steps.load(Ordering::SeqCst);
        (steps..steps + 3).for_each(|number| step(&server.web, login, number).unwrap());
        check(&server.web, login, steps + 3);
    }
    println!("{} steps were acknowledged", all_steps());
}

#[test]
fn killed_among_purchases_and_saves_it_loses_nothing_and_grants_nothing_twice() {
    crash(5);
}

#[test]
#[ignore = "it takes half a minute"]
fn killed_at_200_random_moments_it_loses_nothing_and_grants_nothing_twice() {
    crash(200);
}

/// Each request goes to the first server, which is killed midway, and to any other. Then all go to the last.
pub(crate) fn buy_fifty_twice(first: Server, other: Option<&Web>, last: impl FnOnce() -> Server) {
    let Server { listener, web, .. } = first;
    let (ann, (answered, answers)) = (web.guest("ann"), std::sync::mpsc::channel());
    web.ok(&ann, "POST /v1/receipts", coins(1));
    let rush = |webs: [&Web; 2], meanwhile: Box<dyn FnOnce() + '_>| {
        std::thread::scope(|scope| {
            let (ann, answered) = (&ann, &answered);
            let buy = |number: u8| {
                scope.spawn(move || {
                    webs[usize::from(number % 2)]
                        .send(ann, "POST /v1/purchases", sword(number / 2))
                        .inspect(|_| answered.send(()).unwrap())
                })
            };
            let buyers = Vec::from_iter((0..100).map(buy));
            meanwhile();
            Vec::from_iter(
                buyers.into_iter().map(|buyer| buyer.join().unwrap().filter(|(status, _)| *status == 200)),
            )
        })
    };
    let first =
        rush([&web, other.unwrap_or(&web)], Box::new(|| drop((answers.iter().take(5).count(), listener))));
    let server = last();
    let second = rush([&server.web; 2], Box::new(|| {}));
    assert!(first.iter().zip(&second).all(|(first, second)| first.is_none() || first == second));
    assert_eq!(
        (second.iter().flatten().count(), server.web.get(&ann, "/v1/wallet")["items"].take()),
        (20, json!({ "sword": 10 }))
    );
    let ledger = server.web.get(&ann, "/v1/ledger")["entries"].take();
    assert_eq!(ledger.as_array().unwrap().iter().filter(|row| row["cause"] == "bought sword").count(), 10);
}

#[test]
fn fifty_purchases_sent_twice_at_once_with_a_crash_midway_spend_100_coins_exactly() {
    let folder = folder("");
    buy_fifty_twice(Server::start(&folder), None, || Server::start(&folder));
}

#[test]
#[ignore = "it takes a minute"]
fn ten_thousand_logins_that_close_at_once_each_work_and_leave_no_session() {
    let folder = folder("");
    let mut server = Server::start(&folder);
    let players = || {
        server
            .metrics()
            .lines()
            .filter(|line| line.starts_with("tickwire_players"))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u8>().unwrap())
            .sum::<u8>()
    };
    std::thread::scope(|scope| {
        for name in 0..8 {
            let web = &server.web;
            scope.spawn(move || (0..1250).for_each(|_| drop(connect(&web.guest(name)))));
        }
        assert!((0..200).all(|_| players() <= 8));
    });
    assert!((0..300).any(|_| (std::thread::sleep(Duration::from_millis(100)), players() == 0).1));
    assert!(server.listener.child.try_wait().unwrap().is_none());
}

#[test]
fn a_backup_is_made_and_restored_while_the_server_runs_and_what_it_replaces_is_kept() {
    let folder = folder("");
    let (server, [config, monday, junk]) =
        (Server::start(&folder), ["server.toml", "monday.db", "junk.db"].map(|name| path(&folder, name)));
    let ann = server.web.guest("ann");
    let save = |value: &str| server.web.ok(&ann, "PUT /v1/saves/slot", json!({ "value": value }));
    let saved = |server: &Server| server.web.get(&ann, "/v1/saves/slot")["value"].take();
    save("monday");
    assert_eq!(
        json("backup {} --config {}", &[&monday, &config])["bytes"],
        std::fs::metadata(&monday).unwrap().len()
    );
    assert!(failure("backup {} --config {}", &[&monday, &config]).contains("is there already"));
    assert!(failure("backup {} --data {}", &[&junk, &path(&folder, "nowhere")]).contains("tickwire.db"));
    save("tuesday");
    for bytes in [&b""[..], b"not a database", &std::fs::read(&monday).unwrap()[..20_000]] {
        std::fs::write(&junk, bytes).unwrap();
        assert!(failure("restore {} --config {}", &[&junk, &config]).contains("junk.db"));
    }
    assert_eq!(saved(&server), "tuesday");
    std::fs::write(path(&folder, "data/tickwire.db.restoring-1.part"), "one that was cut off").unwrap();
    let replaced = json("restore {} --config {}", &[&monday, &config])["replaced"].take();
    assert_eq!(saved(&server), "monday");
    save("wednesday");

    let elsewhere = self::folder("");
    json("restore {} --data {}", &[replaced.as_str().unwrap(), &path(&elsewhere, "data")]);
    assert_eq!(saved(&Server::start(&elsewhere)), "tuesday");
    assert!(
        failure("migrate --from {} --to postgres://a:hunter2@b/c", &[&monday])
            .ends_with("a database is a file, or mysql://USER:PASSWORD@HOST/NAME\n")
    );
    #[cfg(unix)]
    for file in [monday, path(&folder, "data/tickwire.db"), path(&elsewhere, "data/tickwire.db")] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(file).unwrap()) & 0o077, 0);
    }
}

#[cfg(unix)]
#[test]
fn no_secret_reaches_the_log_or_the_database() {
    let stripe = "[payments.stripe]\nkey = 'SECRET'\nwebhook_secret = 'SECRET'\nsuccess_url = 'x'\napi = 'http://127.0.0.1:CLOSED'";
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let config = format!(
        "log = 'trace'\nstorage.redis = 'redis://:SECRET@127.0.0.1:CLOSED'\naccounts.smtp = 'smtp://a:SECRET@127.0.0.1:CLOSED'\naccounts.mail_from = 'a@b.example'\n{stripe}"
    );
    let folder = folder(&config.replace("CLOSED", &closed));
    let Server { mut listener, web, .. } = Server::start(&folder);
    let login = web.guest("SECRET");
    let (_playing, proof) =
        (connect(&login), json!({ "email": "ann@game.example", "password": "SECRET-SECRET" }));
    web.ok(&login, "POST /v1/account/link", proof.clone());
    web.ok(&login, "POST /v1/login", proof);
    web.ok(&login, "POST /v1/password/forgotten", json!({ "email": "ann@game.example" }));
    let (status, answer) =
        web.send(&login, "POST /v1/orders", json!({ "provider": "stripe", "product": "coins" })).unwrap();
    listener.signal(nix::sys::signal::SIGTERM);
    let log = std::io::read_to_string(&mut listener.stderr).unwrap();
    assert!(status == 503 && log.contains("Redis is away") && log.contains("could not be mailed"), "{log}");
    let files = std::fs::read_dir(folder.path().join("data"))
        .unwrap()
        .map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let all = format!("{log}{answer}{}", String::from_utf8_lossy(&Vec::from_iter(files).concat()));
    let tokens = ["access_token", "refresh_token", "connect_token", "door_secret"]
        .map(|name| login[name].as_str().unwrap().rsplit('.').next().unwrap());
    assert!(
        all.contains("ann@game.example")
            && tokens.iter().chain(&["SECRET"]).all(|secret| !all.contains(secret))
    );
}

#[test]
fn behind_a_trusted_proxy_each_client_has_its_own_allowance() {
    let statuses = |proxies: &str| {
        let folder = folder(&format!("trusted_proxies = [{proxies}]\naccounts.accounts_per_hour = 1"));
        let Server { web: Web(agent, url), listener: _listener, .. } = Server::start(&folder);
        [1, 2].map(|host| {
            let request = agent
                .post(format!("{url}/v1/login"))
                .header("x-forwarded-for", format!("192.0.2.9, 192.0.2.{host}"));
            request.send(json!({ "device": format!("{host:-<16}") }).to_string()).unwrap().status().as_u16()
        })
    };
    assert_eq!([statuses("'127.0.0.1'"), statuses("")], [[200, 200], [200, 429]]);
}

#[test]
#[ignore = "needs to mount a small disk, in a namespace of its own"]
fn on_a_full_disk_writes_fail_with_that_cause_matches_play_on_and_all_comes_back() {
    let (folder, mut command) = (folder(""), Command::new("unshare"));
    let script = r#"mkdir "$1/data" && mount -t tmpfs -o size=8m none "$1/data" && exec "$0" serve --sandbox-payments --listen 0 --config "$1/server.toml""#;
    command.args(["--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_tickwire")]).arg(folder.path());
    let Server { listener, web, .. } = Server::new(Listener::spawn(command));
    let filler = PathBuf::from(format!("/proc/{}/root{}", listener.child.id(), path(&folder, "data/filler")));
    let login = web.guest("ann");
    (0..3).for_each(|number| step(&web, &login, number).unwrap());

    assert!(std::fs::write(&filler, vec![1; 9 << 20]).is_err());
    for (line, body) in [
        ("POST /v1/receipts", coins("lost")),
        ("POST /v1/purchases", sword(4)),
        ("PUT /v1/saves/slot", json!({ "value": 0 })),
    ] {
        let refusal = json!({ "code": "UNAVAILABLE", "text": "SQLite cannot write: the disk is full" });
        assert_eq!(web.send(&login, line, body), Some((503, refusal)));
    }
    check(&web, &login, 3);
    connect(&web.ok(&login, "POST /v1/connect", json!({}))).call(&Join::any("arena")).unwrap();
    std::fs::remove_file(filler).unwrap();
    (3..6).for_each(|number| step(&web, &login, number).unwrap());
    check(&web, &login, 6);
}

#[test]
fn robots_finish_their_journeys_and_say_what_a_server_lacks_for_them() {
    let folder = folder("");
    let server = Server::start(&folder);
    let result = json(&format!("bots {} --journey --count 6 --link wifi", server.web.1), &[]);
    assert_eq!([&result["journeys"], &result["errors"]], [&json!(6), &json!({})]);
    let top = server.web.get(&server.web.guest("ann"), "/v1/leaderboards/duel")["top"].take();
    assert_eq!(
        Vec::from_iter(top.as_array().unwrap().iter().map(|it| it["rating"].clone())),
        [1520, 1520, 1520, 1480, 1480, 1480]
    );
    assert!(
        failure(&format!("bots {} --journey --count 1 --seconds 1", server.web.1), &[])
            .contains("1 journeys were not finished")
    );
    let plain = Server::new(Listener::start("serve --data {}", &[&path(&folder, "plain")]));
    assert!(failure(&format!("bots {} --journey", plain.web.1), &[]).contains("--sandbox-payments"));
}

#[test]
fn tables_are_checked_with_no_server() {
    let folder = folder("");
    let result = json("tables check {}", &[concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/tables")]);
    assert_eq!(result["rows"], json!({ "items": 3, "monsters": 2 }));
    std::fs::write(path(&folder, "a.csv"), "id;next\nint;@a?\n1;\n2;3").unwrap();
    assert!(
        failure("tables check {}", &[&path(&folder, "")])
            .contains(r#"a.csv, row 4, column B ("next"): a has no row with the key "3""#)
    );
}

/// A page's blocks of `bash` are one script, and each line after `# => ` must be in what it prints.
#[test]
#[ignore = "needs curl and jq"]
fn the_examples_in_the_docs_run() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for page in ["README.md", "docs/accounts.md", "docs/payments.md", "docs/storage.md", "docs/admin.md"] {
        let (folder, text) = (folder(""), std::fs::read_to_string(root.join(page)).unwrap());
        let server = Server::start(&folder);
        let script =
            String::from_iter(text.split("```bash").skip(1).map(|block| block.split("```").next().unwrap()));
        let script = script
            .replace("http://127.0.0.1:7778", &server.web.1)
            .replace("\ntickwire ", &format!("\n{} ", env!("CARGO_BIN_EXE_tickwire")));
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", &script])
            .current_dir(folder.path())
            .env("TICKWIRE_SERVE_DATA", "data")
            .env("no_proxy", "*");
        let output = bash.output().unwrap();
        let (printed, wanted) = (
            String::from_utf8_lossy(&output.stdout),
            Vec::from_iter(script.lines().filter_map(|line| line.strip_prefix("# => "))),
        );
        assert!(
            output.status.success() && !wanted.is_empty() && wanted.iter().all(|line| printed.contains(line)),
            "{page}: {output:?}"
        );
    }
}
