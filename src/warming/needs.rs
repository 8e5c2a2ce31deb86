//! The pipelines that Bevy will ask for to draw a mesh.
//!
//! This follows Bevy's `specialize_material_meshes`, `specialize_prepass_material_meshes` and
//! `specialize_shadows`, which only answer for what is on screen.

use std::{hash::BuildHasher, mem::discriminant, sync::Arc};

use bevy::{
    camera::visibility::RenderLayers,
    light::ShadowFilteringMethod,
    material::{
        MaterialProperties, OpaqueRendererMethod, RenderPhaseType,
        key::{ErasedMaterialKey, ErasedMaterialPipelineKey, ErasedMeshPipelineKey},
    },
    mesh::MeshVertexBufferLayoutRef,
    pbr::{
        LightEntity, MeshPipelineKey as Key, PrepassFragmentShader, PrepassVertexShader,
        ViewKeyCache, alpha_mode_pipeline_key,
    },
    platform::hash::FixedHasher,
    prelude::*,
    render::{mesh::RenderMesh, render_resource::CachedRenderPipelineId, view::ExtractedView},
};

use super::{
    seen::{Seen, Subject, layer_bits},
    switch::{Target, ViewChange},
    warming_cameras::IsCopy,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct PipelineKey {
    is_prepass: bool,
    key: ErasedMaterialPipelineKey,
    layout: MeshVertexBufferLayoutRef,
}

/// One pipeline, with what it takes to make it.
pub(super) struct Need {
    pub key: PipelineKey,
    properties: Arc<MaterialProperties>,
}

impl Need {
    /// Finds the pipeline in Bevy's cache, or queues it.
    pub(super) fn specialize(&self, world: &mut World) -> Result<CachedRenderPipelineId, String> {
        let (PipelineKey { key, layout, .. }, properties) = (&self.key, &self.properties);
        let outcome = match self.key.is_prepass {
            true => properties
                .prepass_specialize
                .map(|make| make(world, key, layout, properties)),
            false => properties
                .base_specialize
                .map(|make| make(world, key.clone(), layout, properties)),
        };
        outcome
            .ok_or("the material makes no pipelines")?
            .map_err(|error| error.to_string())
    }
}

/// All of a material's value that chooses its pipelines, as a hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Signature(u64);

impl Signature {
    fn new(key: &ErasedMaterialKey, alpha: AlphaMode, transmits: bool, is_deferred: bool) -> Self {
        Self(FixedHasher.hash_one((key, discriminant(&alpha), transmits, is_deferred)))
    }

    pub(super) fn of(properties: &MaterialProperties) -> Self {
        Self::with_key(properties, &properties.material_key)
    }

    pub(super) fn with_key(properties: &MaterialProperties, key: &ErasedMaterialKey) -> Self {
        let is_deferred = properties.render_method == OpaqueRendererMethod::Deferred;
        let transmits = properties.reads_view_transmission_texture;
        Self::new(key, properties.alpha_mode, transmits, is_deferred)
    }

    /// What it will be once `material` is prepared in place of `before`.
    pub(super) fn of_edit<M>(material: &M, before: &MaterialProperties) -> Self
    where
        M: Material<Data: Eq + std::hash::Hash + Clone>,
    {
        let method = match material.opaque_render_method() {
            OpaqueRendererMethod::Auto => before.render_method,
            method => method,
        };
        Self::new(
            &ErasedMaterialKey::new(material.bind_group_data()),
            material.alpha_mode(),
            material.reads_view_transmission_texture(),
            method == OpaqueRendererMethod::Deferred,
        )
    }

    /// A hash that is the same for subjects that need the same pipelines.
    pub(super) fn kind(self, subject: &Subject, mesh: &RenderMesh) -> u64 {
        let mesh = (&mesh.layout, mesh.key_bits.bits());
        FixedHasher.hash_one((self, subject.material.type_id(), subject.traits, mesh))
    }
}

/// A copy of `properties` with another key.
pub(super) fn with_key(
    properties: &MaterialProperties,
    key: &ErasedMaterialKey,
) -> Arc<MaterialProperties> {
    Arc::new(MaterialProperties {
        material_key: key.clone(),
        material_layout: properties.material_layout.clone(),
        draw_functions: properties.draw_functions.clone(),
        shaders: properties.shaders.clone(),
        ..*properties
    })
}

impl ViewChange {
    /// The key of a view once this change is made to it.
    pub(crate) fn applied_to(self, mut key: Key) -> Key {
        if let Some(msaa) = self.msaa {
            key = key.difference(Key::MSAA_RESERVED_BITS) | Key::from_msaa_samples(msaa.samples());
        }
        let Some(filter) = self.filter else {
            return key;
        };
        key.difference(Key::SHADOW_FILTER_METHOD_RESERVED_BITS)
            | match filter {
                ShadowFilteringMethod::Hardware2x2 => Key::SHADOW_FILTER_METHOD_HARDWARE_2X2,
                ShadowFilteringMethod::Gaussian => Key::SHADOW_FILTER_METHOD_GAUSSIAN,
                ShadowFilteringMethod::Temporal => Key::SHADOW_FILTER_METHOD_TEMPORAL,
            }
    }
}

/// The keys of the views that draw 3D meshes.
pub(super) struct Views {
    /// Each with its render layers.
    cameras: Vec<(Key, u64)>,
    lights: Vec<Key>,
}

impl Views {
    /// The views as they will be under `target`.
    pub(super) fn under(target: &Target, world: &mut World) -> Self {
        let mut cameras = world.query_filtered::<(&ExtractedView, Option<&RenderLayers>), (
            With<Camera3d>,
            Without<IsCopy>,
        )>();
        let mut lights = world.query_filtered::<&LightEntity, With<ExtractedView>>();
        let cameras = cameras.iter(world).filter_map(|(view, layers)| {
            let view = view.retained_view_entity;
            let key = *world.get_resource::<ViewKeyCache>()?.get(&view)?;
            let change = target.change_of(view.main_entity.id());
            Some((change.applied_to(key), layer_bits(layers)))
        });
        let key_of_companion = world.resource::<Seen>().key_of_companion;
        let cameras = cameras.flat_map(|(key, layers)| {
            let companion = key_of_companion.map(|key_of| (key_of(key), layers));
            [(key, layers)].into_iter().chain(companion)
        });
        let lights = lights.iter(world).map(|light| match light {
            LightEntity::Directional { .. } => {
                Key::VIEW_PROJECTION_ORTHOGRAPHIC | Key::UNCLIPPED_DEPTH_ORTHO
            }
            _ => Key::VIEW_PROJECTION_PERSPECTIVE,
        });
        let mut lights: Vec<_> = lights.map(|key| key | Key::DEPTH_PREPASS).collect();
        lights.sort_by_key(Key::bits);
        lights.dedup();
        Self {
            cameras: cameras.collect(),
            lights,
        }
    }

    pub(super) fn needs(
        &self,
        subject: &Subject,
        mesh: &RenderMesh,
        properties: &Arc<MaterialProperties>,
    ) -> Vec<Need> {
        let (traits, mut needs) = (subject.traits, Vec::new());
        let mut need = |is_prepass, key: Key| {
            let key = ErasedMaterialPipelineKey {
                mesh_key: ErasedMeshPipelineKey::new(
                    key | Key::from_bits_retain(mesh.key_bits.bits()),
                ),
                material_key: properties.material_key.clone(),
                type_id: subject.material.type_id(),
            };
            let layout = mesh.layout.clone();
            needs.push(Need {
                key: PipelineKey {
                    is_prepass,
                    key,
                    layout,
                },
                properties: properties.clone(),
            });
        };
        let when = |condition: bool, key: Key| if condition { key } else { Key::NONE };
        let reads_material = when(
            properties.get_shader(PrepassVertexShader).is_some()
                || properties.get_shader(PrepassFragmentShader).is_some(),
            Key::PREPASS_READS_MATERIAL,
        );
        let prepasses = Key::DEPTH_PREPASS | Key::NORMAL_PREPASS | Key::MOTION_VECTOR_PREPASS;
        let has_prepass = properties.prepass_enabled
            && matches!(
                properties.render_phase_type,
                RenderPhaseType::Opaque | RenderPhaseType::AlphaMask
            );

        let cameras = self.cameras.iter();
        for &(view, _) in cameras.filter(|(_, layers)| layers & traits.layers != 0) {
            let msaa = Msaa::from_samples(view.msaa_samples());
            let motion = Key::HAS_PREVIOUS_SKIN | Key::HAS_PREVIOUS_MORPH;
            let own = (traits.key | when(mesh.has_morph_targets(), Key::HAS_PREVIOUS_MORPH))
                .difference(when(!view.contains(Key::MOTION_VECTOR_PREPASS), motion))
                | alpha_mode_pipeline_key(properties.alpha_mode, &msaa);
            need(
                false,
                view | own | properties.mesh_pipeline_key_bits.downcast(),
            );

            if has_prepass && view.intersects(prepasses | Key::DEFERRED_PREPASS) {
                let is_deferred = view.contains(Key::DEFERRED_PREPASS)
                    && properties.render_method == OpaqueRendererMethod::Deferred;
                let view = view.intersection(
                    prepasses | Key::MSAA_RESERVED_BITS | when(is_deferred, Key::DEFERRED_PREPASS),
                );
                let own = own.difference(when(!is_deferred, Key::LIGHTMAP_BICUBIC_SAMPLING));
                need(true, view | own | reads_material);
            }
        }
        if properties.shadows_enabled && traits.casts_shadows {
            let cuts = !matches!(
                properties.alpha_mode,
                AlphaMode::Opaque | AlphaMode::Multiply
            );
            let own = traits.key.intersection(Key::LIGHTMAPPED) | when(cuts, Key::MAY_DISCARD);
            for light in &self.lights {
                need(true, *light | own | reads_material);
            }
        }
        needs
    }
}
