//! Gerstner waves on the CPU. `waves.wesl` is the GPU's copy.

use std::f64::consts::TAU;

use bevy::{
    math::{DMat2, DVec2},
    prelude::*,
};

use super::{MAX_WAVES, WAVE_MOTIONS, WaterMaterial};

/// The most that all waves together squeeze the surface. At 1 a crest would be a cusp.
const MOST_SQUEEZE: f32 = 0.9;

/// A wave that moves the vertices. It runs in world space, so neighbouring meshes join.
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct Wave {
    /// From the still surface to a crest.
    #[reflect(@0.0..=1000.0_f32)]
    pub height: f32,
    /// From crest to crest.
    #[reflect(@0.001..=100000.0_f32)]
    pub length: f32,
    /// The way that it runs, in degrees from +X towards +Z.
    pub direction: f32,
    /// How fast it runs, in world units a second.
    pub speed: f32,
    /// From a sine at 0 to sharp crests and wide troughs at 1. If the waves' sum is over 1, they share that.
    #[reflect(@0.0..=1.0_f32)]
    pub steepness: f32,
}

impl Default for Wave {
    fn default() -> Self {
        Self {
            height: 0.1,
            length: 10.0,
            direction: 0.0,
            speed: 1.0,
            steepness: 0.0,
        }
    }
}

impl Wave {
    pub(super) fn cycles_per_second(&self) -> Vec2 {
        Vec2::X * self.speed / self.length.max(1e-3)
    }

    fn steepness(&self) -> f32 {
        match self.height > 0.0 && self.steepness > 0.0 {
            true => self.steepness.min(1.0),
            false => 0.0,
        }
    }
}

/// One wave, as it is drawn.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    pub cycles_per_unit: Vec2,
    pub height: f32,
    /// The furthest that it moves a vertex sideways, as a multiple of `cycles_per_unit`.
    pub sway: f32,
}

impl WaterMaterial {
    pub(super) fn shapes(&self) -> impl Iterator<Item = Shape> {
        let waves = || self.waves.iter().take(MAX_WAVES);
        let allowed = f32::from(self.state.water_effects().steepness);
        let share = allowed * MOST_SQUEEZE / waves().map(Wave::steepness).sum::<f32>().max(1.0);
        waves().map(move |wave| {
            let length = wave.length.max(1e-3);
            Shape {
                cycles_per_unit: Vec2::from_angle(wave.direction.to_radians()) / length,
                height: wave.height,
                sway: share * wave.steepness() * length * length / std::f32::consts::TAU,
            }
        })
    }
}

/// A material's waves at one time, each with the cycles that it has run.
#[derive(Default)]
pub(super) struct Swell([(Shape, f64); MAX_WAVES]);

/// Where the waves have taken one point of the still surface.
struct Moved {
    place: DVec2,
    height: f64,
    /// How those two change as the still point does.
    stretch: DMat2,
    rise: DVec2,
}

impl Swell {
    pub(super) fn of(water: &WaterMaterial, time: &Time<Virtual>) -> Self {
        let mut swell = Self::default();
        for (index, (shape, wave)) in water.shapes().zip(&water.waves).enumerate() {
            let run = water
                .state
                .distance(WAVE_MOTIONS + index, wave.cycles_per_second(), time);
            swell.0[index] = (shape, run.x);
        }
        swell
    }

    fn moved(&self, still: DVec2) -> Moved {
        let mut moved = Moved {
            place: still,
            height: 0.0,
            stretch: DMat2::IDENTITY,
            rise: DVec2::ZERO,
        };
        for (shape, run) in self.0.iter().filter(|(shape, _)| shape.height != 0.0) {
            let cycles = shape.cycles_per_unit.as_dvec2();
            let (height, sway) = (f64::from(shape.height), cycles * f64::from(shape.sway));
            let (sin, cos) = (TAU * (cycles.dot(still) - run).fract()).sin_cos();
            moved.place += sway * cos;
            moved.height += height * sin;
            moved.stretch -= DMat2::from_cols(sway * cycles.x, sway * cycles.y) * (TAU * sin);
            moved.rise += cycles * (TAU * height * cos);
        }
        moved
    }

    /// The point that has been taken to `position`, by Newton's method. The surface never folds, so
    /// there is just one, and a step that is short enough always gets nearer to it.
    fn arriving_at(&self, position: Vec2) -> Moved {
        let goal = position.as_dvec2();
        let (mut still, mut moved, mut stride) = (goal, self.moved(goal), 1.0);
        for _ in 0..64 {
            let miss = goal - moved.place;
            if miss.length() < 1e-6 {
                break;
            }
            let next = still + moved.stretch.inverse() * miss * stride;
            let tried = self.moved(next);
            match tried.place.distance(goal) < miss.length() * (1.0 - 0.25 * stride) {
                true => (still, moved, stride) = (next, tried, 1.0),
                false => stride /= 2.0,
            }
        }
        moved
    }

    pub(super) fn height_at(&self, position: Vec2) -> f32 {
        self.arriving_at(position).height as f32
    }

    pub(super) fn normal_at(&self, position: Vec2) -> Dir3 {
        let moved = self.arriving_at(position);
        let slope = (moved.stretch.inverse() * moved.rise).as_vec2();
        Dir3::from_xyz(-slope.x, 1.0, -slope.y).unwrap_or(Dir3::Y)
    }
}
