//! What people write: options, settings and tables.

// The command is no library, so its parsers are compiled again here.
#[allow(dead_code, reason = "the rows are not used")]
#[path = "../../crates/cli/src/paths/rows.rs"]
mod rows;
#[path = "../../crates/cli/src/demo/script.rs"]
mod script;

use std::collections::BTreeMap;
use std::fs;

use tickwire::link::{LinkSpec, PRESETS, Pipe, Trace, read_schedule};
use tickwire::net::{KcpFec, Options, Rendezvous, whole_address};
use tickwire::server::{Role, Settings};
use tickwire::services::tables::{Row, Tables};
use tickwire::snapshot::recording::{Recording, RecordingWriter};
use tickwire::transport::{PublicKey, SecretKey, SigningKey, Token, VerifyingKey};
use tickwire::wire::{Precision, TickRate, Time};

use crate::transport::{KEY, SIGNER, token};
use crate::{Seeds, texts};

fn reparse<T: std::str::FromStr + ToString>(text: &str) {
    if let Ok(shown) = text.parse().map(|value: T| value.to_string()) {
        assert_eq!(shown.parse().ok().map(|value: T| value.to_string()), Some(shown));
    }
}

/// Rates, keys, tokens, addresses and the rows of a scenario.
pub(crate) fn words(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    for parse in [reparse::<TickRate>, reparse::<Precision>, reparse::<PublicKey>, reparse::<VerifyingKey>] {
        parse(text);
    }
    _ = (text.parse::<SecretKey>(), text.parse::<SigningKey>(), text.parse::<KcpFec>(), text.parse::<Role>());
    _ = (whole_address(text), rows::read(input));
    if let Ok(token) = text.parse::<Token>() {
        assert_eq!(token.to_secret_text().parse::<Token>().unwrap().claims(), token.claims());
    }
    // A rendezvous refuses a list with TCP in it once that is parsed, so nothing is looked up or bound.
    assert!(Rendezvous::new(format!("{text},tcp://0"), [], Options::default()).is_err());
}

pub(crate) fn words_seeds() -> Seeds {
    let keys = [KEY.to_secret_text(), KEY.public_key().to_string(), SIGNER.public_key().to_string()];
    let mut seeds =
        texts(&["59.94", "60000/1001", "0.025", "10:3", "[::1]:7, wss://a:1/b", "p2p://a:1/name"]);
    seeds.extend(keys.into_iter().chain([token().to_secret_text()]).map(Vec::from));
    seeds.push(include_bytes!("../../samples/keep.scen").into());
    seeds
}

/// A description, a schedule or a trace.
pub(crate) fn link(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    // That setting would open a file. A schedule drops quotes before it is read.
    if text.to_lowercase().replace('"', "").contains("trace") {
        return;
    }
    let mut traced = LinkSpec::default();
    traced.up.trace = Trace::read(input).ok().inspect(|it| _ = it.mean_bits_per_second()).map(Into::into);
    let scheduled = read_schedule(input).into_iter().flatten().map(|change| change.link);
    for link in scheduled.chain(text.parse()).chain([traced]).take(4) {
        let mut pipe = Pipe::new(link.up, 1);
        for micros in [0, 0, 1000, 9_000_000] {
            pipe.send(Time::from_micros(micros), (), &[0; 1200]);
        }
        while pipe.poll(pipe.next_arrival()).is_some() {}
    }
}

pub(crate) fn link_seeds() -> Seeds {
    let mut seeds = texts(&[
        "4g,up.rate=1mbit,queue=64KB,police=500kbit,bucket=1KiB,mtu=1400,outage=5s..8s",
        "shuffle=1ms,reorder=1%,duplicate=2%,corrupt=3%,rate=8bps,queue=1min",
        "version 1\ntime;link\n0;wifi # home\n1.5 min,\"delay=40ms,loss=1%\"\n",
        "0\n3\n3\n20\n",
    ]);
    seeds.extend(PRESETS.iter().map(|(_, text)| text.as_bytes().into()));
    seeds
}

/// A recording, which may also be a script of inputs.
pub(crate) fn recording(input: &[u8]) {
    _ = Recording::read(input, Precision::new(5, 2).ok());
    let Ok(recording) = Recording::read(input, None) else { return };
    let first = recording.first_tick();
    let mut writer = RecordingWriter::new(Vec::new(), recording.columns()).unwrap();
    recording.at(first).for_each(|(id, values)| writer.row(first, id, values).unwrap());
    if let Ok(mut publisher) = recording.publisher(TickRate::new(30, 1).unwrap()) {
        _ = recording.commit_to(&mut publisher, first);
    }
    // A script takes time for each tick that it spans, of which there may be millions.
    if recording.last_tick().0 - first.0 < 1000 {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, input).unwrap();
        _ = script::read(file.path());
    }
}

pub(crate) fn recording_seeds() -> Seeds {
    texts(&[
        "tick,entity,x,y\n0,1,0.25,-3\n0,2,1e3,4\n1,1,0.5,-3\n",
        "\u{feff}A title\r\nTick;Player;x\r\n5;1;\"1.234,5\"\r\n6;1;TRUE\r\n",
        "tick,player,stick_x,stick_y,cstick_x,cstick_y,trigger,buttons\n0,1,1,2,3,4,5,6\n2,2,0,0,0,0,0,0\n",
    ])
}

pub(crate) fn settings(input: &[u8]) {
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    struct Game {
        lives: u8,
        names: Vec<String>,
        prices: BTreeMap<String, f64>,
    }
    _ = String::from_utf8_lossy(input).parse().map(|settings: Settings| settings.section::<Game>("game"));
}

pub(crate) fn settings_seeds() -> Seeds {
    texts(&[
        "listen = '7777, ws://0'\nMax-Players = '5'\nanonymous = 'Anyone'\nroles = ['game']\nkcp_fec = 'auto'",
        "log = 'info,a=debug'\norigins = ['*']\n[game]\nlives = 3\nnames = 'a, b'\nprices = { sword = 1.5 }",
    ])
}

#[allow(dead_code, reason = "it is only read into")]
#[derive(serde::Deserialize)]
struct Item {
    id: u32,
    speed: Option<f32>,
    boss: bool,
    drops: Vec<u32>,
    role: Option<Role>,
    prices: Option<BTreeMap<String, i8>>,
}

impl Row for Item {
    const TABLE: &'static str = "items";
    const REFERENCES: &'static [(&'static str, &'static str)] = &[("drops", "items")];
}

pub(crate) fn tables(input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let name = if input.starts_with(b"[") { "items.json" } else { "items.csv" };
    fs::write(folder.path().join(name), input).unwrap();
    _ = Tables::new().table::<Item>().load(folder.path());
}

pub(crate) fn tables_seeds() -> Seeds {
    texts(&[
        "Items,,,\nid,speed,boss,drops,role\nint,float?,bool,@items[],text\n1,50%,no,1|2,Game\n2,\"0,5\",是,[1],\n",
        r#"[{"id": 1, "speed": 0.5, "boss": true, "drops": [1], "prices": {"gold": 3}}]"#,
    ])
}
