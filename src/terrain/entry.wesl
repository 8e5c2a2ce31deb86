// Terrain as it comes, in every pass. An extension's shader starts as a copy of this.
import bevy_texel::{mesh::Vertex, output::Output, terrain, terrain::Varyings};

@vertex
fn vertex(in: Vertex) -> Varyings {
    return terrain::project(terrain::place(in, in.instance_index, in.index));
}

@fragment
fn fragment(in: Varyings) -> Output {
    let inputs = terrain::read_inputs(in);
    return terrain::finish(in, inputs, terrain::apply_lighting(in, inputs));
}
