//! Random operations on a running scene. `TEXEL_STRESS=10000` sets their number, and then each
//! test must run alone, since it checks the memory of the whole process.

use std::sync::{Arc, Mutex};

use bevy::{
    camera::Viewport,
    math::Affine2,
    pbr::wireframe::Wireframe,
    render::{
        Render, RenderApp, RenderSystems,
        error_handler::{ErrorType, RenderErrorHandler, RenderErrorPolicy},
        render_resource::{PipelineCache, PollType},
        renderer::{RenderDevice, RenderInstance},
    },
    sprite_render::Wireframe2d,
};
use fastrand::Rng;

use crate::{
    harness::*,
    switches::{add_wireframes, mesh_2d, overlay_camera},
};

const IMAGES: [&str; 2] = ["a.png", "b.png"];
const TEXTS: [(&str, &[&str]); 7] = [
    (
        "t.quality.ron",
        &[
            "()",
            r#"(default: "low", tiers: [(name: "low", msaa: 1, lod_min: 1, shadows: (sampler: "shadow_hard", map_size: 64))])"#,
            r#"(default: "high", tiers: [(name: "high", msaa: 1, anisotropy: 2, normal_maps: false)])"#,
        ],
    ),
    (
        "w.water.ron",
        &[
            r#"(diffuse_map: "b.png")"#,
            r#"(ripples: [(image: "a.png", sampler: "q.sampler.ron")])"#,
            "(mirror: (resolution: 0.3), refraction: 0.3, foam: (), waves: [(height: 0.01, steepness: 0.1)])",
        ],
    ),
    (
        "p.sampler.ron",
        &[
            "()",
            r#"(extends: "nearest")"#,
            r#"(extends: "q.sampler.ron", address: MirrorRepeat)"#,
            "(lod_min: 2)",
        ],
    ),
    (
        "q.sampler.ron",
        &[
            r#"(extends: "bilinear")"#,
            r#"(extends: "bicubic")"#,
            "(filter: Linear, lod_bias: 1)",
        ],
    ),
    (
        "r.textures.ron",
        &[
            "()",
            r#"(rules: [(sampler: "p.sampler.ron")])"#,
            r#"(rules: [(path: "a.png", role: Data, mipmaps: (filter: Kaiser))])"#,
            "(rules: [(alpha: Data, mipmaps: (generate: false))])",
        ],
    ),
    (
        "m.blinn_phong.ron",
        &[
            r#"(diffuse_map: "a.png", uv: (scale: 9))"#,
            r#"(diffuse_map: (image: "b.png", sampler: "p.sampler.ron"), alpha_mode: Mask(0.4))"#,
            r#"(diffuse_map: "a.png", alpha_mode: Blend, normal_map: "b.png")"#,
        ],
    ),
    (
        "n.blinn_phong.ron",
        &[
            r#"(extends: "m.blinn_phong.ron", uv: (scale: 5))"#,
            r#"(bump_map: "a.png", specular_map: "b.png")"#,
            r#"(diffuse_map: "b.png")"#,
        ],
    ),
];

fn write_image(stage: &Stage, file: &str, random: &mut Rng) {
    let (width, height, deep) = (random.u32(1..40), random.u32(1..40), random.u8(..5));
    let noise = image::RgbaImage::from_fn(width, height, |_, _| {
        [random.u8(..), random.u8(..), 200, random.u8(..3) * 127].into()
    });
    let noise = image::DynamicImage::from(noise);
    match deep {
        0 => noise.to_luma16().save(stage.path(file)),
        1 => noise.to_rgba16().save(stage.path(file)),
        2 => noise.to_luma_alpha8().save(stage.path(file)),
        _ => noise.save(stage.path(file)),
    }
    .unwrap();
}

fn write_sound_files(stage: &Stage, random: &mut Rng) {
    IMAGES
        .iter()
        .for_each(|file| write_image(stage, file, random));
    TEXTS
        .iter()
        .for_each(|(file, texts)| stage.write(file, texts[random.usize(..texts.len())]));
}

