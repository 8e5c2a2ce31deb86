//! What planning needs to know about an image and about the device.

use bevy::{
    asset::RenderAssetUsages,
    image::ImageSampler,
    prelude::*,
    render::{
        render_resource::{
            Extent3d, TextureDescriptor, TextureDimension, TextureFormat, TextureSampleType,
            TextureUsages, TextureViewDescriptor, TextureViewDimension, WgpuFeatures,
        },
        renderer::RenderDevice,
    },
};

use crate::sampler::Sampling;

/// Marks an image whose four bytes are one float, so that it is never filtered.
pub(crate) const PACKED_DEPTH_LABEL: &str = "texel_packed_depth";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Device {
    pub features: WgpuFeatures,
    pub max_size: u32,
    max_volume_size: u32,
    max_layers: u32,
}

impl Device {
    pub(super) fn of(device: &RenderDevice) -> Self {
        let limits = device.limits();
        Self {
            features: device.features(),
            max_size: limits.max_texture_dimension_2d,
            max_volume_size: limits.max_texture_dimension_3d,
            max_layers: limits.max_texture_array_layers,
        }
    }

    pub(super) fn has(&self, format: TextureFormat) -> bool {
        self.features.contains(format.required_features())
    }

    pub(super) fn filters(&self, format: TextureFormat) -> bool {
        self.has(format)
            && format.sample_type(None, Some(self.features))
                == Some(TextureSampleType::Float { filterable: true })
    }

    pub(super) fn hardware_borders(&self) -> bool {
        self.features
            .contains(WgpuFeatures::ADDRESS_MODE_CLAMP_TO_BORDER)
    }

    /// The same device without its optional features.
    pub(super) fn bare(self) -> Self {
        let features = WgpuFeatures::empty();
        Self { features, ..self }
    }

    /// Why uploading such an image would end the game, if it would.
    pub(super) fn refusal(&self, facts: &Facts) -> Option<String> {
        let Facts { format, size, .. } = *facts;
        let (width, height, depth) = (size.width, size.height, size.depth_or_array_layers);
        let volume = facts.dimension == TextureViewDimension::D3;
        let (most, most_layers) = match volume {
            true => (self.max_volume_size, self.max_volume_size),
            false => (self.max_size, self.max_layers),
        };
        let sliced = (
            format.is_bcn(),
            WgpuFeatures::TEXTURE_COMPRESSION_BC_SLICED_3D,
        );
        let sliced = [
            sliced,
            (
                format.is_astc(),
                WgpuFeatures::TEXTURE_COMPRESSION_ASTC_SLICED_3D,
            ),
        ];
        let slices = sliced
            .iter()
            .any(|(applies, feature)| *applies && self.features.contains(*feature));
        Some(if let Some(defect) = facts.defect {
            defect.into()
        } else if width.max(height) > most {
            format!("it is {width}×{height}, and this device allows {most} a side")
        } else if depth > most_layers {
            format!("it has {depth} layers, and this device allows {most_layers}")
        } else if !self.has(format) || (volume && format.is_compressed() && !slices) {
            format!("this device lacks its format, {format:?}")
        } else if size.physical_size(format) != size {
            let (block_width, block_height) = format.block_dimensions();
            format!("{format:?} needs whole {block_width}×{block_height} blocks")
        } else {
            return None;
        })
    }
}

/// What no device accepts. Bevy's KTX2 and DDS loaders pass on whatever a file's header says.
fn defect(image: &Image, dimension: TextureViewDimension) -> Option<&'static str> {
    let texture = &image.texture_descriptor;
    let (format, size) = (texture.format, texture.size);
    let bytes = || {
        let (block_width, block_height) = format.block_dimensions();
        let block = u128::from(format.block_copy_size(None).unwrap_or(0));
        let levels = (0..).map_while(|level| texture.mip_level_size(level));
        let blocks = levels.map(|level| {
            let (columns, rows) = (
                level.width.div_ceil(block_width),
                level.height.div_ceil(block_height),
            );
            u128::from(columns) * u128::from(rows) * u128::from(level.depth_or_array_layers)
        });
        blocks.sum::<u128>() * block
    };
    let cube = matches!(
        dimension,
        TextureViewDimension::Cube | TextureViewDimension::CubeArray
    );
    Some(
        if size.width.min(size.height).min(size.depth_or_array_layers) == 0 {
            "it has no texels"
        } else if !(1..=size.max_mips(texture.dimension)).contains(&texture.mip_level_count) {
            "its number of mip levels does not fit its size"
        } else if cube && (size.width != size.height || size.depth_or_array_layers < 6) {
            "a cube map needs six square faces"
        } else if texture.dimension == TextureDimension::D1 && format.is_compressed() {
            "a 1D texture cannot be compressed"
        } else if texture.dimension != TextureDimension::D2 && format.is_depth_stencil_format() {
            "a depth texture must be 2D"
        } else if image
            .data
            .as_ref()
            .is_some_and(|data| (data.len() as u128) < bytes())
        {
            "its data is too short for its size and format"
        } else {
            return None;
        },
    )
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Facts {
    pub size: Extent3d,
    pub format: TextureFormat,
    /// The format that shaders see, which a view may change.
    pub view_format: TextureFormat,
    pub dimension: TextureViewDimension,
    pub levels: u32,
    /// `None` for `ImageSampler::Default`.
    pub sampler: Option<Sampling>,
    pub uploaded: bool,
    /// Whether a shader can sample it: it is a texture binding with one sample a texel.
    pub sampled: bool,
    /// Whether its texels come from the CPU alone, and so can be copied and reworked.
    pub reworkable: bool,
    /// Whether new texels can be written into its texture.
    pub is_rewritable: bool,
    pub readable: bool,
    pub packed: bool,
    pub defect: Option<&'static str>,
    /// Bevy makes a new texture or view when these change.
    pub descriptors: (
        TextureDescriptor<'static>,
        Option<TextureViewDescriptor<'static>>,
    ),
}

