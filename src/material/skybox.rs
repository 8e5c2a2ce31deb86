//! Tells the materials that mirror the `Skybox` which image that is.

use bevy::{asset::AssetEventSystems, light::Skybox, prelude::*};

use super::base::Base;
use crate::warming::HelperCamera;

/// The skybox of the first camera that has one. A material has one set of maps for all cameras.
#[derive(Resource, Default, PartialEq)]
pub(super) struct SkyboxImage(pub Option<Handle<Image>>);

pub(super) fn plugin(app: &mut App) {
    app.init_resource::<SkyboxImage>()
        .add_systems(PostUpdate, choose.ambiguous_with_all());
}

pub(super) fn follow<M: Material + Reflect>(app: &mut App) {
    app.add_systems(
        PostUpdate,
        announce::<M>
            .run_if(resource_changed::<SkyboxImage>)
            .after(choose)
            .before(AssetEventSystems)
            .ambiguous_with_all(),
    );
}

fn choose(
    cameras: Query<(Entity, &Camera, &Skybox), Without<HelperCamera>>,
    mut chosen: ResMut<SkyboxImage>,
) {
    let with_image = cameras.iter().filter(|(.., skybox)| skybox.image.is_some());
    let first =
        with_image.min_by_key(|(entity, camera, _)| (!camera.is_active, camera.order, *entity));
    chosen.set_if_neq(SkyboxImage(
        first.and_then(|(.., skybox)| skybox.image.clone()),
    ));
}

/// Marks the followers as edited, so that they take up the new image as they would their own.
fn announce<M: Material + Reflect>(base: Res<Base<M>>, mut materials: ResMut<Assets<M>>) {
    let followers = materials
        .iter()
        .filter(|(_, material)| base.of(material).follows_skybox());
    for id in followers.map(|(id, _)| id).collect::<Vec<_>>() {
        if let Some(material) = materials.get_mut(id) {
            material.into_inner();
        }
    }
}
