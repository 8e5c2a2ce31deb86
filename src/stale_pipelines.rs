//! Bevy remembers each mesh's pipeline, and forgets it when the camera's MSAA or shadow filter
//! changes. Two of its caches miss that change, and drawing with what they kept ends the game.

use bevy::{
    prelude::*,
    render::{
        Render, RenderApp, RenderSystems,
        camera::{DirtySpecializations, DirtyWireframeSpecializations},
        view::RenderVisibleEntities,
    },
};

pub(crate) fn plugin(app: &mut App) {
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        render_app.add_systems(
            Render,
            forget_stale_pipelines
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
