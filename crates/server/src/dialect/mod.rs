//! How one client's messages are written. Handlers see only `Wire` types: other formats are translated by the type's schema.

mod json;
mod protobuf;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use tickwire_client::protocol::version_of;
use tickwire_client::{CallError, Code, Failure};
use tickwire_wire::format::{Format as _, FormatError, Json, MessagePack};
use tickwire_wire::{Kind, Message, Packing, Route, Schema, Version, Wire};

/// In the order of the ids of their hellos.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Format {
    Bits,
    Json,
    MessagePack,
    Protobuf,
}

impl Format {
    pub(crate) const ALL: [Self; 4] = [Self::Bits, Self::Json, Self::MessagePack, Self::Protobuf];

    pub(crate) fn of_hello(route: Route) -> Option<Self> {
        Self::ALL.get(route.0 as usize).copied()
    }
}

#[derive(Clone)]
pub(crate) struct Dialect {
    pub(crate) version: Version,
    pub(crate) format: Format,
    pub(crate) packing: Arc<Packing>,
}

impl PartialEq for Dialect {
    fn eq(&self, other: &Self) -> bool {
        (self.version, self.format) == (other.version, other.format)
            && Arc::ptr_eq(&self.packing, &other.packing)
    }
}

/// Making one takes longer than translating a small message by it.
fn schema_of(describe: fn(Version) -> Schema, version: Version) -> Rc<Schema> {
    thread_local!(static MADE: RefCell<BTreeMap<(usize, Version), Rc<Schema>>> = RefCell::default());
    // Two types share a function's address only if they share its code.
    MADE.with_borrow_mut(|made| {
        made.entry((describe as usize, version)).or_insert_with(|| describe(version).into()).clone()
    })
}

pub(crate) fn malformed(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::MALFORMED, cause)
}

impl Dialect {
    pub(crate) fn has<M: Message>(&self) -> bool {
        M::VERSIONS.contains(&version_of(M::ROUTE, self.version))
    }

    pub(crate) fn encode<T: Wire>(&self, route: Route, value: &T) -> Result<Vec<u8>, Failure> {
        let (version, mut bits) = (version_of(route, self.version), Vec::new());
        value.encode(version, &mut bits)?;
        if self.format == Format::Bits {
            return Ok(bits);
        }
        let (schema, mut body) = (schema_of(T::schema, version), Vec::new());
        let value = schema.decode(&bits).map_err(malformed)?;
        match self.format {
            Format::Json => Json.encode(&json::write(&schema, &value), &mut body).map_err(malformed)?,
            Format::MessagePack => {
                MessagePack.encode(&json::write(&schema, &value), &mut body).map_err(malformed)?
            }
            _ => protobuf::write(&schema, &value, &mut body),
        }
        Ok(body)
    }

    pub(crate) fn decode<M: Message>(&self, body: &[u8]) -> Result<M, Failure> {
        let version = version_of(M::ROUTE, self.version);
        let read = || {
            if self.format == Format::Bits {
                return Ok(M::decode(version, body)?);
            }
            let (schema, mut bits) = (schema_of(M::schema, version), Vec::new());
            let value = match self.format {
                Format::Json | Format::MessagePack if body.is_empty() => {
                    json::read(&schema, &serde_json::Value::Null)?
                }
                Format::Json => json::read(&schema, &Json.decode(body)?)?,
                Format::MessagePack => json::read(&schema, &MessagePack.decode(body)?)?,
                _ => protobuf::read(&schema, body)?,
            };
            schema.encode(&value, &mut bits)?;
            Ok(M::decode(version, &bits)?)
        };
        // A value is checked by writing it, but the client knows nothing of that.
        let cause = |error: FormatError| error.to_string().replacen("cannot send ", "", 1);
        read().map_err(|error| malformed(format_args!("{} cannot be read: {}", M::NAME, cause(error))))
    }

    pub(crate) fn pack(&self, kind: Kind, route: Route, body: &[u8]) -> Bytes {
        let mut envelope = Vec::with_capacity(body.len() + 12);
        self.packing.pack(kind, route, body, &mut envelope);
        envelope.into()
    }

    pub(crate) fn envelope<M: Message>(&self, kind: Kind, message: &M) -> Result<Bytes, Failure> {
        if !self.has::<M>() {
            return Err(Failure::new(Code::VERSION, format!("version {} has no {}", self.version, M::NAME)));
        }
        self.encode(M::ROUTE, message).map(|body| self.pack(kind, M::ROUTE, &body))
    }

    /// A push of the server's own, whose texts are all within their limits.
    pub(crate) fn notice<M: Message>(&self, message: &M) -> Bytes {
        self.envelope(Kind::Notification, message).expect("it fits its schema")
    }

    /// What answers a message that came as this kind and has failed.
    pub(crate) fn refusal(&self, kind: Kind, route: Route, failure: &Failure) -> Bytes {
        let failure = cut(failure);
        let Kind::Request(call) = kind else {
            return self.notice(&tickwire_client::protocol::Refused { route: route.0, failure });
        };
        let body = self.encode(route, &CallError::<()>::Failed(failure)).expect("its text has been cut");
        self.pack(Kind::Error(call), route, &body)
    }
}

/// A failure's text is public, so it may have grown past its limit.
pub(crate) fn cut(failure: &Failure) -> Failure {
    Failure::new(failure.code, &failure.text)
}
