//! What a client or a host tells its game.

use std::collections::VecDeque;

use bytes::Bytes;
use tickwire::client::Failure;
use tickwire::transport::Reason;

use crate::memory::{Foreign, TwBuffer, growing};
use crate::status::Outcome;

/// Messages can be sent to `peer`. For a client the data is a `Welcome`, and `id` the room that holds its seat, or 0. It comes again, with `code` 1, if another node of a cluster has taken it in.
pub const TW_EVENT_CONNECTED: u32 = 1;
/// The server has no room yet, and `id` is the client's place in its queue.
pub const TW_EVENT_QUEUED: u32 = 2;
/// `peer` is out of reach. Reliable messages and calls wait.
pub const TW_EVENT_INTERRUPTED: u32 = 3;
/// It is in reach again.
pub const TW_EVENT_RESTORED: u32 = 4;
/// The session with `peer` is over. The data says why, and `code` is the other side's for it, or `TW_CODE_CLOSED`.
pub const TW_EVENT_CLOSED: u32 = 5;
/// The data has come on `channel`, from `peer` or from the room.
pub const TW_EVENT_MESSAGE: u32 = 6;
/// `peer` has been handed message `id` of `channel`.
pub const TW_EVENT_RECEIPT: u32 = 7;
/// That message, which is the data, was given up.
pub const TW_EVENT_UNCONFIRMED: u32 = 8;
/// Call `id` has ended. If `code` is 0, the data is its response; if `TW_OWN_ERROR`, its error behind a tag; and else the failure's text.
pub const TW_EVENT_ANSWER: u32 = 9;
/// The data is a message of `route` that was not asked for.
pub const TW_EVENT_PUSH: u32 = 10;
/// The player is in room `id`, in `seat`. The data is an `Entered`.
pub const TW_EVENT_ENTERED: u32 = 11;
/// The player is out of the room. The data is a `Left`.
pub const TW_EVENT_LEFT: u32 = 12;
/// The data is frame `id` of `seat`'s voice.
pub const TW_EVENT_VOICE: u32 = 13;
/// The relay has done something at `tick`, such as a pause. The data is a `Note`.
pub const TW_EVENT_NOTE: u32 = 14;
/// What `tw_match_ask` asked for was not done. The data says why.
pub const TW_EVENT_DENIED: u32 = 15;
/// The state of `seat` has differed after `tick`, and is being restored. The data says so, and names the sections.
pub const TW_EVENT_DESYNC: u32 = 16;
/// The game has run the match's last tick.
pub const TW_EVENT_FINISHED: u32 = 17;
/// This machine is out of the match. The data says why.
pub const TW_EVENT_PUT_OUT: u32 = 18;
/// The prediction of entity `id` for `tick` was wrong. The data names the field.
pub const TW_EVENT_CORRECTED: u32 = 19;
/// This machine moves entity `id` from now on.
pub const TW_EVENT_LENT: u32 = 20;
/// The server has taken it back.
pub const TW_EVENT_RECALLED: u32 = 21;
/// The data is effect `id` of `tick`. It comes with `code` `TW_PREDICTED`, and then `TW_CONFIRMED` or `TW_CANCELLED`.
pub const TW_EVENT_EFFECT: u32 = 22;

/// The `code` of an answer that is the request's own error.
pub const TW_OWN_ERROR: u32 = 65536;

/// Something that has happened. Its kind says which fields count. Pass over a kind that you do not know.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct TwEvent {
    pub(crate) size: u32,
    /// A `TW_EVENT_`.
    pub(crate) kind: u32,
    pub(crate) code: u32,
    pub(crate) channel: u32,
    pub(crate) route: u32,
    /// -1 for a spectator.
    pub(crate) seat: i32,
    pub(crate) peer: u64,
    pub(crate) id: u64,
    pub(crate) tick: u64,
}

growing!(TwEvent);

pub(crate) fn event(kind: u32) -> TwEvent {
    TwEvent { kind, seat: -1, ..TwEvent::default() }
}

/// Those that have not been handed out. A match adds a frame's worth at a time, and a game that never polls loses the oldest.
#[derive(Default)]
pub(crate) struct Events(VecDeque<(TwEvent, Bytes)>);

impl Events {
    const MOST: usize = 1 << 18;

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn push(&mut self, event: TwEvent, data: impl Into<Bytes>) {
        self.0.drain(..usize::from(self.0.len() == Self::MOST));
        self.0.push_back((event, data.into()));
    }

    pub(crate) fn hand_out(&mut self, event: &Foreign<TwEvent>, data: &mut TwBuffer) -> Outcome<Option<()>> {
        self.0.front().map(|(_, bytes)| data.fill(bytes)).transpose()?;
        Ok(self.0.pop_front().map(|(next, _)| event.write(next)))
    }
}

pub(crate) fn tell_closed(peer: u64, reason: Reason, events: &mut Events) {
    let Failure { code, text, .. } = reason.into();
    events.push(TwEvent { peer, code: code.0.into(), ..event(TW_EVENT_CLOSED) }, text);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_events_wait_and_then_the_oldest_is_lost() {
        let oldest = [262_144, 262_145].map(|count| {
            let mut events = Events::default();
            (0..count).for_each(|id| events.push(TwEvent { id, ..event(TW_EVENT_EFFECT) }, ""));
            (events.0[0].0.id, events.0.len())
        });
        assert_eq!(oldest, [(0, 262_144), (1, 262_144)]);
    }
}
