//! A glTF scene in Blinn-Phong, with one material replaced by a file. Space switches back and forth.

use bevy::{input::common_conditions::input_just_pressed, prelude::*};
use bevy_texel::prelude::*;

fn main() {
    App::new()
        .add_plugins((DefaultPlugins, TexelPlugins))
        .add_systems(Startup, (setup, switch).chain())
        .add_systems(Update, switch.run_if(input_just_pressed(KeyCode::Space)))
        .run();
}

fn setup(mut commands: Commands, assets: Res<AssetServer>) {
    commands.spawn(WorldAssetRoot(assets.load("models/cargo.gltf#Scene0")));
    let facing_it = |x, y, z| Transform::from_xyz(x, y, z).looking_at(Vec3::Y * 0.6, Vec3::Y);
    commands.spawn((Camera3d::default(), facing_it(2.5, 2.5, 4.0)));
    let sun = DirectionalLight {
        illuminance: 5000.0,
        shadow_maps_enabled: true,
        ..default()
    };
    commands.spawn((sun, facing_it(3.0, 4.0, 2.0)));
}

fn switch(
    scene: Single<(Entity, Has<ConvertToBlinnPhong>), With<WorldAssetRoot>>,
    assets: Res<AssetServer>,
    mut commands: Commands,
) {
    let (scene, converted) = *scene;
    if converted {
        commands.entity(scene).remove::<ConvertToBlinnPhong>();
    } else {
        // The key is the material's name in the glTF file.
        let overrides = [(
            "floor".into(),
            assets.load("materials/rock.blinn_phong.ron"),
        )]
        .into();
        commands.entity(scene).insert(ConvertToBlinnPhong {
            overrides,
            ..default()
        });
    }
}
