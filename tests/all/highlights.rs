//! Highlights keep their brightness with distance, and hold still while the camera moves.

use std::f32::consts::TAU;

use bevy::render::render_resource::TextureFormat;
use bevy_texel::NormalPacking;

use crate::{harness::*, supersampled::*, surfaces::stored};

const SIDE: u32 = 256;

/// Noise from -1 to 1 that is the same at each call.
fn noise(x: u32, y: u32, seed: u64) -> f32 {
    let mut random = fastrand::Rng::with_seed(u64::from(x * SIDE + y) * 7919 + seed);
    random.f32() + random.f32() - 1.0
}

fn rough(x: u32, y: u32) -> [u8; 4] {
    stored(Vec3::new(0.45 * noise(x, y, 1), 0.45 * noise(x, y, 2), 1.0))
}

fn with_mips(
    stage: &mut Stage,
    format: TextureFormat,
    texel: fn(u32, u32) -> Vec<u8>,
) -> Handle<Image> {
    let image = stage.add(image_of(SIDE, SIDE, format, texel));
    let id = image.id();
    stage.samplers(move |samplers| samplers.set_mipmaps(id, MipmapOptions::GENERATE));
    image
}

fn glossy() -> BlinnPhongMaterial {
    BlinnPhongMaterial {
        diffuse: Color::BLACK,
        specular: Color::WHITE,
        shininess: 512.0,
        ..default()
    }
}

/// Compares a surface that faces both the sun and the camera, from near and far.
fn keeps_its_brightness<M: Material>(
    what: &str,
    material: impl Fn(&mut Stage) -> M,
    tile: fn(&mut M, f32),
) {
    let mut pair = Pair::new(1, 1, 1.0, |stage| {
        stage.sun(Vec3::Z, 0.015);
        let material = material(stage);
        let material = stage.add(material);
        stage.mesh(Rectangle::new(1.0, 1.0), material, default());
        straight_on(stage, 1.0)
    });
    for texels in [0.7, 2.1, 4.3, 9.1] {
        let scale = texels * (CELL as f32) / SIDE as f32;
        pair.change(|stage| edit_all(stage, |material| tile(material, scale)));
        let [drawn, right] = pair.reds().map(|reds| mean(&reds));
        assert!(
            right > 0.02 && (drawn / right - 1.0).abs() < 0.3,
            "{what}, {texels} texels a pixel: {drawn} for {right}"
        );
    }
    pair.small.assert_no_problems();
}

#[test]
fn a_rough_normal_map_is_as_bright_far_away_in_any_packing() {
    let tile = |material: &mut BlinnPhongMaterial, scale| material.uv = tiled(scale);
    let files: [(_, fn(_, _) -> _); 3] = [
        (NormalPacking::Rgb, rough),
        (NormalPacking::NoBlue, |x, y| {
            [rough(x, y)[0], rough(x, y)[1], 0, 255]
        }),
        (NormalPacking::Dxt5nm, |x, y| {
            [255, rough(x, y)[1], 0, rough(x, y)[0]]
        }),
    ];
    for (packing, texel) in files {
        let material = |stage: &mut Stage| {
            stage.png("rough.png", SIDE, SIDE, texel);
            let map = NormalMap {
                packing,
                ..stage.load("rough.png").into()
            };
            BlinnPhongMaterial {
                normal_map: Some(map),
                ..glossy()
            }
        };
        keeps_its_brightness(&format!("{packing:?}"), material, tile);
    }
    let made: [(_, _, fn(_, _) -> _); 3] = [
        ("linear", TextureFormat::Rgba8Unorm, |x, y| {
            rough(x, y).into()
        }),
        ("two channels", TextureFormat::Rg8Unorm, |x, y| {
            rough(x, y)[..2].into()
        }),
        ("heights in alpha", TextureFormat::Rgba8Unorm, |x, y| {
            [&rough(x, y)[..3], &[x as u8]].concat()
        }),
    ];
    for (what, format, texel) in made {
        let material = |stage: &mut Stage| BlinnPhongMaterial {
            normal_map: Some(with_mips(stage, format, texel).into()),
            ..glossy()
        };
        keeps_its_brightness(what, material, tile);
    }
}

#[test]
fn so_is_a_rough_bump_map() {
    let material = |stage: &mut Stage| {
        stage.png("bumps.png", SIDE, SIDE, |x, y| {
            grey((128.0 + 60.0 * noise(x, y, 3)) as u8)
        });
        BlinnPhongMaterial {
            bump_map: Some(stage.load("bumps.png").into()),
            ..glossy()
        }
    };
    keeps_its_brightness("bumps", material, |material, scale| {
        material.uv = tiled(scale);
        // The same slopes at any tiling.
        material.bump_map.as_mut().unwrap().depth = 2.0 / (SIDE as f32 * scale);
    });
}

