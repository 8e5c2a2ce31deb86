//! Points the render world's meshes at their stand-ins.

use bevy::{
    ecs::{entity_disabling::Disabled, query::Allow},
    pbr::{
        MaterialExtractionSystems, MeshExtractionSystems, MeshesToReextractNextFrame,
        RenderMaterialInstances, late_sweep_material_instances,
    },
    prelude::*,
    render::{
        Extract, RenderApp,
        camera::{DirtySpecializationSystems, DirtySpecializations},
        sync_world::MainEntity,
    },
};

use super::{assign::Original, table::StandIns};
use crate::{texture::slots::RequeueSystems, view::pipelines::AwaitPipelines};

pub(super) fn plugin(app: &mut App) {
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        render_app.add_systems(
            ExtractSchedule,
            show_stand_ins
                .in_set(DirtySpecializationSystems::CheckForChanges)
                .after(MaterialExtractionSystems)
                .before(late_sweep_material_instances)
                .before(RequeueSystems)
                .before(MeshExtractionSystems),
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
    meshes: Extract<Query<Ref<Original>, Allow<Disabled>>>,
    mut enabled: Extract<RemovedComponents<Disabled>>,
    mut has_converted: Local<bool>,
    mut instances: If<ResMut<RenderMaterialInstances>>,
    mut to_extract: Option<ResMut<MeshesToReextractNextFrame>>,
    mut to_specialize: ResMut<DirtySpecializations>,
    mut await_pipelines: ResMut<AwaitPipelines>,
) {
    *has_converted |= !table.is_empty();
    let now = instances.current_change_tick;
    // Returns whether this changes an entry from an earlier frame.
    let mut show = |mesh: Entity, original: &Original| {
        let instance = instances.instances.get_mut(&MainEntity::from(mesh))?;
        let drawn = table.drawn(mesh, original.id(), &server);
        let before = std::mem::replace(
            &mut instance.asset_id,
            drawn.unwrap_or(original.id().untyped()),
        );
        Some(before != instance.asset_id && instance.last_change_tick != now)
    };
    // Bevy does not hear of a change while a mesh is disabled, so it is told again afterwards.
    let enabled = enabled.read().filter(|_| *has_converted);
    for mesh in table.changed.iter().copied().chain(enabled) {
        if let Ok(original) = meshes.get(mesh)
            && let Some(has_switched) = show(mesh, &original)
        {
            // A mesh that is on screen must not vanish while its stand-in's pipeline compiles.
            await_pipelines.0 |= has_switched || (original.is_changed() && !original.is_added());
            to_specialize.changed_renderables.insert(mesh.into());
            if let Some(to_extract) = &mut to_extract {
                to_extract.insert(mesh.into());
            }
        }
    }
    if !table.is_empty() {
        for (mesh, original) in &rewritten {
            show(mesh, original);
        }
    }
}
