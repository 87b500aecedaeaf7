//! A cell's text, as the value that is wanted of it.

use serde::de::value::{Error, SeqDeserializer};
use serde::de::{self, Error as _, IntoDeserializer, Visitor};

#[derive(Clone, Copy)]
pub(super) struct Cell<'a>(pub(super) &'a str);

impl<'a> Cell<'a> {
    fn unfit(self, what: &str) -> Error {
        match self.0 {
            "" => Error::custom(format_args!("it is empty, and must be {what}")),
            text => Error::custom(format_args!("{:?} is not {what}", &text[..text.floor_char_boundary(60)])),
        }
    }

    /// A comma is a decimal point, unless it could also part thousands.
    pub(super) fn number(self) -> Result<f64, Error> {
        let text = self.0.replace('−', "-");
        let (text, scale) = text.strip_suffix('%').map_or((&*text, 1.0), |text| (text.trim_end(), 100.0));
        match text.split_once(',') {
            Some((whole, part))
                if part.len() == 3 && !["0", "-0"].contains(&whole)
                    || part.contains([',', '.'])
                    || whole.contains('.') =>
            {
                Err(self
                    .unfit("a number that can be read in one way; write it with no mark between thousands"))
            }
            _ => text
                .replace(',', ".")
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite())
                .map(|it| it / scale)
                .ok_or_else(|| self.unfit("a number")),
        }
    }

    pub(super) fn integer(self) -> Result<i128, Error> {
        // 1.000 is a thousand in much of Europe.
        let is_whole = |number: &f64| {
            number.fract() == 0.0
                && number.abs() < 9e15
                && self.0.rsplit_once('.').is_none_or(|(_, part)| part.len() != 3)
        };
        self.0.parse().or_else(|_| {
            Some(self.number()?)
                .filter(is_whole)
                .map(|it| it as i128)
                .ok_or_else(|| self.unfit("a whole number"))
        })
    }

    pub(super) fn flag(self) -> Result<bool, Error> {
        match &*self.0.to_lowercase() {
            "true" | "yes" | "y" | "1" | "是" => Ok(true),
            "false" | "no" | "n" | "0" | "否" => Ok(false),
            _ => Err(self.unfit("true or false")),
        }
    }

    /// A list is JSON, or has `|` between its parts.
    pub(super) fn parts(self) -> Result<Vec<String>, Error> {
        match serde_json::from_str::<Vec<serde_json::Value>>(self.0) {
            Ok(parts) => Ok(parts
                .iter()
                .map(|part| part.as_str().map_or_else(|| part.to_string(), Into::into))
                .collect()),
            Err(_)
                if self.0.contains(',')
                    && self.0.split(',').all(|part| part.trim().parse::<f64>().is_ok()) =>
            {
                Err(self.unfit(
                    "a list that can be read in one way; put | between its parts, and a point in a fraction",
                ))
            }
            Err(_) => Ok(self.0.split_terminator('|').map(|part| part.trim().into()).collect()),
        }
    }

    /// Keys that are whole numbers are the same however they are spelt.
    pub(super) fn key(self) -> String {
        let whole =
            [".0", ",0", ".00", ",00"].iter().find_map(|end| self.0.strip_suffix(end)).unwrap_or(self.0);
        whole.parse::<i128>().map_or_else(|_| self.0.into(), |number| number.to_string())
    }

    fn json(self) -> Result<serde_json::Value, Error> {
        serde_json::from_str(self.0).map_err(|_| self.unfit("JSON"))
    }
}

impl<'de> IntoDeserializer<'de> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! forward {
    ($to:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.$to(visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Cell<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.0)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.flag()?)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.integer()? {
            number @ 0.. => visitor.visit_u64(number.try_into().map_err(Error::custom)?),
            number => visitor.visit_i64(number.try_into().map_err(Error::custom)?),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_f64(self.number()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_empty() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        SeqDeserializer::new(self.parts()?.iter().map(|part| Cell(part))).deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.json()?.deserialize_map(visitor).map_err(Error::custom)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let variant = variants.iter().find(|variant| super::plain(variant) == super::plain(self.0));
        visitor.visit_enum(variant.unwrap_or(&self.0).into_deserializer())
    }

    forward!(deserialize_i64: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    forward!(deserialize_f64: deserialize_f32);
    serde::forward_to_deserialize_any! { char str string bytes byte_buf unit unit_struct tuple_struct identifier ignored_any }
}
