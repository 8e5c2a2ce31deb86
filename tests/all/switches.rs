//! No switch ends the game, and what the game last wrote comes back.

use bevy::{
    camera::Hdr,
    core_pipeline::prepass::DepthPrepass,
    light::{DirectionalLightShadowMap, ShadowFilteringMethod, Skybox},
    pbr::{
        ScreenSpaceAmbientOcclusion,
        wireframe::{Wireframe, WireframePlugin},
    },
    render::render_resource::{TextureFormat, TextureViewDescriptor, TextureViewDimension},
    sprite_render::{AlphaMode2d, Wireframe2d, Wireframe2dPlugin},
};
use bevy_texel::CameraMsaaRequest;

use crate::harness::*;

pub fn add_wireframes(app: &mut App) {
    app.add_plugins((WireframePlugin::default(), Wireframe2dPlugin::default()));
}

pub fn overlay_camera(order: isize) -> impl Bundle {
    let camera = Camera {
        order,
        clear_color: ClearColorConfig::None,
        ..default()
    };
    (Camera2d, camera, Msaa::Off)
}

/// A square of this side in pixels, for a 2D camera.
pub fn mesh_2d(stage: &mut Stage, side: f32, material: ColorMaterial, x: f32) -> Entity {
    let mesh = stage.add(Mesh::from(Rectangle::from_length(side)));
    let material = stage.add(material);
    let place = Transform::from_xyz(x, 0.0, 0.0);
    stage.spawn((Mesh2d(mesh), MeshMaterial2d(material), place))
}

fn green() -> Color {
    Color::srgb(0.0, 1.0, 0.0)
}

#[test]
fn wireframes_draw_on_when_msaa_changes() {
    let mut stage = Stage::with(2, 1, default(), add_wireframes);
    stage.camera();
    stage.spawn(overlay_camera(1));
    let in_3d = stage.show(0, glowing(green()));
    let in_2d = mesh_2d(&mut stage, 32.0, green().into(), 16.0);
    stage.entity(in_3d).insert(Wireframe);
    stage.entity(in_2d).insert(Wireframe2d);
    stage.shot();
    for msaa in [Msaa::Sample4, Msaa::Off, Msaa::Sample4] {
        stage.insert_resource(MsaaRequest(msaa));
        let picture = stage.after(1);
        for cell in 0..2 {
            let pixels = picture.crop(cell).pixels;
            assert!(pixels.contains(&GREEN) && pixels.iter().any(|pixel| pixel[0] > 128));
        }
    }
}

#[test]
fn a_2d_mesh_that_was_hidden_during_a_switch_draws_again() {
    let mut stage = Stage::new(1, 1);
    stage.spawn((Camera2d, Msaa::Off));
    let mesh = mesh_2d(&mut stage, 32.0, green().into(), 0.0);
    stage.shot();
    stage.entity(mesh).insert(Visibility::Hidden);
    stage.after(2);
    stage.insert_resource(MsaaRequest(Msaa::Sample4));
    stage.after(2);
    stage.entity(mesh).insert(Visibility::Visible);
    stage.shot().assert_all("shown again", 0, GREEN);
}

#[test]
fn a_2d_mesh_may_wait_for_its_image_while_msaa_changes() {
    let mut stage = Stage::new(1, 1);
    stage.spawn((Camera2d, Msaa::Off));
    let mesh = mesh_2d(&mut stage, 32.0, ColorMaterial::default(), 0.0);
    let material = stage
        .entity(mesh)
        .get::<MeshMaterial2d<ColorMaterial>>()
        .unwrap()
        .0
        .clone();
    stage.shot();
    let late = stage.world().resource::<Assets<Image>>().reserve_handle();
    stage.change(&material, |material| material.texture = Some(late.clone()));
    stage.frames(2);
    stage.insert_resource(MsaaRequest(Msaa::Sample4));
    stage.frames(3);
    let image = image_of(1, 1, TextureFormat::Rgba8UnormSrgb, |_, _| GREEN.into());
    stage
        .world_mut()
        .resource_mut::<Assets<Image>>()
        .insert(&late, image)
        .unwrap();
    stage.shot().assert_all("once it is there", 0, GREEN);
}

