use std::io::Write;

use tickwire_snapshot::View;
use tickwire_snapshot::recording::{Recording, RecordingWriter};
use tickwire_wire::{Column, Columns, EntityId, Wire};

use crate::client::{Client, world};

const CLEAN: &str = "tick,entity,x,hp\n0,1,1.50,1200\n0,2,-0.25,0\n2,1,1234.00,1\n";

fn read(text: impl AsRef<[u8]>) -> Recording {
    Recording::read(text.as_ref(), None).unwrap()
}

fn written(recording: &Recording) -> String {
    let mut writer = RecordingWriter::new(Vec::new(), recording.columns()).unwrap();
    for tick in (recording.first_tick().0..=recording.last_tick().0).map(tickwire_wire::Tick) {
        recording.at(tick).for_each(|(id, values)| writer.row(tick, id, values).unwrap());
    }
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

#[test]
fn decimals_are_kept_exactly_or_rounded_to_the_precision_given() {
    assert_eq!(written(&read(CLEAN)), CLEAN);
    assert_eq!(read(CLEAN).columns().fields()[0].range(), -25..=123_400);
    let coarse = Recording::read(CLEAN.as_bytes(), Some("0.4".parse().unwrap())).unwrap();
    assert_eq!(written(&coarse), "tick,entity,x,hp\n0,1,1.6,1200\n0,2,-0.4,0\n2,1,1234.0,1\n");
}

#[test]
fn a_file_from_a_spreadsheet_reads_like_the_clean_one() {
    let utf16: Vec<u8> =
        format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16), read(CLEAN));
    for saved in [
        "\u{feff}Match 7;;;\r\n\r\nTick; ENTITY ;x;hp;\r\n0;1;1,5;1.200;\r\n;;;\r\n0;2;−0,25;0\r\n2;1;1 234;TRUE\r\n",
        "sep=,\r\"tick\",\"entity\",\"x\",\"hp\"\r0,1,1.5,\"1,200\"\r0.0,2,-2.5E-01,0\r2,1,\"1,234.00\",+1",
        "x|entity|tick|hp\n1234|1|2|1\n-.25|2|0|0\n1.5|1|0|1'200\n",
    ] {
        assert_eq!(read(saved), read(CLEAN), "{saved:?}");
    }
}

#[test]
fn a_gzipped_file_is_unpacked_and_a_cut_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(CLEAN.as_bytes()).unwrap();
    let (packed, path) = (packer.finish().unwrap(), folder.path().join("MATCH.CSV.GZ"));
    std::fs::write(&path, &packed).unwrap();
    assert_eq!(Recording::open(&path, None).unwrap(), read(CLEAN));
    std::fs::write(&path, &packed[..packed.len() - 6]).unwrap();
    assert!(Recording::open(&path, None).is_err());
}

#[test]
fn a_bad_recording_gets_its_line_column_and_cause() {
    for (rows, message) in [
        ("0,1,2\r\n\r\n1,1,x\r\n", "line 4, column 3 (x): \"x\" is not a number"),
        ("0,1,NaN", "line 2, column 3 (x): \"NaN\" is not a number"),
        ("0,1,", "line 2, column 3 (x): the cell is empty; every row needs every value"),
        ("0,1", "line 2, column 3 (x): the row ends before this column"),
        ("0,1,2,3", "line 2, column 4 (no name): this value has no name above it in the header"),
        ("0,-1,2", "line 2, column 2 (entity): -1 is not a whole number from 0 to 4294967295"),
        ("0,1,2\n1,1,2\n0,1,3", "line 4, column 2 (entity): entity 1 has a second row at tick 0"),
        ("0,1,3000000000", "line 2, column 3 (x): 3000000000 in steps of 1 does not fit 32 bits"),
        (
            "0,1,0.12345678912",
            "line 2, column 3 (x): 0.12345678912 has over 9 decimals; give a precision such as 0.001",
        ),
        (
            "0,1,2\n99999999,1,2",
            "line 3, column 1 (tick): this is 16777216 or more ticks after the first, tick 0",
        ),
        ("0,1,\"1,234\"", "line 2, column 3 (x): \"1,234\" could be a fraction or thousands"),
        ("", "there are no rows under the header"),
    ] {
        let error =
            Recording::read(format!("tick,entity,x\n{rows}").as_bytes(), None).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
    let error = |text: &str| Recording::read(text.as_bytes(), None).unwrap_err().to_string();
    assert_eq!(
        error("frame,id\n0,0"),
        "no header with the columns `tick` and `entity` (or `player`) in the first 20 rows"
    );
    assert_eq!(error("tick,entity,x,x\n0,0,0,0"), "in the header: the field \"x\" is there twice");
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let schema = Columns::new(["=1+1", "a,\"b\""].map(|name| Column::new(name, 0..=1))).unwrap();
    let header = RecordingWriter::new(Vec::new(), &schema).unwrap().finish().unwrap();
    assert_eq!(header, b"tick,entity,'=1+1,\"a,\"\"b\"\"\"\n");
}

#[test]
fn a_game_records_its_own_world_and_prints_its_costs() {
    #[derive(Wire)]
    enum Thing {
        Ball(#[wire(range = -9..=9, precision = 0.25)] [f32; 2]),
        Sign {
            #[wire(max_len = 9)]
            words: String,
        },
    }
    let mut world = world::<Thing>("30");
    let (mut client, mut writer) = (
        Client::new(&mut world, View::All, "perfect", 1),
        RecordingWriter::for_world(Vec::new(), &world).unwrap(),
    );
    world.count_costs();
    world.set(EntityId(5), &Thing::Sign { words: "exit".into() }).unwrap();
    for x in [0.3, -1.0] {
        world.set(EntityId(1), &Thing::Ball([x, 2.0])).unwrap();
        client.run(&mut world, 1);
        writer.record(&world).unwrap();
    }
    let text = String::from_utf8(writer.finish().unwrap()).unwrap();
    assert_eq!(
        text,
        "tick,entity,kind,Ball.0,Ball.1,Sign.words\n0,1,0,0.25,2.00,0\n0,5,1,0.00,0.00,4\n1,1,0,-1.00,2.00,0\n1,5,1,0.00,0.00,4\n"
    );
    assert_eq!(read(&text).last_tick().0, 1);
    let table = world.costs().unwrap().to_string();
    let names: Vec<_> = table.lines().map(|line| line.split("  ").next().unwrap()).collect();
    assert_eq!(names[..5], ["field", "Ball.0", "Ball.1", "Sign.words", "Sign.words[]"]);
}
