//! Finds what would make a game fall out of sync, on one machine and in a test.

use std::collections::VecDeque;
use std::fmt::Debug;

use tickwire_wire::{Mismatch, NEWEST, Tick, Wire};

use super::{Table, TableOf, export, import, start};
use crate::event::Fields;
use crate::log::{Held, write_body, write_command, write_note};
use crate::{Frame, GameError, Header, HeaderError, InputError, Note, Occupant, Seat, Simulation};

/// How many ticks it goes back.
const DEPTH: usize = 8;

/// What a [`Checker`] has found. In each mismatch, the value of the first run comes first.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum Fault {
    #[error(
        "tick {tick} ended otherwise when it was run again from a clone, so the step uses something outside the world, or shared by its clones{}",
        Fields(fields)
    )]
    #[non_exhaustive]
    Unrepeatable { tick: Tick, fields: Vec<Mismatch> },
    #[error(
        "tick {tick} ended otherwise when it was run from saved bytes{}. These did not save it all{}",
        Fields(fields),
        Fields(unsaved)
    )]
    #[non_exhaustive]
    Unsaved { tick: Tick, fields: Vec<Mismatch>, unsaved: Vec<Mismatch> },
    #[error("an input, a command or a note does not suit the match, such as one for a seat that it lacks")]
    Unsuited,
    #[error(transparent)]
    Game(#[from] GameError),
    #[error(transparent)]
    Header(#[from] HeaderError),
    #[error(transparent)]
    Input(#[from] InputError),
}

/// Runs a game with no network. After every tick it goes back eight, once by a clone as rollback does and once by
/// bytes as a latecomer does, and runs them again.
pub struct Checker<G: Simulation> {
    header: Header,
    world: G,
    frame: Frame,
    inputs: TableOf<G>,
    past: VecDeque<Past<G>>,
    notes: Vec<Note>,
}

impl<G: Simulation> std::fmt::Debug for Checker<G> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Checker").field("tick", &self.frame.tick()).finish_non_exhaustive()
    }
}

struct Past<G: Simulation> {
    before: G,
    saved: Vec<u8>,
    frame: Frame,
    after: Vec<u8>,
    effects: Vec<G::Effect>,
}

impl<G: Simulation + Wire + Clone + Debug> Checker<G> {
    /// Starts the game twice, and compares the two.
    pub fn new(header: Header) -> Result<Self, Fault> {
        header.check()?;
        let (world, frame, inputs) = (start(&header)?, Frame::before_start(&header), Table::new(&header));
        match mismatches(&bytes_of(&world)?, &start::<G>(&header)?)? {
            Some(fields) => Err(Fault::Unrepeatable { tick: Tick(0), fields }),
            None => Ok(Self { header, world, frame, inputs, past: VecDeque::new(), notes: Vec::new() }),
        }
    }

    /// The world after the last tick.
    pub const fn world(&self) -> &G {
        &self.world
    }

    /// Gives the next tick a note, as a relay would: to check a soft pause, or a seat that is left.
    pub fn note(&mut self, note: Note) {
        self.notes.push(note);
    }

