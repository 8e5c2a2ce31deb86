//! From a [`BlinnPhongMaterial`] to its bindings and pipelines.

use bevy::{
    asset::{load_internal_asset, uuid_handle},
    mesh::MeshVertexBufferLayoutRef,
    pbr::{MaterialPipeline, MaterialPipelineKey, MeshPipelineKey},
    prelude::*,
    render::{
        RenderApp,
        render_resource::{
            Face, FragmentState, RenderPipelineDescriptor, SpecializedMeshPipelineError,
        },
    },
    shader::{ShaderRef, load_shader_library},
};

use super::{BlinnPhongMaterial, Cull, MISSING, Shading};
use crate::{
    material::{
        bindings::{
            MaterialData, MaterialState, Place, Placed, ShaderVariant, bind_through_bindings,
        },
        frame,
        plugin::TexelMaterial,
    },
    mipmap::TextureRole,
};

const MAIN_SHADER: Handle<Shader> = uuid_handle!("6f0a9c1e-3b57-4d28-9e61-7c2b8d4a5f10");
pub(crate) const PREPASS_SHADER: Handle<Shader> =
    uuid_handle!("6f0a9c1e-3b57-4d28-9e61-7c2b8d4a5f11");

/// A blended surface casts a shadow where its alpha reaches this, as with `StandardMaterial`.
const BLENDED_SHADOW_CUTOFF: f32 = 0.05;

pub(super) fn load_shaders(app: &mut App) {
    if app.get_sub_app(RenderApp).is_some() {
        load_shader_library!(app, "gouraud.wgsl");
        load_shader_library!(app, "surface.wgsl");
        load_internal_asset!(app, MAIN_SHADER, "main_pass.wgsl", Shader::from_wgsl);
        load_internal_asset!(app, PREPASS_SHADER, "prepass.wgsl", Shader::from_wgsl);
    }
}

impl TexelMaterial for BlinnPhongMaterial {
    fn maps(&self) -> Vec<Placed> {
        use TextureRole::{Color, Data, Normal};
        let mut diffuse = Place::Diffuse.holding("diffuse_map", self.diffuse_map.as_ref(), Color);
        if let Some(Placed { slot, .. }) = &mut diffuse {
            slot.usage = slot
                .usage
                .with_alpha_mode(self.alpha_mode, self.diffuse.alpha());
        }
        let packed = self.metallic_roughness_map.as_ref();
        let maps = [
            diffuse,
            (Place::Specular.holding("metallic_roughness_map", packed, Data))
                .or(Place::Specular.holding("specular_map", self.specular_map.as_ref(), Color)),
            Place::Emissive.holding("emissive_map", self.emissive_map.as_ref(), Color),
            Place::Occlusion.holding("occlusion_map", self.occlusion_map.as_ref(), Data),
            Place::Normal.holding("normal_map", self.normal_map.as_ref(), Normal),
            Place::Bump.holding("bump_map", self.bump_map.as_ref(), Data),
            Place::reflection(self.reflection_map.as_ref()),
        ];
        maps.into_iter().flatten().collect()
    }

    fn speeds(&self) -> Vec<Vec2> {
        vec![self.uv.scroll]
    }

    fn state_mut(&mut self) -> &mut MaterialState {
        &mut self.state
    }
}

bind_through_bindings!(BlinnPhongMaterial, "blinn_phong");

