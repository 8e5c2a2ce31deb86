//! The Textures tab: every loaded image, and the rule that gives it its preset.

use bevy::prelude::*;
use bevy::reflect::Typed;
use bevy_egui::{
    EguiTextureHandle, EguiUserTextures,
    egui::{self, Ui},
};

use super::{
    catalog::Catalog,
    controls,
    document::Document,
    form::Change,
    window::{Desk, save_bar},
};
use crate::{
    file::{formats::FileKind, write::quoted},
    sampler::SamplerPreset,
    texture::{ActiveTextureRules, Inventory, MipProgress, TextureInfo, TextureRules},
};

const ROW_HEIGHT: f32 = 76.0;
const NEW_RULES: &str = "// Presets by path. Every matching rule applies, and a later one wins.\n(\n    rules: [\n    ],\n)\n";

#[derive(Default)]
pub(super) struct TexturesTab {
    search: String,
    /// The matching images by path, and the search and the number of images that gave them.
    listed: Vec<(String, AssetId<Image>)>,
    listed_for: Option<(String, usize, MipProgress)>,
    /// The images that this tab has registered with egui.
    thumbnails: Vec<AssetId<Image>>,
    starter: Starter,
}

/// Offers to create a file that the game lacks, and then shows the line that loads it.
#[derive(Default)]
pub(super) struct Starter {
    outcome: Option<Result<String, String>>,
}

impl Starter {
    pub(super) fn show<A: Asset, R: Resource>(
        &mut self,
        ui: &mut Ui,
        desk: &mut Desk,
        kind: FileKind,
        text: fn() -> String,
        activate: fn(Handle<A>) -> R,
    ) {
        let existing = desk.catalog.files(kind.schema).next().cloned();
        let name = existing.clone().unwrap_or(format!("game.{}", kind.ending));
        if !desk.world.contains_resource::<R>()
            && ui
                .button(format!(
                    "{} {name}",
                    if existing.is_some() { "Use" } else { "Create" }
                ))
                .clicked()
        {
            let created = match existing {
                Some(_) => Ok(()),
                None => desk.catalog.create(&desk.documents.disk, &name, &text()),
            };
            self.outcome = Some(created.map(|()| {
                let handle = desk.world.load_asset(name.clone());
                desk.world.insert_resource(activate(handle));
                format!(
                    "commands.insert_resource({}(assets.load({name:?})));",
                    ShortName::of::<R>()
                )
            }));
        }
        match &self.outcome {
            Some(Ok(line)) => {
                ui.label("To keep it in use, the game needs this line at startup:");
                ui.code_editor(&mut line.as_str());
            }
            Some(Err(error)) => drop(ui.colored_label(ui.visuals().error_fg_color, error)),
            None => {}
        }
    }
}

fn describe(ui: &mut Ui, info: &TextureInfo) {
    let megabytes = info.gpu_bytes as f64 / f64::from(1 << 20);
    ui.small(format!(
        "{}×{}, {:?}, {} mips, {megabytes:.2} MiB",
        info.size.x, info.size.y, info.format, info.mip_levels
    ));
    let origin = match (info.slot_presets.first(), info.rule, info.preset) {
        (Some(preset), ..) => format!("a material's own {preset} goes over this:"),
        (_, Some((index, rule)), _) => format!("from rule {}, {}", index + 1, rule.path),
        (_, _, Some(_)) => "assigned by the game, over any rule".into(),
        _ => "no rule: the image's own sampler".into(),
    };
    ui.add(egui::Label::new(egui::RichText::new(origin).small()).truncate());
}

/// Gives one image a preset: in its own rule if that is the last to match, else in a new one.
fn rule_change(path: &str, preset: String, info: &TextureInfo) -> Change {
    let pattern = globset::escape(path);
    match info.rule.filter(|(_, rule)| rule.path == pattern) {
        Some((index, _)) => (format!("rules.{index}.sampler"), Some(preset)),
        None => (
            format!("rules.{}", usize::MAX),
            Some(format!("(path: {}, sampler: {preset})", quoted(&pattern))),
        ),
    }
}

