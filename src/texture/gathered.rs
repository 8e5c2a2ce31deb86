//! Arrays that are gathered from ordinary images.
//!
//! The GPU draws each layer and its mips, so the images may have any size and any format that it
//! can sample. An array is drawn whole as its first material is prepared, and a layer again when
//! its texels change. Materials with the same images share one.

use std::sync::{Arc, Mutex};

use bevy::{
    asset::UntypedAssetId,
    ecs::system::SystemParam,
    image::ToExtents,
    platform::collections::{HashMap, HashSet},
    prelude::*,
    render::{
        Render, RenderApp, RenderStartup, RenderSystems,
        render_asset::RenderAssets,
        render_resource::TextureView,
        renderer::{RenderDevice, RenderQueue},
        texture::{FallbackImage, GpuImage},
    },
};
use wgpu::{BindingResource, TextureFormat, TextureUsages, util::DeviceExt};

use super::{builds::BuildId, gpu::Rewritten, slots::Bound};
use crate::{
    locking::lock,
    mipmap::{Channel, NormalPacking, TextureRole},
    sampler::MagFilter,
};

/// Larger images are shrunk to this side. Eight layers of it take 171 MiB.
const LARGEST: u32 = 2048;

pub(super) fn plugin(app: &mut App) {
    let Some(render_app) = app.get_sub_app_mut(RenderApp) else {
        return;
    };
    render_app
        .init_resource::<Gathered>()
        .add_systems(RenderStartup, |mut gathered: ResMut<Gathered>| {
            *gathered = default()
        })
        .add_systems(
            Render,
            refresh
                .run_if(|gathered: Res<Gathered>| !lock(&gathered.arrays).is_empty())
                .in_set(RenderSystems::PrepareResources),
        );
}

/// One image of a layer, with all that decides what is read from it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Ingredient {
    image: AssetId<Image>,
    texture: (u64, Option<BuildId>),
    format: TextureFormat,
    packing: NormalPacking,
    channel: Channel,
    is_blocky: bool,
}

impl Ingredient {
    pub(crate) fn new(image: AssetId<Image>, bound: &Bound, channel: Option<Channel>) -> Self {
        Self {
            image,
            texture: (bound.generation, bound.view.build),
            format: bound.format,
            packing: bound.packing,
            channel: channel.unwrap_or(Channel::R),
            is_blocky: matches!(
                bound.sampling.mag_filter,
                MagFilter::Nearest | MagFilter::Sharp
            ),
        }
    }
}

/// What an array is made of.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Contents {
    pub role: TextureRole,
    /// Each layer's map, and the image for its alpha.
    pub layers: Vec<[Option<Ingredient>; 2]>,
}

struct Array {
    texture: wgpu::Texture,
    view: TextureView,
    is_new: bool,
}

/// The arrays, and the materials that use them.
#[derive(Resource, Default)]
pub struct Gathered {
    // Materials ask while they are prepared, when they can only read resources.
    arrays: Mutex<HashMap<Contents, Array>>,
    painters: Mutex<HashMap<TextureFormat, Arc<Painter>>>,
    users: HashMap<UntypedAssetId, Vec<Contents>>,
    has_new_users: bool,
}

impl Gathered {
    /// Records the arrays that a material needs. One that none needs is dropped.
    pub(crate) fn set_user(&mut self, material: UntypedAssetId, contents: Vec<Contents>) {
        self.has_new_users |= match contents.is_empty() {
            true => self.users.remove(&material).is_some(),
            false => self.users.insert(material, contents).is_some(),
        };
    }
}

/// What it takes to draw arrays.
#[doc(hidden)]
#[derive(SystemParam)]
pub struct Gatherer<'w> {
    gathered: Res<'w, Gathered>,
    images: Res<'w, RenderAssets<GpuImage>>,
    fallback: Res<'w, FallbackImage>,
    device: Res<'w, RenderDevice>,
    queue: Res<'w, RenderQueue>,
}

/// Mirrors `gathered.wgsl`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Job {
    channel: [f32; 4],
    size: [f32; 2],
    layer: u32,
    flags: u32,
}

/// Made here and not by Bevy's cache, since a material cannot be drawn before its array is.
struct Painter {
    first: wgpu::RenderPipeline,
    next: wgpu::RenderPipeline,
    smooth: wgpu::Sampler,
    blocky: wgpu::Sampler,
}

