//! A server's tables, which follow their folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};
use tickwire_server::{App, Hub, Module, Settings};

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
    section: Section,
    tried: Stamp,
    seen: Stamp,
    /// They are dropped here, and not by the last room that has them, whose tick would wait for it.
    retired: Vec<Arc<Edition>>,
}

struct Shared {
    hub: Hub,
    tables: Tables,
    state: Mutex<State>,
    loader: Mutex<Loader>,
}

impl Shared {
    fn load(&self, loader: &mut Loader) -> Result<String, Failure> {
        let before = stamp(&loader.section.folder);
        let loaded = gently(|| self.tables.load(&loader.section.folder));
        if stamp(&loader.section.folder) != before {
            return Err(Failure::new(Code::CONFLICT, "the files have changed while they were read"));
        }
        loader.tried = before;
        let edition = loaded.map_err(|mistakes| {
            tracing::error!(
                first = mistakes.0[0],
                count = mistakes.0.len(),
                "the tables have mistakes, so the old ones stay"
            );
            self.hub.count("table_reloads", "refused", 1);
            self.state.lock().mistakes.clone_from(&mistakes.0);
            Failure::new(Code::MALFORMED, mistakes)
        })?;
        Ok(self.take(loader, edition))
    }

    fn take(&self, loader: &mut Loader, edition: Edition) -> String {
        let version = edition.version.clone();
        let old = std::mem::replace(
            &mut *self.state.lock(),
            State { edition: edition.into(), mistakes: Vec::new() },
        );
        loader.retired.push(old.edition);
        self.hub.count("table_reloads", "taken", 1);
        tracing::info!(version, "the tables are new");
        version
    }

    /// Files are read only once they have stood still from one look to the next, so that a copy of several is not taken half way.
    fn look(&self) {
        let mut loader = self.loader.lock();
        let now = stamp(&loader.section.folder);
        let unused = Vec::from_iter(loader.retired.extract_if(.., |edition| Arc::strong_count(edition) == 1));
        (!unused.is_empty()).then(|| gently(|| drop(unused)));
        if std::mem::replace(&mut loader.seen, now.clone()) == now
            && loader.tried != now
            && loader.section.watch
        {
            _ = self.load(&mut loader);
        }
    }
}

impl Tables {
    /// Loads the folder that these settings name. What it returns makes that the server's.
    fn prepare(
        &self,
        hub: &Hub,
        settings: &Settings,
    ) -> Result<impl FnOnce() + use<>, Box<dyn std::error::Error + Send + Sync>> {
        let (section, tables, hub): (Section, _, _) =
            (settings.section("tables")?, self.clone(), hub.clone());
        let has_folder = !section.folder.as_os_str().is_empty();
        if !has_folder && !self.0.is_empty() {
            return Err("the server has tables, and so needs tables.folder in its settings, or tables in its cluster's".into());
        }
        let (tried, edition) =
            (stamp(&section.folder), has_folder.then(|| gently(|| self.load(&section.folder))).transpose()?);
        let mut loader = Loader { section, seen: tried.clone(), tried, retired: Vec::new() };
        Ok(move || match (edition, shared(&hub)) {
            (None, _) => {}
            (Some(edition), Ok(shared)) => {
                let mut old = shared.loader.lock();
                loader.retired = std::mem::take(&mut old.retired);
                shared.take(&mut loader, edition);
                *old = loader;
            }
            (Some(edition), Err(_)) => {
                let state = State { edition: edition.into(), mistakes: Vec::new() }.into();
                let shared = hub.keep(Shared { hub: hub.clone(), tables, state, loader: loader.into() });
                every(&hub, LOOK_EVERY, "looking at the tables", move || {
                    let shared = shared.clone();
                    async move { shared.hub.clone().work(move || shared.look()).await }
                });
            }
        })
    }
}

impl Module for Tables {
    fn add_to(self, app: App) -> App {
        let [for_check, for_change] = [(); 2].map(|()| self.clone());
        let check = move |Section { folder, .. }| {
            if folder.is_dir() {
                gently(|| for_check.load(&folder).map(drop))?;
            }
            Ok(())
        };
        app.section("tables", check)
            .on_settings("tables", move |hub, settings| for_change.prepare(hub, settings))
            .on_start(move |hub| self.prepare(hub, &hub.settings()).map(|commit| commit()))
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
