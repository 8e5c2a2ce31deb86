//! Scenes as games have them: converted models on a floor, under Bevy's default camera.

use std::f32::consts::TAU;

use bevy::{
    image::{ImageLoaderSettings, ToExtents},
    math::Affine2,
    prelude::*,
    render::render_resource::{TextureDimension, TextureFormat},
};
use bevy_texel::prelude::*;

#[derive(Clone, Copy)]
pub enum Light {
    Sun,
    /// A dim moon, and so many short-range lamps, of which so many cast shadows.
    Lamps(u32, u32),
    Environment,
}

/// Patches of metal among rough and smooth paint, as glTF packs them.
fn metallic_roughness() -> Image {
    const SIDE: u32 = 256;
    let texels = (0..SIDE * SIDE).flat_map(|index| {
        let at = UVec2::new(index % SIDE, index / SIDE).as_vec2() * TAU / SIDE as f32;
        let metal = (3.0 * at.x).sin() * (2.0 * at.y).sin() > 0.4;
        [
            255,
            (170.0 + 60.0 * (5.0 * at.y).sin()) as u8,
            255 * u8::from(metal),
            255,
        ]
    });
    let size = UVec2::splat(SIDE).to_extents();
    Image::new(
        size,
        TextureDimension::D2,
        texels.collect(),
        TextureFormat::Rgba8Unorm,
        default(),
    )
}

fn material(world: &mut World, hue: f32, tiles: f32) -> MeshMaterial3d<StandardMaterial> {
    let server = world.resource::<AssetServer>();
    let linear = |settings: &mut ImageLoaderSettings| settings.is_srgb = false;
    let normals = server
        .load_builder()
        .with_settings(linear)
        .load("textures/rock_normal.png");
    let material = StandardMaterial {
        base_color: Color::hsl(hue, 0.4, 0.8),
        base_color_texture: Some(server.load("textures/rock.png")),
        normal_map_texture: Some(normals),
        metallic_roughness_texture: Some(server.add(metallic_roughness())),
        metallic: 1.0,
        perceptual_roughness: 1.0,
        uv_transform: Affine2::from_scale(Vec2::splat(tiles)),
        ..default()
    };
    MeshMaterial3d(world.add_asset(material))
}

/// Ten models of 2,000 to 5,000 triangles each.
pub fn spawn(world: &mut World, light: Light) {
    let rules = TextureRules {
        rules: vec![TextureRule {
            sampler: Some(SamplerPreset::REPEAT.into()),
            ..default()
        }],
        ..default()
    };
    let rules = world.add_asset(rules);
    world.insert_resource(ActiveTextureRules(rules));
    let eye = Transform::from_xyz(0.0, 4.5, 7.0).looking_at(Vec3::new(0.0, 0.0, 0.5), Vec3::Y);
    let camera = world.spawn((Camera3d::default(), eye)).id();

    let mut add = |mesh: Mesh, hue, tiles, place| {
        let mesh = Mesh3d(world.add_asset(mesh.with_generated_tangents().unwrap()));
        let material = material(world, hue, tiles);
        world.spawn((mesh, material, place));
    };
    add(
        Plane3d::new(Vec3::Y, Vec2::splat(40.0)).into(),
        40.0,
        20.0,
        Transform::default(),
    );
    for n in 0..10 {
        let mesh = match n % 3 {
            0 => Sphere::new(0.8).mesh().uv(64, 32),
            1 => Torus::new(0.35, 0.85)
                .mesh()
                .major_resolution(64)
                .minor_resolution(32)
                .build(),
            _ => Capsule3d::new(0.5, 0.8)
                .mesh()
                .longitudes(48)
                .latitudes(32)
                .build(),
        };
        let place =
            Transform::from_xyz((n % 5) as f32 * 2.0 - 4.0, 0.9, (n / 5) as f32 * 3.0 - 1.0);
        add(
            mesh,
            n as f32 * 36.0,
            2.0,
            place.with_rotation(Quat::from_rotation_x(0.7)),
        );
    }

    let sun = DirectionalLight {
        illuminance: if matches!(light, Light::Lamps(..)) {
            150.0
        } else {
            4000.0
        },
        shadow_maps_enabled: true,
        ..default()
    };
    world.spawn((
        sun,
        Transform::from_xyz(1.0, 1.6, 0.8).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    match light {
        Light::Sun => {}
        Light::Lamps(count, shadowed) => {
            for n in 0..count {
                let lamp = PointLight {
                    color: Color::hsl(n as f32 * 47.0 % 360.0, 0.6, 0.7),
                    intensity: 40_000.0,
                    range: 3.0,
                    shadow_maps_enabled: n < shadowed,
                    ..default()
                };
                // A sunflower's spiral spreads any count evenly.
                let at = Vec2::from_angle(n as f32 * 2.4)
                    * 7.0
                    * ((n as f32 + 0.5) / count as f32).sqrt();
                world.spawn((lamp, Transform::from_xyz(at.x, 1.9, at.y - 1.0)));
            }
        }
        Light::Environment => {
            let [top, middle, bottom] = [(0.3, 0.5, 1.0), (0.9, 0.8, 0.7), (0.2, 0.15, 0.1)]
                .map(|(r, g, b)| Color::srgb(r, g, b));
            let sky = EnvironmentMapLight::hemispherical_gradient(
                &mut world.resource_mut::<Assets<Image>>(),
                top,
                middle,
                bottom,
            );
            world.entity_mut(camera).insert(EnvironmentMapLight {
                intensity: 900.0,
                ..sky
            });
        }
    }
}
