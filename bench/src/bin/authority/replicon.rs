//! The moving world on bevy_replicon: one server `App`, and one `App` for each client.

use std::time::Duration;

use bevy::app::MainScheduleOrder;
use bevy::ecs::entity::EntityHashMap;
use bevy::ecs::schedule::ScheduleLabel;
use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy::time::{TimePlugin, TimeUpdateStrategy};
use bevy_replicon::prelude::*;
use bevy_replicon::shared::server_entity_map::ServerEntityMap;
use serde::{Deserialize, Serialize};

use super::{Mover, Peer};

// Replicon sends a changed component whole, so a mover is split by how often its bits change. An entity's
// changes arrive together, so a client never joins parts of different ticks. The fields are bytes because
// postcard writes those as they are, and wider integers as varints, which are longer here.

/// The place within a 64 m cell, 12 bits an axis. Changes every tick.
#[derive(Component, PartialEq, Serialize, Deserialize)]
struct Offset([u8; 3]);

/// Changes about once a second.
#[derive(Component, PartialEq, Serialize, Deserialize)]
struct Facing(u8);

/// Shares one component because each component costs the server a look-up for each client and entity.
#[derive(Component, PartialEq, Serialize, Deserialize)]
struct Seldom {
    cell: [u8; 2],
    health: u8,
    action: u8,
}

fn split(mover: &Mover) -> (Offset, Facing, Seldom) {
    let [x, y] = mover.place;
    let [a, b, c, _] = ((x & 0xfff) | ((y & 0xfff) << 12)).to_le_bytes();
    let cell = mover.place.map(|axis| (axis >> 12) as u8);
    (Offset([a, b, c]), Facing(mover.facing), Seldom { cell, health: mover.health, action: mover.action })
}

fn join(&Offset([a, b, c]): &Offset, &Facing(facing): &Facing, seldom: &Seldom) -> Mover {
    let offset = i32::from_le_bytes([a, b, c, 0]);
    let [x, y] = seldom.cell.map(|cell| i32::from(cell) << 12);
    let place = [x | (offset & 0xfff), y | (offset >> 12)];
    Mover { place, facing, health: seldom.health, action: seldom.action }
}

/// Without bevy's `multi_threaded` feature every system runs on the calling thread, so that thread's CPU
/// time is the whole cost.
fn build(mut app: App, side: impl Plugin) -> App {
    app.add_plugins((TimePlugin, StatesPlugin, RepliconSharedPlugin { auth_method: AuthMethod::None }, side))
        // Replicon forgets unacknowledged messages by the clock, which must keep pace with the ticks.
        .insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_secs(1) / 30))
        .replicate::<Offset>()
        .replicate::<Facing>()
        .replicate::<Seldom>()
        .finish();
    app
}

fn frame(framed: &mut Vec<u8>, channel: usize, message: &[u8]) {
    framed.clear();
    framed.push(channel as u8);
    framed.extend_from_slice(message);
}

pub struct Replicon {
    server: App,
    movers: Vec<Entity>,
    parts: QueryState<(&'static mut Offset, &'static mut Facing, &'static mut Seldom)>,
    /// Each client's entity on the server, and its own app.
    clients: Vec<(Entity, App)>,
    numbers: EntityHashMap<usize>,
    channels_down: Vec<Channel>,
    channels_up: Vec<Channel>,
    framed: Vec<u8>,
}

impl Replicon {
    /// The clients start connected and empty: the first `tick` sends them the world.
    pub fn new(clients: usize, world: &[Mover]) -> Self {
        // An entity below 64 takes one byte on the wire. Resources are entities too, so the movers take
        // their numbers before the plugins do.
        let mut server = App::new();
        let movers: Vec<_> = world.iter().map(|_| server.world_mut().spawn_empty().id()).collect();
        let mut server = build(server, ServerPlugin::new(PostUpdate));
        server.world_mut().resource_mut::<NextState<ServerState>>().set(ServerState::Running);
        server.update();

        let ecs = server.world_mut();
        // Only the clock's and replicon's schedules run from here on: the rest of a frame is not netcode.
        ecs.resource_mut::<MainScheduleOrder>().labels =
            vec![First.intern(), PreUpdate.intern(), PostUpdate.intern()];
        for (&entity, mover) in movers.iter().zip(world) {
            ecs.entity_mut(entity).insert((Replicated, split(mover)));
        }
        let clients: Vec<_> = (0..clients)
            .map(|_| {
                let mut app = build(App::new(), ClientPlugin);
                app.world_mut().resource_mut::<NextState<ClientState>>().set(ClientState::Connected);
                app.update();
                (ecs.spawn(ConnectedClient { max_size: 1200 }).id(), app)
            })
            .collect();
        let parts = ecs.query();
        let channels = ecs.resource::<RepliconChannels>();
        Self {
            movers,
            parts,
            numbers: clients.iter().enumerate().map(|(number, client)| (client.0, number)).collect(),
            clients,
            channels_down: channels.server_channels().to_vec(),
            channels_up: channels.client_channels().to_vec(),
            framed: Vec::new(),
            server,
        }
    }
}

impl Peer for Replicon {
    fn tick(&mut self, world: &[Mover], send: &mut dyn FnMut(usize, bool, &[u8])) {
        let mut parts = self.parts.query_mut(self.server.world_mut());
        for (&entity, mover) in self.movers.iter().zip(world) {
            let (mut offset, mut facing, mut seldom) =
                parts.get_mut(entity).expect("movers are never despawned");
            let new = split(mover);
            offset.set_if_neq(new.0);
            facing.set_if_neq(new.1);
            seldom.set_if_neq(new.2);
        }
        self.server.update();
        let mut messages = self.server.world_mut().resource_mut::<ServerMessages>();
        for (client, channel, message) in messages.drain_sent() {
            frame(&mut self.framed, channel, &message);
            send(self.numbers[&client], self.channels_down[channel] != Channel::Unreliable, &self.framed);
        }
    }

    /// Only queues the message: replicon reads it in the next `tick`.
    fn receive_up(&mut self, client: usize, bytes: &[u8]) {
        let mut messages = self.server.world_mut().resource_mut::<ServerMessages>();
        messages.insert_received(self.clients[client].0, bytes[0], bytes[1..].to_vec());
    }

    fn client_frame(&mut self, client: usize, arrived: &[Vec<u8>], send: &mut dyn FnMut(bool, &[u8])) {
        let app = &mut self.clients[client].1;
        let mut messages = app.world_mut().resource_mut::<ClientMessages>();
        for bytes in arrived {
            messages.insert_received(bytes[0], bytes[1..].to_vec());
        }
        app.update();
        for (channel, message) in app.world_mut().resource_mut::<ClientMessages>().drain_sent() {
            frame(&mut self.framed, channel, &message);
            send(self.channels_up[channel] != Channel::Unreliable, &self.framed);
        }
    }

    fn seen(&mut self, client: usize, entity: usize) -> Option<Mover> {
        let ecs = self.clients[client].1.world();
        let &local = ecs.resource::<ServerEntityMap>().to_client().get(&self.movers[entity])?;
        Some(join(ecs.get(local)?, ecs.get(local)?, ecs.get(local)?))
    }
}
