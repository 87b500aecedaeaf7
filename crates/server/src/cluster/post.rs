//! Pushes to players, wherever they are.

use std::collections::BTreeSet;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickwire_client::protocol::version_of;
use tickwire_client::{Code, Failure};
use tickwire_cluster::{Errand, Role, Wired};
use tickwire_wire::{Kind, Message, Route, Version};

use super::{Whom, name_for};
use crate::dialect::{Dialect, Format, cut};
use crate::player::gone;
use crate::{App, Hub, Player};

pub(super) const EVERYONE: &str = "players";
/// A player, the session that it is meant for, and what.
const DEED: Errand<(String, Option<u64>, Deed), ()> = Errand::new("for a player");
/// The node that has told its own players, a group, and what.
const NEWS: Errand<(String, Option<String>, Rendering), ()> = Errand::new("for players");
/// A push reaches clients of so many of the newest versions.
const MAX_VERSIONS: usize = 64;

/// A message in each version and format that a client of the cluster may have, since a node that passes it on need not know its type.
#[derive(Serialize, Deserialize)]
pub(crate) struct Rendering {
    route: u32,
    bodies: Vec<(Version, Format, Bytes)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Deed {
    Send(Bytes),
    Push(Rendering),
    Kick(Wired<Failure>),
    JoinGroup(String),
    LeaveGroup(String),
    LeaveRoom,
    Nothing,
}

pub(crate) fn topic_of(group: &str) -> String {
    name_for("group", group)
}

impl Rendering {
    fn give(&self, kind: Kind, players: &[Player]) {
        let (route, mut envelopes) = (Route(self.route), Vec::<(&Dialect, Option<Bytes>)>::new());
        for player in players {
            let dialect = &player.0.dialect;
            let place = envelopes.iter().position(|(known, _)| *known == dialect).unwrap_or_else(|| {
                let own = self
                    .bodies
                    .iter()
                    .find(|it| (it.0, it.1) == (version_of(route, dialect.version), dialect.format));
                envelopes.push((dialect, own.map(|(.., body)| dialect.pack(kind, route, body))));
                envelopes.len() - 1
            });
            envelopes[place].1.clone().map(|envelope| player.send(envelope));
        }
    }
}

pub(super) fn add_to(app: App) -> App {
    let news = async |hub: Hub, (from, group, rendering): (String, Option<String>, Rendering)| {
        (from != hub.node_id()).then(|| rendering.give(Kind::Broadcast, &hub.audience(group.as_deref())));
        Ok(())
    };
    app.errand(&NEWS, news).errand(
        &DEED,
        async |hub: Hub, (id, session, deed): (String, Option<u64>, Deed)| {
            let player = hub.session(&id, session)?;
            match deed {
                Deed::Send(envelope) => player.send(envelope)?,
                Deed::Push(rendering) => rendering.give(Kind::Notification, &[player]),
                Deed::Kick(Wired(why)) => player.kick(why),
                Deed::JoinGroup(group) => hub.join_group(&group, &player)?,
                Deed::LeaveGroup(group) => hub.leave_group(&group, &player),
                Deed::LeaveRoom => hub.leave(&player),
                Deed::Nothing => {}
            }
            Ok(())
        },
    )
}

impl Player {
    /// Has the node that this session has moved to do it. It returns whether the session has moved.
    pub(crate) fn forward(&self, deed: impl FnOnce() -> Deed) -> bool {
        let order = |hub: &Hub| {
            drop(hub.errand_in_line(
                Whom::Player(self.id().into()),
                &DEED,
                &(self.id().into(), Some(self.0.session), deed()),
            ))
        };
        self.0.moved_from.get().map(order).is_some()
    }
}

impl Hub {
    pub(crate) fn session(&self, player: &str, session: Option<u64>) -> Result<Player, Failure> {
        let player =
            self.player(player).ok_or_else(|| Failure::new(Code::NOT_FOUND, "that player is not online"))?;
        session.is_none_or(|session| session == player.0.session).then_some(player).ok_or_else(gone)
    }

    fn render<M: Message>(&self, message: &M) -> Result<Rendering, Failure> {
        let nodes = Vec::from_iter(self.nodes().into_iter().filter(|node| node.roles.contains(&Role::Game)));
        let spoken = nodes
            .iter()
            .flat_map(|node| (node.reach.protocol[0]..=node.reach.protocol[1]).rev().take(MAX_VERSIONS));
        let versions = BTreeSet::from_iter(
            spoken
                .map(|version| version_of(M::ROUTE, version))
                .filter(|version| M::VERSIONS.contains(version)),
        );
        let (formats, mut bodies) = (
            if nodes.iter().any(|node| node.reach.has_door) { &Format::ALL[..] } else { &[Format::Bits] },
            Vec::new(),
        );
        for (version, format) in
            versions.into_iter().flat_map(|version| formats.iter().map(move |format| (version, *format)))
        {
            let dialect = Dialect { version, format, packing: self.0.app.packings[0].clone() };
            bodies.push((version, format, dialect.encode(M::ROUTE, message)?.into()));
        }
        Ok(Rendering { route: M::ROUTE.0, bodies })
    }

    /// Pushes a message to a player at any node, after what this node has told them before. It is sent whether or not it is awaited, and
    /// fails as `NOT_FOUND` if they are not online.
    pub fn tell<M: Message>(
        &self,
        player: &str,
        message: &M,
    ) -> impl Future<Output = Result<(), Failure>> + use<M> {
        let sent = match self.membership() {
            None => self.session(player, None).and_then(|player| player.push(message)).map(|()| None),
            Some(_) => self.render(message).map(|it| {
                Some(self.errand_in_line(
                    Whom::Player(player.into()),
                    &DEED,
                    &(player.into(), None, Deed::Push(it)),
                ))
            }),
        };
        async move { futures_util::future::OptionFuture::from(sent?).await.unwrap_or(Ok(())) }
    }

    /// Whether a player has a session at any node that answers.
    pub async fn is_online(&self, player: &str) -> bool {
        self.errand(Whom::Player(player.into()), &DEED, &(player.into(), None, Deed::Nothing)).await.is_ok()
    }

    /// Ends a player's session at any node.
    pub async fn kick(&self, player: &str, why: &Failure) -> Result<(), Failure> {
        self.errand_in_line(
            Whom::Player(player.into()),
            &DEED,
            &(player.into(), None, Deed::Kick(Wired(cut(why)))),
        )
        .await
    }

    /// Pushes a message to a group's members at all nodes, at most once. Only nodes that have one are sent it.
    pub fn tell_group<M: Message>(&self, group: &str, message: &M) -> Result<(), Failure> {
        self.spread(Some(group), message)
    }

    /// The same to all players.
    pub fn tell_all<M: Message>(&self, message: &M) -> Result<(), Failure> {
        self.spread(None, message)
    }

    fn audience(&self, group: Option<&str>) -> Vec<Player> {
        group.map_or_else(|| self.players(), |group| self.group(group))
    }

    fn spread<M: Message>(&self, group: Option<&str>, message: &M) -> Result<(), Failure> {
        self.broadcast(&self.audience(group), message)?;
        let Some(cluster) = self.membership() else { return Ok(()) };
        let news = (self.node_id().into(), group.map(Into::into), self.render(message)?);
        cluster.station.tell(&group.map_or(EVERYONE.into(), topic_of), &NEWS, &news)
    }
}
