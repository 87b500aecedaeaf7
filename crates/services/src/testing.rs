//! What the tests of limits share.

use futures_util::FutureExt;
use tickwire_client::{Code, Failure};
use tickwire_server::{App, Hub, Settings};

use crate::{Accounts, Payments, Storage};

/// Starts a server with these settings, in a folder with this name.
pub(crate) fn with_server(name: &str, text: &str, check: impl FnOnce(&Hub)) {
    let folder = std::env::temp_dir().join(format!("tickwire-{name}-{}", std::process::id()));
    let mut settings: Settings = format!("listen = 0\nshards = 1\n{text}").parse().unwrap();
    settings.data.clone_from(&folder);
    let server = App::new().with(Storage).with(Accounts).with(Payments::new()).start(settings).unwrap();
    check(server.hub());
    drop(server);
    _ = std::fs::remove_dir_all(folder);
}

/// How many calls are under way when one is refused as busy. None is polled twice, so each that has waited keeps its place.
pub(crate) fn places<F: Future<Output = Result<(), Failure>>>(call: impl Fn() -> F) -> usize {
    let mut waiting = Vec::new();
    for mut next in (0..100_000).map(|_| Box::pin(call())) {
        match (&mut next).now_or_never() {
            None => waiting.push(next),
            Some(Err(Failure { code: Code::BUSY, .. })) => break,
            Some(_) => {}
        }
    }
    waiting.len()
}
