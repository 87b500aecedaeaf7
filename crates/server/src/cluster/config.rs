//! The settings and tables that all nodes share. Each version is a file of the cluster's, which a node unpacks into its folder of data and
//! lays over its own settings.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{fmt, fs};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};
use tickwire_cluster::{Errand, Retention, Shelf, Station, decode};

use super::{Membership, name_for};
use crate::dialect::malformed;
use crate::keys::{make_folder, write_whole};
use crate::mailbox::Mail;
use crate::module::Commit;
use crate::settings::Leaf;
use crate::{App, Hub, Settings};

pub(super) const HISTORY: &str = "config.history";
pub(super) const MAX_HISTORY: usize = 20;
/// Has a node try a file. It answers with the settings that would change only at its next start.
pub(super) const TRY: Errand<String, Vec<String>> = Errand::new("try config");
const MAX_BYTES: u64 = 256 << 20;
const MAX_TABLES: usize = 1000;
/// A copy that nothing names is deleted after this.
const COPY_LIFETIME: Duration = Duration::from_hours(24);

/// One version of a cluster's settings and tables.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ConfigVersion {
    /// From 1.
    pub number: u64,
    /// Two that are the same have the same.
    pub digest: String,
    /// In seconds since 1970.
    pub made_at: u64,
    /// The version that it has brought back, if it is a rollback.
    pub restores: Option<u64>,
}

/// A version that has just been made the cluster's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConfigChange {
    /// Which.
    pub version: ConfigVersion,
    /// The keys and sections that a node takes up only when it starts, and has other values for.
    pub needs_restart: Vec<String>,
    /// The nodes that have not taken it yet, each with why.
    pub behind: Vec<(String, Failure)>,
}

impl fmt::Display for ConfigChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the cluster is at version {}", self.version.number)?;
        self.version.restores.iter().try_for_each(|old| write!(f, ", which is {old} again"))?;
        if !self.needs_restart.is_empty() {
            write!(f, "; each node takes these up at its next start: {}", self.needs_restart.join(", "))?;
        }
        self.behind.iter().try_for_each(|(node, why)| write!(f, "; {node} is behind: {why}"))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Bundle {
    pub(super) settings: String,
    pub(super) tables: BTreeMap<String, Bytes>,
}

fn at(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| malformed(format_args!("{}: {error}", path.display()))
}

impl Bundle {
    pub(super) async fn fetch(station: &Station, digest: &str) -> Result<Self, Failure> {
        let bytes = station.read_file(Shelf::State, &format!("config.{digest}")).await?;
        decode(
            &bytes
                .ok_or_else(|| Failure::new(Code::NOT_FOUND, "the cluster has lost that version's file"))?,
        )
    }

    /// Replaces the parts that are given.
    pub(super) fn read(&mut self, settings: Option<&Path>, tables: Option<&Path>) -> Result<(), Failure> {
        let mut left = MAX_BYTES;
        let mut read = |path: &Path| {
            let mut bytes = Vec::new();
            let len = fs::File::open(path)
                .and_then(|file| file.take(left + 1).read_to_end(&mut bytes))
                .map_err(at(path))?;
            left = left.checked_sub(len as u64).ok_or_else(|| malformed("a version has up to 256 MiB"))?;
            Ok::<_, Failure>(bytes)
        };
        if let Some(path) = settings {
            self.settings = io::read_to_string(&read(path)?[..]).map_err(at(path))?;
            Settings::default()
                .under_shared(&self.settings, &format!("{}, ", path.display()))
                .map_err(malformed)?;
        }
        if let Some(folder) = tables {
            let paths = fs::read_dir(folder)
                .map_err(at(folder))?
                .flatten()
                .map(|entry| entry.path())
                .filter(|path| path.is_file());
            let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let files = paths
                .filter(|path| !name(path).starts_with(['.', '~']))
                .take(MAX_TABLES + 1)
                .map(|path| Ok((name(&path), read(&path)?.into())));
            self.tables = files.collect::<Result<_, Failure>>()?;
            if !(1..=MAX_TABLES).contains(&self.tables.len()) {
                return Err(malformed(format_args!("{}: it must have 1 to 1,000 files", folder.display())));
            }
        }
        Ok(())
    }

