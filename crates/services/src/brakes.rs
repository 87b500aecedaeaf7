//! What operators have closed. The services that it concerns ask here, and on a server with no [`Admin`](crate::Admin) nothing is.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};
use tickwire_server::{Applicant, Hub};

use crate::{Record, Tx};

/// No player's id begins with a dot.
const OWNER: &str = ".server";

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Closed {
    /// What players are told.
    pub(crate) message: String,
    /// The players who may pass.
    pub(crate) testers: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Brakes {
    /// It rises with each change.
    version: u64,
    pub(crate) logins: Option<Closed>,
    /// By their modes.
    pub(crate) queues: BTreeMap<String, Closed>,
    /// Each with what players are told, by a message's id or an HTTP method and path.
    pub(crate) routes: BTreeMap<String, String>,
    /// The lowest version of the game's protocol that may log in, and what older clients are told.
    pub(crate) least_version: Option<(u64, String)>,
}

impl Record for Brakes {
    const KIND: &'static str = "brakes";
}

impl Brakes {
    pub(crate) fn read(tx: &mut Tx<'_>) -> Result<Self, Failure> {
        Ok(tx
            .get(OWNER, "")?
            .map(|stored| Self { version: stored.version, ..stored.value })
            .unwrap_or_default())
    }

    pub(crate) fn change(tx: &mut Tx<'_>, change: impl FnOnce(&mut Self)) -> Result<(), Failure> {
        let mut brakes = Self::read(tx)?;
        change(&mut brakes);
        brakes.version = tx.put(OWNER, "", &brakes)?;
        tx.after_commit(|hub| _ = hub.keep(brakes));
        Ok(())
    }

    /// Takes up what another server has set. `known` is what this one had before it read that, so a newer change of its own is not undone.
    pub(crate) fn adopt(self, hub: &Hub, known: &Self) {
        (current(hub).version == known.version).then(|| hub.keep(self));
    }
}

pub(crate) fn current(hub: &Hub) -> Arc<Brakes> {
    hub.kept().unwrap_or_default()
}

fn pass(closed: Option<&Closed>, player: &str) -> Result<(), Failure> {
    let closed = closed.filter(|closed| !closed.testers.iter().any(|tester| tester == player));
    closed.map_or(Ok(()), |closed| Err(Failure::new(Code::SWITCHED_OFF, &closed.message)))
}

/// One who has a seat may always come back to it.
pub(crate) fn check_login(hub: &Hub, player: &str, has_seat: bool) -> Result<(), Failure> {
    pass(current(hub).logins.as_ref().filter(|_| !has_seat), player)
}

pub(crate) fn admit(hub: &Hub, applicant: &Applicant<'_>) -> Result<(), Failure> {
    match &current(hub).least_version {
        Some((least, message)) if u64::from(applicant.version) < *least => {
            Err(Failure::new(Code::VERSION, message))
        }
        _ => check_login(hub, applicant.claims.map_or("~", |claims| &claims.player), applicant.has_seat),
    }
}

pub(crate) fn check_queue(hub: &Hub, mode: &str, player: &str) -> Result<(), Failure> {
    pass(current(hub).queues.get(mode), player)
}

pub(crate) fn check_route(hub: &Hub, route: impl ToString) -> Result<(), Failure> {
    let Some(brakes) = hub.kept::<Brakes>().filter(|brakes| !brakes.routes.is_empty()) else { return Ok(()) };
    brakes
        .routes
        .get(&route.to_string())
        .map_or(Ok(()), |message| Err(Failure::new(Code::SWITCHED_OFF, message)))
}
