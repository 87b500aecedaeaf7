//! A game's messages, and the versions of them that it speaks.

#[cfg(feature = "json")]
mod file;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

#[cfg(feature = "json")]
pub use self::file::{Listing, SchemaFile, SchemaFileError};
use crate::{Append, DecodeError, Field, Huffman, NEWEST, Reader, Schema, Version, Wire};

const GREETING_FORMAT: u8 = 1;
const MAX_ADVICE_LEN: usize = 512;

/// A message's 32-bit id: 8 bits of module, 8 of submodule, and 16 of message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Route(pub u32);

impl Route {
    /// The id with these parts.
    pub const fn new(module: u8, submodule: u8, message: u16) -> Self {
        Self((module as u32) << 24 | (submodule as u32) << 16 | message as u32)
    }

    /// Its module, submodule and message.
    pub const fn parts(self) -> (u8, u8, u16) {
        ((self.0 >> 24) as u8, (self.0 >> 16) as u8, self.0 as u16)
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (module, submodule, message) = self.parts();
        write!(f, "0x{module:02x}_{submodule:02x}_{message:04x}")
    }
}

/// A type that is sent on its own. `#[wire(id = 0x01_02_0003)]` derives it.
pub trait Message: Wire {
    /// Its id.
    const ROUTE: Route;
    /// Its name, for people.
    const NAME: &'static str;
    /// The versions that have it.
    const VERSIONS: RangeInclusive<Version>;
}

/// A message that wants an answer.
pub trait Request: Message + Send + 'static {
    /// What it is answered with.
    type Response: Wire + Send + 'static;
    /// Its own ways to fail. With none, `()`.
    type Error: Wire + Send + 'static;
    /// Whether it must act once however often it is sent, as a purchase must. It then goes with a key.
    const IS_CRITICAL: bool = false;
}

/// A protocol that cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProtocolError {
    /// Two messages, of which one may be retired, have one id.
    #[error("{first} and {second} both have the id {route}")]
    SharedId {
        /// The id.
        route: Route,
        /// The message that was added first.
        first: String,
        /// The other.
        second: String,
    },
    /// A message has a `since` or a `before` above the protocol's highest version, so that change would never be sent.
    #[error("{0} changes after the highest version that is spoken; raise that")]
    Unspoken(String),
    /// There is no version to speak, or there are too many.
    #[error("a protocol has 1 to 1,000 versions, the lowest first")]
    Versions,
    /// The advice is too long to send.
    #[error("the advice is over {MAX_ADVICE_LEN} bytes")]
    Advice,
}

/// Why two sides cannot talk.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AgreeError {
    /// They share no version.
    #[error("this side speaks versions {} to {}, and the other {} to {}{}", ours.start(), ours.end(), theirs.start(), theirs.end(), quoted(advice))]
    NoSharedVersion {
        /// This side's versions.
        ours: RangeInclusive<Version>,
        /// The other side's.
        theirs: RangeInclusive<Version>,
        /// The other side's words on how to update, or this side's if it has none.
        advice: String,
    },
    /// The greeting cannot be read.
    #[error("the other side's greeting cannot be read: {0}")]
    Greeting(#[from] DecodeError),
}

fn quoted(advice: &str) -> String {
    if advice.is_empty() { String::new() } else { format!(": {advice:?}") }
}

/// What two sides have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Agreement {
    /// The highest version that both speak.
    pub version: Version,
    /// Whether both have the same Huffman table.
    pub shares_table: bool,
}

type Form = fn(Version) -> Schema;

#[derive(Clone, Debug)]
struct Entry {
    name: String,
    versions: RangeInclusive<Version>,
    /// `None` once it is retired.
    schema: Option<Form>,
    /// Of a request: a struct of its response and its error, and whether it is critical.
    #[cfg_attr(not(feature = "json"), allow(dead_code, reason = "only a schema file has it"))]
    answer: Option<(Form, bool)>,
}

fn field_of<T: Wire>(name: &str, version: Version) -> Field {
    let path = std::any::type_name::<T>().split(['>', ';']).next().unwrap_or_default();
    Field::new(name, T::schema(version)).of_type(path.rsplit([':', '<', '[']).next().unwrap_or_default())
}

/// A game's messages and versions. Make it at start-up, which finds two messages with one id.
#[derive(Clone, Debug)]
pub struct Protocol {
    versions: RangeInclusive<Version>,
    advice: String,
    table: Option<u32>,
    messages: BTreeMap<Route, Entry>,
    types: Vec<Field>,
}

