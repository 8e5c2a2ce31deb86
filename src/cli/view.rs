//! `texel view`.

use std::path::{Path, PathBuf};

use bevy::{
    asset::{AssetPath, io::AssetSourceBuilder},
    camera::{ScalingMode, primitives::Aabb},
    core_pipeline::tonemapping::{DebandDither, Tonemapping},
    light::CascadeShadowConfigBuilder,
    pbr::ScreenSpaceTransmission,
    prelude::*,
};

use super::{Orbit, SceneCamera, StageOptions, absolute, headless::Needed, hill::hill_for, locate};
use crate::{
    blinn_phong::BlinnPhongMaterial,
    convert::ConvertToBlinnPhong,
    file::{
        Format,
        formats::{FileKind, is_image},
    },
    material::{Shading, TextureMap, UvTransform, Widened},
    mipmap::MipmapOptions,
    plugins::BUILT_IN_FORMATS,
    quality::{ActiveQualityTiers, QualityTiers},
    sampler::SamplerPreset,
    terrain::TerrainMaterial,
    texture::{ActiveTextureRules, Samplers, TextureRules, chart::chart_image},
    warming::Readiness,
    water::WaterMaterial,
};

#[derive(clap::Args, Clone, Debug)]
pub(super) struct ViewOptions {
    /// A preset, rules, an image, a material or a glTF model.
    file: PathBuf,
    #[command(flatten)]
    stage: StageOptions,
    /// The image to show through a preset or rules. Default: a built-in chart.
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    /// The chart's UVs at the top left and at the bottom right.
    #[arg(long, value_name = "U0,V0,U1,V1", default_value = "-0.25,-0.25,1.25,1.25", allow_hyphen_values = true, value_parser = corners)]
    uv: Vec4,
    /// The mesh for a material. Default: a sphere, a hill for terrain, and a plane for water.
    #[arg(long)]
    shape: Option<Shape>,
    /// Keeps a model's `StandardMaterial`s.
    #[arg(long, conflicts_with = "shading")]
    standard: bool,
    /// The shading of a converted model: flat, gouraud or phong.
    #[arg(long, value_name = "MODE", default_value = "phong", value_parser = shading)]
    shading: Shading,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum Shape {
    Sphere,
    Cube,
    Plane,
}

fn corners(text: &str) -> Result<Vec4, &'static str> {
    let numbers = text
        .split(',')
        .map(|number| number.trim().parse().ok().filter(|n: &f32| n.is_finite()));
    let numbers = numbers
        .collect::<Option<Vec<f32>>>()
        .filter(|numbers| numbers.len() == 4);
    numbers
        .map(|numbers| Vec4::from_slice(&numbers))
        .ok_or("expected four numbers, as in 0,0,1,1")
}

fn shading(text: &str) -> Result<Shading, &'static str> {
    let mut modes = [Shading::Flat, Shading::Gouraud, Shading::Phong].into_iter();
    modes
        .find(|mode| format!("{mode:?}").eq_ignore_ascii_case(text))
        .ok_or("expected flat, gouraud or phong")
}

#[derive(Resource, Clone)]
struct Subject {
    options: ViewOptions,
    path: AssetPath<'static>,
    kind: Option<FileKind>,
    image: Option<AssetPath<'static>>,
}

impl Subject {
    fn is<T: Format>(&self) -> bool {
        self.kind.is_some_and(|kind| kind.is::<T>())
    }
}

pub(super) fn run(options: ViewOptions) -> Result<(), String> {
    let file = absolute(&options.file)?;
    let (root, within) = locate(
        &file,
        options.stage.assets.as_deref(),
        file.parent().unwrap_or(&file),
    )?;
    let mut app = App::new();
    let path = AssetPath::from(within);
    let image = match &options.image {
        _ if is_image(&file) => Some(path.clone()),
        Some(image) => Some(image_path(&mut app, image, &root)?),
        None => None,
    };
    let kind = BUILT_IN_FORMATS.of(&file);
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    let scene: fn(&mut App) = match kind {
        Some(kind) if kind.is_material || kind.is::<QualityTiers>() => |app| {
            app.add_systems(Startup, (spawn_studio, spawn_material))
                .add_systems(Update, (shape_hill, frame_subject));
        },
        None if extension == "gltf" || extension == "glb" => |app| {
            app.add_systems(Startup, spawn_studio)
                .add_systems(Update, (spawn_model, frame_subject));
        },
        None if !is_image(&file) => {
            return Err(format!(
                "{}: error: it is not a preset, rules, an image, a material or a glTF model",
                options.file.display()
            ));
        }
        _ => |app| {
            app.add_systems(Startup, spawn_chart);
        },
    };
    let title = format!("texel: {path}");
    let stage = options.stage.clone();
    app.insert_resource(Subject {
        options,
        path,
        kind,
        image,
    })
    .init_resource::<Needed>();
    stage.run(app, &title, &root, scene)
}