fn build_scene(stage: &mut Stage) -> Vec<Entity> {
    let rules = stage.load("r.textures.ron");
    let tiers = stage.load("t.quality.ron");
    stage
        .insert_resource(ActiveTextureRules(rules))
        .insert_resource(ActiveQualityTiers(tiers));
    let (a, b) = (stage.load(IMAGES[0]), stage.load(IMAGES[1]));
    let things = vec![
        mesh_2d(stage, 24.0, a.clone().into(), 80.0),
        stage.cell::<BlinnPhongMaterial>(0, stage.load("m.blinn_phong.ron")),
        stage.cell::<BlinnPhongMaterial>(1, stage.load("n.blinn_phong.ron")),
        stage.cell::<WaterMaterial>(4, stage.load("w.water.ron")),
        stage.show(
            2,
            StandardMaterial {
                uv_transform: Affine2::from_scale(Vec2::splat(3.0)),
                ..standard(&a)
            },
        ),
        stage.show(
            3,
            StandardMaterial {
                alpha_mode: AlphaMode::Blend,
                ..standard(&b)
            },
        ),
    ];
    stage.entity(things[0]).insert(Wireframe2d);
    stage.entity(things[1]).insert(Wireframe);
    things
}

/// A line to the render world, which may be on another thread.
#[derive(Resource, Clone, Default, Deref)]
struct Probe(Arc<Mutex<Probed>>);

#[derive(Default)]
struct Probed {
    instance: Option<RenderInstance>,
    pipelines: usize,
    must_lose_device: bool,
}

fn probe(
    probe: Res<Probe>,
    instance: Res<RenderInstance>,
    cache: Res<PipelineCache>,
    device: Res<RenderDevice>,
) {
    let mut probed = probe.lock().unwrap();
    (probed.instance, probed.pipelines) = (Some(instance.clone()), cache.pipelines().count());
    if std::mem::take(&mut probed.must_lose_device) {
        // Bevy's clusters panic at a readback that ends after its device.
        device.poll(PollType::wait_indefinitely()).ok();
        device.wgpu_device().destroy();
        device.poll(PollType::wait_indefinitely()).ok();
    }
}

fn lose_device(stage: &mut Stage) {
    let made = |stage: &Stage| stage.world().resource_ref::<RenderDevice>().last_changed();
    let before = made(stage);
    stage
        .world()
        .resource::<Probe>()
        .lock()
        .unwrap()
        .must_lose_device = true;
    while made(stage) == before {
        stage.update();
    }
    // Bevy itself panics if a camera goes before the first frame on the new device.
    stage.frames(1);
}

fn lit_stage(setup: Setup) -> Stage {
    let mut stage = Stage::with(6, 1, setup, |app| {
        add_wireframes(app);
        let line = app.world_mut().get_resource_or_init::<Probe>().clone();
        app.sub_app_mut(RenderApp)
            .insert_resource(line)
            .add_systems(Render, probe.in_set(RenderSystems::PostCleanup));
    });
    stage.insert_resource(RenderErrorHandler(|error, _, _| {
        assert_eq!(error.ty, ErrorType::DeviceLost, "{}", error.description);
        RenderErrorPolicy::Recover(default())
    }));
    stage.spawn(overlay_camera(isize::MAX));
    stage
        .insert_resource(bevy::light::DirectionalLightShadowMap { size: 64 })
        .insert_resource(bevy::light::PointLightShadowMap { size: 64 });
    stage.camera();
    stage.sun(Vec3::new(0.3, 0.4, 1.0), 0.9);
    stage
}

