//! Texture sampling, classic shading, shadow comparison and MSAA for Bevy, in RON files that
//! artists edit while the game runs.
//!
//! ```no_run
//! use bevy::prelude::*;
//! use bevy_texel::prelude::*;
//!
//! fn main() {
//!     App::new()
//!         .add_plugins((DefaultPlugins, TexelPlugins))
//!         .add_systems(Startup, setup)
//!         .run();
//! }
//!
//! fn setup(mut commands: Commands, assets: Res<AssetServer>, mut meshes: ResMut<Assets<Mesh>>) {
//!     commands.insert_resource(ActiveTextureRules(assets.load("game.textures.ron")));
//!     let grass: Handle<BlinnPhongMaterial> = assets.load("materials/grass.blinn_phong.ron");
//!     commands.spawn((Mesh3d(meshes.add(Plane3d::default())), MeshMaterial3d(grass)));
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Choose how textures are read | [`SamplerPreset`], [`TextureRules`], [`Samplers`] |
//! | Draw lit surfaces and water | [`BlinnPhongMaterial`], [`ConvertToBlinnPhong`], [`WaterMaterial`] |
//! | Filter shadows, and see how | [`ShadowSampling`], [`DebugView`], [`DepthExport`] |
//! | Build an options menu | [`Quality`], [`QualityTiers`], [`MsaaRequest`], [`MsaaStatus`] |
//! | Find out what was refused | [`Problems`] |
//!
//! Files reload when the game turns on Bevy's `file_watcher` feature.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod debug_view;
#[cfg(feature = "editor")]
mod editor;
mod file;
mod material;
mod mipmap;
mod msaa;
mod overrides;
mod pipelines;
mod problems;
mod quality;
mod sampler;
mod shadow;
mod stale_pipelines;
mod texture;

use bevy::{app::PluginGroupBuilder, prelude::*};

pub use debug_view::{
    DebugMode, DebugView, DebugViewPlugin, DepthExport, DepthFormat, ShadowMapChoice, ShadowSplit,
    pack_f32, unpack_f32,
};
#[cfg(all(fuzzing, feature = "editor"))]
pub use editor::fuzz;
#[cfg(feature = "editor")]
pub use editor::{TexelEditor, TexelEditorPlugin};
pub use material::{
    BlinnPhongMaterial, BlinnPhongPlugin, BumpMap, ConvertToBlinnPhong, Cull, FlowMap, NormalMap,
    ReflectionMap, ReflectionProjection, Ripples, Shading, TextureMap, UvTransform, WaterMaterial,
    WaterPlugin, Wave,
};
#[doc(hidden)]
pub use material::{MaterialState, ShaderVariant};
pub use mipmap::{
    AlphaUse, MipError, MipRecipe, MipmapFilter, MipmapOptions, TextureRole, generate_mips,
};
pub use msaa::{CameraMsaaRequest, MsaaLimit, MsaaPlugin, MsaaRequest, MsaaStatus};
pub use problems::{Flaw, Position, Problem, Problems, Severity};
pub use quality::{
    ActiveQualityTiers, Quality, QualityOverrides, QualityPlugin, QualityTier, QualityTiers,
    TierShadows,
};
pub use sampler::{
    ActiveTextureRules, Address, Border, Compare, Emulation, Filter, MagFilter, MipFilter,
    PresetRef, SamplerPreset, Sampling, TextureRule, TextureRules,
};
pub use shadow::{CameraShadowFilter, ShadowBudget, ShadowFilter, ShadowPlugin, ShadowSampling};
pub use texture::{MipProgress, Samplers, TexelAppExt, TextureInfo, TexturePlugin};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

/// What most games use.
pub mod prelude {
    pub use crate::{
        ActiveQualityTiers, ActiveTextureRules, Address, BlinnPhongMaterial, Border, BumpMap,
        Compare, ConvertToBlinnPhong, DebugMode, DebugView, Filter, MagFilter, MipFilter,
        MipProgress, MipmapOptions, MsaaRequest, MsaaStatus, NormalMap, PresetRef, Problems,
        Quality, QualityTiers, ReflectionMap, Ripples, SamplerPreset, Samplers, Shading,
        ShadowFilter, ShadowSampling, TexelAppExt, TexelPlugins, TextureMap, TextureRule,
        TextureRules, UvTransform, WaterMaterial, Wave,
    };
    #[cfg(feature = "editor")]
    pub use crate::{TexelEditor, TexelEditorPlugin};
}

/// Every plugin but the editor. Add it after `DefaultPlugins`. Each part also works alone, and
/// adds the parts that it rests on.
pub struct TexelPlugins;

impl PluginGroup for TexelPlugins {
    fn build(self) -> PluginGroupBuilder {
        PluginGroupBuilder::start::<Self>()
            .add(TexturePlugin)
            .add(BlinnPhongPlugin)
            .add(WaterPlugin)
            .add(ShadowPlugin)
            .add(DebugViewPlugin)
            .add(MsaaPlugin)
            .add(QualityPlugin)
    }
}

/// The order of this crate's work in `Last`, after Bevy has sent the frame's asset events.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
enum TexelSystems {
    Files,
    Presets,
    Quality,
    Msaa,
    Shadows,
    DebugViews,
    Slots,
    Textures,
    Refresh,
}

/// What every part needs.
#[derive(Default)]
struct CorePlugin;

impl Plugin for CorePlugin {
    fn build(&self, app: &mut App) {
        use TexelSystems::*;
        app.init_resource::<Problems>()
            .init_resource::<quality::TierInForce>()
            .configure_sets(
                Last,
                (
                    Files, Presets, Quality, Msaa, Shadows, DebugViews, Slots, Textures, Refresh,
                )
                    .chain(),
            );
        pipelines::plugin(app);
        stale_pipelines::plugin(app);
    }
}

fn add_once<P: Plugin + Default>(app: &mut App) {
    if !app.is_plugin_added::<P>() {
        app.add_plugins(P::default());
    }
}

/// A server may leave out the plugins that add even images and meshes.
fn ensure_asset<A: Asset>(app: &mut App) {
    if !app.world().contains_resource::<Assets<A>>() {
        app.init_asset::<A>();
    }
}
