//! Requests, and the answers that they wait for.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tickwire_wire::{Request, Version, Wire};

use crate::{CallError, Code, Failure};

/// How a request has ended.
pub type Answer<R> = Result<<R as Request>::Response, CallError<<R as Request>::Error>>;

/// The settings of one call.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CallOptions {
    /// When to give up, and tell the server so. Default: the client's [timeout](crate::Options::timeout).
    pub timeout: Option<Duration>,
    /// For a critical request: the [key](Call::key) of the call that this repeats, in this session or an earlier one. It then gets
    /// that call's answer, even one that says to try later. Default: a new key.
    pub key: Option<u128>,
}

pub(crate) struct Reply {
    pub(crate) is_error: bool,
    pub(crate) version: Version,
    pub(crate) body: Vec<u8>,
}

/// Shared with the [`Call`], so an answer that nobody wants is freed.
pub(crate) type Slot = Arc<OnceLock<Result<Reply, Failure>>>;

/// Stands for the type of a request that another language has encoded.
#[derive(Clone, Copy, Debug)]
pub enum Untyped {}

/// A request that has been sent. Dropping it does not [cancel](crate::Client::cancel) it.
pub struct Call<R> {
    pub(crate) number: u32,
    pub(crate) key: u128,
    pub(crate) slot: Slot,
    pub(crate) request: PhantomData<fn() -> R>,
}

impl<R: Request> Call<R> {
    /// Its answer, once that has come. Every call gets one.
    pub fn answer(&self) -> Option<Answer<R>> {
        let unreadable =
            |error| Failure::new(Code::MALFORMED, format!("the answer to {}: {error}", R::NAME)).into();
        Some(match self.slot.get()? {
            Err(failure) => Err(failure.clone().into()),
            Ok(Reply { is_error: false, version, body }) => Wire::decode(*version, body).map_err(unreadable),
            Ok(Reply { version, body, .. }) => Err(Wire::decode(*version, body).unwrap_or_else(unreadable)),
        })
    }
}

impl Call<Untyped> {
    /// The bytes of its response, once that has come. Those of the request's own error are of a whole [`CallError`].
    pub fn bytes(&self) -> Option<Result<&[u8], CallError<&[u8]>>> {
        Some(match self.slot.get()? {
            Err(failure) => Err(failure.clone().into()),
            Ok(Reply { is_error: false, body, .. }) => Ok(body),
            Ok(Reply { version, body, .. }) => match CallError::<()>::decode(*version, body) {
                Ok(CallError::Failed(failure)) => Err(failure.into()),
                _ => Err(CallError::Game(body)),
            },
        })
    }
}

impl<R> Call<R> {
    /// Tells it from the client's other calls.
    pub const fn number(&self) -> u32 {
        self.number
    }

    /// Whether it has an answer.
    pub fn is_answered(&self) -> bool {
        self.slot.get().is_some()
    }

    /// What a critical request is [repeated](CallOptions::key) with.
    pub const fn key(&self) -> u128 {
        self.key
    }
}

impl<R> fmt::Debug for Call<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("number", &self.number).finish_non_exhaustive()
    }
}
