//! A hero's state in each format. Every contender starts from its own type, and ends with every field read.

use capnp::private::layout::{PointerBuilder, PointerReader, StructBuilder, StructReader, StructSize};
use capnp::traits::{FromPointerBuilder, FromPointerReader};
use capnp::{Word, primitive_list};
use flatbuffers::{FlatBufferBuilder, ForwardsUOffset, Vector};
use serde::{Deserialize, Serialize};
use tickwire::wire::Wire;

#[derive(Wire, Serialize, Deserialize, bitcode::Encode, bitcode::Decode, Clone, Debug, PartialEq)]
pub struct Hero {
    #[wire(range = 0..=199)]
    pub hero: u8,
    #[wire(varint)]
    pub player: u32,
    #[wire(range = -100..=100, precision = 1.0 / 32.0)]
    pub position: [f32; 3],
    #[wire(range = 0..=3000)]
    pub hp: u16,
    #[wire(range = 0..=3000)]
    pub max_hp: u16,
    #[wire(range = 0..=500)]
    pub mana: u16,
    #[wire(angle, steps = 256, turn = 360)]
    pub facing: f32,
    pub skills: u16,
    #[wire(max_len = 8)]
    pub buffs: Vec<u16>,
    #[wire(range = 0..=1000)]
    pub speed: u16,
    pub is_red: bool,
    #[wire(range = 1..=30)]
    pub level: u8,
}

impl Hero {
    /// Its floats lie on our steps, so that every format gives it back exactly.
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        let max_hp = rng.u16(500..=3000);
        Self {
            hero: rng.u8(..200),
            player: rng.u32(..1000),
            position: [(); 3].map(|()| f32::from(rng.i16(-3200..=3200)) / 32.0),
            hp: rng.u16(..=max_hp),
            max_hp,
            mana: rng.u16(..=500),
            facing: f32::from(rng.u8(..)) * 360.0 / 256.0,
            skills: rng.u16(..),
            buffs: (0..3).map(|_| rng.u16(..5000)).collect(),
            speed: rng.u16(..=1000),
            is_red: rng.bool(),
            level: rng.u8(1..=30),
        }
    }

    fn floats(&self) -> [f32; 4] {
        [self.position[0], self.position[1], self.position[2], self.facing]
    }

    fn shorts(&self) -> [u16; 5] {
        [self.hp, self.max_hp, self.mana, self.skills, self.speed]
    }

    pub fn sum(&self) -> u32 {
        let bytes = [self.hero, self.level, self.is_red.into()];
        sum(self.player, self.floats(), self.shorts().into_iter().chain(self.buffs.iter().copied()), bytes)
    }
}

fn sum(player: u32, floats: [f32; 4], shorts: impl Iterator<Item = u16>, bytes: [u8; 3]) -> u32 {
    let numbers =
        floats.map(f32::to_bits).into_iter().chain(shorts.map(u32::from)).chain(bytes.map(u32::from));
    numbers.fold(player, u32::wrapping_add)
}

#[derive(prost::Message)]
pub struct ProtoHero {
    #[prost(uint32, tag = "1")]
    hero: u32,
    #[prost(uint32, tag = "2")]
    player: u32,
    #[prost(float, tag = "3")]
    x: f32,
    #[prost(float, tag = "4")]
    y: f32,
    #[prost(float, tag = "5")]
    z: f32,
    #[prost(uint32, tag = "6")]
    hp: u32,
    #[prost(uint32, tag = "7")]
    max_hp: u32,
    #[prost(uint32, tag = "8")]
    mana: u32,
    #[prost(float, tag = "9")]
    facing: f32,
    #[prost(uint32, tag = "10")]
    skills: u32,
    #[prost(uint32, repeated, tag = "11")]
    buffs: Vec<u32>,
    #[prost(uint32, tag = "12")]
    speed: u32,
    #[prost(bool, tag = "13")]
    is_red: bool,
    #[prost(uint32, tag = "14")]
    level: u32,
}

impl ProtoHero {
    pub fn of(it: &Hero) -> Self {
        let ([x, y, z, facing], [hp, max_hp, mana, skills, speed]) =
            (it.floats(), it.shorts().map(u32::from));
        let (hero, level, buffs) =
            (it.hero.into(), it.level.into(), it.buffs.iter().map(|buff| (*buff).into()).collect());
        Self {
            hero,
            player: it.player,
            x,
            y,
            z,
            hp,
            max_hp,
            mana,
            facing,
            skills,
            buffs,
            speed,
            is_red: it.is_red,
            level,
        }
    }

