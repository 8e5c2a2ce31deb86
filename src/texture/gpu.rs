//! The render world's half: it keeps each `GpuImage` as the main world has laid it out.
//!
//! Its work is done before Bevy prepares images, so whatever waits for those finds it finished.
//! For that it uploads the images that it manages itself, with Bevy's own function.

use std::sync::Arc;

use bevy::{
    ecs::system::SystemParam,
    platform::collections::{HashMap, HashSet},
    prelude::*,
    render::{
        MainWorld, Render, RenderApp, RenderStartup, RenderSystems,
        render_asset::{
            ExtractedAssets, RenderAsset, RenderAssetBytesPerFrameLimiter, RenderAssets,
            prepare_assets,
        },
        render_resource::{DefaultImageSampler, Sampler, TextureView},
        renderer::{RenderDevice, RenderQueue},
        texture::GpuImage,
    },
};

use super::{
    builder::Texels,
    builds::{BuildId, Home},
    facts::{Device, Facts},
    plan::Recipe,
    table::Textures,
    upload,
};
use crate::sampler::Hardware;

/// What a handle shows of an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct View {
    /// `None` for the image's own texture.
    pub build: Option<BuildId>,
    /// Whether the built levels show. A use without mips sees level 0 alone.
    pub mips: bool,
    /// `None` for the image's own sampler.
    pub sampler: Option<Hardware>,
}

impl View {
    /// The image as Bevy prepares it.
    pub(super) const OWN: Self = Self {
        build: None,
        mips: false,
        sampler: None,
    };
}

/// All that the GPU is to have of one image.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Layout {
    /// The number of levels to make its own texture with, so that a chain can go inside.
    pub room: Option<u32>,
    pub builds: Vec<BuildId>,
    /// For its own handle, its variants, and the stand-ins that 3D materials bind.
    pub views: Vec<(AssetId<Image>, View)>,
}

/// A change that the main world sends.
pub(super) enum Order {
    Upload(AssetId<Image>, Box<Upload>),
    Layout(AssetId<Image>, Layout),
    Forget(AssetId<Image>),
}

pub(super) struct Upload {
    pub build: BuildId,
    pub home: Home,
    pub recipe: Recipe,
    pub texels: Texels,
}

pub(super) fn plugin(app: &mut App) {
    let Some(render_app) = app.get_sub_app_mut(RenderApp) else {
        return;
    };
    render_app
        .init_resource::<GpuTextures>()
        .init_resource::<Rewritten>()
        .add_systems(RenderStartup, |mut gpu: ResMut<GpuTextures>| {
            *gpu = default()
        })
        .add_systems(ExtractSchedule, take_orders)
        .add_systems(
            Render,
            install
                .in_set(RenderSystems::PrepareAssets)
                .before(prepare_assets::<GpuImage>),
        );
}

struct Built {
    id: BuildId,
    keeps_level_0: bool,
    /// Its view shows level 0 alone. `None` where the levels are inside the image's own texture.
    copy: Option<GpuImage>,
    all_levels: TextureView,
}

#[derive(Default)]
struct Managed {
    layout: Layout,
    /// The image as Bevy prepares it.
    own: Option<GpuImage>,
    /// New texels. For a new texture they may have to wait for `RenderAssetBytesPerFrame`.
    arriving: Option<Image>,
    uploads: Vec<Upload>,
    builds: Vec<Built>,
    samplers: Vec<Arc<Sampler>>,
}

#[derive(Resource, Default)]
struct GpuTextures {
    orders: Vec<Order>,
    images: HashMap<AssetId<Image>, Managed>,
    /// Images whose handles may not be as laid out.
    unsettled: HashSet<AssetId<Image>>,
    /// Shared by descriptor, since devices cap their number. The `Arc` counts our own uses.
    samplers: HashMap<Hardware, Arc<Sampler>>,
}

/// The handles whose textures get new texels in this frame.
#[derive(Resource, Default)]
pub(super) struct Rewritten(pub HashSet<AssetId<Image>>);

fn take_orders(mut main: ResMut<MainWorld>, mut gpu: ResMut<GpuTextures>) {
    gpu.orders
        .append(&mut main.resource_mut::<Textures>().orders);
}

#[derive(SystemParam)]
struct Gpu<'w> {
    state: ResMut<'w, GpuTextures>,
    images: ResMut<'w, RenderAssets<GpuImage>>,
    limiter: Res<'w, RenderAssetBytesPerFrameLimiter>,
    tools: (
        Res<'w, RenderDevice>,
        Res<'w, RenderQueue>,
        Res<'w, DefaultImageSampler>,
    ),
}

