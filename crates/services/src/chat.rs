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

async fn hearers(hub: &Hub, speaker: &Player, to: Audience) -> Result<Vec<Player>, Failure> {
    let room =
        hub.room_of(speaker).ok_or_else(|| Failure::new(Code::NOT_FOUND, "the player is in no room"))?;
    let seating = hub.seating(room).await?;
    let team_of = |seat: Option<u16>| seat.map(|seat| seating.seats[usize::from(seat)].0);
    let own = seating
        .members
        .iter()
        .find(|(member, _)| member == speaker.id())
        .and_then(|(_, seat)| team_of(*seat));
    // A spectator could give away what the other team is doing.
    own.ok_or_else(|| Failure::new(Code::FORBIDDEN, "a spectator cannot speak"))?;
    let hearers = seating.members.iter().filter(|(_, seat)| to == Audience::Room || team_of(*seat) == own);
    Ok(hearers.filter_map(|(member, _)| hub.player(member)).collect())
}

impl Chat {
    async fn say(
        &self,
        floor: &Mutex<()>,
        Caller { player, hub, .. }: Caller,
        Say { to, text }: Say,
    ) -> Result<(), Failure> {
        check_text("a line", &text, 1..=512).and(crate::accounts::check_mute(&hub, player.id()))?;
        let hearers = if to == Audience::Party { Vec::new() } else { hearers(&hub, &player, to).await? };
        let text = self.filters.iter().try_fold(text, |text, filter| filter(&player, to, text))?;
        let said = Said { by: player.id().into(), to, text };
        if to == Audience::Party {
            return crate::matchmaking::tell_party(&hub, &player, said).await;
        }
        let _floor = floor.lock();
        hub.broadcast(&hearers, &said).map(drop)
    }
}

impl Module for Chat {
    fn add_to(self, app: App) -> App {
        // Handlers run side by side, and two lines must not cross on their way to different hearers.
        let shared = Arc::new((self, Mutex::new(())));
        let say = move |caller, line: Say| {
            let shared = shared.clone();
            async move { Ok(shared.0.say(&shared.1, caller, line).await?) }
        };
        app.call(say).limit(Say::ROUTE, Per::Player, RATE)
    }
}

impl fmt::Debug for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chat").finish_non_exhaustive()
    }
}
