//! Reflections of the scene.

use bevy::{
    camera::{
        ScalingMode, Viewport,
        visibility::{NoCpuCulling, NoFrustumCulling},
    },
    core_pipeline::prepass::{DeferredPrepass, DepthPrepass},
    ecs::{entity_disabling::Disabled, query::Allow},
    light::CascadeShadowConfigBuilder,
    pbr::DefaultOpaqueRendererMethod,
    shape::{Aabb3d, RayCast3d},
};
use bevy_texel::Mirror;

use super::*;

/// A red post from y = -2 to 2, with a green foot under the water that must not be reflected.
const POST: Aabb3d = Aabb3d {
    min: Vec3A::new(0.5, -2.0, -0.5),
    max: Vec3A::new(1.5, 2.0, 0.5),
};

fn lake(resolution: f32) -> WaterMaterial {
    WaterMaterial {
        mirror: Some(Mirror { resolution }),
        sky: LinearRgba::BLUE.into(),
        fresnel: 1.0,
        shore: 0.001,
        ..dyed(LinearRgba::BLACK)
    }
}

/// A lake of four tiles at this height, with the post in it.
fn scene(stage: &mut Stage, level: f32, resolution: f32) -> Handle<WaterMaterial> {
    light_evenly(stage, 1.0);
    let water = stage.add(lake(resolution));
    for (x, z) in [(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)] {
        // They face their own Z, are a few millimetres apart, and have no bounds.
        let place = Transform::from_xyz(100.0 * x, level + 0.002 * (x + z), 100.0 * z);
        let place = place.looking_to(Vec3::NEG_Y, Vec3::Z);
        let tile = stage.mesh(Rectangle::new(200.4, 200.4), water.clone(), place);
        stage.entity(tile).insert(NoFrustumCulling);
    }
    let red = stage.add(StandardMaterial {
        unlit: true,
        ..Color::from(LinearRgba::RED).into()
    });
    stage.mesh(
        Cuboid::new(1.0, 4.0, 1.0),
        red,
        Transform::from_xyz(1.0, 0.0, 0.0),
    );
    let green = stage.add(glowing(LinearRgba::GREEN.into()));
    stage.mesh(
        Cuboid::new(6.0, 1.0, 6.0),
        green,
        Transform::from_xyz(0.0, level - 0.6, 0.0),
    );
    water
}

/// What a ray sees, by geometry alone: the post, or the water with the post or the sky in it.
fn traced(ray: Ray3d, level: f32, mirrors: bool) -> Option<(u8, Vec3)> {
    let to_post = |ray| RayCast3d::from_ray(ray, 1e3).aabb_intersection_at(&POST);
    let to_water = ray.intersect_plane(Vec3::Y * level, InfinitePlane3d::new(Vec3::Y));
    let to_water = to_water.filter(|distance| *distance < 60.0)?;
    if to_post(ray).is_some_and(|distance| distance < to_water) {
        return Some((0, Vec3::X));
    }
    let share = 0.02 + 0.98 * (1.0 - ray.direction.y.abs()).powi(5);
    let onwards = Ray3d::new(
        ray.get_point(to_water),
        Dir3::new(ray.direction.reflect(Vec3::Y)).unwrap(),
    );
    Some(match to_post(onwards).filter(|_| mirrors) {
        Some(_) => (1, Vec3::X * share),
        None => (2, Vec3::Z * share),
    })
}

/// Checks every pixel of the camera's but those within `margin` of an edge.
#[track_caller]
fn assert_traced(
    stage: &Stage,
    camera: Entity,
    picture: &Picture,
    level: f32,
    margin: u32,
    mirrors: bool,
) {
    let area = stage
        .world()
        .get::<Camera>(camera)
        .unwrap()
        .physical_viewport_rect()
        .unwrap();
    let reflected = std::cell::Cell::new(0);
    picture.assert_matches(
        &format!("a mirror at {level} within {margin}"),
        2,
        |x, y| {
            area.inflate(-(margin as i32) - 1)
                .contains(UVec2::new(x, y))
                .then_some(())?;
            let seen = |x, y| traced(ray_at(stage, camera, x, y), level, mirrors);
            let (kind, color) = seen(x, y)?;
            for (x, y) in [
                (x - margin, y - margin),
                (x + margin, y - margin),
                (x - margin, y + margin),
                (x + margin, y + margin),
            ] {
                seen(x, y).filter(|near| near.0 == kind)?;
            }
            reflected.update(|count| count + u32::from(kind == 1));
            Some(pixel(color))
        },
    );
    assert!(!mirrors || reflected.get() > 50, "{}", reflected.get());
}

