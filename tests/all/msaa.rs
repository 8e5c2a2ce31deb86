//! MSAA requests, and switching without a blank frame.

use std::collections::BTreeSet;

use bevy::{
    anti_alias::taa::TemporalAntiAliasing,
    asset::{AssetLoader, LoadContext, io::Reader},
    camera::Hdr,
    core_pipeline::{
        oit::OrderIndependentTransparencySettings as Oit,
        prepass::{DeferredPrepass, DepthPrepass, NormalPrepass},
    },
    image::ToExtents,
    pbr::ScreenSpaceAmbientOcclusion as Ssao,
    render::{render_resource::TextureFormat, renderer::RenderAdapter},
};
use bevy_texel::{CameraMsaaRequest, MsaaLimit};

use crate::harness::*;

fn status(stage: &mut Stage, camera: Entity) -> (Msaa, Option<MsaaLimit>) {
    let camera = stage.entity(camera);
    let status = camera.get::<MsaaStatus>().unwrap();
    assert_eq!(camera.get(), Some(&status.in_force));
    (status.in_force, status.reason)
}

#[test]
fn edges_have_the_coverages_of_the_count_and_no_seam() {
    let mut stage = Stage::new(2, 2);
    stage.camera();
    let white = stage.add(glowing(Color::WHITE));
    let slant = Transform::from_rotation(Quat::from_rotation_z(0.2));
    let halves = [-0.75, 0.75].map(|x| {
        stage.mesh(
            Triangle2d::new(
                Vec2::new(x, -0.7),
                Vec2::new(x, 0.7),
                Vec2::new(-x * 0.5, 0.0),
            ),
            white.clone(),
            slant,
        )
    });
    stage.change(&white, |white| white.double_sided = true);
    for (msaa, values) in [(Msaa::Sample4, 5), (Msaa::Off, 2)] {
        stage.insert_resource(MsaaRequest(msaa));
        for front in halves {
            for half in halves {
                stage
                    .entity(half)
                    .insert(slant.with_translation(Vec3::Z * f32::from(half == front)));
            }
            let picture = stage.shot();
            assert_eq!(
                picture
                    .pixels
                    .iter()
                    .map(|pixel| pixel[0])
                    .collect::<BTreeSet<_>>()
                    .len(),
                values
            );
            picture.assert_matches("where they overlap", 0, |x, y| {
                (x.abs_diff(32) < 16 && y.abs_diff(32) < 4).then_some(WHITE)
            });
        }
    }
}

#[test]
fn a_count_that_the_device_lacks_falls_to_the_next() {
    let mut stage = Stage::new(1, 1);
    let camera = stage.camera();
    stage.show(0, glowing(Color::WHITE));
    stage.shot();
    assert_eq!(
        status(&mut stage, camera),
        (Msaa::Off, None),
        "without a request it keeps its own"
    );
    let adapter = stage.world().resource::<RenderAdapter>().clone();
    let has = |msaa: &Msaa| {
        [TextureFormat::Rgba8UnormSrgb, TextureFormat::Depth32Float]
            .iter()
            .all(|format| {
                adapter
                    .get_texture_format_features(*format)
                    .flags
                    .sample_count_supported(msaa.samples())
            })
    };
    let counts = [Msaa::Off, Msaa::Sample2, Msaa::Sample4, Msaa::Sample8];
    for (index, asked) in counts.into_iter().enumerate() {
        stage.insert_resource(MsaaRequest(asked));
        stage.shot().assert_all("drawn", 0, WHITE);
        let best = counts[..=index].iter().copied().rfind(has).unwrap();
        assert_eq!(
            status(&mut stage, camera),
            (best, (best != asked).then_some(MsaaLimit::Device))
        );
    }
    assert!(
        stage
            .entity(camera)
            .get::<MsaaStatus>()
            .unwrap()
            .offered
            .iter()
            .copied()
            .eq(counts.into_iter().filter(has))
    );
    stage.world_mut().remove_resource::<MsaaRequest>();
    stage.shot();
    assert_eq!(status(&mut stage, camera), (Msaa::Off, None));
    stage.assert_no_problems();
}

