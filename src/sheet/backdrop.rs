//! What a sheet's shader can read of the scene: the depth and colour behind it, and its mirror.
//! These join the frame's bind group, since a device may have no group to spare.

use bevy::{
    core_pipeline::core_3d::Transparent3d,
    material::descriptor::PipelineDescriptor,
    math::{DMat4, DVec3},
    prelude::*,
    render::{
        render_resource::{
            BindGroupEntries, BindGroupLayoutEntry, PipelineCache, RenderPipelineDescriptor,
            Sampler, SamplerBindingType, ShaderStages, TextureSampleType, TextureView,
            binding_types::{sampler, texture_2d, texture_2d_multisampled},
        },
        renderer::{RenderAdapterInfo, RenderDevice},
        view::ExtractedView,
    },
};

use super::Plane;
use crate::view::{
    frame::FIRST_FREE_BINDING,
    wesl::{add_module, with_constants},
};

const SAMPLER_BINDING: u32 = FIRST_FREE_BINDING;
pub(super) const DEPTH_BINDING: u32 = FIRST_FREE_BINDING + 1;
pub(super) const COLOR_BINDING: u32 = FIRST_FREE_BINDING + 2;
const MIRROR_BINDING: u32 = FIRST_FREE_BINDING + 3;

pub(super) fn plugin(app: &mut App) {
    let constants = [
        ("SAMPLER_BINDING", SAMPLER_BINDING),
        ("DEPTH_BINDING", DEPTH_BINDING),
        ("COLOR_BINDING", COLOR_BINDING),
        ("MIRROR_BINDING", MIRROR_BINDING),
    ];
    let source = with_constants(include_str!("backdrop.wesl"), &constants);
    add_module(app, "bevy_texel::backdrop", source);
}

/// OpenGL cannot copy depth. On WebGL2, asking for that with MSAA ends the game.
pub(crate) fn can_copy_depth(device: &RenderDevice, adapter: &RenderAdapterInfo) -> bool {
    adapter.backend != wgpu::Backend::Gl && device.limits().max_compute_workgroups_per_dimension > 0
}

/// The parts that one pipeline reads.
#[derive(Clone, Copy)]
pub(crate) struct Parts {
    pub depth: bool,
    pub color: bool,
    pub mirror: bool,
}

impl Parts {
    pub(crate) fn layout_entries(self, is_multisampled: bool) -> Vec<BindGroupLayoutEntry> {
        let [exact, filtered] =
            [false, true].map(|filterable| TextureSampleType::Float { filterable });
        let depth = match is_multisampled {
            true => texture_2d_multisampled(exact),
            false => texture_2d(exact),
        };
        let entries = [
            // Every sheet has this one, by which its pipeline is known.
            (
                true,
                SAMPLER_BINDING,
                sampler(SamplerBindingType::Filtering),
            ),
            (self.depth, DEPTH_BINDING, depth),
            (self.color, COLOR_BINDING, texture_2d(exact)),
            (self.mirror, MIRROR_BINDING, texture_2d(filtered)),
        ];
        let read = entries.into_iter().filter(|(is_read, ..)| *is_read);
        read.map(|(_, binding, entry)| entry.build(binding, ShaderStages::FRAGMENT))
            .collect()
    }
}

/// `None` for a pipeline that was queued in this frame, until Bevy starts to render.
pub(super) fn descriptor_of<'a>(
    item: &Transparent3d,
    pipelines: &'a PipelineCache,
) -> Option<&'a RenderPipelineDescriptor> {
    match &pipelines.pipelines().nth(item.pipeline.id())?.descriptor {
        PipelineDescriptor::RenderPipelineDescriptor(descriptor) => Some(descriptor),
        _ => None,
    }
}

/// From an offset from `eye` to a view's depth, and to where it is in `area` of its picture.
fn picture_from_offset(view: &ExtractedView, eye: DVec3, area: Rect) -> DMat4 {
    let clip_from_world = view.clip_from_world.map_or_else(
        || view.clip_from_view.as_dmat4() * view.world_from_view.to_matrix().as_dmat4().inverse(),
        |own| own.as_dmat4(),
    );
    let scale = (area.half_size() * Vec2::new(1.0, -1.0)).extend(1.0);
    DMat4::from_translation(area.center().extend(0.0).as_dvec3())
        * DMat4::from_scale(scale.as_dvec3())
        * clip_from_world
        * DMat4::from_translation(eye)
}

/// The numbers that `backdrop.wesl` finds in the frame's extension. `area` is where the view draws,
/// in pixels.
pub(super) fn numbers(
    view: &ExtractedView,
    area: Rect,
    mirror: Option<(&ExtractedView, Plane)>,
    has_color: bool,
) -> [Mat4; 4] {
    let eye = view.world_from_view.translation();
    let pixel_from_offset = picture_from_offset(view, eye.as_dvec3(), area);
    let whole = Rect::new(0.0, 0.0, 1.0, 1.0);
    let mirror_from_offset = picture_from_offset(
        mirror.map_or(view, |mirror| mirror.0),
        eye.as_dvec3(),
        whole,
    );
    let mirror_plane = mirror.map_or(Vec4::ZERO, |(_, plane)| {
        plane.normal.extend(plane.height_of(eye))
    });
    let bounds = Vec4::from((area.min + 0.5, area.max - 0.5));
    [
        pixel_from_offset.as_mat4(),
        pixel_from_offset.inverse().as_mat4(),
        mirror_from_offset.as_mat4(),
        Mat4::from_cols(
            mirror_plane,
            bounds,
            bounds * f32::from(has_color),
            Vec4::ZERO,
        ),
    ]
}

/// All that a step may bind. Each pipeline takes those that its layout names.
pub(super) fn entries<'a>(
    [depth, color, mirror]: [&'a TextureView; 3],
    smooth: &'a Sampler,
) -> BindGroupEntries<'a, 4> {
    BindGroupEntries::with_indices((
        (SAMPLER_BINDING, smooth),
        (DEPTH_BINDING, depth),
        (COLOR_BINDING, color),
        (MIRROR_BINDING, mirror),
    ))
}
