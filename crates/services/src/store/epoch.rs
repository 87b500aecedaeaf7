//! Keeps a node that has been expelled from its cluster from writing.
//!
//! A node's id is new at each start, and is the epoch of all that it owns. It has a row, which each of its transactions reads, and which is
//! deleted before anything of its is given away. The database orders the two, so a write is either before the next owner's first read, or refused.

use std::time::Duration;

use tickwire_client::{Code, Failure};
use tickwire_server::{Errand, Hub, Whom};

use super::driver::{Database, Driver, Role, Trouble};
use super::{Store, Tx};

pub(super) const TABLE: &str =
    "CREATE TABLE epochs (node VARCHAR(64) NOT NULL PRIMARY KEY, made_at BIGINT NOT NULL)";

pub(super) const ROLL_CALL: Errand<(), ()> = Errand::new("has a database");

fn of(hub: &Hub) -> Option<&str> {
    Some(hub.node_id()).filter(|node| !node.is_empty())
}

pub(super) fn begin(hub: &Hub, driver: &mut dyn Driver) -> Result<(), Failure> {
    let Some(node) = of(hub) else { return Ok(()) };
    let tx = &mut Tx::new(driver, hub.date());
    let known = tx.query::<(String,)>("SELECT node FROM epochs WHERE node > ''", ())?;
    let shares = hub.nodes().iter().any(|other| known.contains(&(other.id.clone(),)));
    if !shares && !hub.is_simulated() && has_company(hub) {
        let cause = "the cluster's other nodes have another database; give all the same storage.url, or the same --data";
        return Err(Failure::new(Code::CONFLICT, cause));
    }
    tx.execute("INSERT INTO epochs (node, made_at) VALUES (?, ?)", (node, tx.now())).map(drop)
}

/// Whether a node with a database answers. Those that are listed may all have died.
fn has_company(hub: &Hub) -> bool {
    let (answered, answers) = std::sync::mpsc::channel();
    for node in hub.nodes().iter().filter(|node| !node.roles.is_empty() && !node.is_draining) {
        let (own, whom, answered) = (hub.clone(), Whom::Node(node.id.clone()), answered.clone());
        hub.spawn(async move { _ = own.errand(whom, &ROLL_CALL, &()).await.map(|()| answered.send(())) });
    }
    drop(answered);
    answers.recv_timeout(Duration::from_secs(1)).is_ok()
}

pub(super) async fn end(hub: Hub, node: String) -> Result<(), Failure> {
    Store::of(&hub)?
        .run("epochs", move |tx| tx.execute("DELETE FROM epochs WHERE node = ?", &node).map(drop))
        .await
}

pub(super) fn connect(hub: &Hub, database: &Database, role: Role) -> Result<Box<dyn Driver>, Trouble> {
    let mut driver = database.connect(role)?;
    if database.is_mysql() && role == Role::Writer && of(hub).is_some() {
        // A node that freezes in a transaction would keep its locks, and with them its row.
        driver.command(&format!("SET SESSION wait_timeout = {}", hub.settings().lease_seconds))?;
    }
    Ok(driver)
}

impl Tx<'_> {
    /// Ends the transaction if this node's epoch has ended.
    pub(super) fn check_epoch(&mut self, hub: &Hub) {
        let ended =
            || Failure::new(Code::UNAVAILABLE, "this node is out of its cluster, and can write nothing");
        let row = of(hub)
            .map(|node| self.first::<(u8,)>("SELECT 1 FROM epochs WHERE node = ?", node)?.ok_or_else(ended));
        if let Some(Err(why)) = row {
            self.abandon(&why);
        }
    }
}
