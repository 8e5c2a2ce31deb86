// Lookups in Bevy's shadow maps, with this crate's filters.

import bevy_pbr::render::{
    mesh_view_bindings::{
        clustered_lights, directional_shadow_textures, directional_shadow_textures_comparison_sampler,
        lights,
    },
    mesh_view_types::POINT_LIGHT_FLAGS_SPOT_LIGHT_Y_NEGATIVE,
    shadow_sampling,
};
import bevy_render::maths::orthonormalize;
import bevy_texel::frame::{frame, split_shadow_sampler};

// A point in a shadow map: where, its reversed depth, and which layer.
struct Lookup {
    uv: vec2<f32>,
    depth: f32,
    layer: i32,
    pixel: vec2<f32>,
    // For a soft filter: how the receiver's depth grows with u and v, and the depth that is as long
    // in the world as a unit of those.
    slope: vec3<f32>,
}

// A receiver that is steeper than this against the light is taken to be this steep.
const STEEPEST: f32 = 16.0;

fn is_soft() -> bool {
    @if(TEXEL_FRAME) return any(frame.shadow.yw != vec2(1.0));
    @else return false;
}

fn compare(at: Lookup, uv: vec2<f32>) -> f32 {
    @if(NO_ARRAY_TEXTURES_SUPPORT) {
        return textureSampleCompareLevel(directional_shadow_textures, directional_shadow_textures_comparison_sampler, uv, at.depth);
    } @else {
        @if(DEBUG_VIEWS)
        if at.pixel.x >= frame.divider {
            return textureSampleCompareLevel(directional_shadow_textures, split_shadow_sampler, uv, at.layer, at.depth);
        }
        return textureSampleCompareLevel(directional_shadow_textures, directional_shadow_textures_comparison_sampler, uv, at.layer, at.depth);
    }
}

// Both filters are Castaño's: each linear comparison is placed so that it weighs two texels
// along each axis rightly.
fn filter_narrow(at: Lookup, size: vec2<f32>) -> f32 {
    let f = fract(at.uv * size + 0.5);
    let low_weight = 0.75 - 0.5 * f;
    var low = (0.5 - 0.25 * f) / low_weight - 1.0 - f;
    var high = 0.25 * f / (1.0 - low_weight) + 1.0 - f;
    low = at.uv + low / size;
    high = at.uv + high / size;
    let top = mix(compare(at, vec2(high.x, low.y)), compare(at, low), low_weight.x);
    let bottom = mix(compare(at, high), compare(at, vec2(low.x, high.y)), low_weight.x);
    return mix(bottom, top, low_weight.y);
}

fn compare_row(at: Lookup, us: vec3<f32>, v: f32) -> vec3<f32> {
    return vec3(compare(at, vec2(us.x, v)), compare(at, vec2(us.y, v)), compare(at, vec2(us.z, v)));
}

// The three offsets in texels along one axis, and their weights.
fn wide_taps(texel: f32) -> mat2x3<f32> {
    let f = fract(texel + 0.5);
    let weights = vec3(4.0 - 3.0 * f, 7.0, 1.0 + 3.0 * f);
    let offsets = vec3(3.0 - 2.0 * f, 3.0 + f, f) / weights + vec3(-2.0, 0.0, 2.0) - f;
    return mat2x3(offsets, weights / 12.0);
}

fn filter_wide(at: Lookup, size: vec2<f32>) -> f32 {
    let x = wide_taps(at.uv.x * size.x);
    let y = wide_taps(at.uv.y * size.y);
    let us = at.uv.x + x[0] / size.x;
    let vs = at.uv.y + y[0] / size.y;
    // Stopping where the corners agree would put holes in a shadow that is thinner than a texel.
    let rows = mat3x3(compare_row(at, us, vs.x), compare_row(at, us, vs.y), compare_row(at, us, vs.z));
    return dot(rows * y[1], x[1]);
}

// The comparison at `uv`, for a point that is nearer to the light by `lift`.
fn compare_lifted(at: Lookup, uv: vec2<f32>, lift: f32) -> f32 {
    var lifted = at;
    lifted.depth += lift;
    return compare(lifted, uv);
}

