// What the main passes of Blinn-Phong and water share: placing a vertex, and writing a fragment.
#define_import_path bevy_texel::mesh

#import bevy_pbr::{
    forward_io::Vertex,
    mesh_bindings::mesh,
    mesh_functions,
    mesh_view_bindings::view,
}
#import bevy_texel::{
    bindings,
    bindings::{material, material_slot, select_material},
    frame::frame,
    sampling,
}
#ifdef SKINNED
#import bevy_pbr::skinning
#endif
#ifdef MORPH_TARGETS
#import bevy_pbr::morph
#endif
#ifdef VISIBILITY_RANGE_DITHER
#import bevy_pbr::pbr_functions::visibility_range_dither
#endif
#ifdef OIT_ENABLED
#import bevy_core_pipeline::oit::oit_draw
#endif

struct Placed {
    position: vec3<f32>,
    normal: vec3<f32>,
    tangent: vec4<f32>,
    // The mesh's flags above its material slot; its index; its cross-fade.
    instance: vec3<u32>,
}

// Morphs, skins and transforms a vertex into the world, and selects its material.
// On DirectX the mesh's index and the vertex's are right only where the entry point itself reads
// them, so it must pass them in straight from its input.
fn place(vertex: Vertex, index: u32, vertex_index: u32) -> Placed {
    var out = Placed(vertex.position, vec3(0.0, 1.0, 0.0), vec4(1.0, 0.0, 0.0, 1.0), vec3(0u));
#ifdef VERTEX_NORMALS
    out.normal = vertex.normal;
#endif
#ifdef VERTEX_TANGENTS
    out.tangent = vertex.tangent;
#endif
#ifdef MORPH_TARGETS
    let own_index = vertex_index - mesh[index].first_vertex_index;
    for (var i = 0u; i < morph::layer_count(index); i++) {
        let weight = morph::weight_at(i, index);
        if weight != 0.0 {
            out.position += weight * morph::morph_position(own_index, i, index);
            out.normal += weight * morph::morph_normal(own_index, i, index);
            out.tangent += vec4(weight * morph::morph_tangent(own_index, i, index), 0.0);
        }
    }
#endif
#ifdef SKINNED
    let world_from_local = skinning::skin_model(vertex.joint_indices, vertex.joint_weights, index);
    out.normal = skinning::skin_normals(world_from_local, out.normal);
#else
    let world_from_local = mesh_functions::get_world_from_local(index);
    out.normal = mesh_functions::mesh_normal_local_to_world(out.normal, index);
#endif
    out.position = (world_from_local * vec4(out.position, 1.0)).xyz;
    out.tangent = mesh_functions::mesh_tangent_local_to_world(world_from_local, out.tangent, index);

    let slot = material_slot(index);
    select_material(slot);
    out.instance = vec3((mesh[index].flags & 0xffff0000u) | slot, index, 0u);
#ifdef VISIBILITY_RANGE_DITHER
    let origin = mesh_functions::get_world_from_local(index)[3];
    out.instance.z = bitcast<u32>(mesh_functions::get_visibility_range_dither_level(index, origin));
#endif
    return out;
}

fn begin_fragment(instance: vec3<u32>) {
    select_material(instance.x & 0xffffu);
}

// Drops the fragment where it is cut out or its mesh fades out, and hands a blended one to
// order-independent transparency. Nothing is discarded sooner, because lavapipe crashes in a light
// loop that no pixel is left to run.
fn end_fragment(position: vec4<f32>, instance: vec3<u32>, color: vec4<f32>, cut_out: bool) -> vec4<f32> {
#ifdef VISIBILITY_RANGE_DITHER
    visibility_range_dither(position, bitcast<i32>(instance.z));
#endif
#ifdef ALPHA_MASK
    if cut_out {
        discard;
    }
#endif
#ifdef OIT_ENABLED
    oit_draw(position, color);
    discard;
#endif
    // WebGPU and DirectX want a `return` even after a `discard`.
    return color;
}

#ifdef DEBUG_VIEWS
// Mirrors `DebugView::MIP_COLORS`, in linear values.
fn mip_color(level: u32) -> vec3<f32> {
    var colors = array(
        vec3(0.0, 0.0, 1.0), vec3(0.0, 1.0, 1.0), vec3(0.0, 1.0, 0.0), vec3(1.0, 1.0, 0.0),
        vec3(1.0, 0.2, 0.0), vec3(1.0, 0.0, 0.0), vec3(1.0, 0.0, 1.0), vec3(1.0, 1.0, 1.0),
    );
    return colors[min(level, 7u)];
}

// The `normals` or `mip-level` view of a fragment, or else `color`.
fn debug_color(color: vec4<f32>, pixel: vec2<f32>, normal: vec3<f32>, uv: vec2<f32>) -> vec4<f32> {
    var shown = vec3(0.05);
#ifdef DIFFUSE_MAP
    let e = material.maps[0];
    let size = select(sampling::size_of(bindings::diffuse_map), vec2(1.0), (e.features.x & sampling::UNNORMALIZED) != 0u);
    let free = sampling::level_of_detail(mat2x2(dpdx(uv), dpdy(uv)), size, e.lod.w) + e.lod.x + view.mip_bias;
    let level = clamp(clamp(free, e.lod.y, e.lod.z), 0.0, f32(e.features.y - 1u));
    shown = mip_color(u32(level + 0.5));
#endif
    if frame.debug_mode == 2u {
        // The target encodes sRGB, so this decodes it, and the picture holds 0.5 * n + 0.5.
        let stored = normal * 0.5 + 0.5;
        shown = select(pow((stored + 0.055) / 1.055, vec3(2.4)), stored / 12.92, stored <= vec3(0.04045));
    }
    let within = all(pixel >= frame.debug_area.xy) && all(pixel < frame.debug_area.zw);
    return select(color, vec4(shown, 1.0), within && frame.debug_mode != 0u);
}
#endif