    /// Nodes that share a folder may do this at once.
    fn unpack(&self, folder: &Path, node: &str) -> io::Result<()> {
        let draft = folder.with_extension(node);
        make_folder(&draft)
            .and_then(|()| write_whole(&draft.join("settings.toml"), self.settings.as_bytes()))?;
        for (name, bytes) in &self.tables {
            let name = Path::new(name).file_name().ok_or_else(|| io::Error::other("a table has no name"))?;
            make_folder(&draft.join("tables"))
                .and_then(|()| write_whole(&draft.join("tables").join(name), bytes))?;
        }
        fs::rename(&draft, folder)
            .or_else(|error| if folder.is_dir() { fs::remove_dir_all(draft) } else { Err(error) })
    }
}

pub(super) struct Follower {
    /// The node's own.
    base: Settings,
    first: OnceLock<Settings>,
    /// Held while keys or a version are taken up.
    pub(super) turn: tokio::sync::Mutex<()>,
    tried: parking_lot::Mutex<Option<ConfigVersion>>,
}

impl Follower {
    pub(super) fn new(base: &Settings) -> Self {
        Self { base: base.clone(), first: OnceLock::new(), turn: ().into(), tried: None.into() }
    }

    fn folder(&self, digest: &str) -> PathBuf {
        self.base.data.join("config").join(name_for("copy", digest).replace('.', "-"))
    }

    /// Names the last version that this version of the game has run with.
    fn mark(&self) -> PathBuf {
        self.base.data.join("config").join(name_for("good", &self.base.game_version))
    }

    /// It blocks, since tables are read.
    fn judge(&self, app: &App, digest: &str) -> Result<Settings, Failure> {
        let (file, tables) = (self.folder(digest).join("settings.toml"), self.folder(digest).join("tables"));
        let mut settings = self
            .base
            .clone()
            .under_shared(&fs::read_to_string(&file).map_err(at(&file))?, "")
            .map_err(malformed)?;
        if tables.is_dir() {
            let (path, value) =
                (["tables", "folder"].map(Into::into).into(), tables.to_string_lossy().into());
            settings.set(Leaf { path, value, place: "the cluster's tables".into() }).map_err(malformed)?;
        }
        let checked = settings.lines().and(app.hooks.check(&settings));
        checked.map(|()| settings).map_err(malformed)
    }

    fn keep(&self, version: &ConfigVersion, history: &[ConfigVersion]) -> io::Result<()> {
        write_whole(&self.mark(), &serde_json::to_vec(&(1, version))?)?;
        let is_old = |path: &PathBuf| {
            path.metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > COPY_LIFETIME))
        };
        let all = fs::read_dir(self.base.data.join("config"))?.flatten().map(|entry| entry.path());
        all.filter(|path| {
            path.is_dir() && is_old(path) && history.iter().all(|it| self.folder(&it.digest) != *path)
        })
        .try_for_each(fs::remove_dir_all)
    }

    fn last_good(&self) -> Option<ConfigVersion> {
        serde_json::from_slice::<(u8, _)>(&fs::read(self.mark()).ok()?)
            .ok()
            .filter(|(format, _)| *format == 1)
            .map(|(_, version)| version)
    }
}

pub(super) async fn history(station: &Station) -> Result<(u64, Vec<ConfigVersion>), Failure> {
    Ok(station.get(Shelf::State, HISTORY).await?.unwrap_or_default())
}

fn retention(settings: &Settings) -> Retention {
    let days = |count| Duration::from_hours(24) * count;
    Retention {
        replays: days(settings.replay_days.min(36_500)),
        logs: days(settings.log_days),
        log_bytes: u64::from(settings.log_mib) << 20,
    }
}

impl Membership {
    /// `None` if this node has a copy.
    async fn fetch(&self, digest: &str) -> Result<Option<Bundle>, Failure> {
        match self.config.folder(digest).is_dir() {
            true => Ok(None),
            false => Bundle::fetch(&self.station, digest).await.map(Some),
        }
    }

    fn try_version(&self, app: &App, digest: &str, fetched: Option<Bundle>) -> Result<Settings, Failure> {
        let folder = self.config.folder(digest);
        fetched.map(|bundle| bundle.unpack(&folder, self.station.id())).transpose().map_err(at(&folder))?;
        self.config.judge(app, digest)
    }

