// Where and how a material's maps are read. Its bindings module has a `read_…` for each of them.
// `SECOND_UV_SET` and `TRANSFORMED` come from `material/variant.rs`.
#define_import_path bevy_texel::maps

#import bevy_pbr::mesh_view_bindings::view
#import bevy_texel::{
    frame::{MotionData, motion_now},
    sampling,
    sampling::Emulation,
}
#ifdef BINDLESS
#import bevy_render::bindless::{bindless_samplers_filtering, bindless_textures_2d_array, bindless_textures_cube}
#endif

// This and `NormalData` mirror `material/state.rs`.
struct UvData {
    // The columns of rotation times scale.
    matrix: vec4<f32>,
    motion: MotionData,
}

struct NormalData {
    // Scales x and y; the green flip makes the second negative.
    strength: vec2<f32>,
    // From stored values to -1..1: a factor and an offset. Then 1 where z is not stored.
    range: vec4<f32>,
}

fn matrix_of(columns: vec4<f32>) -> mat2x2<f32> {
    return mat2x2(columns.xy, columns.zw);
}

fn transformed(transform: UvData, uv: vec2<f32>) -> vec2<f32> {
    return matrix_of(transform.matrix) * uv + motion_now(transform.motion);
}

// Where to look a map up. The mip level comes from how fast `gradient` changes between pixels.
struct Coordinates {
    uv: vec2<f32>,
    gradient: vec2<f32>,
}

// Both UV sets. Each map reads the one that its material names.
struct Uvs {
    first: Coordinates,
    second: Coordinates,
}

fn on_both_sets(at: Coordinates) -> Uvs {
    return Uvs(at, at);
}

fn at_uv(uv: vec2<f32>) -> Uvs {
    return on_both_sets(Coordinates(uv, uv));
}

// Mirrors `material/bind_group.rs`. The matrix and the offset are the map's own transform.
struct MapData {
    emulation: Emulation,
    matrix: vec4<f32>,
    offset: vec2<f32>,
}

// Where one map is read. `code` is the value of its shader def.
fn chosen(uvs: Uvs, code: u32, data: MapData) -> Coordinates {
    var at = uvs.first;
    if (code & SECOND_UV_SET) != 0u {
        at = uvs.second;
    }
    if (code & TRANSFORMED) != 0u {
        at = Coordinates(matrix_of(data.matrix) * at.uv + data.offset, matrix_of(data.matrix) * at.gradient);
    }
    return at;
}

// The constant `features` of `sample_emulated`.
fn features_of(code: u32) -> u32 {
    var features = code & (SECOND_UV_SET - 1u);
#ifdef CENTROID_UVS
    features |= sampling::OTHER_GRADIENT;
#endif
#ifdef OLD_LAVAPIPE
#ifdef PREPASS_PIPELINE
    // Mesa 22 crashes on a prepass shader as long as these make it.
    features &= ~(sampling::CUBIC | sampling::BORDER.x | sampling::BORDER.y);
#endif
#endif
    return features;
}

fn read_flat(
#ifdef BINDLESS
    t: u32, s: u32,
#else
    t: texture_2d<f32>, s: sampler,
#endif
    at: Coordinates, code: u32, e: Emulation,
) -> vec4<f32> {
    var uv = at.uv;
#ifdef BOUND_FOOTPRINTS
    // Mesa 22 visits every texel of an anisotropic footprint, and under MSAA a sliver's can be
    // millions of tiles long. Past 8 tiles a pixel, any place in the texture gives its mean.
    let width = abs(dpdxCoarse(uv)) + abs(dpdyCoarse(uv));
    uv *= select(min(1.0, 8.0 / max(width.x, width.y)), 1.0, (code & sampling::UNNORMALIZED) != 0u);
#endif
#ifdef EMULATED_SAMPLING
    return sampling::sample_emulated(t, s, uv, at.gradient, view.mip_bias, features_of(code), e);
#else
    return sampling::sample_plain(t, s, uv, view.mip_bias);
#endif
}

// Cube maps are left-handed, as in Bevy's skybox.
const TO_CUBE = vec3(1.0, 1.0, -1.0);

#ifdef BINDLESS
fn read_cube(t: u32, s: u32, direction: vec3<f32>, level: f32) -> vec4<f32> {
    return textureSampleLevel(bindless_textures_cube[t], bindless_samplers_filtering[s], direction * TO_CUBE, level);
}

fn read_layer(t: u32, s: u32, uv: vec2<f32>, layer: u32) -> vec4<f32> {
    return textureSampleBias(bindless_textures_2d_array[t], bindless_samplers_filtering[s], uv, layer, view.mip_bias);
}
#else
fn read_cube(t: texture_cube<f32>, s: sampler, direction: vec3<f32>, level: f32) -> vec4<f32> {
    return textureSampleLevel(t, s, direction * TO_CUBE, level);
}

fn read_layer(t: texture_2d_array<f32>, s: sampler, uv: vec2<f32>, layer: u32) -> vec4<f32> {
    return textureSampleBias(t, s, uv, layer, view.mip_bias);
}
#endif

fn texels_per_unit(size: vec2<f32>, code: u32) -> vec2<f32> {
    return select(size, vec2(1.0), (code & sampling::UNNORMALIZED) != 0u);
}

// The mip level that a lookup at `uv` reads.
fn level_at(uv: vec2<f32>, size: vec2<f32>, e: Emulation) -> f32 {
    let free = sampling::level_of_detail(mat2x2(dpdx(uv), dpdy(uv)), size, e.lod.w) + e.lod.x + view.mip_bias;
    return clamp(clamp(free, e.lod.y, e.lod.z), 0.0, f32(e.features.y - 1u));
}

// `blur` runs from the sharpest level at 0 to the last at 1.
fn blur_level(blur: f32, e: Emulation) -> f32 {
    return blur * f32(e.features.y - 1u) + e.lod.x;
}

// Where a picture of a mirrored ball shows a world direction.
fn sphere_uv(direction: vec3<f32>) -> vec2<f32> {
    let seen = (view.view_from_world * vec4(direction, 0.0)).xyz;
    let ball = seen.xy / max(length(seen + vec3(0.0, 0.0, 1.0)), 1e-4);
    return ball * vec2(0.5, -0.5) + 0.5;
}

// A normal map's texel as a direction in the frame of the UVs: right, up and out.
fn decode_normal(texel: vec3<f32>, data: NormalData) -> vec3<f32> {
    var normal = texel * data.range.x + data.range.y;
#ifdef TWO_CHANNEL_NORMALS
    normal.z = mix(normal.z, sqrt(saturate(1.0 - dot(normal.xy, normal.xy))), data.range.z);
#endif
    return vec3(data.strength * normal.xy, max(normal.z, 1e-3));
}
