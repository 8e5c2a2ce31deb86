//! Mip chains and texel repairs, as pure functions on the CPU.

mod alpha;
mod codec;
mod options;
mod rows;
mod shrink;
mod spread;
mod survey;
mod tiles;

use bevy::{
    prelude::*,
    render::render_resource::{TextureDataOrder, TextureFormat},
    tasks::TaskPool,
};

pub use options::{AlphaUse, Channel, MipmapFilter, MipmapOptions, NormalPacking, TextureRole};

use crate::sampler::Address;
use codec::Meaning;
pub(crate) use codec::supports;
pub(crate) use spread::SLOPE_SPREAD_SCALE;
use spread::Sheet;
pub(crate) use survey::Survey;
pub(crate) use tiles::{last_level_in_step, last_level_with_all_tiles};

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
    /// The size of an atlas's tiles, each of which is filtered alone.
    pub tile: Option<UVec2>,
    /// Where a source of normals has them. A result with four channels is always `Rgb`.
    pub packing: NormalPacking,
    /// The channel of the source that becomes red.
    pub channel: Channel,
    /// Records how much fine shape each texel has lost. Normals with four channels get 1 less the
    /// deviation of their angle in alpha. Data with two channels is taken for heights in red, and
    /// gets four times the deviation of their slope in green.
    pub records_spread: bool,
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
            tile: None,
            packing: NormalPacking::Rgb,
            channel: Channel::R,
            records_spread: false,
        }
    }

    fn holds(&self, role: TextureRole, channels: u8) -> bool {
        (self.role, self.format.components()) == (role, channels)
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
    let mut levels: Vec<_> = prepare(image, recipe)?
        .into_iter()
        .map(|bytes| vec![0; bytes])
        .collect();
    let (size, level_0) = (image.size(), image.data.get_or_insert_default());
    let all = std::iter::once(level_0).chain(&mut levels);
    fill_chain(
        &mut all.map(|level| &mut level[..]).collect::<Vec<_>>(),
        size,
        recipe,
        pool,
    )?;
    Ok(levels)
}

/// As [`generate_mips`], but `image` gets the levels itself, and is ready for `Assets<Image>`.
pub fn append_mips(
    image: &mut Image,
    recipe: &MipRecipe,
    pool: Option<&TaskPool>,
) -> Result<(), MipError> {
    let lengths = prepare(image, recipe)?;
    image.texture_descriptor.mip_level_count = 1 + lengths.len() as u32;
    image.data_order = TextureDataOrder::MipMajor;
    let (size, data) = (image.size(), image.data.get_or_insert_default());
    let (first, added) = (data.len(), lengths.iter().sum());
    data.reserve_exact(added);
    data.resize(first + added, 0);
    let mut rest = &mut data[..];
    let lengths = std::iter::once(first).chain(lengths);
    let mut levels: Vec<_> = lengths
        .filter_map(|length| rest.split_off_mut(..length))
        .collect();
    fill_chain(&mut levels, size, recipe, pool)
}

fn sizes(full: UVec2) -> Vec<UVec2> {
    let half = |size: &UVec2| (size.max_element() > 1).then(|| (size / 2).max(UVec2::ONE));
    std::iter::successors(Some(full), half).collect()
}

fn texels(size: UVec2) -> usize {
    size.x as usize * size.y as usize
}

/// Checks an image and gives it the recipe's format. Returns the bytes of each level from 1 up.
fn prepare(image: &mut Image, recipe: &MipRecipe) -> Result<Vec<usize>, MipError> {
    let layers = image.texture_descriptor.size.depth_or_array_layers as usize;
    let texel_size = |format| codec::rows(format, Meaning::Stored).map(|rows| rows.texel_size());
    let expected = texels(image.size()) * layers * texel_size(image.texture_descriptor.format)?;
    if image
        .data
        .as_ref()
        .is_none_or(|data| data.is_empty() || data.len() != expected)
    {
        return Err(MipError::Data);
    }
    convert_levels(image, recipe)?;
    let bytes = layers * texel_size(recipe.format)?;
    Ok(sizes(image.size())[1..]
        .iter()
        .map(|size| texels(*size) * bytes)
        .collect())
}

