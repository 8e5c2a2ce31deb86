// The shader of the retro example.
import bevy_pbr::render::mesh_view_bindings::view;
import bevy_texel::{blinn_phong, blinn_phong::Varyings, maps, mesh::Vertex, output::Output};

@group(constants::MATERIAL_BIND_GROUP) @binding(100) var<uniform> snap: vec4<f32>;

@vertex
fn vertex(in: Vertex) -> Varyings {
    var out = blinn_phong::project(blinn_phong::place(in, in.instance_index, in.index));
    let w = out.position.w;
    @if(!SHADOW_PASS) {
        // The grid is the camera's, so a light's view has none.
        let cells = view.viewport.zw / (2.0 * snap.x);
        out.position = vec4(round(out.position.xy / w * cells) / cells * w, out.position.zw);
    }
    // Multiplying by w undoes the GPU's correction for perspective.
    out.custom = vec4(out.uvs.xy * w, w, 0.0);
    return out;
}

@fragment
fn fragment(in: Varyings, @builtin(front_facing) is_front: bool) -> Output {
    var here = blinn_phong::surface_point(in, is_front);
    here.uvs.first = maps::at_uv(in.custom.xy / in.custom.z).first;
    let inputs = blinn_phong::read_inputs(here);
    return blinn_phong::finish(in, inputs, blinn_phong::apply_lighting(in, inputs));
}
