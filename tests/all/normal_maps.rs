//! A normal map's directions under UV transforms, poor UVs and packings.

use bevy::{
    image::ToExtents,
    render::render_resource::{TextureDimension, TextureFormat},
};
use bevy_texel::{MapTransform, NormalPacking};

use crate::{
    harness::*,
    surfaces::{lit, lit_stage, stored, with_normals},
};

const SLOPE: Vec3 = Vec3::new(0.5, 0.3, 0.812);

fn slope(stage: &Stage) -> Handle<Image> {
    stage.png("slope.png", 16, 16, |_, _| stored(SLOPE));
    stage.load("slope.png")
}

fn show_normals(stage: &mut Stage, camera: Entity) {
    stage.entity(camera).insert(DebugView {
        mode: DebugMode::Normals,
        ..default()
    });
}

#[test]
fn tangents_make_no_difference_under_any_transform() {
    let mut stage = Stage::new(2, 1);
    let camera = stage.camera();
    show_normals(&mut stage, camera);
    let (material, image) = (stage.add(matte()), slope(&stage));
    let oblong = Mesh::from(Rectangle::new(1.0, 0.4));
    for (cell, mesh) in (0..).zip([oblong.clone(), oblong.with_generated_tangents().unwrap()]) {
        let place = stage.place(cell);
        stage.mesh(mesh, material.clone(), place);
    }
    let own = MapTransform {
        scale: Vec2::new(-1.0, 3.0),
        rotation: 70.0,
        ..default()
    };
    for (scale, rotation, transform) in [
        ((6.0, 2.0), 30.0, None),
        ((-1.0, 5.0), 200.0, None),
        ((6.0, 2.0), 30.0, Some(own)),
        ((2.0, 9.0), 0.0, None),
    ] {
        let uv = UvTransform {
            scale: scale.into(),
            rotation,
            ..default()
        };
        let map = NormalMap {
            transform,
            ..image.clone().into()
        };
        stage.change(&material, |material| {
            *material = BlinnPhongMaterial {
                uv,
                ..with_normals(map)
            }
        });
        let picture = stage.shot();
        assert_near(picture.middle(0), picture.middle(1), 1);
        assert!(
            picture.middle(0)[2].abs_diff(stored(SLOPE)[2]) <= 1,
            "the tilt is kept"
        );
        if transform.is_none() && scale.0 > 0.0 {
            let turned = Quat::from_rotation_z(-rotation.to_radians()) * SLOPE;
            assert_near(picture.middle(0), stored(turned), 1);
        }
    }
}

#[test]
fn collapsed_uvs_give_one_normal() {
    let mut stage = Stage::new(2, 2);
    let eye = Transform::from_xyz(0.7, 0.4, 1.5).looking_at(Vec3::ZERO, Vec3::Y);
    let camera = stage.camera_at(eye, default());
    show_normals(&mut stage, camera);
    let material = with_normals(slope(&stage).into());
    let material = stage.add(material);
    let [a, b] = [Vec2::new(0.37, 0.61), Vec2::new(0.9, 0.61)];
    for uvs in [[a; 4], [a, b, b, a], [a, a.yx(), a.yx(), a]] {
        let wall = Mesh::from(Rectangle::new(9.0, 9.0))
            .with_inserted_attribute(Mesh::ATTRIBUTE_UV_0, uvs.to_vec());
        let wall = stage.mesh(wall, material.clone(), default());
        stage
            .shot()
            .assert_all(&format!("{uvs:?}"), 1, stored(Vec3::Z));
        stage.entity(wall).despawn();
    }
}

#[test]
fn a_ground_of_thousands_of_tiles_is_calm_from_close_by() {
    let mut stage = Stage::new(8, 8);
    let eye = Transform::from_xyz(3.0, 0.3, 2.0).looking_to(Vec3::new(0.3, -1.0, -0.6), Vec3::Y);
    let camera = stage.camera_at(eye, default());
    show_normals(&mut stage, camera);
    let (ground, image) = (Plane3d::new(Vec3::Y, Vec2::splat(2000.0)), slope(&stage));
    for (subdivisions, across) in [(0, 1.0), (30, 1.0), (0, -1.0)] {
        let uv = UvTransform {
            scale: Vec2::new(across, 1.0) * 4000.0,
            ..default()
        };
        let wanted = stored(Vec3::new(across * SLOPE.x, SLOPE.z, -SLOPE.y));
        let solid = stage.add(BlinnPhongMaterial {
            uv,
            ..with_normals(image.clone().into())
        });
        let mesh = stage.mesh(ground.mesh().subdivisions(subdivisions), solid, default());
        stage.shot().assert_all("ground", 2, wanted);
        stage.entity(mesh).despawn();

        let water = stage.add(WaterMaterial {
            ripples: vec![Ripples {
                uv,
                ..image.clone().into()
            }],
            ..default()
        });
        let mesh = stage.mesh(ground.mesh().subdivisions(subdivisions), water, default());
        stage.shot().assert_all("water", 2, wanted);
        stage.entity(mesh).despawn();
    }
}

#[test]
fn a_field_names_the_packing_and_a_notice_suggests_it() {
    let mut stage = lit_stage(4, 1);
    let [x, y, ..] = stored(SLOPE);
    stage.png("no_blue.png", 16, 16, |_, _| [x, y, 0, 255]);
    stage.png("in_alpha.png", 16, 16, |_, _| [255, y, 0, x]);
    let [low, high] = (31 << 11 | u16::from(y >> 2) << 5).to_le_bytes();
    let mut compressed = Image::new_uninit(
        UVec2::splat(4).to_extents(),
        TextureDimension::D2,
        TextureFormat::Bc3RgbaUnormSrgb,
        default(),
    );
    compressed.data = Some(vec![
        x, x, 0, 0, 0, 0, 0, 0, low, high, low, high, 0, 0, 0, 0,
    ]);
    let maps = [
        (stage.load("no_blue.png"), NormalPacking::NoBlue),
        (stage.load("in_alpha.png"), NormalPacking::Dxt5nm),
        (stage.add(compressed), NormalPacking::Dxt5nm),
        (slope(&stage), NormalPacking::Rgb),
    ];
    let materials = maps
        .clone()
        .map(|(image, _)| stage.add(with_normals(image.into())));
    for (cell, material) in (0..).zip(&materials) {
        stage.cell(cell, material.clone());
    }
    stage.shot();
    stage.assert_problem(
        "no_blue.png: notice: does not look like a bluish normal map; try `packing: NoBlue`",
    );
    let problems = stage.problems();
    assert_eq!(
        (
            problems.len(),
            problems
                .iter()
                .filter(|text| text.contains("`packing: Dxt5nm`"))
                .count()
        ),
        (3, 2)
    );
    // Far away too, where the mips show.
    for scale in [1.0, 40.0] {
        for (material, (_, packing)) in materials.iter().zip(&maps) {
            stage.change(material, |material| {
                material.uv = tiled(scale);
                material.normal_map.as_mut().unwrap().packing = *packing;
            });
        }
        stage.shot().assert_all("every packing", 1, lit(SLOPE));
    }
    stage.assert_no_problems();
}
