//! A hero's skills. `skills.tree` says when each runs and on which machine, and this is what each does.

use std::sync::LazyLock;

use tickwire::exact::{Fixed, Vec2};
use tickwire::sync::{Inputs, Seat};
use tickwire::wire::EntityId;
use tickwire::world::ai::{Mind, Phase, Side, Status, Tree};

use crate::body::snapped;
use crate::hero::BOLT_IDS;
use crate::{Action, Arena, BOLTS, Bolt, Effect, Pad};

// In metres a tick.
const SPEED: Fixed = Fixed::ratio(1, 5);
const DASH_SPEED: Fixed = Fixed::ratio(5, 8);
const BOLT_SPEED: Fixed = Fixed::ratio(3, 5);

const KEYS: [&str; 5] = ["beam_ready", "bolt_ready", "dash_ready", "is_up", "wanted"];
const IS_UP: usize = 3;
const WANTED: usize = 4;
const SLOTS: usize = 7;

pub(crate) type Skills = Mind<{ KEYS.len() }, SLOTS>;

#[derive(Clone, Copy)]
enum Skill {
    Run,
    Dash,
    Bolt,
    Beam,
    Wound,
    Jolt,
}

static TREE: LazyLock<Tree<Skill, { KEYS.len() }, SLOTS>> = LazyLock::new(|| {
    use Skill::*;
    let actions =
        [("run", Run), ("dash", Dash), ("bolt", Bolt), ("beam", Beam), ("wound", Wound), ("jolt", Jolt)];
    Tree::parse(include_str!("skills.tree"), KEYS, &actions).expect("every test reads it")
});

impl Arena {
    pub(crate) fn act(&mut self, seat: Seat, pad: &Pad, inputs: &Inputs<Pad>, effects: &mut Vec<Effect>) {
        let (hero, mut struck) = (&mut self.heroes[seat.index()], None);
        let mut skills = hero.skills;
        (skills.board[WANTED], skills.board[IS_UP]) = (hero.wanted(pad).into(), hero.body.is_up().into());
        let tilt = Vec2::from(pad.stick.map(|axis| Fixed::ratio(axis.into(), 80))).clamp_length(Fixed::ONE);
        let side = if inputs.is_predicting() { Side::Client } else { Side::Server };
        TREE.run(&mut skills, inputs.game_tick(), side, |call| {
            let hero = &mut self.heroes[seat.index()];
            match (call.action, call.phase) {
                (_, Phase::Abort) => {}
                (Skill::Run, _) => hero.stride(snapped(tilt * SPEED), pad, Action::Move),
                (Skill::Dash, phase) => {
                    let heading =
                        || if tilt == Vec2::ZERO { Vec2::from_angle(pad.aim) } else { tilt.normalized() };
                    let stride = if phase == Phase::Start {
                        snapped(heading() * DASH_SPEED)
                    } else {
                        hero.body.stride
                    };
                    hero.stride(stride, pad, Action::Dash);
                    return Status::Running;
                }
                (Skill::Bolt, _) => {
                    let id = BOLTS.start + u32::from(seat.0) * u32::from(BOLT_IDS) + u32::from(hero.presses);
                    let (place, stride) = (hero.body.place, snapped(Vec2::from_angle(pad.aim) * BOLT_SPEED));
                    self.set_bolt(EntityId(id), Some(Bolt { place, stride, age: 0 }));
                }
                (Skill::Beam, _) => struck = self.beam(seat, inputs, effects),
                (Skill::Wound, _) => _ = struck.map(|foe| self.wound(foe, call.amount as u8, effects)),
                (Skill::Jolt, _) => self.jolt = Some(self.clock),
            }
            Status::Success
        });
        // It is worked out afresh in each tick, so it need not cost bytes.
        skills.board[WANTED] = 0;
        self.heroes[seat.index()].skills = skills;
    }
}
