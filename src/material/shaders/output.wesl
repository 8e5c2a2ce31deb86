// What a fragment shader writes, in the main pass, prepasses and shadow maps.

import bevy_core_pipeline::oit::draw::oit_draw;
import bevy_pbr::{
    prepass::bindings::previous_view_uniforms,
    render::{mesh_view_bindings::view, pbr_functions::visibility_range_dither},
};
import bevy_texel::mesh;

// Drops the fragment where it is cut out or its mesh fades out. Call it last, because lavapipe
// crashes in a light loop that no pixel is left to run.
fn cut(position: vec4<f32>, instance: vec4<u32>, cut_out: bool) {
    @if(VISIBILITY_RANGE_DITHER) visibility_range_dither(position, mesh::dither_level(instance));
    @if(CUTS_OUT)
    if cut_out {
        discard;
    }
}

@if(PREPASS_PIPELINE) {
    struct Output {
        @if(NORMAL_PREPASS) @location(0) normal: vec4<f32>,
        @if(MOTION_VECTOR_PREPASS) @location(1) motion_vector: vec2<f32>,
        @if(UNCLIPPED_DEPTH_ORTHO_EMULATION) @builtin(frag_depth) depth: f32,
        // A struct cannot be empty, and an output without a target is ignored.
        @if(!PREPASS_FRAGMENT) @location(0) unused: vec4<f32>,
    }

    // `position` and `motion` are in world space. `depth` is the clip z before it was clamped.
    fn prepass_output(position: vec3<f32>, motion: vec3<f32>, normal: vec3<f32>, depth: f32) -> Output {
        var out: Output;
        @if(NORMAL_PREPASS) out.normal = vec4(normal * 0.5 + 0.5, 1.0);
        @if(MOTION_VECTOR_PREPASS) {
            let now = view.unjittered_clip_from_world * vec4(position, 1.0);
            let before = previous_view_uniforms.unjittered_clip_from_world * vec4(position + motion, 1.0);
            out.motion_vector = (now.xy / now.w - before.xy / before.w) * vec2(0.5, -0.5);
        }
        @if(UNCLIPPED_DEPTH_ORTHO_EMULATION) out.depth = depth;
        return out;
    }
} @else {
    struct Output {
        @location(0) color: vec4<f32>,
    }

    // Hands a blended fragment to order-independent transparency, where the camera has that.
    fn color_output(position: vec4<f32>, color: vec4<f32>) -> Output {
        @if(MATERIAL_OIT_ENABLED) {
            @if(BLEND_PREMULTIPLIED_ALPHA) oit_draw(position, color);
            @else oit_draw(position, vec4(color.rgb * color.a, color.a));
            discard;
        }
        // WebGPU and DirectX want a `return` even after a `discard`.
        return Output(color);
    }
}
