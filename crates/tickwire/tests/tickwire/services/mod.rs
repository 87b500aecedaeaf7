//! The services. These run on SQLite, where each statement's plan is checked for an index, and `servers` runs them all
//! again on MariaDB.

mod accounts;
mod admin;
mod chat;
mod cluster;
mod limits;
mod login;
mod matchmaking;
mod mocks;
mod payments;
mod providers;
mod results;
mod routes;
mod servers;
mod storage;
mod tables;

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tickwire::client::*;
use tickwire::server::*;
use tickwire::services::*;
use tickwire::testing::{Guest, TestServer, seeds};

const MYSQL: &str = "TICKWIRE_TEST_MYSQL";

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

const fn days(count: u64) -> Duration {
    Duration::from_hours(24 * count)
}

fn new_database(server: &str) -> String {
    use mysql::prelude::Queryable;
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let name = format!("test_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    mysql::Conn::new(&*format!("{server}?prefer_socket=false"))
        .unwrap()
        .query_drop(format!("CREATE DATABASE {name}"))
        .unwrap();
    format!("{server}/{name}")
}

/// A folder and a database, which outlive their servers.
struct Home {
    folder: tempfile::TempDir,
    url: String,
}

impl Home {
    fn new() -> Self {
        Self {
            url: std::env::var(MYSQL).map_or(String::new(), |server| new_database(&server)),
            ..Self::embedded()
        }
    }

    fn embedded() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), url: String::new() }
    }

    fn settings(&self, text: &str) -> Settings {
        let text = format!(
            "listen = 0\nshards = 1\nstorage.refuse_scans = true\nstorage.url = '{}'\n{text}",
            self.url
        );
        let mut settings: Settings = text.parse().unwrap();
        settings.data = self.folder.path().into();
        settings
    }

    fn serve(&self, app: App, text: &str) -> Game {
        // Each test has a thread, so its seeds do not depend on which others have run.
        thread_local!(static SEED: Cell<u64> = Cell::new(seeds(1).sum()));
        Game(TestServer::with_settings(app, self.settings(text), SEED.replace(SEED.get() + 1)))
    }
}

fn app() -> App {
    App::new().relays().with(Storage).with(Accounts).with(Payments::new())
}

/// Any message of play ends it, with that as its result.
struct Contest;

impl Room for Contest {
    fn play(&mut self, context: &mut Context, _: MemberId, _: tickwire::wire::Channel, result: &[u8]) {
        context.finish(str::from_utf8(result).unwrap());
    }
}

/// With all but the admin page. The set-up of a `contest` is each seat's team.
fn live_app() -> App {
    app().with(Results).with(Matchmaking::new()).room("contest", |setup| {
        let mut plan = Plan::new(Contest, 0);
        plan.teams = setup.bytes.into();
        Ok(plan)
    })
}

fn mode(name: &str, teams: u8, size: u8, more: &str) -> String {
    let setup = hex::encode(Vec::from_iter((0..teams * size).map(|seat| seat % teams)));
    format!(
        "[matchmaking.modes.{name}]\nkind = 'contest'\nsetup = '{setup}'\nteams = {teams}\nteam_size = {size}\n{more}\n"
    )
}

fn start(text: &str) -> (Game, Home) {
    let home = Home::new();
    (home.serve(app(), text), home)
}

struct Game(TestServer);

impl std::ops::Deref for Game {
    type Target = TestServer;
    fn deref(&self) -> &TestServer {
        &self.0
    }
}

impl std::ops::DerefMut for Game {
    fn deref_mut(&mut self) -> &mut TestServer {
        &mut self.0
    }
}

/// Somebody who has not logged in.
const NOBODY: &Value = &Value::Null;

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

impl Game {
    /// `login` is the answer to one.
    fn send(&mut self, login: &Value, line: &str, body: Value) -> Result<Value, String> {
        let bearer = login["access_token"].as_str().map(|token| format!("Bearer {token}"));
        let headers = Vec::from_iter(bearer.as_deref().map(|bearer| ("authorization", bearer)));
        let (status, body) = self.http(line, &headers, &body.to_string());
        let body: Value = serde_json::from_str(&body).expect(&body);
        if status == 200 {
            Ok(body)
        } else {
            Err(format!("{status} {}: {}", text(&body["code"]), text(&body["text"])))
        }
    }

