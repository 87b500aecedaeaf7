//! What a field says of itself as part of an entity: who sees it, its threshold and tolerance, and a hint.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, Expr, Ident, Member, Result};

use crate::attributes::Attributes;

pub(crate) fn name_of(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(place) => place.index.to_string(),
    }
}

/// An expression for the `Marks` of the field `own`, which is one of `all`.
pub(crate) fn of(attributes: &mut Attributes, own: &Member, all: &syn::Fields) -> Result<TokenStream> {
    let seen_by = match attributes.value::<Ident>("seen_by")? {
        None => quote!(Everyone),
        Some(who) if who == "team" => quote!(Team),
        Some(who) if who == "owner" => quote!(Owner),
        Some(other) => return Err(Error::new(other.span(), "expected `owner` or `team`")),
    };
    let threshold = attributes.value::<Expr>("threshold")?.into_iter();
    let tolerance = attributes.value::<Expr>("tolerance")?.into_iter();
    let hint = hint(attributes, own, all)?.into_iter();
    Ok(quote! {
        __wire::Marks::default().seen_by(__wire::Audience::#seen_by)
            #(.threshold((#threshold) as f64))* #(.tolerance((#tolerance) as f64))* #(.hint(__wire::Hint::#hint))*
    })
}

fn hint(attributes: &mut Attributes, own: &Member, all: &syn::Fields) -> Result<Option<TokenStream>> {
    let mut sibling = |key| match attributes.value::<Member>(key)? {
        Some(named) if named == *own || !all.members().any(|member| member == named) => {
            Err(Error::new(named.span(), "there is no other field of this name"))
        }
        named => Ok(named.as_ref().map(name_of)),
    };
    Ok(match sibling("rate")? {
        Some(rate) => Some(match sibling("heading")? {
            Some(angle) => quote!(Heading { speed: #rate.into(), angle: #angle.into() }),
            None => quote!(Rate(#rate.into())),
        }),
        None => (attributes.flag("wraps").map(|_| quote!(Wraps))).or_else(|| {
            attributes.flag("steady_length").map(|_| quote!(SteadyLength(::std::vec::Vec::new())))
        }),
    })
}
