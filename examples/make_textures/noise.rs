//! Noise that tiles over the unit square.

use bevy::math::{FloatExt, IVec2, Vec2};

/// A fixed value in 0..1 for each lattice point.
pub fn hash(point: IVec2, seed: u32) -> f32 {
    let mut bits = (point.x as u32).wrapping_mul(0x9e37_79b1)
        ^ (point.y as u32).wrapping_mul(0x85eb_ca77)
        ^ seed.wrapping_mul(0xc2b2_ae3d);
    for factor in [0x2c1b_3c6d_u32, 0x297a_2d39] {
        bits = (bits ^ bits >> 15).wrapping_mul(factor);
    }
    (bits >> 8) as f32 / (1 << 24) as f32
}

/// Gradient noise in about -1..1, with this many cells across and down.
pub fn smooth(at: Vec2, cells: IVec2, seed: u32) -> f32 {
    let at = at * cells.as_vec2();
    let (cell, within) = (at.floor().as_ivec2(), at - at.floor());
    let corner = |x, y| {
        let offset = IVec2::new(x, y);
        let angle = hash((cell + offset).rem_euclid(cells), seed) * std::f32::consts::TAU;
        Vec2::from_angle(angle).dot(within - offset.as_vec2())
    };
    let ease = within * within * within * (within * (within * 6.0 - 15.0) + 10.0);
    let (top, bottom) = (
        corner(0, 0).lerp(corner(1, 0), ease.x),
        corner(0, 1).lerp(corner(1, 1), ease.x),
    );
    top.lerp(bottom, ease.y) * 1.5
}

/// Octaves of [`smooth`], each twice as fine and half as strong.
pub fn layered(at: Vec2, cells: i32, octaves: u32, seed: u32) -> f32 {
    let octave = |n| smooth(at, IVec2::splat(cells << n), seed + n) / (1 << n) as f32;
    (0..octaves).map(octave).sum::<f32>() * 0.6
}

/// The distance to the nearest border between scattered cells, and a value for the cell.
pub fn cracks(at: Vec2, cells: i32, seed: u32) -> (f32, f32) {
    let at = at * cells as f32;
    let near = (0..25).map(|index| {
        let cell = at.floor().as_ivec2() + IVec2::new(index % 5 - 2, index / 5 - 2);
        let value = |n| hash(cell.rem_euclid(IVec2::splat(cells)), seed + n);
        (
            at.distance(cell.as_vec2() + Vec2::new(value(0), value(1))),
            value(2),
        )
    });
    let mut near: Vec<_> = near.collect();
    near.sort_by(|a, b| a.0.total_cmp(&b.0));
    (near[1].0 - near[0].0, near[0].1)
}

/// Rises smoothly from 0 at `from` to 1 at `to`.
pub fn ramp(from: f32, to: f32, value: f32) -> f32 {
    let t = f32::inverse_lerp(from, to, value).clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}
