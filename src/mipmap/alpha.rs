//! Repairs for alpha that means opacity: coverage at a cutoff, and colour under transparency.

use bevy::prelude::*;

use super::codec::{BATCH, Rows};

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
        4 => bleed_sized::<4>(texels, size, parent, half),
        8 => bleed_sized::<8>(texels, size, parent, half),
        _ => bleed_sized::<16>(texels, size, parent, half),
    }
}

fn bleed_sized<const N: usize>(texels: &mut [u8], size: UVec2, parent: &[u8], half: UVec2) {
    const NEIGHBOURS: [(usize, usize); 8] = [
        (0, 1),
        (2, 1),
        (1, 0),
        (1, 2),
        (0, 0),
        (2, 0),
        (0, 2),
        (2, 2),
    ];
    const RUN: usize = 6;
    let (width, height) = (size.x as usize, size.y as usize);
    let (texels, parent) = (texels.as_chunks_mut::<N>().0, parent.as_chunks::<N>().0);
    let color = N / 4 * 3;
    let visible = |texel: &[u8; N]| texel[color..].iter().any(|byte| *byte != 0);
    let clear = |mut texel: [u8; N]| {
        texel[color..].fill(0);
        texel
    };
    // Neighbours wrap round, for tiling; at a clamped edge that can only add a plausible colour.
    let around = |at: usize, length: usize| {
        let after = if at + 1 == length { 0 } else { at + 1 };
        [at.checked_sub(1).unwrap_or(length - 1), at, after]
    };
    let mark = |marks: &mut Vec<u8>, texels: &[[u8; N]], y: usize| {
        let last_word =
            |texel: &[u8; N]| u32::from_le_bytes(*texel.last_chunk().unwrap_or(&[0; 4]));
        marks.clear();
        // Whole words vectorise, where single bytes do not.
        marks.extend(
            texels[y * width..][..width]
                .iter()
                .map(|texel| u8::from(last_word(texel) >> (32 - N as u32 * 2) != 0)),
        );
    };
    // Which texels are visible in the row above, this row and the row below.
    let mut marks: [Vec<u8>; 3] = default();
    mark(&mut marks[1], texels, height - 1);
    mark(&mut marks[2], texels, 0);
    // The same for each column of the three, with one more at each end.
    let mut columns = vec![0; width + 2];
    for y in 0..height {
        let ys = around(y, height);
        marks.rotate_left(1);
        mark(&mut marks[2], texels, ys[2]);
        let [above, row, below] = &marks;
        if !row.contains(&0) {
            continue;
        }
        for (((any, a), b), c) in columns[1..].iter_mut().zip(above).zip(row).zip(below) {
            *any = a | b | c;
        }
        (columns[0], columns[width + 1]) = (columns[width], columns[1]);

        let parent_row = (y / 2).min(half.y as usize - 1) * half.x as usize;
        let parent = &parent[parent_row..][..half.x as usize];
        // Far from any visible texel, whole runs take the parent's colour without more checks.
        let mut x = 0;
        while x < width {
            if x % 2 == 0 && x + RUN <= width && columns[x..x + RUN + 2] == [0; RUN + 2] {
                let pairs = texels[y * width + x..][..RUN].as_chunks_mut::<2>().0;
                for (pair, donor) in pairs.iter_mut().zip(&parent[x / 2..]) {
                    *pair = [clear(*donor); 2];
                }
                x += RUN;
                continue;
            }
            while row[x..].starts_with(&[1; 16]) {
                x += 16;
            }
            x += row[x..].iter().take_while(|mark| **mark == 1).count();
            if x == width {
                break;
            }
            let mut donor = parent[(x / 2).min(parent.len() - 1)];
            if columns[x..x + 3].contains(&1) {
                let xs = around(x, width);
                let neighbours = NEIGHBOURS
                    .iter()
                    .map(|(i, j)| texels[ys[*j] * width + xs[*i]]);
                donor = neighbours.into_iter().find(visible).unwrap_or(donor);
            }
            texels[y * width + x] = clear(donor);
            x += 1;
        }
    }
}
