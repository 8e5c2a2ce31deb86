//! What water mirrors of the sky.

use bevy::render::render_resource::TextureFormat;

use super::*;

fn black_mirror() -> WaterMaterial {
    WaterMaterial {
        sky: Color::WHITE,
        fresnel: 1.0,
        ..dyed(LinearRgba::BLACK)
    }
}

fn fresnel(cosine: f32) -> f32 {
    0.02 + 0.98 * (1.0 - cosine).powi(5)
}

#[test]
fn water_mirrors_more_sky_at_a_slant() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    stage.sun(Vec3::Y, 1.0);
    let water = stage.add(black_mirror());
    stage.cell(0, water.clone());
    let slanted = stage.place(1).with_rotation(Quat::from_rotation_x(-1.3));
    stage.mesh(Rectangle::new(1.0, 4.0), water, slanted);
    stage.shot().assert_matches("Fresnel", 1, |x, _| {
        let cosine = if x < CELL { 1.0 } else { 1.3_f32.cos() };
        Some(pixel(Vec3::splat(fresnel(cosine))))
    });
}

#[test]
fn the_sky_and_the_reflection_map_follow_the_light() {
    let mut stage = Stage::new(2, 1);
    let camera = stage.camera();
    let elevation = 0.2_f32;
    stage.entity(camera).insert(looking(
        [0.0, 10.0 * elevation.sin(), 10.0 * elevation.cos()],
        [0.0; 3],
    ));
    let white = stage.add(image_of(4, 24, TextureFormat::Rgba8UnormSrgb, |_, _| {
        WHITE.into()
    }));
    let with_map = WaterMaterial {
        sky: Color::BLACK,
        reflection_map: Some(white.into()),
        ..black_mirror()
    };
    for (x, water) in [(-4.0, black_mirror()), (4.0, with_map)] {
        let water = stage.add(water);
        stage.mesh(square(8.0), water, Transform::from_xyz(x, 0.0, 0.0));
    }
    let mut expect = |what: &str, share: Vec3, change: &dyn Fn(&mut Stage) -> Entity| {
        let light = change(&mut stage);
        stage
            .shot()
            .assert_all(what, 1, pixel(share * fresnel(elevation.sin())));
        stage.entity(light).despawn();
    };
    expect("no light", Vec3::ZERO, &|stage| stage.spawn(()));
    expect("noon", Vec3::ONE, &|stage| stage.sun(Vec3::Y, 3.0));
    expect("a dull morning", Vec3::ONE, &|stage| {
        stage.sun(Vec3::new(1.0, 0.3, 0.0), 0.3)
    });
    expect("moonlight", Vec3::splat(0.1), &|stage| {
        stage.sun(Vec3::Y, 0.03)
    });
    expect("the sun has set", Vec3::ZERO, &|stage| {
        stage.sun(Vec3::new(1.0, -0.2, 0.0), 3.0)
    });
    expect("ambient light", Vec3::splat(0.5), &|stage| {
        light_evenly(stage, 0.15);
        stage.spawn(())
    });
}
