//! A material's bind group, made from its uniform and its slots.
//!
//! Binding 0 is the uniform, followed by each slot's emulation and transform. Each slot then has a texture and a
//! sampler. With bindless materials those numbers index a table instead. Either way an extension
//! is free to use the numbers from 50 up.

pub use bevy::{
    ecs::system::SystemParamItem,
    render::{
        render_resource::{
            AsBindGroup, AsBindGroupError, BindGroupBuilder, BindGroupLayout, BindGroupLayoutEntry,
            BindlessDescriptor, BindlessSlabResourceLimit,
        },
        renderer::RenderDevice,
    },
};
use bevy::{
    ecs::system::lifetimeless::SRes,
    prelude::*,
    render::{
        render_asset::RenderAssets,
        render_resource::{
            AUTO_BINDLESS_SLAB_RESOURCE_LIMIT, BindingNumber, BindingType,
            BindlessBufferDescriptor, BindlessIndex, BindlessIndexTableDescriptor,
            BindlessResourceType, IntoBindGroupLayoutEntryBuilder, SamplerBindingType,
            ShaderStages, ShaderType, TextureSampleType, TextureViewDimension,
            UnpreparedBindingResource,
            binding_types::{sampler, storage_buffer_read_only_sized, uniform_buffer_sized},
            create_bindless_bind_group_layout_entries,
            encase::{UniformBuffer, internal::WriteInto},
        },
        settings::WgpuFeatures,
        texture::{FallbackImage, GpuImage},
    },
};

use super::{MapTransform, TexelKey, TexelMaterial, maps::uv_matrix};
use crate::{
    sampler::Emulation,
    texture::{gathered::Gatherer, live_cuts::LiveCuts},
};

/// Implements `AsBindGroup` for a [`TexelMaterial`](crate::TexelMaterial), from its uniform, key
/// and slots. It is bindless where the device allows.
#[macro_export]
macro_rules! texel_bind_group {
    ($material:ty) => {
        const _: () = {
            use $crate::bind_group as group;

            impl group::AsBindGroup for $material {
                type Data = $crate::TexelKey<<Self as $crate::TexelMaterial>::Key>;
                type Param = group::Images;

                fn label() -> &'static str {
                    <Self as $crate::TexelMaterial>::BINDINGS
                }
                fn bind_group_data(&self) -> Self::Data {
                    group::key(self)
                }
                fn build_bind_group(
                    &self,
                    _: &group::BindGroupLayout,
                    device: &group::RenderDevice,
                    images: &mut group::SystemParamItem<'_, '_, Self::Param>,
                    _: bool,
                    output: &mut group::BindGroupBuilder,
                ) -> ::core::result::Result<(), group::AsBindGroupError> {
                    group::resources(self, device, images, output)
                }
                fn bind_group_layout_entries(
                    device: &group::RenderDevice,
                    no_bindless: bool,
                ) -> Vec<group::BindGroupLayoutEntry> {
                    group::layout::<Self>(device, no_bindless)
                }
                fn bindless_slot_count() -> Option<group::BindlessSlabResourceLimit> {
                    <Self as $crate::TexelMaterial>::IS_BINDLESS
                        .then_some(group::BindlessSlabResourceLimit::Auto)
                }
                fn bindless_supported(device: &group::RenderDevice) -> bool {
                    group::can_be_bindless::<Self>(device)
                }
                fn bindless_descriptor() -> Option<group::BindlessDescriptor> {
                    <Self as $crate::TexelMaterial>::IS_BINDLESS
                        .then(group::bindless_descriptor::<Self>)
                }
            }
        };
    };
}

pub(crate) use texel_bind_group;

/// What the uniform holds for each slot. `maps.wesl` mirrors it.
#[derive(ShaderType)]
struct MapData {
    emulation: Emulation,
    matrix: Vec4,
    offset: Vec2,
    /// The channel to read, or -1 for all.
    channel: i32,
}

/// The textures and samplers that an extension can have on any device.
const ROOM_FOR_EXTENSIONS: u32 = 7;

/// The binding of the array that holds the uniforms of bindless materials.
pub(super) const UNIFORMS: u32 = 10;

