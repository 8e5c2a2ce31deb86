//! A bind group for each view, with the clock, Gouraud's lights and the shadow and debug settings.
//!
//! So nothing in a material's own bind group changes from frame to frame.
//!
//! Bevy's main pass uses four groups, of which the second holds the environment light. Where the
//! device has a fifth, the frame is that. Elsewhere it takes the second's place, and holds the
//! camera's environment map at the bindings where Bevy has it. A prepass has nothing in its
//! second group, so there the frame always takes that.

use bevy::{
    camera::visibility::RenderLayers,
    ecs::{
        query::ROQueryItem,
        system::{
            SystemParamItem,
            lifetimeless::{Read, SRes},
        },
    },
    light::{DirectionalLightShadowMap, ShadowFilteringMethod, Skybox},
    pbr::{
        ExtractedAtmosphere, ExtractedDirectionalLight, GlobalClusterableObjectMeta,
        MeshViewBindGroup, RenderViewLightProbes, ShadowSamplers,
    },
    prelude::*,
    render::{
        Extract, Render, RenderApp, RenderStartup, RenderSystems,
        camera::ExtractedCamera,
        render_asset::RenderAssets,
        render_phase::{
            CachedRenderPipelinePhaseItem, RenderCommand, RenderCommandResult, TrackedRenderPass,
        },
        render_resource::{
            BindGroup, BindGroupEntry, BindGroupLayoutDescriptor, BindGroupLayoutEntries,
            IntoBinding, PipelineCache, RenderPipelineDescriptor, Sampler, SamplerBindingType,
            ShaderStages, ShaderType, TextureSampleType, TextureView, UniformBuffer,
            binding_types::{sampler, texture_2d, texture_cube, uniform_buffer},
        },
        renderer::{RenderDevice, RenderQueue},
        sync_world::{MainEntity, MainEntityHashMap},
        texture::{FallbackImage, GpuImage},
        view::ExtractedView,
    },
};

use super::{
    lights::{
        self, LANES, LIST_LENGTH, LightPicker, ListedLight, LocalLights, MOST_OTHERS, MOST_PLAIN,
        PlainLight,
    },
    wesl::{add_module, with_constants},
};

/// The group that Bevy has for the environment light.
pub(crate) const SHARED_GROUP: usize = 1;
const OWN_GROUP: usize = 4;
// Above all of Bevy's bindings in the shared group.
const FRAME_BINDING: u32 = 16;
const SAMPLER_BINDING: u32 = 17;
const TINTS_BINDING: u32 = 18;
/// A pipeline may extend the frame's layout from here up; see [`ViewFrame::extend_for`].
pub(crate) const FIRST_FREE_BINDING: u32 = 19;

/// Mirrors `frame.wesl`.
#[derive(Clone, ShaderType)]
struct Frame {
    seconds: u32,
    fraction: f32,
    light_count: u32,
    plain_count: u32,
    shadow: Vec4,
    debug_area: Vec4,
    debug_mode: u32,
    divider: f32,
    shadowed_count: u32,
    other_count: u32,
    shadow_map_size: f32,
    wide_count: u32,
    delta: f32,
    skybox_brightness: f32,
    to_skybox: Vec4,
    extension: [Mat4; 4],
    others: [UVec4; MOST_OTHERS],
    plain: [PlainLight; MOST_PLAIN],
    lights: [ListedLight; LIST_LENGTH],
}

impl Default for Frame {
    fn default() -> Self {
        Self {
            seconds: 0,
            fraction: 0.0,
            light_count: 0,
            plain_count: 0,
            shadow: Vec4::ZERO,
            debug_area: Vec4::ZERO,
            debug_mode: 0,
            divider: f32::MAX,
            shadowed_count: 0,
            other_count: u32::MAX,
            shadow_map_size: 1.0,
            wide_count: 0,
            delta: 0.0,
            skybox_brightness: 0.0,
            to_skybox: Vec4::W,
            extension: default(),
            others: default(),
            plain: [default(); MOST_PLAIN],
            lights: [default(); LIST_LENGTH],
        }
    }
}

pub(crate) fn has_own_group(device: &RenderDevice) -> bool {
    device.limits().max_bind_groups as usize > OWN_GROUP
}

