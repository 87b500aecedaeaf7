//! A 3D level as triangles, and who walks in it.

use std::str::FromStr;

use crate::TextError;
use crate::text::{lines, mistake, number};

const MAX_TRIANGLES: usize = 1 << 22;
const MAX_SIDES: usize = 256;
/// Squares of areas must fit a float.
const FAR: f32 = 1e7;

/// The size and reach of whoever walks. The defaults are a person's, in metres.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Agent {
    /// Default: 0.4.
    pub radius: f32,
    /// Default: 1.8.
    pub height: f32,
    /// The highest that it walks up. Default: 0.45.
    pub step: f32,
    /// The steepest ground that it stands on, in radians. Default: 45 degrees.
    pub slope: f32,
}

impl Agent {
    /// The default, for a constant.
    pub const PERSON: Self =
        Self { radius: 0.4, height: 1.8, step: 0.45, slope: std::f32::consts::FRAC_PI_4 };
}

impl Default for Agent {
    fn default() -> Self {
        Self::PERSON
    }
}

/// Why triangles make no level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum LevelError {
    #[error("a level needs 1 to {MAX_TRIANGLES} triangles that have an area")]
    Count,
    #[error("triangle {0} has a vertex that is not within {FAR:e} of the origin")]
    Vertex(usize),
}

/// Triangles, with y up. One faces the side from which its vertices go anticlockwise. It is read from OBJ text by `parse`.
#[derive(Clone, Debug, PartialEq)]
pub struct Level(Vec<[[f32; 3]; 3]>);

fn is_near(vertex: &[f32; 3]) -> bool {
    vertex.iter().all(|part| part.abs() <= FAR)
}

/// Across the triangle, and twice as long as its area.
fn normal([a, b, c]: [[f32; 3]; 3]) -> [f64; 3] {
    let [u, v] = [b, c].map(|vertex| [0, 1, 2].map(|axis| f64::from(vertex[axis]) - f64::from(a[axis])));
    [(1, 2), (2, 0), (0, 1)].map(|(one, two)| u[one] * v[two] - u[two] * v[one])
}

impl Level {
    /// Those with no area are left out, as exporters leave many.
    pub fn new(mut triangles: Vec<[[f32; 3]; 3]>) -> Result<Self, LevelError> {
        if let Some(nth) = triangles.iter().position(|triangle| !triangle.iter().all(is_near)) {
            return Err(LevelError::Vertex(nth));
        }
        triangles.retain(|triangle| normal(*triangle) != [0.0; 3]);
        if (1..=MAX_TRIANGLES).contains(&triangles.len()) {
            Ok(Self(triangles))
        } else {
            Err(LevelError::Count)
        }
    }

    /// Each has an area.
    pub fn triangles(&self) -> &[[[f32; 3]; 3]] {
        &self.0
    }
}

/// Reads the vertices and faces of an OBJ file, and passes over its other statements. A face may be concave.
impl FromStr for Level {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self, TextError> {
        let (mut vertices, mut triangles, mut last) = (Vec::new(), Vec::new(), 1);
        for (line, row) in lines(text, &['#']) {
            let mut words = row.split_whitespace();
            match words.next() {
                Some("v" | "V") => {
                    let mut part = |axis| number::<f32>(line, words.next(), axis);
                    let vertex = Some([part("x")?, part("y")?, part("z")?]).filter(is_near);
                    vertices.push(vertex.ok_or_else(|| {
                        mistake(line, format!("a vertex must be within {FAR:e} of the origin"))
                    })?);
                }
                Some("f" | "F") => {
                    let face = words.map(|word| {
                        let nth: isize = number(line, word.split('/').next(), "the number of a vertex")?;
                        let place = if nth < 0 {
                            vertices.len().checked_add_signed(nth)
                        } else {
                            nth.unsigned_abs().checked_sub(1)
                        };
                        let missing = || {
                            mistake(
                                line,
                                format!("there is no vertex {nth}; {} come before this face", vertices.len()),
                            )
                        };
                        place.and_then(|place| vertices.get(place).copied()).ok_or_else(missing)
                    });
                    let face = face.collect::<Result<Vec<_>, _>>()?;
                    if !(3..=MAX_SIDES).contains(&face.len()) {
                        return Err(mistake(
                            line,
                            format!("a face has 3 to {MAX_SIDES} vertices, and this has {}", face.len()),
                        ));
                    }
                    clip_ears(face, &mut triangles);
                }
                _ => {}
            }
            last = line;
        }
        Self::new(triangles).map_err(|error| mistake(last, error))
    }
}

fn clip_ears(mut face: Vec<[f32; 3]>, triangles: &mut Vec<[[f32; 3]; 3]>) {
    let fan = face[1..].windows(2).map(|side| normal([face[0], side[0], side[1]]));
    let up = fan.fold([0.0; 3], |sum, part| [0, 1, 2].map(|axis| sum[axis] + part[axis]));
    let turn = |triangle| normal(triangle).iter().zip(up).map(|(one, two)| one * two).sum::<f64>();
    while face.len() > 2 {
        let ear = |tip: usize| [face[tip - 1], face[tip], face[(tip + 1) % face.len()]];
        let is_free = |tip: &usize| {
            let [a, b, c] = ear(*tip);
            let holds = |point: &[f32; 3]| {
                ![a, b, c].contains(point)
                    && [[a, b], [b, c], [c, a]].iter().all(|[from, to]| turn([*from, *to, *point]) >= 0.0)
            };
            turn([a, b, c]) >= 0.0 && !face.iter().any(holds)
        };
        let tip = (1..face.len()).find(is_free).unwrap_or(1);
        triangles.push(ear(tip));
        face.remove(tip);
    }
}