impl TexturesTab {
    pub(super) fn show(&mut self, ui: &mut Ui, desk: &mut Desk) {
        self.starter.show(
            ui,
            desk,
            TextureRules::file_kind(),
            || NEW_RULES.into(),
            ActiveTextureRules,
        );
        let path = desk
            .world
            .get_resource::<ActiveTextureRules>()
            .and_then(|rules| rules.0.path());
        let mut rules = path.map(|path| {
            desk.documents
                .get(path, TextureRules::file_kind(), desk.world.resource())
        });
        if let Some(rules) = &mut rules {
            save_bar(ui, rules);
        }
        let progress = *desk.world.resource::<MipProgress>();
        if progress.pending > 0 {
            let share = progress.done as f32 / (progress.done + progress.pending) as f32;
            ui.add(
                egui::ProgressBar::new(share)
                    .text(format!("Making mips: {} to go", progress.pending)),
            );
        }
        ui.add(egui::TextEdit::singleline(&mut self.search).hint_text("search"));

        desk.world
            .resource_scope(|world, mut registered: Mut<EguiUserTextures>| {
                let Some(textures) = Inventory::of(world) else {
                    return;
                };
                self.list(textures, progress);
                let before = std::mem::take(&mut self.thumbnails);
                let mut thumbnail = |id: AssetId<Image>| {
                    let known = registered.image_id(id);
                    // One that the game has registered is not this tab's to remove.
                    if known.is_none() || before.contains(&id) {
                        self.thumbnails.push(id);
                    }
                    known.unwrap_or_else(|| registered.add_image(EguiTextureHandle::Weak(id)))
                };
                let area = egui::ScrollArea::vertical().auto_shrink(false);
                area.show_rows(ui, ROW_HEIGHT, self.listed.len(), |ui, rows| {
                    for (path, id) in &self.listed[rows] {
                        let picture = textures.is_drawable(*id).then(|| thumbnail(*id));
                        let info = textures.info(*id);
                        let row = |ui: &mut Ui| {
                            row(ui, path, picture, info, desk.catalog, rules.as_deref_mut())
                        };
                        ui.push_id(path, |ui| ui.horizontal(row));
                    }
                });
                for id in before
                    .into_iter()
                    .filter(|id| !self.thumbnails.contains(id))
                {
                    registered.remove_image(id);
                }
            });
    }

    fn list(&mut self, textures: Inventory, progress: MipProgress) {
        let key = (self.search.to_lowercase(), textures.image_count(), progress);
        if self.listed_for.as_ref() == Some(&key) {
            return;
        }
        let named = textures.files().map(|(path, id)| (path.to_owned(), id));
        let wanted = |path: &str| {
            path.to_lowercase().contains(&key.0) && !path.starts_with("embedded://bevy_")
        };
        self.listed = named.filter(|(path, _)| wanted(path)).collect();
        self.listed.sort();
        self.listed_for = Some(key);
    }
}

fn row(
    ui: &mut Ui,
    path: &str,
    picture: Option<egui::TextureId>,
    info: Option<TextureInfo>,
    catalog: &Catalog,
    rules: Option<&mut Document>,
) {
    ui.set_height(ROW_HEIGHT);
    let size = egui::Vec2::splat(ROW_HEIGHT - 12.0);
    match picture {
        Some(picture) => drop(ui.image((picture, size))),
        None => drop(ui.allocate_space(size)),
    }
    ui.vertical(|ui| {
        ui.add(egui::Label::new(egui::RichText::new(path).strong()).truncate());
        let Some(info) = info else { return };
        describe(ui, &info);
        let shown = info.preset.map_or(controls::NOT_SET.into(), |preset| {
            quoted(&preset.to_string())
        });
        let refusal = |_: &str| {
            rules
                .is_none()
                .then(|| "Create a rules file first.".to_owned())
        };
        let chosen = controls::choose(
            ui,
            &shown,
            catalog.names(SamplerPreset::type_info()),
            refusal,
        );
        if let (Some(preset), Some(rules)) = (chosen, rules) {
            rules.edit(&[rule_change(path, preset, &info)]);
        }
    });
}
