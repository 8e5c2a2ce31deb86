//! One material from a file. Edit `assets/materials/crate.blinn_phong.ron` while this runs.

use bevy::prelude::*;
use bevy_texel::prelude::*;

fn main() {
    App::new()
        .add_plugins((DefaultPlugins, TexelPlugins))
        .add_systems(Startup, setup)
        .run();
}

fn setup(mut commands: Commands, assets: Res<AssetServer>) {
    let wood: Handle<BlinnPhongMaterial> = assets.load("materials/crate.blinn_phong.ron");
    commands.spawn((
        Mesh3d(assets.add(Cuboid::default().into())),
        MeshMaterial3d(wood),
    ));
    let above = Transform::from_xyz(1.2, 1.4, 2.2).looking_at(Vec3::ZERO, Vec3::Y);
    commands.spawn((Camera3d::default(), above));
    commands.spawn((DirectionalLight::default(), above));
}
