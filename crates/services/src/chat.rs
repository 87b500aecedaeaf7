//! Lines of text to a room, a team or a party. Nothing of it is stored.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tickwire_client::social::{Audience, Said, Say};
use tickwire_client::{Code, Failure};
use tickwire_server::{App, Caller, Hub, Module, Per, Player, Rate};
use tickwire_wire::Message;

use crate::api::check_text;

const RATE: Rate = Rate::new(10, Duration::from_secs(10)).with_burst(5);

type Filter = Arc<dyn Fn(&Player, Audience, String) -> Result<String, Failure> + Send + Sync>;

/// The module for chat. A player may say a line a second, and five at once.
#[derive(Clone, Default)]
#[must_use]
pub struct Chat {
    filters: Vec<Filter>,
}

impl Chat {
    /// With no filter.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one, which is given each line and may change, record or refuse it. It must not block.
    pub fn filter(
        mut self,
        filter: impl Fn(&Player, Audience, String) -> Result<String, Failure> + Send + Sync + 'static,
    ) -> Self {
        self.filters.push(Arc::new(filter));
        self
    }
}

fn hearers(hub: &Hub, speaker: &Player, to: Audience) -> Result<Vec<Player>, Failure> {
    if to == Audience::Party {
        return crate::matchmaking::party_of(hub, speaker.id());
    }
    let seating = hub.room_of(speaker).and_then(|room| hub.seating(room));
    let seating = seating.ok_or_else(|| Failure::new(Code::NOT_FOUND, "the player is in no room"))?;
    let team_of = |seat: Option<u16>| seat.map(|seat| seating.seats[usize::from(seat)].0);
    let own = seating
        .members
        .iter()
        .find(|(member, _)| member.id() == speaker.id())
        .and_then(|(_, seat)| team_of(*seat));
    // A spectator could give away what the other team is doing.
    own.ok_or_else(|| Failure::new(Code::FORBIDDEN, "a spectator cannot speak"))?;
    let hearers = seating.members.iter().filter(|(_, seat)| to == Audience::Room || team_of(*seat) == own);
    Ok(hearers.map(|(member, _)| member.clone()).collect())
}

impl Module for Chat {
    fn add_to(self, app: App) -> App {
        // Handlers run side by side, and two lines must not cross on their way to different hearers.
        let floor = Mutex::new(());
        let say = move |Caller { player, hub, .. }: Caller, Say { to, text }| {
            check_text("a line", &text, 1..=512).and(crate::accounts::check_mute(&hub, player.id()))?;
            let hearers = hearers(&hub, &player, to)?;
            let text = self.filters.iter().try_fold(text, |text, filter| filter(&player, to, text))?;
            let _floor = floor.lock();
            hub.broadcast(&hearers, &Said { by: player.id().into(), to, text }).map(drop)
        };
        app.call(move |caller, line: Say| std::future::ready(say(caller, line).map_err(Into::into))).limit(
            Say::ROUTE,
            Per::Player,
            RATE,
        )
    }
}

impl fmt::Debug for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chat").finish_non_exhaustive()
    }
}