impl Facts {
    pub(super) fn of(image: &Image) -> Self {
        let texture = &image.texture_descriptor;
        let view = image.texture_view_descriptor.as_ref();
        let dimension = view.and_then(|view| view.dimension);
        let dimension = dimension.unwrap_or(match texture.dimension {
            TextureDimension::D1 => TextureViewDimension::D1,
            TextureDimension::D3 => TextureViewDimension::D3,
            _ if texture.size.depth_or_array_layers > 1 => TextureViewDimension::D2Array,
            _ => TextureViewDimension::D2,
        });
        let defect = defect(image, dimension);
        let view_format = view.and_then(|view| view.format).unwrap_or(texture.format);
        let whole_view = view.is_none_or(|view| {
            let layers = view.array_layer_count;
            view.base_mip_level == 0
                && view.base_array_layer == 0
                && layers.is_none_or(|layers| layers == texture.size.depth_or_array_layers)
        });
        let gpu_written = TextureUsages::RENDER_ATTACHMENT | TextureUsages::STORAGE_BINDING;
        let uploaded = image.asset_usage.contains(RenderAssetUsages::RENDER_WORLD);
        let packed = texture.label == Some(PACKED_DEPTH_LABEL);
        Self {
            size: texture.size,
            format: texture.format,
            view_format,
            dimension,
            levels: texture.mip_level_count,
            sampler: match &image.sampler {
                ImageSampler::Default => None,
                ImageSampler::Descriptor(descriptor) => Some(descriptor.into()),
            },
            sampled: texture.usage.contains(TextureUsages::TEXTURE_BINDING)
                && texture.sample_count == 1
                && uploaded,
            uploaded,
            reworkable: image.data.is_some()
                && defect.is_none()
                && texture.dimension == TextureDimension::D2
                && !texture.usage.intersects(gpu_written)
                && whole_view
                && view_format == texture.format
                && !packed,
            is_rewritable: texture.usage.contains(TextureUsages::COPY_DST)
                && texture.format.block_copy_size(None).is_some(),
            readable: image.asset_usage.contains(RenderAssetUsages::MAIN_WORLD)
                || (texture.usage.contains(TextureUsages::COPY_SRC)
                    && texture.mip_level_count == 1
                    && !texture.format.is_compressed()),
            packed,
            defect,
            descriptors: (texture.clone(), view.cloned()),
        }
    }

    /// Whether Bevy writes this image into the texture that it has for `before`.
    pub(super) fn rewrites(&self, before: &Self) -> bool {
        let but_for_sampler = Self {
            sampler: None,
            ..self.clone()
        };
        self.is_rewritable
            && but_for_sampler
                == Self {
                    sampler: None,
                    ..before.clone()
                }
    }

    pub(super) fn check_flat(&self) -> Result<(), String> {
        match self.dimension {
            TextureViewDimension::D2 => Ok(()),
            other => Err(format!("it is a {other:?} texture, not a 2D one")),
        }
    }

    /// Whether the CPU can filter and convert it.
    pub(super) fn filterable_on_cpu(&self) -> bool {
        self.reworkable && self.levels == 1 && crate::mipmap::supports(self.format)
    }

    /// The number of levels down to 1×1, of the whole image or of one face of it.
    pub(super) fn full_levels(&self, face: bool) -> u32 {
        let height = if face { 1 } else { self.size.height };
        self.size.width.max(height).max(1).ilog2() + 1
    }

    /// How many squares it holds, one above the other or as layers.
    pub(super) fn stacked_squares(&self) -> Option<u32> {
        let size = self.size;
        let is_whole = size.height.checked_rem(size.width) == Some(0);
        let is_one_stack = size.height == size.width || size.depth_or_array_layers == 1;
        (is_whole && is_one_stack).then(|| size.height / size.width * size.depth_or_array_layers)
    }
}
