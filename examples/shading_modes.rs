//! From the left: Flat, Gouraud and Phong shading, then Phong with a normal map and a bump map.

use bevy::prelude::*;
use bevy_texel::prelude::*;

fn main() {
    App::new()
        .add_plugins((DefaultPlugins, TexelPlugins))
        .add_systems(Startup, setup)
        .add_systems(Update, swing_light)
        .run();
}

fn setup(mut commands: Commands, assets: Res<AssetServer>) {
    let clay = |shading| BlinnPhongMaterial {
        shading,
        specular: Color::srgb(0.4, 0.4, 0.4),
        uv: UvTransform {
            scale: Vec2::new(2.0, 1.0),
            ..default()
        },
        ..Color::srgb(0.7, 0.35, 0.2).into()
    };
    let materials = [
        clay(Shading::Flat),
        clay(Shading::Gouraud),
        clay(Shading::Phong),
        BlinnPhongMaterial {
            normal_map: Some(assets.load("textures/rock_normal.png").into()),
            ..clay(Shading::Phong)
        },
        BlinnPhongMaterial {
            bump_map: Some(BumpMap {
                depth: 0.1,
                ..assets.load("textures/rock_height.png").into()
            }),
            ..clay(Shading::Phong)
        },
    ];
    let ball = assets.add(Sphere::new(0.9).mesh().uv(20, 10));
    for (index, material) in materials.into_iter().enumerate() {
        let place =
            Transform::from_xyz(index as f32 * 2.0 - 4.0, 0.0, 0.0).looking_to(Vec3::Y, Vec3::X);
        commands.spawn((
            Mesh3d(ball.clone()),
            MeshMaterial3d(assets.add(material)),
            place,
        ));
    }
    commands.spawn(DirectionalLight {
        illuminance: 4000.0,
        ..default()
    });
    let lens = PerspectiveProjection {
        fov: 0.3,
        ..default()
    };
    commands.spawn((
        Camera3d::default(),
        Projection::from(lens),
        Transform::from_xyz(0.0, 0.0, 20.0),
    ));
}

fn swing_light(mut sun: Single<&mut Transform, With<DirectionalLight>>, time: Res<Time>) {
    sun.rotation = Quat::from_euler(
        EulerRot::YXZ,
        ops::sin(time.elapsed_secs() * 0.5),
        -0.6,
        0.0,
    );
}
