// Draws one debug view, or copies depth into a game's image.
import bevy_core_pipeline::fullscreen_vertex_shader::FullscreenVertexOutput;
import bevy_pbr::render::{
    mesh_view_bindings::{clustered_lights, lights, view},
    view_transformations::{depth_ndc_to_view_z, position_ndc_to_world, uv_to_ndc},
};
import bevy_texel::{
    frame::{frame, split_shadow_sampler},
    packing::pack_f32,
    shadows::{directional_shadow, local_shadow},
};

// Mirrors `Settings` in `pass.rs`.
struct Settings {
    // The part of the source to show, in texels: its corner and its size.
    source_area: vec4<f32>,
    // The distances shown as black and as white.
    range: vec2<f32>,
    reference: f32,
    // A perspective shadow map's near plane, or 0.
    near: f32,
    // Bevy's index of the light; then 0, 1 or 2 for a directional, spot or point light.
    light: vec4<u32>,
}

@group(2) @binding(0) var<uniform> settings: Settings;
@if(SHADOW_COMPARE)
@group(2) @binding(1) var source: texture_depth_2d;
@elif(MULTISAMPLED_SOURCE)
@group(2) @binding(1) var source: texture_multisampled_2d<f32>;
@else
@group(2) @binding(1) var source: texture_2d<f32>;
@group(2) @binding(2) var comparison: sampler_comparison;
@group(2) @binding(3) var nearest: sampler;

fn stored(uv: vec2<f32>) -> f32 {
    let texel = clamp(uv * settings.source_area.zw, vec2(0.0), settings.source_area.zw - 1.0);
    let at = floor(settings.source_area.xy + texel);
    @if(MULTISAMPLED_SOURCE) return textureLoad(source, vec2<i32>(at), 0).r;
    // On WebGL2, depth reads as 0 unless a nearest sampler goes with it.
    @else return textureSampleLevel(source, nearest, (at + 0.5) / vec2<f32>(textureDimensions(source)), 0.0).r;
}

fn world_at(uv: vec2<f32>) -> vec3<f32> {
    return position_ndc_to_world(vec3(uv_to_ndc(uv), max(stored(uv), 1e-9)));
}

// The step to the nearer neighbour, since the other may lie across an object's edge.
fn along_surface(uv: vec2<f32>, here: vec3<f32>, step: vec2<f32>) -> vec3<f32> {
    let ahead = world_at(uv + step) - here;
    let behind = here - world_at(uv - step);
    let forward = view.world_from_view[2].xyz;
    let at_start = any(uv - step < vec2(0.0));
    let nearer = abs(dot(ahead, forward)) < abs(dot(behind, forward));
    return normalize(select(behind, ahead, (nearer || at_start) && all(uv + step < vec2(1.0))));
}

fn lit_share(given_uv: vec2<f32>, pixel: vec2<f32>) -> f32 {
    let texel = 1.0 / settings.source_area.zw;
    let uv = (floor(given_uv / texel) + 0.5) * texel;
    if stored(uv) == 0.0 {
        return 1.0;
    }
    let here = world_at(uv);
    let normal = normalize(cross(along_surface(uv, here, vec2(0.0, texel.y)), along_surface(uv, here, vec2(texel.x, 0.0))));
    let index = settings.light.x;
    if settings.light.y == 0u {
        let sun = &lights.directional_lights[index];
        let distance = -depth_ndc_to_view_z(stored(uv));
        // Past the last cascade, where a sky dome is, nothing is shadowed.
        let beyond = distance >= (*sun).cascades[max((*sun).num_cascades, 1u) - 1u].far_bound;
        let facing = dot(normal, (*sun).direction_to_light) > 0.0;
        return f32(facing || beyond) * directional_shadow(index, here, normal, distance, pixel);
    }
    let facing = dot(normal, clustered_lights.data[index].position_radius.xyz - here) > 0.0;
    return f32(facing) * local_shadow(index, settings.light.y == 1u, here, normal, pixel);
}

fn in_range(distance: f32) -> f32 {
    return (distance - settings.range.x) / (settings.range.y - settings.range.x);
}

fn grey(uv: vec2<f32>, pixel: vec2<f32>) -> f32 {
    @if(SHADOW_COMPARE) {
        let reference = 1.0 - settings.reference;
        // On WebGL2 a texture goes with one sampler.
        @if(!NO_ARRAY_TEXTURES_SUPPORT)
        if pixel.x >= frame.divider {
            return textureSampleCompareLevel(source, split_shadow_sampler, uv, reference);
        }
        return textureSampleCompareLevel(source, comparison, uv, reference);
    } @elif(DEPTH) {
        return in_range(-depth_ndc_to_view_z(max(stored(uv), 1e-9)));
    } @elif(SHADOW_MAP) {
        return select(1.0 - stored(uv), in_range(settings.near / max(stored(uv), 1e-9)), settings.near > 0.0);
    } @elif(SHADOW_MASK) {
        return lit_share(uv, pixel);
    } @else {
        return stored(uv);
    }
}

@fragment
fn fragment(in: FullscreenVertexOutput) -> @location(0) vec4<f32> {
    @if(EXPORT_PACKED) {
        return pack_f32(stored(in.uv));
    } @elif(EXPORT_FLOAT) {
        return vec4(stored(in.uv));
    } @else {
        if abs(in.position.x - frame.divider) < 1.0 {
            return vec4(1.0, 0.6, 0.0, 1.0);
        }
        @if(DIVIDER_ONLY) {
            discard;
            // WebGPU and DirectX want a `return` even after a `discard`.
            return vec4(0.0);
        } @else {
            // The target encodes sRGB, so this decodes it, and the picture holds the value itself.
            let value = saturate(grey(in.uv, in.position.xy));
            return vec4(vec3(select(pow((value + 0.055) / 1.055, 2.4), value / 12.92, value <= 0.04045)), 1.0);
        }
    }
}
