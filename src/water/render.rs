//! From a [`WaterMaterial`] to its bindings and pipeline.

use std::sync::Arc;

use bevy::{
    asset::uuid_handle,
    mesh::MeshVertexBufferLayoutRef,
    pbr::{MaterialPipeline, MaterialPipelineKey},
    prelude::*,
    render::{
        RenderApp,
        render_resource::{RenderPipelineDescriptor, ShaderType, SpecializedMeshPipelineError},
    },
    shader::ShaderRef,
};

use super::{
    FLOW_MOTION, FOAM_MOTION, MAX_RIPPLES, MAX_WAVES, RIPPLE_MOTIONS, Swell, WAVE_MOTIONS,
    WaterMaterial,
};
use crate::{
    material::{
        MISSING, MapSlot, MapSource, MaterialState, MotionData, NormalData, ReflectionProjection,
        TexelMaterial, UvData, Variant,
        bind_group::texel_bind_group,
        maps::{cube_reflection, sphere_reflection},
    },
    mipmap::TextureRole,
    sheet::Sheet,
    view::wesl::{add_module, add_shader},
};

const SHADER: Handle<Shader> = uuid_handle!("6f0a9c1e-3b57-4d28-9e61-7c2b8d4a5f12");
const RIPPLE_SLOTS: [&str; MAX_RIPPLES] = ["first_ripples", "second_ripples"];
/// How fast the foam's pattern churns, in cycles a second.
const CHURN: Vec2 = Vec2::new(0.11, 0.07);

pub(super) fn load_shaders(app: &mut App) {
    if app.get_sub_app(RenderApp).is_some() {
        add_module(app, "bevy_texel::water", include_str!("steps.wesl"));
        add_module(app, "bevy_texel::water_foam", include_str!("foam.wesl"));
        add_module(app, "bevy_texel::water_waves", include_str!("waves.wesl"));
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
    refraction: f32,
    foam_width: f32,
    /// How high the waves are where foam begins, and one over the height that they have left above that.
    foam_crests: Vec2,
    foam_color: Vec4,
    churn: MotionData,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    waves: u8,
    is_steep: bool,
    mirrors: bool,
    refracts: bool,
    has_foam: bool,
    mirrors_skybox: bool,
}

#[derive(Clone, Copy, Default, Reflect, ShaderType)]
struct WaveData {
    /// The fields of a `Shape`.
    shape: Vec4,
    motion: MotionData,
}

impl WaterMaterial {
    fn flow_cycles(&self) -> Vec2 {
        self.flow_map
            .as_ref()
            .map_or(Vec2::ZERO, |flow| Vec2::X / flow.period)
    }

    fn mirror_resolution(&self) -> Option<f32> {
        let mirror = self.mirror.filter(|_| self.state.water_effects().mirror);
        mirror.map(|mirror| mirror.resolution)
    }

    /// The crests of several waves seldom all meet, so the top is taken to be lower than their sum.
    fn foam_crests(&self, share: f32) -> Vec2 {
        let heights = || self.shapes().map(|shape| shape.height);
        let usual = heights().map(|height| height * height).sum::<f32>().sqrt();
        let top = usual.midpoint(heights().sum());
        let covered = 2.0 * share * top;
        Vec2::new(
            top - covered,
            if covered > 1e-6 { covered.recip() } else { 0.0 },
        )
    }
}

texel_bind_group!(WaterMaterial);

impl TexelMaterial for WaterMaterial {
    type Uniform = Uniform;
    type Key = Key;

    const BINDINGS: &'static str = "bevy_texel::water_bindings";
    const IS_BINDLESS: bool = false;
    const REACH: Option<fn(&Self) -> Vec3> = Some(|water| {
        let reaches = water.shapes().map(|shape| {
            let sway = shape.cycles_per_unit * shape.sway;
            Vec3::new(sway.x, shape.height, sway.y).abs()
        });
        reaches.sum()
    });
    const SHEET: Option<fn(&Self, &Time<Virtual>) -> Sheet> = Some(|water, time| {
        let swell = Swell::of(water, time);
        Sheet {
            lift: Some(Arc::new(move |position| swell.height_at(position))),
            mirror: water.mirror_resolution(),
        }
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
        speeds[FOAM_MOTION] = CHURN;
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
        let foam = self.foam.unwrap_or_default();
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
            refraction: self.refraction,
            foam_width: foam.width,
            foam_crests: self.foam_crests(foam.crests),
            foam_color: foam.color.to_linear().to_vec4(),
            churn: state.cycles(FOAM_MOTION, CHURN),
        };
        for (index, (ripples, name)) in self.ripples.iter().zip(RIPPLE_SLOTS).enumerate() {
            uniform.ripple_uvs[index] =
                state.uv(RIPPLE_MOTIONS + index, &ripples.uv, |slot| slot == name);
            uniform.ripples[index] = state.normals(name, ripples.strength, ripples.flip_green);
        }
        for (index, (shape, wave)) in self.shapes().zip(&self.waves).enumerate() {
            uniform.waves[index] = WaveData {
                shape: (shape.cycles_per_unit, shape.height, shape.sway).into(),
                motion: state.cycles(WAVE_MOTIONS + index, wave.cycles_per_second()),
            };
        }
        uniform
    }

    fn key(&self) -> Key {
        let allowed = self.state.water_effects();
        let projection = self.reflection_map.as_ref().map(|map| map.projection);
        Key {
            waves: self.shapes().count() as u8,
            is_steep: self.shapes().any(|shape| shape.sway > 0.0),
            mirrors: self.mirror_resolution().is_some(),
            refracts: self.refraction > 0.0 && allowed.refraction,
            has_foam: self.foam.is_some() && allowed.foam,
            mirrors_skybox: projection == Some(ReflectionProjection::Skybox),
        }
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
        let own = key.bind_group_data.own;
        variant.value("WAVES", own.waves.into());
        variant.flag("HAS_WAVES", own.waves > 0);
        variant.flag("STEEP_WAVES", own.is_steep);
        variant.flag("REFRACTION", own.refracts);
        variant.flag("FOAM", own.has_foam);
        variant.flag("MIRRORS_SKYBOX", own.mirrors_skybox);
        let is_extended = variant.is_extended(&SHADER);
        // A flat surface never covers itself, so blending is enough for it.
        variant.reads_color = own.waves > 0 || own.refracts || is_extended;
        variant.reads_mirror = own.mirrors;
        variant.flag("EXTENDED", is_extended);
        variant.flag("CUTS_OUT", is_extended);
        variant.apply();
        Ok(())
    }
}
