//! A headless app over a temporary asset folder.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

pub use bevy::prelude::*;
use bevy::{
    asset::{AssetMetaCheck, UntypedAssetLoadFailedEvent},
    camera::ScalingMode,
    core_pipeline::tonemapping::{DebandDither, Tonemapping},
    ecs::system::RunSystemOnce,
    image::ToExtents,
    log::LogPlugin,
    render::{
        RenderApp, RenderPlugin,
        pipelined_rendering::PipelinedRenderingPlugin,
        render_resource::{TextureDimension, TextureFormat},
        settings::{WgpuFeatures, WgpuLimits, WgpuSettings, WgpuSettingsPriority},
    },
};
use bevy_texel::cli::Headless;
pub use bevy_texel::{cli::Picture, prelude::*};

pub use crate::pixels::{Checks, assert_near};

pub const RED: [u8; 4] = [255, 0, 0, 255];
pub const GREEN: [u8; 4] = [0, 255, 0, 255];
pub const BLUE: [u8; 4] = [0, 0, 255, 255];
pub const BLACK: [u8; 4] = [0, 0, 0, 255];
pub const WHITE: [u8; 4] = [255; 4];
pub const MAGENTA: [u8; 4] = [255, 0, 255, 255];
/// The side of a [`Stage::cell`] in pixels; it is 1 in the world.
pub const CELL: u32 = 32;

#[derive(Clone, Copy, Default)]
pub struct Setup {
    /// Uses the real file watcher.
    pub watch: bool,
    /// No optional features: no bindless, border colours, 16-bit formats or filtered floats.
    pub limited: bool,
    /// Under limits, keeps the adapter's own format features. Bevy asks the adapter, and not the
    /// device, how it may use its texture for motion vectors.
    pub motion_vectors: bool,
    pub nearest_by_default: bool,
    pub async_pipelines: bool,
    /// Renders on a thread of its own, a frame behind.
    pub pipelined: bool,
}

/// Counts loads and failures, which is how a reload is seen to have ended.
#[derive(Resource, Default)]
pub struct Changes(pub usize);

#[derive(Deref, DerefMut)]
pub struct Stage {
    #[deref]
    pub app: Headless,
    pub folder: tempfile::TempDir,
    cells: UVec2,
}

impl Drop for Stage {
    fn drop(&mut self) {
        // With a render thread, or after a failure, the render world is not at hand.
        if let Some(render_app) = self
            .get_sub_app(RenderApp)
            .filter(|_| !std::thread::panicking())
        {
            crate::translation::check_new_variants(self.world(), render_app.world());
        }
    }
}

pub fn count<M: Message>(mut messages: MessageReader<M>, mut changes: ResMut<Changes>) {
    changes.0 += messages.read().count();
}

impl Stage {
    /// A picture of this many cells.
    pub fn new(columns: u32, rows: u32) -> Self {
        Self::with(columns, rows, Setup::default(), |_| {})
    }

    pub fn with(columns: u32, rows: u32, setup: Setup, configure: impl FnOnce(&mut App)) -> Self {
        Self::with_plugins(columns, rows, setup, |app| {
            app.add_plugins(TexelPlugins);
            configure(app);
        })
    }

    pub fn with_plugins(columns: u32, rows: u32, setup: Setup, add: impl FnOnce(&mut App)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let gpu = match (crate::webgl2::is_on(), setup.limited) {
            (false, false) => default(),
            (webgl2, _) => WgpuSettings {
                priority: WgpuSettingsPriority::WebGPU,
                features: match setup.motion_vectors {
                    true => WgpuFeatures::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES,
                    false => WgpuFeatures::empty(),
                },
                limits: if webgl2 {
                    WgpuLimits::downlevel_webgl2_defaults()
                } else {
                    default()
                },
                ..default()
            },
        };
        let plugins = Headless::plugins()
            .set(AssetPlugin {
                file_path: folder.path().to_string_lossy().into(),
                watch_for_changes_override: Some(setup.watch),
                meta_check: AssetMetaCheck::Never,
                ..default()
            })
            .set(RenderPlugin {
                render_creation: gpu.into(),
                synchronous_pipeline_compilation: !setup.async_pipelines,
                ..default()
            })
            .set(if setup.nearest_by_default {
                ImagePlugin::default_nearest()
            } else {
                default()
            });
        let plugins = match setup.pipelined {
            true => plugins.enable::<PipelinedRenderingPlugin>(),
            false => plugins,
        };
        let mut app = App::new();
        // A process has one logger, so it is for running one test alone.
        app.add_plugins(if std::env::var_os("RUST_LOG").is_some() {
            plugins
        } else {
            plugins.disable::<LogPlugin>()
        });
        add(&mut app);
        app.insert_resource(ClearColor(Color::BLACK))
            .insert_resource(GlobalAmbientLight::NONE)
            .init_resource::<Changes>()
            .add_systems(
                First,
                (
                    count::<AssetEvent<Image>>,
                    count::<UntypedAssetLoadFailedEvent>,
                ),
            );
        macro_rules! count_events {
            ($($asset:ty),*) => {$(
                if app.world().contains_resource::<Assets<$asset>>() {
                    app.add_systems(First, count::<AssetEvent<$asset>>);
                }
            )*};
        }
        count_events!(
            SamplerPreset,
            TextureRules,
            BlinnPhongMaterial,
            TerrainMaterial,
            WaterMaterial,
            QualityTiers,
            StandardMaterial
        );
        let cells = UVec2::new(columns, rows);
        Self {
            app: Headless::new(app, cells * CELL).unwrap(),
            folder,
            cells,
        }
    }

