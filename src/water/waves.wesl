// Gerstner waves. `waves.rs` is the CPU's copy. There are no loops here, since indexing the material by a
// variable makes a compiler copy all of it.

import bevy_texel::{frame::motion_now, water_bindings::material};

const TAU: f32 = 6.283185307;

fn cycles_of(index: u32, still: vec2<f32>) -> f32 {
    let wave = material.waves[index];
    return select(0.0, dot(wave.shape.xy, still) - motion_now(wave.motion).x, index < constants::WAVES);
}

// How far through its cycles each wave is at a point (x, z) of the still surface.
fn cycles_at(still: vec2<f32>) -> vec4<f32> {
    return vec4(cycles_of(0u, still), cycles_of(1u, still), cycles_of(2u, still), cycles_of(3u, still));
}

// What the waves do to one point of the still surface.
struct Swell {
    shift: vec3<f32>,
    // How its height grows along the still surface.
    rise: vec2<f32>,
    // How far they press the surface together: along x, along z, and across the two.
    squeeze: vec3<f32>,
}

fn add_wave(sum: Swell, index: u32, cycles: vec4<f32>) -> Swell {
    if index >= constants::WAVES {
        return sum;
    }
    let shape = material.waves[index].shape;
    let angle = TAU * fract(cycles[index]);
    let turn = vec2(cos(angle), sin(angle));
    var out = sum;
    out.shift.y += shape.z * turn.y;
    out.rise += shape.xy * (TAU * shape.z * turn.x);
    @if(STEEP_WAVES) {
        let sway = shape.xy * shape.w;
        out.shift += vec3(sway.x, 0.0, sway.y) * turn.x;
        out.squeeze += sway.xyx * shape.xyy * (TAU * turn.y);
    }
    return out;
}

fn swell_at(cycles: vec4<f32>) -> Swell {
    let none = Swell(vec3(0.0), vec2(0.0), vec3(0.0));
    return add_wave(add_wave(add_wave(add_wave(none, 0u, cycles), 1u, cycles), 2u, cycles), 3u, cycles);
}

// How the moved surface rises along x and z.
fn slope_of(swell: Swell) -> vec2<f32> {
    @if(STEEP_WAVES) {
        let left = 1.0 - swell.squeeze.xy;
        let across = swell.squeeze.z;
        return (left.yx * swell.rise + across * swell.rise.yx) / (left.x * left.y - across * across);
    } @else {
        return swell.rise;
    }
}
