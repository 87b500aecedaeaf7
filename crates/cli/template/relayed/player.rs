//! A player, who runs the whole game.

use tickwire::client::RelayedMatch;
use tickwire::sync::Pacing;

use crate::rules::{Board, Coins, header};

pub type Player = RelayedMatch<Coins>;

pub fn new() -> Player {
    let mut player = Player::new(header(0).build, Pacing::ROLLBACK);
    player.find_match("coins");
    player
}

/// What to draw in this frame. It also tells the server who has won, which a relay cannot know.
pub fn board(player: &mut Player) -> Option<Board> {
    let &Coins { board, end, .. } = player.game.world()?;
    if let Some((tick, seat)) = end {
        player.report(tick, &format!("{seat} wins"));
    }
    Some(board)
}
