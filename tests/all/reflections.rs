//! Reflections are filtered by the pixel's footprint, and can follow the skybox.

use bevy::{
    image::ToExtents,
    light::Skybox,
    render::render_resource::{
        TextureDimension, TextureFormat, TextureViewDescriptor, TextureViewDimension,
    },
};
use bevy_texel::ReflectionProjection::{self, Cube, Sphere as Ball};

use crate::{harness::*, supersampled::straight_on};

fn mirror(map: ReflectionMap) -> BlinnPhongMaterial {
    BlinnPhongMaterial {
        reflection_map: Some(map),
        ..matte()
    }
}

fn checks(stage: &Stage, projection: ReflectionProjection) -> ReflectionMap {
    let (file, height) = if projection == Cube {
        ("cube.png", 1536)
    } else {
        ("ball.png", 256)
    };
    stage.png(file, 256, height, checker);
    ReflectionMap {
        projection,
        ..stage.load(file).into()
    }
}

#[test]
fn fine_checks_in_a_small_ball_are_grey() {
    for projection in [Cube, Ball] {
        let mut stage = Stage::new(2, 2);
        straight_on(&mut stage, 64.0);
        let material = mirror(checks(&stage, projection));
        let material = stage.add(material);
        stage.mesh(
            Sphere::new(20.0).mesh().uv(64, 32),
            material,
            Transform::from_xyz(0.0, 0.0, -20.0),
        );
        stage
            .shot()
            .assert_matches(&format!("{projection:?}"), 4, |x, y| {
                (Vec2::new(x as f32 - 31.5, y as f32 - 31.5).length() < 19.0).then_some(grey(188))
            });
    }
}

#[test]
fn and_so_are_they_in_water() {
    for projection in [Cube, Ball] {
        let mut stage = Stage::new(1, 1);
        let eye = Transform::from_xyz(0.0, 3.0, 3.0).looking_at(Vec3::ZERO, Vec3::Y);
        stage.camera_at(
            eye,
            PerspectiveProjection {
                fov: 1.2,
                ..default()
            }
            .into(),
        );
        stage.sun(Vec3::Y, 1.0);
        let lake = stage.add(WaterMaterial {
            specular: Color::BLACK,
            shallow: Some(Color::BLACK),
            deep: Some(Color::BLACK),
            reflection_map: Some(checks(&stage, projection)),
            ..default()
        });
        stage.mesh(
            Plane3d::new(Vec3::Y, Vec2::splat(200.0)),
            lake.clone(),
            default(),
        );
        let checked = stage.shot();
        assert!(checked.unlike(BLACK).len() > 500);
        stage.change(&lake, |lake| {
            (lake.reflection_map, lake.sky) = (None, Color::linear_rgb(0.5, 0.5, 0.5))
        });
        checked.assert_like(&format!("{projection:?} in water"), 2, &stage.shot());
    }
}

#[test]
fn a_flat_mirror_stays_sharp() {
    let mut stage = Stage::new(2, 2);
    let lens = PerspectiveProjection {
        fov: 0.05,
        ..default()
    };
    stage.camera_at(Transform::from_xyz(0.0, 0.0, 10.0), lens.into());
    let material = mirror(checks(&stage, Cube));
    let material = stage.add(material);
    stage.mesh(Rectangle::new(2.0, 2.0), material, default());
    let reds: Vec<_> = stage.shot().pixels.iter().map(|pixel| pixel[0]).collect();
    assert!(reds.iter().any(|red| *red > 240) && reds.iter().any(|red| *red < 90));
}

/// A cube whose faces have these colours.
fn sky(stage: &mut Stage, faces: [[u8; 4]; 6]) -> Option<Handle<Image>> {
    let mut size = UVec2::splat(8).to_extents();
    size.depth_or_array_layers = 6;
    let data = faces.iter().flat_map(|face| face.repeat(64)).collect();
    let mut image = Image::new(
        size,
        TextureDimension::D2,
        data,
        TextureFormat::Rgba8UnormSrgb,
        default(),
    );
    image.texture_view_descriptor = Some(TextureViewDescriptor {
        dimension: Some(TextureViewDimension::Cube),
        ..default()
    });
    Some(stage.add(image))
}

#[test]
fn a_mirror_shows_the_skybox_that_is_behind_the_camera() {
    let mut stage = Stage::new(1, 1);
    let ahead = Transform::from_xyz(0.0, 0.0, 10.0);
    let camera = stage.camera_at(
        ahead,
        PerspectiveProjection {
            fov: 0.1,
            ..default()
        }
        .into(),
    );
    let material = stage.file::<BlinnPhongMaterial>(
        "m.blinn_phong.ron",
        "(reflection_map: (projection: Skybox))",
    );
    stage.mesh(Rectangle::new(9.0, 9.0), material, default());
    stage.shot().assert_all("no skybox", 0, BLACK);
    let mut seen = Vec::new();
    let first = sky(&mut stage, [RED, GREEN, BLUE, WHITE, MAGENTA, grey(90)]);
    let second = sky(&mut stage, [grey(140); 6]);
    for (image, rotation) in [
        (&first, Quat::IDENTITY),
        (&first, Quat::from_rotation_y(1.5)),
        (&first, Quat::from_rotation_x(1.5)),
        (&second, Quat::IDENTITY),
    ] {
        stage.entity(camera).insert((
            ahead,
            Skybox {
                image: image.clone(),
                brightness: 700.0,
                rotation,
            },
        ));
        let mirrored = stage.shot().middle(0);
        stage
            .entity(camera)
            .insert(ahead.looking_to(Vec3::Z, Vec3::Y));
        assert_near(mirrored, stage.shot().middle(0), 1);
        assert!(!seen.contains(&mirrored));
        seen.push(mirrored);
    }
    stage.entity(camera).insert(ahead).remove::<Skybox>();
    stage.shot().assert_all("the skybox is gone", 0, BLACK);
    stage.assert_no_problems();
}
