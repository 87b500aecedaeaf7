//! A player's side of a tickwire server: logging in, calls, pushes, rooms and voice.
//!
//! A [`Client`] does no I/O and reads no clock. It rides on one peer of an [`Endpoint`](tickwire_transport::Endpoint),
//! which races the carriers and resumes after a cut. The guide is `docs/client.md`.

mod call;
mod client;
mod event;
mod failure;
mod frame;
pub mod protocol;
mod scout;
pub mod social;
mod stay;
mod voice;

pub use call::{Answer, Call, CallOptions, Untyped};
pub use client::{Client, Options};
pub use event::{Event, Push};
pub use failure::{CallError, Code, Failure};
pub use frame::{Match, Robot};
pub use tickwire_wire::Request;
pub use voice::{JitterBuffer, Sound};
