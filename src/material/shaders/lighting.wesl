// Bevy's lights, fog and tonemapping on a Blinn-Phong surface. A game's own material may import it.

import bevy_core_pipeline::tonemapping::{screen_space_dither, tone_mapping};
import bevy_pbr::atmosphere::functions::{calculate_visible_sun_ratio, clamp_to_surface};
import bevy_pbr::render::{
    clustered_forward,
    fog,
    mesh_types::MESH_FLAGS_SHADOW_RECEIVER_BIT,
    mesh_view_bindings as scene,
    mesh_view_bindings::{clustered_lights, lights, view},
    mesh_view_types as types,
    pbr_functions::calculate_contact_shadow,
    pbr_lighting::sample_transmittance_lut,
};
import bevy_texel::{
    frame::{MOST_OTHERS, frame},
    geometry,
    reflectance::{Lit, add_light, ball_highlight, blinn_phong, local_light},
    shadows::{directional_shadow, local_shadow, spot_direction},
};

struct Surface {
    position: vec3<f32>,
    // The fragment's `position.xy`.
    pixel: vec2<f32>,
    normal: vec3<f32>,
    // The normal before any map, which shadow lookups are offset along.
    base_normal: vec3<f32>,
    to_viewer: vec3<f32>,
    shininess: f32,
    // `mesh[instance_index].flags`.
    mesh_flags: u32,
}

// `offset` is a position less the camera's.
fn direction_to_viewer(offset: vec3<f32>) -> vec3<f32> {
    return geometry::direction_to_viewer(offset);
}

fn view_distance(position: vec3<f32>) -> f32 {
    let m = view.view_from_world;
    return -dot(vec4(m[0].z, m[1].z, m[2].z, m[3].z), vec4(position, 1.0));
}

fn receives_shadows(surface: Surface) -> bool {
    return (surface.mesh_flags & MESH_FLAGS_SHADOW_RECEIVER_BIT) != 0u;
}

// `lit`, darkened by what the camera sees between the surface and a light that asks for that.
fn with_contact_shadow(lit: f32, surface: Surface, to_light: vec3<f32>, is_wanted: bool) -> f32 {
    var share = lit;
    @if(CONTACT_SHADOWS && DEPTH_PREPASS && !WEBGL2) {
        let steps = scene::contact_shadows_settings.linear_steps;
        if is_wanted && steps > 0u && lit > 0.0 && receives_shadows(surface) {
            share *= calculate_contact_shadow(surface.position, surface.pixel, to_light, steps);
        }
    }
    return share;
}

// How much of a directional light gets past its shadows. It is not looked up unless `is_lit`.
fn sun_share(surface: Surface, index: u32, is_lit: bool) -> f32 {
    let light = &lights.directional_lights[index];
    let flags = (*light).flags;
    var share = 1.0;
    if (flags & types::DIRECTIONAL_LIGHT_FLAGS_SHADOWS_ENABLED_BIT) != 0u && is_lit && receives_shadows(surface) {
        share = directional_shadow(index, surface.position, surface.base_normal, view_distance(surface.position), surface.pixel);
    }
    let wants_contact = (flags & types::DIRECTIONAL_LIGHT_FLAGS_CONTACT_SHADOWS_ENABLED_BIT) != 0u;
    return with_contact_shadow(share, surface, (*light).direction_to_light, wants_contact && is_lit);
}

// The same for a point or spot light.
fn local_share(surface: Surface, index: u32, is_spot: bool, is_lit: bool) -> f32 {
    let light = &clustered_lights.data[index];
    let flags = (*light).flags;
    var share = 1.0;
    if (flags & types::POINT_LIGHT_FLAGS_SHADOWS_ENABLED_BIT) != 0u && is_lit && receives_shadows(surface) {
        share = local_shadow(index, is_spot, surface.position, surface.base_normal, surface.pixel);
    }
    let wants_contact = (flags & types::POINT_LIGHT_FLAGS_CONTACT_SHADOWS_ENABLED_BIT) != 0u;
    return with_contact_shadow(share, surface, normalize((*light).position_radius.xyz - surface.position), wants_contact && is_lit);
}

