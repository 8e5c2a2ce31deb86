// The fragment shader for shadow maps and prepasses, after Bevy's own vertex shader.
#import bevy_pbr::{mesh_bindings::mesh, mesh_view_bindings::view, prepass_io::VertexOutput}
#ifdef PREPASS_FRAGMENT
#import bevy_pbr::prepass_io::FragmentOutput
#endif
#ifdef MOTION_VECTOR_PREPASS
#import bevy_pbr::prepass_bindings::previous_view_uniforms
#endif
#ifdef VISIBILITY_RANGE_DITHER
#import bevy_pbr::pbr_functions::visibility_range_dither
#endif
#import bevy_texel::{
    bindings::{Coordinates, material, material_slot, select_material, transformed},
    blinn_phong_surface::{Fragment, base_color, base_normal, mapped_normal, side_of},
}

fn fragment_of(in: VertexOutput, is_front: bool) -> Fragment {
    select_material(material_slot(in.instance_index));
    var out: Fragment;
    out.offset = in.world_position.xyz - view.world_position;
    out.to_viewer = select(-out.offset, view.world_from_view[2].xyz, view.clip_from_view[3].w == 1.0);
    out.side = side_of(is_front, mesh[in.instance_index].flags);
    out.color = vec4(1.0);
    var uv = vec2(0.0);
#ifdef VERTEX_UVS_A
    uv = in.uv;
#endif
    uv = transformed(material.uv, uv);
    out.first = Coordinates(uv, uv);
#ifdef VERTEX_UVS_B
    uv = transformed(material.uv, in.uv_b);
#endif
    out.second = Coordinates(uv, uv);
#ifdef VERTEX_COLORS
    out.color = in.color;
#endif
#ifdef NORMAL_PREPASS
    out.normal = in.world_normal;
#ifdef VERTEX_TANGENTS
    out.tangent = in.world_tangent;
#endif
#endif
    return out;
}

fn cut_out(in: VertexOutput, is_front: bool) {
#ifdef VISIBILITY_RANGE_DITHER
    visibility_range_dither(in.position, in.visibility_range_dither);
#endif
#ifdef ALPHA_TO_COVERAGE
    // A partly covered pixel must not hide what is behind it.
    if base_color(fragment_of(in, is_front)).a < 0.99 {
        discard;
    }
#else ifdef ALPHA_CUTS_SHADOW
    if base_color(fragment_of(in, is_front)).a < material.cutoff {
        discard;
    }
#endif
}

#ifdef PREPASS_FRAGMENT
@fragment
fn fragment(in: VertexOutput, @builtin(front_facing) is_front: bool) -> FragmentOutput {
    var out: FragmentOutput;
#ifdef NORMAL_PREPASS
    let here = fragment_of(in, is_front);
    out.normal = vec4(mapped_normal(here, base_normal(here)) * 0.5 + 0.5, 1.0);
#endif
#ifdef MOTION_VECTOR_PREPASS
    let now = view.unjittered_clip_from_world * in.world_position;
    let before = previous_view_uniforms.clip_from_world * in.previous_world_position;
    out.motion_vector = (now.xy / now.w - before.xy / before.w) * vec2(0.5, -0.5);
#endif
#ifdef UNCLIPPED_DEPTH_ORTHO_EMULATION
    out.frag_depth = in.unclipped_depth;
#endif
    cut_out(in, is_front);
    return out;
}
#else
@fragment
fn fragment(in: VertexOutput, @builtin(front_facing) is_front: bool) {
    cut_out(in, is_front);
}
#endif
