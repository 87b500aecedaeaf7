//! What the demo needs of a game: who plays it, and how it is shown.

use std::time::Duration;

use arena::Arena;
use duel::Duel;
use serde::Deserialize;
use serde_json::{Value, json};
use tickwire::authority::Sight;
use tickwire::exact::{Fixed, Vec2};
use tickwire::interest::Index;
use tickwire::snapshot::Priority;
use tickwire::sync::{Header, Seat, Simulation};
use tickwire::wire::Wire;

/// Two recorded controllers, 60 times a second.
pub(super) struct Script(pub(super) Vec<[duel::Pad; 2]>);

impl Script {
    pub(super) fn length(&self) -> Duration {
        Duration::from_secs(self.0.len() as u64) / 60
    }

    /// Further pairs of seats play the same two from further on.
    pub(super) fn at(&self, seat: Seat, time: Duration) -> duel::Pad {
        let row = (time.as_micros() * 60 / 1_000_000) as usize + seat.index() / 2 * self.0.len() / 5;
        self.0[row % self.0.len()][seat.index() % 2]
    }
}

/// What the person at the page holds.
#[derive(Clone, Copy, Deserialize)]
pub(super) struct Keys {
    /// To the right and down, from -1 to 1.
    stick: [f64; 2],
    aim: f64,
    /// The first weapon, the second, and a dash or a jump.
    buttons: [bool; 3],
}

impl Keys {
    fn stick(&self) -> [i8; 2] {
        self.stick.map(|axis| (axis * 80.0) as i8)
    }
}

fn set_of<T: std::iter::Sum>(held: [bool; 3], buttons: [T; 3]) -> T {
    held.into_iter().zip(buttons).filter_map(|(is_held, button)| is_held.then_some(button)).sum()
}

pub(super) trait Bundled: Simulation + Wire + Clone + 'static {
    type Bot;

    fn header(seed: u64) -> Header;

    /// One for each seat.
    fn bots(seed: u64) -> Vec<Self::Bot>;

    fn play(&self, bot: &mut Self::Bot, seat: Seat) -> Self::Input;

    /// From a recorded controller.
    fn scripted(pad: duel::Pad) -> Self::Input;

    fn keyed(keys: &Keys) -> Self::Input;

    fn wins(&self) -> [u32; 2];

    /// As `types.d.ts` has them.
    fn picture(&self) -> Value;

    fn effect(effect: &Self::Effect) -> Value;
}

impl Bundled for Duel {
    type Bot = duel::Bot;

    fn header(seed: u64) -> Header {
        duel::header(seed)
    }

    fn bots(seed: u64) -> Vec<duel::Bot> {
        [1, 2].map(|seat| duel::Bot::new(seed.wrapping_add(seat))).into()
    }

    fn play(&self, bot: &mut duel::Bot, seat: Seat) -> duel::Pad {
        bot.play(self, seat)
    }

    fn scripted(pad: duel::Pad) -> duel::Pad {
        pad
    }

    fn keyed(keys: &Keys) -> duel::Pad {
        let buttons = set_of(keys.buttons, [duel::Pad::PUNCH, duel::Pad::THROW, duel::Pad::JUMP]);
        duel::Pad {
            stick: keys.stick(),
            trigger: if keys.stick[1] > 0.5 { 140 } else { 0 },
            buttons,
            ..Default::default()
        }
    }

    fn wins(&self) -> [u32; 2] {
        self.fighters.map(|fighter| fighter.wins)
    }

    fn picture(&self) -> Value {
        let units = self.fighters.iter().zip(0..).map(|(fighter, id)| {
            let (action, facing) =
                (format!("{:?}", fighter.action), if fighter.faces_right { 0.0 } else { Fixed::PI.to_f64() });
            json!({
                "id": id, "team": id, "isHero": true, "place": fighter.place.to_f64(), "facing": facing,
                "health": fighter.health, "action": action.split('(').next(),
            })
        });
        let shots = self
            .fireballs
            .iter()
            .map(|it| json!({ "team": it.owner.0, "place": it.place.to_f64(), "stride": [0, 0] }));
        json!({ "units": Value::from_iter(units), "shots": Value::from_iter(shots), "score": self.wins(), "waits": [] })
    }

    fn effect(effect: &duel::Effect) -> Value {
        match effect {
            duel::Effect::Hit(seat) => json!({ "kind": "hit", "unit": seat.0, "by": 1 - seat.0 }),
            duel::Effect::Blocked(seat) => json!({ "kind": "block", "unit": seat.0 }),
            duel::Effect::KnockOut(seat) => json!({ "kind": "fall", "unit": seat.0 }),
        }
    }
}

impl Bundled for Arena {
    type Bot = arena::Bot;

    fn header(seed: u64) -> Header {
        arena::header(seed)
    }

    fn bots(seed: u64) -> Vec<arena::Bot> {
        (0..arena::HEROES as u64)
            .map(|seat| arena::Bot::new(seed.wrapping_mul(16).wrapping_add(seat)))
            .collect()
    }

    fn play(&self, bot: &mut arena::Bot, seat: Seat) -> arena::Pad {
        bot.play(seat, &Vec::from_iter(self.things()))
    }

    /// It aims by the second stick, or else where it runs.
    fn scripted(pad: duel::Pad) -> arena::Pad {
        let aim = if pad.c_stick == [0; 2] { pad.stick } else { pad.c_stick }
            .map(|axis| Fixed::from_int(axis.into()));
        let held =
            [duel::Pad::PUNCH, duel::Pad::THROW, duel::Pad::JUMP].map(|button| pad.buttons & button != 0);
        arena::Pad { stick: pad.stick, aim: Vec2::from(aim).angle(), buttons: set_of(held, ARENA_BUTTONS) }
    }

    fn keyed(keys: &Keys) -> arena::Pad {
        arena::view::pad(keys.stick, keys.aim, keys.buttons)
    }

    fn wins(&self) -> [u32; 2] {
        self.score.map(u32::from)
    }

    fn picture(&self) -> Value {
        let mut picture = arena::view::picture(self.things(), self.clock, Seat(0));
        let route = |(unit, corners): (usize, Vec<Vec2>)| json!({ "team": arena::team_of(unit), "corners": Vec::from_iter(corners.into_iter().map(Vec2::to_f64)) });
        picture["routes"] = self.routes().map(route).collect();
        picture
    }

    fn effect(effect: &arena::Effect) -> Value {
        arena::view::effect(effect)
    }
}

const ARENA_BUTTONS: [u8; 3] = [arena::Pad::BEAM, arena::Pad::BOLT, arena::Pad::DASH];

/// It reaches a little further than a beam does.
pub(super) fn arena_sight() -> Sight {
    let mut sight = Sight::new(&[(17.0, Priority::default())]);
    sight.interest.index = Index::Towers;
    sight
}

pub(super) fn arena_map() -> Value {
    let (mut map, interest) = (arena::view::map(), arena_sight().interest);
    map["sight"] =
        json!({ "radius": interest.layers[0], "margin": interest.margin, "cell": interest.cell_width() });
    map
}
