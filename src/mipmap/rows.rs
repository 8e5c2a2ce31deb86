//! The loops over a row of texels, compiled for each codec and each set of vector instructions.

use std::marker::PhantomData;

use bevy::prelude::*;

use super::codec::{Codec, Value};

/// Runs `work` compiled for the widest vectors that this processor has. All that it calls must be
/// inlined. Nothing is fused or reordered, so every processor gives the same bytes.
macro_rules! vectorized {
    ($work:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), _ => $work)
    };
}
pub(super) use vectorized;

/// A row of values, one channel after another.
#[derive(Clone)]
pub(super) struct Planes(Vec<f32>);

impl Planes {
    pub(super) fn new(length: usize) -> Self {
        Self(vec![0.0; 4 * length])
    }

    #[inline(always)]
    fn channels(&self, length: usize) -> [&[f32]; 4] {
        let channel = |index: usize| &self.0[index * length..][..length];
        [channel(0), channel(1), channel(2), channel(3)]
    }

    #[inline(always)]
    fn channels_mut(&mut self) -> [&mut [f32]; 4] {
        let length = self.0.len() / 4;
        let (red, rest) = self.0.split_at_mut(length);
        let (green, rest) = rest.split_at_mut(length);
        let (blue, alpha) = rest.split_at_mut(length);
        [red, green, blue, alpha]
    }

    /// Box-filters a row to half its length, rounded down but at least 1.
    pub(super) fn halve_across(&self, half: &mut Self) {
        vectorized!(for (from, to) in self
            .channels(self.0.len() / 4)
            .into_iter()
            .zip(half.channels_mut())
        {
            halve_channel(from, to);
        })
    }
}

#[inline(always)]
fn halve_channel(from: &[f32], to: &mut [f32]) {
    let pairs = from.as_chunks::<2>().0;
    if from.len().is_multiple_of(2) {
        for ([left, right], value) in pairs.iter().zip(to) {
            *value = (left + right) * 0.5;
        }
        return;
    }
    // Each result covers 2 + 1/n texels, so it shares one with each neighbour, and its weight moves
    // from the left one to the right one along the row.
    to[0] = from[0];
    let (step, half) = (1.0 / from.len() as f32, to.len() as f32);
    let triples = pairs.iter().zip(from[1..].as_chunks::<2>().0);
    for (done, (([left, middle], [_, right]), value)) in triples.zip(to).enumerate() {
        *value = ((left + middle) * half + (right - left) * done as i32 as f32 + right) * step;
    }
}

pub(super) trait Rows: Sync {
    fn texel_size(&self) -> usize;
    fn decode(&self, texels: &[u8], values: &mut [Vec4]);
    fn encode(&self, values: &[Vec4], texels: &mut [u8]);
    fn decode_planes(&self, texels: &[u8], values: &mut Planes);
    /// Encodes the weighted sum of three rows.
    fn encode_sum(&self, rows: [&Planes; 3], weights: [f32; 3], texels: &mut [u8]);
    /// Averages 2×2 blocks.
    fn halve(&self, top: &[u8], bottom: &[u8], texels: &mut [u8]);
    fn is_opaque(&self, texels: &[u8]) -> bool;
}

struct RowsOf<C>(PhantomData<C>);

pub(super) fn of<C: Codec + 'static>() -> &'static dyn Rows {
    &RowsOf::<C>(PhantomData)
}

// The loops are functions of their own, since only arguments tell the compiler that the slices
// do not overlap.

#[inline(always)]
fn decode_planes<C: Codec>(
    texels: &[u8],
    r: &mut [f32],
    g: &mut [f32],
    b: &mut [f32],
    a: &mut [f32],
) {
    for ((((texel, r), g), b), a) in texels.chunks_exact(C::SIZE).zip(r).zip(g).zip(b).zip(a) {
        [*r, *g, *b, *a] = C::decode(texel);
    }
}

#[inline(always)]
fn encode_sum<C: Codec>(rows: [&Planes; 3], [first, second, third]: [f32; 3], texels: &mut [u8]) {
    let length = texels.len() / C::SIZE;
    let [top, middle, bottom] = [
        rows[0].channels(length),
        rows[1].channels(length),
        rows[2].channels(length),
    ];
    for x in 0..length {
        let sum = |channel: usize| {
            top[channel][x] * first + middle[channel][x] * second + bottom[channel][x] * third
        };
        C::encode(
            [sum(0), sum(1), sum(2), sum(3)],
            &mut texels[x * C::SIZE..][..C::SIZE],
        );
    }
}

#[inline(always)]
fn halve<C: Codec>(top: &[u8], bottom: &[u8], texels: &mut [u8]) {
    let blocks = top
        .chunks_exact(2 * C::SIZE)
        .zip(bottom.chunks_exact(2 * C::SIZE));
    for ((top, bottom), texel) in blocks.zip(texels.chunks_exact_mut(C::SIZE)) {
        let [a, b]: [Value; 2] = [C::decode(&top[..C::SIZE]), C::decode(&top[C::SIZE..])];
        let [c, d]: [Value; 2] = [C::decode(&bottom[..C::SIZE]), C::decode(&bottom[C::SIZE..])];
        let mean = |channel: usize| ((a[channel] + b[channel]) + (c[channel] + d[channel])) * 0.25;
        C::encode([mean(0), mean(1), mean(2), mean(3)], texel);
    }
}

impl<C: Codec> Rows for RowsOf<C> {
    fn texel_size(&self) -> usize {
        C::SIZE
    }

    fn decode(&self, texels: &[u8], values: &mut [Vec4]) {
        vectorized!(
            for (texel, value) in texels.chunks_exact(C::SIZE).zip(values) {
                *value.as_mut() = C::decode(texel);
            }
        )
    }

    fn encode(&self, values: &[Vec4], texels: &mut [u8]) {
        vectorized!(
            for (texel, value) in texels.chunks_exact_mut(C::SIZE).zip(values) {
                C::encode(*value.as_ref(), texel);
            }
        )
    }

    fn decode_planes(&self, texels: &[u8], values: &mut Planes) {
        let [r, g, b, a] = values.channels_mut();
        vectorized!(decode_planes::<C>(texels, r, g, b, a))
    }

    fn encode_sum(&self, rows: [&Planes; 3], weights: [f32; 3], texels: &mut [u8]) {
        vectorized!(encode_sum::<C>(rows, weights, texels))
    }

    fn halve(&self, top: &[u8], bottom: &[u8], texels: &mut [u8]) {
        vectorized!(halve::<C>(top, bottom, texels))
    }

    fn is_opaque(&self, texels: &[u8]) -> bool {
        // A block is read whole, so that it can be vectorised.
        texels.chunks(1024 * C::SIZE).all(|block| {
            let is_solid = |all, texel| all & (C::decode(texel)[3] >= 0.999_99);
            vectorized!(block.chunks_exact(C::SIZE).fold(true, is_solid))
        })
    }
}