// The share of a directional light's colour that the atmosphere lets through to a point.
fn through_atmosphere(index: u32, position: vec3<f32>) -> vec3<f32> {
    @if(ATMOSPHERE) {
        let light = &lights.directional_lights[index];
        let from_centre = clamp_to_surface(scene::atmosphere, (scene::atmosphere.world_to_atmosphere * vec4(position, 1.0)).xyz);
        let height = length(from_centre);
        let elevation = dot((*light).direction_to_light, from_centre / height);
        let above_horizon = calculate_visible_sun_ratio(scene::atmosphere, height, elevation, (*light).sun_disk_angular_size);
        return sample_transmittance_lut(height, elevation) * above_horizon;
    } @else {
        return vec3(1.0);
    }
}

// Under `NOTES_SHARES`: each light's two shares, weighted by what it adds.
var<private> weighted_shares: vec2<f32>;

// Adds a light. `plain` is what `blinn_phong` gave for it, and `factors` is that after its `shadow` and
// all else that dims it.
fn add_noted_light(lit: Lit, surface: Surface, color: vec3<f32>, plain: vec2<f32>, shadow: f32, factors: vec2<f32>) -> Lit {
    @if(NOTES_SHARES) {
        let lobe = plain.y / max(plain.x * (surface.shininess * 0.125 + 0.25), 1e-12);
        weighted_shares += vec2(plain.x * 3.14159265 * shadow, min(lobe, 1.0)) * factors * dot(color, vec3(1.0));
    }
    return add_light(lit, color, factors);
}

// After `direct_light`, under `NOTES_SHARES`: how squarely the surface is lit, with shadows, and how near
// it is to the peak of a highlight. Both run from 0 to 1, and the strongest light counts most.
fn mean_shares(lit: Lit) -> vec2<f32> {
    return weighted_shares / max(vec2(dot(lit.diffuse, vec3(1.0)), dot(lit.specular, vec3(1.0))), vec2(1e-20));
}

// What a white surface would give back if it faced every directional light, without shadows.
fn full_sunlight(position: vec3<f32>) -> vec3<f32> {
    var sum = vec3(0.0);
    for (var i = 0u; i < lights.n_directional_lights; i++) {
        sum += lights.directional_lights[i].color.rgb * through_atmosphere(i, position);
    }
    return sum * 0.318309886;
}

// A light that is baked into a lightmap adds its highlight alone.
fn unless_baked(factors: vec2<f32>, lights_lightmaps: bool) -> vec2<f32> {
    @if(LIGHTMAP) return vec2(select(0.0, factors.x, lights_lightmaps), factors.y);
    @else return factors;
}

// What is left of a light's `factors` after its cone. `arriving` is the way to the light, and how
// much of it is left after the distance.
fn listed_factors(cone: vec4<f32>, lights_lightmaps: bool, arriving: vec4<f32>, factors: vec2<f32>) -> vec2<f32> {
    let inside = saturate(dot(cone.xyz, arriving.xyz) + cone.w);
    return unless_baked(factors * (arriving.w * inside * inside), lights_lightmaps);
}

fn is_in_range(index: u32, surface: Surface) -> bool {
    let position = frame.plain[index].position;
    let ray = position.xyz - surface.position;
    return dot(ray, ray) * position.w < 1.0;
}

// Pass a constant as `has_cone`.
fn add_plain_light(lit: Lit, surface: Surface, index: u32, has_cone: bool) -> Lit {
    let light = frame.plain[index];
    let arriving = local_light(surface.position, light.position.xyz, light.position.w);
    let factors = blinn_phong(surface.normal, arriving.xyz, surface.to_viewer, surface.shininess);
    if has_cone {
        return add_noted_light(lit, surface, light.color, factors, 1.0, listed_factors(light.cone, light.lights_lightmaps != 0u, arriving, factors));
    }
    return add_noted_light(lit, surface, light.color, factors, 1.0, unless_baked(factors * arriving.w, light.lights_lightmaps != 0u));
}