/// One of everything that Bevy draws, with the two cameras first.
pub fn one_of_everything(stage: &mut Stage) -> Vec<Entity> {
    let mut sky = image_of(1, 6, TextureFormat::Rgba8UnormSrgb, |_, _| BLUE.into());
    sky.reinterpret_stacked_2d_as_array(6).unwrap();
    sky.texture_view_descriptor = Some(TextureViewDescriptor {
        dimension: Some(TextureViewDimension::Cube),
        ..default()
    });
    let skybox = Skybox {
        image: Some(stage.add(sky)),
        brightness: 500.0,
        ..default()
    };
    let mut all = vec![stage.camera(), stage.spawn(overlay_camera(1))];
    stage.entity(all[0]).insert(skybox);
    all.push(crate::shadows::shadow_sun(stage, Vec3::ONE, 64));
    let see_through = Color::srgba(1.0, 0.0, 0.0, 0.5);
    let cut_out = BlinnPhongMaterial {
        alpha_mode: AlphaMode::AlphaToCoverage,
        ..matte()
    };
    all.extend([
        stage.show(0, StandardMaterial::from(see_through)),
        stage.show(1, cut_out),
        stage.show(2, WaterMaterial::default()),
        stage.show(3, glowing(green())),
    ]);
    stage.entity(all[6]).insert(Wireframe);
    for (x, alpha_mode) in [(-40.0, AlphaMode2d::Opaque), (0.0, AlphaMode2d::Blend)] {
        let material = ColorMaterial {
            alpha_mode,
            ..see_through.into()
        };
        all.push(mesh_2d(stage, 8.0, material, x));
    }
    stage.entity(all[7]).insert(Wireframe2d);
    let mut lines = GizmoAsset::new();
    lines.line(
        Vec3::new(-9.0, -0.4, 1.0),
        Vec3::new(9.0, -0.3, 1.0),
        Color::WHITE,
    );
    let gizmo = Gizmo {
        handle: stage.add(lines),
        ..default()
    };
    let node = Node {
        width: px(4),
        height: px(4),
        ..default()
    };
    all.extend([
        stage.spawn((gizmo, Visibility::default())),
        stage.spawn((
            Sprite::sized(Vec2::splat(6.0)),
            Transform::from_xyz(20.0, 0.0, 0.0),
        )),
        stage.spawn((node, BackgroundColor(Color::WHITE), UiTargetCamera(all[0]))),
    ]);
    all
}

#[test]
fn any_switch_among_anything_leaves_the_picture_of_a_fresh_start() {
    let new = || {
        let mut stage = Stage::with(4, 1, default(), |app| {
            add_wireframes(app);
            app.add_systems(Update, |mut gizmos: Gizmos| {
                gizmos.line(
                    Vec3::new(-9.0, 0.4, 1.0),
                    Vec3::new(9.0, 0.3, 1.0),
                    Color::WHITE,
                );
            });
        });
        let all = one_of_everything(&mut stage);
        (stage, all)
    };
    let tier = |name: &str| {
        let mut quality = Quality::new(name);
        quality.overrides.shadow_map_size = Some(64);
        quality
    };
    let (mut stage, all) = new();
    let mut random = fastrand::Rng::with_seed(15);
    for _ in 0..600 {
        let thing = all[random.usize(2..all.len())];
        match random.u8(..9) {
            0 => drop(stage.insert_resource(tier(["low", "high"][random.usize(..2)]))),
            1 => drop(stage.world_mut().remove_resource::<Quality>()),
            2 => {
                let mut camera = stage.entity(all[random.usize(..2)]);
                camera.get_mut::<Camera>().unwrap().is_active = random.u8(..3) > 0;
            }
            3 => {
                let mut thing = stage.entity(thing);
                if let Some(mut place) = thing.get_mut::<Transform>() {
                    place.translation.y = [0.0, 500.0][random.usize(..2)];
                }
            }
            4 if random.bool() => drop(stage.entity(all[0]).insert(DepthPrepass)),
            4 => drop(stage.entity(all[0]).remove::<(DepthPrepass, Hdr)>()),
            _ => {
                let visibility = [Visibility::Hidden, Visibility::Inherited][random.usize(..2)];
                stage.entity(thing).insert(visibility);
            }
        }
        // Some operations share a frame.
        stage.frames(random.usize(..2));
    }
    for thing in &all {
        let mut thing = stage.entity(*thing);
        thing.insert(Visibility::Inherited).remove::<DepthPrepass>();
        if let Some(mut camera) = thing.get_mut::<Camera>() {
            camera.is_active = true;
        }
        if let Some(mut place) = thing.get_mut::<Transform>() {
            place.translation.y = 0.0;
        }
    }
    let mut fresh = new().0;
    let [after, wanted] = [&mut stage, &mut fresh].map(|stage| {
        stage.insert_resource(tier("high"));
        stage.shot()
    });
    after.assert_like("after every switch", 0, &wanted);
}

