//! Ten bots play for a minute over a simulated 4G link, on virtual time.

use std::time::Duration;

use shooter::{Bot, Shooter};
use tickwire::authority::ServerOptions;
use tickwire::sync::{Outcome, Seat};
use tickwire::testing::TestAuthority;

fn main() {
    let mut room = TestAuthority::<Shooter>::new(shooter::header(10), ServerOptions::default(), 1);
    room.frames_per_second = 144;
    let players = Vec::from_iter((0..10).map(|seat| room.play(Seat(seat), "4g")));
    let (mut bots, mut hits) = (Vec::from_iter((0..10).map(Bot::new)), [[0; 2]; 10]);
    room.run(Duration::from_secs(60), |client| {
        let seat = client.seat().expect("every client plays");
        for effect in client.effects().iter().filter(|effect| effect.value.by == seat) {
            hits[seat.index()][0] += u32::from(effect.outcome == Outcome::Predicted);
            hits[seat.index()][1] += u32::from(effect.outcome == Outcome::Cancelled);
        }
        let controls = bots[seat.index()].play(seat, client.scene());
        client.set_input(&controls).expect("it is within its ranges");
    });
    println!("seat  hits  cancelled  missed inputs  bytes a tick");
    for (seat, (player, [shown, cancelled])) in players.iter().zip(hits).enumerate() {
        let stats = room.server.stats(player.id).expect("nobody has left");
        println!(
            "{seat:4}{shown:6}{cancelled:11}{:15}{:14}",
            stats.starved_inputs,
            stats.payload_bytes / stats.ticks
        );
    }
}
