//! Pauses and changes of pace: who may ask for them, and the notes that wait for the next tick.

use tickwire_wire::{TickRate, Time};

use crate::log::{Flow, Tempo};
use crate::{Change, Denial, Note, Rules, Seat};

const MAX_WAITING: usize = 16;

#[derive(Clone, Copy, Debug)]
struct Pause {
    by: Option<Seat>,
    since: Time,
}

#[derive(Debug)]
pub(super) struct Changes {
    pub(super) notes: Vec<Note>,
    /// These count the notes that wait.
    pause: Option<Pause>,
    pace: (TickRate, u16),
    pauses_used: [u8; 256],
}

impl Changes {
    /// A relay that takes over in a pause ends it, since it cannot tell whose it was.
    pub(super) fn new(tempo: &Tempo) -> Self {
        let is_paused = matches!(tempo.flow, Flow::Paused | Flow::SoftPaused);
        let notes = Vec::from_iter(is_paused.then(|| Note::Resumed(Default::default())));
        Self { notes, pause: None, pace: (tempo.rate, tempo.speed), pauses_used: [0; _] }
    }

    /// Whether ticks stand, in a log that has this tempo.
    #[inline]
    pub(super) fn stop(&self, tempo: &Tempo) -> bool {
        tempo.flow == Flow::Ended
            || tempo.flow == Flow::Paused && !self.notes.iter().any(|note| matches!(note, Note::Resumed(_)))
    }

    /// `seats` are those of the player who asks. The relay's owner has none.
    pub(super) fn ask(
        &mut self,
        now: Time,
        rules: &Rules,
        seats: &[Seat],
        change: Change,
    ) -> Result<(), Denial> {
        let by = seats.first().copied();
        let who = if matches!(change, Change::Rate(_) | Change::Speed(_)) {
            rules.may_set_pace
        } else {
            rules.may_pause
        };
        if by.is_some() && !who.includes(seats) {
            return Err(Denial::NotAllowed);
        }
        if self.notes.len() >= MAX_WAITING && change != Change::Resume {
            return Err(Denial::TooMany);
        }
        let note = match change {
            Change::Pause | Change::SoftPause if self.pause.is_some() => return Err(Denial::Paused),
            Change::Pause | Change::SoftPause => {
                if let Some(used) = by.map(|seat| &mut self.pauses_used[seat.index()]) {
                    *used = used
                        .checked_add(1)
                        .filter(|used| *used <= rules.pauses_each)
                        .ok_or(Denial::NoPausesLeft)?;
                }
                self.pause = Some(Pause { by, since: now });
                if change == Change::Pause { Note::Paused(by) } else { Note::SoftPaused(by) }
            }
            Change::Resume => {
                let pause = self.pause.ok_or(Denial::NotPaused)?;
                self.pause.take_if(|_| by.is_none() || by == pause.by).ok_or(Denial::NotAllowed)?;
                Note::Resumed(now - pause.since)
            }
            Change::Rate(rate) => self.set_pace(rate, self.pace.1).map(|()| Note::Rate(rate))?,
            Change::Speed(speed) => self.set_pace(self.pace.0, speed).map(|()| Note::Speed(speed))?,
        };
        self.notes.push(note);
        Ok(())
    }

    fn set_pace(&mut self, rate: TickRate, speed: u16) -> Result<(), Denial> {
        Tempo::is_possible(rate, speed).then(|| self.pace = (rate, speed)).ok_or(Denial::BadPace)
    }

    /// Ends a player's pause that has gone on too long.
    #[inline]
    pub(super) fn expire(&mut self, now: Time, rules: &Rules) {
        if let Some(pause) =
            self.pause.take_if(|pause| pause.by.is_some() && now - pause.since >= rules.longest_pause)
        {
            self.notes.push(Note::Resumed(now - pause.since));
        }
    }
}
