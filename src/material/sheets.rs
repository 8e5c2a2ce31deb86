//! Lists the meshes whose materials are sheets.

use bevy::{
    camera::{primitives::Aabb, visibility::VisibilitySystems},
    platform::collections::HashMap,
    prelude::*,
};

use super::{Widened, base::Base, bounds::BoundsSystems};
use crate::sheet::{ListSheets, Sheets};

pub(super) fn plugin<M: Material + Reflect>(app: &mut App) {
    app.add_systems(
        PostUpdate,
        list::<M>
            .run_if(resource_exists::<Sheets>)
            .in_set(ListSheets)
            .ambiguous_with_all()
            .after_ignore_deferred(BoundsSystems)
            .after(VisibilitySystems::CalculateBounds)
            .after(VisibilitySystems::VisibilityPropagate),
    );
}

fn list<M: Material + Reflect>(
    meshes: Query<(
        Entity,
        &MeshMaterial3d<M>,
        &InheritedVisibility,
        &GlobalTransform,
        Option<&Aabb>,
        Option<&Widened>,
    )>,
    materials: Res<Assets<M>>,
    base: Res<Base<M>>,
    time: Res<Time<Virtual>>,
    mut sheets: ResMut<Sheets>,
) {
    let mut known = HashMap::new();
    for (entity, material, _, place, bounds, widened) in meshes.iter().filter(|mesh| mesh.2.get()) {
        let sheet = known.entry(material.id()).or_insert_with(|| {
            let core = base.of(materials.get(material)?);
            Some((core.sheet(&time)?, core.reach()))
        });
        if let Some(sheet) = sheet.clone() {
            sheets.add(
                entity,
                sheet,
                place,
                widened.map(|widened| &widened.own).or(bounds),
            );
        }
    }
}
