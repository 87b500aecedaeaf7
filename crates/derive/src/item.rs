//! The impls for a whole struct or enum.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Data, DataEnum, DeriveInput, Error, Expr, Ident, Result, Type, parse_quote};

use crate::attributes::Attributes;
use crate::fields::Fields;

/// The bodies of the trait's functions.
struct Bodies {
    write: TokenStream,
    read: TokenStream,
    schema: TokenStream,
    blend: TokenStream,
    depths: Vec<TokenStream>,
}

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let (name, mut attributes) = (&input.ident, Attributes::of(&input.attrs)?);
    let library: Type = attributes.value("crate")?.unwrap_or_else(|| parse_quote!(::tickwire::wire));
    let Bodies { mut write, mut read, schema, blend, depths } = match &input.data {
        Data::Struct(data) => of_struct(name, &Fields::new(&data.fields, &mut attributes)?),
        Data::Enum(data) => of_enum(name, data)?,
        Data::Union(data) => {
            return Err(Error::new(data.union_token.span, "`Wire` is for structs and enums"));
        }
    };
    let mut generics = input.generics.clone();
    generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!(__wire::Wire)));
    let (parameters, arguments, bounds) = generics.split_for_impl();

    let mut message = None;
    if let Some(id) = attributes.value::<Expr>("id")? {
        let (text, since) = (name.to_string(), attributes.since()?);
        let last = match attributes.value::<syn::LitInt>("before")? {
            Some(before) if before.base10_parse::<u16>()? <= since => {
                return Err(Error::new(before.span(), "this leaves the message in no version"));
            }
            before => before.map_or(quote!(__wire::NEWEST), |before| quote!(#before - 1)),
        };
        let (lacks, error) = (quote!(!(#since..=#last).contains(&__version)), format!("version for {name}"));
        write = quote!(if #lacks { return __wire::codec::not_in_version(#text, __version); } #write);
        read = quote!(if #lacks { return ::core::result::Result::Err(__wire::DecodeError::Invalid(#error)); } #read);
        message = Some(quote! {
            impl #parameters __wire::Message for #name #arguments #bounds {
                const ROUTE: __wire::Route = __wire::Route(#id);
                const NAME: &'static str = #text;
                const VERSIONS: ::core::ops::RangeInclusive<__wire::Version> = #since..=#last;
            }
        });
    }
    attributes.finish()?;
    let depth =
        quote_spanned!(name.span()=> const DEPTH: usize = __wire::codec::depth_around(&[#(#depths),*]););
    let check_depth =
        input.generics.params.is_empty().then(|| quote!(const _: usize = <#name as __wire::Wire>::DEPTH;));
    Ok(quote! {
        #[allow(unused, clippy::all, clippy::pedantic)]
        const _: () = {
            use #library as __wire;
            impl #parameters __wire::Wire for #name #arguments #bounds {
                #depth

                #[inline]
                fn write(&self, __encoder: &mut __wire::Encoder<'_>) -> ::core::result::Result<(), __wire::EncodeError> {
                    let __version = __encoder.version();
                    #write
                    ::core::result::Result::Ok(())
                }

                #[inline]
                fn read(__decoder: &mut __wire::Decoder<'_>) -> ::core::result::Result<Self, __wire::DecodeError> {
                    let __version = __decoder.version();
                    #read
                }

                fn schema(__version: __wire::Version) -> __wire::Schema {
                    #schema
                }

                fn blend(&mut self, __from: &Self, __to: &Self, __share: f64) {
                    #blend
                }
            }
            #message
            #check_depth
        };
    })
}

/// Stands in for the impl of a type that has an error, so that each use of it is not another.
pub(crate) fn placeholder(input: &DeriveInput) -> TokenStream {
    let (name, (parameters, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    let library = Attributes::of(&input.attrs).ok().and_then(|mut it| it.value::<Type>("crate").ok()?);
    let library = library.unwrap_or_else(|| parse_quote!(::tickwire::wire));
    quote! {
        impl #parameters #library::Wire for #name #arguments #bounds {
            const DEPTH: usize = 1;
            fn write(&self, _: &mut #library::Encoder<'_>) -> ::core::result::Result<(), #library::EncodeError> { ::core::unreachable!() }
            fn read(_: &mut #library::Decoder<'_>) -> ::core::result::Result<Self, #library::DecodeError> { ::core::unreachable!() }
            fn schema(_: #library::Version) -> #library::Schema { ::core::unreachable!() }
        }
    }
}

fn of_struct(name: &Ident, fields: &Fields) -> Bodies {
    let (braces, write, read, described) =
        (fields.braces(), fields.write(), fields.read(&name.to_string()), fields.describe());
    Bodies {
        write: quote!(let Self #braces = self; #write),
        read: quote!(#read ::core::result::Result::Ok(Self #braces)),
        schema: quote!(__wire::Schema::Struct(#described)),
        blend: fields.blend(&quote!(Self)),
        depths: fields.depths().cloned().collect(),
    }
}

struct Variant<'a> {
    name: &'a Ident,
    since: u16,
    fallback: Option<Ident>,
    is_bare: bool,
    fields: Fields,
}

/// How many of these a version has. A variant's tag is that count among those before it.
fn count(variants: &[Variant<'_>]) -> TokenStream {
    let always = variants.iter().filter(|variant| variant.since == 0).count() as u32;
    let later = variants.iter().map(|variant| variant.since).filter(|since| *since > 0);
    quote!((#always #(+ (__version >= #later) as u32)*))
}

fn of_enum(name: &Ident, data: &DataEnum) -> Result<Bodies> {
    let mut variants = Vec::new();
    for variant in &data.variants {
        let mut attributes = Attributes::of(&variant.attrs)?;
        let (since, fields) = (attributes.since()?, Fields::new(&variant.fields, &mut attributes)?);
        let (fallback, is_bare) = (attributes.value("fallback")?, fields.depths().next().is_none());
        attributes.finish()?;
        variants.push(Variant { name: &variant.ident, since, fallback, is_bare, fields });
    }
    if variants.is_empty() {
        return Err(Error::new(name.span(), "an enum needs at least one variant to be sent"));
    }
    let (all, invalid) = (count(&variants), format!("variant of {name}"));
    let (mut writes, mut reads, mut described) = (Vec::new(), Vec::new(), Vec::new());
    for (place, Variant { name: variant, since, fallback, fields, .. }) in variants.iter().enumerate() {
        let (text, tag, braces, write) =
            (variant.to_string(), count(&variants[..place]), fields.braces(), fields.write());
        let otherwise = match fallback {
            None => quote!(__wire::codec::too_new(#text, __version)),
            Some(older) if variants.iter().any(|it| it.name == older && it.is_bare && it.since < *since) => {
                quote!(__wire::Wire::write(&Self::#older {}, __encoder))
            }
            Some(other) => {
                return Err(Error::new(other.span(), "a fallback must be an older variant with no fields"));
            }
        };
        writes.push(quote! {
            Self::#variant #braces if (#since..).contains(&__version) => {
                __encoder.choice(#tag, #all);
                #write
            }
            Self::#variant { .. } => return #otherwise,
        });
        let (read, schema) = (fields.read(&format!("{name}::{variant}")), fields.describe());
        reads.push(quote!(if __tag == #tag && (#since..).contains(&__version) {
            #read
            return ::core::result::Result::Ok(Self::#variant #braces);
        }));
        described.push(
            quote!(if (#since..).contains(&__version) { __variants.push(__wire::Variant::new(#text, #schema)); }),
        );
    }
    Ok(Bodies {
        write: quote!(match self { #(#writes)* }),
        read: quote! {
            let __tag = __decoder.choice(#all).map_err(|error| error.within(#invalid))?;
            #(#reads)*
            ::core::unreachable!("a choice is one of those that the version has")
        },
        schema: quote!(let mut __variants = ::std::vec::Vec::new(); #(#described)* __wire::Schema::Enum(__variants)),
        blend: variants
            .iter()
            .map(|Variant { name, fields, .. }| fields.blend(&quote!(Self::#name)))
            .collect(),
        depths: variants.iter().flat_map(|variant| variant.fields.depths().cloned()).collect(),
    })
}