#[test]
fn cameras_on_one_target_agree_in_every_frame() {
    let mut stage = Stage::new(1, 1);
    let overlay = |order| Camera {
        order,
        clear_color: ClearColorConfig::None,
        ..default()
    };
    let mut cameras = vec![
        stage.camera(),
        stage.spawn((Camera3d::default(), overlay(1))),
        stage.spawn((Camera2d, overlay(2))),
        stage.spawn((Camera2d, overlay(3))),
    ];
    for (step, msaa) in (4..).zip([Msaa::Sample4, Msaa::Off, Msaa::Sample8, Msaa::Sample2]) {
        stage.insert_resource(MsaaRequest(msaa));
        cameras.push(stage.spawn((Camera2d, overlay(step))));
        stage.after(1);
        let first = status(&mut stage, cameras[0]);
        assert!(
            cameras
                .iter()
                .all(|camera| status(&mut stage, *camera) == first)
        );
    }
    stage.insert_resource(MsaaRequest(Msaa::Sample4));
    stage
        .entity(cameras[1])
        .insert(CameraMsaaRequest(Msaa::Off));
    stage.shot();
    assert_eq!(
        status(&mut stage, cameras[0]).0,
        Msaa::Off,
        "a camera's request beats the game's"
    );
}

#[derive(Resource)]
struct InUpdate(Option<Box<dyn FnOnce(&mut World) + Send + Sync>>);

fn conflict<C: Component + Default>(stage: &mut Stage, limit: MsaaLimit) {
    let camera = stage.camera();
    stage.shot();
    stage.insert_resource(InUpdate(Some(Box::new(move |world| {
        world
            .entity_mut(camera)
            .insert((C::default(), DepthPrepass));
    }))));
    stage.after(1);
    assert_eq!(status(stage, camera), (Msaa::Off, Some(limit)));
    assert_near(stage.shot().middle(0), WHITE, 2);
    assert_eq!(stage.problems().len(), 1);
    stage.entity(camera).remove::<C>();
    assert_eq!(
        (stage.shot().middle(0), status(stage, camera)),
        (WHITE, (Msaa::Sample4, None))
    );
    stage.entity(camera).despawn();

    let camera = stage.spawn((Camera3d::default(), C::default(), DepthPrepass));
    stage.shot();
    assert_eq!(status(stage, camera), (Msaa::Off, Some(limit)));
    stage.entity(camera).despawn();
}

#[test]
fn conflicts_turn_it_off_until_they_go() {
    let mut stage = Stage::with(1, 1, default(), |app| {
        app.insert_resource(InUpdate(None))
            .add_systems(Update, |world: &mut World| {
                if let Some(job) = world.resource_mut::<InUpdate>().0.take() {
                    job(world);
                }
            });
    });
    stage.insert_resource(MsaaRequest(Msaa::Sample4));
    stage.show(0, glowing(Color::WHITE));
    conflict::<Oit>(&mut stage, MsaaLimit::Oit);
    conflict::<TemporalAntiAliasing>(&mut stage, MsaaLimit::Taa);
    conflict::<Ssao>(&mut stage, MsaaLimit::Ssao);
    conflict::<DeferredPrepass>(&mut stage, MsaaLimit::Deferred);
}

#[test]
fn a_tier_set_in_the_same_frame_as_oit_is_in_time() {
    let mut stage = Stage::new(1, 1);
    let camera = stage.spawn((Camera3d::default(), Oit::default()));
    stage.insert_resource(Quality::new("high"));
    stage.after(1);
    assert_eq!(
        status(&mut stage, camera),
        (Msaa::Off, Some(MsaaLimit::Oit))
    );
}

/// Stands in for Bevy's meshlet loader, by which the meshlet plugin is recognised.
#[derive(TypePath)]
struct MeshletLoader;

impl AssetLoader for MeshletLoader {
    type Asset = ();
    type Settings = ();
    type Error = BevyError;

    async fn load(&self, _: &mut dyn Reader, _: &(), _: &mut LoadContext<'_>) -> Result {
        Ok(())
    }

    fn extensions(&self) -> &[&str] {
        &["meshlet_mesh"]
    }
}

#[test]
fn meshlets_turn_it_off() {
    let mut stage = Stage::with(1, 1, default(), |app| {
        app.register_asset_loader(MeshletLoader)
            .insert_resource(MsaaRequest(Msaa::Sample4));
    });
    let camera = stage.camera();
    stage.after(1);
    assert_eq!(
        status(&mut stage, camera),
        (Msaa::Off, Some(MsaaLimit::Meshlets))
    );
}

