//! What a game reads of its match.

use super::relayed::{Relayed, Source};
use super::{Mode, with_match};
use crate::handles::{TwHandle, open};
use crate::memory::{TwBuffer, foreign, growing, needed};
use crate::status::{TwStatus, find};

/// Give the entities just as the server last told them, for the game's step.
pub const TW_NEWEST: u32 = 1;

/// How a match is going.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct TwMatchStats {
    size: u32,
    /// The player's, or -1.
    seat: i32,
    /// The tick that the game runs next.
    tick: u64,
    /// The ticks before this one are final.
    confirmed: u64,
    /// How often the game has gone back, and the ticks that it ran again.
    rollbacks: u64,
    replayed_ticks: u64,
    /// The ticks that were due and had to wait for the network.
    stalled_ticks: u64,
    round_trip_us: u64,
    /// How far lockstep runs behind, or other entities are drawn behind.
    delay_us: u64,
    /// Of a replay: how many checksums have been compared, and the first tick whose was wrong, or -1.
    checksums: u64,
    wrong_tick: i64,
}

growing!(TwMatchStats);

impl Mode {
    fn stats(&self) -> Option<TwMatchStats> {
        let blank = TwMatchStats { seat: -1, wrong_tick: -1, ..TwMatchStats::default() };
        Some(match self {
            Self::Hosted(hosted) => {
                let stats = hosted.session.header().map(|_| hosted.session.stats())?;
                TwMatchStats {
                    seat: hosted.session.seat().map_or(-1, |seat| seat.0.into()),
                    tick: stats.tick.0,
                    confirmed: stats.answered.0 + 1,
                    rollbacks: if hosted.session.options.predicts { stats.corrections } else { 0 },
                    replayed_ticks: if hosted.session.options.predicts { stats.replayed_ticks } else { 0 },
                    round_trip_us: stats.round_trip.as_micros() as u64,
                    delay_us: stats.view_delay.as_micros() as u64,
                    ..blank
                }
            }
            Self::Relayed(relayed) => match &**relayed {
                Relayed { source: Source::Live(session), .. } => {
                    let stats = session.header().map(|_| session.stats())?;
                    TwMatchStats {
                        seat: session.seats().first().map_or(-1, |seat| seat.0.into()),
                        tick: stats.tick.0,
                        confirmed: stats.confirmed.0,
                        rollbacks: stats.rollbacks,
                        replayed_ticks: stats.replayed_ticks,
                        stalled_ticks: stats.stalled_ticks,
                        round_trip_us: stats.round_trip.as_micros() as u64,
                        delay_us: stats.buffer.as_micros() as u64,
                        ..blank
                    }
                }
                Relayed { source: Source::Replay(frames, _), checked: (checksums, wrong), .. } => {
                    let (tick, wrong_tick) = (frames.tick().0, wrong.map_or(-1, u64::cast_signed));
                    TwMatchStats { tick, confirmed: tick, checksums: *checksums, wrong_tick, ..blank }
                }
            },
        })
    }
}

/// Reads that. It is `TW_NONE` until the match has let this machine in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_match_stats(game: TwHandle, stats: *mut TwMatchStats) -> TwStatus {
    find(|| {
        let out = foreign!(stats)?;
        with_match(game, |game| Ok(game.mode.stats().map(|stats| out.write(stats))))
    })
}

/// Gives an authoritative server's entities as items, in order of id. With no `flags` they are as they should be drawn in this
/// frame: the player's own predicted, the others interpolated, and corrections eased out. It is `TW_NONE` outside such a match.
#[unsafe(no_mangle)]
pub extern "C" fn tw_match_scene(
    client: TwHandle,
    flags: u32,
    count: Option<&mut u32>,
    items: Option<&mut TwBuffer>,
) -> TwStatus {
    find(|| {
        let (count, items) = (needed(count, "count")?, needed(items, "items")?);
        *count = 0;
        with_match(client, |game| {
            let Mode::Hosted(hosted) = &mut game.mode else { return Ok(None) };
            let found = if flags & TW_NEWEST == 0 {
                hosted.draw(&mut game.scene)
            } else {
                hosted.list_newest(&mut game.scene)
            };
            items.fill(&game.scene).map(|()| *count = found).map(Some)
        })
    })
}

/// Opens the form of those entities, as the server has told it. It is `TW_NONE` before `TW_START`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_match_schema(client: TwHandle, handle: Option<&mut TwHandle>) -> TwStatus {
    find(|| {
        let schema = with_match(client, |game| match &game.mode {
            Mode::Hosted(hosted) => Ok(hosted.session.replica().map(|replica| replica.schema().clone())),
            Mode::Relayed(_) => Ok(None),
        })?;
        schema.map(|schema| open(handle, || Ok(schema))).transpose()
    })
}
