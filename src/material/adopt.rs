//! Finishes what Bevy has prepared for a material, before any mesh is queued with it.

use std::{hash::Hash, sync::Arc};

use bevy::{
    ecs::system::StaticSystemParam,
    material::MaterialProperties,
    pbr::{PreparedMaterial, PrepassFragmentShader, PrepassVertexShader},
    platform::collections::{HashMap, HashSet},
    prelude::*,
    render::{
        Render, RenderApp, RenderSystems,
        erased_render_asset::{ErasedRenderAssets, ExtractedAssets, prepare_erased_assets},
        render_resource::PipelineCache,
        renderer::RenderDevice,
    },
};

use super::{ReflectTexelMaterial, base::Base, draw::OwnDrawFunctions, fit::FittedGroups, prepass};
use crate::{texture::gathered::Gathered, view::frame::SharedFrame};

#[derive(Resource)]
struct Adoption<M: Material> {
    base: Base<M>,
    /// Extracted, and not prepared yet.
    waiting: HashMap<AssetId<M>, Waiting<M>>,
    adopted: HashSet<AssetId<M>>,
}

struct Waiting<M> {
    /// `None` unless its bind group may need fitting.
    value: Option<M>,
    moves_vertices: bool,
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
    let has_any = |known: Res<Adoption<M>>| !known.waiting.is_empty() || !known.adopted.is_empty();
    render_app
        .insert_resource(Adoption {
            base,
            waiting: default(),
            adopted: default(),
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
    mut gathered: ResMut<Gathered>,
) {
    for id in &extracted.removed {
        adoption.waiting.remove(id);
        adoption.adopted.remove(id);
        fitted.remove(id.untyped());
        gathered.set_user(id.untyped(), Vec::new());
    }
    for (id, material) in &extracted.extracted {
        let base = adoption.base.of(material);
        gathered.set_user(id.untyped(), base.gathered());
        let is_tight = base.state().limits.device.is_tight();
        let waiting = Waiting {
            value: is_tight.then(|| material.clone()),
            moves_vertices: base.reach() != Vec3::ZERO,
        };
        adoption.waiting.insert(*id, waiting);
    }
}

fn adopt<M: Material>(
    mut adoption: ResMut<Adoption<M>>,
    mut prepared: ResMut<ErasedRenderAssets<PreparedMaterial>>,
    draw_functions: Res<OwnDrawFunctions>,
    mut frame: ResMut<SharedFrame>,
    mut fitted: ResMut<FittedGroups>,
    (device, pipelines): (Res<RenderDevice>, Res<PipelineCache>),
    mut param: StaticSystemParam<M::Param>,
) {
    let Adoption {
        base,
        waiting,
        adopted,
    } = &mut *adoption;
    waiting.retain(|id, extracted| {
        let material = prepared.get_mut(*id);
        let Some(properties) = material.and_then(|material| Arc::get_mut(&mut material.properties))
        else {
            return true;
        };
        draw_functions.install(properties);
        follow_base(properties, &base.kind, extracted.moves_vertices);
        if let (Some(value), Some(layout), false) = (
            &extracted.value,
            &properties.material_layout,
            properties.bindless,
        ) {
            let layout = pipelines.get_bind_group_layout(layout);
            let mut group = default();
            if value
                .build_bind_group(&layout, &device, &mut param, false, &mut group)
                .is_ok()
            {
                fitted.insert(*id, group);
            }
        }
        adopted.insert(*id);
        false
    });
    frame.wanted |= !adopted.is_empty();
}

/// Gives the shadows and prepasses of a material, extended or not, what its base needs there.
fn follow_base(
    properties: &mut MaterialProperties,
    base: &ReflectTexelMaterial,
    moves_vertices: bool,
) {
    // Bevy takes these from the extension alone.
    properties.shadows_enabled &= base.casts_shadows;
    properties.prepass_enabled &= base.has_prepass;

    let has_vertex = properties.get_shader(PrepassVertexShader).is_some();
    let has_fragment = properties.get_shader(PrepassFragmentShader).is_some();
    properties.prepass_specialize = Some(match has_fragment {
        true => prepass::specialize_with_fragment,
        false => prepass::specialize,
    });
    if let Some(shader) = &base.prepass_shader
        && (moves_vertices
            || has_vertex
            || has_fragment
            || properties.alpha_mode != AlphaMode::Opaque)
    {
        if !has_vertex {
            properties.add_shader(PrepassVertexShader, shader.clone());
        }
        if !has_fragment {
            properties.add_shader(PrepassFragmentShader, shader.clone());
        }
    }
}
