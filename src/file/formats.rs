//! The registered formats, for tools that meet a file by its name.

use std::path::Path;

use bevy::{
    asset::{AssetPath, UntypedAssetId},
    prelude::*,
    reflect::TypeInfo,
};

use super::{Fields, Format};
use crate::problems::Flaw;

/// A [`Format`] without its type.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "editor"), expect(dead_code))]
pub(crate) struct FileKind {
    /// The end of its file names, without the first dot.
    pub ending: &'static str,
    pub schema: &'static TypeInfo,
    /// The format whose files its own can extend too.
    pub base: Option<&'static TypeInfo>,
    pub extends: bool,
    /// The checked value that has these fields; `None` if it needs others too.
    pub make: fn(&dyn PartialReflect) -> Option<Result<Box<dyn Reflect>, Flaw>>,
    pub load: fn(&AssetServer, &AssetPath<'static>) -> UntypedHandle,
    /// The fields of a loaded asset.
    pub live: fn(&World, UntypedAssetId) -> Option<Fields<'_>>,
    /// Gives a loaded asset a new value, unless that has other dependencies, which only a load can
    /// tell the server of. Returns whether it did.
    pub replace: fn(&mut World, &AssetPath<'static>, Box<dyn Reflect>) -> bool,
    pub is_material: bool,
}

fn replace<T: Format>(
    world: &mut World,
    path: &AssetPath<'static>,
    value: Box<dyn Reflect>,
) -> bool {
    let dependencies = |value: &T| {
        let mut ids = Vec::new();
        value.visit_dependencies(&mut |id| ids.push(id));
        ids
    };
    let handle = world.resource::<AssetServer>().get_handle::<T>(path);
    let (Some(id), Ok(value)) = (handle.map(|handle| handle.id()), value.take::<T>()) else {
        return false;
    };
    let mut assets = world.resource_mut::<Assets<T>>();
    let fits = assets
        .get(id)
        .is_some_and(|old| dependencies(old) == dependencies(&value));
    if fits && assets.insert(id, value).is_ok() {
        world.write_message(AssetEvent::LoadedWithDependencies { id });
    }
    fits
}

impl FileKind {
    pub(crate) fn new<T: Format>(ending: &'static str) -> Self {
        Self {
            ending,
            schema: T::schema(),
            base: T::base_schema(),
            extends: T::EXTENDS,
            make: |fields| {
                let value = T::from_fields(fields)?;
                Some(value.check().map(|()| Box::new(value) as _))
            },
            load: |server, path| server.load::<T>(path).untyped(),
            live: |world, id| {
                Some(
                    world
                        .get_resource::<Assets<T>>()?
                        .get(id.typed::<T>())?
                        .fields(),
                )
            },
            replace: replace::<T>,
            is_material: false,
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn is<T: Format>(&self) -> bool {
        self.schema.is::<T>()
    }
}

#[derive(Resource, Clone, Default)]
pub(crate) struct Formats(pub Vec<FileKind>);

impl Formats {
    /// The format of a file, by the longest ending that fits its name.
    pub(crate) fn of(&self, path: &Path) -> Option<FileKind> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let ends = |kind: &&FileKind| {
            name.strip_suffix(&kind.ending.to_lowercase())
                .is_some_and(|stem| stem.ends_with('.'))
        };
        let fitting = self.0.iter().filter(ends);
        fitting.max_by_key(|kind| kind.ending.len()).copied()
    }
}

/// Whether a file's name is that of an image that this build can load.
#[cfg(feature = "editor")]
pub(crate) fn is_image(path: &Path) -> bool {
    let extension = path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    bevy::image::ImageLoader::SUPPORTED_FILE_EXTENSIONS.contains(&extension.as_str())
}
