// Brings a mesh's vertex into the world, alike in the main pass, prepasses and shadow maps.
// The tint's constants come from `material/tint.rs`.

import bevy_pbr::render::{mesh_bindings::mesh, mesh_functions, morph, skinning};
import bevy_render::utils;
import bevy_texel::frame::tints;

// Bevy gives the two kinds of pass the same attributes at different locations. A mesh may store them
// compressed, so read them from the `WorldVertex`.
@if(PREPASS_PIPELINE)
struct Vertex {
    @builtin(instance_index) instance_index: u32,
    @builtin(vertex_index) index: u32,
    @location(0) position: vec3<f32>,
    @if(VERTEX_UVS_A) @location(1) uv: vec2<f32>,
    @if(VERTEX_UVS_B) @location(2) uv_b: vec2<f32>,
    @if(VERTEX_NORMALS) @location(3) normal: vec3<f32>,
    @if(VERTEX_TANGENTS) @location(4) tangent: vec4<f32>,
    @if(SKINNED) @location(5) joint_indices: vec4<u32>,
    @if(SKINNED) @location(6) joint_weights: vec4<f32>,
    @if(VERTEX_COLORS) @location(7) color: vec4<f32>,
}
@else
struct Vertex {
    @builtin(instance_index) instance_index: u32,
    @builtin(vertex_index) index: u32,
    @location(0) position: vec3<f32>,
    @if(VERTEX_NORMALS) @location(1) normal: vec3<f32>,
    @if(VERTEX_UVS_A) @location(2) uv: vec2<f32>,
    @if(VERTEX_UVS_B) @location(3) uv_b: vec2<f32>,
    @if(VERTEX_TANGENTS) @location(4) tangent: vec4<f32>,
    @if(VERTEX_COLORS) @location(5) color: vec4<f32>,
    @if(SKINNED) @location(6) joint_indices: vec4<u32>,
    @if(SKINNED) @location(7) joint_weights: vec4<f32>,
}

// What the mesh lacks has a neutral value here.
struct WorldVertex {
    position: vec3<f32>,
    normal: vec3<f32>,
    tangent: vec4<f32>,
    uv: vec2<f32>,
    uv_b: vec2<f32>,
    color: vec4<f32>,
    // The colour of the entity's `Tint`.
    tint: vec4<f32>,
    // Its y in the mesh's own space. Then the mesh's lowest y and its height, if the material has a `REACH`.
    own_height: f32,
    own_span: vec2<f32>,
    // The way back to where it was in the last frame, for motion vectors.
    motion: vec3<f32>,
    // What is the same all over the mesh. The functions below unpack it.
    instance: vec4<u32>,
}

// For `select_material`, and for a bindless extension's own table.
fn material_slot(instance: vec4<u32>) -> u32 {
    return instance.x & 0xffffu;
}

// For `Surface.mesh_flags`.
fn mesh_flags(instance: vec4<u32>) -> u32 {
    return instance.x;
}

// Once the tint has been looked up, its 11 bits can carry something else to the fragments.
fn with_spare_bits(instance: vec4<u32>, bits: u32) -> vec4<u32> {
    return vec4((instance.x & ~(TINT_IN_TAG << TINT_SHIFT)) | (bits << TINT_SHIFT), instance.yzw);
}

fn spare_bits(instance: vec4<u32>) -> u32 {
    return (instance.x >> TINT_SHIFT) & TINT_IN_TAG;
}

// The index that Bevy's mesh functions take, such as `get_tag`.
fn mesh_index(instance: vec4<u32>) -> u32 {
    return instance.y >> 6u;
}

// How far a mesh with a `VisibilityRange` has faded, from -16 to 16.
fn dither_level(instance: vec4<u32>) -> i32 {
    return i32(instance.y & 63u) - 16;
}

// A lit colour under the entity's flash.
fn flashed(color: vec3<f32>, coverage: f32, instance: vec4<u32>) -> vec3<f32> {
    let high = bitcast<vec2<f32>>(instance.zw & vec2(0xffff0000u));
    let low = bitcast<vec2<f32>>(instance.zw << vec2(16u));
    return color * low.y + vec3(high.x, low.x, high.y) * coverage;
}

@if(MORPH_TARGETS)
fn morph_offset(index: u32, vertex_index: u32) -> mat3x3<f32> {
    let own_index = vertex_index - mesh[index].first_vertex_index;
    let morphs = mesh[index].morph_descriptor_index;
    var sum = mat3x3<f32>();
    for (var i = 0u; i < morph::layer_count(morphs); i++) {
        let weight = morph::weight_at(i, morphs);
        if weight != 0.0 {
            sum += weight * mat3x3(
                morph::morph_position(own_index, i, morphs),
                morph::morph_normal(own_index, i, morphs),
                morph::morph_tangent(own_index, i, morphs),
            );
        }
    }
    return sum;
}

