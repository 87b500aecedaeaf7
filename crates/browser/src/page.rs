//! What `host.js` does for the module. It never calls back within one of these.

#![allow(unsafe_code, reason = "these are the sockets of a page")]

use std::time::Duration;

#[link(wasm_import_module = "tickwire")]
unsafe extern "C" {
    /// In milliseconds, as is the next.
    safe fn now() -> f64;
    pub(crate) safe fn wake_in(span: f64);
    pub(crate) safe fn hang_up(line: u32);
    fn random(bytes: *mut u8, len: usize);
    fn dial(address: *const u8, len: usize, certificates: *const u8, certificates_len: usize) -> u32;
    fn send(line: u32, packet: *const u8, len: usize);
    /// Each of these fills up to so many bytes, and says how many: 0 if it has nothing.
    fn receive(line: u32, packet: *mut u8, capacity: usize) -> usize;
    fn failure(line: u32, text: *mut u8, capacity: usize) -> usize;
}

/// A moment on the page's clock, since the standard library has none here.
#[derive(Clone, Copy, Debug)]
pub struct Instant(f64);

impl Instant {
    /// This one.
    pub fn now() -> Self {
        Self(now())
    }

    /// The time since then.
    pub fn elapsed(&self) -> Duration {
        Duration::from_micros(((now() - self.0) * 1000.0) as u64)
    }
}

pub(crate) fn seed() -> [u8; 32] {
    let mut seed = [0; 32];
    // SAFETY: it writes so many bytes.
    unsafe { random(seed.as_mut_ptr(), seed.len()) };
    seed
}

/// A line connects when there is something to send, and again after it has failed.
pub(crate) fn open(address: &str, certificates: &str) -> u32 {
    // SAFETY: it only reads the two.
    unsafe { dial(address.as_ptr(), address.len(), certificates.as_ptr(), certificates.len()) }
}

pub(crate) fn write(line: u32, packet: &[u8]) {
    // SAFETY: it only reads the packet.
    unsafe { send(line, packet.as_ptr(), packet.len()) }
}

pub(crate) fn read(line: u32, buffer: &mut [u8]) -> Option<&mut [u8]> {
    // SAFETY: it writes at most so many bytes.
    let len = unsafe { receive(line, buffer.as_mut_ptr(), buffer.len()) };
    buffer.get_mut(..len).filter(|packet| !packet.is_empty())
}

/// Why a line has never opened.
pub(crate) fn cause(line: u32) -> Option<String> {
    let mut text = vec![0; 1024];
    // SAFETY: it writes at most so many bytes.
    let len = unsafe { failure(line, text.as_mut_ptr(), text.len()) };
    text.truncate(len);
    String::from_utf8(text).ok().filter(|text| !text.is_empty())
}

/// `host.js` calls this when a datagram has come, and when the time of `wake_in` has.
#[unsafe(no_mangle)]
extern "C" fn tickwire_wake() {
    crate::host::wake_all();
}
