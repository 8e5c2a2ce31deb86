// The Blinn-Phong model, and Bevy's falloff with distance.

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
    let lobe = exp2(log2(clamp(alignment, 1e-6, 1.0)) * shininess);
    return vec2(diffuse, diffuse * lobe * (shininess * 0.125 + 0.25));
}

// The shininess whose highlight is as wide as the mean of those of normals with this variance.
// The highlight is normalised, so it keeps its energy.
fn widened(shininess: f32, spread: f32) -> f32 {
    return shininess / (1.0 + shininess * spread);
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

// The square of a glTF roughness is the width of the highlight.
fn highlight_width(shininess: f32) -> f32 {
    return sqrt(2.0 / (shininess + 2.0));
}

// The specular factor for a glowing ball at `ray` from the surface, by Karis's method: the highlight
// comes from the ball's point nearest the mirrored view, and is dimmed as far as it is spread.
fn ball_highlight(normal: vec3<f32>, ray: vec3<f32>, radius: f32, to_viewer: vec3<f32>, shininess: f32) -> f32 {
    let mirrored = reflect(-to_viewer, normal);
    let aside = max(dot(ray, mirrored), 1e-4) * mirrored - ray;
    let to_light = normalize(ray + aside * saturate(radius * inverseSqrt(max(dot(aside, aside), 1e-12))));
    let size = radius * inverseSqrt(max(dot(ray, ray), 1e-4));
    let width = highlight_width(shininess);
    let spread = saturate(width + 0.5 * size);
    // As in Bevy, a rough surface's highlight widens too, and one near the ball's horizon fades.
    let smooth_share = (1.0 - width) * (1.0 - width);
    let wider = mix(spread, width, smooth_share * smooth_share);
    let facing = saturate(dot(normal, to_light));
    let dimming = width * width / (spread * spread) * facing / max(facing + size * size, 1e-4);
    return blinn_phong(normal, to_light, to_viewer, 2.0 / (wider * wider) - 2.0).y * dimming;
}
