//! Requests that act once, however often they are sent.

use std::collections::{BTreeMap, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use ring::{digest, hmac};
use tickwire_client::{Code, Failure};
use tickwire_wire::{Route, Time};
use tokio::sync::oneshot;

use super::{Caller, Handler, Outcome, panicked};
use crate::dialect::malformed;
use crate::shard::Link;

/// How long a key is remembered after its answer, and how many are: for one player, and in all.
const MEMORY: Duration = Duration::from_secs(600);
const MAX_KEYS_EACH: usize = 1000;
const MAX_KEYS: usize = 1 << 20;

/// What tells a retry of a critical request from a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallKey {
    /// The client's choice, which is its own among that player's.
    pub id: u128,
    /// A hash of the request, so that a key is not answered with another's result.
    pub digest: [u8; 32],
}

/// Checks the critical requests of one line of the plain door.
pub(crate) struct Signer {
    key: hmac::Key,
    last_nonce: AtomicU64,
}

impl Signer {
    pub(crate) fn new(secret: &[u8]) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, secret), last_nonce: AtomicU64::new(0) }
    }

    /// Returns the message that follows the nonce and the signature.
    fn check<'a>(&self, route: Route, key: &[u8], body: &'a [u8]) -> Result<&'a [u8], Failure> {
        let (head, message) = body
            .split_first_chunk::<40>()
            .ok_or_else(|| malformed("the nonce and the signature are missing"))?;
        let (nonce, signature) = head.split_first_chunk().expect("it has 40 bytes");
        let signed = [&route.0.to_be_bytes(), key, nonce, message].concat();
        hmac::verify(&self.key, &signed, signature)
            .map_err(|_| Failure::new(Code::FORBIDDEN, "the signature is wrong"))?;
        let nonce = u64::from_be_bytes(*nonce);
        match self.last_nonce.fetch_max(nonce, Ordering::Relaxed) < nonce {
            true => Ok(message),
            false => Err(Failure::new(Code::FORBIDDEN, "the nonce is not above the last")),
        }
    }
}

struct Record {
    digest: [u8; 32],
    outcome: Shared<oneshot::Receiver<Outcome>>,
    may_rerun: bool,
}

impl Caller {
    /// Says that this critical request stores its key with its effect. If it then fails as `BUSY` or `UNAVAILABLE`, a retry runs its handler
    /// again, and does not get the same answer.
    pub fn allow_rerun(&self) {
        let mut ledger = self.hub.0.ledger.lock();
        let record = self.key.and_then(|key| ledger.records.get_mut(self.player.id())?.get_mut(&key.id));
        record.into_iter().for_each(|record| record.may_rerun = true);
    }
}

/// The keys that have been seen. None is forgotten early: past the limits, new ones are refused.
#[derive(Default)]
pub(crate) struct Ledger {
    records: BTreeMap<Arc<str>, BTreeMap<u128, Record>>,
    len: usize,
    answered: VecDeque<(Time, Arc<str>, u128)>,
}

impl Ledger {
    pub(crate) fn expire(&mut self, now: Time) {
        while let Some((_, player, key)) = self.answered.pop_front_if(|(at, ..)| *at + MEMORY <= now) {
            self.forget(&player, key);
        }
    }

    fn forget(&mut self, player: &str, key: u128) {
        let records = self.records.get_mut(player).expect("an answer has its record");
        records.remove(&key);
        self.len -= 1;
        if records.is_empty() {
            self.records.remove(player);
        }
    }
}

pub(super) fn start(
    caller: &Caller,
    route: Route,
    body: &[u8],
    handler: &Handler,
) -> Result<BoxFuture<'static, Outcome>, Failure> {
    let (Caller { player, hub, .. }, dialect) = (caller, &caller.player.0.dialect);
    let (key, message) = body
        .split_first_chunk()
        .ok_or_else(|| malformed("a critical request begins with a key of 16 bytes"))?;
    let message = match (player.0.link, &player.0.signer) {
        (Link::Peer(_), _) => message,
        (_, Some(signer)) => signer.check(route, key, message)?,
        (_, None) => {
            return Err(Failure::new(Code::FORBIDDEN, "at the plain door, a critical request needs a token"));
        }
    };
    let form = [&route.0.to_be_bytes()[..], &dialect.version.to_be_bytes(), &[dialect.format as u8], message]
        .concat();
    let (key, digest) = (
        u128::from_be_bytes(*key),
        *digest::digest(&digest::SHA256, &form).as_ref().first_chunk().expect("it has 32 bytes"),
    );
    let awaited = |outcome: Shared<_>| {
        outcome.map(|it: Result<Outcome, _>| it.unwrap_or_else(|lost| Err(panicked(lost)))).boxed()
    };

    let mut ledger = hub.0.ledger.lock();
    let own = ledger.records.get(player.id());
    match own.and_then(|records| records.get(&key)) {
        Some(record) if record.digest == digest => {
            return Ok(awaited(record.outcome.clone()));
        }
        Some(_) => return Err(malformed("that key was used for another request")),
        None if own.is_some_and(|records| records.len() >= MAX_KEYS_EACH) || ledger.len >= MAX_KEYS => {
            return Err(Failure::new(
                Code::BUSY,
                "too many critical requests have come in the last ten minutes",
            ));
        }
        None => {}
    }
    let (answer, outcome) = oneshot::channel();
    let outcome = outcome.shared();
    ledger
        .records
        .entry(player.0.id.clone())
        .or_default()
        .insert(key, Record { digest, outcome: outcome.clone(), may_rerun: false });
    ledger.len += 1;
    drop(ledger);

    let keyed = Caller { key: Some(CallKey { id: key, digest }), ..caller.clone() };
    let work = std::panic::catch_unwind(AssertUnwindSafe(|| handler(keyed, message)));
    let Caller { player, hub: shared, .. } = caller.clone();
    // No deadline, cancellation or lost session stops it half way.
    hub.begin_chore(async move {
        let work = AssertUnwindSafe(async { work.map_err(panicked)??.await });
        let outcome = work.catch_unwind().await.unwrap_or_else(|panic| Err(panicked(panic)));
        let mut ledger = shared.0.ledger.lock();
        match &outcome {
            Err(Failure { code: Code::UNAVAILABLE | Code::BUSY, .. })
                if ledger.records[player.id()][&key].may_rerun =>
            {
                ledger.forget(player.id(), key)
            }
            _ => ledger.answered.push_back((shared.now(), player.0.id.clone(), key)),
        }
        _ = answer.send(outcome);
    });
    Ok(awaited(outcome))
}

#[cfg(all(test, feature = "testing"))]
mod tests {
    use super::*;
    use crate::App;
    use crate::testing::TestServer;

    #[test]
    fn all_players_together_have_only_so_many_keys() {
        let mut test = TestServer::new(App::new(), 1);
        test.join("ann", "wifi");
        let caller = Caller::new(test.hub(), &test.hub().player("ann").unwrap());
        let handler: Handler = Box::new(|_, _| Ok(std::future::pending().boxed()));
        caller.hub.0.ledger.lock().len = 1_048_575;
        let refusal = |key: u8| start(&caller, Route(0), &[key; 16], &handler).err().map(|why| why.code);
        // The last is a retry.
        assert_eq!([1, 2, 1].map(refusal), [None, Some(Code::BUSY), None]);
    }
}
