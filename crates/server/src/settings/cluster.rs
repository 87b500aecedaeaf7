//! Which settings are a node's own, and which can change while it runs.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tickwire_cluster::{NatsOptions, Role};

use super::reading::usual_spelling;
use super::{Settings, SettingsError};

const OWN: [&str; 18] = [
    "listen",
    "advertise",
    "door",
    "http",
    "admin",
    "data",
    "shards",
    "cert",
    "cert_key",
    "nats",
    "nats_ca",
    "nats_cert",
    "nats_key",
    "roles",
    "region",
    "game_version",
    "lease_seconds",
    // No node could try another while it runs.
    "storage.url",
];
const READ_AT_START: [&str; 9] = [
    "handshakes_per_second",
    "resume_seconds",
    "stuck_ms",
    "origins",
    "trusted_proxies",
    "kcp_fec",
    "labels",
    "log",
    "log_json",
];

/// Text that may hold a password, and so is not shown.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hidden(pub String);

impl fmt::Debug for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Settings {
    pub(crate) fn is_only_gateway(&self) -> bool {
        self.roles.iter().all(|role| *role == Role::Gateway)
    }

    pub(crate) fn nats_options(&self, makes_streams: bool) -> NatsOptions {
        let given = |path: &PathBuf| (!path.as_os_str().is_empty()).then(|| path.clone());
        NatsOptions {
            urls: self.nats.0.clone(),
            ca: given(&self.nats_ca),
            identity: given(&self.nats_cert)
                .or(given(&self.nats_key))
                .map(|_| (self.nats_cert.clone(), self.nats_key.clone())),
            makes_streams,
        }
    }

    /// These under the file that a cluster's nodes share.
    pub(crate) fn under_shared(self, text: &str, file: &str) -> Result<Self, SettingsError> {
        self.read(text, file, &OWN)
    }

    /// `live` are the sections that their modules read again.
    pub(crate) fn needs_restart_for(&self, new: &Self, live: &[&str]) -> Vec<String> {
        let [old_keys, new_keys] = [self, new].map(|it| serde_json::to_value(it).unwrap_or_default());
        let leaves = |settings: &Self| {
            BTreeSet::from_iter(
                settings.sections.0.iter().map(|leaf| (leaf.path.clone(), leaf.value.to_string())),
            )
        };
        let sections = Vec::from_iter(
            leaves(self).symmetric_difference(&leaves(new)).map(|(path, _)| usual_spelling(&path[0])),
        );
        let keys = READ_AT_START.into_iter().filter(|key| old_keys[key] != new_keys[key]).map(Into::into);
        keys.chain(sections.into_iter().filter(|section| !live.contains(&&**section))).collect()
    }
}
