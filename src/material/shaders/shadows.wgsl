// Lookups in Bevy's shadow maps, with this crate's filters.
#define_import_path bevy_texel::shadows

#import bevy_pbr::{
    mesh_view_bindings::{
        clustered_lights, directional_shadow_textures, directional_shadow_textures_comparison_sampler,
        lights,
    },
    mesh_view_types::POINT_LIGHT_FLAGS_SPOT_LIGHT_Y_NEGATIVE,
    shadow_sampling,
}
#import bevy_render::maths::orthonormalize
#ifdef TEXEL_FRAME
#import bevy_texel::frame::{frame, split_shadow_sampler}
#endif

// A point in a shadow map: where, its reversed depth, and which layer.
struct Lookup {
    uv: vec2<f32>,
    depth: f32,
    layer: i32,
    pixel: vec2<f32>,
}

fn compare(at: Lookup, uv: vec2<f32>) -> f32 {
#ifdef NO_ARRAY_TEXTURES_SUPPORT
    return textureSampleCompareLevel(directional_shadow_textures, directional_shadow_textures_comparison_sampler, uv, at.depth);
#else
#ifdef DEBUG_VIEWS
    if at.pixel.x >= frame.divider {
        return textureSampleCompareLevel(directional_shadow_textures, split_shadow_sampler, uv, at.layer, at.depth);
    }
#endif
    return textureSampleCompareLevel(directional_shadow_textures, directional_shadow_textures_comparison_sampler, uv, at.layer, at.depth);
#endif
}

// Both filters are Castaño's: each linear comparison is placed so that it weighs two texels
// along each axis rightly. Another softness spreads the same taps on an even grid.
fn filter_narrow(at: Lookup, size: vec2<f32>, softness: f32) -> f32 {
    let f = fract(at.uv * size + 0.5);
    var low_weight = 0.75 - 0.5 * f;
    var low = (0.5 - 0.25 * f) / low_weight - 1.0 - f;
    var high = 0.25 * f / (1.0 - low_weight) + 1.0 - f;
    if softness != 1.0 {
        low_weight = vec2(0.5);
        high = vec2(0.6 * softness);
        low = -high;
    }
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
fn wide_taps(texel: f32, softness: f32) -> mat2x3<f32> {
    let f = fract(texel + 0.5);
    let weights = vec3(4.0 - 3.0 * f, 7.0, 1.0 + 3.0 * f);
    let offsets = vec3(3.0 - 2.0 * f, 3.0 + f, f) / weights + vec3(-2.0, 0.0, 2.0) - f;
    let even = softness != 1.0;
    return mat2x3(
        select(offsets, vec3(-1.5, 0.0, 1.5) * softness, even),
        select(weights / 12.0, vec3(0.3, 0.4, 0.3), even),
    );
}

fn filter_wide(at: Lookup, size: vec2<f32>, softness: f32) -> f32 {
    let x = wide_taps(at.uv.x * size.x, softness);
    let y = wide_taps(at.uv.y * size.y, softness);
    let us = at.uv.x + x[0] / size.x;
    let vs = at.uv.y + y[0] / size.y;
    // Stopping where the corners agree would put holes in a shadow that is thinner than a texel.
    let rows = mat3x3(compare_row(at, us, vs.x), compare_row(at, us, vs.y), compare_row(at, us, vs.z));
    return dot(rows * y[1], x[1]);
}

fn percentage_closer(at: Lookup, setting: vec2<f32>) -> f32 {
#ifdef TEXEL_FRAME
    let size = vec2(frame.shadow_map_size);
#else
    let size = vec2<f32>(textureDimensions(directional_shadow_textures));
#endif
    if setting.x == 2.0 {
        return filter_narrow(at, size, setting.y);
    } else {
        return filter_wide(at, size, setting.y);
    }
}

fn filtered(at: Lookup, texel_size: f32) -> f32 {
    // The width in taps along one axis, and the softness.
    var setting = vec2(3.0, 1.0);
#ifdef TEXEL_FRAME
    setting = frame.shadow.xy;
#endif
#ifdef DEBUG_VIEWS
    setting = select(setting, frame.shadow.zw, at.pixel.x >= frame.divider);
    var lit = compare(at, at.uv);
    if setting.x > 1.0 {
        lit = percentage_closer(at, setting);
    }
    return lit;
#else ifdef SHADOW_FILTER_METHOD_HARDWARE_2X2
    return compare(at, at.uv);
#else ifdef SHADOW_FILTER_METHOD_TEMPORAL
    return shadow_sampling::sample_shadow_map(at.uv, at.depth, at.layer, at.pixel, texel_size);
#else
    return percentage_closer(at, setting);
#endif
}

fn cascade_shadow(index: u32, number: u32, position: vec3<f32>, normal: vec3<f32>, pixel: vec2<f32>) -> f32 {
    let light = &lights.directional_lights[index];
    let texel_size = (*light).cascades[number].texel_size;
    let offset = position + (*light).shadow_depth_bias * (*light).direction_to_light + normal * ((*light).shadow_normal_bias * texel_size);
    // Cascades are orthographic, so w is 1.
    let clip = ((*light).cascades[number].clip_from_world * vec4(offset, 1.0)).xyz;
    let layer = i32((*light).depth_texture_base_index + number);
    let lit = filtered(Lookup(clip.xy * vec2(0.5, -0.5) + 0.5, clip.z, layer, pixel), texel_size);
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
        let offset = lifted - normal * ((*light).shadow_normal_bias * dot(back, ray));
        let seen = offset * orthonormalize(back);
        let uv = seen.xy / (-seen.z * (*light).spot_light_tan_angle) * vec2(0.5, -0.5) + 0.5;
        let layer = i32(index) + lights.spot_light_shadowmap_offset;
        let at = Lookup(uv, (*light).shadow_map_near_z / -seen.z, layer, pixel);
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
