//! The lists of lights in a view's uniform.
//!
//! The one for vertex shaders is not culled by the view: a vertex off screen still colours the
//! pixels on it.

use std::f32::consts::PI;

use bevy::{
    camera::visibility::{RenderLayers, VisibilityRange},
    ecs::entity::EntityHashMap,
    math::FloatOrd,
    pbr::{ExtractedDirectionalLight, GlobalClusterableObjectMeta, MAX_DIRECTIONAL_LIGHTS},
    prelude::*,
    render::{Extract, render_resource::ShaderType, sync_world::RenderEntity},
};

/// How many point and spot lights Gouraud shading uses at full strength.
const CHOSEN: usize = 32;
/// Leaves room for the directional lights, and for those that are fading out.
pub(super) const LIST_LENGTH: usize = 56;
/// How many lights are shadowed; also the lane that means none.
pub(super) const LANES: u32 = 4;
/// The room for lights that pixels try without Bevy's clusters. WebGL2 allows a uniform 16 KiB.
pub(super) const MOST_PLAIN: usize = 192;
pub(super) const MOST_OTHERS: usize = 4;
/// A light that is out of range costs a pixel one test. This many cost about as much as clusters do.
const MOST_IN_VAIN: usize = 32;
/// A light that gains or loses its place fades by this much in each frame.
const FADE_STEP: f32 = 1.0 / 16.0;

/// Mirrors `frame.wesl`.
#[derive(Clone, Copy, Default, ShaderType)]
pub(super) struct ListedLight {
    position: Vec4,
    color: Vec3,
    lane: u32,
    cone: Vec4,
    source: UVec4,
}

/// A point or spot light without shadows or a radius. Mirrors `frame.wesl`.
#[derive(Clone, Copy, Default, ShaderType)]
pub(super) struct PlainLight {
    position: Vec4,
    color: Vec3,
    lights_lightmaps: u32,
    cone: Vec4,
}

impl PlainLight {
    fn reaches(&self, place: Vec3) -> bool {
        self.position.xyz().distance_squared(place) * self.position.w < 1.0
    }
}

impl ListedLight {
    pub(super) fn is_shadowed(&self) -> bool {
        self.lane < LANES
    }
}

struct LocalLight {
    entity: Entity,
    layers: RenderLayers,
    casts_shadows: bool,
    range: Option<VisibilityRange>,
    listed: ListedLight,
}

#[derive(Resource, Default)]
pub(super) struct LocalLights(Vec<LocalLight>);

impl LocalLights {
    /// The lights that reach into some view, where trying them all at each pixel is cheaper than
    /// Bevy's clusters. The others, with shadows or a radius, come as their index and whether they
    /// are spot lights.
    pub(super) fn in_view(
        &self,
        layers: &RenderLayers,
        clustered: &GlobalClusterableObjectMeta,
    ) -> Option<(Vec<PlainLight>, Vec<UVec4>)> {
        let (mut plain, mut others) = (Vec::new(), Vec::new());
        for light in self
            .0
            .iter()
            .filter(|light| light.layers.intersects(layers))
        {
            let Some(index) = clustered.entity_to_index.get(&light.entity) else {
                continue;
            };
            let ListedLight {
                position,
                color,
                cone,
                source,
                ..
            } = light.listed;
            match light.casts_shadows || source.w != 0 {
                true => others.push(source.with_x(*index as u32)),
                false => plain.push(PlainLight {
                    position,
                    color,
                    lights_lightmaps: source.z,
                    cone,
                }),
            }
            if plain.len() > MOST_PLAIN || others.len() > MOST_OTHERS {
                return None;
            }
        }
        (tried_in_vain(&plain) <= MOST_IN_VAIN).then_some((plain, others))
    }
}

/// Puts the point lights that reach the camera first, and returns how many of them make whole fours.
/// They light much of the picture, so pixels take them four at a time, with one test of range.
pub(super) fn put_wide_first(lights: &mut [PlainLight], eye: Vec3) -> u32 {
    let is_wide = |light: &PlainLight| light.cone == Vec4::W && light.reaches(eye);
    lights.sort_by_key(|light| !is_wide(light));
    lights.partition_point(is_wide) as u32 / 4 * 4
}

/// About how many of the lights are out of range of a pixel, judged at a few of their own places.
fn tried_in_vain(lights: &[PlainLight]) -> usize {
    let places = lights
        .iter()
        .step_by(lights.len() / 8 + 1)
        .map(|light| light.position.xyz());
    let missed = places.map(|place| lights.iter().filter(|light| !light.reaches(place)).count());
    missed.max().unwrap_or(0)
}

