use std::f32::consts::{PI, TAU};

use fastrand::Rng;
use glam::{Quat, Vec3};
use tickwire::wire::{DecodeError, EntityId, Kinds, NEWEST, Reader, Schema, Value, Wire};

#[derive(Wire, Clone, Copy, Debug, PartialEq)]
enum Team {
    Red,
    Blue,
}

#[derive(Wire, Clone, Debug, PartialEq)]
struct Hero {
    #[wire(range = 0..=199)]
    hero: u8,
    #[wire(varint)]
    player: u64,
    #[wire(range = -100..=100, precision = 1.0 / 32.0)]
    position: [f32; 3],
    #[wire(range = 0..=3000)]
    hp: u16,
    #[wire(range = 0..=3000)]
    max_hp: u16,
    #[wire(range = 0..=500, clamp)]
    mana: u16,
    #[wire(angle, steps = 256)]
    facing: f32,
    skills: u16,
    #[wire(max_len = 8)]
    buffs: Vec<u16>,
    #[wire(range = 0..=1000)]
    speed: u16,
    team: Team,
    #[wire(range = 1..=30)]
    level: u8,
}

fn hero() -> Hero {
    Hero {
        hero: 42,
        player: 1001,
        position: [12.5, 0.0, -99.96875],
        hp: 1800,
        max_hp: 3000,
        mana: 320,
        facing: PI,
        skills: 0b1011,
        buffs: vec![1001, 2002, 40_000],
        speed: 350,
        team: Team::Blue,
        level: 18,
    }
}

#[test]
fn a_hero_takes_23_bytes_and_they_are_pinned() {
    let bytes = hero().to_bytes().unwrap();
    assert_eq!(
        format!("{bytes:02x?}").replace([' ', ','], ""),
        "[2ae907e10059004038dc050ab80030e903d207409c5e8d]"
    );
    assert_eq!((bytes.len(), Hero::from_bytes(&bytes)), (23, Ok(hero())));
}

#[test]
fn a_value_that_does_not_fit_is_named_or_clamped_and_never_wrapped() {
    let error = |change: fn(&mut Hero)| {
        let (mut hero, mut out) = (hero(), vec![7]);
        change(&mut hero);
        let error = hero.encode(NEWEST, &mut out).unwrap_err().to_string();
        assert_eq!(out, [7]);
        error
    };
    assert_eq!(error(|hero| hero.hp = 3001), "cannot send hp: 3001 is outside 0..=3000");
    assert_eq!(error(|hero| hero.level = 0), "cannot send level: 0 is outside 1..=30");
    assert_eq!(error(|hero| hero.position[2] = 100.5), "cannot send position.2: 100.5 is outside -100..=100");
    assert_eq!(
        error(|hero| hero.position[0] = f32::NAN),
        "cannot send position.0: NaN is outside -100..=100"
    );
    assert_eq!(error(|hero| hero.facing = f32::INFINITY), "cannot send facing: it is not a number");
    assert_eq!(
        error(|hero| hero.buffs = vec![0; 9]),
        "cannot send buffs: its length is 9, over the limit of 8"
    );
    let sent =
        Hero::from_bytes(&Hero { mana: 9999, facing: -PI / 2.0 + 3.0 * TAU, ..hero() }.to_bytes().unwrap());
    assert_eq!(sent, Ok(Hero { mana: 500, facing: 1.5 * PI, ..hero() }));

    assert!(f32::NAN.to_bytes().is_err() && f32::from_bytes(&f32::NAN.to_le_bytes()).is_err());
    let mut bytes = hero().to_bytes().unwrap();
    bytes[0] = 200;
    assert_eq!(Hero::from_bytes(&bytes), Err(DecodeError::Invalid("Hero.hero")));
}

