use tickwire_world::ai::{Reaction, State};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Guard {
    Alive,
    Patrol,
    Fight,
    Chase,
    Strike,
    Dead,
}
use Guard::*;

impl State<Vec<String>> for Guard {
    type Event = &'static str;

    fn parent(self) -> Option<Self> {
        match self {
            Patrol | Fight => Some(Alive),
            Chase | Strike => Some(Fight),
            Alive | Dead => None,
        }
    }

    fn first_child(self) -> Option<Self> {
        [(Alive, Patrol), (Fight, Chase)].into_iter().find(|pair| pair.0 == self).map(|pair| pair.1)
    }

    fn react(self, event: &&str, _: &mut Vec<String>) -> Reaction<Self> {
        match (self, *event) {
            (Alive, "foe") => Reaction::Go(Fight),
            (Chase, "foe") => Reaction::Stay,
            (Fight, "near") => Reaction::Go(Strike),
            (Alive, "hit") => Reaction::Go(Dead),
            _ => Reaction::Pass,
        }
    }

    fn enter(self, log: &mut Vec<String>) {
        log.push(format!("+{self:?}"));
    }

    fn exit(self, log: &mut Vec<String>) {
        log.push(format!("-{self:?}"));
    }
}

#[test]
fn an_event_climbs_until_it_is_dealt_with_and_states_are_left_and_entered_in_order() {
    let mut log = Vec::new();
    let mut guard = Strike.start(&mut log);
    assert_eq!(std::mem::take(&mut log).join(" "), "+Alive +Fight +Strike");
    for (event, expected, is_dealt_with) in [
        ("foe", "-Strike -Fight +Fight +Chase", true),
        ("foe", "", true),
        ("near", "-Chase +Strike", true),
        ("near", "-Strike +Strike", true),
        ("hit", "-Strike -Fight -Alive +Dead", true),
        ("foe", "", false),
    ] {
        assert_eq!(
            (guard.send(&event, &mut log), std::mem::take(&mut log).join(" ")),
            (is_dealt_with, expected.into())
        );
    }
    assert!(Alive.start(&mut log) == Patrol && Chase.is_in(Alive) && !guard.is_in(Alive));
}