fn install(
    mut gpu: Gpu,
    mut extracted: ResMut<ExtractedAssets<GpuImage>>,
    mut rewritten: ResMut<Rewritten>,
    #[cfg(feature = "sprite")] mut sprites: Option<ResMut<bevy::sprite_render::SpriteAssetEvents>>,
) {
    rewritten.0.clear();
    for order in std::mem::take(&mut gpu.state.orders) {
        gpu.carry_out(order);
    }
    let arrivals = std::mem::take(&mut extracted.extracted).into_iter();
    extracted.extracted = arrivals
        .filter_map(|(id, image)| Some((id, gpu.screen(id, image)?)))
        .collect();
    for id in std::mem::take(&mut gpu.state.unsettled) {
        let Some(mut managed) = gpu.state.images.remove(&id) else {
            continue;
        };
        if managed.arriving.is_some() || !managed.uploads.is_empty() {
            rewritten
                .0
                .extend(managed.layout.views.iter().map(|(handle, _)| *handle));
        }
        if !gpu.settle(id, &mut managed) {
            gpu.state.unsettled.insert(id);
        }
        // Sprites and UI cache their bind groups until they hear of a change.
        #[cfg(feature = "sprite")]
        if let Some(sprites) = &mut sprites {
            let handles = managed.layout.views.iter();
            sprites
                .images
                .extend(handles.map(|&(id, _)| AssetEvent::Modified { id }));
        }
        gpu.state.images.insert(id, managed);
    }
    gpu.state
        .samplers
        .retain(|_, sampler| Arc::strong_count(sampler) > 1);
}

