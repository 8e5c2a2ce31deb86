//! The editor's window: its tabs, the save bar and the list of problems.

use bevy::{prelude::*, window::WindowCloseRequested};
use bevy_egui::{
    EguiContext, PrimaryEguiContext,
    egui::{self, Key, KeyboardShortcut, Modifiers, Ui},
};

use super::{
    TexelEditor,
    catalog::Catalog,
    document::{Document, Documents},
    files_tab::FilesTab,
    history::Direction,
    merge::Side,
    preview::Preview,
    rendering_tab::RenderingTab,
    textures_tab::TexturesTab,
    unsaved,
};
use crate::{
    problems::{Problems, Severity},
    sampler::SamplerPreset,
};

const WIDTH: f32 = 380.0;
/// How many problems are listed; a broken rule can give one to each of thousands of images.
const MOST_PROBLEMS: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Tab {
    #[default]
    Presets,
    Textures,
    Materials,
    Rendering,
    Problems,
}

#[derive(Resource, Default)]
pub(super) struct State {
    pub tab: Tab,
    /// The request that waits while the artist is asked about unsaved edits.
    pub closing: Option<WindowCloseRequested>,
    pub preview: Preview,
    catalog: Catalog,
    presets: FilesTab,
    materials: FilesTab,
    textures: TexturesTab,
    rendering: RenderingTab,
}

/// What every tab works with.
pub(super) struct Desk<'a> {
    pub world: &'a mut World,
    pub documents: &'a mut Documents,
    pub catalog: &'a mut Catalog,
}

pub(super) fn show(world: &mut World) {
    let mut contexts = world.query_filtered::<&mut EguiContext, With<PrimaryEguiContext>>();
    let Ok(context) = contexts
        .single_mut(world)
        .map(|mut context| context.get_mut().clone())
    else {
        return;
    };
    world.resource_scope(|world, mut state: Mut<State>| {
        world.resource_scope(|world, mut documents: Mut<Documents>| {
            state.catalog.refresh(world, &documents.disk);
            if !context.input(|input| input.pointer.any_down() || input.pointer.any_released()) {
                documents.end_gestures();
            }
            let title = format!("Texel ({:?} hides it)", world.resource::<TexelEditor>().key);
            let height = context.viewport_rect().height() - 60.0;
            let window = egui::Window::new(title)
                .default_pos([6.0, 6.0])
                .default_size([WIDTH, height]);
            window.show(&context, |ui| state.contents(ui, world, &mut documents));
            if state.closing.is_some() {
                egui::Modal::new("texel_closing".into()).show(&context, |ui| {
                    unsaved::ask_to_close(ui, &mut state.closing, world, &mut documents)
                });
            }
        });
    });
}

impl State {
    fn contents(&mut self, ui: &mut Ui, world: &mut World, documents: &mut Documents) {
        ui.horizontal(|ui| {
            let count = world.resource::<Problems>().iter().count();
            for tab in [
                Tab::Presets,
                Tab::Textures,
                Tab::Materials,
                Tab::Rendering,
                Tab::Problems,
            ] {
                let label = match tab {
                    Tab::Problems if count > 0 => {
                        egui::RichText::new(format!("Problems ({count})"))
                            .color(ui.visuals().warn_fg_color)
                    }
                    _ => format!("{tab:?}").into(),
                };
                ui.selectable_value(&mut self.tab, tab, label);
            }
        });
        let unsaved = documents.unsaved().count();
        ui.horizontal(|ui| {
            if ui
                .add_enabled(unsaved > 0, egui::Button::new("Save all"))
                .clicked()
            {
                documents.save_all();
            }
            let names: Vec<_> = documents
                .unsaved()
                .map(|document| document.path.to_string())
                .collect();
            ui.add(
                egui::Label::new(if unsaved > 0 {
                    format!("Unsaved: {}", names.join(", "))
                } else {
                    "Everything is saved.".into()
                })
                .truncate(),
            );
        });
        unsaved::offer(ui, documents, world.resource(), world.resource());
        ui.separator();
        let mut desk = Desk {
            world,
            documents,
            catalog: &mut self.catalog,
        };
        match self.tab {
            Tab::Presets => self.presets.show(
                ui,
                &mut desk,
                &[SamplerPreset::file_kind()],
                Some(&mut self.preview),
            ),
            Tab::Materials => {
                let mut kinds = desk.catalog.formats.0.clone();
                kinds.retain(|kind| kind.is_material);
                self.materials.show(ui, &mut desk, &kinds, None);
            }
            Tab::Textures => self.textures.show(ui, &mut desk),
            Tab::Rendering => self.rendering.show(ui, &mut desk),
            Tab::Problems => scrolling(ui, |ui| problems(ui, desk.world.resource())),
        }
    }
}

