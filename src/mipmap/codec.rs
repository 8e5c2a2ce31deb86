//! Between stored texels and vectors that can be averaged.

use std::{marker::PhantomData, sync::LazyLock};

use bevy::{prelude::*, render::render_resource::TextureFormat};
use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use half::f16;

use super::{MipError, MipRecipe, TextureRole};

trait Channel: Pod + Sync {
    fn get(self) -> f32;
    /// The four channels nearest to `value`.
    fn nearest(value: Vec4) -> [Self; 4];
}

/// Clamps to 0..=1, scales and rounds. Adding 2²³ leaves the rounded integer in the low bits,
/// which is several times faster than four saturating casts.
#[inline(always)]
fn quantize(value: Vec4, scale: Vec4) -> [u32; 4] {
    let shifted = value.max(Vec4::ZERO).min(Vec4::ONE) * scale + Vec4::splat(8_388_608.0);
    bytemuck::cast(shifted)
}

macro_rules! integer_channel {
    ($type:ty) => {
        impl Channel for $type {
            #[inline(always)]
            fn get(self) -> f32 {
                f32::from(self) * (1.0 / Self::MAX as f32)
            }
            #[inline(always)]
            fn nearest(value: Vec4) -> [Self; 4] {
                let [r, g, b, a] = quantize(value, Vec4::splat(Self::MAX as f32));
                [r as Self, g as Self, b as Self, a as Self]
            }
        }
    };
}
integer_channel!(u8);
integer_channel!(u16);

impl Channel for f16 {
    fn get(self) -> f32 {
        self.to_f32()
    }
    fn nearest(value: Vec4) -> [Self; 4] {
        let most = f16::MAX.to_f32();
        value
            .to_array()
            .map(|v| f16::from_f32(v.clamp(-most, most)))
    }
}

impl Channel for f32 {
    fn get(self) -> f32 {
        self
    }
    fn nearest(value: Vec4) -> [Self; 4] {
        value.to_array()
    }
}

trait Codec: Sync + Sized {
    const SIZE: usize;
    fn decode(&self, texel: &[u8]) -> Vec4;
    fn encode(&self, value: Vec4, texel: &mut [u8]);

    /// The mean of a 2×2 block, given as two pairs of texels.
    #[inline(always)]
    fn mean(&self, top: &[u8], bottom: &[u8]) -> Vec4 {
        mean_of_decoded(self, top, bottom)
    }

    #[inline(always)]
    fn halve_block(&self, top: &[u8], bottom: &[u8], texel: &mut [u8]) {
        self.encode(self.mean(top, bottom), texel);
    }
}

#[inline(always)]
fn mean_of_decoded<C: Codec>(codec: &C, top: &[u8], bottom: &[u8]) -> Vec4 {
    let sum = |pair: &[u8]| codec.decode(&pair[..C::SIZE]) + codec.decode(&pair[C::SIZE..]);
    (sum(top) + sum(bottom)) * 0.25
}

/// `N` channels, as stored.
struct Plain<C, const N: usize>(PhantomData<C>);

impl<C: Channel, const N: usize> Codec for Plain<C, N> {
    const SIZE: usize = size_of::<C>() * N;

    #[inline(always)]
    fn decode(&self, texel: &[u8]) -> Vec4 {
        let size = size_of::<C>();
        let channel = |index: usize, absent: f32| match index < N {
            true => pod_read_unaligned::<C>(&texel[index * size..][..size]).get(),
            false => absent,
        };
        let [r, g, b, a] = [
            channel(0, 0.0),
            channel(1, 0.0),
            channel(2, 0.0),
            channel(3, 1.0),
        ];
        Vec4::new(r, g, b, a)
    }

    #[inline(always)]
    fn encode(&self, value: Vec4, texel: &mut [u8]) {
        texel.copy_from_slice(&bytes_of(&C::nearest(value))[..Self::SIZE]);
    }
}

/// Enough steps that each of the darkest sRGB values gets more than two.
const LINEAR_STEPS: usize = 1 << 13;

/// Four bytes, read through tables that put each channel in its lane of a vector.
struct Rgba8<const SRGB: bool> {
    lanes: [[Vec4; 256]; 4],
    /// The same for red, green and blue as linear steps, 16 bits to a lane.
    packed_lanes: [[u64; 256]; 3],
    to_srgb: [u8; LINEAR_STEPS],
}

