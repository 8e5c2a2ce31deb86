//! [`ConvertToBlinnPhong`].

#[cfg(feature = "gltf")]
pub(crate) mod gltf;

use bevy::{
    asset::AssetEventSystems,
    ecs::entity::EntityHashSet,
    math::FloatOrd,
    mesh::UvChannel,
    platform::collections::{HashMap, HashSet},
    prelude::*,
    render::render_resource::Face,
};

use crate::{
    blinn_phong::{BlinnPhongMaterial, Cull},
    file::limits::clamp_to_limits,
    material::{NormalMap, Shading, TextureMap, UvTransform},
    sampler::{Address, SamplerPreset},
};

/// Draws the `StandardMaterial`s on and below this entity as [`BlinnPhongMaterial`]s, those that
/// spawn later too. Shared materials stay shared and follow their originals. Removing the
/// component restores them.
#[derive(Component, Clone, Debug, Default, Reflect)]
#[reflect(Component, Default)]
// Saved scenes and `.meta` files name the type by this path.
#[type_path = "bevy_texel::material::convert"]
pub struct ConvertToBlinnPhong {
    /// The shading of the converted materials.
    pub shading: Shading,
    /// Materials to use instead, by glTF material name, or else by the mesh entity's `Name`.
    pub overrides: HashMap<String, Handle<BlinnPhongMaterial>>,
}

/// On a converted entity: the material to restore.
#[derive(Component)]
struct Converted(Handle<StandardMaterial>);

/// What a mesh's glTF material says, and Bevy's loader leaves out of its `StandardMaterial`.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Reflect)]
#[reflect(Component)]
// Saved scenes and `.meta` files name the type by this path.
#[type_path = "bevy_texel::material::convert"]
struct LostInLoading {
    /// The wrap modes of the base colour, metallic-roughness, emissive, occlusion and normal
    /// textures, where the file gives one image several. Bevy keeps the first that it loads.
    pub wraps: [Option<[Address; 2]>; 5],
    pub normal_scale: Option<FloatOrd>,
    pub occlusion_strength: Option<FloatOrd>,
}

#[cfg(feature = "gltf")]
type MaterialName = bevy::gltf::GltfMaterialName;
#[cfg(not(feature = "gltf"))]
type MaterialName = Name;

pub(crate) fn plugin(app: &mut App) {
    let has_originals = resource_exists::<Assets<StandardMaterial>>;
    app.register_type::<ConvertToBlinnPhong>().add_systems(
        PostUpdate,
        convert.run_if(has_originals).before(AssetEventSystems),
    );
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
            // Some of the surface stays, since its highlights fade with it.
            transmission: standard.specular_transmission * 0.9,
            unlit: standard.unlit,
            double_sided: standard.cull_mode.is_none(),
            cull: match standard.cull_mode {
                Some(Face::Front) => Cull::Front,
                _ => Cull::Auto,
            },
            fog: standard.fog_enabled,
            depth_bias: standard.depth_bias,
            lightmap_exposure: standard.lightmap_exposure,
            ..default()
        }
    }
}

type Key = (AssetId<StandardMaterial>, Shading, LostInLoading);

fn converted(standard: &StandardMaterial, (_, shading, lost): Key) -> BlinnPhongMaterial {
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

#[derive(Default)]
struct Conversions {
    /// By id, so that a material goes with the last mesh that uses it.
    made: HashMap<Key, AssetId<BlinnPhongMaterial>>,
    /// Meshes whose `StandardMaterial` has not loaded yet.
    waiting: EntityHashSet,
}

fn convert(
    roots: Query<&ConvertToBlinnPhong>,
    moved: Query<
        Entity,
        Or<(
            Changed<ConvertToBlinnPhong>,
            Changed<ChildOf>,
            Changed<MeshMaterial3d<StandardMaterial>>,
        )>,
    >,
    (mut removed, mut orphaned): (
        RemovedComponents<ConvertToBlinnPhong>,
        RemovedComponents<ChildOf>,
    ),
    (parents, children): (Query<&ChildOf>, Query<&Children>),
    meshes: Query<(
        AnyOf<(&MeshMaterial3d<StandardMaterial>, &Converted)>,
        Option<&MeshMaterial3d<BlinnPhongMaterial>>,
        Option<&LostInLoading>,
        (Option<&MaterialName>, Option<&Name>),
    )>,
    mut events: MessageReader<AssetEvent<StandardMaterial>>,
    standards: Res<Assets<StandardMaterial>>,
    mut materials: ResMut<Assets<BlinnPhongMaterial>>,
    mut state: Local<Conversions>,
    mut commands: Commands,
) {
    let mut stack: Vec<Entity> = removed.read().collect();
    if roots.is_empty() && stack.is_empty() {
        events.clear();
        return;
    }
    let edited: HashSet<_> = events
        .read()
        .filter_map(|event| match event {
            AssetEvent::Modified { id } | AssetEvent::Removed { id } => Some(*id),
            _ => None,
        })
        .collect();
    if !edited.is_empty() {
        state.made.retain(|key, id| {
            let Some(standard) = standards.get(key.0) else {
                return false;
            };
            if edited.contains(&key.0) {
                let fresh = converted(standard, *key);
                if let Some(mut material) = materials
                    .get_mut(*id)
                    .filter(|material| **material != fresh)
                {
                    *material = fresh;
                }
            }
            true
        });
    }

    stack.extend(
        moved
            .iter()
            .chain(orphaned.read())
            .chain(state.waiting.drain()),
    );
    let mut seen = EntityHashSet::new();
    // Bevy counts only 65,535 handles made from one id, so each is made once and cloned.
    let mut handles = HashMap::new();
    while let Some(entity) = stack.pop() {
        if !seen.insert(entity) {
            continue;
        }
        stack.extend(children.get(entity).into_iter().flatten());
        let Ok(((standard, before), current, lost, (material_name, name))) = meshes.get(entity)
        else {
            continue;
        };
        let Some(original) = standard.map(|s| &s.0).or(before.map(|before| &before.0)) else {
            continue;
        };
        let mut lineage = [entity].into_iter().chain(parents.iter_ancestors(entity));
        let Some(root) = lineage.find_map(|entity| roots.get(entity).ok()) else {
            if before.is_some() {
                commands
                    .entity(entity)
                    .try_remove::<(Converted, MeshMaterial3d<BlinnPhongMaterial>)>()
                    .try_insert(MeshMaterial3d(original.clone()));
            }
            continue;
        };

        let name = material_name.map(|name| &**name).or(name.map(Name::as_str));
        let key = (
            original.id(),
            root.shading,
            lost.copied().unwrap_or_default(),
        );
        let chosen = name.and_then(|name| root.overrides.get(name)).cloned();
        let shared = || {
            let from_id = || materials.get_strong_handle(*state.made.get(&key)?);
            handles.entry(key).or_insert_with(from_id).clone()
        };
        let handle = match (chosen.or_else(shared), standards.get(original)) {
            (Some(handle), _) => handle,
            (None, Some(standard)) => {
                let handle = materials.add(converted(standard, key));
                state.made.insert(key, handle.id());
                handles.insert(key, Some(handle.clone()));
                handle
            }
            (None, None) => {
                state.waiting.insert(entity);
                continue;
            }
        };
        if standard.is_some() || current.is_none_or(|current| current.0 != handle) {
            commands
                .entity(entity)
                .try_remove::<MeshMaterial3d<StandardMaterial>>()
                .try_insert((Converted(original.clone()), MeshMaterial3d(handle)));
        }
    }
}
