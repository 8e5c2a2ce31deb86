//! Whole frames in this crate's materials, beside `StandardMaterial`.

use std::collections::HashMap;

use bevy::{
    core_pipeline::tonemapping::{DebandDither, Tonemapping},
    math::Affine2,
    prelude::*,
};
use bevy_texel::{cli::Headless, prelude::*};

use crate::{Bench, target_folder, terrain::Terrain, timed};

const SIZE: UVec2 = UVec2::new(1280, 720);

/// Both sides have the plugins, so both get the same mips and samplers. Each scene is built in
/// Blinn-Phong, and the baseline's is then turned into `StandardMaterial`.
fn pair(bench: &mut Bench, name: &str, target: f64, scene: impl Fn(&mut App)) {
    if !bench.wants(name) {
        return;
    }
    let [mut ours, mut baseline] = ["ours", "baseline"].map(|side| {
        let mut app = bench.app(SIZE, |app| scene(app.add_plugins(TexelPlugins)));
        app.settle().unwrap();
        if side == "baseline" {
            to_standard(app.world_mut());
            app.settle().unwrap();
        }
        app.picture()
            .save(&target_folder().join(format!("{}.{side}.png", name.replace('/', "-"))))
            .unwrap();
        app
    });
    let frame = |app: &mut Headless| timed(|| app.frame().unwrap());
    bench.compare(
        name,
        Some(target),
        || frame(&mut ours),
        || frame(&mut baseline),
    );
}

fn replace<M: Material>(world: &mut World, standard: impl Fn(&mut World, &M) -> StandardMaterial) {
    let mut query = world.query::<(Entity, &Mesh3d, &MeshMaterial3d<M>)>();
    let meshes: Vec<_> = query
        .iter(world)
        .map(|(entity, mesh, material)| (entity, mesh.id(), material.id()))
        .collect();
    let mut made = HashMap::new();
    for (entity, mesh, id) in meshes {
        let (handle, needs_tangents): &(Handle<StandardMaterial>, _) =
            made.entry(id).or_insert_with(|| {
                let ours = world.resource::<Assets<M>>().get(id).unwrap().clone();
                let material = standard(world, &ours);
                let needs_tangents = material.normal_map_texture.is_some();
                (world.add_asset(material), needs_tangents)
            });
        let mut meshes = world.resource_mut::<Assets<Mesh>>();
        if *needs_tangents
            && !meshes
                .get(mesh)
                .unwrap()
                .contains_attribute(Mesh::ATTRIBUTE_TANGENT)
        {
            let mut mesh = meshes.get_mut(mesh).unwrap();
            if mesh.indices().is_none() {
                let all = (0..mesh.count_vertices() as u32).collect();
                mesh.insert_indices(bevy::mesh::Indices::U32(all));
            }
            mesh.generate_tangents().unwrap();
        }
        world
            .entity_mut(entity)
            .remove::<MeshMaterial3d<M>>()
            .insert(MeshMaterial3d(handle.clone()));
    }
}

/// The image as a slot reads it: with the slot's preset, and repeating.
fn variant(world: &mut World, image: &Handle<Image>, preset: &Option<PresetRef>) -> Handle<Image> {
    let system =
        |In((image, preset)): In<(Handle<Image>, Option<PresetRef>)>, mut samplers: Samplers| {
            let preset = preset.unwrap_or_else(|| {
                match samplers.info(&image).and_then(|info| info.preset) {
                    Some(PresetRef::Inline(rule)) if rule.address_u.is_some() => {
                        PresetRef::default()
                    }
                    _ => SamplerPreset::REPEAT.into(),
                }
            });
            samplers.variant(&image, preset)
        };
    world
        .run_system_cached_with(system, (image.clone(), preset.clone()))
        .unwrap()
}

fn to_standard(world: &mut World) {
    replace(world, |world, ours: &BlinnPhongMaterial| {
        let from_heights = || world.load_asset("textures/rock_normal.png");
        let normals = ours
            .normal_map
            .as_ref()
            .map(|map| map.image.clone())
            .or(ours.bump_map.as_ref().map(|_| from_heights()));
        StandardMaterial {
            base_color: ours.diffuse,
            emissive: ours.emissive.into(),
            base_color_texture: ours
                .diffuse_map
                .as_ref()
                .map(|map| variant(world, &map.image, &map.sampler)),
            normal_map_texture: normals.map(|image| variant(world, &image, &None)),
            uv_transform: Affine2::from_scale(ours.uv.scale),
            alpha_mode: ours.alpha_mode,
            unlit: ours.unlit,
            fog_enabled: ours.fog,
            ..default()
        }
    });
    replace(world, |world, water: &WaterMaterial| StandardMaterial {
        base_color: water.deep.unwrap_or_default().with_alpha(0.8),
        base_color_texture: water
            .diffuse_map
            .as_ref()
            .map(|map| variant(world, &map.image, &None)),
        normal_map_texture: Some(variant(world, &water.ripples[0].image, &None)),
        uv_transform: Affine2::from_scale(water.uv.scale),
        alpha_mode: AlphaMode::Blend,
        ..default()
    });
}

