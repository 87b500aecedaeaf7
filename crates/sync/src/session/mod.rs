//! One machine's part in a match, with no knowledge of the game's types.

mod client;
mod clock;
mod controls;
mod evidence;
mod options;
mod pace;
mod peers;
mod playout;
mod round;
mod timeline;

use std::fmt;
use std::time::Duration;

use tickwire_wire::{Schema, Tick, Time};

use self::client::Client;
pub use self::controls::InputError;
pub use self::options::{Options, Pacing, Request, Stats};
use self::peers::Peers;
use self::round::Round;
use crate::link::Up;
use crate::log::MAX_SCHEMA_LEN;
use crate::{
    Build, Change, Event, Header, HeaderError, Message, NoSuchSeat, Occupant, Recorded, Relay, Seat,
};

/// A player, a spectator or a verifier, as the relay admits it. `P` is whatever your transport calls a peer.
///
/// Each frame: pass on the messages that have come, set the inputs, [`update`](Self::update), do what
/// [`poll_request`](Self::poll_request) asks, and send what [`poll_message`](Self::poll_message) gives. A
/// [`Game`](crate::Game) does the middle three for a [`Simulation`](crate::Simulation).
pub struct Session<P> {
    client: Client,
    peers: Peers<P>,
}

impl<P> fmt::Debug for Session<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("stats", &self.client.round.as_ref().map(Round::stats))
            .finish_non_exhaustive()
    }
}

impl<P: Copy + Ord> Session<P> {
    /// Joins the match at a relay, or at a peer that hosts one, before it starts or at any time after. Its first
    /// message is sent once, so call this when the connection is made.
    pub fn join(relay: P, build: Build, options: impl Into<Options>) -> Self {
        Self { client: Client::new(build, options.into()), peers: Peers::guest(relay) }
    }

    /// Plays in a seat of a match among peers, and runs its relay. Each of the others [joins](Self::join) this one,
    /// and is given to [`add_peer`](Self::add_peer).
    pub fn host(header: Header, seat: Seat, options: impl Into<Options>) -> Result<Self, HeaderError> {
        let (client, mut relay) = (Client::new(header.build.clone(), options.into()), Relay::new(header)?);
        relay.admit_player(None, &[seat]).map_err(HeaderError::new)?;
        Ok(Self { client, peers: Peers::host(relay) })
    }

    /// Says that there is a connection to the player in a seat. A host admits that player. A guest sends its inputs
    /// there directly, and if it names its host too, the match goes on when that one leaves.
    pub fn add_peer(&mut self, peer: P, seat: Seat) -> Result<(), NoSuchSeat> {
        self.peers.add(peer, seat)
    }

    /// Says that a connection has closed. If it was the host's, the peer in the lowest seat takes over.
    pub fn remove_peer(&mut self, peer: P) {
        self.peers.remove(peer, &mut self.client);
    }

    /// The relay, if this peer runs it: to admit spectators, end the round or begin another. There this session is `None`.
    pub fn relay(&mut self) -> Option<&mut Relay<Option<P>>> {
        self.peers.relay()
    }

    /// Takes a message from one of the [`CHANNELS`](crate::CHANNELS).
    #[inline]
    pub fn handle_message(&mut self, now: Time, from: P, bytes: &[u8]) {
        self.peers.receive(now, from, bytes, &mut self.client);
    }

    /// Stamps the inputs, settles how far the game should run, and prepares what is to be sent.
    pub fn update(&mut self, now: Time) {
        self.peers.update(now, &mut self.client);
    }

