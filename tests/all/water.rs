//! Scrolling, and water.

use bevy::{core_pipeline::prepass::DepthPrepass, render::render_resource::TextureFormat};
use bevy_texel::FlowMap;

use crate::harness::*;

/// Opaque water that shows its map as it is under [`Stage::sun`].
fn plain(map: TextureMap) -> WaterMaterial {
    let white = Some(Color::WHITE);
    WaterMaterial {
        shallow: white,
        deep: white,
        specular: Color::BLACK,
        fresnel: 0.0,
        diffuse_map: Some(map),
        ..default()
    }
}

fn ramp(stage: &mut Stage) -> Handle<Image> {
    stage.add(image_of(256, 1, TextureFormat::Rgba8UnormSrgb, |x, _| {
        grey(x as u8).into()
    }))
}

#[test]
fn uvs_advance_by_scroll_times_time_for_ever() {
    let mut stage = Stage::new(3, 1);
    stage.camera();
    stage.sun(Vec3::Z, 1.0);
    let map = TextureMap::from(ramp(&mut stage));
    let mut speed = 0.0137_f32;
    let uv = UvTransform {
        scroll: Vec2::X * speed,
        ..tiled(0.125)
    };
    let repeating = stage.add(BlinnPhongMaterial {
        uv,
        ..unlit(map.clone())
    });
    stage.cell(0, repeating.clone());
    let mirrored = stage.add(BlinnPhongMaterial {
        uv,
        ..unlit(map.clone().with_sampler(SamplerPreset::MIRROR))
    });
    stage.cell(1, mirrored.clone());
    let water = stage.add(WaterMaterial { uv, ..plain(map) });
    stage.cell(2, water.clone());
    let (mut before, mut travelled) = (0.0, 0.0);
    for time in [
        0.0, 10.5, 3599.9, 3600.1, 3680.0, 360_000.0, 360_000.3, 360_020.0, 360_021.0,
    ] {
        travelled += f64::from(speed) * (time - before);
        before = time;
        stage.set_time(time);
        if time == 360_000.3 {
            speed = -0.21;
            stage.change(&repeating, |material| material.uv.scroll.x = speed);
            stage.change(&mirrored, |material| material.uv.scroll.x = speed);
            stage.change(&water, |material| material.uv.scroll.x = speed);
            stage.shot();
        }
        let changes = stage.world().resource::<Changes>().0;
        let picture = if time == 0.0 {
            stage.shot()
        } else {
            stage.after(1)
        };
        assert!(
            time == 0.0 || changes == stage.world().resource::<Changes>().0,
            "no material is modified"
        );
        picture.assert_matches(&format!("scrolled for {time} s"), 1, |x, _| {
            let u = (travelled + (f64::from(x % CELL) + 0.5) / 256.0).rem_euclid(2.0);
            let u = if x / CELL == 1 {
                u.min(2.0 - u)
            } else {
                u.fract()
            };
            (0.01..0.99)
                .contains(&u)
                .then(|| grey((u * 256.0 - 0.5).round() as u8))
        });
    }
}

#[test]
fn the_height_query_matches_the_drawn_surface() {
    let mut stage = Stage::new(2, 2);
    let camera = stage.camera();
    stage
        .entity(camera)
        .insert(Transform::from_xyz(0.0, 10.0, 0.0).looking_at(Vec3::ZERO, Vec3::NEG_Z));
    let waves = vec![
        Wave {
            height: 0.2,
            length: 1.5,
            direction: 30.0,
            speed: 0.7,
        },
        Wave {
            height: 0.1,
            length: 0.9,
            direction: 200.0,
            speed: 0.3,
        },
    ];
    let red = Some(Color::srgb(1.0, 0.0, 0.0));
    let water = stage.add(WaterMaterial {
        waves,
        shallow: red,
        deep: red,
        specular: Color::BLACK,
        fresnel: 0.0,
        ..default()
    });
    stage.mesh(
        Plane3d::new(Vec3::Y, Vec2::ONE).mesh().subdivisions(127),
        water.clone(),
        default(),
    );
    let to_light = Vec3::new(0.3, 1.0, 0.2).normalize();
    stage.sun(to_light, 0.9);
    // A blue sheet at a known height hides the water wherever that is lower.
    let blue = stage.add(glowing(Color::srgb(0.0, 0.0, 1.0)));
    let sheet = stage.mesh(Plane3d::new(Vec3::Y, Vec2::ONE), blue, default());
    for (time, level) in [(0.0, 0.0), (3.3, 0.15), (360_000.5, -0.1)] {
        stage.set_time(time);
        stage
            .entity(sheet)
            .insert(Transform::from_xyz(0.0, level, 0.0));
        let picture = stage.shot();
        let (water, time) = (
            stage
                .world()
                .resource::<Assets<WaterMaterial>>()
                .get(&water)
                .unwrap(),
            stage.world().resource(),
        );
        picture.assert_matches(&format!("waves at {level}"), 3, |x, y| {
            let at = (UVec2::new(x, y).as_vec2() + 0.5) / 32.0 - 1.0;
            let (above, lit) = (
                water.height_at(at, time) - level,
                0.9 * water.normal_at(at, time).dot(to_light),
            );
            (above.abs() > 0.002 && lit > 0.1).then(|| {
                if above > 0.0 {
                    pixel(Vec3::X * lit)
                } else {
                    BLUE
                }
            })
        });
    }
}

