//! Ties a material type to the texture table: it reports its slots, binds again when their plans
//! change, and has its render-world copy pointed at the planned textures.

use std::{any::TypeId, hash::Hash};

use bevy::{
    asset::UntypedAssetId,
    prelude::*,
    render::{
        Render, RenderApp, RenderSystems,
        erased_render_asset::{ExtractedAssets, prepare_erased_assets},
        render_resource::{AsBindGroup, BindingType, SamplerBindingType, TextureFormat},
        renderer::RenderDevice,
    },
};

use super::{
    gpu::{Gpu, InstallSystems},
    plan::{Usage, View},
    table::Textures,
};
use crate::{
    TexelSystems,
    sampler::{Emulation, PresetRef, Sampling},
};

/// An image that a material binds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slot {
    pub field: &'static str,
    pub image: AssetId<Image>,
    pub preset: Option<PresetRef>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly every slot is bound")]
pub(crate) enum SlotState {
    /// Bevy deals with it.
    Unchanged,
    /// Something is loading or being built, so the material keeps its last good bindings.
    Waiting,
    /// The handle is reserved, and nothing is behind it yet.
    Absent,
    /// The image failed or does not suit, which is reported.
    Missing,
    Bound(Bound),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bound {
    pub source: AssetId<Image>,
    pub view: View,
    pub stamp: u64,
    pub sampling: Sampling,
    pub emulation: Emulation,
    pub format: TextureFormat,
}

/// A slot's state, with the handle to bind where that is not the slot's own.
pub(crate) type Binding = (SlotState, Option<Handle<Image>>);

/// How to find and redirect the images of `M`.
pub(crate) trait Slots<M>: 'static {
    /// `non_filtering` says whether the type has a binding that refuses filtering samplers.
    fn slots(material: &M, non_filtering: bool) -> Vec<Slot>;
    /// Applies one binding for each slot, in order.
    fn bind(material: &mut M, bindings: Vec<Binding>);
}

/// Has the table follow the images of `M`, which binds them by their own handles.
pub(crate) fn follow<M: Asset + AsBindGroup, S: Slots<M>>(app: &mut App) {
    // The order among types of material does not matter, as each has its own keys in the table.
    app.add_systems(
        Last,
        (
            report_slots::<M, S>
                .run_if(on_message::<AssetEvent<M>>)
                .in_set(TexelSystems::Slots)
                .ambiguous_with(TexelSystems::Slots),
            bind_again::<M>
                .run_if(|textures: Res<Textures>| !textures.stale.is_empty())
                .in_set(TexelSystems::Refresh)
                .ambiguous_with(TexelSystems::Refresh),
        ),
    );
}

/// As [`follow`], and gives each slot a texture and a sampler of its own.
pub(crate) fn follow_and_redirect<M: Material, S: Slots<M>>(app: &mut App)
where
    M::Data: Eq + Hash + Clone,
{
    follow::<M, S>(app);
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        render_app.add_systems(
            Render,
            redirect::<M, S>
                .run_if(any_extracted::<M>)
                .in_set(RenderSystems::PrepareAssets)
                .in_set(RedirectSystems)
                .ambiguous_with(RedirectSystems)
                .after(InstallSystems)
                .before(prepare_erased_assets::<MeshMaterial3d<M>>),
        );
    }
}

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RedirectSystems;

pub(crate) fn any_extracted<M: Material>(assets: Res<ExtractedAssets<MeshMaterial3d<M>>>) -> bool
where
    M::Data: Eq + Hash + Clone,
{
    !assets.extracted.is_empty() || !assets.removed.is_empty()
}

fn report_slots<M: Asset + AsBindGroup, S: Slots<M>>(
    mut events: MessageReader<AssetEvent<M>>,
    materials: Res<Assets<M>>,
    device: Option<Res<RenderDevice>>,
    mut non_filtering: Local<Option<bool>>,
    mut textures: ResMut<Textures>,
) {
    let Some(device) = device else { return };
    let non_filtering = *non_filtering.get_or_insert_with(|| {
        let entries = M::bind_group_layout_entries(&device, true);
        let refusing = BindingType::Sampler(SamplerBindingType::NonFiltering);
        entries.iter().any(|entry| entry.ty == refusing)
    });
    for event in events.read() {
        let (AssetEvent::Added { id } | AssetEvent::Modified { id } | AssetEvent::Removed { id }) =
            *event
        else {
            continue;
        };
        let slots = materials
            .get(id)
            .map(|material| S::slots(material, non_filtering));
        textures.set_slots(id.untyped(), slots.unwrap_or_default());
        textures.fresh.insert(id.untyped());
    }
}

/// Material bind groups ignore changes to images, so the material itself must seem changed.
fn bind_again<M: Asset>(mut textures: ResMut<Textures>, mut materials: ResMut<Assets<M>>) {
    let of_this_type = |id: &UntypedAssetId| id.type_id() == TypeId::of::<M>();
    for id in textures.stale.extract_if(of_this_type) {
        if let Some(material) = materials.get_mut(id.typed::<M>()) {
            material.into_inner();
        }
    }
}

fn redirect<M: Material, S: Slots<M>>(
    mut extracted: ResMut<ExtractedAssets<MeshMaterial3d<M>>>,
    mut gpu: Gpu,
) where
    M::Data: Eq + Hash + Clone,
{
    extracted.extracted.retain_mut(|(id, material)| {
        let bindings = gpu.bindings(id.untyped());
        let waits = bindings
            .iter()
            .any(|(state, _)| *state == SlotState::Waiting);
        if !waits {
            S::bind(material, bindings);
        }
        !waits
    });
}
