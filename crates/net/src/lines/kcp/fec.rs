//! Parity beneath KCP: kcp-go's framing, and a graded one of our own on the same code.
//!
//! A datagram of data is a head, then a *shard*: its length and the segments. One of parity is a head and a shard.

use std::collections::VecDeque;

use tickwire_transport::gf;

use super::KcpFec;
use super::grades::{GRADES, Gauge};

const HEAD_LEN: usize = 6;
pub(super) const HEADER_LEN: usize = HEAD_LEN + 2;
const DATA: u8 = 0xf1;
const PARITY: u8 = 0xf2;
/// In the last byte of our own head, where kcp-go has 0.
const GRADED: u8 = 0x80;
/// How many groups are waited for.
const GROUPS: usize = 4;

/// Its place in its group, and its bytes.
type Shard = (u8, Vec<u8>);

/// kcp-go's Reed-Solomon: byte by byte, the shard at each place is the value there of the polynomial through the data.
/// So any shard follows from as many others as there are of data.
fn interpolate(known: &[Shard], at: u8) -> Vec<u8> {
    let mut shard = vec![0; known.iter().map(|(_, bytes)| bytes.len()).max().unwrap_or(0)];
    for (place, bytes) in known {
        let others = known.iter().filter(|(other, _)| other != place);
        let factor =
            others.map(|(other, _)| gf::product(at ^ other, gf::inverse(place ^ other))).fold(1, gf::product);
        gf::add_scaled(&mut shard, bytes, factor);
    }
    shard
}

fn segments_of(shard: &[u8]) -> Option<&[u8]> {
    shard.get(2..u16::from_le_bytes(*shard.first_chunk()?).into())
}

/// The segments in a datagram of any framing. One of parity has none.
pub(super) fn segments(datagram: &[u8]) -> Option<&[u8]> {
    match *datagram.get(4)? {
        DATA => segments_of(datagram.get(HEAD_LEN..)?),
        PARITY => Some(&[]),
        _ => Some(datagram),
    }
}

struct Group {
    /// The number of its first datagram.
    start: u32,
    /// Empty once it has been whole.
    shards: Vec<Shard>,
}

/// Both directions of one line.
pub(super) struct Fec {
    setting: KcpFec,
    /// Whether what we send has our own head.
    is_graded: bool,
    gauge: Gauge,
    /// The grade that the peer asks for, and that of the group that is being sent.
    asked: u8,
    grade: u8,
    number: u32,
    sent: Vec<Shard>,
    groups: VecDeque<Group>,
    /// The peer's datagrams have shown that it has other counts, with which we would rebuild rubbish.
    is_mismatched: bool,
}

impl Fec {
    pub(super) fn new(setting: KcpFec, is_dialled: bool) -> Self {
        let (gauge, asked, grade, number, sent, groups, is_mismatched) = Default::default();
        Self {
            setting,
            is_graded: is_dialled && setting == KcpFec::Auto,
            gauge,
            asked,
            grade,
            number,
            sent,
            groups,
            is_mismatched,
        }
    }

    /// Gives `send` the datagram for these segments in two parts, and then any parity that is due.
    pub(super) fn encode(&mut self, segments: &[u8], mut send: impl FnMut(&[u8], &[u8])) {
        if self.sent.is_empty() {
            self.grade = self.asked;
        }
        let (data, parity) = match self.setting {
            KcpFec::Fixed(data, parity) => (data, parity),
            _ if self.is_graded => GRADES[usize::from(self.grade)].0,
            _ => return send(&[], segments),
        };
        let (place, len) = (self.sent.len() as u8, (2 + segments.len() as u16).to_le_bytes());
        let shard = [&len, segments].concat();
        send(&self.head(place, DATA), &shard);
        self.sent.push((place, shard));
        if self.sent.len() == usize::from(data) {
            (0..parity)
                .for_each(|row| send(&self.head(data + row, PARITY), &interpolate(&self.sent, data + row)));
            self.sent.clear();
            // kcp-go's numbers wrap with a whole group. Ours have 16 bits, and wrap anywhere.
            if !self.is_graded && self.number.checked_add(u32::from(data) + u32::from(parity)).is_none() {
                self.number = 0;
            }
        }
    }

    fn head(&mut self, place: u8, kind: u8) -> [u8; HEAD_LEN] {
        let [a, b, c, d] = self.number.to_le_bytes();
        self.number = self.number.wrapping_add(1);
        if self.is_graded {
            [a, b, place, self.grade, kind, GRADED | self.gauge.wanted()]
        } else {
            [a, b, c, d, kind, 0]
        }
    }

