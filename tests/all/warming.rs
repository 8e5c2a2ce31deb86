//! Each frame of a change is the old picture or the new one, and none waits for a pipeline.

use std::{
    sync::{Arc, Barrier, RwLock},
    time::Duration,
};

use bevy::{
    asset::uuid_handle,
    camera::{Hdr, visibility::VisibilityRange},
    core_pipeline::prepass::{DepthPrepass, MotionVectorPrepass, NormalPrepass},
    light::ShadowFilteringMethod,
    mesh::morph::{MeshMorphWeights, MorphAttributes},
    pbr::Lightmap,
    render::{
        gpu_readback::{Readback, ReadbackComplete},
        render_resource::{AsBindGroup, PipelineCache, TextureFormat},
        renderer::RenderDevice,
    },
    shader::ShaderRef,
    tasks::AsyncComputeTaskPool,
};
use bevy_texel::{MsaaLimit, QualityOverrides};

use crate::{
    harness::*,
    shadows::shadow_sun,
    switches::{add_wireframes, one_of_everything},
};

/// As a game runs.
pub const GAME: Setup = Setup {
    watch: false,
    limited: false,
    motion_vectors: false,
    nearest_by_default: false,
    async_pipelines: true,
    pipelined: true,
};

pub fn pipelines(stage: &Stage) -> usize {
    stage
        .render_world()
        .resource::<PipelineCache>()
        .pipelines()
        .count()
}

/// Every frame, read back on the GPU. Asking for a picture would hold the render thread in step.
#[derive(Resource, Default)]
struct Film(Vec<Vec<u8>>);

fn start_filming(stage: &mut Stage) {
    stage.init_resource::<Film>();
    let readback = Readback::texture(stage.target.clone());
    let keep =
        |frame: On<ReadbackComplete>, mut film: ResMut<Film>| film.0.push(frame.data.clone());
    stage.world_mut().spawn(readback).observe(keep);
}

/// The frames since the last call, up to a settled one, without repeats.
fn distinct_frames(stage: &mut Stage) -> Vec<Vec<u8>> {
    stage.settle().unwrap();
    stage.frames(4);
    let mut frames = std::mem::take(&mut stage.world_mut().resource_mut::<Film>().0);
    frames.dedup();
    frames
}

#[track_caller]
fn assert_one_cut(stage: &mut Stage, what: &str, change: impl FnOnce(&mut Stage)) {
    distinct_frames(stage);
    stage.frames(2);
    change(stage);
    assert_eq!(distinct_frames(stage).len(), 2, "{what}");
}

/// Runs `work` while every thread of the compiling pool is taken. A frame that waits for the pool
/// would wait for ever, so the threads are let go after a while, which fails the test.
fn with_busy_pool(work: impl FnOnce()) {
    let pool = AsyncComputeTaskPool::get();
    let (gate, started) = (
        Arc::new(RwLock::new(())),
        Arc::new(Barrier::new(pool.thread_num() + 1)),
    );
    let (done, is_done) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        let (gate, taken) = (&gate, started.clone());
        let keeper = scope.spawn(move || {
            let _closed = gate.write().unwrap();
            for _ in 0..pool.thread_num() {
                let (gate, taken) = (gate.clone(), taken.clone());
                pool.spawn(async move {
                    taken.wait();
                    drop(gate.read());
                })
                .detach();
            }
            is_done.recv_timeout(Duration::from_secs(120))
        });
        started.wait();
        work();
        done.send(()).ok();
        assert!(
            keeper.join().unwrap().is_ok(),
            "a frame waited for the pool"
        );
    });
}

struct Scene {
    camera: Entity,
    ball: Handle<BlinnPhongMaterial>,
    model: Entity,
    original: Handle<StandardMaterial>,
}