/// A camera without MSAA or tonemapping, under a sun.
fn studio(world: &mut World, shadows: bool) {
    world.spawn((
        Camera3d::default(),
        Msaa::Off,
        Tonemapping::None,
        DebandDither::Disabled,
        Transform::from_xyz(0.0, 0.0, 8.0),
    ));
    let sun = DirectionalLight {
        illuminance: 2500.0,
        shadow_maps_enabled: shadows,
        ..default()
    };
    world.spawn((
        sun,
        Transform::from_xyz(0.4, 0.5, 1.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
}

fn wall(app: &mut App, shading: Shading, shadows: bool, point_lights: u8) {
    app.add_systems(Startup, move |world: &mut World| {
        studio(world, shadows);
        let normal_map = (shading == Shading::Phong)
            .then(|| world.load_asset::<Image>("textures/rock_normal.png").into());
        let rock = BlinnPhongMaterial {
            shading,
            normal_map,
            uv: UvTransform {
                scale: Vec2::splat(4.0),
                ..default()
            },
            ..world.load_asset::<Image>("textures/rock.png").into()
        };
        let rock = MeshMaterial3d::<BlinnPhongMaterial>(world.add_asset(rock));
        let plane = Plane3d::new(Vec3::Z, Vec2::new(6.0, 3.5))
            .mesh()
            .subdivisions(if shading == Shading::Phong { 0 } else { 31 });
        let [plane, cube] = [plane.build(), Cuboid::from_length(0.6).into()]
            .map(|mesh| Mesh3d(world.add_asset(mesh.with_generated_tangents().unwrap())));
        world.spawn((plane, rock.clone()));
        let spread = |n: u8| {
            Transform::from_xyz(
                f32::from(n % 4) * 2.6 - 3.9,
                f32::from(n / 4) * 3.0 - 1.5,
                1.0,
            )
        };
        for n in (0..8).filter(|_| shadows) {
            world.spawn((cube.clone(), rock.clone(), spread(n)));
        }
        for n in 0..point_lights {
            world.spawn((
                PointLight {
                    intensity: 15_000.0,
                    ..default()
                },
                spread(n),
            ));
        }
    });
}

fn many(world: &mut World) {
    studio(world, false);
    let (mesh, image) = (
        Mesh3d(world.add_asset(Mesh::from(Cuboid::from_length(0.05)))),
        world.load_asset::<Image>("textures/crate.png"),
    );
    let tinted = |n| BlinnPhongMaterial {
        diffuse: Color::hsl(n as f32 * 0.36, 0.5, 0.7),
        ..image.clone().into()
    };
    let materials: Vec<Handle<BlinnPhongMaterial>> =
        (0..1000).map(|n| world.add_asset(tinted(n))).collect();
    for n in 0..10_000 {
        let place = Transform::from_xyz(
            (n % 125) as f32 * 0.09 - 5.6,
            (n / 125) as f32 * 0.08 - 3.2,
            0.0,
        );
        world.spawn((
            mesh.clone(),
            MeshMaterial3d(materials[n % 1000].clone()),
            place,
        ));
    }
}

pub fn run(bench: &mut Bench) {
    pair(bench, "frame/sun", 3.0, |app| {
        wall(app, Shading::Phong, false, 0)
    });
    pair(bench, "frame/sun_shadow", 2.0, |app| {
        wall(app, Shading::Phong, true, 0)
    });
    pair(bench, "frame/lights8", 2.5, |app| {
        wall(app, Shading::Phong, false, 8)
    });
    pair(bench, "frame/lights8_gouraud", 4.0, |app| {
        wall(app, Shading::Gouraud, false, 8)
    });
    pair(bench, "frame/terrain", 2.0, |app| {
        app.add_plugins(Terrain::default());
    });
    pair(bench, "frame/many", 1.2, |app| {
        app.add_systems(Startup, many);
    });
}
