//! What a type or a field says about its files, in `#[reflect(@…)]`.

use bevy::{
    asset::{AssetPath, UntypedAssetId},
    prelude::*,
    reflect::{TypeInfo, Typed, structs::StructInfo},
};

use super::node::Handles;
use crate::problems::Flaw;

/// On a text field: it is a glob over asset paths, which may start at the file's own folder.
#[derive(Reflect)]
pub(crate) struct PathPattern;

/// On a text field: it is the path of a file, which is looked for but not loaded.
#[derive(Reflect)]
pub(crate) struct FilePath;

/// On a whole number: the editor offers the powers of two in its range.
#[derive(Reflect)]
pub(crate) struct PowerOfTwo;

/// On a field: tells from the other fields of its struct why it has no effect as things stand.
/// The editor then greys it out.
#[derive(Clone, Reflect)]
#[reflect(opaque)]
#[cfg_attr(not(feature = "editor"), expect(dead_code))]
pub(crate) struct NoEffect(pub fn(&super::Fields) -> Option<&'static str>);

/// On a number: files may give it under another name, on a scale from 0 to 1.
#[derive(Clone, Reflect)]
#[reflect(opaque)]
#[cfg_attr(not(feature = "editor"), expect(dead_code))]
pub(crate) struct OtherScale {
    pub name: &'static str,
    pub hint: &'static str,
    pub to_field: fn(f32) -> f32,
    pub from_field: fn(f32) -> f32,
}

/// On a struct of optional fields that is laid over others of its kind, as a preset is. A file
/// can give one in place wherever an [`Embeds`] type stands.
#[derive(Clone, Reflect)]
#[reflect(opaque)]
pub(crate) struct Layered {
    /// What messages call one.
    pub noun: &'static str,
    pub shorthands: &'static [Shorthand],
    /// Those that a file can give by name.
    pub built_in: fn() -> Vec<(&'static str, &'static dyn PartialReflect)>,
    /// Checks one layer, or several that are merged.
    pub check: fn(&dyn PartialReflect) -> Result<(), Flaw>,
    /// Finds a field that must give way, where merged layers disagree.
    pub settle: fn(&dyn PartialReflect) -> Option<Concession>,
}

impl Layered {
    pub(crate) fn of(record: &'static StructInfo) -> Option<&'static Self> {
        record.get_attribute()
    }
}

/// A field that exists only in files, and sets several others.
pub(crate) struct Shorthand {
    pub name: &'static str,
    pub takes: fn() -> &'static TypeInfo,
    pub sets: [&'static str; 3],
    #[cfg_attr(not(feature = "editor"), expect(dead_code))]
    pub hint: &'static str,
}

pub(crate) fn shorthands(record: &'static StructInfo) -> &'static [Shorthand] {
    Layered::of(record).map_or(&[], |layered| layered.shorthands)
}

pub(crate) struct Concession {
    pub field: &'static str,
    pub value: Box<dyn PartialReflect>,
    /// The field that it gives way to, where the notice points.
    pub winner: &'static str,
    pub notice: String,
}

/// On an enum with the variants `Asset(Handle<T>)` and `Inline(T)`, for a [`Layered`] `T`.
/// A file gives a path for the first, and a name or fields for the second.
#[derive(Clone, Reflect)]
#[reflect(opaque)]
pub(crate) struct Embeds {
    pub format: &'static TypeInfo,
    pub load: fn(&mut Handles, &AssetPath<'static>) -> Box<dyn PartialReflect>,
    pub handle: fn(&dyn PartialReflect) -> Option<(UntypedAssetId, Option<&AssetPath<'static>>)>,
}

impl Embeds {
    pub(crate) fn new<T: Asset + Typed>() -> Self {
        Self {
            format: T::type_info(),
            load: |handles, path| Box::new(handles.load::<T>(path)),
            handle: |value| {
                let handle = value.try_downcast_ref::<Handle<T>>()?;
                Some((handle.into(), handle.path()))
            },
        }
    }

    pub(crate) fn layered(&self) -> &'static Layered {
        let record = self.format.as_struct().ok();
        record
            .and_then(Layered::of)
            .expect("only a layered struct is embedded")
    }
}
