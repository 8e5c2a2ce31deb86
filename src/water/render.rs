//! From a [`WaterMaterial`] to its bindings and pipeline.

use bevy::{
    asset::uuid_handle,
    mesh::MeshVertexBufferLayoutRef,
    pbr::{MaterialPipeline, MaterialPipelineKey, MeshPipelineKey},
    prelude::*,
    render::{
        RenderApp,
        render_resource::{RenderPipelineDescriptor, ShaderType, SpecializedMeshPipelineError},
    },
    shader::ShaderRef,
};

use super::{FLOW_MOTION, MAX_RIPPLES, MAX_WAVES, RIPPLE_MOTIONS, WAVE_MOTIONS, WaterMaterial};
use crate::{
    material::{
        MISSING, MapSlot, MapSource, MaterialState, MotionData, NormalData, TexelMaterial, UvData,
        Variant,
        bind_group::texel_bind_group,
        maps::{cube_reflection, sphere_reflection},
    },
    mipmap::TextureRole,
    view::wesl::{add_module, add_shader},
};

const SHADER: Handle<Shader> = uuid_handle!("6f0a9c1e-3b57-4d28-9e61-7c2b8d4a5f12");
const RIPPLE_SLOTS: [&str; MAX_RIPPLES] = ["first_ripples", "second_ripples"];

pub(super) fn load_shaders(app: &mut App) {
    if app.get_sub_app(RenderApp).is_some() {
        add_module(app, "bevy_texel::water", include_str!("steps.wesl"));
        add_shader(
            app,
            &SHADER,
            "bevy_texel::water::entry",
            include_str!("entry.wesl"),
        );
    }
}

#[derive(Reflect, ShaderType)]
pub struct Uniform {
    shallow: Vec4,
    deep: Vec4,
    sky: Vec3,
    fresnel: f32,
    specular: Vec3,
    shininess: f32,
    flow: MotionData,
    uv: UvData,
    ripple_uvs: [UvData; MAX_RIPPLES],
    ripples: [NormalData; MAX_RIPPLES],
    waves: [WaveData; MAX_WAVES],
    depth: f32,
    shore: f32,
    flow_reach: f32,
    reflectivity: f32,
    blur: f32,
}

#[derive(Clone, Copy, Default, Reflect, ShaderType)]
struct WaveData {
    /// The direction in cycles per unit, and the height.
    shape: Vec4,
    motion: MotionData,
}

impl WaterMaterial {
    fn flow_cycles(&self) -> Vec2 {
        self.flow_map
            .as_ref()
            .map_or(Vec2::ZERO, |flow| Vec2::X / flow.period)
    }
}

texel_bind_group!(WaterMaterial);

impl TexelMaterial for WaterMaterial {
    type Uniform = Uniform;
    /// The number of waves.
    type Key = u8;

