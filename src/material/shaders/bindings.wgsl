// The bind group that Blinn-Phong and water share. Mirrors `material/bindings.rs`.
#define_import_path bevy_texel::bindings

#import bevy_pbr::{mesh_bindings::mesh, mesh_view_bindings::view}
#import bevy_texel::{
    frame::{Motion, motion_now},
    sampling,
    sampling::Emulation,
}

struct UvLayer {
    // The columns of rotation times scale.
    matrix: vec4<f32>,
    motion: Motion,
}

struct NormalDecode {
    // Scales x and y; the green flip makes the second negative.
    strength: vec2<f32>,
    // From stored values to -1..1: a factor and an offset. Then 1 where z is not stored.
    range: vec4<f32>,
}

struct Wave {
    // The direction in cycles per unit, and the height.
    shape: vec4<f32>,
    motion: Motion,
}

struct Water {
    deep: vec4<f32>,
    sky: vec4<f32>,
    depth: f32,
    shore: f32,
    flow_reach: f32,
    fresnel: f32,
    flow: Motion,
}

struct Material {
    diffuse: vec4<f32>,
    specular: vec3<f32>,
    shininess: f32,
    emissive: vec3<f32>,
    cutoff: f32,
    ambient: vec3<f32>,
    opacity: f32,
    metallic: f32,
    bump_depth: f32,
    reflectivity: f32,
    blur: f32,
    lightmap_exposure: f32,
    sheen: f32,
    occlusion_strength: f32,
    uv: UvLayer,
    normal: NormalDecode,
    water: Water,
    // Not in `Water`, since WebGL2 nests structs at most four deep, the uniform block included.
    ripple_uvs: array<UvLayer, 2>,
    ripples: array<NormalDecode, 2>,
    waves: array<Wave, 4>,
    maps: array<Emulation, 8>,
}

// Both paths give the same names, so that nothing else needs to know which is in use.
#ifdef BINDLESS
#import bevy_render::bindless::{bindless_samplers_filtering, bindless_textures_cube}

