//! The Rust side of `bindings/bench`: the time to encode, send, receive and decode a small message, over loopback on one thread.

use std::time::{Duration, Instant};

use tickwire::net::{Driver, Host, Options, generate_key};
use tickwire::transport::{Channel, Event, PeerId, Trust};
use tickwire::wire::{NEWEST, Wire};

/// The partner's.
#[derive(Wire)]
enum Thing {
    Rover {
        #[wire(range = -100..=100, precision = 1.0 / 64.0)]
        place: [f64; 2],
        colour: u8,
        is_honking: bool,
    },
    Clock(u16),
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn exchange(
    (client, peer): &mut (Host, PeerId),
    server: &mut Host,
    batch: u8,
    bytes: &mut Vec<u8>,
) -> Outcome {
    for place in 0..batch {
        bytes.clear();
        Thing::Rover { place: [place.into(), -1.5], colour: place, is_honking: false }
            .encode(NEWEST, bytes)?;
        client.send(*peer, Channel::Ordered(0), bytes)?;
    }
    client.flush();
    let mut heard = 0;
    while heard < batch {
        while let Some(event) = server.poll_event() {
            if let Event::Message { data, .. } = event {
                assert!(matches!(Thing::from_bytes(&data)?, Thing::Rover { colour, .. } if colour == heard));
                heard += 1;
            }
        }
        while client.poll_event().is_some() {}
    }
    Ok(())
}

fn main() -> Outcome {
    let (mut options, mut bytes) = (Options::default(), Vec::new());
    options.driver = Driver::Polled;
    let mut server = Host::server("127.0.0.1:0", generate_key(), options.clone())?;
    let mut client = Host::client(server.local_addr(), Trust::unpinned(), options)?;
    while client.0.poll_event().is_none() {
        server.poll_event();
    }
    for batch in [1, 32] {
        let mut best = Duration::MAX;
        for _ in 0..30 {
            let (start, mut count) = (Instant::now(), 0);
            while start.elapsed() < Duration::from_millis(50) {
                exchange(&mut client, &mut server, batch, &mut bytes)?;
                count += u32::from(batch);
            }
            best = best.min(start.elapsed() / count);
        }
        println!("{batch} a flush: {} ns", best.as_nanos());
    }
    Ok(())
}