    /// Notes a datagram, and gives `take` the segments of those that it lets us rebuild.
    pub(super) fn decode(&mut self, datagram: &[u8], take: impl FnMut(&[u8])) -> Option<()> {
        let (&[a, b, c, d, kind @ (DATA | PARITY), last], shard) = datagram.split_first_chunk()? else {
            return None;
        };
        let (start, place, data) = match self.setting {
            KcpFec::Fixed(data, parity) if last == 0 => {
                let number = u32::from_le_bytes([a, b, c, d]);
                let place = number % (u32::from(data) + u32::from(parity));
                (number - place, place as u8, data)
            }
            KcpFec::Auto if last >= GRADED => {
                let number = u16::from_le_bytes([a, b]);
                (self.is_graded, self.asked) = (true, (last - GRADED).min(GRADES.len() as u8 - 1));
                self.gauge.note(number);
                let ((data, parity), _) =
                    *GRADES.get(d as usize).filter(|((data, parity), _)| c < data + parity)?;
                (parity > 0).then_some((number.wrapping_sub(c.into()).into(), c, data))?
            }
            _ => return None,
        };
        self.is_mismatched |= (kind == DATA) != (place < data);
        (!self.is_mismatched).then(|| self.gather(start, (place, shard.into()), data, take))
    }

    fn gather(&mut self, start: u32, shard: Shard, data: u8, take: impl FnMut(&[u8])) {
        let shards = match self.groups.iter().position(|group| group.start == start) {
            Some(found) => &mut self.groups[found].shards,
            None => {
                self.groups.truncate(GROUPS - 1);
                self.groups.push_front(Group { start, shards: vec![shard.clone()] });
                &mut self.groups[0].shards
            }
        };
        if !shards.is_empty() && shards.iter().all(|(place, _)| *place != shard.0) {
            shards.push(shard);
        }
        if shards.len() >= usize::from(data) {
            let known = std::mem::take(shards);
            let lost = (0..data).filter(|place| known.iter().all(|(known, _)| known != place));
            let rebuilt = Vec::from_iter(lost.map(|place| interpolate(&known, place)));
            rebuilt.iter().filter_map(|shard| segments_of(shard)).for_each(take);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parity_is_that_of_kcp_go() {
        let data = Vec::from_iter((0..).zip([[0, 1], [4, 5], [2, 3], [6, 7], [8, 9]].map(Vec::from)));
        assert_eq!(
            [5, 6, 7, 8, 9].map(|at| interpolate(&data, at)),
            [[12, 13], [10, 11], [14, 15], [90, 91], [94, 95]]
        );
    }

    /// Sends 2,000 datagrams, with an answer to each. Returns how many went on the wire for each, and the share that was missed.
    fn carry([from, to]: &mut [Fec; 2], loss: f32, random: &mut fastrand::Rng) -> (f32, f32) {
        let (mut wire, mut got) = (0, std::collections::BTreeSet::new());
        let payload = |number: u16| number.to_le_bytes().repeat(1 + usize::from(number) % 40);
        for number in 0..2000 {
            from.encode(&payload(number), |head, shard| {
                let datagram = [head, shard].concat();
                wire += 1;
                if random.f32() >= loss {
                    got.extend(segments(&datagram).filter(|it| !it.is_empty()).map(Vec::from));
                    to.decode(&datagram, |rebuilt| _ = got.insert(rebuilt.into()));
                }
            });
            to.encode(b"answer", |head, shard| _ = from.decode(&[head, shard].concat(), |_| {}));
        }
        assert!(got.iter().all(|it| *it == payload(u16::from_le_bytes([it[0], it[1]]))));
        (wire as f32 / 2000.0, 1.0 - got.len() as f32 / 2000.0)
    }

    #[test]
    fn fixed_parity_rebuilds_across_the_wrap_and_other_counts_rebuild_nothing_wrong() {
        let random = &mut fastrand::Rng::with_seed(1);
        let pair = |data, parity| {
            [Fec::new(KcpFec::Fixed(10, 3), true), Fec::new(KcpFec::Fixed(data, parity), false)]
        };
        let mut same = pair(10, 3);
        same[0].number = u32::MAX / 13 * 13 - 130;
        assert!(matches!(carry(&mut same, 0.05, random), (1.3, ..0.002)) && same[0].number == 2600 - 130);
        assert!(matches!(carry(&mut pair(4, 2), 0.05, random), (1.3, 0.03..0.07)));
    }

    #[test]
    fn grades_follow_the_loss_up_and_down() {
        let (mut ends, random) =
            ([true, false].map(|it| Fec::new(KcpFec::Auto, it)), &mut fastrand::Rng::with_seed(1));
        for (loss, cost) in
            [(0.0, 1.0), (0.015, 1.125), (0.05, 1.33), (0.13, 1.67), (0.35, 2.0), (0.05, 1.33), (0.0, 1.0)]
        {
            carry(&mut ends, loss, random);
            let (wire, missed) = carry(&mut ends, loss, random);
            assert!((wire - cost).abs() < 0.12 && missed <= loss / 2.0, "{loss}: {wire}, {missed}");
        }
    }
}