    /// The newest version, or else this node's last good copy, or else the newest that it can take.
    pub(super) async fn first_settings(&self, app: &App) -> Result<Settings, Failure> {
        let mut settings = self.config.base.clone();
        if !settings.is_only_gateway() {
            let (_, history) = history(&self.station).await?;
            let (newest, good) = (history.last(), self.config.last_good());
            for version in newest.into_iter().chain(&good).chain(history.iter().rev().skip(1)) {
                match self
                    .fetch(&version.digest)
                    .await
                    .and_then(|fetched| self.try_version(app, &version.digest, fetched))
                {
                    Ok(taken) => {
                        (settings, self.own.lock().config) = (taken, version.number);
                        self.config.keep(version, &history).map_err(at(&self.config.mark()))?;
                        break;
                    }
                    Err(why @ Failure { code: Code::UNAVAILABLE, .. }) => return Err(why),
                    Err(why) => self.refuse(version, &why),
                }
            }
            let own = self.own.lock().clone();
            if let Some(trouble) = own.trouble.filter(|_| own.config == 0) {
                return Err(malformed(trouble));
            }
            *self.config.tried.lock() = newest.cloned();
            self.station.bus().retain(retention(&settings)).await?;
        }
        Ok(self.config.first.get_or_init(|| settings).clone())
    }

    fn refuse(&self, version: &ConfigVersion, why: &Failure) {
        tracing::error!(
            version = version.number,
            cause = why.text,
            "the cluster's settings are refused here"
        );
        self.own
            .lock()
            .trouble
            .get_or_insert(format!("version {} of the cluster's settings: {why}", version.number));
    }
}

pub(super) fn add_to(app: App) -> App {
    app.errand(&TRY, async |hub: Hub, digest: String| {
        let Some(cluster) = hub.membership() else { return Ok(Vec::new()) };
        let ((settings, _), live) =
            (hub.try_version(cluster.fetch(&digest).await?, digest).await?, hub.0.app.hooks.settings.iter());
        Ok(cluster.config.first.get().map_or(Vec::new(), |first| {
            first.needs_restart_for(&settings, &Vec::from_iter(live.map(|(section, _)| *section)))
        }))
    })
}

impl Hub {
    async fn try_version(
        &self,
        fetched: Option<Bundle>,
        digest: String,
    ) -> Result<(Settings, Vec<Commit>), Failure> {
        let hub = self.clone();
        let prepare = move || {
            let settings =
                hub.membership().expect("it is a node").try_version(&hub.0.app, &digest, fetched)?;
            let commits = hub
                .0
                .app
                .hooks
                .settings
                .iter()
                .map(|(_, prepare)| prepare(&hub, &settings).map_err(malformed));
            commits.collect::<Result<_, _>>().map(|commits| (settings, commits))
        };
        self.work(prepare).await?
    }

    pub(super) async fn follow_config(&self, cluster: &Membership) -> Result<(), Failure> {
        if !self.settings().is_only_gateway()
            && let (_, history) = history(&cluster.station).await?
            && let Some(version) =
                history.last().filter(|version| Some(*version) != cluster.config.tried.lock().as_ref())
        {
            let tried = self.try_version(cluster.fetch(&version.digest).await?, version.digest.clone()).await;
            (*cluster.config.tried.lock(), cluster.own.lock().trouble) = (Some(version.clone()), None);
            match tried {
                Ok((settings, commits)) => {
                    // Sessions know their labels by their places.
                    self.0
                        .settings
                        .store(Settings { labels: self.settings().labels.clone(), ..settings }.into());
                    self.0.posts.iter().for_each(|post| post.send(Mail::Keys));
                    self.work(|| commits.into_iter().for_each(|commit| commit())).await?;
                    cluster.own.lock().config = version.number;
                    tracing::info!(version = version.number, "the settings are new");
                    cluster.config.keep(version, &history).map_err(at(&cluster.config.mark()))?;
                    cluster.station.bus().retain(retention(&self.settings())).await?;
                }
                Err(why) => cluster.refuse(version, &why),
            }
            cluster.lease.renew().await?;
        }
        cluster.own.lock().trouble.as_ref().map_or(Ok(()), |trouble| Err(malformed(trouble)))
    }
}