/// `--image` as a path from here, or else from the asset root. One outside gets its own source.
fn image_path(app: &mut App, given: &Path, root: &Path) -> Result<AssetPath<'static>, String> {
    let file = absolute(given).or_else(|error| absolute(&root.join(given)).map_err(|_| error))?;
    if let Ok(within) = file.strip_prefix(root) {
        return Ok(within.to_owned().into());
    }
    let folder = file.parent().unwrap_or(&file).to_string_lossy();
    app.register_asset_source("image", AssetSourceBuilder::platform_default(&folder, None));
    Ok(AssetPath::from(PathBuf::from(file.file_name().unwrap_or_default())).with_source("image"))
}

fn spawn_chart(
    subject: Res<Subject>,
    assets: Res<AssetServer>,
    mut samplers: Samplers,
    mut commands: Commands,
) {
    let image = match &subject.image {
        Some(path) => assets.load(path),
        None => {
            let chart = assets.add(chart_image());
            samplers.set_mipmaps(&chart, MipmapOptions::GENERATE);
            chart
        }
    };
    let mut map = TextureMap::from(image);
    match subject.kind {
        Some(kind) if kind.is::<SamplerPreset>() => {
            map.sampler = Some(assets.load::<SamplerPreset>(&subject.path).into())
        }
        Some(kind) if kind.is::<TextureRules>() => {
            commands.insert_resource(ActiveTextureRules(assets.load(&subject.path)))
        }
        _ => {}
    }
    let uv = subject.options.uv;
    let material = BlinnPhongMaterial {
        unlit: true,
        diffuse_map: Some(map),
        uv: UvTransform {
            scale: uv.zw() - uv.xy(),
            offset: uv.xy(),
            ..default()
        },
        ..default()
    };
    commands.spawn((
        Mesh3d(assets.add(Rectangle::new(1.0, 1.0).into())),
        MeshMaterial3d(assets.add(material)),
    ));
    let projection = OrthographicProjection {
        scaling_mode: ScalingMode::Fixed {
            width: 1.0,
            height: 1.0,
        },
        ..OrthographicProjection::default_3d()
    };
    commands.spawn((
        (
            SceneCamera,
            Camera3d::default(),
            Projection::from(projection),
            Transform::from_xyz(0.0, 0.0, 1.0),
        ),
        (Tonemapping::None, DebandDither::Disabled, Msaa::Off),
    ));
}