    /// Ends the game, and keeps its files.
    pub fn into_folder(mut self) -> tempfile::TempDir {
        std::mem::replace(&mut self.folder, tempfile::tempdir().unwrap())
    }

    pub fn path(&self, file: &str) -> PathBuf {
        let path = self.folder.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(file), content).unwrap();
    }

    pub fn copy_sample_assets(&self) {
        let assets = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("assets");
        for file in walkdir::WalkDir::new(&assets)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
            // These may be loading already; see `examples.rs`.
            .filter(|entry| !entry.path().starts_with(assets.join("shaders")))
        {
            self.write(
                file.path().strip_prefix(&assets).unwrap().to_str().unwrap(),
                std::fs::read(file.path()).unwrap(),
            );
        }
    }

    pub fn png(&self, file: &str, width: u32, height: u32, texel: impl Fn(u32, u32) -> [u8; 4]) {
        image::RgbaImage::from_fn(width, height, |x, y| texel(x, y).into())
            .save(self.path(file))
            .unwrap();
    }

    pub fn load<A: Asset>(&self, file: &str) -> Handle<A> {
        self.world().resource::<AssetServer>().load(file.to_owned())
    }

    /// Writes a file and loads it.
    pub fn file<A: Asset>(&self, file: &str, text: &str) -> Handle<A> {
        self.write(file, text);
        self.load(file)
    }

    /// Reloads a file in a settled scene, as the watcher would.
    pub fn reload(&mut self, file: &str) -> Picture {
        let before = self.world().resource::<Changes>().0;
        self.world()
            .resource::<AssetServer>()
            .reload(file.to_owned());
        self.until(|stage| stage.world().resource::<Changes>().0 > before);
        self.shot()
    }

    pub fn edit(&mut self, file: &str, text: &str) -> Picture {
        self.write(file, text);
        self.reload(file)
    }

    #[track_caller]
    pub fn until(&mut self, done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            assert!(
                start.elapsed() < Duration::from_secs(60),
                "it never happened: {:?}",
                self.problems()
            );
            self.frame().unwrap();
        }
    }

    pub fn add<A: Asset>(&mut self, asset: A) -> Handle<A> {
        self.world_mut().resource_mut::<Assets<A>>().add(asset)
    }

    pub fn change<A: Asset>(&mut self, handle: &Handle<A>, change: impl FnOnce(&mut A)) {
        change(
            &mut self
                .world_mut()
                .resource_mut::<Assets<A>>()
                .get_mut(handle)
                .unwrap(),
        );
    }

    pub fn spawn(&mut self, bundle: impl Bundle) -> Entity {
        self.world_mut().spawn(bundle).id()
    }

    pub fn count<C: Component>(&self) -> usize {
        let mut query = self.world().try_query::<&C>();
        query
            .as_mut()
            .map_or(0, |query| query.iter(self.world()).count())
    }

    pub fn entity(&mut self, entity: Entity) -> EntityWorldMut<'_> {
        self.world_mut().entity_mut(entity)
    }

    pub fn samplers<T: 'static>(
        &mut self,
        job: impl FnOnce(&mut Samplers) -> T + Send + Sync + 'static,
    ) -> T {
        let mut job = Some(job);
        self.world_mut()
            .run_system_once(move |mut samplers: Samplers| job.take().unwrap()(&mut samplers))
            .unwrap()
    }

    /// A camera whose pixels are the shaders' values.
    pub fn camera_at(&mut self, place: Transform, projection: Projection) -> Entity {
        self.spawn((
            Camera3d::default(),
            projection,
            place,
            Tonemapping::None,
            DebandDither::Disabled,
            Msaa::Off,
        ))
    }

    /// An orthographic camera at z = 10 that sees the cells.
    pub fn camera(&mut self) -> Entity {
        let Vec2 {
            x: width,
            y: height,
        } = self.cells.as_vec2();
        let lens = OrthographicProjection {
            scaling_mode: ScalingMode::Fixed { width, height },
            ..OrthographicProjection::default_3d()
        };
        self.camera_at(Transform::from_xyz(0.0, 0.0, 10.0), lens.into())
    }

    /// The middle of a cell; they are numbered in reading order.
    pub fn place(&self, cell: u32) -> Transform {
        let at = UVec2::new(cell % self.cells.x, cell / self.cells.x).as_vec2() + 0.5
            - self.cells.as_vec2() / 2.0;
        Transform::from_xyz(at.x, -at.y, 0.0)
    }

    pub fn mesh<M: Material>(
        &mut self,
        mesh: impl Into<Mesh>,
        material: Handle<M>,
        place: Transform,
    ) -> Entity {
        let mesh = self.add(mesh.into());
        self.spawn((Mesh3d(mesh), MeshMaterial3d(material), place))
    }

    /// A quad that fills a cell.
    pub fn cell<M: Material>(&mut self, cell: u32, material: Handle<M>) -> Entity {
        self.mesh(Rectangle::new(1.0, 1.0), material, self.place(cell))
    }

    pub fn show<M: Material>(&mut self, cell: u32, material: M) -> Entity {
        let material = self.add(material);
        self.cell(cell, material)
    }

    /// A white light under which a white matte surface that faces it is `brightness`.
    pub fn sun(&mut self, to_light: Vec3, brightness: f32) -> Entity {
        let light = DirectionalLight {
            illuminance: brightness * LUX,
            ..default()
        };
        self.spawn((
            light,
            Transform::default().looking_to(-to_light, Vec3::new(0.1, 1.0, 0.01)),
        ))
    }

    #[track_caller]
    pub fn shot(&mut self) -> Picture {
        self.settle().unwrap();
        self.picture()
    }

    pub fn frames(&mut self, count: usize) {
        (0..count).for_each(|_| self.frame().unwrap());
    }

    /// The picture this many frames from now.
    pub fn after(&mut self, count: usize) -> Picture {
        self.frames(count);
        self.picture()
    }

    pub fn problems(&self) -> Vec<String> {
        self.world()
            .resource::<Problems>()
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    #[track_caller]
    pub fn assert_problem(&self, text: &str) {
        assert!(
            self.problems().iter().any(|problem| problem.contains(text)),
            "no {text:?} in {:#?}",
            self.problems()
        );
    }

    #[track_caller]
    pub fn assert_no_problems(&self) {
        assert_eq!(self.problems(), [""; 0]);
    }
}

