//! [`DepthExport`]: depth in an `Image`, at full precision.

use bevy::{
    asset::RenderAssetUsages,
    image::{ImageSampler, ToExtents},
    prelude::*,
    render::{
        render_resource::{TextureDimension, TextureFormat, TextureUsages},
        renderer::RenderAdapter,
    },
};

use crate::texture::PACKED_DEPTH_LABEL;

/// Any float as the four bytes of an RGBA8 texel, bit for bit. `bevy_texel::packing` has the same
/// function in WGSL.
pub fn pack_f32(value: f32) -> [u8; 4] {
    value.to_le_bytes()
}

/// The float that [`pack_f32`] made this texel from.
pub fn unpack_f32(texel: [u8; 4]) -> f32 {
    f32::from_le_bytes(texel)
}

/// How an image holds depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Reflect)]
pub enum DepthFormat {
    /// `R32Float`.
    Float,
    /// `Rgba8Unorm`, read with `unpack_f32`. It is never filtered or given mips.
    Packed,
}

impl DepthFormat {
    /// `Float` where the adapter can render to it.
    pub fn best(adapter: &RenderAdapter) -> Self {
        let usages = adapter
            .get_texture_format_features(TextureFormat::R32Float)
            .allowed_usages;
        match usages.contains(TextureUsages::RENDER_ATTACHMENT) {
            true => Self::Float,
            false => Self::Packed,
        }
    }

    /// An image for [`DepthExport`]. At another size than its source, each texel takes the nearest.
    pub fn image(self, size: UVec2) -> Image {
        let size = size.max(UVec2::ONE).to_extents();
        let mut image = Image::new_uninit(
            size,
            TextureDimension::D2,
            self.format(),
            RenderAssetUsages::default(),
        );
        image.texture_descriptor.usage |= TextureUsages::RENDER_ATTACHMENT;
        image.texture_descriptor.label = (self == Self::Packed).then_some(PACKED_DEPTH_LABEL);
        image.sampler = ImageSampler::nearest();
        image
    }

    pub(super) fn format(self) -> TextureFormat {
        match self {
            Self::Float => TextureFormat::R32Float,
            Self::Packed => TextureFormat::Rgba8Unorm,
        }
    }

    /// The format of an image that [`image`](Self::image) made.
    pub(super) fn of(image: &Image) -> Option<Self> {
        let given = &image.texture_descriptor;
        [Self::Float, Self::Packed].into_iter().find(|format| {
            let mut expected = format.image(image.size()).texture_descriptor;
            expected.usage |= given.usage;
            expected == *given
        })
    }
}

/// One of a light's shadow maps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Reflect)]
pub struct ShadowMapChoice {
    /// A light that casts shadows; by default the first directional one, or else any.
    pub light: Option<Entity>,
    /// A directional light's cascade, or a point light's face.
    pub cascade: usize,
}

/// On a 3D camera: writes Bevy's raw, reversed depth (1 near, 0 far) into images from
/// [`DepthFormat::image`] at the end of each of its frames. Any other image is refused.
#[derive(Component, Clone, Debug, Default, Reflect)]
#[reflect(Component, Default)]
pub struct DepthExport {
    /// Takes the camera's own depth; under MSAA, each pixel's first sample.
    pub camera: Option<Handle<Image>>,
    /// Take shadow maps.
    pub lights: Vec<(ShadowMapChoice, Handle<Image>)>,
}
