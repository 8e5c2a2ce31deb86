//! The editor's window: its tabs, the save bar and the list of problems.

use bevy::prelude::*;
use bevy_egui::{
    EguiContext, PrimaryEguiContext,
    egui::{self, Key, KeyboardShortcut, Modifiers, Ui},
};

use super::{
    TexelEditor,
    catalog::Catalog,
    document::{Document, Documents},
    files_tab::FilesTab,
    preview::Preview,
    rendering_tab::RenderingTab,
    textures_tab::TexturesTab,
};
use crate::{Problems, Severity, file::kinds::FileKind};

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
    pub closing: bool,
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
            if state.closing {
                egui::Modal::new("texel_closing".into()).show(&context, |ui| {
                    state.closing = ask_to_close(ui, world, &mut documents)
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
        ui.separator();
        let mut desk = Desk {
            world,
            documents,
            catalog: &mut self.catalog,
        };
        match self.tab {
            Tab::Presets => {
                self.presets
                    .show(ui, &mut desk, &[FileKind::Preset], Some(&mut self.preview))
            }
            Tab::Materials => self.materials.show(
                ui,
                &mut desk,
                &[FileKind::BlinnPhong, FileKind::Water],
                None,
            ),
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
        if pressed("Undo", !document.undo.is_empty(), Some(Key::Z)) {
            document.step(true);
        }
        if pressed("Redo", !document.redo.is_empty(), Some(Key::Y)) {
            document.step(false);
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

fn obstacles(ui: &mut Ui, document: &mut Document) {
    if document.conflict.is_some() {
        ui.colored_label(
            ui.visuals().warn_fg_color,
            "The file has changed on disk since you edited it.",
        );
        ui.horizontal(|ui| {
            if ui
                .button("Keep mine")
                .on_hover_text("Save your version over the file.")
                .clicked()
            {
                document.keep_mine();
                document.save();
            }
            if ui
                .button("Take the file's")
                .on_hover_text("Undo brings yours back.")
                .clicked()
            {
                document.revert();
            }
        });
    }
    if let Some(error) = &document.error {
        ui.colored_label(ui.visuals().error_fg_color, error);
    }
}

/// Returns whether the question still stands.
fn ask_to_close(ui: &mut Ui, world: &mut World, documents: &mut Documents) -> bool {
    ui.heading("Save your edits?");
    for document in documents.unsaved() {
        ui.label(document.path.to_string());
        ui.push_id(document.path.to_string(), |ui| obstacles(ui, document));
    }
    let buttons = ui.horizontal(|ui| {
        ["Save and close", "Close without saving", "Cancel"].map(|label| ui.button(label).clicked())
    });
    let [save, discard, cancel] = buttons.inner;
    if save {
        documents.save_all();
    }
    if discard || documents.unsaved().next().is_none() {
        world.write_message(AppExit::Success);
    }
    !cancel
}
