//! What each view gives every shader: its clock and lights. And the care of its pipelines.

pub(crate) mod frame;
pub(crate) mod lights;
pub(crate) mod pipelines;
mod stale_pipelines;
pub(crate) mod wgsl;

use bevy::prelude::*;

use crate::schedule::{SchedulePlugin, add_once};

/// Carries meshes through a change of their pipelines.
#[derive(Default)]
pub(crate) struct PipelinesPlugin;

impl Plugin for PipelinesPlugin {
    fn build(&self, app: &mut App) {
        add_once::<SchedulePlugin>(app);
        pipelines::plugin(app);
        stale_pipelines::plugin(app);
    }
}
