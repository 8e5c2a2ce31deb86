//! Makes one level from the one above.

use std::f32::consts::PI;

use bevy::{prelude::*, tasks::TaskPool};

use super::{
    MipRecipe, MipmapFilter, TextureRole,
    rows::{Planes, Rows},
};
use crate::sampler::Address;

/// Results below this many texels are not worth another thread.
const BAND_TEXELS: usize = 1 << 15;
/// The wide filters' radius, in texels of the result.
const LOBES: f32 = 3.0;

/// Fills `to`, which is half of `size`, rounded down but at least 1.
pub(super) fn shrink(
    rows: &dyn Rows,
    from: &[u8],
    size: UVec2,
    to: &mut [u8],
    recipe: &MipRecipe,
    pool: Option<&TaskPool>,
) {
    let wide = recipe.filter != MipmapFilter::Box;
    let even = size % 2 == UVec2::ZERO;
    let half = (size.x as usize / 2).max(1);
    let level = Level {
        rows,
        from,
        width: size.x as usize,
        half,
        across: wide.then(|| Taps::new(size.x, recipe.filter, recipe.address[0])),
        down: (wide || !even).then(|| Taps::new(size.y, recipe.filter, recipe.address[1])),
        // Ringing must not make light negative; data may be.
        floor: match recipe.role {
            TextureRole::Color => 0.0,
            _ => f32::NEG_INFINITY,
        },
    };
    let band = BAND_TEXELS.div_ceil(half).max(32);
    let band_bytes = band * half * rows.texel_size();
    match pool.filter(|_| to.len() > band_bytes) {
        Some(pool) => drop(pool.scope(|scope| {
            for (index, texels) in to.chunks_mut(band_bytes).enumerate() {
                let level = &level;
                scope.spawn(async move { level.fill(index * band, texels) });
            }
        })),
        None => level.fill(0, to),
    }
}

struct Level<'a> {
    rows: &'a dyn Rows,
    from: &'a [u8],
    width: usize,
    half: usize,
    across: Option<Taps>,
    /// `None` where each result is the mean of a 2×2 block.
    down: Option<Taps>,
    floor: f32,
}

impl Level<'_> {
    fn source_row(&self, y: usize) -> &[u8] {
        let bytes = self.width * self.rows.texel_size();
        &self.from[y * bytes..][..bytes]
    }

    fn fill(&self, first_row: usize, to: &mut [u8]) {
        let results = (first_row..).zip(to.chunks_mut(self.half * self.rows.texel_size()));
        match (&self.across, &self.down) {
            (Some(across), Some(down)) => self.fill_wide(across, down, results),
            (None, Some(down)) => self.fill_odd(down, results),
            (_, None) => results.for_each(|(y, texels)| {
                self.rows
                    .halve(self.source_row(2 * y), self.source_row(2 * y + 1), texels);
            }),
        }
    }

    /// Neighbouring results share source rows, so here and below those are filtered across once and kept.
    fn fill_odd<'t>(&self, down: &Taps, results: impl Iterator<Item = (usize, &'t mut [u8])>) {
        let mut kept = [(); 3].map(|()| (usize::MAX, Planes::new(self.half)));
        let mut decoded = Planes::new(self.width);
        for (y, texels) in results {
            let mut weights = [0.0; 3];
            for &(source, weight) in down.of(y) {
                let (row, values) = &mut kept[source % 3];
                if std::mem::replace(row, source) != source {
                    self.rows
                        .decode_planes(self.source_row(source), &mut decoded);
                    decoded.halve_across(values);
                }
                weights[source % 3] += weight;
            }
            // A row that is left over from another result may hold an infinity, which no weight hides.
            let used = down.of(y)[0].0 % 3;
            let rows = [0, 1, 2].map(|at| &kept[if weights[at] == 0.0 { used } else { at }].1);
            self.rows.encode_sum(rows, weights, texels);
        }
    }

    fn fill_wide<'t>(
        &self,
        across: &Taps,
        down: &Taps,
        results: impl Iterator<Item = (usize, &'t mut [u8])>,
    ) {
        let mut kept = vec![(usize::MAX, vec![Vec4::ZERO; self.half]); down.count];
        let mut decoded = vec![Vec4::ZERO; self.width];
        let mut sums = vec![Vec4::ZERO; self.half];
        for (y, texels) in results {
            sums.fill(Vec4::ZERO);
            for &(source, weight) in down.of(y) {
                let (row, values) = &mut kept[source % down.count];
                if std::mem::replace(row, source) != source {
                    self.rows.decode(self.source_row(source), &mut decoded);
                    for (x, value) in values.iter_mut().enumerate() {
                        let taps = across.of(x).iter();
                        *value = taps.map(|&(source, weight)| decoded[source] * weight).sum();
                    }
                }
                for (sum, value) in sums.iter_mut().zip(&*values) {
                    *sum += *value * weight;
                }
            }
            for sum in &mut sums {
                *sum = sum.max(Vec4::splat(self.floor));
            }
            self.rows.encode(&sums, texels);
        }
    }
}