/// How many helper cameras there are, and how many of them draw.
fn helpers(stage: &mut Stage) -> (usize, usize) {
    let mut helpers = stage
        .world_mut()
        .query_filtered::<&Camera, (With<HelperCamera>, Allow<Disabled>)>();
    let active: Vec<_> = helpers
        .iter(stage.world())
        .map(|camera| camera.is_active)
        .collect();
    (active.len(), active.into_iter().filter(|is| *is).count())
}

#[test]
fn a_post_is_reflected_where_geometry_puts_it() {
    for (level, resolution, margin) in [(0.0, 1.0, 1), (-0.7, 0.5, 2)] {
        let mut stage = Stage::new(5, 4);
        scene(&mut stage, level, resolution);
        let camera = stage.camera_at(looking([0.0, 1.5, 8.0], [0.0; 3]), default());
        stage.entity(camera).insert(Msaa::Sample4);
        let picture = stage.shot();
        assert_traced(&stage, camera, &picture, level, margin, true);
        assert_eq!(helpers(&mut stage), (1, 1));

        // It follows in the same frame, however the camera is turned and whatever its lens.
        let mut rolled = looking([-6.0, 2.5, -5.0], [1.0, 0.0, 1.0]);
        rolled.rotate_local_z(0.4);
        stage.entity(camera).insert(rolled);
        let picture = stage.after(1);
        assert_traced(&stage, camera, &picture, level, margin, true);

        let lens = OrthographicProjection {
            scaling_mode: ScalingMode::FixedVertical {
                viewport_height: 6.0,
            },
            viewport_origin: Vec2::new(0.3, 0.6),
            ..OrthographicProjection::default_3d()
        };
        stage
            .entity(camera)
            .insert((Projection::from(lens), looking([5.0, 7.0, 20.0], [0.0; 3])));
        let picture = stage.shot();
        assert_traced(&stage, camera, &picture, level, margin, true);
        stage.assert_no_problems();
    }
}

#[test]
fn each_half_of_a_split_screen_has_its_own_reflection() {
    let as_games_run = Setup {
        pipelined: true,
        async_pipelines: true,
        ..default()
    };
    let mut stage = Stage::with(8, 4, as_games_run, |_| {});
    scene(&mut stage, 0.0, 1.0);
    let cameras = [(0, [0.0, 1.5, 8.0]), (1, [7.0, 2.0, -4.0])].map(|(index, from)| {
        let camera = stage.camera_at(looking(from, [0.0; 3]), default());
        let viewport = Viewport {
            physical_position: UVec2::X * 128 * index,
            physical_size: UVec2::splat(128),
            ..default()
        };
        let settings = Camera {
            order: index as isize,
            viewport: Some(viewport),
            ..default()
        };
        stage.entity(camera).insert(settings).id()
    });
    let picture = stage.shot();
    for camera in cameras {
        assert_traced(&stage, camera, &picture, 0.0, 1, true);
    }
    assert_eq!(helpers(&mut stage), (2, 2));
    stage.entity(cameras[0]).despawn();
    stage.frames(1);
    assert_eq!(helpers(&mut stage), (1, 1));
}

