//! From a [`WaterMaterial`] to its bindings and pipeline.

use bevy::{
    asset::embedded_asset,
    mesh::MeshVertexBufferLayoutRef,
    pbr::{MaterialPipeline, MaterialPipelineKey, MeshPipelineKey},
    prelude::*,
    render::render_resource::{RenderPipelineDescriptor, SpecializedMeshPipelineError},
    shader::ShaderRef,
};

use super::{FLOW_MOTION, MAX_RIPPLES, MAX_WAVES, RIPPLE_MOTIONS, WAVE_MOTIONS, WaterMaterial};
use crate::{
    material::{
        bindings::{
            MaterialData, MaterialState, Place, Placed, ShaderVariant, WaterData, WaveData,
            bind_through_bindings,
        },
        blinn_phong::MISSING,
        plugin::TexelMaterial,
    },
    mipmap::TextureRole,
};

const SHADER: &str = "embedded://bevy_texel/material/water/water.wgsl";
const FLOW_PLACE: Place = Place::Specular;
const RIPPLE_PLACES: [Place; MAX_RIPPLES] = [Place::Normal, Place::Bump];

pub(super) fn load_shader(app: &mut App) {
    embedded_asset!(app, "water.wgsl");
}

impl TexelMaterial for WaterMaterial {
    fn maps(&self) -> Vec<Placed> {
        let mut diffuse =
            Place::Diffuse.holding("diffuse_map", self.diffuse_map.as_ref(), TextureRole::Color);
        if let Some(Placed { slot, .. }) = &mut diffuse {
            slot.usage = slot.usage.with_alpha_mode(AlphaMode::Blend, 1.0);
        }
        let ripples = RIPPLE_PLACES.iter().zip(&self.ripples);
        let ripples =
            ripples.map(|(place, map)| place.holding("ripples", Some(map), TextureRole::Normal));
        let others = [
            diffuse,
            FLOW_PLACE.holding("flow_map", self.flow_map.as_ref(), TextureRole::Data),
            Place::reflection(self.reflection_map.as_ref()),
        ];
        ripples.chain(others).flatten().collect()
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
        speeds.extend(
            self.waves
                .iter()
                .take(MAX_WAVES)
                .map(|wave| wave.cycles_per_second()),
        );
        speeds
    }

    fn state_mut(&mut self) -> &mut MaterialState {
        &mut self.state
    }
}

bind_through_bindings!(WaterMaterial, "water");

impl WaterMaterial {
    fn flow_cycles(&self) -> Vec2 {
        self.flow_map
            .as_ref()
            .map_or(Vec2::ZERO, |flow| Vec2::X / flow.period)
    }

    fn data(&self) -> MaterialData {
        let state = &self.state;
        let tint = |given: Option<Color>, plain: Color| {
            let color = match given {
                _ if state.is_missing(Place::Diffuse) => MISSING,
                Some(color) => color,
                None if state.bound(Place::Diffuse).is_some() => {
                    Color::WHITE.with_alpha(plain.alpha())
                }
                None => plain,
            };
            color.to_linear().to_vec4()
        };
        let cyclic = |index, speed| state.motion(index, speed).data(Vec2::ZERO, BVec2::TRUE);
        let water = WaterData {
            deep: tint(self.deep, Color::srgb_u8(0x0b, 0x3c, 0x5d)),
            sky: self.sky.to_linear().to_vec4(),
            depth: self.depth.max(1e-3),
            shore: self.shore.max(1e-3),
            flow_reach: self
                .flow_map
                .as_ref()
                .map_or(0.0, |flow| flow.speed * flow.period),
            fresnel: self.fresnel,
            flow: cyclic(FLOW_MOTION, self.flow_cycles()),
        };
        let reflection = self.reflection_map.clone().unwrap_or_default();
        let mut data = MaterialData {
            diffuse: tint(self.shallow, Color::srgba_u8(0x4f, 0xb3, 0xbf, 0x80)),
            specular: self.specular.to_linear().to_vec3(),
            shininess: self.shininess.max(0.0),
            reflectivity: reflection.reflectivity,
            blur: reflection.blur,
            uv: state.uv_layer(0, &self.uv, &[Place::Diffuse]),
            water,
            ..default()
        };
        for (index, (ripples, place)) in self.ripples.iter().zip(RIPPLE_PLACES).enumerate() {
            data.ripple_uvs[index] = state.uv_layer(RIPPLE_MOTIONS + index, &ripples.uv, &[place]);
            data.ripples[index] = state.normal_decode(place, ripples.strength, ripples.flip_green);
        }
        for (index, (slot, wave)) in data.waves.iter_mut().zip(&self.waves).enumerate() {
            *slot = WaveData {
                shape: (wave.cycles_per_unit(), wave.height, 0.0).into(),
                motion: cyclic(WAVE_MOTIONS + index, wave.cycles_per_second()),
            };
        }
        data
    }

    fn variant(&self) -> ShaderVariant {
        let state = &self.state;
        let mut variant = ShaderVariant::new(state);
        variant.value("WAVES", self.waves.len().min(MAX_WAVES) as u32);
        variant.map("DIFFUSE_MAP", state, Place::Diffuse, 0);
        variant.map("FLOW_MAP", state, FLOW_PLACE, 0);
        variant.map("FIRST_RIPPLES", state, RIPPLE_PLACES[0], 0);
        if state.limits.normal_maps {
            variant.map("SECOND_RIPPLES", state, RIPPLE_PLACES[1], 0);
        }
        variant.reflection(state);
        variant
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
        _: &MeshVertexBufferLayoutRef,
        key: MaterialPipelineKey<Self>,
    ) -> Result<(), SpecializedMeshPipelineError> {
        let mut variant = key.bind_group_data;
        let webgl = descriptor.vertex.shader_defs.contains(&"WEBGL2".into());
        variant.flag(
            "READS_DEPTH",
            key.mesh_key.contains(MeshPipelineKey::DEPTH_PREPASS) && !webgl,
        );
        variant.apply(descriptor, key.mesh_key);
        Ok(())
    }
}
