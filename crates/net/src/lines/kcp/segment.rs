//! KCP's segments, of which a datagram holds one or more.

use bytes::{Buf, BufMut};

pub(super) const HEADER_LEN: usize = 24;
pub(super) const DATA: u8 = 81;
pub(super) const ACK: u8 = 82;
pub(super) const ASK_WINDOW: u8 = 83;
pub(super) const TELL_WINDOW: u8 = 84;

#[derive(Clone, Copy, Default)]
pub(super) struct Segment<'a> {
    pub(super) conversation: u32,
    pub(super) command: u8,
    /// How many more belong to its message.
    pub(super) following: u8,
    pub(super) window: u16,
    /// The sender's milliseconds, which an ack gives back.
    pub(super) stamp: u32,
    pub(super) number: u32,
    /// The sender has all that are below this.
    pub(super) expected: u32,
    pub(super) data: &'a [u8],
}

impl<'a> Segment<'a> {
    /// Those of a datagram, as far as it makes sense.
    pub(super) fn each(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let mut head = bytes.split_off(..HEADER_LEN)?;
            let segment = Self {
                conversation: head.get_u32_le(),
                command: head.get_u8(),
                following: head.get_u8(),
                window: head.get_u16_le(),
                stamp: head.get_u32_le(),
                number: head.get_u32_le(),
                expected: head.get_u32_le(),
                data: bytes.split_off(..head.get_u32_le() as usize)?,
            };
            (DATA..=TELL_WINDOW).contains(&segment.command).then_some(segment)
        })
    }

    pub(super) fn write(&self, datagram: &mut Vec<u8>) {
        datagram.put_u32_le(self.conversation);
        datagram.extend([self.command, self.following]);
        datagram.put_u16_le(self.window);
        [self.stamp, self.number, self.expected, self.data.len() as u32]
            .into_iter()
            .for_each(|it| datagram.put_u32_le(it));
        datagram.extend_from_slice(self.data);
    }
}