/// A camera or a light.
fn spawn_visitor(stage: &mut Stage, random: &mut Rng) -> Entity {
    let shadow_maps_enabled = random.bool();
    let mut visitor = stage
        .world_mut()
        .spawn(Transform::from_xyz(random.f32(), 0.0, 3.0));
    match random.u8(..4) {
        0 => visitor.insert(PointLight {
            shadow_maps_enabled,
            ..default()
        }),
        1 => visitor.insert(SpotLight {
            shadow_maps_enabled,
            ..default()
        }),
        2 => visitor.insert(DirectionalLight {
            shadow_maps_enabled,
            ..default()
        }),
        _ => {
            let camera = Camera {
                order: random.isize(1..),
                viewport: Some(Viewport {
                    physical_size: UVec2::splat(16),
                    ..default()
                }),
                ..default()
            };
            visitor.insert((
                Camera3d::default(),
                camera,
                Msaa::Off,
                bevy::core_pipeline::tonemapping::Tonemapping::None,
            ))
        }
    }
    .id()
}

/// How many samplers and textures wgpu holds for the app.
fn live_objects(stage: &Stage) -> [usize; 2] {
    let probed = stage.world().resource::<Probe>().lock().unwrap();
    let report = probed
        .instance
        .as_ref()
        .unwrap()
        .generate_report()
        .unwrap()
        .hub;
    [report.samplers, report.textures].map(|kind| kind.num_kept_from_user)
}

fn resident_mebibytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let mut words = status
        .split_whitespace()
        .skip_while(|word| *word != "VmRSS:");
    words.nth(1).unwrap().parse::<usize>().unwrap() >> 10
}

struct Run {
    stage: Stage,
    random: Rng,
    quads: Vec<Entity>,
    visitors: Vec<Entity>,
    loses_devices: bool,
}

fn files() -> impl Iterator<Item = &'static str> {
    TEXTS.iter().map(|text| text.0).chain(IMAGES)
}

fn despawn(stage: &mut Stage, entities: impl Iterator<Item = Entity>) {
    entities.for_each(|entity| stage.entity(entity).despawn());
}

impl Run {
    fn operate(&mut self) {
        let Self {
            stage,
            random,
            quads,
            visitors,
            loses_devices,
        } = self;
        let (text_file, texts) = random.choice(TEXTS).unwrap();
        let (text, image) = (
            *random.choice(texts).unwrap(),
            random.choice(IMAGES).unwrap(),
        );
        let any = [text_file, image][random.usize(..2)];
        let (here, away) = (stage.path(any), stage.path(&format!("{any}.away")));
        match random.u8(..18) {
            0..3 => stage.write(text_file, text),
            3..6 => write_image(stage, image, random),
            6 => {
                let bytes = std::fs::read(here).unwrap_or_default();
                stage.write(any, &bytes[..random.usize(..=bytes.len())]);
            }
            7 => drop(std::fs::remove_file(here)),
            8 => drop(std::fs::rename(here, away)),
            9 => drop(std::fs::rename(away, here)),
            10 => {
                let mut quality = Quality::new(random.choice(["low", "medium", "high"]).unwrap());
                quality.overrides.shadow_map_size = Some(64);
                stage.insert_resource(quality);
            }
            11 | 12 if visitors.len() < 4 => visitors.push(spawn_visitor(stage, random)),
            11..14 => despawn(stage, visitors.pop().into_iter()),
            14 | 15 => {
                let visibility = [Visibility::Hidden, Visibility::Inherited][random.usize(..2)];
                stage.entity(quads[random.usize(..2)]).insert(visibility);
            }
            16 if random.u8(..4) == 0 && *loses_devices => lose_device(stage),
            _ => {
                despawn(stage, quads.drain(..));
                stage.world_mut().remove_resource::<ActiveTextureRules>();
                stage.frames(random.usize(1..6));
                *quads = build_scene(stage);
            }
        }
        let server = stage.world().resource::<AssetServer>();
        server.reload(text_file);
        server.reload(image);
        stage.frames(random.usize(1..4));
    }

