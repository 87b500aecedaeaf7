//! Keeps a node that has been expelled from its cluster from writing.
//!
//! A node's id is new at each start, and is the epoch of all that it owns. It has a row, which each of its transactions reads, and which is
//! deleted before anything of its is given away. The database orders the two, so a write is either before the next owner's first read, or refused.

use tickwire_client::{Code, Failure};
use tickwire_server::Hub;

use super::driver::{Database, Driver, Role, Trouble};
use super::{Store, Tx};

pub(super) const TABLE: &str =
    "CREATE TABLE epochs (node VARCHAR(64) NOT NULL PRIMARY KEY, made_at BIGINT NOT NULL)";

fn of(hub: &Hub) -> Option<&str> {
    Some(hub.node_id()).filter(|node| !node.is_empty())
}

pub(super) fn begin(hub: &Hub, driver: &mut dyn Driver) -> Result<(), Failure> {
    let tx = &mut Tx::new(driver, hub.date());
    of(hub)
        .map(|node| tx.execute("INSERT INTO epochs (node, made_at) VALUES (?, ?)", (node, tx.now())))
        .transpose()
        .map(drop)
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
