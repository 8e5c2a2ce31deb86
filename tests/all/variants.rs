//! Every pair of shader features, compiled and drawn.

use bevy::{
    camera::visibility::VisibilityRange,
    core_pipeline::prepass::{DeferredPrepass, DepthPrepass, MotionVectorPrepass, NormalPrepass},
    mesh::{
        VertexAttributeValues,
        morph::{MeshMorphWeights, MorphAttributes},
        skinning::{SkinnedMesh, SkinnedMeshInverseBindposes},
    },
    pbr::Lightmap,
    render::render_resource::TextureFormat,
};
use bevy_texel::{FlowMap, ReflectionProjection};

use crate::harness::*;

/// Binds a whole mesh to one joint, which is placed at `joint`.
pub fn skin(stage: &mut Stage, mesh: &mut Mesh, joint: Transform) -> SkinnedMesh {
    let count = mesh.count_vertices();
    mesh.insert_attribute(
        Mesh::ATTRIBUTE_JOINT_INDEX,
        VertexAttributeValues::Uint16x4(vec![[0; 4]; count]),
    );
    mesh.insert_attribute(
        Mesh::ATTRIBUTE_JOINT_WEIGHT,
        vec![[1.0_f32, 0.0, 0.0, 0.0]; count],
    );
    SkinnedMesh {
        inverse_bindposes: stage.add(SkinnedMeshInverseBindposes::from(vec![Mat4::IDENTITY])),
        joints: vec![stage.spawn(joint)],
    }
}

/// How many values each feature of [`draw`] has.
const FEATURES: [usize; 14] = [3, 4, 3, 3, 3, 2, 3, 2, 2, 2, 3, 2, 3, 4];

/// Rows in which every two features meet in every two of their values.
fn pairwise() -> Vec<[usize; FEATURES.len()]> {
    let pairs = |row: [usize; FEATURES.len()]| {
        (0..row.len()).flat_map(move |a| (0..a).map(move |b| (a, row[a], b, row[b])))
    };
    let total: usize = pairs(FEATURES).map(|(_, a, _, b)| a * b).sum();
    let (mut random, mut met, mut rows) = (
        fastrand::Rng::with_seed(1),
        std::collections::HashSet::new(),
        Vec::new(),
    );
    while met.len() < total {
        let candidates = (0..300).map(|_| FEATURES.map(|count| random.usize(..count)));
        let best = candidates
            .max_by_key(|row| pairs(*row).filter(|pair| !met.contains(pair)).count())
            .unwrap();
        met.extend(pairs(best));
        rows.push(best);
    }
    rows
}

fn draw(stage: &mut Stage, row: [usize; FEATURES.len()]) -> Picture {
    let [
        shading,
        alpha,
        sampler,
        detail,
        reflection,
        double_sided,
        specular,
        unlit,
        colors,
        second_uvs,
        frame,
        extra,
        deform,
        view,
    ] = row;
    let mut image = |format, height, texel: [u8; 4]| {
        stage.add(image_of(2, height, format, |_, _| texel.into()))
    };
    let (white, flat, cube) = (
        image(TextureFormat::Rgba8UnormSrgb, 2, WHITE),
        image(TextureFormat::Rgba8Unorm, 2, [128, 128, 255, 255]),
        image(TextureFormat::Rgba8UnormSrgb, 12, WHITE),
    );
    let emulated = SamplerPreset {
        border: Some(Border::Custom(Color::WHITE)),
        ..SamplerPreset::BICUBIC.with_address(Address::ClampToBorder)
    };
    let map = TextureMap {
        uv_set: second_uvs as u32,
        ..white.clone().into()
    };
    let material = stage.add(BlinnPhongMaterial {
        shading: [Shading::Flat, Shading::Gouraud, Shading::Phong][shading],
        diffuse: Color::srgb(0.0, 1.0, 0.0),
        alpha_mode: [
            AlphaMode::Opaque,
            AlphaMode::Mask(0.5),
            AlphaMode::Premultiplied,
            AlphaMode::AlphaToCoverage,
        ][alpha],
        diffuse_map: Some(
            map.clone()
                .with_sampler([SamplerPreset::EMPTY, SamplerPreset::NEAREST, emulated][sampler]),
        ),
        normal_map: (detail == 1).then(|| flat.into()),
        bump_map: (detail == 2).then(|| white.clone().into()),
        reflection_map: [
            None,
            Some((cube, ReflectionProjection::Cube)),
            Some((white.clone(), ReflectionProjection::Sphere)),
        ][reflection]
            .clone()
            .map(|(image, projection)| ReflectionMap {
                projection,
                reflectivity: 0.02,
                ..image.into()
            }),
        double_sided: double_sided == 1,
        specular_map: (specular == 1).then(|| map.clone()),
        metallic_roughness_map: (specular == 2).then(|| map.clone()),
        emissive_map: (extra == 1).then(|| map.clone()),
        occlusion_map: (extra == 1).then_some(map),
        unlit: unlit == 1,
        sheen: extra as f32,
        ..matte()
    });
    let mut mesh = Mesh::from(Rectangle::new(1.0, 1.0));
    match frame {
        0 => drop(mesh.remove_attribute(Mesh::ATTRIBUTE_NORMAL)),
        1 => mesh.generate_tangents().unwrap(),
        _ => {}
    }
    if colors == 1 {
        mesh.insert_attribute(Mesh::ATTRIBUTE_COLOR, vec![[1.0_f32; 4]; 4]);
    }
    if second_uvs == 1 {
        mesh.insert_attribute(Mesh::ATTRIBUTE_UV_1, vec![[0.5_f32; 2]; 4]);
    }
    // A deformed quad starts out of place, so it shows only if it is moved.
    let away = Vec3::X * 0.9;
    if deform > 0 {
        mesh.translate_by(away);
    }
    let skin = (deform == 1).then(|| skin(stage, &mut mesh, Transform::from_translation(-away)));
    if deform == 2 {
        mesh.set_morph_targets(vec![MorphAttributes::new(-away, Vec3::ZERO, Vec3::ZERO); 4]);
    }
    let quad = stage.mesh(mesh, material, default());
    match (skin, deform) {
        (Some(skin), _) => drop(stage.entity(quad).insert(skin)),
        (_, 2) => drop(
            stage
                .entity(quad)
                .insert(MeshMorphWeights::Value { weights: vec![1.0] }),
        ),
        _ if second_uvs == 1 => drop(stage.entity(quad).insert(Lightmap {
            image: white,
            ..default()
        })),
        _ => {}
    }
    // Bevy's own layout for these ranges is too small where they are a uniform.
    if extra == 1 && !crate::webgl2::is_on() {
        stage.entity(quad).insert(VisibilityRange {
            start_margin: 0.0..1.0,
            end_margin: 50.0..60.0,
            use_aabb: false,
        });
    }
    let camera = stage.camera();
    match view {
        0 if crate::webgl2::is_on() => stage.entity(camera).insert(Msaa::Sample4),
        0 => stage.entity(camera).insert((Msaa::Sample4, DepthPrepass)),
        1 => stage.entity(camera).insert((
            DepthPrepass,
            NormalPrepass,
            MotionVectorPrepass,
            bevy::camera::Hdr,
        )),
        2 => stage.entity(camera).insert((DepthPrepass, DeferredPrepass)),
        _ => stage.entity(camera).insert((
            DistanceFog {
                falloff: FogFalloff::Exponential { density: 1e-4 },
                ..default()
            },
            DebugView {
                inset: Some(DebugView::CORNER),
                ..DebugMode::Normals.into()
            },
        )),
    };
    let picture = stage.shot();
    stage.entity(quad).despawn();
    stage.entity(camera).despawn();
    picture
}

