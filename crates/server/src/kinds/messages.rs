//! A room that only passes messages on. The first byte of each is the seat that it is for, and on the way out the seat that it is from.

use tickwire_client::{Code, Failure};
use tickwire_wire::{Channel, TickRate};

use crate::dialect::malformed;
use crate::rate::Bucket;
use crate::{Context, MemberId, Plan, Rate, Room, Setup};

const USUAL_SEATS: u8 = 10;
const EVERYONE: u8 = 255;
/// For each seat, with each full 256 bytes counted as one more message. What one sends, all the others must take.
const RATE: Rate = Rate::per_second(250).with_burst(2500);

struct Messages {
    allowances: Vec<Bucket>,
    scratch: Vec<u8>,
}

pub(super) fn plan(setup: &Setup<'_>) -> Result<Plan, Failure> {
    let (seats, hertz) = match *setup.bytes {
        [] => (USUAL_SEATS, 0),
        [seats] => (seats, 0),
        [seats, hertz] => (seats, hertz),
        _ => {
            return Err(malformed(
                "the set-up of a room of messages is up to two bytes: its seats, and its rate",
            ));
        }
    };
    let room = Messages { allowances: vec![Bucket::default(); seats.into()], scratch: Vec::new() };
    let mut plan = Plan::new(room, seats.into());
    // With a rate, all that a player gets in one tick shares a packet.
    (plan.rate, plan.batches_play) = (TickRate::new(hertz.into(), 1).ok(), true);
    Ok(plan)
}

impl Messages {
    fn pass_on(
        &mut self,
        context: &mut Context,
        from: MemberId,
        channel: Channel,
        data: &[u8],
    ) -> Result<(), Failure> {
        use Channel::*;
        let seat = context.member(from).and_then(|member| member.seat);
        let seat = seat.ok_or_else(|| Failure::new(Code::FORBIDDEN, "a spectator may not send"))?;
        let (to, payload) = data
            .split_first()
            .ok_or_else(|| malformed("a message begins with the seat that it is for, or 255"))?;
        if !self.allowances[usize::from(seat)].take(context.now(), RATE, 1 + data.len() / 256) {
            return Err(Failure::new(Code::RATE_LIMITED, "a seat may send 250 messages a second, or 64 KB"));
        }
        let channel = match channel {
            // On one such channel, each sender's message would replace another's.
            Latest(number @ ..4) => Unreliable(number),
            Unreliable(..4) | Timely(..4) | Reliable(..4) | Ordered(..4) => channel,
            _ => return Err(malformed("a room of messages has the channels from 0 to 3")),
        };
        self.scratch.clear();
        self.scratch.push(seat as u8);
        self.scratch.extend_from_slice(payload);
        context.send_to(channel, &self.scratch, |id, member| {
            if *to == EVERYONE { id != from } else { member.seat == Some((*to).into()) }
        });
        Ok(())
    }
}

impl Room for Messages {
    fn save(&mut self, _: &mut Context) -> Option<Vec<u8>> {
        Some(Vec::new())
    }

    fn play(&mut self, context: &mut Context, from: MemberId, channel: Channel, data: &[u8]) {
        if let Err(why) = self.pass_on(context, from, channel, data) {
            context.kick(from, &why);
        }
    }
}
