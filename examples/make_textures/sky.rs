//! One sky, as a panorama for the dome and as a cube map for reflections.

use std::f32::consts::{FRAC_PI_2, TAU};

use bevy::math::{Vec2, Vec3, Vec3Swizzles, Vec4};

use super::{
    hex,
    noise::{layered, ramp},
};

/// Towards the terrain scene's sun.
const SUN: Vec3 = Vec3::new(-0.9, 0.37, 0.1);

fn color(direction: Vec3) -> Vec4 {
    let up = direction.y.max(0.0);
    let to_sun = direction.dot(SUN.normalize()).max(0.0);
    let clear = hex(0xc4daf0)
        .lerp(hex(0x8fbfee), ramp(0.0, 0.22, up))
        .lerp(hex(0x4488e0), ramp(0.08, 0.7, up));
    let glow = (0.5 * to_sun.powi(8) + 0.5 * to_sun.powi(90)) * ramp(0.0, 0.12, up);
    let clear = clear
        .lerp(hex(0xfff0c8), glow)
        .lerp(Vec3::ONE, ramp(0.9988, 0.9995, to_sun));

    let overhead = direction.xz() / (up + 0.22) * 0.11;
    let cloud = |at| layered(at, 8, 5, 7);
    let lit = ramp(
        -0.12,
        0.1,
        cloud(overhead) - cloud(overhead + SUN.xz() * 0.008),
    );
    let cover = ramp(0.08, 0.3, cloud(overhead)) * ramp(0.02, 0.14, up);
    clear
        .lerp(hex(0xd2daea).lerp(hex(0xfffaf0), lit), cover * 0.92)
        .extend(1.0)
}

/// From the zenith at the top to the horizon at the bottom.
pub fn panorama(at: Vec2) -> Vec4 {
    let (ring, up) = (at.y * FRAC_PI_2).sin_cos();
    let around = Vec2::from_angle(at.x * TAU) * ring;
    color(Vec3::new(around.x, up, around.y))
}

/// The faces +X, -X, +Y, -Y, +Z and -Z, stacked.
pub fn cube(at: Vec2) -> Vec4 {
    let (u, v) = (at.x * 2.0 - 1.0, (at.y * 6.0).fract() * 2.0 - 1.0);
    let [x, y, z] = [
        [1.0, -v, -u],
        [-1.0, -v, u],
        [u, 1.0, v],
        [u, -1.0, -v],
        [u, -v, 1.0],
        [-u, -v, -1.0],
    ][(at.y * 6.0) as usize];
    // Cube maps are left-handed.
    color(Vec3::new(x, y, -z).normalize())
}