impl Painter {
    fn new(device: &wgpu::Device, format: TextureFormat) -> Self {
        let module = device.create_shader_module(wgpu::include_wgsl!("gathered.wgsl"));
        let [first, next] = ["first", "next"].map(|entry_point| {
            device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
                label: Some("texel_gather"),
                layout: None,
                vertex: wgpu::VertexState {
                    module: &module,
                    entry_point: None,
                    compilation_options: default(),
                    buffers: &[],
                },
                fragment: Some(wgpu::FragmentState {
                    module: &module,
                    entry_point: Some(entry_point),
                    compilation_options: default(),
                    targets: &[Some(format.into())],
                }),
                primitive: default(),
                depth_stencil: None,
                multisample: default(),
                multiview_mask: None,
                cache: None,
            })
        });
        let [smooth, blocky] =
            [wgpu::FilterMode::Linear, wgpu::FilterMode::Nearest].map(|filter| {
                device.create_sampler(&wgpu::SamplerDescriptor {
                    address_mode_u: wgpu::AddressMode::Repeat,
                    address_mode_v: wgpu::AddressMode::Repeat,
                    mag_filter: filter,
                    min_filter: filter,
                    ..default()
                })
            });
        Self {
            first,
            next,
            smooth,
            blocky,
        }
    }
}

fn flags(role: TextureRole, [map, alpha]: &[Option<Ingredient>; 2]) -> u32 {
    let in_map = |test: fn(&Ingredient) -> bool| map.as_ref().is_some_and(test);
    let in_order = [
        role == TextureRole::Normal,
        map.is_some(),
        alpha.is_some(),
        role != TextureRole::Color && in_map(|map| map.format.is_srgb()),
        alpha.is_some_and(|alpha| alpha.format.is_srgb()),
        in_map(|map| is_signed(map.format)),
        in_map(|map| map.packing != NormalPacking::Rgb),
        in_map(|map| map.packing == NormalPacking::Dxt5nm),
    ];
    (0..)
        .zip(in_order)
        .map(|(bit, is_set)| u32::from(is_set) << bit)
        .sum()
}

/// Whether a normal map of this format holds values from -1 to 1.
pub(crate) fn is_signed(format: TextureFormat) -> bool {
    use TextureFormat as F;
    matches!(
        format,
        F::Rg8Snorm
            | F::Rgba8Snorm
            | F::Rg16Snorm
            | F::Rgba16Snorm
            | F::Bc5RgSnorm
            | F::EacRg11Snorm
    )
}

