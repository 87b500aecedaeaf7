//! A player, who predicts their own runner.

use tickwire::client::HostedMatch;

use crate::rules::{Board, Coins, header};

pub type Player = HostedMatch<Coins>;

pub fn new() -> Player {
    let mut player = Player::new(header(0).build);
    player.find_match("coins");
    player
}

/// What to draw in this frame.
pub fn board(player: &mut Player) -> Option<Board> {
    let pieces = player.game.scene().iter().map(|drawn| drawn.entity);
    Vec::from_iter(pieces).try_into().ok()
}
