// Where water has foam. One pattern says how far the foam reaches at each point, both from land and down
// from a crest, so it thins out into lace.

import bevy_texel::{backdrop, frame::motion_now, water_bindings::material};

// From -1 to 1 and back once a unit, like a cosine but cheaper.
fn wobble(x: vec2<f32>) -> vec2<f32> {
    let ramp = abs(fract(x) * 2.0 - 1.0);
    return ramp * ramp * (6.0 - 4.0 * ramp) - 1.0;
}

// The square of the distance to the nearest point of a grid.
fn from_grid(at: vec2<f32>) -> f32 {
    let way = fract(at) - 0.5;
    return dot(way, way);
}

// The share of its full reach that foam has here, and a second such value that is unrelated. The first
// is low in round holes, which come from three bent grids of different sizes.
fn pattern(position: vec3<f32>) -> vec2<f32> {
    let turn = mat2x2(0.8, 0.6, -0.6, 0.8);
    let flat = vec2(position.x + 0.5 * position.y, position.z + position.y) * (0.45 / max(material.foam_width, 0.05));
    let bend = wobble(flat.yx + motion_now(material.churn));
    let large = turn * (flat + 0.06 * bend) * 3.1;
    let medium = turn * (large - 0.12 * bend.yx) * 1.37;
    let small = turn * medium * 1.9;
    let holes = min(min(from_grid(large), from_grid(medium)), 0.5 * from_grid(small) + 0.03);
    let reach = saturate(2.4 * sqrt(holes) * (0.9 + 0.2 * bend.x * bend.y));
    // Where the holes are finer than the pixels, the mean stands for them.
    let step = fwidth(large);
    return mix(vec2(reach, 0.5 + 0.5 * bend.y), vec2(0.55, 0.5), saturate(2.0 * (step.x + step.y) - 0.7));
}

// How surely the water at `offset` is near land, by what is seen at one pixel. Something in front of
// the water is not land unless it is also close to it.
fn land_at(projected: vec4<f32>, offset: vec3<f32>, up: vec3<f32>) -> f32 {
    let pixel = backdrop::pixel_of_projected(projected);
    let way = (backdrop::offset_at(pixel, backdrop::depth_at(pixel)) - offset) / max(material.foam_width, 1e-6);
    let height = dot(way, up);
    let distance = length(way - up * height);
    return saturate(0.5 + 25.0 * height) * saturate(6.0 - height) * saturate(8.0 - 7.0 * distance);
}

// Looks for land in four directions along the surface.
fn near_land(offset: vec3<f32>, up: vec3<f32>, pattern: vec2<f32>) -> f32 {
    let x = normalize(cross(up, select(vec3(1.0, 0.0, 0.0), vec3(0.0, 0.0, 1.0), abs(up.x) > 0.9)));
    let way = normalize(mix(x, cross(up, x), pattern.y)) * (material.foam_width * mix(0.15, 1.0, pattern.x));
    let centre = backdrop::projected(vec4(offset, 1.0));
    let first = backdrop::projected(vec4(way, 0.0));
    let second = backdrop::projected(vec4(cross(up, way), 0.0));
    return max(
        max(land_at(centre + first, offset, up), land_at(centre - first, offset, up)),
        max(land_at(centre + second, offset, up), land_at(centre - second, offset, up)),
    );
}

// The foam's colour, and how much of the water it hides. `lift` is the waves' height.
fn foam_at(position: vec3<f32>, offset: vec3<f32>, up: vec3<f32>, lift: f32) -> vec4<f32> {
    let here = pattern(position);
    let crest = (lift - material.foam_crests.x) * material.foam_crests.y;
    var cover = saturate(4.0 * (min(crest, 0.8) + here.x - 1.0));
    @if(BACKDROP_DEPTH) cover = max(cover, near_land(offset, up, here));
    return vec4(material.foam_color.rgb, material.foam_color.a * cover);
}
