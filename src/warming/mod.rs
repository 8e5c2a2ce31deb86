//! Keeps drawing the old until the new is ready, and then changes in one frame.
//!
//! The render world knows each mesh that has been [`seen`], and works out the pipelines that it
//! [`needs`] under any material and camera. The [`compiler`] makes those without blocking, and
//! [`watch`] follows them to their end. Three things stand on that:
//!
//! - A [`hold`] keeps a material's edit, or a mesh's new material, back in the render world.
//! - A [`switch`] keeps settings back in the main world while their [`rehearsal`] runs. What is
//!   no material, such as a skybox, is warmed by [`warming_cameras`].
//! - [`readiness`] tells the game when nothing is on its way.

mod compiler;
mod first_draw;
mod helper_camera;
pub(crate) mod hold;
mod needs;
pub(crate) mod readiness;
pub(crate) mod rehearsal;
mod seen;
mod stale_pipelines;
pub(crate) mod switch;
mod warming_cameras;
mod watch;

use std::hash::Hash;

use bevy::{
    pbr::{
        MaterialExtractionSystems, MeshExtractionSystems, RenderMaterialInstances,
        late_sweep_material_instances,
    },
    prelude::*,
    render::{
        Render, RenderApp, RenderSystems, camera::DirtySpecializationSystems,
        erased_render_asset::AssetExtractionSystems,
    },
};

pub use helper_camera::HelperCamera;
pub use readiness::{Pending, Readiness};
pub(crate) use seen::{MaterialFinders, Requeue};

use crate::schedule::{SchedulePlugin, add_once};

/// The steps of extraction. They come after Bevy's materials and before its meshes.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Extraction {
    /// Finds the meshes that are new, or have another material.
    Meshes,
    /// Finds the edits that need other pipelines.
    Edits,
    /// Takes in the rehearsal.
    Rehearsal,
    /// Works out each material's key under the settings that are rehearsed.
    Forecasts,
    /// Tells Bevy of the meshes that may change, and the main world of what was found.
    Finish,
}

/// All that runs in every frame, in either world.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WarmingSystems;

/// Carries the picture through each change of its pipelines.
#[derive(Default)]
pub(crate) struct WarmingPlugin;

impl Plugin for WarmingPlugin {
    fn build(&self, app: &mut App) {
        add_once::<ReadinessPlugin>(app);
        helper_camera::plugin(app);
        switch::plugin(app);
        warming_cameras::plugin(app);
        stale_pipelines::plugin(app);
        if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
            hold::plugin(render_app);
            rehearsal::plugin(render_app);
            render_app.add_systems(
                Render,
                (
                    compiler::begin_frame,
                    hold::decide.run_if(hold::is_holding),
                    rehearsal::warm_materials.run_if(rehearsal::is_running),
                )
                    .chain()
                    .after(RenderSystems::PrepareAssets)
                    .before(RenderSystems::PrepareMeshes),
            );
        }
    }
}

/// The part that only looks on, which an app without the other plugins can have too.
#[derive(Default)]
pub(crate) struct ReadinessPlugin;

impl Plugin for ReadinessPlugin {
    fn build(&self, app: &mut App) {
        add_once::<SchedulePlugin>(app);
        app.init_resource::<MaterialFinders>();
        readiness::plugin(app);
        follow_meshes_of::<StandardMaterial>(app);
        let Some(render_app) = app.get_sub_app_mut(RenderApp) else {
            return;
        };
        use Extraction::*;
        render_app
            .init_resource::<compiler::Compiler>()
            .init_resource::<hold::Holds>()
            .configure_sets(
                ExtractSchedule,
                (Meshes, Edits, Rehearsal, Forecasts, Finish)
                    .chain()
                    .in_set(WarmingSystems)
                    .after(AssetExtractionSystems)
                    .after(MaterialExtractionSystems)
                    .after(late_sweep_material_instances)
                    .after(DirtySpecializationSystems::CheckForRemovals)
                    .before(MeshExtractionSystems),
            )
            .configure_sets(
                ExtractSchedule,
                Meshes.run_if(resource_exists::<RenderMaterialInstances>),
            );
        compiler::plugin(render_app);
        seen::plugin(render_app);
        watch::plugin(render_app);
    }
}

fn follow_meshes_of<M: Material>(app: &mut App) {
    if app.world_mut().resource_mut::<MaterialFinders>().add::<M>() {
        readiness::follow_material::<M>(app);
    }
}

/// Has the edits of a type of material held, and its files waited for.
pub(crate) fn follow_material<M: Material<Data: Eq + Hash + Clone>>(app: &mut App) {
    add_once::<WarmingPlugin>(app);
    follow_meshes_of::<M>(app);
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        hold::follow_edits::<M>(render_app);
    }
}