fn spawn_studio(subject: Res<Subject>, mut commands: Commands) {
    let water = subject.is::<WaterMaterial>();
    let orbit = Orbit {
        target: Vec3::ZERO,
        distance: 3.0,
        yaw: 0.0,
        pitch: if water || subject.is::<TerrainMaterial>() {
            0.45
        } else {
            0.2
        },
        reach: 1.0,
    };
    commands.spawn((
        Camera3d::default(),
        ScreenSpaceTransmission::default(),
        orbit,
    ));
    let sun = DirectionalLight {
        illuminance: 3500.0,
        shadow_maps_enabled: true,
        ..default()
    };
    commands.spawn((
        sun,
        Transform::from_xyz(-0.4, 0.7, 0.8).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.insert_resource(GlobalAmbientLight {
        brightness: 400.0,
        ..default()
    });
}

fn spawn_material(subject: Res<Subject>, assets: Res<AssetServer>, mut commands: Commands) {
    let water = subject.is::<WaterMaterial>();
    let mesh = match (subject.options.shape, water) {
        (Some(Shape::Cube), _) => Cuboid::from_length(1.4)
            .mesh()
            .build()
            .rotated_by(Quat::from_rotation_y(0.6)),
        (Some(Shape::Sphere), _) | (None, false) => Sphere::new(1.0)
            .mesh()
            .uv(96, 48)
            .rotated_by(Quat::from_rotation_x(-std::f32::consts::FRAC_PI_2)),
        (_, true) => Plane3d::new(Vec3::Y, Vec2::splat(20.0))
            .mesh()
            .subdivisions(127)
            .build(),
        (_, false) => Plane3d::new(Vec3::Z, Vec2::ONE)
            .mesh()
            .subdivisions(31)
            .build(),
    };
    let mut shape = commands.spawn(Mesh3d(assets.add(mesh)));
    match subject.kind {
        Some(kind) if kind.is::<TerrainMaterial>() => {
            shape.insert(MeshMaterial3d::<TerrainMaterial>(
                assets.load(&subject.path),
            ));
            if subject.options.shape.is_none() {
                shape.remove::<Mesh3d>();
            }
        }
        Some(kind) if kind.is::<WaterMaterial>() => {
            shape.insert(MeshMaterial3d::<WaterMaterial>(assets.load(&subject.path)));
            if matches!(subject.options.shape, None | Some(Shape::Plane)) {
                // A bed that slopes out of the water, to show depth and the shore.
                let sand = BlinnPhongMaterial::from(Color::srgb_u8(196, 176, 128));
                let bed =
                    Transform::from_xyz(0.0, -2.0, 0.0).with_rotation(Quat::from_rotation_z(0.14));
                commands.spawn((
                    Mesh3d(assets.add(Plane3d::new(Vec3::Y, Vec2::splat(20.0)).into())),
                    MeshMaterial3d(assets.add(sand)),
                    bed,
                ));
            }
        }
        Some(kind) if kind.is::<QualityTiers>() => {
            shape.insert(MeshMaterial3d(assets.add(BlinnPhongMaterial::default())));
            commands.insert_resource(ActiveQualityTiers(assets.load(&subject.path)));
        }
        _ => drop(shape.insert(MeshMaterial3d::<BlinnPhongMaterial>(
            assets.load(&subject.path),
        ))),
    }
}

/// Gives a terrain its hill, once the material is there to say how large.
fn shape_hill(
    ground: Single<(Entity, &MeshMaterial3d<TerrainMaterial>), Without<Mesh3d>>,
    materials: Res<Assets<TerrainMaterial>>,
    assets: Res<AssetServer>,
    mut commands: Commands,
) {
    if let Some(material) = materials.get(ground.1) {
        commands
            .entity(ground.0)
            .insert(Mesh3d(assets.add(hill_for(material))));
    }
}

fn spawn_model(
    subject: Res<Subject>,
    assets: Res<AssetServer>,
    files: Res<Assets<Gltf>>,
    mut needed: ResMut<Needed>,
    mut readiness: ResMut<Readiness>,
    mut spawned: Local<bool>,
    mut commands: Commands,
) {
    if needed.0.is_empty() {
        needed.0.push(assets.load::<Gltf>(&subject.path).untyped());
        readiness.wait_for(&needed.0[0]);
    }
    let file = files
        .get(needed.0[0].id().typed::<Gltf>())
        .filter(|_| !*spawned);
    if let Some(scene) = file.and_then(|file| file.default_scene.as_ref().or(file.scenes.first())) {
        let convert = ConvertToBlinnPhong {
            shading: subject.options.shading,
            ..default()
        };
        commands
            .spawn(WorldAssetRoot(scene.clone()))
            .insert_if(convert, || !subject.options.standard);
        *spawned = true;
    }
}

/// Fits the camera and the shadows to the meshes, whenever more of them arrive.
fn frame_subject(
    arrived: Query<(), Added<Aabb>>,
    meshes: Query<
        (&Aabb, Option<&Widened>, &GlobalTransform),
        (
            With<Mesh3d>,
            Without<bevy::camera::visibility::RenderLayers>,
        ),
    >,
    camera: Single<(&mut Orbit, &mut Projection, &Camera)>,
    suns: Query<Entity, With<DirectionalLight>>,
    mut framed: Local<usize>,
    mut commands: Commands,
) {
    if arrived.is_empty() || std::mem::replace(&mut *framed, meshes.count()) == meshes.count() {
        return;
    }
    let (low, high) = meshes.iter().fold(
        (Vec3A::MAX, Vec3A::MIN),
        |(low, high), (bounds, widened, transform)| {
            // The material, and so the room for its wind or waves, may or may not be there yet.
            let bounds = widened.map_or(bounds, |widened| &widened.own);
            let centre = transform.affine().transform_point3a(bounds.center);
            let half = transform.affine().matrix3.abs() * bounds.half_extents;
            (low.min(centre - half), high.max(centre + half))
        },
    );
    let (mut orbit, mut projection, camera) = camera.into_inner();
    let Projection::Perspective(lens) = &mut *projection else {
        return;
    };
    let half = (high - low) / 2.0;
    let size = camera.logical_viewport_size().unwrap_or(Vec2::ONE);
    let height = half.y * ops::cos(orbit.pitch) + half.z * ops::sin(orbit.pitch);
    orbit.target = ((low + high) / 2.0).into();
    orbit.reach = half.length().max(1e-4);
    orbit.distance = 1.1 * height.max(half.x * size.y / size.x) / ops::tan(lens.fov / 2.0) + half.z;
    (lens.near, lens.far) = (orbit.reach * 0.01, orbit.reach * 100.0);
    lens.near_clip_plane.w = -lens.near;
    for sun in &suns {
        let cascades = CascadeShadowConfigBuilder {
            num_cascades: 1,
            minimum_distance: lens.near,
            maximum_distance: orbit.distance + orbit.reach,
            ..default()
        };
        commands.entity(sun).insert(cascades.build());
    }
}