pub(super) fn scrolling(ui: &mut Ui, contents: impl FnOnce(&mut Ui)) {
    egui::ScrollArea::vertical()
        .auto_shrink(false)
        .show(ui, contents);
}

fn problems(ui: &mut Ui, problems: &Problems) {
    for problem in problems.iter().take(MOST_PROBLEMS) {
        let color = match problem.severity {
            Severity::Error => ui.visuals().error_fg_color,
            Severity::Notice => ui.visuals().warn_fg_color,
        };
        ui.colored_label(color, problem.to_string());
    }
    match problems.iter().count() {
        0 => drop(ui.label("No problems.")),
        count if count > MOST_PROBLEMS => {
            drop(ui.label(format!("…and {} more.", count - MOST_PROBLEMS)))
        }
        _ => {}
    }
}

/// Save, undo, redo and revert for one document, and whatever stands in the way of saving it.
pub(super) fn save_bar(ui: &mut Ui, document: &mut Document) {
    let (unsaved, writable) = (document.is_unsaved(), document.is_writable());
    ui.horizontal(|ui| {
        let mut pressed = |label: &str, enabled: bool, key: Option<Key>| {
            let shortcut = |key| {
                ui.input_mut(|input| {
                    input.consume_shortcut(&KeyboardShortcut::new(Modifiers::COMMAND, key))
                })
            };
            let typed =
                enabled && !ui.ctx().egui_wants_keyboard_input() && key.is_some_and(shortcut);
            ui.add_enabled(enabled, egui::Button::new(label)).clicked() || typed
        };
        if pressed("Save", unsaved && writable, Some(Key::S)) {
            document.save();
        }
        for (label, direction, key) in [
            ("Undo", Direction::Undo, Key::Z),
            ("Redo", Direction::Redo, Key::Y),
        ] {
            if pressed(label, document.history.can_go(direction), Some(key)) {
                document.step(direction);
            }
        }
        if pressed("Revert", unsaved, None) {
            document.revert();
        }
    });
    if unsaved && !writable {
        if cfg!(target_family = "wasm") {
            ui.label("A web page cannot write files. Paste this text into yours:");
            if ui.button("Copy").clicked() {
                ui.ctx().copy_text(document.text.clone());
            }
        } else {
            ui.label("This file cannot be written from here. With your edits it would hold:");
        }
        egui::ScrollArea::vertical()
            .id_salt("text")
            .max_height(120.0)
            .show(ui, |ui| ui.code_editor(&mut document.text.as_str()));
    }
    obstacles(ui, document);
}

pub(super) fn obstacles(ui: &mut Ui, document: &mut Document) {
    if let Some(conflict) = &document.conflict {
        let clash = match &conflict.fields[..] {
            [] => "The file has changed on disk, and that does not go with your edits.".into(),
            fields => format!(
                "You and the file on disk both changed {}.",
                fields.join(", ")
            ),
        };
        ui.colored_label(ui.visuals().warn_fg_color, clash);
        ui.horizontal(|ui| {
            if ui
                .button("Keep mine")
                .on_hover_text(
                    "Saves your value with the file's other changes. Undo brings the file's back.",
                )
                .clicked()
            {
                document.settle(Side::Mine);
                document.save();
            }
            if ui
                .button("Take the file's")
                .on_hover_text("Your other edits stay. Undo brings your value back.")
                .clicked()
            {
                document.settle(Side::Theirs);
            }
        });
    }
    if let Some(error) = &document.error {
        ui.colored_label(ui.visuals().error_fg_color, error);
    }
}
