//! The file in which a game commits its protocol, so that its CI can refuse a change that breaks old clients.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Protocol, Route};
use crate::schema::difference::compare;
use crate::{Schema, Version};

const FORMAT: u32 = 1;

/// Text that is not a schema file of this release.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaFileError {
    /// It is from a later release.
    #[error("the schema file has format version {0}, and this release reads version {FORMAT}")]
    Version(u32),
    /// It cannot be read, for this cause.
    #[error("not a schema file: {0}")]
    Invalid(String),
}

#[derive(Deserialize)]
struct Head {
    tickwire_schema: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Listed {
    id: String,
    name: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    retired: bool,
    /// Each holds from its version until the next.
    forms: BTreeMap<Version, Schema>,
}

impl Listed {
    fn route(&self) -> Option<Route> {
        u32::from_str_radix(self.id.to_ascii_lowercase().replace('_', "").strip_prefix("0x")?, 16)
            .ok()
            .map(Route)
    }

    fn form(&self, version: Version) -> Option<&Schema> {
        self.forms.range(..=version).next_back().map(|(_, schema)| schema)
    }
}

/// Every message of a [`Protocol`] in every version that it speaks. It prints as JSON, and parses from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SchemaFile {
    tickwire_schema: u32,
    lowest_version: Version,
    highest_version: Version,
    messages: Vec<Listed>,
}

impl Protocol {
    /// The protocol as data, to commit.
    pub fn schema_file(&self) -> SchemaFile {
        let messages = self.messages.iter().map(|(route, entry)| {
            let forms = entry.schema.into_iter().flat_map(|schema| {
                self.versions
                    .clone()
                    .filter(move |version| *version >= entry.since)
                    .map(move |version| (version, schema(version)))
            });
            let mut forms: Vec<_> = forms.collect();
            forms.dedup_by(|later, earlier| later.1 == earlier.1);
            Listed {
                id: route.to_string(),
                name: entry.name.clone(),
                retired: entry.schema.is_none(),
                forms: forms.into_iter().collect(),
            }
        });
        let (lowest_version, highest_version) = self.versions.clone().into_inner();
        SchemaFile { tickwire_schema: FORMAT, lowest_version, highest_version, messages: messages.collect() }
    }
}

impl SchemaFile {
    /// A message's form in a version, if it has one there.
    pub fn schema(&self, route: Route, version: Version) -> Option<&Schema> {
        self.messages.iter().find(|listed| listed.route() == Some(route))?.form(version)
    }

    /// The ways in which `new` fails a peer that was built from this one, each with its cure. None is good.
    pub fn breaks_in(&self, new: &Self) -> Vec<String> {
        let shared =
            self.lowest_version.max(new.lowest_version)..=self.highest_version.min(new.highest_version);
        let mut found = Vec::new();
        if shared.is_empty() {
            found.push(
                "the two share no version, so every old peer would be refused; keep one for a release".into(),
            );
        }
        let by_route: BTreeMap<_, _> = new.messages.iter().map(|listed| (listed.route(), listed)).collect();
        let by_name: BTreeMap<_, _> = new.messages.iter().map(|listed| (&listed.name, listed)).collect();
        for old in &self.messages {
            let (id, name) = (&old.id, old.name.escape_debug());
            match by_route.get(&old.route()) {
                None if by_name.contains_key(&old.name) && !old.retired => {
                    found.push(format!("{name} has changed its id from {id}"))
                }
                None => found.push(format!("{name} ({id}) is gone; keep its id with `with_retired`")),
                Some(new) if new.retired => {}
                Some(new) if old.retired || new.name != old.name => {
                    found.push(format!("the id {id} was {name}'s, and is reused for {}; if it was only renamed, rename it in the old file", new.name.escape_debug()));
                }
                Some(new) => {
                    let changes = old.forms.keys().chain(new.forms.keys()).chain([shared.start()]);
                    let mut versions: Vec<Version> =
                        changes.copied().filter(|version| shared.contains(version)).collect();
                    versions.sort_unstable();
                    // Later versions mostly repeat the first one's faults.
                    let first = versions
                        .into_iter()
                        .map(|version| breaks_at(version, old, new))
                        .find(|lines| !lines.is_empty());
                    found.extend(first.into_iter().flatten());
                }
            }
        }
        found
    }
}

fn breaks_at(version: Version, old: &Listed, new: &Listed) -> Vec<String> {
    let (path, mut found) = (format!("in version {version}, {}", old.name.escape_debug()), Vec::new());
    match (old.form(version), new.form(version)) {
        (Some(old), Some(new)) => compare(&path, old, new, &mut found),
        (Some(_), None) => found.push(format!("{path} is gone")),
        (None, _) => {}
    }
    found
}

impl fmt::Display for SchemaFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", serde_json::to_string_pretty(self).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for SchemaFile {
    type Err = SchemaFileError;

    fn from_str(text: &str) -> Result<Self, SchemaFileError> {
        let text = text.trim_start_matches('\u{feff}');
        let invalid =
            |error: serde_json::Error| SchemaFileError::Invalid(error.to_string().escape_debug().to_string());
        match serde_json::from_str::<Head>(text).map_err(invalid)?.tickwire_schema {
            FORMAT => {}
            other => return Err(SchemaFileError::Version(other)),
        }
        let (file, mut seen): (Self, _) =
            (serde_json::from_str(text).map_err(invalid)?, std::collections::BTreeSet::new());
        match file.messages.iter().find(|listed| listed.route().is_none_or(|route| !seen.insert(route))) {
            Some(listed) => Err(SchemaFileError::Invalid(format!(
                "the id {:?} is not valid, or is there twice",
                listed.id
            ))),
            None => Ok(file),
        }
    }
}
