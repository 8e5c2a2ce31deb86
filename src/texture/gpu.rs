//! The render world's half, and the only code that touches `GpuImage`.

use std::sync::Arc;

use bevy::{
    asset::{UntypedAssetId, uuid::Uuid},
    ecs::system::SystemParam,
    image::TextureFormatPixelInfo,
    platform::collections::{HashMap, HashSet},
    prelude::*,
    render::{
        MainWorld, Render, RenderApp, RenderStartup, RenderSystems,
        render_asset::{ExtractedAssets, RenderAssets, prepare_assets},
        render_resource::{
            DefaultImageSampler, Sampler, TexelCopyBufferLayout, TexelCopyTextureInfo,
            TextureUsages, TextureView, TextureViewDescriptor, TextureViewDimension,
        },
        renderer::{RenderDevice, RenderQueue},
        texture::GpuImage,
    },
};

use super::{
    facts::{Device, Facts},
    plan::{Recipe, View},
    slots::{Binding, Bound, SlotState},
    table::Textures,
};
use crate::sampler::Hardware;

/// A change that the main world sends.
pub(crate) enum Order {
    Upload(AssetId<Image>, Box<Upload>),
    /// What an image's own handle and its variants show, and which built textures stay.
    Image {
        id: AssetId<Image>,
        handles: Vec<(AssetId<Image>, View)>,
        builds: Vec<Recipe>,
    },
    Forget(AssetId<Image>),
    Material(UntypedAssetId, Vec<SlotState>),
}

pub(crate) struct Upload {
    pub recipe: Recipe,
    pub in_place: bool,
    pub image: Image,
    /// The levels to add below the image's one.
    pub levels: Vec<Vec<u8>>,
}

/// After this set, every image's `GpuImage` is as planned.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct InstallSystems;

pub(super) fn plugin(app: &mut App) {
    let Some(render_app) = app.get_sub_app_mut(RenderApp) else {
        return;
    };
    render_app
        .init_resource::<GpuTextures>()
        .add_systems(RenderStartup, forget_device)
        .add_systems(ExtractSchedule, take_orders)
        .add_systems(
            Render,
            (
                screen_uploads.before(prepare_assets::<GpuImage>),
                install
                    .in_set(InstallSystems)
                    .after(prepare_assets::<GpuImage>),
            )
                .in_set(RenderSystems::PrepareAssets),
        );
}

struct Built {
    recipe: Recipe,
    in_place: bool,
    /// Its view shows level 0 alone.
    image: GpuImage,
    all_levels: TextureView,
}

#[derive(Default)]
struct Managed {
    /// The image as Bevy prepared it, but with the texture that was built in its place.
    own: Option<GpuImage>,
    builds: Vec<Built>,
    handles: Vec<(AssetId<Image>, View)>,
    samplers: Vec<Arc<Sampler>>,
}

#[derive(Default)]
struct MaterialTextures {
    states: Vec<SlotState>,
    stand_ins: Vec<(AssetId<Image>, Bound)>,
    samplers: Vec<Arc<Sampler>>,
}

#[derive(Resource, Default)]
pub(crate) struct GpuTextures {
    orders: Vec<Order>,
    images: HashMap<AssetId<Image>, Managed>,
    materials: HashMap<UntypedAssetId, MaterialTextures>,
    /// Images to install as soon as Bevy has prepared them.
    unsettled: HashSet<AssetId<Image>>,
    /// Materials whose stand-ins wait for such an image.
    waiting: HashSet<UntypedAssetId>,
    /// Shared by descriptor, since devices cap their number. The `Arc` counts our own uses.
    samplers: HashMap<Hardware, Arc<Sampler>>,
    stand_ins_made: u64,
}

fn forget_device(mut gpu: ResMut<GpuTextures>) {
    gpu.images.clear();
    gpu.samplers.clear();
}

fn take_orders(mut main: ResMut<MainWorld>, mut gpu: ResMut<GpuTextures>) {
    gpu.orders
        .append(&mut main.resource_mut::<Textures>().orders);
}

