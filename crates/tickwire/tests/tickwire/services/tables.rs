use std::io::Write;
use std::path::Path;

use serde::Deserialize;
use tickwire::client::protocol::Join;
use tickwire::services::tables::{self, Edition, Row};
use tickwire::wire::Channel;

use super::*;

#[derive(Debug, PartialEq, Deserialize)]
enum Rarity {
    Common,
    VeryRare,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Item {
    #[serde(alias = "编号")]
    id: u32,
    #[serde(alias = "名称")]
    name: String,
    #[serde(alias = "重量")]
    unit_weight: f64,
    #[serde(alias = "稀有度")]
    rarity: Option<Rarity>,
    #[serde(alias = "材料")]
    parts: Vec<u32>,
}

impl Row for Item {
    const TABLE: &str = "items";
    const REFERENCES: &[(&str, &str)] = &[("parts", "items")];
}

const CLEAN: &str = "id,name,unit_weight,rarity,parts\n1,Stick,0.5,,\n2,\"长剑, old\",3,VeryRare,1|1\n";

fn load(files: &[(&str, &[u8])]) -> Result<Edition, String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    Tables::new().table::<Item>().load(folder.path()).map_err(|mistakes| mistakes.to_string())
}

fn archive(parts: impl IntoIterator<Item = (String, String, usize)>) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text, times) in parts {
        archive
            .start_file(name, zip::write::SimpleFileOptions::default().compression_level(Some(1)))
            .unwrap();
        (0..times).for_each(|_| archive.write_all(text.as_bytes()).unwrap());
    }
    archive.finish().unwrap().into_inner()
}

