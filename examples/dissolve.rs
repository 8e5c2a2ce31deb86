//! Extends Blinn-Phong with a dissolve, whose shadow dissolves too. The material has a file format
//! of its own: edit `assets/materials/crate.dissolve.ron`, or the form in the editor.

use bevy::{
    pbr::{ExtendedMaterial, MaterialExtension},
    prelude::*,
    render::render_resource::AsBindGroup,
    shader::ShaderRef,
};
use bevy_texel::{TextureRole, prelude::*};

/// Blinn-Phong, with the fields of [`Dissolve`] beside its own.
pub type Dissolving = ExtendedMaterial<BlinnPhongMaterial, Dissolve>;

/// The doc comments of these fields are the editor's hints.
#[derive(Asset, AsBindGroup, Clone, Reflect)]
pub struct Dissolve {
    /// The glow along the edge of each hole.
    #[uniform(100)]
    pub edge_color: LinearRgba,
    /// How much is gone.
    #[uniform(100)]
    #[reflect(@0.0..=1.0)]
    pub amount: f32,
    /// How far the glow reaches from a hole.
    #[uniform(100)]
    #[reflect(@0.0..=0.5)]
    pub edge_width: f32,
    /// The surface goes first where this is darkest.
    #[texture(101)]
    #[sampler(102)]
    #[reflect(@TextureRole::Data)]
    pub pattern: Option<Handle<Image>>,
}

impl Default for Dissolve {
    fn default() -> Self {
        Self {
            edge_color: LinearRgba::RED,
            amount: 0.0,
            edge_width: 0.02,
            pattern: None,
        }
    }
}

impl MaterialExtension for Dissolve {
    fn fragment_shader() -> ShaderRef {
        "shaders/dissolve.wesl".into()
    }

    fn prepass_fragment_shader() -> ShaderRef {
        Self::fragment_shader()
    }
}

fn main() {
    App::new()
        .add_plugins((DefaultPlugins, TexelPlugins, TexelEditorPlugin))
        .register_texel_format::<Dissolving>("dissolve.ron")
        .add_systems(Startup, setup)
        .run();
}

fn setup(mut commands: Commands, assets: Res<AssetServer>, mut editor: ResMut<TexelEditor>) {
    editor.visible = true;
    commands.spawn((
        Mesh3d(assets.add(Cuboid::default().into())),
        MeshMaterial3d::<Dissolving>(assets.load("materials/crate.dissolve.ron")),
        Transform::from_xyz(0.0, 0.8, 0.0),
    ));
    commands.spawn((
        Mesh3d(assets.add(Plane3d::new(Vec3::Y, Vec2::splat(4.0)).into())),
        MeshMaterial3d(assets.add(BlinnPhongMaterial::from(Color::srgb(0.7, 0.7, 0.7)))),
    ));
    commands.spawn((
        DirectionalLight {
            illuminance: 3000.0,
            shadow_maps_enabled: true,
            ..default()
        },
        Transform::from_xyz(-1.0, 1.3, 0.4).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.spawn((
        Camera3d::default(),
        Transform::from_xyz(1.5, 2.4, 3.5).looking_at(Vec3::Y * 0.4, Vec3::Y),
    ));
}
