//! The systems that serve either of this crate's materials.

use std::sync::Arc;

use bevy::{
    asset::AssetEventSystems,
    material::key::ErasedMaterialKey,
    pbr::{PreparedMaterial, PrepassFragmentShader},
    platform::collections::{HashMap, HashSet},
    prelude::*,
    reflect::GetTypeRegistration,
    render::{
        Render, RenderApp, RenderSystems,
        erased_render_asset::{ErasedRenderAssets, ExtractedAssets, prepare_erased_assets},
        renderer::RenderAdapterInfo,
    },
    shader::load_shader_library,
};

use super::{
    bindings::{MaterialState, Placed, ShaderVariant},
    blinn_phong::{PREPASS_SHADER, Shading},
    frame::{self, DrawWithFrame, SharedFrame},
    motion::Motion,
};
use crate::{
    TexelSystems, TexturePlugin, add_once, ensure_asset,
    file::{Format, loader::register_format},
    pipelines::AwaitPipelines,
    texture::slots::{Bindings, Redirect, Slot, SlotState, Slots, follow_and_redirect},
};

/// What quality tiers, debug views and the driver ask of every material.
#[derive(Resource, Clone, Copy, Debug, PartialEq)]
pub(crate) struct MaterialLimits {
    pub max_shading: Shading,
    pub normal_maps: bool,
    pub debug_views: bool,
    /// The driver is lavapipe before Mesa 26, which `bindings.wgsl` steers round in two places.
    pub old_lavapipe: bool,
}

impl Default for MaterialLimits {
    fn default() -> Self {
        Self {
            max_shading: Shading::Phong,
            normal_maps: true,
            debug_views: false,
            old_lavapipe: false,
        }
    }
}

/// The WGSL modules, and the frame data that they read.
#[derive(Default)]
pub(crate) struct ShadingPlugin;

impl Plugin for ShadingPlugin {
    fn build(&self, app: &mut App) {
        add_once::<TexturePlugin>(app);
        app.init_resource::<MaterialLimits>();
        if app.get_sub_app(RenderApp).is_none() {
            return;
        }
        load_shader_library!(app, "shaders/bindings.wgsl");
        load_shader_library!(app, "shaders/frame.wgsl");
        load_shader_library!(app, "shaders/geometry.wgsl");
        load_shader_library!(app, "shaders/lighting.wgsl");
        load_shader_library!(app, "shaders/mesh.wgsl");
        load_shader_library!(app, "shaders/reflectance.wgsl");
        load_shader_library!(app, "shaders/sampling.wgsl");
        load_shader_library!(app, "shaders/shadows.wgsl");
        frame::plugin(app);
    }

    fn finish(&self, app: &mut App) {
        frame::add_draw_commands(app);
        let adapter = app.world().get_resource::<RenderAdapterInfo>();
        let lavapipe = adapter.filter(|adapter| adapter.name.starts_with("llvmpipe"));
        let version = lavapipe.and_then(|adapter| {
            adapter
                .driver_info
                .strip_prefix("Mesa ")?
                .split('.')
                .next()?
                .parse::<u32>()
                .ok()
        });
        app.world_mut()
            .resource_mut::<MaterialLimits>()
            .old_lavapipe = version.is_some_and(|major| major < 26);
    }
}

pub(super) trait TexelMaterial:
    Material<Data = ShaderVariant> + Format + GetTypeRegistration
{
    fn maps(&self) -> Vec<Placed>;
    /// The speed of each of its motions, which keep their indices from edit to edit.
    fn speeds(&self) -> Vec<Vec2>;
    fn state_mut(&mut self) -> &mut MaterialState;
}

pub(super) fn add_material<M: TexelMaterial>(app: &mut App) {
    add_once::<ShadingPlugin>(app);
    ensure_asset::<Mesh>(app);
    app.add_plugins(MaterialPlugin::<M>::default())
        .add_systems(
            PostUpdate,
            follow_limits::<M>
                .run_if(resource_changed::<MaterialLimits>)
                .before(AssetEventSystems),
        )
        .add_systems(
            Last,
            keep_state::<M>
                .run_if(on_message::<AssetEvent<M>>)
                .in_set(TexelSystems::Slots)
                .ambiguous_with(TexelSystems::Slots),
        );
    register_format::<M>(app);
    follow_and_redirect::<M, OwnSlots>(app);
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        let prepare = prepare_erased_assets::<MeshMaterial3d<M>>;
        render_app
            .insert_resource(Adoption::<M> {
                waiting: default(),
                keys: default(),
            })
            .add_systems(
                Render,
                (
                    note_extracted::<M>
                        .run_if(|assets: Res<ExtractedAssets<MeshMaterial3d<M>>>| {
                            !assets.extracted.is_empty() || !assets.removed.is_empty()
                        })
                        .before(prepare),
                    adopt::<M>
                        .run_if(|known: Res<Adoption<M>>| {
                            !known.waiting.is_empty() || !known.keys.is_empty()
                        })
                        .after(prepare),
                )
                    .in_set(RenderSystems::PrepareAssets)
                    // Each type of material has its own entries in the tables that they share.
                    .ambiguous_with(RenderSystems::PrepareAssets),
            );
    }
}

