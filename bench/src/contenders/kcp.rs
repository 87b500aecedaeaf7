use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

use tickwire::wire::Time;

use super::{End, Pair, Sink};

/// The datagrams that KCP has written, end to end, and where each ends.
#[derive(Clone, Default)]
struct Output(Rc<RefCell<(Vec<u8>, Vec<usize>)>>);

impl Write for Output {
    fn write(&mut self, datagram: &[u8]) -> io::Result<usize> {
        let (bytes, ends) = &mut *self.0.borrow_mut();
        bytes.extend_from_slice(datagram);
        ends.push(bytes.len());
        Ok(datagram.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Kcp {
    kcp: kcp::Kcp<Output>,
    output: Output,
    message: Vec<u8>,
}

/// No delay, no congestion window, windows of 256 and a least RTO of 10 ms. `resend` is how many
/// later acks make it send a segment again.
pub fn pair(resend: i32) -> Pair {
    [(); 2].map(|()| end(resend))
}

pub fn end(resend: i32) -> Box<dyn End> {
    let output = Output::default();
    let mut kcp = kcp::Kcp::new(1, output.clone());
    kcp.set_nodelay(true, 10, resend, true);
    kcp.set_wndsize(256, 256);
    kcp.set_rx_minrto(10);
    kcp.update(0).unwrap();
    Box::new(Kcp { kcp, output, message: vec![0; 2048] })
}

impl End for Kcp {
    fn send(&mut self, _: Time, message: &[u8]) -> bool {
        self.kcp.send(message).is_ok()
    }

    fn input(&mut self, _: Time, _: Time, datagram: &mut [u8]) {
        // An ack is taken in before `update` can decide on a resend, at the price of a clock one step old.
        self.kcp.input(datagram).unwrap();
    }

    fn receive(&mut self, _: Time, messages: Sink<'_>) {
        while let Ok(len) = self.kcp.recv(&mut self.message) {
            messages(&self.message[..len]);
        }
    }

    fn flush(&mut self, now: Time, datagrams: Sink<'_>) {
        self.kcp.update((now.as_micros() / 1000) as u32).unwrap();
        self.kcp.flush().unwrap();
        let (bytes, ends) = &mut *self.output.0.borrow_mut();
        ends.drain(..).fold(0, |start, end| {
            datagrams(&bytes[start..end]);
            end
        });
        bytes.clear();
    }
}