impl Protocol {
    /// One with no messages yet, that speaks these versions.
    pub fn new(versions: RangeInclusive<Version>) -> Result<Self, ProtocolError> {
        if !(1..=1000).contains(&versions.len()) {
            return Err(ProtocolError::Versions);
        }
        Ok(Self {
            versions,
            advice: String::new(),
            table: None,
            messages: BTreeMap::new(),
            types: Vec::new(),
        })
    }

    /// Adds a message.
    pub fn with<M: Message>(self) -> Result<Self, ProtocolError> {
        let highest = *self.versions.end();
        if *M::VERSIONS.start() > highest || M::schema(highest) != M::schema(NEWEST) {
            return Err(ProtocolError::Unspoken(M::NAME.into()));
        }
        self.add(
            M::ROUTE,
            Entry { name: M::NAME.into(), versions: M::VERSIONS, schema: Some(M::schema), answer: None },
        )
    }

    /// Adds a request, with what it is answered by.
    pub fn with_request<R: Request>(self) -> Result<Self, ProtocolError> {
        let answer = |version| {
            Schema::Struct(vec![
                field_of::<R::Response>("response", version),
                field_of::<R::Error>("error", version),
            ])
        };
        let mut protocol = self.with::<R>()?;
        protocol.messages.entry(R::ROUTE).and_modify(|entry| entry.answer = Some((answer, R::IS_CRITICAL)));
        Ok(protocol)
    }

    /// Adds a type that has no id, such as an entity, an input or an effect, so that other languages get it under this name.
    #[must_use]
    pub fn with_type<T: Wire>(mut self, name: &str) -> Self {
        self.types.push(Field::new(name, T::schema(*self.versions.end())));
        self
    }

    /// Keeps the id of a message that no version still spoken has from being given to another.
    pub fn with_retired(self, route: Route, name: &str) -> Result<Self, ProtocolError> {
        self.add(route, Entry { name: name.into(), versions: 0..=0, schema: None, answer: None })
    }

    fn add(mut self, route: Route, entry: Entry) -> Result<Self, ProtocolError> {
        let second = entry.name.clone();
        match self.messages.insert(route, entry) {
            Some(first) => Err(ProtocolError::SharedId { route, first: first.name, second }),
            None => Ok(self),
        }
    }

    /// Sets what a peer with no shared version is told, such as where to get the update.
    pub fn with_advice(self, advice: &str) -> Result<Self, ProtocolError> {
        (advice.len() <= MAX_ADVICE_LEN)
            .then(|| Self { advice: advice.into(), ..self })
            .ok_or(ProtocolError::Advice)
    }

    /// Offers a Huffman table, by its id.
    #[must_use]
    pub fn with_table(self, table: &Huffman) -> Self {
        Self { table: Some(table.id()), ..self }
    }

    /// The versions that it speaks.
    pub fn versions(&self) -> RangeInclusive<Version> {
        self.versions.clone()
    }

    /// The name of the message with this id, unless that version has none.
    pub fn name_of(&self, route: Route, version: Version) -> Option<&str> {
        self.messages
            .get(&route)
            .filter(|entry| entry.schema.is_some() && entry.versions.contains(&version))
            .map(|entry| entry.name.as_str())
    }

    /// What each side sends first, for the other to [`agree`](Self::agree) to.
    pub fn greeting(&self) -> Vec<u8> {
        let mut bytes = vec![GREETING_FORMAT];
        let numbers = [
            (*self.versions.start()).into(),
            (*self.versions.end()).into(),
            self.table.map_or(0, |id| u64::from(id) + 1),
        ];
        numbers.into_iter().for_each(|number| bytes.varint(number));
        bytes.blob(self.advice.as_bytes());
        bytes
    }

    /// Both sides come to the same answer. A later format of greeting may only add to the end.
    pub fn agree(&self, greeting: &[u8]) -> Result<Agreement, AgreeError> {
        let mut reader = Reader::new(greeting);
        let (format, theirs) = (reader.byte()?, reader.varint_as("version")?..=reader.varint_as("version")?);
        let (table, advice) = (reader.varint()?.checked_sub(1), reader.text()?);
        if format < GREETING_FORMAT || theirs.is_empty() || advice.len() > MAX_ADVICE_LEN {
            return Err(DecodeError::Invalid("greeting").into());
        }
        let version = *self.versions.end().min(theirs.end());
        if !(self.versions.contains(&version) && theirs.contains(&version)) {
            let advice = if advice.is_empty() { &self.advice } else { advice }.into();
            return Err(AgreeError::NoSharedVersion { ours: self.versions.clone(), theirs, advice });
        }
        Ok(Agreement { version, shares_table: table.is_some() && table == self.table.map(u64::from) })
    }
}
