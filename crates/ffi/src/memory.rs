//! The caller's memory. The library keeps no pointer past a call, and hands out none to its own.

use std::fmt::Display;
use std::str::FromStr;

use crate::status::{Outcome, TW_ERROR_NULL, TW_ERROR_SHORT_BUFFER, TW_ERROR_VERSION, fault, invalid};

/// No struct will grow to this.
const MAX_STRUCT_LEN: usize = 4096;

/// Bytes, or UTF-8 with no 0 at its end, that a call reads. `data` may be null if `len` is 0.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwBytes {
    data: *const u8,
    len: usize,
}

/// Room that a call fills, and whose `len` it sets. If there is a byte to spare, a 0 follows.
#[repr(C)]
#[derive(Debug)]
pub struct TwBuffer {
    data: *mut u8,
    capacity: usize,
    len: usize,
}

pub(crate) fn needed<T>(pointer: Option<T>, name: &str) -> Outcome<T> {
    pointer.ok_or_else(|| fault(TW_ERROR_NULL, format_args!("`{name}` is null")))
}

impl TwBytes {
    pub(crate) fn get(&self, name: &str) -> Outcome<&[u8]> {
        match self.len {
            0 => Ok(&[]),
            len if len > isize::MAX as usize => Err(invalid(format_args!("`{name}` has a negative length"))),
            // SAFETY: only a foreign caller makes one, who promises that it points to so many bytes during the call.
            len => needed(
                (!self.data.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.data, len) }),
                name,
            ),
        }
    }

    pub(crate) fn text(&self, name: &str) -> Outcome<&str> {
        str::from_utf8(self.get(name)?).map_err(|error| invalid(format_args!("`{name}`: {error}")))
    }

    /// An empty text is none.
    pub(crate) fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Outcome<Option<T>> {
        let text = Some(self.text(name)?).filter(|text| !text.is_empty());
        text.map(str::parse).transpose().map_err(|error| invalid(format_args!("`{name}`: {error}")))
    }
}

impl TwBuffer {
    pub(crate) fn fill(&mut self, bytes: &[u8]) -> Outcome {
        self.len = bytes.len();
        if self.len > self.capacity {
            let cause =
                format_args!("the buffer has room for {} bytes, and {} are needed", self.capacity, self.len);
            return Err(fault(TW_ERROR_SHORT_BUFFER, cause));
        } else if self.capacity > 0 {
            needed((!self.data.is_null()).then_some(()), "the buffer's data")?;
            // SAFETY: only a foreign caller makes one, who promises room for `capacity` bytes. The two may overlap.
            unsafe {
                self.data.copy_from(bytes.as_ptr(), self.len);
                self.data.add(self.len).write_bytes(0, usize::from(self.len < self.capacity));
            }
        }
        Ok(())
    }

    pub(crate) fn fill_with<T: Plain>(&mut self, items: impl IntoIterator<Item = T>) -> Outcome {
        self.fill(bytes_of(&Vec::from_iter(items)))
    }

    /// Its first `len` bytes.
    pub(crate) const fn filled(&self) -> TwBytes {
        TwBytes { data: self.data, len: self.len }
    }
}

/// A type with no padding, of which any bits are a value.
///
/// # Safety
/// It is made of integers, floats and `TwBytes` alone, and has no gaps.
pub(crate) unsafe trait Plain: Copy {}

/// A `Plain` struct whose first field is its size, as a `u32`.
pub(crate) trait Growing: Plain {}

macro_rules! plain {
    ($($ty:ty),*) => {$(
        // SAFETY: each is a number or a `repr(C)` struct of numbers, and the header's test fails on padding.
        unsafe impl $crate::memory::Plain for $ty {}
    )*};
}

macro_rules! growing {
    ($($ty:ty),*) => {$(
        $crate::memory::plain!($ty);
        impl $crate::memory::Growing for $ty {}
    )*};
}

pub(crate) use {growing, plain};

plain!(i32, u64, f64);

pub(crate) const fn bytes_of<T: Plain>(items: &[T]) -> &[u8] {
    // SAFETY: a plain type has no byte that is not set.
    unsafe { std::slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) }
}

/// A struct of the caller's, which may be from an older or a newer header.
pub(crate) struct Foreign<T> {
    start: *mut T,
    len: usize,
}

impl<T: Growing> Foreign<T> {
    /// # Safety
    /// `pointer` is null, or points to as many bytes as its first four say. To write, they must be writable.
    pub(crate) unsafe fn at(pointer: *const T, name: &str) -> Outcome<Self> {
        // SAFETY: the caller's promise.
        let len =
            needed((!pointer.is_null()).then(|| unsafe { pointer.cast::<u32>().read_unaligned() }), name)?;
        match len as usize {
            len @ 8..=MAX_STRUCT_LEN if len % 4 == 0 => Ok(Self { start: pointer.cast_mut(), len }),
            _ => Err(fault(
                TW_ERROR_VERSION,
                format_args!("the size of `{name}` is {len}; set it with TW_INIT"),
            )),
        }
    }

    /// What an older header lacks is 0, and what a newer one has added must be.
    pub(crate) fn read(&self) -> Outcome<T> {
        // SAFETY: `at` was promised so many bytes, and any bits are a value of a plain type.
        let (bytes, value) = unsafe {
            let (bytes, mut value) =
                (std::slice::from_raw_parts(self.start.cast::<u8>(), self.len), std::mem::zeroed::<T>());
            (&raw mut value).cast::<u8>().copy_from(bytes.as_ptr(), self.len.min(size_of::<T>()));
            (bytes, value)
        };
        match bytes.iter().skip(size_of::<T>()).all(|byte| *byte == 0) {
            true => Ok(value),
            false => Err(fault(
                TW_ERROR_VERSION,
                "a field is set that this version of the tickwire library does not have",
            )),
        }
    }

    /// Its size stays, and so do the fields that this library does not have.
    pub(crate) fn write(&self, value: T) {
        let bytes = &bytes_of(std::slice::from_ref(&value))[4..self.len.min(size_of::<T>())];
        // SAFETY: `at` was promised so many writable bytes.
        unsafe { self.start.cast::<u8>().add(4).copy_from(bytes.as_ptr(), bytes.len()) }
    }
}

/// The [`Foreign`] behind a parameter of an `unsafe extern` function.
macro_rules! foreign {
    ($pointer:ident) => {
        // SAFETY: the header asks the caller for null, or a struct of the size that it says.
        unsafe { $crate::memory::Foreign::at($pointer, stringify!($pointer)) }
    };
}

pub(crate) use foreign;
