//! What stands in the way of a sample count.

use std::{any::TypeId, fmt};

use bevy::{
    core_pipeline::{
        core_3d::CORE_3D_DEPTH_FORMAT,
        oit::OrderIndependentTransparencySettings,
        prepass::{
            DeferredPrepass, MOTION_VECTOR_PREPASS_FORMAT, MotionVectorPrepass,
            NORMAL_PREPASS_FORMAT, NormalPrepass,
        },
    },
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
    /// The device lacks the count for a format that the target uses.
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

impl Neighbours {
    pub(super) fn conflict(&self, camera: EntityRef) -> Option<MsaaLimit> {
        [
            (camera.contains_type_id(self.taa), MsaaLimit::Taa),
            (
                camera.contains::<ScreenSpaceAmbientOcclusion>(),
                MsaaLimit::Ssao,
            ),
            (camera.contains::<DeferredPrepass>(), MsaaLimit::Deferred),
            (
                camera.contains::<OrderIndependentTransparencySettings>(),
                MsaaLimit::Oit,
            ),
            (self.meshlets, MsaaLimit::Meshlets),
        ]
        .into_iter()
        .find_map(|(present, limit)| present.then_some(limit))
    }
}

/// The formats that a camera renders to, given its target's.
pub(super) fn formats(
    camera: EntityRef,
    target: TextureFormat,
) -> impl Iterator<Item = TextureFormat> + use<> {
    let hdr = camera.contains::<bevy::camera::Hdr>();
    [
        Some(if hdr {
            TextureFormat::Rgba16Float
        } else {
            target
        }),
        Some(CORE_3D_DEPTH_FORMAT),
        camera
            .contains::<NormalPrepass>()
            .then_some(NORMAL_PREPASS_FORMAT),
        camera
            .contains::<MotionVectorPrepass>()
            .then_some(MOTION_VECTOR_PREPASS_FORMAT),
    ]
    .into_iter()
    .flatten()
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