@if(PREPASS_PIPELINE && MOTION_VECTOR_PREPASS)
fn previous_position(vertex: Vertex, index: u32, vertex_index: u32) -> vec3<f32> {
    var position = vertex.position;
    @if(MORPH_TARGETS && HAS_PREVIOUS_MORPH) {
        let morphs = mesh[index].morph_descriptor_index;
        for (var i = 0u; i < morph::layer_count(morphs); i++) {
            position += morph::prev_weight_at(i, morphs) * morph::morph_position(vertex_index - mesh[index].first_vertex_index, i, morphs);
        }
    }
    var world_from_local = mesh_functions::get_previous_world_from_local(index);
    @if(SKINNED && HAS_PREVIOUS_SKIN)
    world_from_local = skinning::skin_prev_model(vertex.joint_indices, vertex.joint_weights, index);
    return (world_from_local * vec4(position, 1.0)).xyz;
}

fn decompressed(stored: Vertex, index: u32) -> Vertex {
    var out = stored;
    @if(VERTEX_POSITIONS_COMPRESSED || VERTEX_UVS_A_COMPRESSED || VERTEX_UVS_B_COMPRESSED)
    let ranges = mesh_functions::get_metadata(index);
    @if(VERTEX_POSITIONS_COMPRESSED)
    out.position = utils::decompress_vertex_position(vec4(stored.position, 0.0), ranges.aabb_center, ranges.aabb_half_extents);
    @if(VERTEX_NORMALS_COMPRESSED) out.normal = utils::decompress_vertex_normal(stored.normal.xy);
    @if(VERTEX_TANGENTS_COMPRESSED) out.tangent = utils::decompress_vertex_tangent(stored.tangent.xy);
    @if(VERTEX_UVS_A_COMPRESSED) out.uv = utils::decompress_vertex_uv(stored.uv, ranges.uv_channels_min_and_extents[0]);
    @if(VERTEX_UVS_B_COMPRESSED) out.uv_b = utils::decompress_vertex_uv(stored.uv_b, ranges.uv_channels_min_and_extents[1]);
    return out;
}

// Morphs, skins and transforms a vertex.
// On DirectX the mesh's index and the vertex's are right only where the entry point itself reads
// them, so it must pass `in.instance_index` and `in.index` straight from its input.
fn to_world(stored: Vertex, index: u32, vertex_index: u32) -> WorldVertex {
    let vertex = decompressed(stored, index);
    var out: WorldVertex;
    out.position = vertex.position;
    out.normal = vec3(0.0, 1.0, 0.0);
    out.tangent = vec4(1.0, 0.0, 0.0, 1.0);
    out.color = vec4(1.0);
    out.tint = vec4(1.0);
    out.own_height = vertex.position.y;
    out.own_span = vec2(0.0, 1.0);
    @if(VERTEX_NORMALS) out.normal = vertex.normal;
    @if(VERTEX_TANGENTS) out.tangent = vertex.tangent;
    @if(VERTEX_UVS_A) out.uv = vertex.uv;
    @if(VERTEX_UVS_B) out.uv_b = vertex.uv_b;
    @if(VERTEX_COLORS) out.color = vertex.color;
    @if(MORPH_TARGETS) {
        let offset = morph_offset(index, vertex_index);
        out.position += offset[0];
        out.normal += offset[1];
        out.tangent += vec4(offset[2], 0.0);
    }
    @if(SKINNED) {
        let world_from_local = skinning::skin_model(vertex.joint_indices, vertex.joint_weights, index);
        out.normal = skinning::skin_normals(world_from_local, out.normal);
    } @else {
        let world_from_local = mesh_functions::get_world_from_local(index);
        out.normal = mesh_functions::mesh_normal_local_to_world(out.normal, index);
    }
    out.position = (world_from_local * vec4(out.position, 1.0)).xyz;
    out.tangent = mesh_functions::mesh_tangent_local_to_world(world_from_local, out.tangent, index);
    @if(PREPASS_PIPELINE && MOTION_VECTOR_PREPASS)
    out.motion = previous_position(vertex, index, vertex_index) - out.position;

    let flags = mesh[index].flags;
    var dither = 0;
    @if(VISIBILITY_RANGE_DITHER)
    dither = mesh_functions::get_visibility_range_dither_level(index, mesh_functions::get_world_from_local(index)[3]);
    let slot = mesh[index].material_and_lightmap_bind_group_slot & 0xffffu;
    // With no flash, nothing is added and all is kept.
    out.instance = vec4((flags & 0xffff0000u) | slot, (index << 6u) | u32(dither + 16), 0u, bitcast<u32>(1.0f) >> 16u);

    @if(TEXEL_FRAME) {
        var tint = (flags >> TINT_SHIFT) & TINT_IN_TAG;
        if tint != 0u {
            tint = select(tint, mesh[index].tag, tint == TINT_IN_TAG);
            let texel = vec2(tint % TINTS_PER_ROW * 2u, tint / TINTS_PER_ROW);
            out.tint = bitcast<vec4<f32>>(textureLoad(tints, texel, 0));
            let second = textureLoad(tints, texel + vec2(1u, 0u), 0);
            out.instance = vec4(out.instance.xy, second.xy);
            out.own_span = bitcast<vec2<f32>>(second.zw);
        }
    }
    return out;
}
