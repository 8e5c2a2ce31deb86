//! Ties a material type to the texture table: it reports its slots, binds again when their plans
//! change, and has its render-world copy pointed at the planned textures.

use std::{any::TypeId, hash::Hash, marker::PhantomData};

use bevy::{
    asset::UntypedAssetId,
    ecs::system::SystemParam,
    platform::collections::HashSet,
    prelude::*,
    render::{
        Extract, Render, RenderApp,
        camera::DirtySpecializationSystems,
        erased_render_asset::{AssetExtractionSystems, ExtractedAssets, prepare_erased_assets},
        render_asset::prepare_assets,
        render_resource::{AsBindGroup, BindingType, SamplerBindingType, TextureFormat},
        renderer::RenderDevice,
        texture::GpuImage,
    },
};

use super::{gpu::View, plan::Usage, table::Textures};
use crate::{
    mipmap::NormalPacking,
    sampler::{Emulation, PresetRef, Sampling, TierSampling},
    schedule::TexelSystems,
    warming::{self, Extraction, Requeue},
};

/// An image that a material binds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slot {
    pub field: &'static str,
    pub image: Handle<Image>,
    pub preset: Option<PresetRef>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SlotState {
    /// Bevy deals with it.
    Unchanged,
    /// The image is loading, and the material has never been drawn. As in Bevy, it waits.
    Loading,
    /// There is nothing to bind yet, so the map is left out.
    Absent,
    /// The image failed or does not suit, which is reported.
    Missing,
    Bound(Bound),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bound {
    pub view: View,
    /// The image's, so that a new texture behind the same view is a change too.
    pub generation: u64,
    pub sampling: Sampling,
    pub emulation: Emulation,
    pub format: TextureFormat,
    /// Where the texture that is bound now has its normals.
    pub packing: NormalPacking,
    /// Whether the image's own texture, which may be bound at any time, has them packed.
    pub is_packed: bool,
    /// Whether the channel that the slot asks for has been moved into red.
    pub has_moved_channel: bool,
    /// Whether its levels record the fine shape that they have lost.
    pub has_spread: bool,
    /// Whether the texture is a stack, of which `LiveCuts` has the cube or the array.
    pub is_cut_live: bool,
}

/// What one slot is to bind.
pub(crate) struct Binding {
    /// The image that the slot held when it was reported.
    pub own: AssetId<Image>,
    pub state: SlotState,
    /// The handle to bind, where that is not the slot's own.
    pub instead: Option<Handle<Image>>,
}

/// A material's bindings, in the order of its slots.
pub(crate) struct Bindings(std::vec::IntoIter<Binding>);

impl Bindings {
    /// The binding for the next slot, which holds `image`. If the game has edited the material
    /// since it was reported, there is none until the next frame.
    pub(crate) fn next(&mut self, image: &Handle<Image>) -> (SlotState, Option<Handle<Image>>) {
        let binding = self.0.next().filter(|binding| binding.own == image.id());
        binding.map_or((SlotState::Unchanged, None), |binding| {
            (binding.state, binding.instead)
        })
    }

    pub(crate) fn remaining(&self) -> &[Binding] {
        self.0.as_slice()
    }
}

/// How to find the images of `M`.
pub(crate) trait Slots<M>: Send + Sync + 'static {
    /// `non_filtering` says whether the type has a binding that refuses filtering samplers.
    fn slots(&self, material: &M, non_filtering: bool) -> Vec<Slot>;
}

/// How to point the render world's copy of `M` at other images.
pub(crate) trait Redirect<M>: Slots<M> {
    /// Returns whether the material can go on to be prepared.
    fn bind(&self, material: &mut M, bindings: Bindings) -> bool;
}

/// The materials that were added or edited in this frame, from `Slots` until `Textures`.
#[derive(SystemParam)]
pub(crate) struct EditedMaterials<'w> {
    textures: Res<'w, Textures>,
}

impl EditedMaterials<'_> {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &UntypedAssetId> {
        self.textures.edited.iter()
    }
}

/// Has materials bind again in this frame, without an edit. For systems in `Slots`.
#[derive(SystemParam)]
pub(crate) struct Rebinds<'w> {
    textures: ResMut<'w, Textures>,
}

impl Rebinds<'_> {
    pub(crate) fn add(&mut self, material: UntypedAssetId) {
        self.textures.to_rebind.push(material);
    }
}

/// Tells what materials would bind.
#[derive(SystemParam)]
pub(crate) struct SlotTable<'w> {
    textures: Res<'w, Textures>,
}

impl SlotTable<'_> {
    /// A material's bindings, with the sampling and the emulation that `tier` would give them.
    pub(crate) fn bindings_under(
        &self,
        material: UntypedAssetId,
        tier: Option<&TierSampling>,
    ) -> Bindings {
        let bindings = self
            .textures
            .bindings(material, |used| self.textures.state_under(used, tier));
        Bindings(bindings.into_iter())
    }
}

pub(super) fn plugin(app: &mut App) {
    app.init_resource::<Echoes>();
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        render_app.add_systems(
            ExtractSchedule,
            requeue_meshes.in_set(DirtySpecializationSystems::CheckForChanges),
        );
    }
}

#[derive(Resource)]
struct Registered<M>(PhantomData<M>);

/// Whether `M` is being registered for the first time.
pub(crate) fn first_time<M: Asset>(app: &mut App) -> bool {
    let first = !app.world().contains_resource::<Registered<M>>();
    app.insert_resource(Registered::<M>(PhantomData));
    first
}

