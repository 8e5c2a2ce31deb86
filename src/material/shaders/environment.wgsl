// Bevy's environment maps, reflection probes and irradiance volumes on a Blinn-Phong surface.
// `TEXEL_ENVIRONMENT` is set where a view has either of the first two.
#define_import_path bevy_texel::environment

#import bevy_pbr::{environment_map, irradiance_volume, lighting as pbr}
#import bevy_texel::{lighting::{Surface, cluster_ranges, screen_space_occlusion}, reflectance::highlight_width}

// The glTF roughness whose highlight is as wide. The highest shininess stands for a mirror.
fn roughness_of(shininess: f32) -> f32 {
    let roughness = sqrt(highlight_width(shininess));
    return roughness * smoothstep(0.125, 0.15, roughness);
}

// Whether Bevy takes the diffuse light from somewhere better than an environment map.
fn has_baked_diffuse() -> bool {
#ifdef LIGHTMAP
    return true;
#else ifdef IRRADIANCE_VOLUME
    return true;
#else
    return false;
#endif
}

// The light that the volumes give a white surface.
fn volume_light(surface: Surface) -> vec3<f32> {
    var light = vec3(0.0);
#ifdef IRRADIANCE_VOLUME
#ifndef LIGHTMAP
    var ranges = cluster_ranges(surface);
    light = irradiance_volume::irradiance_volume_light(surface.position, surface.normal, &ranges);
#endif
#endif
    return light;
}

struct Surroundings {
    // What a white surface gives back.
    diffuse: vec3<f32>,
    // What is seen in a direction, blurred by the surface's shininess.
    mirrored: vec3<f32>,
}

#ifdef TEXEL_ENVIRONMENT
fn layer_of(surface: Surface, direction: vec3<f32>) -> pbr::LayerLightingInput {
    let roughness = roughness_of(surface.shininess);
    let facing = max(dot(surface.normal, surface.to_viewer), 1e-4);
    return pbr::LayerLightingInput(surface.normal, direction, facing, roughness, pbr::perceptualRoughnessToRoughness(roughness));
}
#endif

fn surroundings(surface: Surface, direction: vec3<f32>) -> Surroundings {
    var out = Surroundings(volume_light(surface), vec3(0.0));
#ifdef TEXEL_ENVIRONMENT
    var ranges = cluster_ranges(surface);
    let found = environment_map::compute_radiances(layer_of(surface, direction), &ranges, surface.position, has_baked_diffuse());
    out = Surroundings(out.diffuse + found.irradiance, found.radiance);
#endif
    return out;
}

// The light that a surface gives back, before exposure. `diffuse` is what is left of `color` after
// its metallic and transmitted shares, and `occlusion` darkens that part alone.
fn indirect_light(surface: Surface, color: vec3<f32>, diffuse: vec3<f32>, specular: vec3<f32>, metallic: f32, occlusion: vec3<f32>) -> vec3<f32> {
    var light = volume_light(surface) * diffuse * occlusion;
#ifdef TEXEL_ENVIRONMENT
    var given: pbr::LightingInput;
    let layer = layer_of(surface, reflect(-surface.to_viewer, surface.normal));
    given.layers[0] = layer;
    given.P = surface.position;
    given.V = surface.to_viewer;
    given.diffuse_color = diffuse;
    given.metallic = metallic;
    given.F0_dielectric = specular;
    given.F0_metallic = color;
    given.F_ab = pbr::F_AB(layer.perceptual_roughness, layer.NdotV);
    var ranges = cluster_ranges(surface);
    let found = environment_map::environment_map_light(&given, &ranges, has_baked_diffuse());
    light += found.diffuse * occlusion + found.specular;
#endif
    return light * screen_space_occlusion(surface.pixel);
}
