//! Nothing leaves its triangle's range under MSAA, and texel edges stay clean.

use bevy::core_pipeline::prepass::{DepthPrepass, MotionVectorPrepass, NormalPrepass};

use crate::{
    atlases::{assert_only_green, floor, over_the_floor},
    harness::*,
};

/// Ridges whose far sides are slivers, with a colour for each vertex.
fn hills() -> Mesh {
    let mut mesh = Plane3d::new(Vec3::Y, Vec2::splat(150.0))
        .mesh()
        .subdivisions(150)
        .build();
    let places = positions(&mesh);
    let raised =
        |[x, _, z]: &[f32; 3]| Vec3::new(*x, 0.9 * (x * 0.9).sin() * (z * 0.7).sin() - 0.5, *z);
    let places: Vec<_> = places.iter().map(raised).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let colors: Vec<_> = places
        .iter()
        .map(|_| Vec3::splat(0.3 * random.f32()).extend(1.0))
        .collect();
    mesh.insert_attribute(Mesh::ATTRIBUTE_POSITION, places);
    mesh.with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, colors)
        .with_computed_smooth_normals()
}

#[test]
fn far_hills_are_nowhere_brighter_than_their_vertices() {
    let mut stage = Stage::new(6, 4);
    let camera = over_the_floor(&mut stage);
    stage.entity(camera).insert(Msaa::Sample4);
    stage.sun(Vec3::new(1.0, 0.5, 0.3), 0.3);
    let gouraud = |double_sided| BlinnPhongMaterial {
        shading: Shading::Gouraud,
        double_sided,
        ..matte()
    };
    let plain = || hills().with_removed_attribute(Mesh::ATTRIBUTE_COLOR);
    for (mesh, material) in [
        (hills(), glowing(Color::WHITE)),
        (plain(), gouraud(false)),
        (plain(), gouraud(true)),
    ] {
        let material = stage.add(material);
        let mesh = stage.mesh(mesh, material, default());
        let brightest = stage
            .shot()
            .pixels
            .iter()
            .map(|pixel| pixel[0])
            .max()
            .unwrap();
        assert!(
            (encode(0.2)..=encode(0.3) + 1).contains(&brightest),
            "{brightest}"
        );
        stage.entity(mesh).despawn();
    }
}

#[test]
fn no_filter_reads_outside_its_triangle_on_either_uv_set() {
    let mut stage = Stage::new(6, 4);
    let camera = over_the_floor(&mut stage);
    stage.entity(camera).insert(Msaa::Sample4);
    // The green reaches far enough past the quads' UVs for the widest filter.
    stage.png("a.png", 64, 64, |x, y| {
        if (12..52).contains(&x) && (12..52).contains(&y) {
            GREEN
        } else {
            RED
        }
    });
    let material = stage.add(matte());
    stage.mesh(
        floor(Rect::new(0.25, 0.25, 0.75, 0.75)),
        material.clone(),
        default(),
    );
    for (mag_filter, uv_set) in [
        (MagFilter::Linear, 0),
        (MagFilter::Linear, 1),
        (MagFilter::Cubic, 1),
        (MagFilter::Nearest, 1),
    ] {
        let preset = SamplerPreset {
            mag_filter: Some(mag_filter),
            ..SamplerPreset::BILINEAR
        };
        let map = TextureMap {
            uv_set,
            ..TextureMap::from(stage.load("a.png")).with_sampler(preset)
        };
        stage.change(&material, |material| *material = unlit(map));
        assert_only_green(&stage.shot(), &format!("{mag_filter:?} on set {uv_set}"));
    }
}

#[test]
fn a_prepass_cuts_out_the_same_pixels() {
    let mut stage = Stage::new(6, 4);
    stage.png("leaves.png", 16, 16, |x, y| {
        [0, 255, 0, checker(x / 3, y / 2)[0]]
    });
    let (leaves, ground) = (stage.add(matte()), stage.add(glowing(Color::WHITE)));
    stage.mesh(
        floor(Rect::new(0.0, 0.0, 1.0, 1.0)),
        leaves.clone(),
        default(),
    );
    stage.mesh(
        hills().with_removed_attribute(Mesh::ATTRIBUTE_COLOR),
        ground,
        Transform::from_xyz(0.0, -0.5, 0.0),
    );
    for preset in [
        SamplerPreset::NEAREST,
        SamplerPreset::TRILINEAR,
        SamplerPreset::PIXEL_ART,
    ] {
        let map = TextureMap::from(stage.load("leaves.png")).with_sampler(preset);
        stage.change(&leaves, |leaves| {
            *leaves = BlinnPhongMaterial {
                alpha_mode: AlphaMode::Mask(0.5),
                // A map that a depth prepass does not read.
                emissive_map: Some(map.clone().with_sampler(SamplerPreset::NEAREST)),
                unlit: false,
                emissive: Color::WHITE,
                ..unlit(map)
            }
        });
        let camera = over_the_floor(&mut stage);
        stage.entity(camera).insert(Msaa::Sample4);
        let without = stage.shot();
        stage.entity(camera).insert(DepthPrepass);
        stage.shot().assert_like("a depth prepass", 0, &without);
        stage
            .entity(camera)
            .insert((NormalPrepass, MotionVectorPrepass));
        stage.shot().assert_like("every prepass", 0, &without);
        stage.entity(camera).despawn();
    }
}

#[test]
fn anisotropy_puts_no_hairlines_in_pixel_art() {
    let mut stage = Stage::new(13, 13);
    stage.camera();
    stage.png("art.png", 27, 20, |x, y| {
        [(x * 97) as u8, (y * 61) as u8, checker(x, y)[0], 255]
    });
    let material = stage.add(matte());
    stage.mesh(Rectangle::new(12.5, 12.5), material.clone(), default());
    let [alone, over] = [SamplerPreset::TRILINEAR, SamplerPreset::ANISOTROPIC].map(|under| {
        let map = TextureMap::from(stage.load("art.png"))
            .with_sampler(SamplerPreset::PIXEL_ART.over(under));
        stage.change(&material, |material| *material = unlit(map));
        stage.shot()
    });
    over.assert_like("over anisotropic", 1, &alone);
}
