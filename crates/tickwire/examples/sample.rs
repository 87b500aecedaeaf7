//! Writes `samples/chase.csv` to standard output: ten seconds at 30 Hz of six players after a ball,
//! with pick-ups that come and go.

use std::error::Error;

use tickwire::snapshot::recording::RecordingWriter;
use tickwire::wire::{Column, Columns, EntityId, Precision, Tick};

/// Positions are centimetres from the middle of a square pitch.
const EDGE: i32 = 2000;

#[derive(Clone, Copy)]
struct Body {
    place: [i32; 2],
    speed: [i32; 2],
}

impl Body {
    fn advance(&mut self) {
        for (place, speed) in self.place.iter_mut().zip(&mut self.speed) {
            if (*place + *speed).abs() > EDGE {
                *speed = -*speed;
            }
            *place += *speed;
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let centimetres = Precision::new(1, 2)?;
    let metres = |name| Column::new(name, -EDGE..=EDGE).with_precision(centimetres);
    let schema =
        Columns::new([Column::new("kind", 0..=2), metres("x"), metres("y"), Column::new("score", 0..=99)])?;
    let mut out = RecordingWriter::new(std::io::stdout().lock(), &schema)?;

    let mut ball = Body { place: [0, 0], speed: [31, 17] };
    let mut players =
        [0, 1, 2, 3, 4, 5].map(|n| (Body { place: [n * 600 - 1500, n % 2 * 2400 - 1200], speed: [0, 0] }, 0));
    for tick in 0..300 {
        let mut row =
            |id, kind, [x, y]: [i32; 2], score| out.row(Tick(tick), EntityId(id), &[kind, x, y, score]);
        ball.advance();
        row(0, 0, ball.place, 0)?;
        for ((body, score), id) in players.iter_mut().zip(1..) {
            let gap = [0, 1].map(|axis| ball.place[axis] - body.place[axis]);
            body.speed = [0, 1].map(|axis| (body.speed[axis] + gap[axis].signum()).clamp(-16 - id, 16 + id));
            body.advance();
            if gap.iter().all(|gap| gap.abs() < 60) {
                (ball.speed, *score) = ([body.speed[1] * 2 + 9, 7 - body.speed[0] * 2], *score + 1);
            }
            row(id as u32, 1, body.place, *score)?;
        }
        for pickup in (0..4).filter(|pickup| !(tick / 40 + *pickup as u64).is_multiple_of(3)) {
            row(10 + pickup as u32, 2, [pickup % 2 * 2000 - 1000, pickup / 2 * 2000 - 1000], 0)?;
        }
    }
    out.finish().map(drop).map_err(Into::into)
}
