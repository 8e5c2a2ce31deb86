// Supplies what hardware samplers lack: LOD bias, mirror-once, any border colour, unnormalized
// coordinates, atlases, and cubic and sharp magnification. The formulas are the Vulkan specification's.

import bevy_render::bindless::{bindless_samplers_filtering, bindless_textures_2d};

// With bindless materials a texture and a sampler are indices into Bevy's arrays.
@if(BINDLESS) {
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
} @else {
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
}

// Mirrors `bevy_texel::Emulation`.
struct Emulation {
    border: vec4<f32>,
    // Bias, lowest level, highest level, anisotropy.
    lod: vec4<f32>,
    // The feature bits, the number of levels, the size, and the size of an atlas's tiles.
    features: vec4<u32>,
}

// The single bits come from `sampler/resolve.rs`.
const MIRROR_ONCE = vec2(MIRROR_ONCE_U, MIRROR_ONCE_V);
const BORDER = vec2(BORDER_U, BORDER_V);

const MIRRORED_ATLAS = vec2(MIRRORED_ATLAS_U, MIRRORED_ATLAS_V);

// A size in `Emulation.features`.
fn size_in(word: u32) -> vec2<u32> {
    return vec2(word & 0xffffu, word >> 16u);
}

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

// The place in an atlas that `uv` comes to, and the tile there.
struct InAtlas {
    // The whole repeats that were taken off. The sampler still decides what lies out there.
    repeats: vec2<f32>,
    uv: vec2<f32>,
    tile: vec2<u32>,
}

fn in_atlas(given: vec2<f32>, features: u32, e: Emulation) -> InAtlas {
    let uv = select(mirrored(given, features), 1.0 - abs(1.0 - 2.0 * fract(0.5 * given)), on_axes(features, MIRRORED_ATLAS));
    let size = size_in(e.features.z);
    let texel = min(vec2<u32>(fract(uv) * vec2<f32>(size)), size - 1u);
    return InAtlas(floor(uv), fract(uv), texel / size_in(e.features.w));
}

// The first texel of a tile in a level, and the one after its last. `mipmap/tiles.rs` fills them.
fn tile_span(tile: vec2<u32>, level: u32, e: Emulation) -> vec4<f32> {
    let full = size_in(e.features.z).xyxy;
    let size = max(full >> vec4(level), vec4(1u));
    let edges = vec4(tile, tile + 1u) * size_in(e.features.w).xyxy;
    let span = min((2u * edges * size + full - 1u) / (2u * full), size);
    // A narrow rest at the image's edge may have no texel of its own.
    return vec4<f32>(vec4(min(span.xy, size.xy - 1u), span.zw));
}

// Where to look up a point `step` away from `at`, so that the filter finds no other tile.
fn kept_in_tile(at: InAtlas, step: vec2<f32>, level: f32, nearest: bool, e: Emulation) -> vec2<f32> {
    let size = level_size(vec2<f32>(size_in(e.features.z)), level);
    let span = tile_span(at.tile, u32(level), e);
    let wanted = (at.uv + step) * size;
    // Hardware rounds its weights to 1/256 of a texel.
    let margin = min(vec2(0.504), 0.5 * (span.zw - span.xy));
    return at.repeats + clamp(select(wanted, floor(wanted) + 0.5, nearest), span.xy + margin, span.zw - margin) / size;
}

// One lookup in one level, with the emulated address modes. The sampler clamps to the edge, so
// blending the border in afterwards is exact. In an atlas it stays in the tile that has `centre`.
fn tap(
    @if(BINDLESS) t: u32, @else t: texture_2d<f32>,
    @if(BINDLESS) s: u32, @else s: sampler,
    uv: vec2<f32>, centre: vec2<f32>, level: f32, minified: bool, features: u32, e: Emulation,
) -> vec4<f32> {
    let nearest = (features & select(MAG_NEAREST, MIN_NEAREST, minified)) != 0u;
    // Hardware takes the min filter only above level 0.
    var place = vec3(mirrored(uv, features), select(0.0, max(level, 0.005), minified));
    if (features & ATLAS) != 0u {
        let is_reversed = (on_axes(features, MIRRORED_ATLAS) & (fract(0.5 * centre) > vec2(0.5))) | (on_axes(features, MIRROR_ONCE) & (centre < vec2(0.0)));
        place = vec3(kept_in_tile(in_atlas(centre, features, e), select(uv - centre, centre - uv, is_reversed), level, nearest, e), level);
    }
    let texel = sample_level(t, s, place.xy, place.z);
    return mix(e.border, texel, inside(uv, level_size(size_of(t), level), nearest, features));
}

