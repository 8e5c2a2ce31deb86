// Supplies what hardware samplers lack: LOD bias, mirror-once, any border colour, unnormalized
// coordinates, and cubic and sharp magnification. The formulas are the Vulkan specification's.
#define_import_path bevy_texel::sampling

// With bindless materials a texture and a sampler are indices into Bevy's arrays.
#ifdef BINDLESS
#import bevy_render::bindless::{bindless_samplers_filtering, bindless_textures_2d}

fn sample_plain(t: u32, s: u32, uv: vec2<f32>, bias: f32) -> vec4<f32> {
    return textureSampleBias(bindless_textures_2d[t], bindless_samplers_filtering[s], uv, bias);
}

fn sample_level(t: u32, s: u32, uv: vec2<f32>, level: f32) -> vec4<f32> {
    return textureSampleLevel(bindless_textures_2d[t], bindless_samplers_filtering[s], uv, level);
}

fn sample_gradient(t: u32, s: u32, uv: vec2<f32>, d: mat2x2<f32>) -> vec4<f32> {
    return textureSampleGrad(bindless_textures_2d[t], bindless_samplers_filtering[s], uv, d[0], d[1]);
}

fn size_of(t: u32) -> vec2<f32> {
    return vec2<f32>(textureDimensions(bindless_textures_2d[t]));
}
#else
fn sample_plain(t: texture_2d<f32>, s: sampler, uv: vec2<f32>, bias: f32) -> vec4<f32> {
    return textureSampleBias(t, s, uv, bias);
}

fn sample_level(t: texture_2d<f32>, s: sampler, uv: vec2<f32>, level: f32) -> vec4<f32> {
    return textureSampleLevel(t, s, uv, level);
}

fn sample_gradient(t: texture_2d<f32>, s: sampler, uv: vec2<f32>, d: mat2x2<f32>) -> vec4<f32> {
    return textureSampleGrad(t, s, uv, d[0], d[1]);
}

fn size_of(t: texture_2d<f32>) -> vec2<f32> {
    return vec2<f32>(textureDimensions(t));
}
#endif

// Mirrors `bevy_texel::Emulation`.
struct Emulation {
    border: vec4<f32>,
    // Bias, lowest level, highest level, anisotropy.
    lod: vec4<f32>,
    // The feature bits, and the number of levels.
    features: vec4<u32>,
}

// The single bits come from `sampler/resolve.rs`.
const MIRROR_ONCE = vec2(MIRROR_ONCE_U, MIRROR_ONCE_V);
const BORDER = vec2(BORDER_U, BORDER_V);

fn on_axes(features: u32, bits: vec2<u32>) -> vec2<bool> {
    return (vec2(features) & bits) != vec2(0u);
}

fn mirrored(uv: vec2<f32>, features: u32) -> vec2<f32> {
    return select(uv, abs(uv), on_axes(features, MIRROR_ONCE));
}

// The level before the sampler's clamps. `d` holds the derivatives of the coordinates.
fn level_of_detail(d: mat2x2<f32>, size: vec2<f32>, anisotropy: f32) -> f32 {
    let x = length(d[0] * size);
    let y = length(d[1] * size);
    return log2(max(max(max(x, y) / anisotropy, min(x, y)), 1e-8));
}

// The share of a filter's weight that falls on texels and not on the border.
fn inside(uv: vec2<f32>, size: vec2<f32>, nearest: bool, features: u32) -> f32 {
    var share = saturate(min(uv, 1.0 - uv) * size + 0.5);
    if nearest {
        share = vec2<f32>(uv >= vec2(0.0)) * vec2<f32>(uv < vec2(1.0));
    }
    share = select(vec2(1.0), share, on_axes(features, BORDER));
    return share.x * share.y;
}

fn level_size(size: vec2<f32>, level: f32) -> vec2<f32> {
    return max(floor(size * exp2(-level)), vec2(1.0));
}

// One lookup in one level, with the emulated address modes. The sampler clamps to the edge, so
// blending the border in afterwards is exact.
fn tap(
#ifdef BINDLESS
    t: u32, s: u32,
#else
    t: texture_2d<f32>, s: sampler,
#endif
    uv: vec2<f32>, level: f32, minified: bool, features: u32, e: Emulation,
) -> vec4<f32> {
    // Hardware takes the min filter only above level 0.
    let texel = sample_level(t, s, mirrored(uv, features), select(0.0, max(level, 0.005), minified));
    let nearest = (features & select(MAG_NEAREST, MIN_NEAREST, minified)) != 0u;
    return mix(e.border, texel, inside(uv, level_size(size_of(t), level), nearest, features));
}

