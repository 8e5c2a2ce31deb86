//! Keeps meshes on screen while a switch gives them new pipelines.

use bevy::{
    ecs::entity::EntityHashMap,
    light::ShadowFilteringMethod,
    prelude::*,
    render::{
        Render, RenderApp, RenderSystems,
        camera::ExtractedCamera,
        render_resource::{CachedRenderPipelineId, PipelineCache},
    },
};

/// Set in the render world to have this frame wait for its pipelines instead of skipping draws.
#[derive(Resource, Default)]
pub(crate) struct AwaitPipelines(pub bool);

/// A pipeline whose shader is missing is retried for ever, so the wait is bounded.
const MAX_ROUNDS: usize = 4;

pub(crate) fn plugin(app: &mut App) {
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        render_app.init_resource::<AwaitPipelines>().add_systems(
            Render,
            (notice_switches, await_pipelines)
                .chain()
                .after(RenderSystems::Prepare)
                .after(bevy::pbr::generate::filtering_system)
                .before(RenderSystems::Render),
        );
    }
}

/// A camera's new MSAA or shadow filter gives everything that it sees a new pipeline.
fn notice_switches(
    cameras: Query<(Entity, &Msaa, Option<&ShadowFilteringMethod>), With<ExtractedCamera>>,
    mut before: Local<EntityHashMap<(Msaa, ShadowFilteringMethod)>>,
    mut wanted: ResMut<AwaitPipelines>,
) {
    before.retain(|camera, _| cameras.contains(*camera));
    for (camera, msaa, method) in &cameras {
        let now = (*msaa, method.copied().unwrap_or_default());
        wanted.0 |= before
            .insert(camera, now)
            .is_some_and(|before| before != now);
    }
}

fn await_pipelines(mut wanted: ResMut<AwaitPipelines>, mut cache: ResMut<PipelineCache>) {
    if !std::mem::take(&mut wanted.0) {
        return;
    }
    for _ in 0..MAX_ROUNDS {
        cache.process_queue();
        let waiting: Vec<_> = cache.waiting_pipelines().collect();
        for id in waiting {
            cache.block_on_render_pipeline(CachedRenderPipelineId::new(id));
        }
    }
}