/// One of everything, and lit things that cast shadows on a textured wall.
fn scene(stage: &mut Stage) -> Scene {
    let camera = one_of_everything(stage)[0];
    stage.entity(camera).insert(PointLight {
        intensity: 2e5,
        ..default()
    });
    stage.png("wall.png", 64, 64, |x, y| checker(x / 2, y / 2));
    let wall = stage.add(BlinnPhongMaterial {
        uv: tiled(3.0),
        ..stage.load::<Image>("wall.png").into()
    });
    let ball = stage.add(BlinnPhongMaterial::from(Color::srgba(1.0, 0.5, 0.0, 0.5)));
    stage.change(&ball, |ball| ball.alpha_mode = AlphaMode::Opaque);
    let original = stage.add(StandardMaterial::from(Color::srgb(0.2, 0.4, 1.0)));
    let [left, right] = [5, 7].map(|cell| stage.place(cell));
    stage.mesh(
        Rectangle::new(4.0, 1.0),
        wall,
        Transform::from_xyz(0.0, -0.5, -0.5),
    );
    stage.mesh(Sphere::new(0.3).mesh().uv(8, 4), ball.clone(), left);
    let model = stage.mesh(Sphere::new(0.3), original.clone(), right);
    start_filming(stage);
    Scene {
        camera,
        ball,
        model,
        original,
    }
}

fn tier(name: &str) -> Quality {
    Quality {
        tier: name.into(),
        overrides: QualityOverrides {
            shadow_map_size: Some(if name == "low" { 64 } else { 128 }),
            lod_bias: (name == "low").then_some(1.0),
            ..default()
        },
    }
}

fn each_kind_of_change(setup: Setup, around: impl Fn(&mut Stage)) {
    // Bevy's wireframes need an optional feature.
    let mut stage = Stage::with(
        4,
        2,
        setup,
        if setup.limited {
            |_: &mut App| {}
        } else {
            add_wireframes
        },
    );
    let Scene {
        camera,
        ball,
        model,
        original,
    } = scene(&mut stage);
    let mut check = |what: &str, change: &dyn Fn(&mut Stage)| {
        assert_one_cut(&mut stage, what, |stage| {
            change(stage);
            around(stage);
        });
    };
    check("MSAA", &|stage| {
        _ = stage.insert_resource(MsaaRequest(Msaa::Sample4))
    });
    check("a shadow filter", &|stage| {
        _ = stage.insert_resource(ShadowSampling::new(SamplerPreset::SHADOW_HARD))
    });
    check("a tier in place of both", &|stage| {
        stage.world_mut().remove_resource::<MsaaRequest>();
        stage.world_mut().remove_resource::<ShadowSampling>();
        stage.insert_resource(tier("low"));
    });
    check("another tier", &|stage| {
        _ = stage.insert_resource(tier("high"))
    });
    check("a fade", &|stage| {
        stage.change(&ball, |ball| ball.alpha_mode = AlphaMode::Blend)
    });
    check("a conversion", &|stage| {
        let flat = bevy_texel::ConvertToBlinnPhong {
            shading: Shading::Flat,
            ..default()
        };
        stage.entity(model).insert(flat);
    });
    check("an edit of the original", &|stage| {
        stage.change(&original, |original| original.unlit = true)
    });
    check("the end of the conversion, with another edit", &|stage| {
        stage.change(&original, |original| {
            (original.unlit, original.double_sided) = (false, true)
        });
        stage.entity(model).remove::<ConvertToBlinnPhong>();
    });
    check("another material, with the old one dropped", &|stage| {
        let cut = stage.add(BlinnPhongMaterial {
            alpha_mode: AlphaMode::Mask(0.5),
            ..glowing(Color::WHITE)
        });
        stage
            .entity(model)
            .remove::<MeshMaterial3d<StandardMaterial>>()
            .insert(MeshMaterial3d(cut));
    });
    check("the normals view", &|stage| {
        _ = stage
            .entity(camera)
            .insert(DebugView::from(DebugMode::Normals))
    });
    check("the depth view", &|stage| {
        _ = stage
            .entity(camera)
            .insert(DebugView::from(DebugMode::RawDepth))
    });
    check("MSAA under that view", &|stage| {
        _ = stage.insert_resource(MsaaRequest(Msaa::Off))
    });
    check("no view", &|stage| {
        _ = stage.entity(camera).remove::<DebugView>()
    });
    stage.assert_no_problems();
}

#[test]
fn each_frame_of_a_change_is_the_old_picture_or_the_new() {
    each_kind_of_change(GAME, |_| {});
}

#[test]
fn no_frame_waits_for_a_busy_task_pool() {
    each_kind_of_change(GAME, |stage| with_busy_pool(|| stage.frames(8)));
}

#[test]
fn the_same_holds_where_pipelines_compile_inside_the_frame_and_materials_are_fitted() {
    each_kind_of_change(
        Setup {
            limited: true,
            ..default()
        },
        |_| {},
    );
}