fn map_size(stage: &Stage) -> usize {
    stage.world().resource::<DirectionalLightShadowMap>().size
}

#[test]
fn shadow_maps_shrink_to_their_budget_and_grow_back() {
    // With no camera nothing is drawn, so the lights cost no memory here.
    let mut stage = Stage::new(1, 1);
    let spot = || SpotLight {
        shadow_maps_enabled: true,
        ..default()
    };
    let mut huge = Quality::new("high");
    huge.overrides.shadow_map_size = Some(8192);
    for (quality, lights, wanted, fitting) in [
        (huge, 6, 8192, 4096),
        (Quality::new("ultra"), 30, 4096, 2048),
    ] {
        let lights: Vec<_> = (0..lights).map(|_| stage.spawn(spot())).collect();
        stage.insert_resource(quality);
        stage.after(1);
        assert_eq!(map_size(&stage), fitting);
        stage.assert_problem(&format!("notice: {fitting} in place of {wanted}"));
        lights
            .into_iter()
            .for_each(|light| stage.entity(light).despawn());
        stage.after(1);
        assert_eq!(map_size(&stage), wanted);
        assert!(!stage.problems().concat().contains("shadow"));
    }
}

#[test]
fn what_the_game_writes_under_a_tier_comes_back() {
    let mut stage = Stage::new(1, 1);
    let camera = stage.camera();
    let settings = |stage: &mut Stage| {
        stage.shot();
        let camera = stage.world().entity(camera);
        (
            *camera.get::<Msaa>().unwrap(),
            camera.get().copied(),
            map_size(stage),
        )
    };
    let of_low = (Msaa::Off, Some(ShadowFilteringMethod::Hardware2x2), 1024);
    let others = (Msaa::Sample4, Some(ShadowFilteringMethod::Temporal), 256);
    // The second time, the game writes the very values that the tier has set.
    for written in [others, of_low] {
        stage.insert_resource(Quality::new("low"));
        assert_eq!(settings(&mut stage), of_low);
        stage.entity(camera).insert((written.0, written.1.unwrap()));
        stage
            .world_mut()
            .resource_mut::<DirectionalLightShadowMap>()
            .size = written.2;
        assert_eq!(settings(&mut stage), of_low, "the tier still wins");
        stage.insert_resource(Quality::new("high"));
        stage.after(2);
        stage.world_mut().remove_resource::<Quality>();
        assert_eq!(settings(&mut stage), written);
    }
}

#[test]
fn an_inactive_camera_has_no_say_in_msaa() {
    let mut stage = Stage::new(1, 1);
    stage.insert_resource(MsaaRequest(Msaa::Sample4));
    stage.show(0, glowing(green()));
    let (main, spare) = (stage.camera(), stage.camera());
    stage.entity(spare).insert((
        ScreenSpaceAmbientOcclusion::default(),
        CameraMsaaRequest(Msaa::Off),
    ));
    for (is_active, msaa) in [
        (false, Msaa::Sample4),
        (true, Msaa::Off),
        (false, Msaa::Sample4),
    ] {
        stage.entity(spare).insert(Camera {
            is_active,
            order: 1,
            ..default()
        });
        stage.shot().assert_all("drawn", 0, GREEN);
        assert_eq!(stage.entity(main).get(), Some(&msaa));
        stage.assert_no_problems();
    }
}
