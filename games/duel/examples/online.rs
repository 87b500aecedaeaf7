//! Two bots play ten seconds with rollback over real sockets, peer to peer. In two terminals:
//!
//!     cargo run -p tickwire-duel --features net --example online host 127.0.0.1:7777
//!     cargo run -p tickwire-duel --features net --example online join 127.0.0.1:7777
//!
//! Behind NATs, give both `p2p://RENDEZVOUS/NAME`, with the address of a `tickwire rendezvous`.

use std::time::{Duration, Instant};

use duel::{Bot, Duel};
use tickwire::net::{Host, Listing, Options, generate_key};
use tickwire::sync::{CHANNELS, Event, Game, Outcome, Pacing, Seat, Session};
use tickwire::transport::{self, PeerId, Reason, Repair, Trust};
use tickwire::wire::{Tick, Time};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut options = Options::default();
    options.transport.channel(CHANNELS[0]).repair = Repair::Off;
    let (mut net, session, seat) = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [role, address] if role == "host" => {
            let mut session = Session::host(duel::header(7), Seat(0), Pacing::ROLLBACK)?;
            session.relay().ok_or("a host has one")?.finish_at(Tick(599));
            let net = Host::server(address, generate_key(), options)?;
            while net.listings().contains(&Listing::Pending) {
                std::thread::sleep(Duration::from_millis(10));
            }
            if let Some(Listing::Failed(reason)) = net.listings().pop() {
                return Err(format!("at the rendezvous: {reason}").into());
            }
            println!("listening on {}", net.local_addr());
            (net, session, Seat(0))
        }
        [role, address] if role == "join" => {
            let (mut net, host) = Host::client(address, Trust::unpinned(), options)?;
            // Nothing can be sent before this.
            match net.wait_event(Duration::from_secs(60)) {
                Some(transport::Event::Connected { .. }) => {}
                other => return Err(format!("cannot connect: {other:?}").into()),
            }
            (net, Session::join(host, duel::build(), Pacing::ROLLBACK), Seat(1))
        }
        _ => return Err("give `host ADDRESS` or `join ADDRESS`".into()),
    };
    let (mut game, mut bot) = (Game::<Duel, PeerId>::new(session), Bot::new(seat.0.into()));
    let start = Instant::now();
    let clock = || Time::ZERO + start.elapsed();
    loop {
        while let Some(event) = net.poll_event() {
            match event {
                transport::Event::Connected { peer, .. } if seat == Seat(0) => {
                    game.session.add_peer(peer, Seat(1))?
                }
                transport::Event::Message { peer, data, .. } => {
                    game.session.handle_message(clock(), peer, &data)
                }
                transport::Event::Closed { .. } if game.session.is_finished() => return Ok(()),
                transport::Event::Closed { peer, .. } => game.session.remove_peer(peer),
                _ => {}
            }
        }
        if let Some(pad) = game.world().map(|duel| bot.play(duel, seat)) {
            game.set_input(&pad)?;
        }
        game.update(clock)?;
        while let Some(message) = game.session.poll_message() {
            net.with_endpoint(|endpoint| tickwire::deliver(endpoint, message));
        }
        net.flush();
        for effect in game.effects().iter().filter(|effect| effect.outcome == Outcome::Predicted) {
            println!("tick {}: {:?}", effect.tick, effect.value);
        }
        while let Some(event) = game.session.poll_event() {
            match event {
                Event::Closed(cause) => return Err(cause.to_string().into()),
                Event::Desync(desync) => println!("{desync}"),
                Event::Finished => {
                    println!("finished: {:?}", game.session.stats().checksum);
                    // The guest hangs up, since the host cannot tell when it has the last tick.
                    let peers: Vec<_> =
                        net.with_endpoint(|endpoint| endpoint.peers().filter(|_| seat == Seat(1)).collect());
                    for peer in peers {
                        net.carrier(peer).inspect(|carrier| println!("played over {carrier}"));
                        net.close(peer, Reason::Finished);
                    }
                }
                _ => {}
            }
        }
        std::thread::sleep(Duration::from_millis(4));
    }
}
