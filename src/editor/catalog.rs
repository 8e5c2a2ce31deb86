//! The files that choosers offer: those in the asset folder, and those that the game has loaded.

use std::{any::TypeId, collections::BTreeSet};

use bevy::{
    asset::AssetPath, diagnostic::FrameCount, platform::collections::HashMap, prelude::*,
    reflect::TypeInfo,
};

use super::disk::Disk;
use crate::{
    file::{
        attributes::Layered,
        formats::{Formats, is_image},
        loader::Files,
        write::quoted,
    },
    problems::path_text,
};

#[derive(Default)]
pub(super) struct Catalog {
    pub formats: Formats,
    /// By format; images have none.
    paths: HashMap<Option<TypeId>, BTreeSet<String>>,
    /// The frame in which it was last shown, and how many files the game had read by then.
    shown: Option<(u32, usize)>,
}

impl Catalog {
    /// Reads the folder again after any frame in which the editor was hidden.
    pub(super) fn refresh(&mut self, world: &World, disk: &Disk) {
        let frame = world
            .get_resource::<FrameCount>()
            .map_or(0, |count| count.0);
        let files = world.resource::<Files>();
        let before = self.shown.replace((frame, files.reads));
        let before = before.filter(|(shown, _)| frame.wrapping_sub(*shown) <= 1);
        if before.is_none() {
            self.formats = world.resource::<Formats>().clone();
            self.paths.clear();
            disk.files().iter().for_each(|path| self.add(path));
        }
        if before.is_none_or(|(_, count)| count != files.reads) {
            files.paths().for_each(|path| self.add(path));
        }
    }

    fn add(&mut self, path: &AssetPath) {
        let kind = self
            .formats
            .of(path.path())
            .map(|kind| kind.schema.type_id());
        if kind.is_some() || is_image(path.path()) {
            self.paths.entry(kind).or_default().insert(path_text(path));
        }
    }

    pub(super) fn files(&self, format: &'static TypeInfo) -> impl Iterator<Item = &String> {
        self.paths
            .get(&Some(format.type_id()))
            .into_iter()
            .flatten()
    }

    /// What can stand for a file of this format, as RON.
    pub(super) fn names(&self, format: &'static TypeInfo) -> impl Iterator<Item = String> {
        let layered = format.as_struct().ok().and_then(Layered::of);
        let built_in = layered.into_iter().flat_map(|layered| (layered.built_in)());
        built_in
            .map(|(name, _)| quoted(name))
            .chain(self.files(format).map(|path| quoted(path)))
    }

    pub(super) fn images(&self) -> impl Iterator<Item = String> {
        let paths = self.paths.get(&None).into_iter().flatten();
        paths.map(|path| quoted(path))
    }

    /// Writes a file that does not exist yet.
    pub(super) fn create(&mut self, disk: &Disk, name: &str, text: &str) -> Result<(), String> {
        let path = AssetPath::try_parse(name).map_err(|error| error.to_string())?;
        if path.label().is_some() {
            return Err("a name cannot hold #".into());
        }
        disk.write(&path, text.as_bytes(), false)
            .map_err(|error| format!("{name} was not created: {error}"))?;
        self.add(&path);
        Ok(())
    }
}