pub(crate) fn layout() -> BindGroupLayoutDescriptor {
    let entries = (
        (
            FRAME_BINDING,
            uniform_buffer::<Frame>(false).visibility(ShaderStages::VERTEX_FRAGMENT),
        ),
        (SAMPLER_BINDING, sampler(SamplerBindingType::Comparison)),
        (
            TINTS_BINDING,
            texture_2d(TextureSampleType::Uint).visibility(ShaderStages::VERTEX),
        ),
    );
    let entries = BindGroupLayoutEntries::with_indices(ShaderStages::FRAGMENT, entries);
    BindGroupLayoutDescriptor::new(LABEL, &entries)
}

const LABEL: &str = "texel_frame";
const WITH_ENVIRONMENT: &str = "texel_frame_and_environment";

fn layout_with_environment() -> BindGroupLayoutDescriptor {
    let map = texture_cube(TextureSampleType::Float { filterable: true });
    let entries = (map, map, sampler(SamplerBindingType::Filtering));
    let entries = BindGroupLayoutEntries::sequential(ShaderStages::FRAGMENT, entries);
    BindGroupLayoutDescriptor::new(
        WITH_ENVIRONMENT,
        &[&entries[..], &layout().entries].concat(),
    )
}

/// Gives a pipeline the frame's layout, and returns the index of that group.
pub(crate) fn add_to_pipeline(
    descriptor: &mut RenderPipelineDescriptor,
    in_own_group: bool,
) -> u32 {
    if in_own_group {
        descriptor.layout.push(layout());
        return OWN_GROUP as u32;
    }
    let has_environment = descriptor
        .vertex
        .shader_defs
        .contains(&"ENVIRONMENT_MAP".into());
    descriptor.layout[SHARED_GROUP] = match has_environment {
        true => layout_with_environment(),
        false => layout(),
    };
    // The rest of Bevy's group is gone.
    let gone = [
        "MULTIPLE_LIGHT_PROBES_IN_ARRAY",
        "IRRADIANCE_VOLUME",
        "CLUSTERED_DECALS_ARE_USABLE",
    ]
    .map(Into::into);
    let fragment = descriptor
        .fragment
        .iter_mut()
        .map(|stage| &mut stage.shader_defs);
    for defs in fragment.chain([&mut descriptor.vertex.shader_defs]) {
        defs.retain(|def| !gone.contains(def));
    }
    SHARED_GROUP as u32
}

/// The group in which a pipeline has the frame.
fn group_in(descriptor: &RenderPipelineDescriptor) -> Option<usize> {
    [SHARED_GROUP, OWN_GROUP].into_iter().find(|group| {
        let layout = descriptor.layout.get(*group);
        layout.is_some_and(|layout| layout.label.starts_with(LABEL))
    })
}

/// The layout of a pipeline's frame, if that has more than the frame's own bindings.
pub(crate) fn extended_layout(
    descriptor: &RenderPipelineDescriptor,
) -> Option<&BindGroupLayoutDescriptor> {
    let layout = &descriptor.layout[group_in(descriptor)?];
    (layout.entries.last()?.binding >= FIRST_FREE_BINDING).then_some(layout)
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
    with_environment: Option<BindGroup>,
    /// What those bind besides the buffer.
    resources: Vec<(u32, FrameResource)>,
    /// For the meshes whose pipelines have an [`extended_layout`].
    extended: MainEntityHashMap<BindGroup>,
}

enum FrameResource {
    Texture(TextureView),
    Sampler(Sampler),
}

impl ViewFrame {
    /// Binds what the layout names, out of the frame's resources, `buffer` and `more`.
    fn bind(
        &self,
        buffer: &UniformBuffer<Frame>,
        layout: &BindGroupLayoutDescriptor,
        more: &[BindGroupEntry],
        device: &RenderDevice,
        pipelines: &PipelineCache,
    ) -> Option<BindGroup> {
        let resources = self
            .resources
            .iter()
            .map(|(binding, resource)| match resource {
                FrameResource::Texture(view) => (*binding, view.into_binding()),
                FrameResource::Sampler(sampler) => (*binding, sampler.into_binding()),
            });
        let entries = resources
            .chain([(FRAME_BINDING, buffer.binding()?)])
            .map(|(binding, resource)| BindGroupEntry { binding, resource })
            .chain(more.iter().cloned())
            .filter(|entry| {
                layout
                    .entries
                    .iter()
                    .any(|named| named.binding == entry.binding)
            });
        let entries: Vec<_> = entries.collect();
        (entries.len() == layout.entries.len()).then(|| {
            device.create_bind_group(LABEL, &pipelines.get_bind_group_layout(layout), &entries)
        })
    }

