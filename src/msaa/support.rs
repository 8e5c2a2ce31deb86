//! What stands in the way of a sample count.

use std::{any::TypeId, fmt};

use bevy::{
    core_pipeline::{
        core_3d::CORE_3D_DEPTH_FORMAT,
        oit::OrderIndependentTransparencySettings,
        prepass::{
            DeferredPrepass, DepthPrepass, MOTION_VECTOR_PREPASS_FORMAT, MotionVectorPrepass,
            NORMAL_PREPASS_FORMAT, NormalPrepass,
        },
    },
    ecs::{archetype::Archetype, component::Components},
    pbr::ScreenSpaceAmbientOcclusion,
    prelude::*,
    render::{
        camera::TemporalJitter,
        render_resource::{DownlevelFlags, TextureFormat, TextureFormatFeatureFlags, WgpuFeatures},
        renderer::{RenderAdapter, RenderDevice},
    },
    tasks::block_on,
};

/// Why a camera has fewer samples than were asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Reflect)]
pub enum MsaaLimit {
    /// The device lacks the count for a format that the target uses. WebGL2 has none but 1 for a
    /// prepass, or for depth that a shader reads.
    Device,
    /// A camera on the target has temporal anti-aliasing.
    Taa,
    /// A camera on the target has screen-space ambient occlusion.
    Ssao,
    /// A camera on the target renders deferred.
    Deferred,
    /// A camera on the target has order-independent transparency.
    Oit,
    /// The game has Bevy's meshlet plugin.
    Meshlets,
    /// A shader does not compile under the new settings, so the old ones stay.
    Shader,
}

impl fmt::Display for MsaaLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Device => "the device lacks that count for the formats in use",
            Self::Taa => "TAA does not work with MSAA",
            Self::Ssao => "SSAO does not work with MSAA",
            Self::Deferred => "deferred rendering does not work with MSAA",
            Self::Oit => "order-independent transparency does not work with MSAA",
            Self::Meshlets => "meshlets do not work with MSAA",
            Self::Shader => "a shader does not compile under the new settings",
        })
    }
}

/// The parts of Bevy that this crate does not depend on, found by name.
#[derive(Resource)]
pub(super) struct Neighbours {
    taa: TypeId,
    meshlets: bool,
}

impl FromWorld for Neighbours {
    fn from_world(world: &mut World) -> Self {
        let registry = world.resource::<AppTypeRegistry>().read();
        let taa = registry.get_with_type_path("bevy_anti_alias::taa::TemporalAntiAliasing");
        let meshlet_loader = world
            .resource::<AssetServer>()
            .get_asset_loader_with_extension("meshlet_mesh");
        Self {
            // TAA requires the jitter, but that stays behind when TAA is removed.
            taa: taa.map_or(TypeId::of::<TemporalJitter>(), |taa| taa.type_id()),
            meshlets: block_on(meshlet_loader).is_ok(),
        }
    }
}

/// The components that a camera has.
#[derive(Clone, Copy)]
pub(super) struct Features<'a>(pub &'a Archetype, pub &'a Components);

impl Features<'_> {
    fn has_type(self, type_id: TypeId) -> bool {
        self.1.get_id(type_id).is_some_and(|id| self.0.contains(id))
    }

    fn has<C: Component>(self) -> bool {
        self.has_type(TypeId::of::<C>())
    }

    pub(super) fn has_prepass(self) -> bool {
        self.has::<DepthPrepass>()
            || self.has::<NormalPrepass>()
            || self.has::<MotionVectorPrepass>()
    }

    /// The formats that the camera renders to, given its target's.
    pub(super) fn formats(self, target: TextureFormat) -> impl Iterator<Item = TextureFormat> {
        let hdr = self.has::<bevy::camera::Hdr>();
        [
            Some(if hdr {
                TextureFormat::Rgba16Float
            } else {
                target
            }),
            Some(CORE_3D_DEPTH_FORMAT),
            self.has::<NormalPrepass>().then_some(NORMAL_PREPASS_FORMAT),
            self.has::<MotionVectorPrepass>()
                .then_some(MOTION_VECTOR_PREPASS_FORMAT),
        ]
        .into_iter()
        .flatten()
    }
}

impl Neighbours {
    pub(super) fn conflict(&self, camera: Features) -> Option<MsaaLimit> {
        [
            (camera.has_type(self.taa), MsaaLimit::Taa),
            (camera.has::<ScreenSpaceAmbientOcclusion>(), MsaaLimit::Ssao),
            (camera.has::<DeferredPrepass>(), MsaaLimit::Deferred),
            (
                camera.has::<OrderIndependentTransparencySettings>(),
                MsaaLimit::Oit,
            ),
            (self.meshlets, MsaaLimit::Meshlets),
        ]
        .into_iter()
        .find_map(|(present, limit)| present.then_some(limit))
    }
}

/// Whether a multisampled texture can be one that shaders read. In OpenGL ES that came with
/// compute, so WebGL2 lacks it; wgpu has no flag for it, and panics.
pub(super) fn reads_samples(device: &RenderDevice) -> bool {
    device.limits().max_compute_workgroups_per_dimension > 0
}

/// Whether wgpu accepts this count for this format. It goes by the adapter's abilities only where
/// the device asked for them, or falls short of WebGPU.
pub(super) fn allows(
    device: &RenderDevice,
    adapter: &RenderAdapter,
    format: TextureFormat,
    msaa: Msaa,
) -> bool {
    let by_adapter = device
        .features()
        .contains(WgpuFeatures::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES)
        || !adapter
            .get_downlevel_capabilities()
            .flags
            .contains(DownlevelFlags::WEBGPU_TEXTURE_FORMAT_SUPPORT);
    let flags = match by_adapter {
        true => adapter.get_texture_format_features(format).flags,
        false => format.guaranteed_format_features(device.features()).flags,
    };
    flags.sample_count_supported(msaa.samples())
        && (format.has_depth_aspect()
            || flags.contains(TextureFormatFeatureFlags::MULTISAMPLE_RESOLVE))
}
