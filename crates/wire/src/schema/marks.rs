//! What a field says of itself as part of an entity.

/// Who sees a field of an entity. Each sees what those before it do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Audience {
    /// All who see the entity.
    #[default]
    Everyone,
    /// Its team, and its owner.
    Team,
    /// Its owner alone.
    Owner,
}

impl Audience {
    /// All of them, widest first.
    pub const ALL: &[Self] = &[Self::Everyone, Self::Team, Self::Owner];
}

/// A better way to predict a field, from others beside it. It is used only where it saves bits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Hint {
    /// Its range is one turn.
    Wraps,
    /// This field says how much it changes, in a second or in a tick.
    Rate(String),
    /// It is a place that moves at a speed along an angle, from either axis and either way round.
    Heading {
        /// The field that has the speed.
        speed: String,
        /// The field that has the angle. Its range is one turn.
        angle: String,
    },
    /// With these other fields, if any, it is a vector whose length hardly changes.
    SteadyLength(Vec<String>),
}

impl Hint {
    /// The fields that it names.
    pub fn sources(&self) -> Vec<&str> {
        match self {
            Self::Wraps => Vec::new(),
            Self::Rate(rate) => vec![rate],
            Self::Heading { speed, angle } => vec![speed, angle],
            Self::SteadyLength(others) => others.iter().map(String::as_str).collect(),
        }
    }
}

/// How a field is [interpolated](crate::Wire::blend).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Blend {
    /// If it is a float, fixed point, an angle or a rotation.
    #[default]
    Usual,
    /// Never.
    Step,
    /// Though it is a whole number.
    Linear,
}

/// How a field is treated in an entity.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct Marks {
    /// Who is sent it, and all that it holds.
    pub seen_by: Audience,
    /// A change of up to this much, in the field's own unit, waits until the field comes to rest.
    pub threshold: f64,
    /// A client's prediction that is off by up to this much, in the field's own unit, stands.
    pub tolerance: f64,
    /// How else it can be predicted.
    pub hint: Option<Hint>,
    /// How it is interpolated.
    pub blend: Blend,
    /// Whether states that differ in it are not blended at all.
    pub teleports: bool,
}

impl Marks {
    /// Sets `seen_by`.
    #[must_use]
    pub fn seen_by(self, seen_by: Audience) -> Self {
        Self { seen_by, ..self }
    }

    /// Sets `threshold`.
    #[must_use]
    pub fn threshold(self, threshold: f64) -> Self {
        Self { threshold, ..self }
    }

    /// Sets `tolerance`.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Sets `hint`.
    #[must_use]
    pub fn hint(self, hint: Hint) -> Self {
        Self { hint: Some(hint), ..self }
    }

    /// Sets `blend` and `teleports`.
    #[must_use]
    pub fn blending(self, blend: Blend, teleports: bool) -> Self {
        Self { blend, teleports, ..self }
    }

    #[cfg(feature = "json")]
    pub(crate) fn is_plain(&self) -> bool {
        *self == Self::default()
    }
}
