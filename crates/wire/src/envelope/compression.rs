use std::sync::Arc;

use super::{Huffman, UnpackError};
use crate::DecodeError;

const DAMAGED: UnpackError = UnpackError::Decode(DecodeError::Invalid("compressed body"));
/// By their codes in an envelope.
const NAMES: [&str; 6] = ["nothing", "deflate", "gzip", "snappy", "zstd", "a Huffman table"];

/// A way to compress each message on its own. A level outside a method's range is taken as the nearest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Compression {
    /// None.
    None,
    /// Deflate, at a level from 1 to 9.
    #[cfg(feature = "deflate")]
    Deflate(u32),
    /// The same with 18 more bytes, for peers that have only gzip.
    #[cfg(feature = "deflate")]
    Gzip(u32),
    /// Snappy's raw format.
    #[cfg(feature = "snappy")]
    Snappy,
    /// Zstandard, at a level from 1 to 19.
    #[cfg(feature = "zstd")]
    Zstd(u32),
    /// Only if [`Agreement::shares_table`](crate::Agreement::shares_table): a body has no checksum, so another table reads it as other bytes.
    Huffman(Arc<Huffman>),
}

impl Compression {
    /// What two sides call the method, whatever its level: `none`, `deflate`, `gzip`, `snappy`, `zstd`, or `huffman-` and its table's id.
    pub fn name(&self) -> String {
        match self {
            Self::None => "none".into(),
            Self::Huffman(table) => format!("huffman-{}", table.id()),
            #[allow(unreachable_patterns, reason = "the others are behind features")]
            _ => NAMES[usize::from(self.code())].into(),
        }
    }

    pub(super) const fn code(&self) -> u8 {
        match self {
            Self::None => 0,
            #[cfg(feature = "deflate")]
            Self::Deflate(_) => 1,
            #[cfg(feature = "deflate")]
            Self::Gzip(_) => 2,
            #[cfg(feature = "snappy")]
            Self::Snappy => 3,
            #[cfg(feature = "zstd")]
            Self::Zstd(_) => 4,
            Self::Huffman(_) => 5,
        }
    }

    /// Appends the compressed body, and returns whether it could.
    pub(super) fn compress(&self, body: &[u8], out: &mut Vec<u8>) -> bool {
        match self {
            Self::None => false,
            #[cfg(feature = "deflate")]
            Self::Deflate(level) => {
                append(flate2::bufread::DeflateEncoder::new(body, flate_level(*level)), out)
            }
            #[cfg(feature = "deflate")]
            Self::Gzip(level) => append(flate2::bufread::GzEncoder::new(body, flate_level(*level)), out),
            #[cfg(feature = "snappy")]
            Self::Snappy => {
                snap::raw::Encoder::new().compress_vec(body).map(|packed| out.extend(packed)).is_ok()
            }
            #[cfg(feature = "zstd")]
            Self::Zstd(level) => zstd::bulk::compress(body, (*level).clamp(1, 19) as i32)
                .map(|packed| out.extend(packed))
                .is_ok(),
            Self::Huffman(table) => {
                table.encode(body, out);
                true
            }
        }
    }

    /// It stops one byte past `max_len`, so memory follows the limit and never a size that is claimed.
    pub(super) fn expand(&self, code: u8, packed: &[u8], max_len: usize) -> Result<Vec<u8>, UnpackError> {
        #[cfg(feature = "deflate")]
        let mut rest = packed;
        #[cfg(feature = "deflate")]
        let whole = |body: Vec<u8>, rest: &[u8]| {
            (rest.is_empty() || body.len() > max_len).then_some(body).ok_or(DAMAGED)
        };
        match (code, self) {
            #[cfg(feature = "deflate")]
            (1, _) => whole(read_up_to(flate2::bufread::DeflateDecoder::new(&mut rest), max_len)?, rest),
            #[cfg(feature = "deflate")]
            (2, _) => whole(read_up_to(flate2::bufread::GzDecoder::new(&mut rest), max_len)?, rest),
            #[cfg(feature = "snappy")]
            (3, _) => match snap::raw::decompress_len(packed).map_err(|_| DAMAGED)? {
                len if len > max_len => Err(UnpackError::TooLarge(max_len)),
                // Its densest element makes 64 bytes from 3.
                len if len / 22 > packed.len() => Err(DAMAGED),
                _ => snap::raw::Decoder::new().decompress_vec(packed).map_err(|_| DAMAGED),
            },
            #[cfg(feature = "zstd")]
            (4, _) => {
                let mut decoder = zstd::Decoder::with_buffer(packed).map_err(|_| DAMAGED)?;
                // The window is allocated on the frame's word, so it is held to the limit too.
                let window_log = (max_len.max(1).ilog2() + 1).clamp(10, 27);
                decoder.window_log_max(window_log).map_err(|_| DAMAGED)?;
                match zstd::zstd_safe::get_frame_content_size(packed) {
                    Ok(Some(len)) if len > max_len as u64 => Err(UnpackError::TooLarge(max_len)),
                    _ => read_up_to(decoder, max_len),
                }
            }
            (5, Self::Huffman(table)) => table.decode(packed, max_len.saturating_add(1)).ok_or(DAMAGED),
            _ => Err(UnpackError::Unsupported(NAMES.get(usize::from(code)).unwrap_or(&"a later method"))),
        }
    }
}

#[cfg(feature = "deflate")]
fn flate_level(level: u32) -> flate2::Compression {
    flate2::Compression::new(level.clamp(1, 9))
}

#[cfg(feature = "deflate")]
fn append(mut packed: impl std::io::Read, out: &mut Vec<u8>) -> bool {
    packed.read_to_end(out).is_ok()
}

#[cfg(any(feature = "deflate", feature = "zstd"))]
fn read_up_to(reader: impl std::io::Read, max_len: usize) -> Result<Vec<u8>, UnpackError> {
    let mut body = Vec::new();
    std::io::Read::read_to_end(&mut reader.take((max_len as u64).saturating_add(1)), &mut body)
        .map_err(|_| DAMAGED)?;
    Ok(body)
}
