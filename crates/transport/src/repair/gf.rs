//! Arithmetic in GF(256), modulo x^8 + x^4 + x^3 + x^2 + 1. It is public only for KCP's FEC, and no part of the API.

#![allow(unsafe_code, reason = "SIMD: a table look-up for 16 or 32 bytes at once")]

const fn slow_product(mut a: u8, mut b: u8) -> u8 {
    let mut product = 0;
    while b != 0 {
        product ^= a * (b & 1);
        (a, b) = (a << 1 ^ ((a >> 7) * 0x1d), b >> 1);
    }
    product
}

/// A factor's products with each low nibble, and with each high one. A byte's product is their sum.
type Nibbles = [[u8; 16]; 2];

static NIBBLES: [Nibbles; 256] = {
    let (mut table, mut entry) = ([[[0; 16]; 2]; 256], 0);
    while entry < 256 * 16 {
        let (factor, nibble) = (entry / 16, entry % 16);
        table[factor][0][nibble] = slow_product(factor as u8, nibble as u8);
        table[factor][1][nibble] = slow_product(factor as u8, (nibble as u8) << 4);
        entry += 1;
    }
    table
};

/// 2 generates the field, and its inverse is 0x8e, so their powers pair off.
static INVERSES: [u8; 256] = {
    let (mut table, mut power, mut inverse) = ([0; 256], 1, 1);
    while table[power as usize] == 0 {
        table[power as usize] = inverse;
        (power, inverse) = (slow_product(power, 2), slow_product(inverse, 0x8e));
    }
    table
};

/// `a` times `b`.
pub fn product(a: u8, b: u8) -> u8 {
    let [low, high] = &NIBBLES[usize::from(a)];
    low[usize::from(b & 15)] ^ high[usize::from(b >> 4)]
}

/// 1 over `value`.
pub fn inverse(value: u8) -> u8 {
    INVERSES[usize::from(value)]
}

/// Adds `factor` times `source` to the front of `target`, which must be at least as long.
pub fn add_scaled(target: &mut [u8], source: &[u8], factor: u8) {
    let (target, nibbles) = (&mut target[..source.len()], &NIBBLES[usize::from(factor)]);
    if factor == 1 {
        return target.iter_mut().zip(source).for_each(|(target, source)| *target ^= source);
    }
    let done = vectored(target, source, nibbles);
    scalar(&mut target[done..], &source[done..], nibbles);
}

fn scalar(target: &mut [u8], source: &[u8], [low, high]: &Nibbles) {
    for (target, source) in target.iter_mut().zip(source) {
        *target ^= low[usize::from(source & 15)] ^ high[usize::from(source >> 4)];
    }
}

/// Does as many whole vectors as this processor can, and returns their length.
#[allow(unused_variables, reason = "other processors have no vector path")]
fn vectored(target: &mut [u8], source: &[u8], nibbles: &Nibbles) -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2(target, source, nibbles) };
    }
    #[cfg(target_arch = "aarch64")]
    if std::arch::is_aarch64_feature_detected!("neon") {
        // SAFETY: the processor has NEON.
        return unsafe { neon(target, source, nibbles) };
    }
    0
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn avx2(target: &mut [u8], source: &[u8], [low, high]: &Nibbles) -> usize {
    use std::arch::x86_64::*;
    // SAFETY: each load and store is of one whole array of the vector's size, and none needs alignment.
    unsafe {
        let low = _mm256_broadcastsi128_si256(_mm_loadu_si128(low.as_ptr().cast()));
        let high = _mm256_broadcastsi128_si256(_mm_loadu_si128(high.as_ptr().cast()));
        let nibble = _mm256_set1_epi8(15);
        for (target, source) in target.as_chunks_mut::<32>().0.iter_mut().zip(source.as_chunks::<32>().0) {
            let bytes = _mm256_loadu_si256(source.as_ptr().cast());
            let of_low = _mm256_shuffle_epi8(low, _mm256_and_si256(bytes, nibble));
            let of_high = _mm256_shuffle_epi8(high, _mm256_and_si256(_mm256_srli_epi64::<4>(bytes), nibble));
            let sum = _mm256_xor_si256(
                _mm256_loadu_si256(target.as_ptr().cast()),
                _mm256_xor_si256(of_low, of_high),
            );
            _mm256_storeu_si256(target.as_mut_ptr().cast(), sum);
        }
    }
    source.len() / 32 * 32
}

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "neon")]
fn neon(target: &mut [u8], source: &[u8], [low, high]: &Nibbles) -> usize {
    use std::arch::aarch64::*;
    // SAFETY: each load and store is of one whole array of the vector's size, and none needs alignment.
    unsafe {
        let (low, high) = (vld1q_u8(low.as_ptr()), vld1q_u8(high.as_ptr()));
        for (target, source) in target.as_chunks_mut::<16>().0.iter_mut().zip(source.as_chunks::<16>().0) {
            let bytes = vld1q_u8(source.as_ptr());
            let product = veorq_u8(
                vqtbl1q_u8(low, vandq_u8(bytes, vdupq_n_u8(15))),
                vqtbl1q_u8(high, vshrq_n_u8::<4>(bytes)),
            );
            vst1q_u8(target.as_mut_ptr(), veorq_u8(vld1q_u8(target.as_ptr()), product));
        }
    }
    source.len() / 16 * 16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_field_is_the_usual_one() {
        assert_eq!((slow_product(0x80, 2), slow_product(3, 7)), (0x1d, 9));
        assert!((1..=255).all(|value| slow_product(value, inverse(value)) == 1));
    }

    #[test]
    fn the_vector_and_scalar_paths_agree_with_long_multiplication() {
        let source: Vec<u8> = (0..=255).chain(0..44).collect();
        for (factor, start) in (0..=255).flat_map(|factor| [0, 1, 13, 269, 300].map(|start| (factor, start)))
        {
            let source = &source[start..];
            let expected: Vec<u8> = source.iter().map(|byte| 0x5a ^ slow_product(*byte, factor)).collect();
            let (mut chosen, mut plain) = (vec![0x5a; source.len()], vec![0x5a; source.len()]);
            add_scaled(&mut chosen, source, factor);
            scalar(&mut plain, source, &NIBBLES[usize::from(factor)]);
            assert_eq!((&chosen, &plain), (&expected, &expected));
        }
    }

    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    #[test]
    fn the_vector_path_is_taken_where_there_is_one() {
        #[cfg(target_arch = "x86_64")]
        let expected = if is_x86_feature_detected!("avx2") { 64 } else { 0 };
        #[cfg(target_arch = "aarch64")]
        let expected = 64;
        assert_eq!(vectored(&mut [0; 70], &[1; 70], &NIBBLES[2]), expected);
    }
}
