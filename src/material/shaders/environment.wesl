// Bevy's environment maps, reflection probes and irradiance volumes on a Blinn-Phong surface.
// `TEXEL_ENVIRONMENT` is set where a view has either of the first two.

import bevy_pbr::{
    light_probe::{environment_map, irradiance_volume},
    render::{mesh_view_bindings as scene, mesh_view_bindings::light_probes, pbr_lighting as pbr},
};
import bevy_render::maths::quat_rotate;
import bevy_texel::{lighting::{Surface, cluster_ranges, screen_space_occlusion}, reflectance::highlight_width};

// The glTF roughness whose highlight is as wide. The highest shininess stands for a mirror.
fn roughness_of(shininess: f32) -> f32 {
    let roughness = sqrt(highlight_width(shininess));
    return roughness * smoothstep(0.125, 0.15, roughness);
}

// Whether Bevy takes the diffuse light from somewhere better than an environment map.
fn has_baked_diffuse() -> bool {
    @if(LIGHTMAP || IRRADIANCE_VOLUME) return true;
    @else return false;
}

// The light that the volumes give a white surface.
fn volume_light(surface: Surface) -> vec3<f32> {
    var light = vec3(0.0);
    @if(IRRADIANCE_VOLUME && !LIGHTMAP) {
        var ranges = cluster_ranges(surface);
        light = irradiance_volume::irradiance_volume_light(surface.position, surface.normal, &ranges);
    }
    return light;
}

struct Surroundings {
    // What a white surface gives back.
    diffuse: vec3<f32>,
    // What is seen in a direction, blurred by the surface's shininess.
    mirrored: vec3<f32>,
}

// The camera's map alone. Bevy's function would search the pixel's cluster for probes first.
fn from_camera(layer: pbr::LayerLightingInput) -> Surroundings {
    let index = max(light_probes.view_cubemap_index, 0);
    let intensity = select(light_probes.intensity_for_view, 0.0, light_probes.view_cubemap_index < 0);
    let to_cube = vec3(1.0, 1.0, -1.0);
    let mirrored = environment_map::radiance_sample_direction(layer.N, layer.R, layer.roughness);
    let level = layer.perceptual_roughness * f32(light_probes.smallest_specular_mip_level_for_view);
    var out: Surroundings;
    out.mirrored = textureSampleLevel(
        scene::specular_environment_maps[index], scene::environment_map_sampler,
        quat_rotate(light_probes.view_rotation, mirrored) * to_cube, level,
    ).rgb * intensity;
    if !has_baked_diffuse() {
        out.diffuse = textureSampleLevel(
            scene::diffuse_environment_maps[index], scene::environment_map_sampler,
            quat_rotate(light_probes.view_rotation, layer.N) * to_cube, 0.0,
        ).rgb * intensity;
    }
    return out;
}

fn from_maps(surface: Surface, direction: vec3<f32>) -> Surroundings {
    let roughness = roughness_of(surface.shininess);
    let layer = pbr::LayerLightingInput(surface.normal, direction, facing(surface), roughness, pbr::perceptualRoughnessToRoughness(roughness));
    @if(MULTIPLE_LIGHT_PROBES_IN_ARRAY)
    if light_probes.reflection_probe_count == 0 {
        return from_camera(layer);
    }
    var ranges = cluster_ranges(surface);
    let found = environment_map::compute_radiances(layer, &ranges, surface.position, has_baked_diffuse());
    return Surroundings(found.irradiance, found.radiance);
}

fn facing(surface: Surface) -> f32 {
    return max(dot(surface.normal, surface.to_viewer), 1e-4);
}

fn surroundings(surface: Surface, direction: vec3<f32>) -> Surroundings {
    var out = Surroundings(volume_light(surface), vec3(0.0));
    @if(TEXEL_ENVIRONMENT) {
        let found = from_maps(surface, direction);
        out = Surroundings(out.diffuse + found.diffuse, found.mirrored);
    }
    return out;
}

// The light that a surface gives back, before exposure. `diffuse` is what is left of `color` after
// its metallic and transmitted shares, and `occlusion` darkens that part alone.
fn indirect_light(surface: Surface, color: vec3<f32>, diffuse: vec3<f32>, specular: vec3<f32>, metallic: f32, occlusion: vec3<f32>) -> vec3<f32> {
    var light = volume_light(surface) * diffuse * occlusion;
    @if(TEXEL_ENVIRONMENT) {
        let found = from_maps(surface, reflect(-surface.to_viewer, surface.normal));
        // The shares that are mirrored, that bounce more than once and that get in are `StandardMaterial`'s.
        let split = pbr::F_AB(roughness_of(surface.shininess), facing(surface));
        let lost = 1.0 - split.x - split.y;
        let is_shiny = saturate(dot(mix(specular, color, metallic), vec3(16.5)));
        let paint = environment_map::compute_multiscatter(specular, split, lost, is_shiny);
        let metal = environment_map::compute_multiscatter(color, split, lost, is_shiny);
        light += (mix(paint.FmsEms, metal.FmsEms, metallic) + diffuse * paint.Edss) * found.diffuse * occlusion;
        light += mix(paint.FssEss, metal.FssEss, metallic) * found.mirrored;
    }
    return light * screen_space_occlusion(surface.pixel);
}
