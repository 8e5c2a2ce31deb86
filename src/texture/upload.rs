//! Makes GPU textures, and writes texels into them.

use std::sync::atomic::Ordering;

use bevy::{
    prelude::*,
    render::{
        render_asset::RenderAssetBytesPerFrameLimiter,
        render_resource::{
            Extent3d, Origin3d, Sampler, TexelCopyBufferLayout, TexelCopyTextureInfo, Texture,
            TextureDataOrder, TextureDescriptor, TextureDimension, TextureUsages, TextureView,
            TextureViewDescriptor, TextureViewDimension,
        },
        renderer::{RenderDevice, RenderQueue},
        texture::GpuImage,
    },
};

/// Whether `RenderAssetBytesPerFrame` lets an image be uploaded now. If so, it is counted.
pub(super) fn is_within_limit(limiter: &RenderAssetBytesPerFrameLimiter, image: &Image) -> bool {
    let (Some(most), Some(data)) = (limiter.max_bytes, &image.data) else {
        return true;
    };
    let count = |written: usize| (written < most).then_some(written + data.len());
    let written = &limiter.bytes_written;
    written
        .try_update(Ordering::Relaxed, Ordering::Relaxed, count)
        .is_ok()
}

/// Describes a texture of our own for a built image.
pub(super) fn as_copy(image: &Image, cut: Option<TextureViewDimension>) -> Image {
    let own_view = image.texture_view_descriptor.as_ref();
    Image {
        data: None,
        texture_descriptor: TextureDescriptor {
            usage: image.texture_descriptor.usage | TextureUsages::COPY_DST,
            view_formats: &[],
            ..image.texture_descriptor.clone()
        },
        texture_view_descriptor: Some(TextureViewDescriptor {
            dimension: cut.or(own_view.and_then(|view| view.dimension)),
            ..default()
        }),
        ..Image::default_uninit()
    }
}

/// An image's texture with this many levels. Its view and its descriptor have the image's own.
pub(super) fn empty(
    device: &RenderDevice,
    image: &Image,
    levels: u32,
    sampler: &Sampler,
) -> GpuImage {
    let texture = device.create_texture(&TextureDescriptor {
        mip_level_count: levels,
        ..image.texture_descriptor.clone()
    });
    let shown = TextureViewDescriptor {
        mip_level_count: Some(image.texture_descriptor.mip_level_count),
        ..image.texture_view_descriptor.clone().unwrap_or_default()
    };
    GpuImage {
        texture_view: texture.create_view(&shown),
        texture,
        sampler: sampler.clone(),
        texture_descriptor: image.texture_descriptor.clone(),
        texture_view_descriptor: image.texture_view_descriptor.clone(),
        had_data: true,
    }
}

/// Another view of an image, with this many levels or all of them.
pub(super) fn view(image: &GpuImage, levels: Option<u32>) -> TextureView {
    image.texture.create_view(&TextureViewDescriptor {
        mip_level_count: levels,
        ..image.texture_view_descriptor.clone().unwrap_or_default()
    })
}

/// Writes every level and layer that an image has.
pub(super) fn write_image(queue: &RenderQueue, texture: &Texture, image: &Image) {
    let Some(mut data) = image.data.as_deref() else {
        return;
    };
    let descriptor = &image.texture_descriptor;
    let (levels, layers) = (descriptor.mip_level_count, descriptor.array_layer_count());
    for index in 0..levels * layers {
        let (level, layer) = match image.data_order {
            TextureDataOrder::LayerMajor => (index % levels, index / levels),
            TextureDataOrder::MipMajor => (index / layers, index % layers),
        };
        write_layer(queue, texture, level, layer, &mut data);
    }
}

/// Writes the levels from 1 on, each with all its layers.
pub(super) fn write_levels(queue: &RenderQueue, texture: &Texture, levels: &[Vec<u8>]) {
    for (level, data) in (1..).zip(levels) {
        let mut data = data.as_slice();
        for layer in 0..texture.depth_or_array_layers() {
            write_layer(queue, texture, level, layer, &mut data);
        }
    }
}

/// Writes one layer of one level from the start of `data`, and leaves the rest in `data`.
fn write_layer(
    queue: &RenderQueue,
    texture: &Texture,
    mip_level: u32,
    layer: u32,
    data: &mut &[u8],
) {
    let (format, dimension) = (texture.format(), texture.dimension());
    let level = texture.size().mip_level_size(mip_level, dimension);
    let size = Extent3d {
        depth_or_array_layers: match dimension {
            TextureDimension::D3 => level.depth_or_array_layers,
            _ => 1,
        },
        ..level.physical_size(format)
    };
    let (block_width, block_height) = format.block_dimensions();
    let row = size.width / block_width * format.block_copy_size(None).unwrap_or_default();
    let rows = size.height / block_height;
    let length = row as usize * rows as usize * size.depth_or_array_layers as usize;
    let Some(texels) = data.split_off(..length) else {
        return;
    };
    let destination = TexelCopyTextureInfo {
        mip_level,
        origin: Origin3d {
            x: 0,
            y: 0,
            z: layer,
        },
        ..texture.as_image_copy()
    };
    let layout = TexelCopyBufferLayout {
        offset: 0,
        bytes_per_row: Some(row),
        rows_per_image: Some(rows),
    };
    queue.write_texture(destination, texels, layout, size);
}
