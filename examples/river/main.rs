//! A river that winds through a valley: one flat mesh, whose flow map carries the ripples round
//! the bends. Edit `assets/materials/river.water.ron` while this runs.

mod course;

use std::{path::Path, process::ExitCode};

use bevy::{mesh::VertexAttributeValues, prelude::*};
use bevy_texel::{
    cli::{Orbit, StageOptions, exit_code},
    prelude::*,
};
use clap::Parser;

const SIDE: f32 = 40.0;

/// Shows a river with a flow map.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    stage: StageOptions,
}

fn main() -> ExitCode {
    let stage = Options::parse().stage;
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets");
    let root = stage.assets.clone().unwrap_or(samples);
    let scene = |app: &mut App| _ = app.add_systems(Startup, setup);
    exit_code(stage.run(App::new(), "bevy_texel river", &root, scene))
}

fn valley() -> Mesh {
    let mut mesh = Plane3d::default()
        .mesh()
        .size(SIDE, SIDE)
        .subdivisions(159)
        .build();
    if let Some(VertexAttributeValues::Float32x3(points)) =
        mesh.attribute_mut(Mesh::ATTRIBUTE_POSITION)
    {
        for [x, y, z] in points {
            let (_, from_middle) = course::course(Vec2::new(*x, *z) / SIDE + 0.5);
            let rough = (*x * 0.9).sin() * (*z * 1.1 + *x * 0.4).sin();
            *y = 1.6 - 3.0 * (-0.63 * from_middle.powi(2)).exp() + 0.15 * rough;
        }
    }
    mesh.with_computed_smooth_normals()
}

fn setup(mut commands: Commands, assets: Res<AssetServer>, mut meshes: ResMut<Assets<Mesh>>) {
    // The water covers the same square as the ground, so its UVs are those of the flow map.
    let river: Handle<WaterMaterial> = assets.load("materials/river.water.ron");
    let surface = Plane3d::default().mesh().size(SIDE, SIDE);
    commands.spawn((Mesh3d(meshes.add(surface)), MeshMaterial3d(river)));

    let ground: Handle<TerrainMaterial> = assets.load("materials/hills.terrain.ron");
    commands.spawn((Mesh3d(meshes.add(valley())), MeshMaterial3d(ground)));
    let rock: Handle<BlinnPhongMaterial> = assets.load("materials/rock.blinn_phong.ron");
    let boulder = meshes.add(Sphere::new(1.0).mesh().uv(9, 7));
    for (x, z, size) in [
        (-3.0, -0.5, 1.0),
        (1.5, -6.5, 0.8),
        (-6.0, 3.5, 0.7),
        (7.0, -3.0, 1.1),
    ] {
        let place = Transform::from_xyz(x, -0.3, z).with_scale(Vec3::new(size, 1.3 * size, size));
        commands.spawn((Mesh3d(boulder.clone()), MeshMaterial3d(rock.clone()), place));
    }

    let sun = DirectionalLight {
        illuminance: 6000.0,
        shadow_maps_enabled: true,
        ..default()
    };
    commands.spawn((
        sun,
        Transform::from_xyz(0.7, 0.7, -0.2).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.insert_resource(GlobalAmbientLight {
        brightness: 1200.0,
        ..default()
    });
    commands.insert_resource(ClearColor(Color::srgb_u8(0xc4, 0xda, 0xf0)));
    let orbit = Orbit {
        target: Vec3::new(-2.0, 0.0, -1.0),
        distance: 16.0,
        yaw: -0.8,
        pitch: 0.55,
        reach: 20.0,
    };
    commands.spawn((Camera3d::default(), orbit, orbit.transform()));
}
