//! The Presets and Materials tabs: choose a file, edit it, or make another.

use bevy::{asset::AssetPath, prelude::*};
use bevy_egui::egui::{self, Ui};

use super::{
    controls, form,
    preview::Preview,
    ron_text::{self, quoted},
    window::{Desk, save_bar, scrolling},
};
use crate::{PresetRef, SamplerPreset, file::kinds::FileKind};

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
            let files = || kinds.iter().flat_map(|kind| desk.catalog.files(*kind));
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
            let options = kinds.iter().flat_map(|kind| desk.catalog.names(*kind));
            if let Some(chosen) = controls::choose(ui, &quoted(&self.chosen), options, |_| None) {
                (self.chosen, self.error) = (chosen.trim_matches('"').to_owned(), None);
            }
        });
        let path = AssetPath::try_parse(&self.chosen)
            .unwrap_or_default()
            .into_owned();
        let kind = FileKind::of(path.path());
        let text = match kind {
            Some(kind) => desk.documents.get(&path, kind, &server).text.clone(),
            None if self.chosen.is_empty() => "(\n)\n".into(),
            None => format!("(\n    extends: {},\n)\n", quoted(&self.chosen)),
        };
        self.new_file(ui, desk, &path, kind.unwrap_or(kinds[0]), &text);

        if let Some(preview) = preview {
            preview.show(ui, desk, &self.chosen);
        }
        let Some(kind) = kind else {
            if let Some(fields) =
                SamplerPreset::built_in(&self.chosen).and_then(|preset| ron_text::of(&preset))
            {
                ui.label(format!("Built in, so it cannot change. Save it under a new name to edit it.\n\n{fields}"));
            }
            return;
        };
        let document = desk.documents.get(&path, kind, &server);
        save_bar(ui, document);
        let (info, live) = (document.format().0, document.live(desk.world));
        ui.push_id(&self.chosen, |ui| {
            scrolling(ui, |ui| {
                form::show(ui, document, "", info, live, desk.catalog, None)
            })
        });
    }

    /// New files go beside the chosen one, so that relative paths in a copy still hold.
    fn new_file(
        &mut self,
        ui: &mut Ui,
        desk: &mut Desk,
        beside: &AssetPath,
        kind: FileKind,
        text: &str,
    ) {
        ui.horizontal(|ui| {
            ui.add(
                egui::TextEdit::singleline(&mut self.new_name)
                    .hint_text("name of a new file")
                    .desired_width(170.0),
            );
            let copy = if desk.documents.disk.holds(beside) && FileKind::of(beside.path()).is_some()
            {
                "Duplicate"
            } else {
                "Save as"
            };
            for (label, text) in [("New", "(\n)\n"), (copy, text)] {
                let name = self
                    .new_name
                    .trim()
                    .trim_end_matches(kind.extension())
                    .trim_end_matches('.');
                let button = ui.add_enabled(!name.is_empty(), egui::Button::new(label));
                if button
                    .on_disabled_hover_text("Type a name first.")
                    .clicked()
                {
                    let folder = beside
                        .path()
                        .parent()
                        .filter(|_| desk.documents.disk.holds(beside))
                        .unwrap_or("".as_ref());
                    let file = folder
                        .join(format!("{name}.{}", kind.extension()))
                        .to_string_lossy()
                        .replace('\\', "/");
                    self.error = desk.catalog.create(&desk.documents.disk, &file, text).err();
                    if self.error.is_none() {
                        (self.chosen, self.new_name) = (file, String::new());
                    }
                }
            }
        });
        if let Some(error) = &self.error {
            ui.colored_label(ui.visuals().error_fg_color, error);
        }
    }
}
