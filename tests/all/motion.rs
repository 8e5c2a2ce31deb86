//! Scrolling maps write motion vectors.

use bevy::{anti_alias::taa::TemporalAntiAliasing, camera::Hdr};

use crate::harness::*;

const FRAMES: u32 = 24;
/// In world units for each second, and a frame is a second.
const SPEED: Vec2 = Vec2::new(0.09, 0.04);

/// The last picture of a pattern that slides over a slanted wall under TAA.
fn slid(scrolls: bool, uv_set: u32, alpha_mode: AlphaMode) -> Picture {
    let mut stage = Stage::new(3, 3);
    let eye = Transform::from_xyz(1.0, 0.5, 3.0).looking_at(Vec3::ZERO, Vec3::Y);
    let camera = stage.camera_at(eye, default());
    stage
        .entity(camera)
        .insert((TemporalAntiAliasing::default(), Hdr));
    stage.png("dots.png", 64, 64, |x, y| {
        grey((x / 4 * 83 + y / 4 * 149 + x / 4 * (y / 4) * 31) as u8)
    });
    let map = TextureMap {
        uv_set,
        ..stage.load("dots.png").into()
    };
    // A tile is 2 units, and v runs down.
    let scroll = SPEED * Vec2::new(-0.5, 0.5) * f32::from(scrolls);
    let material = stage.add(BlinnPhongMaterial {
        uv: UvTransform {
            scroll,
            ..tiled(10.0)
        },
        alpha_mode,
        ..unlit(map)
    });
    let mut wall = Mesh::from(Rectangle::new(20.0, 20.0));
    let uvs = wall.attribute(Mesh::ATTRIBUTE_UV_0).unwrap().clone();
    if uv_set == 1 {
        wall.insert_attribute(Mesh::ATTRIBUTE_UV_1, uvs);
        wall.insert_attribute(Mesh::ATTRIBUTE_UV_0, vec![Vec2::ZERO; 4]);
    }
    let wall = stage.mesh(wall, material, default());
    stage.shot();
    for frame in 1..=FRAMES {
        stage.set_time(frame.into());
        let moved = SPEED * frame as f32 * f32::from(!scrolls);
        stage
            .entity(wall)
            .insert(Transform::from_translation(moved.extend(0.0)));
        stage.frames(1);
    }
    stage.picture()
}

#[test]
fn under_taa_a_scrolling_map_is_as_sharp_as_a_moving_mesh() {
    let moved = slid(false, 0, AlphaMode::Opaque);
    for (uv_set, alpha_mode) in [(0, AlphaMode::Opaque), (1, AlphaMode::Mask(0.5))] {
        let difference =
            slid(true, uv_set, alpha_mode).mean_difference(&moved, &moved.unlike(MAGENTA));
        assert!(difference < 0.5, "{difference} on set {uv_set}");
    }
}
