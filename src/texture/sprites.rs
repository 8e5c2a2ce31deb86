//! Has the table follow the materials that Bevy makes for sprites.

use bevy::{prelude::*, sprite_render::SpriteMeshMaterial};

use super::{
    reflected::In2d,
    slots::{Slot, Slots, first_time, follow_2d},
};

pub(super) fn plugin(app: &mut App) {
    if app
        .world()
        .contains_resource::<Assets<SpriteMeshMaterial>>()
        && first_time::<SpriteMeshMaterial>(app)
    {
        follow_2d::<SpriteMeshMaterial, _>(app, OfSprite);
    }
}

/// Searching the whole material would visit every frame of its atlas.
struct OfSprite;

impl Slots<SpriteMeshMaterial> for OfSprite {
    fn slots(&self, material: &SpriteMeshMaterial, non_filtering: bool) -> Vec<Slot> {
        In2d.slots(&material.image, non_filtering)
    }
}
