//! Calls with every kind of field, and with names that other languages keep for themselves.

use std::sync::atomic::{AtomicU32, Ordering};

use tickwire::client::{CallError, Request};
use tickwire::exact::{Fixed, Vec2, Vec3};
use tickwire::server::{App, Caller};
use tickwire::wire::{Protocol, ProtocolError, Wire};

use crate::rovers::{Horn, Paint, Stick, Thing, Truth};

#[derive(Wire)]
#[wire(id = 0x01_00_0001)]
struct Add(#[wire(range = -1000..=1000)] i16, #[wire(range = -1000..=1000)] i16);

#[derive(Wire, Debug)]
enum AddError {
    TooSmall,
    TooLarge { by: u16 },
}

/// Its answer counts the purchases so far.
#[derive(Wire)]
#[wire(id = 0x01_00_0002)]
struct Buy;

/// It is never answered.
#[derive(Wire)]
#[wire(id = 0x01_00_0003)]
struct Stall;

/// It is pushed back.
#[derive(Wire)]
#[wire(id = 0x01_00_0004)]
struct Shout(#[wire(max_len = 5000)] String);

/// It comes back if it is equal to the server's own, and else that is the error.
#[derive(Wire, Clone, Debug, PartialEq)]
#[wire(id = 0x01_00_0005)]
struct Everything {
    class: bool,
    int: i32,
    long: i64,
    ulong: u64,
    #[wire(varint)]
    uint: u32,
    float: f32,
    #[wire(range = -10..=10, precision = 0.25)]
    double: f64,
    #[wire(angle, steps = 360, turn = 360)]
    everything: f32,
    #[wire(unit, bits = 8)]
    this: [f64; 3],
    #[wire(quaternion, bits = 8)]
    base: [f64; 4],
    fixed: Fixed,
    r#in: Vec2,
    out: Option<Vec3>,
    #[wire(max_len = 20)]
    to_string: String,
    #[wire(max_len = 20)]
    byte: Vec<u8>,
    #[wire(max_len = [3, 9])]
    params: Vec<Option<String>>,
    null: [Option<Option<u8>>; 3],
    sizeof: [i8; 6],
    void: (),
    schema: Schema,
    #[wire(max_len = 4)]
    object: Vec<Object>,
    kind: Kind,
}

#[derive(Wire, Clone, Debug, PartialEq)]
enum Kind {
    Sword(u8),
    Coin,
}

#[derive(Wire, Clone, Debug, PartialEq)]
enum Schema {
    Read,
    Write,
}

#[derive(Wire, Clone, Debug, PartialEq)]
#[allow(clippy::enum_variant_names, reason = "C# does not allow it at all")]
enum Object {
    Kind,
    Tag(u8),
    Object { namespace: Schema, equals: u8 },
}

macro_rules! requests {
    ($($request:ty => $response:ty, $error:ty, $is_critical:literal;)*) => {$(
        impl Request for $request {
            type Response = $response;
            type Error = $error;
            const IS_CRITICAL: bool = $is_critical;
        }
    )*};
}

requests! {
    Add => i16, AddError, false;
    Buy => u32, (), true;
    Stall => (), (), false;
    Everything => Everything, Everything, false;
}

fn everything() -> Everything {
    Everything {
        class: true,
        int: i32::MIN,
        long: i64::MIN,
        ulong: u64::MAX,
        uint: u32::MAX,
        float: 1.5,
        double: -2.25,
        everything: 90.0,
        this: [0.0, 0.0, 1.0],
        base: [0.0, 0.0, 0.0, 1.0],
        fixed: Fixed::PI,
        r#in: Vec2::new(1.into(), -Fixed::HALF),
        out: Some(Vec3::new(1.into(), 2.into(), 3.into())),
        to_string: "héllo 世界".into(),
        byte: vec![0, 255, 7],
        params: vec![Some("eight by".into()), None, Some(String::new())],
        null: [None, Some(None), Some(Some(9))],
        sizeof: [-128, -1, 0, 1, 2, 127],
        void: (),
        schema: Schema::Write,
        object: vec![Object::Kind, Object::Tag(4), Object::Object { namespace: Schema::Write, equals: 5 }],
        kind: Kind::Sword(6),
    }
}

pub(crate) fn protocol() -> Result<Protocol, ProtocolError> {
    let protocol = Protocol::new(1..=1)?.with_type::<Thing>("Thing").with_type::<Stick>("Stick");
    let protocol = protocol.with_type::<Paint>("Paint").with_type::<Horn>("Horn").with::<Shout>()?;
    protocol
        .with_request::<Add>()?
        .with_request::<Buy>()?
        .with_request::<Stall>()?
        .with_request::<Everything>()?
        .with_request::<Truth>()
}

pub(crate) fn add_to(app: App) -> App {
    static BOUGHT: AtomicU32 = AtomicU32::new(0);
    app.call(async |_, Add(a, b)| match a + b {
        ..0 => Err(CallError::Game(AddError::TooSmall)),
        sum @ 101.. => Err(CallError::Game(AddError::TooLarge { by: sum as u16 - 100 })),
        sum => Ok(sum),
    })
    .call(async |_, Buy| Ok(BOUGHT.fetch_add(1, Ordering::Relaxed) + 1))
    .call(async |_, Stall| std::future::pending().await)
    .call(
        async |_, given: Everything| {
            if given == everything() { Ok(given) } else { Err(CallError::Game(everything())) }
        },
    )
    .on(async |Caller { player, .. }, shout: Shout| player.push(&shout))
}
