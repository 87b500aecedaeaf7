//! The game, which knows nothing of the network.

use tickwire::exact::Random;
use tickwire::sync::{Build, Header, Inputs, Simulation};
use tickwire::wire::{DecodeError, Tick, TickRate, Wire};

const TRACK: i16 = 240;
const COINS_TO_WIN: u8 = 3;

/// Change the build's name with the rules, so that old clients are refused.
pub fn header(seed: u64) -> Header {
    Header::new(Build::new("coins 1", &[]), seed, TickRate::hertz(30), 2)
}

#[derive(Wire, Clone, Copy, Debug, Default)]
pub struct Piece {
    #[wire(range = 0..=TRACK, blend = linear)]
    pub x: i16,
    /// A runner's coins, or how often the coin has moved.
    #[wire(teleports)]
    pub count: u8,
}

/// A runner for each seat, and then the coin.
pub type Board = [Piece; 3];

#[derive(Wire, Clone, Debug)]
pub struct Coins {
    pub board: Board,
    /// When it was won, and by which seat.
    pub end: Option<(Tick, u16)>,
    random: Random,
}

impl Simulation for Coins {
    type Input = i8; // Which way a player runs.
    type Command = ();
    type Effect = ();

    fn start(header: &Header) -> Result<Self, DecodeError> {
        let board = [0, TRACK, TRACK / 2].map(|x| Piece { x, count: 0 });
        let (end, random) = (None, Random::new(header.seed));
        Ok(Self { board, end, random })
    }

    fn step(&mut self, tick: Tick, inputs: &Inputs<i8>, _: &mut Vec<()>) {
        let [runners @ .., coin] = &mut self.board;
        for (seat, way) in inputs.iter() {
            let runner = &mut runners[seat.index()];
            runner.x = (runner.x + 2 * i16::from(way.signum())).clamp(0, TRACK);
            // A client of an authoritative server predicts its run, and leaves the coin to the server.
            if runner.x.abs_diff(coin.x) <= 4 && self.end.is_none() && !inputs.is_predicting() {
                runner.count = runner.count.saturating_add(1);
                coin.count = coin.count.wrapping_add(1);
                coin.x = self.random.range(0..=TRACK.into()) as i16;
                self.end = (runner.count >= COINS_TO_WIN).then_some((tick, seat.0));
            }
        }
    }
}

/// The way that a bot runs.
pub fn chase(board: &Board, seat: u16) -> i8 {
    (board[2].x - board[usize::from(seat)].x).signum() as i8
}

/// One line of text, in which the player is `@`.
pub fn picture(board: &Board, seat: u16) -> String {
    let (own, rival) = (board[usize::from(seat)], board[usize::from(1 - seat)]);
    let mut track = ['.'; TRACK as usize / 4 + 1];
    for (piece, mark) in [(board[2], 'o'), (rival, 'R'), (own, '@')] {
        track[piece.x.clamp(0, TRACK) as usize / 4] = mark;
    }
    let track = String::from_iter(track);
    format!("{track}  {} to {}", own.count, rival.count)
}
