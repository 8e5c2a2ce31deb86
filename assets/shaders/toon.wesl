// The shader of the custom_material example.
import bevy_pbr::render::{forward_io::VertexOutput, mesh_bindings::mesh, mesh_view_bindings::view};
import bevy_texel::{
    lighting,
    sampling::{Emulation, sample_emulated},
};

@group(constants::MATERIAL_BIND_GROUP) @binding(0) var map: texture_2d<f32>;
@group(constants::MATERIAL_BIND_GROUP) @binding(1) var map_sampler: sampler;
@group(constants::MATERIAL_BIND_GROUP) @binding(2) var<uniform> emulation: Emulation;

@fragment
fn fragment(in: VertexOutput) -> @location(0) vec4<f32> {
    let color = sample_emulated(map, map_sampler, in.uv, in.uv, view.mip_bias, emulation.features.x, emulation).rgb;
    let position = in.world_position.xyz;
    let normal = normalize(in.world_normal);
    let to_viewer = lighting::direction_to_viewer(position - view.world_position);
    let surface = lighting::Surface(position, in.position.xy, normal, normal, to_viewer, 64.0, mesh[in.instance_index].flags);

    let lit = lighting::direct_light(surface);
    let bands = ceil(lit.diffuse * view.exposure * 3.0) / 3.0;
    let highlight = step(vec3(6.0), lit.specular * view.exposure);
    let ambient = lighting::ambient_light(surface.pixel) * view.exposure;
    return lighting::finish(vec4(color * (bands + ambient) + highlight, 1.0), surface);
}