#[derive(Resource)]
struct Finder<S>(S);

fn follow<M: Asset + AsBindGroup, S: Slots<M>>(app: &mut App, finder: S) {
    app.insert_resource(Finder(finder));
    // The order among types of material does not matter, as each has its own keys in the table.
    app.add_systems(
        Last,
        report_slots::<M, S>
            .run_if(on_message::<AssetEvent<M>>)
            .in_set(ReportSystems)
            .in_set(TexelSystems::Slots)
            .ambiguous_with(TexelSystems::Slots),
    );
}

/// Has the table follow the images of a 2D or UI material, which binds their own handles.
pub(super) fn follow_2d<M: Asset + AsBindGroup, S: Slots<M>>(app: &mut App, finder: S) {
    follow::<M, S>(app, finder);
    app.add_systems(
        Last,
        announce_stale::<M>
            .run_if(|textures: Res<Textures>| !textures.stale.is_empty())
            .in_set(TexelSystems::Refresh)
            .ambiguous_with(TexelSystems::Refresh),
    );
}

/// Has the table follow the images of a 3D material, and gives each slot a texture and a sampler.
pub(crate) fn follow_and_redirect<M: Material, S: Redirect<M>>(app: &mut App, finder: S)
where
    M::Data: Eq + Hash + Clone,
{
    follow::<M, S>(app, finder);
    warming::follow_material::<M>(app);
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        render_app
            .add_systems(
                ExtractSchedule,
                redirect::<M, S>
                    .after(AssetExtractionSystems)
                    .before(Extraction::Edits),
            )
            .configure_sets(
                Render,
                ImagesBefore(TypeId::of::<M>())
                    .after(prepare_assets::<GpuImage>)
                    .before(prepare_erased_assets::<MeshMaterial3d<M>>),
            );
    }
}

/// Where, within `TexelSystems::Slots`, materials are asked for their images.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ReportSystems;

/// An empty set. Bevy leaves it to chance whether a 3D material or its images are prepared first.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
struct ImagesBefore(TypeId);

/// The materials whose next `Modified` event is our own.
#[derive(Resource, Default)]
struct Echoes(HashSet<UntypedAssetId>);

fn report_slots<M: Asset + AsBindGroup, S: Slots<M>>(
    mut events: MessageReader<AssetEvent<M>>,
    materials: Res<Assets<M>>,
    device: Option<Res<RenderDevice>>,
    finder: Res<Finder<S>>,
    mut non_filtering: Local<Option<bool>>,
    mut echoes: ResMut<Echoes>,
    mut textures: ResMut<Textures>,
) {
    let Some(device) = device else { return };
    let non_filtering = *non_filtering.get_or_insert_with(|| {
        let entries = M::bind_group_layout_entries(&device, true);
        let refusing = BindingType::Sampler(SamplerBindingType::NonFiltering);
        entries.iter().any(|entry| entry.ty == refusing)
    });
    let mut added = HashSet::new();
    for event in events.read() {
        let id = match *event {
            AssetEvent::Modified { id } if echoes.0.remove(&id.untyped()) => continue,
            AssetEvent::Added { id } => *added.get_or_insert(id),
            AssetEvent::Modified { id }
            | AssetEvent::Removed { id }
            | AssetEvent::Unused { id } => id,
            _ => continue,
        };
        let slots = materials
            .get(id)
            .map(|material| finder.0.slots(material, non_filtering));
        textures.set_slots(id.untyped(), slots.unwrap_or_default(), added.contains(&id));
        textures.edited.insert(id.untyped());
    }
}

fn stale_of<M: Asset>(textures: &Textures) -> impl Iterator<Item = AssetId<M>> {
    textures.stale.iter().filter_map(|id| id.try_typed().ok())
}

/// Bind groups ignore changes to images, so the material itself must seem changed.
fn announce_stale<M: Asset>(
    textures: Res<Textures>,
    mut echoes: ResMut<Echoes>,
    mut events: MessageWriter<AssetEvent<M>>,
) {
    for id in stale_of::<M>(&textures) {
        echoes.0.insert(id.untyped());
        events.write(AssetEvent::Modified { id });
    }
}

/// Adds the stale materials to those that Bevy has extracted, and gives them all their bindings.
fn redirect<M: Material, S: Redirect<M>>(
    textures: Extract<Res<Textures>>,
    materials: Extract<Res<Assets<M>>>,
    finder: Extract<Res<Finder<S>>>,
    extracted: Option<ResMut<ExtractedAssets<MeshMaterial3d<M>>>>,
) where
    M::Data: Eq + Hash + Clone,
{
    let Some(mut extracted) = extracted else {
        return;
    };
    for id in stale_of::<M>(&textures) {
        if let Some(material) = materials.get(id)
            && extracted.added.insert(id)
        {
            extracted.extracted.push((id, material.clone()));
        }
    }
    extracted.extracted.retain_mut(|(id, material)| {
        let bindings = textures.bindings(id.untyped(), |used| used.state);
        finder.0.bind(material, Bindings(bindings.into_iter()))
    });
}

/// A material that binds again may get another place in Bevy's tables, or another pipeline, so its
/// meshes must be told as they are after an edit.
fn requeue_meshes(textures: Extract<Res<Textures>>, mut requeue: Requeue) {
    if !textures.stale.is_empty() {
        requeue.add_users(|material| textures.stale.contains(&material));
    }
}
