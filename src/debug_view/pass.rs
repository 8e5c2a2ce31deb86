//! The render pass behind debug views and depth exports.

use bevy::{
    asset::{embedded_asset, load_embedded_asset},
    core_pipeline::{Core3d, Core3dSystems, FullscreenShader, tonemapping::tonemapping},
    ecs::system::SystemParam,
    pbr::{MeshPipeline, MeshPipelineKey, MeshViewBindGroup, ShadowSamplers, ViewKeyCache},
    platform::collections::HashMap,
    prelude::*,
    render::{
        Extract, Render, RenderApp, RenderStartup, RenderSystems,
        render_asset::RenderAssets,
        render_resource::{binding_types::*, *},
        renderer::{RenderAdapterInfo, RenderContext, RenderDevice, RenderQueue, ViewQuery},
        settings::Backends,
        texture::GpuImage,
        view::{ExtractedView, ViewDepthStencilTexture, ViewTarget},
    },
    shader::ShaderDefVal,
};

use super::{
    DIVIDER_ONLY, DebugMode, DebugView, DepthFormat, Requests,
    shadow_maps::{LightKind, ShadowMap, ShadowMaps},
};
use crate::{
    view::{
        frame::{self, FrameSystems, SharedFrame, ViewDebug, ViewFrame},
        wesl::add_module,
    },
    warming::rehearsal::Rehearsal,
};

pub(super) fn plugin(app: &mut App) {
    embedded_asset!(app, "debug_view.wesl");
    add_module(app, "bevy_texel::packing", include_str!("packing.wesl"));
    let shader = load_embedded_asset!(app, "debug_view.wesl");
    app.sub_app_mut(RenderApp)
        .init_resource::<Requests>()
        .insert_resource(Pipelines {
            shader,
            queued: default(),
        })
        .add_systems(RenderStartup, |mut pipelines: ResMut<Pipelines>| {
            pipelines.queued.clear()
        })
        .add_systems(ExtractSchedule, extract)
        .add_systems(
            Render,
            (
                prepare_views
                    .after(RenderSystems::PrepareAssets)
                    .in_set(RenderSystems::PrepareViews)
                    .ambiguous_with(RenderSystems::PrepareViews),
                prepare_draws
                    .in_set(RenderSystems::PrepareBindGroups)
                    .after(FrameSystems),
                warm_passes.in_set(RenderSystems::PrepareResources),
            )
                .distributive_run_if(|requests: Res<Requests>| !requests.in_force.is_empty()),
        )
        .add_systems(
            Core3d,
            draw.after(tonemapping).in_set(Core3dSystems::PostProcess),
        );
}

fn extract(main: Extract<Res<Requests>>, mut requests: ResMut<Requests>, mut commands: Commands) {
    for request in requests.in_force.values() {
        if let Ok(mut camera) = commands.get_entity(request.in_render_world) {
            camera.try_remove::<(ViewDebug, Draws)>();
        }
    }
    requests.clone_from(&main);
}

/// Where a view goes, in the target's pixels.
fn area(view: &ExtractedView, debug: &DebugView) -> Rect {
    let (corner, size) = (view.viewport.xy().as_vec2(), view.viewport.zw().as_vec2());
    let whole = Rect::new(0.0, 0.0, 1.0, 1.0);
    let share = debug.inset.map_or(whole, |inset| inset.intersect(whole));
    Rect::from_corners(
        (corner + share.min * size).round(),
        (corner + share.max * size).round(),
    )
}

