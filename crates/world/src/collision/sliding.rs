//! Moving along whatever is in the way.

use tickwire_exact::{Fixed, Vec2};

use super::{Circle, Hit, Shape, first_hit};

/// A body that slides stops this far short of a wall, so that rounding never leaves it inside.
const SKIN: Fixed = Fixed::ratio(1, 1 << 12);
/// A corner takes two; one more is for a wedge.
const MAX_SLIDES: usize = 3;

/// How a slide went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slid {
    /// From where it began to where it ended.
    pub way: Vec2,
    normals: [Option<Vec2>; MAX_SLIDES],
}

impl Slid {
    /// The direction out of each wall that it met. One that points up is a floor.
    pub fn normals(&self) -> impl Iterator<Item = Vec2> + use<> {
        self.normals.into_iter().flatten()
    }

    /// `sweep` is given how far the body has come, and the way that is left.
    #[inline]
    pub(super) fn along(mut way: Vec2, sweep: impl Fn(Vec2, Vec2) -> Option<Hit>) -> Self {
        let mut slid = Self::default();
        for met in &mut slid.normals {
            let Some(Hit { share, normal }) = sweep(slid.way, way) else {
                slid.way += way;
                break;
            };
            let (gone, rest) = (way * share, way - way * share);
            slid.way += gone - gone.clamp_length(SKIN);
            (way, *met) = (rest - normal * (rest.dot(normal) - SKIN), Some(normal));
        }
        slid
    }
}

/// Where a circle ends that moves by `way`, and goes along whatever it meets. However fast, it passes through nothing.
pub fn slide<S: Shape>(circle: Circle, way: Vec2, shapes: &[S]) -> Vec2 {
    let sweep = |gone, way| Some(first_hit(Circle::new(circle.centre + gone, circle.radius), way, shapes)?.1);
    circle.centre + Slid::along(way, sweep).way
}
