// Where and how a material's maps are read. Its bindings module has a `read_…` for each of them.
// The constants come from `material/plugin.rs`.

import bevy_pbr::render::mesh_view_bindings::view;
import bevy_texel::{
    frame::{MotionData, frame, motion_now},
    sampling,
    sampling::Emulation,
};
import bevy_render::bindless::{bindless_samplers_filtering, bindless_textures_2d_array, bindless_textures_cube};

// This and `NormalData` mirror `material/state.rs`.
struct UvData {
    // The columns of rotation times scale.
    matrix: vec4<f32>,
    motion: MotionData,
}

struct NormalData {
    // Scales x and y; the green flip makes the second negative.
    strength: vec2<f32>,
    // From stored values to -1..1: a factor and an offset. Then the `NormalPacking`, and 1 where
    // alpha holds the spread.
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

// What a vertex passes on for `kept_inside`.
fn squares_of(uv: vec4<f32>) -> vec4<f32> {
    return (uv - 0.5) * (uv - 0.5);
}

// Moves `uv` a 256th of a pixel into its triangle, where rounding may have left it outside. `free` is
// the same, but not at the centroid. Where two vertices share a value, the ratio of the slopes of
// `squares` and `free` gives the middle of the triangle's range.
fn kept_inside(uv: vec4<f32>, free: vec4<f32>, squares: vec4<f32>) -> vec4<f32> {
    let dx = dpdx(free);
    let dy = dpdy(free);
    let inwards = 0.5 + 0.5 * (dpdx(squares) * dx + dpdy(squares) * dy) / max(dx * dx + dy * dy, vec4(1e-30)) - uv;
    let pixel = abs(dx) + abs(dy);
    let step = pixel / 256.0 + abs(uv) * 2.4e-7;
    // From very close, the slopes are mostly rounding.
    let is_sure = abs(inwards) * pixel > 1.2e-7 * (abs(squares) + abs(uv * (uv - 0.5)));
    return select(uv, uv + clamp(inwards, -step, step), is_sure);
}

// Mirrors `material/bind_group.rs`. The matrix and the offset are the map's own transform.
struct MapData {
    emulation: Emulation,
    matrix: vec4<f32>,
    offset: vec2<f32>,
    channel: i32,
}

fn in_channel(texel: vec4<f32>, code: u32, channel: i32) -> vec4<f32> {
    let grey = dot(texel, vec4<f32>(vec4(channel) == vec4(0, 1, 2, 3)));
    return select(texel, vec4(grey, grey, grey, 1.0), ((code & ONE_CHANNEL) != 0u) & (channel >= 0));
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

// A place near `at`, in the same tile of an atlas.
fn stepped(at: Coordinates, step: vec2<f32>, code: u32, e: Emulation) -> Coordinates {
    var uv = at.uv + step;
    if (code & sampling::ATLAS) != 0u {
        let unit = texels_per_unit(vec2<f32>(sampling::size_in(e.features.z)), code);
        let tile = vec2<f32>(sampling::size_in(e.features.w));
        let repeats = select(floor(at.uv), vec2(0.0), (code & sampling::UNNORMALIZED) != 0u);
        let first = floor((at.uv - repeats) * unit / tile) * tile;
        uv = clamp(uv, repeats + (first + 0.5) / unit, repeats + (first + tile - 0.5) / unit);
    }
    return Coordinates(uv, at.gradient);
}

// The constant `features` of `sample_emulated`.
fn features_of(code: u32) -> u32 {
    var features = code & (SECOND_UV_SET - 1u);
    @if(CENTROID) features |= sampling::OTHER_GRADIENT;
    // Mesa 22 crashes on a prepass shader as long as these make it.
    @if(OLD_LAVAPIPE && PREPASS_PIPELINE) features &= ~(sampling::CUBIC | sampling::BORDER.x | sampling::BORDER.y);
    return features;
}

fn derivatives_of(gradient: vec2<f32>) -> mat2x2<f32> {
    return mat2x2(dpdx(gradient), dpdy(gradient));
}

fn read_flat(
    @if(BINDLESS) t: u32, @else t: texture_2d<f32>,
    @if(BINDLESS) s: u32, @else s: sampler,
    at: Coordinates, code: u32, e: Emulation,
) -> vec4<f32> {
    var uv = at.uv;
    var gradient = at.gradient;
    @if(BOUND_FOOTPRINTS) {
        // Mesa 22 visits every texel of an anisotropic footprint, and under MSAA a sliver's can be
        // millions of tiles long. Past 8 tiles a pixel, any place in the texture gives its mean.
        let width = abs(dpdxCoarse(gradient)) + abs(dpdyCoarse(gradient));
        let bound = select(min(1.0, 8.0 / max(width.x, width.y)), 1.0, (code & (sampling::UNNORMALIZED | sampling::ATLAS)) != 0u);
        uv *= bound;
        gradient *= bound;
    }
    @if(EMULATED_SAMPLING) return sampling::sample_emulated(t, s, uv, gradient, view.mip_bias, features_of(code), e);
    @elif(CENTROID) return sampling::sample_gradient(t, s, uv, derivatives_of(gradient) * exp2(view.mip_bias));
    @else return sampling::sample_plain(t, s, uv, view.mip_bias);
}

// Cube maps are left-handed, as in Bevy's skybox.
const TO_CUBE = vec3(1.0, 1.0, -1.0);

@if(BINDLESS) {
    fn read_cube(t: u32, s: u32, direction: vec3<f32>, level: f32) -> vec4<f32> {
        return textureSampleLevel(bindless_textures_cube[t], bindless_samplers_filtering[s], direction * TO_CUBE, level);
    }
} @else {
    fn read_cube(t: texture_cube<f32>, s: sampler, direction: vec3<f32>, level: f32) -> vec4<f32> {
        return textureSampleLevel(t, s, direction * TO_CUBE, level);
    }
}

fn read_layer(
    @if(BINDLESS) t: u32, @else t: texture_2d_array<f32>,
    @if(BINDLESS) s: u32, @else s: sampler,
    uv: vec2<f32>, layer: u32, derivatives: mat2x2<f32>,
) -> vec4<f32> {
    var d = derivatives * exp2(view.mip_bias);
    @if(BOUND_FOOTPRINTS) d *= min(1.0, 8.0 / max(length(d[0]), length(d[1])));
    @if(BINDLESS) return textureSampleGrad(bindless_textures_2d_array[t], bindless_samplers_filtering[s], uv, layer, d[0], d[1]);
    @else return textureSampleGrad(t, s, uv, layer, d[0], d[1]);
}

fn size_of_layers(@if(BINDLESS) t: u32, @else t: texture_2d_array<f32>) -> vec2<f32> {
    @if(BINDLESS) return vec2<f32>(textureDimensions(bindless_textures_2d_array[t]));
    @else return vec2<f32>(textureDimensions(t));
}

// The last level of a full chain. WebGL2 cannot count levels.
fn mean_of_layer(@if(BINDLESS) t: u32, @else t: texture_2d_array<f32>, layer: u32) -> vec4<f32> {
    let size = size_of_layers(t);
    let last = i32(log2(max(size.x, size.y) + 0.5));
    @if(BINDLESS) return textureLoad(bindless_textures_2d_array[t], vec2(0), layer, last);
    @else return textureLoad(t, vec2(0), layer, last);
}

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

// The level for a reflection that sweeps over `dx` and `dy` from pixel to pixel, in widths of the
// picture. A radian is `scale` of those, and `spread` is the variance of the normals in the pixel.
fn mirror_level(dx: vec3<f32>, dy: vec3<f32>, scale: f32, blur: f32, spread: f32, e: Emulation) -> f32 {
    // A reflection turns twice as far as its normal, and a box's variance is a 12th of its square.
    let square = max(max(dot(dx, dx), dot(dy, dy)), 48.0 * spread * scale * scale);
    let size = f32(sampling::size_in(e.features.z).x);
    let needed = 0.5 * log2(max(square * size * size, 1e-12)) + view.mip_bias + e.lod.x;
    return max(needed, blur_level(blur, e));
}

fn mirror_cube(
    @if(BINDLESS) t: u32, @else t: texture_cube<f32>,
    @if(BINDLESS) s: u32, @else s: sampler,
    world_direction: vec3<f32>, blur: f32, spread: f32, code: u32, e: Emulation,
) -> vec4<f32> {
    var direction = world_direction;
    var brightness = 1.0;
    if (code & SKYBOX) != 0u {
        let turn = frame.to_skybox;
        direction += 2.0 * cross(turn.xyz, cross(turn.xyz, direction) + turn.w * direction);
        brightness = frame.skybox_brightness * view.exposure;
    }
    // A face is two units wide, and its texels crowd together towards its corners.
    let scale = 0.5 / max(max(abs(direction.x), abs(direction.y)), abs(direction.z));
    let color = read_cube(t, s, direction, mirror_level(dpdx(direction) * scale, dpdy(direction) * scale, scale, blur, spread, e));
    return vec4(color.rgb * brightness, color.a);
}

fn mirror_sphere(
    @if(BINDLESS) t: u32, @else t: texture_2d<f32>,
    @if(BINDLESS) s: u32, @else s: sampler,
    direction: vec3<f32>, blur: f32, spread: f32, code: u32, e: Emulation,
) -> vec4<f32> {
    let uv = sphere_uv(direction);
    return sampling::sample_level(t, s, uv, mirror_level(vec3(dpdx(uv), 0.0), vec3(dpdy(uv), 0.0), 0.25, blur, spread, e));
}

// A normal map's texel as a direction in the frame of the UVs: right, up and out. `w` is the
// variance of the normals that it is the mean of.
fn decode_normal(texel: vec4<f32>, data: NormalData) -> vec4<f32> {
    var normal = texel.rgb * data.range.x + data.range.y;
    @if(PACKED_NORMALS) {
        normal.x = select(normal.x, texel.a * data.range.x + data.range.y, data.range.z == 2.0);
        normal.z = select(normal.z, sqrt(saturate(1.0 - dot(normal.xy, normal.xy))), data.range.z > 0.0);
    }
    let deviation = (1.0 - texel.a) * data.range.w * data.strength.x;
    return vec4(data.strength * normal.xy, max(normal.z, 1e-3), deviation * deviation);
}

// The variance of the slopes that a texel of a `heights` slot has lost, in heights for each texel.
fn lost_slopes(texel: vec4<f32>) -> f32 {
    let deviation = texel.g / f32(SLOPE_SPREAD_SCALE);
    return deviation * deviation;
}
