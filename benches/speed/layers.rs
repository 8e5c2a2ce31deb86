//! Layered terrain, beside `StandardMaterial` with one of its layers.

use bevy::{mesh::VertexAttributeValues, prelude::*};
use bevy_texel::{cli::Headless, prelude::*};

use crate::{Bench, frames::studio};

const SIDE: f32 = 120.0;
const TILE: f32 = 4.0;

fn hills() -> Mesh {
    let mut mesh = Plane3d::default()
        .mesh()
        .size(SIDE, SIDE)
        .subdivisions(127)
        .build();
    if let Some(VertexAttributeValues::Float32x3(positions)) =
        mesh.attribute_mut(Mesh::ATTRIBUTE_POSITION)
    {
        for [x, y, z] in positions {
            *y = 4.0 * (0.13 * *x).sin() * (0.11 * *z).cos() + 1.2 * (0.37 * *x + 0.29 * *z).sin();
        }
    }
    mesh.with_computed_smooth_normals()
}

/// Hills that fill the frame. Each layer has colour, normal and height maps; 0 is the baseline.
fn ground(app: &mut App, layers: usize, anti_tiling: bool, preset: SamplerPreset) {
    app.add_systems(Startup, move |world: &mut World| {
        studio(world, false);
        let camera = world
            .query_filtered::<Entity, With<Camera>>()
            .single(world)
            .unwrap();
        world
            .entity_mut(camera)
            .insert(Transform::from_xyz(0.0, 22.0, 24.0).looking_at(Vec3::Z * 4.0, Vec3::Y));
        let [color, normals, heights] = ["rock", "rock_normal", "rock_height"]
            .map(|name| world.load_asset::<Image>(format!("textures/{name}.png")));
        let rules = TextureRules {
            rules: vec![TextureRule {
                path: "**".into(),
                sampler: Some(preset.into()),
                ..default()
            }],
            ..default()
        };
        let rules = world.add_asset(rules);
        world.insert_resource(ActiveTextureRules(rules));
        if layers == 0 {
            let material = StandardMaterial {
                base_color_texture: Some(color),
                normal_map_texture: Some(normals),
                uv_transform: bevy::math::Affine2::from_scale(Vec2::splat(SIDE / TILE)),
                perceptual_roughness: 0.7,
                ..default()
            };
            let mesh = Mesh3d(world.add_asset(hills().with_generated_tangents().unwrap()));
            let material = MeshMaterial3d::<StandardMaterial>(world.add_asset(material));
            world.spawn((mesh, material));
            return;
        }
        let range = |low, high| Some(Vec2::new(low, high));
        let places = [
            (None, None),
            (range(-100.0, -2.0), None),
            (range(2.5, 100.0), None),
            (None, range(32.0, 180.0)),
            (range(-100.0, -3.8), None),
            (range(4.2, 100.0), None),
            (range(-0.6, 0.6), range(0.0, 20.0)),
            (None, range(42.0, 180.0)),
        ];
        let layers = (0..layers)
            .zip(places)
            .map(|(index, (height, slope))| TerrainLayer {
                diffuse_map: Some(color.clone()),
                normal_map: Some(normals.clone().into()),
                height_map: Some(heights.clone().into()),
                tint: Color::hsl(45.0 * index as f32, 0.5, 0.8),
                tile_size: TILE,
                height,
                slope,
                ..default()
            });
        let material = TerrainMaterial {
            layers: layers.collect(),
            anti_tiling,
            ..default()
        };
        let mesh = Mesh3d(world.add_asset(hills()));
        let material = MeshMaterial3d::<TerrainMaterial>(world.add_asset(material));
        world.spawn((mesh, material));
    });
}

pub fn run(bench: &mut Bench) {
    let [trilinear, anisotropic] = [SamplerPreset::TRILINEAR, SamplerPreset::ANISOTROPIC];
    for (case, target, sides, preset) in [
        ("1", None, [(1, false), (0, false)], trilinear),
        ("4", Some(1.2), [(4, false), (0, false)], trilinear),
        (
            "4_anisotropic",
            Some(1.2),
            [(4, false), (0, false)],
            anisotropic,
        ),
        ("4_anti_tiling", None, [(4, true), (0, false)], trilinear),
        (
            "8_beside_4",
            Some(0.77),
            [(8, false), (4, false)],
            trilinear,
        ),
    ] {
        let make = |size, configure: fn(&mut App)| -> [Headless; 2] {
            sides.map(|(layers, anti_tiling)| {
                crate::app(size, |app| {
                    configure(app.add_plugins(TexelPlugins));
                    ground(app, layers, anti_tiling, preset);
                })
            })
        };
        crate::frames::time_both_ways(
            bench,
            ["layers/", "gpu/layers_"].map(|group| format!("{group}{case}")),
            target,
            make,
        );
    }
}
