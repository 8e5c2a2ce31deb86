// Toon light, the rim and wind.

import bevy_texel::{
    blinn_phong_bindings as bindings,
    blinn_phong_bindings::material,
    frame::{frame, motion_now},
    lighting,
    mesh::WorldVertex,
    reflectance::Lit,
};

// From 0 to 1. Gusts travel over the land, and are bent so that no two places keep step for long.
fn sway(cycles: f32, at: vec2<f32>) -> f32 {
    let delay = dot(at, vec2(0.061, 0.037)) + 0.3 * sin(dot(at, vec2(-0.31, 0.53)));
    let flutter = dot(at, vec2(0.23, -0.19));
    return 0.5 + 0.38 * sin(6.2831853 * fract(cycles - delay)) + 0.12 * sin(6.2831853 * fract(2.5 * cycles - flutter));
}

fn blown(still: WorldVertex) -> WorldVertex {
    var vertex = still;
    let wind = material.wind;
    var share = (vertex.own_height - vertex.own_span.x) / max(vertex.own_span.y, 1e-6);
    share = saturate(select(share, vertex.own_height / wind.height, wind.height > 0.0));
    share *= share;
    @if(VERTEX_COLORS)
    if any(wind.painted > vec4(0.0)) {
        share = saturate(dot(vertex.color, wind.painted));
        // These colours are weights, and must not show.
        vertex.color = select(vec4(1.0, 1.0, 1.0, vertex.color.a), vec4(vertex.color.rgb, 1.0), wind.painted.a > 0.0);
    }
    let cycles = motion_now(wind.motion).x;
    let now = sway(cycles, still.position.xz);
    let before = sway(cycles - wind.motion.speed.x * frame.delta, still.position.xz + still.motion.xz);
    vertex.position += wind.bend * (share * now);
    vertex.motion += wind.bend * (share * (before - now));
    return vertex;
}

// How wide an edge at `value` is: a pixel, or the toon's softness.
fn edge_width(value: f32) -> f32 {
    var pixel = fwidth(value);
    // Mesa 22 reads no storage buffer for the pixels beside a triangle, so those miss Bevy's lamps.
    @if(OLD_LAVAPIPE) pixel = select(pixel, min(pixel, 0.02), frame.other_count > 0u);
    return max(pixel, max(material.toon_softness, 1e-4));
}

fn soft_step(edge: f32, value: f32, width: f32) -> f32 {
    return saturate((value - edge) / width + 0.5);
}

// The first band starts a little way into the light, which leaves room for its edge.
const FIRST_EDGE: f32 = 0.04;

// The share of the light that a surface gives back, by how squarely it is lit.
fn shade(facing: f32, width: f32) -> vec3<f32> {
    @if(TOON_RAMP) {
        let margin = 0.5 / bindings::size_of_toon_ramp().x;
        var sum = vec3(0.0);
        for (var i = -0.375; i < 0.5; i += 0.25) {
            sum += bindings::read_toon_ramp_blurred(vec2(clamp(facing + i * width, margin, 1.0 - margin), 0.5), 0.0).rgb;
        }
        return sum / 4.0;
    } @else {
        let steps = material.toon_bands - 1.0;
        let level = (facing - FIRST_EDGE) * steps;
        return vec3(saturate((round(level) + soft_step(round(level), level, min(width * steps, 1.0))) / steps));
    }
}

// The sum of the lights in the material's style, and the light for the rim's colour.
struct Styled {
    lit: Lit,
    rim: vec3<f32>,
}

// `head_on` is 1 where the surface faces the viewer, and 0 at its outline.
fn styled(plain: Lit, ambient: vec3<f32>, position: vec3<f32>, head_on: f32) -> Styled {
    var out = Styled(plain, vec3(0.0));
    let shares = lighting::mean_shares(plain);
    // What the surface would give back if it faced its lights, and at the peak of their highlights.
    let full = Lit(plain.diffuse / max(shares.x, 1e-6), plain.specular / max(shares.x * shares.y, 1e-9));
    @if(TOON) {
        let width = edge_width(shares.x);
        let is_lit = saturate(shares.x / FIRST_EDGE);
        let level = shade(shares.x, width) * is_lit;
        out.lit.diffuse = full.diffuse * level;
        // The ramp's left end is the colour of the suns' shade.
        @if(TOON_RAMP)
        out.lit.diffuse += max(lighting::full_sunlight(position) - full.diffuse * is_lit, vec3(0.0)) * shade(0.0, 0.0);
        out.lit.specular = full.specular * level * soft_step(0.5, shares.y, min(edge_width(shares.y), 1.0));
        let edge = soft_step(0.0, material.rim_width - head_on, edge_width(head_on)) * saturate(material.rim_width * 100.0);
        out.rim = (full.diffuse * soft_step(FIRST_EDGE, shares.x, width) * is_lit + ambient) * edge;
    } @else {
        let edge = 1.0 - smoothstep(0.0, max(material.rim_width, 1e-4), head_on);
        out.rim = (full.diffuse * smoothstep(0.0, 0.15, shares.x) + ambient) * edge;
    }
    return out;
}
