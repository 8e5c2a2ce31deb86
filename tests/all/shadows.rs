//! Shadow presets and filters.

use bevy::{
    core_pipeline::prepass::DepthPrepass,
    light::{CascadeShadowConfigBuilder, DirectionalLightShadowMap, ShadowFilteringMethod},
};
use bevy_texel::CameraShadowFilter;

use crate::{harness::*, variants::skin};

pub fn shadow_sun(stage: &mut Stage, to_light: Vec3, map_size: usize) -> Entity {
    stage.insert_resource(DirectionalLightShadowMap { size: map_size });
    let sun = stage.sun(to_light, 1.0 / to_light.normalize().z);
    let cascade = CascadeShadowConfigBuilder {
        num_cascades: 1,
        minimum_distance: 6.0,
        maximum_distance: 12.0,
        ..default()
    };
    stage
        .entity(sun)
        .insert(cascade.build())
        .get_mut::<DirectionalLight>()
        .unwrap()
        .shadow_maps_enabled = true;
    sun
}

/// A wall, ours above and a standard one below. A slab off to the right shades its right half.
pub fn half_shaded() -> (Stage, Entity) {
    let mut stage = Stage::new(4, 2);
    let camera = stage.camera();
    shadow_sun(&mut stage, Vec3::new(1.0, 0.0, 1.0), 64);
    let (ours, theirs) = (
        stage.add(matte()),
        stage.add(StandardMaterial {
            perceptual_roughness: 1.0,
            reflectance: 0.0,
            ..default()
        }),
    );
    stage.mesh(
        Rectangle::new(4.0, 1.0),
        ours.clone(),
        Transform::from_xyz(0.0, 0.5, 0.0),
    );
    stage.mesh(
        Rectangle::new(4.0, 1.0),
        theirs,
        Transform::from_xyz(0.0, -0.5, 0.0),
    );
    stage.mesh(
        Rectangle::new(6.0, 9.0),
        ours,
        Transform::from_xyz(6.0, 0.0, 3.0),
    );
    (stage, camera)
}

/// The lit share at each pixel of a row that is neither lit nor dark.
pub fn penumbra(picture: &Picture, y: u32) -> Vec<f32> {
    let full = decode(picture.at(0, y)[0]);
    assert!(
        full > 0.8 && picture.at(127, y) == BLACK,
        "row {y} is not half shaded"
    );
    (0..128)
        .map(|x| decode(picture.at(x, y)[0]) / full)
        .filter(|share| (0.01..0.98).contains(share))
        .collect()
}

#[test]
fn a_thin_shadow_does_not_break_up_at_any_angle() {
    let mut stage = Stage::new(4, 4);
    stage.camera();
    shadow_sun(&mut stage, Vec3::new(1.0, 0.0, 1.0), 128);
    let ours = stage.add(matte());
    let wall = stage.mesh(Rectangle::new(4.0, 4.0), ours.clone(), default());
    // Under one texel of the shadow map wide, so that the map holds a row of dots.
    let wire = stage.mesh(Rectangle::new(0.09, 7.0), ours, default());
    let bevys = stage.add(StandardMaterial {
        perceptual_roughness: 1.0,
        reflectance: 0.0,
        ..default()
    });
    let under = stage.mesh(Rectangle::new(4.0, 4.0), bevys, default());
    for degrees in [0.0_f32, 20.0, 45.0, 90.0, 135.0] {
        let turned = Quat::from_rotation_z(degrees.to_radians());
        stage
            .entity(wire)
            .insert(Transform::from_xyz(6.0, 0.0, 6.0).with_rotation(turned));
        // Bevy's filter has the same nine taps.
        let [ours, bevys] = [[wall, under], [under, wall]].map(|[shown, hidden]| {
            stage.entity(shown).insert(Visibility::Visible);
            stage.entity(hidden).insert(Visibility::Hidden);
            let picture = stage.shot();
            let shares = picture
                .pixels
                .iter()
                .map(|pixel| decode(pixel[0]) / decode(picture.at(20, 0)[0]));
            shares.collect::<Vec<_>>()
        });
        let worst = ours
            .iter()
            .zip(&bevys)
            .map(|(a, b)| (a - b).abs())
            .fold(0.0, f32::max);
        assert!(
            ours.iter().any(|share| *share < 0.95),
            "there is a shadow at {degrees}°"
        );
        assert!(worst < 0.03, "{worst} at {degrees}°");
    }
}

