use glam::{Quat, Vec3};
use tickwire::exact::Fixed;
use tickwire::wire::{NEWEST, Reader, Schema, Wire};

#[derive(Wire, Clone, Debug, Default, PartialEq)]
struct Ship {
    #[wire(range = -100..=100, precision = 1, tolerance = 2)]
    place: Vec3,
    #[wire(angle, steps = 360, turn = 360, tolerance = 5)]
    heading: f32,
    #[wire(quaternion, bits = 12, tolerance = 0.1)]
    rotation: Quat,
    exact_rotation: Quat,
    #[wire(tolerance = 0.5)]
    fuel: Option<Fixed>,
    #[wire(blend = step)]
    price: f32,
    #[wire(range = 0..=100, blend = linear)]
    shield: u8,
    ammo: u8,
    #[wire(teleports)]
    warps: u8,
}

fn ship(x: f32, heading: f32, turn: f32, number: u8) -> Ship {
    let (rotation, fuel) = (Quat::from_rotation_z(turn), Some(i32::from(number).into()));
    let (place, price) = (Vec3::X * x, number.into());
    Ship {
        place,
        heading,
        rotation,
        exact_rotation: -rotation,
        fuel,
        price,
        shield: number,
        ammo: number,
        warps: 0,
    }
}

#[test]
fn each_field_blends_in_its_own_way_and_is_not_rounded_to_its_steps() {
    let (from, to) = (ship(0.0, 350.0, 2.8, 0), ship(1.0, 30.0, -2.8, 40));
    let mut between = from.clone();
    between.blend(&from, &to, 0.25);
    let (rotation, exact_rotation) = (between.rotation, between.exact_rotation);
    assert_eq!(between, Ship { price: 0.0, ammo: 0, rotation, exact_rotation, ..ship(0.25, 360.0, 0.0, 10) });
    let turned = Quat::from_rotation_z(2.8 + (std::f32::consts::TAU - 5.6) / 4.0);
    assert!([rotation, exact_rotation].iter().all(|it| it.dot(turned).abs() > 0.999_999));

    let mut warped = from.clone();
    warped.blend(&from, &Ship { warps: 1, ..to }, 0.25);
    assert_eq!(warped, from);
}

#[test]
fn a_disagreement_is_the_first_field_past_its_tolerance() {
    let mut described = Vec::new();
    Ship::schema(NEWEST).describe(&mut described);
    let (schema, base) =
        (Schema::from_description(&mut Reader::new(&described)).unwrap(), ship(0.0, 358.0, 0.0, 0));
    let field = |other: Ship| {
        let other = Ship { exact_rotation: base.exact_rotation, ..other }.to_bytes().unwrap();
        schema.disagreement([&base.to_bytes().unwrap(), &other]).unwrap().map(|it| it.field)
    };
    assert_eq!(field(Ship { fuel: Some(Fixed::HALF), ..ship(2.0, 3.0, 0.09, 0) }), None);
    let others = [
        ship(3.0, 358.0, 0.0, 0),
        ship(0.0, 4.0, 0.0, 0),
        ship(0.0, 358.0, 0.11, 0),
        ship(0.0, 358.0, 0.0, 1),
    ];
    assert_eq!(others.map(|other| field(other).unwrap()), ["place[0]", "heading", "rotation", "fuel"]);
    assert_eq!(field(Ship { price: 1e-9, ..base.clone() }).unwrap(), "price");
}