fn prepare_views(
    requests: Res<Requests>,
    mut cameras: Query<(&mut Camera3d, &ExtractedView)>,
    device: Res<RenderDevice>,
    mut frame: ResMut<SharedFrame>,
    mut commands: Commands,
) {
    frame.wanted = true;
    for request in requests.in_force.values() {
        let entity = &request.in_render_world;
        let Ok((mut camera, view)) = cameras.get_mut(*entity) else {
            continue;
        };
        if request.reads_depth {
            camera.depth_texture_usages.0 |= TextureUsages::TEXTURE_BINDING.bits();
        }
        let Some(debug) = &request.view else { continue };
        let area = area(view, debug);
        let split = debug
            .split
            .as_ref()
            .zip(request.split)
            .map(|(split, comparison)| {
                let filter = split.filter.unwrap_or(comparison.default_filter);
                let x = area.min.x.lerp(area.max.x, split.divider).round();
                (
                    x,
                    filter.setting(split.softness),
                    device.create_sampler(&comparison.hardware.descriptor()),
                )
            });
        let mode = match debug.mode {
            DebugMode::MipLevel => 1,
            DebugMode::Normals => 2,
            _ => 0,
        };
        commands
            .entity(*entity)
            .insert(ViewDebug { area, mode, split });
    }
}

/// Mirrors `debug_view.wesl`.
#[derive(Default, ShaderType)]
struct Settings {
    source_area: Vec4,
    range: Vec2,
    reference: f32,
    near: f32,
    light: UVec4,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    view: MeshPipelineKey,
    /// The shader def that chooses what is drawn.
    job: &'static str,
    multisampled_source: bool,
    target: TextureFormat,
}

impl Key {
    fn layout(&self) -> BindGroupLayoutDescriptor {
        // GLSL cannot load from a depth type, so depth is bound as unfilterable floats.
        let float = TextureSampleType::Float { filterable: false };
        let source = match (self.job, self.multisampled_source) {
            ("SHADOW_COMPARE", _) => texture_depth_2d(),
            (_, true) => texture_2d_multisampled(float),
            (_, false) => texture_2d(float),
        };
        let entries = (
            uniform_buffer::<Settings>(false),
            source,
            sampler(SamplerBindingType::Comparison),
            sampler(SamplerBindingType::NonFiltering),
        );
        BindGroupLayoutDescriptor::new(
            "texel_debug_view",
            &BindGroupLayoutEntries::sequential(ShaderStages::FRAGMENT, entries),
        )
    }
}

#[derive(Resource)]
struct Pipelines {
    shader: Handle<Shader>,
    queued: HashMap<Key, CachedRenderPipelineId>,
}

impl Pipelines {
    fn descriptor(
        &self,
        key: Key,
        mesh: &MeshPipeline,
        fullscreen: &FullscreenShader,
    ) -> RenderPipelineDescriptor {
        let projection = match key
            .view
            .intersection(MeshPipelineKey::VIEW_PROJECTION_RESERVED_BITS)
        {
            MeshPipelineKey::VIEW_PROJECTION_PERSPECTIVE => "VIEW_PROJECTION_PERSPECTIVE",
            MeshPipelineKey::VIEW_PROJECTION_ORTHOGRAPHIC => "VIEW_PROJECTION_ORTHOGRAPHIC",
            _ => "VIEW_PROJECTION_NONSTANDARD",
        };
        let one_tap = key
            .view
            .intersection(MeshPipelineKey::SHADOW_FILTER_METHOD_RESERVED_BITS)
            == MeshPipelineKey::SHADOW_FILTER_METHOD_HARDWARE_2X2;
        let filter = if one_tap {
            "SHADOW_FILTER_METHOD_HARDWARE_2X2"
        } else {
            "SHADOW_FILTER_METHOD_GAUSSIAN"
        };
        let mut shader_defs: Vec<ShaderDefVal> = [key.job, projection, filter, "DEBUG_VIEWS"]
            .map(Into::into)
            .into();
        shader_defs.push(ShaderDefVal::UInt(
            "TEXEL_FRAME".into(),
            frame::SHARED_GROUP as u32,
        ));
        shader_defs.extend(
            key.multisampled_source
                .then(|| "MULTISAMPLED_SOURCE".into()),
        );
        RenderPipelineDescriptor {
            label: Some("texel_debug_view".into()),
            layout: vec![
                mesh.get_view_layout(key.view.into()).main_layout,
                frame::layout(),
                key.layout(),
            ],
            vertex: fullscreen.to_vertex_state(),
            fragment: Some(FragmentState {
                shader: self.shader.clone(),
                shader_defs,
                targets: vec![Some(key.target.into())],
                ..default()
            }),
            ..default()
        }
    }
}