/// π over Bevy's default exposure, which is EV100 9.7.
pub const LUX: f32 = std::f32::consts::PI * 1.2 * 831.746_4;

pub fn encode(linear: f32) -> u8 {
    let linear = linear.clamp(0.0, 1.0);
    let encoded = if linear <= 0.003_130_8 {
        linear * 12.92
    } else {
        1.055 * linear.powf(1.0 / 2.4) - 0.055
    };
    (encoded * 255.0).round() as u8
}

pub fn decode(byte: u8) -> f32 {
    let value = f32::from(byte) / 255.0;
    if value <= 0.04045 {
        value / 12.92
    } else {
        ((value + 0.055) / 1.055).powf(2.4)
    }
}

pub fn pixel(linear: Vec3) -> [u8; 4] {
    [encode(linear.x), encode(linear.y), encode(linear.z), 255]
}

pub fn grey(byte: u8) -> [u8; 4] {
    [byte, byte, byte, 255]
}

pub fn checker(x: u32, y: u32) -> [u8; 4] {
    [BLACK, WHITE][(x + y) as usize % 2]
}

pub fn image_of(
    width: u32,
    height: u32,
    format: TextureFormat,
    texel: impl Fn(u32, u32) -> Vec<u8>,
) -> Image {
    let data = (0..width * height)
        .flat_map(|index| texel(index % width, index / width))
        .collect();
    Image::new(
        UVec2::new(width, height).to_extents(),
        TextureDimension::D2,
        data,
        format,
        default(),
    )
}

pub fn positions(mesh: &Mesh) -> &[[f32; 3]] {
    let positions = mesh.attribute(Mesh::ATTRIBUTE_POSITION).unwrap();
    positions.as_float3().unwrap()
}

pub fn unlit(map: impl Into<TextureMap>) -> BlinnPhongMaterial {
    BlinnPhongMaterial {
        unlit: true,
        diffuse_map: Some(map.into()),
        ..default()
    }
}

pub fn glowing(color: Color) -> BlinnPhongMaterial {
    BlinnPhongMaterial {
        unlit: true,
        ..color.into()
    }
}

pub fn matte() -> BlinnPhongMaterial {
    BlinnPhongMaterial {
        specular: Color::BLACK,
        ..default()
    }
}

pub fn standard(image: &Handle<Image>) -> StandardMaterial {
    StandardMaterial {
        unlit: true,
        base_color_texture: Some(image.clone()),
        ..default()
    }
}

pub fn tiled(scale: f32) -> UvTransform {
    UvTransform {
        scale: Vec2::splat(scale),
        ..default()
    }
}

pub fn samples() -> PathBuf {
    std::env::var_os("TEXEL_SAMPLES")
        .expect("TEXEL_SAMPLES names the folder of sample files")
        .into()
}
