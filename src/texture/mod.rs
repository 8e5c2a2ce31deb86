//! Which image has which sampler, role and mips.
//!
//! The main world keeps a [`table`] of images and of their [`uses`] in materials. In each frame,
//! [`follow`] marks the images that something touched, and [`reconcile`] takes each of them
//! through these steps:
//!
//! 1. Its [`layers`] are merged, and each use gets a [`plan`].
//! 2. Its [`builds`] are made to fit the plans; the [`builder`] does their work.
//! 3. Each use gets its build if that is ready, and the image's own texture if not.
//! 4. The render world gets the difference ([`gpu`]), and materials bind again ([`slots`]).
//!
//! No `Image` or material asset is changed. Only the render world's copy of a 3D material is
//! pointed at other textures.

mod builder;
mod builds;
#[cfg(feature = "editor")]
pub(crate) mod chart;
mod facts;
mod follow;
pub(crate) mod gathered;
#[cfg(feature = "gltf")]
mod gltf;
mod gpu;
mod inventory;
mod ktx2;
mod layers;
pub(crate) mod live_cuts;
pub(crate) mod plan;
pub(crate) mod presets;
mod reconcile;
pub(crate) mod reflected;
mod rule_index;
mod rules;
mod samplers;
pub(crate) mod slots;
#[cfg(feature = "sprite")]
mod sprites;
mod table;
mod upload;
mod uses;

use bevy::{image::ImageSamplerDescriptor, prelude::*};

pub use builder::MipProgress;
pub(crate) use facts::PACKED_DEPTH_LABEL;
#[cfg(feature = "editor")]
pub(crate) use inventory::Inventory;
pub use inventory::TextureInfo;
pub use rules::{ActiveTextureRules, Atlas, MaterialRule, TextureRule, TextureRules};
pub use samplers::Samplers;

use crate::{
    file::loader::register_format,
    sampler::{SamplerPreset, TierSampling},
    schedule::{TexelSystems, add_once, ensure_asset},
    warming::{WarmingPlugin, readiness::follow_setting},
};

/// What the quality tier asks of the files in 3D materials.
#[derive(Resource, Default, PartialEq)]
pub(crate) struct TierTextures(pub Option<TierSampling>);

/// Presets, rules and mips for every image, in `StandardMaterial`, sprites and UI too.
#[derive(Default)]
pub struct TexturePlugin;

impl Plugin for TexturePlugin {
    // Other parts add this one, and a game may then list it too.
    fn is_unique(&self) -> bool {
        false
    }

    fn build(&self, app: &mut App) {
        add_once::<TablePlugin>(app);
        app.insert_resource(FollowsRules);
    }

    fn finish(&self, app: &mut App) {
        // Registered late, since a game may leave out the plugins that these come from.
        if app.world().contains_resource::<Assets<StandardMaterial>>() {
            reflected::register_3d::<StandardMaterial>(app);
        }
        #[cfg(feature = "sprite")]
        if app.world().contains_resource::<Assets<ColorMaterial>>() {
            reflected::register_2d::<ColorMaterial>(app);
        }
        #[cfg(feature = "sprite")]
        sprites::plugin(app);
    }
}

#[derive(Resource)]
struct FollowsRules;

/// The table. This crate's materials need it for their own maps even without [`TexturePlugin`].
#[derive(Default)]
pub(crate) struct TablePlugin;

impl Plugin for TablePlugin {
    fn build(&self, app: &mut App) {
        ensure_asset::<Image>(app);
        add_once::<WarmingPlugin>(app);
        follow_setting::<ActiveTextureRules>(app);
        register_format::<SamplerPreset>(app, SamplerPreset::file_kind());
        register_format::<TextureRules>(app, TextureRules::file_kind());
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
            .init_resource::<TierTextures>()
            .register_type::<ActiveTextureRules>()
            .add_systems(
                Last,
                (
                    presets::follow_presets.in_set(TexelSystems::Presets),
                    (
                        follow::follow_rules.run_if(resource_exists::<FollowsRules>),
                        follow::follow_images,
                        builder::advance_builds.run_if(builder::is_busy),
                        reconcile::reconcile,
                        builder::start_builds.run_if(builder::is_busy),
                        builder::count_unfinished,
                    )
                        .chain()
                        .in_set(TexelSystems::Textures),
                ),
            );
        gpu::plugin(app);
        live_cuts::plugin(app);
        gathered::plugin(app);
        slots::plugin(app);
    }

    #[cfg(feature = "gltf")]
    fn finish(&self, app: &mut App) {
        gltf::plugin(app);
    }
}