/// Each sheet is its name, and its cells with tabs between them.
fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let cell = |row: usize, (column, text): (u8, &str)| match text {
        "" => String::new(),
        "#REF!" => format!(r#"<c r="{}{row}" t="e"><v>#REF!</v></c>"#, column as char),
        _ if text.parse::<f64>().is_ok() => format!(r#"<c r="{}{row}"><v>{text}</v></c>"#, column as char),
        _ => format!(r#"<c r="{}{row}" t="inlineStr"><is><t>{text}</t></is></c>"#, column as char),
    };
    let row = |(row, line): (usize, &str)| {
        format!(
            r#"<row r="{row}">{}</row>"#,
            String::from_iter((b'A'..).zip(line.split('\t')).map(|it| cell(row, it)))
        )
    };
    let [mut listed, mut linked] = [String::new(), String::new()];
    let mut parts = Vec::from_iter((1..).zip(sheets).map(|(number, (name, text)): (u8, _)| {
        listed += &format!(r#"<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>"#);
        linked += &format!(r#"<Relationship Id="r{number}" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet" Target="worksheets/sheet{number}.xml"/>"#);
        (format!("xl/worksheets/sheet{number}.xml"), format!("<worksheet><sheetData>{}</sheetData></worksheet>", String::from_iter((1..).zip(text.lines()).map(row))), 1)
    }));
    let root = r#"<Relationships><Relationship Id="r" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument" Target="xl/workbook.xml"/></Relationships>"#;
    parts.push(("_rels/.rels".into(), root.into(), 1));
    parts.push(("xl/workbook.xml".into(), format!(r#"<workbook xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"><sheets>{listed}</sheets></workbook>"#), 1));
    parts.push(("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{linked}</Relationships>"), 1));
    archive(parts)
}

#[test]
fn a_sheet_as_people_save_it_gives_the_clean_ones_rows() {
    let clean = load(&[("items.csv", CLEAN.as_bytes())]).unwrap();
    let sword = Item {
        id: 2,
        name: "长剑, old".into(),
        unit_weight: 3.0,
        rarity: Some(Rarity::VeryRare),
        parts: vec![1, 1],
    };
    assert_eq!(
        (
            clean.table::<Item>().get(2),
            clean.table::<Item>().rows().len(),
            clean.table::<Item>().get(3).is_some()
        ),
        (Some(&sword), 2, false)
    );

    let cells = "The shop's items\n\nID\tName\tUnit Weight\tRarity\tParts\t# notes\n1\tStick\t0.5\n\n2\t长剑, old\t3\tvery rare\t1|1\t#DIV/0!";
    let utf16 =
        Vec::from_iter("\u{feff}".encode_utf16().chain(cells.encode_utf16()).flat_map(u16::to_le_bytes));
    let saved: [(&str, Vec<u8>); 9] = [
        ("Items.CSV", "\u{feff}sep=;\r\nItems, as of May;;;;\r\n;;;;\r\nid;name;unit_weight;rarity;parts\r\n 1 ;Stick;0,5;;\r\n# 3;Gone;1;;\r\n2.0;长剑, old;3,0;VERY_RARE;1 | 1\r\n;;;;\r\n".into()),
        ("items.csv", "编号,名称,重量,稀有度,材料\nid,name,unit_weight,rarity,parts\nint,text,float,text?,@items[]\n1,Stick,50%,,\n2,\"长剑, old\",3,VeryRare,\"[1,1]\"".into()),
        ("items.csv", "id,name,unit_weight,rarity,parts\nint,string,float,string,int[]\n编号,名称,重量,稀有度,材料\n1,Stick,0.5,,\n2,\"长剑, old\",3,VeryRare,1|1".into()),
        ("items.csv", "物品,五月\n编号,名称,重量,稀有度,parts\n1,Stick,0.5,,\n2,\"长剑, old\",3,VeryRare,1|1".into()),
        ("items.tsv", cells.into()),
        ("items.csv", utf16),
        ("items.xlsx", workbook(&[("Sheet1", cells), ("Sheet2", "")])),
        ("all.xlsx", workbook(&[("#scratch", "#REF!"), ("Items", cells), ("others", "key\tvalue\na\t1")])),
        ("items.json", r#"[{"id": 1, "unit_weight": 0.5, "name": "Stick"}, {"id": 2, "name": "长剑, old", "unit_weight": "3", "rarity": "VeryRare", "parts": [1, 1]}]"#.into()),
    ];
    for (name, bytes) in saved {
        let edition = load(&[(name, &bytes), ("~$items.xlsx", b"a lock"), ("notes.txt", b"")])
            .unwrap_or_else(|cause| panic!("{name}: {cause}"));
        assert_eq!(edition.table::<Item>().rows(), clean.table::<Item>().rows(), "{name}");
    }
}

#[test]
fn a_mistake_names_its_file_sheet_row_and_column() {
    let changes = [
        ("0.5", "half", r#"items.csv, row 2, column C ("unit_weight"): "half" is not a number"#),
        (
            "0.5",
            "\"1,500\"",
            r#"row 2, column C ("unit_weight"): "1,500" is not a number that can be read in one way"#,
        ),
        ("0.5", "0,5,,", "items.csv, row 2, column D"),
        ("0.5", "", r#"row 2, column C ("unit_weight"): it is empty, and must be a number"#),
        ("\n2,", "\r\n\r\n\r\n1,", r#"items.csv, row 5, column A ("id"): row 2 has this key too"#),
        ("\n2,", "\n\n,", r#"row 4, column A ("id"): the key is empty"#),
        ("\n2,", "\n-2,", r#"row 3, column A ("id"): invalid value: integer `-2`, expected u32"#),
        ("\n2,", "\n2.000,", r#""2.000" is not a whole number"#),
        ("1|1", "1|7", r#"row 3, column E ("parts"): items has no row with the key "7""#),
        ("1|1", "1,1", "row 3, column F: it is under no name"),
        ("VeryRare", "Epic", r#"row 3, column D ("rarity"): unknown variant `Epic`"#),
        ("1|1", "\"1,1\"", r#""1,1" is not a list that can be read in one way"#),
        ("1|1\n", "\"1|1\n3,x,1,,\n", "items.csv: row 3: a quote is not closed"),
        ("\n2,", "\n#REF!,", r#"row 3, column A ("id"): its formula gives #REF!"#),
        ("\n2,", "\n01,", "row 2 has this key too"),
        (
            "parts\n1,Stick,0.5",
            "parts\nint,,float,,\nTBD,Stick,TBD",
            r#"row 3, column A ("id"): "TBD" is not"#,
        ),
        ("unit_weight", "mass", "items.csv, row 2: missing field `unit_weight`; its columns are"),
        ("rarity", "Name", r#"row 1, column D ("Name"): two columns have this name"#),
        (
            "parts\n",
            "parts\nint,text,flaot,text,int[]\n",
            r#"row 2, column C ("unit_weight"): "flaot" is not int"#,
        ),
        ("parts\n", "parts\nint,text,int,text,@gems[]\n", r#"there is no table "gems""#),
    ];
    for (from, to, words) in changes {
        let mistakes = load(&[("items.csv", CLEAN.replace(from, to).as_bytes())]).unwrap_err();
        assert!(mistakes.contains(words), "{to}: {mistakes}");
    }
    let files: [(&str, Vec<u8>, &str); 7] = [
        (
            "a.xlsx",
            workbook(&[("x", "k\tv\na\t1"), ("怪物", "id\tdrop\nint\t@items\n\n1\t9")]),
            r#"a.xlsx, sheet "怪物", row 4, column B ("drop"): items has no row with the key "9""#,
        ),
        (
            "a.xlsx",
            workbook(&[("x", "k\tv\na\t#REF!")]),
            r#"a.xlsx, sheet "x", row 2, column B ("v"): its formula gives #REF!"#,
        ),
        ("a.xlsx", CLEAN.into(), "a.xlsx: it is not an xlsx workbook"),
        ("a.csv", b"\xb1\xe0\xba\xc5,a".into(), "a.csv: this is not UTF-8 text"),
        ("a.csv", Vec::new(), "a.csv: no row of its first 20 names its columns"),
        ("a.json", b"[{\"id\": 1},\n]".into(), "at line 2"),
        ("Items.json", b"[{\"id\": 1}]".into(), "is the table"),
    ];
    for (name, bytes, words) in files {
        let mistakes = load(&[("items.csv", CLEAN.as_bytes()), (name, &bytes)]).unwrap_err();
        assert!(mistakes.contains(words), "{mistakes}");
    }
    assert!(load(&[("other.csv", CLEAN.as_bytes())]).unwrap_err().contains(r#"there is no table "items""#));
}

#[test]
fn a_sheet_past_the_limits_or_an_archive_that_expands_past_them_is_refused() {
    let bomb = archive([("xl/sharedStrings.xml".into(), " ".repeat(1 << 20), 257)]);
    let mut liar = bomb.clone();
    let entry = liar.windows(4).rposition(|mark| mark == b"PK\x01\x02").unwrap();
    liar[entry + 24..entry + 28].copy_from_slice(&100_u32.to_le_bytes());
    let files = [
        ("a.xlsx", bomb, "expands to over 256 MiB"),
        ("a.xlsx", liar, "it is not an xlsx workbook, or has a password"),
        ("a.csv", vec![b'\n'; (64 << 20) + 1], "over 64 MiB"),
        ("a.csv", format!("{}a", ",".repeat(256)).into(), "256 columns"),
        ("a.csv", "a\n".repeat(1_000_001).into(), "row 1000001: a sheet has up to 1,000,000 rows"),
    ];
    for (name, bytes, words) in files {
        let mistakes = load(&[(name, &bytes)]).unwrap_err();
        assert!(mistakes.contains(words), "{mistakes}");
    }
}

/// It answers any play with the name of item 1.
struct Shop(std::sync::Arc<Edition>);

impl Room for Shop {
    fn play(&mut self, context: &mut Context, from: MemberId, channel: Channel, _: &[u8]) {
        context.send(from, channel, self.0.table::<Item>().get(1).unwrap().name.as_bytes());
    }
}

pub(super) fn write(folder: &Path, name: &str) {
    std::fs::write(folder.join("items.csv"), CLEAN.replace("Stick", name)).unwrap();
}

#[test]
fn tables_reload_whole_or_not_at_all_and_a_running_match_keeps_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let app = || {
        App::new()
            .with(Tables::new().table::<Item>())
            .room("shop", |setup| Ok(Plan::new(Shop(tables::current(setup.hub)?), 1)))
    };
    write(folder.path(), "first");
    let mut game = Game(TestServer::with_settings(
        app(),
        format!("tables.folder = '{}'", folder.path().display()).parse().unwrap(),
        1,
    ));
    let enter = |game: &mut Game, name| {
        game.run(seconds(3));
        let guest = game.join(name, "fiber");
        game.call(guest, &Join::any("shop")).map(|_| guest).unwrap()
    };
    let early = enter(&mut game, "early");
    write(folder.path(), "the second");
    std::fs::write(folder.path().join("drops.csv"), "id,item\nint,@items\n1,3").unwrap();
    let meanwhile = enter(&mut game, "meanwhile");
    std::fs::write(folder.path().join("drops.csv"), "id,item\nint,@items\n1,2\n").unwrap();
    let late = enter(&mut game, "late");
    let names = [early, meanwhile, late].map(|guest| {
        game.client_mut(guest).play(Channel::Ordered(0), b"").unwrap();
        game.until(|test| {
            test.events(guest)
                .into_iter()
                .find_map(|event| if let Event::Play { data, .. } = event { Some(data) } else { None })
        })
    });
    assert_eq!(names, ["first", "first", "the second"]);
    assert_eq!(
        ["refused", "taken"].map(|cause| game.metrics().get("table_reloads_total", &[("cause", cause)])),
        [1.0; 2]
    );
}
