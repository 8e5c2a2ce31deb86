//! Finishes what Bevy has prepared for a material, before any mesh is queued with it.

use std::{hash::Hash, sync::Arc};

use bevy::{
    ecs::system::StaticSystemParam,
    material::{
        MaterialProperties,
        key::{ErasedMaterialKey, ErasedMaterialPipelineKey, ErasedMeshPipelineKey},
        specialize::PrepassSpecializeFn,
    },
    mesh::MeshVertexBufferLayoutRef,
    pbr::{MeshPipelineKey, PreparedMaterial, PrepassFragmentShader, PrepassVertexShader},
    platform::collections::HashMap,
    prelude::*,
    render::{
        Render, RenderApp, RenderSystems,
        erased_render_asset::{ErasedRenderAssets, ExtractedAssets, prepare_erased_assets},
        render_resource::{CachedRenderPipelineId, PipelineCache, SpecializedMeshPipelineError},
        renderer::RenderDevice,
    },
};

use super::{ReflectTexelMaterial, base::Base, draw::OwnDrawFunctions, fit::FittedGroups};
use crate::view::{frame::SharedFrame, pipelines::AwaitPipelines};

#[derive(Resource)]
struct Adoption<M: Material> {
    base: Base<M>,
    /// Extracted, and not prepared yet. Each has its value if its bind group may need fitting.
    waiting: HashMap<AssetId<M>, Option<M>>,
    keys: HashMap<AssetId<M>, ErasedMaterialKey>,
}

pub(super) fn plugin<M>(app: &mut App, base: Base<M>)
where
    M: Material<Data: Eq + Hash + Clone> + Reflect,
{
    let Some(render_app) = app.get_sub_app_mut(RenderApp) else {
        return;
    };
    let prepare = prepare_erased_assets::<MeshMaterial3d<M>>;
    let has_news = |assets: Res<ExtractedAssets<MeshMaterial3d<M>>>| {
        !assets.extracted.is_empty() || !assets.removed.is_empty()
    };
    let has_any = |known: Res<Adoption<M>>| !known.waiting.is_empty() || !known.keys.is_empty();
    render_app
        .init_resource::<BevysPrepassSpecializer>()
        .insert_resource(Adoption {
            base,
            waiting: default(),
            keys: default(),
        })
        .add_systems(
            Render,
            (
                note_extracted::<M>.run_if(has_news).before(prepare),
                adopt::<M>.run_if(has_any).after(prepare),
            )
                .in_set(RenderSystems::PrepareAssets)
                // Each type of material has its own entries in the tables that they share.
                .ambiguous_with(RenderSystems::PrepareAssets),
        );
}

fn note_extracted<M: Material<Data: Eq + Hash + Clone> + Reflect>(
    extracted: Res<ExtractedAssets<MeshMaterial3d<M>>>,
    mut adoption: ResMut<Adoption<M>>,
    mut fitted: ResMut<FittedGroups>,
) {
    for id in &extracted.removed {
        adoption.waiting.remove(id);
        adoption.keys.remove(id);
        fitted.remove(id.untyped());
    }
    for (id, material) in &extracted.extracted {
        let is_tight = adoption.base.of(material).state().limits.device.is_tight();
        adoption
            .waiting
            .insert(*id, is_tight.then(|| material.clone()));
    }
}

fn adopt<M: Material>(
    mut adoption: ResMut<Adoption<M>>,
    mut prepared: ResMut<ErasedRenderAssets<PreparedMaterial>>,
    draw_functions: Res<OwnDrawFunctions>,
    mut await_pipelines: ResMut<AwaitPipelines>,
    mut frame: ResMut<SharedFrame>,
    mut fitted: ResMut<FittedGroups>,
    mut bevys: ResMut<BevysPrepassSpecializer>,
    (device, pipelines): (Res<RenderDevice>, Res<PipelineCache>),
    mut param: StaticSystemParam<M::Param>,
) {
    let Adoption {
        base,
        waiting,
        keys,
    } = &mut *adoption;
    waiting.retain(|id, value| {
        let material = prepared.get_mut(*id);
        let Some(properties) = material.and_then(|material| Arc::get_mut(&mut material.properties))
        else {
            return true;
        };
        draw_functions.install(properties);
        bevys.0 = bevys.0.or(properties.prepass_specialize);
        follow_base(properties, &base.kind);
        if let (Some(value), Some(layout), false) =
            (value, &properties.material_layout, properties.bindless)
        {
            let layout = pipelines.get_bind_group_layout(layout);
            if let Ok(group) = value.unprepared_bind_group(&layout, &device, &mut param, false) {
                fitted.insert(*id, group.bindings);
            }
        }
        let before = keys.insert(*id, properties.material_key.clone());
        await_pipelines.0 |= before.is_some_and(|key| key != properties.material_key);
        false
    });
    frame.wanted |= !keys.is_empty();
}

/// Gives the shadows and prepasses of a material, extended or not, what its base needs there.
fn follow_base(properties: &mut MaterialProperties, base: &ReflectTexelMaterial) {
    // Bevy takes these from the extension alone.
    properties.shadows_enabled &= base.casts_shadows;
    properties.prepass_enabled &= base.has_prepass;

    let has_vertex = properties.get_shader(PrepassVertexShader).is_some();
    let has_fragment = properties.get_shader(PrepassFragmentShader).is_some();
    if has_fragment {
        properties.prepass_specialize = Some(specialize_with_fragment);
    }
    if let Some(shader) = &base.prepass_shader
        && (has_vertex || has_fragment || properties.alpha_mode != AlphaMode::Opaque)
    {
        if !has_vertex {
            properties.add_shader(PrepassVertexShader, shader.clone());
        }
        if !has_fragment {
            properties.add_shader(PrepassFragmentShader, shader.clone());
        }
    }
}

/// The function is private to Bevy, so it is taken from the first prepared material.
#[derive(Resource, Default)]
struct BevysPrepassSpecializer(Option<PrepassSpecializeFn>);

/// Bevy runs a declared fragment shader in a depth-only pass only under some alpha modes. An
/// extension may cut holes under any.
fn specialize_with_fragment(
    world: &mut World,
    mut key: ErasedMaterialPipelineKey,
    layout: &MeshVertexBufferLayoutRef,
    properties: &Arc<MaterialProperties>,
) -> Result<CachedRenderPipelineId, SpecializedMeshPipelineError> {
    let mesh_key: MeshPipelineKey = key.mesh_key.downcast();
    key.mesh_key = ErasedMeshPipelineKey::new(mesh_key | MeshPipelineKey::MAY_DISCARD);
    let specialize = world.resource::<BevysPrepassSpecializer>().0;
    specialize.expect("it is kept before it is replaced")(world, key, layout, properties)
}
