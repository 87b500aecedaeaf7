//! The keys that all nodes but gateways share.
//!
//! Tokens are signed with the middle one of three keys, and any of them is believed. A rotation shifts them by one, so a node that has not
//! heard of it yet already believes the new one, and tokens that are out stay good.

use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};
use tickwire_cluster::{Shelf, Station};
use tickwire_net::{generate_key, generate_signing_key};
use tickwire_transport::{KeyError, SigningKey};

use super::Membership;
use crate::Hub;
use crate::keys::Keys;
use crate::mailbox::Mail;

const KEY: &str = "keys.all";

#[derive(Serialize, Deserialize)]
struct Ring {
    server: String,
    door: String,
    signers: [String; 3],
}

impl Ring {
    fn keys(&self) -> Result<Keys, Failure> {
        let read = || {
            let signers = self
                .signers
                .iter()
                .map(|key| key.parse().map(|key: SigningKey| key.public_key()))
                .collect::<Result<_, _>>()?;
            Ok(Keys {
                signers,
                ..Keys::new(self.server.parse()?, self.signers[1].parse()?, self.door.parse()?)
            })
        };
        read()
            .map_err(|error: KeyError| Failure::new(Code::MALFORMED, format!("the cluster's keys: {error}")))
    }
}

/// The first node's become the cluster's, so a server that grows into one keeps its own.
pub(super) async fn share(
    station: &Station,
    own: &Keys,
    random: &mut (dyn FnMut() -> [u8; 32] + Send),
) -> Result<Keys, Failure> {
    loop {
        if let Some((_, ring)) = station.get::<Ring>(Shelf::State, KEY).await? {
            return ring.keys();
        }
        let signers =
            [SigningKey::from_bytes(random()), own.signing.clone(), SigningKey::from_bytes(random())]
                .map(|key| key.to_secret_text());
        station
            .put(
                Shelf::State,
                KEY,
                &Ring { server: own.server.to_secret_text(), door: own.door.to_secret_text(), signers },
                Some(0),
            )
            .await?;
    }
}

pub(super) async fn rotate(station: &Station, is_leaked: bool) -> Result<Keys, Failure> {
    loop {
        let none = || Failure::new(Code::NOT_FOUND, "the cluster has no keys yet; start a node first");
        let (revision, mut ring) = station.get::<Ring>(Shelf::State, KEY).await?.ok_or_else(none)?;
        for _ in 0..if is_leaked { 3 } else { 1 } {
            ring.signers.rotate_left(1);
            ring.signers[2] = generate_signing_key().to_secret_text();
        }
        if is_leaked {
            [ring.server, ring.door] = [(); 2].map(|()| generate_key().to_secret_text());
        }
        if station.put(Shelf::State, KEY, &ring, Some(revision)).await?.is_some() {
            return ring.keys();
        }
    }
}

impl Hub {
    pub(super) async fn follow_keys(&self, cluster: &Membership) -> Result<(), Failure> {
        if !self.settings().is_only_gateway()
            && let Some((_, ring)) = cluster.station.get::<Ring>(Shelf::State, KEY).await?
            && let keys = ring.keys()?
            && keys.signers != self.keys().signers
        {
            self.0.keys.store(keys.into());
            self.0.posts.iter().for_each(|post| post.send(Mail::Keys));
            tracing::info!("the keys are new");
            let hub = self.clone();
            let saved = self
                .work(move || if hub.is_simulated() { Ok(()) } else { hub.keys().save(&hub.settings().data) })
                .await?;
            saved.map_err(|error| Failure::new(Code::INTERNAL, error))?;
        }
        Ok(())
    }
}
