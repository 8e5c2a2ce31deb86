//! From a [`BlinnPhongMaterial`] to its bindings and pipelines.

use bevy::{
    asset::{load_internal_asset, uuid_handle},
    mesh::MeshVertexBufferLayoutRef,
    pbr::{MaterialPipeline, MaterialPipelineKey, MeshPipelineKey},
    prelude::*,
    render::{
        RenderApp,
        render_resource::{
            Face, RenderPipelineDescriptor, ShaderType, SpecializedMeshPipelineError,
        },
    },
    shader::{ShaderRef, load_shader_library},
};

use super::{BlinnPhongMaterial, Cull};
use crate::{
    material::{
        MISSING, MapSlot, MapSource, MaterialState, NormalData, ReflectionProjection, Shading,
        TexelMaterial, UvData, Variant, bind_group::texel_bind_group, maps::reflection,
    },
    mipmap::TextureRole::{Color, Data, Normal},
    view::wgsl::{add_module, with_constants},
};

const SHADER: Handle<Shader> = uuid_handle!("6f0a9c1e-3b57-4d28-9e61-7c2b8d4a5f10");

/// A blended surface casts a shadow where its alpha reaches this, as with `StandardMaterial`.
const BLENDED_SHADOW_CUTOFF: f32 = 0.05;

/// What the shader skips with a branch. A variant for each would gain little, and would have to be
/// compiled whenever an edit turns one on.
const FEATURES: [(&str, u32); 6] = [
    ("HAS_EMISSIVE_MAP", 1),
    ("HAS_SPECULAR_MAP", 1 << 1),
    ("HAS_OCCLUSION_MAP", 1 << 2),
    ("HAS_METAL_OR_SHEEN", 1 << 3),
    ("TURNS_NORMALS", 1 << 4),
    ("BLENDS", 1 << 5),
];

pub(super) fn load_shaders(app: &mut App) {
    if app.get_sub_app(RenderApp).is_some() {
        load_shader_library!(app, "gouraud.wgsl");
        load_shader_library!(app, "steps.wgsl");
        add_module(
            app,
            "surface.wgsl",
            with_constants(include_str!("surface.wgsl"), &FEATURES),
        );
        load_internal_asset!(app, SHADER, "entry.wgsl", Shader::from_wgsl);
    }
}

#[derive(Reflect, ShaderType)]
pub struct Uniform {
    diffuse: Vec4,
    specular: Vec3,
    shininess: f32,
    emissive: Vec3,
    cutoff: f32,
    ambient: Vec3,
    opacity: f32,
    metallic: f32,
    bump_depth: f32,
    reflectivity: f32,
    blur: f32,
    uv: UvData,
    normal: NormalData,
    lightmap_exposure: f32,
    sheen: f32,
    occlusion_strength: f32,
    tinted_transmission: f32,
    features: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    /// `None` for an unlit surface.
    shading: Option<Shading>,
    face_normals: bool,
    alpha: AlphaRule,
    tinted_transmission: bool,
    double_sided: bool,
    fog: bool,
    cull: Option<Face>,
    depth_bias: i32,
}

/// What the shader does about an `AlphaMode`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum AlphaRule {
    Opaque,
    Mask,
    Blend,
    Premultiplied,
    Add,
}

impl BlinnPhongMaterial {
    fn lit_shading(&self) -> Option<Shading> {
        (!self.unlit).then(|| self.state.shading(self.shading))
    }

    fn alpha_rule(&self) -> AlphaRule {
        match self.state.alpha_mode(self.alpha_mode) {
            AlphaMode::Opaque => AlphaRule::Opaque,
            AlphaMode::Mask(_) | AlphaMode::AlphaToCoverage => AlphaRule::Mask,
            AlphaMode::Blend | AlphaMode::Multiply => AlphaRule::Blend,
            AlphaMode::Premultiplied => AlphaRule::Premultiplied,
            AlphaMode::Add => AlphaRule::Add,
        }
    }

    /// Whether the UV transforms turn or mirror the normal map.
    fn turns_normals(&self) -> bool {
        let own = self
            .normal_map
            .as_ref()
            .and_then(|map| map.transform)
            .unwrap_or_default();
        let transforms = [(self.uv.scale, self.uv.rotation), (own.scale, own.rotation)];
        transforms
            .iter()
            .any(|(scale, rotation)| *rotation != 0.0 || scale.min_element() < 0.0)
            && (self.uv.scale * own.scale).element_product() != 0.0
    }

