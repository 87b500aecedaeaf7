//! Where two schemas would read the same bytes differently.

use super::{Field, Schema};

/// Adds a line for each such place under `path`. A new name for the same place changes no bytes.
pub(crate) fn compare(path: &str, old: &Schema, new: &Schema, found: &mut Vec<String>) {
    match (old, new) {
        (Schema::Struct(old), Schema::Struct(new)) => compare_fields(path, old, new, found),
        (Schema::Enum(old), Schema::Enum(new)) => {
            let names =
                [old, new].map(|variants| variants.iter().map(|variant| variant.name.as_str()).collect());
            if have_same_places(path, "variant", &names, found) {
                for (old, new) in old.iter().zip(new) {
                    compare_fields(
                        &format!("{path}::{}", new.name.escape_debug()),
                        &old.fields,
                        &new.fields,
                        found,
                    );
                }
            }
        }
        (Schema::Option(old), Schema::Option(new)) => compare(path, old, new, found),
        (Schema::Array { len: a, element: old }, Schema::Array { len: b, element: new })
        | (Schema::List { max_len: a, element: old }, Schema::List { max_len: b, element: new })
            if a == b =>
        {
            compare(&format!("{path}[]"), old, new, found);
        }
        _ if outline(old) == outline(new) => {}
        _ => found.push(format!(
            "{path} was {}, and is {}; keep the old form with `was(...)`",
            outline(old),
            outline(new)
        )),
    }
}

fn compare_fields(path: &str, old: &[Field], new: &[Field], found: &mut Vec<String>) {
    let names = [old, new].map(|fields| fields.iter().map(|field| field.name.as_str()).collect());
    if have_same_places(path, "field", &names, found) {
        for (old, new) in old.iter().zip(new) {
            compare(&format!("{path}.{}", new.name.escape_debug()), &old.schema, &new.schema, found);
        }
    }
}

fn have_same_places(path: &str, what: &str, [old, new]: &[Vec<&str>; 2], found: &mut Vec<String>) -> bool {
    let [in_old, in_new] = [old, new].map(|names| names.iter().collect::<std::collections::BTreeSet<_>>());
    // A tuple's fields are named for their places, which a new or a retired one shifts.
    let is_place = |name: &str| name.starts_with(|first: char| first.is_ascii_digit());
    let has_moved = |(old, new): (&&str, &&str)| {
        old != new && !is_place(old) && (in_new.contains(old) || in_old.contains(new))
    };
    if old.len() == new.len() && !old.iter().zip(new).any(has_moved) {
        return true;
    }
    let before = found.len();
    let cure = if what == "field" {
        "list it in `retired(...)`"
    } else {
        "it must stay while that version is spoken"
    };
    found.extend(in_new.difference(&in_old).map(|name| {
        format!("{path} has a new {what} {name:?}; mark it with a `since` above all released versions")
    }));
    found.extend(
        in_old.difference(&in_new).map(|name| format!("{path} has lost its {what} {name:?}; {cure}")),
    );
    if found.len() == before {
        found.push(format!("{path} has its {what}s in another order"));
    }
    false
}

/// All of a schema's own level that decides its bytes, in words. Clamping is the writer's own affair.
fn outline(schema: &Schema) -> String {
    match schema {
        Schema::Bool => "a bool".into(),
        Schema::Ranged { min, max, .. } => format!("{min}..={max}"),
        Schema::Varint { bits, signed } => format!("a varint of {}{bits}", if *signed { 'i' } else { 'u' }),
        Schema::Fixed => "a fixed-point number".into(),
        Schema::F32 => "an f32".into(),
        Schema::F64 => "an f64".into(),
        Schema::Linear { min, max, precision, .. } => format!("{min}..={max} to {precision}"),
        Schema::Log { min, max, steps, .. } => format!("{min}..={max} in {steps} log steps"),
        Schema::Angle { turn, steps } => format!("an angle of {turn} in {steps} steps"),
        Schema::Unit { bits, .. } => format!("a unit vector of {bits} bits"),
        Schema::Quaternion { bits, .. } => format!("a quaternion of {bits} bits"),
        Schema::Text { max_len } => format!("a text of up to {max_len}"),
        Schema::Option(_) => "an option".into(),
        Schema::Array { len, .. } => format!("an array of {len}"),
        Schema::List { max_len, .. } => format!("a list of up to {max_len}"),
        Schema::Struct(_) => "a struct".into(),
        Schema::Enum(_) => "an enum".into(),
    }
}