/// The bindings of the texture and of the sampler of the slot at `index`.
pub(super) fn bindings_of(index: usize) -> [u32; 2] {
    [1, 2].map(|first| first + 2 * index as u32)
}

pub(super) fn binding_count<M: TexelMaterial>() -> u32 {
    bindings_of(M::SLOTS.len())[0]
}

/// A `MapData` starts at a multiple of 16 bytes.
fn own_size<M: TexelMaterial>() -> usize {
    (M::Uniform::min_size().get() as usize).next_multiple_of(16)
}

/// WGSL has no empty arrays, and one `MapData` also gives the struct its alignment.
pub(super) fn map_count<M: TexelMaterial>() -> usize {
    M::SLOTS.len().max(1)
}

fn uniform_size<M: TexelMaterial>() -> usize {
    own_size::<M>() + map_count::<M>() * MapData::min_size().get() as usize
}

fn encode(value: &(impl ShaderType + WriteInto), bytes: &mut [u8]) {
    UniformBuffer::new(bytes)
        .write(value)
        .expect("the bytes were sized for it");
}

#[doc(hidden)]
pub type Images = (
    SRes<RenderAssets<GpuImage>>,
    SRes<FallbackImage>,
    SRes<LiveCuts>,
    Gatherer<'static>,
);

#[doc(hidden)]
pub fn key<M: TexelMaterial>(material: &M) -> TexelKey<M::Key> {
    TexelKey::of(material)
}

#[doc(hidden)]
pub fn resources<M: TexelMaterial>(
    material: &M,
    device: &RenderDevice,
    (images, fallback, live_cuts, gatherer): &SystemParamItem<Images>,
    output: &mut BindGroupBuilder,
) -> Result<(), AsBindGroupError> {
    let state = material.state();
    if state.drawn.is_none() {
        // Bevy's own draw commands would not fit its pipelines.
        error_once!(
            "`{}`, or an extension of it, is not drawn: it needs `register_texel_material`, and \
             the base type needs `#[reflect(TexelMaterial)]`",
            M::short_type_path()
        );
        return Err(AsBindGroupError::RetryNextUpdate);
    }
    let BindGroupBuilder {
        binding_resources: bindings,
        data_buffer: bytes,
    } = output;
    let start = bytes.len();
    bytes.resize(start + uniform_size::<M>(), 0);
    let (own, maps) = bytes[start..].split_at_mut(own_size::<M>());
    encode(&material.uniform(), own);
    for (index, slot) in M::SLOTS.iter().enumerate() {
        let filling = state.bound(slot.name);
        let (view, image) = match (filling, slot.dimension()) {
            (Some((bound, handle)), dimension) => {
                let source = slot.source(material);
                let MapTransform {
                    scale,
                    offset,
                    rotation,
                } = source.transform.unwrap_or_default();
                let data = MapData {
                    emulation: bound.emulation,
                    matrix: uv_matrix(scale, rotation).to_cols_array().into(),
                    offset,
                    channel: source
                        .channel
                        .filter(|_| !bound.has_moved_channel)
                        .map_or(-1, |channel| channel as i32),
                };
                encode(
                    &data,
                    &mut maps[index * MapData::min_size().get() as usize..],
                );
                let image = images
                    .get(handle)
                    .ok_or(AsBindGroupError::RetryNextUpdate)?;
                let cut = bound
                    .is_cut_live
                    .then(|| live_cuts.view(handle.id(), image, dimension, device));
                match slot.contents(material, state) {
                    Some(contents) => (
                        Some(
                            gatherer
                                .view(contents)
                                .ok_or(AsBindGroupError::RetryNextUpdate)?,
                        ),
                        image,
                    ),
                    None if slot.is_gathered() => (None, &fallback.d2_array),
                    None => (cut, image),
                }
            }
            (None, TextureViewDimension::Cube) => (None, &fallback.cube),
            (None, TextureViewDimension::D2Array) => (None, &fallback.d2_array),
            (None, _) => (None, &fallback.d2),
        };
        // Mesa 22 takes an anisotropic footprint from the UVs, whatever gradient it is given, and
        // visits every texel of it. Between layers and patches, that takes minutes for one frame.
        let hardware = filling.and_then(|(bound, _)| bound.view.sampler);
        let sampler = match hardware {
            Some(hardware) if slot.is_gathered() && state.limits.device.old_lavapipe => {
                device.create_sampler(&hardware.isotropic().descriptor())
            }
            _ => image.sampler.clone(),
        };
        bindings.extend(bindings_of(index).into_iter().zip([
            UnpreparedBindingResource::TextureView(
                slot.dimension(),
                view.unwrap_or_else(|| image.texture_view.clone()),
            ),
            UnpreparedBindingResource::Sampler(SamplerBindingType::Filtering, sampler),
        ]));
    }
    bindings.push((
        0,
        UnpreparedBindingResource::Data(start as u32..bytes.len() as u32),
    ));
    Ok(())
}

