//! When this crate's systems run, and how its plugins add each other.

use bevy::prelude::*;

use crate::problems::Problems;

/// This crate's work in `Last`, in this order, after Bevy has sent the frame's asset events.
/// A setting that is changed before its set is taken up in the same frame.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TexelSystems {
    /// Reports what reading files found, and reloads those whose parents changed.
    Files,
    /// Takes in edited sampler presets.
    Presets,
    /// Chooses the quality tier, and hands its settings to the sets below.
    Quality,
    /// Chooses the shadow samplers, filters and map size.
    Shadows,
    /// Checks each camera's debug view and depth export.
    DebugViews,
    /// Gives each camera its MSAA and its status.
    Msaa,
    /// Applies all those settings together, once the pipelines that they need are ready.
    Switch,
    /// Finds the images of the materials that changed.
    Slots,
    /// Gives each image its sampler and mips.
    Textures,
    /// Has 2D and UI materials bind their changed images again.
    Refresh,
    /// Counts what is on its way, for [`Readiness`](crate::Readiness).
    Readiness,
}

/// What every part needs.
#[derive(Default)]
pub(crate) struct SchedulePlugin;

impl Plugin for SchedulePlugin {
    fn build(&self, app: &mut App) {
        use TexelSystems::*;
        let sets = (
            Files, Presets, Quality, Shadows, DebugViews, Msaa, Switch, Slots, Textures, Refresh,
            Readiness,
        );
        app.init_resource::<Problems>()
            .configure_sets(Last, sets.chain());
    }
}

/// Added first by the plugin group, in which the game has said which parts it wants.
pub(crate) struct PartsAreChosen;

impl Plugin for PartsAreChosen {
    fn build(&self, _: &mut App) {}
}

pub(crate) fn add_once<P: Plugin + Default>(app: &mut App) {
    if !app.is_plugin_added::<P>() {
        app.add_plugins(P::default());
    }
}

/// Adds a public plugin that another one goes with, unless the game may have disabled it.
pub(crate) fn add_part<P: Plugin + Default>(app: &mut App) {
    if !app.is_plugin_added::<PartsAreChosen>() {
        add_once::<P>(app);
    }
}

/// A server may leave out the plugins that add even images and meshes.
pub(crate) fn ensure_asset<A: Asset>(app: &mut App) {
    if !app.world().contains_resource::<Assets<A>>() {
        app.init_asset::<A>();
    }
}
