// Depth alone, for a pass that binds no material.
#import bevy_pbr::view_transformations::position_world_to_clip
#import bevy_texel::{mesh, mesh::Vertex}
#ifdef VISIBILITY_RANGE_DITHER
#import bevy_pbr::pbr_functions::visibility_range_dither
#endif

struct Varyings {
    @builtin(position) @invariant position: vec4<f32>,
#ifdef VISIBILITY_RANGE_DITHER
    @location(0) @interpolate(flat) dither_level: i32,
#endif
}

@vertex
fn vertex(in: Vertex) -> Varyings {
    let placed = mesh::to_world(in, in.instance_index, in.index);
    var out: Varyings;
    out.position = position_world_to_clip(placed.position);
#ifdef VISIBILITY_RANGE_DITHER
    out.dither_level = mesh::dither_level(placed.instance);
#endif
    return out;
}

#ifdef VISIBILITY_RANGE_DITHER
@fragment
fn fragment(in: Varyings) {
    visibility_range_dither(in.position, in.dither_level);
}
#endif
