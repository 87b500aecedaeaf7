//! `#[derive(Wire)]`. Use it through the `tickwire` crate, whose `wire` module documents the attributes.
//!
//! The macro holds no encoding of its own. It picks a codec for each field, so that the schema's
//! interpreter can run the very same code. The names that it makes start with `__`, to keep clear of a user's.

mod attributes;
mod codec;
mod fields;
mod item;
mod marks;

/// Packs a struct or an enum into few bits, in any version of a game's protocol.
#[proc_macro_derive(Wire, attributes(wire))]
pub fn derive_wire(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input);
    let refusal =
        |error: syn::Error| [error.into_compile_error(), item::placeholder(&input)].into_iter().collect();
    item::expand(&input).unwrap_or_else(refusal).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_misused_attribute_is_pointed_at() {
        for (item, place, words) in [
            ("struct A { #[wire(rnage = 0..=1)] a: u8 }", "rnage", "unknown attribute"),
            ("struct A { #[wire(range = 0..=1, range = 0..=2)] a: u8 }", "range", "given twice"),
            ("struct A { #[wire(range = 0..5)] a: u8 }", "0..5", "such as `0..=100`"),
            ("struct A { #[wire(range = 0..=1)] a: f32 }", "range", "needs a `precision`"),
            ("struct A { #[wire(precision = 0.1)] a: f32 }", "precision", "has no effect"),
            ("struct A { #[wire(range = 0..=1, varint)] a: u8 }", "varint", "has no effect"),
            ("struct A { #[wire(clamp)] a: u8 }", "clamp", "has no effect"),
            ("struct A { #[wire(angle)] a: f32 }", "angle", "needs `steps`"),
            ("struct A { #[wire(max_len = 4)] a: u8 }", "max_len", "has no effect"),
            ("struct A { a: Option<String> }", "String", "needs `#[wire(max_len"),
            ("struct A { #[wire(max_len = 4)] a: Vec<String> }", "String", "needs `#[wire(max_len"),
            ("struct A { #[wire(default = 1)] a: u8 }", "default", "has no effect"),
            ("struct A { #[wire(was(range = 0..=1))] a: u8 }", "was", "needs `before`"),
            ("struct A { #[wire(since = 3, was(before = 2))] a: u8 }", "2", "oldest first"),
            (
                "#[wire(retired(name = b, ty = u8, before = 2, after = c))] struct A { a: u8 }",
                "c",
                "no field",
            ),
            ("#[wire(range = 0..=1)] struct A(u8);", "range", "has no effect"),
            ("enum A { B, #[wire(since = 2, fallback = D)] C }", "D", "an older variant with no fields"),
            (
                "struct A { #[wire(was(before = 2, ty = u8, range = 0..=9, clamp))] a: u16 }",
                "clamp",
                "needs `down`",
            ),
            (
                "#[wire(retired(name = b, ty = u8, before = 2, range = 1..=9))] struct A;",
                "retired",
                "needs `default`",
            ),
            ("struct A { #[wire(range = -0.5..=9)] a: i8 }", "range", "needs a `precision`"),
            ("struct A { #[wire(seen_by = friends)] a: u8 }", "friends", "`owner` or `team`"),
            ("struct A { #[wire(rate = b)] a: u8 }", "b", "no other field"),
            ("struct A { #[wire(rate = a)] a: u8 }", "a", "no other field"),
            ("struct A { #[wire(heading = b)] a: u8, b: u8 }", "heading", "has no effect"),
            ("struct A { #[wire(rate = b, wraps)] a: u8, b: u8 }", "wraps", "has no effect"),
            ("struct A { #[wire(since = 2, range = 1..=9)] a: u8 }", "u8", "needs `default`"),
            ("struct A { #[wire(since = 2, unit, bits = 9)] a: Vec3 }", "Vec3", "needs `default`"),
            ("struct A { #[wire(before = 2)] a: u8 }", "before", "`retired(...)`"),
            ("#[wire(id = 1, since = 3, before = 2)] struct A;", "2", "in no version"),
            ("struct A { #[wire(skip, varint)] a: u8 }", "varint", "has no effect"),
            ("struct A { #[wire(blend = linear)] a: u8 }", "blend", "with a `range`"),
            ("enum A {}", "A", "at least one variant"),
            ("union A { a: u8 }", "union", "structs and enums"),
        ] {
            let error = super::item::expand(&syn::parse_str(item).unwrap()).unwrap_err();
            assert_eq!(error.span().source_text().unwrap(), place, "{item}");
            assert!(error.to_string().contains(words), "{item}: {error}");
        }
    }
}
