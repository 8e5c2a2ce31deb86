//! Draws a view's sheets, and the blended meshes that come after the first of them.
//!
//! Bevy's own pass draws those before. The rest are taken out of its phase meanwhile, so that
//! the picture can be copied between two of them.

use std::cmp::Reverse;

use bevy::{
    camera::{MainPassResolutionOverride, Viewport},
    core_pipeline::{
        Core3d, Core3dSystems,
        core_3d::{Transparent3d, main_opaque_pass_3d, main_transparent_pass_3d},
        oit::OrderIndependentTransparencySettings,
    },
    ecs::system::SystemParam,
    image::ToExtents,
    math::FloatOrd,
    pbr::main_transmissive_pass_3d,
    prelude::*,
    render::{
        Render, RenderSystems,
        camera::ExtractedCamera,
        diagnostic::RecordDiagnostics,
        render_phase::{SortedRenderPhase, ViewSortedRenderPhases},
        render_resource::*,
        renderer::{RenderAdapterInfo, RenderContext, RenderDevice, RenderQueue, ViewQuery},
        texture::{CachedTexture, FallbackImageZero, TextureCache},
        view::{ExtractedView, ViewDepthStencilTexture, ViewTarget},
    },
};

use super::{
    backdrop::{self, COLOR_BINDING, DEPTH_BINDING},
    is_used,
    mirror_view::MirrorView,
    order::{Step, Steps},
};
use crate::view::frame::{self, ViewFrame};

/// Each copy of the picture ends a render pass. Less prominent levels are blended instead.
const MOST_COPIES: usize = 4;

/// What was taken out of the phase of the view that is being drawn.
#[derive(Resource, Default)]
struct Rest {
    phase: SortedRenderPhase<Transparent3d>,
    /// The items before which the picture is copied.
    copies: Vec<usize>,
    color: Option<CachedTexture>,
}

pub(super) fn plugin(render_app: &mut SubApp) {
    render_app
        .init_resource::<Rest>()
        .init_resource::<Rooms>()
        .add_systems(
            Render,
            begin_frame
                .run_if(is_used)
                .after(RenderSystems::PrepareAssets)
                .in_set(RenderSystems::PrepareViews)
                .ambiguous_with(RenderSystems::PrepareViews),
        )
        .add_systems(
            Core3d,
            (
                prepare
                    .after(main_opaque_pass_3d)
                    .after(main_transmissive_pass_3d)
                    .before(main_transparent_pass_3d),
                (draw, put_back).chain().after(main_transparent_pass_3d),
            )
                .distributive_run_if(|steps: Res<Steps>| !steps.0.is_empty())
                .in_set(Core3dSystems::MainPass),
        );
}

