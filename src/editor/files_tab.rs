//! The Presets and Materials tabs: choose a file, edit it, or make another.

use std::path::PathBuf;

use bevy::{asset::AssetPath, prelude::*};
use bevy_egui::egui::{self, Ui};

use super::{
    controls, form,
    preview::Preview,
    window::{Desk, save_bar, scrolling},
};
use crate::{
    file::{
        formats::FileKind,
        write::{self, quoted},
    },
    problems::path_text,
    sampler::{PresetRef, SamplerPreset},
};

const EMPTY_FILE: &str = "(\n)\n";

#[derive(Default)]
pub(super) struct FilesTab {
    /// A path, or the name of a built-in preset.
    chosen: String,
    new_name: String,
    error: Option<String>,
}

/// The preset that a chooser's name or path stands for.
pub(super) fn preset_named(name: &str, server: &AssetServer) -> PresetRef {
    let name = name.trim_matches('"');
    let from_file = || {
        AssetPath::try_parse(name)
            .map(|path| server.load::<SamplerPreset>(path.into_owned()).into())
    };
    SamplerPreset::built_in(name).map_or_else(|| from_file().unwrap_or_default(), Into::into)
}

impl FilesTab {
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        desk: &mut Desk,
        kinds: &[FileKind],
        preview: Option<&mut Preview>,
    ) {
        let server = desk.world.resource::<AssetServer>().clone();
        if self.chosen.is_empty() {
            let files = || {
                kinds
                    .iter()
                    .flat_map(|kind| desk.catalog.files(kind.schema))
            };
            let in_use = files().filter(|path| {
                AssetPath::try_parse(path).is_ok_and(|path| server.get_path_id(path).is_some())
            });
            self.chosen = in_use
                .last()
                .or(files().next())
                .cloned()
                .unwrap_or_default();
        }
        ui.horizontal(|ui| {
            ui.label("File");
            let options = kinds
                .iter()
                .flat_map(|kind| desk.catalog.names(kind.schema));
            if let Some(chosen) = controls::choose(ui, &quoted(&self.chosen), options, |_| None) {
                (self.chosen, self.error) = (chosen.trim_matches('"').to_owned(), None);
            }
        });
        let path = AssetPath::try_parse(&self.chosen)
            .unwrap_or_default()
            .into_owned();
        let kind = desk.catalog.formats.of(path.path());
        if let Some(kind) = kind.or(kinds.first().copied()) {
            self.new_file(ui, desk, &path, kind);
        }

        if let Some(preview) = preview {
            preview.show(ui, desk, &self.chosen);
        }
        let Some(kind) = kind else {
            if let Some(fields) =
                SamplerPreset::built_in(&self.chosen).and_then(|preset| write::brief(&preset))
            {
                ui.label(format!("Built in, so it cannot change. Save it under a new name to edit it.\n\n{fields}"));
            }
            return;
        };
        let document = desk.documents.get(&path, kind, &server);
        save_bar(ui, document);
        let (info, live) = (document.kind.schema, document.live(desk.world));
        ui.push_id(&self.chosen, |ui| {
            scrolling(ui, |ui| {
                form::show(ui, document, "", info, &live, desk.catalog, None)
            })
        });
    }

    /// A new file's name starts at the folder of the chosen one.
    fn new_file(
        &mut self,
        ui: &mut Ui,
        desk: &mut Desk,
        chosen: &AssetPath<'static>,
        kind: FileKind,
    ) {
        let is_file = desk.catalog.formats.of(chosen.path()).is_some();
        let is_in_folder = is_file && desk.documents.disk.holds(chosen);
        ui.horizontal(|ui| {
            ui.add(
                egui::TextEdit::singleline(&mut self.new_name)
                    .hint_text("name of a new file")
                    .desired_width(170.0),
            );
            for label in ["New", if is_in_folder { "Duplicate" } else { "Save as" }] {
                let name = self
                    .new_name
                    .trim()
                    .trim_end_matches(kind.ending)
                    .trim_end_matches('.');
                let button = ui.add_enabled(!name.is_empty(), egui::Button::new(label));
                if !button
                    .on_disabled_hover_text("Type a name first.")
                    .clicked()
                {
                    continue;
                }
                let name = format!("{name}.{}", kind.ending).replace('\\', "/");
                let beside = if is_in_folder { chosen } else { &default() };
                let path = beside.resolve_embed(&PathBuf::from(name).into());
                let text = match label {
                    "New" => Ok(EMPTY_FILE.into()),
                    _ if is_file => {
                        let original = desk.documents.get(chosen, kind, desk.world.resource());
                        original.copy_for(&path)
                    }
                    _ if self.chosen.is_empty() => Ok(EMPTY_FILE.into()),
                    _ => Ok(format!("(\n    extends: {},\n)\n", quoted(&self.chosen))),
                };
                let file = path_text(&path);
                let create = |text: String| desk.catalog.create(&desk.documents.disk, &file, &text);
                self.error = text.and_then(create).err();
                if self.error.is_none() {
                    (self.chosen, self.new_name) = (file, String::new());
                }
            }
        });
        if let Some(error) = &self.error {
            ui.colored_label(ui.visuals().error_fg_color, error);
        }
    }
}
