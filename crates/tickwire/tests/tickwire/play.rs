//! Matches over the real transport, where bytes take time.

use std::time::Duration;

use tickwire::exact::Random;
use tickwire::sync::*;
use tickwire::testing::TestRelay;
use tickwire::wire::{DecodeError, Tick, TickRate, Wire};

#[derive(Wire, Clone, PartialEq)]
struct Terrain {
    #[wire(max_len = 1 << 20)]
    cells: Vec<u64>,
}

impl Simulation for Terrain {
    type Input = u16;
    type Command = ();
    type Effect = ();

    fn start(header: &Header) -> Result<Self, DecodeError> {
        let mut random = Random::new(header.seed);
        Ok(Self { cells: (0..u32::from_bytes(&header.setup)? / 8).map(|_| random.below(u64::MAX)).collect() })
    }

    fn step(&mut self, tick: Tick, inputs: &Inputs<u16>, _: &mut Vec<()>) {
        inputs.iter().for_each(|(seat, cell)| self.cells[usize::from(*cell) % 1000] ^= tick.0 << seat.0);
    }
}

fn header(players: usize, state_len: u32) -> Header {
    let mut header = Header::new(Build::new("terrain", &[]), 1, TickRate::hertz(60), players);
    (header.setup, header.rules.checksum_ticks) = (state_len.to_bytes().unwrap(), 60);
    header
}

#[test]
fn in_minute_twenty_a_player_restarts_and_a_spectator_arrives_and_nobody_waits() {
    const LINK: &str = "4g,rate=5mbit";
    let mut header = header(4, 200_000);
    header.rules.sealing = Sealing::Timed { wait: Duration::ZERO };
    let (mut play, mut rng) = (TestRelay::<Terrain>::new(header, 1), fastrand::Rng::with_seed(1));
    let players = [0, 1, 2, 3].map(|seat| play.play(Seat(seat), LINK, Pacing::Adaptive));
    play.run(Duration::from_secs(20 * 60), |game| game.set_input(&rng.u16(..)).unwrap());
    play.crash(players[3]);

    let (start, stalled) =
        (play.network.now(), [0, 1, 2].map(|seat| play.game(players[seat]).session.stats().stalled_ticks));
    let newcomers = [play.play(Seat(3), LINK, Pacing::Adaptive), play.watch(LINK, Pacing::Adaptive)];
    let is_back =
        |event: &RelayEvent<_>| matches!(event, RelayEvent::Note(_, Note::Seat(Seat(3), Occupant::Player)));
    while !play.events.iter().any(is_back)
        || play.game(newcomers[1]).session.stats().tick < play.relay.open_tick().back(15)
    {
        assert!(play.network.now() - start < Duration::from_secs(5));
        play.frame(|game| game.set_input(&rng.u16(..)).unwrap());
    }
    play.run(Duration::from_secs(3), |_| {});
    assert!(
        (0..3).all(|seat| play.game(players[seat]).session.stats().stalled_ticks - stalled[seat] < 6),
        "100 ms in all"
    );
    assert!(
        newcomers
            .into_iter()
            .all(|newcomer| play.game(newcomer).session.stats().checksum.unwrap().0 > Tick(72_000))
    );
    play.finish();
}

#[test]
fn a_state_larger_than_any_queue_of_the_transport_reaches_a_latecomer() {
    let mut header = header(1, 6 << 20);
    header.rules.checksum_ticks = 240;
    let mut play = TestRelay::<Terrain>::new(header, 2);
    play.play(Seat(0), "fiber", Pacing::Adaptive);
    play.run(Duration::from_secs(13), |_| {});
    let mut options = Options::default();
    options.records = true;
    let spectator = play.watch("fiber", options);
    play.run(Duration::from_secs(9), |_| {});
    play.finish();
    let replay = Replay::read(&play.game(spectator).session.poll_recording().unwrap().bytes).unwrap();
    assert!(replay.ticks().start > Tick(0));
}

#[test]
#[should_panic = "does every seat have its player?"]
fn a_test_that_forgets_a_player_fails() {
    let mut play = TestRelay::<Terrain>::new(header(2, 8000), 1);
    play.play(Seat(0), "fiber", Pacing::Adaptive);
    play.run(Duration::from_secs(5), |_| {});
    play.finish();
}
