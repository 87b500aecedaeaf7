//! The game server: on virtual time, and on real sockets for what only those have.

mod actors;
mod calls;
mod cluster;
mod door;
pub(crate) mod limits;
pub(crate) mod matches;
mod overload;
mod playing;
mod rooms;
mod running;
mod sessions;
mod settings;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickwire::client::protocol::Left;
use tickwire::client::*;
use tickwire::server::*;
use tickwire::testing::{Guest, TestServer};
use tickwire::wire::{Channel, Message, Wire};

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// It is answered with its text, so many milliseconds later.
#[derive(Wire, Clone, Debug, PartialEq)]
#[wire(id = 0x01_00_0001)]
struct Echo {
    #[wire(max_len = 1 << 20)]
    text: String,
    wait_ms: u32,
}

#[derive(Wire, Clone, Debug, PartialEq)]
#[wire(id = 0x01_00_0002)]
struct Said(#[wire(max_len = 1 << 20)] String);

#[derive(Wire, Clone, Debug, PartialEq)]
enum Rude {
    Shouting { letters: u8 },
}

impl Request for Echo {
    type Response = Said;
    type Error = Rude;
}

fn echo(text: &str, wait_ms: u32) -> Echo {
    Echo { text: text.into(), wait_ms }
}

fn said(text: &str) -> Said {
    Said(text.into())
}

/// It takes its price from a purse of 100, in 50 ms, and is answered with what is left.
#[derive(Wire, Clone, Debug, PartialEq)]
#[wire(id = 0x02_00_0001)]
struct Buy {
    price: u8,
}

impl Request for Buy {
    type Response = u8;
    type Error = ();
    const IS_CRITICAL: bool = true;
}

/// What the server's code has done, in order.
#[derive(Clone, Default)]
struct Diary(Arc<Mutex<Vec<String>>>);

impl Diary {
    fn write(&self, line: impl ToString) {
        self.0.lock().unwrap().push(line.to_string());
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Passes play on to all, and does as it is told.
struct Parlour {
    diary: Diary,
    ticks: u64,
}

impl Parlour {
    fn note(&self, context: &Context, what: &str, member: MemberId) {
        let member = context.member(member).unwrap();
        self.diary.write(format!("{} {:?} {what}", member.player.id(), member.seat));
    }
}

impl Room for Parlour {
    fn join(&mut self, context: &mut Context, member: MemberId) {
        self.note(context, "came", member);
        context.send(member, Channel::Ordered(0), b"welcome");
    }

    fn leave(&mut self, context: &mut Context, member: MemberId, why: &Left) {
        self.note(context, &format!("left: {why:?}"), member);
    }

    fn play(&mut self, context: &mut Context, from: MemberId, channel: Channel, data: &[u8]) {
        match data {
            b"panic" => panic!("as it was told to"),
            b"hang" => std::thread::sleep(Duration::from_secs(20)),
            b"close" => context.close(),
            b"kick me" => context.kick(from, &Failure::new(Code(1001), "as you wish")),
            _ => context.send_to(channel, data, |_, _| true),
        }
    }

    fn tick(&mut self, _: &mut Context) {
        self.ticks += 1;
    }

    fn close(&mut self, context: &mut Context) {
        self.diary.write("closed");
        context.broadcast(&said("goodbye")).unwrap();
    }
}

/// A parlour has four seats in two teams, one place for a spectator, and 30 ticks a second.
fn app(diary: &Diary) -> App {
    let (for_echo, for_rooms, purse) = (diary.clone(), diary.clone(), Arc::new(Mutex::new(100_u8)));
    let app = App::new().relays().call(move |_, Echo { text, wait_ms }| {
        let diary = for_echo.clone();
        async move {
            if wait_ms > 0 {
                tokio::time::sleep(ms(wait_ms.into())).await;
                diary.write(&text);
            }
            match &*text {
                "panic" => panic!("as it was told to"),
                "HEY" => Err(CallError::Game(Rude::Shouting { letters: 3 })),
                _ => Ok(Said(text)),
            }
        }
    });
    let app = app.call(move |_, Buy { price }| {
        let purse = purse.clone();
        async move {
            tokio::time::sleep(ms(50)).await;
            let mut purse = purse.lock().unwrap();
            *purse = purse.checked_sub(price).ok_or(CallError::Game(()))?;
            Ok(*purse)
        }
    });
    app.room("parlour", move |_| {
        let mut plan = Plan::new(Parlour { diary: for_rooms.clone(), ticks: 0 }, 4).ticking(30);
        (plan.teams, plan.spectators) = (vec![0, 1, 0, 1], 1);
        Ok(plan)
    })
}

fn start(seed: u64) -> (TestServer, Diary) {
    let diary = Diary::default();
    (TestServer::new(app(&diary), seed), diary)
}

fn settings(text: &str) -> Settings {
    text.parse().unwrap()
}

#[track_caller]
fn code<T: std::fmt::Debug, E>(answer: Result<T, CallError<E>>) -> Code {
    answer.unwrap_err().code().unwrap()
}

fn pushes<M: Message>(events: &[Event]) -> Vec<M> {
    events
        .iter()
        .filter_map(|event| if let Event::Push(push) = event { push.read() } else { None })
        .map(Result::unwrap)
        .collect()
}

fn play(events: &[Event]) -> Vec<Vec<u8>> {
    events
        .iter()
        .filter_map(|event| if let Event::Play { data, .. } = event { Some(data.to_vec()) } else { None })
        .collect()
}

/// Runs until a client is closed.
#[track_caller]
fn closing(test: &mut TestServer, guest: Guest) -> Failure {
    test.until(|test| test.client(guest).closed().cloned()).into()
}

/// Runs until a client is out of its room.
#[track_caller]
fn leaving(test: &mut TestServer, guest: Guest) -> Left {
    test.until(|test| {
        test.events(guest)
            .into_iter()
            .find_map(|event| if let Event::Left(why) = event { Some(why) } else { None })
    })
}

/// A server on real sockets, with its folder.
fn listen(app: App, text: &str) -> (Server, tempfile::TempDir) {
    let (folder, mut settings) =
        (tempfile::tempdir().unwrap(), settings(&format!("listen = 0\nshards = 2\n{text}")));
    settings.data = folder.path().join("data");
    (app.start(settings).unwrap(), folder)
}