impl BlinnPhongMaterial {
    fn data(&self) -> MaterialData {
        use Place::*;
        let state = &self.state;
        let normal_map = self.normal_map.clone().unwrap_or_default();
        let reflection = self.reflection_map.clone().unwrap_or_default();
        let diffuse = if state.is_missing(Diffuse) {
            MISSING
        } else {
            self.diffuse
        };
        MaterialData {
            diffuse: diffuse.to_linear().to_vec4(),
            specular: self.specular.to_linear().to_vec3(),
            shininess: self.shininess.max(0.0),
            emissive: self.emissive.to_linear().to_vec3() * self.emissive_strength,
            cutoff: match self.alpha_mode {
                AlphaMode::Mask(cutoff) => cutoff,
                AlphaMode::AlphaToCoverage => 0.5,
                _ => BLENDED_SHADOW_CUTOFF,
            },
            ambient: self.ambient.to_linear().to_vec3(),
            opacity: 1.0 - self.transmission.clamp(0.0, 1.0),
            metallic: self.metallic,
            bump_depth: self.bump_map.as_ref().map_or(0.0, |map| map.depth),
            reflectivity: reflection.reflectivity,
            blur: reflection.blur,
            lightmap_exposure: self.lightmap_exposure,
            sheen: self.sheen,
            occlusion_strength: self.occlusion_strength,
            uv: state.uv_layer(
                0,
                &self.uv,
                &[Diffuse, Specular, Emissive, Occlusion, Normal, Bump],
            ),
            normal: state.normal_decode(Normal, normal_map.strength, normal_map.flip_green),
            ..default()
        }
    }

    fn variant(&self) -> ShaderVariant {
        let state = &self.state;
        let mut variant = ShaderVariant::new(state);
        let uv_set = |map: &Option<super::TextureMap>| map.as_ref().map_or(0, |map| map.uv_set);
        variant.map(
            "DIFFUSE_MAP",
            state,
            Place::Diffuse,
            uv_set(&self.diffuse_map),
        );

        let shading = match (self.shading, state.limits.max_shading) {
            (Shading::Phong, cap) => cap,
            (shading, _) => shading,
        };
        variant.flag("UNLIT", self.unlit);
        variant.flag("FACE_NORMALS", shading == Shading::Flat);
        if !self.unlit {
            variant.flag("GOURAUD", shading == Shading::Gouraud);
            let packed = self
                .metallic_roughness_map
                .as_ref()
                .filter(|map| map.image != Handle::default());
            match packed {
                Some(map) => {
                    variant.map("METALLIC_ROUGHNESS_MAP", state, Place::Specular, map.uv_set)
                }
                None => variant.map(
                    "SPECULAR_MAP",
                    state,
                    Place::Specular,
                    uv_set(&self.specular_map),
                ),
            }
            variant.flag("METALLIC", self.metallic > 0.0 || packed.is_some());
            variant.map(
                "EMISSIVE_MAP",
                state,
                Place::Emissive,
                uv_set(&self.emissive_map),
            );
            variant.map(
                "OCCLUSION_MAP",
                state,
                Place::Occlusion,
                uv_set(&self.occlusion_map),
            );
            variant.flag("SHEEN", self.sheen > 0.0);
            variant.reflection(state);
            if shading != Shading::Gouraud && state.limits.normal_maps {
                let normal_set = self.normal_map.as_ref().map_or(0, |map| map.uv_set);
                variant.map("NORMAL_MAP", state, Place::Normal, normal_set);
                variant.map(
                    "BUMP_MAP",
                    state,
                    Place::Bump,
                    self.bump_map.as_ref().map_or(0, |map| map.uv_set),
                );
                let turned = self.uv.rotation != 0.0 || self.uv.scale.min_element() < 0.0;
                variant.flag(
                    "TURNED_UVS",
                    turned && variant.has("NORMAL_MAP") && self.uv.scale.element_product() != 0.0,
                );
            }
        }

        let mode = self.alpha_mode;
        variant.flag("ALPHA_CUTS_SHADOW", mode != AlphaMode::Opaque);
        variant.flag(
            "ALPHA_MASK",
            matches!(mode, AlphaMode::Mask(_) | AlphaMode::AlphaToCoverage),
        );
        variant.flag(
            "ALPHA_BLEND",
            mode != AlphaMode::Opaque && !variant.has("ALPHA_MASK"),
        );
        variant.flag("ALPHA_PREMULTIPLIED", mode == AlphaMode::Premultiplied);
        variant.flag("ALPHA_ADD", mode == AlphaMode::Add);
        variant.flag("TRANSMISSION", self.transmission > 0.0);
        variant.flag("DOUBLE_SIDED", self.double_sided);
        variant.flag("NO_FOG", !self.fog);
        variant.cull = match self.cull {
            Cull::Auto => (!self.double_sided).then_some(Face::Back),
            Cull::Front => Some(Face::Front),
        };
        variant.depth_bias = self.depth_bias as i32;
        variant
    }
}

