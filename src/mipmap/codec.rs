//! Between stored texels and vectors that can be averaged.

use std::marker::PhantomData;

use bevy::{prelude::*, render::render_resource::TextureFormat};
use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use half::f16;

use super::{
    MipError, MipRecipe, NormalPacking, TextureRole,
    rows::{Rows, of},
};

/// A texel's four channels. Plain numbers and no branches, so that the compiler can put the same
/// channel of several texels in one vector.
pub(super) type Value = [f32; 4];

#[inline(always)]
fn each(value: Value, change: impl Fn(f32) -> f32) -> Value {
    [
        change(value[0]),
        change(value[1]),
        change(value[2]),
        change(value[3]),
    ]
}

/// Unlike `f32::max`, this and the next are one instruction. NaN gives the bound.
#[inline(always)]
fn at_least(value: f32, bound: f32) -> f32 {
    if value > bound { value } else { bound }
}

#[inline(always)]
fn at_most(value: f32, bound: f32) -> f32 {
    if value < bound { value } else { bound }
}

/// Clamps to 0..=`most` and rounds. Adding 2²³ leaves the rounded integer in the low bits, which is
/// several times faster than a saturating cast. Ties go to the even value, so nothing creeps up.
#[inline(always)]
fn quantize(value: f32, most: f32) -> u32 {
    (at_most(at_least(value, 0.0), most) + 8_388_608.0).to_bits() & 0xffff
}

trait Channel: Pod + Sync {
    fn get(self) -> f32;
    fn nearest(value: f32) -> Self;
}

macro_rules! integer_channel {
    ($type:ty) => {
        impl Channel for $type {
            #[inline(always)]
            fn get(self) -> f32 {
                f32::from(self) * (1.0 / Self::MAX as f32)
            }
            #[inline(always)]
            fn nearest(value: f32) -> Self {
                quantize(value * Self::MAX as f32, Self::MAX as f32) as Self
            }
        }
    };
}
integer_channel!(u8);
integer_channel!(u16);

impl Channel for f16 {
    #[inline(always)]
    fn get(self) -> f32 {
        self.to_f32()
    }
    #[inline(always)]
    fn nearest(value: f32) -> Self {
        let most = f16::MAX.to_f32();
        f16::from_f32(value.clamp(-most, most))
    }
}

impl Channel for f32 {
    #[inline(always)]
    fn get(self) -> f32 {
        self
    }
    #[inline(always)]
    fn nearest(value: f32) -> Self {
        value
    }
}

pub(super) trait Codec: Sync {
    const SIZE: usize;
    fn decode(texel: &[u8]) -> Value;
    fn encode(value: Value, texel: &mut [u8]);
}

/// `N` channels, as stored.
struct Plain<C, const N: usize>(PhantomData<C>);

impl<C: Channel, const N: usize> Codec for Plain<C, N> {
    const SIZE: usize = size_of::<C>() * N;

    #[inline(always)]
    fn decode(texel: &[u8]) -> Value {
        let mut value = [0.0, 0.0, 0.0, 1.0];
        for (channel, bytes) in value.iter_mut().zip(texel.chunks_exact(size_of::<C>())) {
            *channel = pod_read_unaligned::<C>(bytes).get();
        }
        value
    }

    #[inline(always)]
    fn encode(value: Value, texel: &mut [u8]) {
        for (channel, bytes) in value
            .into_iter()
            .zip(texel.chunks_exact_mut(size_of::<C>()))
        {
            bytes.copy_from_slice(bytes_of(&C::nearest(channel)));
        }
    }
}

/// Four bytes, read and written as one word.
struct Rgba8<const SRGB: bool>;

/// The light of an sRGB byte. A table would be read one lane at a time, so the curve is a
/// polynomial, fitted to within 0.05 of a step.
#[inline(always)]
const fn from_srgb(byte: f32) -> f32 {
    const STEP: f32 = 1.0 / 255.0;
    const TERMS: [f32; 5] = [
        0.001_063_703_5,
        0.028_078_452 * STEP,
        0.561_968_1 * STEP * STEP,
        0.523_839_3 * STEP * STEP * STEP,
        -0.115_387_82 * STEP * STEP * STEP * STEP,
    ];
    let [a, b, c, d, e] = TERMS;
    let curve = a + byte * (b + byte * (c + byte * (d + byte * e)));
    if byte < 10.5 {
        byte * (STEP / 12.92)
    } else {
        curve
    }
}