    /// The next thing for the engine to do. It may stop polling when its frame's time is up, though it should not
    /// while [`is_replaying`](Self::is_replaying).
    #[inline]
    pub fn poll_request(&mut self) -> Option<Request<'_>> {
        self.client.poll_request()
    }

    /// The bytes of the last request, if that was an [`Export`](Request::Export): for an engine that cannot fill them at once.
    /// It must before any other call.
    pub fn exporting(&mut self) -> Option<&mut Vec<u8>> {
        self.client.round.as_mut()?.evidence.open()
    }

    /// The next message to send.
    #[inline]
    pub fn poll_message(&mut self) -> Option<Message<'_, P>> {
        self.peers.outbox.poll()
    }

    /// The next thing that has happened.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.client.events.poll()
    }

    /// The next bytes to append to a replay file, if the options say that it [`records`](Options::records).
    pub fn poll_recording(&mut self) -> Option<Recorded> {
        self.client.recorder.poll()
    }

    /// The header of the round that is loading or being played.
    pub fn header(&self) -> Option<&Header> {
        self.client.welcome().map(|welcome| &welcome.header)
    }

    /// Says that the round of the last [`Event::Welcomed`] can start, if it [`waits_to_load`](Options::waits_to_load).
    pub fn loaded(&mut self) {
        self.client.is_loaded = self.client.coming.as_ref().is_some_and(|(_, is_told)| *is_told);
    }

    /// The seats of this player, in order.
    pub fn seats(&self) -> &[Seat] {
        self.client.welcome().map_or(&[], |welcome| &welcome.seats)
    }

    /// The bots that this machine has been dealt. Give each its inputs and commands, as for a player.
    pub fn bots(&self) -> impl Iterator<Item = Seat> {
        self.client.round.iter().filter(|round| round.is_live()).flat_map(|Round { log, welcome, .. }| {
            let bots =
                log.end.frame.seats().filter(|(_, who, _)| *who == Occupant::Bot).map(|(seat, ..)| seat);
            bots.filter(|seat| log.end.frame.is_driven_by(*seat, &welcome.seats))
        })
    }

    /// Says how many bots this machine can run. It starts at none; lower it again when frames run slow.
    pub fn set_bot_capacity(&mut self, bots: u8) {
        self.client.bot_capacity = bots;
    }

    #[inline]
    fn round_for(&mut self, seat: Seat) -> Result<&mut Round, InputError> {
        let round =
            self.client.round.as_mut().filter(|round| !round.log.has_ended() && !self.client.is_closed);
        let round = round.ok_or(InputError::NotPlaying)?;
        let (frame, own) = (&round.log.end.frame, &round.welcome.seats);
        let is_ours = own.contains(&seat)
            || seat.index() < frame.places.len() && round.is_live() && frame.is_driven_by(seat, own);
        if is_ours { Ok(round) } else { Err(InputError::NotOurs(seat)) }
    }

    /// Sets what a seat holds from the next tick on. Only the last one before a tick counts, so send what must not
    /// be missed as a command.
    #[inline]
    pub fn set_input(&mut self, seat: Seat, input: &[u8]) -> Result<(), InputError> {
        self.round_for(seat)?.controls.set(seat, None, input)
    }

    /// Sets what a seat holds from a later tick on, for a script. Up to 65,536 can wait.
    pub fn plan_input(&mut self, seat: Seat, tick: Tick, input: &[u8]) -> Result<(), InputError> {
        self.round_for(seat)?.controls.set(seat, Some(tick.0), input)
    }

    /// Has a command run exactly once, in the first open tick and in order. One for a bot is dropped if the bot is
    /// dealt to another machine first.
    pub fn command(&mut self, seat: Seat, command: &[u8]) -> Result<(), InputError> {
        let now = self.client.now;
        self.round_for(seat)?.controls.command(now, seat, command)
    }

    /// Asks the relay for a change. An [`Event::Note`] or an [`Event::Denied`] follows.
    pub fn ask(&mut self, change: Change) {
        if !self.client.is_closed {
            self.client.post.push_own(&Up::Ask(change));
        }
    }

    /// Gives the form of the exported state, by which a desync's fields are named. One of over 1 MiB is left out.
    pub fn set_schema(&mut self, schema: &Schema) {
        self.client.schema.clear();
        schema.describe(&mut self.client.schema);
        if self.client.schema.len() > MAX_SCHEMA_LEN {
            self.client.schema = Vec::new();
        }
    }

    /// Replaces the guess that an input stays as it was. `predict` is given a seat, its last known input and how many
    /// ticks old that is, and appends its guess.
    pub fn set_predictor(&mut self, predict: impl FnMut(Seat, &[u8], u64, &mut Vec<u8>) + Send + 'static) {
        self.client.predictor = Some(Box::new(predict));
    }

    /// Whether the game has gone back, and has not yet run as far as it was.
    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.client.round.as_ref().is_some_and(|round| round.timeline.tick < round.timeline.reached)
    }

    /// Whether the game is far behind the match, as after joining. It then sends no inputs.
    #[inline]
    pub fn is_catching_up(&self) -> bool {
        self.client.round.as_ref().is_some_and(|round| round.is_behind(round.timeline.tick))
    }

    /// Whether the game has run the round's last tick.
    pub fn is_finished(&self) -> bool {
        self.client.round.as_ref().is_some_and(|round| round.is_finished)
    }

    /// How this round is going.
    pub fn stats(&self) -> Stats {
        let round_trip = Duration::from_micros(self.client.pinger.round_trip_us.unwrap_or(0.0) as u64);
        Stats { round_trip, ..self.client.round.as_ref().map(Round::stats).unwrap_or_default() }
    }

    /// That of the state after a confirmed tick of the last 4 s, if it is one that is [checked](crate::Rules::checksum_ticks): to report a match's end.
    pub fn checksum_of(&self, tick: Tick) -> Option<u32> {
        let (_, state) = self.client.round.as_ref()?.evidence.state(tick.0.checked_add(1)?.into())?;
        Some(crate::checksum(state))
    }

    pub(crate) const fn options(&self) -> &Options {
        &self.client.options
    }

    pub(crate) fn round_number(&self) -> Option<u32> {
        self.client.round.as_ref().map(|round| round.welcome.round)
    }

    /// The tick that the game runs next, the first that is not final, and how far it should run.
    #[inline]
    pub(crate) fn progress(&self) -> [u64; 3] {
        let timeline = self.client.round.as_ref().map(|round| &round.timeline);
        timeline.map_or([0; 3], |it| [it.tick, it.confirmed.ticks().min(it.tick), it.goal])
    }
}
