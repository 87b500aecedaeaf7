//! Those of an authoritative server. Messages that are written by hand follow `docs/protocol.md`.

use std::time::Duration;

use tickwire_sync::authority::*;
use tickwire_sync::{Header, Inputs, Refusal, Seat, Simulation};
use tickwire_wire::{
    Append, BitReader, BitWriter, DecodeError, EntityId, Reader, Tick, TickRate, Time, Wire,
};

use crate::game::build;

#[derive(Wire, Clone, Debug, PartialEq)]
#[wire(crate = tickwire_wire)]
struct Noise(#[wire(max_len = 65_535)] Vec<u8>);

/// A game that does only what a test puts into it.
#[derive(Default)]
struct Yard {
    things: Vec<u32>,
    lent: std::ops::Range<u32>,
    noises: Vec<Noise>,
    inputs: Vec<u8>,
}

impl Simulation for Yard {
    type Input = u8;
    type Command = u8;
    type Effect = Noise;

    fn start(_: &Header) -> Result<Self, DecodeError> {
        Ok(Self::default())
    }

    fn step(&mut self, _: Tick, inputs: &Inputs<u8, u8>, noises: &mut Vec<Noise>) {
        self.inputs.extend(inputs.iter().map(|(_, input)| *input));
        noises.append(&mut self.noises);
    }
}

impl Replicated for Yard {
    type Entity = u32;

    fn publish(&self, entities: &mut Entities<u32>) {
        for (id, thing) in (0..).zip(&self.things) {
            let listing = Listing::default();
            entities.add(
                EntityId(id),
                thing,
                if self.lent.contains(&id) { listing.lent_to(Seat(0)) } else { listing },
            );
        }
    }

    fn adopt(&mut self, EntityId(id): EntityId, thing: Option<&u32>) {
        self.things.resize(self.things.len().max(id as usize + 1), 0);
        self.things[id as usize] = thing.copied().unwrap_or(0);
    }

    fn buttons(input: &u8) -> u64 {
        (input & 1).into()
    }

    fn accept(&mut self, _: Seat, _: EntityId, _: Option<&u32>, _: u64) -> bool {
        true
    }
}

const COMMAND: u8 = 1;
const REPORT: u8 = 2;

fn hertz(ticks: u32) -> TickRate {
    TickRate::new(ticks, 1).unwrap()
}

fn at(millis: u64) -> Time {
    Time::from_micros(1000 * millis)
}

/// It runs at 100 Hz from tick 1,000, and peer 0 has its seat.
fn server() -> Server<Yard, u8> {
    let (mut header, mut options) = (Header::new(build(), 1, hertz(100), 1), ServerOptions::default());
    (header.rules.away_after, options.first_tick) = (Duration::from_secs(1), Tick(1000));
    let mut server = Server::new(header, options).unwrap();
    server.admit_player(0, Seat(0)).unwrap();
    server
}

/// A server and its client, with no delay between them.
struct Bench {
    server: Server<Yard, u8>,
    client: Client<Yard, u8>,
    millis: u64,
    /// Which of the client's messages arrive.
    passes: fn(&[u8]) -> bool,
    closed: Option<Refusal>,
    /// The bytes of the client's reports.
    reported: usize,
}

impl Bench {
    fn new() -> Self {
        let client = Client::new(0, build(), ClientOptions::default());
        let mut bench =
            Self { server: server(), client, millis: 0, passes: |_| true, closed: None, reported: 0 };
        bench.run(200);
        bench
    }

    /// Returns the bytes that the server has sent.
    fn run(&mut self, ticks: u32) -> usize {
        let mut sent = 0;
        for _ in 0..ticks {
            self.millis += 10;
            let now = at(self.millis);
            self.server.update(|| now, |_| usize::MAX).unwrap();
            while let Some(message) = self.server.poll_message() {
                sent += message.bytes.len();
                self.client.handle_message(now, message.bytes);
            }
            self.client.update(now);
            while let Some(message) = self.client.poll_message() {
                if message.bytes[0] == REPORT {
                    self.reported += message.bytes.len();
                }
                if (self.passes)(message.bytes) {
                    self.server.handle_message(now, 0, message.bytes);
                }
            }
            while let Some(event) = self.client.poll_event() {
                if let ClientEvent::Closed(refusal) = event {
                    self.closed = Some(refusal);
                }
            }
        }
        sent
    }

    fn dropped_effects(&self) -> u64 {
        self.server.stats(0).unwrap().dropped_effects
    }
}

#[test]
fn a_server_starts_with_each_setting_at_its_limit_and_not_past_it() {
    type Setter = fn(&mut Header, &mut ServerOptions, u64);
    let settings: [([u64; 2], Setter); 5] = [
        ([16_383, 16_384], |header, _, seats| header.seats.resize(seats as usize, Default::default())),
        ([2000, 1999], |_, options, milli| options.send_rate = TickRate::new(milli as u32, 1000).ok()),
        ([60_000, 60_001], |_, options, milli| options.send_rate = TickRate::new(milli as u32, 1000).ok()),
        ([1_000_000, 1_000_001], |_, options, micros| options.max_rewind = Duration::from_micros(micros)),
        ([(1 << 40) - 1, 1 << 40], |_, options, tick| options.first_tick = Tick(tick)),
    ];
    for (edge, set) in settings {
        let outcomes = edge.map(|value| {
            let (mut header, mut options) = (Header::new(build(), 1, hertz(60), 1), ServerOptions::default());
            set(&mut header, &mut options, value);
            Server::<Yard, u8>::new(header, options)?.update(|| Time::ZERO, |_| 0)
        });
        assert!(matches!(outcomes, [Ok(()), Err(ServerError::Header(_))]), "{edge:?}: {outcomes:?}");
    }
}

/// Why a client is put out that sends each message so many times at a moment.
fn refusal(messages: &[(u64, usize, &[u8])]) -> Option<Refusal> {
    let mut server = server();
    for &(millis, count, message) in messages {
        (0..count).for_each(|_| server.handle_message(at(millis), 0, message));
    }
    server.poll_event().map(|event| match event {
        ServerEvent::Refused(_, refusal) => refusal,
        other => panic!("{other:?}"),
    })
}

#[test]
fn a_client_sends_8192_messages_at_once_and_2048_a_second_and_four_a_tick() {
    let report = &[REPORT, 0, 0][..];
    for start in [0, 1, 1000, 86_400_000, 30 * 86_400_000] {
        let at_once = [8192, 8193].map(|count| refusal(&[(start, count, report)]));
        let later =
            [2448, 2449].map(|count| refusal(&[(start, 8192, report), (start + 1000, count, report)]));
        assert_eq!([at_once, later], [[None, Some(Refusal::Flood)], [None, Some(Refusal::Flood)]], "{start}");
    }
}

#[test]
fn commands_of_16_kibibytes_arrive_a_mebibyte_at_once_and_32_kibibytes_a_second() {
    let command = |len| [vec![COMMAND, 0], vec![0; len]].concat();
    let outcomes = [16_384, 16_385].map(|len| refusal(&[(0, 1, &command(len))]));
    assert_eq!(outcomes, [None, Some(Refusal::TooLarge(16_385))]);
    let full = command(16_384 - 16);
    for (millis, count) in [(0, 0), (1000, 2)] {
        let outcomes = [16_384, 16_385]
            .map(|cost| refusal(&[(0, 63, &full), (millis, count, &full), (millis, 1, &command(cost - 16))]));
        assert_eq!(outcomes, [None, Some(Refusal::Flood)]);
    }
}

#[test]
fn an_input_counts_from_a_second_late_to_under_four_seconds_early() {
    let queued = [899, 900, 1399, 1400].map(|tick| {
        let (mut server, mut message) = (server(), vec![0; 7]);
        message.varint(tick + 1);
        message.push(0);
        let mut bits = BitWriter::new(&mut message);
        bits.varint(1);
        [(1, 1), (1, 6), (1, 1), (9, 8), (0, 1)]
            .into_iter()
            .for_each(|(value, count)| bits.bits(value, count));
        bits.finish();
        server.handle_message(Time::ZERO, 0, &message);
        server.stats(0).unwrap().queued_inputs
    });
    assert_eq!(queued, [0, 1, 1, 0]);
}

#[test]
fn sixty_four_changes_of_buttons_wait_and_then_the_newest_is_replaced() {
    for last in [64, 65] {
        let mut bench = Bench::new();
        (1..=last).for_each(|input| bench.client.set_input(&input).unwrap());
        bench.run(100);
        let seen = &mut bench.server.world_mut().inputs;
        seen.dedup();
        assert_eq!(*seen, Vec::from_iter((0..64).chain([last])));
    }
}

#[test]
fn a_change_of_a_button_waits_for_a_second() {
    // After such a stall the client takes a few frames to run again.
    let is_seen = [950, 1001].map(|wait| {
        let mut bench = Bench::new();
        [1, 2].iter().for_each(|input| bench.client.set_input(input).unwrap());
        bench.millis += wait - 10;
        bench.run(200);
        bench.server.world().inputs.contains(&1)
    });
    assert_eq!(is_seen, [true, false]);
}

#[test]
fn a_report_may_be_four_seconds_early() {
    let things = [400, 401].map(|lead| {
        let mut bench = Bench::new();
        bench.passes = |message| message[0] != REPORT;
        (bench.server.world_mut().things, bench.server.world_mut().lent) = (vec![0], 0..1);
        bench.run(10);
        let mut report = vec![REPORT];
        [1000 + 210 + lead, u32::MAX.into(), 0].into_iter().for_each(|number| report.varint(number));
        report.blob(&Some(7u32).to_bytes().unwrap());
        bench.server.handle_message(at(bench.millis), 0, &report);
        bench.run(500);
        bench.server.world().things[0]
    });
    assert_eq!(things, [7, 0]);
}

#[test]
fn snapshots_of_a_larger_world_take_8000_bytes_each() {
    let (mut bench, mut random) = (Bench::new(), fastrand::Rng::with_seed(1));
    let sent = (0..50).map(|_| {
        bench.server.world_mut().things = (0..3000).map(|_| random.u32(..)).collect();
        bench.run(1)
    });
    let mean = sent.skip(10).sum::<usize>() / 40;
    assert!((7500..=8000).contains(&mean), "{mean}");
}

#[test]
fn the_effects_of_one_snapshot_have_16_kibibytes() {
    let outcomes = [16_384, 16_385].map(|len| {
        let mut bench = Bench::new();
        // Its length takes two bytes.
        bench.server.world_mut().noises.push(Noise(vec![0; len - 2]));
        (bench.run(1) > 16_384, bench.dropped_effects())
    });
    assert_eq!(outcomes, [(true, 0), (false, 1)]);
}

#[test]
fn effects_are_sent_to_a_client_that_has_been_silent_for_a_second() {
    let dropped = [100, 101].map(|silent_ticks| {
        let mut bench = Bench::new();
        bench.server.handle_message(at(bench.millis), 0, &[REPORT, 0, 0]);
        bench.passes = |_| false;
        bench.run(silent_ticks - 1);
        bench.server.world_mut().noises.push(Noise(Vec::new()));
        bench.run(1);
        bench.dropped_effects()
    });
    assert_eq!(dropped, [0, 1]);
}

#[test]
fn a_borrower_may_be_silent_on_an_entity_for_twice_away_after() {
    let mut bench = Bench::new();
    bench.passes = |message| message[0] != REPORT;
    (bench.server.world_mut().things, bench.server.world_mut().lent) = (vec![0], 0..1);
    let events = [1 + 200, 1].map(|ticks| {
        bench.run(ticks);
        bench.server.poll_event()
    });
    assert_eq!(events, [None, Some(ServerEvent::Rejected(0, EntityId(0)))]);
}

#[test]
fn a_client_borrows_65_536_entities() {
    let outcomes = [65_536, 65_537].map(|count| {
        let mut bench = Bench::new();
        bench.server.world_mut().things = vec![0; 65_537];
        bench.server.world_mut().lent = 0..count;
        bench.run(1);
        bench.closed
    });
    assert_eq!(outcomes, [None, Some(Refusal::Flood)]);
}

#[test]
fn a_server_makes_up_100_ms_after_a_hitch() {
    let ticks = [99, 100, 110].map(|hitch| {
        let mut server = server();
        [0, 10 + hitch].into_iter().for_each(|millis| server.update(|| at(millis), |_| 0).unwrap());
        server.tick().0 - 1002
    });
    assert_eq!(ticks, [9, 10, 10]);
}

#[test]
fn a_client_stands_still_half_a_second_past_a_snapshots_time() {
    let Bench { mut client, millis, .. } = Bench::new();
    let ticks = Vec::from_iter((1..=100).map(|frame| {
        client.update(at(millis + 10 * frame));
        client.stats().tick
    }));
    assert!(ticks[47] < ticks[49] && ticks[52] == ticks[99], "{ticks:?}");
}

#[test]
fn a_client_reports_800_kilobytes_a_second() {
    // A report takes 8 bytes, so 1,000 in each tick come to the limit.
    let kilobytes = [900, 1100, 2000].map(|count| {
        let mut bench = Bench::new();
        (bench.server.world_mut().things, bench.server.world_mut().lent) = (vec![0; 2128], 128..128 + count);
        bench.run(10);
        bench.reported = 0;
        bench.run(100);
        bench.reported / 1000
    });
    assert!(matches!(kilobytes, [715..=735, 790..=815, 790..=815]), "{kilobytes:?}");
}

#[test]
fn past_a_mebibyte_of_reports_that_wait_the_oldest_gives_way() {
    // One costs 21 bytes with a state and 17 without, so these make a mebibyte, and a byte more.
    let adopted = [(4, 61_676), (17, 61_660)].map(|(with_state, without)| {
        let mut bench = Bench::new();
        bench.passes = |message| message[0] != REPORT;
        (bench.server.world_mut().things, bench.server.world_mut().lent) = (vec![0], 0..1);
        bench.run(5);
        let mut message = vec![REPORT];
        [bench.server.tick().0 + 5, 1000].into_iter().for_each(|number| message.varint(number));
        for nth in 0..with_state + without {
            message.varint(nth.min(1));
            message.blob(&(nth < with_state).then_some(7u32).to_bytes().unwrap());
        }
        bench.server.handle_message(at(bench.millis), 0, &message);
        bench.run(10);
        bench.server.world_mut().things[0]
    });
    assert_eq!(adopted, [7, 0]);
}

/// The last message of a client whose inputs have this length, all change, and are lost for two seconds.
fn repeated_inputs(len: usize) -> Vec<u8> {
    let (mut server, mut last) = (server(), Vec::new());
    let mut client = tickwire_sync::authority::Session::new(0, build(), None, ClientOptions::default());
    for tick in 1..=400 {
        let now = at(10 * tick);
        server.update(|| now, |_| usize::MAX).unwrap();
        while let Some(message) = server.poll_message() {
            client.handle_message(now, message.bytes);
        }
        client.set_input(&vec![tick as u8; len], 0).unwrap();
        client.update(now);
        while client.poll_request().is_some() {}
        while let Some(message) = client.poll_message() {
            last = message.bytes.to_vec();
            if tick <= 200 {
                server.handle_message(now, 0, message.bytes);
            }
        }
    }
    last
}

#[test]
fn inputs_are_repeated_for_a_second_within_900_bytes() {
    let [small, large] = [1, 63].map(|len| {
        let message = repeated_inputs(len);
        let mut reader = Reader::new(&message[5..]);
        (0..3).for_each(|_| _ = reader.varint().unwrap());
        let inputs = &reader.remaining()[1..];
        (BitReader::new(inputs).varint().unwrap(), inputs.len())
    });
    assert_eq!(small.0, 100);
    // Another would take 71 bytes.
    assert!(matches!(large, (12, 830..=900)), "{large:?}");
}

#[test]
fn a_client_holds_65_536_effects_until_they_are_drawn() {
    const EFFECTS: u8 = 5;
    let dropped = [65_536, 65_537].map(|count| {
        let Bench { mut client, millis, .. } = Bench::new();
        // Each is twice its length, and a noise of no bytes.
        client.handle_message(at(millis), &[vec![EFFECTS, 0], [4, 0, 0].repeat(count)].concat());
        client.stats().dropped_effects
    });
    assert_eq!(dropped, [0, 1]);
}
