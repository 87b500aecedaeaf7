/// The square root, rounded down, of a number under 2^63. The float is only a first guess, and much quicker than `isqrt`.
#[inline]
pub(crate) fn root(square: i64) -> i64 {
    let guess = (square as f64).sqrt() as i64;
    guess - i64::from(guess * guess > square) + i64::from((guess + 1) * (guess + 1) <= square)
}