impl<const SRGB: bool> Rgba8<SRGB> {
    fn new() -> Self {
        let value = |lane: usize, byte: usize| match byte as f32 / 255.0 {
            value if SRGB && lane < 3 => Srgba::gamma_function(value),
            value => value,
        };
        Self {
            lanes: std::array::from_fn(|lane| {
                std::array::from_fn(|byte| Vec4::AXES[lane] * value(lane, byte))
            }),
            packed_lanes: std::array::from_fn(|lane| {
                let steps = |byte| (value(lane, byte) * (LINEAR_STEPS - 1) as f32).round() as u64;
                std::array::from_fn(|byte| steps(byte) << (16 * lane))
            }),
            to_srgb: std::array::from_fn(|step| {
                let linear = step as f32 / (LINEAR_STEPS - 1) as f32;
                (Srgba::gamma_function_inverse(linear) * 255.0).round() as u8
            }),
        }
    }
}

impl<const SRGB: bool> Codec for &Rgba8<SRGB> {
    const SIZE: usize = 4;

    #[inline(always)]
    fn decode(&self, texel: &[u8]) -> Vec4 {
        let lane = |index: usize| self.lanes[index][texel[index] as usize];
        (lane(0) + lane(1)) + (lane(2) + lane(3))
    }

    #[inline(always)]
    fn encode(&self, value: Vec4, texel: &mut [u8]) {
        if !SRGB {
            return Codec::encode(&Plain::<u8, 4>(PhantomData), value, texel);
        }
        let steps = (LINEAR_STEPS - 1) as f32;
        let [r, g, b, a] = quantize(value, Vec4::new(steps, steps, steps, 255.0));
        let srgb = |step: u32| self.to_srgb[step as usize % LINEAR_STEPS];
        texel.copy_from_slice(&[srgb(r), srgb(g), srgb(b), a as u8]);
    }

    #[inline(always)]
    fn mean(&self, top: &[u8], bottom: &[u8]) -> Vec4 {
        if SRGB {
            return mean_of_decoded(self, top, bottom);
        }
        IVec4::from(byte_sums(top, bottom).map(i32::from)).as_vec4() * (0.25 / 255.0)
    }

    /// The commonest case of all, so it stays in integers: one addition sums three channels.
    #[inline(always)]
    fn halve_block(&self, top: &[u8], bottom: &[u8], texel: &mut [u8]) {
        if !SRGB {
            return Codec::encode(self, self.mean(top, bottom), texel);
        }
        let [red, green, blue] = &self.packed_lanes;
        let steps = |texel: &[u8]| {
            red[texel[0] as usize] + green[texel[1] as usize] + blue[texel[2] as usize]
        };
        let sum =
            steps(top) + steps(&top[4..]) + steps(bottom) + steps(&bottom[4..]) + 0x0002_0002_0002;
        let srgb = |lane: u32| self.to_srgb[(sum >> (16 * lane + 2)) as usize % LINEAR_STEPS];
        let alpha = [top[3], top[7], bottom[3], bottom[7]]
            .map(u32::from)
            .iter()
            .sum::<u32>();
        // Ties go to the even value, or alpha would creep up from level to level.
        let alpha = (alpha + 1 + (alpha >> 2 & 1)) >> 2;
        texel.copy_from_slice(&[srgb(0), srgb(1), srgb(2), alpha as u8]);
    }
}

/// The sum of each channel over a 2×2 block of four-byte texels, two channels to an addition.
#[inline(always)]
fn byte_sums(top: &[u8], bottom: &[u8]) -> [u16; 4] {
    let [top, bottom] = [top, bottom].map(|pair| u64::from_le(pod_read_unaligned(pair)));
    let sums = |shift: u32| {
        let columns =
            (top >> shift & 0x00ff_00ff_00ff_00ff) + (bottom >> shift & 0x00ff_00ff_00ff_00ff);
        columns + (columns >> 32)
    };
    let (even, odd) = (sums(0), sums(8));
    [
        even as u16,
        odd as u16,
        (even >> 16) as u16,
        (odd >> 16) as u16,
    ]
}

/// Colour weighted by its alpha.
struct Weighted<C>(C);

/// A weight too small to see, so that transparent areas average their colours evenly.
const LEAST_WEIGHT: f32 = 1e-6;

impl<C: Codec> Codec for Weighted<C> {
    const SIZE: usize = C::SIZE;

    #[inline(always)]
    fn decode(&self, texel: &[u8]) -> Vec4 {
        let value = self.0.decode(texel);
        value.with_w(1.0) * (value.wwww() + LEAST_WEIGHT)
    }

    #[inline(always)]
    fn encode(&self, value: Vec4, texel: &mut [u8]) {
        let weight = value.wwww().max(Vec4::splat(LEAST_WEIGHT));
        let straight = (value / weight).with_w(weight.w - LEAST_WEIGHT);
        self.0.encode(straight, texel);
    }

