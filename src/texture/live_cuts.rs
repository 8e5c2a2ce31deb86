//! Cuts a stack of squares that only the GPU has, such as a render target, into a cube or an array.
//!
//! The copy is drawn before each 3D camera, so it shows what the cameras before that have drawn.

use std::sync::Mutex;

use bevy::{
    asset::{load_internal_asset, uuid_handle},
    core_pipeline::{Core3d, Core3dSystems},
    platform::collections::HashMap,
    prelude::*,
    render::{
        Render, RenderApp, RenderStartup, RenderSystems,
        render_asset::RenderAssets,
        render_resource::{binding_types::texture_2d, *},
        renderer::{RenderContext, RenderDevice},
        texture::GpuImage,
    },
};

const SHADER: Handle<Shader> = uuid_handle!("6f0a9c1e-3b57-4d28-9e61-7c2b8d4a5f13");

pub(super) fn plugin(app: &mut App) {
    if app.get_sub_app(RenderApp).is_none() {
        return;
    }
    load_internal_asset!(app, SHADER, "live_cuts.wgsl", Shader::from_wgsl);
    let has_any = |cuts: Res<LiveCuts>| !cuts.lock().is_empty();
    app.sub_app_mut(RenderApp)
        .init_resource::<LiveCuts>()
        .add_systems(RenderStartup, |mut cuts: ResMut<LiveCuts>| {
            *cuts = default()
        })
        .add_systems(
            Render,
            prepare
                .run_if(has_any)
                .in_set(RenderSystems::PrepareResources),
        )
        .add_systems(Core3d, draw.run_if(has_any).before(Core3dSystems::Prepass));
}

struct Cut {
    source: TextureId,
    texture: Texture,
    view: TextureView,
}

/// The copies that materials have asked for, by the image that each is made from.
#[doc(hidden)]
#[derive(Resource, Default)]
pub struct LiveCuts {
    // Materials ask while they are prepared, when they can only read resources.
    cuts: Mutex<HashMap<(AssetId<Image>, TextureViewDimension), Cut>>,
    pipelines: HashMap<TextureFormat, CachedRenderPipelineId>,
}

impl LiveCuts {
    fn lock(
        &self,
    ) -> std::sync::MutexGuard<'_, HashMap<(AssetId<Image>, TextureViewDimension), Cut>> {
        crate::locking::lock(&self.cuts)
    }

    pub(crate) fn view(
        &self,
        id: AssetId<Image>,
        stack: &GpuImage,
        dimension: TextureViewDimension,
        device: &RenderDevice,
    ) -> TextureView {
        let mut cuts = self.lock();
        if let Some(cut) = cuts
            .get(&(id, dimension))
            .filter(|cut| cut.source == stack.texture.id())
        {
            return cut.view.clone();
        }
        let (side, own_format) = (stack.texture.width(), stack.texture.format());
        let texture = device.create_texture(&TextureDescriptor {
            label: Some("texel_live_cut"),
            size: Extent3d {
                width: side,
                height: side,
                depth_or_array_layers: stack.texture.height() / side,
            },
            mip_level_count: 1,
            sample_count: 1,
            dimension: TextureDimension::D2,
            format: match own_format {
                TextureFormat::Rgba8Unorm if stack.texture_view_descriptor.is_none() => own_format,
                _ if own_format.is_srgb() => TextureFormat::Rgba8UnormSrgb,
                _ => TextureFormat::Rgba16Float,
            },
            usage: TextureUsages::TEXTURE_BINDING | TextureUsages::RENDER_ATTACHMENT,
            view_formats: &[],
        });
        let view = texture.create_view(&TextureViewDescriptor {
            dimension: Some(dimension),
            ..default()
        });
        cuts.insert(
            (id, dimension),
            Cut {
                source: stack.texture.id(),
                texture,
                view: view.clone(),
            },
        );
        view
    }
}

fn layout() -> BindGroupLayoutDescriptor {
    let stack = texture_2d(TextureSampleType::Float { filterable: false });
    BindGroupLayoutDescriptor::new(
        "texel_live_cut",
        &BindGroupLayoutEntries::single(ShaderStages::FRAGMENT, stack),
    )
}

fn prepare(
    mut live: ResMut<LiveCuts>,
    images: Res<RenderAssets<GpuImage>>,
    cache: Res<PipelineCache>,
) {
    live.lock().retain(|(id, _), cut| {
        images
            .get(*id)
            .is_some_and(|stack| stack.texture.id() == cut.source)
    });
    let formats: Vec<_> = live
        .lock()
        .values()
        .map(|cut| cut.texture.format())
        .collect();
    for format in formats {
        live.pipelines.entry(format).or_insert_with(|| {
            cache.queue_render_pipeline(RenderPipelineDescriptor {
                label: Some("texel_live_cut".into()),
                layout: vec![layout()],
                vertex: VertexState {
                    shader: SHADER,
                    ..default()
                },
                fragment: Some(FragmentState {
                    shader: SHADER,
                    targets: vec![Some(format.into())],
                    ..default()
                }),
                ..default()
            })
        });
    }
}

fn draw(
    live: Res<LiveCuts>,
    images: Res<RenderAssets<GpuImage>>,
    cache: Res<PipelineCache>,
    mut context: RenderContext,
) {
    for ((id, _), cut) in live.lock().iter() {
        let pipeline = live.pipelines.get(&cut.texture.format());
        let (Some(stack), Some(pipeline)) = (
            images.get(*id),
            pipeline.and_then(|id| cache.get_render_pipeline(*id)),
        ) else {
            continue;
        };
        let entries = BindGroupEntries::single(&stack.texture_view);
        let group = context.render_device().create_bind_group(
            "texel_live_cut",
            &cache.get_bind_group_layout(&layout()),
            &entries,
        );
        for square in 0..cut.texture.depth_or_array_layers() {
            let layer = cut.texture.create_view(&TextureViewDescriptor {
                dimension: Some(TextureViewDimension::D2),
                base_array_layer: square,
                array_layer_count: Some(1),
                ..default()
            });
            let mut pass = context
                .command_encoder()
                .begin_render_pass(&RenderPassDescriptor {
                    label: Some("texel_live_cut"),
                    color_attachments: &[Some(RenderPassColorAttachment {
                        view: &layer,
                        depth_slice: None,
                        resolve_target: None,
                        ops: default(),
                    })],
                    ..default()
                });
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, &group, &[]);
            pass.draw(3 * square..3 * square + 3, 0..1);
        }
    }
}
