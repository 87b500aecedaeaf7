//! What a release has left in NATS, and all later code must read.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use tickwire_client::protocol::{Join, Recipe};
use tickwire_cluster::memory::Broker;
use tickwire_cluster::{LogFilter, Shelf, decode, encode};
use tickwire_sync::{Build, Header};
use tickwire_wire::{TickRate, Wire};

use crate::limits::{ms, on_virtual_time};
use crate::testing::TestServer;
use crate::{App, Settings};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/formats/cluster-1.bin");
const SHELVES: [Shelf; 3] = [Shelf::State, Shelf::Hints, Shelf::Logs];

/// Each shelf's records, and what the cluster's keys were.
type Sample = ([Vec<(String, Bytes)>; 3], String);

fn app() -> App {
    App::new().room("match", |setup| {
        let mut plan = crate::kinds::relayed::plan(setup)?;
        plan.checkpoint = Some(ms(500));
        Ok(plan)
    })
}

fn settings(data: &Path) -> Settings {
    Settings { data: data.into(), .."nats = 'any'".parse().unwrap() }
}

/// A node with new keys, shared settings, a log and a relayed match, as it is killed.
fn make(folder: &Path) -> Sample {
    let (mut test, file) =
        (TestServer::with_settings(app(), settings(folder), 1), folder.join("shared.toml"));
    std::fs::write(&file, "max_rooms = 7").unwrap();
    let setup = Header::new(Build::new("test", &[]), 1, TickRate::hertz(60), 2).to_bytes().unwrap();
    let ann = test.join("ann", "wifi");
    test.call(ann, &Join::any(Recipe { setup, ..Recipe::from("match") })).unwrap();
    test.on_server(async move |hub| {
        hub.cluster().unwrap().push_config(Some(&file), None).await.unwrap();
        hub.cluster().unwrap().rotate_keys(false).await.unwrap();
    });
    test.run(ms(3000));
    let bus = test.broker.connect().0;
    let read = async |shelf| {
        let mut records = BTreeMap::new();
        for key in test.broker.keys(shelf) {
            let record = bus.get(shelf, &key).await.unwrap().unwrap();
            records.insert(record.revision, (key, record.bytes));
        }
        records.into_values().collect()
    };
    (SHELVES.map(|shelf| on_virtual_time(read(shelf))), test.hub().keys().signing.public_key().to_string())
}

#[test]
fn a_new_node_takes_up_the_keys_the_settings_the_log_and_a_match_of_format_1() {
    let folder = tempfile::tempdir().unwrap();
    let Ok(sample) = std::fs::read(SAMPLE) else {
        std::fs::write(SAMPLE, encode(&make(folder.path())).unwrap()).unwrap();
        panic!("the sample is new: commit it");
    };
    let ((shelves, signer), broker) = (decode::<Sample>(&sample).unwrap(), Broker::default());
    let bus = broker.connect().0;
    for (shelf, records) in SHELVES.into_iter().zip(shelves) {
        records
            .into_iter()
            .for_each(|(key, bytes)| _ = on_virtual_time(bus.put(shelf, &key, bytes, None)).unwrap());
    }
    let mut test = TestServer::with_settings(App::new(), settings(folder.path()), 2);
    test.stall(Duration::MAX);
    test.broker = broker;
    let node = test.add_node(app(), settings(folder.path()));
    test.at(node).run(ms(15_000));

    assert_eq!(
        (test.hub().keys().signing.public_key().to_string(), test.hub().settings().max_rooms),
        (signer, 7)
    );
    let log = test.on_server(async |hub| hub.cluster().unwrap().log_from(0, &LogFilter::default()).await);
    assert!(log.unwrap().lines.iter().any(|line| line.player.as_deref() == Some("ann")));
    let ann = test.join("ann", "wifi");
    let held = test.client(ann).welcome().unwrap().held.expect("her seat is held");
    assert_eq!(test.call(ann, &Join::id(held)).unwrap().seats, 2);
}