/// Looks over what Bevy is about to upload.
fn screen_uploads(
    mut extracted: ResMut<ExtractedAssets<GpuImage>>,
    mut images: ResMut<RenderAssets<GpuImage>>,
    mut gpu: ResMut<GpuTextures>,
    device: Res<RenderDevice>,
) {
    if extracted.extracted.is_empty() {
        return;
    }
    let device = Device::of(&device);
    extracted.extracted.retain(|(id, image)| {
        let texture = &image.texture_descriptor;
        // The main world reports it; uploading it would end the game.
        if device.refusal(&Facts::of(image)).is_some() {
            return false;
        }
        // Into an old texture Bevy writes level 0 alone, which would leave the others stale.
        if texture.mip_level_count > 1 && image.data.is_some() {
            images.remove(*id);
        }
        if let Some(managed) = gpu.images.get_mut(id) {
            managed.own = None;
            gpu.unsettled.insert(*id);
        }
        true
    });
}

#[derive(SystemParam)]
pub(crate) struct Gpu<'w> {
    state: ResMut<'w, GpuTextures>,
    images: ResMut<'w, RenderAssets<GpuImage>>,
    device: Res<'w, RenderDevice>,
    queue: Res<'w, RenderQueue>,
    default_sampler: Res<'w, DefaultImageSampler>,
}

fn install(
    mut gpu: Gpu,
    #[cfg(feature = "sprite")] mut sprites: Option<ResMut<bevy::sprite_render::SpriteAssetEvents>>,
) {
    for order in std::mem::take(&mut gpu.state.orders) {
        gpu.carry_out(order);
    }
    for id in std::mem::take(&mut gpu.state.unsettled) {
        let changed = gpu.settle(id);
        // Sprites and UI cache their bind groups until they hear of a change.
        #[cfg(feature = "sprite")]
        if let Some(sprites) = &mut sprites {
            sprites
                .images
                .extend(changed.iter().map(|&id| AssetEvent::Modified { id }));
        }
        drop(changed);
    }
    for material in std::mem::take(&mut gpu.state.waiting) {
        gpu.install_stand_ins(material);
    }
    gpu.state
        .samplers
        .retain(|_, sampler| Arc::strong_count(sampler) > 1);
}

