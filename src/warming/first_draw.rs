//! A software renderer compiles most of a pipeline at its first draw. So there each warmed
//! pipeline draws one vertex, which makes no triangle, from and into blank resources.

use std::time::Duration;

use bevy::{
    pbr::MATERIAL_BIND_GROUP_INDEX,
    platform::{collections::HashMap, time::Instant},
    prelude::*,
    render::{
        render_resource::*,
        renderer::{RenderAdapterInfo, RenderDevice, RenderQueue},
    },
};

/// The largest uniform that every device allows, and so enough for Bevy's own bindings.
const BUFFER_SIZE: u64 = 16 << 10;

#[derive(Default)]
pub(super) struct FirstDraw {
    groups: HashMap<BindGroupLayoutDescriptor, Option<wgpu::BindGroup>>,
}

enum Blank {
    Buffer(wgpu::Buffer),
    Texture(wgpu::TextureView),
    Sampler(wgpu::Sampler),
}

fn buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&BufferDescriptor {
        label: None,
        size: size.max(BUFFER_SIZE),
        usage,
        mapped_at_creation: false,
    })
}

fn texture(
    device: &wgpu::Device,
    format: TextureFormat,
    dimension: TextureViewDimension,
    sample_count: u32,
    usage: TextureUsages,
) -> wgpu::TextureView {
    use TextureViewDimension::{Cube, CubeArray};
    let texture = device.create_texture(&TextureDescriptor {
        label: None,
        size: Extent3d {
            depth_or_array_layers: if matches!(dimension, Cube | CubeArray) {
                6
            } else {
                1
            },
            ..default()
        },
        mip_level_count: 1,
        sample_count,
        dimension: dimension.compatible_texture_dimension(),
        format,
        usage,
        view_formats: &[],
    });
    texture.create_view(&TextureViewDescriptor {
        dimension: Some(dimension),
        ..default()
    })
}

fn blank(device: &wgpu::Device, binding: BindingType) -> Option<Blank> {
    Some(match binding {
        BindingType::Buffer {
            ty,
            min_binding_size,
            ..
        } => {
            let usage = match ty {
                BufferBindingType::Uniform => BufferUsages::UNIFORM,
                BufferBindingType::Storage { .. } => BufferUsages::STORAGE,
            };
            Blank::Buffer(buffer(device, min_binding_size.map_or(0, u64::from), usage))
        }
        BindingType::Sampler(kind) => {
            Blank::Sampler(
                device.create_sampler(&SamplerDescriptor {
                    compare: (kind == SamplerBindingType::Comparison)
                        .then_some(CompareFunction::GreaterEqual),
                    ..default()
                }),
            )
        }
        BindingType::Texture {
            sample_type,
            view_dimension,
            multisampled,
        } => {
            let format = match sample_type {
                TextureSampleType::Float { .. } => TextureFormat::Rgba8Unorm,
                TextureSampleType::Depth => TextureFormat::Depth32Float,
                TextureSampleType::Sint => TextureFormat::Rgba8Sint,
                TextureSampleType::Uint => TextureFormat::Rgba8Uint,
            };
            let (samples, usage) = match multisampled {
                true => (4, TextureUsages::RENDER_ATTACHMENT),
                false => (1, TextureUsages::empty()),
            };
            let usage = usage | TextureUsages::TEXTURE_BINDING;
            Blank::Texture(texture(device, format, view_dimension, samples, usage))
        }
        _ => return None,
    })
}

fn blank_group(
    device: &wgpu::Device,
    layout: &BindGroupLayoutDescriptor,
    cache: &PipelineCache,
) -> Option<wgpu::BindGroup> {
    let entries = layout.entries.iter();
    let blanks: Vec<_> = entries
        .map(|entry| blank(device, entry.ty))
        .collect::<Option<_>>()?;
    let arrays: Vec<_> = (layout.entries.iter().zip(&blanks))
        .map(|(entry, blank)| {
            let count = entry.count.map_or(0, |count| count.get() as usize);
            match blank {
                Blank::Buffer(buffer) => (
                    vec![buffer.as_entire_buffer_binding(); count],
                    vec![],
                    vec![],
                ),
                Blank::Texture(view) => (vec![], vec![view; count], vec![]),
                Blank::Sampler(sampler) => (vec![], vec![], vec![sampler; count]),
            }
        })
        .collect();
    let entries = (layout.entries.iter().zip(&blanks).zip(&arrays)).map(
        |((entry, blank), (buffers, views, samplers))| BindGroupEntry {
            binding: entry.binding,
            resource: match (blank, entry.count) {
                (Blank::Buffer(buffer), None) => buffer.as_entire_binding(),
                (Blank::Texture(view), None) => BindingResource::TextureView(view),
                (Blank::Sampler(sampler), None) => BindingResource::Sampler(sampler),
                (Blank::Buffer(_), _) => BindingResource::BufferArray(buffers),
                (Blank::Texture(_), _) => BindingResource::TextureViewArray(views),
                (Blank::Sampler(_), _) => BindingResource::SamplerArray(samplers),
            },
        },
    );
    Some(device.create_bind_group(&BindGroupDescriptor {
        label: None,
        layout: &cache.get_bind_group_layout(layout),
        entries: &entries.collect::<Vec<_>>(),
    }))
}

