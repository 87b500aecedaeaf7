//! A cluster, as its operators and their tools see it.

use std::fmt;
use std::path::Path;
use std::pin::pin;
use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tickwire_client::protocol::RoomId;
use tickwire_client::{Code, Failure};
use tickwire_cluster::{Errand, LogFilter, LogPage, Node, Role, Shelf, Station, connect, decode, encode};
use tickwire_transport::PublicKey;
use tokio::time::timeout;

use super::config::{Bundle, HISTORY, MAX_HISTORY, TRY, history};
use super::{ConfigChange, ConfigVersion, DRAIN, Order, REFRESH, keyring, name_for};
use crate::Settings;

const PATIENCE: Duration = Duration::from_secs(5);
/// A node may have large tables to read.
const CONFIG_PATIENCE: Duration = Duration::from_secs(60);

fn no_version(history: &[ConfigVersion]) -> Failure {
    let kept = Vec::from_iter(history.iter().map(|version| version.number));
    Failure::new(Code::NOT_FOUND, format!("there is no such version; the cluster has {kept:?}"))
}

/// Lists, drains and configures a cluster's nodes, and reads its log and its replays. It is cheap to clone.
#[derive(Clone)]
pub struct Cluster(Station);

impl Cluster {
    pub(super) const fn at(station: Station) -> Self {
        Self(station)
    }

    /// For a tool, which is no node: by the settings' `nats`. It needs a tokio runtime with I/O and time.
    pub async fn connect(settings: &Settings) -> Result<Self, Failure> {
        let id = name_for("tool", tickwire_net::generate_key().to_secret_text()).replace('.', "-");
        Ok(Self(Station::open(id, connect(&settings.nats_options(false)).await?).0))
    }

    /// Each node as it has last reported, in order of id.
    pub async fn nodes(&self) -> Result<Vec<Node>, Failure> {
        self.0.nodes().await
    }

    async fn ask<Q: Serialize, A: DeserializeOwned>(
        &self,
        node: &str,
        errand: &Errand<Q, A>,
        question: &Q,
        patience: Duration,
    ) -> Result<A, Failure> {
        decode(
            &self.0.ask(node, errand.name(), encode(&Order::new(errand, None, question)?)?, patience).await?,
        )
    }

    async fn ask_all<Q: Serialize, A: DeserializeOwned>(
        &self,
        errand: &Errand<Q, A>,
        question: &Q,
    ) -> Result<Vec<(String, Result<A, Failure>)>, Failure> {
        let mut nodes = self.nodes().await?;
        nodes.retain(|node| !node.is_expelled && node.roles.iter().any(|role| *role != Role::Gateway));
        let ask = async |Node { id, .. }: &Node| {
            let is_listed = |all: Vec<Node>| all.iter().any(|node| node.id == *id && !node.is_expelled);
            let mut answer = pin!(self.ask(id, errand, question, CONFIG_PATIENCE));
            loop {
                match timeout(Duration::from_secs(1), &mut answer).await {
                    Ok(answer) => return Some((id.clone(), answer)),
                    // One that has died has no say.
                    Err(_) => self.nodes().await.map_or(true, is_listed).then_some(())?,
                }
            }
        };
        Ok(join_all(Vec::from_iter(nodes.iter().map(ask))).await.into_iter().flatten().collect())
    }

    async fn refresh_all(&self) -> Result<Vec<(String, Failure)>, Failure> {
        Ok(self
            .ask_all(&REFRESH, &())
            .await?
            .into_iter()
            .filter_map(|(node, answer)| Some((node, answer.err()?)))
            .collect())
    }

    /// Has a node do as on SIGTERM. It does not wait for that to end.
    pub async fn drain(&self, node: &str) -> Result<(), Failure> {
        let ids = Vec::from_iter(self.nodes().await?.into_iter().map(|node| node.id));
        match ids.iter().any(|id| id == node) {
            true => self.ask(node, &DRAIN, &(), PATIENCE).await,
            false => Err(Failure::new(
                Code::NOT_FOUND,
                format!("there is no such node; there are {}", ids.join(", ")),
            )),
        }
    }

    /// Has tokens signed with the next key, with no session or token lost, and gives the servers' public key. If `is_leaked`, all keys are
    /// replaced at once: tokens that are out stop working, and a client that pins the old key cannot connect or resume.
    pub async fn rotate_keys(&self, is_leaked: bool) -> Result<PublicKey, Failure> {
        let keys = keyring::rotate(&self.0, is_leaked).await?;
        self.refresh_all().await.map(|_| keys.public)
    }

    /// The last twenty versions of the shared settings and tables, oldest first.
    pub async fn config_history(&self) -> Result<Vec<ConfigVersion>, Failure> {
        history(&self.0).await.map(|(_, history)| history)
    }