    /// Most blocks are all solid or all clear, and equal weights are no weights.
    #[inline(always)]
    fn halve_block(&self, top: &[u8], bottom: &[u8], texel: &mut [u8]) {
        let alpha = |pair: &'_ [u8], index: usize| pair[index * C::SIZE + 3];
        if C::SIZE == 4
            && [alpha(top, 1), alpha(bottom, 0), alpha(bottom, 1)]
                .iter()
                .all(|other| *other == alpha(top, 0))
        {
            self.0.halve_block(top, bottom, texel);
        } else {
            Codec::encode(self, self.mean(top, bottom), texel);
        }
    }
}

/// A direction stored as `0.5 * n + 0.5`; with `XY`, z is left out.
struct Normal<C, const XY: bool>(C);

impl<C: Codec, const XY: bool> Codec for Normal<C, XY> {
    const SIZE: usize = C::SIZE;

    #[inline(always)]
    fn decode(&self, texel: &[u8]) -> Vec4 {
        let value = self.0.decode(texel);
        if XY {
            let across = (value.xy() - 0.5).length_squared();
            value.with_z((0.25 - across).max(0.0).sqrt() + 0.5)
        } else {
            value
        }
    }

    #[inline(always)]
    fn mean(&self, top: &[u8], bottom: &[u8]) -> Vec4 {
        if XY {
            mean_of_decoded(self, top, bottom)
        } else {
            self.0.mean(top, bottom)
        }
    }

    #[inline(always)]
    fn encode(&self, value: Vec4, texel: &mut [u8]) {
        // The nudge along z makes opposite directions average to flat, not to NaN.
        let direction = Vec3A::from_vec4(value) - Vec3A::new(0.5, 0.5, 0.49999);
        let scale = 0.5 / direction.length().max(1e-9);
        self.0
            .encode((direction * scale + 0.5).extend(value.w), texel);
    }
}

/// The loops over texels, compiled for each codec.
pub(super) trait Rows: Sync {
    fn texel_size(&self) -> usize;
    fn decode(&self, texels: &[u8], values: &mut [Vec4]);
    fn encode(&self, values: &[Vec4], texels: &mut [u8]);
    /// Averages 2×2 blocks.
    fn halve(&self, top: &[u8], bottom: &[u8], texels: &mut [u8]);
    /// Box-filters a row to half its length, rounded down but at least 1.
    fn halve_across(&self, texels: &[u8], values: &mut [Vec4]);
    fn is_opaque(&self, texels: &[u8]) -> bool;
}

impl<C: Codec> Rows for C {
    fn texel_size(&self) -> usize {
        C::SIZE
    }

    fn decode(&self, texels: &[u8], values: &mut [Vec4]) {
        for (texel, value) in texels.chunks_exact(C::SIZE).zip(values) {
            *value = Codec::decode(self, texel);
        }
    }

    fn encode(&self, values: &[Vec4], texels: &mut [u8]) {
        for (texel, value) in texels.chunks_exact_mut(C::SIZE).zip(values) {
            Codec::encode(self, *value, texel);
        }
    }

    fn halve(&self, top: &[u8], bottom: &[u8], texels: &mut [u8]) {
        let blocks = top
            .chunks_exact(2 * C::SIZE)
            .zip(bottom.chunks_exact(2 * C::SIZE));
        for ((top, bottom), texel) in blocks.zip(texels.chunks_exact_mut(C::SIZE)) {
            self.halve_block(top, bottom, texel);
        }
    }

    fn halve_across(&self, texels: &[u8], values: &mut [Vec4]) {
        let width = texels.len() / C::SIZE;
        if width.is_multiple_of(2) {
            for (pair, value) in texels.chunks_exact(2 * C::SIZE).zip(values) {
                let (left, right) = pair.split_at(C::SIZE);
                *value = (Codec::decode(self, left) + Codec::decode(self, right)) * 0.5;
            }
            return;
        }
        // Each result covers 2 + 1/n texels, so it shares one with each neighbour, and its
        // weight moves from the left one to the right one along the row.
        let mut left = Codec::decode(self, &texels[..C::SIZE]);
        values[0] = left;
        let step = Vec4::splat(1.0 / width as f32);
        let half = Vec4::splat(values.len() as f32);
        let mut done = Vec4::ZERO;
        for (pair, value) in texels[C::SIZE..].chunks_exact(2 * C::SIZE).zip(values) {
            let middle = Codec::decode(self, &pair[..C::SIZE]);
            let right = Codec::decode(self, &pair[C::SIZE..]);
            *value = ((left + middle) * half + (right - left) * done + right) * step;
            left = right;
            done += 1.0;
        }
    }

    fn is_opaque(&self, texels: &[u8]) -> bool {
        if C::SIZE == 4 {
            let all = |block: &[u8]| {
                let words = block.as_chunks().0.iter().map(|t| u32::from_le_bytes(*t));
                words.fold(!0, |all, word| all & word) >> 24 == 255
            };
            return texels.chunks(4096).all(all);
        }
        let mut texels = texels.chunks_exact(C::SIZE);
        texels.all(|texel| Codec::decode(self, texel).w >= 0.999_99)
    }
}

