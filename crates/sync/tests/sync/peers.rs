use tickwire_sync::*;
use tickwire_wire::Tick;

use crate::game::*;
use crate::table::*;

const PACING: Pacing = Pacing::Rollback { input_delay: 0, window: 10 };

/// Each of the others notices at another time.
fn leave(table: &mut Table, leaver: Id) {
    table.machines.remove(&leaver);
    for id in Vec::from_iter(table.machines.keys().rev().copied()) {
        table.run(0.1);
        table.game(id).session.remove_peer(leaver);
    }
}

fn leaving_tick(mut table: Table, leaver: Id) -> u64 {
    leave(&mut table, leaver);
    table.run(4.0);
    let world = table.finish_clean();
    let [Seating(tick, seat, Occupant::Empty)] = world.seatings[..] else { panic!("{:?}", world.seatings) };
    assert!(seat == Seat(leaver.into()) && world.ticks > tick + 150);
    tick
}

#[test]
fn all_agree_on_the_tick_at_which_a_guest_or_the_host_left() {
    for leaver in [0, 2] {
        let start = || Table::of_peers(header(4), 0, "delay=30ms", PACING, 1);
        let mut table = start();
        table.run_until(2.0, |table| table.relay_events.contains(&RelayEvent::Started));
        assert_eq!(leaving_tick(table, leaver), 0);

        let mut table = start();
        table.run(3.0);
        table.machine(leaver).is_frozen = true;
        table.run(1.0);
        assert!(leaving_tick(table, leaver) > 120);

        // The others hold its inputs up to ticks 100, 102 and 105.
        let mut table = start();
        for (other, last) in (0..4).filter(|id| *id != leaver).zip([100, 102, 105]) {
            table.run_until(3.0, |table| table.stats(leaver).tick > Tick(last));
            table.cut(leaver, other, true);
        }
        let tick = leaving_tick(table, leaver);
        assert!((101..=106).contains(&tick), "{tick}");
    }
}

#[test]
fn a_new_host_takes_the_longest_log_and_no_command_is_lost_or_doubled() {
    for (seed, pacing) in (0..6).zip([PACING, Pacing::Adaptive].into_iter().cycle()) {
        let mut table = Table::of_peers(header(4), 0, "4g", pacing, seed);
        table.run(2.0);
        for number in 0..120 {
            table.game(3).command(&order(number, 3)).unwrap();
            table.game(2).command(&order(number, 0)).unwrap();
            table.run(0.02);
            match number {
                20 => table.cut(0, 1, true),
                22 => table.cut(0, 3, true),
                30 => leave(&mut table, 0),
                90 => leave(&mut table, 1),
                _ => {}
            }
        }
        table.run(3.0);
        let world = table.finish_clean();
        assert_eq!(
            [2, 3].map(|seat| world.orders_of(seat)),
            [(); 2].map(|()| Vec::from_iter(0..120)),
            "{seed}"
        );
        let hosts = table.machine(3).events.iter().filter(|event| matches!(event, Event::NewHost(_)));
        assert_eq!(Vec::from_iter(hosts.cloned()), [1, 2].map(|seat| Event::NewHost(Seat(seat))));
    }
}

#[test]
fn guests_hear_each_other_directly_and_not_by_way_of_the_host() {
    let mut table = Table::of_peers(header(3), 0, "delay=50ms", PACING, 2);
    table.run(5.0);
    assert!(
        table.machines.values().all(|machine| machine.frames.iter().rev().take(60).all(|frame| frame.1 <= 5))
    );
    table.finish_clean();
}

#[test]
fn a_crashed_guest_rejoins_a_match_among_peers() {
    let mut table = Table::of_peers(header(3), 1, "wifi", PACING, 3);
    table.run(15.0);
    leave(&mut table, 0);
    table.run(1.0);
    table.join(10, 1, "wifi", PACING);
    table.game(1).session.add_peer(10, Seat(0)).unwrap();
    table.run(3.0);
    assert_eq!(table.finish_clean().occupants_of(0), [Occupant::Empty, Occupant::Player]);
}

#[test]
fn losing_a_relay_that_is_no_peer_closes_the_session() {
    let mut table = Table::new(header(2), "fiber", PACING, 4);
    table.run(1.0);
    table.game(0).session.remove_peer(RELAY);
    table.run(0.1);
    assert_eq!(table.machine(0).events.last(), Some(&Event::Closed(Refusal::RelayLost)));
    assert_eq!(table.game(0).command(&order(0, 0)), Err(InputError::NotPlaying));
}

#[test]
fn a_new_host_records_the_ticks_that_it_takes_from_a_longer_log() {
    let mut table = Table::of_peers(header(3), 0, "fiber", Pacing::Adaptive, 1);
    table.run(2.0);
    table.cut(0, 1, true);
    table.run(0.2);
    table.machines.remove(&0);
    (1..3).for_each(|id| table.game(id).session.remove_peer(0));
    table.game(1).session.relay().unwrap().record();
    table.run(3.0);
    table.finish_clean();
    let file = table.game(1).session.relay().unwrap().poll_recording().unwrap().bytes;
    assert!(Replay::read(&file).unwrap().verify::<Tally>(&build()).unwrap().ticks > 250);
}

#[test]
fn a_peer_that_is_still_loading_cannot_host_and_the_next_does() {
    let mut table = Table::of_peers(header(3), 0, "fiber", Pacing::Adaptive, 1);
    let mut loading = Session::join(0, build(), with(Pacing::Adaptive, |it| it.waits_to_load = true));
    [0u8, 2].into_iter().for_each(|id| loading.add_peer(id, Seat(id.into())).unwrap());
    table.add(1, loading);
    table.run(1.0);
    table.machines.remove(&0);
    (1..3).for_each(|id| table.game(id).session.remove_peer(0));
    table.run(1.0);
    assert!(table.machines.remove(&1).unwrap().events.contains(&Event::Closed(Refusal::RelayLost)));
    table.game(2).session.remove_peer(1);
    table.run(2.0);
    assert!(table.stats(2).tick > Tick(60));
}
