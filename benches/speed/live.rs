//! From a saved file to the pixel, and the worst frame of a switch.

use std::{path::Path, time::Duration};

use bevy::{
    prelude::*,
    render::{RenderPlugin, render_resource::PipelineCache},
};
use bevy_texel::{cli::Headless, prelude::*};

use crate::{Bench, SMALL, frames::studio, loading::mixed_scene, plugins_in, timed};

/// How long Bevy's watcher lets a saved file rest.
const WATCHER_DELAY: Duration = Duration::from_millis(300);

fn save_picture(folder: &Path, flipped: bool) {
    let texel = |x, _| image::Luma([255 * u8::from((x == 0) == flipped)]);
    let picture = image::DynamicImage::from(image::GrayImage::from_fn(2, 1, texel));
    picture.to_rgb8().save(folder.join("a.png")).unwrap();
}

fn save_preset(folder: &Path, nearest: bool) {
    let filter = if nearest { "Nearest" } else { "Linear" };
    std::fs::write(folder.join("a.sampler.ron"), format!("(filter: {filter})")).unwrap();
}

/// Saves a preset that this many material files extend, or else the picture of as many
/// `StandardMaterial`s in plain Bevy. The time is what passes beyond the watcher's delay.
fn saver(materials: usize, ours: bool) -> impl FnMut() -> Duration {
    let folder = tempfile::tempdir().unwrap();
    save_picture(folder.path(), false);
    save_preset(folder.path(), false);
    let text =
        r#"(unlit: true, diffuse_map: (image: "a.png", sampler: (extends: "a.sampler.ron")))"#;
    let names = (0..materials).map(|n| format!("{n}.blinn_phong.ron"));
    names
        .clone()
        .for_each(|name| std::fs::write(folder.path().join(name), text).unwrap());
    let mut app = App::new();
    app.add_plugins(plugins_in(folder.path(), true));
    if ours {
        app.add_plugins(TexelPlugins);
    }
    let mut app = Headless::new(app, SMALL).unwrap();
    let world = app.world_mut();
    studio(world, false);
    // Side by side in one row, so that each material has its own pixels when they are few.
    let quad = Mesh3d(world.add_asset(Rectangle::new(6.0 / materials as f32, 6.0)));
    let mut standards = Vec::new();
    for (n, name) in names.enumerate() {
        let place = Transform::from_xyz((n as f32 + 0.3) * 6.0 / materials as f32 - 3.0, 0.0, 0.0);
        if ours {
            let material = world.load_asset::<BlinnPhongMaterial>(name);
            world.spawn((quad.clone(), place, MeshMaterial3d(material)));
        } else {
            let material = StandardMaterial {
                unlit: true,
                ..world.load_asset::<Image>("a.png").into()
            };
            standards.push(world.add_asset::<StandardMaterial>(material));
            world.spawn((quad.clone(), place, MeshMaterial3d(standards[n].clone())));
        }
    }
    let mut other = false;
    move || {
        app.settle().unwrap();
        let before = app.picture();
        other = !other;
        let waited = timed(|| {
            [save_picture, save_preset][usize::from(ours)](folder.path(), other);
            while app.picture() == before {
                app.frame().unwrap();
            }
            while ours && app.world().resource::<Readiness>().pending().files > 0 {
                app.frame().unwrap();
            }
        });
        waited.saturating_sub(WATCHER_DELAY)
    }
}

/// A scene without MSAA, whose pipelines compile on the task pool.
fn before_switch(materials: usize, ours: bool) -> Headless {
    let mut app = App::new();
    app.add_plugins(plugins_in(crate::ASSETS.as_ref(), false).set(RenderPlugin::default()));
    if ours {
        app.add_plugins(TexelPlugins);
    }
    let mut app = Headless::new(app, SMALL).unwrap();
    mixed_scene(app.world_mut(), materials, ours);
    app.settle().unwrap();
    app
}

/// Asks for 4x MSAA. With `tier`, anisotropy, the shadow filter and the shadow map change too.
fn ask_for_switch(world: &mut World, tier: bool, ours: bool) {
    let mut cameras = world.query_filtered::<Entity, (With<Camera>, Without<HelperCamera>)>();
    let camera = cameras.single(world).unwrap();
    match (ours, tier) {
        (true, true) => world.insert_resource(Quality {
            tier: "medium".into(),
            overrides: bevy_texel::QualityOverrides {
                msaa: Some(4),
                ..default()
            },
        }),
        (true, false) => world.insert_resource(MsaaRequest(Msaa::Sample4)),
        (false, _) => _ = world.entity_mut(camera).insert(Msaa::Sample4),
    }
    if tier && !ours {
        world.insert_resource(bevy::light::DirectionalLightShadowMap { size: 1024 });
    }
}

/// The time of each frame until a switch is whole. Plain Bevy leaves meshes out of all but the last.
fn switch_frames(app: &mut Headless, ours: bool) -> Vec<Duration> {
    let is_whole = |app: &Headless| match ours {
        true => app.world().resource::<Readiness>().is_ready(),
        false => {
            let cache = app.render_world().resource::<PipelineCache>();
            cache.waiting_pipelines().next().is_none()
        }
    };
    let mut frames = Vec::new();
    while frames.is_empty() || !is_whole(app) {
        frames.push(timed(|| app.frame().unwrap()));
    }
    frames
}

fn first_switch(materials: usize, tier: bool, ours: bool) -> (Duration, [f64; 1]) {
    let mut app = before_switch(materials, ours);
    ask_for_switch(app.world_mut(), tier, ours);
    let frames = switch_frames(&mut app, ours);
    let all: Duration = frames.iter().sum();
    (
        frames.into_iter().max().unwrap(),
        [all.as_secs_f64() * 1000.0],
    )
}

/// The longest frame of a switch between two tiers that `Readiness` has warmed, or else the longest
/// of as many ordinary frames in the costlier tier.
fn warmed_switch(materials: usize) -> impl FnMut(bool) -> (Duration, [f64; 1]) {
    let mut app = before_switch(materials, true);
    app.world_mut().resource_mut::<Readiness>().warm_tiers();
    let mut count = 0;
    move |is_switch| {
        let frames = if is_switch {
            app.insert_resource(Quality::new("low"));
            app.settle().unwrap();
            app.insert_resource(Quality::new("high"));
            switch_frames(&mut app, true)
        } else {
            (0..count).map(|_| timed(|| app.frame().unwrap())).collect()
        };
        count = frames.len();
        (frames.into_iter().max().unwrap(), [count as f64])
    }
}

pub fn run(bench: &mut Bench) {
    for materials in [1, 100, 1000] {
        let name = format!("live/save_{materials}");
        if bench.wants(&name) {
            bench.compare(&name, None, saver(materials, true), saver(materials, false));
        }
    }
    for (kind, materials) in [("msaa", 1), ("msaa", 100), ("tier", 1), ("tier", 100)] {
        let name = format!("live/{kind}_switch_{materials}");
        if bench.wants(&name) {
            let side = |ours| first_switch(materials, kind == "tier", ours);
            bench.compare_with(&name, Some(0.33), ["until it is whole, ms"], side);
        }
    }
    for materials in [1, 100, 2000] {
        let name = format!("live/warmed_switch_{materials}");
        if bench.wants(&name) {
            bench.compare_with(&name, Some(0.67), ["frames"], warmed_switch(materials));
        }
    }
}
