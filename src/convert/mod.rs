//! Draws a game's `StandardMaterial`s as other materials, and leaves its entities as they are.
//!
//! [`assign`] chooses a stand-in for each mesh: a file that the [`rules`] or an override name, or
//! else the [`twin`] of its own material. [`table`] keeps the choices, and [`draw`] makes them in
//! the render world. [`support`] tells what a twin cannot show.

mod assign;
mod draw;
#[cfg(feature = "gltf")]
pub(crate) mod gltf;
mod rules;
mod support;
mod table;
mod twin;

use bevy::{asset::AssetEventSystems, platform::collections::HashMap, prelude::*};

use crate::{
    blinn_phong::BlinnPhongMaterial, material::Shading, schedule::TexelSystems,
    warming::readiness::follow_setting,
};

/// Draws the `StandardMaterial`s on and below this entity as [`BlinnPhongMaterial`]s, those that
/// spawn later too. The entities keep their components, and edits to their materials show in the
/// same frame. Removing the component ends the conversion.
#[derive(Component, Clone, Debug, Default, Reflect)]
#[reflect(Component, Default)]
// Saved scenes and `.meta` files name the type by this path.
#[type_path = "bevy_texel::material::convert"]
pub struct ConvertToBlinnPhong {
    /// The shading of the converted materials.
    pub shading: Shading,
    /// Materials to use instead, by glTF material name, or else by the mesh entity's `Name`.
    pub overrides: HashMap<String, Handle<BlinnPhongMaterial>>,
}

/// Converts the whole game, but for meshes under a [`ConvertToBlinnPhong`] of their own. A material
/// that needs something that Blinn-Phong cannot show stays as it is, with a notice.
#[derive(Resource, Clone, Debug, Default, Reflect)]
#[reflect(Resource, Default)]
pub struct ConvertAllToBlinnPhong(pub ConvertToBlinnPhong);

/// Leaves this entity and its descendants out of any conversion.
#[derive(Component, Clone, Copy, Debug, Default, Reflect)]
#[reflect(Component, Default)]
pub struct KeepStandardMaterial;

pub(crate) fn plugin(app: &mut App) {
    let has_originals = resource_exists::<Assets<StandardMaterial>>;
    app.register_type::<ConvertToBlinnPhong>()
        .register_type::<ConvertAllToBlinnPhong>()
        .register_type::<KeepStandardMaterial>()
        .init_resource::<table::StandIns>()
        .init_resource::<rules::ModelFiles>()
        .add_systems(
            PostUpdate,
            // A twin that is made here is announced in the same frame.
            (rules::follow_rules, assign::assign)
                .chain()
                .run_if(has_originals)
                .before(AssetEventSystems),
        )
        .add_systems(
            Last,
            (
                (
                    support::follow_scene,
                    table::follow_originals.run_if(has_originals),
                )
                    .chain()
                    .after(TexelSystems::Switch)
                    .before(TexelSystems::Slots),
                table::follow_stand_ins
                    .after(TexelSystems::Slots)
                    .before(TexelSystems::Textures),
            ),
        );
    follow_setting::<ConvertToBlinnPhong>(app);
    follow_setting::<ConvertAllToBlinnPhong>(app);
    draw::plugin(app);
}
