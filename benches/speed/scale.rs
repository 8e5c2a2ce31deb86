//! One small change in a large game, whose cost must not grow with the game.

use std::time::Duration;

use bevy::prelude::*;
use bevy_texel::{cli::Headless, prelude::*};

use crate::{
    Bench,
    textures::{small_app, tiny_files},
    timed,
};

/// The frame in which a change is made, and the next.
fn two_frames(app: &mut Headless, change: impl FnOnce(&mut World)) -> Duration {
    let time = timed(|| {
        change(app.world_mut());
        (0..2).for_each(|_| app.frame().unwrap());
    });
    time / 2
}

#[derive(Clone, Copy)]
enum Change {
    AddMaterial,
    /// One stroke, after which the image rests.
    PaintOnce,
    PaintAlways,
}

/// So many materials on one PNG, with the plugins or without.
fn among_materials(count: usize, change: Change, ours: bool) -> impl FnMut() -> Duration {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.png");
    image::RgbImage::new(256, 256).save(file).unwrap();
    let mut app = small_app(folder.path(), ours);
    let image = app.world().load_asset::<Image>("a.png");
    let world = app.world_mut();
    let mut materials: Vec<Handle<StandardMaterial>> =
        (0..count).map(|_| world.add_asset(image.clone())).collect();
    let quad = Mesh3d(world.add_asset(Rectangle::default()));
    world.spawn((quad, MeshMaterial3d(materials[0].clone())));
    app.settle().unwrap();
    let paint = move |world: &mut World, image: &Handle<Image>| {
        let mut images = world.resource_mut::<Assets<Image>>();
        images.get_mut(image).unwrap().data.as_mut().unwrap()[0] ^= 255;
    };
    move || match change {
        Change::AddMaterial => {
            let time = two_frames(&mut app, |world| {
                materials.push(world.add_asset(image.clone()))
            });
            materials.pop();
            app.settle().unwrap();
            time
        }
        Change::PaintOnce => {
            (0..20).for_each(|_| app.frame().unwrap());
            two_frames(&mut app, |world| paint(world, &image))
        }
        Change::PaintAlways => timed(|| {
            paint(app.world_mut(), &image);
            app.frame().unwrap();
        }),
    }
}

/// Edits one of so many `**` rules over so many files, beside the same app left alone. The rule
/// covers the same five files at every size.
fn among_rules(bench: &mut Bench, name: &str, rules: usize, files: usize, edits_path: bool) {
    let folder = tempfile::tempdir().unwrap();
    let mut app = small_app(folder.path(), true);
    let rule = |n| TextureRule {
        path: format!("**/{n}/**"),
        sampler: Some(SamplerPreset::NEAREST.into()),
        ..default()
    };
    let rules = (0..rules).map(rule).collect();
    let rules = app
        .world_mut()
        .add_asset::<TextureRules>(TextureRules { rules, ..default() });
    app.insert_resource(ActiveTextureRules(rules.clone()));
    let _images = tiny_files(&mut app, folder.path(), files);
    app.settle().unwrap();
    let mut flipped = false;
    bench.compare_with(name, None, [], |edits| {
        flipped ^= edits;
        let edit = |world: &mut World| {
            let mut assets = world.resource_mut::<Assets<TextureRules>>();
            let rule = &mut assets.get_mut(&rules).unwrap().into_inner().rules[7];
            let preset = [SamplerPreset::NEAREST, SamplerPreset::BILINEAR][usize::from(flipped)];
            rule.sampler = Some(preset.into());
            let ending = ["png", "{png,jpg}"][usize::from(flipped && edits_path)];
            rule.path = format!("**/{{7,207,407,607,807}}.{ending}");
        };
        let time = timed(|| {
            if edits {
                edit(app.world_mut());
            }
            app.frame().unwrap();
        });
        app.frame().unwrap();
        (time, [])
    });
}

pub fn run(bench: &mut Bench) {
    for count in [1000, 10_000] {
        for (name, change) in [
            ("add_material", Change::AddMaterial),
            ("paint_once", Change::PaintOnce),
            ("paint_always", Change::PaintAlways),
        ] {
            let name = format!("scale/{name}/{count}");
            if bench.wants(&name) {
                let [ours, plain] = [true, false].map(|ours| among_materials(count, change, ours));
                bench.compare(&name, None, ours, plain);
            }
        }
    }
    for (rules, files) in [(400, 1000), (400, 10_000), (4000, 2000)] {
        for (name, edits_path) in [("preset", false), ("path", true)] {
            let name = format!("scale/{name}/{rules}x{files}");
            if bench.wants(&name) {
                among_rules(bench, &name, rules, files, edits_path);
            }
        }
    }
}