    /// Goes back to sound files and the first scene.
    fn mend(&mut self) {
        let stage = &mut self.stage;
        despawn(stage, self.visitors.drain(..));
        stage.world_mut().remove_resource::<Quality>();
        // Bevy forgets a wireframe with its device, until the mesh is shown anew.
        for visibility in [Visibility::Hidden, Visibility::Inherited] {
            for quad in &self.quads {
                stage.entity(*quad).insert(visibility);
            }
            stage.frames(1);
        }
        stage.shot();
        write_sound_files(stage, &mut self.random);
        for file in files() {
            if stage
                .world()
                .resource::<AssetServer>()
                .get_path_id(file)
                .is_some()
            {
                stage.reload(file);
            }
        }
    }

    fn new(setup: Setup) -> Self {
        let (mut stage, mut random) = (lit_stage(setup), Rng::with_seed(4));
        write_sound_files(&stage, &mut random);
        let quads = build_scene(&mut stage);
        Self {
            stage,
            random,
            quads,
            visitors: Vec::new(),
            loses_devices: true,
        }
    }

    fn assert_like_a_fresh_start(&mut self) {
        self.mend();
        let (stage, mut fresh) = (&mut self.stage, lit_stage(default()));
        files().for_each(|file| fresh.write(file, std::fs::read(stage.path(file)).unwrap()));
        build_scene(&mut fresh);
        stage.shot().assert_like("after stress", 0, &fresh.shot());
        assert_eq!(stage.problems(), fresh.problems());
        let (live, needed) = (live_objects(stage), live_objects(&fresh));
        println!("{live:?} samplers and textures; a fresh start has {needed:?}");
        // By its history, an image may have its chain beside its own texture and not in its place.
        assert!(live[0] <= needed[0] && live[1] <= needed[1] + IMAGES.len());
    }

    /// Bevy keeps every pipeline, so memory grows until the scene has met each shader variant.
    /// The second half of the operations therefore repeats the first, and must add little.
    fn assert_flat_memory(&mut self, operations: usize) {
        // The memory of a lost device does not come back, which would hide any other growth.
        self.loses_devices = false;
        let memory = [1, 2].map(|half| {
            self.random.seed(5);
            for done in 1..=operations / 2 {
                self.operate();
                if done % (operations / 20).max(1) == 0 {
                    self.mend();
                    let pipelines = self.stage.world().resource::<Probe>().lock().unwrap().pipelines;
                    let (live, memory) = (live_objects(&self.stage), resident_mebibytes());
                    println!("half {half}, {done}: {live:?} samplers and textures, {pipelines} pipelines, {memory} MiB");
                }
            }
            resident_mebibytes()
        });
        self.assert_like_a_fresh_start();
        assert!(memory[1] < memory[0] * 11 / 10);
    }
}

#[test]
fn after_any_operations_the_picture_is_that_of_a_fresh_start() {
    stress(default());
}

#[test]
fn the_same_holds_with_a_render_thread_and_pipelines_that_compile_on_the_side() {
    stress(Setup {
        async_pipelines: true,
        pipelined: true,
        ..default()
    });
}

fn stress(setup: Setup) {
    let mut run = Run::new(setup);
    if let Ok(operations) = std::env::var("TEXEL_STRESS") {
        return run.assert_flat_memory(operations.parse().unwrap());
    }
    for round in 0..3 {
        (0..40).for_each(|_| run.operate());
        if round == 1 {
            lose_device(&mut run.stage);
        }
        run.assert_like_a_fresh_start();
    }
}

#[test]
fn conversion_and_tints_come_back_after_a_lost_device() {
    let mut stage = lit_stage(default());
    stage.insert_resource(ConvertAllToBlinnPhong::default());
    stage.png("a.png", 2, 2, |_, _| WHITE);
    let quad = stage.show(0, standard(&stage.load("a.png")));
    // A tint shows on a converted mesh, and not on a `StandardMaterial`.
    stage.entity(quad).insert(Tint::new(LinearRgba::GREEN));
    assert_eq!(stage.shot().middle(0), GREEN);
    lose_device(&mut stage);
    assert_eq!(stage.shot().middle(0), GREEN);
}