fn fill_chain(
    levels: &mut [&mut [u8]],
    full: UVec2,
    recipe: &MipRecipe,
    pool: Option<&TaskPool>,
) -> Result<(), MipError> {
    let Some(tile) = recipe.tile else {
        return fill_plain_chain(levels, full, recipe, pool);
    };
    let texel_size = codec::rows(recipe.format, Meaning::Stored)?.texel_size();
    let mut layers: Vec<_> = (levels.iter_mut().zip(sizes(full)))
        .map(|(level, size)| level.chunks_mut(texels(size) * texel_size))
        .collect();
    while let Some(mut layer) = Option::<Vec<_>>::from_iter(layers.iter_mut().map(Iterator::next)) {
        tiles::fill_chain(&mut layer, full, tile, recipe, pool)?;
    }
    Ok(())
}

/// Each layer of the level at `index`, with the same layer of the next. They have so many `bytes`.
fn with_next<'a>(
    levels: &'a mut [&mut [u8]],
    index: usize,
    bytes: [usize; 2],
) -> impl Iterator<Item = (&'a mut [u8], &'a mut [u8])> {
    let (above, below) = levels.split_at_mut(index + 1);
    above[index]
        .chunks_mut(bytes[0])
        .zip(below[0].chunks_mut(bytes[1]))
}

/// Makes each level from the one before it.
fn fill_plain_chain(
    levels: &mut [&mut [u8]],
    full: UVec2,
    recipe: &MipRecipe,
    pool: Option<&TaskPool>,
) -> Result<(), MipError> {
    let sizes = sizes(full);
    let plain = codec::rows(recipe.format, Meaning::Stored)?;
    let weighted = recipe.bleeds() && !plain.is_opaque(levels[0]);
    let meaning = |index: usize| match recipe.role {
        TextureRole::Normal if recipe.records_spread => Meaning::SpreadNormal(index == 0),
        TextureRole::Normal => Meaning::Normal,
        _ if weighted => Meaning::Weighted,
        _ => Meaning::Light,
    };
    let bytes = |size: UVec2| texels(size) * plain.texel_size();

    for (index, pair) in sizes.windows(2).enumerate() {
        let rows = codec::rows(recipe.format, meaning(index))?;
        for (from, to) in with_next(levels, index, [bytes(pair[0]), bytes(pair[1])]) {
            shrink::shrink(rows, from, pair[0], to, recipe, pool);
            if recipe.records_spread && recipe.holds(TextureRole::Data, 2) {
                let level = Sheet {
                    bytes: &*from,
                    size: pair[0],
                };
                let mut half = Sheet {
                    bytes: to,
                    size: pair[1],
                };
                spread::record_lost_slopes(rows, &level, &mut half, full);
            }
        }
    }

    let is_normals = recipe.holds(TextureRole::Normal, 4);
    let has_spread = recipe.records_spread && (is_normals || recipe.holds(TextureRole::Data, 2));
    for (index, pair) in sizes.windows(2).enumerate().skip(1).filter(|_| has_spread) {
        for (level, half) in with_next(levels, index, [bytes(pair[0]), bytes(pair[1])]) {
            let mut level = Sheet {
                bytes: level,
                size: pair[0],
            };
            let half = Sheet {
                bytes: &*half,
                size: pair[1],
            };
            spread::add_filtering_loss(plain, &mut level, &half, is_normals);
        }
    }

    if let (Some(cutoff), [level_0, smaller @ ..]) =
        (recipe.alpha_cutoff.filter(|_| weighted), &mut *levels)
    {
        for (layer, full) in level_0.chunks(bytes(sizes[0])).enumerate() {
            let coverage = alpha::coverage(plain, full, cutoff);
            for (level, size) in smaller.iter_mut().zip(&sizes[1..]) {
                let texels = &mut level[layer * bytes(*size)..][..bytes(*size)];
                alpha::keep_coverage(plain, texels, cutoff, coverage);
            }
        }
    }
    for (index, pair) in sizes.windows(2).enumerate().rev().filter(|_| weighted) {
        for (texels, parent) in with_next(levels, index, [bytes(pair[0]), bytes(pair[1])]) {
            alpha::bleed(texels, pair[0], parent, pair[1]);
        }
    }
    Ok(())
}
