//! Our rollback between two peers, over our transport.

use std::hint::black_box;
use std::time::{Duration, Instant};

use duel::Pad;
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use tickwire::sync::{Event, Game, Header, Inputs, Pacing, Seat, Session, Simulation};
use tickwire::transport::Repair;
use tickwire::wire::{DecodeError, Tick, Time, Wire};

use super::mix;
use super::rollback::{Cost, INPUT_DELAY, Peer, WINDOW};
use crate::contenders::{End, tickwire as ours};

const TAG_LEN: usize = 16;

#[derive(Wire, Clone)]
pub(super) struct Mixer(u64);

impl Simulation for Mixer {
    type Input = Pad;
    type Command = ();
    type Effect = ();

    fn start(_: &Header) -> Result<Self, DecodeError> {
        Ok(Self(0))
    }

    fn step(&mut self, _: Tick, inputs: &Inputs<Pad>, _: &mut Vec<()>) {
        self.0 = mix(mix(self.0, &inputs[Seat(0)]), &inputs[Seat(1)]);
    }
}

struct Ours {
    game: Game<Mixer, ()>,
    end: Box<dyn End>,
    /// The messages of one frame, end to end, and where each ends.
    messages: (Vec<u8>, Vec<usize>),
    key: LessSafeKey,
}

pub(super) fn pair(checksum_ticks: u16) -> anyhow::Result<[Box<dyn Peer>; 2]> {
    let pacing = Pacing::Rollback { input_delay: INPUT_DELAY, window: WINDOW };
    let mut header = duel::header(1);
    header.rules.checksum_ticks = checksum_ticks;
    let mut host = Session::host(header, Seat(0), pacing)?;
    host.add_peer((), Seat(1))?;
    let [client, server] = ours::pair(Repair::Lean);
    Ok([(host, server), (Session::join((), duel::build(), pacing), client)].map(|(session, end)| {
        let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &[7; 16]).unwrap());
        Box::new(Ours { game: Game::new(session), end, messages: Default::default(), key }) as _
    }))
}

impl Ours {
    /// Runs the cipher over datagrams as long again. Its code is warm by now, so this is less than it really took.
    fn time_encryption(&self, lens: impl Iterator<Item = usize>) -> Duration {
        let (mut buffer, start) = ([0; 1500], Instant::now());
        for len in lens {
            let (nonce, text) = (Nonce::assume_unique_for_key([0; 12]), &mut buffer[..len - TAG_LEN - 3]);
            _ = black_box(self.key.seal_in_place_separate_tag(nonce, Aad::empty(), text));
        }
        start.elapsed()
    }
}

impl Peer for Ours {
    fn tick(&self) -> usize {
        self.game.session.stats().tick.0 as usize
    }

    fn frame(
        &mut self,
        now: Time,
        pad: Pad,
        inbox: &mut [(Time, Vec<u8>)],
        outbox: &mut Vec<Vec<u8>>,
    ) -> Cost {
        let before = self.game.session.stats();
        let (Self { game, end, messages: (bytes, ends), .. }, start) = (&mut *self, Instant::now());
        inbox.iter_mut().for_each(|(arrival, datagram)| end.input(now, *arrival, datagram));
        end.receive(now, &mut |message| {
            bytes.extend_from_slice(message);
            ends.push(bytes.len());
        });
        let received = start.elapsed();
        ends.drain(..).fold(0, |from, to| {
            game.session.handle_message(now, (), &bytes[from..to]);
            to
        });
        bytes.clear();
        game.set_input(&pad).unwrap();
        game.update(|| now).unwrap();
        while let Some(event) = game.session.poll_event() {
            assert!(!matches!(event, Event::Closed(_) | Event::Desync(_)), "{event:?}");
        }
        let played = start.elapsed();
        while let Some(message) = end.is_connected().then(|| game.session.poll_message()).flatten() {
            assert!(end.send_on(now, message.channel, message.bytes));
        }
        end.flush(now, &mut |datagram| outbox.push(datagram.to_vec()));
        let whole = start.elapsed();

        let after = self.game.session.stats();
        let sent = outbox.iter().map(Vec::len);
        let encryption =
            self.time_encryption(inbox.iter().map(|(_, datagram)| datagram.len()).chain(sent.clone()));
        Cost {
            library: whole.saturating_sub(encryption),
            transport: (whole - (played - received)).saturating_sub(encryption),
            encryption,
            bytes: sent.map(|len| len - TAG_LEN).sum(),
            is_yielding: (after.tick, after.stalled_ticks) == (before.tick, before.stalled_ticks),
        }
    }
}
