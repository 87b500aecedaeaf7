use tickwire_sync::*;

use crate::game::*;
use crate::table::*;

fn loads(table: &mut Table, seconds: f64) -> Vec<usize> {
    for _ in 0..(seconds * 10.0) as u32 {
        for (id, machine) in &mut table.machines {
            for seat in Vec::from_iter(machine.game.session.bots()) {
                machine.game.set_input_for(seat, &(1000 + u32::from(*id))).unwrap();
                machine.game.command_for(seat, &order((*id).into(), 0)).unwrap();
            }
        }
        table.run(0.1);
    }
    table.machines.values().map(|machine| machine.game.session.bots().count()).collect()
}

#[test]
fn bots_are_dealt_by_capacity_and_link_and_again_when_a_machine_slows_or_leaves() {
    for (mut header, pacing) in modes(&header(15)) {
        header.seats[3..].iter_mut().for_each(|seat| seat.occupant = Occupant::Bot);
        let mut table = Table::new(header, "fiber", pacing, 1);
        table.link(2, RELAY, "delay=60ms");
        for (id, capacity) in [(0, 20), (1, 10), (2, 10)] {
            table.game(id).session.set_bot_capacity(capacity);
        }
        let first = loads(&mut table, 4.0);
        assert!(first[0] > first[1] && first[1] > first[2] && first.iter().sum::<usize>() == 12, "{first:?}");
        assert_eq!(loads(&mut table, 4.0), first);
        for (id, machine) in &table.machines {
            assert!(
                machine
                    .game
                    .session
                    .bots()
                    .all(|bot| table.world(0).units[bot.index()].held == 1000 + u32::from(*id))
            );
        }
        table.game(0).session.set_bot_capacity(1);
        let slowed = loads(&mut table, 2.0);
        assert!(slowed[0] <= 1 && slowed.iter().sum::<usize>() == 12, "{slowed:?}");
        table.machines.remove(&1);
        table.relay().remove(1);
        assert_eq!(loads(&mut table, 2.0), [1, 10], "one is left with no machine");
        let world = table.finish_clean();
        assert!((3..15).all(|seat| world.orders_of(seat).len() > 60));
    }
}

#[test]
fn a_machine_that_falls_silent_loses_its_bots_and_its_late_orders_for_them_are_dropped() {
    let mut header = timed(header(3), 0);
    header.seats[2].occupant = Occupant::Bot;
    let mut table = Table::new(header, "fiber", Pacing::Immediate, 2);
    table.game(0).session.set_bot_capacity(8);
    table.game(1).session.set_bot_capacity(1);
    assert_eq!(loads(&mut table, 2.0), [1, 0]);
    table.cut(0, RELAY, true);
    assert_eq!(loads(&mut table, 2.0), [0, 1]);
    table.cut(0, RELAY, false);
    assert_eq!(loads(&mut table, 1.0), [1, 0]);
    let orders = table.finish_clean().orders;
    assert!(orders.windows(2).all(|pair| pair[1][0] > pair[0][0]), "none comes in a heap: {orders:?}");
}