pub(super) fn extract(
    lights: Extract<
        Query<(
            RenderEntity,
            AnyOf<(&PointLight, &SpotLight)>,
            &GlobalTransform,
            &InheritedVisibility,
            Option<&RenderLayers>,
            Option<&VisibilityRange>,
        )>,
    >,
    mut extracted: ResMut<LocalLights>,
) {
    extracted.0.clear();
    for (entity, light, transform, _, layers, seen_from) in
        lights.iter().filter(|light| light.3.get())
    {
        let (color, lumens, range, radius, casts_shadows, on_lightmaps, cone) = match light {
            (_, Some(spot)) => {
                let outer = ops::cos(spot.outer_angle);
                let steepness = 1.0 / (ops::cos(spot.inner_angle) - outer).max(1e-4);
                let cone = transform.back().extend(-outer) * steepness;
                (
                    spot.color,
                    spot.intensity,
                    spot.range,
                    spot.radius,
                    spot.shadow_maps_enabled || spot.contact_shadows_enabled,
                    spot.affects_lightmapped_mesh_diffuse,
                    cone,
                )
            }
            (Some(point), _) => (
                point.color,
                point.intensity,
                point.range,
                point.radius,
                point.shadow_maps_enabled || point.contact_shadows_enabled,
                point.affects_lightmapped_mesh_diffuse,
                Vec4::W,
            ),
            _ => continue,
        };
        extracted.0.push(LocalLight {
            entity,
            layers: layers.cloned().unwrap_or_default(),
            casts_shadows,
            range: seen_from.cloned(),
            listed: ListedLight {
                position: transform.translation().extend(range.powi(-2)),
                color: color.to_linear().to_vec3() * lumens / (4.0 * PI),
                lane: LANES,
                cone,
                source: UVec4::new(
                    0,
                    light.1.is_some().into(),
                    on_lightmaps.into(),
                    radius.to_bits(),
                ),
            },
        });
    }
}

/// Chooses one view's lights, and remembers how far each has faded in.
#[derive(Default)]
pub(super) struct LightPicker {
    strengths: EntityHashMap<f32>,
}

impl LightPicker {
    /// The view's list, shadowed lights first.
    pub(super) fn pick<'a>(
        &mut self,
        eye: Vec3,
        has_atmosphere: bool,
        layers: &RenderLayers,
        suns: impl Iterator<Item = (Entity, &'a ExtractedDirectionalLight, &'a RenderLayers)>,
        local: &LocalLights,
        clustered: &GlobalClusterableObjectMeta,
    ) -> Vec<ListedLight> {
        let mut list = Vec::new();
        let mut lanes = 0..LANES;
        let mut lane = |shadowed: bool| shadowed.then(|| lanes.next()).flatten().unwrap_or(LANES);

        for (index, (_, sun)) in (0..).zip(directional_lights_in_order(suns, layers)) {
            list.push(ListedLight {
                position: sun.transform.back().extend(-1.0),
                color: sun.color.to_vec3() * sun.illuminance,
                lane: lane(
                    sun.shadow_maps_enabled || sun.contact_shadows_enabled || has_atmosphere,
                ),
                cone: Vec4::W,
                source: UVec4::new(index, 0, sun.affects_lightmapped_mesh_diffuse.into(), 0),
            });
        }

        let mut ranked: Vec<_> = local
            .0
            .iter()
            .filter(|light| light.layers.intersects(layers))
            .filter(|light| {
                let distance = eye.distance(light.listed.position.xyz());
                light
                    .range
                    .as_ref()
                    .is_none_or(|range| range.is_visible_at_all(distance))
            })
            .collect();
        ranked.sort_by_cached_key(|light| {
            let distance = eye.distance_squared(light.listed.position.xyz());
            (
                FloatOrd(-light.listed.color.max_element() / (distance + 1.0)),
                light.entity,
            )
        });
        let before = std::mem::take(&mut self.strengths);
        for (rank, light) in ranked.into_iter().enumerate() {
            let wanted = f32::from(rank < CHOSEN);
            // A new light has nothing to fade from.
            let strength = before.get(&light.entity).map_or(wanted, |was| {
                was + (wanted - was).clamp(-FADE_STEP, FADE_STEP)
            });
            self.strengths.insert(light.entity, strength);
            if strength > 0.0 && list.len() < LIST_LENGTH {
                // Bevy has a shadow map only for a light that reaches into some view.
                let index = clustered.entity_to_index.get(&light.entity);
                list.push(ListedLight {
                    color: light.listed.color * strength,
                    lane: lane(light.casts_shadows && index.is_some()),
                    source: light
                        .listed
                        .source
                        .with_x(index.map_or(0, |index| *index as u32)),
                    ..light.listed
                });
            }
        }
        list.sort_by_key(|light| light.lane);
        list
    }
}

/// A view's directional lights, each at the index that it has in Bevy's `lights` uniform.
pub(crate) fn directional_lights_in_order<'a>(
    suns: impl Iterator<Item = (Entity, &'a ExtractedDirectionalLight, &'a RenderLayers)>,
    layers: &RenderLayers,
) -> impl Iterator<Item = (Entity, &'a ExtractedDirectionalLight)> {
    let mut suns: Vec<_> = suns.filter(|sun| sun.2.intersects(layers)).collect();
    suns.sort_by_key(|(entity, sun, _)| (sun.volumetric, sun.shadow_maps_enabled, *entity));
    suns.into_iter()
        .take(MAX_DIRECTIONAL_LIGHTS)
        .map(|sun| (sun.0, sun.1))
}
