//! A room's turn: its letters, its timers and its tick. It touches nothing of its shard's, so a turn that never returns can be left behind.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use tickwire_client::protocol::{Entered, Left, MAX_VOICE_LEN, Presence, Reset, RoomInfo, VOICE};
use tickwire_client::{Code, Failure};
use tickwire_wire::{TickRate, Time};
use tokio::sync::oneshot;

use super::{Context, Handle, Letter, Member, MemberId, Out, Plan, Room, Saving};
use crate::mailbox::Mail;
use crate::player::ToPlayer;
use crate::{Hub, Rate};

const CATCH_UP: Duration = Duration::from_millis(100);
const VOICE_RATE: Rate = Rate::per_second(100);

pub(crate) struct Stage {
    /// `None` once it has ended.
    room: Option<Box<dyn Room>>,
    pub(crate) context: Context,
    letters: Vec<Letter>,
    teams: Vec<u8>,
    pub(crate) rate: Option<TickRate>,
    pub(crate) budget_span: Option<Duration>,
    /// Ticks are counted from here, so that rounding never builds up.
    origin: Time,
    ticks: u64,
    /// Of the last turn: whether it ticked, and what its members are to be told if it was the last.
    pub(crate) has_ticked: bool,
    pub(crate) ending: Option<Left>,
    pub(crate) saved: Vec<(Saving, Option<Vec<u8>>)>,
    pub(crate) chore: Option<Arc<()>>,
    /// If it has come from another node, the players who are to be told that it has gone back.
    pub(super) interrupted: Option<BTreeSet<String>>,
}

impl Stage {
    pub(super) fn new(hub: &Hub, handle: Arc<Handle>, plan: Plan) -> Self {
        let context = Context {
            hub: hub.clone(),
            handle,
            now: Time::ZERO,
            members: BTreeMap::new(),
            out: Vec::new(),
            bytes: Vec::new(),
            tick_at: Time::NEVER,
            timers: BTreeMap::new(),
            jobs: 0,
            is_closing: false,
            has_finished: false,
        };
        let Plan { room, teams, rate, budget_span, .. } = plan;
        Self {
            room: Some(room),
            context,
            letters: Vec::new(),
            teams,
            rate,
            budget_span,
            origin: Time::ZERO,
            ticks: 0,
            has_ticked: false,
            ending: None,
            saved: Vec::new(),
            interrupted: None,
            chore: Some(hub.0.chores.clone()),
        }
    }

    pub(crate) fn post(self: Box<Self>, hub: &Hub) {
        hub.0.posts[usize::from(self.context.handle.shard)].send(Mail::Stage(self));
    }

    /// Sets the first tick at this share of the period, by the shard's clock.
    pub(crate) fn start(&mut self, now: Time, phase: f64) {
        if self.interrupted.is_some() {
            (self.origin, self.context.tick_at) = (now, now);
        } else if let Some(rate) = self.rate {
            let begun = Time::ZERO
                + rate.duration_of(rate.ticks_in(now - Time::ZERO))
                + rate.duration_of(1).mul_f64(phase);
            self.origin = if begun < now { begun + rate.duration_of(1) } else { begun };
            self.context.tick_at = self.origin;
        }
    }

    pub(crate) const fn tick_at(&self) -> Time {
        self.context.tick_at
    }

    pub(crate) fn deadline(&self) -> Time {
        self.context.timers.first_key_value().map_or(Time::NEVER, |((due, _), _)| *due).min(self.tick_at())
    }

    pub(crate) fn run(&mut self, now: Time) {
        let Some(mut room) = self.room.take() else { return };
        self.has_ticked = false;
        let mut ending = match catch_unwind(AssertUnwindSafe(|| self.take_turn(&mut *room, now))) {
            Ok(()) if !self.context.is_closing => return self.room = Some(room),
            Ok(()) => Some(Left::Closed),
            Err(_) => None,
        };
        // Dropping is the game's code too.
        let remains = (room, std::mem::take(&mut self.context.timers), std::mem::take(&mut self.letters));
        ending = catch_unwind(AssertUnwindSafe(|| drop(remains))).ok().and(ending);
        self.ending = Some(ending.unwrap_or_else(|| {
            tracing::error!(
                room = self.context.id().0,
                kind = self.context.handle.kind.name,
                "a room has panicked"
            );
            self.context.hub.count("rooms_failed", "panic", 1);
            Left::Failed(Failure::new(Code::INTERNAL, "the room has panicked"))
        }));
    }

