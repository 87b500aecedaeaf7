//! The figures of `docs/limits.md`, each at its edge and one past it.

use crate::codec::{Length, Linear, Quaternion, Unit, depth_around};
use crate::*;

#[test]
fn a_type_nests_24_deep() {
    let outcomes = [24, 25].map(|depth| {
        let (schema, value) = (1..depth).fold((Schema::Bool, Value::Bool(true)), |(schema, value), _| {
            (Schema::Array { len: 1, element: schema.into() }, Value::List(vec![value]))
        });
        let mut description = Vec::new();
        schema.describe(&mut description);
        [
            schema.encode(&value, &mut Vec::new()).is_ok(),
            schema.decode(&[1]).is_ok(),
            Schema::from_description(&mut Reader::new(&description)).is_ok(),
            Kinds::of(&schema).is_ok(),
            // The derive calls this in a constant, where a panic is a compile error.
            std::panic::catch_unwind(|| depth_around(&[depth - 1])).is_ok(),
        ]
    });
    assert_eq!(outcomes, [[true; 5], [false; 5]]);
}

#[test]
fn a_list_or_a_text_is_as_long_as_its_max_len() {
    let (list, text) =
        (Schema::List { max_len: 5, element: Schema::Bool.into() }, Schema::Text { max_len: 5 });
    let outcomes = [5, 6].map(|len| {
        [(&list, Value::List(vec![Value::Bool(true); len])), (&text, Value::Text("a".repeat(len)))]
            .map(|(schema, value)| schema.encode(&value, &mut Vec::new()).is_ok())
    });
    assert_eq!(outcomes, [[true; 2], [false; 2]]);
    assert_eq!([1 << 30, (1 << 30) + 1].map(|max| Length::new(max).is_ok()), [true, false]);
}

#[test]
fn a_float_has_2_to_the_32_steps_and_a_part_of_a_direction_3_to_24_bits() {
    let (last, mut bytes) = (4_294_967_295.0, Vec::new());
    let schema = Schema::Linear { min: 0.0, max: last, precision: 1.0, clamp: false };
    schema.encode(&Value::Float(last), &mut bytes).unwrap();
    assert_eq!(schema.decode(&bytes), Ok(Value::Float(last)));
    assert!(Linear::new(0.0, last + 1.0, 1.0, false).is_err());
    for (bits, is_taken) in [(2, false), (3, true), (24, true), (25, false)] {
        assert_eq!([Unit::new(bits, false).is_ok(), Quaternion::new(bits, false).is_ok()], [is_taken; 2]);
    }
}

#[test]
fn a_body_expands_to_a_mebibyte_by_every_method() {
    for compression in [
        Compression::None,
        #[cfg(feature = "deflate")]
        Compression::Deflate(1),
        #[cfg(feature = "deflate")]
        Compression::Gzip(1),
        #[cfg(feature = "snappy")]
        Compression::Snappy,
        #[cfg(feature = "zstd")]
        Compression::Zstd(1),
    ] {
        let packing = Packing { compression, ..Packing::default() };
        let outcomes = [1_048_576, 1_048_577].map(|len| {
            let mut packed = Vec::new();
            packing.pack(Kind::Notification, Route(1), &vec![7; len], &mut packed);
            packing.unpack(&packed).map(|envelope| envelope.body.len())
        });
        assert_eq!(outcomes, [Ok(1_048_576), Err(UnpackError::TooLarge(1_048_576))], "{packing:?}");
    }
}

#[test]
fn a_protocol_speaks_1000_versions_and_gives_512_bytes_of_advice() {
    assert_eq!([1000, 1001].map(|last| Protocol::new(1..=last).err()), [None, Some(ProtocolError::Versions)]);
    let ours = Protocol::new(1..=1).unwrap();
    let outcomes = [512, 513].map(|len| {
        ours.clone().with_advice(&"a".repeat(len)).map(|theirs| ours.agree(&theirs.greeting()).is_ok())
    });
    assert_eq!(outcomes, [Ok(true), Err(ProtocolError::Advice)]);
}

fn array(len: u32, element: Schema) -> Schema {
    Schema::Array { len, element: element.into() }
}

fn kinds(columns: impl IntoIterator<Item = u32>) -> Schema {
    let kind = |len| Variant::new("kind", vec![Field::new("a", array(len, Schema::Bool))]);
    Schema::Enum(columns.into_iter().map(kind).collect())
}

#[test]
fn an_entitys_type_has_so_many_kinds_columns_and_parts() {
    type Shape = fn(u32) -> Schema;
    let shapes: [(u32, &str, Shape); 6] = [
        (256, "256 kinds", |count| kinds((0..count).map(|_| 1))),
        (200, "200 columns", |count| array(count, Schema::Bool)),
        (100, "200 columns", |count| array(count, Schema::F64)),
        (8192, "8192 columns", |count| kinds([200; 40].into_iter().chain([count - 8000]))),
        (255, "name", |len| Schema::Struct(vec![Field::new(&"a".repeat(len as usize), Schema::Bool)])),
        // The kind, the list and the array are a part each.
        (32_768, "32768 parts", |count| Schema::List {
            max_len: 1,
            element: array(count - 3, Schema::Bool).into(),
        }),
    ];
    for (limit, words, shape) in shapes {
        assert_eq!(Kinds::of(&shape(limit)).err(), None, "{words}");
        let error = Kinds::of(&shape(limit + 1)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn elements_that_hold_nothing_fill_a_message_to_a_mebibyte() {
    let outcomes = [64, 65].map(|bits| {
        let (floats, nothing) = (array(131_071, Schema::F64), array(bits, Schema::Struct(Vec::new())));
        let schema = Schema::Struct(vec![Field::new("a", floats), Field::new("b", nothing)]);
        let mut bytes = Vec::new();
        schema.pack(&vec![0; 8 * 131_071], &mut bytes).ok().map(|()| bytes.len())
    });
    assert_eq!(outcomes, [Some(1_048_576), None]);
}

#[test]
fn a_steady_length_has_17_parts() {
    let outcomes = [17, 18].map(|len| {
        let marks = Marks::default().hint(Hint::SteadyLength(Vec::new()));
        let part = Schema::Ranged { min: -9, max: 9, clamp: false };
        Kinds::of(&Schema::Struct(vec![Field::new("a", array(len, part)).marked(marks)])).is_ok()
    });
    assert_eq!(outcomes, [true, false]);
}

#[test]
fn a_tick_rate_is_from_a_hundredth_to_100_000_hertz() {
    let rates = ["0.0099", "0.01", "100000", "100001"];
    assert_eq!(rates.map(|rate| rate.parse::<TickRate>().is_ok()), [false, true, true, false]);
}
