//! Clients that cheat, on a bare link with no delay, and bytes that are damaged.

use tickwire::authority::{ClientOptions, Server, ServerEvent};
use tickwire::sync::Refusal;
use tickwire::wire::{Append, BitWriter, Time, Wire};

use super::game::{DARTS, PET, RUN, Stick, Thing};
use super::*;

struct Bench {
    server: Server<Field, u8>,
    client: Client<Field, u8>,
    frame: u32,
}

impl Bench {
    fn new() -> Self {
        let mut server = Server::new(header("60", 2), ServerOptions::default()).unwrap();
        server.admit_player(0, Seat(0)).unwrap();
        Self {
            client: Client::new(0, server.header().build.clone(), ClientOptions::default()),
            server,
            frame: 0,
        }
    }

    fn now(&self) -> Time {
        Time::ZERO + SECOND * self.frame / 60
    }

    /// `meddle` gives what is delivered in the place of each message, which goes up or down.
    fn run(
        &mut self,
        frames: u32,
        haste: u64,
        stick: Stick,
        mut meddle: impl FnMut(bool, &[u8]) -> Vec<Vec<u8>>,
    ) {
        for _ in 0..frames {
            self.frame += 1;
            let (now, fast) = (self.now(), Time::from_micros(self.now().as_micros() * haste));
            _ = self.server.update(|| now, |_| usize::MAX);
            while let Some(message) = self.server.poll_message() {
                meddle(false, message.bytes).iter().for_each(|bytes| self.client.handle_message(fast, bytes));
            }
            self.client.set_input(&stick).unwrap();
            self.client.update(fast);
            self.client.scene();
            while let Some(message) = self.client.poll_message() {
                meddle(true, message.bytes)
                    .iter()
                    .for_each(|bytes| self.server.handle_message(now, 0, bytes));
            }
        }
    }
}

fn honest(_: bool, bytes: &[u8]) -> Vec<Vec<u8>> {
    vec![bytes.into()]
}

#[test]
fn a_fast_clock_and_repeated_inputs_run_no_faster() {
    for (haste, copies) in [(1, 1), (3, 1), (1, 20)] {
        let mut bench = Bench::new();
        bench.run(600, haste, RUN, |is_up, bytes| vec![bytes.into(); if is_up { copies } else { 1 }]);
        assert!((55.0..=60.0).contains(&bench.server.world_mut().thing(0).x));
        assert!(bench.server.stats(0).unwrap().queued_inputs <= 240);
    }
}

#[test]
fn a_flood_puts_its_sender_out() {
    let mut bench = Bench::new();
    bench.run(60, 1, RUN, |is_up, bytes| vec![bytes.into(); if is_up { 500 } else { 1 }]);
    assert_eq!(bench.server.poll_event(), Some(ServerEvent::Refused(0, Refusal::Flood)));
    assert_eq!(
        std::iter::from_fn(|| bench.client.poll_event()).last(),
        Some(ClientEvent::Closed(Refusal::Flood))
    );
}

#[test]
fn a_report_counts_only_for_an_entity_that_is_lent_to_its_sender() {
    for (id, is_lent) in [(0, true), (1, true), (PET.0, false), (PET.0, true), (77, true)] {
        let mut bench = Bench::new();
        bench.server.world_mut().thing(PET.0);
        bench.server.world_mut().pet_is_lent = is_lent;
        let no_reports = |is_up: bool, bytes: &[u8]| {
            if is_up && bytes[0] == 2 { Vec::new() } else { honest(is_up, bytes) }
        };
        bench.run(60, 1, Stick::default(), no_reports);
        let mut report = vec![2];
        [bench.server.tick().0, 99, id.into()].into_iter().for_each(|number| report.varint(number));
        report.blob(&Some(Thing { x: 0.1, ..Thing::default() }).to_bytes().unwrap());
        bench.server.handle_message(bench.now(), 0, &report);
        bench.run(9, 1, Stick::default(), no_reports);
        assert_eq!(bench.server.world().things.values().any(|thing| thing.x != 0.0), id == PET.0 && is_lent);
    }
}

#[test]
fn a_shooter_cannot_claim_to_have_seen_further_back_than_the_cap_or_than_before() {
    for (honest_frames, rewound_ticks) in [(2, 23.0..24.1), (120, 1.0..9.0)] {
        let mut bench = Bench::new();
        bench.server.world_mut().thing(1).run = 1;
        bench.run(honest_frames, 1, Stick::default(), honest);
        let silent = |is_up: bool, bytes: &[u8]| if is_up { Vec::new() } else { honest(is_up, bytes) };
        bench.run(if honest_frames == 2 { 100 } else { 3 }, 1, Stick::default(), silent);
        // One input, written as docs/protocol.md says, which claims a view that is a second old.
        let (mut message, input) =
            (vec![0, 0, 9, 0, 0, 0, 0], Stick { throws: true, ..Stick::default() }.to_bytes().unwrap());
        message.varint(bench.server.tick().0 + 2);
        message.push(0);
        let mut bits = BitWriter::new(&mut message);
        bits.varint(1);
        bits.bits((input.len() as u32) << 1 | 1, 7);
        input.iter().for_each(|byte| bits.bits(u32::from(*byte) << 1 | 1, 9));
        bits.bits((60 * 64) << 1 | 1, 17);
        bits.finish();
        bench.server.handle_message(bench.now(), 0, &message);
        bench.run(2, 1, Stick::default(), silent);
        let back = (bench.server.world_mut().thing(1).x - bench.server.world().targets[0]) * 10.0;
        assert!(rewound_ticks.contains(&back), "{back}");
    }
}

