//! Bevy remembers each mesh's pipeline, and forgets it when the camera's MSAA or shadow filter
//! changes. Some of its caches miss that change, and drawing with what they kept ends the game.

use bevy::{
    core_pipeline::core_2d::{AlphaMask2d, Opaque2d, Transparent2d},
    prelude::*,
    render::{
        Render, RenderApp, RenderSystems,
        camera::{DirtySpecializations, DirtyWireframeSpecializations},
        render_phase::{ViewBinnedRenderPhases, ViewSortedRenderPhases},
        view::{ExtractedView, RenderVisibleEntities},
    },
};

pub(crate) fn plugin(app: &mut App) {
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        render_app.add_systems(
            Render,
            (forget_stale_pipelines, unqueue_2d_meshes)
                .chain()
                .after(RenderSystems::PrepareAssets)
                .after(RenderSystems::CreateViews)
                .before(RenderSystems::Specialize),
        );
    }
}

fn forget_stale_pipelines(
    views: Query<&RenderVisibleEntities>,
    mut meshes: ResMut<DirtySpecializations>,
    mut wireframes: ResMut<DirtyWireframeSpecializations>,
) {
    // Wireframes have a list of changed cameras of their own, which nothing fills.
    wireframes.views.extend(&meshes.views);

    // A 2D material forgets nothing while none of its meshes is visible.
    let in_2d = views.iter().filter_map(|visible| visible.get::<Mesh2d>());
    let shown_again = in_2d.flat_map(|visible| visible.added_entities());
    meshes
        .changed_renderables
        .extend(shown_again.map(|(_, mesh)| *mesh));
}

/// A 2D mesh stays queued with its old pipeline while its material waits for an image. Bevy queues
/// all of a changed camera's meshes again, so they can all be taken out first.
fn unqueue_2d_meshes(
    views: Query<(&ExtractedView, &RenderVisibleEntities)>,
    changed: Res<DirtySpecializations>,
    mut blended: If<ResMut<ViewSortedRenderPhases<Transparent2d>>>,
    mut opaque: If<ResMut<ViewBinnedRenderPhases<Opaque2d>>>,
    mut masked: If<ResMut<ViewBinnedRenderPhases<AlphaMask2d>>>,
) {
    for (view, visible) in &views {
        let view = &view.retained_view_entity;
        if let Some(meshes) = visible
            .get::<Mesh2d>()
            .filter(|_| changed.views.contains(view))
            && let Some(blended) = blended.get_mut(view)
            && let Some(opaque) = opaque.get_mut(view)
            && let Some(masked) = masked.get_mut(view)
        {
            for (_, &mesh) in meshes.iter_visible() {
                blended.remove(Entity::PLACEHOLDER, mesh);
                opaque.remove(mesh);
                masked.remove(mesh);
            }
        }
    }
}
