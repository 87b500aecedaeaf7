//! How a call has gone.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The version of the ABI. It goes up when something is added, and a library serves every earlier one.
pub const TW_VERSION: u32 = 1;

/// `TW_OK`, `TW_NONE`, or an error, which is under 0 and has its cause in `tw_error`.
pub type TwStatus = i32;

/// It is done.
pub const TW_OK: i32 = 0;
/// There is nothing, or nothing yet. It is no error.
pub const TW_NONE: i32 = 1;
/// A pointer that is needed is null.
pub const TW_ERROR_NULL: i32 = -1;
/// A buffer is too short. Its `len` says what is needed, and nothing is lost: call again.
pub const TW_ERROR_SHORT_BUFFER: i32 = -2;
/// The handle has been closed, or was never open.
pub const TW_ERROR_STALE_HANDLE: i32 = -3;
/// The handle is of another kind.
pub const TW_ERROR_WRONG_HANDLE: i32 = -4;
/// The library is older than the header, or a struct's `size` is not set.
pub const TW_ERROR_VERSION: i32 = -5;
/// An argument cannot be used.
pub const TW_ERROR_INVALID: i32 = -6;
/// A queue or a table is full. Try again later.
pub const TW_ERROR_FULL: i32 = -7;
/// That cannot be done now, as before a login or outside a room.
pub const TW_ERROR_NOT_NOW: i32 = -8;
/// The system or the network has failed.
pub const TW_ERROR_SYSTEM: i32 = -9;
/// The server has refused.
pub const TW_ERROR_REFUSED: i32 = -10;
/// The library has a bug. Close the handle, which can do no more.
pub const TW_ERROR_PANIC: i32 = -11;

#[derive(Clone, Debug)]
pub(crate) struct Fault(pub(crate) TwStatus, pub(crate) String);

pub(crate) type Outcome<T = ()> = Result<T, Fault>;

#[cold]
pub(crate) fn fault(status: TwStatus, cause: impl Display) -> Fault {
    Fault(status, cause.to_string())
}

pub(crate) fn invalid(cause: impl Display) -> Fault {
    fault(TW_ERROR_INVALID, cause)
}

thread_local!(static CAUSE: RefCell<CString> = RefCell::default());

/// Runs a function that may find nothing. No panic gets past it.
pub(crate) fn find(work: impl FnOnce() -> Outcome<Option<()>>) -> TwStatus {
    let mut work = Some(work);
    guard(&mut || work.take().map_or(Ok(None), |work| work()))
}

pub(crate) fn run(work: impl FnOnce() -> Outcome) -> TwStatus {
    find(|| work().map(Some))
}

/// There is one copy of it for all functions.
#[inline(never)]
fn guard(work: &mut dyn FnMut() -> Outcome<Option<()>>) -> TwStatus {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(found)) => found.map_or(TW_NONE, |()| TW_OK),
        Ok(Err(fault)) => remember(fault),
        Err(panic) => {
            let words =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            remember(fault(
                TW_ERROR_PANIC,
                format_args!("tickwire has a bug: {}", words.unwrap_or("a panic")),
            ))
        }
    }
}

#[cold]
fn remember(Fault(status, cause): Fault) -> TwStatus {
    // A finalizer may call while its thread is ending.
    _ = CAUSE.try_with(|last| last.replace(CString::new(cause.replace('\0', "\\0")).unwrap_or_default()));
    status
}

/// The cause of this thread's last error, in UTF-8. It lasts until the next.
#[unsafe(no_mangle)]
pub extern "C" fn tw_error() -> *const c_char {
    CAUSE.try_with(|cause| cause.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Fails unless this library serves the header that the program was built with. Call it first, with `TW_VERSION`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_check_version(version: u32) -> TwStatus {
    run(|| match version {
        1..=TW_VERSION => Ok(()),
        _ => Err(fault(
            TW_ERROR_VERSION,
            format_args!(
                "the program needs version {version} of the tickwire library, and has loaded version {TW_VERSION}"
            ),
        )),
    })
}
