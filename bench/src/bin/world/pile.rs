//! The same bodies fall into the same bin in both engines, with 4 substeps and sleeping off. The two are stepped in turn.

use rapier2d::prelude::{ColliderBuilder, PhysicsWorld, RigidBodyBuilder, Vector};
use tickwire::exact::{Fixed, Random, Vec2};
use tickwire::world::collision::{Circle, Convex, Rect};
use tickwire::world::physics::{Body, Kind, Physics, Settings};

use crate::timed;

/// Of each of the two spans that are timed: while it falls and settles, and once it lies.
const TICKS: u32 = 600;

fn exact(vector: Vector) -> Vec2 {
    vector.to_array().map(|part| Fixed::from_f64(part.into())).into()
}

fn block(half: Vector) -> (Convex, ColliderBuilder) {
    (Rect::new(-exact(half), exact(half)).into(), ColliderBuilder::cuboid(half.x, half.y))
}

fn shape(kind: usize) -> (Convex, ColliderBuilder) {
    let end = exact(Vector::new(0.0, 0.2));
    match kind {
        0 => block(Vector::splat(0.5)),
        1 => (Circle::new(Vec2::ZERO, Fixed::HALF).into(), ColliderBuilder::ball(0.5)),
        _ => (Convex::capsule(-end, end, Fixed::from_f64(0.3)), ColliderBuilder::capsule_y(0.2, 0.3)),
    }
}

pub(crate) fn run() -> anyhow::Result<()> {
    println!(
        "| bodies | while | ms a step | `rapier2d` | ratio | mean height | `rapier2d` |\n|---|---|--:|--:|--:|--:|--:|"
    );
    for (name, kinds) in [("boxes", &[0][..]), ("circles", &[1]), ("boxes, circles and capsules", &[0, 1, 2])]
    {
        let (mut ours, mut theirs, mut random) =
            (Physics::new(Settings::default())?, PhysicsWorld::new(), Random::new(1));
        theirs.gravity = Vector::new(0.0, -10.0);
        theirs.integration_parameters.num_solver_iterations = Settings::default().substeps.into();
        for [x, y, wide, high] in [[0.0, -1.0, 28.0, 1.0], [-27.0, 40.0, 1.0, 40.0], [27.0, 40.0, 1.0, 40.0]]
        {
            let (place, (outline, collider)) = (Vector::new(x, y), block(Vector::new(wide, high)));
            ours.insert(Body::new(Kind::Static, outline.moved(exact(place))))?;
            theirs.insert(RigidBodyBuilder::fixed().translation(place), collider.friction(0.6));
        }
        for nth in 0..1000 {
            let [shift, angle] = [(); 2].map(|()| random.fraction().to_f64() as f32);
            let place = Vector::new(
                (nth % 32) as f32 * 1.55 - 24.3 + shift / 8.0 + (nth / 32 % 2) as f32 * 0.6,
                (nth / 32) as f32 * 1.5 + 1.0,
            );
            let (outline, collider) = shape(kinds[nth % kinds.len()]);
            let mut body = Body::new(Kind::Dynamic, outline);
            (body.place, body.angle, body.may_sleep) = (exact(place), Fixed::from_f64(angle.into()), false);
            ours.insert(body)?;
            theirs.insert(
                RigidBodyBuilder::dynamic().translation(place).rotation(angle).can_sleep(false),
                collider.friction(0.6),
            );
        }
        for span in ["it falls", "it lies"] {
            let mut seconds = [0.0; 2];
            for _ in 0..TICKS / 20 {
                let (spent, stepped) = timed(|| (0..20).try_for_each(|_| ours.step().map(drop)));
                stepped?;
                seconds = [seconds[0] + spent, seconds[1] + timed(|| (0..20).for_each(|_| theirs.step())).0];
            }
            let [one, two] = seconds.map(|seconds| seconds * 1e3 / f64::from(TICKS));
            let height: f64 = ours.bodies().skip(3).map(|(_, body)| body.place.y.to_f64() / 1000.0).sum();
            let other: f32 = theirs
                .bodies
                .iter()
                .filter(|(_, body)| body.is_dynamic())
                .map(|(_, body)| body.translation().y / 1000.0)
                .sum();
            println!(
                "| {name} | {span} | {one:.2} | {two:.2} | {:.2} | {height:.2} | {other:.2} |",
                one / two
            );
        }
    }
    Ok(())
}