    fn take_turn(&mut self, room: &mut dyn Room, now: Time) {
        let mut letters = std::mem::take(&mut self.letters);
        self.context.handle.mailbox.take(&mut letters);
        for letter in letters.drain(..) {
            self.context.now = now;
            self.read(room, letter);
        }
        (self.letters, self.context.now) = (letters, now);
        let context = &mut self.context;
        while let Some(timer) = context.timers.first_entry().filter(|timer| timer.key().0 <= now) {
            timer.remove()(room, context);
        }
        if context.tick_at <= now && !context.is_closing {
            context.tick_at = self.rate.map_or(Time::NEVER, |rate| {
                self.ticks += 1;
                self.origin += now - (self.origin + rate.duration_of(self.ticks) + CATCH_UP);
                self.origin + rate.duration_of(self.ticks)
            });
            self.has_ticked = true;
            room.tick(context);
        }
        if context.is_closing {
            return room.close(context);
        }
        self.saved.iter_mut().for_each(|(_, state)| *state = room.save(context));
    }

    fn read(&mut self, room: &mut dyn Room, letter: Letter) {
        let context = &mut self.context;
        match letter {
            Letter::Join(id, newcomer) => {
                let (member, info, reply) = *newcomer;
                match member.has_moved {
                    true => _ = context.members.insert(id, member),
                    false => self.seat(id, member, info, reply),
                }
                room.join(&mut self.context, id);
            }
            Letter::Leave(id, why) => {
                room.leave(context, id, &why);
                if let Some(Member { seat: Some(seat), .. }) = context.members.remove(&id) {
                    _ = context.broadcast(&Presence { seat, player: None });
                }
            }
            Letter::Play(from, _, VOICE, data) => self.pass_voice(from, &data),
            Letter::Play(from, at, channel, data) if context.members.contains_key(&from) => {
                context.now = at;
                room.play(context, from, channel, &data);
            }
            Letter::Play(..) => {}
            Letter::Do(deed) => deed(room, context),
            Letter::Save(saving) => self.saved.push((*saving, None)),
            Letter::Close => context.close(),
        }
    }

    fn seat(&mut self, id: MemberId, member: Member, info: RoomInfo, reply: oneshot::Sender<RoomInfo>) {
        let context = &mut self.context;
        let presence =
            |member: &Member| Some(Presence { seat: member.seat?, player: Some(member.player.id().into()) });
        let others = context.members.values().filter_map(presence).collect();
        let envelope =
            member.player.0.dialect.notice(&Entered { room: info.clone(), seat: member.seat, others });
        presence(&member).map(|presence| context.broadcast(&presence));
        context
            .out
            .push(Out::Mail(member.player.clone(), ToPlayer::Enter(id, context.handle.clone(), envelope)));
        context.then(|_| _ = reply.send(info));
        let is_back = self.interrupted.as_mut().is_some_and(|players| players.remove(member.player.id()));
        context.hub.note_event(
            Some(&member.player),
            Some(context.handle.id),
            format_args!("entered {}", context.handle.kind.name),
        );
        context.members.insert(id, member);
        is_back.then(|| context.push(id, &Reset { count: context.handle.charter.resets }));
    }

    /// `data` is the frame's number and the frame. Spectators neither speak nor hear.
    fn pass_voice(&mut self, from: MemberId, data: &[u8]) {
        let context = &mut self.context;
        let Some(Member { seat: Some(seat), voice, .. }) = context.members.get_mut(&from) else { return };
        if !(2..=2 + MAX_VOICE_LEN).contains(&data.len()) || !voice.take(context.now, VOICE_RATE, 1) {
            return context.hub.count("dropped", "voice", 1);
        }
        let (seat, start) = (*seat, context.bytes.len());
        context.bytes.extend(seat.to_le_bytes().iter().chain(data));
        let team_of = |seat: u16| self.teams[usize::from(seat)];
        let hears = |id, member: &Member| id != from && member.seat.map(team_of) == Some(team_of(seat));
        context.send_kept(VOICE, &(start..context.bytes.len()), hears);
    }
}