impl Gpu<'_> {
    fn carry_out(&mut self, order: Order) {
        let state = &mut *self.state;
        match order {
            Order::Upload(id, upload) => {
                let uploads = &mut state.images.entry(id).or_default().uploads;
                uploads.retain(|older| older.build != upload.build);
                uploads.push(*upload);
                state.unsettled.insert(id);
            }
            Order::Layout(id, layout) => {
                let managed = state.images.entry(id).or_default();
                let (builds, views) = (&layout.builds, &layout.views);
                managed.builds.retain(|built| builds.contains(&built.id));
                managed
                    .uploads
                    .retain(|upload| builds.contains(&upload.build));
                for (handle, _) in &managed.layout.views {
                    if views.iter().all(|(kept, _)| kept != handle) {
                        self.images.remove(*handle);
                    }
                }
                managed.layout = layout;
                state.unsettled.insert(id);
            }
            Order::Forget(id) => {
                for (handle, _) in state.images.remove(&id).unwrap_or_default().layout.views {
                    self.images.remove(handle);
                }
            }
        }
    }

    /// Looks over an image that Bevy is about to upload, and returns it if Bevy is to.
    fn screen(&mut self, id: AssetId<Image>, mut image: Image) -> Option<Image> {
        let (device, queue, _) = &self.tools;
        let facts = Facts::of(&image);
        // The main world reports it; uploading it would end the game.
        if Device::of(device).refusal(&facts).is_some() {
            return None;
        }
        let managed = self.state.images.get_mut(&id);
        let own = managed.as_ref().and_then(|managed| managed.own.as_ref());
        // Into an old texture Bevy writes level 0 alone, which would leave the others stale.
        if let Some(old) = own.or(self.images.get(id))
            && old.texture_descriptor == image.texture_descriptor
            && facts.is_rewritable
            && facts.levels > 1
        {
            upload::write_image(queue, &old.texture, &image);
            image.data = None;
        }
        let Some(managed) = managed else {
            return Some(image);
        };
        managed.arriving = Some(image);
        self.state.unsettled.insert(id);
        None
    }

    /// Brings an image's textures and handles up to date. Returns whether there is no more to do.
    fn settle(&mut self, id: AssetId<Image>, managed: &mut Managed) -> bool {
        if managed.own.is_none() {
            managed.own = self.images.get(id).cloned();
        }
        if let Some(image) = managed.arriving.take() {
            self.receive(id, image, managed);
        }
        if managed.arriving.is_none() {
            for upload in std::mem::take(&mut managed.uploads) {
                self.upload(upload, managed);
            }
        }
        let (mut samplers, mut is_whole) = (Vec::new(), true);
        for (handle, view) in &managed.layout.views {
            match self.realize(managed, *view, &mut samplers) {
                Some(image) => drop(self.images.insert(*handle, image)),
                None => {
                    self.images.remove(*handle);
                    is_whole = false;
                }
            }
        }
        managed.samplers = samplers;
        // Only the limit on uploads delays an image. One that is refused comes by `screen` again.
        self.limiter.max_bytes.is_none() || (is_whole && managed.arriving.is_none())
    }

    /// Does what Bevy does with a new or changed image, but may leave room for a chain.
    fn receive(&mut self, id: AssetId<Image>, image: Image, managed: &mut Managed) {
        let (device, queue, default_sampler) = &self.tools;
        let fits = |own: &GpuImage| own.texture_descriptor == image.texture_descriptor;
        // Only new textures count. We go first, so a video would else keep Bevy's queue waiting.
        if !managed.own.as_ref().is_some_and(fits)
            && !upload::is_within_limit(&self.limiter, &image)
        {
            managed.own = None;
            return managed.arriving = Some(image);
        }
        // A material that we cannot see may have bound such a copy through the image's own handle.
        for built in managed.builds.iter().filter(|built| built.keeps_level_0) {
            if let Some(copy) = &built.copy {
                upload::write_image(queue, &copy.texture, &image);
            }
        }
        let previous = match managed.layout.room {
            Some(levels) if !managed.own.as_ref().is_some_and(fits) => {
                Some(upload::empty(device, &image, levels, default_sampler))
            }
            _ => managed.own.take(),
        };
        let prepared = GpuImage::prepare_asset(image, id, &mut self.tools, previous.as_ref());
        managed.own = prepared.ok().map(|mut own| {
            let is_new = previous.is_none_or(|old| old.texture_view.id() != own.texture_view.id());
            if is_new && own.texture.mip_level_count() > own.texture_descriptor.mip_level_count {
                own.texture_view = upload::view(&own, Some(1));
            }
            own
        });
    }

    fn upload(&self, upload: Upload, managed: &mut Managed) {
        let (device, queue, default_sampler) = &self.tools;
        let Texels { image, levels } = &upload.texels;
        let level_count = image.texture_descriptor.mip_level_count + levels.len() as u32;
        let with_room = (managed.own.as_ref()).filter(|own| {
            upload.home == Home::Inside && own.texture.mip_level_count() == level_count
        });
        let known = managed
            .builds
            .iter()
            .position(|built| built.id == upload.build);
        let built = known.map(|index| managed.builds.swap_remove(index));
        let built = built.unwrap_or_else(|| {
            let (copy, all_levels) = match with_room {
                Some(own) => (None, upload::view(own, None)),
                None => {
                    let image = upload::as_copy(image, upload.recipe.cut);
                    let copy = upload::empty(device, &image, level_count, default_sampler);
                    let all_levels = upload::view(&copy, None);
                    (Some(copy), all_levels)
                }
            };
            Built {
                id: upload.build,
                keeps_level_0: upload.recipe.keeps_level_0,
                copy,
                all_levels,
            }
        });
        if let Some(copy) = &built.copy {
            upload::write_image(queue, &copy.texture, image);
        }
        if let Some(home) = built.copy.as_ref().or(with_room) {
            upload::write_levels(queue, &home.texture, levels);
        }
        managed.builds.push(built);
    }

    /// The texture and sampler of a view; `None` while they are not on the GPU.
    fn realize(
        &mut self,
        managed: &Managed,
        view: View,
        samplers: &mut Vec<Arc<Sampler>>,
    ) -> Option<GpuImage> {
        let own = managed.own.as_ref();
        let built = managed
            .builds
            .iter()
            .find(|built| Some(built.id) == view.build);
        let repaired = built.filter(|built| !built.keeps_level_0);
        let mut image = repaired
            .and_then(|built| built.copy.as_ref())
            .or(own)?
            .clone();
        if view.build.is_some() && view.mips {
            image.texture_view = built?.all_levels.clone();
        }
        image.sampler = match view.sampler {
            Some(hardware) => {
                let create = || Arc::new(self.tools.0.create_sampler(&hardware.descriptor()));
                let sampler = self.state.samplers.entry(hardware).or_insert_with(create);
                samplers.push(sampler.clone());
                (**sampler).clone()
            }
            None => own.map_or(image.sampler, |own| own.sampler.clone()),
        };
        Some(image)
    }
}
