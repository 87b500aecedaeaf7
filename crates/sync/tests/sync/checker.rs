use std::cell::Cell;
use std::rc::Rc;

use tickwire_sync::*;
use tickwire_wire::{DecodeError, Tick, Wire};

use crate::game::*;

#[derive(Wire, Clone, Debug, Default)]
#[wire(crate = tickwire_wire)]
struct Hero {
    hp: u32,
    #[wire(skip)]
    combo: u32,
    #[wire(range = 0..=1000, precision = 1)]
    x: f32,
}

/// Each input is a mistake that games make.
#[derive(Wire, Clone, Debug, Default)]
#[wire(crate = tickwire_wire)]
struct Sloppy {
    heroes: [Hero; 2],
    #[wire(skip)]
    shared: Rc<Cell<u32>>,
    #[wire(skip)]
    seed: u64,
}

impl Simulation for Sloppy {
    type Input = u8;
    type Command = ();
    type Effect = u32;

    fn start(header: &Header) -> Result<Self, DecodeError> {
        Ok(Self { seed: header.seed, ..Self::default() })
    }

    fn restored(&mut self, header: &Header) -> Result<(), DecodeError> {
        self.seed = header.seed;
        Ok(())
    }

    fn step(&mut self, _: Tick, inputs: &Inputs<u8>, effects: &mut Vec<u32>) {
        let hero = &mut self.heroes[1];
        hero.hp += self.seed as u32;
        match inputs[Seat(0)] {
            1 => (hero.combo, hero.hp) = (hero.combo + 1, hero.hp + hero.combo),
            2 => hero.hp += self.shared.replace(self.shared.get() + 1),
            3 => hero.x += 0.25,
            4 => hero.x = -5.0,
            5 => effects.push(self.shared.replace(self.shared.get() + 1)),
            _ => {}
        }
    }
}

fn fault(mistake: u8) -> Option<String> {
    let mut checker = Checker::<Sloppy>::new(header(1)).unwrap();
    (0..50)
        .find_map(|tick| checker.step(&[if tick < 20 { 0 } else { mistake }], &[]).err())
        .map(|fault| fault.to_string())
}

#[test]
fn a_sound_game_passes() {
    assert_eq!(fault(0), None);
    let mut checker = Checker::<Tally>::new(header(2)).unwrap();
    (0..50).for_each(|tick| checker.step(&[tick, tick / 3], &[(Seat(1), order(tick, 2))]).unwrap());
    assert_eq!((checker.world().orders_of(1).len(), checker.world().units[1].held), (50, 16));
}

#[test]
fn state_that_was_not_saved_is_named() {
    assert_eq!(
        fault(1).unwrap(),
        "tick 21 ended otherwise when it was run from saved bytes: heroes[1].hp is 155 against 154. \
         These did not save it all: heroes[1].combo is 1 against 0"
    );
    assert!(fault(3).unwrap().ends_with("These did not save it all: heroes[1].x is 0.25 against 0.0"));
}

#[test]
fn state_outside_the_world_and_a_value_out_of_range_are_found() {
    let shared = fault(2).unwrap();
    assert!(
        shared.starts_with("tick 20 ended otherwise when it was run again")
            && shared.contains("heroes[1].hp")
    );
    assert!(fault(4).unwrap().contains("cannot be saved: cannot send heroes.1.x"));
}

#[test]
fn an_effect_that_depends_on_something_outside_the_world_is_found() {
    assert!(fault(5).unwrap().ends_with("the list of effects is one of 1 against another of 1"));
}

#[test]
fn notes_reach_the_step_and_a_seat_that_the_match_lacks_does_not() {
    let mut checker = Checker::<Tally>::new(header(2)).unwrap();
    checker.step(&[7, 7], &[]).unwrap();
    checker.note(Note::Seat(Seat(1), Occupant::Empty));
    checker.step(&[8, 8], &[]).unwrap();
    assert!(checker.world().units[0].held == 8 && checker.world().units[1].held != 8);
    assert_eq!(checker.step(&[], &[(Seat(2), order(0, 0))]), Err(Fault::Unsuited));
    assert_eq!(checker.step(&[0; 3], &[]), Err(Fault::Unsuited));
}
