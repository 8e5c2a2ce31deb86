//! An app that renders to an image, one frame at a time.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use bevy::{
    app::PluginGroupBuilder,
    asset::UntypedAssetId,
    camera::RenderTarget,
    diagnostic::FrameCount,
    image::ToExtents,
    prelude::*,
    render::{
        Render, RenderApp, RenderPlugin,
        error_handler::{RenderErrorHandler, RenderErrorPolicy},
        render_asset::RenderAssets,
        render_resource::*,
        renderer::{RenderDevice, RenderQueue},
        texture::GpuImage,
    },
    window::ExitCondition,
    winit::WinitPlugin,
};

use super::rendered::Rendered;
use crate::{
    blinn_phong::BlinnPhongMaterial,
    quality::ActiveQualityTiers,
    terrain::TerrainMaterial,
    texture::ActiveTextureRules,
    warming::{Readiness, ReadinessPlugin, WarmingSystems},
    water::WaterMaterial,
};

/// How long loading and compiling may take before something counts as stuck.
const PATIENCE: Duration = Duration::from_secs(300);
/// Gives the app's own systems time to answer a change, and dropped assets time to go.
const LEAST_FRAMES: usize = 3;

/// Four bytes a pixel, from the top left.
#[derive(Clone, PartialEq)]
pub struct Picture {
    /// In pixels.
    pub size: UVec2,
    /// Row by row.
    pub pixels: Vec<[u8; 4]>,
}

impl Picture {
    /// The pixel in column `x` of row `y`.
    pub fn at(&self, x: u32, y: u32) -> [u8; 4] {
        self.pixels[(y * self.size.x + x) as usize]
    }

    /// Saves it without alpha, in the format that the extension names.
    pub fn save(&self, path: &Path) -> Result<(), String> {
        let bytes = self.pixels.as_flattened().to_vec();
        let image = Image::new(
            self.size.to_extents(),
            TextureDimension::D2,
            bytes,
            TextureFormat::Rgba8UnormSrgb,
            default(),
        );
        let image = image
            .try_into_dynamic()
            .map_err(|error| error.to_string())?;
        image
            .to_rgb8()
            .save(path)
            .map_err(|error| format!("{}: error: {error}", path.display()))
    }
}

#[derive(Resource)]
struct GpuError(String);

/// A finished app, and the image that its cameras render to in place of a window.
#[derive(Deref, DerefMut)]
pub struct Headless {
    #[deref]
    app: App,
    /// The image.
    pub target: Handle<Image>,
    rendered: Rendered,
    /// For an app without the plugins.
    is_watching: Option<Arc<AtomicBool>>,
}

impl Headless {
    /// Bevy's default plugins without a window or a render thread.
    pub fn plugins() -> PluginGroupBuilder {
        let plugins = DefaultPlugins
            .set(WindowPlugin {
                primary_window: None,
                exit_condition: ExitCondition::DontExit,
                ..default()
            })
            .set(RenderPlugin {
                synchronous_pipeline_compilation: true,
                ..default()
            })
            .disable::<WinitPlugin>();
        #[cfg(not(target_family = "wasm"))]
        let plugins =
            plugins.disable::<bevy::render::pipelined_rendering::PipelinedRenderingPlugin>();
        plugins
    }

    /// Finishes `app`, with its virtual clock stopped at 0.
    pub fn new(mut app: App, size: UVec2) -> Result<Self, String> {
        app.insert_resource(RenderErrorHandler(|error, world, _| {
            world.insert_resource(GpuError(format!(
                "GPU error: {:?} {}",
                error.ty, error.description
            )));
            RenderErrorPolicy::StopRendering
        }));
        let is_watching =
            (!app.is_plugin_added::<ReadinessPlugin>()).then(|| lend_readiness(&mut app));
        app.finish();
        let world = app.world_mut();
        let device = world
            .get_resource::<RenderDevice>()
            .ok_or("there is no GPU adapter")?;
        let most = device.limits().max_texture_dimension_2d;
        if size.max_element() > most {
            return Err(format!("this device renders at most {most} pixels a side"));
        }
        world.resource_mut::<Time<Virtual>>().pause();
        let mut image =
            Image::new_target_texture(size.x, size.y, TextureFormat::Rgba8UnormSrgb, None);
        image.texture_descriptor.usage |= TextureUsages::COPY_SRC;
        let target = world.resource_mut::<Assets<Image>>().add(image);
        let image = target.clone();
        world.add_observer(
            move |added: On<Add<Camera>>, mut targets: Query<&mut RenderTarget>| {
                if let Ok(mut target) = targets.get_mut(added.entity)
                    && matches!(*target, RenderTarget::Window(_))
                {
                    *target = image.clone().into();
                }
            },
        );
        let rendered = Rendered::follow(&mut app, target.id());
        app.cleanup();
        Ok(Self {
            app,
            target,
            rendered,
            is_watching,
        })
    }

    /// Moves the virtual clock forward to `seconds`.
    pub fn set_time(&mut self, seconds: f64) {
        let mut time = self.world_mut().resource_mut::<Time<Virtual>>();
        time.advance_to(Duration::from_secs_f64(seconds));
    }

    /// The render world, which pipelined rendering takes away.
    pub fn render_world(&self) -> &World {
        self.app.sub_app(RenderApp).world()
    }

