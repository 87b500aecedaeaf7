//! A new player's whole path: login, matchmaking, a short duel, its result, and a purchase.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};
use tickwire::client::protocol::Verdict;
use tickwire::client::{Client, Event, Robot};
use tickwire::net::generate_key;
use tickwire::transport::Token;
use tickwire::wire::Time;

use super::players::{Fighter, Part, Tally};

const DUEL_TICKS: u64 = 120;
const THREADS: usize = 8;
/// What a new player wins or loses against an equal.
const GAIN: i64 = 20;

pub(super) struct Web {
    agent: ureq::Agent,
    base: String,
}

impl Web {
    pub(super) fn new(address: &str) -> Self {
        #[allow(deprecated, reason = "it has no post-quantum key exchange, and neither has the server")]
        let tls = ureq::tls::TlsConfig::builder()
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(30)));
        Self {
            agent: config.max_idle_connections_per_host(THREADS).build().into(),
            base: format!("{}/v1", address.trim_end_matches('/')),
        }
    }

    /// With a body it is a POST.
    fn send(&self, login: &Value, path: &str, body: Option<Value>) -> anyhow::Result<Value> {
        let (url, bearer) = (
            format!("{}/{path}", self.base),
            format!("Bearer {}", login["access_token"].as_str().unwrap_or("")),
        );
        let mut answer = match body {
            Some(body) => self.agent.post(url).header("authorization", bearer).send(body.to_string()),
            None => self.agent.get(url).header("authorization", bearer).call(),
        }?;
        let json: Value = answer
            .body_mut()
            .read_to_string()?
            .parse()
            .with_context(|| format!("{path}: the answer is not JSON"))?;
        ensure!(answer.status().is_success(), "{path}: {}", json["text"]);
        Ok(json)
    }

    /// Each is a new player.
    pub(super) fn log_in(&self, count: usize) -> anyhow::Result<Vec<(Value, Token)>> {
        let shop = self.send(&Value::Null, "products", None)?;
        let has = |product: &str| shop["products"][product].is_object();
        let is_sandbox = shop["providers"].as_array().is_some_and(|all| all.contains(&json!("sandbox")));
        ensure!(
            is_sandbox && has("coins") && has("sword"),
            "a journey needs a server with --sandbox-payments, and its products coins and sword"
        );
        let log_in = |(): &()| {
            let login = self.send(
                &Value::Null,
                "login",
                Some(json!({ "device": generate_key().public_key().to_string() })),
            )?;
            let token = login["connect_token"].as_str().unwrap_or("").parse()?;
            Ok((login, token))
        };
        side_by_side(&vec![(); count], log_in).into_iter().collect()
    }

    /// Buys something, and checks that the server has stored what the robot has seen.
    pub(super) fn finish(&self, login: &Value, seen: &Seen) -> anyhow::Result<()> {
        let (Some(seat), Some(Verdict { room, result: Some(result), is_disputed: false, .. })) =
            (seen.seat, &seen.verdict)
        else {
            bail!(seen.fault.clone().unwrap_or("its match has not come to an undisputed end in time".into()));
        };
        let (gain, played) = (
            if result.starts_with(&format!("{seat} ")) { GAIN } else { -GAIN },
            self.send(login, "matches", None)?,
        );
        let [stored] = played["matches"].as_array().map_or(&[][..], Vec::as_slice) else {
            bail!("its match is not stored once")
        };
        ensure!(
            [&stored["room"], &stored["result"]] == [&json!(room.0), &json!(result)],
            "the stored result is another"
        );
        // Its rival may have been somebody else's player, with another rating.
        let stored_gain = stored["gain"]
            .as_i64()
            .filter(|own| own.signum() == gain.signum())
            .context("its rating has moved the wrong way")?;
        ensure!(
            self.send(login, "ratings/duel", None)?["standing"]["rating"] == 1500 + stored_gain,
            "its rating is not the sum of its gains"
        );

        self.send(
            login,
            "receipts",
            Some(json!({ "provider": "sandbox", "product": "coins", "receipt": login["player"] })),
        )?;
        let bought =
            self.send(login, "purchases", Some(json!({ "product": "sword", "request_id": "journey" })))?;
        let (wallet, ledger, mut sums) = (
            self.send(login, "wallet", None)?,
            self.send(login, "ledger", None)?,
            BTreeMap::<&String, i64>::new(),
        );
        let changes = ledger["entries"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|entry| entry["items"].as_object())
            .flatten();
        changes.for_each(|(item, amount)| *sums.entry(item).or_default() += amount.as_i64().unwrap_or(0));
        ensure!(
            wallet["items"] == json!(sums) && wallet["items"] == bought["items"],
            "its wallet, its ledger and its purchase differ"
        );
        Ok(())
    }
}

pub(super) fn side_by_side<T: Sync, U: Send>(all: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    std::thread::scope(|scope| {
        let threads = all
            .chunks(all.len().div_ceil(THREADS))
            .map(|some| scope.spawn(|| Vec::from_iter(some.iter().map(&work))));
        Vec::from_iter(threads)
            .into_iter()
            .flat_map(|thread| thread.join().expect("a request does not panic"))
            .collect()
    })
}

#[derive(Clone, Default)]
pub(super) struct Seen {
    seat: Option<u16>,
    verdict: Option<Verdict>,
    fault: Option<String>,
    pub(super) is_over: bool,
}

pub(super) struct Traveller {
    fighter: Fighter,
    seen: Rc<RefCell<Seen>>,
    tally: Tally,
}

impl Traveller {
    pub(super) fn new(seed: u64, seen: &Rc<RefCell<Seen>>, tally: &Tally) -> Self {
        let mut fighter = Fighter::new(seed, DUEL_TICKS);
        fighter.play.find_match("duel");
        Self { fighter, seen: seen.clone(), tally: tally.clone() }
    }
}

impl Robot for Traveller {
    fn frame(&mut self, now: Time, events: &[Event], client: &mut Client) {
        let mut seen = self.seen.borrow_mut();
        if seen.is_over {
            return;
        }
        match self.fighter.frame(now, events, client) {
            Ok(has_played) => self.tally.frames.update(|frames| frames + u64::from(has_played)),
            Err(fault) => seen.fault = Some(fault.to_string()),
        }
        (seen.seat, seen.verdict) = (client.seat().or(seen.seat), self.fighter.play.verdict().cloned());
        seen.is_over = seen.fault.is_some() || seen.verdict.is_some();
        seen.is_over.then(|| client.close());
    }
}
