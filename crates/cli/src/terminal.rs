//! Progress, and Ctrl-C.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The longest that a command waits before it looks at [`interrupted`] again.
pub(crate) const GLANCE: Duration = Duration::from_millis(100);

/// Whether Ctrl-C or SIGTERM has come since the first call. A second one ends the process at once.
pub(crate) fn interrupted() -> bool {
    static HANDLER: Once = Once::new();
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    HANDLER.call_once(|| {
        // Without the handler a signal still ends the process, only less politely.
        _ = ctrlc::set_handler(|| {
            if INTERRUPTED.swap(true, Ordering::Relaxed) {
                std::process::exit(130);
            }
        });
    });
    INTERRUPTED.load(Ordering::Relaxed)
}

/// A bar, or a count if the total is not known. It is drawn only on a terminal.
pub(crate) fn progress(total: Option<u64>, unit: &'static str) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{bar:40} {pos}/{len} {msg}"),
        None => (ProgressBar::no_length(), "{spinner} {pos} {msg}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    bar.with_style(style).with_message(unit).with_finish(ProgressFinish::AndClear)
}

/// For work that cannot tell how far it is.
pub(crate) fn spinner(doing: &'static str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(doing).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(GLANCE);
    spinner
}
