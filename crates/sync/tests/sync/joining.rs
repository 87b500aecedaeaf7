use std::time::Duration;

use tickwire_sync::*;
use tickwire_wire::{Tick, TickRate, Wire};

use crate::game::*;
use crate::table::*;

#[test]
fn tick_zero_waits_for_everyone_to_load_up_to_a_deadline() {
    let mut header = header(3);
    (header.rules.load_deadline, header.seats[2].team) = (Duration::from_secs(10), 1);
    for loaders in [3, 2] {
        let mut table =
            Table::new(header.clone(), "4g", with(Pacing::Adaptive, |it| it.waits_to_load = true), 1);
        for id in 0..loaders {
            table.run(2.0);
            assert_eq!(table.machine(id).events, [Event::Welcomed]);
            assert_eq!(
                (table.machines[&id].game.session.header(), table.relay_events.len()),
                (Some(&header), 0)
            );
            table.game(id).session.loaded();
        }
        let waited = table.run_until(7.0, |table| table.relay_events.contains(&RelayEvent::Started));
        assert_eq!(waited > 5.9, loaders == 2);
        table.run(2.0);
        table.game(2).session.loaded();
        table.run(2.0);
        let world = table.finish_clean();
        assert_eq!(
            world.occupants_of(2),
            [&[Occupant::Empty, Occupant::Player][..], &[]][usize::from(loaders) - 2]
        );
        assert!(world.seatings.first().is_none_or(|seating| seating.0 == 0));
    }
}

#[test]
fn another_build_is_refused_and_both_are_named() {
    let mut table = Table::new(header(2), "fiber", Pacing::Adaptive, 2);
    let found = Build::new("tally 1", &[b"another map"]);
    table.add(1, Session::join(RELAY, found.clone(), Pacing::Adaptive));
    table.join(5, RELAY, "fiber", Pacing::Adaptive);
    table.run(1.0);
    let refusal = Refusal::Build { needed: build(), found };
    assert_eq!(table.machine(1).events, [Event::Closed(refusal.clone())]);
    assert_eq!(table.machine(5).events, [Event::Closed(Refusal::NotAdmitted)]);
    assert!(table.refusals().contains(&(1, refusal)));
}

#[test]
fn a_header_that_cannot_work_says_why() {
    let error = |change: fn(&mut Header)| {
        let mut header = header(2);
        change(&mut header);
        Relay::<Id>::new(header).unwrap_err().to_string()
    };
    assert!(error(|header| header.seats.clear()).contains("1 to 256 seats"));
    assert!(error(|it| *it = header(usize::MAX)).contains("1 to 256 seats"));
    assert!(error(|header| header.rules.turn_ticks = 0).contains("turn_ticks"));
    assert!(error(|header| header.rate = TickRate::hertz(2000)).contains("1000 Hz"));
    assert!(error(|header| header.setup = vec![0; 70_000]).contains("setup"));
    assert!(Relay::new(header(2)).unwrap().admit_player(0, &[Seat(2)]).is_err());
    assert!(Session::<Id>::host(header(2), Seat(2), Pacing::Adaptive).is_err());
}

#[test]
fn a_crashed_player_comes_back_and_all_agree_when_the_bot_had_the_seat() {
    for (mut header, pacing) in modes(&header(3)) {
        (header.rules.bots_take_over, header.setup) = (true, 100_000u32.to_bytes().unwrap());
        header.rules.checksum_ticks = 10;
        let mut table = Table::new(header, "4g", pacing, 3);
        table.run(15.0);
        table.machines.remove(&1);
        table.run(10.0);
        table.seat(11, 1, "4g", pacing);
        let took = table.run_until(5.0, |table| table.world(0).occupants_of(1).len() == 2);
        assert!(
            took < 2.0 && table.machine(11).frames.iter().map(|frame| frame.0).sum::<u64>() > 0,
            "{took}"
        );
        table.game(11).command(&order(1, 0)).unwrap();
        table.run(2.0);
        let world = table.finish();
        assert_eq!(
            (world.occupants_of(1), world.orders_of(1)),
            (vec![Occupant::Bot, Occupant::Player], vec![1])
        );
        assert_eq!((table.desyncs(), table.refusals()), (vec![], vec![(1, Refusal::Replaced)]));
    }
}

#[test]
fn a_player_who_is_cut_off_loses_the_seat_and_takes_it_back_on_the_same_connection() {
    for (header, pacing) in modes(&header(2)) {
        let mut table = Table::new(header, "4g", pacing, 4);
        for (is_cut, seconds) in [(false, 3.0), (true, 40.0), (false, 3.0)] {
            table.cut(1, RELAY, is_cut);
            table.cut(RELAY, 1, is_cut);
            table.run(seconds);
        }
        assert_eq!(table.finish_clean().occupants_of(1), [Occupant::Empty, Occupant::Player], "{pacing:?}");
    }
}