fn plain_lights(surface: Surface) -> Lit {
    var lit = Lit(vec3(0.0), vec3(0.0));
    if frame.wide_count > 0u {
        var i = 0u;
        loop {
            if is_in_range(i, surface) | is_in_range(i + 1u, surface) | is_in_range(i + 2u, surface) | is_in_range(i + 3u, surface) {
                lit = add_plain_light(add_plain_light(lit, surface, i, false), surface, i + 1u, false);
                lit = add_plain_light(add_plain_light(lit, surface, i + 2u, false), surface, i + 3u, false);
            }
            continuing { i += 4u; break if i >= frame.wide_count; }
        }
    }
    if frame.plain_count > frame.wide_count {
        var i = frame.wide_count;
        loop {
            if is_in_range(i, surface) {
                lit = add_plain_light(lit, surface, i, true);
            }
            continuing { i++; break if i >= frame.plain_count; }
        }
    }
    return lit;
}

fn add_clustered_light(lit: Lit, surface: Surface, index: u32, is_spot: bool) -> Lit {
    let light = &clustered_lights.data[index];
    let color = (*light).color_inverse_square_range;
    var arriving = local_light(surface.position, (*light).position_radius.xyz, color.w);
    if is_spot {
        let cone = (*light).light_custom_data.zw;
        let falloff = saturate(dot(-spot_direction(index), arriving.xyz) * cone.x + cone.y);
        arriving.w *= falloff * falloff;
    }
    var factors = blinn_phong(surface.normal, arriving.xyz, surface.to_viewer, surface.shininess);
    let ball = (*light).position_radius;
    if ball.w > 0.0 {
        factors.y = ball_highlight(surface.normal, ball.xyz - surface.position, ball.w, surface.to_viewer, surface.shininess);
    }
    let shadow = local_share(surface, index, is_spot, (factors.x + factors.y) * arriving.w > 0.0);
    let flags = (*light).flags;
    let baked = types::POINT_LIGHT_FLAGS_AFFECTS_LIGHTMAPPED_MESH_DIFFUSE_BIT;
    return add_noted_light(lit, surface, color.rgb, factors, shadow, unless_baked(factors * (arriving.w * shadow), (flags & baked) != 0u));
}

fn cluster_ranges(surface: Surface) -> clustered_forward::ClusterableObjectIndexRanges {
    let cluster = clustered_forward::view_fragment_cluster_index(surface.pixel, -view_distance(surface.position), geometry::is_orthographic());
    return clustered_forward::unpack_clusterable_object_index_ranges(cluster);
}

// The lights of the pixel's cluster, or else those that `plain_lights` leaves out.
fn add_other_lights(before: Lit, surface: Surface) -> Lit {
    var lit = before;
    @if(TEXEL_FRAME) {
        let listed = frame.other_count;
        let is_listed = listed <= MOST_OTHERS;
    } @else {
        let listed = 1u;
        let is_listed = false;
    }
    if listed > 0u {
        // The first light, the first spot light and the end.
        var span = vec3(0u, 0u, listed);
        if !is_listed {
            let ranges = cluster_ranges(surface);
            span = vec3(ranges.first_point_light_index_offset, ranges.first_spot_light_index_offset, ranges.first_rect_light_index_offset);
        }
        if span.x < span.z {
            var i = span.x;
            loop {
                var light = vec2(0u, u32(i >= span.y));
                if !is_listed {
                    light.x = clustered_forward::get_clusterable_object_id(i);
                }
                @if(TEXEL_FRAME)
                if is_listed {
                    light = frame.others[i].xy;
                }
                lit = add_clustered_light(lit, surface, light.x, light.y != 0u);
                continuing { i++; break if i >= span.z; }
            }
        }
    }
    return lit;
}

