//! Who fills each seat, and whose machine runs each bot.

use super::player::Player;
use crate::log::Frame;
use crate::{Header, Note, Occupant, Seat};

/// A link counts as this much longer than it is, so that among short ones capacity decides.
const BASE_MS: f64 = 50.0;
/// A bot moves only to a machine that is this many times better for it, so that none moves back and forth.
const BETTER: f64 = 2.0;

/// Brings a frame's seats into line with who is present, and deals out its bots.
pub(super) fn review<P>(header: &Header, players: &mut [Player<P>], frame: &mut Frame) {
    let mut is_held = vec![false; frame.places.len()];
    let present = players.iter().filter(|player| player.is_present);
    present.flat_map(|player| &player.seats).for_each(|seat| is_held[seat.index()] = true);
    for (seat, setup) in Seat::all(is_held.len()).zip(&header.seats) {
        let is_bot = header.rules.bots_take_over || setup.occupant == Occupant::Bot;
        match (frame.places[seat.index()].occupant == Occupant::Player, is_held[seat.index()]) {
            (false, true) => frame.add_note(Note::Seat(seat, Occupant::Player)),
            (true, false) => {
                frame.add_note(Note::Seat(seat, if is_bot { Occupant::Bot } else { Occupant::Empty }))
            }
            _ => {}
        }
    }
    deal(players, frame);
}

fn deal<P>(players: &mut [Player<P>], frame: &mut Frame) {
    let mut loads: Vec<usize> = players.iter().map(|player| player.bots(frame).count()).collect();
    // What running so many bots costs a player, if it can.
    let cost = |player: &Player<P>, load: usize| {
        let is_fit = player.is_awaited && load <= player.ping.capacity.into();
        is_fit.then(|| {
            load as f64 * (f64::from(player.ping.round_trip_ms) + BASE_MS) / f64::from(player.ping.capacity)
        })
    };
    for seat in Seat::all(frame.places.len()) {
        let mut driver = None;
        if frame.places[seat.index()].occupant == Occupant::Bot {
            let old = players.iter().position(|player| player.bots(frame).any(|bot| bot == seat));
            let staying = old.and_then(|old| Some((old, cost(&players[old], loads[old])? / BETTER)));
            let others = (0..players.len()).filter(|place| Some(*place) != old);
            let offers = others.filter_map(|place| Some((place, cost(&players[place], loads[place] + 1)?)));
            let best = staying.into_iter().chain(offers).min_by(|a, b| a.1.total_cmp(&b.1));
            old.into_iter().for_each(|old| loads[old] -= 1);
            if let Some((best, _)) = best {
                loads[best] += 1;
                if Some(best) != old {
                    players[best].deal(seat, frame.tick());
                }
                driver = Some(players[best].seats[0]);
            }
        }
        if frame.places[seat.index()].driver != driver {
            frame.add_note(Note::Dealt(seat, driver));
        }
    }
}
