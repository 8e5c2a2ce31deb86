//! Makes the pipelines of shadows and prepasses.
//!
//! Bevy makes one for each material key. Most of a key is about light, which these passes leave
//! out, so here keys that come to the same pipeline share it.

use std::sync::Arc;

use bevy::{
    material::{
        MaterialProperties,
        key::{ErasedMaterialPipelineKey, ErasedMeshPipelineKey},
    },
    mesh::MeshVertexBufferLayoutRef,
    pbr::{MeshPipelineKey, PrepassPipeline, PrepassPipelineSpecializer},
    platform::collections::HashMap,
    prelude::*,
    render::{
        RenderApp, RenderStartup,
        render_resource::{
            CachedRenderPipelineId, PipelineCache, RenderPipelineDescriptor,
            SpecializedMeshPipeline, SpecializedMeshPipelineError,
        },
    },
};

#[derive(Resource, Default)]
struct Prepasses {
    by_key: HashMap<(ErasedMaterialPipelineKey, MeshVertexBufferLayoutRef), CachedRenderPipelineId>,
    distinct: Vec<(RenderPipelineDescriptor, CachedRenderPipelineId)>,
}

pub(super) fn plugin(app: &mut App) {
    app.sub_app_mut(RenderApp)
        .add_systems(RenderStartup, |mut commands: Commands| {
            commands.insert_resource(Prepasses::default())
        });
}

pub(super) fn specialize(
    world: &mut World,
    key: &ErasedMaterialPipelineKey,
    layout: &MeshVertexBufferLayoutRef,
    properties: &Arc<MaterialProperties>,
) -> Result<CachedRenderPipelineId, SpecializedMeshPipelineError> {
    let (key, known) = ((key.clone(), layout.clone()), world.resource::<Prepasses>());
    if let Some(id) = known.by_key.get(&key) {
        return Ok(*id);
    }
    let specializer = PrepassPipelineSpecializer {
        pipeline: world.resource::<PrepassPipeline>().clone(),
        properties: properties.clone(),
    };
    let descriptor = specializer.specialize(key.0.clone(), layout)?;
    let same = known
        .distinct
        .iter()
        .find(|(other, _)| *other == descriptor);
    let id = same.map(|(_, id)| *id).unwrap_or_else(|| {
        let id = world
            .resource::<PipelineCache>()
            .queue_render_pipeline(descriptor.clone());
        world
            .resource_mut::<Prepasses>()
            .distinct
            .push((descriptor, id));
        id
    });
    world.resource_mut::<Prepasses>().by_key.insert(key, id);
    Ok(id)
}

/// Bevy runs a declared fragment shader in a depth-only pass only under some alpha modes. An
/// extension may cut holes under any.
pub(super) fn specialize_with_fragment(
    world: &mut World,
    key: &ErasedMaterialPipelineKey,
    layout: &MeshVertexBufferLayoutRef,
    properties: &Arc<MaterialProperties>,
) -> Result<CachedRenderPipelineId, SpecializedMeshPipelineError> {
    let mut key = key.clone();
    let mesh_key: MeshPipelineKey = key.mesh_key.downcast();
    key.mesh_key = ErasedMeshPipelineKey::new(mesh_key | MeshPipelineKey::MAY_DISCARD);
    specialize(world, &key, layout, properties)
}
