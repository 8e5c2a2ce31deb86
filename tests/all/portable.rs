//! The rules and limits of other platforms. `translation.rs` checks each test's shaders too.

use bevy::{
    core_pipeline::{
        oit::OrderIndependentTransparencySettings,
        prepass::{DeferredPrepass, DepthPrepass, MotionVectorPrepass, NormalPrepass},
    },
    mesh::morph::{MeshMorphWeights, MorphAttributes},
    pbr::{Lightmap, ScreenSpaceTransmission},
    render::{render_resource::TextureFormat, view::Tonemapping},
};
use bevy_texel::{ReflectionProjection, ShadowSplit};
use naga::ShaderStage;

use crate::{extensions::environment, harness::*, translation::composed};

fn draw_each_kind() -> Stage {
    let mut stage = Stage::new(4, 1);
    let camera = stage.camera();
    let blended = stage.add(glowing(Color::srgba(0.0, 1.0, 0.0, 0.5)));
    let quad = || Mesh::from(Rectangle::default());
    let (mut skinned, mut morphed) = (quad(), quad());
    let skin = crate::variants::skin(&mut stage, &mut skinned, default());
    morphed.set_morph_targets(vec![MorphAttributes::default(); 4]);
    let [_, skinned, morphed] =
        [quad(), skinned, morphed].map(|mesh| stage.mesh(mesh, blended.clone(), default()));
    stage.entity(skinned).insert(skin);
    stage
        .entity(morphed)
        .insert(MeshMorphWeights::Value { weights: vec![1.0] });
    stage.show(3, WaterMaterial::default());
    let split = DebugView {
        split: Some(ShadowSplit::new(SamplerPreset::SHADOW_HARD)),
        ..default()
    };
    stage
        .entity(camera)
        .insert((OrderIndependentTransparencySettings::default(), split));
    stage.shot();
    stage
}

#[test]
fn the_shaders_keep_the_rules_of_directx_and_webgpu() {
    let stage = draw_each_kind();
    let shaders = composed(stage.world(), stage.render_world(), |_| true);
    for shader in &shaders {
        let hlsl = shader.check();
        let is_offset = hlsl.contains("_NagaConstants.first_instance + ")
            && hlsl.contains("_NagaConstants.first_vertex + ");
        assert_eq!(
            is_offset,
            shader.stage == ShaderStage::Vertex,
            "{}",
            shader.path
        );
    }
    for file in [
        "blinn_phong/entry.wesl",
        "water/entry.wesl",
        "debug_view.wesl",
    ] {
        assert!(
            shaders.iter().any(|shader| shader.path.ends_with(file)),
            "{file}"
        );
    }
}

/// The stage has WebGPU's least limits: 16 textures and 16 samplers. Its end checks the variables.
#[test]
fn with_everything_on_the_last_maps_are_left_out_with_a_notice() {
    let mut stage = Stage::with(
        2,
        1,
        Setup {
            limited: true,
            motion_vectors: true,
            ..default()
        },
        |_| {},
    );
    let camera = stage.camera();
    stage.insert_resource(GlobalAmbientLight {
        brightness: 0.5 * LUX / std::f32::consts::PI / 0.48,
        ..default()
    });
    let mut image = |texel: [u8; 4]| {
        stage.add(image_of(2, 2, TextureFormat::Rgba8Unorm, |_, _| {
            texel.into()
        }))
    };
    let (green, black, flat) = (image(GREEN), image(BLACK), image([128, 128, 255, 255]));
    let material = BlinnPhongMaterial {
        diffuse_map: Some(TextureMap::from(green).with_sampler(SamplerPreset::NEAREST)),
        normal_map: Some(flat.into()),
        emissive_map: Some(black.clone().into()),
        specular_map: Some(black.clone().into()),
        bump_map: Some(black.clone().into()),
        reflection_map: Some(ReflectionMap {
            projection: ReflectionProjection::Sphere,
            reflectivity: 0.0,
            ..black.clone().into()
        }),
        // It is the first to go, and then the ambient light shows.
        occlusion_map: Some(black.clone().into()),
        double_sided: true,
        ..default()
    };
    let mut mesh = Mesh::from(Rectangle::default())
        .with_generated_tangents()
        .unwrap();
    mesh.insert_attribute(Mesh::ATTRIBUTE_COLOR, vec![[1.0_f32; 4]; 4]);
    mesh.insert_attribute(Mesh::ATTRIBUTE_UV_1, vec![[0.5_f32; 2]; 4]);
    let mut materials = Vec::new();
    for (cell, shading) in (0..).zip([Shading::Phong, Shading::Gouraud]) {
        materials.push(stage.add(BlinnPhongMaterial {
            shading,
            ..material.clone()
        }));
        let place = stage.place(cell);
        let quad = stage.mesh(mesh.clone(), materials[cell as usize].clone(), place);
        stage.entity(quad).insert(Lightmap {
            image: black.clone(),
            ..default()
        });
    }
    let expect = |stage: &mut Stage, greens: [f32; 2]| {
        let picture = stage.shot();
        (0..)
            .zip(greens)
            .for_each(|(cell, green)| assert_near(picture.middle(cell), pixel(Vec3::Y * green), 1));
    };
    stage.entity(camera).insert((
        Msaa::Sample4,
        DepthPrepass,
        NormalPrepass,
        MotionVectorPrepass,
    ));
    expect(&mut stage, [0.0, 0.0]);
    stage.assert_no_problems();

    // Bevy now binds 11 textures. Gouraud draws no normal or bump map, so its five still fit.
    let light = environment(&mut stage, BLACK);
    stage.entity(camera).insert((
        Msaa::Off,
        DeferredPrepass,
        Tonemapping::Linear,
        ScreenSpaceTransmission::default(),
        light,
    ));
    expect(&mut stage, [0.5, 0.0]);
    assert_eq!(stage.problems().len(), 1);
    stage.assert_problem("notice: it is drawn without `occlusion_map`, `bump_map`, because");

    stage.change(&materials[0], |material| {
        (material.bump_map, material.specular_map) = (None, None)
    });
    expect(&mut stage, [0.0, 0.0]);
    stage.assert_no_problems();
}