fn check(limited: bool) {
    let mut stage = Stage::with(
        1,
        1,
        Setup {
            limited,
            motion_vectors: true,
            ..default()
        },
        |_| {},
    );
    stage.insert_resource(bevy::light::DirectionalLightShadowMap { size: 64 });
    let sun = stage.sun(Vec3::Z, 1.0);
    stage
        .entity(sun)
        .get_mut::<DirectionalLight>()
        .unwrap()
        .shadow_maps_enabled = true;
    for row in pairwise() {
        let [red, green, ..] = draw(&mut stage, row).middle(0);
        assert!(green > 245 && red < 50, "{row:?} gives {red}, {green}");
    }
    stage.assert_no_problems();

    let camera = stage.camera();
    stage.entity(camera).insert(DepthPrepass);
    let image = stage.add(image_of(2, 2, TextureFormat::Rgba8Unorm, |_, _| {
        vec![128, 128, 255, 255]
    }));
    let ripples = Ripples::from(image.clone()).with_sampler(SamplerPreset::BICUBIC);
    let everything = WaterMaterial {
        diffuse_map: Some(image.clone().into()),
        flow_map: Some(FlowMap::from(image)),
        ripples: vec![ripples; 2],
        waves: vec![
            Wave {
                steepness: 0.001,
                ..default()
            };
            4
        ],
        mirror: Some(default()),
        refraction: 0.3,
        foam: Some(default()),
        ..default()
    };
    stage.show(0, everything);
    assert!(stage.shot().middle(0)[2] > 200);
}

#[test]
fn every_pair_draws() {
    check(false);
}

#[test]
fn every_pair_draws_without_bindless() {
    check(true);
}

#[test]
fn compressed_attributes_draw_as_plain_ones_in_every_pass() {
    let mut stage = Stage::new(2, 2);
    let camera = stage.camera();
    crate::shadows::shadow_sun(&mut stage, Vec3::new(0.6, 0.2, 0.8), 512);
    stage.png("colors.png", 16, 16, |x, y| {
        [x as u8 * 16, y as u8 * 16, 200, 255]
    });
    stage.png("normals.png", 2, 2, |_, _| [190, 128, 238, 255]);
    let material = stage.file::<BlinnPhongMaterial>(
        "a.blinn_phong.ron",
        r#"(diffuse_map: "colors.png", normal_map: "normals.png", alpha_mode: Mask(0.5))"#,
    );
    let wall = stage.add(matte());
    stage.mesh(Rectangle::new(2.0, 2.0), wall, default());
    let ring = Torus::new(0.2, 0.5)
        .mesh()
        .build()
        .rotated_by(Quat::from_rotation_x(1.2));
    let ring = ring
        .translated_by(Vec3::new(0.3, 0.1, 0.6))
        .with_generated_tangents()
        .unwrap();
    let compressed = bevy::mesh::MeshCompressionArgs::regular();
    let compressed = stage.add(ring.clone().compressed_mesh(&compressed).unwrap());
    let ring = stage.mesh(ring, material, default());
    stage
        .entity(camera)
        .insert(bevy::core_pipeline::prepass::DepthPrepass);
    let plain = stage.shot();
    stage.entity(ring).insert(Mesh3d(compressed));
    assert!(plain.unlike(plain.at(63, 63)).len() > 500);
    assert!(stage.shot().share_unlike(&plain, 2) < 0.003);
}