    const BINDINGS: &'static str = "bevy_texel::water_bindings";
    const REACH: Option<fn(&Self) -> Vec3> = Some(|water| {
        let waves = water.waves.iter().take(MAX_WAVES);
        Vec3::Y * waves.map(|wave| wave.height.abs()).sum::<f32>()
    });
    const SLOTS: &'static [MapSlot<Self>] = &[
        MapSlot::new("diffuse_map", TextureRole::Color, |m| {
            MapSource::of(m.diffuse_map.as_ref())
                .on_uv_set(0)
                .with_alpha(AlphaMode::Blend, 1.0)
        }),
        MapSlot::new(RIPPLE_SLOTS[0], TextureRole::Normal, |m: &Self| {
            MapSource::of(m.ripples.first())
        })
        .in_field("ripples"),
        MapSlot::new("cube_map", TextureRole::Color, |m: &Self| {
            cube_reflection(&m.reflection_map, &m.state)
        })
        .cube()
        .in_field("reflection_map"),
        MapSlot::new("sphere_map", TextureRole::Color, |m: &Self| {
            sphere_reflection(&m.reflection_map)
        })
        .in_field("reflection_map"),
        MapSlot::new("flow_map", TextureRole::Data, |m| {
            MapSource::of(m.flow_map.as_ref())
        }),
        MapSlot::new(RIPPLE_SLOTS[1], TextureRole::Normal, |m: &Self| {
            MapSource::of(m.ripples.get(1)).drawn_if(m.state.allows_normal_maps())
        })
        .in_field("ripples"),
    ];

    fn state(&self) -> &MaterialState {
        &self.state
    }

    fn state_mut(&mut self) -> &mut MaterialState {
        &mut self.state
    }

    fn speeds(&self) -> Vec<Vec2> {
        let mut speeds = vec![Vec2::ZERO; WAVE_MOTIONS];
        speeds[0] = self.uv.scroll;
        for (speed, ripples) in speeds[RIPPLE_MOTIONS..FLOW_MOTION]
            .iter_mut()
            .zip(&self.ripples)
        {
            *speed = ripples.uv.scroll;
        }
        speeds[FLOW_MOTION] = self.flow_cycles();
        let waves = self.waves.iter().take(MAX_WAVES);
        speeds.extend(waves.map(|wave| wave.cycles_per_second()));
        speeds
    }

    fn uniform(&self) -> Uniform {
        let state = &self.state;
        let color = |given: Option<Color>, plain: Color| {
            let color = match given {
                _ if state.is_broken("diffuse_map") => MISSING,
                Some(color) => color,
                None if state.has_map("diffuse_map") => Color::WHITE.with_alpha(plain.alpha()),
                None => plain,
            };
            color.to_linear().to_vec4()
        };
        let reflection = self.reflection_map.clone().unwrap_or_default();
        let mut uniform = Uniform {
            shallow: color(self.shallow, Color::srgba_u8(0x4f, 0xb3, 0xbf, 0x80)),
            deep: color(self.deep, Color::srgb_u8(0x0b, 0x3c, 0x5d)),
            sky: self.sky.to_linear().to_vec3(),
            fresnel: self.fresnel,
            specular: self.specular.to_linear().to_vec3(),
            shininess: self.shininess,
            flow: state.cycles(FLOW_MOTION, self.flow_cycles()),
            uv: state.uv(0, &self.uv, |slot| slot == "diffuse_map"),
            ripple_uvs: default(),
            ripples: default(),
            waves: default(),
            depth: self.depth,
            shore: self.shore,
            flow_reach: self
                .flow_map
                .as_ref()
                .map_or(0.0, |flow| flow.speed * flow.period),
            reflectivity: reflection.reflectivity,
            blur: reflection.blur,
        };
        for (index, (ripples, name)) in self.ripples.iter().zip(RIPPLE_SLOTS).enumerate() {
            uniform.ripple_uvs[index] =
                state.uv(RIPPLE_MOTIONS + index, &ripples.uv, |slot| slot == name);
            uniform.ripples[index] = state.normals(name, ripples.strength, ripples.flip_green);
        }
        for (index, (data, wave)) in uniform.waves.iter_mut().zip(&self.waves).enumerate() {
            *data = WaveData {
                shape: (wave.cycles_per_unit(), wave.height, 0.0).into(),
                motion: state.cycles(WAVE_MOTIONS + index, wave.cycles_per_second()),
            };
        }
        uniform
    }

    fn key(&self) -> u8 {
        self.waves.len().min(MAX_WAVES) as u8
    }
}

impl Material for WaterMaterial {
    fn vertex_shader() -> ShaderRef {
        SHADER.into()
    }

    fn fragment_shader() -> ShaderRef {
        SHADER.into()
    }

    fn alpha_mode(&self) -> AlphaMode {
        AlphaMode::Blend
    }

    fn enable_prepass() -> bool {
        false
    }

    fn enable_shadows() -> bool {
        false
    }

    fn specialize(
        _: &MaterialPipeline,
        descriptor: &mut RenderPipelineDescriptor,
        mesh: &MeshVertexBufferLayoutRef,
        key: MaterialPipelineKey<Self>,
    ) -> Result<(), SpecializedMeshPipelineError> {
        let mut variant = Variant::new(descriptor, mesh, &key);
        variant.cull = None;
        variant.value("WAVES", key.bind_group_data.own.into());
        let has_depth = key.mesh_key.contains(MeshPipelineKey::DEPTH_PREPASS);
        variant.flag("READS_DEPTH", has_depth && !variant.has_def("WEBGL2"));
        let is_extended = variant.is_extended(&SHADER);
        variant.flag("EXTENDED", is_extended);
        variant.flag("CUTS_OUT", is_extended);
        variant.apply();
        Ok(())
    }
}
