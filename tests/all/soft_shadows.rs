//! No softness gives acne, a gap at a caster's foot, or steps.

use bevy::light::{CascadeShadowConfigBuilder, DirectionalLightShadowMap};
use bevy_texel::CameraShadowFilter;

use crate::{harness::*, shadows::shadow_sun, supersampled::straight_on};

const SETTINGS: [(ShadowFilter, f32); 7] = [
    (ShadowFilter::Pcf5x5, 0.5),
    (ShadowFilter::Pcf5x5, 1.0),
    (ShadowFilter::Pcf5x5, 2.0),
    (ShadowFilter::Pcf5x5, 4.0),
    (ShadowFilter::Pcf5x5, 8.0),
    (ShadowFilter::Pcf3x3, 3.0),
    (ShadowFilter::Pcf3x3, 8.0),
];

fn each_setting(stage: &mut Stage, camera: Entity, check: impl Fn(&Picture, String, f32)) {
    for (filter, softness) in SETTINGS {
        stage
            .entity(camera)
            .insert(CameraShadowFilter { filter, softness });
        check(&stage.shot(), format!("{filter:?} at {softness}"), softness);
    }
}

#[test]
fn a_bare_floor_stays_lit_under_a_low_light() {
    let mut stage = Stage::new(3, 2);
    stage.insert_resource(DirectionalLightShadowMap { size: 512 });
    let eye = Transform::from_xyz(0.0, 3.0, 4.0).looking_at(Vec3::ZERO, Vec3::Y);
    let camera = stage.camera_at(eye, default());
    let floor = stage.add(BlinnPhongMaterial {
        cull: bevy_texel::Cull::Nothing,
        ..matte()
    });
    stage.mesh(Plane3d::new(Vec3::Y, Vec2::splat(40.0)), floor, default());
    for (is_spot, degrees) in [(false, 20.0_f32), (false, 6.0), (false, 60.0), (true, 20.0)] {
        let (up, across) = degrees.to_radians().sin_cos();
        let place = Transform::from_translation(Vec3::new(0.8 * across, up, -0.6 * across) * 12.0)
            .looking_at(Vec3::ZERO, Vec3::Y);
        let light = stage.spawn(place);
        let switch = |stage: &mut Stage, shadow_maps_enabled| match is_spot {
            true => stage
                .entity(light)
                .insert(SpotLight {
                    intensity: 4e6,
                    range: 60.0,
                    shadow_maps_enabled,
                    ..default()
                })
                .id(),
            false => {
                let cascades = CascadeShadowConfigBuilder {
                    maximum_distance: 30.0,
                    first_cascade_far_bound: 5.0,
                    ..default()
                };
                stage
                    .entity(light)
                    .insert((
                        DirectionalLight {
                            illuminance: 0.6 * LUX / up,
                            shadow_maps_enabled,
                            ..default()
                        },
                        cascades.build(),
                    ))
                    .id()
            }
        };
        switch(&mut stage, false);
        let unshadowed = stage.shot();
        assert!(unshadowed.middle(1)[0] > 100);
        switch(&mut stage, true);
        each_setting(&mut stage, camera, |picture, setting, _| {
            picture.assert_like(
                &format!("{setting}, {degrees}°, spot: {is_spot}"),
                1,
                &unshadowed,
            );
        });
        stage.entity(light).despawn();
    }
}

#[test]
fn no_light_creeps_under_a_wall() {
    let mut stage = Stage::new(4, 4);
    let camera = straight_on(&mut stage, 4.0);
    shadow_sun(&mut stage, Vec3::new(1.0, 0.0, 0.5), 512);
    let material = stage.add(matte());
    stage.mesh(Rectangle::new(8.0, 8.0), material.clone(), default());
    stage.mesh(
        Cuboid::new(0.02, 8.0, 3.0),
        material,
        Transform::from_xyz(0.0, 0.0, 1.5),
    );
    each_setting(&mut stage, camera, |picture, setting, _| {
        // The light's own biases reach three pixels past the wall, at any softness.
        picture.assert_matches(&setting, 12, |x, _| match x {
            ..60 => Some(BLACK),
            68.. => Some(WHITE),
            _ => None,
        });
    });
}

#[test]
fn a_soft_edge_has_no_steps() {
    let mut stage = Stage::new(8, 8);
    let camera = straight_on(&mut stage, 2.0);
    shadow_sun(&mut stage, Vec3::new(1.0, 0.0, 2.0), 256);
    let material = stage.add(matte());
    stage.mesh(Rectangle::new(8.0, 8.0), material.clone(), default());
    stage.mesh(
        Rectangle::new(6.0, 9.0),
        material,
        Transform::from_xyz(6.0, 0.0, 6.0),
    );
    each_setting(&mut stage, camera, |picture, setting, softness| {
        let lit: Vec<_> = (0..256).map(|x| decode(picture.at(x, 128)[0])).collect();
        assert!(
            lit[0] > 0.98 && lit[255] < 0.01,
            "{setting} is not half shaded"
        );
        // In the middle of the edge, no stretch of a texel is much flatter than the mean.
        let middle: Vec<_> = lit
            .into_iter()
            .filter(|lit| (0.15..0.85).contains(lit))
            .collect();
        let falls: Vec<_> = middle.windows(4).map(|four| four[0] - four[3]).collect();
        let mean = 0.7 * 3.0 / middle.len() as f32;
        let flattest = falls.iter().copied().fold(1.0, f32::min);
        assert!(
            softness < 2.0 || flattest > 0.4 * mean,
            "{setting}: {falls:?}"
        );
    });
}
