//! The worst frame of an MSAA switch, and the editor's cost in a frame.

use bevy::{prelude::*, render::RenderPlugin};
use bevy_egui::{EguiContext, PrimaryEguiContext, egui, input::EguiInputEvent};
use bevy_texel::{cli::Headless, prelude::*};

use crate::{Bench, timed};

/// The baseline sets `Msaa` without the plugins, and skips the mesh until its pipeline is ready.
fn switch(bench: &mut Bench) {
    let worst_frame = |with_texel: bool| {
        let mut app = App::new();
        app.add_plugins(
            Headless::plugins()
                .set(RenderPlugin::default())
                .disable::<bevy::log::LogPlugin>(),
        );
        if with_texel {
            app.add_plugins(TexelPlugins);
        }
        let mut app = Headless::new(app, UVec2::splat(64)).unwrap();
        let world = app.world_mut();
        let camera = world
            .spawn((
                Camera3d::default(),
                Msaa::Off,
                Transform::from_xyz(0.0, 0.0, 3.0),
            ))
            .id();
        let cube = (
            Mesh3d(world.add_asset(Cuboid::default())),
            MeshMaterial3d::<StandardMaterial>(world.add_asset(Color::WHITE)),
        );
        world.spawn(cube);
        app.settle().unwrap();
        app.world_mut().entity_mut(camera).insert(Msaa::Sample4);
        let worst = (0..10)
            .map(|_| timed(|| app.frame().unwrap()))
            .max()
            .unwrap();
        app.settle().unwrap();
        worst
    };
    bench.compare(
        "live/msaa_switch",
        None,
        || worst_frame(true),
        || worst_frame(false),
    );
}

/// The Textures tab over 5,000 images, beside the same tab over 10.
fn editor(bench: &mut Bench) {
    let [mut many, mut few] = [5000, 10].map(|count| {
        let folder = tempfile::tempdir().unwrap();
        let mut app = bench.app_in(folder.path(), UVec2::new(420, 720), |app| {
            app.add_plugins((TexelPlugins, TexelEditorPlugin))
                .insert_resource(TexelEditor {
                    visible: true,
                    ..default()
                });
        });
        let images = (0..count).map(|n| {
            image::RgbImage::new(4, 4)
                .save(folder.path().join(format!("{n}.png")))
                .unwrap();
            app.world().load_asset::<Image>(format!("{n}.png"))
        });
        let images: Vec<_> = images.collect();
        let context = app
            .world_mut()
            .spawn((
                Camera2d,
                Msaa::Off,
                EguiContext::default(),
                PrimaryEguiContext,
            ))
            .id();
        while !images
            .iter()
            .all(|image| app.world().resource::<Assets<Image>>().contains(image))
        {
            app.frame().unwrap();
        }
        app.settle().unwrap();
        let textures_tab = egui::pos2(100.0, 56.0);
        let button = |pressed| egui::Event::PointerButton {
            pos: textures_tab,
            pressed,
            button: egui::PointerButton::Primary,
            modifiers: default(),
        };
        for event in [
            egui::Event::PointerMoved(textures_tab),
            button(true),
            button(false),
        ] {
            app.world_mut()
                .write_message(EguiInputEvent { context, event });
            app.frame().unwrap();
        }
        app.settle().unwrap();
        app.picture()
            .save(&crate::target_folder().join(format!("editor-{count}.png")))
            .unwrap();
        (app, images)
    });
    bench.compare(
        "live/editor_5000",
        None,
        || timed(|| many.0.frame().unwrap()),
        || timed(|| few.0.frame().unwrap()),
    );
}

pub fn run(bench: &mut Bench) {
    if bench.wants("live/editor_5000") {
        editor(bench);
    }
    if bench.wants("live/msaa_switch") {
        switch(bench);
    }
}
