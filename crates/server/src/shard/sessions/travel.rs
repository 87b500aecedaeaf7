//! A session on its way from one node to another.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickwire_client::protocol::{CALLS, Left, RoomId};
use tickwire_net::Carrier;
use tickwire_transport::{Claims, Destination};
use tickwire_wire::{Time, Version};

use super::{Link, Session, Sessions, Wires};
use crate::cluster::Login;
use crate::dialect::{Dialect, Format};
use crate::notes::Written;
use crate::player::Inner;
use crate::{MemberId, Notes, Player};

#[derive(Serialize, Deserialize)]
pub(crate) struct Traveller {
    pub(crate) id: String,
    /// Its token's audience and data.
    claims: Option<(String, Bytes)>,
    version: Version,
    format: Format,
    compression: Option<String>,
    label: Option<String>,
    address: SocketAddr,
    session: u64,
    entries: u8,
    watches: bool,
    pub(crate) notes: Written,
    groups: Vec<String>,
    transport: Bytes,
}

impl Traveller {
    pub(crate) fn in_seat(self, seat: Option<u16>) -> Self {
        Self { watches: seat.is_none(), ..self }
    }
}

impl Sessions {
    /// Sends its client on. It does nothing if the session has ended, is not here, or is in a room that is still listed.
    pub(crate) fn export(&mut self, wires: &mut Wires<'_>, link: Link, to: Destination) -> Option<Traveller> {
        let (Link::Peer(peer), Some(session)) = (link, self.all.get(&link).filter(|session| session.is_here))
        else {
            return None;
        };
        let (hub, player) = (self.hub.clone(), session.player.clone());
        let directory = hub.0.directory.lock();
        if directory.place_of(&player).is_ok() || player.0.is_gone.swap(true, Ordering::SeqCst) {
            return None;
        }
        drop(directory);
        // Before the mailbox closes, so that each push is either in it or sent after the session.
        player.0.moved_from.get_or_init(|| hub.clone());
        player.0.mailbox.close().into_iter().for_each(|item| self.act(wires, link, item));
        let entries = self.all.get(&link)?.entries;
        let transport = wires
            .endpoint
            .export(peer, to)
            .inspect_err(|_| self.end(link, "LOST", Left::Dropped))
            .ok()?
            .into();
        self.all.remove(&link);
        hub.count("sessions_moved", "out", 1);
        let (Inner { dialect, session, label, notes, login, .. }, groups) =
            (&*player.0, hub.0.roster.lock().remove(&player));
        login.lock().take();
        Some(Traveller {
            id: player.id().into(),
            claims: player.claims().map(|claims| (claims.audience.clone(), claims.data.clone().into())),
            version: dialect.version,
            format: dialect.format,
            compression: Some(dialect.packing.compression.name()),
            label: label.map(|place| hub.settings().labels[place].clone()),
            address: player.address(),
            session: *session,
            entries,
            watches: false,
            notes: notes.written(),
            groups: groups.iter().map(ToString::to_string).collect(),
            transport,
        })
    }

    /// One that cannot be taken in is lost, and its client logs in anew.
    pub(crate) fn import(
        &mut self,
        wires: &mut Wires<'_>,
        traveller: Traveller,
        login: Login,
        room: Option<RoomId>,
    ) {
        let Traveller {
            id,
            claims,
            version,
            format,
            compression,
            label,
            address,
            session,
            entries,
            watches,
            notes,
            groups,
            transport,
        } = traveller;
        let (hub, link) = match wires.endpoint.import(&transport) {
            Ok(peer) => (self.hub.clone(), Link::Peer(peer)),
            Err(error) => return tracing::error!(player = id, %error, "a session from another node is lost"),
        };
        let packing = hub.0.app.packing(compression.as_deref()).unwrap_or(hub.0.app.packings[0].clone());
        let claims = claims.map(|(audience, data)| {
            let mut claims = Claims::new(&audience, &id, hub.keys().public);
            claims.data = data.into();
            claims.into()
        });
        let player = Player(Arc::new(Inner {
            claims,
            label: hub.settings().labels.iter().position(|known| Some(known) == label.as_ref()),
            session,
            notes: Notes::from_written(notes),
            login: Some(login).into(),
            is_awaited: true.into(),
            ..Inner::new(&hub, link, &id, Dialect { version, format, packing }, (Carrier::Udp, address))
        }));
        groups.iter().for_each(|group| _ = hub.join_group(group, &player));
        let (member, room) = match room.map(|room| hub.0.directory.lock().carry_on(room, &player, watches)) {
            Some(Ok((member, room))) => (member, Some(room)),
            refused => {
                refused
                    .and_then(Result::err)
                    .map(|why| wires.send(link, CALLS, &player.0.dialect.notice(&Left::Failed(why))));
                (MemberId::default(), None)
            }
        };
        hub.log_in(&player);
        hub.count("sessions_moved", "in", 1);
        self.moving.push(link);
        self.all.insert(
            link,
            Session { player, member, room, entries, looked_at: Time::ZERO, is_here: true }.into(),
        );
    }

    pub(crate) fn note_client(&self, link: Link) {
        self.all.get(&link).inspect(|session| session.player.0.is_awaited.store(false, Ordering::SeqCst));
    }
}