impl Gpu<'_> {
    fn carry_out(&mut self, order: Order) {
        match order {
            Order::Upload(id, upload) => {
                let built = self.upload(*upload);
                let builds = &mut self.state.images.entry(id).or_default().builds;
                builds.retain(|other| other.recipe != built.recipe);
                builds.push(built);
                self.state.unsettled.insert(id);
            }
            Order::Image {
                id,
                handles,
                builds,
            } => {
                let managed = self.state.images.entry(id).or_default();
                managed
                    .builds
                    .retain(|built| builds.contains(&built.recipe));
                managed.handles = handles;
                self.state.unsettled.insert(id);
            }
            Order::Forget(id) => drop(self.state.images.remove(&id)),
            Order::Material(id, states) if states.is_empty() => {
                self.remove_stand_ins(id);
                self.state.materials.remove(&id);
            }
            Order::Material(id, states) => {
                self.state.materials.entry(id).or_default().states = states
            }
        }
    }

    fn upload(&self, upload: Upload) -> Built {
        let Upload {
            recipe,
            in_place,
            image,
            levels,
        } = upload;
        let mut descriptor = image.texture_descriptor;
        descriptor.mip_level_count += levels.len() as u32;
        descriptor.usage |= TextureUsages::COPY_DST;
        if !in_place {
            descriptor.view_formats = &[];
        }
        let data = image.data.unwrap_or_default();
        let texture = if levels.is_empty() {
            self.device
                .create_texture_with_data(&self.queue, &descriptor, image.data_order, &data)
        } else {
            let texture = self.device.create_texture(&descriptor);
            let texel = descriptor.format.pixel_size().unwrap_or_default() as u32;
            for (mip_level, texels) in (0..).zip([&data].into_iter().chain(&levels)) {
                let size = descriptor
                    .size
                    .mip_level_size(mip_level, descriptor.dimension);
                let destination = TexelCopyTextureInfo {
                    mip_level,
                    ..texture.as_image_copy()
                };
                let layout = TexelCopyBufferLayout {
                    offset: 0,
                    bytes_per_row: Some(size.width * texel),
                    rows_per_image: Some(size.height),
                };
                self.queue.write_texture(destination, texels, layout, size);
            }
            texture
        };
        let own_dimension = image
            .texture_view_descriptor
            .and_then(|view| view.dimension);
        let all = TextureViewDescriptor {
            dimension: recipe
                .cube
                .then_some(TextureViewDimension::Cube)
                .or(own_dimension),
            ..default()
        };
        let given = TextureViewDescriptor {
            mip_level_count: (!levels.is_empty()).then_some(1),
            ..all.clone()
        };
        Built {
            recipe,
            in_place,
            all_levels: texture.create_view(&all),
            image: GpuImage {
                texture_view: texture.create_view(&given),
                texture,
                sampler: (**self.default_sampler).clone(),
                texture_descriptor: descriptor,
                texture_view_descriptor: Some(given),
                had_data: true,
            },
        }
    }

    /// Installs an image's handles, and returns those that changed.
    fn settle(&mut self, id: AssetId<Image>) -> Vec<AssetId<Image>> {
        let Some(managed) = self.state.images.get_mut(&id) else {
            return Vec::new();
        };
        if managed.own.is_none() {
            managed.own = self.images.get(id).cloned();
        }
        let Some(own) = &mut managed.own else {
            self.state.unsettled.insert(id);
            return Vec::new();
        };
        if let Some(built) = managed.builds.iter().find(|built| built.in_place) {
            *own = GpuImage {
                sampler: own.sampler.clone(),
                ..built.image.clone()
            };
        }
        let mut samplers = Vec::new();
        let mut changed = Vec::new();
        for (handle, view) in managed.handles.clone() {
            if let Some(image) = self.realize(id, view, &mut samplers) {
                self.images.insert(handle, image);
                changed.push(handle);
            }
        }
        self.state.images.entry(id).or_default().samplers = samplers;
        changed
    }

    /// The texture and sampler of a view; `None` while the image is not on the GPU.
    fn realize(
        &mut self,
        source: AssetId<Image>,
        view: View,
        samplers: &mut Vec<Arc<Sampler>>,
    ) -> Option<GpuImage> {
        let managed = self.state.images.get(&source);
        let own = managed.map_or_else(|| self.images.get(source), |managed| managed.own.as_ref());
        let builds = managed.into_iter().flat_map(|managed| &managed.builds);
        let mut image = match builds
            .into_iter()
            .find(|built| Some(built.recipe) == view.recipe)
        {
            Some(built) => {
                let mut image = built.image.clone();
                if view.mips {
                    image.texture_view = built.all_levels.clone();
                }
                image.sampler = own.map_or(image.sampler, |own| own.sampler.clone());
                image
            }
            None => own?.clone(),
        };
        if let Some(hardware) = view.sampler {
            let create = || Arc::new(self.device.create_sampler(&hardware.descriptor()));
            let sampler = self.state.samplers.entry(hardware).or_insert_with(create);
            image.sampler = (**sampler).clone();
            samplers.push(sampler.clone());
        }
        Some(image)
    }

    /// What a material is to bind. Unless it must wait, its stand-ins are made anew.
    pub(crate) fn bindings(&mut self, material: UntypedAssetId) -> Vec<Binding> {
        let known = self.state.materials.get(&material);
        let states = known.map_or(Vec::new(), |known| known.states.clone());
        if states.is_empty() || states.contains(&SlotState::Waiting) {
            return states.into_iter().map(|state| (state, None)).collect();
        }
        self.remove_stand_ins(material);
        let mut stand_ins = Vec::new();
        let bindings = states.into_iter().map(|state| match state {
            SlotState::Bound(bound) if bound.view != View::UNCHANGED => {
                self.state.stand_ins_made += 1;
                let id = Uuid::from_u64_pair(
                    u64::from_be_bytes(*b"bv_texel"),
                    self.state.stand_ins_made,
                );
                stand_ins.push((id.into(), bound));
                (state, Some(id.into()))
            }
            _ => (state, None),
        });
        let bindings = bindings.collect();
        self.state.materials.entry(material).or_default().stand_ins = stand_ins;
        self.install_stand_ins(material);
        bindings
    }

    fn install_stand_ins(&mut self, material: UntypedAssetId) {
        let Some(known) = self.state.materials.get(&material) else {
            return;
        };
        let mut samplers = Vec::new();
        for (id, bound) in known.stand_ins.clone() {
            match self.realize(bound.source, bound.view, &mut samplers) {
                Some(image) => drop(self.images.insert(id, image)),
                None => drop(self.state.waiting.insert(material)),
            }
        }
        self.state.materials.entry(material).or_default().samplers = samplers;
    }

    fn remove_stand_ins(&mut self, material: UntypedAssetId) {
        let known = self.state.materials.get_mut(&material);
        for (id, _) in known
            .into_iter()
            .flat_map(|known| known.stand_ins.drain(..))
        {
            self.images.remove(id);
        }
    }
}
