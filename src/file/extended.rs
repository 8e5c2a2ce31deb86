//! The format of an `ExtendedMaterial`: its extension's fields, then its base's, in one struct.
//! So a file of the base's format is a sound one of this format too, and can be extended.
//!
//! A field of the extension hides a base field of the same name. A new field in the base thus
//! never changes what a game's files mean.

use bevy::{
    pbr::{ExtendedMaterial, MaterialExtension},
    prelude::*,
    reflect::{
        GetTypeRegistration, TypeInfo, Typed,
        structs::{DynamicStruct, StructInfo},
        utility::GenericTypeInfoCell,
    },
};

use super::{Fields, Format, schema::fields_of};
use crate::problems::Flaw;

fn has_field<E: Typed>(name: &str) -> bool {
    let record = E::type_info().as_struct();
    record.is_ok_and(|record| record.field(name).is_some())
}

impl<B, E> Format for ExtendedMaterial<B, E>
where
    B: Material + Format,
    E: MaterialExtension + Default + FromReflect + Typed + GetTypeRegistration,
{
    fn check(&self) -> Result<(), Flaw> {
        self.base.check()
    }

    fn fallback() -> Option<Self> {
        Some(Self {
            base: B::fallback()?,
            extension: default(),
        })
    }

    fn schema() -> &'static TypeInfo {
        static SCHEMAS: GenericTypeInfoCell = GenericTypeInfoCell::new();
        let [own, base] = [E::type_info(), B::schema()]
            .map(|info| info.as_struct().into_iter().flat_map(StructInfo::iter));
        SCHEMAS.get_or_insert::<Self, _>(|| {
            let shown = base.filter(|field| !has_field::<E>(field.name()));
            let fields: Vec<_> = own.chain(shown).cloned().collect();
            TypeInfo::Struct(StructInfo::new::<Self>(&fields))
        })
    }

    fn base_schema() -> Option<&'static TypeInfo> {
        Some(B::schema())
    }

    fn from_fields(fields: &dyn PartialReflect) -> Option<Self> {
        let fields = fields.reflect_ref().as_struct().ok()?;
        let (mut own, mut base) = (DynamicStruct::default(), DynamicStruct::default());
        // These defaults spare the extension a `#[reflect(Default)]`.
        for (name, value) in fields_of(&E::default()) {
            own.insert_boxed(name, value.to_dynamic().ok()?);
        }
        for (name, value) in fields.iter_fields() {
            let part = if has_field::<E>(name) {
                &mut own
            } else {
                &mut base
            };
            part.insert_boxed(name.to_owned(), value.to_dynamic().ok()?);
        }
        Some(Self {
            base: B::from_fields(&base)?,
            extension: E::from_reflect(&own)?,
        })
    }

    fn fields(&self) -> Fields<'_> {
        let mut fields = fields_of(&self.extension);
        let base = self.base.fields().into_iter();
        fields.extend(base.filter(|(name, _)| !has_field::<E>(name)));
        fields
    }
}
