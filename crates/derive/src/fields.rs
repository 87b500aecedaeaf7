//! The fields of a struct or a variant, and the forms that they have had in each version.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, Expr, Ident, LitInt, Member, Result, Type};

use crate::attributes::{Attributes, Given};
use crate::codec::{self, Codec};
use crate::marks;

/// How a field is sent in some versions.
struct Form {
    /// The test of `version` that picks it, if no older form is picked.
    applies: TokenStream,
    ty: Type,
    codec: Codec,
    /// Turns `value`, a reference to the field, into a `ty`, and `value`, a `ty`, into the field.
    conversion: Option<[TokenStream; 2]>,
}

struct Field {
    name: String,
    /// `None` for a retired field, which only the wire has.
    member: Option<Member>,
    binding: Ident,
    ty: Type,
    /// Oldest first. A skipped field has none.
    forms: Vec<Form>,
    default: TokenStream,
    marks: TokenStream,
    blends: bool,
    teleports: bool,
}

/// In the order of the wire.
pub(crate) struct Fields(Vec<Field>);

/// It is spanned by the field's type, so that a codec that does not suit it is an error there.
fn method(ty: &Type, name: &str) -> TokenStream {
    let name = Ident::new(name, ty.span());
    quote_spanned!(ty.span()=> __wire::codec::Codec::<#ty>::#name)
}

fn default_of(attributes: &mut Attributes, ty: &Type, span: Span) -> Result<TokenStream> {
    let is_empty_by_default = ["Option", "Vec"].contains(&codec::outline(ty).0.as_str());
    match attributes.value::<Expr>("default")? {
        Some(value) => Ok(quote!(#value)),
        None if attributes.exclude_zero() && !is_empty_by_default => Err(Error::new(
            span,
            "this needs `default`: a value within its limits, for versions that lack it",
        )),
        None => Ok(quote_spanned!(span=> ::core::default::Default::default())),
    }
}

/// Reads `before`, which must come after `since`, and moves `since` on to it.
fn span_of_versions(since: &mut u16, attributes: &mut Attributes, span: Span) -> Result<TokenStream> {
    let literal: LitInt = attributes.needed("before", span)?;
    let before: u16 = literal.base10_parse()?;
    let first = std::mem::replace(since, before);
    if before <= first {
        return Err(Error::new(
            literal.span(),
            "list a field's versions oldest first: `since`, then each `before`",
        ));
    }
    Ok(quote!((#first..#before).contains(&__version)))
}

/// Takes each `was(...)`, whose type is the field's own unless it says.
fn older_forms(ty: &Type, since: &mut u16, attributes: &mut Attributes) -> Result<Vec<Form>> {
    let mut forms = Vec::new();
    while let Some(Given { span, value: mut was }) = attributes.group("was") {
        let applies = span_of_versions(since, &mut was, span)?;
        let (old, down, up) =
            (was.value::<Type>("ty")?, was.value::<Expr>("down")?, was.value::<Expr>("up")?);
        if let (Some(_), None, Some(clamp)) = (&old, &down, was.span_of("clamp")) {
            return Err(Error::new(clamp, "a value is converted before it is clamped, so this needs `down`"));
        }
        let conversion = (old.is_some() || down.is_some() || up.is_some()).then(|| {
            let down = down.map_or(
                quote!(__wire::codec::convert(__value)),
                |down| quote!(::core::result::Result::Ok((#down)(__value))),
            );
            [down, up.map_or(quote!(::core::convert::Into::into(__value)), |up| quote!((#up)(__value)))]
        });
        let ty = old.unwrap_or_else(|| ty.clone());
        forms.push(Form { applies, codec: codec::choose(&ty, &mut was)?, ty, conversion });
        was.finish()?;
    }
    Ok(forms)
}

impl Field {
    fn present(field: &syn::Field, member: Member, place: usize, all: &syn::Fields) -> Result<Self> {
        let (mut attributes, ty) = (Attributes::of(&field.attrs)?, field.ty.clone());
        let is_skipped = attributes.flag("skip").is_some();
        let mut since = if is_skipped { 0 } else { attributes.since()? };
        let default = if is_skipped || since > 0 {
            default_of(&mut attributes, &ty, ty.span())?
        } else {
            quote!(::core::unreachable!())
        };
        let (mut forms, mut marks, glides) = (Vec::new(), quote!(), attributes.says("blend", "linear"));
        if !is_skipped {
            forms = older_forms(&ty, &mut since, &mut attributes)?;
            forms.push(Form {
                applies: quote!((#since..).contains(&__version)),
                codec: codec::choose(&ty, &mut attributes)?,
                ty: ty.clone(),
                conversion: None,
            });
            marks = marks::of(&mut attributes, &member, all)?;
        }
        let blends = !is_skipped && !attributes.is("blend", "step");
        let teleports = !is_skipped && attributes.flag("teleports").is_some();
        attributes.finish()?;
        let blend = if glides {
            quote!(Linear)
        } else if blends {
            quote!(Usual)
        } else {
            quote!(Step)
        };
        marks.extend(quote!(.blending(__wire::Blend::#blend, #teleports)));
        let name = marks::name_of(&member);
        Ok(Self {
            name,
            member: Some(member),
            binding: format_ident!("__field_{place}"),
            ty,
            forms,
            default,
            marks,
            blends,
            teleports,
        })
    }

    fn retired(span: Span, attributes: &mut Attributes, place: usize) -> Result<Self> {
        let (name, ty): (Ident, Type) = (attributes.needed("name", span)?, attributes.needed("ty", span)?);
        if let (Some(_), None) = (attributes.span_of("quaternion"), attributes.span_of("default")) {
            return Err(Error::new(span, "this needs `default`: a rotation, to send to older versions"));
        }
        let (mut since, default) = (attributes.since()?, default_of(attributes, &ty, span)?);
        let mut forms = older_forms(&ty, &mut since, attributes)?;
        let applies = span_of_versions(&mut since, attributes, span)?;
        forms.push(Form {
            applies,
            codec: codec::choose(&ty, attributes)?,
            ty: ty.clone(),
            conversion: None,
        });
        Ok(Self {
            name: name.unraw().to_string(),
            member: None,
            binding: format_ident!("__field_{place}"),
            ty,
            forms,
            default,
            marks: quote!(__wire::Marks::default()),
            blends: false,
            teleports: false,
        })
    }

    /// Runs `then` for the form that applies, or else `otherwise`.
    fn by_version(&self, then: impl Fn(&Form) -> TokenStream, otherwise: &TokenStream) -> TokenStream {
        let (tests, bodies) = (self.forms.iter().map(|form| &form.applies), self.forms.iter().map(then));
        quote!(#(if #tests { #bodies } else)* { #otherwise })
    }
}

impl Fields {
    /// `owner` is the attributes of the struct or the variant, which list its retired fields.
    pub(crate) fn new(fields: &syn::Fields, owner: &mut Attributes) -> Result<Self> {
        let present = fields.iter().zip(fields.members()).enumerate();
        let mut fields = present
            .map(|(place, (field, member))| Field::present(field, member, place, fields))
            .collect::<Result<Vec<_>>>()?;
        while let Some(Given { span, value: mut retired }) = owner.group("retired") {
            let place = match retired.value::<Member>("after")? {
                None => 0,
                Some(after) => {
                    let name = marks::name_of(&after);
                    1 + fields
                        .iter()
                        .position(|field| field.name == name)
                        .ok_or_else(|| Error::new(after.span(), "there is no field of this name"))?
                }
            };
            // Those retired from one place keep the order in which they are listed.
            let place = place + fields[place..].iter().take_while(|field| field.member.is_none()).count();
            fields.insert(place, Field::retired(span, &mut retired, fields.len())?);
            retired.finish()?;
        }
        Ok(Self(fields))
    }

    /// The braces of a pattern that binds each field, or of an expression made from those bindings.
    pub(crate) fn braces(&self) -> TokenStream {
        let bound = self.0.iter().filter_map(|Field { member, binding, .. }| {
            member.as_ref().map(|member| quote!(#member: #binding))
        });
        quote!({ #(#bound),* })
    }

    pub(crate) fn write(&self) -> TokenStream {
        let write = |field: &Field| {
            let (Field { name, binding, default, .. }, own_type) = (field, &field.ty);
            let value = if field.member.is_some() { quote!(#binding) } else { quote!(&(#default)) };
            let then = |Form { ty, codec: Codec { value: codec, .. }, conversion, .. }: &Form| {
                let convert = conversion
                    .iter()
                    .map(|[down, _]| quote!(let __value: &#ty = &(#down).map_err(__within)?;));
                let write = method(ty, "write");
                quote! {
                    let (__value, __within): (&#own_type, _) = (#value, |error: __wire::EncodeError| error.within(#name));
                    #(#convert)*
                    #write(#codec, __value, __encoder).map_err(__within)?;
                }
            };
            field.by_version(then, &quote!())
        };
        self.0.iter().map(write).collect()
    }

    /// Statements that make the bindings.
    pub(crate) fn read(&self, owner: &str) -> TokenStream {
        let read = |field: &Field| {
            let (binding, own_type, place) = (&field.binding, &field.ty, format!("{owner}.{}", field.name));
            let then = |Form { ty, codec: Codec { value: codec, .. }, conversion, .. }: &Form| {
                let made = conversion.as_ref().map_or(quote!(__value), |[_, up]| up.clone());
                let read = method(ty, "read");
                quote! {
                    let __value = #read(#codec, __decoder).map_err(|error| error.within(#place))?;
                    #made
                }
            };
            let value = field.by_version(then, &field.default);
            quote!(let #binding: #own_type = #value;)
        };
        self.0.iter().map(read).collect()
    }

    /// A statement that blends `self` if it, `__from` and `__to` all have this path.
    pub(crate) fn blend(&self, path: &TokenStream) -> TokenStream {
        let (mut patterns, mut tests, mut calls) = ([quote!(), quote!(), quote!()], Vec::new(), Vec::new());
        for Field { member, binding, forms, blends, teleports, .. } in &self.0 {
            let (Some(member), Some(Form { ty, codec, .. })) = (member, forms.last()) else { continue };
            let names = ["", "_from", "_to"].map(|end| format_ident!("{binding}{end}"));
            patterns
                .iter_mut()
                .zip(&names)
                .for_each(|(pattern, name)| pattern.extend(quote!(#member: #name,)));
            let ([value, from, to], blend, codec) = (names, method(ty, "blend"), &codec.value);
            tests.extend(teleports.then(|| quote!(&& *#value == *#from && *#from == *#to)));
            calls.extend(blends.then(|| quote!(#blend(#codec, #value, #from, #to, __share);)));
        }
        quote!(match (&mut *self, __from, __to) {
            (#(#path { #patterns .. }),*) if true #(#tests)* => { #(#calls)* }
            _ => {}
        })
    }

    /// An expression for the `Vec` of fields that `version` has.
    pub(crate) fn describe(&self) -> TokenStream {
        let described = self.0.iter().map(|field| {
            let Field { name, marks, .. } = field;
            let then = |Form { ty, codec: Codec { value: codec, .. }, .. }: &Form| {
                let (schema, type_name) = (method(ty, "schema"), codec::innermost(ty));
                quote!(__fields.push(__wire::Field::new(#name, #schema(#codec, __version)).marked(#marks).of_type(#type_name));)
            };
            field.by_version(then, &quote!())
        });
        quote!({ let mut __fields = ::std::vec::Vec::new(); #(#described)* __fields })
    }

    pub(crate) fn depths(&self) -> impl Iterator<Item = &TokenStream> {
        self.0.iter().flat_map(|field| &field.forms).map(|form| &form.codec.depth)
    }
}
