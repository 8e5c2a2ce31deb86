//! Keeps the parts of a glTF material that Bevy's loader drops.

use bevy::{
    asset::LoadContext,
    gltf::{
        GltfLoaderSettings,
        extensions::{ErasedGltfExtensionHandler, GltfExtensionHandler, GltfExtensionHandlers},
        gltf,
    },
    math::FloatOrd,
    platform::collections::{HashMap, HashSet},
    prelude::*,
    tasks::block_on,
};

use super::twin::LostInLoading;
use crate::{material::MapTransform, sampler::Address};

pub(crate) fn plugin(app: &mut App) {
    app.register_type::<LostInLoading>();
    if let Some(handlers) = app.world().get_resource::<GltfExtensionHandlers>() {
        block_on(handlers.0.write()).push(Box::new(Recorder::default()));
    }
}

#[derive(Clone, Default)]
struct Recorder {
    /// The wrap modes that each image is used with.
    wraps: HashMap<usize, HashSet<[Address; 2]>>,
}

fn wraps(texture: &gltf::Texture) -> [Address; 2] {
    const GL_CLAMP_TO_EDGE: u32 = 33071;
    const GL_MIRRORED_REPEAT: u32 = 33648;
    let sampler = texture.sampler();
    [sampler.wrap_s(), sampler.wrap_t()].map(|mode| match mode.as_gl_enum() {
        GL_CLAMP_TO_EDGE => Address::ClampToEdge,
        GL_MIRRORED_REPEAT => Address::MirrorRepeat,
        _ => Address::Repeat,
    })
}

/// Each texture's `KHR_texture_transform`, and the UV set that it names.
fn placements(material: &gltf::Material) -> [Option<(MapTransform, Option<u32>)>; 5] {
    const NAME: &str = "KHR_texture_transform";
    let pbr = material.pbr_metallic_roughness();
    let [base, packed, emissive] = [
        pbr.base_color_texture(),
        pbr.metallic_roughness_texture(),
        material.emissive_texture(),
    ]
    .map(|slot| {
        Some(slot?.texture_transform().map_or_else(default, |given| {
            let transform = MapTransform {
                scale: given.scale().into(),
                offset: given.offset().into(),
                rotation: given.rotation().to_degrees(),
            };
            (transform, given.tex_coord())
        }))
    });
    // The `gltf` crate leaves it as JSON on these two.
    let (occlusion, normal) = (material.occlusion_texture(), material.normal_texture());
    let [occlusion, normal] = [
        occlusion.as_ref().map(|slot| slot.extension_value(NAME)),
        normal.as_ref().map(|slot| slot.extension_value(NAME)),
    ]
    .map(|slot| {
        let json = slot?;
        let number = |pointer: &str| Some(json?.pointer(pointer)?.as_f64()? as f32);
        let pair = |name: &str| {
            Some(Vec2::new(
                number(&format!("/{name}/0"))?,
                number(&format!("/{name}/1"))?,
            ))
        };
        let transform = MapTransform {
            scale: pair("scale").unwrap_or(Vec2::ONE),
            offset: pair("offset").unwrap_or_default(),
            rotation: number("/rotation").unwrap_or_default().to_degrees(),
        };
        Some((transform, number("/texCoord").map(|set| set as u32)))
    });
    [base, packed, emissive, occlusion, normal]
}

impl GltfExtensionHandler for Recorder {
    fn dyn_clone(&self) -> Box<dyn ErasedGltfExtensionHandler> {
        Box::new(self.clone())
    }

    fn on_root(&mut self, _: &mut LoadContext<'_>, file: &gltf::Gltf, _: &GltfLoaderSettings) {
        for texture in file.textures() {
            self.wraps
                .entry(texture.source().index())
                .or_default()
                .insert(wraps(&texture));
        }
    }

    fn on_spawn_mesh_and_material(
        &mut self,
        _: &mut LoadContext<'_>,
        _: &gltf::Primitive,
        _: &gltf::Mesh,
        material: &gltf::Material,
        entity: &mut EntityWorldMut,
        _: &str,
    ) {
        let pbr = material.pbr_metallic_roughness();
        let textures = [
            pbr.base_color_texture().map(|slot| slot.texture()),
            pbr.metallic_roughness_texture().map(|slot| slot.texture()),
            material.emissive_texture().map(|slot| slot.texture()),
            material.occlusion_texture().map(|slot| slot.texture()),
            material.normal_texture().map(|slot| slot.texture()),
        ];
        let contested = |texture: &gltf::Texture| {
            self.wraps
                .get(&texture.source().index())
                .is_some_and(|all| all.len() > 1)
        };
        let unless_one = |value: Option<f32>| value.filter(|value| *value != 1.0).map(FloatOrd);
        let placements = placements(material);
        let transforms = placements.map(|placement| placement.unwrap_or_default().0);
        let differ = placements
            .iter()
            .flatten()
            .any(|placement| placement.0 != transforms[0]);
        let lost = LostInLoading {
            transforms: differ.then_some(transforms),
            uv_sets: placements.map(|placement| placement?.1),
            wraps: textures.map(|texture| texture.filter(contested).as_ref().map(wraps)),
            normal_scale: unless_one(material.normal_texture().map(|slot| slot.scale())),
            occlusion_strength: unless_one(
                material.occlusion_texture().map(|slot| slot.strength()),
            ),
        };
        if lost != LostInLoading::default() {
            entity.insert(lost);
        }
    }
}