    /// Has these meshes drawn with `more` in this frame. Each comes with its [`extended_layout`].
    /// WebGL2 has no uniform buffer to spare, so they get a copy of the frame's with `extension` in it.
    pub(crate) fn extend_for<'a>(
        &mut self,
        meshes: impl Iterator<Item = (MainEntity, &'a BindGroupLayoutDescriptor)>,
        (extension, more): ([Mat4; 4], &[BindGroupEntry]),
        (device, queue): (&RenderDevice, &RenderQueue),
        pipelines: &PipelineCache,
    ) {
        let mut buffer = UniformBuffer::from(Frame {
            extension,
            ..self.buffer.get().clone()
        });
        buffer.write_buffer(device, queue);
        let mut made = Vec::new();
        for (mesh, layout) in meshes {
            let known = made.iter().position(|(known, _)| *known == layout);
            let index = known.unwrap_or_else(|| {
                made.push((layout, self.bind(&buffer, layout, more, device, pipelines)));
                made.len() - 1
            });
            self.extended
                .extend(made[index].1.clone().map(|group| (mesh, group)));
        }
    }
}

#[derive(Resource, Default)]
pub(crate) struct SharedFrame {
    /// Set by whatever will draw with a frame's bind group; without it none is made.
    pub wanted: bool,
    /// Any camera's, for shadow views, which need the clock alone.
    bind_group: Option<BindGroup>,
    elapsed: std::time::Duration,
    /// The virtual seconds since the frame before.
    delta: f32,
    /// The table of tints.
    pub tints: Option<TextureView>,
}

/// [`ViewShadowFilter`] and [`ViewDebug`] must be in place before this set.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FrameSystems;

pub(crate) fn plugin(app: &mut App) {
    let constants = [
        ("MOST_PLAIN", MOST_PLAIN as u32),
        ("MOST_OTHERS", MOST_OTHERS as u32),
        ("LIST_LENGTH", LIST_LENGTH as u32),
        ("LANES", LANES),
        ("FRAME_BINDING", FRAME_BINDING),
        ("SAMPLER_BINDING", SAMPLER_BINDING),
        ("TINTS_BINDING", TINTS_BINDING),
    ];
    add_module(
        app,
        "bevy_texel::frame",
        with_constants(include_str!("frame.wesl"), &constants),
    );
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
    (shared.bind_group, shared.tints) = (None, None);
    frames.iter_mut().for_each(|mut frame| *frame = default());
}

