//! What the render world reports after each frame, on whichever thread it runs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bevy::{
    diagnostic::FrameCount,
    material::descriptor::PipelineDescriptor,
    prelude::*,
    render::{
        Render, RenderApp, RenderSystems,
        render_asset::RenderAssets,
        render_resource::{CachedPipeline, CachedPipelineState, PipelineCache},
        renderer::RenderDevice,
        texture::GpuImage,
    },
    shader::ShaderCacheError,
};

#[derive(Default)]
pub(super) struct Report {
    pub frame: u32,
    pub is_compiling: bool,
    pub shader_error: Option<String>,
    pub target: Option<GpuImage>,
}

#[derive(Clone, Default)]
pub(super) struct Rendered(Arc<Mutex<Report>>);

impl Rendered {
    pub(super) fn follow(app: &mut App, target: AssetId<Image>) -> Self {
        let ours = Self::default();
        let theirs = ours.clone();
        let report = move |world: &mut World| {
            let cache = world.resource::<PipelineCache>();
            let images = world.resource::<RenderAssets<GpuImage>>();
            *theirs.last() = Report {
                frame: world.resource::<FrameCount>().0,
                is_compiling: is_compiling(cache, world.resource()),
                shader_error: shader_error(cache),
                target: images.get(target).cloned(),
            };
        };
        app.sub_app_mut(RenderApp)
            .add_systems(Render, report.after(RenderSystems::PostCleanup));
        ours
    }

    pub(super) fn last(&self) -> MutexGuard<'_, Report> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_compiling(cache: &PipelineCache, device: &RenderDevice) -> bool {
    // Without compute, Bevy queues a pipeline whose shader it never loads.
    let can_finish = |pipeline: &CachedPipeline| {
        matches!(
            pipeline.descriptor,
            PipelineDescriptor::RenderPipelineDescriptor(_)
        ) || device.limits().max_compute_workgroups_per_dimension > 0
    };
    cache
        .waiting_pipelines()
        .any(|id| cache.pipelines().nth(id).is_none_or(can_finish))
}

fn shader_error(cache: &PipelineCache) -> Option<String> {
    cache
        .pipelines()
        .find_map(|pipeline| match &pipeline.state {
            CachedPipelineState::Err(
                error @ (ShaderCacheError::ProcessShaderError(_)
                | ShaderCacheError::CreateShaderModule(_)),
            ) => Some(format!("a shader did not compile: {error}")),
            _ => None,
        })
}