/// Materials that each need a shader of their own.
pub fn kinds() -> impl Iterator<Item = BlinnPhongMaterial> {
    [Shading::Flat, Shading::Gouraud, Shading::Phong]
        .into_iter()
        .flat_map(|shading| {
            [false, true].map(|double_sided| BlinnPhongMaterial {
                shading,
                double_sided,
                ..matte()
            })
        })
}

#[test]
fn compiling_inside_the_frame_is_spread_over_frames() {
    let mut stage = Stage::new(6, 1);
    let camera = stage.camera();
    (0..)
        .zip(kinds())
        .for_each(|(cell, kind)| _ = stage.show(cell, kind));
    stage.shot();
    stage.insert_resource(MsaaRequest(Msaa::Sample4));
    let mut counts = vec![pipelines(&stage)];
    while stage.entity(camera).get() != Some(&Msaa::Sample4) {
        stage.frames(1);
        counts.push(pipelines(&stage));
    }
    let steps: Vec<_> = counts.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert_eq!(steps.iter().sum::<usize>(), 6);
    assert!(
        steps.iter().all(|step| *step <= 3) && steps.last() == Some(&0),
        "{steps:?}"
    );
}

#[test]
fn warming_makes_the_very_pipelines_that_bevy_asks_for() {
    let made = |is_warmed: bool, view: usize| {
        let mut stage = Stage::new(5, 1);
        let camera = stage.camera();
        match view {
            0 => {
                stage
                    .entity(camera)
                    .insert((DepthPrepass, NormalPrepass, MotionVectorPrepass, Hdr))
            }
            _ => stage
                .entity(camera)
                .insert((DepthPrepass, DistanceFog::default())),
        };
        shadow_sun(&mut stage, Vec3::ONE, 64);
        let image = stage.add(image_of(1, 1, TextureFormat::Rgba8UnormSrgb, |_, _| {
            WHITE.into()
        }));
        let (plain, place) = (stage.add(matte()), Transform::default());
        let mut skinned = Mesh::from(Rectangle::default());
        let skin = crate::variants::skin(&mut stage, &mut skinned, place);
        let morphed = Mesh::from(Rectangle::default())
            .with_morph_targets(vec![MorphAttributes::default(); 4]);
        let mapped = Mesh::from(Rectangle::default())
            .with_inserted_attribute(Mesh::ATTRIBUTE_UV_1, vec![[0.5_f32; 2]; 4]);
        let [skinned, morphed, mapped] =
            [skinned, morphed, mapped].map(|mesh| stage.mesh(mesh, plain.clone(), place));
        stage.entity(skinned).insert(skin);
        stage
            .entity(morphed)
            .insert(MeshMorphWeights::Value { weights: vec![1.0] });
        stage.entity(mapped).insert(Lightmap {
            image,
            bicubic_sampling: true,
            ..default()
        });
        let fading = stage.show(
            0,
            BlinnPhongMaterial {
                alpha_mode: AlphaMode::AlphaToCoverage,
                ..matte()
            },
        );
        stage.entity(fading).insert(VisibilityRange {
            start_margin: 0.0..1.0,
            end_margin: 50.0..60.0,
            use_aabb: false,
        });
        stage.show(
            1,
            StandardMaterial {
                specular_transmission: 0.5,
                ..default()
            },
        );
        stage.shot();

        let before = pipelines(&stage);
        if is_warmed {
            stage.insert_resource(MsaaRequest(Msaa::Sample4));
            stage.insert_resource(ShadowSampling::new(SamplerPreset::SHADOW_HARD));
            let mut warmed = before;
            while stage.entity(camera).get() != Some(&Msaa::Sample4) {
                warmed = pipelines(&stage);
                stage.frames(1);
            }
            stage.shot();
            assert_eq!(pipelines(&stage), warmed, "none is left for the switch");
        } else {
            stage
                .entity(camera)
                .insert((Msaa::Sample4, ShadowFilteringMethod::Hardware2x2));
            stage.shot();
        }
        pipelines(&stage) - before
    };
    for view in 0..2 {
        assert_eq!(made(true, view), made(false, view), "none is made in vain");
    }
}