// One tap of a soft filter. It overlooks what lies under the receiver's plane, and from a lit place
// also under a cone on that plane, so that a curved receiver does not shade itself. A caster that is
// that near decides at the centre instead, which keeps light from creeping under its foot.
fn soft_tap(at: Lookup, offset: vec2<f32>, centre: f32) -> f32 {
    let plane = max(dot(at.slope.xy, offset), 0.0);
    let cone = 0.5 * at.slope.z * length(offset);
    var lit = compare_lifted(at, at.uv + offset, plane + cone * centre);
    if centre < 1.0 {
        // A wall whose foot is at the tap is this far from the centre, along the light.
        let wall = plane * (1.0 + min(at.slope.z * at.slope.z / max(dot(at.slope.xy, at.slope.xy), 1e-30), 9.0));
        lit *= 1.0 - saturate(compare_lifted(at, at.uv, wall + cone) - centre);
    }
    return lit;
}

// A disc of taps on a sunflower's spiral, denser towards the middle. Their number grows with the
// radius, so that their steps across any edge stay under a texel.
fn filter_soft(at: Lookup, size: vec2<f32>, radius: f32) -> f32 {
    let pairs = max(ceil(4.5 * radius), 4.0);
    let centre = compare(at, at.uv);
    var sum = 0.0;
    var direction = vec2(1.0, 0.0);
    var i = 0.5;
    loop {
        let offset = direction * (radius * sqrt(1.0 - sqrt(1.0 - i / pairs))) / size;
        sum += soft_tap(at, offset, centre) + soft_tap(at, -offset, centre);
        // Half the golden angle, since each direction serves both ways.
        direction = mat2x2(0.36237489, 0.93203242, -0.93203242, 0.36237489) * direction;
        continuing { i += 1.0; break if !(i < pairs); }
    }
    return sum / (2.0 * pairs);
}

fn percentage_closer(at: Lookup, setting: vec2<f32>) -> f32 {
    @if(TEXEL_FRAME) let size = vec2(frame.shadow_map_size);
    @else let size = vec2<f32>(textureDimensions(directional_shadow_textures));
    if setting.y != 1.0 {
        // These radii give the two exact filters' widths at a softness of 1.
        return filter_soft(at, size, select(2.7, 1.7, setting.x == 2.0) * setting.y);
    } else if setting.x == 2.0 {
        return filter_narrow(at, size);
    } else {
        return filter_wide(at, size);
    }
}

fn filtered(at: Lookup, texel_size: f32) -> f32 {
    // The width in taps along one axis, and the softness.
    var setting = vec2(3.0, 1.0);
    @if(TEXEL_FRAME) setting = frame.shadow.xy;
    @if(DEBUG_VIEWS) {
        setting = select(setting, frame.shadow.zw, at.pixel.x >= frame.divider);
        var lit = compare(at, at.uv);
        if setting.x > 1.0 {
            lit = percentage_closer(at, setting);
        }
        return lit;
    } @elif(SHADOW_FILTER_METHOD_HARDWARE_2X2) {
        return compare(at, at.uv);
    } @elif(SHADOW_FILTER_METHOD_TEMPORAL) {
        return shadow_sampling::sample_shadow_map(at.uv, at.depth, at.layer, at.pixel, texel_size);
    } @else {
        return percentage_closer(at, setting);
    }
}

// Under a grazing light, the outer taps of the 5×5 filter reach past Bevy's default normal bias.
fn slant_allowance(facing: f32) -> f32 {
    let slant = (1.0 - facing) * (1.0 - facing);
    return 1.0 + 0.4 * min(slant * slant, 1.0);
}

// `Lookup.slope` in world units, from a normal's parts across the light's view and towards the light.
fn slope_of(across: vec2<f32>, facing: f32) -> vec3<f32> {
    return vec3(across * vec2(-1.0, 1.0) / max(facing, 1.0 / STEEPEST), 1.0);
}

