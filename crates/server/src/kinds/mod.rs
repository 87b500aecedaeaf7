//! The kinds of room that come ready-made.

mod hosted;
mod messages;
pub(crate) mod relayed;
mod replays;
mod verdict;

use std::fmt::Display;

use tickwire_client::{Code, Failure};
use tickwire_sync::Header;

pub use self::hosted::Hosted;
pub(crate) use self::relayed::Relayed;
pub(crate) use self::replays::prune_replays;
pub(crate) use self::verdict::Bench;
use crate::{App, Context, MemberId, Plan, Room};

impl App {
    /// Adds the kinds of room that need no game code: `lockstep` and `rollback`, whose set-up is a [`Header`], and `messages`.
    pub fn relays(self) -> Self {
        self.kind("lockstep", relayed::without_seed, relayed::plan)
            .kind("rollback", relayed::without_seed, relayed::plan)
            .room("messages", messages::plan)
    }
}

fn plan_for(room: impl Room, header: &Header) -> Plan {
    let mut plan = Plan::new(room, 0);
    plan.teams = header.seats.iter().map(|seat| seat.team).collect();
    plan
}

/// Only a room's first is told, since one mistake comes again in every tick.
fn note_mistake(context: &Context, has_told: &mut bool, mistake: &dyn Display) {
    if !std::mem::replace(has_told, true) {
        let hub = context.hub();
        tracing::warn!(room = context.id().0, %mistake, "a game has gone wrong");
        hub.is_simulated().then(|| hub.0.mistake.lock().replace(mistake.to_string()));
    }
}

fn put_out(context: &mut Context, member: MemberId, why: &dyn Display) {
    context.kick(member, &Failure::new(Code::FORBIDDEN, format!("the match has put this player out: {why}")));
}
