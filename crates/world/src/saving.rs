//! Saving and restoring types that keep indexes beside their true state.

use tickwire_wire::codec::{Length, List, Plain};

/// It comes first in each saved value.
pub(crate) const FORMAT: u8 = 1;

pub(crate) fn list(most: usize) -> List<Plain> {
    Length::new(most).expect("each limit is a small constant").list_of(Plain)
}

/// `Clone`, with a `clone_from` that keeps each field's memory, as the derived one does not.
macro_rules! clone_in_place {
    ([$($parameters:tt)*] $Type:ty: $($field:ident),*) => {
        impl<$($parameters)*> Clone for $Type {
            fn clone(&self) -> Self {
                Self { $($field: self.$field.clone()),* }
            }

            fn clone_from(&mut self, source: &Self) {
                $(self.$field.clone_from(&source.$field);)*
            }
        }
    };
}

/// `Wire` and `PartialEq` by the first fields alone, which are lists with a limit each, or plain values. The rest are worked out again
/// by `restored`, which also checks what was read.
macro_rules! saved_as {
    ([$($parameters:tt)*] $Type:ty: $($field:ident: $Field:ty),*; lists $($list:ident: $Item:ty, $most:expr);*) => {
        impl<$($parameters)*> tickwire_wire::Wire for $Type {
            const DEPTH: usize = tickwire_wire::codec::depth_around(&[$(<$Field>::DEPTH,)* $(<$Item>::DEPTH + 1),*]);

            fn write(&self, encoder: &mut tickwire_wire::Encoder<'_>) -> Result<(), tickwire_wire::EncodeError> {
                $crate::saving::FORMAT.write(encoder)?;
                $(self.$field.write(encoder)?;)*
                $(tickwire_wire::codec::Codec::write(&$crate::saving::list($most), &self.$list, encoder)?;)*
                Ok(())
            }

            fn read(decoder: &mut tickwire_wire::Decoder<'_>) -> Result<Self, tickwire_wire::DecodeError> {
                if u8::read(decoder)? != $crate::saving::FORMAT {
                    return Err(tickwire_wire::DecodeError::Invalid("format, which may be a later release's"));
                }
                Self::restored(
                    $(<$Field>::read(decoder)?,)*
                    $(tickwire_wire::codec::Codec::<Vec<$Item>>::read(&$crate::saving::list($most), decoder)?),*
                )
            }

            fn schema(version: tickwire_wire::Version) -> tickwire_wire::Schema {
                use tickwire_wire::{Field, codec::Codec};
                tickwire_wire::Schema::Struct(vec![
                    Field::new("format", u8::schema(version)),
                    $(Field::new(stringify!($field), <$Field>::schema(version)),)*
                    $(Field::new(stringify!($list), Codec::<Vec<$Item>>::schema(&$crate::saving::list($most), version))),*
                ])
            }
        }

        impl<$($parameters)*> PartialEq for $Type {
            fn eq(&self, other: &Self) -> bool {
                ($(&self.$field,)* $(&self.$list,)*) == ($(&other.$field,)* $(&other.$list,)*)
            }
        }
    };
}

pub(crate) use {clone_in_place, saved_as};
