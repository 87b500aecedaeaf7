//! Queues and parties. Players use them by the calls in [`social`](tickwire_client::social).

mod desk;
mod keeper;
mod pairing;
mod parties;
mod passes;
mod queue;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tickwire_client::Failure;
use tickwire_client::social::{Said, Search};
use tickwire_server::{App, Hub, Module, Per, Player, Rate, Role, Scope, Settings, Wired};
use tickwire_wire::Message;

pub use self::desk::party_of;
pub use self::pairing::{Mode, Teams, Ticket};
use self::parties::Lobby;
use crate::api::check_text;
use crate::chores::{every, kept};

const PASS_EVERY: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_mins(1);

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section<M> {
    modes: BTreeMap<String, M>,
}

/// Those that the settings write for a mode.
type Keys = BTreeMap<String, Value>;

fn check_modes(modes: &BTreeMap<String, Mode>) -> Result<(), String> {
    modes.iter().try_for_each(|(name, mode)| {
        let checked =
            check_text("its name", name, 1..=64).map_err(|it| it.text).and(mode.check().map_err(Into::into));
        checked.map_err(|cause| format!("matchmaking.modes.{name}: {cause}"))
    })
}

struct Shared {
    hub: Hub,
    modes: Mutex<Arc<BTreeMap<String, Mode>>>,
    lobby: Mutex<Lobby>,
}

impl Shared {
    fn modes(&self) -> Arc<BTreeMap<String, Mode>> {
        self.modes.lock().clone()
    }
}

fn shared(hub: &Hub) -> Result<Arc<Shared>, Failure> {
    kept(hub, "Matchmaking")
}

/// The module for queues and parties, by the settings' `[matchmaking]`. Without [`Results`](crate::Results) all players have one rating.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Matchmaking {
    modes: BTreeMap<String, Mode>,
}

impl Matchmaking {
    /// With the modes that the settings have.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one. The settings may change any of its keys.
    pub fn mode(mut self, name: &str, mode: Mode) -> Self {
        self.modes.insert(name.into(), mode);
        self
    }

    fn with_settings(mut self, hub: &Hub, settings: &Settings) -> Result<BTreeMap<String, Mode>, Cause> {
        let written = settings.section::<Section<Keys>>("matchmaking")?.modes;
        for (name, mode) in settings.section::<Section<Mode>>("matchmaking")?.modes {
            let (mut all, read) = (json!(self.modes.get(&name).unwrap_or(&mode)), json!(mode));
            written[&name].keys().for_each(|key| all[key] = read[key].clone());
            self.modes.insert(name, serde_json::from_value(all)?);
        }
        check_modes(&self.modes)?;
        for (name, mode) in &mut self.modes {
            mode.kind = if mode.kind.is_empty() { name.clone() } else { mode.kind.clone() };
            if !hub.kinds().any(|kind| kind == mode.kind) {
                return Err(format!(
                    "matchmaking.modes.{name}: kind must be one of {:?}, and is {:?}",
                    Vec::from_iter(hub.kinds()),
                    mode.kind
                )
                .into());
            }
        }
        Ok(self.modes)
    }

    fn start(self, hub: &Hub) -> Result<(), Cause> {
        let (modes, lobby) =
            (Arc::new(self.with_settings(hub, &hub.settings())?).into(), Lobby::new(hub, 0).into());
        let shared = hub.keep(Shared { hub: hub.clone(), modes, lobby });
        let (tidied, own) = (shared.clone(), hub.clone());
        every(hub, PASS_EVERY, "matchmaking", move || shared.clone().pass());
        every(hub, TIDY_EVERY, "tidying the lobby", move || tidied.clone().tidy());
        if hub.cluster().is_some() && hub.settings().roles.contains(&Role::Game) {
            every(hub, PASS_EVERY, "reminding the lobby", move || desk::remind(own.clone()));
        }
        Ok(())
    }
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

impl Module for Matchmaking {
    fn add_to(self, app: App) -> App {
        let (own, in_code) = (self.clone(), self.modes.clone());
        // One of the code's is whole only with what the code says, and so is checked at the start.
        let check = move |Section { mut modes }: Section<Mode>| {
            modes.retain(|name, _| !in_code.contains_key(name));
            Ok(check_modes(&modes)?)
        };
        let prepare = move |hub: &Hub, settings: &Settings| {
            let (shared, new) = (shared(hub)?, own.clone().with_settings(hub, settings)?);
            // One that has been taken out may still have searches.
            Ok(move || Arc::make_mut(&mut shared.modes.lock()).extend(new))
        };
        desk::add_to(keeper::add_to(app))
            .section("matchmaking", check)
            .on_settings("matchmaking", prepare)
            .on_start(move |hub| self.clone().start(hub))
            .limit(Search::ROUTE, Per::Player, Rate::per_second(1).with_burst(10))
            .limit(Scope::Submodule(0, 0x82), Per::Player, Rate::per_second(1).with_burst(20))
    }
}

/// By way of the lobby, so that all members hear its lines in one order.
pub(crate) async fn tell_party(hub: &Hub, speaker: &Player, said: Said) -> Result<(), Failure> {
    shared(hub)?;
    desk::ask(hub, speaker, keeper::Ask::Say(Wired(said))).await.map(drop)
}

pub(crate) fn modes(hub: &Hub) -> Vec<String> {
    shared(hub).map_or(Vec::new(), |shared| shared.modes().keys().cloned().collect())
}

/// Each mode, with how many players wait for it and the longest wait.
pub(crate) async fn census(hub: &Hub) -> Vec<(String, usize, Duration)> {
    let waiting = tokio::time::timeout(PASS_EVERY, hub.errand(keeper::whom(), &keeper::CENSUS, &())).await;
    let waiting = waiting.ok().and_then(Result::ok).unwrap_or_default();
    let row = |mode: String| {
        waiting.get(&mode).map_or((mode.clone(), 0, Duration::ZERO), |(players, longest)| {
            (mode.clone(), *players, *longest)
        })
    };
    modes(hub).into_iter().map(row).collect()
}
