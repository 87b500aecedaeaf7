//! GGRS as its examples use it: bincode on the wire, and a frame skipped when it asks. It compares no checksums.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use duel::Pad;
use ggrs::{
    GgrsError, GgrsEvent, GgrsRequest, Message, P2PSession, PlayerType, SessionBuilder, SessionState,
};
use tickwire::wire::Time;

use super::mix;
use super::rollback::{Cost, INPUT_DELAY, Peer, WINDOW};

struct Config;

impl ggrs::Config for Config {
    type Input = ([i8; 2], [i8; 2], u8, u16);
    type InputPredictor = ggrs::PredictRepeatLast;
    type State = u64;
    type Address = ();
}

/// The datagrams that have come, and those to send.
#[derive(Clone, Default)]
struct Socket(Rc<RefCell<[Vec<Vec<u8>>; 2]>>);

impl ggrs::NonBlockingSocket<()> for Socket {
    fn send_to(&mut self, message: &Message, (): &()) {
        self.0.borrow_mut()[1].push(bincode::serialize(message).unwrap());
    }

    fn receive_all_messages(&mut self) -> Vec<((), Message)> {
        self.0.borrow()[0].iter().map(|bytes| ((), bincode::deserialize(bytes).unwrap())).collect()
    }
}

struct Ggrs {
    session: P2PSession<Config>,
    socket: Socket,
    side: usize,
    state: u64,
    skips: u32,
}

pub(super) fn pair() -> anyhow::Result<[Box<dyn Peer>; 2]> {
    let peer = |side: usize| {
        let socket = Socket::default();
        let session = SessionBuilder::new()
            .with_num_players(2)?
            .with_input_delay(INPUT_DELAY.into())
            .with_max_prediction_window(WINDOW.into())
            .with_disconnect_timeout(Duration::from_secs(60))
            .add_player(PlayerType::Local, side)?
            .add_player(PlayerType::Remote(()), 1 - side)?
            .start_p2p_session(socket.clone())?;
        anyhow::Ok(Box::new(Ggrs { session, socket, side, state: 0, skips: 0 }) as Box<dyn Peer>)
    };
    Ok([peer(0)?, peer(1)?])
}

impl Ggrs {
    fn advance(&mut self, pad: Pad) -> Result<(), GgrsError> {
        self.session.add_local_input(self.side, (pad.stick, pad.c_stick, pad.trigger, pad.buttons))?;
        // This polls the socket too.
        for request in self.session.advance_frame()? {
            match request {
                GgrsRequest::SaveGameState { cell, frame } => cell.save(frame, Some(self.state), None),
                GgrsRequest::LoadGameState { cell, .. } => self.state = cell.load().unwrap(),
                GgrsRequest::AdvanceFrame { inputs } => {
                    for ((stick, c_stick, trigger, buttons), _) in inputs {
                        self.state = mix(self.state, &Pad { stick, c_stick, trigger, buttons });
                    }
                }
            }
        }
        Ok(())
    }
}

impl Peer for Ggrs {
    fn tick(&self) -> usize {
        self.session.current_frame() as usize
    }

    fn frame(&mut self, _: Time, pad: Pad, inbox: &mut [(Time, Vec<u8>)], outbox: &mut Vec<Vec<u8>>) -> Cost {
        let received = inbox.iter().map(|(_, bytes)| bytes.clone()).collect();
        *self.socket.0.borrow_mut() = [received, std::mem::take(outbox)];
        let is_yielding = self.skips > 0;
        self.skips -= u32::from(is_yielding);

        let start = Instant::now();
        if is_yielding || self.session.current_state() != SessionState::Running {
            self.session.poll_remote_clients();
        } else if let Err(error) = self.advance(pad) {
            assert_eq!(error, GgrsError::PredictionThreshold);
        }
        for event in self.session.events() {
            match event {
                GgrsEvent::WaitRecommendation { skip_frames } => self.skips = skip_frames,
                GgrsEvent::Disconnected { .. } => panic!("GGRS has disconnected"),
                _ => {}
            }
        }
        let library = start.elapsed();

        *outbox = std::mem::take(&mut self.socket.0.borrow_mut()[1]);
        Cost { library, bytes: outbox.iter().map(Vec::len).sum(), is_yielding, ..Cost::default() }
    }
}
