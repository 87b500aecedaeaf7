//! Writes `samples/fixed.txt`, by which other languages check their fixed point.

use tickwire::exact::{Fixed, Random, Vec2, Vec3};

/// Its name, how many numbers it takes, and what it makes of them.
type Operation = (&'static str, usize, fn(&[Fixed]) -> Vec<Fixed>);

fn space(numbers: &[Fixed]) -> Vec3 {
    Vec3::new(numbers[0], numbers[1], numbers[2])
}

const OPERATIONS: [Operation; 25] = [
    ("add", 2, |n| vec![n[0] + n[1]]),
    ("sub", 2, |n| vec![n[0] - n[1]]),
    ("mul", 2, |n| vec![n[0] * n[1]]),
    ("div", 2, |n| vec![n[0] / n[1]]),
    ("rem", 2, |n| vec![n[0] % n[1]]),
    ("mul_int", 2, |n| vec![n[0] * n[1].to_bits() as i32]),
    ("div_int", 2, |n| vec![n[0] / n[1].to_bits() as i32]),
    ("through_float", 1, |n| vec![Fixed::from_f64(n[0].to_f64() / 3.0)]),
    ("floor", 1, |n| vec![n[0].floor()]),
    ("ceil", 1, |n| vec![n[0].ceil()]),
    ("round", 1, |n| vec![n[0].round()]),
    ("sqrt", 1, |n| vec![n[0].sqrt()]),
    ("lerp", 3, |n| vec![n[0].lerp(n[1], n[2])]),
    ("sin", 1, |n| vec![n[0].sin()]),
    ("cos", 1, |n| vec![n[0].cos()]),
    ("tan", 1, |n| vec![n[0].tan()]),
    ("asin", 1, |n| vec![n[0].asin()]),
    ("acos", 1, |n| vec![n[0].acos()]),
    ("atan2", 2, |n| vec![n[0].atan2(n[1])]),
    ("rotated", 3, |n| <[_; 2]>::from(Vec2::new(n[0], n[1]).rotated(n[2])).into()),
    ("clamp_length", 3, |n| <[_; 2]>::from(Vec2::new(n[0], n[1]).clamp_length(n[2])).into()),
    ("length", 3, |n| vec![space(n).length()]),
    ("normalized", 3, |n| <[_; 3]>::from(space(n).normalized()).into()),
    ("dot", 6, |n| vec![space(n).dot(space(&n[3..]))]),
    ("cross", 6, |n| <[_; 3]>::from(space(n).cross(space(&n[3..]))).into()),
];

fn main() {
    println!(
        "# An operation, its arguments and its result, in steps of 2^-32. `cargo run --example vectors` writes it."
    );
    let (mut random, edges) =
        (Random::new(1), [Fixed::ZERO, Fixed::STEP, Fixed::HALF, Fixed::ONE, Fixed::PI, Fixed::MAX]);
    let text =
        |numbers: &[Fixed]| Vec::from_iter(numbers.iter().map(|it| it.to_bits().to_string())).join(" ");
    for (name, count, operation) in OPERATIONS {
        for row in 0..48 {
            let mut number = || match row {
                ..2 => Fixed::MAX * (1 - 2 * row),
                2..24 => edges[random.below(6) as usize] * (2 * random.range(0..=1) - 1),
                _ => Fixed::from_bits(random.next_u64().cast_signed() >> random.below(48)),
            };
            let numbers = Vec::from_iter((0..count).map(|_| number()));
            println!("{name} {} = {}", text(&numbers), text(&operation(&numbers)));
        }
    }
}
