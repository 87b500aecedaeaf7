//! The shape of a view, and the limits of what may be in one.

use crate::Place;

const MAX_LAYERS: usize = 8;
/// For coordinates and distances. Their squares are far from overflowing.
const FAR: f32 = 1e9;
pub(crate) const MAX_COUNT: usize = 1 << 20;

/// How entities are found by place. All give the same views, and differ only in speed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Index {
    /// Cells as wide as a view's radius, so that nine cover it. It is sorted afresh at each update.
    #[default]
    Grid,
    /// Cells of half that width, each with a list that changes only when an entity crosses its edge.
    Towers,
    /// Boxes that split in four where entities are dense.
    Quadtree,
    /// All entities in order along each axis. A view walks whichever has fewer within its reach.
    CrossLists,
}

/// What every viewer can see.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// The radius of each layer, from the nearest. The last is the edge of the view.
    pub layers: Vec<f32>,
    /// How far past a layer's radius an entity must go to leave it. Default: a twentieth of the view's radius.
    pub margin: f32,
    /// Default: the grid.
    pub index: Index,
}

/// Why a setting or a place was not taken. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum InterestError {
    #[error("a view needs 1 to {MAX_LAYERS} layers, whose radii are above 0, grow, and are at most {FAR:e}")]
    Layers,
    #[error("the margin is {0}, and must be from 0 to {FAR:e}")]
    Margin(f32),
    #[error("the place {0:?} is not within {FAR:e} of the origin on both axes")]
    Place(Place),
    #[error(
        "there may be {MAX_COUNT} entities, with those removed since the last update, and as many viewers"
    )]
    TooMany,
    #[error("no entity has this id; set its place first")]
    NoSuchEntity,
}

impl Config {
    /// A view with these layers, such as `&[30.0, 100.0]`.
    pub fn new(layers: &[f32]) -> Self {
        let margin = layers.last().map_or(0.0, |radius| radius / 20.0);
        Self { layers: layers.into(), margin, index: Index::default() }
    }

    /// How wide its index's cells are, if it has any. Their edges are at the multiples of that.
    pub fn cell_width(&self) -> Option<f32> {
        let reach = self.reach().ok()?;
        match self.index {
            Index::Grid => Some(reach),
            Index::Towers => Some(reach / 2.0),
            Index::Quadtree | Index::CrossLists => None,
        }
    }

    /// The furthest that an entity can be and still be seen.
    pub(crate) fn reach(&self) -> Result<f32, InterestError> {
        let grows = self.layers.len() <= MAX_LAYERS
            && self.layers.is_sorted_by(|near, far| near < far)
            && self.layers.iter().all(|radius| *radius > 0.0 && *radius <= FAR);
        let radius = self.layers.last().filter(|_| grows).ok_or(InterestError::Layers)?;
        (0.0..=FAR)
            .contains(&self.margin)
            .then_some(radius + self.margin)
            .ok_or(InterestError::Margin(self.margin))
    }

    /// The layer of an entity that was in the layer `old`. One past the last stands for out of sight.
    #[inline]
    pub(crate) fn layer(&self, distance_squared: f32, old: u8) -> u8 {
        let edges = (0..)
            .zip(&self.layers)
            .map(|(layer, radius)| if old <= layer { radius + self.margin } else { *radius });
        edges.map(|edge| u8::from(distance_squared > edge * edge)).sum()
    }
}

pub(crate) fn checked(place: Place) -> Result<Place, InterestError> {
    place.iter().all(|part| part.abs() <= FAR).then_some(place).ok_or(InterestError::Place(place))
}
