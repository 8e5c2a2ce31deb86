//! Finds a light's shadow map in the render world.

use bevy::{
    camera::visibility::RenderLayers,
    ecs::system::SystemParam,
    pbr::{
        ExtractedDirectionalLight, ExtractedPointLight, GlobalClusterableObjectMeta, LightEntity,
        ShadowView, ViewLightEntities,
    },
    prelude::*,
    render::{render_resource::TextureView, view::ExtractedView},
};

use super::ShadowMapChoice;
use crate::view::lights::directional_lights_in_order;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LightKind {
    Directional,
    Spot,
    Point,
}

pub(super) struct ShadowMap {
    pub view: TextureView,
    pub size: Vec2,
    pub kind: LightKind,
    /// The light's index in Bevy's uniform of its kind.
    pub index: u32,
    /// A perspective map's near plane and range; 0 for a cascade.
    pub near_and_range: Vec2,
}

#[derive(SystemParam)]
pub(super) struct ShadowMaps<'w, 's> {
    maps: Query<
        'w,
        's,
        (
            Entity,
            &'static LightEntity,
            &'static ShadowView,
            &'static ExtractedView,
        ),
    >,
    cameras: Query<'w, 's, (&'static ViewLightEntities, Option<&'static RenderLayers>)>,
    suns: Query<
        'w,
        's,
        (
            Entity,
            &'static ExtractedDirectionalLight,
            &'static RenderLayers,
        ),
    >,
    local: Query<'w, 's, &'static ExtractedPointLight>,
    clustered: Res<'w, GlobalClusterableObjectMeta>,
}

impl ShadowMaps<'_, '_> {
    /// The chosen map, or the light's last if it has too few.
    pub(super) fn find(&self, camera: Entity, choice: ShadowMapChoice) -> Option<ShadowMap> {
        let (cascades, layers) = self.cameras.get(camera).ok()?;
        let candidates = self.maps.iter().filter_map(|(entity, light, map, view)| {
            let (kind, light, number) = match *light {
                LightEntity::Directional { .. } if !cascades.lights.contains(&entity) => {
                    return None;
                }
                LightEntity::Directional {
                    light_entity,
                    cascade_index,
                } => (LightKind::Directional, light_entity, cascade_index),
                LightEntity::Spot { light_entity } => (LightKind::Spot, light_entity, 0),
                LightEntity::Point {
                    light_entity,
                    face_index,
                } => (LightKind::Point, light_entity, face_index),
            };
            let rank = (kind, light.index_u32(), number.abs_diff(choice.cascade));
            choice
                .light
                .is_none_or(|chosen| chosen == light)
                .then_some((rank, light, map, view))
        });
        let ((kind, ..), light, map, view) = candidates.min_by_key(|candidate| candidate.0)?;
        let index = match kind {
            LightKind::Directional => {
                let mut suns =
                    directional_lights_in_order(self.suns.iter(), layers.unwrap_or_default());
                suns.position(|(sun, _)| sun == light)?
            }
            _ => *self.clustered.entity_to_index.get(&light)?,
        };
        let local = self.local.get(light);
        Some(ShadowMap {
            view: map
                .depth_attachment
                .depth_stencil_views
                .depth_only_view()?
                .clone(),
            size: view.viewport.zw().as_vec2(),
            kind,
            index: index as u32,
            near_and_range: local.map_or(Vec2::ZERO, |light| {
                Vec2::new(light.shadow_map_near_z, light.range)
            }),
        })
    }
}
