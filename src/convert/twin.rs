//! The Blinn-Phong material that looks like a `StandardMaterial`.

use bevy::{
    math::{Affine2, FloatOrd},
    mesh::UvChannel,
    prelude::*,
    render::render_resource::Face,
};

use crate::{
    blinn_phong::{BlinnPhongMaterial, Cull},
    file::limits::clamp_to_limits,
    material::{MapTransform, MaterialState, NormalMap, Shading, TextureMap, UvTransform},
    sampler::{Address, PresetRef, SamplerPreset},
};

/// What a mesh's glTF material says, and Bevy's loader leaves out of its `StandardMaterial`.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Reflect)]
#[reflect(Component, Default)]
// Saved scenes and `.meta` files name the type by this path.
#[type_path = "bevy_texel::material::convert"]
pub(super) struct LostInLoading {
    /// The wrap modes of the base colour, metallic-roughness, emissive, occlusion and normal
    /// textures, where the file gives one image several. Bevy keeps the first that it loads.
    pub wraps: [Option<[Address; 2]>; 5],
    /// Their transforms, where those differ. Bevy gives them all the base colour's.
    pub transforms: Option<[MapTransform; 5]>,
    /// The UV sets that those transforms name, which Bevy ignores.
    pub uv_sets: [Option<u32>; 5],
    pub normal_scale: Option<FloatOrd>,
    pub occlusion_strength: Option<FloatOrd>,
}

fn uv_transform(affine: Affine2) -> UvTransform {
    let (scale, angle, offset) = match affine.matrix2.determinant() {
        0.0 => (affine.matrix2 * Vec2::ONE, 0.0, affine.translation),
        _ => affine.to_scale_angle_translation(),
    };
    UvTransform {
        scale,
        offset,
        rotation: -angle.to_degrees(),
        scroll: Vec2::ZERO,
    }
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
        let specular = standard.specular_tint.to_linear() * (0.16 * standard.reflectance.powi(2));
        Self {
            diffuse: standard.base_color,
            specular: specular.with_alpha(1.0).into(),
            shininess: Self::shininess_for(standard.perceptual_roughness),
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
            uv: uv_transform(standard.uv_transform),
            alpha_mode: standard.alpha_mode,
            tinted_transmission: standard.specular_transmission,
            unlit: standard.unlit,
            double_sided: standard.double_sided && standard.cull_mode != Some(Face::Back),
            cull: match standard.cull_mode {
                Some(Face::Front) => Cull::Front,
                None if !standard.double_sided => Cull::Nothing,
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
    let maps = maps.map(|map| {
        map.as_mut()
            .map(|map| (&mut map.sampler, &mut map.uv_set, &mut map.transform))
    });
    let normal = material
        .normal_map
        .as_mut()
        .map(|map| (&mut map.sampler, &mut map.uv_set, &mut map.transform));
    for (index, map) in maps.into_iter().chain([normal]).enumerate() {
        let Some((sampler, uv_set, transform)) = map else {
            continue;
        };
        *sampler = lost.wraps[index].map(|[u, v]| {
            PresetRef::from(SamplerPreset {
                address_u: Some(u),
                address_v: Some(v),
                ..default()
            })
        });
        *uv_set = lost.uv_sets[index].unwrap_or(*uv_set);
        *transform = lost.transforms.map(|all| all[index]);
    }
    if let Some([base, ..]) = lost.transforms {
        // What the game has done to the base colour's transform since loading moves every map.
        let loaded = Affine2::from_scale_angle_translation(
            base.scale,
            -base.rotation.to_radians(),
            base.offset,
        );
        let since = loaded.inverse() * standard.uv_transform;
        let is_moved = since.is_finite() && !standard.uv_transform.abs_diff_eq(loaded, 1e-5);
        material.uv = if is_moved {
            uv_transform(since)
        } else {
            default()
        };
    }
    // A `StandardMaterial` has no ranges, so one beyond ours is not the game's mistake.
    clamp_to_limits(&mut material);
    material
}
