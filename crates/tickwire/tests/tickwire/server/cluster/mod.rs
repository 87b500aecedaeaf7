//! Several nodes, on a broker in memory.

mod calls;
mod config;
mod failure;
mod moving;
mod rooms;

use std::cell::RefCell;
use std::rc::Rc;

use tickwire::client::protocol::{Create, Join, RoomId};
use tickwire::wire::Time;

use super::*;

const COUNTED: Channel = Channel::Ordered(0);

/// Each seat sends it the numbers from 0. It answers each with that and the one that it expected, and ticks so that its players hear from it.
#[derive(Wire, Default)]
struct Ledger {
    next: [u32; 4],
}

impl Room for Ledger {
    fn play(&mut self, context: &mut Context, from: MemberId, _: Channel, data: &[u8]) {
        let (seat, number) =
            (context.member(from).unwrap().seat.unwrap(), u32::from_le_bytes(data.try_into().unwrap()));
        let expected = std::mem::replace(&mut self.next[usize::from(seat)], number + 1);
        context.send(from, COUNTED, &[number, expected].map(u32::to_le_bytes).concat());
    }

    fn tick(&mut self, context: &mut Context) {
        context.send_to(Channel::Unreliable(0), b"", |_, _| true);
    }

    fn save(&mut self, _: &mut Context) -> Option<Vec<u8>> {
        self.to_bytes().ok()
    }
}

fn node_app() -> App {
    app(&Diary::default()).room("ledger", |setup| {
        let mut plan =
            Plan::new(setup.saved.map_or(Ledger::default(), |saved| Ledger::from_bytes(saved).unwrap()), 4)
                .ticking(30);
        plan.checkpoint = Some(ms(1000));
        Ok(plan)
    })
}

/// Each node has one of these settings.
pub(super) fn nodes_of(app: impl Fn() -> App, all: &[&str], seed: u64) -> TestServer {
    let mut test = TestServer::with_settings(app(), settings(&format!("nats = 'any'\n{}", all[0])), seed);
    all[1..].iter().for_each(|text| _ = test.add_node(app(), settings(text)));
    test
}

fn nodes(count: usize, seed: u64) -> TestServer {
    nodes_of(node_app, &vec![""; count], seed)
}

/// A metric of each of the first nodes. It leaves the test at the last.
fn each<const N: usize>(test: &mut TestServer, name: &str) -> [usize; N] {
    std::array::from_fn(|node| test.at(node).metrics().get(name, &[]) as usize)
}

/// The one of the first nodes that still runs and has a room.
fn host_of(test: &mut TestServer, count: usize, room: RoomId) -> usize {
    (0..count).find(|node| !test.at(*node).has_stopped() && test.hub().room_notes(room).is_ok()).unwrap()
}

#[derive(Default)]
struct Account {
    sent: u32,
    /// Each number, and the one that the room expected.
    answers: Vec<[u32; 2]>,
    heard_at: Time,
    longest_pause: Duration,
    /// All but play.
    events: Vec<Event>,
    is_resting: bool,
}

impl Account {
    fn is_exact(&self) -> bool {
        self.sent > 100 && self.answers == Vec::from_iter((0..self.sent).map(|number| [number; 2]))
    }
}

/// Has a player who is in a ledger count in every frame.
fn count(test: &mut TestServer, guest: Guest) -> Rc<RefCell<Account>> {
    let account = Rc::new(RefCell::new(Account { heard_at: test.now(), ..Account::default() }));
    let shared = account.clone();
    test.automate(guest, move |now: Time, events: &[Event], client: &mut Client| {
        let account = &mut *shared.borrow_mut();
        for event in events {
            let Event::Play { data, .. } = event else {
                account.events.push(event.clone());
                continue;
            };
            (account.longest_pause, account.heard_at) =
                (account.longest_pause.max(now - account.heard_at), now);
            account.answers.extend(
                data.first_chunk::<8>()
                    .map(|both| [0, 1].map(|at| u32::from_le_bytes(both.as_chunks().0[at]))),
            );
        }
        account.sent +=
            u32::from(!account.is_resting && client.play(COUNTED, &account.sent.to_le_bytes()).is_ok());
    });
    account
}

/// So many players, who come in at each of the first nodes in turn, and count in any ledger.
fn counters(
    test: &mut TestServer,
    nodes: usize,
    players: usize,
    link: &str,
) -> Vec<(Guest, Rc<RefCell<Account>>)> {
    let join = |number| {
        let guest = test.at(number % nodes).join(&format!("p{number}"), link);
        test.call(guest, &Join::any("ledger")).unwrap();
        (guest, count(test, guest))
    };
    (0..players).map(join).collect()
}

fn rest(test: &mut TestServer, counters: &[(Guest, Rc<RefCell<Account>>)]) {
    counters.iter().for_each(|(_, account)| account.borrow_mut().is_resting = true);
    test.run(ms(2000));
}

fn is_trouble(event: &Event) -> bool {
    matches!(event, Event::Interrupted | Event::Left(_) | Event::Rejoined(_) | Event::Closed(_))
}

fn create(test: &mut TestServer, guest: Guest, kind: &str) -> Answer<Create> {
    test.call(guest, &Create { recipe: kind.into(), is_private: false })
}