#[test]
fn what_has_been_seen_is_whole_and_new_when_the_camera_turns_back() {
    let changes: [(&str, fn(&mut Stage)); 4] = [
        ("MSAA", |stage| {
            _ = stage.insert_resource(MsaaRequest(Msaa::Sample4))
        }),
        ("a tier that changes shaders alone", |stage| {
            let overrides = QualityOverrides {
                max_shading: Some(Shading::Flat),
                ..default()
            };
            stage.insert_resource(Quality {
                overrides,
                ..default()
            });
        }),
        ("a conversion", |stage| {
            _ = stage.init_resource::<ConvertAllToBlinnPhong>()
        }),
        ("its end", |stage| {
            _ = stage
                .world_mut()
                .remove_resource::<ConvertAllToBlinnPhong>()
        }),
    ];
    // The first camera never looks away, and the last does so while the change waits.
    let mut stages = [(); 3].map(|()| {
        let mut stage = Stage::with(2, 1, GAME, |_| {});
        let (camera, ball) = (stage.camera(), Sphere::new(0.4).mesh().uv(6, 3));
        stage.sun(Vec3::ONE, 1.0);
        let (ours, bevys) = (stage.add(matte()), stage.add(StandardMaterial::default()));
        let [left, right] = [0, 1].map(|cell| stage.place(cell));
        stage.mesh(ball.clone(), ours, left);
        stage.mesh(ball, bevys, right);
        stage.shot();
        (stage, camera)
    });
    for (what, change) in changes {
        let mut pictures = Vec::new();
        for ((stage, camera), away) in
            stages
                .iter_mut()
                .zip([[0.0, 0.0], [50.0, 50.0], [0.0, 50.0]])
        {
            let move_to = |stage: &mut Stage, x| {
                stage
                    .entity(*camera)
                    .insert(Transform::from_xyz(x, 0.0, 10.0));
                stage.frames(1);
            };
            move_to(stage, away[0]);
            change(stage);
            stage.frames(1);
            move_to(stage, away[1]);
            stage.shot();
            move_to(stage, 0.0);
            pictures.push(stage.picture());
        }
        pictures[1].assert_like(what, 0, &pictures[0]);
        pictures[2].assert_like(what, 0, &pictures[0]);
    }
}

#[test]
fn a_newer_request_replaces_one_that_is_warming_and_the_statuses_tell() {
    let mut stage = Stage::with(4, 2, GAME, add_wireframes);
    let Scene { camera, ball, .. } = scene(&mut stage);
    let statuses = |stage: &Stage| {
        let msaa = stage.world().get::<MsaaStatus>(camera).unwrap();
        let tier = stage.world().resource::<QualityStatus>().clone();
        let names = [tier.in_force, tier.requested].map(Option::unwrap_or_default);
        (
            msaa.in_force,
            msaa.pending,
            names.join(" to "),
            tier.is_pending,
        )
    };
    assert_one_cut(&mut stage, "only the last tier shows", |stage| {
        with_busy_pool(|| {
            stage.insert_resource(tier("low"));
            stage.frames(6);
            assert_eq!(statuses(stage), (Msaa::Off, None, " to low".into(), true));
            stage.insert_resource(tier("high"));
            stage.frames(6);
            assert_eq!(
                statuses(stage),
                (Msaa::Off, Some(Msaa::Sample4), " to high".into(), true)
            );
        });
    });
    assert_eq!(
        statuses(&stage),
        (Msaa::Sample4, None, "high to high".into(), false)
    );
    assert_one_cut(&mut stage, "only the last edit shows", |stage| {
        with_busy_pool(|| {
            for alpha_mode in [AlphaMode::Add, AlphaMode::Multiply] {
                stage.change(&ball, |ball| ball.alpha_mode = alpha_mode);
                stage.frames(4);
            }
        });
    });
}

#[test]
fn edits_that_need_no_new_pipeline_show_at_once_while_a_switch_waits() {
    let mut stage = Stage::with(2, 1, GAME, |_| {});
    stage.camera();
    let material = stage.add(glowing(Color::WHITE));
    stage.cell(0, material.clone());
    let blended = BlinnPhongMaterial {
        alpha_mode: AlphaMode::Blend,
        ..glowing(Color::BLACK)
    };
    stage.show(1, blended);
    stage.shot();
    with_busy_pool(|| {
        stage.insert_resource(Quality::new("high"));
        for step in 1..8 {
            let color = Color::linear_rgba(1.0, 1.0, 1.0, step as f32 / 8.0);
            let (alpha_mode, wanted) = match step % 2 {
                0 => (AlphaMode::Opaque, 1.0),
                _ => (AlphaMode::Blend, color.alpha()),
            };
            stage.change(&material, |material| {
                (material.diffuse, material.alpha_mode) = (color, alpha_mode)
            });
            assert_near(stage.after(1).middle(0), grey(encode(wanted)), 1);
        }
        assert!(stage.world().resource::<QualityStatus>().is_pending);
    });
}

