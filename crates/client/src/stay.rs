//! Tells one room's play from the next's. Each message of play begins with the count of rooms entered, since channels overtake one another.

use bytes::Bytes;
use tickwire_wire::Channel;

use crate::Event;
use crate::protocol::VOICE;

#[derive(Default)]
pub(crate) struct Stay {
    pub(crate) count: u8,
    /// What has come before the news of its room.
    early: Vec<(Channel, Bytes)>,
}

impl Stay {
    pub(crate) const fn waiting(&self) -> usize {
        self.early.len()
    }

    pub(crate) fn take(&mut self, channel: Channel, data: Bytes) -> Option<Event> {
        let ahead = data.first()?.wrapping_sub(self.count).cast_signed();
        if ahead > 0 && channel.is_guaranteed() {
            self.early.push((channel, data));
            return None;
        }
        (ahead == 0).then_some(())?;
        if channel != VOICE {
            return Some(Event::Play { channel, data: data.slice(1..) });
        }
        let [_, a, b, c, d] = *data.first_chunk()?;
        let (seat, number) = (u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d]));
        Some(Event::Voice { seat, number, frame: data.slice(5..) })
    }

    pub(crate) fn enter(&mut self) -> impl Iterator<Item = Event> {
        self.count = self.count.wrapping_add(1);
        std::mem::take(&mut self.early).into_iter().filter_map(|(channel, data)| self.take(channel, data))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reliable_play_waits_for_its_room_and_that_of_an_earlier_room_is_dropped() {
        let (mut stay, channel) = (Stay { count: 255, early: Vec::new() }, Channel::Ordered(0));
        assert_eq!(stay.take(channel, Bytes::from_static(b"\0new")), None);
        assert_eq!(stay.take(Channel::Unreliable(0), Bytes::from_static(b"\0stale")), None);
        assert_eq!(Vec::from_iter(stay.enter()), [Event::Play { channel, data: "new".into() }]);
        assert_eq!((stay.take(channel, Bytes::from_static(b"\xffold")), stay.waiting()), (None, 0));
    }
}
