// Fades a mesh out of a depth-only pass, after Bevy's own vertex shader.
#import bevy_pbr::{pbr_functions::visibility_range_dither, prepass_io::VertexOutput}

@fragment
fn fragment(in: VertexOutput) {
    visibility_range_dither(in.position, in.visibility_range_dither);
}
