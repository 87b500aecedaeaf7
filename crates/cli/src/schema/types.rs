//! The types that a language must declare for a protocol.

use std::collections::BTreeMap;

use tickwire::wire::{Field, Listing, Schema, SchemaFile};

use super::describe;
use super::names::{Scope, capitalized};

#[derive(Clone)]
pub(super) enum Type {
    Nothing,
    Bool,
    I32,
    /// A double holds each of its values.
    I53,
    I64,
    U64,
    F32,
    F64,
    Fixed,
    Text,
    Bytes,
    Option(Box<Type>),
    Array(u32, Box<Type>),
    List(Box<Type>),
    /// With whether it is an enum whose variants hold nothing.
    Declared(String, bool),
}

pub(super) struct Declaration<'a> {
    pub(super) name: String,
    /// Its fields, or what each of its variants holds.
    pub(super) members: Vec<(String, Type)>,
    pub(super) is_enum: bool,
    pub(super) is_bare: bool,
    pub(super) listing: Option<Listing<'a>>,
    /// A request's response and error.
    pub(super) answer: Option<[Type; 2]>,
}

pub(super) struct Types<'a> {
    scope: Scope,
    /// By the name that it was meant to have, and its form.
    known: BTreeMap<(String, Vec<u8>), Type>,
    declarations: Vec<Declaration<'a>>,
}

impl<'a> Types<'a> {
    pub(super) fn declare(protocol: &'a SchemaFile, scope: Scope) -> Vec<Declaration<'a>> {
        let mut types = Self { scope, known: BTreeMap::new(), declarations: Vec::new() };
        // Messages keep their names, though an earlier one holds a namesake.
        let names = Vec::from_iter(protocol.listings().map(|it| types.name(it.name, it.schema, false)));
        for (name, listing) in names.into_iter().zip(protocol.listings()) {
            let answer = listing.answer.map(|both| both.each_ref().map(|field| types.of_field(field, &name)));
            let declaration = Declaration { answer, ..types.declaration(name, listing.schema) };
            types.declarations.push(Declaration { listing: Some(listing), ..declaration });
        }
        types.declarations
    }

    fn name(&mut self, wanted: &str, schema: &Schema, is_bare: bool) -> String {
        let mut name = self.scope.take(&capitalized(wanted));
        // Such a type has members of these names.
        if matches!(schema, Schema::Enum(_)) && !is_bare && ["Kind", "Tag"].contains(&name.as_str()) {
            name = self.scope.take(&name);
        }
        self.known.insert((wanted.into(), describe(schema)), Type::Declared(name.clone(), is_bare));
        name
    }

    fn declaration(&mut self, name: String, schema: &Schema) -> Declaration<'a> {
        let members = match schema {
            Schema::Enum(variants) => Vec::from_iter(variants.iter().map(|it| {
                let held = Schema::Struct(it.fields.clone());
                (capitalized(&it.name), self.of(&held, &format!("{name}{}", capitalized(&it.name))))
            })),
            Schema::Struct(fields) => {
                let name_of = |field: &Field| {
                    if fields.len() == 1 && field.name == "0" {
                        "Value".into()
                    } else {
                        capitalized(&field.name)
                    }
                };
                fields.iter().map(|field| (name_of(field), self.of_field(field, &name))).collect()
            }
            other => vec![("Value".into(), self.of(other, &format!("{name}Value")))],
        };
        Declaration {
            name,
            members,
            is_enum: matches!(schema, Schema::Enum(_)),
            is_bare: false,
            listing: None,
            answer: None,
        }
    }

    fn of_field(&mut self, field: &Field, owner: &str) -> Type {
        self.of(
            &field.schema,
            &field.type_name.clone().unwrap_or_else(|| format!("{owner}{}", capitalized(&field.name))),
        )
    }

    /// `wanted` is for a struct or an enum that it is or holds.
    fn of(&mut self, schema: &Schema, wanted: &str) -> Type {
        let integer = |min: i128, max: i128| match () {
            () if min >= i32::MIN.into() && max <= i32::MAX.into() => Type::I32,
            () if min > -(1 << 53) && max < 1 << 53 => Type::I53,
            () if max <= i64::MAX.into() => Type::I64,
            () => Type::U64,
        };
        match schema {
            Schema::Bool => Type::Bool,
            Schema::Ranged { min, max, .. } => integer(*min, *max),
            Schema::Varint { bits, signed } => {
                integer(0, (1 << bits.saturating_sub((*signed).into()).min(64)) - 1)
            }
            Schema::Fixed => Type::Fixed,
            Schema::F32 => Type::F32,
            Schema::Unit { .. } => Type::Array(3, Type::F64.into()),
            Schema::Quaternion { .. } => Type::Array(4, Type::F64.into()),
            Schema::Text { .. } => Type::Text,
            Schema::List { .. } if schema.holds_bytes() => Type::Bytes,
            Schema::List { element, .. } => Type::List(self.of(element, wanted).into()),
            Schema::Array { len, element } => Type::Array(*len, self.of(element, wanted).into()),
            Schema::Option(inner) => Type::Option(match self.of(inner, wanted) {
                // One null cannot stand for two.
                Type::Option(_) => self.declared(inner, &format!("Maybe{wanted}")).into(),
                other => other.into(),
            }),
            Schema::Struct(fields) => match &fields[..] {
                _ if self.known.contains_key(&(wanted.into(), describe(schema))) => {
                    self.declared(schema, wanted)
                }
                [] => Type::Nothing,
                [only] if only.name == "0" => {
                    self.of(&only.schema, only.type_name.as_deref().unwrap_or(wanted))
                }
                _ => self.declared(schema, wanted),
            },
            Schema::Enum(_) => self.declared(schema, wanted),
            _ => Type::F64,
        }
    }

    fn declared(&mut self, schema: &Schema, wanted: &str) -> Type {
        if let Some(known) = self.known.get(&(wanted.into(), describe(schema))) {
            return known.clone();
        }
        let is_bare =
            matches!(schema, Schema::Enum(variants) if variants.iter().all(|it| it.fields.is_empty()));
        let name = self.name(wanted, schema, is_bare);
        let declaration = self.declaration(name.clone(), schema);
        self.declarations.push(Declaration { is_bare, ..declaration });
        Type::Declared(name, is_bare)
    }
}
