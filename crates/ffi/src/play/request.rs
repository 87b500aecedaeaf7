//! What a match asks of its game.

use tickwire::sync::{Frame, Header, Occupant, Seat};

use crate::client::encoded;
use crate::memory::{bytes_of, growing, plain};

/// Make the world as it is before tick 0. The data is the match's `Header`, and `count` its seats.
pub const TW_START: u32 = 1;
/// Tell the match the world: by `tw_match_section` and `tw_match_object`, or on an authoritative server by `tw_match_save`.
pub const TW_SAVE: u32 = 2;
/// Replace the world: by the same first two, or on an authoritative server by the items, which are all that this machine moves.
pub const TW_LOAD: u32 = 3;
/// Run `tick`. The items are the input of each seat that is not empty, and then the commands. In a prediction, only this player's.
pub const TW_ADVANCE: u32 = 4;

/// Of a tick or an effect: it is a guess.
pub const TW_PREDICTED: u32 = 1;
/// It is final.
pub const TW_CONFIRMED: u32 = 2;
/// The effect did not happen after all.
pub const TW_CANCELLED: u32 = 4;
/// The tick has run before, or runs to catch up, so show and sound nothing of it.
pub const TW_REPLAYING: u32 = 8;
/// The game's clock stands. Take commands, and move nothing.
pub const TW_SOFT_PAUSED: u32 = 16;

/// A player's input. It is empty until their first.
pub const TW_ITEM_PLAYER: u32 = 1;
/// A bot's.
pub const TW_ITEM_BOT: u32 = 2;
/// A command.
pub const TW_ITEM_COMMAND: u32 = 3;
/// An entity that this machine moves, ahead of the server.
pub const TW_ITEM_PREDICTED: u32 = 4;
/// One as the server has told it, or between two such.
pub const TW_ITEM_INTERPOLATED: u32 = 5;
/// One past the server's last word.
pub const TW_ITEM_EXTRAPOLATED: u32 = 6;

/// Something that the game must do before its client is polled or updated again. The data that comes with it has `count` items.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct TwRequest {
    pub(super) size: u32,
    /// `TW_START`, `TW_SAVE`, `TW_LOAD` or `TW_ADVANCE`.
    pub(super) kind: u32,
    /// For `TW_ADVANCE`: `TW_PREDICTED` or `TW_CONFIRMED`, `TW_REPLAYING` and `TW_SOFT_PAUSED`.
    pub(super) flags: u32,
    pub(super) count: u32,
    pub(super) tick: u64,
    /// For `TW_START`: that of the game's random numbers.
    pub(super) seed: u64,
}

/// A buffer of items begins with one of these for each. Read them with `tw_item` and `tw_item_bytes`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwItem {
    /// A seat, or an entity's id.
    id: u32,
    /// A `TW_ITEM_`.
    kind: u32,
    /// Where in the buffer its bytes are, at a multiple of 8. An entity's are flat.
    offset: u32,
    len: u32,
}

growing!(TwRequest);
plain!(TwItem);

pub(super) fn request(kind: u32) -> TwRequest {
    TwRequest { kind, ..TwRequest::default() }
}

/// Lays items out in `data`, and counts them.
pub(super) fn lay_out<'a, I: Iterator<Item = (u32, u32, &'a [u8])>>(
    items: impl Fn() -> I,
    data: &mut Vec<u8>,
) -> u32 {
    let count = items().count();
    data.clear();
    data.resize(count * size_of::<TwItem>(), 0);
    for (place, (id, kind, bytes)) in items().enumerate() {
        let item = TwItem { id, kind, offset: data.len() as u32, len: bytes.len() as u32 };
        data[place * size_of::<TwItem>()..][..size_of::<TwItem>()].copy_from_slice(bytes_of(&[item]));
        data.extend_from_slice(bytes);
        data.resize(data.len().next_multiple_of(8), 0);
    }
    count as u32
}

pub(super) fn start(header: &Header, data: &mut Vec<u8>) -> TwRequest {
    *data = encoded(header);
    TwRequest { count: header.seats.len() as u32, seed: header.seed, ..request(TW_START) }
}

pub(super) fn advance(frame: &Frame, flags: u32, data: &mut Vec<u8>) -> TwRequest {
    let items = || {
        let seats = frame.seats().filter(|(_, who, _)| *who != Occupant::Empty);
        let inputs = seats.map(|(seat, who, input)| {
            (seat, if who == Occupant::Bot { TW_ITEM_BOT } else { TW_ITEM_PLAYER }, input)
        });
        let commands = frame.commands().map(|(seat, command)| (seat, TW_ITEM_COMMAND, command));
        inputs.chain(commands).map(|(Seat(seat), kind, bytes)| (seat.into(), kind, bytes))
    };
    let flags = if frame.is_soft_paused() { flags | TW_SOFT_PAUSED } else { flags };
    TwRequest { flags, tick: frame.tick().0, count: lay_out(items, data), ..request(TW_ADVANCE) }
}
