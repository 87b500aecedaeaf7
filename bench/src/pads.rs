//! Inputs for arena players that decode nothing.

use std::time::Duration;

use arena::{Arena, Bot, HEROES, Pad};
use tickwire::authority::{Client, ServerOptions};
use tickwire::sync::Seat;
use tickwire::testing::TestAuthority;
use tickwire::transport::PeerId;

/// What ten bots held in each tick of a minute's match.
pub fn record() -> Vec<Vec<Pad>> {
    let mut room = TestAuthority::<Arena>::new(arena::header(1), ServerOptions::default(), 1);
    (0..HEROES as u16).for_each(|seat| _ = room.play(Seat(seat), "4g"));
    let mut bots = Vec::from_iter((0..HEROES as u64).map(|seed| (Bot::new(seed), Vec::new())));
    room.run(Duration::from_secs(60), |client| {
        let seat = client.seat().expect("all play");
        let pad = play(client, &mut bots[seat.index()].0);
        bots[seat.index()].1.push(pad);
        _ = client.set_input(&pad);
    });
    bots.into_iter().map(|(_, pads)| pads.into_iter().step_by(2).collect()).collect()
}

pub fn play(client: &mut Client<Arena, PeerId>, bot: &mut Bot) -> Pad {
    let things = Vec::from_iter(client.scene().iter().map(|drawn| (drawn.id, drawn.entity)));
    bot.play(client.seat().unwrap_or_default(), &things)
}