// Every directional, point and spot light, with shadows. The loops here and over cascades test
// at their end, since lavapipe runs the body of a `for` once more, with every pixel masked.
fn direct_light(surface: Surface) -> Lit {
    var lit = Lit(vec3(0.0), vec3(0.0));
    @if(TEXEL_FRAME) lit = plain_lights(surface);
    lit = add_other_lights(lit, surface);
    if lights.n_directional_lights > 0u {
        var i = 0u;
        loop {
            let light = &lights.directional_lights[i];
            let factors = blinn_phong(surface.normal, (*light).direction_to_light, surface.to_viewer, surface.shininess);
            let shadow = sun_share(surface, i, factors.x > 0.0);
            let flags = (*light).flags;
            let baked = types::DIRECTIONAL_LIGHT_FLAGS_AFFECTS_LIGHTMAPPED_MESH_DIFFUSE_BIT;
            let color = (*light).color.rgb * through_atmosphere(i, surface.position);
            lit = add_noted_light(lit, surface, color, factors, shadow, unless_baked(factors * shadow, (flags & baked) != 0u));
            continuing { i++; break if i >= lights.n_directional_lights; }
        }
    }
    return lit;
}

// The share of ambient light that a rough white `StandardMaterial` gives back.
const AMBIENT_SHARE: f32 = 0.48;

fn screen_space_occlusion(pixel: vec2<f32>) -> f32 {
    @if(SCREEN_SPACE_AMBIENT_OCCLUSION)
    return textureLoad(scene::screen_space_ambient_occlusion_texture, vec2<i32>(pixel), 0).r;
    @else return 1.0;
}

// The ambient light that a white surface gives back.
fn ambient_light(pixel: vec2<f32>) -> vec3<f32> {
    var light = lights.ambient_color.rgb * AMBIENT_SHARE;
    @if(LIGHTMAP) light *= f32((lights.ambient_light_flags & types::AMBIENT_LIGHT_FLAGS_AFFECTS_LIGHTMAPPED_MESHES_BIT) != 0u);
    return light * screen_space_occlusion(pixel);
}

@if(DISTANCE_FOG)
fn fogged(color: vec4<f32>, surface: Surface) -> vec4<f32> {
    let settings = scene::fog;
    let distance = length(surface.position - view.world_position);
    var glow = vec3(0.0);
    if settings.directional_light_color.a > 0.0 {
        for (var i = 0u; i < lights.n_directional_lights; i++) {
            let light = &lights.directional_lights[i];
            let facing = max(-dot(surface.to_viewer, (*light).direction_to_light), 1e-6);
            var share = pow(facing, settings.directional_light_exponent);
            if share > 1e-3 && ((*light).flags & types::DIRECTIONAL_LIGHT_FLAGS_SHADOWS_ENABLED_BIT) != 0u {
                share *= directional_shadow(i, surface.position, surface.to_viewer, view_distance(surface.position), surface.pixel);
            }
            glow += (*light).color.rgb * (share * view.exposure);
        }
    }
    if settings.mode == types::FOG_MODE_LINEAR {
        return fog::linear_fog(settings, color, distance, glow);
    } else if settings.mode == types::FOG_MODE_EXPONENTIAL {
        return fog::exponential_fog(settings, color, distance, glow);
    } else if settings.mode == types::FOG_MODE_EXPONENTIAL_SQUARED {
        return fog::exponential_squared_fog(settings, color, distance, glow);
    } else if settings.mode == types::FOG_MODE_ATMOSPHERIC {
        return fog::atmospheric_fog(settings, color, distance, glow);
    }
    return color;
}

// Applies the camera's fog, tonemapping and debanding to an exposed colour.
fn finish(exposed: vec4<f32>, surface: Surface) -> vec4<f32> {
    var color = exposed;
    @if(DISTANCE_FOG && !NO_FOG) color = fogged(color, surface);
    @if(TONEMAP_IN_SHADER) {
        // Bevy's function would apply the exposure by way of three powers.
        var grading = view.color_grading;
        grading.exposure = 0.0;
        color = tone_mapping(vec4(color.rgb * exp2(view.color_grading.exposure), color.a), grading);
        @if(DEBAND_DITHER) {
            // A square root is near enough to the display's curve for noise of half a step.
            let dithered = sqrt(max(color.rgb, vec3(0.0))) + screen_space_dither(surface.pixel);
            color = vec4(dithered * dithered, color.a);
        }
    }
    return color;
}
