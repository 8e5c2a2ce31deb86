//! Which image has which sampler, role and mips.
//!
//! The main world keeps a [`table`] of what is wanted, and [`reconcile`]s each image that
//! something touched: it makes a [`plan`], has the missing textures built ([`builds`]) and sends
//! [`gpu`] the difference. No `Image` or material asset is changed: a 3D material's render-world
//! copy is pointed at stand-in textures just before Bevy binds it ([`slots`]).

mod builds;
#[cfg(feature = "editor")]
pub(crate) mod chart;
mod facts;
pub(crate) mod gpu;
pub(crate) mod plan;
pub(crate) mod presets;
mod reconcile;
mod reflected;
mod samplers;
pub(crate) mod slots;
pub(crate) mod table;

use bevy::{image::ImageSamplerDescriptor, prelude::*};

pub use builds::MipProgress;
pub(crate) use facts::PACKED_DEPTH_LABEL;
pub use reflected::TexelAppExt;
pub use samplers::{Samplers, TextureInfo};

use crate::{
    CorePlugin, TexelSystems, add_once, ensure_asset,
    file::loader::register_format,
    sampler::{ActiveTextureRules, SamplerPreset, TextureRules},
};

/// Presets, rules and mips for every image, in `StandardMaterial`, sprites and UI too.
#[derive(Default)]
pub struct TexturePlugin;

impl Plugin for TexturePlugin {
    // Other parts add this one, and a game may then list it too.
    fn is_unique(&self) -> bool {
        false
    }

    fn build(&self, app: &mut App) {
        if app.world().contains_resource::<table::Textures>() {
            return;
        }
        add_once::<CorePlugin>(app);
        ensure_asset::<Image>(app);
        register_format::<SamplerPreset>(app);
        register_format::<TextureRules>(app);
        let handles = app
            .world()
            .resource::<Assets<Image>>()
            .get_handle_provider();
        let image_plugins = app.get_added_plugins::<ImagePlugin>();
        let default_sampler = image_plugins
            .first()
            .map_or_else(ImageSamplerDescriptor::linear, |plugin| {
                plugin.default_sampler.clone()
            });
        app.insert_resource(table::Textures::new(handles, &default_sampler))
            .init_resource::<presets::Presets>()
            .init_resource::<MipProgress>()
            .register_type::<ActiveTextureRules>()
            .add_systems(
                Last,
                (
                    presets::follow_presets.in_set(TexelSystems::Presets),
                    (
                        reconcile::follow_rules,
                        reconcile::follow_images,
                        builds::finish_builds.run_if(builds::is_busy),
                        reconcile::reconcile,
                        builds::start_builds.run_if(builds::is_busy),
                    )
                        .chain()
                        .in_set(TexelSystems::Textures),
                ),
            );
        gpu::plugin(app);
    }

    fn finish(&self, app: &mut App) {
        // Registered late, since a game may leave out the plugins that these come from.
        if app.world().contains_resource::<Assets<StandardMaterial>>() {
            app.register_texel_material::<StandardMaterial>();
        }
        #[cfg(feature = "sprite")]
        if app.world().contains_resource::<Assets<ColorMaterial>>() {
            app.register_texel_material_2d::<ColorMaterial>();
        }
    }
}
