//! Chains for atlases. Each tile gets a chain of its own, so no filter or repair sees another tile.

use std::ops::Range;

use bevy::{prelude::*, tasks::TaskPool};

use super::{MipError, MipRecipe, fill_plain_chain, sizes, texels};
use crate::sampler::Address;

/// The texels of a level that belong to one tile along one axis: those whose centres lie in it.
/// `tile_span` in `sampling.wesl` is the GPU's copy.
fn span(index: u32, tile: u32, full: u32, level: u32) -> Range<usize> {
    let [index, tile, full, level] = [index, tile, full, level].map(u64::from);
    let first = |index: u64| ((2 * index * tile * level + full - 1) / (2 * full)).min(level);
    first(index) as usize..first(index + 1) as usize
}

/// The last level in which each tile still has a texel.
pub(crate) fn last_level_with_all_tiles(full: UVec2, tile: UVec2) -> u32 {
    last_level_where(full, tile, |full, tile, level| {
        tile * (full >> level) >= full
    })
}

/// The last level in which no texel lies across the edge of a tile.
pub(crate) fn last_level_in_step(full: UVec2, tile: UVec2) -> u32 {
    last_level_where(full, tile, |full, tile, level| {
        (full | tile).trailing_zeros() >= level
    })
}

fn last_level_where(full: UVec2, tile: UVec2, holds: fn(u64, u64, u32) -> bool) -> u32 {
    let on_axis = |axis: usize, level| {
        tile[axis] >= full[axis] || holds(full[axis].into(), tile[axis].into(), level)
    };
    let levels = 1..sizes(full).len() as u32;
    let good = levels.take_while(|level| on_axis(0, *level) && on_axis(1, *level));
    good.count() as u32
}

/// A picture's texels, row by row.
struct Picture<Bytes> {
    bytes: Bytes,
    width: usize,
}

impl<Bytes> Picture<Bytes> {
    fn row(&self, columns: Range<usize>, y: usize, texel: usize) -> Range<usize> {
        (y * self.width + columns.start) * texel..(y * self.width + columns.end) * texel
    }
}

/// Fills the levels of one layer. It takes a row of tiles at a time, as the layers of an array.
pub(super) fn fill_chain(
    levels: &mut [&mut [u8]],
    full: UVec2,
    tile: UVec2,
    recipe: &MipRecipe,
    pool: Option<&TaskPool>,
) -> Result<(), MipError> {
    let recipe = MipRecipe {
        address: [Address::ClampToEdge; 2],
        ..*recipe
    };
    let (tile, texel) = (tile.clamp(UVec2::ONE, full), levels[0].len() / texels(full));
    let (columns, tile_sizes) = (full.x.div_ceil(tile.x), sizes(tile));
    let mut chain: Vec<_> = (tile_sizes.iter())
        .map(|size| vec![0; texels(*size) * texel * columns as usize])
        .collect();
    for row in 0..full.y.div_ceil(tile.y) {
        let atlas = Picture {
            bytes: &*levels[0],
            width: full.x as usize,
        };
        for (column, bytes) in (0..).zip(chain[0].chunks_mut(texels(tile) * texel)) {
            cut_out(&atlas, UVec2::new(column, row) * tile, tile, bytes);
        }
        let mut tile_levels: Vec<_> = chain.iter_mut().map(|level| &mut level[..]).collect();
        fill_plain_chain(&mut tile_levels, tile, &recipe, pool)?;

        for (level, (bytes, size)) in levels.iter_mut().zip(sizes(full)).enumerate() {
            let own_level = level.min(chain.len() - 1);
            let own_size = tile_sizes[own_level];
            let mut atlas = Picture {
                bytes: &mut **bytes,
                width: size.x as usize,
            };
            for (column, bytes) in (0..).zip(chain[own_level].chunks(texels(own_size) * texel)) {
                let place = UVec2::new(column, row);
                let spans =
                    [0, 1].map(|axis| span(place[axis], tile[axis], full[axis], size[axis]));
                // Of a tile that the image's edge cuts short, only a part is wanted.
                let wanted = (own_size * (full - place * tile).min(tile) / tile).max(UVec2::ONE);
                let width = own_size.x as usize;
                paste(&Picture { bytes, width }, wanted, texel, spans, &mut atlas);
            }
        }
    }
    Ok(())
}

/// Copies a tile. Past the atlas's edge, the last row and column go on.
fn cut_out(atlas: &Picture<&[u8]>, corner: UVec2, tile: UVec2, to: &mut [u8]) {
    let texel = to.len() / texels(tile);
    let last_row = atlas.bytes.len() / (atlas.width * texel) - 1;
    let columns = corner.x as usize..atlas.width.min((corner.x + tile.x) as usize);
    for (y, to) in (corner.y as usize..).zip(to.chunks_mut(tile.x as usize * texel)) {
        let from = &atlas.bytes[atlas.row(columns.clone(), y.min(last_row), texel)];
        let (inside, beyond) = to.split_at_mut(from.len());
        inside.copy_from_slice(from);
        for extra in beyond.chunks_mut(texel) {
            extra.copy_from_slice(&from[from.len() - texel..]);
        }
    }
}

/// Copies the first `size` texels of a tile's level. Its place may be a texel larger or smaller.
fn paste(
    tile: &Picture<&[u8]>,
    size: UVec2,
    texel: usize,
    [columns, rows]: [Range<usize>; 2],
    atlas: &mut Picture<&mut [u8]>,
) {
    let nearest = |at: usize, count: usize, of: u32| (2 * at + 1) * of as usize / (2 * count);
    for (at, y) in rows.clone().enumerate() {
        let from = tile.row(0..size.x as usize, nearest(at, rows.len(), size.y), texel);
        let to = atlas.row(columns.clone(), y, texel);
        let (from, to) = (&tile.bytes[from], &mut atlas.bytes[to]);
        if from.len() == to.len() {
            to.copy_from_slice(from);
            continue;
        }
        for (x, to) in to.chunks_mut(texel).enumerate() {
            to.copy_from_slice(&from[nearest(x, columns.len(), size.x) * texel..][..texel]);
        }
    }
}
