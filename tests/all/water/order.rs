//! What is drawn in front of what.

use std::f32::consts::PI;

use bevy::core_pipeline::oit::OrderIndependentTransparencySettings;

use super::*;

const HALF_BLUE: LinearRgba = LinearRgba::new(0.0, 0.0, 1.0, 0.5);
/// A half-clear red thing in front of such water and behind it, over black.
const IN_FRONT: Vec3 = Vec3::new(0.5, 0.0, 0.25);
const BEHIND: Vec3 = Vec3::new(0.25, 0.0, 0.5);

fn splash(stage: &mut Stage, at: Vec3, side: f32) -> Entity {
    let red = stage.add(StandardMaterial {
        unlit: true,
        cull_mode: None,
        ..Color::from(LinearRgba::RED.with_alpha(0.5)).into()
    });
    stage.mesh(square(side), red, Transform::from_translation(at))
}

#[track_caller]
fn assert_seen(stage: &Stage, camera: Entity, picture: &Picture, at: Vec3, wanted: Vec3) {
    let place = on_screen(stage, camera, at).as_uvec2();
    picture.assert_matches(&format!("blended at {at}"), 2, |x, y| {
        (UVec2::new(x, y) == place).then(|| pixel(wanted))
    });
}

fn check_both_sides(setup: Setup, settings: impl Bundle + Clone) {
    let mut stage = Stage::with(4, 4, setup, |_| {});
    light_evenly(&mut stage, 1.0);
    let camera = stage.camera_at(default(), default());
    stage.entity(camera).insert(settings);
    let water = stage.add(dyed(HALF_BLUE));
    stage.mesh(square(100.0), water.clone(), default());
    let places = [
        (-2.0, 0.5, 4.0),
        (2.0, -0.5, 4.0),
        (-2.0, -0.5, -4.0),
        (2.0, 0.5, -4.0),
    ]
    .map(Vec3::from);
    let things = places.map(|at| splash(&mut stage, at, 2.0));
    for waves in [vec![], vec![HINT_OF_A_WAVE]] {
        stage.change(&water, |water| water.waves = waves);
        for side in [1.0, -1.0] {
            stage
                .entity(camera)
                .insert(looking([0.0, 12.0 * side, 14.0], [0.0; 3]));
            stage.shot();
            // Each thing dives or comes up in every frame.
            for turn in [-1.0, 1.0] {
                let places = places.map(|at| at.with_y(at.y * turn));
                for (thing, at) in things.into_iter().zip(places) {
                    stage.entity(thing).insert(Transform::from_translation(at));
                }
                let picture = stage.after(1);
                for at in places {
                    let wanted = if at.y * side > 0.0 { IN_FRONT } else { BEHIND };
                    assert_seen(&stage, camera, &picture, at, wanted);
                }
            }
        }
    }
}

#[test]
fn a_blended_thing_is_on_its_own_side_of_the_surface_anywhere_on_the_lake() {
    check_both_sides(default(), Msaa::Off);
    check_both_sides(default(), Msaa::Sample4);
    let as_games_run = Setup {
        pipelined: true,
        async_pipelines: true,
        ..default()
    };
    check_both_sides(as_games_run, (Msaa::Sample4, bevy::camera::Hdr));
}

#[test]
fn order_independent_transparency_sorts_water_too() {
    check_both_sides(default(), OrderIndependentTransparencySettings::default());
}

#[test]
fn every_pond_has_its_own_level() {
    let mut stage = Stage::new(12, 2);
    light_evenly(&mut stage, 1.0);
    let camera = stage.camera();
    stage
        .entity(camera)
        .insert(Transform::from_xyz(0.0, 20.0, 0.0).looking_at(Vec3::ZERO, Vec3::NEG_Z));
    // More levels than get a copy of the picture. One mesh and one material let Bevy batch them all.
    let water = stage.add(WaterMaterial {
        waves: vec![HINT_OF_A_WAVE],
        ..dyed(HALF_BLUE)
    });
    let pond = Mesh3d(
        stage.add(
            Rectangle::new(1.0, 2.0)
                .mesh()
                .build()
                .rotated_by(Quat::from_rotation_x(-PI / 2.0)),
        ),
    );
    let mut expected = Vec::new();
    for index in 0..12 {
        let middle = Vec3::new(index as f32 - 5.5, (index * 5 % 12) as f32, 0.0);
        stage.spawn((
            pond.clone(),
            MeshMaterial3d(water.clone()),
            Transform::from_translation(middle),
        ));
        expected.push((middle, HALF_BLUE.to_vec3() / 2.0));
        for (offset, wanted) in [
            (Vec3::new(0.0, 0.3, 0.6), IN_FRONT),
            (Vec3::new(0.0, -0.3, -0.6), BEHIND),
        ] {
            if index % 3 != 0 {
                splash(&mut stage, middle + offset, 0.5);
                expected.push((middle + offset, wanted));
            }
        }
    }
    let picture = stage.shot();
    for (at, wanted) in expected {
        assert_seen(&stage, camera, &picture, at, wanted);
    }
}