#[test]
fn an_edit_in_any_frame_of_a_switch_leaves_its_mesh_on_screen() {
    let mut stage = Stage::with(2, 1, GAME, |_| {});
    stage.camera();
    stage.sun(Vec3::Z, 1.0);
    let material = stage.add(matte());
    stage.cell(0, material.clone());
    stage.insert_resource(tier("high"));
    stage
        .world_mut()
        .resource_mut::<Readiness>()
        .warm_tier("low");
    start_filming(&mut stage);
    distinct_frames(&mut stage);
    // Each bias is a pipeline that has never been made, and leaves the picture as it is.
    for delay in 0..8 {
        stage.insert_resource(tier(["low", "high"][delay % 2]));
        stage.frames(delay);
        stage.change(&material, |material| material.depth_bias += 1.0);
        for frame in distinct_frames(&mut stage) {
            assert!(
                frame[16 * 256 + 16 * 4] > 250,
                "an edit {delay} frames after the request"
            );
        }
    }
}

const FUSSY: Handle<Shader> = uuid_handle!("b7a1f0c2-1d3e-4a55-9c11-6e0f2a7d8b90");

#[derive(Asset, AsBindGroup, Clone, Reflect)]
struct Fussy {}

impl Material for Fussy {
    fn fragment_shader() -> ShaderRef {
        FUSSY.into()
    }
}

/// Gives [`Fussy`] a red shader, with `fault` in it where `def` is set.
fn set_fussy_shader(stage: &mut Stage, def: &str, fault: &str) {
    let source = format!(
        "@fragment fn fragment() -> @location(0) vec4<f32> {{ @if({def}) {{ {fault} }} return vec4(1.0, 0.0, 0.0, 1.0); }}"
    );
    let mut shaders = stage.world_mut().resource_mut::<Assets<Shader>>();
    shaders
        .insert(&FUSSY, Shader::from_wesl(source, "fussy.wesl"))
        .unwrap();
}

/// As `settle`, which would end at the first error in a shader.
fn settle_despite_errors(stage: &mut Stage) -> Picture {
    stage.update();
    while !stage.world().resource::<Readiness>().is_ready() {
        stage.update();
    }
    stage.picture()
}

#[test]
fn a_pipeline_that_never_compiles_is_a_problem_and_the_old_picture_stays() {
    let mut stage = Stage::with(2, 1, GAME, |app| {
        app.add_plugins(MaterialPlugin::<Fussy>::default());
    });
    let camera = stage.camera();
    set_fussy_shader(&mut stage, "MULTISAMPLED", "nonsense();");
    stage.show(0, Fussy {});
    let old = stage.shot();
    assert_eq!(old.middle(0), RED);

    stage.insert_resource(Quality::new("high"));
    settle_despite_errors(&mut stage).assert_like("a broken shader", 0, &old);
    stage.assert_problem("does not compile");
    let status = stage.world().get::<MsaaStatus>(camera).unwrap();
    assert_eq!(
        (status.in_force, status.pending, status.reason),
        (Msaa::Off, None, Some(MsaaLimit::Shader))
    );
    let status = stage.world().resource::<QualityStatus>();
    assert!(!status.is_pending && status.in_force.is_none());

    set_fussy_shader(&mut stage, "MULTISAMPLED", "");
    assert_eq!(settle_despite_errors(&mut stage).middle(0), RED);
    assert_eq!(stage.entity(camera).get(), Some(&Msaa::Sample4));
    stage.assert_no_problems();

    // A mesh that is broken either way does not stand in the way of a switch.
    set_fussy_shader(&mut stage, "VERTEX_POSITIONS", "nowhere::nothing();");
    stage.insert_resource(Quality::new("low"));
    settle_despite_errors(&mut stage);
    stage.assert_problem("or a module that it imports, does not exist");
    assert_eq!(stage.entity(camera).get(), Some(&Msaa::Off));

    let white = stage.add(glowing(Color::WHITE));
    let quad = stage.cell(1, white);
    settle_despite_errors(&mut stage);
    let broken = stage.add(Fussy {});
    stage
        .entity(quad)
        .remove::<MeshMaterial3d<BlinnPhongMaterial>>()
        .insert(MeshMaterial3d(broken));
    assert_eq!(
        settle_despite_errors(&mut stage).middle(1),
        WHITE,
        "its old material lives on"
    );
}

