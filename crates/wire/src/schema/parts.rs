//! Finds the parts of a flat value: to read one by its name, and to blend them.

use super::flat::WORD;
use super::{Blend, Field, Schema};
use crate::Wire;
use crate::codec::{Angle, Codec, Linear, Log, Quaternion, Ranged, Unit};

/// What a value begins with.
enum Layout<'a> {
    /// So many bytes, and no more.
    Leaf(usize),
    /// So many bytes, and then so many of these.
    Elements(usize, usize, &'a Schema),
    Fields(usize, &'a [Field]),
}

impl Schema {
    fn layout(&self, flat: &[u8]) -> Option<Layout<'_>> {
        let head = || usize::try_from(u64::from_le_bytes(*flat.first_chunk()?)).ok();
        let count = |most: u32| head().filter(|count| *count <= most.min(1 << 30) as usize);
        Some(match self {
            Self::Struct(fields) => Layout::Fields(0, fields),
            Self::Enum(variants) => Layout::Fields(WORD, &variants.get(head()?)?.fields),
            Self::Option(inner) => Layout::Elements(WORD, count(1)?, inner),
            Self::Array { len, element } => Layout::Elements(0, *len as usize, element),
            Self::List { max_len, element } if !self.holds_bytes() => {
                Layout::Elements(WORD, count(*max_len)?, element)
            }
            Self::List { max_len, .. } | Self::Text { max_len } => {
                Layout::Leaf(WORD + count(*max_len)?.next_multiple_of(WORD))
            }
            Self::Unit { .. } => Layout::Leaf(3 * WORD),
            Self::Quaternion { .. } => Layout::Leaf(4 * WORD),
            _ => Layout::Leaf(WORD),
        })
    }

    /// Takes one value off the front.
    fn split<'a>(&self, flat: &mut &'a [u8]) -> Option<&'a [u8]> {
        let whole = *flat;
        match self.layout(flat)? {
            Layout::Leaf(len) => _ = flat.split_off(..len)?,
            Layout::Elements(head, count, element) => {
                flat.split_off(..head)?;
                (0..count).try_for_each(|_| element.split(flat).map(drop))?;
            }
            Layout::Fields(head, fields) => {
                flat.split_off(..head)?;
                fields.iter().try_for_each(|field| field.schema.split(flat).map(drop))?;
            }
        }
        Some(&whole[..whole.len() - flat.len()])
    }

    /// The form and the words of the part of a [`Flat`](super::Flat) value at a path, such as `Hero.body.place.0`. A path names
    /// fields, places in lists, and variants, though it may leave those out. There is none in a variant or an option that the value does not have.
    pub fn part<'a>(&self, mut flat: &'a [u8], path: &str) -> Option<(&Self, &'a [u8])> {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        let layout = self.layout(flat)?;
        match (self, &layout) {
            (Self::Option(_), &Layout::Elements(head, count, inner)) => {
                return inner.part(flat.get(head..).filter(|_| count == 1)?, path);
            }
            // A wrapper of one value adds nothing to its name.
            (Self::Struct(_), Layout::Fields(_, [only])) if only.name == "0" => {
                return only.schema.part(flat, path);
            }
            _ if path.is_empty() => return Some((self, self.split(&mut flat)?)),
            _ => {}
        }
        match layout {
            Layout::Leaf(_) => None,
            Layout::Elements(head, count, element) => {
                flat.split_off(..head)?;
                (0..name.parse().ok().filter(|place| *place < count)?)
                    .try_for_each(|_| element.split(&mut flat).map(drop))?;
                element.part(flat, rest)
            }
            Layout::Fields(head, fields) => {
                let is_named =
                    matches!(self, Self::Enum(all) if all[self.number(flat)? as usize].name == name);
                flat.split_off(..head)?;
                let path = if is_named { rest } else { path };
                let (name, rest) = path.split_once('.').unwrap_or((path, ""));
                match fields {
                    [only] if only.name == "0" => only.schema.part(flat, path),
                    _ => {
                        let place = fields.iter().position(|field| field.name == name)?;
                        fields[..place]
                            .iter()
                            .try_for_each(|field| field.schema.split(&mut flat).map(drop))?;
                        fields[place].schema.part(flat, rest)
                    }
                }
            }
        }
    }

    /// The number that a part is, in its own unit: a bool is 0 or 1, and an enum the place of its variant.
    pub fn number(&self, flat: &[u8]) -> Option<f64> {
        let word = u64::from_le_bytes(*flat.first_chunk()?);
        match self {
            Self::Bool | Self::Ranged { .. } | Self::Varint { .. } | Self::Enum(_) => {
                Some(self.integer(word) as f64)
            }
            Self::Fixed => Some(word.cast_signed() as f64 / (1u64 << 32) as f64),
            Self::F32 | Self::F64 | Self::Linear { .. } | Self::Log { .. } | Self::Angle { .. } => {
                Some(f64::from_bits(word))
            }
            _ => None,
        }
    }

    /// The numbers of a part that is one, or a vector, a direction or a rotation.
    pub fn numbers<'a>(&'a self, flat: &'a [u8]) -> impl Iterator<Item = f64> + 'a {
        let (each, count) = match self {
            Self::Array { len, element } => (&**element, *len as usize),
            Self::Unit { .. } | Self::Quaternion { .. } => (&Self::F64, 4),
            _ => (self, 1),
        };
        flat.chunks(WORD).take(count).map_while(|word| each.number(word))
    }

    /// Does [`Wire::blend`] for flat values, and moves past them. It stops at one that is not of this form.
    pub(super) fn blend_flat(
        &self,
        how: Blend,
        value: &mut &mut [u8],
        ends: &mut [&[u8]; 2],
        share: f64,
    ) -> Option<()> {
        let layout = self.layout(value)?;
        let head = if let Layout::Elements(head, ..) | Layout::Fields(head, _) = layout { head } else { 0 };
        let jumps = |fields: &[Field]| {
            let mut all = [&value[head..], &ends[0][head..], &ends[1][head..]];
            let last = fields.iter().rposition(|field| field.marks.teleports)?;
            fields[..=last]
                .iter()
                .find(|field| {
                    let [own, from, to] = all.each_mut().map(|flat| field.schema.split(flat));
                    field.marks.teleports && (own != from || from != to)
                })
                .map(drop)
        };
        let is_alike = how != Blend::Step
            && !self.holds_bytes()
            && ends.iter().all(|end| end.get(..head) == Some(&value[..head]))
            && !matches!(layout, Layout::Fields(_, fields) if jumps(fields).is_some());
        if !is_alike || matches!(layout, Layout::Leaf(_)) {
            let len = self.split(&mut &**value)?.len();
            let (own, from, to) =
                (value.split_off_mut(..len)?, self.split(&mut ends[0])?, self.split(&mut ends[1])?);
            return if is_alike { self.blend_leaf(how, own, [from, to], share) } else { Some(()) };
        }
        (_, *ends) = (value.split_off_mut(..head)?, ends.map(|end| &end[head..]));
        match layout {
            Layout::Elements(_, count, element) => {
                (0..count).try_for_each(|_| element.blend_flat(how, value, ends, share))
            }
            Layout::Fields(_, fields) => {
                fields.iter().try_for_each(|it| it.schema.blend_flat(it.marks.blend, value, ends, share))
            }
            Layout::Leaf(_) => Some(()),
        }
    }

    fn blend_leaf(&self, how: Blend, value: &mut [u8], ends: [&[u8]; 2], share: f64) -> Option<()> {
        let floats = |codec: &dyn Codec<f64>, value: &mut [u8]| {
            blend_words(value, ends, f64::from_bits, f64::to_bits, |[value], [from], [to]| {
                codec.blend(value, from, to, share)
            });
        };
        let integers = |min: i128, max: i128, value: &mut [u8]| {
            let read = |word| self.integer(word);
            let codec = Ranged::within::<i128>(min, max, false).ok()?.gliding();
            blend_words(
                value,
                ends,
                read,
                |it: i128| it as u64,
                |[value], [from], [to]| codec.blend(value, from, to, share),
            );
            Some(())
        };
        match *self {
            Self::F32 | Self::F64 => {
                blend_words(value, ends, f64::from_bits, f64::to_bits, |[value], [from], [to]| {
                    value.blend(from, to, share)
                });
            }
            Self::Linear { min, max, precision, clamp } => {
                floats(&Linear::new(min, max, precision, clamp).ok()?, value)
            }
            Self::Log { min, max, steps, clamp } => floats(&Log::new(min, max, steps, clamp).ok()?, value),
            Self::Angle { turn, steps } => floats(&Angle::new(turn, steps).ok()?, value),
            Self::Unit { bits, clamp } => {
                let codec = Unit::new(bits, clamp).ok()?;
                blend_words(value, ends, f64::from_bits, f64::to_bits, |value: &mut [f64; 3], from, to| {
                    codec.blend(value, from, to, share)
                });
            }
            Self::Quaternion { bits, clamp } => {
                let codec = Quaternion::new(bits, clamp).ok()?;
                blend_words(value, ends, f64::from_bits, f64::to_bits, |value: &mut [f64; 4], from, to| {
                    codec.blend(value, from, to, share)
                });
            }
            Self::Fixed => integers(-i128::from(i64::MAX), i64::MAX.into(), value)?,
            Self::Ranged { min, max, .. } if how == Blend::Linear => integers(min, max, value)?,
            _ => {}
        }
        Some(())
    }
}

/// Each of the three has `N` words.
fn blend_words<T, const N: usize>(
    value: &mut [u8],
    [from, to]: [&[u8]; 2],
    read: impl Fn(u64) -> T,
    write: impl Fn(T) -> u64,
    blend: impl FnOnce(&mut [T; N], &[T; N], &[T; N]),
) {
    let parts =
        |flat: &[u8]| std::array::from_fn(|place| read(u64::from_le_bytes(flat.as_chunks().0[place])));
    let mut own = parts(value);
    blend(&mut own, &parts(from), &parts(to));
    value.as_chunks_mut().0.iter_mut().zip(own).for_each(|(word, part)| *word = write(part).to_le_bytes());
}
