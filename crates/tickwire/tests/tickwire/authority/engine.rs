//! An engine that has no Rust type for its entities, and answers requests.

use std::collections::BTreeMap;

use tickwire::authority::{ClientEvent, ClientOptions, Request, Server, ServerOptions, Session, Source};
use tickwire::sync::{InputError, Seat};
use tickwire::wire::{EntityId, Flat, Time, Wire};

use super::game::{Field, PET, RUN, SPEED, Stick};
use super::header;

/// A thing's place is its first word.
fn place(thing: &Flat) -> f64 {
    f64::from_le_bytes(*thing.0.first_chunk().unwrap())
}

struct Table {
    server: Server<Field, ()>,
    session: Session<()>,
    own: BTreeMap<EntityId, Flat>,
    now: Time,
    /// Each with its arrival, and whether it is the server's.
    flying: Vec<(Time, bool, Vec<u8>)>,
}

impl Table {
    fn new() -> Self {
        let mut server = Server::new(header("60", 2), ServerOptions::default()).unwrap();
        server.admit_player((), Seat(0)).unwrap();
        let session = Session::new((), server.header().build.clone(), None, ClientOptions::default());
        Self { server, session, own: BTreeMap::new(), now: Time::ZERO, flying: Vec::new() }
    }

    /// Returns its corrections.
    fn run(&mut self, seconds: u32) -> usize {
        for _ in 0..seconds * 200 {
            self.now = self.now.plus_micros(5000);
            for (_, is_servers, bytes) in self.flying.extract_if(.., |(arrival, ..)| *arrival <= self.now) {
                if is_servers {
                    self.session.handle_message(self.now, &bytes)
                } else {
                    self.server.handle_message(self.now, (), &bytes)
                }
            }
            self.server.update(|| self.now, |()| usize::MAX).unwrap();
            self.session.set_input(&RUN.to_bytes().unwrap(), 0).unwrap();
            self.session.update(self.now);
            self.serve();
            while let Some(message) = self.server.poll_message() {
                self.flying.push((self.now.plus_micros(50_000), true, message.bytes.into()));
            }
            while let Some(message) = self.session.poll_message() {
                self.flying.push((self.now.plus_micros(50_000), false, message.bytes.into()));
            }
        }
        std::iter::from_fn(|| self.session.poll_event())
            .filter(|event| matches!(event, ClientEvent::Corrected(_)))
            .count()
    }

    fn serve(&mut self) {
        while let Some(request) = self.session.poll_request() {
            match request {
                Request::Load { entities, .. } => self.own = entities.iter().cloned().collect(),
                Request::Advance { input, is_replay, .. } => {
                    let run =
                        input.and_then(|bytes| Stick::from_bytes(bytes).ok()).map_or(0, |stick| stick.run);
                    for (_, thing) in self.own.iter_mut().filter(|(id, _)| **id != PET || !is_replay) {
                        let words = [
                            (place(thing) + f64::from(SPEED) * f64::from(run) / 60.0).to_le_bytes(),
                            i64::from(run).to_le_bytes(),
                        ];
                        thing.0[..16].copy_from_slice(words.as_flattened());
                    }
                }
                _ => self.own.iter().for_each(|(id, thing)| self.session.save(*id, thing.clone()).unwrap()),
            }
        }
    }
}

#[test]
fn it_predicts_and_is_corrected_once_for_a_push_and_draws_others_between_their_ticks() {
    let mut table = Table::new();
    table.server.world_mut().thing(1).run = 1;
    table.run(5);
    assert_eq!(table.run(5), 0);
    table.server.world_mut().thing(0).x += 100.0;
    assert_eq!(table.run(2), 1);

    let truth = [0, 1].map(|id| table.server.world_mut().thing(id).x);
    let [own, other] = table.session.scene() else { panic!("there are two runners") };
    assert_eq!([own.source, other.source], [Source::Predicted, Source::Interpolated]);
    assert!(
        (0.3..1.0).contains(&(place(&own.entity) - truth[0]))
            && (0.3..1.0).contains(&(truth[1] - place(&other.entity)))
    );
    assert_eq!(table.session.save(EntityId(0), Flat::default()), Err(InputError::NotAsked));
}

#[test]
fn what_it_is_lent_moves_on_the_server_as_it_does_there() {
    let mut table = Table::new();
    table.run(3);
    table.server.world_mut().thing(PET.0);
    table.server.world_mut().pet_is_lent = true;
    assert_eq!(table.run(3), 0);
    let (here, there) = (place(&table.own[&PET]), table.server.world_mut().thing(PET.0).x);
    assert!(there > 15.0 && (here - there).abs() < 1.0, "{here} and {there}");
}

#[test]
fn a_prediction_saves_only_so_many_entities() {
    let mut table = Table::new();
    table.run(3);
    table.session.update(table.now.plus_micros(20_000));
    while !matches!(table.session.poll_request().unwrap(), Request::Save) {}
    let mut save = |id| table.session.save(EntityId(id), Flat::default());
    assert_eq!((0..=65_536).find_map(|id| Some((id, save(id).err()?))), Some((65_536, InputError::Full)));
}
