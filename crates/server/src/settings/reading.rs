//! Settings from a TOML file and the environment, as people write them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::sections::Leaf;
use super::{Settings, SettingsError};

const PREFIX: &str = "TICKWIRE_SERVE_";
const MAX_FILE_LEN: u64 = 1 << 20;

pub(super) fn usual_spelling(key: &str) -> String {
    key.to_lowercase().replace('-', "_")
}

pub(super) fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let nearest = known.max_by_key(|known| (strsim::jaro_winkler(known, name) * 1e6) as u32);
    let hint = nearest.map_or(String::new(), |nearest| format!("; the nearest is {nearest:?}"));
    format!("there is no {kind} {name:?}{hint}")
}

/// A value may be text whatever its key's type is, as it must be in the environment.
pub(super) fn like(old: &Value, value: Value) -> Value {
    match (old, value) {
        (Value::Array(_), Value::String(text)) => {
            text.split(',').map(str::trim).filter(|part| !part.is_empty()).collect()
        }
        (Value::Bool(_), Value::String(text)) if text == "0" || text == "1" => (text == "1").into(),
        (Value::Bool(_) | Value::Number(_), Value::String(text)) => {
            text.to_lowercase().parse().unwrap_or(text.into())
        }
        // A bare port. A version such as 1.10 would not come out as it was written.
        (Value::String(_), Value::Number(number)) if !number.is_f64() => number.to_string().into(),
        (Value::Array(_), Value::Number(number)) => [number.to_string()].into(),
        (_, value) => value,
    }
}

impl Settings {
    /// The defaults, under the file's values if there is one, under the environment's. A path in the file counts from the working folder.
    pub fn load(file: Option<&Path>) -> Result<Self, SettingsError> {
        let mut settings = Self::default();
        if let Some(path) = file {
            let read =
                std::fs::File::open(path).and_then(|file| io::read_to_string(file.take(MAX_FILE_LEN + 1)));
            let text = read.map_err(|error| SettingsError::new(path.display(), error))?;
            settings = settings.read(&text, &format!("{}, ", path.display()), &[])?;
        }
        for (name, value) in BTreeMap::from_iter(std::env::vars_os()) {
            let (place, value) = (name.to_string_lossy().into_owned(), value.to_string_lossy().into());
            if let Some(key) = place.strip_prefix(PREFIX) {
                let path = key.to_lowercase().split("__").map(Into::into).collect();
                settings.set(Leaf { path, value, place })?;
            }
        }
        Ok(settings)
    }

    pub(super) fn read(mut self, text: &str, file: &str, barred: &[&str]) -> Result<Self, SettingsError> {
        let ends = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
        let line = |at: usize| format!("{file}line {}", ends.partition_point(|end| *end < at) + 1);
        if text.len() as u64 > MAX_FILE_LEN {
            return Err(SettingsError::new(line(text.len()), "the file is over 1 MiB"));
        }
        let mistake = |error: toml::de::Error| {
            SettingsError::new(line(error.span().unwrap_or_default().start), error.message())
        };
        let (mut tables, mut leaves) =
            (vec![(Vec::new(), DeTable::parse(text).map_err(mistake)?.into_inner())], Vec::new());
        while let Some((above, table)) = tables.pop() {
            for (key, value) in table {
                let (at, path) = (key.span().start, [&above[..], &[key.get_ref().to_string()]].concat());
                match value.get_ref() {
                    DeValue::Table(table) if !table.is_empty() => tables.push((path, table.clone())),
                    _ => {
                        let value = Value::deserialize(ValueDeserializer::from(value)).map_err(mistake)?;
                        leaves.push((at, Leaf { path, value, place: line(at) }));
                    }
                }
            }
        }
        leaves.sort_by_key(|(at, _)| *at);
        let mut seen = BTreeSet::new();
        for (_, leaf) in leaves {
            let path = Vec::from_iter(leaf.path.iter().map(|key| usual_spelling(key)));
            let key = path.join(".");
            if !seen.insert(path) {
                return Err(SettingsError::new(leaf.place, format!("{key} is set twice")));
            } else if barred.contains(&&*key) {
                return Err(SettingsError::new(
                    leaf.place,
                    format!("{key} is each node's own, and cannot be shared"),
                ));
            }
            self.set(leaf)?;
        }
        Ok(self)
    }

    pub(crate) fn set(&mut self, leaf: Leaf) -> Result<(), SettingsError> {
        match &leaf.path[..] {
            [key] if !leaf.value.is_object() => self
                .set_key(&usual_spelling(key), leaf.value)
                .map_err(|cause| SettingsError::new(leaf.place, cause))?,
            _ => self.sections.0.push(leaf),
        }
        Ok(())
    }

    fn set_key(&mut self, key: &str, value: Value) -> Result<(), String> {
        let mut all = serde_json::to_value(&*self).map_err(|it| it.to_string())?;
        let keys = all.as_object_mut().expect("it is a struct");
        let Some(old) = keys.get_mut(key) else {
            return Err(unknown("key", key, keys.keys().map(String::as_str)));
        };
        *old = match value {
            Value::Bool(word) if key == "anonymous" => word.to_string().into(),
            Value::String(text) if key == "anonymous" => text.to_lowercase().into(),
            value if key == "roles" => {
                like(old, value).to_string().to_lowercase().parse().unwrap_or_default()
            }
            value => like(old, value),
        };
        let changed = serde_json::from_value(all).map_err(|error| format!("{key}: {error}"))?;
        *self = Self { sections: std::mem::take(&mut self.sections), ..changed };
        self.check()
    }
}

/// Reads the text of a file.
impl std::str::FromStr for Settings {
    type Err = SettingsError;

    fn from_str(text: &str) -> Result<Self, SettingsError> {
        Self::default().read(text, "", &[])
    }
}