struct OwnSlots;

impl<M: TexelMaterial> Slots<M> for OwnSlots {
    fn slots(material: &M, _: bool) -> Vec<Slot> {
        material.maps().into_iter().map(|map| map.slot).collect()
    }
}

impl<M: TexelMaterial> Redirect<M> for OwnSlots {
    fn bind(material: &mut M, mut bindings: Bindings) -> bool {
        let maps = material.maps().into_iter().map(|map| {
            let (state, stand_in) = bindings.next(&map.slot.image);
            (map.place, state, stand_in)
        });
        let state = material.state_mut();
        state.maps = maps.collect();
        state.maps.iter().all(|map| map.1 != SlotState::Loading)
    }
}

fn follow_limits<M: TexelMaterial>(limits: Res<MaterialLimits>, mut materials: ResMut<Assets<M>>) {
    if !limits.is_added() {
        materials.iter_mut().for_each(drop);
    }
}

/// Writes the state into each material that is about to be extracted. It is kept here too,
/// since a reload replaces the whole material.
fn keep_state<M: TexelMaterial>(
    mut events: MessageReader<AssetEvent<M>>,
    mut materials: ResMut<Assets<M>>,
    mut motions: Local<HashMap<AssetId<M>, Vec<Motion>>>,
    limits: Res<MaterialLimits>,
    time: Res<Time<Virtual>>,
) {
    for event in events.read() {
        match *event {
            AssetEvent::Added { id } | AssetEvent::Modified { id } => {
                let Some(material) = materials.get_mut_untracked(id) else {
                    continue;
                };
                let before = motions.entry(id).or_default();
                let speeds = material.speeds().into_iter().enumerate();
                let now = speeds.map(|(index, speed)| match before.get(index) {
                    Some(motion) => motion.continued(speed, time.elapsed_secs_f64()),
                    None => Motion::new(speed),
                });
                *before = now.collect();
                let state = material.state_mut();
                state.motions.clone_from(before);
                state.limits = *limits;
            }
            AssetEvent::Removed { id } => drop(motions.remove(&id)),
            _ => {}
        }
    }
}

#[derive(Resource)]
struct Adoption<M: Asset> {
    /// Extracted, and not prepared yet.
    waiting: HashSet<AssetId<M>>,
    keys: HashMap<AssetId<M>, ErasedMaterialKey>,
}

fn note_extracted<M: TexelMaterial>(
    extracted: Res<ExtractedAssets<MeshMaterial3d<M>>>,
    mut adoption: ResMut<Adoption<M>>,
) {
    for id in &extracted.removed {
        adoption.waiting.remove(id);
        adoption.keys.remove(id);
    }
    adoption
        .waiting
        .extend(extracted.extracted.iter().map(|(id, _)| *id));
}

/// Has each newly prepared material drawn with the frame's bind group.
fn adopt<M: TexelMaterial>(
    mut adoption: ResMut<Adoption<M>>,
    mut prepared: ResMut<ErasedRenderAssets<PreparedMaterial>>,
    draw: DrawWithFrame,
    mut await_pipelines: ResMut<AwaitPipelines>,
    mut frame: ResMut<SharedFrame>,
) {
    let Adoption { waiting, keys } = &mut *adoption;
    waiting.retain(|id| {
        let material = prepared.get_mut(*id);
        let Some(properties) = material.and_then(|material| Arc::get_mut(&mut material.properties))
        else {
            return true;
        };
        draw.replace_functions(properties);
        // Bevy takes alpha to coverage for opaque in a prepass unless the material has a shader
        // there. The others declare none, so that opaque ones cast shadows in one batch.
        if properties.alpha_mode == AlphaMode::AlphaToCoverage {
            properties.add_shader(PrepassFragmentShader, PREPASS_SHADER);
        }
        let before = keys.insert(*id, properties.material_key.clone());
        await_pipelines.0 |= before.is_some_and(|key| key != properties.material_key);
        false
    });
    frame.wanted |= !keys.is_empty();
}
