//! Mip chains and texel repairs, as pure functions on the CPU.

mod alpha;
mod codec;
mod options;
mod shrink;

use bevy::{prelude::*, render::render_resource::TextureFormat, tasks::TaskPool};

pub use options::{AlphaUse, MipmapFilter, MipmapOptions, TextureRole};

use crate::sampler::Address;
use codec::Meaning;
pub(crate) use codec::supports;

/// Everything that decides the texels of a chain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MipRecipe {
    /// The result's format. Grey sources are spread over its channels.
    pub format: TextureFormat,
    /// Whether the source holds sRGB values, which a linear `format` needs decoded.
    pub decode_srgb: bool,
    /// What the texels mean.
    pub role: TextureRole,
    /// What alpha means.
    pub alpha: AlphaUse,
    /// The filter.
    pub filter: MipmapFilter,
    /// Keeps the share of texels whose alpha reaches this.
    pub alpha_cutoff: Option<f32>,
    /// What the wide filters find beyond the edges, across and down.
    pub address: [Address; 2],
}

impl MipRecipe {
    /// Box-filtered colour with alpha as opacity.
    pub fn new(format: TextureFormat) -> Self {
        Self {
            format,
            decode_srgb: false,
            role: TextureRole::Color,
            alpha: AlphaUse::Opacity,
            filter: MipmapFilter::Box,
            alpha_cutoff: None,
            address: [Address::ClampToEdge; 2],
        }
    }

    /// Whether level 0 may change: transparent texels take their neighbours' colour.
    pub(crate) fn bleeds(&self) -> bool {
        self.alpha == AlphaUse::Opacity
            && self.role != TextureRole::Normal
            && self.format.components() == 4
    }
}

/// Why [`generate_mips`] made no chain.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum MipError {
    /// Compressed, packed, signed and most integer formats are not filtered.
    #[error("mips cannot be made for the format {0:?}")]
    Format(TextureFormat),
    /// The data is missing, or is not exactly one level of the image's size.
    #[error("the image's data is not one level of its size and format")]
    Data,
}

/// Gives the levels that an image has the recipe's format.
pub(crate) fn convert_levels(image: &mut Image, recipe: &MipRecipe) -> Result<(), MipError> {
    let data = image.data.as_deref().unwrap_or_default();
    if let Some(converted) = codec::convert(data, image.texture_descriptor.format, recipe)? {
        image.data = Some(converted);
    }
    image.texture_descriptor.format = recipe.format;
    Ok(())
}

/// Makes the full mip chain of a 2D image, array or cube map, on `pool` or else on this thread.
///
/// It returns levels 1 and up, each with all layers one after another. `image` becomes level 0: it
/// takes the recipe's format, and its transparent texels may take their neighbours' colour.
///
/// The plugins call this themselves; it is public for tools and benchmarks.
pub fn generate_mips(
    image: &mut Image,
    recipe: &MipRecipe,
    pool: Option<&TaskPool>,
) -> Result<Vec<Vec<u8>>, MipError> {
    let source = image.texture_descriptor.format;
    let layers = image.texture_descriptor.size.depth_or_array_layers as usize;
    let mut sizes = vec![image.size()];
    let texels = |size: UVec2| size.x as usize * size.y as usize;
    let stored = codec::rows(source, Meaning::Stored)?;
    let data = image.data.as_deref().unwrap_or_default();
    if data.is_empty() || data.len() != texels(sizes[0]) * layers * stored.texel_size() {
        return Err(MipError::Data);
    }
    convert_levels(image, recipe)?;
    let level_0 = image.data.get_or_insert_default();

    let plain = codec::rows(recipe.format, Meaning::Stored)?;
    let weighted = recipe.bleeds() && !plain.is_opaque(level_0);
    let meaning = match recipe.role {
        TextureRole::Normal => Meaning::Normal,
        _ if weighted => Meaning::Weighted,
        _ => Meaning::Light,
    };
    let rows = codec::rows(recipe.format, meaning)?;
    let bytes = |size: UVec2| texels(size) * rows.texel_size();

    let mut levels: Vec<Vec<u8>> = Vec::new();
    while let Some(&size) = sizes.last().filter(|size| size.max_element() > 1) {
        let half = (size / 2).max(UVec2::ONE);
        let mut level = vec![0; bytes(half) * layers];
        let above = levels.last().unwrap_or(level_0);
        for (from, to) in above.chunks(bytes(size)).zip(level.chunks_mut(bytes(half))) {
            shrink::shrink(rows, from, size, to, recipe, pool);
        }
        sizes.push(half);
        levels.push(level);
    }

    if let Some(cutoff) = recipe.alpha_cutoff.filter(|_| weighted) {
        for (layer, full) in level_0.chunks(bytes(sizes[0])).enumerate() {
            let coverage = alpha::coverage(plain, full, cutoff);
            for (level, size) in levels.iter_mut().zip(&sizes[1..]) {
                let texels = &mut level[layer * bytes(*size)..][..bytes(*size)];
                alpha::keep_coverage(plain, texels, cutoff, coverage);
            }
        }
    }
    if weighted {
        let mut parent: Option<(&[u8], UVec2)> = None;
        let all = std::iter::once(level_0).chain(&mut levels);
        for (level, size) in all.rev().zip(sizes.into_iter().rev()) {
            for (layer, texels) in level.chunks_mut(bytes(size)).enumerate() {
                if let Some((parent, half)) = parent {
                    let parent = &parent[layer * bytes(half)..][..bytes(half)];
                    alpha::bleed(texels, size, parent, half);
                }
            }
            parent = Some((level, size));
        }
    }
    Ok(levels)
}
