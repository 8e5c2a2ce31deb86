//! What quality tiers, debug views and the device ask of every material.

use bevy::{
    prelude::*,
    render::renderer::{RenderAdapterInfo, RenderDevice},
};
use serde::{Deserialize, Serialize};

use crate::{sheet::backdrop, view::frame};

/// Where light is worked out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum Shading {
    /// With each triangle's own normal, on any mesh.
    Flat,
    /// At the vertices, with shadows at the pixels. The cheapest; it has no normal or bump maps,
    /// and uses the 32 strongest point and spot lights, with shadows from 4 lights.
    Gouraud,
    /// At each pixel.
    #[default]
    Phong,
}

/// Which of water's effects the quality tier allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "documented on `TierWater`")]
pub struct WaterEffects {
    pub mirror: bool,
    pub refraction: bool,
    pub foam: bool,
    pub steepness: bool,
}

#[derive(Resource, Clone, Copy, Debug, PartialEq)]
pub(crate) struct MaterialLimits {
    pub max_shading: Shading,
    pub normal_maps: bool,
    pub water: WaterEffects,
    pub debug_views: bool,
    pub device: DeviceLimits,
}

impl Default for MaterialLimits {
    fn default() -> Self {
        Self {
            max_shading: Shading::Phong,
            normal_maps: true,
            water: WaterEffects {
                mirror: true,
                refraction: true,
                foam: true,
                steepness: true,
            },
            debug_views: false,
            device: default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct DeviceLimits {
    /// The most that one shader stage can bind, up to 255.
    pub textures: u8,
    pub samplers: u8,
    pub has_group_for_frame: bool,
    /// Whether a shader can read a copy of the camera's depth.
    pub copies_depth: bool,
    /// The driver is lavapipe before Mesa 26, which shaders steer round under `OLD_LAVAPIPE`.
    pub old_lavapipe: bool,
}

impl DeviceLimits {
    /// Whether a pipeline may have to leave maps out. Bevy binds under 24 of either for itself.
    pub(super) fn is_tight(self) -> bool {
        self.textures.min(self.samplers) < 64
    }
}

pub(super) fn follow_device(
    device: Res<RenderDevice>,
    adapter: Res<RenderAdapterInfo>,
    mut limits: ResMut<MaterialLimits>,
) {
    let mesa = adapter.driver_info.strip_prefix("Mesa ");
    let major = mesa.and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    let most = |limit: u32| limit.try_into().unwrap_or(u8::MAX);
    let device = DeviceLimits {
        textures: most(device.limits().max_sampled_textures_per_shader_stage),
        samplers: most(device.limits().max_samplers_per_shader_stage),
        has_group_for_frame: frame::has_own_group(&device),
        copies_depth: backdrop::can_copy_depth(&device, &adapter),
        old_lavapipe: adapter.name.starts_with("llvmpipe") && major.is_some_and(|major| major < 26),
    };
    limits.set_if_neq(MaterialLimits { device, ..*limits });
}