@group(#{MATERIAL_BIND_GROUP}) @binding(0) var<storage> index_table: array<array<u32, 17>>;
@group(#{MATERIAL_BIND_GROUP}) @binding(10) var<storage> materials: array<Material>;

var<private> material: Material;
var<private> diffuse_map: u32;
var<private> diffuse_sampler: u32;
var<private> specular_map: u32;
var<private> specular_sampler: u32;
var<private> emissive_map: u32;
var<private> emissive_sampler: u32;
var<private> occlusion_map: u32;
var<private> occlusion_sampler: u32;
var<private> normal_map: u32;
var<private> normal_sampler: u32;
var<private> bump_map: u32;
var<private> bump_sampler: u32;
var<private> sphere_map: u32;
var<private> sphere_sampler: u32;
var<private> cube_map: u32;
var<private> cube_sampler: u32;

// Call this before anything else here, with the value of `material_slot`.
fn select_material(slot: u32) {
    let indices = &index_table[slot];
    material = materials[(*indices)[0]];
    diffuse_map = (*indices)[1];
    diffuse_sampler = (*indices)[2];
    specular_map = (*indices)[3];
    specular_sampler = (*indices)[4];
    emissive_map = (*indices)[5];
    emissive_sampler = (*indices)[6];
    occlusion_map = (*indices)[7];
    occlusion_sampler = (*indices)[8];
    normal_map = (*indices)[9];
    normal_sampler = (*indices)[10];
    bump_map = (*indices)[11];
    bump_sampler = (*indices)[12];
    sphere_map = (*indices)[13];
    sphere_sampler = (*indices)[14];
    cube_map = (*indices)[15];
    cube_sampler = (*indices)[16];
}

fn read_cube(direction: vec3<f32>, level: f32) -> vec4<f32> {
    return textureSampleLevel(bindless_textures_cube[cube_map], bindless_samplers_filtering[cube_sampler], direction, level);
}
#else
@group(#{MATERIAL_BIND_GROUP}) @binding(0) var<uniform> material: Material;
@group(#{MATERIAL_BIND_GROUP}) @binding(1) var diffuse_map: texture_2d<f32>;
@group(#{MATERIAL_BIND_GROUP}) @binding(2) var diffuse_sampler: sampler;
@group(#{MATERIAL_BIND_GROUP}) @binding(3) var specular_map: texture_2d<f32>;
@group(#{MATERIAL_BIND_GROUP}) @binding(4) var specular_sampler: sampler;
@group(#{MATERIAL_BIND_GROUP}) @binding(5) var emissive_map: texture_2d<f32>;
@group(#{MATERIAL_BIND_GROUP}) @binding(6) var emissive_sampler: sampler;
@group(#{MATERIAL_BIND_GROUP}) @binding(7) var occlusion_map: texture_2d<f32>;
@group(#{MATERIAL_BIND_GROUP}) @binding(8) var occlusion_sampler: sampler;
@group(#{MATERIAL_BIND_GROUP}) @binding(9) var normal_map: texture_2d<f32>;
@group(#{MATERIAL_BIND_GROUP}) @binding(10) var normal_sampler: sampler;
@group(#{MATERIAL_BIND_GROUP}) @binding(11) var bump_map: texture_2d<f32>;
@group(#{MATERIAL_BIND_GROUP}) @binding(12) var bump_sampler: sampler;
@group(#{MATERIAL_BIND_GROUP}) @binding(13) var sphere_map: texture_2d<f32>;
@group(#{MATERIAL_BIND_GROUP}) @binding(14) var sphere_sampler: sampler;
@group(#{MATERIAL_BIND_GROUP}) @binding(15) var cube_map: texture_cube<f32>;
@group(#{MATERIAL_BIND_GROUP}) @binding(16) var cube_sampler: sampler;

fn select_material(slot: u32) {}

fn read_cube(direction: vec3<f32>, level: f32) -> vec4<f32> {
    return textureSampleLevel(cube_map, cube_sampler, direction, level);
}
#endif

fn material_slot(instance_index: u32) -> u32 {
    return mesh[instance_index].material_and_lightmap_bind_group_slot & 0xffffu;
}

fn transformed(layer: UvLayer, uv: vec2<f32>) -> vec2<f32> {
    return mat2x2(layer.matrix.xy, layer.matrix.zw) * uv + motion_now(layer.motion);
}

// Where to look a map up. `gradient` differs from `uv` only where that is at the centroid.
struct Coordinates {
    uv: vec2<f32>,
    gradient: vec2<f32>,
}

// A map's shader def holds its emulated features, and this bit for the second UV set.
const SECOND_UV_SET: u32 = 65536u;

// A def's low bits, as the constant `features` of `sample_emulated`.
fn features_of(code: u32) -> u32 {
    var features = code & 0xffffu;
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

#ifdef BINDLESS
fn read_map(t: u32, s: u32, at: Coordinates, code: u32, e: Emulation) -> vec4<f32> {
#else
fn read_map(t: texture_2d<f32>, s: sampler, at: Coordinates, code: u32, e: Emulation) -> vec4<f32> {
#endif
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

fn blur_level(e: Emulation) -> f32 {
    return material.blur * f32(e.features.y - 1u) + e.lod.x;
}

// The surroundings in a world direction.
fn read_reflection(direction: vec3<f32>) -> vec3<f32> {
#ifdef SPHERE_MAP
    let seen = (view.view_from_world * vec4(direction, 0.0)).xyz;
    let ball = seen.xy / max(length(seen + vec3(0.0, 0.0, 1.0)), 1e-4);
    let uv = ball * vec2(0.5, -0.5) + 0.5;
    return sampling::sample_level(sphere_map, sphere_sampler, uv, blur_level(material.maps[6])).rgb;
#else
    // Cube maps are left-handed, as in Bevy's skybox.
    return read_cube(direction * vec3(1.0, 1.0, -1.0), blur_level(material.maps[7])).rgb;
#endif
}

// A normal map's texel as a direction in the frame of the UVs: right, up and out.
fn decode_normal(texel: vec3<f32>, decode: NormalDecode) -> vec3<f32> {
    var normal = texel * decode.range.x + decode.range.y;
#ifdef TWO_CHANNEL_NORMALS
    normal.z = mix(normal.z, sqrt(saturate(1.0 - dot(normal.xy, normal.xy))), decode.range.z);
#endif
    return vec3(decode.strength * normal.xy, max(normal.z, 1e-3));
}
