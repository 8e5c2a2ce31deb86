//! One RON reader and writer for every format.
//!
//! A format is a reflected struct: [`schema`] tells from its type what each field takes. A file
//! goes through [`syntax`] (text to RON), [`check`] (RON to checked values) and [`read`]
//! (`extends`, then the typed value); [`loader`] ties that to the asset server. [`mod@write`] goes
//! the other way. Nothing here names an asset type: what is special to one is in its
//! [`attributes`].

pub(crate) mod attributes;
pub(crate) mod check;
pub(crate) mod color;
pub(crate) mod dependencies;
mod extended;
pub(crate) mod formats;
pub(crate) mod limits;
pub(crate) mod loader;
pub(crate) mod node;
pub(crate) mod read;
pub(crate) mod schema;
pub(crate) mod shared;
pub(crate) mod syntax;
pub(crate) mod watch;
pub(crate) mod write;

use bevy::{
    prelude::*,
    reflect::{GetTypeRegistration, TypeInfo, Typed},
};

use crate::problems::Flaw;

/// An asset that can be read from a RON file, and written as one.
///
/// The fields of the file are the struct's reflected fields. It and each struct in it need
/// `#[reflect(Default)]`, so that a file can leave fields out. A number takes the range in its
/// field's `#[reflect(@0.0..=1.0_f32)]`, and the editor shows the field's doc comment as a hint.
///
/// An `ExtendedMaterial` on a format is a format too, with the fields of both side by side.
pub trait Format: Asset + FromReflect + Typed + GetTypeRegistration {
    /// Whether its files take `extends`.
    const EXTENDS: bool = true;

    /// Checks the rules that span several fields.
    fn check(&self) -> Result<(), Flaw> {
        Ok(())
    }

    /// What stands in for a file that has never been sound.
    fn fallback() -> Option<Self> {
        None
    }

    /// The text of a file that loads back as this value.
    ///
    /// The error names a field that no file could hold: a number out of its range, or a handle
    /// without a path.
    ///
    /// ```
    /// # use bevy::prelude::*;
    /// # use bevy_texel::{BlinnPhongMaterial, Format};
    /// let red = BlinnPhongMaterial::from(Color::srgb(1.0, 0.0, 0.0));
    /// assert_eq!(red.to_ron().unwrap(), "(\n    diffuse: \"#ff0000\",\n)\n");
    /// ```
    fn to_ron(&self) -> Result<String, Flaw> {
        write::file(self)
    }

    /// The struct whose fields a file lists.
    #[doc(hidden)]
    fn schema() -> &'static TypeInfo {
        Self::type_info()
    }

    /// The schema of a format whose files are sound ones of this format too.
    #[doc(hidden)]
    fn base_schema() -> Option<&'static TypeInfo> {
        None
    }

    /// The value that has these fields of its schema, and defaults for the rest.
    #[doc(hidden)]
    fn from_fields(fields: &dyn PartialReflect) -> Option<Self> {
        Self::from_reflect(fields)
    }

    /// Each field of the schema, by name.
    #[doc(hidden)]
    fn fields(&self) -> Fields<'_> {
        schema::fields_of(self)
    }
}

/// A struct's fields, by name.
pub(crate) type Fields<'a> = Vec<(&'static str, &'a dyn PartialReflect)>;
