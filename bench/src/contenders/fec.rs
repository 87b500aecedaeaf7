//! A block code under another contender, as kcp-go has it: after each `data` datagrams come `parity`
//! more, each as long as the longest, and any `data` of them give back the block. The code is ideal:
//! the bytes are counted, and the receiver looks up what it could have computed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use tickwire::wire::Time;

use super::{End, Pair, Sink};

const HEADER_LEN: usize = 8;
const BLOCKS_KEPT: usize = 256;

#[derive(Default)]
struct Block {
    data: Vec<Vec<u8>>,
    /// A bit for each datagram that the receiver has.
    arrived: u32,
}

type Blocks = Rc<RefCell<BTreeMap<usize, Block>>>;

struct Fec {
    inner: Box<dyn End>,
    data: usize,
    parity: usize,
    next: usize,
    outgoing: Blocks,
    incoming: Blocks,
}

pub fn pair([a, b]: Pair, data: usize, parity: usize) -> Pair {
    let (forth, back) = (Blocks::default(), Blocks::default());
    let ends = [(a, forth.clone(), back.clone()), (b, back, forth)];
    ends.map(|(inner, outgoing, incoming)| {
        Box::new(Fec { inner, data, parity, next: 0, outgoing, incoming }) as _
    })
}

impl End for Fec {
    fn send(&mut self, now: Time, message: &[u8]) -> bool {
        self.inner.send(now, message)
    }

    fn input(&mut self, now: Time, arrival: Time, datagram: &mut [u8]) {
        let (header, body) = datagram.split_first_chunk_mut::<HEADER_LEN>().unwrap();
        let (number, shards) = (u64::from_le_bytes(*header) as usize, self.data + self.parity);
        if number % shards < self.data {
            self.inner.input(now, arrival, body);
        }
        let mut blocks = self.incoming.borrow_mut();
        let Some(block) = blocks.get_mut(&(number / shards)) else { return };
        block.arrived |= 1 << (number % shards);
        if block.arrived.count_ones() as usize == self.data {
            let missing =
                block.data.iter_mut().enumerate().filter(|(place, _)| block.arrived >> place & 1 == 0);
            missing.for_each(|(_, rebuilt)| self.inner.input(now, arrival, rebuilt));
        }
    }

    fn receive(&mut self, now: Time, messages: Sink<'_>) {
        self.inner.receive(now, messages);
    }

    fn flush(&mut self, now: Time, datagrams: Sink<'_>) {
        self.inner.flush(now, &mut |body| {
            let mut blocks = self.outgoing.borrow_mut();
            let block = blocks.entry(self.next / (self.data + self.parity)).or_default();
            let mut emit = |body: &[u8]| {
                datagrams(&[&(self.next as u64).to_le_bytes(), body].concat());
                self.next += 1;
            };
            emit(body);
            block.data.push(body.to_vec());
            if block.data.len() == self.data {
                let longest = block.data.iter().map(Vec::len).max().unwrap();
                (0..self.parity).for_each(|_| emit(&vec![0; longest]));
            }
            if blocks.len() > BLOCKS_KEPT {
                blocks.pop_first();
            }
        });
    }
}