/// The textures that hold this frame's copies. Views are drawn in turn, so they share them.
#[derive(Resource, Default)]
struct Rooms(Vec<(TextureDescriptor<'static>, CachedTexture)>);

/// Every camera's depth may be copied, so that it is not made again whenever a sheet comes into view.
fn begin_frame(
    mut cameras: Query<&mut Camera3d>,
    mut rooms: ResMut<Rooms>,
    (device, adapter): (Res<RenderDevice>, Res<RenderAdapterInfo>),
) {
    rooms.0.clear();
    for mut camera in cameras
        .iter_mut()
        .filter(|_| backdrop::can_copy_depth(&device, &adapter))
    {
        camera.depth_texture_usages.0 |= TextureUsages::COPY_SRC.bits();
    }
}

#[derive(SystemParam)]
struct Resources<'w, 's> {
    device: Res<'w, RenderDevice>,
    queue: Res<'w, RenderQueue>,
    pipelines: Res<'w, PipelineCache>,
    textures: ResMut<'w, TextureCache>,
    rooms: ResMut<'w, Rooms>,
    clear: Res<'w, FallbackImageZero>,
    mirrors: Query<
        'w,
        's,
        (
            &'static MirrorView,
            &'static ExtractedView,
            &'static ViewTarget,
        ),
    >,
}

impl Resources<'_, '_> {
    /// `None` if the game has made the original so that it cannot be copied.
    fn room_for_copy(&mut self, original: &Texture) -> Option<CachedTexture> {
        let descriptor = TextureDescriptor {
            label: Some("texel_backdrop"),
            size: original.size(),
            mip_level_count: 1,
            sample_count: original.sample_count(),
            dimension: TextureDimension::D2,
            format: original.format(),
            usage: TextureUsages::COPY_DST
                | TextureUsages::TEXTURE_BINDING
                | TextureUsages::RENDER_ATTACHMENT,
            view_formats: &[],
        };
        let can_copy = original.usage().contains(TextureUsages::COPY_SRC);
        if can_copy && self.rooms.0.iter().all(|room| room.0 != descriptor) {
            let texture = self.textures.get(&self.device, descriptor.clone());
            self.rooms.0.push((descriptor.clone(), texture));
        }
        let room = self
            .rooms
            .0
            .iter()
            .find(|room| can_copy && room.0 == descriptor);
        room.map(|room| room.1.clone())
    }
}

fn copy(from: &Texture, to: &CachedTexture, part: Option<&Viewport>, context: &mut RenderContext) {
    let whole = UVec2::new(from.width(), from.height());
    let corner = part
        .map_or(UVec2::ZERO, |part| part.physical_position)
        .min(whole);
    let size = part
        .map_or(whole, |part| part.physical_size)
        .min(whole - corner);
    let [from, to] = [from, &to.texture].map(|texture| TexelCopyTextureInfo {
        origin: Origin3d {
            x: corner.x,
            y: corner.y,
            z: 0,
        },
        ..texture.as_image_copy()
    });
    context
        .command_encoder()
        .copy_texture_to_texture(from, to, size.to_extents());
}

/// Each of a step's items, with the layout of its frame.
fn layouts_in<'a>(
    step: &Step,
    phase: &'a SortedRenderPhase<Transparent3d>,
    pipelines: &'a PipelineCache,
) -> impl Iterator<Item = (&'a Transparent3d, &'a BindGroupLayoutDescriptor)> + use<'a> {
    phase.items[step.items.clone()].values().filter_map(|item| {
        let descriptor = backdrop::descriptor_of(item, pipelines)?;
        Some((item, frame::extended_layout(descriptor)?))
    })
}

fn has_binding(layout: &BindGroupLayoutDescriptor, binding: u32) -> bool {
    layout.entries.iter().any(|entry| entry.binding == binding)
}

