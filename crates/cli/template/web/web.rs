//! The player in a page. `main.js` passes it text, and gets text back.

use std::cell::RefCell;
use std::error::Error;

use game::player::{self, Player};
use game::rules::picture;
use tickwire::client::{Account, Connection};

thread_local! {
    static GAME: RefCell<Option<(Connection, Player)>> = const { RefCell::new(None) };
    static TEXT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

fn play(game: &mut Option<(Connection, Player)>, way: i8) -> Result<String, Box<dyn Error>> {
    let Some((connection, player)) = game else {
        let account: Account = String::from_utf8(TEXT.take())?.parse()?;
        *game = Some((account.connect()?, player::new()));
        return Ok("Connecting".into());
    };
    player.game.set_input(&way)?;
    connection.update(player)?;
    let seen = player::board(player).zip(connection.client.seat());
    Ok(match (player.verdict(), seen) {
        (Some(verdict), _) => format!(
            "The result: {}",
            verdict.result.as_deref().unwrap_or("none")
        ),
        (_, Some((board, seat))) => format!("{}  as seat {seat}", picture(&board, seat)),
        _ => "Looking for a rival".into(),
    })
}

/// Gives the text so many bytes, and says where they are.
#[unsafe(no_mangle)]
pub extern "C" fn text_at(len: usize) -> *mut u8 {
    TEXT.with_borrow_mut(|text| {
        text.resize(len, 0);
        text.as_mut_ptr()
    })
}

/// Runs a frame, and says how long its text is. The first takes an account from the text.
#[unsafe(no_mangle)]
pub extern "C" fn frame(way: i8) -> usize {
    let text = GAME.with_borrow_mut(|game| play(game, way));
    TEXT.set(
        text.unwrap_or_else(|error| format!("error: {error}"))
            .into(),
    );
    TEXT.with_borrow(Vec::len)
}
