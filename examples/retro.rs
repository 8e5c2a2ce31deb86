//! Extends Blinn-Phong with the look of an early console: vertices snap to a grid on the screen,
//! and textures are stretched across each triangle without regard to perspective.

use bevy::{
    pbr::{ExtendedMaterial, MaterialExtension},
    prelude::*,
    render::render_resource::AsBindGroup,
    shader::ShaderRef,
};
use bevy_texel::prelude::*;

/// Blinn-Phong with the look.
pub type RetroMaterial = ExtendedMaterial<BlinnPhongMaterial, Retro>;

/// The settings of the look.
#[derive(Asset, AsBindGroup, Clone, Reflect)]
#[uniform(100, Vec4)]
pub struct Retro {
    /// The side of the grid's cells, in pixels.
    pub snap: f32,
}

/// WebGL2 wants a uniform of at least 16 bytes.
impl From<&Retro> for Vec4 {
    fn from(retro: &Retro) -> Self {
        Self::splat(retro.snap)
    }
}

const SHADER: &str = "shaders/retro.wesl";

impl MaterialExtension for Retro {
    fn vertex_shader() -> ShaderRef {
        SHADER.into()
    }

    fn fragment_shader() -> ShaderRef {
        SHADER.into()
    }

    fn prepass_vertex_shader() -> ShaderRef {
        SHADER.into()
    }

    fn prepass_fragment_shader() -> ShaderRef {
        SHADER.into()
    }
}

fn main() {
    App::new()
        .add_plugins((
            DefaultPlugins,
            TexelPlugins,
            MaterialPlugin::<RetroMaterial>::default(),
        ))
        .register_texel_material::<RetroMaterial>()
        .add_systems(Startup, setup)
        .add_systems(Update, circle)
        .run();
}

fn setup(mut commands: Commands, assets: Res<AssetServer>) {
    let retro = |file: &'static str| {
        let map = TextureMap::from(assets.load(file)).with_sampler(SamplerPreset::NEAREST);
        MeshMaterial3d(assets.add(RetroMaterial {
            base: BlinnPhongMaterial {
                shading: Shading::Gouraud,
                diffuse_map: Some(map),
                ..default()
            },
            extension: Retro { snap: 6.0 },
        }))
    };
    let floor = Plane3d::new(Vec3::Y, Vec2::splat(2.0))
        .mesh()
        .subdivisions(1);
    commands.spawn((Mesh3d(assets.add(floor.into())), retro("textures/sign.png")));
    commands.spawn((
        Mesh3d(assets.add(Cuboid::default().into())),
        retro("textures/crate.png"),
        Transform::from_xyz(0.0, 0.5, 0.0),
    ));
    commands.spawn((
        DirectionalLight {
            illuminance: 3000.0,
            shadow_maps_enabled: true,
            ..default()
        },
        Transform::from_xyz(-1.0, 2.0, 1.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.spawn((Camera3d::default(), Msaa::Off));
}

fn circle(mut camera: Single<&mut Transform, With<Camera>>, time: Res<Time>) {
    let eye = Quat::from_rotation_y(0.2 * time.elapsed_secs()) * Vec3::new(0.0, 1.8, 3.8);
    **camera = Transform::from_translation(eye).looking_at(Vec3::ZERO, Vec3::Y);
}
