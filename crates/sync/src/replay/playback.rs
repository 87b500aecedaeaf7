//! Runs a game through a replay.

use tickwire_wire::{NEWEST, Tick, Wire};

use super::{Frames, Replay, ReplayError};
use crate::event::Fields;
use crate::typed::{Table, TableOf, export, import, start};
use crate::{Build, Frame, Simulation, checksum};

/// A [`Simulation`] that follows a [`Replay`], as fast or as slowly as it is stepped.
pub struct Playback<'a, G: Simulation> {
    replay: &'a Replay,
    frames: Frames<'a>,
    world: G,
    inputs: TableOf<G>,
}

impl<G: Simulation> std::fmt::Debug for Playback<'_, G> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Playback").field("tick", &self.frames.tick()).finish_non_exhaustive()
    }
}

/// What [`Replay::verify`] found to be right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// The ticks that were run.
    pub ticks: u64,
    /// The checksums that were compared.
    pub checksums: u64,
    /// That of the state at the end.
    pub checksum: u32,
}

impl<'a, G: Simulation + Wire> Playback<'a, G> {
    /// Stands before the replay's first tick. `build` is that of the game that is running.
    pub fn new(replay: &'a Replay, build: &Build) -> Result<Self, ReplayError> {
        replay.check_build(build)?;
        Self::near(replay, Tick(0))
    }

    fn near(replay: &'a Replay, tick: Tick) -> Result<Self, ReplayError> {
        let ((state, frames), header) = (replay.seek(tick), &replay.header);
        let world = state.map_or_else(|| start(header), |bytes| import(header, bytes))?;
        Ok(Self { replay, frames, world, inputs: Table::new(header) })
    }

    /// The world to draw.
    pub const fn world(&self) -> &G {
        &self.world
    }

    /// The tick that runs next.
    pub const fn tick(&self) -> Tick {
        self.frames.tick()
    }

    /// Runs one tick, and adds its effects to the list. The frame says how long to show it, and has its notes.
    #[inline]
    pub fn step(&mut self, effects: &mut Vec<G::Effect>) -> Option<&Frame> {
        let frame = self.frames.next_frame()?;
        self.world.step(frame.tick(), &self.inputs.read(frame), effects);
        Some(frame)
    }

    /// Goes to just before a tick, or to the end, by the nearest keyframe.
    pub fn seek(&mut self, tick: Tick) -> Result<(), ReplayError> {
        let ticks = self.replay.ticks();
        if !(ticks.start..=ticks.end).contains(&tick) {
            return Err(ReplayError::NoSuchTick(tick));
        }
        if !(self.replay.entry(tick).1..=tick).contains(&self.tick()) {
            *self = Self::near(self.replay, tick)?;
        }
        let mut effects = Vec::new();
        while self.tick() < tick && self.step(&mut effects).is_some() {
            effects.clear();
        }
        Ok(())
    }
}

impl Replay {
    /// Fails unless it was recorded with the build that is running.
    pub fn check_build(&self, running: &Build) -> Result<(), ReplayError> {
        match self.header.build == *running {
            true => Ok(()),
            false => {
                Err(ReplayError::Build { recorded: self.header.build.clone(), running: running.clone() })
            }
        }
    }

    /// Runs the game through every tick, flat out, and compares each checksum and keyframe. A replay that begins
    /// after tick 0 has its first state taken on trust.
    pub fn verify<G: Simulation + Wire>(&self, build: &Build) -> Result<Verified, ReplayError> {
        let (mut playback, mut bytes, mut effects) =
            (Playback::<G>::new(self, build)?, Vec::new(), Vec::new());
        let (mut sums, mut first_wrong) = (self.checksums.iter().peekable(), None);
        while let Some(ticks) = playback.step(&mut effects).map(|frame| frame.tempo.ticks) {
            effects.clear();
            let (sum, keyframe) = (sums.next_if(|sum| sum.0 == ticks), self.keyframes.get(&ticks));
            if sum.is_some() || keyframe.is_some() {
                export(&playback.world, &mut bytes)?;
            }
            let other = keyframe.map(|state| &state.bytes).filter(|recorded| **recorded != bytes);
            if other.is_some() || sum.is_some_and(|sum| sum.1 != checksum(&bytes)) {
                first_wrong.get_or_insert(Tick(ticks - 1));
            }
            if let Some(tick) = first_wrong.filter(|_| keyframe.is_some()) {
                let fields =
                    other.and_then(|other| G::schema(NEWEST).mismatches([&bytes, other], Fields::MOST).ok());
                return Err(ReplayError::Differs {
                    tick,
                    seen: fields.map(|fields| (Tick(ticks - 1), fields)),
                });
            }
        }
        if let Some(tick) = first_wrong {
            return Err(ReplayError::Differs { tick, seen: None });
        }
        export(&playback.world, &mut bytes)?;
        let (ticks, checksums) = (self.log.ticks() - self.log.start.ticks(), self.checksums.len() as u64);
        Ok(Verified { ticks, checksums, checksum: checksum(&bytes) })
    }
}
