//! The machine whose world counts.

mod buffer;
mod handover;
mod lookout;
mod news;
mod options;
mod pace;
mod remote;
mod stage;
mod tick;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use tickwire_wire::{EntityId, Tick, TickRate, Time};

use self::handover::Carried;
use self::news::News;
pub use self::options::{PeerStats, ServerError, ServerEvent, ServerOptions, Sight};
use self::pace::Pace;
use self::remote::Remote;
use self::stage::Stage;
use self::tick::Loan;
use super::messages::{REFUSAL, WELCOME, Welcome};
use super::{Replicated, STALE};
use crate::event::Events;
use crate::header::hertz;
use crate::link::{MAIL, Outbox, append};
use crate::typed::TableOf;
use crate::{Header, HeaderError, Message, NoSuchSeat, Occupant, Refusal, Seat, VERSION};

/// Runs a game, and keeps its clients up to date. `P` is what the transport calls a peer.
///
/// The world runs from the first call on, and players come and go at any time. A seat is empty until its player's first
/// input, and again once they have left or been silent for [`away_after`](crate::Rules::away_after).
pub struct Server<G: Replicated, P> {
    world: G,
    header: Header,
    send_rate: TickRate,
    max_rewind: Duration,
    pace: Pace,
    table: TableOf<G>,
    made: Vec<G::Effect>,
    stage: Stage<G::Entity>,
    news: News,
    remotes: BTreeMap<P, Remote<G>>,
    seated: Vec<Option<P>>,
    loans: BTreeMap<EntityId, Loan>,
    /// Loans that start again from the server's state, with the next snapshot.
    renewals: Vec<(Seat, EntityId)>,
    generation: u8,
    carried: BTreeMap<Seat, Carried<G>>,
    outbox: Outbox<P>,
    events: Events<ServerEvent<P>>,
}

impl<G: Replicated, P> fmt::Debug for Server<G, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("pace", &self.pace).finish_non_exhaustive()
    }
}

/// Who fills a seat while no player does. A bot's input is the default, and the step steers it.
fn vacant(header: &Header, seat: Seat) -> Occupant {
    let has_bot = header.rules.bots_take_over || header.seats[seat.index()].occupant == Occupant::Bot;
    if has_bot { Occupant::Bot } else { Occupant::Empty }
}

impl<G: Replicated, P: Copy + Ord> Server<G, P> {
    /// The game as it [starts](crate::Simulation::start), with no clients yet.
    pub fn new(header: Header, options: ServerOptions) -> Result<Self, ServerError> {
        header.check_for_any_mode()?;
        let (send_rate, seats) = (options.send_rate.unwrap_or(header.rate), header.seats.len());
        let needs = [
            (hertz(send_rate, 100) <= hertz(header.rate, 100), "send_rate must not be above the tick rate"),
            (hertz(send_rate, 100) >= 2.0, "the tick rate and send_rate must be 2 Hz or more"),
            (options.max_rewind <= STALE, "max_rewind must be a second or less"),
            (options.first_tick.0 < 1 << 40, "first_tick must be under 2^40"),
        ];
        if let Some((_, need)) = needs.iter().find(|(is_met, _)| !is_met) {
            return Err(HeaderError::new(need).into());
        }
        let mut table = TableOf::<G>::new(&header);
        Seat::all(seats).for_each(|seat| table.seat(seat, vacant(&header, seat)));
        table.start_tick(options.first_tick.0);
        Ok(Self {
            world: G::start(&header).map_err(ServerError::Start)?,
            send_rate,
            max_rewind: options.max_rewind,
            pace: Pace::new(header.rate, options.first_tick.0),
            table,
            made: Vec::new(),
            stage: Stage::new(header.rate, seats, &options)?,
            news: News::default(),
            remotes: BTreeMap::new(),
            seated: vec![None; seats],
            loans: BTreeMap::new(),
            renewals: Vec::new(),
            generation: 0,
            carried: BTreeMap::new(),
            outbox: Outbox::new(),
            events: Events::new(),
            header,
        })
    }

    /// Gives a seat to a peer that has just connected, in place of any other. Its [`Client`](super::Client) must be new, or have been at the server that this was [restored](Self::restore) from.
    pub fn admit_player(&mut self, peer: P, seat: Seat) -> Result<(), NoSuchSeat> {
        if let Some(old) = self.seated.get(seat.index()).ok_or(NoSuchSeat)?.filter(|old| *old != peer) {
            self.refuse(old, Refusal::Replaced);
        }
        self.admit(peer, Some(seat));
        self.seated[seat.index()] = Some(peer);
        Ok(())
    }

    /// Lets a peer watch the whole world, less the fields that only owners and teams see.
    pub fn admit_spectator(&mut self, peer: P) {
        self.admit(peer, None);
    }