    /// Runs and checks one tick, with what the first seats hold and these commands.
    pub fn step(&mut self, held: &[G::Input], commands: &[(Seat, G::Command)]) -> Result<(), Fault> {
        let (mut frame, mut extras, mut body) = (self.frame.clone(), Vec::new(), Vec::new());
        self.notes.drain(..).for_each(|note| write_note(note, &mut extras));
        for (seat, command) in commands {
            write_command(*seat, &command.to_bytes().map_err(InputError::from)?, &mut extras);
        }
        write_body(std::iter::empty(), &extras, &mut body);
        frame.read_next(&body).ok().filter(|()| held.len() <= frame.places.len()).ok_or(Fault::Unsuited)?;
        for (place, input) in frame.places.iter_mut().zip(held) {
            let bytes = input.to_bytes().map_err(InputError::from)?;
            place.held = Held::new(&bytes).ok_or(InputError::TooLarge(bytes.len()))?;
        }
        frame
            .places
            .iter_mut()
            .filter(|place| place.occupant == Occupant::Empty)
            .for_each(|place| place.held = Held::BLANK);
        let (before, saved, mut effects) = (self.world.clone(), bytes_of(&self.world)?, Vec::new());
        self.world.step(frame.tick(), &self.inputs.read(&frame), &mut effects);
        self.past.drain(..(self.past.len() + 1).saturating_sub(DEPTH));
        self.past.push_back(Past {
            before,
            saved,
            frame: frame.clone(),
            after: bytes_of(&self.world)?,
            effects,
        });
        self.frame = frame;

        let Past { before, saved, .. } = &self.past[0];
        if let Some((tick, fields)) = replay(before.clone(), &self.past, &mut self.inputs)? {
            return Err(Fault::Unrepeatable { tick, fields });
        }
        match replay(import(&self.header, saved)?, &self.past, &mut self.inputs)? {
            Some((tick, fields)) => {
                Err(Fault::Unsaved { tick, fields, unsaved: unsaved(before, &import(&self.header, saved)?) })
            }
            None => Ok(()),
        }
    }
}

fn bytes_of<G: Wire>(world: &G) -> Result<Vec<u8>, GameError> {
    let mut bytes = Vec::new();
    export(world, &mut bytes).map(|()| bytes)
}

fn mismatches<G: Wire>(expected: &[u8], world: &G) -> Result<Option<Vec<Mismatch>>, GameError> {
    let found = bytes_of(world)?;
    Ok((found != expected)
        .then(|| G::schema(NEWEST).mismatches([expected, &found], Fields::MOST).unwrap_or_default()))
}

/// The first tick that ends otherwise than it did.
fn replay<G: Simulation + Wire>(
    mut world: G,
    past: &VecDeque<Past<G>>,
    inputs: &mut TableOf<G>,
) -> Result<Option<(Tick, Vec<Mismatch>)>, GameError> {
    for Past { frame, after, effects, .. } in past {
        let mut made = Vec::new();
        world.step(frame.tick(), &inputs.read(frame), &mut made);
        let other_effects = || {
            vec![Mismatch::new(
                "the list of effects".into(),
                [format!("one of {}", effects.len()), format!("another of {}", made.len())],
            )]
        };
        if let Some(fields) = mismatches(after, &world)?.or_else(|| (made != *effects).then(other_effects)) {
            return Ok(Some((frame.tick(), fields)));
        }
    }
    Ok(None)
}

/// A schema cannot name what it leaves out, so these are found in the two worlds' `Debug` text.
fn unsaved<G: Debug>(world: &G, restored: &G) -> Vec<Mismatch> {
    let [ours, theirs] = [world, restored].map(|world| leaves(&format!("{world:#?}")));
    let find = |leaves: &[(String, String)], path: &str| {
        leaves.iter().find(|leaf| leaf.0 == path).map(|leaf| leaf.1.clone())
    };
    let differing =
        ours.iter().enumerate().filter(|(place, leaf)| theirs.get(*place) != Some(leaf)).filter_map(
            |(_, (path, value))| {
                let other = find(&theirs, path).unwrap_or_else(|| "nothing".into());
                (other != *value).then(|| Mismatch::new(path.clone(), [value.clone(), other]))
            },
        );
    differing.take(Fields::MOST).collect()
}

/// Each line of indented text that opens and closes nothing, with its path.
fn leaves(text: &str) -> Vec<(String, String)> {
    let (mut found, mut open) = (Vec::new(), vec![(String::new(), 0)]);
    for line in text.lines().skip(1).map(|line| line.trim().trim_end_matches(',')) {
        let Some((outer, count)) = open.last_mut().filter(|_| !line.starts_with(['}', ']', ')'])) else {
            open.pop();
            continue;
        };
        let (path, value) = match line.split_once(": ") {
            Some((name, value)) => (format!("{outer}.{name}").trim_start_matches('.').into(), value),
            None => (format!("{outer}[{count}]"), line),
        };
        *count += 1;
        if line.ends_with(['{', '[', '(']) { open.push((path, 0)) } else { found.push((path, value.into())) }
    }
    found
}
