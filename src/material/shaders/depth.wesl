// Depth alone, for a pass that binds no material.
import bevy_pbr::render::{pbr_functions::visibility_range_dither, view_transformations::position_world_to_clip};
import bevy_texel::{mesh, mesh::Vertex};

struct Varyings {
    @builtin(position) @invariant position: vec4<f32>,
    @if(VISIBILITY_RANGE_DITHER) @location(0) @interpolate(flat) dither_level: i32,
}

@vertex
fn vertex(in: Vertex) -> Varyings {
    let placed = mesh::to_world(in, in.instance_index, in.index);
    var out: Varyings;
    out.position = position_world_to_clip(placed.position);
    @if(VISIBILITY_RANGE_DITHER) out.dither_level = mesh::dither_level(placed.instance);
    return out;
}

@if(VISIBILITY_RANGE_DITHER)
@fragment
fn fragment(in: Varyings) {
    visibility_range_dither(in.position, in.dither_level);
}
