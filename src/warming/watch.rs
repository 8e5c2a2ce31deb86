//! Follows every pipeline in Bevy's cache until it is ready, or it is clear that it never will be.

use std::{collections::BTreeMap, time::Duration};

use bevy::{
    asset::{LoadState, RecursiveDependencyLoadState},
    material::descriptor::PipelineDescriptor,
    platform::time::Instant,
    prelude::*,
    render::{
        Extract, Render, RenderStartup, RenderSystems,
        render_resource::{
            CachedPipeline, CachedPipelineState, CachedRenderPipelineId, PipelineCache,
        },
        renderer::RenderDevice,
    },
    shader::ShaderCacheError,
};

use super::{Extraction, WarmingSystems};
use crate::problems::{Problem, path_text};

/// Bevy tries for ever to compile a shader whose import is missing. It counts as failed after this
/// many tries, once no shader has arrived for this long.
const PATIENCE: (u32, Duration) = (8, Duration::from_secs(3));

#[derive(Resource, Default)]
pub(super) struct Watch {
    /// Each pipeline that is not ready, by its index.
    unready: BTreeMap<usize, Unready>,
    known: usize,
    last_shader: Option<Instant>,
    /// Whether a shader arrived or changed in this frame.
    pub has_new_shader: bool,
    /// Whether pipelines compile on a task pool, and not inside the frame.
    pub is_asynchronous: bool,
}

#[derive(Default)]
struct Unready {
    /// How often a shader was found missing, and when first.
    misses: Option<(u32, Instant)>,
    failure: Option<Problem>,
}

impl Watch {
    pub(super) fn waiting(&self) -> usize {
        let unready = self.unready.values();
        unready.filter(|unready| unready.failure.is_none()).count()
    }

    pub(super) fn has_failed(&self, id: CachedRenderPipelineId) -> bool {
        let unready = self.unready.get(&id.id());
        unready.is_some_and(|unready| unready.failure.is_some())
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = &Problem> {
        self.unready.values().flat_map(|unready| &unready.failure)
    }
}

pub(super) fn plugin(render_app: &mut SubApp) {
    render_app
        .init_resource::<Watch>()
        .add_systems(RenderStartup, |mut watch: ResMut<Watch>| *watch = default())
        .add_systems(ExtractSchedule, note_shaders.in_set(Extraction::Edits))
        .add_systems(
            Render,
            follow
                .in_set(WarmingSystems)
                .after(RenderSystems::Render)
                .before(RenderSystems::Cleanup),
        );
}

fn note_shaders(mut events: Extract<MessageReader<AssetEvent<Shader>>>, mut watch: ResMut<Watch>) {
    watch.has_new_shader = events.read().count() > 0;
    if watch.has_new_shader {
        watch.last_shader = Some(Instant::now());
    }
}

fn shaders(pipeline: &CachedPipeline) -> Vec<&Handle<Shader>> {
    match &pipeline.descriptor {
        PipelineDescriptor::RenderPipelineDescriptor(descriptor) => {
            let fragment = descriptor.fragment.iter().map(|stage| &stage.shader);
            fragment.chain([&descriptor.vertex.shader]).collect()
        }
        PipelineDescriptor::ComputePipelineDescriptor(descriptor) => vec![&descriptor.shader],
        PipelineDescriptor::MeshPipelineDescriptor(descriptor) => {
            let fragment = descriptor.fragment.iter().map(|stage| &stage.shader);
            let task = descriptor.task.iter().map(|stage| &stage.shader);
            fragment
                .chain(task)
                .chain([&descriptor.mesh.shader])
                .collect()
        }
    }
}

fn failure(pipeline: &CachedPipeline, cause: impl std::fmt::Display) -> Problem {
    let label = match &pipeline.descriptor {
        PipelineDescriptor::RenderPipelineDescriptor(descriptor) => &descriptor.label,
        PipelineDescriptor::ComputePipelineDescriptor(descriptor) => &descriptor.label,
        PipelineDescriptor::MeshPipelineDescriptor(descriptor) => &descriptor.label,
    };
    let mut paths: Vec<_> = shaders(pipeline)
        .into_iter()
        .flat_map(Handle::path)
        .collect();
    // A game's own file is the likelier cause.
    paths.sort_by_key(|path| path.source().as_str().is_some());
    let unnamed = || label.as_deref().unwrap_or("a shader").to_owned();
    Problem::error(
        paths.first().map_or_else(unnamed, |path| path_text(path)),
        format!("does not compile, so a change that needs it is not shown: {cause}"),
    )
}

pub(super) fn follow(
    mut watch: ResMut<Watch>,
    cache: Res<PipelineCache>,
    server: Res<AssetServer>,
    device: Res<RenderDevice>,
) {
    let watch = &mut *watch;
    let count = cache.pipelines().count();
    for index in (watch.known..count).chain(cache.waiting_pipelines()) {
        watch.unready.entry(index).or_default();
    }
    watch.known = count;
    watch.unready.retain(|index, unready| {
        let Some(pipeline) = cache.pipelines().nth(*index) else {
            return false;
        };
        match &pipeline.state {
            CachedPipelineState::Ok(_) => return false,
            // Without compute, Bevy queues a pipeline whose shader it never loads.
            _ if matches!(
                pipeline.descriptor,
                PipelineDescriptor::ComputePipelineDescriptor(_)
            ) && device.limits().max_compute_workgroups_per_dimension == 0 =>
            {
                return false;
            }
            CachedPipelineState::Err(
                error @ (ShaderCacheError::ProcessShaderError(_)
                | ShaderCacheError::CreateShaderModule(_)),
            ) => {
                unready.misses = None;
                unready
                    .failure
                    .get_or_insert_with(|| failure(pipeline, error));
            }
            CachedPipelineState::Creating(_) => {
                watch.is_asynchronous = true;
                // After an error of its own, only an edit of the shader starts it again.
                unready.failure.take_if(|_| unready.misses.is_none());
            }
            // At the end of a frame a pipeline is queued only to be tried again.
            CachedPipelineState::Queued | CachedPipelineState::Err(_) => {
                unready.note_miss(pipeline, &server, watch.last_shader);
            }
        }
        true
    });
}

impl Unready {
    fn note_miss(
        &mut self,
        pipeline: &CachedPipeline,
        server: &AssetServer,
        last_shader: Option<Instant>,
    ) {
        let (tries, since) = self.misses.get_or_insert_with(|| (0, Instant::now()));
        *tries = tries.saturating_add(1);
        let waited = last_shader
            .map_or(*since, |last| last.max(*since))
            .elapsed();
        let mut cause = (*tries >= PATIENCE.0 && waited >= PATIENCE.1)
            .then(|| "it, or a module that it imports, does not exist".to_owned());
        for shader in shaders(pipeline) {
            match server.get_load_states(shader) {
                Some((LoadState::Failed(error), ..))
                | Some((.., RecursiveDependencyLoadState::Failed(error))) => {
                    cause = Some(error.to_string());
                    break;
                }
                Some((.., RecursiveDependencyLoadState::Loading)) => cause = None,
                _ => {}
            }
        }
        self.failure = cause.map(|cause| failure(pipeline, cause));
    }
}
