//! A game's own `TexelMaterial`, at its smallest. `examples.rs` has one with a map.

use bevy::{asset::uuid_handle, render::render_resource::ShaderType, shader::ShaderRef};
use bevy_texel::{
    Format, MapSlot, MaterialState, ReflectTexelMaterial, TexelMaterial, texel_bind_group,
};

use crate::{extensions::environment, harness::*};

const SHADER: Handle<Shader> = uuid_handle!("0c7d1b52-64a1-4c1e-8f3a-5d2e9b7a4c02");
const SOURCE: &str = "
import bevy_pbr::render::{forward_io::VertexOutput, mesh_bindings::mesh};
import grey::bindings::{material, select_material};
@fragment fn fragment(in: VertexOutput) -> @location(0) vec4<f32> {
    select_material(mesh[in.instance_index].material_and_lightmap_bind_group_slot & 0xffffu);
    return vec4(vec3(f32(material.eighths) / 8.0), 1.0);
}";

#[derive(Asset, Clone, Default, Reflect)]
#[reflect(Default, TexelMaterial)]
struct Grey {
    #[reflect(@0..=4)]
    eighths: u32,
    #[reflect(ignore)]
    state: MaterialState,
}

#[derive(Reflect, ShaderType)]
struct GreyUniform {
    eighths: u32,
}

impl Format for Grey {}

texel_bind_group!(Grey);

impl TexelMaterial for Grey {
    type Uniform = GreyUniform;
    type Key = ();
    const BINDINGS: &'static str = "grey::bindings";
    const SLOTS: &'static [MapSlot<Self>] = &[];

    fn state(&self) -> &MaterialState {
        &self.state
    }
    fn state_mut(&mut self) -> &mut MaterialState {
        &mut self.state
    }
    fn uniform(&self) -> GreyUniform {
        GreyUniform {
            eighths: self.eighths,
        }
    }
    fn key(&self) {}
}

/// It applies no `Variant`, so its pipelines have Bevy's layout.
impl Material for Grey {
    fn fragment_shader() -> ShaderRef {
        SHADER.into()
    }
}

#[test]
fn each_one_without_slots_reads_its_own_uniform() {
    let mut stage = Stage::with(3, 1, default(), |app| {
        app.register_texel_format::<Grey>("grey.ron");
        let mut shaders = app.world_mut().resource_mut::<Assets<Shader>>();
        shaders
            .insert(&SHADER, Shader::from_wesl(SOURCE, "grey.wesl"))
            .unwrap();
    });
    let (camera, light) = (stage.camera(), environment(&mut stage, WHITE));
    stage.entity(camera).insert(light);
    for (cell, eighths) in (0..).zip([1, 2, 10]) {
        stage.show(
            cell,
            Grey {
                eighths,
                ..default()
            },
        );
    }
    let picture = stage.shot();
    for (cell, grey) in (0..).zip([0.125, 0.25, 0.5]) {
        assert_near(picture.middle(cell), pixel(Vec3::splat(grey)), 1);
    }
    stage.assert_problem("Grey made in code: error: `eighths` takes a number from 0 to 4, not 10");
}
