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
    depths: Vec<TokenStream>,
}

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let (name, mut attributes) = (&input.ident, Attributes::of(&input.attrs)?);
    let library: Type = attributes.value("crate")?.unwrap_or_else(|| parse_quote!(::tickwire::wire));
    let Bodies { write, read, schema, depths } = match &input.data {
        Data::Struct(data) => of_struct(name, &Fields::new(&data.fields, &mut attributes)?),
        Data::Enum(data) => of_enum(name, data)?,
        Data::Union(data) => {
            return Err(Error::new(data.union_token.span, "`Wire` is for structs and enums"));
        }
    };
    let mut generics = input.generics.clone();
    generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!(wire::Wire)));
    let (parameters, arguments, bounds) = generics.split_for_impl();

    let mut message = None;
    if let Some(id) = attributes.value::<Expr>("id")? {
        let (text, since) = (name.to_string(), attributes.since()?);
        message = Some(quote! {
            impl #parameters wire::Message for #name #arguments #bounds {
                const ROUTE: wire::Route = wire::Route(#id);
                const NAME: &'static str = #text;
                const SINCE: wire::Version = #since;
            }
        });
    }
    attributes.finish()?;
    let depth =
        quote_spanned!(name.span()=> const DEPTH: usize = wire::codec::depth_around(&[#(#depths),*]););
    let check_depth =
        input.generics.params.is_empty().then(|| quote!(const _: usize = <#name as wire::Wire>::DEPTH;));
    Ok(quote! {
        #[allow(unused, clippy::all, clippy::pedantic)]
        const _: () = {
            use #library as wire;
            impl #parameters wire::Wire for #name #arguments #bounds {
                #depth

                #[inline]
                fn write(&self, encoder: &mut wire::Encoder<'_>) -> ::core::result::Result<(), wire::EncodeError> {
                    let version = encoder.version();
                    #write
                    ::core::result::Result::Ok(())
                }

                #[inline]
                fn read(decoder: &mut wire::Decoder<'_>) -> ::core::result::Result<Self, wire::DecodeError> {
                    let version = decoder.version();
                    #read
                }

                fn schema(version: wire::Version) -> wire::Schema {
                    #schema
                }
            }
            #message
            #check_depth
        };
    })
}

fn of_struct(name: &Ident, fields: &Fields) -> Bodies {
    let (braces, write, read, described) =
        (fields.braces(), fields.write(), fields.read(&name.to_string()), fields.describe());
    Bodies {
        write: quote!(let Self #braces = self; #write),
        read: quote!(#read ::core::result::Result::Ok(Self #braces)),
        schema: quote!(wire::Schema::Struct(#described)),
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
    quote!((#always #(+ (version >= #later) as u32)*))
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
            None => quote!(wire::codec::too_new(#text, version)),
            Some(older) if variants.iter().any(|it| it.name == older && it.is_bare && it.since < *since) => {
                quote!(wire::Wire::write(&Self::#older {}, encoder))
            }
            Some(other) => {
                return Err(Error::new(other.span(), "a fallback must be an older variant with no fields"));
            }
        };
        writes.push(quote! {
            Self::#variant #braces if (#since..).contains(&version) => {
                encoder.choice(#tag, #all);
                #write
            }
            Self::#variant { .. } => return #otherwise,
        });
        let (read, schema) = (fields.read(&format!("{name}::{variant}")), fields.describe());
        reads.push(quote!(if tag == #tag && (#since..).contains(&version) {
            #read
            return ::core::result::Result::Ok(Self::#variant #braces);
        }));
        described.push(
            quote!(if (#since..).contains(&version) { variants.push(wire::Variant::new(#text, #schema)); }),
        );
    }
    Ok(Bodies {
        write: quote!(match self { #(#writes)* }),
        read: quote! {
            let tag = decoder.choice(#all).map_err(|error| error.within(#invalid))?;
            #(#reads)*
            ::core::unreachable!("a choice is one of those that the version has")
        },
        schema: quote!(let mut variants = ::std::vec::Vec::new(); #(#described)* wire::Schema::Enum(variants)),
        depths: variants.iter().flat_map(|variant| variant.fields.depths().cloned()).collect(),
    })
}