    fn admit(&mut self, peer: P, seat: Option<Seat>) {
        self.remove(peer);
        let (header, description) = (self.header.clone(), self.stage.publisher.description());
        let welcome = Welcome {
            header,
            seat,
            send_rate: self.send_rate,
            tick: self.tick(),
            generation: self.generation,
            description,
        };
        self.remotes.entry(peer).or_insert(Remote::new(seat, &self.pace)).mail(
            (&mut self.outbox, peer),
            |out| {
                out.extend([WELCOME, VERSION as u8]);
                append(&welcome, out);
            },
        );
    }

    /// The first seat that no peer has.
    pub fn free_seat(&self) -> Option<Seat> {
        Seat::all(self.seated.len()).find(|seat| self.seated[seat.index()].is_none())
    }

    /// Forgets a peer whose connection has closed, and takes back what was lent to it.
    pub fn remove(&mut self, peer: P) {
        let Some(Remote { seat, viewer, .. }) = self.remotes.remove(&peer) else { return };
        viewer.inspect(|viewer| self.stage.remove_viewer(*viewer, seat));
        if let Some(seat) = seat {
            self.seated[seat.index()] = None;
            self.carried.remove(&seat);
            self.table.seat(seat, vacant(&self.header, seat));
            self.loans.retain(|_, loan| loan.seat != seat);
            self.renewals.retain(|(borrower, _)| *borrower != seat);
        }
    }

    fn refuse(&mut self, peer: P, refusal: Refusal) {
        self.remove(peer);
        self.outbox.write(peer, MAIL, |out| {
            out.extend([REFUSAL, VERSION as u8]);
            append(&refusal, out);
        });
        self.events.push(ServerEvent::Refused(peer, refusal));
    }

    /// Takes a message from any of the [`CHANNELS`](crate::CHANNELS). Those of a peer that is not admitted are ignored.
    pub fn handle_message(&mut self, now: Time, peer: P, message: &[u8]) {
        let Some(remote) = self.remotes.get_mut(&peer) else { return };
        match remote.receive(now, (message, self.generation), &mut self.pace, &mut self.stage.publisher) {
            Ok(true) if remote.viewer.is_none() => {
                let seat = remote.seat.map(|seat| (seat, self.header.seats[seat.index()].team));
                remote.viewer = Some(self.stage.add_viewer(seat));
            }
            Ok(_) => {}
            Err(refusal) => self.refuse(peer, refusal),
        }
    }

    /// Runs the ticks that are due. `budget` gives the bytes that a peer's link takes in one [send interval](Self::send_interval).
    ///
    /// It reads `clock` after each tick. Once a call has taken as long as a tick, the game's time slows instead of falling
    /// behind. An error names an entity or an effect that could not be sent; all else was, and the game can go on.
    pub fn update(
        &mut self,
        mut clock: impl FnMut() -> Time,
        mut budget: impl FnMut(P) -> usize,
    ) -> Result<(), ServerError> {
        let (start, first, mut result) = (clock(), self.pace.next, Ok(()));
        self.pace.position(start);
        while self.pace.deadline() <= start {
            result = result.and(self.run_tick(start, &mut budget));
            let now = clock();
            if (now - start).as_secs_f64() * self.pace.hertz >= 1.0 {
                // A tick that sends may be slow, if those until the next make up for it.
                self.pace.forgive(now, self.send_interval().saturating_sub(self.header.rate.duration_of(1)));
            }
        }
        if self.pace.next > first {
            self.pace.end_update(self.pace.next - first);
        }
        result
    }

    /// When the next tick is due.
    pub const fn poll_deadline(&self) -> Time {
        self.pace.deadline()
    }

    /// The next message to send.
    pub fn poll_message(&mut self) -> Option<Message<'_, P>> {
        self.outbox.poll()
    }

    /// The next event.
    pub fn poll_event(&mut self) -> Option<ServerEvent<P>> {
        self.events.poll()
    }

    /// The world after the last tick.
    pub const fn world(&self) -> &G {
        &self.world
    }

    /// The same, to change between ticks.
    pub const fn world_mut(&mut self) -> &mut G {
        &mut self.world
    }

    /// What it was made with.
    pub const fn header(&self) -> &Header {
        &self.header
    }

    /// The tick that runs next.
    pub const fn tick(&self) -> Tick {
        Tick(self.pace.next)
    }

    /// The time between snapshots.
    pub fn send_interval(&self) -> Duration {
        self.send_rate.duration_of(1)
    }

    /// How fast the game's time runs: under 100 while the server is overloaded.
    pub fn speed_percent(&self) -> u8 {
        self.pace.percent()
    }

    /// Changes [`ServerOptions::max_rewind`], to a second at most.
    pub fn set_max_rewind(&mut self, max_rewind: Duration) {
        self.max_rewind = max_rewind.min(STALE);
    }

    /// How an admitted peer is doing.
    pub fn stats(&self, peer: P) -> Option<PeerStats> {
        self.remotes.get(&peer).map(|remote| remote.buffer.describe(remote.stats))
    }
}
