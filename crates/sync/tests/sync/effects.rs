use std::collections::BTreeMap;

use tickwire_sync::*;

use crate::game::*;
use crate::table::*;

fn outcomes(machine: &Machine) -> BTreeMap<u64, Vec<Outcome>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    machine.effects.iter().for_each(|effect| all.entry(effect.id).or_default().push(effect.outcome));
    all
}

#[test]
fn each_effect_is_predicted_once_and_then_confirmed_or_cancelled_once() {
    for (header, pacing) in modes(&header(2)) {
        let mut table = Table::new(header, "4g", with(pacing, |options| options.records = true), 1);
        table.is_busy = false;
        table.run(2.0);
        for _ in 0..200 {
            let (id, input) = (table.rng.u8(..2), [0, PUNCH, BEAM][table.rng.usize(..3)]);
            table.game(id).set_input(&input).unwrap();
            table.run(0.07);
        }
        table.finish_clean();
        let (replay, mut happened) = (Replay::read(&table.machine(0).files[0]).unwrap(), Vec::new());
        let mut playback = Playback::<Tally>::new(&replay, &build()).unwrap();
        while playback.step(&mut happened).is_some() {}
        happened.sort();
        for machine in table.machines.values() {
            let all = outcomes(machine);
            assert!(all.values().all(|seen| matches!(
                seen[..],
                [Outcome::Predicted, Outcome::Confirmed | Outcome::Cancelled]
            )));
            let confirmed = machine.effects.iter().filter(|effect| effect.outcome == Outcome::Confirmed);
            let mut confirmed = Vec::from_iter(confirmed.map(|effect| effect.value));
            confirmed.sort();
            assert!(confirmed == happened && happened.len() > 100, "{pacing:?}");
            assert_eq!(
                all.len() > confirmed.len(),
                pacing == Pacing::ROLLBACK,
                "only a guess can be cancelled"
            );
        }
    }
}

#[test]
fn an_effect_that_a_rollback_moves_by_a_tick_or_two_is_still_the_same() {
    let mut table =
        Table::new(timed(header(1), 0), "delay=25ms", Pacing::Rollback { input_delay: 0, window: 10 }, 2);
    table.is_busy = false;
    table.run(2.0);
    table.game(0).set_input(&PUNCH).unwrap();
    table.run(1.0);
    let [predicted, confirmed] = &table.machine(0).effects[..] else {
        panic!("{:?}", table.machine(0).effects)
    };
    assert!(
        predicted.tick < confirmed.tick
            && predicted.id == confirmed.id
            && confirmed.outcome == Outcome::Confirmed
    );
}

#[test]
fn a_latecomer_does_not_hear_the_match_so_far() {
    let mut table = Table::new(header(1), "fiber", Pacing::Adaptive, 3);
    table.is_busy = false;
    table.run(1.0);
    table.game(0).set_input(&BEAM).unwrap();
    table.run(8.0);
    table.relay().admit_spectator(9);
    table.join(9, RELAY, "fiber", Pacing::Adaptive);
    table.run(1.0);
    let first = table.machine(9).effects[0].tick.0;
    assert!(first > 450, "{first}");
}

#[test]
fn a_hitch_cancels_no_effect_that_really_happened() {
    let mut table = Table::new(timed(header(2), 60), "4g", Pacing::ROLLBACK, 1);
    table.is_busy = false;
    table.run(2.0);
    table.game(0).set_input(&BEAM).unwrap();
    table.run(1.0);
    table.game(1).set_input(&5).unwrap();
    table.run(0.05);
    table.machine(0).is_frozen = true;
    table.run(0.7);
    table.machine(0).is_frozen = false;
    table.run(2.0);
    let told = |id, outcome| {
        Vec::from_iter(
            table.machines[&id].effects.iter().filter(|it| it.outcome == outcome).map(|it| it.value),
        )
    };
    let (real, own) = (told(1, Outcome::Confirmed), told(0, Outcome::Confirmed));
    assert!(
        own.len() > 100
            && told(0, Outcome::Cancelled).iter().all(|it| own.contains(it) || !real.contains(it))
    );
}