#[test]
fn damaged_messages_panic_neither_side() {
    let mut closed = 0;
    for seed in 0..600 {
        let (mut bench, mut random) = (Bench::new(), fastrand::Rng::with_seed(seed));
        bench.server.world_mut().thing(PET.0).run = 1;
        bench.server.world_mut().pet_is_lent = true;
        for round in 0..20 {
            _ = bench.client.command(&1);
            bench.run(4, 1, Stick { throws: round % 2 == 0, ..RUN }, |is_up, bytes| {
                let mut bytes = bytes.to_vec();
                if is_up == (seed % 2 == 0) && random.u8(..12) == 0 {
                    let place = random.usize(..bytes.len());
                    match random.u8(..3) {
                        0 => bytes.truncate(place),
                        1 => bytes[place] = random.u8(..),
                        _ => drop(bytes.splice(place..place, vec![0xff; random.usize(..9)])),
                    }
                }
                vec![bytes]
            });
        }
        closed += u32::from(bench.client.header().is_none());
    }
    assert!((100..600).contains(&closed), "{closed}");
}

#[test]
fn a_client_of_another_build_is_told_so() {
    let mut bench = Bench::new();
    bench.client = Client::new(0, Build::new("other", &[]), ClientOptions::default());
    bench.run(2, 1, RUN, honest);
    assert!(matches!(bench.client.poll_event(), Some(ClientEvent::Closed(Refusal::Build { .. }))));
}

#[test]
fn wild_advice_sends_a_client_four_seconds_ahead_at_most() {
    let mut bench = Bench::new();
    bench.run(30, 1, RUN, |is_up, bytes| match is_up || bytes[0] % 2 == 1 {
        true => honest(is_up, bytes),
        false => vec![[&bytes[..3], &[0xfe, 0xff, 0xff, 0xff, 0x0f], &bytes[4..]].concat()],
    });
    assert!((200..=272).contains(&bench.client.stats().tick.0));
}

#[test]
fn a_borrower_who_does_not_report_is_named() {
    let mut bench = Bench::new();
    bench.server.world_mut().thing(PET.0);
    bench.server.world_mut().pet_is_lent = true;
    bench.run(
        660,
        1,
        RUN,
        |is_up, bytes| if is_up && bytes[0] == 2 { Vec::new() } else { honest(is_up, bytes) },
    );
    assert_eq!([(); 2].map(|()| bench.server.poll_event()), [Some(ServerEvent::Rejected(0, PET)), None]);
}

#[test]
fn a_correction_is_found_in_a_part_of_a_snapshot_that_comes_after_the_next_has_begun() {
    let (mut bench, mut held) = (Bench::new(), Vec::new());
    // Its own entity has the highest id, so it is in the last message.
    let mut random = fastrand::Rng::with_seed(1);
    for frame in 0..120 {
        let world = bench.server.world_mut();
        (2..900).for_each(|id| world.thing(id).x = random.f64() * 1000.0);
        *world.thing(DARTS + 1) = Thing { x: if frame < 60 { 0.0 } else { 100.0 }, ..Thing::default() };
        let mut is_first = true;
        bench.run(1, 1, Stick::default(), |is_up, bytes| {
            if is_up || bytes[0] % 2 == 1 {
                return honest(is_up, bytes);
            }
            held.push(bytes.to_vec());
            if std::mem::take(&mut is_first) { std::mem::take(&mut held) } else { Vec::new() }
        });
    }
    assert_eq!(bench.client.world().unwrap().things[&tickwire::wire::EntityId(DARTS + 1)].x, 100.0);
}

#[test]
fn a_peer_that_cannot_take_a_reliable_message_is_closed() {
    for is_full in [false, true] {
        let (mut room, player) = room("60", CLEAN);
        room.network.set_link(player, "loss=100%");
        while is_full && room.network.server().send(player.id, tickwire::sync::CHANNELS[2], &[1]).is_ok() {}
        room.server.world_mut().bells = vec![None; 1000];
        room.run(SECOND * 3, |_| {});
        assert_eq!(room.server.stats(player.id).is_none(), is_full);
    }
}