#[test]
fn a_preset_edit_changes_the_shadow_on_both_materials() {
    let (mut stage, camera) = half_shaded();
    let bevys = stage.shot();
    assert!(
        penumbra(&bevys, 16)
            .len()
            .abs_diff(penumbra(&bevys, 48).len())
            <= 1,
        "both follow the camera's method"
    );
    let preset = stage.file::<SamplerPreset>("s.sampler.ron", r#"(extends: "shadow_hard")"#);
    stage.insert_resource(ShadowSampling::new(preset.clone()));
    stage.until(|stage| {
        stage
            .world()
            .resource::<Assets<SamplerPreset>>()
            .contains(&preset)
    });
    let hard = stage.shot();
    assert!(penumbra(&hard, 16).is_empty() && penumbra(&hard, 48).is_empty());

    stage.world_mut().resource_mut::<ShadowSampling>().filter = Some(ShadowFilter::Single);
    let soft = stage.edit("s.sampler.ron", r#"(extends: "shadow_soft")"#);
    for row in [16, 48] {
        let shares = penumbra(&soft, row);
        let step = shares[0] - shares[1];
        assert!(
            shares.len() >= 3
                && shares
                    .windows(2)
                    .all(|pair| (pair[0] - pair[1] - step).abs() < 0.02),
            "results blend linearly: {shares:?}"
        );
    }
    stage
        .edit("s.sampler.ron", "(filter: Nearest)")
        .assert_like("the last good preset", 0, &soft);
    stage.assert_problem("s.sampler.ron: error: a shadow preset needs `compare`");
    stage.world_mut().remove_resource::<ShadowSampling>();
    stage.shot().assert_like("restored", 0, &bevys);
    assert_eq!(
        stage.entity(camera).get(),
        Some(&ShadowFilteringMethod::Gaussian)
    );
}

#[test]
fn operators_read_as_in_the_textbooks() {
    let (mut stage, _) = half_shaded();
    // With its bias a lit point is nearer than the map, and a shaded one is farther.
    for (compare, nearer, farther) in [
        (Compare::Never, false, false),
        (Compare::Less, true, false),
        (Compare::Equal, false, false),
        (Compare::LessEqual, true, false),
        (Compare::Greater, false, true),
        (Compare::NotEqual, true, true),
        (Compare::GreaterEqual, false, true),
        (Compare::Always, true, true),
    ] {
        stage.insert_resource(ShadowSampling::new(SamplerPreset {
            compare: Some(Some(compare)),
            ..SamplerPreset::SHADOW_HARD
        }));
        let picture = stage.shot();
        for y in [16, 48] {
            assert_eq!(
                [8, 120].map(|x| picture.at(x, y)[0] > 200),
                [nearer, farther],
                "{compare:?} in row {y}"
            );
        }
    }
}

#[test]
fn filters_and_softness_widen_the_edge() {
    let (mut stage, camera) = half_shaded();
    stage.insert_resource(ShadowSampling::default());
    let settings = [
        (ShadowFilter::Single, 1.0),
        (ShadowFilter::Pcf3x3, 1.0),
        (ShadowFilter::Pcf5x5, 1.0),
        (ShadowFilter::Pcf5x5, 2.0),
    ];
    let widths = settings.map(|(filter, softness)| {
        stage
            .entity(camera)
            .insert(CameraShadowFilter { filter, softness });
        let shares = penumbra(&stage.shot(), 16);
        assert!(
            shares.is_sorted_by(|a, b| a + 0.01 >= *b),
            "{filter:?} is uneven: {shares:?}"
        );
        shares.len()
    });
    assert!(widths.is_sorted_by(|a, b| a < b), "{widths:?}");
}

#[test]
fn point_and_spot_shadows_fall_where_bevys_do() {
    let mut stage = Stage::new(2, 2);
    stage.camera();
    let wall = stage.add(matte());
    stage.mesh(
        Plane3d::new(Vec3::Z, Vec2::ONE).mesh().subdivisions(15),
        wall.clone(),
        default(),
    );
    stage.mesh(
        Rectangle::new(0.3, 0.3),
        wall.clone(),
        Transform::from_xyz(1.2, 0.0, 1.0),
    );
    let place = Transform::from_xyz(2.4, 0.0, 2.0).looking_at(Vec3::ZERO, Vec3::Y);
    for spot in [false, true] {
        let light = match spot {
            true => stage.spawn((
                SpotLight {
                    shadow_maps_enabled: true,
                    ..default()
                },
                place,
            )),
            false => stage.spawn((
                PointLight {
                    shadow_maps_enabled: true,
                    ..default()
                },
                place,
            )),
        };
        for shading in [Shading::Phong, Shading::Gouraud] {
            stage.change(&wall, |wall| wall.shading = shading);
            stage
                .shot()
                .assert_matches(&format!("spot {spot} {shading:?}"), 0, |x, y| {
                    match x.abs_diff(32).max(y.abs_diff(32)) {
                        0..7 => Some(BLACK),
                        13..16 => Some(WHITE),
                        _ => None,
                    }
                });
        }
        if !spot {
            let never = SamplerPreset {
                compare: Some(Some(Compare::Never)),
                ..default()
            };
            stage.insert_resource(ShadowSampling {
                point_sampler: Some(never.into()),
                ..default()
            });
            stage
                .shot()
                .assert_all("point lights have their own preset", 0, BLACK);
        }
        stage.entity(light).despawn();
    }
}

#[test]
fn a_box_casts_no_acne_and_leaves_no_gap() {
    let mut stage = Stage::new(4, 4);
    stage.camera();
    let material = stage.add(matte());
    stage.mesh(
        Plane3d::new(Vec3::Z, Vec2::splat(3.0))
            .mesh()
            .subdivisions(8),
        material.clone(),
        default(),
    );
    stage.mesh(
        Cuboid::from_length(1.0),
        material.clone(),
        Transform::from_xyz(1.0, 0.0, 0.5),
    );
    for degrees in [10_f32, 45.0, 80.0] {
        let (sin, cos) = degrees.to_radians().sin_cos();
        let sun = shadow_sun(&mut stage, Vec3::new(cos, 0.0, sin), 2048);
        for shading in [Shading::Flat, Shading::Gouraud, Shading::Phong] {
            stage.change(&material, |material| material.shading = shading);
            stage
                .shot()
                .assert_matches(&format!("box at {degrees} {shading:?}"), 3, |x, y| {
                    let (x, y) = (
                        (x as f32 + 0.5) / 32.0 - 2.0,
                        ((y as f32 + 0.5) / 32.0 - 2.0).abs(),
                    );
                    let tip = 0.5 - cos / sin;
                    match () {
                        () if y > 0.55 || x > 0.5 || x < tip - 0.05 => Some(WHITE),
                        () if y < 0.45 && x > tip + 0.06 && x < 0.47 => Some(BLACK),
                        () => None,
                    }
                });
        }
        stage.entity(sun).despawn();
    }
}

#[test]
fn a_skinned_masked_scrolling_quad_casts_its_cut_outs() {
    let mut stage = Stage::new(2, 1);
    let camera = stage.camera();
    shadow_sun(&mut stage, Vec3::new(1.0, 0.0, 1.0), 2048);
    let wall = stage.add(matte());
    stage.mesh(Rectangle::new(2.0, 1.0), wall, default());
    stage.png("a.png", 2, 1, |x, _| [RED, [0; 4]][x as usize]);
    let map = TextureMap::from(stage.load::<Image>("a.png")).with_sampler(SamplerPreset::NEAREST);
    let uv = UvTransform {
        scroll: Vec2::X * 0.25,
        ..default()
    };
    let leaf = stage.add(BlinnPhongMaterial {
        alpha_mode: AlphaMode::Mask(0.5),
        uv,
        ..unlit(map)
    });
    let mut quad = Mesh::from(Rectangle::new(1.0, 2.0));
    let skin = skin(&mut stage, &mut quad, Transform::from_xyz(0.5, 0.0, 1.0));
    let quad = stage.mesh(quad, leaf, default());
    stage.entity(quad).insert(skin);
    stage.set_time(1.0);
    for prepass in [false, true] {
        if prepass {
            stage.entity(camera).insert(DepthPrepass);
        }
        stage
            .shot()
            .assert_matches(&format!("cut-outs with prepass {prepass}"), 2, |x, _| {
                let solid = !(8..24).contains(&(x % 32));
                (2..6).contains(&(x % 8)).then_some(if !solid {
                    WHITE
                } else if x < 32 {
                    BLACK
                } else {
                    RED
                })
            });
    }
}
