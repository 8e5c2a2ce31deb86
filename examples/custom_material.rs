//! A game's own toon material, on this crate's lighting and sampling modules.

use bevy::{prelude::*, render::render_resource::AsBindGroup, shader::ShaderRef};
use bevy_texel::{Emulation, prelude::*};

#[derive(Asset, AsBindGroup, Clone, Reflect)]
struct Toon {
    #[texture(0)]
    #[sampler(1)]
    map: Handle<Image>,
    #[uniform(2)]
    emulation: Emulation,
}

impl Material for Toon {
    fn fragment_shader() -> ShaderRef {
        "shaders/toon.wesl".into()
    }
}

fn main() {
    App::new()
        .add_plugins((
            DefaultPlugins,
            TexelPlugins,
            MaterialPlugin::<Toon>::default(),
        ))
        .register_texel_material::<Toon>()
        .add_systems(Startup, setup)
        .add_systems(Update, follow_preset)
        .run();
}

fn setup(mut commands: Commands, assets: Res<AssetServer>, mut samplers: Samplers) {
    let map = assets.load("textures/sign.png");
    samplers.assign(&map, SamplerPreset::BICUBIC);
    let toon = assets.add(Toon {
        map,
        emulation: default(),
    });
    let upright = Transform::from_rotation(Quat::from_euler(EulerRot::YXZ, 1.6, -1.57, 0.0));
    commands.spawn((
        Mesh3d(assets.add(Sphere::new(1.0).mesh().uv(48, 24))),
        MeshMaterial3d(toon),
        upright,
    ));
    commands.spawn((
        DirectionalLight {
            illuminance: 4000.0,
            ..default()
        },
        Transform::from_xyz(-1.0, 1.0, 1.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.spawn((Camera3d::default(), Transform::from_xyz(0.0, 0.0, 4.0)));
}

/// Hands the shader the part of the image's preset that its sampler cannot do.
fn follow_preset(
    toons: Query<&MeshMaterial3d<Toon>>,
    mut materials: ResMut<Assets<Toon>>,
    samplers: Samplers,
) {
    for toon in &toons {
        if let Some(mut toon) = materials.get_mut(toon)
            && let Some(emulation) = samplers
                .info(&toon.map)
                .map(|info| info.sampling.emulation())
            && toon.emulation != emulation
        {
            toon.emulation = emulation;
        }
    }
}
