//! The kinds of room that come ready-made.

mod hosted;
mod messages;
mod relayed;
mod replays;
mod verdict;

use tickwire_client::{Code, Failure};
use tickwire_sync::{Header, Refusal};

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

fn put_out(context: &mut Context, member: MemberId, why: &Refusal) {
    context.kick(member, &Failure::new(Code::FORBIDDEN, format!("the match has put this player out: {why}")));
}