#[doc(hidden)]
pub fn can_be_bindless<M: TexelMaterial>(device: &RenderDevice) -> bool {
    let limits = device.limits();
    M::IS_BINDLESS
        && device
            .features()
            .contains(WgpuFeatures::TEXTURE_BINDING_ARRAY)
        && limits.max_storage_buffers_per_shader_stage > 0
        && limits.max_binding_array_sampler_elements_per_shader_stage
            >= AUTO_BINDLESS_SLAB_RESOURCE_LIMIT * M::SLOTS.len() as u32
}

fn resource_types<M: TexelMaterial>() -> Vec<BindlessResourceType> {
    let slots = M::SLOTS.iter();
    let maps = slots.flat_map(|slot| {
        [
            slot.dimension().into(),
            BindlessResourceType::SamplerFiltering,
        ]
    });
    [BindlessResourceType::DataBuffer]
        .into_iter()
        .chain(maps)
        .collect()
}

#[doc(hidden)]
pub fn layout<M: TexelMaterial>(
    device: &RenderDevice,
    no_bindless: bool,
) -> Vec<BindGroupLayoutEntry> {
    let stages = ShaderStages::VERTEX_FRAGMENT;
    let size = (uniform_size::<M>() as u64).try_into().ok();
    if !no_bindless && can_be_bindless::<M>(device) {
        let mut entries = create_bindless_bind_group_layout_entries(
            binding_count::<M>(),
            AUTO_BINDLESS_SLAB_RESOURCE_LIMIT,
            BindingNumber(0),
            &resource_types::<M>(),
        );
        entries.push(storage_buffer_read_only_sized(false, size).build(UNIFORMS, stages));
        return entries;
    }
    let limits = device.limits();
    let most = limits
        .max_sampled_textures_per_shader_stage
        .min(limits.max_samplers_per_shader_stage);
    let room = most.saturating_sub(ROOM_FOR_EXTENSIONS) as usize;
    let mut entries = vec![uniform_buffer_sized(false, size).build(0, stages)];
    for (index, slot) in M::SLOTS.iter().enumerate() {
        let [texture_binding, sampler_binding] = bindings_of(index);
        // Bevy makes this layout with an extension's entries added. One that no stage sees does not
        // count towards the limits, and `fit` shows it to the pipelines that need it.
        let stages = if index < room {
            stages
        } else {
            ShaderStages::NONE
        };
        let texture = BindingType::Texture {
            sample_type: TextureSampleType::Float { filterable: true },
            view_dimension: slot.dimension(),
            multisampled: false,
        };
        entries.extend([
            texture
                .into_bind_group_layout_entry_builder()
                .build(texture_binding, stages),
            sampler(SamplerBindingType::Filtering).build(sampler_binding, stages),
        ]);
    }
    entries
}

#[doc(hidden)]
pub fn bindless_descriptor<M: TexelMaterial>() -> BindlessDescriptor {
    let uniforms = BindlessBufferDescriptor {
        binding_number: BindingNumber(UNIFORMS),
        bindless_index: BindlessIndex(0),
        size: Some(uniform_size::<M>()),
    };
    let table = BindlessIndexTableDescriptor {
        indices: BindlessIndex(0)..BindlessIndex(binding_count::<M>()),
        binding_number: BindingNumber(0),
    };
    BindlessDescriptor {
        resources: resource_types::<M>().into(),
        buffers: vec![uniforms].into(),
        index_tables: vec![table].into(),
    }
}
