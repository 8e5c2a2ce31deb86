// Water as it comes. An extension's shader starts as a copy of this.
import bevy_texel::{mesh::Vertex, output::Output, water, water::Varyings};

@vertex
fn vertex(in: Vertex) -> Varyings {
    return water::project(water::place(in, in.instance_index, in.index));
}

@fragment
fn fragment(in: Varyings) -> Output {
    let inputs = water::read_inputs(in);
    return water::finish(in, inputs, water::apply_lighting(in, inputs));
}
