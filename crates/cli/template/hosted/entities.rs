//! How the world is told as entities, and put together from them.

use tickwire::authority::{Entities, Listing, Replicated};
use tickwire::sync::Seat;
use tickwire::wire::EntityId;

use crate::rules::{Coins, Piece};

impl Replicated for Coins {
    type Entity = Piece;

    fn publish(&self, entities: &mut Entities<Piece>) {
        let [first, second, coin] = &self.board;
        entities.add(EntityId(0), first, Listing::default().owned_by(Seat(0)));
        entities.add(EntityId(1), second, Listing::default().owned_by(Seat(1)));
        entities.add(EntityId(2), coin, Listing::default());
    }

    fn adopt(&mut self, id: EntityId, piece: Option<&Piece>) {
        if let (Some(own), Some(piece)) = (self.board.get_mut(id.0 as usize), piece) {
            *own = *piece;
        }
    }
}
