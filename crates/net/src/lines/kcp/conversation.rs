//! One KCP line: messages, on segments, on FEC.

use std::sync::Arc;

use tickwire_wire::Time;

use super::arq::Arq;
use super::fec::{self, Fec};
use super::seal::Port;
use super::segment::HEADER_LEN;
use crate::Ending;
use crate::address::Route;
use crate::lines::frames::Frames;
use crate::lines::way::{Setup, Take, Turn, Way};

pub(super) struct Conversation {
    pub(super) route: Route,
    pub(super) arq: Arq,
    fec: Fec,
    port: Arc<Port>,
    setup: Arc<Setup>,
    /// For stream mode.
    frames: Frames,
    /// The first fragments of a message.
    partial: Vec<u8>,
    datagram: Vec<u8>,
}

impl Conversation {
    pub(super) fn new(
        route: Route,
        number: u32,
        is_dialled: bool,
        port: &Arc<Port>,
        setup: &Arc<Setup>,
    ) -> Self {
        let (arq, fec, frames) = (Arq::new(number), Fec::new(setup.kcp.fec, is_dialled), Frames::new(setup));
        Self {
            route,
            arq,
            fec,
            port: port.clone(),
            setup: setup.clone(),
            frames,
            partial: Vec::new(),
            datagram: Vec::new(),
        }
    }

    pub(super) fn input(&mut self, datagram: &[u8], turn: &mut Turn) {
        self.arq.input(fec::segments(datagram).unwrap_or_default(), turn.now, &self.setup.kcp);
        self.fec.decode(datagram, |segments| {
            turn.stats.rebuilt += 1;
            self.arq.input(segments, turn.now, &self.setup.kcp);
        });
    }
}

impl Way for Conversation {
    fn receive(&mut self, _: &mut Turn, take: Take<'_>) -> Result<(), Ending> {
        while let Some((mut data, following)) = self.arq.poll() {
            if self.setup.kcp.stream {
                self.frames.read(&mut data, |message| take(None, message))?;
            } else if self.partial.len() + data.len() > self.setup.max_len {
                return Err(Ending::Oversized);
            } else if following == 0 && self.partial.is_empty() {
                take(None, &mut data);
            } else {
                self.partial.append(&mut data);
                if following == 0 {
                    take(None, &mut std::mem::take(&mut self.partial));
                }
            }
        }
        Ok(())
    }

    fn queue(&mut self, message: &[u8], most: usize) -> bool {
        match most.checked_sub(self.arq.backlog) {
            None => false,
            Some(room) if self.setup.kcp.stream => self.frames.queue(message, room),
            Some(_) => {
                self.arq.queue(message, &self.setup.kcp);
                true
            }
        }
    }

    fn flush(&mut self, turn: &mut Turn, is_closing: bool) -> Result<Time, Ending> {
        let (options, now) = (&self.setup.kcp, turn.now);
        if !self.frames.backlog.is_empty() {
            self.arq.queue(&self.frames.backlog, options);
            self.frames.sent(self.frames.backlog.len());
        }
        let mut send = |datagram: &mut Vec<u8>| {
            self.fec.encode(datagram, |head, body| self.port.send(self.route, head, body, turn));
            datagram.clear();
        };
        let is_done = is_closing && self.arq.backlog == 0;
        // The last acks do not wait.
        let due = self.arq.flush(if is_done { now + options.interval } else { now }, options, |segment| {
            if self.datagram.len() + HEADER_LEN + segment.data.len() > options.room() {
                send(&mut self.datagram);
            }
            segment.write(&mut self.datagram);
        });
        if !self.datagram.is_empty() {
            send(&mut self.datagram);
        }
        if is_done { Err(Ending::Ended) } else { due }
    }
}
