//! Repairs for alpha that means opacity: coverage at a cutoff, and colour under transparency.

use std::ops::BitAnd;

use bevy::prelude::*;
use bytemuck::{Pod, bytes_of, cast_slice_mut, pod_read_unaligned};

use super::{
    codec::BATCH,
    rows::{Rows, vectorized},
};

/// How many texels have each alpha, in 256 steps.
fn histogram(rows: &dyn Rows, texels: &[u8]) -> [usize; 256] {
    let mut counts = [0; 256];
    let mut values = [Vec4::ZERO; BATCH];
    for batch in texels.chunks(BATCH * rows.texel_size()) {
        rows.decode(batch, &mut values);
        for value in &values[..batch.len() / rows.texel_size()] {
            counts[(value.w * 255.0 + 0.5) as u8 as usize] += 1;
        }
    }
    counts
}

fn first_passing_step(cutoff: f32) -> usize {
    ((cutoff * 255.0).ceil() as usize).min(255)
}

/// The share of texels that a mask at `cutoff` keeps.
pub(super) fn coverage(rows: &dyn Rows, texels: &[u8], cutoff: f32) -> f64 {
    let passing = histogram(rows, texels)[first_passing_step(cutoff)..]
        .iter()
        .sum::<usize>();
    passing as f64 / (texels.len() / rows.texel_size()) as f64
}

/// Scales alpha so that the share of texels that pass `cutoff` is as near `coverage` as can be.
pub(super) fn keep_coverage(rows: &dyn Rows, texels: &mut [u8], cutoff: f32, coverage: f64) {
    let counts = histogram(rows, texels);
    let wanted = (coverage * (texels.len() / rows.texel_size()) as f64).round() as usize;
    let unscaled = first_passing_step(cutoff);
    let mut passing = 0;
    let steps = (1..256).rev().map(|step| {
        passing += counts[step];
        (passing.abs_diff(wanted), step.abs_diff(unscaled), step)
    });
    let threshold = steps.min().map_or(unscaled, |best| best.2);
    if threshold == unscaled || unscaled == 0 {
        return;
    }
    // The boundary below the threshold step moves to the boundary below the cutoff's step.
    let scale = (unscaled as f32 - 0.5) / (threshold as f32 - 0.5);
    let mut values = [Vec4::ZERO; BATCH];
    for batch in texels.chunks_mut(BATCH * rows.texel_size()) {
        rows.decode(batch, &mut values);
        for value in &mut values {
            value.w = (value.w * scale).min(1.0);
        }
        rows.encode(&values, batch);
    }
}

/// Gives each transparent texel the colour of a visible neighbour, or else of the level below,
/// so that no filter finds black there.
pub(super) fn bleed(texels: &mut [u8], size: UVec2, parent: &[u8], half: UVec2) {
    match texels.len() / size.element_product() as usize {
        4 => bleed_words::<u32>(texels, size, parent, half),
        8 => bleed_words::<u64>(texels, size, parent, half),
        _ => bleed_words::<u128>(texels, size, parent, half),
    }
}

/// A whole texel.
trait Word: Pod + BitAnd<Output = Self> + PartialEq {}

impl<T: Pod + BitAnd<Output = T> + PartialEq> Word for T {}

fn bleed_words<W: Word>(texels: &mut [u8], size: UVec2, parent: &[u8], half: UVec2) {
    let bytes = size_of::<W>();
    let (width, height) = (size.x as usize, size.y as usize);
    let mask = |is_alpha: bool| {
        let mask: Vec<_> = (0..bytes)
            .map(|at| 255 * u8::from((at >= bytes / 4 * 3) == is_alpha))
            .collect();
        pod_read_unaligned::<W>(&mask)
    };
    let masks = [mask(false), mask(true)];
    // Neighbours wrap round, for tiling; at a clamped edge that can only add a plausible colour.
    let load = |padded: &mut Vec<W>, texels: &[u8], y: usize| {
        let row = &texels[y % height * width * bytes..][..width * bytes];
        cast_slice_mut(&mut padded[1..=width]).copy_from_slice(row);
        (padded[0], padded[width + 1]) = (padded[width], padded[1]);
    };
    // The row above, this row and the row below.
    let mut rows = [(); 3].map(|()| vec![W::zeroed(); width + 2]);
    load(&mut rows[1], texels, height - 1);
    load(&mut rows[2], texels, 0);
    let mut coarse = vec![W::zeroed(); width + 1];
    for y in 0..height {
        rows.rotate_left(1);
        load(&mut rows[2], texels, y + 1);
        if y % 2 == 0 {
            let row_bytes = half.x as usize * bytes;
            let row = &parent[(y / 2).min(half.y as usize - 1) * row_bytes..][..row_bytes];
            vectorized!(double(row, &mut coarse));
            coarse[width - 1] = pod_read_unaligned(&row[row_bytes - bytes..]);
        }
        let row = &mut texels[y * width * bytes..][..width * bytes];
        vectorized!(bleed_row(&rows[0], &rows[1], &rows[2], &coarse, masks, row));
    }
}

#[inline(always)]
fn double<W: Word>(texels: &[u8], doubled: &mut [W]) {
    for (texel, pair) in texels
        .chunks_exact(size_of::<W>())
        .zip(doubled.as_chunks_mut().0)
    {
        *pair = [pod_read_unaligned(texel); 2];
    }
}

/// The three rows have one more texel at each end.
#[inline(always)]
fn bleed_row<W: Word>(
    above: &[W],
    row: &[W],
    below: &[W],
    coarse: &[W],
    [color, alpha]: [W; 2],
    texels: &mut [u8],
) {
    let width = texels.len() / size_of::<W>();
    let [above, row, below] =
        [above, row, below].map(|row| [0, 1, 2].map(|shift| &row[shift..][..width]));
    let coarse = &coarse[..width];
    for x in 0..width {
        let or = |first: &[W], second: W| {
            if first[x] & alpha != W::zeroed() {
                first[x]
            } else {
                second
            }
        };
        let corner = or(
            above[0],
            or(above[2], or(below[0], or(below[2], coarse[x]))),
        );
        let donor = or(row[0], or(row[2], or(above[1], or(below[1], corner))));
        let texel = or(row[1], donor & color);
        texels[x * size_of::<W>()..][..size_of::<W>()].copy_from_slice(bytes_of(&texel));
    }
}
