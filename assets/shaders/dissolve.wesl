// The shader of the dissolve example. It runs in the main pass, in prepasses and in shadow maps.
import bevy_texel::{blinn_phong, blinn_phong::Varyings, output::Output};

struct Dissolve {
    edge_color: vec4<f32>,
    amount: f32,
    edge_width: f32,
}

@group(constants::MATERIAL_BIND_GROUP) @binding(100) var<uniform> dissolve: Dissolve;
@group(constants::MATERIAL_BIND_GROUP) @binding(101) var pattern: texture_2d<f32>;
@group(constants::MATERIAL_BIND_GROUP) @binding(102) var pattern_sampler: sampler;

@fragment
fn fragment(in: Varyings, @builtin(front_facing) is_front: bool) -> Output {
    let here = blinn_phong::surface_point(in, is_front);
    var inputs = blinn_phong::read_inputs(here);
    // Level 0 in every pass, so that the shadow has the same holes as the surface.
    let left = textureSampleLevel(pattern, pattern_sampler, here.uvs.first.uv, 0.0).r - dissolve.amount;
    inputs.cut_out = left < 0.0;
    if left < dissolve.edge_width && dissolve.amount > 0.0 {
        inputs.emissive += dissolve.edge_color.rgb;
    }
    return blinn_phong::finish(in, inputs, blinn_phong::apply_lighting(in, inputs));
}
