// The Blinn-Phong model, and Bevy's falloff with distance.
#define_import_path bevy_texel::reflectance

// What a surface sends to the viewer of each light's colour, before its own colours and exposure.
struct Lit {
    diffuse: vec3<f32>,
    specular: vec3<f32>,
}

// The diffuse and the specular factor for one light. Both are scaled as in a physically based
// shader, so that the two kinds of material sit side by side under the same lights.
fn blinn_phong(normal: vec3<f32>, to_light: vec3<f32>, to_viewer: vec3<f32>, shininess: f32) -> vec2<f32> {
    let diffuse = saturate(dot(normal, to_light)) * 0.318309886;
    let half_vector = to_light + to_viewer;
    let alignment = dot(normal, half_vector) * inverseSqrt(max(dot(half_vector, half_vector), 1e-12));
    let lobe = pow(clamp(alignment, 1e-6, 1.0), shininess);
    return vec2(diffuse, diffuse * lobe * (shininess * 0.125 + 0.25));
}

// The way to a local light, and how much of it arrives.
fn local_light(position: vec3<f32>, light: vec3<f32>, inverse_square_range: f32) -> vec4<f32> {
    let ray = light - position;
    let square = max(dot(ray, ray), 1e-4);
    let inverse = inverseSqrt(square);
    let reach = square * inverse_square_range;
    let window = saturate(1.0 - reach * reach) * inverse;
    return vec4(ray * inverse, window * window);
}

fn add_light(lit: Lit, color: vec3<f32>, factors: vec2<f32>) -> Lit {
    return Lit(lit.diffuse + color * factors.x, lit.specular + color * factors.y);
}
