//! Reading `#[wire(...)]`. Each user takes the keys that it understands, and any left over is an error.

use proc_macro2::{Span, TokenStream};
use syn::meta::ParseNestedMeta;
use syn::parse::Parse;
use syn::{Attribute, Error, Expr, Ident, LitInt, RangeLimits, Result, Type};

const FLAGS: [&str; 9] =
    ["skip", "teleports", "varint", "clamp", "angle", "unit", "quaternion", "wraps", "steady_length"];
const TYPES: [&str; 2] = ["ty", "crate"];
const GROUPS: [&str; 2] = ["was", "retired"];
const VALUES: [&str; 22] = [
    "range",
    "precision",
    "log",
    "steps",
    "turn",
    "bits",
    "max_len",
    "since",
    "before",
    "default",
    "up",
    "down",
    "fallback",
    "name",
    "after",
    "id",
    "seen_by",
    "threshold",
    "tolerance",
    "blend",
    "rate",
    "heading",
];

enum Setting {
    Flag,
    Value(TokenStream),
    Group(Attributes),
}

/// A key that was given, and its value.
pub(crate) struct Given<T> {
    pub(crate) span: Span,
    pub(crate) value: T,
}

#[derive(Default)]
pub(crate) struct Attributes(Vec<(Ident, Setting)>);

impl Attributes {
    pub(crate) fn of(attributes: &[Attribute]) -> Result<Self> {
        let mut found = Self::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("wire")) {
            attribute.parse_nested_meta(|meta| found.add(&meta))?;
        }
        Ok(found)
    }

    fn add(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let key = meta.path.require_ident()?.clone();
        let is = |keys: &[&str]| keys.iter().any(|known| key == known);
        let setting = if is(&GROUPS) {
            let mut group = Self::default();
            meta.parse_nested_meta(|meta| group.add(&meta))?;
            Setting::Group(group)
        } else if self.0.iter().any(|(earlier, _)| *earlier == key) {
            return Err(Error::new(key.span(), format!("`{key}` is given twice")));
        } else if is(&FLAGS) {
            Setting::Flag
        } else if is(&TYPES) {
            Setting::Value(quote::ToTokens::into_token_stream(meta.value()?.parse::<Type>()?))
        } else if is(&VALUES) {
            Setting::Value(quote::ToTokens::into_token_stream(meta.value()?.parse::<Expr>()?))
        } else {
            let known = [&FLAGS[..], &VALUES, &TYPES, &GROUPS].concat().join(", ");
            return Err(Error::new(key.span(), format!("unknown attribute `{key}`; there are {known}")));
        };
        self.0.push((key, setting));
        Ok(())
    }

    fn remove(&mut self, key: &str) -> Option<(Span, Setting)> {
        let (key, setting) = self.0.remove(self.0.iter().position(|(given, _)| given == key)?);
        Some((key.span(), setting))
    }

    /// Where a key is, without taking it.
    pub(crate) fn span_of(&self, key: &str) -> Option<Span> {
        self.0.iter().find(|(given, _)| given == key).map(|(given, _)| given.span())
    }

    /// Whether `key` is set to this word.
    pub(crate) fn says(&self, key: &str, word: &str) -> bool {
        self.0.iter().any(|(given, setting)| {
            given == key && matches!(setting, Setting::Value(tokens) if tokens.to_string() == word)
        })
    }

    /// Takes it if so.
    pub(crate) fn is(&mut self, key: &str, word: &str) -> bool {
        self.says(key, word) && self.remove(key).is_some()
    }

    pub(crate) fn flag(&mut self, key: &str) -> Option<Span> {
        self.remove(key).map(|(span, _)| span)
    }

    pub(crate) fn given<T: Parse>(&mut self, key: &str) -> Result<Option<Given<T>>> {
        let Some((span, Setting::Value(tokens))) = self.remove(key) else { return Ok(None) };
        Ok(Some(Given { span, value: syn::parse2(tokens)? }))
    }

    pub(crate) fn value<T: Parse>(&mut self, key: &str) -> Result<Option<T>> {
        Ok(self.given(key)?.map(|given| given.value))
    }

    /// A value without which the key at `needed_by` means nothing.
    pub(crate) fn needed<T: Parse>(&mut self, key: &str, needed_by: Span) -> Result<T> {
        self.value(key)?.ok_or_else(|| Error::new(needed_by, format!("this needs `{key}`")))
    }

    /// The first version that has the thing: 0 unless it says.
    pub(crate) fn since(&mut self) -> Result<u16> {
        self.value::<LitInt>("since")?.map_or(Ok(0), |version| version.base10_parse())
    }

    pub(crate) fn range(&mut self, key: &str) -> Result<Option<Given<[Expr; 2]>>> {
        let Some(Given { span, value }) = self.given(key)? else { return Ok(None) };
        match &value {
            Expr::Range(syn::ExprRange {
                start: Some(min),
                limits: RangeLimits::Closed(_),
                end: Some(max),
                ..
            }) => Ok(Some(Given { span, value: [(**min).clone(), (**max).clone()] })),
            _ => Err(Error::new_spanned(value, "expected a range with both ends, such as `0..=100`")),
        }
    }

    pub(crate) fn group(&mut self, key: &str) -> Option<Given<Self>> {
        let (span, Setting::Group(value)) = self.remove(key)? else { return None };
        Some(Given { span, value })
    }

    pub(crate) fn finish(self) -> Result<()> {
        let Some((key, _)) = self.0.first() else { return Ok(()) };
        let cure = match key.to_string().as_str() {
            "before" => "; list a field that is gone in `retired(...)` on its type",
            "blend" => "; it is `step`, or `linear` for a whole number with a `range`",
            _ => "",
        };
        Err(Error::new(key.span(), format!("`{key}` has no effect here{cure}")))
    }

    /// Whether its limits, as far as they are written out, leave out zero.
    pub(crate) fn exclude_zero(&self) -> bool {
        let range = self.0.iter().find_map(|(key, setting)| match setting {
            Setting::Value(tokens) if key == "range" => syn::parse2::<syn::ExprRange>(tokens.clone()).ok(),
            _ => None,
        });
        let number =
            |limit: &Expr| quote::quote!(#limit).to_string().replace([' ', '_'], "").parse::<f64>().ok();
        let excludes = |range: syn::ExprRange| {
            range.start.as_deref().and_then(number) > Some(0.0)
                || range.end.as_deref().and_then(number).is_some_and(|max| max < 0.0)
        };
        range.is_some_and(excludes) || self.span_of("log").or(self.span_of("unit")).is_some()
    }
}
