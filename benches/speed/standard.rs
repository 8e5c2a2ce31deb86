//! Turns a scene of this crate's materials into the same scene in `StandardMaterial`.

use std::collections::HashMap;

use bevy::{math::Affine2, prelude::*};
use bevy_texel::prelude::*;

fn replace<M: Material>(world: &mut World, standard: impl Fn(&mut World, &M) -> StandardMaterial) {
    let mut query = world.query::<(Entity, &Mesh3d, &MeshMaterial3d<M>)>();
    let meshes: Vec<_> = query
        .iter(world)
        .map(|(entity, mesh, material)| (entity, mesh.id(), material.id()))
        .collect();
    let mut made = HashMap::new();
    for (entity, mesh, id) in meshes {
        let (handle, needs_tangents): &(Handle<StandardMaterial>, _) =
            made.entry(id).or_insert_with(|| {
                let ours = world.resource::<Assets<M>>().get(id).unwrap().clone();
                let material = standard(world, &ours);
                let needs_tangents = material.normal_map_texture.is_some();
                (world.add_asset(material), needs_tangents)
            });
        let mut meshes = world.resource_mut::<Assets<Mesh>>();
        if *needs_tangents
            && !meshes
                .get(mesh)
                .unwrap()
                .contains_attribute(Mesh::ATTRIBUTE_TANGENT)
        {
            let mut mesh = meshes.get_mut(mesh).unwrap();
            if mesh.indices().is_none() {
                let all = (0..mesh.count_vertices() as u32).collect();
                mesh.insert_indices(bevy::mesh::Indices::U32(all));
            }
            mesh.generate_tangents().unwrap();
        }
        world
            .entity_mut(entity)
            .remove::<MeshMaterial3d<M>>()
            .insert(MeshMaterial3d(handle.clone()));
    }
}

/// The image as a slot reads it: with the slot's preset, and repeating.
fn variant(world: &mut World, image: &Handle<Image>, preset: &Option<PresetRef>) -> Handle<Image> {
    let system =
        |In((image, preset)): In<(Handle<Image>, Option<PresetRef>)>, mut samplers: Samplers| {
            let preset = preset.unwrap_or_else(|| {
                match samplers.info(&image).and_then(|info| info.preset) {
                    Some(PresetRef::Inline(rule)) if rule.address_u.is_some() => {
                        PresetRef::default()
                    }
                    _ => SamplerPreset::REPEAT.into(),
                }
            });
            samplers.variant(&image, preset)
        };
    world
        .run_system_cached_with(system, (image.clone(), preset.clone()))
        .unwrap()
}

pub fn to_standard(world: &mut World) {
    replace(world, |world, ours: &BlinnPhongMaterial| {
        let from_heights = || world.load_asset("textures/rock_normal.png");
        let normals = ours
            .normal_map
            .as_ref()
            .map(|map| map.image.clone())
            .or(ours.bump_map.as_ref().map(|_| from_heights()));
        StandardMaterial {
            base_color: ours.diffuse,
            emissive: ours.emissive.into(),
            base_color_texture: ours
                .diffuse_map
                .as_ref()
                .map(|map| variant(world, &map.image, &map.sampler)),
            normal_map_texture: normals.map(|image| variant(world, &image, &None)),
            uv_transform: Affine2::from_scale(ours.uv.scale),
            alpha_mode: ours.alpha_mode,
            unlit: ours.unlit,
            fog_enabled: ours.fog,
            ..default()
        }
    });
    replace(world, |world, water: &WaterMaterial| StandardMaterial {
        base_color: water.deep.unwrap_or_default().with_alpha(0.8),
        base_color_texture: water
            .diffuse_map
            .as_ref()
            .map(|map| variant(world, &map.image, &None)),
        normal_map_texture: Some(variant(world, &water.ripples[0].image, &None)),
        uv_transform: Affine2::from_scale(water.uv.scale),
        alpha_mode: AlphaMode::Blend,
        ..default()
    });
}
