//! Snapshots and the modes of play, on a game that no state or input can upset.

use std::time::Duration;

use tickwire::authority::{Client, ClientOptions, Entities, Listing, Replicated, Server, ServerOptions};
use tickwire::snapshot::{Publisher, Replica, View};
use tickwire::sync::{
    Build, Change, Game, Header, Inputs, Pacing, Playback, Relay, Repeater, Replay, Seat, Session, Simulation,
};
use tickwire::wire::{DecodeError, EntityId, Reader, Tick, TickRate, Time, Wire};

use crate::wire::Everything;
use crate::{Seeds, Side, Tape};

const TURN: Duration = Duration::from_millis(50);
const SEAT: Seat = Seat(0);

/// A counter for the player, one that is lent to it, and one for nobody.
#[derive(Wire, Clone, Default)]
struct Counters([u8; 3]);

impl Simulation for Counters {
    type Input = u8;
    type Command = u8;
    type Effect = u8;

    fn start(_: &Header) -> Result<Self, DecodeError> {
        Ok(Self::default())
    }

    fn step(&mut self, tick: Tick, inputs: &Inputs<u8, u8>, effects: &mut Vec<u8>) {
        for (seat, number) in inputs.iter().chain(inputs.commands()) {
            self.0[0] = self.0[0].wrapping_add(*number);
            _ = inputs.as_seen_by::<u8>(seat, EntityId(2));
        }
        self.0[2] = tick.0 as u8;
        effects.extend(tick.0.is_multiple_of(8).then_some(self.0[0]));
    }
}

impl Replicated for Counters {
    type Entity = u8;

    fn publish(&self, entities: &mut Entities<u8>) {
        let listings =
            [Listing::default().owned_by(SEAT), Listing::default().lent_to(SEAT), Listing::default()];
        (0..)
            .zip(&self.0)
            .zip(listings)
            .for_each(|((id, it), listing)| entities.add(EntityId(id), it, listing));
    }

    fn adopt(&mut self, id: EntityId, counter: Option<&u8>) {
        self.0[id.0 as usize % 3] = counter.copied().unwrap_or(0);
    }

    fn buttons(input: &u8) -> u64 {
        (*input).into()
    }

    fn accept(&mut self, _: Seat, _: EntityId, counter: Option<&u8>, _: u64) -> bool {
        counter.is_some()
    }
}

fn build() -> Build {
    Build::new("counters", &[])
}

fn header() -> Header {
    let mut header = Header::new(build(), 1, TickRate::new(20, 1).unwrap(), 1);
    (header.rules.checksum_ticks, header.rules.keyframe_every) = (4, Duration::from_secs(1));
    header
}

macro_rules! said {
    ($end:expr) => {
        Vec::from_iter(std::iter::from_fn(|| $end.poll_message().map(|message| message.bytes.to_vec())))
    };
}

/// The client hears a description and then snapshots, and the server hears complaints.
pub(crate) fn snapshot(tape: &mut Tape<'_>, side: Side) {
    let mut publisher = Publisher::<Everything>::new(TickRate::new(20, 1).unwrap()).unwrap();
    let description = tape.swap(side == Side::Client, vec![publisher.description()]).concat();
    let Ok(mut replica) = Replica::untyped(&description) else { return };
    let (viewer, mut turn, mut sent) = (publisher.add_viewer(View::All), 0, 0);
    while !tape.is_over() {
        let (id, mut down) = (EntityId(u32::from(turn % 3) * 50), Vec::new());
        publisher.set(id, &Everything::sample(turn)).unwrap();
        publisher.set_owner(id, (turn < 20).then_some(viewer)).unwrap();
        if turn % 16 == 15 {
            publisher.remove(id);
        }
        publisher.commit();
        publisher.publish(viewer, 1000, 500, |message| {
            down.push(message.to_vec());
            Some(sent + down.len() as u64)
        });
        for _ in &down {
            sent += 1;
            publisher.confirm(viewer, sent);
        }
        // A confirmed message that never came gives cause for a complaint.
        down.retain(|_| side == Side::Client || turn % 12 != 1);
        for message in tape.swap(side == Side::Client, down) {
            let Ok(Some(update)) = replica.apply(&message) else { continue };
            let moment = update.tick().0 as f64 - 0.5;
            update.entities().take(8).for_each(|entity| _ = entity.value());
            replica.samples(moment).take(8).for_each(drop);
        }
        for complaint in tape.swap(side == Side::Server, Vec::from_iter(replica.poll_complaint())) {
            publisher.handle_complaint(viewer, &complaint);
        }
        turn += 1;
    }
}