fn cubic_row(
#ifdef BINDLESS
    t: u32, s: u32,
#else
    t: texture_2d<f32>, s: sampler,
#endif
    us: vec3<f32>, v: f32, features: u32, e: Emulation,
) -> mat3x4<f32> {
    return mat3x4(
        tap(t, s, vec2(us.x, v), 0.0, false, features, e),
        tap(t, s, vec2(us.y, v), 0.0, false, features, e),
        tap(t, s, vec2(us.z, v), 0.0, false, features, e),
    );
}

// Catmull-Rom over 4×4 texels in 9 lookups: the two middle weights have one sign, so one linear
// lookup serves both.
fn cubic(
#ifdef BINDLESS
    t: u32, s: u32,
#else
    t: texture_2d<f32>, s: sampler,
#endif
    uv: vec2<f32>, size: vec2<f32>, features: u32, e: Emulation,
) -> vec4<f32> {
    let centre = floor(uv * size - 0.5) + 0.5;
    let f = uv * size - centre;
    let before = f * (f * (1.0 - 0.5 * f) - 0.5);
    let after = f * f * (0.5 * f - 0.5);
    let middle = 1.0 - before - after;
    let next = f * (0.5 + f * (2.0 - 1.5 * f));
    let low = (centre - 1.0) / size;
    let inner = (centre + next / middle) / size;
    let high = (centre + 2.0) / size;
    let us = vec3(low.x, inner.x, high.x);
    let across = vec3(before.x, middle.x, after.x);
    let sum = cubic_row(t, s, us, low.y, features, e) * across * before.y
        + cubic_row(t, s, us, inner.y, features, e) * across * middle.y
        + cubic_row(t, s, us, high.y, features, e) * across * after.y;
    return max(sum, vec4(0.0));
}

// Moves a lookup to its texel's centre, except within half a pixel of the texel's edge.
fn sharpened(uv: vec2<f32>, d: mat2x2<f32>, size: vec2<f32>) -> vec2<f32> {
    let pixel = clamp((abs(d[0]) + abs(d[1])) * size, vec2(1e-5), vec2(1.0));
    let edge = round(uv * size);
    return (edge + clamp((uv * size - edge) / pixel, vec2(-0.5), vec2(0.5))) / size;
}

// Pass a constant as `features`, and the code for all other features is compiled out.
// `gradient_uv` is `uv`, unless that is interpolated at the centroid.
fn sample_emulated(
#ifdef BINDLESS
    t: u32, s: u32,
#else
    t: texture_2d<f32>, s: sampler,
#endif
    given_uv: vec2<f32>,
    gradient_uv: vec2<f32>,
    view_bias: f32,
    features: u32,
    e: Emulation,
) -> vec4<f32> {
    let bias = view_bias + select(0.0, e.lod.x, (features & BIAS) != 0u);
    let size = size_of(t);
    let unit = select(vec2(1.0), 1.0 / size, (features & UNNORMALIZED) != 0u);
    var uv = given_uv * unit;
    if (features & ~(BIAS | UNNORMALIZED)) == 0u {
        return sample_plain(t, s, uv, bias);
    }

    let d = mat2x2(dpdx(gradient_uv) * unit, dpdy(gradient_uv) * unit);
    let biased = d * exp2(bias);
    let free_level = level_of_detail(biased, size, e.lod.w);
    let level = clamp(free_level, e.lod.y, e.lod.z);
    if (features & CUBIC) != 0u && level <= 0.0 {
        return cubic(t, s, uv, size, features, e);
    }
    if (features & SHARP) != 0u && level <= 0.0 {
        uv = sharpened(uv, d, size);
    }

    if any(on_axes(features, BORDER)) {
        let top = f32(e.features.y) - 1.0;
        var low = clamp(level, 0.0, top);
        if (features & MIP_NEAREST) != 0u {
            low = ceil(low + 0.5) - 1.0;
        }
        let blend = fract(low);
        low = floor(low);
        // Well inside, the hardware does the work, anisotropy included.
        let reach = abs(biased[0]) + abs(biased[1]) + 0.5 / level_size(size, low + 1.0);
        let near_edge = (min(uv, 1.0 - uv) < reach) & on_axes(features, BORDER);
        if any(near_edge) || max(free_level, 0.0) != max(level, 0.0) {
            let sharper = tap(t, s, uv, low, level > 0.0, features, e);
            return mix(sharper, tap(t, s, uv, min(low + 1.0, top), true, features, e), blend);
        }
    }
    // Hardware may round a level that it works out, so it does that only for anisotropy.
    if e.lod.w > 1.0 {
        return sample_gradient(t, s, mirrored(uv, features), biased);
    }
    return sample_level(t, s, mirrored(uv, features), level);
}
