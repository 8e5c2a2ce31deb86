// What a sheet can read of the scene. `BACKDROP_DEPTH`, `BACKDROP_COLOR` and `BACKDROP_MIRROR` tell
// which parts its pipeline has. An offset is a world position less the camera's, and a pixel is in
// the units of a fragment's `position.xy`. Mirrors `backdrop.rs`, which adds the constants.

import bevy_texel::frame::{GROUP, frame};

struct Backdrop {
    // A pixel's third part is its depth.
    pixel_from_offset: mat4x4<f32>,
    offset_from_pixel: mat4x4<f32>,
    mirror_from_offset: mat4x4<f32>,
    mirror_plane: vec4<f32>,
    // The centres of the view's first and last pixels.
    bounds: vec4<f32>,
    // 0 where the picture was not copied, and one clear pixel stands for it.
    last_color_pixel: vec2<f32>,
}

fn numbers() -> Backdrop {
    let rest = frame.extension[3];
    return Backdrop(frame.extension[0], frame.extension[1], frame.extension[2], rest[0], rest[1], rest[2].zw);
}

@if(MULTISAMPLED)
@group(GROUP) @binding(DEPTH_BINDING) var depth_texture: texture_multisampled_2d<f32>;
@else
@group(GROUP) @binding(DEPTH_BINDING) var depth_texture: texture_2d<f32>;
@group(GROUP) @binding(COLOR_BINDING) var color_texture: texture_2d<f32>;
@group(GROUP) @binding(MIRROR_BINDING) var mirror_texture: texture_2d<f32>;
@group(GROUP) @binding(SAMPLER_BINDING) var mirror_sampler: sampler;

// For `pixel_of_projected`. A point has a `w` of 1, and a step that is added to one has 0.
fn projected(offset: vec4<f32>) -> vec4<f32> {
    return numbers().pixel_from_offset * offset;
}

// The centre of the view's nearest pixel.
fn pixel_of_projected(point: vec4<f32>) -> vec2<f32> {
    return clamp(floor(point.xy / max(point.w, 1e-6)) + 0.5, numbers().bounds.xy, numbers().bounds.zw);
}

fn pixel_of(offset: vec3<f32>) -> vec2<f32> {
    return pixel_of_projected(projected(vec4(offset, 1.0)));
}

// The depth of the opaque things at one of the pixel's samples. Nearer is greater.
fn depth_at(pixel: vec2<f32>) -> f32 {
    return textureLoad(depth_texture, vec2<i32>(pixel), 0).r;
}

// The depths of the pixel's farthest and nearest samples.
fn depth_range_at(pixel: vec2<f32>) -> vec2<f32> {
    var range = vec2(depth_at(pixel));
    @if(MULTISAMPLED)
    for (var i = 1; i < i32(constants::BACKDROP_SAMPLES); i++) {
        let depth = textureLoad(depth_texture, vec2<i32>(pixel), i).r;
        range = vec2(min(range.x, depth), max(range.y, depth));
    }
    return range;
}

// The point with this depth. The sky is a long way off.
fn offset_at(pixel: vec2<f32>, depth: f32) -> vec3<f32> {
    let point = numbers().offset_from_pixel * vec4(pixel, depth, 1.0);
    return point.xyz / max(point.w, 1e-7);
}

// Lays a finished colour over what was drawn at a pixel before this sheet's level. The result hides
// any farther part of the sheet, whichever is drawn first. Where the backdrop is not solid, or
// `is_usable` is false, the colour is left to be blended.
fn over(color: vec4<f32>, pixel: vec2<f32>, is_usable: bool) -> vec4<f32> {
    @if(BACKDROP_COLOR) {
        let behind = textureLoad(color_texture, vec2<i32>(min(pixel, numbers().last_color_pixel)), 0);
        return select(color, vec4(mix(behind.rgb, color.rgb, color.a), 1.0), is_usable & (behind.a > 0.99));
    } @else {
        return color;
    }
}

// What the mirror shows at the end of a reflected `ray` from a point of the sheet. The colour is
// exposed and premultiplied, and clear where nothing was drawn.
fn mirrored(offset: vec3<f32>, ray: vec3<f32>) -> vec4<f32> {
    // The mirror has nothing beyond its plane, so a trough looks from there.
    let start = offset - numbers().mirror_plane.xyz * min(dot(numbers().mirror_plane, vec4(offset, 1.0)), 0.0);
    let point = numbers().mirror_from_offset * vec4(start + ray, 1.0);
    let color = textureSampleLevel(mirror_texture, mirror_sampler, point.xy / max(point.w, 1e-6), 0.0);
    return clamp(color, vec4(0.0), vec4(vec3(65000.0), 1.0));
}
