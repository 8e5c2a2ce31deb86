//! Points the render world's meshes at their stand-ins.

use bevy::{
    ecs::{entity_disabling::Disabled, query::Allow},
    pbr::{MaterialExtractionSystems, RenderMaterialInstances, late_sweep_material_instances},
    prelude::*,
    render::{Extract, RenderApp, camera::DirtySpecializationSystems, sync_world::MainEntity},
};

use super::{assign::Original, table::StandIns};
use crate::warming::{MaterialFinders, Requeue};

pub(super) fn plugin(app: &mut App) {
    let mut finders = app.world_mut().resource_mut::<MaterialFinders>();
    finders.add_first(|world, mesh| {
        let original = world.get::<Original>(mesh)?.id();
        world
            .resource::<StandIns>()
            .drawn(mesh, original, world.resource())
    });
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        render_app.add_systems(
            ExtractSchedule,
            show_stand_ins
                .in_set(DirtySpecializationSystems::CheckForChanges)
                .after(MaterialExtractionSystems)
                .before(late_sweep_material_instances),
        );
    }
}

fn show_stand_ins(
    table: Extract<Res<StandIns>>,
    server: Extract<Res<AssetServer>>,
    // Bevy has just written these meshes' own materials into their entries.
    rewritten: Extract<
        Query<(Entity, &Original), Or<(Changed<ViewVisibility>, Changed<Original>)>>,
    >,
    meshes: Extract<Query<&Original, Allow<Disabled>>>,
    mut enabled: Extract<RemovedComponents<Disabled>>,
    mut has_converted: Local<bool>,
    mut instances: If<ResMut<RenderMaterialInstances>>,
    mut requeue: Requeue,
) {
    *has_converted |= !table.is_empty();
    let mut show = |mesh: Entity, original: &Original| {
        if let Some(instance) = instances.instances.get_mut(&MainEntity::from(mesh)) {
            let drawn = table.drawn(mesh, original.id(), &server);
            instance.asset_id = drawn.unwrap_or(original.id().untyped());
        }
    };
    // Bevy does not hear of a change while a mesh is disabled, so it is told again afterwards.
    let enabled = enabled.read().filter(|_| *has_converted);
    for mesh in table.changed.iter().copied().chain(enabled) {
        if let Ok(original) = meshes.get(mesh) {
            show(mesh, original);
            requeue.add(mesh.into());
        }
    }
    if !table.is_empty() {
        for (mesh, original) in &rewritten {
            show(mesh, original);
        }
    }
}