/// The same, for a build without vector instructions.
const FROM_SRGB: [f32; 256] = {
    let (mut table, mut byte) = ([0.0; 256], 0);
    while byte < 256 {
        table[byte] = from_srgb(byte as f32);
        byte += 1;
    }
    table
};
const IS_SCALAR: bool = cfg!(all(target_family = "wasm", not(target_feature = "simd128")));

/// The other way, before rounding and to within 0.09 of a step.
#[inline(always)]
fn to_srgb(light: f32) -> f32 {
    const TERMS: [f32; 6] = [
        -10.227_952,
        387.077_48,
        -357.697_97,
        518.052_1,
        -414.033_5,
        131.912_41,
    ];
    let ([a, b, c, d, e, f], root) = (TERMS, light.sqrt());
    let curve = a + root * (b + root * (c + root * (d + root * (e + root * f))));
    if light < 0.003_130_8 {
        light * (12.92 * 255.0)
    } else {
        curve
    }
}

impl<const SRGB: bool> Codec for Rgba8<SRGB> {
    const SIZE: usize = 4;

    #[inline(always)]
    fn decode(texel: &[u8]) -> Value {
        let word = u32::from_le(pod_read_unaligned(texel));
        let byte = |index: u32| (word >> (8 * index) & 255) as i32 as f32;
        let color = |index: u32| match (SRGB, IS_SCALAR) {
            (true, true) => FROM_SRGB[usize::from(texel[index as usize])],
            (true, false) => from_srgb(byte(index)),
            (false, _) => byte(index) * (1.0 / 255.0),
        };
        [color(0), color(1), color(2), byte(3) * (1.0 / 255.0)]
    }

    #[inline(always)]
    fn encode([r, g, b, a]: Value, texel: &mut [u8]) {
        let color = |value: f32| quantize(if SRGB { to_srgb(value) } else { value * 255.0 }, 255.0);
        let word = color(r) | color(g) << 8 | color(b) << 16 | quantize(a * 255.0, 255.0) << 24;
        texel.copy_from_slice(&word.to_le_bytes());
    }
}

/// Colour weighted by its alpha.
struct Weighted<C>(PhantomData<C>);

/// A weight too small to see, so that transparent areas average their colours evenly.
const LEAST_WEIGHT: f32 = 1e-6;

impl<C: Codec> Codec for Weighted<C> {
    const SIZE: usize = C::SIZE;

    #[inline(always)]
    fn decode(texel: &[u8]) -> Value {
        let [r, g, b, alpha] = C::decode(texel);
        each([r, g, b, 1.0], |channel| channel * (alpha + LEAST_WEIGHT))
    }

    #[inline(always)]
    fn encode(value: Value, texel: &mut [u8]) {
        let weight = at_least(value[3], LEAST_WEIGHT);
        let scale = 1.0 / weight;
        let [r, g, b, _] = each(value, |channel| channel * scale);
        C::encode([r, g, b, weight - LEAST_WEIGHT], texel);
    }
}

/// The third part of a stored direction, from the other two.
#[inline(always)]
fn stored_z(x: f32, y: f32) -> f32 {
    let across = (x - 0.5) * (x - 0.5) + (y - 0.5) * (y - 0.5);
    at_least(0.25 - across, 0.0).sqrt() + 0.5
}

/// A direction stored as `0.5 * n + 0.5`; with `XY`, z is left out.
struct Normal<C, const XY: bool>(PhantomData<C>);

impl<C: Codec, const XY: bool> Codec for Normal<C, XY> {
    const SIZE: usize = C::SIZE;

    #[inline(always)]
    fn decode(texel: &[u8]) -> Value {
        let [r, g, b, a] = C::decode(texel);
        [r, g, if XY { stored_z(r, g) } else { b }, a]
    }

    #[inline(always)]
    fn encode([r, g, b, a]: Value, texel: &mut [u8]) {
        // The nudge along z makes opposite directions average to flat, not to NaN.
        let [x, y, z] = [r - 0.5, g - 0.5, b - 0.49999];
        let scale = 0.5 / at_least((x * x + y * y + z * z).sqrt(), 1e-9);
        C::encode(
            [x * scale + 0.5, y * scale + 0.5, z * scale + 0.5, a],
            texel,
        );
    }
}

/// From close by, linear filtering smooths away the rest of the variance within 2×2 texels. This
/// share keeps a surface as rough far away as it is seen to be there.
pub(super) const FINEST_SHARE: f32 = 1.0 / 3.0;

/// A direction with its spread in alpha. It is averaged as a vector that is the shorter, the wider
/// the spread, which is Toksvig's method. Eight bits are too few to store that length itself.
struct SpreadNormal<C, const IS_FIRST: bool>(PhantomData<C>);

