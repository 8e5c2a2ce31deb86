//! Records how much fine shape each level has lost, so that highlights can widen by it.
//! `SpreadNormal` does the first step for normals.

use bevy::prelude::*;

use super::{codec::FINEST_SHARE, rows::Rows};

/// Green holds this many times the deviation of the slope along one axis, in heights for each texel
/// of level 0.
pub(crate) const SLOPE_SPREAD_SCALE: u32 = 4;

/// One layer of one level.
pub(super) struct Sheet<Bytes> {
    pub bytes: Bytes,
    pub size: UVec2,
}

impl<Bytes: AsRef<[u8]>> Sheet<Bytes> {
    fn row_range(&self, y: usize) -> std::ops::Range<usize> {
        let length = self.bytes.as_ref().len() / self.size.y as usize;
        y * length..(y + 1) * length
    }

    fn row(&self, rows: &dyn Rows, y: usize) -> Vec<Vec4> {
        let mut values = vec![Vec4::ZERO; self.size.x as usize];
        rows.decode(&self.bytes.as_ref()[self.row_range(y)], &mut values);
        values
    }

    /// Row `y`, with each texel's slope, as the shader takes it, in z and w.
    fn with_slopes(&self, rows: &dyn Rows, y: usize, full: UVec2) -> Vec<Vec4> {
        let neighbours = |at: usize, length: u32| {
            let [before, after] = [at.saturating_sub(1), (at + 1).min(length as usize - 1)];
            (before, after, (after - before).max(1) as f32)
        };
        let step = full.as_vec2() / self.size.as_vec2();
        let (up, down, apart) = neighbours(y, self.size.y);
        let [above, mut row, below] = [up, y, down].map(|y| self.row(rows, y));
        for x in 0..row.len() {
            let (left, right, across) = neighbours(x, self.size.x);
            let rise = Vec2::new(row[right].x - row[left].x, below[x].x - above[x].x);
            [row[x].z, row[x].w] = (rise / (Vec2::new(across, apart) * step)).into();
        }
        row
    }
}

/// For heights in red: gives `half` the spread of `level`, and that of the slopes which halving has lost.
pub(super) fn record_lost_slopes(
    rows: &dyn Rows,
    level: &Sheet<&[u8]>,
    half: &mut Sheet<&mut [u8]>,
    full: UVec2,
) {
    let scale = SLOPE_SPREAD_SCALE as f32;
    let share = if level.size == full {
        FINEST_SHARE
    } else {
        1.0
    };
    let pair = |at: usize, length: u32| [2 * at, (2 * at + 1).min(length as usize - 1)];
    for y in 0..half.size.y as usize {
        let finer = pair(y, level.size.y).map(|y| level.with_slopes(rows, y, full));
        let mut row = half.with_slopes(rows, y, full);
        for (x, texel) in row.iter_mut().enumerate() {
            let block = (finer.iter()).flat_map(|row| pair(x, level.size.x).map(|x| row[x]));
            let variances = block.map(|fine| {
                (fine.y / scale).powi(2) + 0.5 * share * fine.zw().distance_squared(texel.zw())
            });
            texel.y = (variances.sum::<f32>() / 4.0).sqrt() * scale;
        }
        let range = half.row_range(y);
        rows.encode(&row, &mut half.bytes[range]);
    }
}

/// Adds to a level what linear filtering will smooth away when it is read. That is a share of what
/// halving loses, which `half` has recorded.
pub(super) fn add_filtering_loss(
    rows: &dyn Rows,
    level: &mut Sheet<&mut [u8]>,
    half: &Sheet<&[u8]>,
    is_normals: bool,
) {
    // Normals have 1 less their spread in alpha, and heights have it in green.
    let (channel, none) = if is_normals { (3, 1.0) } else { (1, 0.0) };
    let variance = |texel: Vec4| (texel[channel] - none).powi(2);
    for y in 0..level.size.y as usize {
        let coarse = half.row(rows, (y / 2).min(half.size.y as usize - 1));
        let mut row = level.row(rows, y);
        for (x, texel) in row.iter_mut().enumerate() {
            let wider = variance(coarse[(x / 2).min(coarse.len() - 1)]);
            texel[channel] = (wider.lerp(variance(*texel), FINEST_SHARE).sqrt() - none).abs();
        }
        let range = level.row_range(y);
        rows.encode(&row, &mut level.bytes[range]);
    }
}