#[test]
fn a_mirror_is_hidden_from_the_game_and_rests_while_no_water_is_in_view() {
    let mut stage = Stage::with(4, 4, default(), |app| {
        let count = |cameras: Query<(), With<Camera>>| assert_eq!(cameras.count(), 1);
        app.add_systems(First, count).add_systems(Update, count);
    });
    let at_the_lake = looking([0.0, 1.5, 8.0], [0.0; 3]);
    let camera = stage.camera_at(at_the_lake, default());
    let water = scene(&mut stage, 0.0, 1.0);
    stage.shot();
    stage
        .entity(camera)
        .insert(looking([0.0, 500.0, 8.0], [0.0, 900.0, 0.0]));
    stage.frames(1);
    assert_eq!(helpers(&mut stage), (1, 0));
    stage.frames(5);
    stage.entity(camera).insert(at_the_lake);
    let picture = stage.after(1);
    assert_traced(&stage, camera, &picture, 0.0, 1, true);

    for (tier, mirrors) in [("low", false), ("high", true)] {
        stage.insert_resource(Quality::new(tier));
        let picture = stage.shot();
        assert_traced(&stage, camera, &picture, 0.0, 1, mirrors);
        assert_eq!(helpers(&mut stage).0, usize::from(mirrors));
    }
    stage.change(&water, |water| water.mirror = None);
    stage.shot();
    assert_eq!(helpers(&mut stage), (0, 0));
}

#[test]
fn a_mirrors_pipelines_are_made_before_it_draws() {
    use bevy::{material::descriptor::PipelineDescriptor, render::render_resource::PipelineCache};
    let mut stage = Stage::new(4, 4);
    let camera = stage.camera_at(looking([0.0, 500.0, 8.0], [0.0, 900.0, 0.0]), default());
    stage.entity(camera).insert(DistanceFog::default());
    scene(&mut stage, 0.0, 1.0);
    let mut meshes = stage.world_mut().query_filtered::<Entity, With<Mesh3d>>();
    for mesh in meshes.iter(stage.world()).collect::<Vec<_>>() {
        stage
            .world_mut()
            .resource_mut::<Readiness>()
            .warm_entity(mesh);
    }
    let labels = |stage: &mut Stage| -> Vec<_> {
        stage.shot();
        let pipelines = stage.render_world().resource::<PipelineCache>().pipelines();
        let labels = pipelines.map(|pipeline| match &pipeline.descriptor {
            PipelineDescriptor::RenderPipelineDescriptor(descriptor) => descriptor.label.clone(),
            _ => None,
        });
        labels.flatten().collect()
    };
    let warmed = labels(&mut stage).len();
    stage
        .entity(camera)
        .insert(looking([0.0, 1.5, 8.0], [0.0; 3]));
    // Bevy queues this one for every HDR camera. A mirror never draws with it.
    assert_eq!(labels(&mut stage)[warmed..], ["tonemapping pipeline"]);
    assert_eq!(helpers(&mut stage), (1, 1));
}

#[test]
fn a_deferred_camera_has_a_reflection_too() {
    let mut stage = Stage::with(4, 4, default(), |app| {
        app.insert_resource(DefaultOpaqueRendererMethod::deferred());
    });
    scene(&mut stage, 0.0, 1.0);
    let camera = stage.camera_at(looking([0.0, 1.5, 8.0], [0.0; 3]), default());
    stage.entity(camera).insert((DepthPrepass, DeferredPrepass));
    let picture = stage.shot();
    assert_traced(&stage, camera, &picture, 0.0, 1, true);
}

