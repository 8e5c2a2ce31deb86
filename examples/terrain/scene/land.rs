//! The ground and the sky.

use std::f32::consts::{FRAC_PI_2, TAU};

use bevy::{mesh::Indices, prelude::*};

/// The side of the ground's UV square, which the grass material tiles 5×5.
const UV_SQUARE: f32 = 80.0;
/// How far the ground reaches from the lake.
const REACH: f32 = 700.0;

/// Rises smoothly from 0 at `from` to 1 at `to`.
pub fn ramp(from: f32, to: f32, value: f32) -> f32 {
    let t = (f32::inverse_lerp(from, to, value)).clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}

/// Irregular swells in about -1..1, roughly `size` apart.
pub fn swell(at: Vec2, size: f32) -> f32 {
    let waves = (1..6).map(|n| {
        let way = Vec2::from_angle(n as f32 * 2.4) * (0.6 + 0.23 * n as f32) * TAU / size;
        ops::sin(at.dot(way) + n as f32 * 1.7 + ops::sin(at.dot(way.perp()) * 0.7))
    });
    waves.sum::<f32>() / 3.0
}

/// The ground's height. The hills grow without bound, so far out they give way to downs.
pub fn height(at: Vec2) -> f32 {
    let hills = 0.3 * (at.y * ops::sin(0.1 * at.x) + at.x * ops::cos(0.1 * at.y));
    let out = at.length();
    let downs =
        6.0 + 3.0 * swell(at, 110.0) + ramp(130.0, 520.0, out) * (42.0 + 26.0 * swell(at, 330.0));
    hills.lerp(downs, ramp(32.0, 92.0, out))
}

pub fn normal(at: Vec2) -> Vec3 {
    let slope = |way: Vec2| height(at + way * 0.5) - height(at - way * 0.5);
    Vec3::new(-slope(Vec2::X), 1.0, -slope(Vec2::Y)).normalize()
}

/// Tints the grass: sand at the shore, earth on cliffs, and patches that hide the tiling.
fn tint(at: Vec2) -> [f32; 4] {
    let over_grass =
        |color: Srgba| color.to_vec3().map(Srgba::gamma_function) / Vec3::new(0.16, 0.33, 0.05);
    let patches = 0.5 + 0.4 * swell(at, 47.0) + 0.2 * swell(at, 13.0);
    let grass = Vec3::new(0.62, 0.8, 0.8).lerp(Vec3::new(1.45, 1.15, 0.95), patches);
    let cliff = ramp(0.72, 0.55, normal(at).y + 0.04 * swell(at, 9.0));
    let land = grass.lerp(over_grass(Srgba::rgb_u8(140, 128, 98)), cliff * 0.8);
    let beach = ramp(1.1, 0.4, height(at) + 0.3 * swell(at, 8.0));
    land.lerp(over_grass(Srgba::rgb_u8(206, 186, 138)), beach)
        .extend(1.0)
        .into()
}

/// A grid of quads over the unit square, as position, normal, UV and colour.
fn grid(cells: UVec2, vertex: impl Fn(Vec2) -> (Vec3, Vec3, Vec2, [f32; 4])) -> Mesh {
    let row = cells.x + 1;
    let vertices = (0..row * (cells.y + 1))
        .map(|i| vertex(UVec2::new(i % row, i / row).as_vec2() / cells.as_vec2()));
    let (positions, normals, uvs, colors): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = vertices.collect();
    let corners = (0..cells.x * cells.y).map(|cell| cell + cell / cells.x);
    let indices = corners.flat_map(|i| [i, i + row, i + 1, i + 1, i + row, i + row + 1]);
    Mesh::new(default(), default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, positions)
        .with_inserted_attribute(Mesh::ATTRIBUTE_NORMAL, normals)
        .with_inserted_attribute(Mesh::ATTRIBUTE_UV_0, uvs)
        .with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, colors)
        .with_inserted_indices(Indices::U32(indices.collect()))
}

/// Fine round the lake, and coarser towards the horizon.
pub fn ground() -> Mesh {
    grid(UVec2::splat(150), |share| {
        let at = (share * 2.0 - 1.0).map(|t| 75.0 * t + (REACH - 75.0) * t.powi(5));
        (
            Vec3::new(at.x, height(at), at.y),
            normal(at),
            at / UV_SQUARE + 0.5,
            tint(at),
        )
    })
}

/// A half sphere, seen from inside.
pub fn sky() -> Mesh {
    grid(UVec2::new(48, 16), |uv| {
        let (ring, up) = ops::sin_cos(uv.y * FRAC_PI_2);
        let around = Vec2::from_angle(uv.x * TAU) * ring;
        let direction = Vec3::new(around.x, up, around.y);
        (direction * REACH * 1.4, -direction, uv, [1.0; 4])
    })
}
