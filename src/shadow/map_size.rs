//! The size of the shadow maps that a tier asks for, within what the memory allows.

use bevy::{
    light::{CascadeShadowConfig, DirectionalLightShadowMap},
    pbr::MAX_CASCADES_PER_LIGHT,
    prelude::*,
    render::renderer::RenderDevice,
};
use serde::{Deserialize, Serialize};

use super::ShadowsInForce;
use crate::{
    overrides::Overridable,
    problems::{Owner, Problem, Problems},
};

const SMALLEST_MAP: u32 = 64;
const BYTES_PER_TEXEL: u64 = 4;

/// The most memory that a tier's `map_size` may take. Each cascade of a directional light and each
/// spot light has a map of that size, which is halved, with a notice, until they all fit.
#[derive(Resource, Clone, Copy, Debug, PartialEq, Eq, Reflect, Serialize, Deserialize)]
#[reflect(Resource, Default)]
#[serde(default)]
pub struct ShadowBudget {
    /// 512 by default.
    pub mebibytes: u32,
}

impl Default for ShadowBudget {
    fn default() -> Self {
        Self { mebibytes: 512 }
    }
}

pub(super) fn fit_map_size(
    maps: Query<Overridable<DirectionalLightShadowMap>, With<DirectionalLightShadowMap>>,
    suns: Query<(
        &DirectionalLight,
        &CascadeShadowConfig,
        &InheritedVisibility,
    )>,
    spots: Query<(&SpotLight, &InheritedVisibility)>,
    in_force: Res<ShadowsInForce>,
    budget: Option<Res<ShadowBudget>>,
    device: Option<Res<RenderDevice>>,
    mut problems: ResMut<Problems>,
    mut commands: Commands,
) {
    let mut notice = None;
    let size = in_force.map_size.map(|wanted| {
        // Lights out of view count too, so that the size does not change as the camera turns.
        let cascades = suns
            .iter()
            .filter(|(light, _, visible)| light.shadow_maps_enabled && visible.get())
            .map(|(_, cascades, _)| cascades.bounds.len().min(MAX_CASCADES_PER_LIGHT));
        let spots = spots
            .iter()
            .filter(|(light, visible)| light.shadow_maps_enabled && visible.get());
        let limits = device.map(|device| device.limits()).unwrap_or_default();
        let layers = cascades.sum::<usize>() + spots.count();
        let layers = (layers as u64).clamp(1, limits.max_texture_array_layers.max(1).into());

        let mebibytes = budget.map_or_else(default, |budget| *budget).mebibytes;
        let texels = (u64::from(mebibytes) << 20) / BYTES_PER_TEXEL / layers;
        let affordable = 1 << texels.isqrt().max(SMALLEST_MAP.into()).ilog2();
        let size = wanted.min(affordable).min(limits.max_texture_dimension_2d);
        notice = (size < wanted).then(|| match size == affordable {
            true => format!("{size} in place of {wanted}, to keep them within {mebibytes} MiB"),
            false => format!("{size} in place of {wanted}, the most that the device allows"),
        });
        DirectionalLightShadowMap {
            size: size as usize,
        }
    });
    for map in &maps {
        map.set(size.clone(), &mut commands);
    }
    let notice = notice.map(|notice| Problem::notice("shadow maps", notice));
    problems.set(Owner::Setting("shadow maps"), Vec::from_iter(notice));
}
