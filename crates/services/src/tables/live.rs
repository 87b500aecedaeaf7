//! A server's tables, which follow their folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};
use tickwire_server::{App, Hub, Module};

use super::{Edition, Tables, files_in};
use crate::chores::{every, gently};

const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    folder: PathBuf,
    watch: bool,
}

impl Default for Section {
    fn default() -> Self {
        Self { folder: PathBuf::new(), watch: true }
    }
}

/// Each file's length and time.
type Stamp = Vec<(PathBuf, Option<(u64, SystemTime)>)>;

fn stamp(folder: &Path) -> Stamp {
    let look = |path: &PathBuf| path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok();
    files_in(folder).unwrap_or_default().iter().map(|path| (path.clone(), look(path))).collect()
}

struct State {
    edition: Arc<Edition>,
    /// Why the folder as it is now was refused.
    mistakes: Vec<String>,
}

struct Loader {
    tried: Stamp,
    seen: Stamp,
    /// They are dropped here, and not by the last room that has them, whose tick would wait for it.
    retired: Vec<Arc<Edition>>,
}

struct Shared {
    hub: Hub,
    tables: Tables,
    section: Section,
    state: Mutex<State>,
    loader: Mutex<Loader>,
}

impl Shared {
    fn load(&self, loader: &mut Loader) -> Result<String, Failure> {
        let before = stamp(&self.section.folder);
        let loaded = gently(|| self.tables.load(&self.section.folder));
        if stamp(&self.section.folder) != before {
            return Err(Failure::new(Code::CONFLICT, "the files have changed while they were read"));
        }
        loader.tried = before;
        self.hub.count("table_reloads", if loaded.is_ok() { "taken" } else { "refused" }, 1);
        let edition = loaded.map_err(|mistakes| {
            tracing::error!(
                first = mistakes.0[0],
                count = mistakes.0.len(),
                "the tables have mistakes, so the old ones stay"
            );
            self.state.lock().mistakes.clone_from(&mistakes.0);
            Failure::new(Code::MALFORMED, mistakes)
        })?;
        let version = edition.version.clone();
        let old = std::mem::replace(
            &mut *self.state.lock(),
            State { edition: edition.into(), mistakes: Vec::new() },
        );
        loader.retired.push(old.edition);
        tracing::info!(version, "the tables are new");
        Ok(version)
    }

    /// Files are read only once they have stood still from one look to the next, so that a copy of several is not taken half way.
    fn look(&self) {
        let (mut loader, now) = (self.loader.lock(), stamp(&self.section.folder));
        let unused = Vec::from_iter(loader.retired.extract_if(.., |edition| Arc::strong_count(edition) == 1));
        (!unused.is_empty()).then(|| gently(|| drop(unused)));
        if std::mem::replace(&mut loader.seen, now.clone()) == now
            && loader.tried != now
            && self.section.watch
        {
            _ = self.load(&mut loader);
        }
    }
}

impl Module for Tables {
    fn add_to(self, app: App) -> App {
        app.section("tables", |_: Section| Ok(())).on_start(move |hub| {
            let section: Section = hub.settings().section("tables")?;
            match section.folder.as_os_str().is_empty() {
                true if self.0.is_empty() => return Ok(()),
                true => {
                    return Err("the server has tables, and so needs tables.folder in its settings".into());
                }
                false => {}
            }
            let (tried, edition) = (stamp(&section.folder), self.load(&section.folder)?.into());
            let (state, loader) = (
                State { edition, mistakes: Vec::new() }.into(),
                Loader { seen: tried.clone(), tried, retired: Vec::new() }.into(),
            );
            let shared = hub.keep(Shared { hub: hub.clone(), tables: self.clone(), section, state, loader });
            every(hub, LOOK_EVERY, "looking at the tables", move || {
                let shared = shared.clone();
                async move { shared.hub.clone().work(move || shared.look()).await }
            });
            Ok(())
        })
    }
}

fn shared(hub: &Hub) -> Result<Arc<Shared>, Failure> {
    hub.kept().ok_or_else(|| {
        Failure::new(
            Code::NOT_FOUND,
            "the server has no tables; it needs the module, and tables.folder in its settings",
        )
    })
}

/// The newest edition that had no mistake.
pub fn current(hub: &Hub) -> Result<Arc<Edition>, Failure> {
    status(hub).map(|(edition, _)| edition)
}

/// With the mistakes for which a later one was refused.
pub(crate) fn status(hub: &Hub) -> Result<(Arc<Edition>, Vec<String>), Failure> {
    let shared = shared(hub)?;
    let state = shared.state.lock();
    Ok((state.edition.clone(), state.mistakes.clone()))
}

/// Returns the new version.
pub(crate) async fn reload(hub: &Hub) -> Result<String, Failure> {
    let shared = shared(hub)?;
    hub.work(move || shared.load(&mut shared.loader.lock())).await?
}
