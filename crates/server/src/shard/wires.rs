//! The two ways to a client: the transport, and the plain door.

use std::net::SocketAddr;

use bytes::Bytes;
use tickwire_client::protocol::{CALLS, Closing};
use tickwire_client::{Code, Failure};
use tickwire_net::{Carrier, Door, DoorError, LineId};
use tickwire_transport::{Endpoint, PeerId, SendError};
use tickwire_wire::{Channel, Envelope, Kind, Packing, Path, Route};

use crate::dialect::{Dialect, cut, malformed};

/// At the door, play is a notification of this submodule, whose message number is the channel.
const PLAY: [u8; 2] = [0, 2];
const CLASSES: [fn(u8) -> Channel; 5] =
    [Channel::Unreliable, Channel::Latest, Channel::Timely, Channel::Reliable, Channel::Ordered];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Link {
    Peer(PeerId),
    Line(LineId),
}

pub(crate) struct Wires<'a> {
    pub(crate) endpoint: &'a mut Endpoint,
    pub(crate) door: Option<&'a mut Door>,
    pub(crate) far_end: fn(&Path) -> (Carrier, SocketAddr),
}

/// A message from the door, as if it had come on a channel.
pub(super) fn unwrap_play(data: Bytes) -> (Channel, Bytes) {
    let play = || {
        let mut packing = (data.get(1..3)? == PLAY).then(Packing::default)?;
        packing.max_len = crate::app::MAX_MESSAGE_LEN;
        let Envelope { kind: Kind::Notification, route, body, .. } = packing.unpack(&data).ok()? else {
            return None;
        };
        let [class, number] = route.parts().2.to_be_bytes();
        Some((CLASSES.get(usize::from(class))?(number), Bytes::copy_from_slice(&body)))
    };
    play().filter(|(channel, _)| *channel != CALLS).unwrap_or((CALLS, data))
}

fn wrap_play(channel: Channel, data: &[u8]) -> Vec<u8> {
    let number = channel.number();
    let class = CLASSES.iter().position(|class| class(number) == channel).expect("all classes are listed");
    let (route, mut envelope) =
        (Route::new(PLAY[0], PLAY[1], u16::from_be_bytes([class as u8, number])), Vec::new());
    Packing::default().pack(Kind::Notification, route, data, &mut envelope);
    envelope
}

impl Wires<'_> {
    fn door(&mut self) -> &mut Door {
        self.door.as_mut().expect("a line's session stays with the door")
    }

    /// It fails if the session cannot go on. What need not arrive is dropped when the queue is full.
    pub(super) fn send(&mut self, link: Link, channel: Channel, data: &[u8]) -> Result<(), Failure> {
        let slow = || match channel.is_guaranteed() {
            true => Err(Failure::new(Code::TOO_SLOW, "the client does not take what it is sent")),
            false => Ok(()),
        };
        match link {
            Link::Peer(peer) => match self.endpoint.send(peer, channel, data) {
                Ok(_) | Err(SendError::NotConnected) => Ok(()),
                Err(SendError::Full) => slow(),
                Err(error) => Err(malformed(error)),
            },
            Link::Line(line) => {
                let wrapped = (channel != CALLS).then(|| wrap_play(channel, data));
                match self.door().send(line, wrapped.as_deref().unwrap_or(data)) {
                    Ok(()) | Err(DoorError::Closed) => Ok(()),
                    Err(DoorError::Full) => slow(),
                    Err(error) => Err(malformed(error)),
                }
            }
        }
    }

    pub(super) fn close(&mut self, link: Link, dialect: &Dialect, why: &Failure) {
        match link {
            Link::Peer(peer) if [Code::TOO_SLOW, Code::RATE_LIMITED].contains(&why.code) => {
                self.endpoint.close_now(peer, why.clone().into());
            }
            Link::Peer(peer) => self.endpoint.close(peer, why.clone().into()),
            Link::Line(line) => {
                // A client that reads nothing cannot be told.
                _ = self.door().send(line, &dialect.notice(&Closing(cut(why))));
                self.door().close(line);
            }
        }
    }

    pub(super) fn origin(&self, link: Link) -> Option<(Carrier, SocketAddr)> {
        let Link::Peer(peer) = link else { return None };
        self.endpoint.path(peer).as_ref().map(self.far_end)
    }
}
