//! HTTP/3's header fields (RFC 9204), with no dynamic table, which a peer may not use unless we offer it.

use httlib_huffman::DecoderSpeed;

/// A name and a value.
pub(super) type Field = (Vec<u8>, Vec<u8>);

/// The entries of the static table that we act on. The others read as empty.
const fn entry(index: usize) -> (&'static str, &'static str) {
    match index {
        15 => (":method", "CONNECT"),
        16..=21 => (":method", ""),
        25 => (":status", "200"),
        68 => (":status", "403"),
        24..=28 | 63..=71 => (":status", ""),
        90 => ("origin", ""),
        _ => ("", ""),
    }
}

/// A number that starts in the low `bits` of the next byte.
fn number(bytes: &mut &[u8], bits: u32) -> Option<usize> {
    let full = (1 << bits) - 1;
    let mut number = usize::from(*bytes.split_off_first()?) & full;
    if number < full {
        return Some(number);
    }
    for shift in [0, 7, 14] {
        let byte = *bytes.split_off_first()?;
        number += usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

/// Bytes behind such a length. The bit above it says that they are Huffman-coded.
fn text(bytes: &mut &[u8], bits: u32) -> Option<Vec<u8>> {
    let (is_coded, len) = (bytes.first()? >> bits & 1 == 1, number(bytes, bits)?);
    let (raw, mut text) = (bytes.split_off(..len)?, Vec::new());
    if !is_coded {
        return Some(raw.into());
    }
    httlib_huffman::decode(raw, &mut text, DecoderSpeed::FourBits).ok().map(|()| text)
}

pub(super) fn decode(block: &[u8]) -> Option<Vec<Field>> {
    let (bytes, mut fields) = (&mut block.strip_prefix(&[0])?, Vec::new());
    number(bytes, 7)?;
    while let Some(first) = bytes.first() {
        fields.push(match first >> 4 {
            0b1100.. => {
                let (name, value) = entry(number(bytes, 6)?);
                (name.into(), value.into())
            }
            0b0101 | 0b0111 => (entry(number(bytes, 4)?).0.into(), text(bytes, 7)?),
            0b0010 | 0b0011 => (text(bytes, 3)?, text(bytes, 7)?),
            _ => return None,
        });
    }
    Some(fields)
}

pub(super) fn encode(fields: &[(&str, &str)]) -> Vec<u8> {
    let mut block = vec![0, 0];
    for (flags, full, text) in fields.iter().flat_map(|(name, value)| [(0x20, 7, name), (0, 127, value)]) {
        block.push(flags | text.len().min(full) as u8);
        let mut rest = text.len().checked_sub(full);
        while let Some(number) = rest {
            rest = Some(number >> 7).filter(|rest| *rest > 0);
            block.push(number as u8 & 0x7f | u8::from(rest.is_some()) << 7);
        }
        block.extend(text.bytes());
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_a_field_is_read() {
        // By index; by the index of its name, with the Huffman code of RFC 7541 C.4.1; and as we write it.
        let coded = [0x8c, 0xf1, 0xe3, 0xc2, 0xe5, 0xf2, 0x3a, 0x6b, 0xa0, 0xab, 0x90, 0xf4, 0xff];
        let long = "x".repeat(300);
        let block =
            [&encode(&[(":protocol", &long), ("a", "")])[..], &[0xcf, 0x5f, 90 - 15], &coded].concat();
        let fields =
            [(":protocol", &*long), ("a", ""), (":method", "CONNECT"), ("origin", "www.example.com")];
        assert_eq!(decode(&block).unwrap(), fields.map(|(name, value)| (name.into(), value.into())));
        assert_eq!(decode(&[0, 0, 0x80]), None);
    }

    #[test]
    fn no_bytes_make_it_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let outcomes = (0..200_000).map(|_| {
            let len = random.u8(..12);
            let mut block = vec![0, 0, 0x51, 0x80 | len];
            block.extend((0..len + random.u8(..3)).map(|_| random.u8(..) | random.u8(..)));
            decode(&block).is_some()
        });
        assert!((1..200_000).contains(&outcomes.filter(|is_read| *is_read).count()));
    }
}