#[test]
fn the_waves_say_what_is_under_water() {
    let mut stage = Stage::new(4, 1);
    light_evenly(&mut stage, 1.0);
    let camera = stage.camera();
    stage
        .entity(camera)
        .insert(Transform::from_xyz(0.0, 20.0, 0.0).looking_at(Vec3::ZERO, Vec3::NEG_Z));
    // It has a crest at x = 1 and a trough at x = -1.
    let wave = Wave {
        height: 1.0,
        length: 4.0,
        ..HINT_OF_A_WAVE
    };
    let water = stage.add(WaterMaterial {
        waves: vec![wave],
        ..dyed(HALF_BLUE)
    });
    stage.mesh(square(4.0).subdivisions(63), water, default());
    let (in_trough, in_crest) = (Vec3::new(-1.0, -0.5, 0.0), Vec3::new(1.0, 0.5, 0.0));
    for at in [in_trough, in_crest] {
        splash(&mut stage, at, 0.5);
    }
    let picture = stage.shot();
    assert_seen(&stage, camera, &picture, in_trough, IN_FRONT);
    assert_seen(&stage, camera, &picture, in_crest, BEHIND);
}

#[test]
fn a_waterfall_shows_the_lake_behind_it() {
    let mut stage = Stage::new(2, 2);
    light_evenly(&mut stage, 1.0);
    let camera = stage.camera_at(looking([0.0, 4.0, 6.0], [0.0, 1.0, 0.0]), default());
    let [lake, fall] = [HALF_BLUE, LinearRgba::RED.with_alpha(0.5)].map(|color| {
        stage.add(WaterMaterial {
            waves: vec![HINT_OF_A_WAVE],
            ..dyed(color)
        })
    });
    stage.mesh(square(20.0), lake, Transform::from_xyz(0.0, 0.0, 4.0));
    stage.mesh(
        Rectangle::new(2.0, 2.0),
        fall,
        Transform::from_xyz(0.0, 1.0, 0.0),
    );
    let picture = stage.shot();
    assert_seen(&stage, camera, &picture, Vec3::Y, IN_FRONT);
}

#[test]
fn near_waves_hide_far_ones_whichever_way_the_mesh_is_turned() {
    let mut stage = Stage::new(4, 3);
    stage.sun(Vec3::new(0.2, 1.0, 0.6), 1.0);
    let camera = stage.camera_at(looking([0.0, 1.3, 18.0], [0.0; 3]), default());
    let wave = Wave {
        height: 0.7,
        length: 5.0,
        direction: 80.0,
        ..default()
    };
    let water = stage.add(WaterMaterial {
        waves: vec![wave],
        fresnel: 0.3,
        ..dyed(LinearRgba::new(0.1, 0.6, 0.8, 0.5))
    });
    let lake = stage.mesh(square(40.0).subdivisions(159), water, default());
    for msaa in [Msaa::Off, Msaa::Sample4] {
        stage.entity(camera).insert(msaa);
        let [straight, turned] = [0.0, PI].map(|angle| {
            stage
                .entity(lake)
                .insert(Transform::from_rotation(Quat::from_rotation_y(angle)));
            stage.shot()
        });
        assert!(straight.unlike(BLACK).len() > 5000);
        assert!(
            straight.share_unlike(&turned, 3) < 0.002,
            "{}",
            straight.share_unlike(&turned, 3)
        );
    }
}

#[test]
fn a_crest_hides_a_splash_behind_it() {
    let mut stage = Stage::new(1, 1);
    light_evenly(&mut stage, 1.0);
    stage.camera();
    // It runs along z, with a crest at z = 1 and a trough at z = -1.
    let wave = Wave {
        height: 1.0,
        length: 4.0,
        direction: 90.0,
        ..HINT_OF_A_WAVE
    };
    let water = stage.add(WaterMaterial {
        waves: vec![wave],
        ..dyed(LinearRgba::BLUE)
    });
    stage.mesh(square(4.0).subdivisions(63), water, default());
    let red = stage.add(BlinnPhongMaterial {
        alpha_mode: AlphaMode::Blend,
        ..glowing(LinearRgba::RED.with_alpha(0.5).into())
    });
    stage.mesh(
        Rectangle::new(1.0, 0.4),
        red,
        Transform::from_xyz(0.0, 0.25, -1.0),
    );
    stage.shot().assert_all("a crest", 1, BLUE);
}
