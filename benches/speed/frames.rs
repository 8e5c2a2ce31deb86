//! Whole frames in this crate's materials, beside `StandardMaterial`.

use bevy::{
    core_pipeline::tonemapping::{DebandDither, Tonemapping},
    diagnostic::DiagnosticsStore,
    prelude::*,
    render::diagnostic::RenderDiagnosticsPlugin,
};
use bevy_texel::{cli::Headless, prelude::*};

use crate::{
    Bench, HD, UHD,
    models::{self, Light},
    standard::to_standard,
    terrain::Terrain,
};

/// A camera without MSAA or tonemapping, under a sun.
pub fn studio(world: &mut World, shadows: bool) {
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

pub fn wall(app: &mut App, shading: Shading, shadows: bool, point_lights: u8) {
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
                f32::from(n % 4) * 2.6 - 3.9 + f32::from(n / 8) * 0.07,
                f32::from(n / 4 % 2) * 3.0 - 1.5,
                1.0,
            )
        };
        for n in (0..8).filter(|_| shadows) {
            world.spawn((cube.clone(), rock.clone(), spread(n)));
        }
        for n in 0..point_lights {
            world.spawn((
                PointLight {
                    intensity: 120_000.0 / f32::from(point_lights.max(8)),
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

/// Without the water's effects that the baseline has nothing like.
fn plain_terrain(app: &mut App) {
    let overrides = bevy_texel::QualityOverrides {
        water_mirror: Some(false),
        water_refraction: Some(false),
        water_foam: Some(false),
        ..default()
    };
    app.add_plugins(Terrain::default())
        .insert_resource(Quality {
            overrides,
            ..default()
        });
}

enum Scene {
    /// Built in Blinn-Phong. The baseline's is then turned into `StandardMaterial`.
    Ours(Box<dyn Fn(&mut App)>),
    /// Built in `StandardMaterial`. Our side converts it.
    Models(Light),
}

/// Each with its target.
fn scenes() -> Vec<(String, Option<f64>, Scene)> {
    let walled = |shading, shadows, lights| {
        Scene::Ours(Box::new(move |app| wall(app, shading, shadows, lights)))
    };
    let named = [
        ("models", Some(2.3), Scene::Models(Light::Sun)),
        ("night", Some(2.0), Scene::Models(Light::Lamps(24, 0))),
        ("night_shadows", None, Scene::Models(Light::Lamps(24, 2))),
        ("night_100", None, Scene::Models(Light::Lamps(100, 0))),
        ("environment", Some(2.0), Scene::Models(Light::Environment)),
        ("sun", Some(2.5), walled(Shading::Phong, false, 0)),
        ("sun_shadow", Some(2.5), walled(Shading::Phong, true, 0)),
        (
            "lights8_gouraud",
            Some(5.0),
            walled(Shading::Gouraud, false, 8),
        ),
        ("terrain", Some(2.0), Scene::Ours(Box::new(plain_terrain))),
        (
            "many",
            Some(1.5),
            Scene::Ours(Box::new(|app| _ = app.add_systems(Startup, many))),
        ),
    ];
    let lights = [1, 3, 8, 9, 20, 33, 64, 150].map(|count| {
        let target = (count <= 64).then_some(if count == 8 { 3.0 } else { 2.5 });
        (
            format!("lights{count}"),
            target,
            walled(Shading::Phong, false, count),
        )
    });
    let named = named
        .into_iter()
        .map(|(name, target, scene)| (name.into(), target, scene));
    named.chain(lights).collect()
}

/// Both sides have the plugins, so both get the same mips and samplers.
fn sides(size: UVec2, scene: &Scene, configure: fn(&mut App)) -> [Headless; 2] {
    let mut sides = [(); 2].map(|()| {
        crate::app(size, |app| {
            configure(app.add_plugins(TexelPlugins));
            if let Scene::Ours(build) = scene {
                build(app);
            }
        })
    });
    match scene {
        Scene::Ours(_) => {
            sides[1].settle().unwrap();
            to_standard(sides[1].world_mut());
        }
        Scene::Models(light) => {
            sides
                .iter_mut()
                .for_each(|app| models::spawn(app.world_mut(), *light));
            sides[0].init_resource::<ConvertAllToBlinnPhong>();
        }
    }
    sides
}

/// The milliseconds that the GPU spent in each pass of a recent frame.
fn pass_times(app: &Headless) -> impl Iterator<Item = (&str, f64)> {
    let diagnostics = app.world().resource::<DiagnosticsStore>().iter();
    diagnostics.filter_map(|diagnostic| {
        let path = diagnostic.path().as_str().strip_prefix("render/")?;
        let pass = path
            .strip_suffix("/elapsed_gpu")
            .filter(|pass| !pass.contains('/'))?;
        Some((pass, diagnostic.value()?))
    })
}

fn timestamps(
    bench: &mut Bench,
    name: &str,
    target: Option<f64>,
    [mut ours, mut baseline]: [Headless; 2],
) {
    [&mut ours, &mut baseline]
        .into_iter()
        .for_each(|app| app.settle().unwrap());
    let all_passes = |app: &mut Headless| {
        app.frame().unwrap();
        std::time::Duration::from_secs_f64(pass_times(app).map(|pass| pass.1 / 1000.0).sum())
    };
    bench.compare(
        name,
        target,
        || all_passes(&mut ours),
        || all_passes(&mut baseline),
    );
    let theirs: std::collections::HashMap<_, _> = pass_times(&baseline).collect();
    for (pass, ours) in pass_times(&ours).filter(|pass| pass.1 >= 0.01) {
        Bench::detail(pass, [ours, theirs.get(pass).copied().unwrap_or_default()]);
    }
}

/// Times two scenes by whole frames under the first name, and by the GPU's timestamps under the second.
pub fn time_both_ways(
    bench: &mut Bench,
    [whole, on_gpu]: [String; 2],
    target: Option<f64>,
    sides: impl Fn(UVec2, fn(&mut App)) -> [Headless; 2],
) {
    if bench.wants(&whole) {
        bench.compare_frames(&whole, target, sides(HD, |_| {}));
    }
    if bench.wants(&on_gpu) {
        timestamps(
            bench,
            &on_gpu,
            target,
            sides(UHD, |app| _ = app.add_plugins(RenderDiagnosticsPlugin)),
        );
    }
}

pub fn run(bench: &mut Bench) {
    for (name, target, scene) in scenes() {
        let names = ["frame", "gpu"].map(|group| format!("{group}/{name}"));
        time_both_ways(bench, names, target, |size, configure| {
            sides(size, &scene, configure)
        });
    }
}
