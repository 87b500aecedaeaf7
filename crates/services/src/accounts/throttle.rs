//! How often a thing may be tried at an account.

use std::net::IpAddr;
use std::time::Duration;

use tickwire_client::{Code, Failure};
use tickwire_server::Hub;

use crate::Cache;
use crate::secret::fingerprint;

/// The most tries within a span: from one address; from one address at one target; and at one target. With the second well under the
/// third, a stranger at one address cannot lock the owner out.
pub(crate) struct Throttle {
    pub(crate) name: &'static str,
    pub(crate) most: [i64; 3],
    pub(crate) span: Duration,
}

/// A try that has been counted.
pub(crate) struct Try {
    cache: Cache,
    keys: Vec<String>,
    span: Duration,
}

impl Throttle {
    /// A try is counted before it is judged, so that many at once gain nothing. One that is refused is not counted.
    pub(crate) async fn take(&self, hub: &Hub, from: IpAddr, target: &str) -> Result<Try, Failure> {
        let (Self { name, most, span }, target) = (self, fingerprint(target));
        let keys = [format!("{name}:{from}"), format!("{name}:{from}:{target}"), format!("{name}:{target}")];
        let mut taken = Try { cache: Cache::of(hub)?, keys: Vec::new(), span: *span };
        for (key, most) in keys.into_iter().zip(most) {
            let count = taken.cache.count(&key, 1, *span).await?;
            taken.keys.push(key);
            if count > *most {
                taken.give_back().await;
                let wait =
                    format!("there have been too many tries; wait up to {} minutes", span.as_secs() / 60);
                return Err(Failure::new(Code::RATE_LIMITED, wait));
            }
        }
        Ok(taken)
    }
}

impl Try {
    pub(crate) async fn give_back(self) {
        for key in &self.keys {
            _ = self.cache.count(key, -1, self.span).await;
        }
    }
}
