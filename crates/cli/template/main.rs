//! Plays in a terminal: at the server that is named, or against a bot on one of its own.

use std::error::Error;
use std::io::{IsTerminal, stdin};
use std::process::ExitCode;
use std::time::Duration;
use std::{sync::mpsc, thread};

use game::player;
use game::rules::{Board, chase, picture};
use tickwire::client::{Proof, log_in};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Plays one match, and gives its result. `steer` is shown each frame, and says which way to run.
fn play(url: &str, mut steer: impl FnMut(&Board, u16) -> i8) -> Outcome<String> {
    let mut connection = log_in(url, &Proof::new_guest())?.connect()?;
    let mut player = player::new();
    loop {
        connection.update(&mut player)?;
        if let Some((board, seat)) = player::board(&mut player).zip(connection.client.seat()) {
            player.game.set_input(&steer(&board, seat))?;
        }
        if let Some(verdict) = player.verdict() {
            return Ok(verdict.result.clone().unwrap_or("none is agreed".into()));
        }
        thread::sleep(Duration::from_millis(16));
    }
}

fn play_by_keys(url: &str) -> Outcome<String> {
    // With nobody at the keys, a bot takes their place.
    if !stdin().is_terminal() {
        return play(url, chase);
    }
    let (press, presses) = mpsc::channel();
    thread::spawn(move || stdin().lines().try_for_each(|_| press.send(())));
    eprintln!("Looking for a rival. You are @, and Enter turns you round.");
    let mut way = 1;
    play(url, |board, seat| {
        eprint!("\r{}  as seat {seat} ", picture(board, seat));
        way = presses.try_iter().fold(way, |way, ()| -way);
        way
    })
}

fn play_alone() -> Outcome<String> {
    let server = game::server::app().start("listen = 0\nhttp = 0\nadmin = 0".parse()?)?;
    let url = format!("http://{}", server.http().ok_or("it has no HTTP")?);
    let bots_url = url.clone();
    thread::spawn(move || play(&bots_url, chase));
    play_by_keys(&url)
}

fn main() -> ExitCode {
    let url = std::env::args().nth(1);
    match url.map_or_else(play_alone, |url| play_by_keys(&url)) {
        Ok(result) => {
            println!("\nThe result: {result}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("\nerror: {error}");
            ExitCode::FAILURE
        }
    }
}
