//! The arena in a page, as a true client that predicts. `web/main.js` calls it in each frame, and draws what it gives back.
//!
//! But for the two exports, it is what a native client would be.

use std::cell::RefCell;
use std::error::Error;

use arena::{Arena, view};
use serde_json::{Value, from_value, json};
use tickwire::client::{Account, Connection, HostedMatch};

struct Player {
    connection: Connection,
    play: HostedMatch<Arena>,
}

impl Player {
    /// `account` is what the package's `logIn` has given.
    fn new(account: &Value) -> Result<Self, Box<dyn Error>> {
        let mut play = HostedMatch::new(arena::build());
        play.join("arena");
        Ok(Self { connection: account.to_string().parse::<Account>()?.connect()?, play })
    }

    fn frame(&mut self, keys: &[Value]) -> Result<Value, Box<dyn Error>> {
        let Self { connection, play } = self;
        for keys in keys {
            let (stick, aim, held) = from_value(json!([keys["stick"], keys["aim"], keys["buttons"]]))?;
            play.game.set_input(&view::pad(stick, aim, held))?;
        }
        connection.update(play)?;

        let game = &mut play.game;
        let Some((seat, clock)) = game.seat().zip(game.world().map(|world| world.clock)) else {
            return Ok(json!({}));
        };
        let effect = |it: &tickwire::sync::Effect<_>| json!({ "id": it.id, "outcome": format!("{:?}", it.outcome), "value": view::effect(&it.value) });
        let (stats, effects) = (game.stats(), Value::from_iter(game.effects().iter().map(effect)));
        Ok(json!({
            "view": view::picture(game.scene().iter().map(|drawn| (drawn.id, drawn.entity)), clock, seat),
            "effects": effects,
            "seat": seat.0,
            "room": connection.client.room().map(|room| &room.code),
            "carrier": connection.host.carrier(connection.client.peer()).map(|carrier| carrier.to_string()),
            "roundTrip": stats.round_trip.as_millis() as u64,
            "corrections": stats.corrections,
        }))
    }
}

thread_local! {
    static PLAYER: RefCell<Option<Player>> = const { RefCell::new(None) };
    /// A request, and then its answer.
    static JSON: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Gives the JSON so many bytes, and says where they are.
#[allow(unsafe_code, reason = "it is exported")]
#[unsafe(no_mangle)]
pub extern "C" fn json_at(len: usize) -> *mut u8 {
    JSON.with_borrow_mut(|json| {
        json.resize(len, 0);
        json.as_mut_ptr()
    })
}

/// Answers a login with the map, and a list of keys with a frame. It says how long the answer is.
#[allow(unsafe_code, reason = "it is exported")]
#[unsafe(no_mangle)]
pub extern "C" fn answer() -> usize {
    let request = JSON.with_borrow(|json| serde_json::from_slice(json).unwrap_or(Value::Null));
    let answer = PLAYER.with_borrow_mut(|player| match (player.as_mut(), request.as_array()) {
        (Some(player), Some(keys)) => player.frame(keys),
        _ => Player::new(&request).map(|new| *player = Some(new)).map(|()| view::map()),
    });
    JSON.set(answer.unwrap_or_else(|error| json!({ "error": error.to_string() })).to_string().into());
    JSON.with_borrow(Vec::len)
}