#[derive(SystemParam)]
struct Passes<'w> {
    pipelines: ResMut<'w, Pipelines>,
    mesh: Res<'w, MeshPipeline>,
    fullscreen: Res<'w, FullscreenShader>,
    cache: Res<'w, PipelineCache>,
}

impl Passes<'_> {
    fn pipeline(&mut self, key: Key) -> CachedRenderPipelineId {
        if !self.pipelines.queued.contains_key(&key) {
            let descriptor = self.pipelines.descriptor(key, &self.mesh, &self.fullscreen);
            let id = self.cache.queue_render_pipeline(descriptor);
            self.pipelines.queued.insert(key, id);
        }
        self.pipelines.queued[&key]
    }
}

fn export_job(format: DepthFormat) -> &'static str {
    match format {
        DepthFormat::Float => "EXPORT_FLOAT",
        DepthFormat::Packed => "EXPORT_PACKED",
    }
}

/// Queues the passes that will be drawn after the switch that is rehearsed, which waits for them.
fn warm_passes(
    requests: Res<Requests>,
    rehearsal: Res<Rehearsal>,
    cameras: Query<&ExtractedView>,
    view_keys: Res<ViewKeyCache>,
    mut passes: Passes,
) {
    let Some(target) = rehearsal.target() else {
        return;
    };
    for (camera, request) in &requests.wanted {
        let Ok(view) = cameras.get(request.in_render_world) else {
            continue;
        };
        let Some(now) = view_keys.get(&view.retained_view_entity) else {
            continue;
        };
        let view_key = target.change_of(*camera).applied_to(*now);
        let exports = request.exports.iter();
        let exports =
            exports.map(|(map, _, format)| ((export_job(*format), map.is_some()), format.format()));
        for ((job, reads_map), target) in
            exports.chain(request.job().map(|job| (job, view.target_format)))
        {
            passes.pipeline(Key {
                view: view_key,
                job,
                multisampled_source: !reads_map && view_key.msaa_samples() > 1,
                target,
            });
        }
    }
}

enum Output {
    Camera(Rect),
    Image(TextureView),
}

struct Draw {
    pipeline: CachedRenderPipelineId,
    bind_group: BindGroup,
    output: Output,
}

#[derive(Component)]
struct Draws(Vec<Draw>);

