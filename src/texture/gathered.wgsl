// Draws the levels of one layer of a gathered array. `gathered.rs` has the overview.

// Mirrors `Job` in `gathered.rs`.
struct Job {
    // The channel of `alpha` that is taken.
    channel: vec4<f32>,
    // The size of the level that is drawn.
    size: vec2<f32>,
    layer: u32,
    flags: u32,
}

const NORMALS = 1u;
const HAS_MAP = 2u;
const HAS_ALPHA = 4u;
const ENCODES_MAP = 8u;
const ENCODES_ALPHA = 16u;
const SIGNED = 32u;
const NO_BLUE = 64u;
const X_IN_ALPHA = 128u;

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var map_sampler: sampler;
@group(0) @binding(2) var map: texture_2d<f32>;
@group(0) @binding(3) var alpha: texture_2d<f32>;
@group(0) @binding(4) var level_above: texture_2d_array<f32>;

fn has(flag: u32) -> bool {
    return (job.flags & flag) != 0u;
}

@vertex
fn vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4<f32> {
    return vec4(vec2(f32(index == 1u), f32(index == 2u)) * 4.0 - 1.0, 0.0, 1.0);
}

// The bytes of a file that holds data, but was loaded as sRGB.
fn as_stored(texel: vec4<f32>, is_decoded: bool) -> vec4<f32> {
    let encoded = select(1.055 * pow(texel.rgb, vec3(1.0 / 2.4)) - 0.055, 12.92 * texel.rgb, texel.rgb <= vec3(0.0031308));
    return select(texel, vec4(encoded, texel.a), is_decoded);
}

// A unit normal, and a variance of 0.
fn as_normal(texel: vec4<f32>) -> vec4<f32> {
    let tilt = select(texel * 2.0 - 1.0, texel, has(SIGNED));
    let xy = vec2(select(tilt.r, tilt.a, has(X_IN_ALPHA)), tilt.g);
    let z = select(tilt.b, sqrt(saturate(1.0 - dot(xy, xy))), has(NO_BLUE));
    return vec4(normalize(vec3(xy, max(z, 1e-3))), 0.0);
}

fn source_at(uv: vec2<f32>) -> vec4<f32> {
    let texel = as_stored(textureSampleLevel(map, map_sampler, uv, 0.0), has(ENCODES_MAP));
    if has(NORMALS) {
        return select(vec4(0.0, 0.0, 1.0, 0.0), as_normal(texel), has(HAS_MAP));
    }
    let fourth = dot(as_stored(textureSampleLevel(alpha, map_sampler, uv, 0.0), has(ENCODES_ALPHA)), job.channel);
    return vec4(select(vec3(1.0), texel.rgb, has(HAS_MAP)), select(0.5, fourth, has(HAS_ALPHA)));
}

// Normals have 1 less the deviation of their angle in alpha, as in `MipRecipe::records_spread`.
fn stored(mean: vec4<f32>) -> vec4<f32> {
    let variance = mean.a + 0.5 * saturate(1.0 - dot(mean.xyz, mean.xyz));
    return select(mean, vec4(normalize(mean.xyz) * 0.5 + 0.5, 1.0 - sqrt(variance)), has(NORMALS));
}

// How many lookups along each side of a texel it takes to see all of a source.
fn taps_for(source_size: vec2<u32>) -> vec2<f32> {
    return clamp(ceil(vec2<f32>(source_size) / job.size), vec2(1.0), vec2(8.0));
}

fn tap_uv(pixel: vec2<f32>, taps: vec2<f32>, index: f32) -> vec2<f32> {
    let row = floor((index + 0.5) / taps.x);
    return (floor(pixel) + (vec2(index - row * taps.x, row) + 0.5) / taps) / job.size;
}

@fragment
fn first(@builtin(position) at: vec4<f32>) -> @location(0) vec4<f32> {
    let taps = taps_for(max(textureDimensions(map), textureDimensions(alpha)));
    var sum = vec4(0.0);
    var i = 0.0;
    loop {
        sum += source_at(tap_uv(at.xy, taps, i));
        continuing { i += 1.0; break if i >= taps.x * taps.y; }
    }
    return stored(sum / i);
}

@fragment
fn next(@builtin(position) at: vec4<f32>) -> @location(0) vec4<f32> {
    let taps = taps_for(textureDimensions(level_above));
    var sum = vec4(0.0);
    var i = 0.0;
    loop {
        let texel = textureSampleLevel(level_above, map_sampler, tap_uv(at.xy, taps, i), job.layer, 0.0);
        sum += select(texel, vec4(normalize(texel.xyz * 2.0 - 1.0), (1.0 - texel.a) * (1.0 - texel.a)), has(NORMALS));
        continuing { i += 1.0; break if i >= taps.x * taps.y; }
    }
    return stored(sum / i);
}
