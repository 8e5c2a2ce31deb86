//! A frame with the editor's Textures tab open, beside one with the editor hidden.

use bevy::prelude::*;
use bevy_egui::{EguiContext, PrimaryEguiContext, egui, input::EguiInputEvent};
use bevy_texel::{cli::Headless, prelude::*};

use crate::{Bench, textures::tiny_files};

fn editor(count: usize, visible: bool) -> (Headless, Vec<Handle<Image>>) {
    let folder = tempfile::tempdir().unwrap();
    let mut app = crate::app_in(folder.path(), UVec2::new(420, 720), |app| {
        app.add_plugins((TexelPlugins, TexelEditorPlugin))
            .insert_resource(TexelEditor {
                visible,
                ..default()
            });
    });
    let images = tiny_files(&mut app, folder.path(), count);
    let camera = (
        Camera2d,
        Msaa::Off,
        EguiContext::default(),
        PrimaryEguiContext,
    );
    let context = app.world_mut().spawn(camera).id();
    app.settle().unwrap();
    let textures_tab = egui::pos2(100.0, 56.0);
    let button = |pressed| egui::Event::PointerButton {
        pos: textures_tab,
        pressed,
        button: egui::PointerButton::Primary,
        modifiers: default(),
    };
    let click = [
        egui::Event::PointerMoved(textures_tab),
        button(true),
        button(false),
    ];
    for event in click.into_iter().filter(|_| visible) {
        app.world_mut()
            .write_message(EguiInputEvent { context, event });
        app.frame().unwrap();
    }
    (app, images)
}

pub fn run(bench: &mut Bench) {
    for count in [10, 5000] {
        let name = format!("editor/{count}");
        if bench.wants(&name) {
            let [open, hidden] = [true, false].map(|visible| editor(count, visible));
            bench.compare_frames(&name, None, [open.0, hidden.0]);
        }
    }
}