impl Gatherer<'_> {
    /// The array, which is drawn if it is new. `None` while an image is not on the GPU.
    pub(crate) fn view(&self, contents: Contents) -> Option<TextureView> {
        let mut arrays = lock(&self.gathered.arrays);
        if let Some(array) = arrays.get(&contents) {
            return Some(array.view.clone());
        }
        let mut size = UVec2::ONE;
        for ingredient in contents.layers.iter().flatten().flatten() {
            size = size.max(
                self.images
                    .get(ingredient.image)?
                    .size_2d()
                    .min(UVec2::splat(LARGEST)),
            );
        }
        let count = contents.layers.len() as u32;
        let texture = self
            .device
            .wgpu_device()
            .create_texture(&wgpu::TextureDescriptor {
                label: Some("texel_gathered"),
                size: wgpu::Extent3d {
                    // WebGL2 takes one layer for a flat texture, and six for a cube.
                    depth_or_array_layers: count + u32::from(count == 1 || count.is_multiple_of(6)),
                    ..size.to_extents()
                },
                mip_level_count: size.max_element().ilog2() + 1,
                sample_count: 1,
                dimension: wgpu::TextureDimension::D2,
                format: match contents.role {
                    TextureRole::Color => TextureFormat::Rgba8UnormSrgb,
                    _ => TextureFormat::Rgba8Unorm,
                },
                usage: TextureUsages::TEXTURE_BINDING | TextureUsages::RENDER_ATTACHMENT,
                view_formats: &[],
            });
        self.draw(&texture, &contents, |_| true);
        let view = TextureView::from(texture.create_view(&default()));
        arrays.insert(
            contents,
            Array {
                texture,
                view: view.clone(),
                is_new: true,
            },
        );
        Some(view)
    }

    /// Draws each layer for one of whose two images `is_wanted` is true.
    fn draw(
        &self,
        texture: &wgpu::Texture,
        contents: &Contents,
        is_wanted: impl Fn(Option<&Ingredient>) -> bool,
    ) {
        let device = self.device.wgpu_device();
        let painter = lock(&self.gathered.painters)
            .entry(texture.format())
            .or_insert_with(|| Arc::new(Painter::new(device, texture.format())))
            .clone();
        let mut encoder = None;
        for (layer, ingredients) in (0..).zip(&contents.layers) {
            if ingredients
                .iter()
                .any(|ingredient| is_wanted(ingredient.as_ref()))
            {
                let encoder =
                    encoder.get_or_insert_with(|| device.create_command_encoder(&default()));
                let job = Job {
                    channel: ingredients[1]
                        .map_or(Channel::R, |alpha| alpha.channel)
                        .mask()
                        .into(),
                    size: default(),
                    layer,
                    flags: flags(contents.role, ingredients),
                };
                for level in 0..texture.mip_level_count() {
                    self.draw_level(encoder, &painter, texture, level, job, ingredients);
                }
            }
        }
        if let Some(encoder) = encoder {
            self.queue.submit([encoder.finish()]);
        }
    }

    fn draw_level(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        painter: &Painter,
        texture: &wgpu::Texture,
        level: u32,
        mut job: Job,
        ingredients: &[Option<Ingredient>; 2],
    ) {
        let device = self.device.wgpu_device();
        let size = texture.size().mip_level_size(level, texture.dimension());
        job.size = [size.width as f32, size.height as f32];
        let uniform = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: Some("texel_gather"),
            contents: bytemuck::bytes_of(&job),
            usage: wgpu::BufferUsages::UNIFORM,
        });
        let one_level = |level| wgpu::TextureViewDescriptor {
            base_mip_level: level,
            mip_level_count: Some(1),
            ..default()
        };
        let above = level
            .checked_sub(1)
            .map(|level| texture.create_view(&one_level(level)));
        let mut resources = vec![(0, uniform.as_entire_binding())];
        let pipeline = if let Some(above) = &above {
            resources.extend([
                (1, BindingResource::Sampler(&painter.smooth)),
                (4, BindingResource::TextureView(above)),
            ]);
            &painter.next
        } else {
            let is_blocky = ingredients
                .iter()
                .flatten()
                .any(|ingredient| ingredient.is_blocky);
            resources.push((
                1,
                BindingResource::Sampler(if is_blocky {
                    &painter.blocky
                } else {
                    &painter.smooth
                }),
            ));
            for (binding, ingredient) in (2..).zip(ingredients) {
                let image = ingredient.and_then(|ingredient| self.images.get(ingredient.image));
                resources.push((
                    binding,
                    BindingResource::TextureView(&image.unwrap_or(&self.fallback.d2).texture_view),
                ));
            }
            &painter.first
        };
        let entries = resources
            .into_iter()
            .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("texel_gather"),
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries.collect::<Vec<_>>(),
        });
        let target = texture.create_view(&wgpu::TextureViewDescriptor {
            dimension: Some(wgpu::TextureViewDimension::D2),
            base_array_layer: job.layer,
            array_layer_count: Some(1),
            ..one_level(level)
        });
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            label: Some("texel_gather"),
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &target,
                depth_slice: None,
                resolve_target: None,
                ops: default(),
            })],
            ..default()
        });
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.draw(0..3, 0..1);
    }
}

/// Drops the arrays that no material needs, and draws again the layers whose texels have changed.
fn refresh(mut access: ParamSet<(ResMut<Gathered>, Gatherer)>, rewritten: Res<Rewritten>) {
    let gathered = &mut *access.p0();
    if std::mem::take(&mut gathered.has_new_users) {
        let needed: HashSet<_> = gathered.users.values().flatten().collect();
        lock(&gathered.arrays).retain(|contents, _| needed.contains(contents));
    }
    let gatherer = access.p1();
    let is_stale = |ingredient: &Ingredient| {
        let by_gpu = TextureUsages::RENDER_ATTACHMENT | TextureUsages::STORAGE_BINDING;
        let image = gatherer.images.get(ingredient.image);
        image.is_some_and(|image| {
            rewritten.0.contains(&ingredient.image) || image.texture.usage().intersects(by_gpu)
        })
    };
    for (contents, array) in lock(&gatherer.gathered.arrays).iter_mut() {
        if !std::mem::take(&mut array.is_new) {
            gatherer.draw(&array.texture, contents, |ingredient| {
                ingredient.is_some_and(is_stale)
            });
        }
    }
}
