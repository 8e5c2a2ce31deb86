//! The river's course over a mesh's UV square. The ground is cut along it, and the flow map painted.

use bevy::math::Vec2;

const HALF_WIDTH: f32 = 0.085;

/// The way downstream, and how far a point is from the middle of the river; the banks are at 1.
pub fn course(uv: Vec2) -> (Vec2, f32) {
    let (sin, cos) = (8.0 * uv.x).sin_cos();
    let downstream = Vec2::new(1.0, 8.0 * 0.15 * cos).normalize();
    let across = (uv.y - 0.5 - 0.15 * sin) * downstream.x;
    (downstream, across.abs() / HALF_WIDTH)
}
