// Blinn-Phong as it comes, in every pass. An extension's shader starts as a copy of this.
import bevy_texel::{blinn_phong, blinn_phong::Varyings, mesh::Vertex, output::Output};

@vertex
fn vertex(in: Vertex) -> Varyings {
    return blinn_phong::project(blinn_phong::place(in, in.instance_index, in.index));
}

@fragment
fn fragment(in: Varyings, @builtin(front_facing) is_front: bool) -> Output {
    let inputs = blinn_phong::read_inputs(blinn_phong::surface_point(in, is_front));
    return blinn_phong::finish(in, inputs, blinn_phong::apply_lighting(in, inputs));
}
