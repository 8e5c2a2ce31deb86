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
//! | Draw lit surfaces, ground and water | [`BlinnPhongMaterial`], [`TerrainMaterial`], [`WaterMaterial`] |
//! | Draw `StandardMaterial`s cheaply | [`ConvertAllToBlinnPhong`], [`ConvertToBlinnPhong`] |
//! | Colour or flash one entity | [`Tint`] |
//! | Extend those materials, or write another | [`TexelAppExt`], [`TexelMaterial`], [`Format`] |
//! | Filter shadows, and see how | [`ShadowSampling`], [`DebugView`], [`DepthExport`] |
//! | Build an options menu | [`Quality`], [`QualityStatus`], [`MsaaRequest`], [`MsaaStatus`] |
//! | Build a loading screen | [`Readiness`] |
//! | Find out what was refused | [`Problems`] |
//!
//! Files reload when the game turns on Bevy's `file_watcher` feature.

mod blinn_phong;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod convert;
mod debug_view;
#[cfg(feature = "editor")]
mod editor;
mod file;
mod locking;
mod material;
mod mipmap;
mod msaa;
mod overrides;
mod plugins;
mod problems;
mod quality;
mod sampler;
mod schedule;
mod shadow;
mod sheet;
mod terrain;
mod texture;
mod view;
mod warming;
mod water;

pub use blinn_phong::{BlinnPhongMaterial, Cull, Rim, Toon, Wind};
pub use convert::{ConvertAllToBlinnPhong, ConvertToBlinnPhong, KeepStandardMaterial};
pub use debug_view::{
    DebugMode, DebugView, DebugViewPlugin, DepthExport, DepthFormat, ShadowMapChoice, ShadowSplit,
    pack_f32, unpack_f32,
};
#[cfg(all(fuzzing, feature = "editor"))]
pub use editor::fuzz;
#[cfg(feature = "editor")]
pub use editor::{TexelEditor, TexelEditorPlugin};
pub use file::Format;
#[doc(hidden)]
pub use material::bind_group;
pub use material::{
    BumpMap, LayerSource, MapSlot, MapSource, MapTransform, MaterialState, MotionData, NormalData,
    NormalMap, ReflectTexelMaterial, ReflectionMap, ReflectionProjection, Shading, TexelAppExt,
    TexelKey, TexelMaterial, TextureMap, Tint, UvData, UvTransform, Variant, WaterEffects,
};
pub use mipmap::{
    AlphaUse, Channel, MipError, MipRecipe, MipmapFilter, MipmapOptions, NormalPacking,
    TextureRole, append_mips, generate_mips,
};
pub use msaa::{CameraMsaaRequest, MsaaLimit, MsaaPlugin, MsaaRequest, MsaaStatus};
pub use plugins::{BlinnPhongPlugin, TexelPlugins};
pub use problems::{Flaw, Position, Problem, Problems, Severity};
pub use quality::{
    ActiveQualityTiers, Quality, QualityOverrides, QualityPlugin, QualityStatus, QualityTier,
    QualityTiers, TierShadows, TierWater,
};
pub use sampler::{
    Address, Border, Compare, Emulation, Filter, MagFilter, MipFilter, PresetRef, SamplerPreset,
    Sampling,
};
pub use schedule::TexelSystems;
pub use shadow::{CameraShadowFilter, ShadowBudget, ShadowFilter, ShadowPlugin, ShadowSampling};
pub use sheet::Sheet;
pub use terrain::{LayerHeights, LayerNormals, TerrainLayer, TerrainMaterial, TerrainPlugin};
pub use texture::{
    ActiveTextureRules, Atlas, MaterialRule, MipProgress, Samplers, TextureInfo, TexturePlugin,
    TextureRule, TextureRules,
};
pub use warming::{HelperCamera, Pending, Readiness};
pub use water::{FlowMap, Foam, Mirror, Ripples, WaterMaterial, WaterPlugin, Wave};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

/// What most games use.
pub mod prelude {
    pub use crate::{
        ActiveQualityTiers, ActiveTextureRules, Address, BlinnPhongMaterial, Border, BumpMap,
        Compare, ConvertAllToBlinnPhong, ConvertToBlinnPhong, DebugMode, DebugView, Filter,
        HelperCamera, KeepStandardMaterial, MagFilter, MipFilter, MipProgress, MipmapOptions,
        MsaaRequest, MsaaStatus, NormalMap, PresetRef, Problems, Quality, QualityStatus,
        QualityTiers, Readiness, ReflectionMap, Ripples, SamplerPreset, Samplers, Shading,
        ShadowFilter, ShadowSampling, TerrainLayer, TerrainMaterial, TexelAppExt, TexelPlugins,
        TextureMap, TextureRule, TextureRules, Tint, UvTransform, WaterMaterial, Wave,
    };
    #[cfg(feature = "editor")]
    pub use crate::{TexelEditor, TexelEditorPlugin};
}