#[test]
fn so_are_ripples() {
    let material = |stage: &mut Stage| {
        stage.png("rough.png", SIDE, SIDE, rough);
        WaterMaterial {
            shallow: Some(Color::BLACK),
            deep: Some(Color::BLACK),
            specular: Color::WHITE,
            fresnel: 0.0,
            ripples: vec![stage.load("rough.png").into()],
            ..default()
        }
    };
    keeps_its_brightness("ripples", material, |water, scale| {
        water.ripples[0].uv = tiled(scale)
    });
}

#[test]
fn a_small_ball_keeps_its_glint_wherever_it_is() {
    let mut pair = Pair::new(1, 1, 4.0, |stage| {
        stage.sun(Vec3::new(0.3, 0.2, 1.0), 0.05);
        let material = stage.add(glossy());
        stage.mesh(Sphere::new(5.0).mesh().uv(48, 24), material, default());
        straight_on(stage, CELL as f32)
    });
    for step in 0..5 {
        pair.change(|stage| move_camera(stage, Vec3::new(0.2, 0.13, 0.0)));
        let [drawn, right] = pair.reds().map(|reds| mean(&reds));
        assert!(
            (drawn / right - 1.0).abs() < 0.3,
            "step {step}: {drawn} for {right}"
        );
    }
}

fn move_camera(stage: &mut Stage, by: Vec3) {
    let world = stage.world_mut();
    let mut cameras = world.query_filtered::<&mut Transform, With<Camera>>();
    cameras.single_mut(world).unwrap().translation += by;
}

/// A glossy floor of cobbles with fine grain, and small balls, against a low sun.
fn shiny_scene(stage: &mut Stage, is_ours: bool, msaa: Msaa, tiles: f32) -> Entity {
    stage.png("floor.png", SIDE, SIDE, |x, y| {
        let cobbles = (UVec2::new(x, y).as_vec2() * TAU * 8.0 / SIDE as f32).map(f32::sin) * 0.2;
        stored(
            (cobbles + 0.2 * Vec2::new(noise(x / 2, y / 2, 1), noise(x / 2, y / 2, 2))).extend(1.0),
        )
    });
    let rules = stage.file("game.textures.ron", r#"(rules: [(sampler: "repeat")])"#);
    stage.insert_resource(ActiveTextureRules(rules));
    let ball = StandardMaterial {
        base_color: Color::srgb(0.3, 0.3, 0.3),
        perceptual_roughness: 0.25,
        ..default()
    };
    let floor = StandardMaterial {
        normal_map_texture: Some(stage.load("floor.png")),
        uv_transform: bevy::math::Affine2::from_scale(Vec2::splat(tiles)),
        ..ball.clone()
    };
    let [ball, floor] = [ball, floor].map(|material| stage.add(material));
    let plane = Plane3d::new(Vec3::Y, Vec2::splat(30.0)).mesh().build();
    stage.mesh(plane.with_generated_tangents().unwrap(), floor, default());
    for n in 0..15 {
        let place = Transform::from_xyz((n % 5 - 2) as f32 * 0.9, 0.25, (n / 5) as f32 * -1.7);
        stage.mesh(Sphere::new(0.25).mesh().uv(24, 12), ball.clone(), place);
    }
    if is_ours {
        stage.init_resource::<ConvertAllToBlinnPhong>();
    }
    stage.sun(Vec3::new(0.1, 0.6, -1.0), 1.0);
    let eye = Transform::from_xyz(0.0, 2.5, 4.0).looking_at(Vec3::ZERO, Vec3::Y);
    let camera = stage.camera_at(eye, default());
    stage.entity(camera).insert(msaa).id()
}

/// The mean change of a pixel from frame to frame that the reference does not have, in steps of 255.
fn flicker(is_ours: bool, msaa: Msaa, tiles: f32) -> f32 {
    let mut pair = Pair::new(4, 3, 16.0, |stage| shiny_scene(stage, is_ours, msaa, tiles));
    let errors: Vec<Vec<_>> = (0..6)
        .map(|_| {
            pair.change(|stage| move_camera(stage, Vec3::new(0.003, 0.0, -0.005)));
            let [drawn, right] = pair.reds();
            let shown = |light: &f32| f32::from(encode(*light));
            (drawn.iter().zip(&right))
                .map(|(drawn, right)| shown(drawn) - shown(right))
                .collect()
        })
        .collect();
    let changes = errors
        .windows(2)
        .flat_map(|two| two[0].iter().zip(&two[1]).map(|(a, b)| (a - b).abs()));
    mean(&changes.collect::<Vec<_>>())
}

#[test]
fn a_slow_camera_move_flickers_half_as_much_as_in_standard_material() {
    // Large cobbles have real glints, which move in the reference too and which no filter can follow.
    for (msaa, tiles, most) in [
        (Msaa::Off, 40.0, 0.5),
        (Msaa::Sample4, 40.0, 0.5),
        (Msaa::Sample4, 10.0, 0.7),
    ] {
        let [ours, standard] = [true, false].map(|is_ours| flicker(is_ours, msaa, tiles));
        println!("{tiles} tiles, {msaa:?}: {ours:.2} against {standard:.2}");
        assert!(
            ours <= most * standard,
            "{tiles} tiles, {msaa:?}: {ours} against {standard}"
        );
    }
}
