//! Water beside `bevy_water`, bump beside normal mapping, and emulated beside hardware sampling.

use bevy::{core_pipeline::prepass::DepthPrepass, prelude::*};
use bevy_texel::{cli::Headless, prelude::*};
use bevy_water::material::{StandardWaterMaterial, WaterMaterialPlugin};

use crate::{
    Bench, HD, UHD,
    frames::{studio, time_both_ways, wall},
    terrain::Terrain,
};

/// The sample lake, with two ripple layers and two waves, or `bevy_water`'s default, over a bed.
/// Only `bevy_water` needs a prepass for its depth.
fn water(size: UVec2, ours: bool, configure: fn(&mut App)) -> Headless {
    let mut app = crate::app(size, |app| match ours {
        true => configure(app.add_plugins(TexelPlugins)),
        false => configure(app.add_plugins(WaterMaterialPlugin)),
    });
    let world = app.world_mut();
    studio(world, false);
    let camera = world
        .query_filtered::<Entity, With<Camera>>()
        .single(world)
        .unwrap();
    let above = Transform::from_xyz(0.0, 14.0, 18.0).looking_at(Vec3::ZERO, Vec3::Y);
    world.entity_mut(camera).insert(above);
    let square = Plane3d::new(Vec3::Y, Vec2::splat(64.0)).mesh();
    let sand = StandardMaterial {
        unlit: true,
        ..Color::srgb(0.5, 0.45, 0.3).into()
    };
    let bed = (
        Mesh3d(world.add_asset(square)),
        MeshMaterial3d::<StandardMaterial>(world.add_asset(sand)),
    );
    world.spawn((bed, Transform::from_xyz(0.0, -4.0, 0.0)));
    let surface = Mesh3d(world.add_asset(square.subdivisions(63)));
    if ours {
        let lake = world.load_asset::<WaterMaterial>("materials/lake.water.ron");
        world.spawn((surface, MeshMaterial3d(lake)));
    } else {
        world.entity_mut(camera).insert(DepthPrepass);
        let mut lake = StandardWaterMaterial::default();
        (lake.base.alpha_mode, lake.base.perceptual_roughness) = (AlphaMode::Blend, 0.22);
        lake.extension.coord_scale = Vec2::splat(128.0);
        let lake = world.add_asset::<StandardWaterMaterial>(lake);
        world.spawn((surface, MeshMaterial3d(lake)));
    }
    app
}

/// Gives every water these effects and no others.
fn with_effects(mut app: Headless, effects: fn(&mut WaterMaterial)) -> Headless {
    app.settle().unwrap();
    let mut materials = app.world_mut().resource_mut::<Assets<WaterMaterial>>();
    for (_, water) in materials.iter_mut() {
        (water.mirror, water.refraction, water.foam) = (None, 0.0, None);
        water.waves.iter_mut().for_each(|wave| wave.steepness = 0.0);
        effects(water);
    }
    app
}

fn refraction_and_foam(water: &mut WaterMaterial) {
    (water.refraction, water.foam) = (0.3, Some(default()));
}

fn waters(bench: &mut Bench) {
    let names = |case: &str| ["surface", "gpu"].map(|group| format!("{group}/{case}"));
    let cases: [(_, _, fn(&mut WaterMaterial)); 2] = [
        ("water", 2.0, |_| {}),
        ("water_refraction_foam", 1.5, refraction_and_foam),
    ];
    for (case, target, effects) in cases {
        let sides = |size, configure| {
            [
                with_effects(water(size, true, configure), effects),
                water(size, false, configure),
            ]
        };
        time_both_ways(bench, names(case), Some(target), sides);
        let name = format!("surface/{case}_4k");
        if bench.wants(&name) {
            bench.compare_frames(&name, Some(target), sides(UHD, |_| {}));
        }
    }
    // A mirror may add 35% to the frame.
    time_both_ways(
        bench,
        names("water_mirror"),
        Some(0.741),
        |size, configure| {
            let effects: [fn(&mut WaterMaterial); 2] =
                [|water| water.mirror = Some(default()), |_| {}];
            effects.map(|effects| {
                let app = crate::app(size, |app| {
                    configure(app.add_plugins((TexelPlugins, Terrain::default())))
                });
                with_effects(app, effects)
            })
        },
    );
}

/// The wall of `frame/sun`, with a change to its material.
fn changed_wall(size: UVec2, change: impl Fn(&mut BlinnPhongMaterial, &AssetServer)) -> Headless {
    let mut app = crate::app(size, |app| {
        wall(app.add_plugins(TexelPlugins), Shading::Phong, false, 0)
    });
    app.frame().unwrap();
    let server = app.world().resource::<AssetServer>().clone();
    let mut materials = app.world_mut().resource_mut::<Assets<BlinnPhongMaterial>>();
    materials
        .iter_mut()
        .for_each(|(_, material)| change(material, &server));
    app
}

/// Each emulated mode, the nearest hardware one, and the tiles that show the difference.
fn modes() -> [(&'static str, SamplerPreset, SamplerPreset, f32); 6] {
    let plain = SamplerPreset::TRILINEAR;
    let border = |border| SamplerPreset {
        border: Some(border),
        ..plain.with_address(Address::ClampToBorder)
    };
    [
        (
            "lod_bias",
            SamplerPreset {
                lod_bias: Some(0.25),
                ..plain
            },
            plain,
            4.0,
        ),
        (
            "unnormalized",
            SamplerPreset {
                unnormalized: Some(true),
                ..plain
            },
            plain,
            4.0,
        ),
        (
            "mirror_once",
            plain.with_address(Address::MirrorOnce),
            plain.with_address(Address::MirrorRepeat),
            4.0,
        ),
        (
            "border",
            border(Border::Custom(Color::srgb(0.9, 0.9, 0.9))),
            border(Border::OpaqueWhite),
            1.2,
        ),
        ("sharp", SamplerPreset::PIXEL_ART, plain, 0.25),
        ("cubic", SamplerPreset::BICUBIC, plain, 0.25),
    ]
}

pub fn run(bench: &mut Bench) {
    waters(bench);
    for (size, suffix) in [(HD, ""), (UHD, "_4k")] {
        let name = format!("surface/bump{suffix}");
        if bench.wants(&name) {
            let bumps = changed_wall(size, |material, server| {
                material.normal_map = None;
                material.bump_map = Some(server.load("textures/rock_height.png").into());
            });
            let normals = changed_wall(size, |_, _| {});
            bench.compare_frames(&name, None, [bumps, normals]);
        }
        for (mode, emulated, hardware, tiles) in modes() {
            let name = format!("surface/{mode}{suffix}");
            if !bench.wants(&name) {
                continue;
            }
            let sides = [emulated, hardware].map(|preset| {
                changed_wall(size, |material, _| {
                    const TEXELS: f32 = 256.0;
                    let unit = if preset.unnormalized.is_some() {
                        TEXELS
                    } else {
                        1.0
                    };
                    (material.normal_map, material.uv.scale) = (None, Vec2::splat(tiles * unit));
                    material.diffuse_map.as_mut().unwrap().sampler = Some(preset.into());
                })
            });
            bench.compare_frames(&name, None, sides);
        }
    }
}
