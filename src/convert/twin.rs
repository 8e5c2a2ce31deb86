//! The Blinn-Phong material that looks like a `StandardMaterial`.

use bevy::{math::FloatOrd, mesh::UvChannel, prelude::*, render::render_resource::Face};

use crate::{
    blinn_phong::{BlinnPhongMaterial, Cull},
    file::limits::clamp_to_limits,
    material::{MaterialState, NormalMap, Shading, TextureMap, UvTransform},
    sampler::{Address, SamplerPreset},
};

/// What a mesh's glTF material says, and Bevy's loader leaves out of its `StandardMaterial`.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Reflect)]
#[reflect(Component)]
// Saved scenes and `.meta` files name the type by this path.
#[type_path = "bevy_texel::material::convert"]
pub(super) struct LostInLoading {
    /// The wrap modes of the base colour, metallic-roughness, emissive, occlusion and normal
    /// textures, where the file gives one image several. Bevy keeps the first that it loads.
    pub wraps: [Option<[Address; 2]>; 5],
    pub normal_scale: Option<FloatOrd>,
    pub occlusion_strength: Option<FloatOrd>,
}

impl From<&StandardMaterial> for BlinnPhongMaterial {
    /// A close look: the highlight keeps its height and width.
    fn from(standard: &StandardMaterial) -> Self {
        let uv_set = |channel: &UvChannel| u32::from(*channel != UvChannel::Uv0);
        let map = |image: &Option<Handle<Image>>, channel| {
            Some(TextureMap {
                uv_set: uv_set(channel),
                ..image.clone()?.into()
            })
        };
        let (scale, angle, offset) = match standard.uv_transform.matrix2.determinant() {
            0.0 => (
                standard.uv_transform.matrix2 * Vec2::ONE,
                0.0,
                standard.uv_transform.translation,
            ),
            _ => standard.uv_transform.to_scale_angle_translation(),
        };
        let specular = standard.specular_tint.to_linear() * (0.16 * standard.reflectance.powi(2));
        Self {
            diffuse: standard.base_color,
            specular: specular.with_alpha(1.0).into(),
            shininess: (2.0 / standard.perceptual_roughness.powi(4) - 2.0).clamp(0.0, 8192.0),
            metallic: standard.metallic,
            // Bevy fades its ambient highlight out below a reflectance of 2%.
            sheen: (specular.to_vec3().element_sum() * 16.5).min(1.0),
            emissive: standard.emissive.into(),
            // A weight of 1 puts emission in the units of lights; this assumes the usual exposure.
            emissive_strength: 1_f32.lerp(
                bevy::camera::Exposure::default().exposure(),
                standard.emissive_exposure_weight,
            ),
            diffuse_map: map(&standard.base_color_texture, &standard.base_color_channel),
            metallic_roughness_map: map(
                &standard.metallic_roughness_texture,
                &standard.metallic_roughness_channel,
            ),
            emissive_map: map(&standard.emissive_texture, &standard.emissive_channel),
            occlusion_map: map(&standard.occlusion_texture, &standard.occlusion_channel),
            normal_map: standard.normal_map_texture.clone().map(|image| NormalMap {
                uv_set: uv_set(&standard.normal_map_channel),
                flip_green: standard.flip_normal_map_y,
                ..image.into()
            }),
            uv: UvTransform {
                scale,
                offset,
                rotation: -angle.to_degrees(),
                scroll: Vec2::ZERO,
            },
            alpha_mode: standard.alpha_mode,
            tinted_transmission: standard.specular_transmission,
            unlit: standard.unlit,
            double_sided: match standard.cull_mode {
                Some(Face::Back) => false,
                Some(Face::Front) => standard.double_sided,
                None => true,
            },
            cull: match standard.cull_mode {
                Some(Face::Front) => Cull::Front,
                _ => Cull::Auto,
            },
            fog: standard.fog_enabled,
            depth_bias: standard.depth_bias,
            lightmap_exposure: standard.lightmap_exposure,
            state: MaterialState::with_bevys_edges(),
            ..default()
        }
    }
}

/// All that a twin depends on besides its original.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Variation {
    pub shading: Shading,
    pub lost: LostInLoading,
    /// Whether the whole game is converted, so that no one asked for this mesh in particular.
    pub is_optional: bool,
}

pub(super) fn twin_of(
    standard: &StandardMaterial,
    Variation { shading, lost, .. }: Variation,
) -> BlinnPhongMaterial {
    let mut material = BlinnPhongMaterial {
        shading,
        occlusion_strength: lost.occlusion_strength.map_or(1.0, |strength| strength.0),
        ..standard.into()
    };
    if let (Some(map), Some(scale)) = (&mut material.normal_map, lost.normal_scale) {
        map.strength = scale.0;
    }
    let maps = [
        &mut material.diffuse_map,
        &mut material.metallic_roughness_map,
        &mut material.emissive_map,
        &mut material.occlusion_map,
    ];
    let samplers = maps
        .into_iter()
        .map(|map| map.as_mut().map(|map| &mut map.sampler));
    let samplers = samplers.chain([material.normal_map.as_mut().map(|map| &mut map.sampler)]);
    for (sampler, wrap) in samplers.zip(lost.wraps) {
        if let (Some(sampler), Some([u, v])) = (sampler, wrap) {
            let preset = SamplerPreset {
                address_u: Some(u),
                address_v: Some(v),
                ..default()
            };
            *sampler = Some(preset.into());
        }
    }
    // A `StandardMaterial` has no ranges, so one beyond ours is not the game's mistake.
    clamp_to_limits(&mut material);
    material
}
