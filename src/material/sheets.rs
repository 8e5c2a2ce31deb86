//! Lists the meshes whose materials are sheets.

use bevy::{
    camera::{
        primitives::{Aabb, MeshAabb},
        visibility::VisibilitySystems,
    },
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
        (&Mesh3d, &MeshMaterial3d<M>),
        &InheritedVisibility,
        &GlobalTransform,
        Option<&Aabb>,
        Option<&Widened>,
    )>,
    materials: Res<Assets<M>>,
    base: Res<Base<M>>,
    time: Res<Time<Virtual>>,
    (shapes, mut events): (Res<Assets<Mesh>>, MessageReader<AssetEvent<Mesh>>),
    // For the meshes that are never culled, which Bevy gives no bounds.
    mut measured: Local<HashMap<AssetId<Mesh>, Option<Aabb>>>,
    mut sheets: ResMut<Sheets>,
) {
    for event in events.read() {
        if let AssetEvent::Added { id } | AssetEvent::Modified { id } | AssetEvent::Unused { id } =
            event
        {
            measured.remove(id);
        }
    }
    let mut known = HashMap::new();
    for (entity, (mesh, material), _, place, bounds, widened) in
        meshes.iter().filter(|mesh| mesh.2.get())
    {
        let sheet = known.entry(material.id()).or_insert_with(|| {
            let core = base.of(materials.get(material)?);
            Some((core.sheet(&time)?, core.reach()))
        });
        let bounds = widened.map(|widened| &widened.own).or(bounds).copied();
        let bounds = bounds.or_else(|| {
            *measured
                .entry(mesh.id())
                .or_insert_with(|| shapes.get(mesh)?.get_aabb())
        });
        if let Some((sheet, bounds)) = sheet.clone().zip(bounds) {
            sheets.add(entity, sheet, place, bounds);
        }
    }
}