fn cubic_row(
    @if(BINDLESS) t: u32, @else t: texture_2d<f32>,
    @if(BINDLESS) s: u32, @else s: sampler,
    us: vec3<f32>, v: f32, centre: vec2<f32>, features: u32, e: Emulation,
) -> mat3x4<f32> {
    return mat3x4(
        tap(t, s, vec2(us.x, v), centre, 0.0, false, features, e),
        tap(t, s, vec2(us.y, v), centre, 0.0, false, features, e),
        tap(t, s, vec2(us.z, v), centre, 0.0, false, features, e),
    );
}

// Catmull-Rom over 4×4 texels in 9 lookups: the two middle weights have one sign, so one linear
// lookup serves both.
fn cubic(
    @if(BINDLESS) t: u32, @else t: texture_2d<f32>,
    @if(BINDLESS) s: u32, @else s: sampler,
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
    let sum = cubic_row(t, s, us, low.y, uv, features, e) * across * before.y
        + cubic_row(t, s, us, inner.y, uv, features, e) * across * middle.y
        + cubic_row(t, s, us, high.y, uv, features, e) * across * after.y;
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
    @if(BINDLESS) t: u32, @else t: texture_2d<f32>,
    @if(BINDLESS) s: u32, @else s: sampler,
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
    if (features & ~(BIAS | UNNORMALIZED)) == OTHER_GRADIENT {
        return sample_gradient(t, s, uv, biased);
    }
    let free_level = level_of_detail(biased, size, e.lod.w);
    let level = clamp(free_level, e.lod.y, e.lod.z);
    if (features & CUBIC) != 0u && level <= 0.0 {
        return cubic(t, s, uv, size, features, e);
    }
    let centre = uv;
    if (features & SHARP) != 0u && level <= 0.0 {
        uv = sharpened(uv, d, size);
    }
    // These make their own anisotropy, of lookups along the pixel's longer side. The hardware's would
    // spread round each place that they choose, and into other tiles.
    let longer = select(biased[1], biased[0], length(biased[0] * size) > length(biased[1] * size));
    let most = select(1.0, e.lod.w, (features & (ATLAS | SHARP | CUBIC)) != 0u);
    let count = clamp(ceil(length(longer * size) * exp2(-max(level, 0.0)) - 0.01), 1.0, most);

    var picks_levels = (features & ATLAS) != 0u;
    var low = clamp(level, 0.0, f32(e.features.y) - 1.0);
    if (features & MIP_NEAREST) != 0u {
        low = ceil(low + 0.5) - 1.0;
    }
    let blend = fract(low);
    low = floor(low);
    if any(on_axes(features, BORDER)) {
        // Well inside a border, the hardware does the work.
        let reach = abs(biased[0]) + abs(biased[1]) + 0.5 / level_size(size, low + 1.0);
        let near_edge = (min(uv, 1.0 - uv) < reach) & on_axes(features, BORDER);
        picks_levels |= any(near_edge) | (max(free_level, 0.0) != max(level, 0.0));
    }
    if picks_levels || count > 1.0 {
        var sum = vec4(0.0);
        var i = 0.5;
        loop {
            let at = uv + longer * (i / count - 0.5);
            if !picks_levels {
                sum += sample_level(t, s, mirrored(at, features), level);
            } else {
                sum += tap(t, s, at, centre, low, level > 0.0, features, e) * (1.0 - blend);
                if blend > 0.0 {
                    sum += tap(t, s, at, centre, low + 1.0, true, features, e) * blend;
                }
            }
            continuing { i += 1.0; break if !(i < count); }
        }
        return sum / count;
    }
    // Hardware may round a level that it works out, so it does that only for anisotropy.
    if e.lod.w > most {
        return sample_gradient(t, s, mirrored(uv, features), biased);
    }
    return sample_level(t, s, mirrored(uv, features), level);
}