fn prepare_draws(
    requests: Res<Requests>,
    cameras: Query<(&ExtractedView, &ViewDepthStencilTexture)>,
    shadow_maps: ShadowMaps,
    images: Res<RenderAssets<GpuImage>>,
    (view_keys, samplers): (Res<ViewKeyCache>, Res<ShadowSamplers>),
    cache: Res<PipelineCache>,
    (device, queue, adapter): (Res<RenderDevice>, Res<RenderQueue>, Res<RenderAdapterInfo>),
    mut passes: Passes,
    mut commands: Commands,
) {
    for request in requests.in_force.values() {
        let entity = &request.in_render_world;
        let Ok((view, depth)) = cameras.get(*entity) else {
            continue;
        };
        let Some(&view_key) = view_keys.get(&view.retained_view_entity) else {
            continue;
        };
        let nearest = device.create_sampler(&default());
        let mut draws = Vec::new();
        // With no map as its source, a draw reads the camera's depth.
        let mut add = |job, map: Option<&ShadowMap>, mut settings: Settings, target, output| {
            // OpenGL has no view of one face of a cube.
            if map.is_some_and(|map| map.kind == LightKind::Point)
                && Backends::from(adapter.backend) == Backends::GL
            {
                return;
            }
            let multisampled_source = map.is_none() && depth.texture().sample_count() > 1;
            let key = Key {
                view: view_key,
                job,
                multisampled_source,
                target,
            };
            settings.source_area =
                map.map_or(view.viewport.as_vec4(), |map| (Vec2::ZERO, map.size).into());
            let mut buffer = UniformBuffer::from(settings);
            buffer.write_buffer(&device, &queue);
            let sampler = match map.map(|map| map.kind) {
                Some(LightKind::Point) => &samplers.point_light_comparison_sampler,
                _ => &samplers.directional_light_comparison_sampler,
            };
            let entries = BindGroupEntries::sequential((
                &buffer,
                map.map_or(
                    depth.attachment.depth_stencil_views().attachment_view(),
                    |map| &map.view,
                ),
                sampler,
                &nearest,
            ));
            let bind_group = device.create_bind_group(
                "texel_debug_view",
                &cache.get_bind_group_layout(&key.layout()),
                &entries,
            );
            draws.push(Draw {
                pipeline: passes.pipeline(key),
                bind_group,
                output,
            });
        };

        for (choice, image, format) in &request.exports {
            let map = choice.map(|choice| shadow_maps.find(*entity, choice));
            let image = images
                .get(*image)
                .filter(|image| image.texture_descriptor.format == format.format());
            if let (None | Some(Some(_)), Some(image)) = (&map, image) {
                add(
                    export_job(*format),
                    map.flatten().as_ref(),
                    default(),
                    format.format(),
                    Output::Image(image.texture_view.clone()),
                );
            }
        }
        if let Some(debug) = request
            .view
            .as_ref()
            .filter(|debug| area(view, debug).size().min_element() >= 1.0)
        {
            let map = shadow_maps.find(*entity, debug.shadow_map);
            let mut settings = Settings {
                range: debug.depth_range,
                reference: debug.reference,
                ..default()
            };
            let job = match (debug.mode, &map) {
                (DebugMode::ShadowMap | DebugMode::ShadowCompare | DebugMode::ShadowMask, None) => {
                    request.split.map(|_| (DIVIDER_ONLY, false))
                }
                (DebugMode::ShadowMap, Some(map)) => {
                    (settings.near, settings.range) = (map.near_and_range.x, map.near_and_range);
                    request.job()
                }
                (DebugMode::ShadowMask, Some(map)) => {
                    settings.light = UVec4::new(map.index, map.kind as u32, 0, 0);
                    request.job()
                }
                _ => request.job(),
            };
            if let Some((job, reads_map)) = job {
                let source = map.as_ref().filter(|_| reads_map);
                add(
                    job,
                    source,
                    settings,
                    view.target_format,
                    Output::Camera(area(view, debug)),
                );
            }
        }
        commands.entity(*entity).insert(Draws(draws));
    }
}

fn draw(
    view: ViewQuery<(&Draws, &ViewTarget, &MeshViewBindGroup, &ViewFrame)>,
    cache: Res<PipelineCache>,
    mut context: RenderContext,
) {
    let (draws, target, mesh_view, frame) = view.into_inner();
    for draw in &draws.0 {
        let (Some(pipeline), Some(frame)) =
            (cache.get_render_pipeline(draw.pipeline), &frame.bind_group)
        else {
            continue;
        };
        let attachment = RenderPassColorAttachment {
            view: match &draw.output {
                Output::Camera(_) => target.main_texture_view(),
                Output::Image(image) => image,
            },
            depth_slice: None,
            resolve_target: None,
            ops: Operations {
                load: LoadOp::Load,
                store: StoreOp::Store,
            },
        };
        let mut pass = context.begin_tracked_render_pass(RenderPassDescriptor {
            label: Some("texel_debug_view"),
            color_attachments: &[Some(attachment)],
            ..default()
        });
        if let Output::Camera(area) = draw.output {
            pass.set_viewport(
                area.min.x,
                area.min.y,
                area.width(),
                area.height(),
                0.0,
                1.0,
            );
        }
        pass.set_render_pipeline(pipeline);
        pass.set_bind_group(0, &mesh_view.main, &mesh_view.main_offsets);
        pass.set_bind_group(frame::SHARED_GROUP, frame, &[]);
        pass.set_bind_group(2, &draw.bind_group, &[]);
        pass.draw(0..3, 0..1);
    }
}