    pub fn sum(&self) -> u32 {
        let shorts = [self.hp, self.max_hp, self.mana, self.skills, self.speed]
            .into_iter()
            .chain(self.buffs.iter().copied());
        let bytes = [self.hero as u8, self.level as u8, self.is_red.into()];
        sum(self.player, [self.x, self.y, self.z, self.facing], shorts.map(|short| short as u16), bytes)
    }
}

// The two below make the calls that their schema compilers would generate, which spares building those.

const fn slot(field: usize) -> u16 {
    4 + 2 * field as u16
}

/// It is read without its verifier, which only helps it.
pub fn through_flatbuffers(it: &Hero, builder: &mut FlatBufferBuilder<'_>) -> (usize, u32) {
    builder.reset();
    let buffs = builder.create_vector(&it.buffs);
    let start = builder.start_table();
    builder.push_slot_always(slot(0), buffs);
    builder.push_slot(slot(1), it.player, 0);
    (2..).zip(it.floats()).for_each(|(field, value)| builder.push_slot(slot(field), value, 0.0));
    (6..).zip(it.shorts()).for_each(|(field, value)| builder.push_slot(slot(field), value, 0));
    (11..)
        .zip([it.hero, it.level, it.is_red.into()])
        .for_each(|(field, value)| builder.push_slot(slot(field), value, 0));
    let root = builder.end_table(start);
    builder.finish_minimal(root);

    let bytes = std::hint::black_box(builder.finished_data());
    // SAFETY: the buffer has just been built, with these types in these slots.
    unsafe {
        let table = flatbuffers::root_unchecked::<flatbuffers::Table<'_>>(bytes);
        let buffs = table.get::<ForwardsUOffset<Vector<'_, u16>>>(slot(0), None).unwrap();
        let floats = [2, 3, 4, 5].map(|field| table.get::<f32>(slot(field), Some(0.0)).unwrap());
        let shorts = [6, 7, 8, 9, 10].map(|field| table.get::<u16>(slot(field), Some(0)).unwrap());
        let small = [11, 12, 13].map(|field| table.get::<u8>(slot(field), Some(0)).unwrap());
        (
            bytes.len(),
            sum(table.get::<u32>(slot(1), Some(0)).unwrap(), floats, shorts.into_iter().chain(buffs), small),
        )
    }
}

const SIZE: StructSize = StructSize { data: 5, pointers: 1 };

struct Building<'a>(StructBuilder<'a>);
struct Reading<'a>(StructReader<'a>);

impl<'a> FromPointerBuilder<'a> for Building<'a> {
    fn init_pointer(builder: PointerBuilder<'a>, _: u32) -> Self {
        Self(builder.init_struct(SIZE))
    }

    fn get_from_pointer(builder: PointerBuilder<'a>, default: Option<&'a [Word]>) -> capnp::Result<Self> {
        builder.get_struct(SIZE, default).map(Self)
    }
}

impl<'a> FromPointerReader<'a> for Reading<'a> {
    fn get_from_pointer(reader: &PointerReader<'a>, default: Option<&'a [Word]>) -> capnp::Result<Self> {
        reader.get_struct(default).map(Self)
    }
}

/// It builds in `scratch`, and reads with no allocation.
pub fn through_capnp(
    it: &Hero,
    scratch: &mut capnp::message::SingleSegmentAllocator<'_>,
    out: &mut Vec<u8>,
) -> capnp::Result<u32> {
    let mut message = capnp::message::Builder::new(scratch);
    let Building(root) = message.init_root();
    root.set_data_field(0, it.player);
    (1..).zip(it.floats()).for_each(|(place, value)| root.set_data_field(place, value));
    (10..).zip(it.shorts()).for_each(|(place, value)| root.set_data_field(place, value));
    (30..)
        .zip([it.hero, it.level, it.is_red.into()])
        .for_each(|(place, value)| root.set_data_field(place, value));
    let mut buffs =
        primitive_list::Builder::<u16>::init_pointer(root.get_pointer_field(0), it.buffs.len() as u32);
    (0..).zip(&it.buffs).for_each(|(place, buff)| buffs.set(place, *buff));
    capnp::serialize::write_message(&mut *out, &message)?;

    let bytes = &mut std::hint::black_box(&out[..]);
    let message = capnp::serialize::read_message_from_flat_slice_no_alloc(bytes, Default::default())?;
    let Reading(root) = message.get_root()?;
    let buffs = primitive_list::Reader::<u16>::get_from_pointer(&root.get_pointer_field(0), None)?;
    let shorts =
        [10, 11, 12, 13, 14].map(|place| root.get_data_field::<u16>(place)).into_iter().chain(buffs.iter());
    let (floats, small) = (
        [1, 2, 3, 4].map(|place| root.get_data_field(place)),
        [30, 31, 32].map(|place| root.get_data_field(place)),
    );
    Ok(sum(root.get_data_field(0), floats, shorts, small))
}