/// Runs this late because only now are this frame's new pipelines in the cache.
fn prepare(
    camera: ViewQuery<(
        &ExtractedView,
        &ViewTarget,
        &ViewDepthStencilTexture,
        Option<&MainPassResolutionOverride>,
        Has<OrderIndependentTransparencySettings>,
    )>,
    mut frames: Query<&mut ViewFrame>,
    steps: Res<Steps>,
    mut phases: ResMut<ViewSortedRenderPhases<Transparent3d>>,
    mut rest: ResMut<Rest>,
    mut gpu: Resources,
    mut context: RenderContext,
) {
    let entity = camera.entity();
    let (view, target, depth, resolution, has_oit) = camera.into_inner();
    let (Some(steps), Some(phase), Ok(mut frame)) = (
        steps.0.get(&entity),
        phases.get_mut(&view.retained_view_entity),
        frames.get_mut(entity),
    ) else {
        return;
    };
    let reads = |step: &&Step, binding| {
        layouts_in(step, phase, &gpu.pipelines).any(|(_, layout)| has_binding(layout, binding))
    };
    let reads_depth = steps.iter().any(|step| reads(&step, DEPTH_BINDING));
    let with_copy = steps
        .iter()
        .filter(|step| !has_oit && reads(step, COLOR_BINDING));
    let mut with_copy: Vec<_> = with_copy.collect();
    with_copy.sort_by_key(|step| Reverse(FloatOrd(step.prominence)));
    let with_copy = with_copy.iter().take(MOST_COPIES);
    let mut copies: Vec<_> = with_copy.map(|step| step.items.start).collect();
    copies.sort();

    let depth_copy = reads_depth
        .then(|| gpu.room_for_copy(depth.texture()))
        .flatten();
    match &depth_copy {
        // Depth can only be copied whole.
        Some(depth_copy) => copy(depth.texture(), depth_copy, None, &mut context),
        None if reads_depth => return,
        None => {}
    }
    let color = copies
        .first()
        .and_then(|_| gpu.room_for_copy(target.main_texture()));

    let size = resolution.map_or(view.viewport.zw(), |resolution| resolution.0);
    let area = URect::from_corners(view.viewport.xy(), view.viewport.xy() + size).as_rect();
    let smooth = gpu.device.create_sampler(&SamplerDescriptor {
        mag_filter: FilterMode::Linear,
        min_filter: FilterMode::Linear,
        ..default()
    });
    for step in steps {
        let mut mirrors = gpu.mirrors.iter();
        let mirror = mirrors
            .find(|(mirror, ..)| (mirror.camera, Some(mirror.level)) == (entity, step.level));
        let color = color
            .as_ref()
            .filter(|_| copies.contains(&step.items.start));
        let numbers = backdrop::numbers(
            view,
            area,
            mirror.map(|mirror| (mirror.1, mirror.0.plane)),
            color.is_some(),
        );
        let textures = [
            depth_copy.as_ref().map(|depth| &depth.default_view),
            color.map(|color| &color.default_view),
            mirror.map(|(.., target)| target.main_texture_view()),
        ];
        let textures = textures.map(|view| view.unwrap_or(&gpu.clear.texture_view));
        let entries = backdrop::entries(textures, &smooth);
        let meshes = layouts_in(step, phase, &gpu.pipelines);
        let meshes = meshes.map(|(item, layout)| (item.entity.1, layout));
        frame.extend_for(
            meshes,
            (numbers, &entries),
            (&gpu.device, &gpu.queue),
            &gpu.pipelines,
        );
    }
    if let Some(&first) = copies.first().filter(|_| color.is_some()) {
        rest.phase.items = phase.items.split_off(first);
        rest.copies = copies.iter().map(|index| index - first).collect();
        rest.color = color;
    }
}

fn draw(
    world: &World,
    view: ViewQuery<(
        &ExtractedCamera,
        &ViewTarget,
        &ViewDepthStencilTexture,
        Option<&MainPassResolutionOverride>,
    )>,
    rest: Res<Rest>,
    mut context: RenderContext,
) {
    let entity = view.entity();
    let (camera, target, depth, resolution) = view.into_inner();
    let Some(color) = &rest.color else { return };
    let viewport = Viewport::from_viewport_and_override(camera.viewport.as_ref(), resolution);
    let ends = rest
        .copies
        .iter()
        .skip(1)
        .copied()
        .chain([rest.phase.items.len()]);
    for (&start, end) in rest.copies.iter().zip(ends) {
        copy(
            target.main_texture(),
            color,
            viewport.as_ref(),
            &mut context,
        );
        let recorder = context.diagnostic_recorder();
        let mut pass = context.begin_tracked_render_pass(RenderPassDescriptor {
            label: Some("texel_sheets"),
            color_attachments: &[Some(target.get_color_attachment())],
            depth_stencil_attachment: Some(depth.get_attachment(StoreOp::Store)),
            ..default()
        });
        let recorder = recorder.as_deref();
        let span = recorder.pass_span(&mut pass, "texel_sheets");
        if let Some(viewport) = &viewport {
            pass.set_camera_viewport(viewport);
        }
        if let Err(error) = rest
            .phase
            .render_range(&mut pass, world, entity, start..end)
        {
            error!("a blended mesh was not drawn: {error}");
        }
        span.end(&mut pass);
    }
    // WebGL2 keeps a pass's viewport until one without any has run.
    if cfg!(target_family = "wasm") && viewport.is_some() {
        context
            .command_encoder()
            .begin_render_pass(&RenderPassDescriptor {
                color_attachments: &[Some(target.get_color_attachment())],
                ..default()
            });
    }
}

fn put_back(
    view: ViewQuery<&ExtractedView>,
    mut phases: ResMut<ViewSortedRenderPhases<Transparent3d>>,
    mut rest: ResMut<Rest>,
) {
    let taken = std::mem::take(&mut *rest);
    if let Some(phase) = phases.get_mut(&view.into_inner().retained_view_entity) {
        phase.items.extend(taken.phase.items);
    }
}