/// What decoding gives.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    /// The stored values, sRGB or not.
    Stored,
    /// Linear values.
    Light,
    Weighted,
    Normal,
}

pub(super) fn rows(format: TextureFormat, meaning: Meaning) -> Result<&'static dyn Rows, MipError> {
    use TextureFormat as F;
    macro_rules! plain {
        ($channel:ty, 1) => {
            &Plain::<$channel, 1>(PhantomData)
        };
        ($channel:ty, 2) => {
            match meaning {
                Meaning::Normal => &Normal::<_, true>(Plain::<$channel, 2>(PhantomData)),
                _ => &Plain::<$channel, 2>(PhantomData),
            }
        };
        ($channel:ty, 4) => {
            match meaning {
                Meaning::Normal => &Normal::<_, false>(Plain::<$channel, 4>(PhantomData)),
                Meaning::Weighted => &Weighted(Plain::<$channel, 4>(PhantomData)),
                _ => &Plain::<$channel, 4>(PhantomData),
            }
        };
    }
    macro_rules! shared {
        ($type:ty = $codec:expr) => {{
            static CODEC: LazyLock<$type> = LazyLock::new(|| $codec);
            &*CODEC
        }};
    }
    static SRGB: LazyLock<Rgba8<true>> = LazyLock::new(Rgba8::new);
    static LINEAR: LazyLock<Rgba8<false>> = LazyLock::new(Rgba8::new);
    Ok(match format.remove_srgb_suffix() {
        F::Rgba8Unorm | F::Bgra8Unorm => match (meaning, format.is_srgb()) {
            (Meaning::Light, true) => shared!(&Rgba8<true> = &SRGB),
            (Meaning::Weighted, true) => shared!(Weighted<&Rgba8<true>> = Weighted(&SRGB)),
            (Meaning::Weighted, _) => shared!(Weighted<&Rgba8<false>> = Weighted(&LINEAR)),
            (Meaning::Normal, _) => shared!(Normal<&Rgba8<false>, false> = Normal(&LINEAR)),
            _ => shared!(&Rgba8<false> = &LINEAR),
        },
        F::R8Unorm => plain!(u8, 1),
        F::Rg8Unorm => plain!(u8, 2),
        // Bevy gives 16-bit grey PNGs these integer formats.
        F::R16Unorm | F::R16Uint => plain!(u16, 1),
        F::Rg16Unorm | F::Rg16Uint => plain!(u16, 2),
        F::Rgba16Unorm => plain!(u16, 4),
        F::R16Float => plain!(f16, 1),
        F::Rg16Float => plain!(f16, 2),
        F::Rgba16Float => plain!(f16, 4),
        F::R32Float => plain!(f32, 1),
        F::Rg32Float => plain!(f32, 2),
        F::Rgba32Float => plain!(f32, 4),
        _ => return Err(MipError::Format(format)),
    })
}

/// Whether texels of this format can be read and written on the CPU.
pub(crate) fn supports(format: TextureFormat) -> bool {
    rows(format, Meaning::Stored).is_ok()
}

/// How many texels are decoded at once, few enough to stay in the cache.
pub(super) const BATCH: usize = 1024;

/// `data` in the recipe's format, or `None` where the bytes are the same.
pub(super) fn convert(
    data: &[u8],
    source: TextureFormat,
    recipe: &MipRecipe,
) -> Result<Option<Vec<u8>>, MipError> {
    let same_bytes = source.remove_srgb_suffix() == recipe.format.remove_srgb_suffix()
        || (source, recipe.format) == (TextureFormat::R16Uint, TextureFormat::R16Unorm);
    if same_bytes && !recipe.decode_srgb {
        return Ok(None);
    }
    let from = rows(source, Meaning::Stored)?;
    let to = rows(recipe.format, Meaning::Stored)?;
    let spreads = recipe.format.components() == 4 && recipe.role != TextureRole::Normal;
    let mut converted = vec![0; data.len() / from.texel_size() * to.texel_size()];
    let mut values = [Vec4::ZERO; BATCH];
    let batches = converted.chunks_mut(BATCH * to.texel_size());
    for (texels, output) in data.chunks(BATCH * from.texel_size()).zip(batches) {
        from.decode(texels, &mut values);
        for value in &mut values {
            match source.components() {
                1 if spreads => *value = value.xxxw(),
                2 if spreads => *value = value.xxxy(),
                _ => {}
            }
            if recipe.decode_srgb {
                *value = value.xyz().map(Srgba::gamma_function).extend(value.w);
            }
        }
        to.encode(&values, output);
    }
    Ok(Some(converted))
}
