//! JavaScript has no memory that the module could read, so it borrows some.

use std::cell::RefCell;

thread_local!(static ROOM: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) });

/// Room for the arguments of calls, until this is called again.
#[unsafe(no_mangle)]
extern "C" fn tickwire_reserve(len: usize) -> *mut u64 {
    ROOM.with_borrow_mut(|room| {
        room.resize(len.div_ceil(8), 0);
        room.as_mut_ptr()
    })
}