/// For each result along one axis, the same number of source indices with their weights.
struct Taps {
    count: usize,
    all: Vec<(usize, f32)>,
}

impl Taps {
    fn new(length: u32, filter: MipmapFilter, address: Address) -> Self {
        let half = (length / 2).max(1);
        let scale = f64::from(length) / f64::from(half);
        let (radius, count) = match filter {
            _ if length == 1 => (0.5, 1),
            MipmapFilter::Box => (scale / 2.0, 2 + length as usize % 2),
            _ => {
                let radius = scale * f64::from(LOBES);
                (radius, (2.0 * radius).ceil() as usize + length as usize % 2)
            }
        };
        let mut all = Vec::with_capacity(count * half as usize);
        for result in 0..half {
            let centre = (f64::from(result) + 0.5) * scale;
            let first = (centre - radius + 1e-6).floor() as i64;
            let taps = (first..).take(count).map(|source| {
                let offset = source as f64 + 0.5 - centre;
                let weight = match filter {
                    MipmapFilter::Box => (radius + 0.5 - offset.abs()).clamp(0.0, 1.0) as f32,
                    _ => windowed_sinc((offset / scale) as f32, filter),
                };
                (wrap(source, length.into(), address), weight)
            });
            let start = all.len();
            all.extend(taps);
            let total: f32 = all[start..].iter().map(|tap| tap.1).sum();
            all[start..].iter_mut().for_each(|tap| tap.1 /= total);
        }
        Self { count, all }
    }

    fn of(&self, result: usize) -> &[(usize, f32)] {
        &self.all[result * self.count..][..self.count]
    }
}

fn wrap(index: i64, length: i64, address: Address) -> usize {
    let wrapped = match address {
        Address::Repeat => index.rem_euclid(length),
        Address::MirrorRepeat => {
            let index = index.rem_euclid(2 * length);
            index.min(2 * length - 1 - index)
        }
        Address::MirrorOnce => index.max(-1 - index),
        Address::ClampToEdge | Address::ClampToBorder => index,
    };
    wrapped.clamp(0, length - 1) as usize
}

fn windowed_sinc(x: f32, filter: MipmapFilter) -> f32 {
    const KAISER_BETA: f32 = 4.0;
    let sinc = |x: f32| match x * PI {
        0.0 => 1.0,
        angle => ops::sin(angle) / angle,
    };
    // The series of the Bessel function I₀.
    let bessel = |x: f32| {
        let terms = (1..12).scan(1.0, |term, k| {
            *term *= (x / (2.0 * k as f32)).powi(2);
            Some(*term)
        });
        1.0 + terms.sum::<f32>()
    };
    let reach = x.abs() / LOBES;
    match filter {
        _ if reach >= 1.0 => 0.0,
        MipmapFilter::Kaiser => sinc(x) * bessel(KAISER_BETA * (1.0 - reach * reach).sqrt()),
        _ => sinc(x) * sinc(reach),
    }
}