/// A game's material may want more than blanks give, and a GPU error would end the game. Such a
/// pipeline compiles at its real draw.
fn can_do_with_blanks(descriptor: &RenderPipelineDescriptor) -> bool {
    let own = descriptor.layout.iter().skip(MATERIAL_BIND_GROUP_INDEX);
    let has_unknown_size = own.flat_map(|group| &group.entries).any(|entry| {
        matches!(
            entry.ty,
            BindingType::Buffer {
                min_binding_size: None,
                ..
            }
        )
    });
    let mut depth = descriptor.depth_stencil.iter();
    !has_unknown_size
        && descriptor.immediate_size == 0
        && !depth.any(|depth| depth.format.has_stencil_aspect())
}

impl FirstDraw {
    pub(super) fn is_needed(world: &World) -> bool {
        world.resource::<RenderAdapterInfo>().device_type == wgpu::DeviceType::Cpu
            && !cfg!(target_family = "wasm")
    }

    /// Returns how long it took.
    pub(super) fn draw(&mut self, world: &World, id: CachedRenderPipelineId) -> Duration {
        let device = world.resource::<RenderDevice>().wgpu_device();
        // The last frame is finished first, so that its time is not taken for this draw's.
        device.poll(PollType::wait_indefinitely()).ok();
        let begun = Instant::now();
        let commands = self.record(device, world.resource(), id);
        world.resource::<RenderQueue>().submit(commands);
        device.poll(PollType::wait_indefinitely()).ok();
        begun.elapsed()
    }

    fn record(
        &mut self,
        device: &wgpu::Device,
        cache: &PipelineCache,
        id: CachedRenderPipelineId,
    ) -> Option<wgpu::CommandBuffer> {
        let descriptor = cache.get_render_pipeline_descriptor(id);
        if !can_do_with_blanks(descriptor) {
            return None;
        }
        let attachment = |format| {
            let (flat, samples) = (TextureViewDimension::D2, descriptor.multisample.count);
            texture(
                device,
                format,
                flat,
                samples,
                TextureUsages::RENDER_ATTACHMENT,
            )
        };
        let targets = descriptor.fragment.iter().flat_map(|stage| &stage.targets);
        let colors: Vec<_> = targets
            .map(|target| Some(attachment(target.as_ref()?.format)))
            .collect();
        let colors = colors.iter().map(|view| {
            Some(RenderPassColorAttachment {
                view: view.as_ref()?,
                depth_slice: None,
                resolve_target: None,
                ops: default(),
            })
        });
        let depth = descriptor
            .depth_stencil
            .as_ref()
            .map(|depth| attachment(depth.format));

        let mut encoder = device.create_command_encoder(&default());
        let mut pass = encoder.begin_render_pass(&RenderPassDescriptor {
            label: Some("texel_first_draw"),
            color_attachments: &colors.collect::<Vec<_>>(),
            depth_stencil_attachment: depth.as_ref().map(|view| RenderPassDepthStencilAttachment {
                view,
                depth_ops: Some(default()),
                stencil_ops: None,
            }),
            ..default()
        });
        pass.set_pipeline(cache.get_render_pipeline(id)?);
        for (index, layout) in descriptor.layout.iter().enumerate() {
            let group = self.groups.entry(layout.clone());
            let group = group.or_insert_with(|| blank_group(device, layout, cache));
            let offsets = layout
                .entries
                .iter()
                .filter(|entry| entry.ty.has_dynamic_offset());
            pass.set_bind_group(index as u32, group.as_ref()?, &vec![0; offsets.count()]);
        }
        let vertices = buffer(device, 0, BufferUsages::VERTEX);
        for slot in 0..descriptor.vertex.buffers.len() {
            pass.set_vertex_buffer(slot as u32, vertices.slice(..));
        }
        pass.draw(0..1, 0..1);
        drop(pass);
        Some(encoder.finish())
    }
}