fn cascade_shadow(index: u32, number: u32, position: vec3<f32>, normal: vec3<f32>, pixel: vec2<f32>) -> f32 {
    let light = &lights.directional_lights[index];
    let texel_size = (*light).cascades[number].texel_size;
    let lift = (*light).shadow_normal_bias * texel_size * slant_allowance(dot(normal, (*light).direction_to_light));
    let offset = position + (*light).shadow_depth_bias * (*light).direction_to_light + normal * lift;
    // Cascades are orthographic, so w is 1.
    let clip = ((*light).cascades[number].clip_from_world * vec4(offset, 1.0)).xyz;
    let layer = i32((*light).depth_texture_base_index + number);
    var slope = vec3(0.0);
    if is_soft() {
        let axes = transpose((*light).cascades[number].clip_from_world);
        let scales = vec3(length(axes[0].xyz), length(axes[1].xyz), length(axes[2].xyz));
        let seen = vec3(dot(axes[0].xyz, normal), dot(axes[1].xyz, normal), dot(axes[2].xyz, normal)) / scales;
        slope = slope_of(seen.xy, seen.z) * (2.0 * scales.z / scales.x);
    }
    let lit = filtered(Lookup(clip.xy * vec2(0.5, -0.5) + 0.5, clip.z, layer, pixel, slope), texel_size);
    return select(lit, 1.0, any(abs(clip - vec3(0.0, 0.0, 0.5)) > vec3(1.0, 1.0, 0.5)));
}

// `position` is in world space, `distance` along the view's axis; 1 is lit.
fn directional_shadow(index: u32, position: vec3<f32>, normal: vec3<f32>, distance: f32, pixel: vec2<f32>) -> f32 {
    let light = &lights.directional_lights[index];
    let count = (*light).num_cascades;
    var shadow = 0.0;
    // The weight that no cascade has taken yet. Two share it where they overlap.
    var rest = 1.0;
    if count > 0u {
        var i = 0u;
        loop {
            let far = (*light).cascades[i].far_bound;
            let overlap = select(far * (*light).cascades_overlap_proportion, 0.0, i + 1u == count || rest < 1.0);
            let weight = rest * saturate((far - distance) / max(overlap, 1e-9));
            if weight > 0.0 {
                shadow += weight * cascade_shadow(index, i, position, normal, pixel);
                rest -= weight;
            }
            continuing { i++; break if i >= count; }
        }
    }
    return shadow + rest;
}

// The way that a spot light points; Bevy stores x and z, and the sign of y.
fn spot_direction(index: u32) -> vec3<f32> {
    let light = &clustered_lights.data[index];
    let flat = (*light).light_custom_data.xy;
    let y = sqrt(saturate(1.0 - dot(flat, flat)));
    let down = ((*light).flags & POINT_LIGHT_FLAGS_SPOT_LIGHT_Y_NEGATIVE) != 0u;
    return vec3(flat.x, select(y, -y, down), flat.y);
}

fn local_shadow(index: u32, is_spot: bool, position: vec3<f32>, normal: vec3<f32>, pixel: vec2<f32>) -> f32 {
    let light = &clustered_lights.data[index];
    let ray = position - (*light).position_radius.xyz;
    let lifted = ray - normalize(ray) * (*light).shadow_depth_bias;
    if is_spot {
        let back = -spot_direction(index);
        let offset = lifted - normal * ((*light).shadow_normal_bias * dot(back, ray) * slant_allowance(-dot(normal, normalize(ray))));
        let seen = offset * orthonormalize(back);
        let uv = seen.xy / (-seen.z * (*light).spot_light_tan_angle) * vec2(0.5, -0.5) + 0.5;
        let layer = i32(index) + lights.spot_light_shadowmap_offset;
        var at = Lookup(uv, (*light).shadow_map_near_z / -seen.z, layer, pixel, vec3(0.0));
        if is_soft() {
            let across = (normal * orthonormalize(back)).xy;
            at.slope = slope_of(across, dot(normal, offset) / seen.z) * (2.0 * (*light).spot_light_tan_angle * at.depth);
        }
        return filtered(at, shadow_sampling::SPOT_SHADOW_TEXEL_SIZE);
    }
    let distance = longest_axis(ray);
    let offset = lifted + normal * ((*light).shadow_normal_bias * distance);
    let clip = (*light).light_custom_data.zw - longest_axis(offset) * (*light).light_custom_data.xy;
    return shadow_sampling::sample_shadow_cubemap(offset * vec3(1.0, 1.0, -1.0), distance, clip.x / clip.y, index, pixel);
}

fn longest_axis(v: vec3<f32>) -> f32 {
    return max(abs(v.x), max(abs(v.y), abs(v.z)));
}
