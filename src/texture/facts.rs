//! What planning needs to know about an image and about the device.

use bevy::{
    image::ImageSampler,
    prelude::*,
    render::{
        render_resource::{
            Extent3d, TextureDimension, TextureFormat, TextureSampleType, TextureUsages,
            TextureViewDimension, WgpuFeatures,
        },
        renderer::RenderDevice,
    },
};

use crate::sampler::Sampling;

/// Marks an image whose four bytes are one float, so that it is never filtered.
pub(crate) const PACKED_DEPTH_LABEL: &str = "texel_packed_depth";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Device {
    pub features: WgpuFeatures,
    pub max_size: u32,
}

impl Device {
    pub(crate) fn of(device: &RenderDevice) -> Self {
        Self {
            features: device.features(),
            max_size: device.limits().max_texture_dimension_2d,
        }
    }

    pub(crate) fn has(&self, format: TextureFormat) -> bool {
        self.features.contains(format.required_features())
    }

    pub(crate) fn filters(&self, format: TextureFormat) -> bool {
        self.has(format)
            && format.sample_type(None, Some(self.features))
                == Some(TextureSampleType::Float { filterable: true })
    }

    pub(crate) fn hardware_borders(&self) -> bool {
        self.features
            .contains(WgpuFeatures::ADDRESS_MODE_CLAMP_TO_BORDER)
    }

    /// Why uploading such an image would end the game, if it would.
    pub(crate) fn refusal(&self, format: TextureFormat, size: Extent3d) -> Option<String> {
        let Extent3d { width, height, .. } = size;
        let (block_width, block_height) = format.block_dimensions();
        if width.max(height) > self.max_size {
            let most = self.max_size;
            Some(format!(
                "it is {width}×{height}, and this device allows {most} a side"
            ))
        } else if !self.has(format) {
            Some(format!("this device lacks its format, {format:?}"))
        } else if width % block_width != 0 || height % block_height != 0 {
            Some(format!(
                "{format:?} needs whole {block_width}×{block_height} blocks"
            ))
        } else {
            None
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Facts {
    pub size: Extent3d,
    pub format: TextureFormat,
    /// The format that shaders see, which a view may change.
    pub view_format: TextureFormat,
    pub dimension: TextureViewDimension,
    pub levels: u32,
    /// `None` for `ImageSampler::Default`.
    pub sampler: Option<Sampling>,
    /// Whether a shader can sample it: it is a texture binding with one sample a texel.
    pub sampled: bool,
    /// Whether its texels come from the CPU alone, and so can be copied and reworked.
    pub reworkable: bool,
    /// Whether Bevy writes new texels into the old texture instead of making another.
    pub rewritten_in_place: bool,
    pub readable: bool,
    pub packed: bool,
}

impl Facts {
    pub(crate) fn of(image: &Image, has_texels: bool) -> Self {
        let texture = &image.texture_descriptor;
        let view = image.texture_view_descriptor.as_ref();
        let dimension = view.and_then(|view| view.dimension);
        let view_format = view.and_then(|view| view.format).unwrap_or(texture.format);
        let whole_view = view.is_none_or(|view| {
            let layers = view.array_layer_count;
            view.base_mip_level == 0
                && view.base_array_layer == 0
                && layers.is_none_or(|layers| layers == texture.size.depth_or_array_layers)
        });
        let gpu_written = TextureUsages::RENDER_ATTACHMENT | TextureUsages::STORAGE_BINDING;
        let packed = texture.label == Some(PACKED_DEPTH_LABEL);
        Self {
            size: texture.size,
            format: texture.format,
            view_format,
            dimension: dimension.unwrap_or(match texture.dimension {
                TextureDimension::D1 => TextureViewDimension::D1,
                TextureDimension::D3 => TextureViewDimension::D3,
                _ if texture.size.depth_or_array_layers > 1 => TextureViewDimension::D2Array,
                _ => TextureViewDimension::D2,
            }),
            levels: texture.mip_level_count,
            sampler: match &image.sampler {
                ImageSampler::Default => None,
                ImageSampler::Descriptor(descriptor) => Some(descriptor.into()),
            },
            sampled: texture.usage.contains(TextureUsages::TEXTURE_BINDING)
                && texture.sample_count == 1
                && image
                    .asset_usage
                    .contains(bevy::asset::RenderAssetUsages::RENDER_WORLD),
            reworkable: has_texels
                && texture.dimension == TextureDimension::D2
                && !texture.usage.intersects(gpu_written)
                && whole_view
                && view_format == texture.format
                && !packed,
            rewritten_in_place: texture.usage.contains(TextureUsages::COPY_DST)
                && texture.mip_level_count == 1
                && texture.format.block_copy_size(None).is_some(),
            readable: image
                .asset_usage
                .contains(bevy::asset::RenderAssetUsages::MAIN_WORLD)
                || (texture.usage.contains(TextureUsages::COPY_SRC)
                    && texture.mip_level_count == 1
                    && !texture.format.is_compressed()),
            packed,
        }
    }

    /// Whether the CPU can filter and convert it.
    pub(crate) fn filterable_on_cpu(&self) -> bool {
        self.reworkable && self.levels == 1 && crate::mipmap::supports(self.format)
    }

    /// The number of levels down to 1×1, of the whole image or of one face of it.
    pub(crate) fn full_levels(&self, face: bool) -> u32 {
        let height = if face { 1 } else { self.size.height };
        self.size.width.max(height).max(1).ilog2() + 1
    }

    /// Six square faces, one above the other.
    pub(crate) fn is_stacked_cube(&self) -> bool {
        let size = self.size;
        (size.height, size.depth_or_array_layers) == (size.width * 6, 1)
            || (size.height, size.depth_or_array_layers) == (size.width, 6)
    }
}