    /// The bits of [`FEATURES`].
    fn features(&self) -> u32 {
        let is_on = [
            self.state.has_map("emissive_map"),
            self.state.has_map("specular_map"),
            self.state.has_map("occlusion_map"),
            self.metallic > 0.0 || self.sheen > 0.0,
            self.turns_normals(),
            self.alpha_rule() != AlphaRule::Opaque,
        ];
        FEATURES
            .iter()
            .zip(is_on)
            .map(|((_, bit), is_on)| bit * u32::from(is_on))
            .sum()
    }

    /// Whether normal and bump maps are drawn.
    fn tilts(&self) -> bool {
        self.state.allows_normal_maps()
            && self
                .lit_shading()
                .is_some_and(|shading| shading != Shading::Gouraud)
    }
}

texel_bind_group!(BlinnPhongMaterial);

impl TexelMaterial for BlinnPhongMaterial {
    type Uniform = Uniform;
    type Key = Key;

    const BINDINGS: &'static str = "bevy_texel::blinn_phong_bindings";
    const PREPASS_SHADER: Option<Handle<Shader>> = Some(SHADER);
    const SLOTS: &'static [MapSlot<Self>] = &[
        MapSlot::new("diffuse_map", Color, |m| {
            MapSource::of(m.diffuse_map.as_ref()).with_alpha(m.alpha_mode, m.diffuse.alpha())
        }),
        MapSlot::new("normal_map", Normal, |m| {
            MapSource::of(m.normal_map.as_ref()).drawn_if(m.tilts())
        }),
        MapSlot::new("emissive_map", Color, |m: &Self| {
            MapSource::of(m.emissive_map.as_ref()).drawn_if(!m.unlit)
        })
        .branched(),
        MapSlot::new("metallic_roughness_map", Data, |m| {
            MapSource::of(m.metallic_roughness_map.as_ref()).drawn_if(!m.unlit)
        }),
        MapSlot::new("specular_map", Color, |m: &Self| {
            let is_replaced = MapSource::of(m.metallic_roughness_map.as_ref()).is_some();
            MapSource::of(m.specular_map.as_ref()).drawn_if(!m.unlit && !is_replaced)
        })
        .branched(),
        MapSlot::new("cube_map", Color, |m: &Self| {
            reflection(&m.reflection_map, ReflectionProjection::Cube).drawn_if(!m.unlit)
        })
        .cube()
        .in_field("reflection_map"),
        MapSlot::new("sphere_map", Color, |m: &Self| {
            reflection(&m.reflection_map, ReflectionProjection::Sphere).drawn_if(!m.unlit)
        })
        .in_field("reflection_map"),
        MapSlot::new("bump_map", Data, |m: &Self| {
            MapSource::of(m.bump_map.as_ref()).drawn_if(m.tilts())
        })
        .red_only(),
        MapSlot::new("occlusion_map", Data, |m: &Self| {
            MapSource::of(m.occlusion_map.as_ref()).drawn_if(!m.unlit)
        })
        .red_only()
        .branched(),
    ];

    fn state(&self) -> &MaterialState {
        &self.state
    }

    fn state_mut(&mut self) -> &mut MaterialState {
        &mut self.state
    }

    fn speeds(&self) -> Vec<Vec2> {
        vec![self.uv.scroll]
    }

    fn uniform(&self) -> Uniform {
        let state = &self.state;
        let normal_map = self.normal_map.clone().unwrap_or_default();
        let reflection = self.reflection_map.clone().unwrap_or_default();
        let diffuse = match state.is_broken("diffuse_map") {
            true => MISSING,
            false => self.diffuse,
        };
        Uniform {
            diffuse: diffuse.to_linear().to_vec4(),
            specular: self.specular.to_linear().to_vec3(),
            shininess: self.shininess,
            emissive: self.emissive.to_linear().to_vec3() * self.emissive_strength,
            cutoff: match state.alpha_mode(self.alpha_mode) {
                AlphaMode::Mask(cutoff) => cutoff,
                AlphaMode::AlphaToCoverage => 0.5,
                _ => BLENDED_SHADOW_CUTOFF,
            },
            ambient: self.ambient.to_linear().to_vec3(),
            opacity: 1.0 - self.transmission,
            metallic: self.metallic,
            bump_depth: self.bump_map.as_ref().map_or(0.0, |map| map.depth),
            reflectivity: reflection.reflectivity,
            blur: reflection.blur,
            uv: state.uv(0, &self.uv, |slot| {
                !matches!(slot, "cube_map" | "sphere_map")
            }),
            normal: state.normals("normal_map", normal_map.strength, normal_map.flip_green),
            lightmap_exposure: self.lightmap_exposure,
            sheen: self.sheen,
            occlusion_strength: self.occlusion_strength,
            tinted_transmission: self.tinted_transmission,
            features: self.features(),
        }
    }

    fn key(&self) -> Key {
        Key {
            shading: self.lit_shading(),
            face_normals: self.state.shading(self.shading) == Shading::Flat,
            alpha: self.alpha_rule(),
            tinted_transmission: self.reads_view_transmission_texture(),
            double_sided: self.double_sided,
            fog: self.fog,
            cull: match self.cull {
                Cull::Auto => (!self.double_sided).then_some(Face::Back),
                Cull::Front => Some(Face::Front),
                Cull::Nothing => None,
            },
            depth_bias: self.depth_bias as i32,
        }
    }
}

