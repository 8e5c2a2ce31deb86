//! A bind group for each view, with the clock, Gouraud's lights and the shadow and debug settings.
//!
//! It takes the place of Bevy's group 1, which holds light probes that these materials do not
//! read. So nothing in a material's own bind group changes from frame to frame.

use bevy::{
    camera::visibility::RenderLayers,
    core_pipeline::{
        core_3d::{AlphaMask3d, Opaque3d, Transparent3d},
        prepass::{AlphaMask3dPrepass, Opaque3dPrepass},
    },
    ecs::{
        query::ROQueryItem,
        system::{
            SystemParam, SystemParamItem,
            lifetimeless::{Read, SRes},
        },
    },
    light::ShadowFilteringMethod,
    material::{MaterialProperties, labels::DrawFunctionLabel},
    pbr::{
        DrawMesh, ExtractedDirectionalLight, GlobalClusterableObjectMeta,
        MainPassAlphaMaskDrawFunction, MainPassOpaqueDrawFunction, MainPassTransparentDrawFunction,
        PrepassAlphaMaskDrawFunction, PrepassOpaqueDrawFunction, SetMaterialBindGroup,
        SetMeshBindGroup, SetMeshViewBindGroup, SetPrepassViewBindGroup, Shadow, ShadowSamplers,
        ShadowsDrawFunction,
    },
    prelude::*,
    render::{
        Extract, Render, RenderApp, RenderStartup, RenderSystems,
        render_phase::{
            AddRenderCommand, DrawFunctions, PhaseItem, RenderCommand, RenderCommandResult,
            SetItemPipeline, TrackedRenderPass,
        },
        render_resource::{
            BindGroup, BindGroupEntries, BindGroupLayoutDescriptor, BindGroupLayoutEntries,
            PipelineCache, Sampler, SamplerBindingType, ShaderStages, ShaderType, UniformBuffer,
            binding_types::{sampler, uniform_buffer},
        },
        renderer::{RenderDevice, RenderQueue},
        view::ExtractedView,
    },
};

use super::lights::{self, LIST_LENGTH, LightPicker, ListedLight, LocalLights};

pub(crate) const GROUP: usize = 1;
/// Up to this many point and spot lights without shadows are tried at every pixel, without Bevy's clusters.
const FEW: usize = 8;

/// Mirrors `frame.wgsl`.
#[derive(Clone, ShaderType)]
struct Frame {
    seconds: u32,
    fraction: f32,
    light_count: u32,
    few_count: u32,
    shadow: Vec4,
    debug_area: Vec4,
    debug_mode: u32,
    divider: f32,
    shadowed_count: u32,
    few: [ListedLight; FEW],
    lights: [ListedLight; LIST_LENGTH],
}

impl Default for Frame {
    fn default() -> Self {
        Self {
            seconds: 0,
            fraction: 0.0,
            light_count: 0,
            few_count: u32::MAX,
            shadow: Vec4::ZERO,
            debug_area: Vec4::ZERO,
            debug_mode: 0,
            divider: f32::MAX,
            shadowed_count: 0,
            few: default(),
            lights: [default(); LIST_LENGTH],
        }
    }
}

pub(crate) fn layout() -> BindGroupLayoutDescriptor {
    let entries = (
        uniform_buffer::<Frame>(false).visibility(ShaderStages::VERTEX_FRAGMENT),
        sampler(SamplerBindingType::Comparison),
    );
    let entries = BindGroupLayoutEntries::sequential(ShaderStages::FRAGMENT, entries);
    BindGroupLayoutDescriptor::new("texel_frame", &entries)
}

/// On a render-world camera: its shadow filter's width in taps, and its softness.
#[derive(Component, Clone, Copy)]
pub(crate) struct ViewShadowFilter(pub Vec2);

/// On a render-world camera: the part of its debug view that materials draw.
#[derive(Component, Clone)]
pub(crate) struct ViewDebug {
    /// In the target's pixels.
    pub area: Rect,
    /// 1 for mip levels, 2 for normals, or 0.
    pub mode: u32,
    /// The divider's x in pixels, and the filter and the sampler right of it.
    pub split: Option<(f32, Vec2, Sampler)>,
}

