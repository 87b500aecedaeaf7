//! One tick of the log.

use std::fmt;
use std::time::Duration;

use tickwire_wire::{Append, DecodeError, Reader, Tick, TickRate, Wire};

use super::held::{Held, read_body};
use crate::header::{MAX_HERTZ, hertz};
use crate::{Header, Occupant, Refusal, Seat, VERSION};

/// The most bytes in one command.
pub const MAX_COMMAND_LEN: usize = 16 << 10;
/// More ticks or bytes than any match has, and few enough that sums cannot overflow.
pub(crate) const FAR: u64 = 1 << 48;

/// Something that the relay did. It is in the log, so all agree on its tick and replays keep it.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
pub enum Note {
    /// From this tick on, the seat is empty, is a bot's, or is a player's.
    Seat(Seat, Occupant),
    /// From this tick on, the bot in the first seat runs on the machine of the player in the second.
    Dealt(Seat, Option<Seat>),
    /// The tick rate from this tick on.
    Rate(TickRate),
    /// The speed from this tick on, in percent.
    Speed(u16),
    /// Ticks stop after this one, at the wish of this player or of the relay.
    Paused(Option<Seat>),
    /// The game's clock stands from this tick on.
    SoftPaused(Option<Seat>),
    /// The pause is over, and took this long.
    Resumed(Duration),
    /// This tick is the last.
    Ended,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = |seat: Option<Seat>| seat.map_or("the relay".into(), |seat| seat.to_string());
        match *self {
            Self::Seat(seat, Occupant::Empty) => write!(f, "{seat} is left empty"),
            Self::Seat(seat, Occupant::Bot) => write!(f, "{seat} passes to a bot"),
            Self::Seat(seat, Occupant::Player) => write!(f, "{seat} is taken by a player"),
            Self::Dealt(bot, Some(seat)) => write!(f, "the bot in {bot} is dealt to {seat}"),
            Self::Dealt(bot, None) => write!(f, "no machine runs a bot in {bot}"),
            Self::Rate(rate) => write!(f, "the tick rate becomes {rate}"),
            Self::Speed(percent) => write!(f, "the speed becomes {percent}%"),
            Self::Paused(by) => write!(f, "{} pauses", who(by)),
            Self::SoftPaused(by) => write!(f, "{} stops the game's clock", who(by)),
            Self::Resumed(after) => write!(f, "the pause ends after {:.1} s", after.as_secs_f64()),
            Self::Ended => f.write_str("the match ends"),
        }
    }
}

#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub(crate) enum Flow {
    Running,
    SoftPaused,
    Paused,
    Ended,
}

#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Place {
    pub(crate) occupant: Occupant,
    /// For a bot, the first seat of the player who runs it.
    pub(crate) driver: Option<Seat>,
    pub(crate) held: Held,
}

#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub(crate) struct Tempo {
    /// The ticks so far, this one included.
    #[wire(range = 0..=FAR)]
    pub(crate) ticks: u64,
    #[wire(range = 0..=FAR)]
    soft_paused_ticks: u64,
    pub(crate) rate: TickRate,
    pub(crate) speed: u16,
    pub(crate) flow: Flow,
}

impl Tempo {
    pub(crate) fn is_possible(rate: TickRate, speed: u16) -> bool {
        (10..=1000).contains(&speed) && hertz(rate, speed) <= MAX_HERTZ
    }

    pub(crate) fn hertz(&self) -> f64 {
        hertz(self.rate, self.speed)
    }

    /// The ticks that begin in so much wall time.
    pub(crate) fn ticks_in(&self, span: Duration) -> u64 {
        ((span.as_secs_f64() * self.hertz()).ceil() as u64).min(FAR)
    }
}

/// All that one tick of the game is run with.
#[derive(Clone, Debug, Eq)]
pub struct Frame {
    pub(crate) tempo: Tempo,
    pub(crate) places: Vec<Place>,
    /// Notes and commands, as the log has them.
    pub(crate) extras: Vec<u8>,
}

impl PartialEq for Frame {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        // Most have no extras, and `memcmp` is slow on the pointer of an empty list.
        (self.tempo, self.extras.len()) == (other.tempo, other.extras.len())
            && self.places == other.places
            && (self.extras.is_empty() || self.extras == other.extras)
    }
}

impl Frame {
    /// What tick 0 follows.
    pub(crate) fn before_start(header: &Header) -> Self {
        let place = |occupant| Place { occupant, driver: None, held: Held::BLANK };
        Self {
            tempo: Tempo {
                ticks: 0,
                soft_paused_ticks: 0,
                rate: header.rate,
                speed: 100,
                flow: Flow::Running,
            },
            places: header.seats.iter().map(|seat| place(seat.occupant)).collect(),
            extras: Vec::new(),
        }
    }

    /// Its number.
    pub const fn tick(&self) -> Tick {
        Tick(self.tempo.ticks.saturating_sub(1))
    }

    /// The game's own clock: the tick, less those that were soft paused.
    pub const fn game_tick(&self) -> Tick {
        self.tick().back(self.tempo.soft_paused_ticks)
    }