impl Material for BlinnPhongMaterial {
    fn vertex_shader() -> ShaderRef {
        MAIN_SHADER.into()
    }

    fn fragment_shader() -> ShaderRef {
        MAIN_SHADER.into()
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

    fn depth_bias(&self) -> f32 {
        self.depth_bias
    }

    fn specialize(
        _: &MaterialPipeline,
        descriptor: &mut RenderPipelineDescriptor,
        mesh: &MeshVertexBufferLayoutRef,
        key: MaterialPipelineKey<Self>,
    ) -> Result<(), SpecializedMeshPipelineError> {
        let MaterialPipelineKey {
            mesh_key,
            bind_group_data: mut variant,
        } = key;
        if !mesh.0.contains(Mesh::ATTRIBUTE_NORMAL) {
            variant.flag("FACE_NORMALS", true);
            variant.remove("GOURAUD");
        }
        // A mesh's tangents belong to its own normals and to its first UV set.
        let on_first_set = variant
            .get("NORMAL_MAP")
            .is_some_and(|code| code >> 16 == 0);
        let tangents = mesh.0.contains(Mesh::ATTRIBUTE_TANGENT) && !variant.has("FACE_NORMALS");
        variant.flag("MESH_TANGENTS", on_first_set && tangents);
        if variant.has("DOUBLE_SIDED") && mesh_key.contains(MeshPipelineKey::INVERT_CULLING) {
            variant.value("DOUBLE_SIDED", 2);
        }
        let blend = mesh_key.intersection(MeshPipelineKey::BLEND_RESERVED_BITS);
        let coverage = blend == MeshPipelineKey::BLEND_ALPHA_TO_COVERAGE;

        if descriptor
            .vertex
            .shader_defs
            .contains(&"PREPASS_PIPELINE".into())
        {
            variant.flag("ALPHA_TO_COVERAGE", coverage);
            specialize_prepass(descriptor, mesh_key, variant);
            return Ok(());
        }
        if coverage {
            variant.remove("ALPHA_MASK");
            variant.flag("ALPHA_BLEND", true);
        }
        variant.keep_uvs_inside(mesh_key);
        variant.apply(descriptor, mesh_key);
        Ok(())
    }
}

/// Gives a prepass or shadow pipeline a fragment shader only where it needs one.
fn specialize_prepass(
    descriptor: &mut RenderPipelineDescriptor,
    mesh_key: MeshPipelineKey,
    mut variant: ShaderVariant,
) {
    let binds_material = ShaderVariant::binds_material(descriptor);
    if !binds_material {
        variant.remove("ALPHA_CUTS_SHADOW");
    }
    // Variants that differ only in their lighting then share one compiled shader.
    if !mesh_key.contains(MeshPipelineKey::NORMAL_PREPASS) {
        variant.keep_only(&[
            "ALPHA_CUTS_SHADOW",
            "ALPHA_TO_COVERAGE",
            "BOUND_FOOTPRINTS",
            "DIFFUSE_MAP",
            "EMULATED_SAMPLING",
            "OLD_LAVAPIPE",
        ]);
    }
    let cuts = variant.has("ALPHA_CUTS_SHADOW")
        || mesh_key.contains(MeshPipelineKey::VISIBILITY_RANGE_DITHER);
    if cuts || descriptor.fragment.is_some() {
        let mut shader_defs = descriptor.vertex.shader_defs.clone();
        shader_defs.extend(variant.shader_defs());
        descriptor.fragment = Some(FragmentState {
            shader: PREPASS_SHADER,
            shader_defs,
            ..descriptor.fragment.take().unwrap_or_default()
        });
    }
    if binds_material {
        descriptor.layout[frame::GROUP] = frame::layout();
    }
    variant.apply_to_rasterizer(descriptor, mesh_key);
}
