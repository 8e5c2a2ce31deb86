//! The plugins that are made of several folders.

use bevy::{app::PluginGroupBuilder, prelude::*};

use crate::{
    blinn_phong, convert, debug_view::DebugViewPlugin, msaa::MsaaPlugin, quality::QualityPlugin,
    schedule::PartsAreChosen, shadow::ShadowPlugin, terrain::TerrainPlugin, texture::TexturePlugin,
    water::WaterPlugin,
};

/// Every plugin but the editor. Add it after `DefaultPlugins`.
///
/// A part that is disabled here stays out, and the others do without it. A part that is added
/// without the group brings those that it goes with.
pub struct TexelPlugins;

impl PluginGroup for TexelPlugins {
    fn build(self) -> PluginGroupBuilder {
        PluginGroupBuilder::start::<Self>()
            .add(PartsAreChosen)
            .add(TexturePlugin)
            .add(BlinnPhongPlugin)
            .add(TerrainPlugin)
            .add(WaterPlugin)
            .add(ShadowPlugin)
            .add(DebugViewPlugin)
            .add(MsaaPlugin)
            .add(QualityPlugin)
    }
}

/// Adds [`BlinnPhongMaterial`](blinn_phong::BlinnPhongMaterial) and
/// [`ConvertToBlinnPhong`](convert::ConvertToBlinnPhong).
#[derive(Default)]
pub struct BlinnPhongPlugin;

impl Plugin for BlinnPhongPlugin {
    fn build(&self, app: &mut App) {
        blinn_phong::plugin(app);
        convert::plugin(app);
    }

    #[cfg(feature = "gltf")]
    fn finish(&self, app: &mut App) {
        convert::gltf::plugin(app);
    }
}

/// The formats that the plugins register, for tools that run no game.
#[cfg(any(feature = "cli", all(fuzzing, feature = "editor")))]
pub(crate) static BUILT_IN_FORMATS: std::sync::LazyLock<crate::file::formats::Formats> =
    std::sync::LazyLock::new(|| {
        let assets = AssetPlugin {
            watch_for_changes_override: Some(false),
            ..default()
        };
        let mut app = App::new();
        app.add_plugins((assets, TexelPlugins));
        app.world_mut().remove_resource().unwrap_or_default()
    });