    /// Whether the game's clock stands.
    pub fn is_soft_paused(&self) -> bool {
        self.tempo.flow == Flow::SoftPaused
    }

    /// How much of the game's time a tick stands for.
    pub const fn rate(&self) -> TickRate {
        self.tempo.rate
    }

    /// How long this tick takes on the wall clock, at the game's speed.
    pub fn duration(&self) -> Duration {
        Duration::from_secs_f64(1.0 / self.tempo.hertz())
    }

    /// Each seat, with who fills it and the input that it holds. That is empty until the first is set.
    pub fn seats(&self) -> impl Iterator<Item = (Seat, Occupant, &[u8])> {
        let places = Seat::all(self.places.len()).zip(&self.places);
        places.map(|(seat, place)| (seat, place.occupant, place.held.bytes()))
    }

    /// The commands that run at this tick, in order.
    pub fn commands(&self) -> impl Iterator<Item = (Seat, &[u8])> {
        extras(&self.extras).map_while(Result::ok).filter_map(|(seat, bytes)| Some((seat?, bytes)))
    }

    /// What the relay did at this tick.
    pub fn notes(&self) -> impl Iterator<Item = Note> {
        let notes = extras(&self.extras).map_while(Result::ok).filter(|(seat, _)| seat.is_none());
        notes.filter_map(|(_, bytes)| Note::decode(VERSION, bytes).ok())
    }

    /// Becomes the frame after `previous`, if nothing changes.
    #[inline]
    pub(crate) fn follow(&mut self, previous: &Self) {
        self.tempo = previous.tempo;
        self.places.clone_from(&previous.places);
        self.extras.clear();
        self.count_tick();
    }

    #[inline]
    fn count_tick(&mut self) {
        self.tempo.ticks += 1;
        self.tempo.soft_paused_ticks += u64::from(self.is_soft_paused());
    }

    /// Becomes the next frame, from the body of its record.
    #[inline]
    pub(crate) fn read_next(&mut self, body: &[u8]) -> Result<(), Refusal> {
        const BAD: DecodeError = DecodeError::Invalid("frame");
        if self.tempo.flow == Flow::Ended {
            return Err(BAD.into());
        }
        let places = &mut self.places;
        let rest = read_body(body, |seat, bits| {
            Ok(places.get_mut(seat.index()).ok_or(BAD)?.held.read_change(bits)?)
        })?;
        self.extras.clear();
        if !rest.is_empty() {
            self.extras.extend_from_slice(rest);
            for extra in extras(rest) {
                match extra? {
                    (Some(seat), _) => _ = self.places.get(seat.index()).ok_or(BAD)?,
                    (None, note) => self.apply(Note::decode(VERSION, note)?).ok_or(BAD)?,
                }
            }
        }
        self.count_tick();
        Ok(())
    }

    /// Whether a seat takes its inputs from the player who has these seats.
    #[inline]
    pub(crate) fn is_driven_by(&self, seat: Seat, seats: &[Seat]) -> bool {
        match self.places[seat.index()] {
            Place { occupant: Occupant::Player, .. } => seats.contains(&seat),
            Place { occupant: Occupant::Bot, driver: Some(driver), .. } => seats.first() == Some(&driver),
            _ => false,
        }
    }

    pub(crate) fn add_note(&mut self, note: Note) {
        self.apply(note).expect("a relay makes only notes that suit its match");
        write_note(note, &mut self.extras);
    }

    /// Fails for a note that does not suit this match.
    fn apply(&mut self, note: Note) -> Option<()> {
        match note {
            Note::Seat(seat, occupant) => self.places.get_mut(seat.index())?.occupant = occupant,
            Note::Dealt(seat, driver) => self.places.get_mut(seat.index())?.driver = driver,
            Note::Rate(rate) => self.tempo.rate = rate,
            Note::Speed(speed) => self.tempo.speed = speed,
            Note::Paused(_) => self.tempo.flow = Flow::Paused,
            Note::SoftPaused(_) => self.tempo.flow = Flow::SoftPaused,
            Note::Resumed(_) => self.tempo.flow = Flow::Running,
            Note::Ended => self.tempo.flow = Flow::Ended,
        }
        Tempo::is_possible(self.tempo.rate, self.tempo.speed).then_some(())
    }
}

pub(crate) fn write_note(note: Note, out: &mut Vec<u8>) {
    out.varint(0);
    out.blob(&crate::link::encoded(&note));
}

pub(crate) fn write_command(seat: Seat, command: &[u8], out: &mut Vec<u8>) {
    out.varint(u64::from(seat.0) + 1);
    out.blob(command);
}

/// Each command with its seat, and each note with none. Stop at the first error.
pub(crate) fn extras(bytes: &[u8]) -> impl Iterator<Item = Result<(Option<Seat>, &[u8]), DecodeError>> {
    let mut reader = Reader::new(bytes);
    std::iter::from_fn(move || {
        (!reader.remaining().is_empty()).then(|| {
            let seat = reader.varint()?.checked_sub(1).map(u16::try_from).transpose();
            Ok((seat.map_err(|_| DecodeError::Invalid("seat"))?.map(Seat), reader.blob()?))
        })
    })
}