#[test]
fn an_open_seat_is_joined_from_tick_zero_or_from_a_state() {
    for from_start in [true, false] {
        let mut header = header(2);
        header.seats[1].occupant = Occupant::Empty;
        let mut table = Table::new(header, "4g", Pacing::ROLLBACK, 5);
        table.step_us = 4000;
        table.run(300.0);
        table.seat(1, 1, "4g", with(Pacing::ROLLBACK, |it| (it.from_start, it.records) = (from_start, true)));
        table.run(3.0);
        assert_eq!(table.finish_clean().occupants_of(1), [Occupant::Player]);
        let replay = Replay::read(&table.machine(1).files[0]).unwrap();
        assert_eq!(replay.ticks().start == Tick(0), from_start);
        replay.verify::<Tally>(&build()).unwrap();
    }
}

#[test]
fn a_latecomer_does_not_take_a_state_whose_checksum_is_not_the_agreed_one() {
    let mut header = header(3);
    header.setup = 2000u32.to_bytes().unwrap();
    let mut table = Table::new(header, "fiber", Pacing::Adaptive, 6);
    table.run(12.0);
    let forged = std::rc::Rc::new(std::cell::Cell::new(0));
    let count = forged.clone();
    table.tamper = Some(Box::new(move |from, bytes| {
        if from != RELAY && bytes.len() > 2000 && count.get() < 2 {
            let place = bytes.len() - 100;
            bytes[place] ^= 1;
            count.set(count.get() + 1);
        }
    }));
    table.relay().admit_spectator(9);
    table.join(9, RELAY, "fiber", with(Pacing::Adaptive, |it| it.records = true));
    table.run(4.0);
    table.finish_clean();
    assert!(forged.get() == 2 && Replay::read(&table.machine(9).files[0]).unwrap().ticks().start > Tick(600));
}

#[test]
fn what_a_player_sends_just_before_leaving_still_runs() {
    let mut table = Table::new(header(2), "perfect", Pacing::Rollback { input_delay: 20, window: 8 }, 7);
    table.run(2.0);
    table.game(1).command(&order(77, 0)).unwrap();
    table.run(0.04);
    table.machines.remove(&1);
    table.relay().remove(1);
    table.run(1.0);
    let world = table.finish_clean();
    assert!(world.orders_of(1) == [77] && u64::from(world.orders[0][0]) < world.seatings[0].0);
}

#[test]
fn one_machine_can_hold_two_seats() {
    let mut table = Table::new(header(3), "wifi", Pacing::ROLLBACK, 8);
    table.machines.remove(&2);
    table.relay().admit_player(0, &[Seat(2), Seat(0)]).unwrap();
    table.run(2.0);
    table.game(0).set_input_for(Seat(2), &42).unwrap();
    assert_eq!(table.game(0).set_input_for(Seat(1), &42), Err(InputError::NotOurs(Seat(1))));
    table.run(1.0);
    assert_eq!(table.finish().units[2].held, 42);
}

#[test]
fn another_round_follows_on_the_same_connections() {
    for (header, pacing) in modes(&header(3)) {
        let mut table = Table::new(header.clone(), "4g", with(pacing, |it| it.records = true), 9);
        table.relay().record();
        table.run(4.0);
        let mut next = header.clone();
        next.seed += 1;
        next.seats.pop();
        table.relay().next_round(next.clone()).unwrap();
        table.run(4.0);
        assert_eq!(
            (table.machines[&2].game.session.header(), table.machines[&2].game.session.seats()),
            (Some(&next), &[][..])
        );
        assert!((150..240).contains(&table.finish_clean().ticks));
        for files in table.machines.values().map(|machine| &machine.files).chain([&table.relay_files]) {
            let replays = Vec::from_iter(files.iter().map(|file| Replay::read(file).unwrap()));
            assert_eq!(Vec::from_iter(replays.iter().map(Replay::header)), [&header, &next]);
            assert!(
                replays.iter().all(|replay| replay.is_complete() && replay.verify::<Tally>(&build()).is_ok())
            );
        }
        let story = table.machine(0).events.iter().filter(|event| !matches!(event, Event::Note(..)));
        assert_eq!(
            Vec::from_iter(story.cloned()),
            [Event::Welcomed, Event::Finished, Event::Welcomed, Event::Finished]
        );
    }
}

#[test]
fn admitting_a_player_to_the_seat_that_it_has_loses_no_command() {
    let mut table = Table::new(header(2), "4g", Pacing::Adaptive, 1);
    table.run(2.0);
    for number in 0..30 {
        table.relay().admit_player(0, &[Seat(0)]).unwrap();
        table.game(0).command(&order(number, 0)).unwrap();
        table.run(0.02);
    }
    table.run(1.0);
    assert_eq!(table.finish_clean().orders_of(0), Vec::from_iter(0..30));
}