fn extract_clock(time: Extract<Res<Time<Virtual>>>, mut shared: ResMut<SharedFrame>) {
    shared.delta = time.elapsed().saturating_sub(shared.elapsed).as_secs_f32();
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
            Option<&RenderViewLightProbes<EnvironmentMapLight>>,
            Has<ExtractedAtmosphere>,
        ),
        With<Camera3d>,
    >,
    skyboxes: Query<(Entity, &Skybox, &ExtractedCamera)>,
    suns: Query<(Entity, &ExtractedDirectionalLight, &RenderLayers)>,
    local_lights: Res<LocalLights>,
    clustered: Res<GlobalClusterableObjectMeta>,
    mut shared: ResMut<SharedFrame>,
    (shadow_samplers, shadow_maps): (Res<ShadowSamplers>, Res<DirectionalLightShadowMap>),
    pipelines: Res<PipelineCache>,
    (device, queue): (Res<RenderDevice>, Res<RenderQueue>),
    (images, fallback): (Res<RenderAssets<GpuImage>>, Res<FallbackImage>),
    mut commands: Commands,
) {
    let Some(tints) = shared.tints.clone() else {
        return;
    };

    for (entity, view, known, layers, (filter, method), debug, probes, has_atmosphere) in &mut views
    {
        let mut new = None;
        let state = known.map_or_else(|| new.insert(ViewFrame::default()), Mut::into_inner);
        let eye = view.world_from_view.translation();
        let lights = state.picker.pick(
            eye,
            has_atmosphere,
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
            shadow_map_size: shadow_maps
                .size
                .min(device.limits().max_texture_dimension_2d as usize)
                as f32,
            ..default()
        };
        frame.delta = shared.delta;
        // A camera without a skybox mirrors the first one's.
        let shown = skyboxes
            .iter()
            .filter(|(_, skybox, _)| skybox.image.is_some());
        if let Some((_, skybox, _)) =
            shown.min_by_key(|(owner, _, camera)| (*owner != entity, camera.order))
        {
            frame.skybox_brightness = skybox.brightness;
            frame.to_skybox = skybox.rotation.inverse().into();
        }
        if let Some((mut plain, others)) =
            local_lights.in_view(layers.unwrap_or_default(), &clustered)
        {
            frame.wide_count = lights::put_wide_first(&mut plain, eye);
            frame.plain[..plain.len()].copy_from_slice(&plain);
            frame.others[..others.len()].copy_from_slice(&others);
            (frame.plain_count, frame.other_count) = (plain.len() as u32, others.len() as u32);
        }
        frame.lights[..lights.len()].copy_from_slice(&lights);
        state.buffer.set(frame);
        state.buffer.write_buffer(&device, &queue);
        let sampler = split.map_or(
            &shadow_samplers.directional_light_comparison_sampler,
            |split| &split.2,
        );
        state.resources = vec![
            (SAMPLER_BINDING, FrameResource::Sampler(sampler.clone())),
            (TINTS_BINDING, FrameResource::Texture(tints.clone())),
        ];
        state.bind_group = state.bind(&state.buffer, &layout(), &[], &device, &pipelines);
        state.with_environment = probes
            .filter(|_| !has_own_group(&device))
            .and_then(|probes| {
                let ids = probes.binding_index_to_textures.first();
                let maps =
                    ids.and_then(|ids| images.get(ids.diffuse).zip(images.get(ids.specular)));
                let (diffuse, specular) = maps.unwrap_or((&fallback.cube, &fallback.cube));
                state.resources.extend((0..).zip([
                    FrameResource::Texture(diffuse.texture_view.clone()),
                    FrameResource::Texture(specular.texture_view.clone()),
                    FrameResource::Sampler(diffuse.sampler.clone()),
                ]));
                state.bind(
                    &state.buffer,
                    &layout_with_environment(),
                    &[],
                    &device,
                    &pipelines,
                )
            });
        state.extended.clear();
        shared.bind_group.clone_from(&state.bind_group);
        if let Some(new) = new {
            commands.entity(entity).insert(new);
        }
    }
}

/// Sets the groups that [`add_to_pipeline`] chose.
pub(crate) struct SetFrameBindGroup;

impl<P: CachedRenderPipelinePhaseItem> RenderCommand<P> for SetFrameBindGroup {
    type Param = (SRes<SharedFrame>, SRes<PipelineCache>);
    type ViewQuery = (Option<Read<ViewFrame>>, Option<Read<MeshViewBindGroup>>);
    type ItemQuery = ();

    fn render<'w>(
        item: &P,
        (view, bevys): ROQueryItem<'w, '_, Self::ViewQuery>,
        _: Option<()>,
        (shared, pipelines): SystemParamItem<'w, '_, Self::Param>,
        pass: &mut TrackedRenderPass<'w>,
    ) -> RenderCommandResult {
        let descriptor = pipelines.get_render_pipeline_descriptor(item.cached_pipeline());
        let group = group_in(descriptor);
        if let Some(bevys) = bevys.filter(|_| group != Some(SHARED_GROUP)) {
            pass.set_bind_group(SHARED_GROUP, &bevys.binding_array, &[]);
        }
        let Some(group) = group else {
            return RenderCommandResult::Success;
        };
        let frame = match view {
            Some(view) if extended_layout(descriptor).is_some() => {
                view.extended.get(&item.main_entity())
            }
            Some(view) if descriptor.layout[group].label == WITH_ENVIRONMENT => {
                view.with_environment.as_ref()
            }
            Some(view) => view.bind_group.as_ref(),
            None => shared.into_inner().bind_group.as_ref(),
        };
        let Some(frame) = frame else {
            return RenderCommandResult::Skip;
        };
        pass.set_bind_group(group, frame, &[]);
        RenderCommandResult::Success
    }
}
