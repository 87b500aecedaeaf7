//! Choosing the codec of one value. Attributes reach through options, arrays and lists to what they hold.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, GenericArgument, PathArguments, Result, Type};

use crate::attributes::{Attributes, Given};

/// Expressions in which `__wire` names the library.
pub(crate) struct Codec {
    pub(crate) value: TokenStream,
    /// How deep its schema nests. A type that holds itself fails to compile on this.
    pub(crate) depth: TokenStream,
}

pub(crate) fn choose(ty: &Type, attributes: &mut Attributes) -> Result<Codec> {
    let given = attributes.given::<Expr>("max_len")?;
    let mut limits = match given.as_ref().map(|given| &given.value) {
        Some(Expr::Array(array)) => array.elems.iter().rev().cloned().collect(),
        single => Vec::from_iter(single.cloned()),
    };
    let directions = [("unit", "Unit"), ("quaternion", "Quaternion")];
    let direction = directions.into_iter().find_map(|(key, codec)| Some((attributes.flag(key)?, codec)));
    let Codec { value, depth } = peel(ty, &mut limits, direction, attributes)?;
    match given {
        Some(Given { span, .. }) if !limits.is_empty() => Err(Error::new(
            span,
            "`max_len` has no effect here: give one for each `Vec` or `String` that is written out, not behind an alias",
        )),
        _ => Ok(Codec { value: quote_spanned!(ty.span()=> &#value), depth }),
    }
}

/// The last name in a type's path, and its first type argument.
pub(crate) fn outline(ty: &Type) -> (String, Option<&Type>) {
    // A type that came through another macro.
    if let Type::Group(group) = ty {
        return outline(&group.elem);
    }
    let Type::Path(path) = ty else { return (String::new(), None) };
    let last = path.path.segments.last().expect("a path is never empty");
    let argument = match &last.arguments {
        PathArguments::AngleBracketed(arguments) => arguments.args.first(),
        _ => None,
    };
    (
        last.ident.to_string(),
        if let Some(GenericArgument::Type(inner)) = argument { Some(inner) } else { None },
    )
}

/// The name of what a type holds inside any options, boxes, lists and arrays.
pub(crate) fn innermost(ty: &Type) -> String {
    match (ty, outline(ty)) {
        (Type::Array(array), _) => innermost(&array.elem),
        (_, (name, Some(inner))) if ["Box", "Option", "Vec"].contains(&name.as_str()) => innermost(inner),
        (_, (name, _)) => name,
    }
}

fn peel(
    ty: &Type,
    limits: &mut Vec<Expr>,
    direction: Option<(Span, &str)>,
    attributes: &mut Attributes,
) -> Result<Codec> {
    let mut limit = || {
        limits.pop().ok_or_else(|| {
            Error::new(
                ty.span(),
                "this needs `#[wire(max_len = N)]`; for a list of lists or strings, `max_len = [N, M]`",
            )
        })
    };
    let (name, argument) = outline(ty);
    let (inner, wrap) = match (ty, name.as_str(), argument) {
        (Type::Group(group), ..) => return peel(&group.elem, limits, direction, attributes),
        // A direction is itself an array of floats.
        (Type::Array(array), ..)
            if direction.is_none() || !["f32", "f64"].contains(&outline(&array.elem).0.as_str()) =>
        {
            (&*array.elem, quote!(__wire::codec::Each::new))
        }
        (_, "Option", Some(inner)) => (inner, quote!(__wire::codec::Optional::new)),
        (_, "Vec", Some(inner)) => {
            let len = limit().map(|max| checked(max.span(), "Length", quote!(#max)))?;
            (inner, quote!(#len.list_of))
        }
        (_, "String", None) => {
            let len = limit().map(|max| checked(max.span(), "Length", quote!(#max)))?;
            return Ok(Codec { value: quote!(#len.text()), depth: quote!(1) });
        }
        _ => return leaf(ty, &name, direction, attributes),
    };
    let Codec { value, depth } = peel(inner, limits, direction, attributes)?;
    Ok(Codec { value: quote!(#wrap(#value)), depth: quote!(1 + #depth) })
}

/// A codec made at compile time, so that arguments that cannot work are an error at `span`.
fn checked(span: Span, name: &str, arguments: TokenStream) -> TokenStream {
    let name = syn::Ident::new(name, span);
    let made = quote_spanned!(span=> __wire::codec::#name::new(#arguments));
    checked_as(span, &name, &made)
}

fn checked_as(span: Span, name: &syn::Ident, made: &TokenStream) -> TokenStream {
    quote_spanned!(span=> ({
        const CODEC: __wire::codec::#name = match #made {
            ::core::result::Result::Ok(codec) => codec,
            ::core::result::Result::Err(fault) => ::core::panic!("{}", fault),
        };
        CODEC
    }))
}

fn is_float(limit: &Expr) -> bool {
    match limit {
        Expr::Unary(negated) => is_float(&negated.expr),
        _ => matches!(limit, Expr::Lit(syn::ExprLit { lit: syn::Lit::Float(_), .. })),
    }
}

fn leaf(
    ty: &Type,
    name: &str,
    direction: Option<(Span, &str)>,
    attributes: &mut Attributes,
) -> Result<Codec> {
    let value = if let Some((span, codec)) = direction {
        let bits: Expr = attributes.needed("bits", span)?;
        let clamp = attributes.flag("clamp").is_some();
        checked(span, codec, quote!(#bits, #clamp))
    } else if let Some(Given { span, value: [min, max] }) = attributes.range("range")? {
        let clamp = attributes.flag("clamp").is_some();
        match attributes.value::<Expr>("precision")? {
            Some(step) => {
                checked(span, "Linear", quote!((#min) as f64, (#max) as f64, (#step) as f64, #clamp))
            }
            None if ["f32", "f64"].contains(&name) || [&min, &max].into_iter().any(is_float) => {
                return Err(Error::new(span, "a float with a range needs a `precision`, such as 0.01"));
            }
            None => {
                let made = quote_spanned!(span=> __wire::codec::Ranged::within::<#ty>((#min) as i128, (#max) as i128, #clamp));
                let gliding = attributes.is("blend", "linear").then(|| quote!(.gliding()));
                let codec = checked_as(span, &syn::Ident::new("Ranged", span), &made);
                quote!(#codec #gliding)
            }
        }
    } else if let Some(Given { span, value: [min, max] }) = attributes.range("log")? {
        let (steps, clamp) = (attributes.needed::<Expr>("steps", span)?, attributes.flag("clamp").is_some());
        checked(span, "Log", quote!((#min) as f64, (#max) as f64, #steps, #clamp))
    } else if let Some(span) = attributes.flag("angle") {
        let steps: Expr = attributes.needed("steps", span)?;
        let turn = attributes
            .value::<Expr>("turn")?
            .map_or(quote!(::core::f64::consts::TAU), |turn| quote!((#turn) as f64));
        checked(span, "Angle", quote!(#turn, #steps))
    } else if let Some(span) = attributes.flag("varint") {
        let made = quote_spanned!(span=> __wire::codec::Varint::of::<#ty>());
        checked_as(span, &syn::Ident::new("Varint", span), &made)
    } else {
        let depth = quote_spanned!(ty.span()=> <#ty as __wire::Wire>::DEPTH);
        return Ok(Codec { value: quote_spanned!(ty.span()=> __wire::codec::Plain), depth });
    };
    // A vector under one quantizer is an array of them.
    Ok(Codec { value, depth: quote!(2) })
}
