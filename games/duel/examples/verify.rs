//! Checks a replay of the game, as a server would after a match: `cargo run -p tickwire-duel --example verify FILE`.

use tickwire::sync::Replay;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = std::fs::read(std::env::args_os().nth(1).ok_or("name a replay")?)?;
    let verified = Replay::read(&file).and_then(|replay| replay.verify::<duel::Duel>(&duel::build()));
    println!("{}", verified.map_err(|error| error.to_string())?.checksums);
    Ok(())
}
