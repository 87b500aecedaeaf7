use tickwire::exact::{Fixed, Vec2};
use tickwire::wire::{Flat, NEWEST, Reader, Schema, Shaped, Wire};

#[derive(Wire, Clone, Debug, PartialEq)]
struct Ship {
    #[wire(max_len = 20)]
    name: String,
    #[wire(range = -100..=100, precision = 0.25)]
    place: [f64; 2],
    #[wire(angle, steps = 360, turn = 360)]
    heading: f64,
    #[wire(quaternion, bits = 12)]
    rotation: [f64; 4],
    #[wire(unit, bits = 12)]
    aim: Option<[f64; 3]>,
    exact: Vec2,
    #[wire(blend = step)]
    price: f32,
    #[wire(max_len = 3, range = -100..=100, blend = linear)]
    shields: Vec<i8>,
    ammo: u64,
    load: Load,
}

#[derive(Wire, Clone, Debug, PartialEq)]
enum Load {
    Empty,
    Ore(f64),
    Probe {
        depth: f64,
        #[wire(teleports)]
        warps: bool,
    },
}

fn ship(random: &mut fastrand::Rng) -> Ship {
    let (half, mut number) = (f64::from(random.i8(..)) / 40.0, || f64::from(random.i8(-90..90)));
    let ship = Ship {
        name: "é".repeat(number().abs() as usize / 10),
        place: [number(), number()],
        heading: 4.0 * number(),
        rotation: [0.0, half.sin(), 0.0, half.cos()],
        aim: (number() > -60.0).then(|| [half.cos(), 0.0, half.sin()]),
        exact: Vec2::new(Fixed::from_f64(number()), Fixed::ONE),
        price: number() as f32,
        shields: vec![number() as i8; 2 + usize::from(number() > 60.0)],
        ammo: u64::MAX - number().abs() as u64,
        load: [Load::Empty, Load::Ore(number()), Load::Probe { depth: number(), warps: number() > 0.0 }]
            [number().abs() as usize % 3]
            .clone(),
    };
    Ship::from_bytes(&ship.to_bytes().unwrap()).unwrap()
}

/// As a client gets it.
fn schema() -> Schema {
    let mut described = Vec::new();
    Ship::schema(NEWEST).describe(&mut described);
    Schema::from_description(&mut Reader::new(&described)).unwrap()
}

fn flat(ship: &Ship) -> Flat {
    let mut flat = Flat::default();
    schema().unpack(&ship.to_bytes().unwrap(), &mut flat.0).unwrap();
    flat
}

#[test]
fn a_flat_value_blends_and_encodes_as_its_type_does() {
    let (schema, mut random) = (schema(), fastrand::Rng::with_seed(1));
    for share in [0.0, 0.25, -0.125, 1.5].repeat(200) {
        let [from, to] = [(); 2].map(|()| ship(&mut random));
        let (mut typed, mut untyped, mut bytes) = (from.clone(), flat(&from), Vec::new());
        typed.blend(&from, &to, share);
        untyped.blend_as(&schema, &flat(&from), &flat(&to), share);
        schema.pack(&untyped.0, &mut bytes).unwrap();
        assert_eq!(bytes, typed.to_bytes().unwrap(), "{from:?} to {to:?}");
        let (form, words) = schema.part(&untyped.0, "place").unwrap();
        assert!(form.numbers(words).eq(typed.place), "nothing is rounded");
    }
}

#[test]
fn a_part_is_found_by_its_path_with_or_without_its_variant() {
    let ship = Ship {
        aim: None,
        shields: vec![3, -4],
        load: Load::Probe { depth: 2.5, warps: true },
        ..ship(&mut fastrand::Rng::with_seed(1))
    };
    let (schema, Flat(words)) = (schema(), flat(&ship));
    let number = |path| schema.part(&words, path).and_then(|(form, words)| form.number(words));
    let found = ["shields.1", "exact.1", "load", "load.Probe.depth", "load.warps"].map(number);
    assert_eq!(found, [-4.0, 1.0, 2.0, 2.5, 1.0].map(Some));
    assert_eq!(["shields.2", "aim", "load.Ore", "name", "nothing", "price.0"].map(number), [None; 6]);
}

#[test]
fn a_damaged_flat_value_is_an_error_that_names_its_field() {
    let (schema, mut random) = (schema(), fastrand::Rng::with_seed(2));
    let Flat(sound) = flat(&Ship { name: "abc".into(), ..ship(&mut random) });
    let error = |place: usize, word: u64| {
        let mut words = sound.clone();
        words[8 * place..][..8].copy_from_slice(&word.to_le_bytes());
        schema.pack(&words, &mut Vec::new()).unwrap_err().to_string()
    };
    assert!(error(0, 21).contains("name: its length is 21") && error(1, 255).contains("name: invalid utf-8"));
    assert_eq!(error(3, 500_f64.to_bits()), "cannot send place.1: 500 is outside -100..=100");
    assert!(
        schema
            .pack(&[&sound[..], &[0; 8]].concat(), &mut Vec::new())
            .unwrap_err()
            .to_string()
            .contains("8 bytes follow")
    );

    for _ in 0..20_000 {
        let mut words = Flat(sound[..random.usize(sound.len() - 30..=sound.len())].into());
        (0..3).for_each(|_| *random.choice(&mut words.0).unwrap() = random.u8(..));
        let mut bytes = Vec::new();
        assert_eq!(schema.pack(&words.0, &mut bytes).is_ok(), Ship::from_bytes(&bytes).is_ok());
        assert!(schema.part(&words.0, "load.depth").is_none_or(|(_, part)| part.len() == 8));
        words.clone().blend_as(&schema, &Flat(sound.clone()), &words, 0.5);
    }
}

#[test]
fn a_flat_value_is_only_so_long() {
    let is_read = |len: u32| {
        // Each bit becomes a word.
        let bits = Schema::Array { len, element: Schema::Bool.into() };
        let mut flat = Vec::with_capacity(256 << 20);
        bits.unpack(&vec![0; len.div_ceil(8) as usize], &mut flat).map(|()| flat.len()).ok()
    };
    assert_eq!([32 << 20, (32 << 20) + 1].map(is_read), [Some(256 << 20), None]);
}