#[derive(Component, Default)]
pub(crate) struct ViewFrame {
    buffer: UniformBuffer<Frame>,
    picker: LightPicker,
    pub bind_group: Option<BindGroup>,
}

#[derive(Resource, Default)]
pub(crate) struct SharedFrame {
    /// Set by whatever will draw with a frame's bind group; without it none is made.
    pub wanted: bool,
    /// Any camera's, for shadow views, which need the clock alone.
    bind_group: Option<BindGroup>,
    elapsed: std::time::Duration,
}

/// [`ViewShadowFilter`] and [`ViewDebug`] must be in place before this set.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FrameSystems;

pub(super) fn plugin(app: &mut App) {
    app.sub_app_mut(RenderApp)
        .init_resource::<SharedFrame>()
        .init_resource::<LocalLights>()
        .add_systems(RenderStartup, forget_device)
        .add_systems(ExtractSchedule, (extract_clock, lights::extract))
        .add_systems(
            Render,
            prepare_frames
                .run_if(|shared: Res<SharedFrame>| shared.wanted)
                .in_set(RenderSystems::PrepareBindGroups)
                .in_set(FrameSystems),
        );
}

fn forget_device(mut shared: ResMut<SharedFrame>, mut frames: Query<&mut ViewFrame>) {
    shared.bind_group = None;
    frames.iter_mut().for_each(|mut frame| *frame = default());
}

fn extract_clock(time: Extract<Res<Time<Virtual>>>, mut shared: ResMut<SharedFrame>) {
    (shared.elapsed, shared.wanted) = (time.elapsed(), false);
}

fn prepare_frames(
    mut views: Query<
        (
            Entity,
            &ExtractedView,
            Option<&mut ViewFrame>,
            Option<&RenderLayers>,
            (Option<&ViewShadowFilter>, Option<&ShadowFilteringMethod>),
            Option<&ViewDebug>,
        ),
        With<Camera3d>,
    >,
    suns: Query<(Entity, &ExtractedDirectionalLight, &RenderLayers)>,
    local_lights: Res<LocalLights>,
    clustered: Res<GlobalClusterableObjectMeta>,
    mut shared: ResMut<SharedFrame>,
    shadow_samplers: Res<ShadowSamplers>,
    pipelines: Res<PipelineCache>,
    (device, queue): (Res<RenderDevice>, Res<RenderQueue>),
    mut commands: Commands,
) {
    let layout = pipelines.get_bind_group_layout(&layout());

    for (entity, view, known, layers, (filter, method), debug) in &mut views {
        let mut new = None;
        let state = known.map_or_else(|| new.insert(ViewFrame::default()), Mut::into_inner);
        let eye = view.world_from_view.translation();
        let lights = state.picker.pick(
            eye,
            layers.unwrap_or_default(),
            suns.iter(),
            &local_lights,
            &clustered,
        );
        let one_tap = method == Some(&ShadowFilteringMethod::Hardware2x2);
        let filter = filter.map_or(Vec2::new(if one_tap { 1.0 } else { 3.0 }, 1.0), |filter| {
            filter.0
        });
        let split = debug.and_then(|debug| debug.split.as_ref());
        let mut frame = Frame {
            seconds: shared.elapsed.as_secs() as u32,
            fraction: shared.elapsed.subsec_nanos() as f32 * 1e-9,
            light_count: lights.len() as u32,
            shadowed_count: lights.iter().filter(|light| light.is_shadowed()).count() as u32,
            shadow: (filter, split.map_or(filter, |split| split.1)).into(),
            debug_area: debug.map_or(Vec4::ZERO, |debug| (debug.area.min, debug.area.max).into()),
            debug_mode: debug.map_or(0, |debug| debug.mode),
            divider: split.map_or(f32::MAX, |split| split.0),
            ..default()
        };
        if let Some(few) = local_lights.in_view(layers.unwrap_or_default(), &clustered, FEW) {
            frame.few[..few.len()].copy_from_slice(&few);
            frame.few_count = few.len() as u32;
        }
        frame.lights[..lights.len()].copy_from_slice(&lights);
        state.buffer.set(frame);
        state.buffer.write_buffer(&device, &queue);
        let sampler = split.map_or(
            &shadow_samplers.directional_light_comparison_sampler,
            |split| &split.2,
        );
        let entries = BindGroupEntries::sequential((&state.buffer, sampler));
        state.bind_group = Some(device.create_bind_group("texel_frame", &layout, &entries));
        shared.bind_group.clone_from(&state.bind_group);
        if let Some(new) = new {
            commands.entity(entity).insert(new);
        }
    }
}

