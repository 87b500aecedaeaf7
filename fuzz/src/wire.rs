//! Messages, schemas and envelopes.

use std::sync::{Arc, LazyLock};

use tickwire::client::Request;
use tickwire::exact::Fixed;
use tickwire::wire::{
    Compression, Huffman, Kind, Kinds, NEWEST, Packing, Protocol, Reader, Route, Schema, SchemaFile, Wire,
};

use crate::Seeds;
use crate::tape::{joined, messages};

/// A field for each codec.
#[derive(Wire, Clone, Debug, Default, PartialEq)]
#[wire(id = 0x01_00_0001)]
pub(crate) struct Everything {
    #[wire(range = -1000..=1000, was(before = 2, range = 0..=100, clamp))]
    whole: i32,
    #[wire(varint)]
    big: i64,
    single: f32,
    double: f64,
    #[wire(range = -10..=10, precision = 0.01, rate = speed)]
    place: f64,
    #[wire(range = -10..=10, precision = 0.5)]
    speed: f32,
    #[wire(log = 0.01..=1000, steps = 512, seen_by = owner)]
    size: f32,
    #[wire(angle, steps = 360)]
    turn: f32,
    #[wire(unit, bits = 10)]
    aim: [f32; 3],
    #[wire(quaternion, bits = 9)]
    pose: [f32; 4],
    #[wire(since = 2)]
    fixed: Fixed,
    #[wire(max_len = 8)]
    bytes: Vec<u8>,
    #[wire(max_len = 4)]
    parts: Vec<Option<Part>>,
}

#[derive(Wire, Clone, Debug, PartialEq)]
enum Part {
    Bare,
    Named(#[wire(max_len = 9)] String),
    Flags { flags: [bool; 2] },
}

impl Request for Everything {
    type Response = Self;
    type Error = ();
}

impl Everything {
    pub(crate) fn sample(number: u8) -> Self {
        let parts = [
            Some(Part::Named("é".into())),
            Some(Part::Flags { flags: [true, false] }),
            Some(Part::Bare),
            None,
        ];
        Self {
            whole: number.into(),
            big: -1 << (number % 60),
            place: f64::from(number) / 30.0,
            speed: 1.0,
            size: 2.0,
            aim: [0.0, 1.0, 0.0],
            pose: [0.0, 0.0, 0.0, 1.0],
            bytes: vec![number / 8; 2],
            parts: parts[..usize::from(number / 4 % 5)].into(),
            ..Self::default()
        }
    }
}

pub(crate) fn protocol() -> Protocol {
    Protocol::new(1..=2).unwrap().with_request::<Everything>().unwrap()
}

/// What is read can be written, and read again. Its bytes may differ, as directions are rounded.
pub(crate) fn reread<T: Wire>(bytes: &[u8]) -> Option<T> {
    let value = T::from_bytes(bytes).ok()?;
    T::from_bytes(&value.to_bytes().unwrap()).unwrap();
    Some(value)
}

pub(crate) fn typed(input: &[u8]) {
    static KNOWN: LazyLock<(Schema, Protocol)> = LazyLock::new(|| (Everything::schema(NEWEST), protocol()));
    assert_eq!(reread::<Everything>(input).is_some(), KNOWN.0.decode(input).is_ok());
    _ = (Everything::decode(1, input), KNOWN.1.agree(input));
}

pub(crate) fn typed_seeds() -> Seeds {
    vec![Everything::sample(16).to_bytes().unwrap(), protocol().greeting()]
}

fn use_schema(schema: &Schema, values: [&[u8]; 2]) {
    let (mut flat, mut row) = (Vec::new(), Vec::new());
    if let Ok(value) = schema.decode(values[0]) {
        _ = schema.encode(&value, &mut Vec::new());
    }
    if schema.unpack(values[0], &mut flat).is_ok() {
        _ = (schema.pack(&flat, &mut Vec::new()), schema.part(&flat, "parts.0.Named"));
    }
    _ = (schema.pack(values[1], &mut Vec::new()), schema.part(values[1], "parts.1"));
    _ = (schema.mismatches(values, 8), schema.disagreement(values));
    if let Ok(kinds) = Kinds::of(schema)
        && let Ok(kind) = kinds.split(values[0], &mut row)
    {
        _ = kinds.join(kind, &row, &mut Vec::new());
    }
}

/// A description, and two values of it.
pub(crate) fn schema(input: &[u8]) {
    let mut parts = messages(input);
    let [description, first, second] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let Ok(schema) = Schema::from_description(&mut Reader::new(description)) else { return };
    let mut again = Vec::new();
    schema.describe(&mut again);
    Schema::from_description(&mut Reader::new(&again)).unwrap();
    use_schema(&schema, [first, second]);
}

pub(crate) fn schema_seeds() -> Seeds {
    fn seed<T: Wire>(values: [T; 2]) -> Vec<u8> {
        let (mut description, [first, second]) = (Vec::new(), values.map(|it| it.to_bytes().unwrap()));
        T::schema(NEWEST).describe(&mut description);
        joined(&[description, first, second])
    }
    vec![seed([16, 9].map(Everything::sample)), seed([[Some(1u8); 2], [None; 2]]), seed([[(); 2]; 2])]
}

static TABLE: LazyLock<Arc<Huffman>> = LazyLock::new(|| Huffman::train([&[7; 99][..]]).into());

fn packing(compression: Compression) -> Packing {
    let mut packing = Packing::default();
    (packing.compression, packing.max_len, packing.aligns) = (compression, 1 << 16, true);
    packing
}

/// An envelope, and perhaps the table to expand it with.
pub(crate) fn envelope(input: &[u8]) {
    let table = messages(input).nth(1).and_then(|bytes| Huffman::from_bytes(bytes).ok());
    let packing = packing(Compression::Huffman(table.map_or_else(|| TABLE.clone(), Arc::new)));
    let Ok(first) = packing.unpack(messages(input).next().unwrap_or_default()) else { return };
    let mut bytes = Vec::new();
    packing.pack(first.kind, first.route, &first.body, &mut bytes);
    let second = packing.unpack(&bytes).unwrap();
    assert_eq!((first.kind, first.route, &*first.body), (second.kind, second.route, &*second.body));
}

pub(crate) fn envelope_seeds() -> Seeds {
    use Compression::{Deflate, Gzip, Snappy, Zstd};
    let seed = |compression| {
        let mut bytes = Vec::new();
        packing(compression).pack(Kind::Request(300), Route(9), &[7; 99], &mut bytes);
        joined(&[bytes, TABLE.to_bytes()])
    };
    [Compression::None, Deflate(1), Gzip(1), Snappy, Zstd(1), Compression::Huffman(TABLE.clone())]
        .map(seed)
        .into()
}

pub(crate) fn protocol_file(input: &[u8]) {
    static OURS: LazyLock<SchemaFile> = LazyLock::new(|| protocol().schema_file());
    let Ok(file) = String::from_utf8_lossy(input).parse::<SchemaFile>() else { return };
    _ = (file.breaks_in(&OURS), OURS.breaks_in(&file), file.to_string());
    file.listings().for_each(|listing| use_schema(listing.schema, [&[0; 64], &[1; 64]]));
}

pub(crate) fn protocol_file_seeds() -> Seeds {
    let small = Protocol::new(1..=1).unwrap().with_type::<Part>("Part");
    [protocol(), small].map(|it| serde_json::to_vec(&it.schema_file()).unwrap()).into()
}
