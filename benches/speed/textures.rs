//! Sampler swaps beside editing each `Image`, and idle frames beside an app without the plugins.

use std::{path::Path, time::Duration};

use bevy::{
    ecs::system::RunSystemOnce, image::ImageSampler, prelude::*,
    render::render_resource::TextureFormat,
};
use bevy_texel::{cli::Headless, prelude::*};

use crate::{Bench, mips::picture, timed};

type Textured = Vec<(Handle<Image>, Handle<StandardMaterial>)>;

/// A small frame, so that the time is the textures' and not the rasteriser's.
pub fn small_app(folder: &Path, with_texel: bool) -> Headless {
    let mut app = crate::app_in(folder, UVec2::splat(32), |app| {
        if with_texel {
            app.add_plugins(TexelPlugins);
        }
    });
    app.world_mut().spawn((
        Camera3d::default(),
        Msaa::Off,
        Transform::from_xyz(0.0, 0.0, 6.0),
    ));
    app
}

fn sixteen_quads(app: &mut Headless, side: u32) -> Textured {
    let image = picture(side, TextureFormat::Rgba8UnormSrgb, false);
    let world = app.world_mut();
    let mesh = world.add_asset(Mesh::from(Rectangle::default()));
    let quads = (0..16).map(|n| {
        let image = world.add_asset(image.clone());
        let material = world.add_asset(StandardMaterial {
            unlit: true,
            ..image.clone().into()
        });
        let place = Transform::from_xyz((n % 4) as f32 - 1.5, (n / 4) as f32 - 1.5, 0.0);
        world.spawn((
            Mesh3d(mesh.clone()),
            MeshMaterial3d(material.clone()),
            place,
        ));
        (image, material)
    });
    let quads = quads.collect();
    app.settle().unwrap();
    quads
}

/// The two whole frames in which a change shows.
fn swap_time(app: &mut Headless, change: impl FnOnce(&mut World)) -> Duration {
    let two_frames = |app: &mut Headless| (0..2).for_each(|_| app.frame().unwrap());
    two_frames(app);
    timed(|| {
        change(app.world_mut());
        two_frames(app);
    })
}

fn swap(bench: &mut Bench, name: &str, side: u32, target: Option<f64>) {
    let [mut ours, mut plain] = [true, false].map(|ours| small_app(crate::ASSETS.as_ref(), ours));
    let (our_quads, plain_quads) = (
        sixteen_quads(&mut ours, side),
        sixteen_quads(&mut plain, side),
    );
    let ids: Vec<_> = our_quads.iter().map(|quad| quad.0.id()).collect();
    let mut presets = [SamplerPreset::NEAREST, SamplerPreset::BILINEAR]
        .into_iter()
        .cycle();
    let mut samplers = [ImageSampler::nearest(), ImageSampler::linear()]
        .into_iter()
        .cycle();
    let assign = || {
        let (ids, preset) = (ids.clone(), presets.next().unwrap());
        let system =
            move |mut samplers: Samplers| ids.iter().for_each(|id| samplers.assign(*id, preset));
        swap_time(&mut ours, |world| world.run_system_once(system).unwrap())
    };
    let edit = || {
        let sampler = samplers.next().unwrap();
        swap_time(&mut plain, |world| {
            for (image, material) in &plain_quads {
                world
                    .resource_mut::<Assets<Image>>()
                    .get_mut(image)
                    .unwrap()
                    .sampler = sampler.clone();
                world
                    .resource_mut::<Assets<StandardMaterial>>()
                    .get_mut(material)
                    .unwrap()
                    .into_inner();
            }
        })
    };
    bench.compare(name, target, assign, edit);
}

/// Writes this many small pictures into 200 folders, and loads them in batches. Loaded at once, they
/// leave a random number of holes in wgpu's memory, which it then searches in every frame.
pub fn tiny_files(app: &mut Headless, folder: &Path, count: usize) -> Vec<Handle<Image>> {
    let mut images = Vec::new();
    for n in 0..count {
        let file = format!("{}/{n}.png", n % 200);
        let path = folder.join(&file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        image::RgbImage::new(4, 4).save(path).unwrap();
        images.push(app.world().load_asset(file));
        let batch = &images[n - n % 50..];
        let arrived = |app: &Headless| {
            batch
                .iter()
                .all(|image| app.world().resource::<Assets<Image>>().contains(image))
        };
        while (batch.len() == 50 || n + 1 == count) && !arrived(app) {
            app.frame().unwrap();
        }
    }
    images
}

fn idle_app(folder: &Path, count: usize, ours: bool) -> (Headless, Vec<Handle<Image>>) {
    let mut app = small_app(folder, ours);
    if ours {
        let rule = |n| TextureRule {
            path: format!("{n}/**"),
            sampler: Some(SamplerPreset::NEAREST.into()),
            ..default()
        };
        let rules = (0..200).map(rule).collect();
        let rules = app
            .world_mut()
            .add_asset(TextureRules { rules, ..default() });
        app.insert_resource(ActiveTextureRules(rules));
    }
    let images = tiny_files(&mut app, folder, count);
    sixteen_quads(&mut app, 4);
    (app, images)
}

/// Each side is the mean over several apps, since two alike differ by a few percent.
fn idle(bench: &mut Bench, name: &str, count: usize, target: Option<f64>) {
    const APPS: u32 = 4;
    let folder = tempfile::tempdir().unwrap();
    let [ours, plain] = [true, false].map(|ours| {
        let mut apps: Vec<_> = (0..APPS)
            .map(|_| idle_app(folder.path(), count, ours))
            .collect();
        move || timed(|| apps.iter_mut().for_each(|app| app.0.frame().unwrap())) / APPS
    });
    bench.compare(name, target, ours, plain);
}

pub fn run(bench: &mut Bench) {
    for (name, side, target) in [
        ("swap/sampler", 2048, Some(2.0)),
        ("swap/sampler_256", 256, None),
    ] {
        if bench.wants(name) {
            swap(bench, name, side, target);
        }
    }
    for (count, target) in [(10, None), (10_000, Some(0.97))] {
        let name = format!("idle/{count}");
        if bench.wants(&name) {
            idle(bench, &name, count, target);
        }
    }
}