#[test]
fn an_unregistered_material_may_be_replaced_and_dropped() {
    let mut stage = Stage::with(1, 1, GAME, |app| {
        app.add_plugins(MaterialPlugin::<Fussy>::default());
    });
    stage.camera();
    set_fussy_shader(&mut stage, "MULTISAMPLED", "");
    let quad = stage.show(0, Fussy {});
    stage.shot().assert_all("before", 0, RED);
    let white = MeshMaterial3d(stage.add(glowing(Color::WHITE)));
    stage
        .entity(quad)
        .remove::<MeshMaterial3d<Fussy>>()
        .insert(white);
    with_busy_pool(|| stage.frames(8));
    stage.shot().assert_all("after", 0, WHITE);
}

#[test]
fn the_game_never_meets_a_helper_camera() {
    #[derive(Resource, Default)]
    struct Runs([usize; 4]);
    fn run<const N: usize>(_: Single<&Camera>, mut runs: ResMut<Runs>) {
        runs.0[N] += 1;
    }
    let mut stage = Stage::with(1, 1, default(), |app| {
        app.init_resource::<Runs>()
            .add_systems(First, run::<0>)
            .add_systems(Update, run::<1>)
            .add_systems(FixedUpdate, run::<2>)
            .add_systems(
                Last,
                |_: Single<&Camera, Without<HelperCamera>>, mut runs: ResMut<Runs>| runs.0[3] += 1,
            );
    });
    let camera = stage.camera();
    stage.show(0, glowing(Color::WHITE));
    stage.shot();
    let image = stage.add(Image::new_target_texture(
        8,
        8,
        TextureFormat::Rgba8UnormSrgb,
        None,
    ));
    stage.change(&image, |image| {
        image.texture_descriptor.usage |= bevy::render::render_resource::TextureUsages::COPY_SRC
    });
    let target = bevy::camera::RenderTarget::from(image.clone());
    stage.spawn((
        HelperCamera,
        Camera3d::default(),
        target,
        Transform::from_xyz(0.0, 0.0, 0.5),
    ));
    stage
        .insert_resource(Runs::default())
        .insert_resource(MsaaRequest(Msaa::Sample4));
    let step = Time::<Fixed>::default().timestep();
    for _ in 0..20 {
        stage
            .world_mut()
            .resource_mut::<Time<Fixed>>()
            .accumulate_overstep(step);
        stage.frames(1);
    }
    assert_eq!(stage.world().resource::<Runs>().0, [20; 4]);
    assert_eq!(stage.entity(camera).get(), Some(&Msaa::Sample4));
    stage.shot();
    assert!(stage.read(image.id()).at(4, 4)[0] > 150, "the helper draws");
}

#[test]
fn small_features_need_no_pipeline_of_their_own() {
    let mut stage = Stage::new(1, 1);
    stage.camera();
    shadow_sun(&mut stage, Vec3::Z, 64);
    let red = stage.add(image_of(1, 1, TextureFormat::Rgba8UnormSrgb, |_, _| {
        RED.into()
    }));
    let material = stage.add(BlinnPhongMaterial {
        diffuse: Color::BLACK,
        ..matte()
    });
    stage.cell(0, material.clone());
    stage.shot();
    let before = pipelines(&stage);
    // A device with few samplers compiles for each set of maps.
    let limits = stage.world().resource::<RenderDevice>().limits();
    let map = (limits.max_samplers_per_shader_stage >= 64).then(|| red.into());
    stage.change(&material, |material| {
        (material.sheen, material.metallic, material.uv.rotation) = (0.5, 0.5, 30.0);
        (material.emissive, material.emissive_map) =
            (Color::srgb(1.0, f32::from(map.is_some()), 0.0), map);
    });
    stage.after(1).assert_all("in that frame", 0, RED);
    assert_eq!(pipelines(&stage), before);
}
