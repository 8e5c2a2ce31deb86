//! One RON reader for every format.
//!
//! A format is a reflected struct: [`schema`] tells from its type what each field takes. A file
//! goes through [`syntax`] (text to RON), [`layer`] (RON to checked values) and [`read`]
//! (`extends`, then the typed value); [`loader`] ties that to the asset server.

pub(crate) mod dependencies;
#[cfg(feature = "editor")]
pub(crate) mod kinds;
pub(crate) mod layer;
pub(crate) mod loader;
mod node;
pub(crate) mod read;
pub(crate) mod schema;
pub(crate) mod syntax;
pub(crate) mod watch;

use bevy::{prelude::*, reflect::Typed};

use crate::problems::Flaw;

/// An asset that is read from a RON file.
pub(crate) trait Format: Asset + FromReflect + Typed {
    /// The end of its file names, without the first dot.
    const EXTENSION: &'static str;
    /// Whether its files take `extends`.
    const EXTENDS: bool;

    /// Checks the rules that span several fields.
    fn check(&self) -> Result<(), Flaw>;

    /// What stands in for a file that has never been sound.
    fn fallback() -> Option<Self> {
        None
    }
}
