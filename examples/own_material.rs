//! A game's own material on the core that Blinn-Phong stands on: a flipbook, which shows the
//! layers of an array one after another. Edit `assets/materials/sky.flipbook.ron`, or press F1.

use bevy::{
    mesh::MeshVertexBufferLayoutRef,
    pbr::{MaterialPipeline, MaterialPipelineKey},
    prelude::*,
    render::render_resource::{RenderPipelineDescriptor, ShaderType, SpecializedMeshPipelineError},
    shader::ShaderRef,
};
use bevy_texel::{
    Format, MapSlot, MapSource, MaterialState, MotionData, ReflectTexelMaterial, TexelMaterial,
    TextureRole, Variant, prelude::*, texel_bind_group,
};

/// The asset of `*.flipbook.ron` files.
#[derive(Asset, Clone, Default, Reflect)]
#[reflect(Default, TexelMaterial)]
pub struct Flipbook {
    /// Square pictures, stacked in one column.
    pub pages: TextureMap,
    /// How many of them are shown.
    #[reflect(@0.0..=256.0)]
    pub count: u32,
    /// How many times a second the whole book is shown.
    #[reflect(@0.0..=10.0)]
    pub speed: f32,
    /// Whether each page fades into the next.
    pub fades: bool,
    #[reflect(ignore)]
    state: MaterialState,
}

/// What the shader reads as `material`.
#[derive(Reflect, ShaderType)]
pub struct FlipbookUniform {
    progress: MotionData,
    count: u32,
}

impl Format for Flipbook {}

texel_bind_group!(Flipbook);

impl TexelMaterial for Flipbook {
    type Uniform = FlipbookUniform;
    type Key = bool;

    const BINDINGS: &'static str = "flipbook::bindings";
    const SLOTS: &'static [MapSlot<Self>] =
        &[MapSlot::new("pages", TextureRole::Color, |book: &Self| {
            MapSource::from(&book.pages)
        })
        .array()];

    fn state(&self) -> &MaterialState {
        &self.state
    }

    fn state_mut(&mut self) -> &mut MaterialState {
        &mut self.state
    }

    fn speeds(&self) -> Vec<Vec2> {
        vec![Vec2::X * self.speed]
    }

    fn uniform(&self) -> FlipbookUniform {
        FlipbookUniform {
            progress: self.state.cycles(0, Vec2::X * self.speed),
            count: self.count.max(1),
        }
    }

    fn key(&self) -> bool {
        self.fades
    }
}

impl Material for Flipbook {
    fn fragment_shader() -> ShaderRef {
        "shaders/flipbook.wesl".into()
    }

    fn specialize(
        _: &MaterialPipeline,
        descriptor: &mut RenderPipelineDescriptor,
        mesh: &MeshVertexBufferLayoutRef,
        key: MaterialPipelineKey<Self>,
    ) -> Result<(), SpecializedMeshPipelineError> {
        let mut variant = Variant::new(descriptor, mesh, &key);
        variant.flag("FADES", key.bind_group_data.own);
        variant.apply();
        Ok(())
    }
}

fn main() {
    App::new()
        .add_plugins((DefaultPlugins, TexelPlugins, TexelEditorPlugin))
        .register_texel_format::<Flipbook>("flipbook.ron")
        .add_systems(Startup, setup)
        .run();
}

fn setup(mut commands: Commands, assets: Res<AssetServer>) {
    commands.spawn((
        Mesh3d(assets.add(Rectangle::default().into())),
        MeshMaterial3d::<Flipbook>(assets.load("materials/sky.flipbook.ron")),
    ));
    commands.spawn((Camera3d::default(), Transform::from_xyz(0.0, 0.0, 1.5)));
}