#[test]
fn no_frame_lacks_a_mesh_around_a_switch() {
    let mut stage = Stage::with(
        2,
        1,
        Setup {
            async_pipelines: true,
            ..default()
        },
        |_| {},
    );
    stage.camera();
    stage.png("a.png", 2, 2, |_, _| GREEN);
    stage.png("b.png", 2, 2, |_, _| GREEN);
    let image = stage.load::<Image>("a.png");
    let ours = stage.add(unlit(image.clone()));
    stage.cell(0, ours.clone());
    stage.show(1, standard(&image));
    stage.shot();
    let switches: [&dyn Fn(&mut Stage); 6] = [
        &|stage| {
            stage
                .world_mut()
                .insert_resource(MsaaRequest(Msaa::Sample4))
        },
        &|stage| stage.world_mut().insert_resource(Quality::new("low")),
        &|stage| stage.world_mut().insert_resource(MsaaRequest(Msaa::Off)),
        &|stage| stage.change(&ours, |material| material.alpha_mode = AlphaMode::Mask(0.5)),
        &|stage| {
            stage.change(&ours, |material| {
                material.diffuse_map =
                    Some(TextureMap::from(image.clone()).with_sampler(SamplerPreset::BICUBIC))
            })
        },
        &|stage| {
            let other = stage.load::<Image>("b.png");
            stage.change(&ours, |material| material.diffuse_map = Some(other.into()));
        },
    ];
    for (index, switch) in switches.iter().enumerate() {
        switch(&mut stage);
        for frame in 0..8 {
            stage
                .after(1)
                .assert_all(&format!("frame {frame} after switch {index}"), 0, GREEN);
        }
    }
}

#[test]
fn random_changes_give_no_gpu_error() {
    let mut stage = Stage::with(1, 1, default(), |app| {
        app.add_systems(Update, |mut gizmos: Gizmos| {
            gizmos.line(Vec3::splat(0.4), Vec3::ONE, Color::WHITE)
        });
    });
    let camera = stage.camera();
    stage.show(0, glowing(Color::srgb(0.0, 1.0, 0.0)));
    let corner = stage.add(StandardMaterial {
        unlit: true,
        ..default()
    });
    stage.mesh(
        Rectangle::new(0.1, 0.1),
        corner,
        Transform::from_xyz(-0.45, 0.45, 1.0),
    );
    stage.spawn((Sprite::sized(Vec2::ONE), Transform::from_xyz(9.0, 9.0, 0.0)));
    stage.spawn((
        Node {
            width: px(2),
            height: px(2),
            ..default()
        },
        BackgroundColor(Color::WHITE),
        UiTargetCamera(camera),
    ));
    fn toggle<C: Component + Default>(mut camera: EntityWorldMut) {
        if camera.take::<C>().is_none() {
            camera.insert(C::default());
        }
    }
    let (mut random, mut overlay, target) =
        (fastrand::Rng::with_seed(8), None, stage.target.clone());
    stage.insert_resource(Quality::new("low"));
    for _ in 0..500 {
        match random.u8(..8) {
            0 => stage
                .world_mut()
                .insert_resource(MsaaRequest(Msaa::from_samples(1 << random.u32(..4)))),
            1 => stage.world_mut().insert_resource(Quality::new(
                ["low", "medium", "high", "ultra"][random.usize(..4)],
            )),
            2 => drop(stage.world_mut().remove_resource::<MsaaRequest>()),
            3 => toggle::<Hdr>(stage.entity(camera)),
            4 => toggle::<DepthPrepass>(stage.entity(camera)),
            5 => toggle::<NormalPrepass>(stage.entity(camera)),
            6 => stage.change(&target, |image| {
                image.resize(UVec2::new(random.u32(32..64), random.u32(32..64)).to_extents())
            }),
            _ => match overlay.take() {
                Some(other) => stage.entity(other).despawn(),
                None => {
                    overlay = Some(stage.spawn((
                        Camera2d,
                        Camera {
                            order: 1,
                            clear_color: ClearColorConfig::None,
                            ..default()
                        },
                    )))
                }
            },
        }
        stage.frame().unwrap();
    }
    if let Some(other) = overlay {
        stage.entity(other).despawn();
    }
    assert_eq!(stage.shot().at(16, 16), GREEN);
}

#[test]
fn reading_depth_turns_it_off_on_webgl2_alone() {
    let mut stage = Stage::new(1, 1);
    let camera = stage.camera();
    stage.show(0, glowing(Color::WHITE));
    let expected = match crate::webgl2::is_on() {
        true => (Msaa::Off, Some(MsaaLimit::Device)),
        false => (Msaa::Sample4, None),
    };
    stage
        .entity(camera)
        .insert((Msaa::Sample4, DebugView::from(DebugMode::Depth)));
    assert_near(stage.shot().middle(0), grey(25), 1);
    assert_eq!(status(&mut stage, camera), expected);
    stage.entity(camera).remove::<DebugView>();
    assert_eq!(stage.shot().middle(0), WHITE);
    assert_eq!(status(&mut stage, camera), (Msaa::Sample4, None));
    stage.entity(camera).insert(DepthPrepass);
    assert_eq!(stage.shot().middle(0), WHITE);
    assert_eq!(status(&mut stage, camera), expected);
}