#[test]
fn depth_colours_the_water_and_softens_the_shore_under_any_msaa() {
    let mut stage = Stage::new(2, 1);
    let camera = stage.camera();
    stage.sun(Vec3::Z, 1.0);
    let (shallow, deep) = (
        Some(Color::srgb(0.0, 1.0, 0.0)),
        Some(Color::srgb(0.0, 0.0, 1.0)),
    );
    let water = stage.add(WaterMaterial {
        shallow,
        deep,
        depth: 1.0,
        shore: 0.5,
        specular: Color::BLACK,
        fresnel: 0.0,
        ..default()
    });
    stage.mesh(Rectangle::new(2.0, 1.0), water, default());
    let bed = stage.add(glowing(Color::srgb(1.0, 0.0, 0.0)));
    stage.mesh(
        Rectangle::new(4.0, 1.0),
        bed,
        Transform::from_xyz(0.0, 0.0, -1.0)
            .with_rotation(Quat::from_rotation_y(std::f32::consts::FRAC_PI_4)),
    );
    assert_near(stage.shot().at(20, 16), pixel(Vec3::new(0.0, 0.5, 0.5)), 1);
    for msaa in [Msaa::Off, Msaa::Sample4] {
        stage.entity(camera).insert((DepthPrepass, msaa));
        stage.shot().assert_matches(
            &format!("shore under {msaa:?}"),
            if msaa == Msaa::Off { 2 } else { 12 },
            |x, _| {
                let depth = (x as f32 + 0.5) / 32.0;
                let body = Vec3::Z.lerp(Vec3::Y, 0.25_f32.powf(depth));
                (x > 4 && x != 15).then(|| pixel(Vec3::X.lerp(body, (depth / 0.5).min(1.0))))
            },
        );
    }
}

#[test]
fn water_mirrors_more_sky_at_a_slant() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    let water = stage.add(WaterMaterial {
        sky: Color::WHITE,
        shallow: Some(Color::BLACK),
        deep: Some(Color::BLACK),
        ..default()
    });
    stage.cell(0, water.clone());
    stage.mesh(
        Rectangle::new(1.0, 4.0),
        water,
        stage.place(1).with_rotation(Quat::from_rotation_x(-1.3)),
    );
    stage.shot().assert_matches("Fresnel", 1, |x, _| {
        Some(pixel(Vec3::splat(
            0.02 + 0.98
                * if x < CELL {
                    0.0
                } else {
                    (1.0 - 1.3_f32.cos()).powi(5)
                },
        )))
    });
}

#[test]
fn a_flow_map_carries_the_picture_at_its_speed() {
    let mut stage = Stage::new(1, 2);
    stage.camera();
    stage.sun(Vec3::Z, 1.0);
    let map = TextureMap::from(ramp(&mut stage)).with_sampler(SamplerPreset::BILINEAR);
    for (cell, red) in [(0, 255), (1, 128)] {
        let flow = stage.add(image_of(1, 1, TextureFormat::Rgba8Unorm, |_, _| {
            vec![red, 128, 0, 255]
        }));
        stage.show(
            cell,
            WaterMaterial {
                flow_map: Some(FlowMap {
                    speed: 0.05,
                    period: 2.0,
                    ..flow.into()
                }),
                ..plain(map.clone())
            },
        );
    }
    let first = stage.shot();
    for step in 1..=8 {
        stage.set_time(f64::from(step) * 0.25);
        let picture = stage.after(1);
        picture
            .crop(1)
            .assert_like("still water", 0, &first.crop(1));
        // The two copies lie either side of the still picture, so the whole never brightens or dims.
        picture.crop(0).assert_matches("no pulse", 3, |x, y| {
            (4..28).contains(&x).then(|| first.within(1, x, y))
        });
    }
    let stripes = stage.add(image_of(8, 1, TextureFormat::Rgba8UnormSrgb, |x, _| {
        checker(x, 0).into()
    }));
    let flow = stage.add(image_of(1, 1, TextureFormat::Rgba8Unorm, |_, _| {
        vec![255, 128, 0, 255]
    }));
    let river = stage.add(WaterMaterial {
        flow_map: Some(FlowMap {
            speed: 0.25,
            period: 600.0,
            ..flow.into()
        }),
        ..plain(stripes.into())
    });
    stage.mesh(
        Rectangle::new(1.0, 1.0),
        river,
        stage.place(0).with_translation(Vec3::new(0.0, 0.5, 1.0)),
    );
    let before = stage.shot().crop(0);
    stage.set_time(2.5);
    // Half a second carries it one stripe on, so light and dark change places.
    stage.after(1).crop(0).assert_matches("carried", 3, |x, y| {
        Some(decode(before.at(x, y)[0]))
            .filter(|was| (0.2..0.8).contains(was))
            .map(|was| pixel(Vec3::splat(1.0 - was)))
    });
}

#[test]
fn a_crest_shows_though_the_still_surface_is_out_of_view() {
    let mut stage = Stage::new(1, 1);
    stage.camera();
    stage.sun(Vec3::Z, 1.0);
    let map = stage.add(image_of(1, 1, TextureFormat::Rgba8UnormSrgb, |_, _| {
        GREEN.into()
    }));
    let water = stage.add(plain(map.into()));
    let below = Transform::from_xyz(0.0, -3.0, 1.0).with_scale(Vec3::splat(0.5));
    stage.mesh(Rectangle::new(4.0, 4.0), water.clone(), below);
    stage.shot().assert_all("still", 0, BLACK);
    // It runs along z, and has a crest at z = 1.
    let wave = Wave {
        height: 3.0,
        length: 4.0,
        direction: 90.0,
        speed: 0.0,
    };
    stage.change(&water, |water| water.waves = vec![wave]);
    stage.shot().assert_all("lifted", 1, GREEN);
}