#[test]
fn a_reflection_has_the_scenes_shadows_and_lamps() {
    let mut stage = Stage::new(5, 5);
    let camera = stage.camera_at(looking([0.0, 0.5, 12.0], [0.0, 0.5, 0.0]), default());
    let water = stage.add(lake(1.0));
    stage.mesh(square(40.0), water, default());
    let white = stage.add(matte());
    stage.mesh(Rectangle::new(8.0, 8.0), white.clone(), default());
    // The sun throws the board's shadow on the wall from x = -3 to -1.
    stage.mesh(
        Cuboid::new(2.0, 6.0, 0.1),
        white,
        Transform::from_xyz(8.0, 1.0, 5.0),
    );
    let to_sun = Vec3::new(2.0, 0.0, 1.0).normalize();
    let sun = stage.sun(to_sun, 1.0);
    stage
        .entity(sun)
        .get_mut::<DirectionalLight>()
        .unwrap()
        .shadow_maps_enabled = true;
    let cascades = CascadeShadowConfigBuilder {
        num_cascades: 1,
        maximum_distance: 30.0,
        ..default()
    };
    stage.entity(sun).insert(cascades.build());
    let lamp = PointLight {
        color: LinearRgba::GREEN.into(),
        intensity: 10_000.0,
        range: 2.0,
        ..default()
    };
    stage.spawn((lamp, Transform::from_xyz(2.5, 1.5, 1.0)));
    let picture = stage.shot();
    let light_at = |point: Vec3| {
        let at = on_screen(&stage, camera, point).as_uvec2();
        Vec3::from_slice(&picture.at(at.x, at.y).map(decode))
    };
    let [shaded, lit, by_lamp] = [-2.0, 0.0, 2.5].map(|x| Vec3::new(x, 1.5, 0.0));
    assert_eq!(light_at(shaded), Vec3::ZERO);
    assert!(light_at(lit).abs_diff_eq(Vec3::splat(to_sun.z), 0.01));
    assert!(light_at(by_lamp).y > to_sun.z + 0.1);
    for point in [shaded, lit, by_lamp] {
        let image = point.with_y(-point.y);
        let cosine = (Vec3::new(0.0, 0.5, 12.0) - image).normalize().y;
        let wanted = light_at(point) * (0.02 + 0.98 * (1.0 - cosine).powi(5));
        assert!(
            light_at(image).abs_diff_eq(wanted, 0.015),
            "{} at {image}, not {wanted}",
            light_at(image)
        );
    }
}

#[test]
fn a_camera_in_a_trough_mirrors_what_is_above_the_water() {
    let mut stage = Stage::new(2, 2);
    light_evenly(&mut stage, 1.0);
    // So long a wave is a level surface here, a metre down.
    let wave = Wave {
        height: 1.0,
        length: 4000.0,
        ..HINT_OF_A_WAVE
    };
    let water = stage.add(WaterMaterial {
        waves: vec![wave],
        ..lake(1.0)
    });
    let middle = Vec3::NEG_X * 1000.0;
    let tile = stage.mesh(square(40.0), water, Transform::from_translation(middle));
    stage.entity(tile).insert(NoCpuCulling);
    for (height, color) in [(3.0, LinearRgba::RED), (-3.0, LinearRgba::GREEN)] {
        let slab = stage.add(glowing(color.into()));
        stage.mesh(
            Cuboid::new(400.0, 0.1, 400.0),
            slab,
            Transform::from_translation(middle.with_y(height)),
        );
    }
    stage.camera_at(
        looking([-1000.0, -0.5, 0.0], [-1000.0, -1.0, -3.0]),
        default(),
    );
    let [red, green, ..] = stage.shot().at(32, 24);
    assert!(red > 100 && green == 0, "{red} {green}");
}

#[test]
fn a_material_that_needs_the_depth_prepass_compiles_in_the_mirror() {
    use bevy::pbr::decal::{ForwardDecal, ForwardDecalMaterial, ForwardDecalMaterialExt};
    let mut stage = Stage::new(4, 4);
    scene(&mut stage, 0.0, 1.0);
    let camera = stage.camera_at(looking([0.0, 1.5, 8.0], [0.0; 3]), default());
    stage.entity(camera).insert(DepthPrepass);
    let decal = stage.add(ForwardDecalMaterial {
        base: StandardMaterial::from(Color::NONE),
        extension: ForwardDecalMaterialExt::default(),
    });
    stage.spawn((
        ForwardDecal,
        MeshMaterial3d(decal),
        Transform::from_xyz(1.0, 2.1, 0.0),
    ));
    let picture = stage.shot();
    assert_traced(&stage, camera, &picture, 0.0, 1, true);
    stage.assert_no_problems();
}