#[test]
fn no_float_arrives_outside_its_range() {
    #[derive(Wire, Debug, PartialEq)]
    struct Scale(#[wire(range = 0.1..=9.7, precision = 1)] [f64; 2]);
    assert_eq!(Scale::from_bytes(&Scale([0.1, 9.7]).to_bytes().unwrap()), Ok(Scale([0.1, 9.7])));
    #[derive(Wire, Debug, PartialEq)]
    struct Vast(#[wire(range = 0..=1e39, precision = 1e37)] f32);
    assert_eq!(Vast::from_bytes(&[99]), Ok(Vast(f32::MAX)));
}

#[test]
fn whole_vectors_take_ranges_and_varints() {
    #[derive(Wire, Debug, PartialEq)]
    struct Cell(#[wire(range = -7..=7)] glam::IVec3, #[wire(varint)] glam::UVec2);
    let cell = Cell([-7, 0, 7].into(), [3, 31].into());
    let bytes = cell.to_bytes().unwrap();
    assert_eq!((bytes.len(), Cell::from_bytes(&bytes)), (3, Ok(cell)));
}

#[derive(Wire, Clone, Debug, PartialEq)]
struct Nothing;

#[derive(Wire, Clone, Debug, PartialEq)]
struct Pair<T>(T, Box<T>);

#[derive(Wire, Clone, Debug, PartialEq)]
enum Order {
    Stop,
    Attack(EntityId, #[wire(varint)] i64),
    Say {
        #[wire(max_len = [3, 12])]
        words: Vec<String>,
    },
}

/// One of everything that the derive can do.
#[derive(Wire, Clone, Debug, PartialEq)]
struct Everything {
    flags: Pair<bool>,
    whole: Pair<u64>,
    #[wire(range = -5..=i64::MAX)]
    wide: i64,
    exact: Pair<f32>,
    double: f64,
    #[wire(range = -10.0..=10.0, precision = 0.01, clamp)]
    place: Option<Vec3>,
    #[wire(log = 0.01..=1000, steps = 512)]
    mass: f32,
    #[wire(angle, steps = 360, turn = 360)]
    heading: f64,
    #[wire(unit, bits = 10)]
    aim: Vec3,
    #[wire(quaternion, bits = 9)]
    joints: [Quat; 2],
    #[wire(max_len = 5)]
    orders: Vec<Order>,
    #[wire(max_len = 1 << 30)]
    voids: Vec<Nothing>,
}

fn everything(rng: &mut Rng) -> Everything {
    let mut floats =
        std::iter::repeat_with(|| rng.f32() * 2.0 - 1.0).take(16).collect::<Vec<_>>().into_iter();
    let mut float = || floats.next().unwrap();
    let order = |rng: &mut Rng| match rng.u8(..3) {
        0 => Order::Stop,
        1 => Order::Attack(EntityId(rng.u32(..) >> rng.u8(..32)), rng.i64(..) >> rng.u8(..64)),
        _ => Order::Say {
            words: (0..rng.u8(..4)).map(|_| (0..rng.u8(..4)).map(|_| rng.char(..)).collect()).collect(),
        },
    };
    Everything {
        flags: Pair(rng.bool(), rng.bool().into()),
        whole: Pair(rng.u64(..), u64::MAX.into()),
        wide: rng.i64(-5..),
        exact: Pair(float(), f32::NEG_INFINITY.into()),
        double: rng.f64(),
        place: rng.bool().then(|| Vec3::new(float(), float(), float()) * 10.0),
        mass: 10f32.powf(rng.f32() * 5.0 - 2.0),
        heading: rng.f64() * 360.0,
        aim: Vec3::new(float(), float(), float()).normalize(),
        joints: [(); 2].map(|()| Quat::from_xyzw(float(), float(), float(), float()).normalize()),
        orders: (0..rng.u8(..6)).map(|_| order(rng)).collect(),
        voids: vec![Nothing; rng.usize(..3)],
    }
}

fn as_value(it: &Everything) -> Value {
    let floats = |parts: &[f32]| Value::List(parts.iter().map(|part| Value::Float((*part).into())).collect());
    let order = |order: &Order| match order {
        Order::Stop => Value::Variant(0, vec![]),
        Order::Attack(target, force) => {
            Value::Variant(1, vec![Value::Integer(target.0.into()), Value::Integer((*force).into())])
        }
        Order::Say { words } => {
            Value::Variant(2, vec![Value::List(words.iter().cloned().map(Value::Text).collect())])
        }
    };
    Value::List(vec![
        Value::List(vec![Value::Bool(it.flags.0), Value::Bool(*it.flags.1)]),
        Value::List(vec![Value::Integer(it.whole.0.into()), Value::Integer((*it.whole.1).into())]),
        Value::Integer(it.wide.into()),
        floats(&[it.exact.0, *it.exact.1]),
        Value::Float(it.double),
        Value::Option(it.place.map(|place| floats(&place.to_array()).into())),
        Value::Float(it.mass.into()),
        Value::Float(it.heading),
        floats(&it.aim.to_array()),
        Value::List(it.joints.iter().map(|joint| floats(&joint.to_array())).collect()),
        Value::List(it.orders.iter().map(order).collect()),
        Value::List(vec![Value::List(vec![]); it.voids.len()]),
    ])
}

/// The same but for the rounding to `f32`.
fn agree(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) => *a as f32 == *b as f32,
        (Value::Option(Some(a)), Value::Option(Some(b))) => agree(a, b),
        (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b)),
        _ => a == b,
    }
}

#[test]
fn the_interpreter_gives_the_derives_bytes_and_values_arrive_within_their_precision() {
    let (mut rng, schema) = (Rng::with_seed(1), Everything::schema(NEWEST));
    for _ in 0..5000 {
        let (sent, mut interpreted) = (everything(&mut rng), Vec::new());
        schema.encode(&as_value(&sent), &mut interpreted).unwrap();
        assert_eq!(interpreted, sent.to_bytes().unwrap());
        let got = Everything::from_bytes(&interpreted).unwrap();
        assert!(agree(&schema.decode(&interpreted).unwrap(), &as_value(&got)));

        assert!(got.place.zip(sent.place).is_none_or(|(a, b)| a.abs_diff_eq(b, 0.00501)));
        assert!(
            (got.mass / sent.mass).ln().abs() < 0.0114
                && ((got.heading - sent.heading + 0.5).rem_euclid(360.0)) <= 1.0
        );
        assert!(
            got.aim.distance(sent.aim) < 0.005
                && (0..2).all(|n| got.joints[n].angle_between(sent.joints[n]) < 0.01)
        );
        let Everything { place, mass, heading, aim, joints, .. } = sent.clone();
        assert_eq!(Everything { place, mass, heading, aim, joints, ..got }, sent);
    }
}

#[test]
fn a_schema_survives_its_description_and_a_value_its_row() {
    let (mut rng, schema, mut described) = (Rng::with_seed(1), Everything::schema(NEWEST), Vec::new());
    schema.describe(&mut described);
    assert_eq!(Schema::from_description(&mut Reader::new(&described)).as_ref(), Ok(&schema));
    let (kinds, mut row) = (Kinds::of(&schema).unwrap(), Vec::new());
    for _ in 0..5000 {
        let (bytes, mut joined) = (everything(&mut rng).to_bytes().unwrap(), Vec::new());
        let kind = kinds.split(&bytes, &mut row).unwrap();
        assert!(
            kinds.columns()[kind]
                .fields()
                .iter()
                .zip(&row)
                .all(|(column, value)| column.range().contains(value))
        );
        kinds.join(kind, &row, &mut joined).unwrap();
        assert_eq!(joined, bytes);
    }
}

#[test]
fn zero_the_axes_and_no_rotation_arrive_exactly() {
    for aim in [Vec3::X, Vec3::NEG_Y, Vec3::Z, Vec3::NEG_Z] {
        let rest = everything(&mut Rng::with_seed(1));
        let sent = Everything {
            place: Some(Vec3::ZERO),
            aim,
            joints: [Quat::IDENTITY; 2],
            mass: 1000.0,
            heading: 0.0,
            ..rest
        };
        assert_eq!(Everything::from_bytes(&sent.to_bytes().unwrap()), Ok(sent.clone()));
        assert_eq!(Everything { aim: aim * 2.0, ..sent }.to_bytes().unwrap_err().path(), "aim");
    }
}

#[test]
fn damaged_bytes_panic_neither_reader_take_little_memory_and_get_one_verdict() {
    let (mut rng, schema, mut taken) = (Rng::with_seed(1), Everything::schema(NEWEST), 0);
    for _ in 0..20_000 {
        let mut bytes = everything(&mut rng).to_bytes().unwrap();
        let at = rng.usize(..bytes.len());
        match rng.u8(..4) {
            0 => bytes.truncate(at),
            1 => bytes[at..].fill(0xff),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
        let held = allocation_counter::measure(|| {
            let is_taken = Everything::from_bytes(&bytes).is_ok();
            assert_eq!(schema.decode(&bytes).is_ok(), is_taken);
            taken += u32::from(is_taken);
        });
        assert!(held.bytes_max < 20_000);
    }
    assert!((2000..12_000).contains(&taken), "{taken}");
}

#[test]
fn a_schema_that_cannot_work_is_an_error() {
    let deep = (0..24).fold(Schema::Bool, |inner, _| Schema::Array { len: 1, element: inner.into() });
    let endless = Schema::Array { len: u32::MAX, element: Schema::Struct(vec![]).into() };
    let linear = Schema::Linear { min: 0.0, max: f64::NAN, precision: 0.0, clamp: true };
    let ranged = Schema::Ranged { min: i128::MIN, max: i128::MAX, clamp: true };
    for schema in
        [deep, endless, linear, ranged, Schema::Enum(vec![]), Schema::Varint { bits: 99, signed: true }]
    {
        assert!(schema.decode(&[0]).is_err(), "{schema:?}");
        for value in [Value::Float(0.0), Value::Integer(0), Value::Variant(0, vec![])] {
            assert!(schema.encode(&value, &mut Vec::new()).is_err());
        }
    }
}

#[test]
fn a_skipped_field_is_not_sent_and_reads_as_its_default() {
    #[derive(Wire, Debug, PartialEq)]
    struct Cached {
        #[wire(skip)]
        seen: std::collections::BTreeSet<usize>,
        hp: u8,
        #[wire(skip, default = 7)]
        zoom: usize,
    }
    let bytes = Cached { seen: [1].into(), hp: 9, zoom: 1 }.to_bytes().unwrap();
    assert_eq!(bytes, [9]);
    assert_eq!(Cached::from_bytes(&bytes), Ok(Cached { seen: [].into(), hp: 9, zoom: 7 }));
}

#[test]
fn two_values_are_told_apart_field_by_field_even_after_their_shapes_part() {
    #[derive(Wire)]
    enum Order {
        Hold,
        Move { to: u16 },
    }
    #[derive(Wire)]
    struct Army {
        #[wire(max_len = 9)]
        orders: Vec<Order>,
        #[wire(max_len = 9)]
        nothings: Vec<()>,
        target: Option<u32>,
        #[wire(max_len = 9)]
        name: String,
        drift: f32,
    }
    let [orders, others] = [
        vec![Order::Move { to: 1 }, Order::Hold],
        vec![Order::Move { to: 2 }, Order::Move { to: 3 }, Order::Hold],
    ];
    let first = Army { orders, nothings: vec![(); 3], target: Some(4), name: "a".into(), drift: 0.0 };
    let second = Army { orders: others, nothings: vec![(); 3], target: None, name: "\n".into(), drift: -0.0 };
    let [first, second] = [first, second].map(|army| army.to_bytes().unwrap());
    let found = |most| Army::schema(1).mismatches([&first, &second], most).unwrap();
    assert_eq!(
        found(9).iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "orders is a list of 2 against a list of 3",
            "orders[0].Move.to is 1 against 2",
            "orders[1] is Hold against Move",
            "target is Some against None",
            r#"name is "a" against "\n""#,
            "drift is 0.0 against -0.0",
        ]
    );
    assert_eq!(found(2).len(), 2);
    assert_eq!(Army::schema(1).mismatches([&first, &first], 9), Ok(vec![]));
    assert!(Army::schema(1).mismatches([&first, &first[..3]], 9).is_err());
}

#[test]
fn a_tuple_is_sent_as_a_struct_of_its_parts() {
    #[derive(Wire)]
    struct Parts(bool, Option<u16>, f32);
    type Tuple = (bool, Option<u16>, f32);

    let bytes = Parts(true, Some(7), 0.5).to_bytes().unwrap();
    assert_eq!((true, Some(7_u16), 0.5_f32).to_bytes().unwrap(), bytes);
    assert_eq!(Tuple::from_bytes(&bytes), Ok((true, Some(7), 0.5)));
    assert_eq!((Tuple::schema(1), Tuple::DEPTH), (Parts::schema(1), Parts::DEPTH));

    #[derive(Wire)]
    struct Holder((bool, bool));
    assert!(matches!(Holder::schema(1), Schema::Struct(fields) if fields[0].type_name.is_none()));
}
