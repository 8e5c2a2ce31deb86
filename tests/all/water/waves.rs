//! The shape of waves, and the queries for it.

use std::f32::consts::TAU;

use bevy::render::render_resource::TextureFormat;
use bevy_texel::QualityOverrides;

use super::*;

#[test]
fn the_height_query_matches_the_drawn_surface() {
    for steepness in [0.0, 0.3, 1.0] {
        compare_query_and_picture(steepness);
    }
}

fn compare_query_and_picture(steepness: f32) {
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
            steepness,
        },
        Wave {
            height: 0.1,
            length: 0.9,
            direction: 200.0,
            speed: 0.3,
            steepness,
        },
    ];
    let water = stage.add(WaterMaterial {
        waves,
        shore: 0.001,
        ..dyed(LinearRgba::RED)
    });
    stage.mesh(square(3.0).subdivisions(255), water.clone(), default());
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
        picture.assert_matches(
            &format!("waves of steepness {steepness} at {level}"),
            3,
            |x, y| {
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
            },
        );
    }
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
        steepness: 0.0,
    };
    stage.change(&water, |water| water.waves = vec![wave]);
    stage.shot().assert_all("lifted", 1, GREEN);
}

#[test]
fn steep_waves_are_trochoids_unless_the_tier_forbids_it() {
    let mut stage = Stage::new(1, 1);
    let wave = Wave {
        height: 0.5,
        length: 8.0,
        steepness: 1.0,
        ..default()
    };
    let water = stage.add(WaterMaterial {
        waves: vec![wave],
        ..default()
    });
    for is_allowed in [true, false] {
        let overrides = QualityOverrides {
            water_steepness: Some(is_allowed),
            ..default()
        };
        stage.insert_resource(Quality {
            overrides,
            ..default()
        });
        stage.shot();
        let water = stage
            .world()
            .resource::<Assets<WaterMaterial>>()
            .get(&water)
            .unwrap();
        let sway = f32::from(is_allowed) * 0.9 * 8.0 / TAU;
        for step in 0..200 {
            let angle = step as f32 * TAU / 200.0;
            let at = Vec2::new(angle * 8.0 / TAU + sway * angle.cos(), 3.0);
            let along = Vec2::new(8.0 / TAU - sway * angle.sin(), 0.5 * angle.cos());
            let normal = along.perp().normalize().extend(0.0);
            assert!((water.height_at(at, &default()) - 0.5 * angle.sin()).abs() < 1e-4);
            assert!(water.normal_at(at, &default()).abs_diff_eq(normal, 1e-3));
        }
    }
}

#[test]
fn the_query_finds_every_point_of_any_waves() {
    let random = &mut fastrand::Rng::with_seed(22);
    for _ in 0..300 {
        let waves = [(); 4].map(|()| Wave {
            height: 0.01 + random.f32(),
            length: 0.5 + 40.0 * random.f32().powi(3),
            direction: 360.0 * random.f32(),
            speed: 0.0,
            steepness: random.f32().powi(3),
        });
        let share = 0.9
            / waves
                .iter()
                .map(|wave| wave.steepness)
                .sum::<f32>()
                .max(1.0);
        let water = WaterMaterial {
            waves: waves.into(),
            ..default()
        };
        for _ in 0..30 {
            let still = Vec2::new(random.f32(), random.f32()) * 50.0;
            let (mut at, mut height) = (still, 0.0);
            for wave in waves {
                let way = Vec2::from_angle(wave.direction.to_radians());
                let angle = TAU * way.dot(still) / wave.length;
                at += way * share * wave.steepness * wave.length / TAU * angle.cos();
                height += wave.height * angle.sin();
            }
            let found = water.height_at(at, &default());
            assert!(
                (found - height).abs() < 2e-3,
                "{found} for {height} at {at} in {waves:?}"
            );
        }
    }
}
