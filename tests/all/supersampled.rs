//! The right value where aliasing is the fault: the same scene at 8 times the size, averaged.

use bevy::camera::Exposure;

use crate::harness::*;

const TIMES: u32 = 8;

/// A scene, and its large twin.
pub struct Pair {
    pub small: Stage,
    large: Stage,
    /// The large one is this much darker, so that its highlights do not clip before the averaging.
    dimming: f32,
}

impl Pair {
    /// `build` spawns one camera, whose picture must not depend on its size in pixels.
    pub fn new(
        columns: u32,
        rows: u32,
        dimming: f32,
        build: impl Fn(&mut Stage) -> Entity,
    ) -> Self {
        let [small, large] = [(1, 1.0), (TIMES, dimming)].map(|(times, dimming)| {
            let mut stage = Stage::new(columns * times, rows * times);
            let camera = build(&mut stage);
            let ev100 = Exposure::default().ev100 + dimming.log2();
            stage.entity(camera).insert(Exposure { ev100 });
            stage
        });
        Self {
            small,
            large,
            dimming,
        }
    }

    pub fn change(&mut self, change: impl Fn(&mut Stage)) {
        change(&mut self.small);
        change(&mut self.large);
    }

    /// Each pixel's red in linear light: as drawn, and as it should be.
    pub fn reds(&mut self) -> [Vec<f32>; 2] {
        let (small, large) = (self.small.shot(), self.large.shot());
        let mean = |index: u32| {
            let corner = UVec2::new(index % small.size.x, index / small.size.x) * TIMES;
            let block =
                (0..TIMES * TIMES).map(|at| large.at(corner.x + at % TIMES, corner.y + at / TIMES));
            block.map(|pixel| decode(pixel[0])).sum::<f32>() * self.dimming / (TIMES * TIMES) as f32
        };
        [
            small.pixels.iter().map(|pixel| decode(pixel[0])).collect(),
            (0..small.pixels.len() as u32).map(mean).collect(),
        ]
    }
}

pub fn mean(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len() as f32
}

/// A camera at z = 10 that sees a square of this side.
pub fn straight_on(stage: &mut Stage, side: f32) -> Entity {
    let lens = OrthographicProjection {
        scaling_mode: bevy::camera::ScalingMode::Fixed {
            width: side,
            height: side,
        },
        ..OrthographicProjection::default_3d()
    };
    stage.camera_at(Transform::from_xyz(0.0, 0.0, 10.0), lens.into())
}

/// Has the only material of this type changed.
pub fn edit_all<M: Material>(stage: &mut Stage, change: impl Fn(&mut M)) {
    let mut materials = stage.world_mut().resource_mut::<Assets<M>>();
    materials
        .iter_mut()
        .for_each(|(_, material)| change(material));
}
