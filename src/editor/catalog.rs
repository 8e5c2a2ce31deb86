//! The files that choosers offer: those in the asset folder, and those that the game has loaded.

use std::collections::BTreeSet;

use bevy::{asset::AssetPath, diagnostic::FrameCount, platform::collections::HashMap, prelude::*};

use super::{disk::Disk, ron_text::quoted};
use crate::{
    SamplerPreset,
    file::{
        kinds::{FileKind, is_image},
        loader::Files,
    },
    problems::path_text,
};

#[derive(Default)]
pub(super) struct Catalog {
    /// By format; images have none.
    paths: HashMap<Option<FileKind>, BTreeSet<String>>,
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
            self.paths.clear();
            disk.files().iter().for_each(|path| self.add(path));
        }
        if before.is_none_or(|(_, count)| count != files.reads) {
            files.paths().for_each(|path| self.add(path));
        }
    }

    fn add(&mut self, path: &AssetPath) {
        let kind = FileKind::of(path.path());
        if kind.is_some() || is_image(path.path()) {
            self.paths.entry(kind).or_default().insert(path_text(path));
        }
    }

    pub(super) fn files(&self, kind: FileKind) -> impl Iterator<Item = &String> {
        self.paths.get(&Some(kind)).into_iter().flatten()
    }

    /// What can stand for a file of this kind, as RON.
    pub(super) fn names(&self, kind: FileKind) -> impl Iterator<Item = String> {
        let built_in = SamplerPreset::BUILT_IN
            .into_iter()
            .filter(move |_| kind == FileKind::Preset);
        built_in
            .map(|(name, _)| quoted(name))
            .chain(self.files(kind).map(|path| quoted(path)))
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