impl Material for BlinnPhongMaterial {
    fn vertex_shader() -> ShaderRef {
        SHADER.into()
    }

    fn fragment_shader() -> ShaderRef {
        SHADER.into()
    }

    fn alpha_mode(&self) -> AlphaMode {
        match self.alpha_mode {
            AlphaMode::Opaque | AlphaMode::Mask(_) | AlphaMode::AlphaToCoverage
                if self.transmission > 0.0 =>
            {
                AlphaMode::Blend
            }
            mode => mode,
        }
    }

    fn reads_view_transmission_texture(&self) -> bool {
        self.tinted_transmission > 0.0 && !self.unlit
    }

    fn depth_bias(&self) -> f32 {
        self.depth_bias
    }

    fn specialize(
        _: &MaterialPipeline,
        descriptor: &mut RenderPipelineDescriptor,
        mesh: &MeshVertexBufferLayoutRef,
        key: MaterialPipelineKey<Self>,
    ) -> Result<(), SpecializedMeshPipelineError> {
        let (own, mesh_key) = (key.bind_group_data.own, key.mesh_key);
        let mut variant = Variant::new(descriptor, mesh, &key);
        (variant.cull, variant.depth_bias) = (own.cull, own.depth_bias);
        let (is_prepass, is_extended) = (variant.is_prepass(), variant.is_extended(&SHADER));
        let has_normals = mesh.0.contains(Mesh::ATTRIBUTE_NORMAL);
        let blend = mesh_key.intersection(MeshPipelineKey::BLEND_RESERVED_BITS);
        let coverage = blend == MeshPipelineKey::BLEND_ALPHA_TO_COVERAGE;

        let masks = match is_prepass {
            true => own.alpha != AlphaRule::Opaque,
            false => own.alpha == AlphaRule::Mask && !coverage,
        };
        variant.flag("ALPHA_MASK", masks);
        variant.flag("CUTS_OUT", masks || is_extended);
        variant.flag("EXTENDED", is_extended);
        variant.flag(
            "SMOOTH_COLOR",
            is_extended || mesh.0.contains(Mesh::ATTRIBUTE_COLOR),
        );

        // A prepass gets only the defs that it needs, so that more materials share its shader.
        if !is_prepass || is_extended || mesh_key.contains(MeshPipelineKey::NORMAL_PREPASS) {
            let face_normals = own.face_normals || !has_normals;
            variant.flag("FACE_NORMALS", face_normals);
            // A mesh's tangents belong to its own normals and to its first UV set.
            let has_tangents = variant.has_def("VERTEX_TANGENTS") && !face_normals;
            variant.flag(
                "MESH_TANGENTS",
                has_tangents && variant.uv_set("normal_map") == Some(0),
            );
            if own.double_sided {
                let is_inverted = mesh_key.contains(MeshPipelineKey::INVERT_CULLING);
                variant.value("DOUBLE_SIDED", 1 + u32::from(is_inverted));
            }
        } else {
            variant.keep_maps(|slot| slot == "diffuse_map");
        }
        if is_prepass {
            variant.flag("ALPHA_TO_COVERAGE", coverage);
        } else {
            let is_gouraud = own.shading == Some(Shading::Gouraud) && has_normals;
            variant.flag("UNLIT", own.shading.is_none());
            variant.flag("GOURAUD", is_gouraud);
            // Light for two sides takes every inter-stage variable that there is.
            variant.flag(
                "PASSES_MATERIAL",
                variant.is_bindless() && !(is_gouraud && own.double_sided),
            );
            variant.flag("ALPHA_PREMULTIPLIED", own.alpha == AlphaRule::Premultiplied);
            variant.flag("ALPHA_ADD", own.alpha == AlphaRule::Add);
            variant.flag("TINTED_TRANSMISSION", own.tinted_transmission);
            variant.flag("NO_FOG", !own.fog && variant.has_def("DISTANCE_FOG"));
        }
        variant.apply();
        Ok(())
    }
}