    /// Runs one frame and waits for the GPU. Fails on a GPU error or a shader that does not compile.
    pub fn frame(&mut self) -> Result<(), String> {
        self.app.update();
        let device = self.world().resource::<RenderDevice>();
        device
            .poll(PollType::wait_indefinitely())
            .map_err(|error| error.to_string())?;
        if let Some(GpuError(message)) = self.world().get_resource() {
            return Err(message.clone());
        }
        let failure = self.rendered.last().shader_error.clone();
        if failure.is_some() {
            // The cache logs the details when it next looks at the pipeline.
            self.app.update();
        }
        failure.map_or(Ok(()), Err)
    }

    /// Runs frames until everything is loaded, built and compiled.
    pub fn settle(&mut self) -> Result<(), String> {
        let start = Instant::now();
        self.watch(true);
        (0..LEAST_FRAMES).try_for_each(|_| self.frame())?;
        while !self.world().resource::<Readiness>().is_ready() {
            if start.elapsed() > PATIENCE {
                let pending = self.world().resource::<Readiness>().pending();
                return Err(format!("loading never finished: {pending:?}"));
            }
            self.frame()?;
        }
        self.watch(false);
        Ok(())
    }

    fn watch(&self, is_on: bool) {
        if let Some(is_watching) = &self.is_watching {
            is_watching.store(is_on, Ordering::Relaxed);
        }
    }

    fn frame_count(&self) -> u32 {
        self.world().resource::<FrameCount>().0
    }

    /// The last frame.
    pub fn picture(&self) -> Picture {
        let start = Instant::now();
        while self.rendered.last().frame != self.frame_count() {
            assert!(start.elapsed() < PATIENCE, "the frame was never rendered");
            std::thread::sleep(Duration::from_micros(200));
        }
        let target = self.rendered.last().target.clone();
        self.copy(&target.expect("the image is on the GPU"))
    }

    /// Level 0 of an image with four bytes a texel, as the GPU has it. Not for pipelined rendering.
    pub fn read(&self, image: AssetId<Image>) -> Picture {
        let images = self.render_world().resource::<RenderAssets<GpuImage>>();
        self.copy(images.get(image).expect("the image is on the GPU"))
    }

    fn copy(&self, image: &GpuImage) -> Picture {
        let (device, queue) = (
            self.world().resource::<RenderDevice>(),
            self.world().resource::<RenderQueue>(),
        );
        let size = image.size_2d();
        let row = RenderDevice::align_copy_bytes_per_row(size.x as usize * 4);
        let buffer = device.create_buffer(&BufferDescriptor {
            label: None,
            size: row as u64 * u64::from(size.y),
            usage: BufferUsages::COPY_DST | BufferUsages::MAP_READ,
            mapped_at_creation: false,
        });
        let layout = TexelCopyBufferLayout {
            bytes_per_row: Some(row as u32),
            ..default()
        };
        let mut encoder = device.create_command_encoder(&default());
        encoder.copy_texture_to_buffer(
            image.texture.as_image_copy(),
            TexelCopyBufferInfo {
                buffer: &buffer,
                layout,
            },
            size.to_extents(),
        );
        queue.submit([encoder.finish()]);
        buffer.slice(..).map_async(MapMode::Read, drop);
        device
            .poll(PollType::wait_indefinitely())
            .expect("the copy finishes");
        let bytes = buffer
            .slice(..)
            .get_mapped_range()
            .expect("the buffer is mapped");
        let rows = bytes
            .chunks(row)
            .map(|row| &row.as_chunks().0[..size.x as usize]);
        Picture {
            size,
            pixels: rows.flatten().copied().collect(),
        }
    }
}

/// Gives plain Bevy a [`Readiness`] that works only while the flag is set. It must cost nothing in
/// the frames that the plugins are timed against.
fn lend_readiness(app: &mut App) -> Arc<AtomicBool> {
    let flag = Arc::new(AtomicBool::new(false));
    let systems = || {
        let flag = flag.clone();
        WarmingSystems.run_if(move || flag.load(Ordering::Relaxed))
    };
    app.add_plugins(ReadinessPlugin)
        .configure_sets(Last, systems());
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        render_app
            .configure_sets(ExtractSchedule, systems())
            .configure_sets(Render, systems());
    }
    flag
}

/// Assets that a scene needs and that no component holds yet.
#[derive(Resource, Default)]
pub(super) struct Needed(pub Vec<UntypedHandle>);

/// The assets that the scene shows.
pub(super) fn assets_in_use(world: &mut World) -> Vec<UntypedAssetId> {
    fn of<C: Component + bevy::asset::AsAssetId>(world: &mut World) -> Vec<UntypedAssetId> {
        world
            .query::<&C>()
            .iter(world)
            .map(|component| component.as_asset_id().untyped())
            .collect()
    }
    let mut ids = [
        of::<Mesh3d>(world),
        of::<MeshMaterial3d<StandardMaterial>>(world),
        of::<MeshMaterial3d<BlinnPhongMaterial>>(world),
        of::<MeshMaterial3d<TerrainMaterial>>(world),
        of::<MeshMaterial3d<WaterMaterial>>(world),
    ]
    .concat();
    ids.extend(
        world
            .query::<&WorldAssetRoot>()
            .iter(world)
            .map(|root| root.0.id().untyped()),
    );
    ids.extend(
        world
            .get_resource::<ActiveTextureRules>()
            .map(|rules| rules.0.id().untyped()),
    );
    ids.extend(
        world
            .get_resource::<ActiveQualityTiers>()
            .map(|tiers| tiers.0.id().untyped()),
    );
    ids.extend(
        world
            .get_resource::<Needed>()
            .iter()
            .flat_map(|needed| &needed.0)
            .map(UntypedHandle::id),
    );
    ids
}