/// A relay and its player. A repeater overhears the player's side. Returns the replay.
pub(crate) fn relay(tape: &mut Tape<'_>, side: Side) -> Vec<u8> {
    let mut relay = Relay::new(header()).unwrap();
    relay.admit_player(0, &[SEAT]).unwrap();
    relay.record();
    let mut game = Game::<Counters, u8>::new(Session::join(0, build(), Pacing::ROLLBACK));
    let (mut repeater, mut now, mut turn) = (Repeater::new(0, build(), Duration::ZERO), Time::ZERO, 0u8);
    while !tape.is_over() {
        _ = game.set_input(&(turn / 4));
        match turn % 32 {
            10 => _ = game.command(&turn),
            20 => game.session.ask(Change::SoftPause),
            24 => game.session.ask(Change::Resume),
            28 => _ = relay.change(Change::Speed(150)),
            _ => {}
        }
        _ = game.update(|| now);
        for message in tape.swap(side == Side::Server, said!(game.session)) {
            relay.handle_message(now, 0, &message);
        }
        relay.update(now);
        for message in tape.swap(side == Side::Client, said!(relay)) {
            game.session.handle_message(now, 0, &message);
            repeater.handle_message(0, &message);
        }
        repeater.update(now);
        _ = (said!(repeater), game.session.stats());
        (now, turn) = (now + TURN, turn + 1);
    }
    relay.finish();
    (1..4).for_each(|turns| relay.update(now + Duration::from_secs(10 * turns)));
    std::iter::from_fn(|| relay.poll_recording()).flat_map(|part| part.bytes).collect()
}

/// Mends the checksums, each of which covers the whole file up to its section's end.
fn mend_replay(file: &mut [u8]) -> Option<()> {
    let (head, mut rest) = file.split_at_mut_checked(b"twreplay".len() + 1)?;
    let mut crc = crc32fast::Hasher::new();
    crc.update(head);
    loop {
        let mut reader = Reader::new(rest);
        let len = usize::try_from(reader.varint().ok()? >> 2).ok()?;
        let start = rest.len() - reader.remaining().len();
        let section = rest.split_off_mut(..start + len)?;
        if len == 12 && section.ends_with(b"finished") {
            section[start..][..4].copy_from_slice(&crc.clone().finalize().to_le_bytes());
        }
        crc.update(section);
        rest.split_off_mut(..2)?.copy_from_slice(&crc.clone().finalize().to_le_bytes()[..2]);
    }
}

pub(crate) fn replay(input: &[u8]) {
    let mut file = input.to_vec();
    mend_replay(&mut file);
    _ = Replay::read(input);
    let Ok(replay) = Replay::read(&file) else { return };
    assert!(replay.diff(&replay).is_none());
    _ = replay.verify::<Counters>(&build());
    if let Ok(mut playback) = Playback::<Counters>::new(&replay, &build()) {
        _ = playback.seek(replay.ticks().end.back(1));
    }
    let mut relay = Relay::<u8>::resume(&replay);
    (0..3).for_each(|turns| relay.update(Time::ZERO + TURN * turns));
}

pub(crate) fn replay_seeds() -> Seeds {
    let file = relay(&mut Tape::recording(), Side::Client);
    assert!(Replay::read(&file).unwrap().verify::<Counters>(&build()).unwrap().checksums > 0);
    vec![file]
}

fn serve(server: &mut Server<Counters, u8>, tape: &mut Tape<'_>, side: Side) {
    let mut client = Client::<Counters, u8>::new(0, build(), ClientOptions::default());
    let (mut now, mut turn) = (Time::ZERO, 0u8);
    _ = server.admit_player(0, SEAT);
    while !tape.is_over() {
        _ = client.set_input(&(turn / 4));
        _ = (turn % 8 == 7).then(|| client.command(&turn));
        client.update(now);
        _ = (client.scene().len(), client.stats(), server.stats(0));
        for message in tape.swap(side == Side::Server, said!(client)) {
            server.handle_message(now, 0, &message);
        }
        _ = server.update(|| now, |_| 1000);
        for message in tape.swap(side == Side::Client, said!(server)) {
            client.handle_message(now, &message);
        }
        (now, turn) = (now + TURN, turn + 1);
    }
}

/// An authoritative server and its client. Returns the server's handover.
pub(crate) fn authority(tape: &mut Tape<'_>, side: Side) -> Vec<u8> {
    let mut server = Server::new(header(), ServerOptions::default()).unwrap();
    serve(&mut server, tape, side);
    server.save().unwrap()
}

pub(crate) fn handover(input: &[u8]) {
    if let Ok(mut server) = Server::restore(input, ServerOptions::default()) {
        serve(&mut server, &mut Tape::recording(), Side::Client);
        server.save().unwrap();
    }
}

pub(crate) fn handover_seeds() -> Seeds {
    vec![authority(&mut Tape::recording(), Side::Client)]
}
