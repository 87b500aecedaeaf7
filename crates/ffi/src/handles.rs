//! What is open. A handle is a number that is never given out again, so a stale one can only be an error.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::memory::needed;
use crate::status::*;

const MAX_OPEN: usize = 1 << 16;

/// Names something that is open, until `tw_close`. It is never 0. Any thread may use it, and calls on one handle take turns.
pub type TwHandle = u32;

pub(crate) type Object = Arc<dyn Any + Send + Sync>;

/// In order of handle, and with the last that was given out.
type Table = (VecDeque<(TwHandle, Object)>, TwHandle);

static OPEN: Mutex<Table> = Mutex::new((VecDeque::new(), 0));

fn table() -> MutexGuard<'static, Table> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn place_of(handle: TwHandle, (open, _): &Table) -> Outcome<usize> {
    open.binary_search_by_key(&handle, |(handle, _)| *handle).map_err(|_| stale(handle))
}

/// Makes something, if there is somewhere to put its handle.
pub(crate) fn open<T: Any + Send + Sync>(
    handle: Option<&mut TwHandle>,
    make: impl FnOnce() -> Outcome<T>,
) -> Outcome {
    let (handle, object) = (needed(handle, "handle")?, Arc::new(make()?));
    let (open, last) = &mut *table();
    let next = last.checked_add(1).filter(|_| open.len() < MAX_OPEN);
    *last = next.ok_or_else(|| fault(TW_ERROR_FULL, "65,536 handles are open, or four billion have been"))?;
    open.push_back((*last, object));
    *handle = *last;
    Ok(())
}

fn stale(handle: TwHandle) -> Fault {
    fault(TW_ERROR_STALE_HANDLE, format_args!("handle {handle} has been closed, or was never open"))
}

pub(crate) fn wrong(handle: TwHandle, wanted: &str) -> Fault {
    fault(TW_ERROR_WRONG_HANDLE, format_args!("handle {handle} is not {wanted}"))
}

pub(crate) fn object(handle: TwHandle) -> Outcome<Object> {
    let table = table();
    place_of(handle, &table).map(|place| table.0[place].1.clone())
}

pub(crate) fn lock<T>(object: &Mutex<T>) -> Outcome<MutexGuard<'_, T>> {
    object.lock().map_err(|_| fault(TW_ERROR_PANIC, "an earlier call on this handle has met a bug; close it"))
}

/// `wanted` names a `T` for people.
pub(crate) fn with<T: Any, R>(
    handle: TwHandle,
    wanted: &str,
    work: impl FnOnce(&mut T) -> Outcome<R>,
) -> Outcome<R> {
    work(&mut *lock(object(handle)?.downcast_ref::<Mutex<T>>().ok_or_else(|| wrong(handle, wanted))?)?)
}

/// Frees anything. A client or a host tells its peers once, and its thread and sockets are gone when this returns.
#[unsafe(no_mangle)]
pub extern "C" fn tw_close(handle: TwHandle) -> TwStatus {
    run(|| {
        let mut table = table();
        let object = place_of(handle, &table).map(|place| table.0.remove(place));
        // Its end may wait for a thread.
        drop(table);
        object.map(drop)
    })
}

/// Closes every handle, as when an editor reloads its scripts.
#[unsafe(no_mangle)]
pub extern "C" fn tw_close_all() -> TwStatus {
    run(|| {
        let all = std::mem::take(&mut table().0);
        drop(all);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All tests have one table.
    static TURN: Mutex<()> = Mutex::new(());

    #[test]
    fn the_last_handle_is_given_out_once() {
        let (_turn, mut handle) = (TURN.lock(), 0);
        let last = std::mem::replace(&mut table().1, 4_294_967_294);
        let mut open_and_close = || [run(|| open(Some(&mut handle), || Ok(()))), tw_close(handle)];
        let statuses = [open_and_close(), open_and_close()];
        table().1 = last;
        assert_eq!(statuses, [[TW_OK, TW_OK], [TW_ERROR_FULL, TW_ERROR_STALE_HANDLE]]);
    }

    #[test]
    fn a_panic_is_an_error_and_leaves_a_handle_that_can_only_be_closed() {
        let (_turn, mut handle) = (TURN.lock(), 0);
        open(Some(&mut handle), || Ok(Mutex::new(0_u8))).unwrap();
        assert_eq!(run(|| with(handle, "", |byte: &mut u8| panic!("byte {byte}"))), TW_ERROR_PANIC);
        // SAFETY: it is a C string that lasts until the next error.
        assert_eq!(unsafe { std::ffi::CStr::from_ptr(tw_error()) }, c"tickwire has a bug: byte 0");
        assert_eq!(run(|| with(handle, "", |_: &mut u8| Ok(()))), TW_ERROR_PANIC);
        assert_eq!([tw_close(handle), tw_close(handle)], [TW_OK, TW_ERROR_STALE_HANDLE]);
    }
}
