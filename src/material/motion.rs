//! Values that grow with virtual time, without a jump and without a material changing each frame.

use bevy::{math::DVec2, prelude::*, render::render_resource::ShaderType};

use super::declarations::DeclaredIn;

/// A pair of values, each `shift + speed * t`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Motion {
    speed: DVec2,
    shift: DVec2,
}

impl Motion {
    /// Starts from 0 at time 0.
    pub(super) fn new(speed: Vec2) -> Self {
        Self {
            speed: Self::finite(speed),
            shift: DVec2::ZERO,
        }
    }

    /// A NaN would stay in `shift` for good.
    fn finite(speed: Vec2) -> DVec2 {
        Vec2::select(speed.is_finite_mask(), speed, Vec2::ZERO).as_dvec2()
    }

    /// Goes on from where this one is at `now`.
    pub(super) fn continued(self, speed: Vec2, now: f64) -> Self {
        let speed = Self::finite(speed);
        Self {
            speed,
            shift: self.shift + (self.speed - speed) * now,
        }
    }

    pub(super) fn at(self, time: f64) -> DVec2 {
        self.shift + self.speed * time
    }

    /// `wraps` says for each value whether adding 2 leaves the picture as it is, as with repeated
    /// and mirrored tiles. Those are kept in fixed point, which stays exact however long a game runs.
    pub(super) fn data(self, offset: Vec2, wraps: BVec2) -> MotionData {
        let fixed = |values: DVec2| {
            let units = values
                .to_array()
                .map(|v| (v.rem_euclid(2.0) * 2f64.powi(31)).round() as u64 as u32);
            UVec2::select(wraps, units.into(), UVec2::ZERO)
        };
        let unwrapped = |values: DVec2| Vec2::select(wraps, Vec2::ZERO, values.as_vec2());
        MotionData {
            wrapping: (fixed(self.shift), fixed(self.speed)).into(),
            speed: (self.speed.as_vec2(), unwrapped(self.speed)).into(),
            origin: (offset + unwrapped(self.shift), Vec2::ZERO).into(),
        }
    }
}

/// Two values in a uniform that grow with virtual time, for `motion_now` in `bevy_texel::frame`.
#[derive(Clone, Copy, Default, Reflect, ShaderType)]
#[reflect(@DeclaredIn("bevy_texel::frame"))]
pub struct MotionData {
    wrapping: UVec4,
    speed: Vec4,
    origin: Vec4,
}