    /// The settings of a version, or of the newest, as they were pushed, and the names of its tables' files.
    pub async fn config(&self, number: Option<u64>) -> Result<(String, Vec<String>), Failure> {
        let history = self.config_history().await?;
        let wanted = history.iter().rfind(|version| number.is_none_or(|number| number == version.number));
        let Bundle { settings, tables } =
            Bundle::fetch(&self.0, &wanted.ok_or_else(|| no_version(&history))?.digest).await?;
        Ok((settings, tables.into_keys().collect()))
    }

    /// Makes a new version from a file of settings and a folder of tables. What is not given stays as it is. If any node refuses it, nothing changes.
    pub async fn push_config(
        &self,
        settings: Option<&Path>,
        tables: Option<&Path>,
    ) -> Result<ConfigChange, Failure> {
        let (revision, history) = history(&self.0).await?;
        let mut bundle = match history.last() {
            Some(last) if settings.and(tables).is_none() => Bundle::fetch(&self.0, &last.digest).await?,
            _ => Bundle::default(),
        };
        let bytes = bundle.read(settings, tables).and_then(|()| encode(&bundle))?;
        let digest = name_for("", &bytes)[1..].to_owned();
        self.0.write_file(Shelf::State, &format!("config.{digest}"), bytes).await?;
        self.make_current(revision, history, digest, None).await
    }

    /// Brings back a version, or else the one before that which is in use.
    pub async fn roll_back_config(&self, to: Option<u64>) -> Result<ConfigChange, Failure> {
        let (revision, history) = history(&self.0).await?;
        let find = |number| history.iter().find(|version| Some(version.number) == number);
        let origin = |version| std::iter::successors(version, |it: &&ConfigVersion| find(it.restores)).last();
        let wanted = find(to.or_else(|| Some(origin(history.last())?.number - 1)));
        let wanted = wanted.cloned().ok_or_else(|| no_version(&history))?;
        self.make_current(revision, history, wanted.digest, Some(wanted.number)).await
    }

    async fn make_current(
        &self,
        revision: u64,
        mut history: Vec<ConfigVersion>,
        digest: String,
        restores: Option<u64>,
    ) -> Result<ConfigChange, Failure> {
        let forget = async |digest: &str, history: &[ConfigVersion]| match history
            .iter()
            .any(|version| version.digest == digest)
        {
            true => Ok(()),
            false => self.0.remove_file(Shelf::State, &format!("config.{digest}")).await,
        };
        let (mut needs_restart, answers) = (Vec::new(), self.ask_all(&TRY, &digest).await?);
        // A rollback may be what lets one start.
        if answers.is_empty() && restores.is_none() {
            forget(&digest, &history).await?;
            return Err(Failure::new(Code::UNAVAILABLE, "no node is running that could try it"));
        }
        for (node, answer) in answers {
            match answer {
                Ok(keys) => needs_restart.extend(keys),
                Err(why) => {
                    forget(&digest, &history).await?;
                    return Err(Failure::new(
                        why.code,
                        format!("nothing has changed, since the node {node} has not agreed: {why}"),
                    ));
                }
            }
        }
        let (number, made_at) = (
            history.last().map_or(1, |last| last.number + 1),
            UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        );
        let version = ConfigVersion { number, digest, made_at, restores };
        history.push(version.clone());
        let dropped = (history.len() > MAX_HISTORY).then(|| history.remove(0));
        let raced = || Failure::new(Code::CONFLICT, "somebody else has changed the settings meanwhile");
        self.0.put(Shelf::State, HISTORY, &history, Some(revision)).await?.ok_or_else(raced)?;
        if let Some(dropped) = dropped {
            forget(&dropped.digest, &history).await?;
        }
        needs_restart.sort();
        needs_restart.dedup();
        Ok(ConfigChange { version, needs_restart, behind: self.refresh_all().await? })
    }

    /// The newest lines of the log before a [place](LogPage::older), or of all: `count` or a few more, if 512 batches have so many.
    pub async fn log_before(
        &self,
        place: Option<u64>,
        filter: &LogFilter,
        count: usize,
    ) -> Result<LogPage, Failure> {
        self.0.log_before(place, filter, count).await
    }

    /// Those that have come from a [place](LogPage::newer) on.
    pub async fn log_from(&self, place: u64, filter: &LogFilter) -> Result<LogPage, Failure> {
        self.0.log_from(place, filter).await
    }

    /// The replay of a match that any node has had.
    pub async fn replay(&self, room: RoomId) -> Result<Vec<u8>, Failure> {
        for shelf in [Shelf::Replays, Shelf::Evidence] {
            if let Some(bytes) = self.0.read_file(shelf, &room.to_string()).await? {
                return Ok(bytes.into());
            }
        }
        Err(Failure::new(Code::NOT_FOUND, "the match has no replay"))
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").finish_non_exhaustive()
    }
}
