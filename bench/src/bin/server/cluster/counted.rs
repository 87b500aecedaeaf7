//! An arena in which each player also sends numbered reliable messages, and which leaves marks in the database.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use arena::{Arena, HEROES, Pad};
use tickwire::authority::{LightClient, ServerOptions};
use tickwire::client::protocol::{Join, Left, Reset, RoomId, TICKS};
use tickwire::client::{Call, Client, Event, Robot};
use tickwire::server::{App, Context, Hosted, MemberId, Plan, Room};
use tickwire::services::{Schema, Store, results};
use tickwire::wire::{Channel, Time};

const COUNTED: Channel = Channel::Ordered(0);
const CHECKPOINT_EVERY: Duration = Duration::from_secs(2);

struct Counted {
    arena: Hosted<Arena>,
    /// Each seat's next number.
    next: Option<[u32; HEROES]>,
    ticks: u32,
    ticked_at: Time,
}

impl Counted {
    fn next(&mut self, context: &Context) -> &mut [u32; HEROES] {
        self.next.get_or_insert_with(|| context.notes().get("next").unwrap_or_default())
    }
}

impl Room for Counted {
    fn join(&mut self, context: &mut Context, member: MemberId) {
        let (hub, room) = (context.hub().clone(), context.id());
        context.spawn(async move { _ = results::expect(&hub, room, "counted", false, []).await });
        self.arena.join(context, member);
    }

    fn leave(&mut self, context: &mut Context, member: MemberId, why: &Left) {
        self.arena.leave(context, member, why);
    }

    /// It answers a number with that, and with the one that it expected.
    fn play(&mut self, context: &mut Context, from: MemberId, channel: Channel, data: &[u8]) {
        match (channel, data.try_into(), context.member(from).and_then(|member| member.seat)) {
            (COUNTED, Ok(number), Some(seat)) => {
                let number = u32::from_le_bytes(number);
                let expected = std::mem::replace(&mut self.next(context)[usize::from(seat)], number + 1);
                context.send(from, COUNTED, &[number, expected].map(u32::to_le_bytes).concat());
            }
            (COUNTED, ..) => context.finish("played out"),
            _ => self.arena.play(context, from, channel, data),
        }
    }

    /// One that wakes from a long sleep does its worst: it writes, and gives a result.
    fn tick(&mut self, context: &mut Context) {
        let has_slept =
            context.now() - std::mem::replace(&mut self.ticked_at, context.now()) > Duration::from_secs(5);
        self.ticks += 1;
        if has_slept || self.ticks.is_multiple_of(30) {
            let (room, node) = (context.id().0, context.hub().node_id().to_owned());
            let store = Store::of(context.hub()).expect("the app has one");
            let sql = "INSERT INTO marks SELECT ?, COALESCE(MAX(number), 0) + 1, ? FROM marks WHERE room = ?";
            drop(store.run(&room.to_string(), move |tx| tx.execute(sql, (room, &node, room))));
        }
        if has_slept { context.finish("stale") } else { self.arena.tick(context) }
    }

    fn save(&mut self, context: &mut Context) -> Option<Vec<u8>> {
        let next = *self.next(context);
        context.notes().change("next", |saved| *saved = next).ok()?;
        self.arena.save(context)
    }
}

pub fn add_to(app: App) -> App {
    let marks = "CREATE TABLE marks (room BIGINT NOT NULL, number BIGINT NOT NULL, node VARCHAR(64) NOT NULL,
        PRIMARY KEY (room, number))";
    let app = app.room("saved-arena", |setup| {
        let mut plan =
            Hosted::<Arena>::movable(setup, arena::header(setup.seed), ServerOptions::default())?.plan();
        plan.checkpoint = Some(CHECKPOINT_EVERY);
        Ok(plan)
    });
    app.with(Schema::new("marks").step(marks)).room("counted", |setup| {
        let arena = Hosted::<Arena>::movable(setup, arena::header(setup.seed), ServerOptions::default())?;
        let (rate, span) = (arena.server.header().rate, arena.server.send_interval());
        let mut plan =
            Plan::new(Counted { arena, next: None, ticks: 0, ticked_at: Time::NEVER }, HEROES as u16);
        (plan.rate, plan.batches_play, plan.budget_span) = (Some(rate), true, Some(span));
        plan.checkpoint = Some(CHECKPOINT_EVERY);
        Ok(plan)
    })
}

/// What one player has seen since it was last taken.
#[derive(Default)]
pub struct Seen {
    /// Between two snapshots.
    pub pause: Duration,
    pub answers: u32,
    /// Numbers that were not the next, at the room or back here.
    pub misfits: u32,
    pub resets: u32,
    /// How often its match or its session has ended.
    pub endings: u32,
}

#[derive(Default)]
pub struct Account {
    pub seen: Seen,
    pub heard_at: Option<Instant>,
    pub room: Option<RoomId>,
    pub sent: u32,
    pub next_answer: u32,
    pub is_resting: bool,
    pub is_to_finish: bool,
}

impl Account {
    fn take(&mut self, now: Time, event: &Event, game: &mut LightClient) {
        match event {
            Event::Play { channel: COUNTED, data, .. } => {
                let [number, expected] = [0, 1].map(|at| u32::from_le_bytes(data.as_chunks().0[at]));
                self.seen.misfits += u32::from(number != expected || number != self.next_answer);
                (self.next_answer, self.seen.answers) = (number + 1, self.seen.answers + 1);
            }
            Event::Play { channel, data, .. } => {
                game.handle_message(now, data).expect("the match takes it");
                let before = (*channel == TICKS).then(|| self.heard_at.replace(Instant::now())).flatten();
                self.seen.pause = self.seen.pause.max(before.map_or(Duration::ZERO, |at| at.elapsed()));
            }
            Event::Entered(entered) => (self.room, *game) = (Some(entered.room.id), LightClient::default()),
            Event::Push(push) => self.seen.resets += u32::from(push.read::<Reset>().is_some()),
            Event::Left(_) | Event::Closed(_) => {
                if !self.is_resting {
                    eprintln!("{event:?}");
                }
                self.seen.endings += 1;
            }
            _ => {}
        }
    }
}

/// It plays one match, and sends ten numbers a second.
pub fn robot(pads: &'static [Vec<Pad>], account: &Mutex<Account>) -> impl Robot {
    let (mut game, mut frame, mut joining) = (LightClient::default(), 0, None::<Call<Join>>);
    move |now: Time, events: &[Event], client: &mut Client| {
        let mut account = account.lock().expect("nothing panics with it");
        events.iter().for_each(|event| account.take(now, event, &mut game));
        frame += 1;
        let may_ask = joining.as_ref().is_none_or(|call| matches!(call.answer(), Some(Err(_))));
        if let Some(pads) = client.seat().map(|seat| &pads[usize::from(seat)]) {
            _ = game.set_input(&pads[frame % pads.len()]);
            game.update(now).map(|message| client.play(TICKS, message));
            let is_due = frame % 3 == 0 && !account.is_resting;
            account.sent += u32::from(is_due && client.play(COUNTED, &account.sent.to_le_bytes()).is_ok());
            std::mem::take(&mut account.is_to_finish).then(|| client.play(COUNTED, b""));
        } else if client.welcome().is_some() && may_ask {
            joining = Some(client.call(&Join::any("counted")));
        }
    }
}
