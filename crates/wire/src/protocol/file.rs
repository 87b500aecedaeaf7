//! The file in which a game commits its protocol, so that its CI can refuse a change that breaks old clients.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Form, Protocol, Route};
use crate::schema::difference::compare;
use crate::{Field, Schema, Version};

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
    /// Each holds from its version until the next. `None` says that the message has ended.
    forms: BTreeMap<Version, Option<Schema>>,
    /// The same for a request's answer: a struct of its response and its error.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    answers: BTreeMap<Version, Option<Schema>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    critical: bool,
}

/// A message or a type of a [`SchemaFile`], in its highest version.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listing<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its form.
    pub schema: &'a Schema,
    /// A message's id.
    pub route: Option<Route>,
    /// A request's response and error.
    pub answer: Option<&'a [Field; 2]>,
    /// Whether that request is critical.
    pub is_critical: bool,
}

impl Listed {
    fn route(&self) -> Option<Route> {
        u32::from_str_radix(self.id.to_ascii_lowercase().replace('_', "").strip_prefix("0x")?, 16)
            .ok()
            .map(Route)
    }

    fn form(&self, version: Version) -> Option<&Schema> {
        self.forms.range(..=version).next_back()?.1.as_ref()
    }

    fn answer(&self, version: Version) -> Option<&Schema> {
        self.answers.range(..=version).next_back()?.1.as_ref()
    }
}

/// Every message of a [`Protocol`] in every version that it speaks. It prints as JSON, and parses from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SchemaFile {
    tickwire_schema: u32,
    lowest_version: Version,
    highest_version: Version,
    messages: Vec<Listed>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    types: Vec<Field>,
}

impl Protocol {
    /// The protocol as data, to commit.
    pub fn schema_file(&self) -> SchemaFile {
        let messages = self.messages.iter().map(|(route, entry)| {
            let forms = |schema: Option<Form>| {
                let form = |version| {
                    schema.filter(|_| entry.versions.contains(&version)).map(|schema| schema(version))
                };
                let forms = self.versions.clone().map(|version| (version, form(version)));
                let mut forms: Vec<_> = forms.skip_while(|(_, form)| form.is_none()).collect();
                forms.dedup_by(|later, earlier| later.1 == earlier.1);
                forms.into_iter().collect()
            };
            Listed {
                id: route.to_string(),
                name: entry.name.clone(),
                retired: entry.schema.is_none(),
                forms: forms(entry.schema),
                answers: forms(entry.answer.map(|(schema, _)| schema)),
                critical: entry.answer.is_some_and(|(_, is_critical)| is_critical),
            }
        });
        let (lowest_version, highest_version) = self.versions.clone().into_inner();
        SchemaFile {
            tickwire_schema: FORMAT,
            lowest_version,
            highest_version,
            messages: messages.collect(),
            types: self.types.clone(),
        }
    }
}

impl SchemaFile {
    /// The highest version that it has.
    pub const fn version(&self) -> Version {
        self.highest_version
    }

    /// The types and the messages of that version.
    pub fn listings(&self) -> impl Iterator<Item = Listing<'_>> {
        let plain = |name, schema| Listing { name, schema, route: None, answer: None, is_critical: false };
        let messages = self.messages.iter().filter_map(move |listed| {
            let answer = match listed.answer(self.version()) {
                Some(Schema::Struct(fields)) => fields.as_array(),
                _ => None,
            };
            Some(Listing {
                route: listed.route(),
                answer,
                is_critical: listed.critical,
                ..plain(&listed.name, listed.form(self.version())?)
            })
        });
        self.types.iter().map(move |it| plain(&it.name, &it.schema)).chain(messages)
    }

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
                Some(new) if !new.retired && old.retired => {
                    found.push(format!(
                        "the id {id} was {name}'s, and is reused after it was retired; take a new one"
                    ));
                }
                Some(new) if !new.retired && new.name != old.name => {
                    let new = new.name.escape_debug();
                    found.push(format!("the id {id} was {name}'s, and is reused for {new}; if it was only renamed, rename it in the old file"));
                }
                Some(new) => found.extend(first_breaks(&shared, Some(old), new)),
            }
        }
        let old_routes: BTreeSet<_> = self.messages.iter().map(Listed::route).collect();
        let added = new.messages.iter().filter(|listed| !old_routes.contains(&listed.route()));
        found.extend(added.flat_map(|new| first_breaks(&shared, None, new)));
        found
    }
}

/// Those of the first version that has any, since later ones mostly repeat them.
fn first_breaks(shared: &RangeInclusive<Version>, old: Option<&Listed>, new: &Listed) -> Vec<String> {
    let changes = old
        .into_iter()
        .chain([new])
        .flat_map(|listed| listed.forms.keys().chain(listed.answers.keys()))
        .chain([shared.start()]);
    let mut found = Vec::new();
    for &version in changes.filter(|version| shared.contains(version)).collect::<BTreeSet<_>>() {
        let path = format!("in version {version}, {}", new.name.escape_debug());
        match (old.and_then(|old| old.form(version)), new.form(version)) {
            (Some(old), Some(new)) => compare(&path, old, new, &mut found),
            (Some(_), None) => found.push(format!("{path} is gone; keep it, marked with `before`")),
            (None, Some(_)) => {
                found.push(format!("{path} is new; mark it with a `since` above all released versions"))
            }
            (None, None) => {}
        }
        if let Some((before, after)) = old.and_then(|old| old.answer(version)).zip(new.answer(version)) {
            compare(&path, before, after, &mut found);
            if old.is_some_and(|old| old.critical != new.critical) {
                found.push(format!("{path} has changed whether it is critical; give it a new id"));
            }
        }
        if !found.is_empty() {
            break;
        }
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
        let (file, mut seen): (Self, _) = (serde_json::from_str(text).map_err(invalid)?, BTreeSet::new());
        match file.messages.iter().find(|listed| listed.route().is_none_or(|route| !seen.insert(route))) {
            Some(listed) => Err(SchemaFileError::Invalid(format!(
                "the id {:?} is not valid, or is there twice",
                listed.id
            ))),
            None => Ok(file),
        }
    }
}
