//! Agents throw bodies at a paddle that stirs a pile, and ask for paths round walls that come and go.

use tickwire_exact::{Fixed, Random, Vec2};
use tickwire_wire::{Tick, Wire};
use tickwire_world::ai::{Crowd, Mind, Side, Status, Tree};
use tickwire_world::collision::{Circle, Convex, Filter, Rect};
use tickwire_world::grid::{self, Grid, Query};
use tickwire_world::navmesh::{self, Navmesh};
use tickwire_world::physics::{Body, BodyId, Kind, Physics, Settings};

const TICKS: u64 = 3000;
const TREE: &str = "tree 1
selector
  when alarm
    seek
    wait 3
  sequence
    wait pause
    throw";

fn at(x: i32, y: i32) -> Vec2 {
    Vec2::new(x.into(), y.into())
}

/// All that is saved.
#[derive(Wire, Debug, PartialEq)]
#[wire(crate = tickwire_wire)]
pub(crate) struct State {
    physics: Physics,
    crowd: Crowd<2, 3>,
    grid: Grid,
    query: Query,
    thrown: [Option<BodyId>; 40],
    found: Fixed,
}

impl Clone for State {
    fn clone(&self) -> Self {
        let mut copy = Self::new();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        self.physics.clone_from(&source.physics);
        self.crowd.clone_from(&source.crowd);
        self.grid.clone_from(&source.grid);
        (self.query, self.thrown, self.found) = (source.query, source.thrown, source.found);
    }
}

impl State {
    pub(crate) fn new() -> Self {
        let (mut physics, mut crowd) =
            (Physics::new(Settings::default()).expect("they are in range"), Crowd::default());
        let mut paddle =
            Body::new(Kind::Kinematic, Convex::capsule(at(-6, 2), at(-2, 2), Fixed::ratio(1, 5)));
        paddle.spin = Fixed::ONE;
        let walls = [(at(-9, -1), at(9, 0)), (at(-9, 0), at(-8, 30)), (at(8, 0), at(9, 30))];
        for body in
            walls.map(|(min, max)| Body::new(Kind::Static, Rect::new(min, max))).into_iter().chain([paddle])
        {
            physics.insert(body).expect("it is in range");
        }
        (0..40).for_each(|agent| {
            crowd.put(agent, Some(Mind::new([0, 20 + 17 * agent as i32]))).expect("there are few")
        });
        let grid = Grid::new(32, 32, |[x, y]| u8::from(x % 4 != 2 || (x + y) % 7 == 0))
            .expect("it is small")
            .with_jumps();
        Self {
            physics,
            crowd,
            grid,
            query: Query::new([0, 0], [31, 31]).or_nearest(),
            thrown: [None; 40],
            found: Fixed::ZERO,
        }
    }
}

pub(crate) struct Stage {
    pub(crate) state: State,
    tree: Tree<bool, 2, 3>,
    mesh: Navmesh,
    finders: (grid::Finder, navmesh::Finder),
}

impl Stage {
    pub(crate) fn new() -> Self {
        let state = State::new();
        let squares = state.grid.cells().filter(|cell| state.grid.cost(*cell) > 0);
        let squares = squares.map(|[x, z]| {
            [[x, 0, z], [x + 1, 0, z], [x + 1, 0, z + 1], [x, 0, z + 1]].map(|it| it.map(Fixed::from_int))
        });
        let tree =
            Tree::parse(TREE, ["alarm", "pause"], &[("throw", true), ("seek", false)]).expect("it is sound");
        Self {
            mesh: Navmesh::new(squares).expect("they are squares"),
            state,
            tree,
            finders: Default::default(),
        }
    }

    pub(crate) fn step(&mut self, tick: u64) {
        let (State { physics, crowd, grid, query, thrown, found }, input) =
            (&mut self.state, &mut Random::new(tick));
        crowd.set(input.below(40) as usize, 0, input.chance(1, 10).into());
        crowd.run(&self.tree, Tick(tick), Side::Both, |agent, call| {
            let mut point = || [input.fraction() * 32, Fixed::ZERO, input.fraction() * 32];
            if call.action {
                thrown[agent].map(|old| physics.remove(old));
                thrown[agent] = physics.insert(missile(input)).ok();
            } else if let Ok(path) = self.finders.1.find(&self.mesh, point(), point()) {
                *found += path.flatten().sum::<Fixed>();
            }
            Status::Success
        });
        if input.chance(1, 20) {
            grid.set([([input.range(1..=31), input.range(0..=31)], input.chance(2, 3).into())])
                .expect("it is inside");
        }
        if let Some(path) = self.finders.0.advance(grid, query, 2).expect("the start is open") {
            (*found, *query) = (
                *found + path.length(),
                Query::new([0, 0], [31, input.range(0..=31)]).or_nearest().smoothed(),
            );
        }
        *found += physics
            .space()
            .cast(at(0, 20), at(input.range(-9..=9), -25), Filter::ALL)
            .map_or(Fixed::ZERO, |(_, hit)| hit.share);
        *found += Fixed::from_int(physics.step().expect("there are few").len() as i32);
    }
}

fn missile(input: &mut Random) -> Body {
    let size = input.between(Fixed::ratio(1, 10), Fixed::ONE);
    let corner = Vec2::new(size, Fixed::HALF);
    let shape = match input.below(4) {
        0 => Circle::new(Vec2::ZERO, size).into(),
        1 => Convex::capsule(-corner, corner, size / 2),
        2 => Convex::polygon(&[-corner, corner, corner.perp()]).expect("it has an area"),
        _ => Rect::new(-corner, corner).into(),
    };
    let mut body = Body::new(Kind::Dynamic, shape.moved(at(input.range(-6..=6), input.range(8..=16))));
    (body.is_bullet, body.is_sensor, body.restitution) =
        (input.chance(1, 8), input.chance(1, 20), input.fraction() / 3);
    body.velocity = at(input.range(-5..=5), -input.range(0..=5)) * if body.is_bullet { 40 } else { 1 };
    body
}

/// Now and then it goes on from the saved bytes.
pub(crate) fn play() -> u32 {
    let (mut stage, mut sum) = (Stage::new(), crc32fast::Hasher::new());
    for tick in 0..TICKS {
        stage.step(tick);
        let bytes = stage.state.to_bytes().expect("it is within its limits");
        sum.update(&bytes);
        if tick % 100 == 99 {
            stage.state = State::from_bytes(&bytes).expect("it was just written");
        }
    }
    sum.finalize()
}
