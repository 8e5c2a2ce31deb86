//! What the render world reports after each frame, on whichever thread it runs.

use std::sync::{Arc, Mutex, MutexGuard};

use bevy::{
    diagnostic::FrameCount,
    prelude::*,
    render::{
        Render, RenderApp, RenderSystems,
        render_asset::RenderAssets,
        render_resource::{CachedPipelineState, PipelineCache},
        texture::GpuImage,
    },
    shader::ShaderCacheError,
};

use crate::locking::lock;

#[derive(Default)]
pub(super) struct Report {
    pub frame: u32,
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
                shader_error: shader_error(cache),
                target: images.get(target).cloned(),
            };
        };
        app.sub_app_mut(RenderApp)
            .add_systems(Render, report.after(RenderSystems::PostCleanup));
        ours
    }

    pub(super) fn last(&self) -> MutexGuard<'_, Report> {
        lock(&self.0)
    }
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
