// The shader of the own_material example.
import bevy_pbr::render::{forward_io::VertexOutput, mesh_bindings::mesh};
import bevy_texel::{frame::motion_now, maps};
import flipbook::bindings::{material, read_pages, select_material};

@fragment
fn fragment(in: VertexOutput) -> @location(0) vec4<f32> {
    select_material(mesh[in.instance_index].material_and_lightmap_bind_group_slot & 0xffffu);
    let page = fract(motion_now(material.progress).x) * f32(material.count);
    var color = read_pages(maps::at_uv(in.uv), u32(page));
    @if(FADES) color = mix(color, read_pages(maps::at_uv(in.uv), (u32(page) + 1u) % material.count), fract(page));
    return color;
}