    #[track_caller]
    fn ok(&mut self, login: &Value, line: &str, body: Value) -> Value {
        self.send(login, line, body).unwrap()
    }

    #[track_caller]
    fn get(&mut self, login: &Value, path: &str) -> Value {
        self.ok(login, &format!("GET {path}"), json!({}))
    }

    #[track_caller]
    fn fails(&mut self, login: &Value, line: &str, body: Value, words: &str) {
        let error = self.send(login, line, body).unwrap_err();
        assert!(error.contains(words), "{line}: {error}");
    }

    #[track_caller]
    fn guest(&mut self, name: &str) -> Value {
        self.ok(NOBODY, "POST /v1/login", device(name))
    }

    fn dial(&mut self, login: &Value) -> Guest {
        self.connect_with(Some(text(&login["connect_token"]).parse().unwrap()), "fiber", Options::default())
    }

    #[track_caller]
    fn play(&mut self, login: &Value) -> Guest {
        let guest = self.dial(login);
        self.welcome(guest).unwrap();
        guest
    }

    #[track_caller]
    fn closing(&mut self, guest: Guest) -> Failure {
        self.until(|test| test.client(guest).closed().cloned()).into()
    }

    fn store(&self) -> Store {
        Store::of(self.hub()).unwrap()
    }

    #[track_caller]
    fn tx<T: Send + 'static>(
        &mut self,
        player: &str,
        work: impl FnMut(&mut Tx<'_>) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let (store, player) = (self.store(), player.to_owned());
        self.on_server(async move |_| store.run(&player, work).await)
    }

    /// The date goes on, and then each chore has a round.
    fn wait(&mut self, span: Duration) {
        self.skip_dates(span);
        self.run(seconds(61));
    }

    fn date(&mut self) -> u64 {
        self.on_server(async |hub| hub.date().as_secs())
    }

    /// With their login.
    fn player(&mut self, name: &str) -> (Guest, Value) {
        let login = self.guest(name);
        (self.play(&login), login)
    }

    fn room(&self, guest: Guest) -> Option<protocol::RoomId> {
        self.client(guest).room().map(|room| room.id)
    }

    fn seating(&mut self, room: protocol::RoomId) -> Seating {
        self.on_server(async move |hub| hub.seating(room).await.unwrap())
    }

    /// Has these play one match, which the team of the first wins, unless there is another `result`.
    fn contest(&mut self, mode: &str, guests: &[Guest], result: Option<&str>) -> protocol::RoomId {
        guests.iter().for_each(|guest| self.call(*guest, &social::Search::from(mode)).unwrap());
        self.until(|test| guests.iter().all(|guest| test.client(*guest).room().is_some()).then_some(()));
        let (room, seat) = (self.room(guests[0]).unwrap(), self.client(guests[0]).seat().unwrap());
        let team = self.seating(room).seats[usize::from(seat)].0.to_string();
        self.client_mut(guests[0])
            .play(tickwire::wire::Channel::Ordered(0), result.unwrap_or(&team).as_bytes())
            .unwrap();
        self.run(seconds(1));
        room
    }

    fn heard<M: tickwire::wire::Message>(&mut self, guest: Guest) -> Vec<M> {
        let events = self.events(guest);
        events
            .iter()
            .filter_map(|event| if let Event::Push(push) = event { push.read() } else { None })
            .map(Result::unwrap)
            .collect()
    }

    fn wallet(&mut self, login: &Value) -> Value {
        self.get(login, "/v1/wallet")["items"].take()
    }
}

fn device(name: &str) -> Value {
    json!({ "device": format!("{name:-<16}") })
}

#[track_caller]
fn code<T: std::fmt::Debug, E>(answer: Result<T, CallError<E>>) -> Code {
    answer.unwrap_err().code().unwrap()
}