impl<C: Codec, const IS_FIRST: bool> Codec for SpreadNormal<C, IS_FIRST> {
    const SIZE: usize = C::SIZE;

    #[inline(always)]
    fn decode(texel: &[u8]) -> Value {
        let [r, g, b, a] = C::decode(texel);
        let [x, y, z] = [r - 0.5, g - 0.5, b - 0.5];
        let length = 1.0 - (1.0 - a) * (1.0 - a);
        let scale = length / at_least((x * x + y * y + z * z).sqrt(), 1e-9);
        [x * scale, y * scale, z * scale, 0.0]
    }

    #[inline(always)]
    fn encode([x, y, z, _]: Value, texel: &mut [u8]) {
        let variance = at_least(1.0 - (x * x + y * y + z * z).sqrt(), 0.0);
        let spread = (variance * if IS_FIRST { FINEST_SHARE } else { 1.0 }).sqrt();
        let value = [0.5 * x + 0.5, 0.5 * y + 0.5, 0.5 * z + 0.5, 1.0 - spread];
        Normal::<C, false>::encode(value, texel);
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
    /// With whether the result is level 1.
    SpreadNormal(bool),
}

pub(super) fn rows(format: TextureFormat, meaning: Meaning) -> Result<&'static dyn Rows, MipError> {
    use TextureFormat as F;
    macro_rules! plain {
        ($channel:ty, 1) => {
            of::<Plain<$channel, 1>>()
        };
        ($channel:ty, 2) => {
            match meaning {
                Meaning::Normal | Meaning::SpreadNormal(_) => {
                    of::<Normal<Plain<$channel, 2>, true>>()
                }
                _ => of::<Plain<$channel, 2>>(),
            }
        };
        ($channel:ty, 4) => {
            four_channels::<Plain<$channel, 4>>(meaning)
        };
    }
    fn four_channels<C: Codec + 'static>(meaning: Meaning) -> &'static dyn Rows {
        match meaning {
            Meaning::Normal => of::<Normal<C, false>>(),
            Meaning::SpreadNormal(true) => of::<SpreadNormal<C, true>>(),
            Meaning::SpreadNormal(false) => of::<SpreadNormal<C, false>>(),
            Meaning::Weighted => of::<Weighted<C>>(),
            _ => of::<C>(),
        }
    }
    Ok(match format.remove_srgb_suffix() {
        F::Rgba8Unorm | F::Bgra8Unorm => match (meaning, format.is_srgb()) {
            (Meaning::Light, true) => of::<Rgba8<true>>(),
            (Meaning::Weighted, true) => of::<Weighted<Rgba8<true>>>(),
            _ => four_channels::<Rgba8<false>>(meaning),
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
    let is_normals = recipe.holds(TextureRole::Normal, 4);
    let packing = match source.components() {
        _ if !is_normals => NormalPacking::Rgb,
        2 => NormalPacking::NoBlue,
        _ => recipe.packing,
    };
    let from = rows(source, Meaning::Stored)?;
    let clears_alpha = recipe.records_spread && is_normals && !from.is_opaque(data);
    let clears_green = recipe.records_spread && recipe.holds(TextureRole::Data, 2);
    let moves_channel = recipe.channel != super::Channel::R;
    let unpacks = packing != NormalPacking::Rgb;
    if same_bytes
        && !(recipe.decode_srgb || moves_channel || unpacks || clears_alpha || clears_green)
    {
        return Ok(None);
    }
    let is_bgra = |format: TextureFormat| format.remove_srgb_suffix() == TextureFormat::Bgra8Unorm;
    let to = rows(recipe.format, Meaning::Stored)?;
    let spreads =
        (recipe.format.components() == 4 || moves_channel) && recipe.role != TextureRole::Normal;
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
            if is_bgra(source) != is_bgra(recipe.format) {
                *value = value.zyxw();
            }
            if recipe.decode_srgb {
                *value = value.xyz().map(Srgba::gamma_function).extend(value.w);
            }
            value.x = value[recipe.channel as usize];
            if unpacks {
                let x = if packing == NormalPacking::Dxt5nm {
                    value.w
                } else {
                    value.x
                };
                *value = Vec4::new(x, value.y, stored_z(x, value.y), 1.0);
            }
            value.w = if clears_alpha { 1.0 } else { value.w };
            value.y = if clears_green { 0.0 } else { value.y };
        }
        to.encode(&values, output);
    }
    Ok(Some(converted))
}