struct SetFrameBindGroup;

impl<P: PhaseItem> RenderCommand<P> for SetFrameBindGroup {
    type Param = SRes<SharedFrame>;
    type ViewQuery = Option<Read<ViewFrame>>;
    type ItemQuery = ();

    fn render<'w>(
        _: &P,
        view: ROQueryItem<'w, '_, Self::ViewQuery>,
        _: Option<()>,
        shared: SystemParamItem<'w, '_, Self::Param>,
        pass: &mut TrackedRenderPass<'w>,
    ) -> RenderCommandResult {
        let Some(bind_group) =
            view.map_or(&shared.into_inner().bind_group, |view| &view.bind_group)
        else {
            return RenderCommandResult::Skip;
        };
        pass.set_bind_group(GROUP, bind_group, &[]);
        RenderCommandResult::Success
    }
}

type DrawAfter<View> = (
    SetItemPipeline,
    View,
    SetFrameBindGroup,
    SetMeshBindGroup<2>,
    SetMaterialBindGroup<3>,
    DrawMesh,
);
type DrawMain = DrawAfter<SetMeshViewBindGroup<0>>;
type DrawPrepass = DrawAfter<SetPrepassViewBindGroup<0>>;

pub(super) fn add_draw_commands(app: &mut App) {
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        render_app
            .add_render_command::<Opaque3d, DrawMain>()
            .add_render_command::<AlphaMask3d, DrawMain>()
            .add_render_command::<Transparent3d, DrawMain>()
            .add_render_command::<Opaque3dPrepass, DrawPrepass>()
            .add_render_command::<AlphaMask3dPrepass, DrawPrepass>()
            .add_render_command::<Shadow, DrawPrepass>();
    }
}

/// The draw functions that set the frame's bind group.
#[derive(SystemParam)]
pub(super) struct DrawWithFrame<'w> {
    opaque: Res<'w, DrawFunctions<Opaque3d>>,
    mask: Res<'w, DrawFunctions<AlphaMask3d>>,
    transparent: Res<'w, DrawFunctions<Transparent3d>>,
    opaque_prepass: Res<'w, DrawFunctions<Opaque3dPrepass>>,
    mask_prepass: Res<'w, DrawFunctions<AlphaMask3dPrepass>>,
    shadow: Res<'w, DrawFunctions<Shadow>>,
}

impl DrawWithFrame<'_> {
    /// Depth-only draws stay Bevy's: they bind neither the material nor the frame.
    pub(super) fn replace_functions(&self, properties: &mut MaterialProperties) {
        let ours = [
            (
                MainPassOpaqueDrawFunction.intern(),
                self.opaque.read().id::<DrawMain>(),
            ),
            (
                MainPassAlphaMaskDrawFunction.intern(),
                self.mask.read().id::<DrawMain>(),
            ),
            (
                MainPassTransparentDrawFunction.intern(),
                self.transparent.read().id::<DrawMain>(),
            ),
            (
                PrepassOpaqueDrawFunction.intern(),
                self.opaque_prepass.read().id::<DrawPrepass>(),
            ),
            (
                PrepassAlphaMaskDrawFunction.intern(),
                self.mask_prepass.read().id::<DrawPrepass>(),
            ),
            (
                ShadowsDrawFunction.intern(),
                self.shadow.read().id::<DrawPrepass>(),
            ),
        ];
        for (label, function) in &mut properties.draw_functions {
            if let Some((_, replacement)) = ours.iter().find(|(name, _)| name == label) {
                *function = *replacement;
            }
        }
    }
}
