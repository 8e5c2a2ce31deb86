//! [`QualityTiers`] and what a tier holds.

use bevy::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    file::{
        Format,
        attributes::PowerOfTwo,
        dependencies::asset_with_dependencies,
        formats::FileKind,
        limits::check_limits,
        schema::{same_name, spelled},
    },
    material::{Shading, WaterEffects},
    problems::Flaw,
    sampler::{MipFilter, PresetRef, SamplerPreset},
    shadow::{SOFTNESS, ShadowFilter, ShadowSampling},
};

/// A tier's shadow settings.
#[derive(Clone, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Default)]
#[serde(default, deny_unknown_fields)]
pub struct TierShadows {
    /// The preset that shadow maps are read with. It needs `compare`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampler: Option<PresetRef>,
    /// Another preset for point lights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point_sampler: Option<PresetRef>,
    /// How many samples soften a shadow's edge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<ShadowFilter>,
    /// Widens a filtered shadow's edge.
    #[reflect(@SOFTNESS)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub softness: Option<f32>,
    /// The side of a directional or spot light's map, a power of two. Larger gives finer shadows
    /// and takes more memory.
    #[reflect(@64.0..=8192.0_f32, @PowerOfTwo)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub map_size: Option<u32>,
}

impl TierShadows {
    /// `None` where the tier leaves sampling to Bevy.
    pub(crate) fn sampling(&self) -> Option<ShadowSampling> {
        let silent = Self {
            map_size: self.map_size,
            ..default()
        };
        (*self != silent).then(|| ShadowSampling {
            sampler: self
                .sampler
                .clone()
                .unwrap_or(SamplerPreset::SHADOW_SOFT.into()),
            point_sampler: self.point_sampler.clone(),
            filter: self.filter,
            softness: self.softness.unwrap_or(1.0),
        })
    }
}

/// Which of their effects water materials may show. `false` turns one off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Default)]
#[serde(default, deny_unknown_fields)]
pub struct TierWater {
    /// Reflections of the scene, which draw it once more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<bool>,
    /// The bending of what is under the surface.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refraction: Option<bool>,
    /// Foam at the shore and on crests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub foam: Option<bool>,
    /// Sharp crests. Without them waves are sines, for `height_at` too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steepness: Option<bool>,
}

impl TierWater {
    fn is_silent(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn effects(self) -> WaterEffects {
        WaterEffects {
            mirror: self.mirror.unwrap_or(true),
            refraction: self.refraction.unwrap_or(true),
            foam: self.foam.unwrap_or(true),
            steepness: self.steepness.unwrap_or(true),
        }
    }
}

/// One entry of an options menu. A field that is `None` leaves the game as it is.
#[derive(Clone, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Default)]
#[serde(default, deny_unknown_fields)]
pub struct QualityTier {
    /// The tier's name in the menu. `Quality` chooses it by this, in any letter case.
    pub name: String,
    /// Smooths the edges of shapes with 2, 4 or 8 samples; 1 is off.
    #[reflect(@1.0..=8.0_f32, @PowerOfTwo)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub msaa: Option<u32>,
    /// Keeps ground sharp at a slant. All-linear 3D textures get it where their presets name none,
    /// and it caps those that do.
    #[reflect(@1.0..=16.0_f32)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anisotropy: Option<u32>,
    /// The mip filter of smooth 3D textures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mip_filter: Option<MipFilter>,
    /// Added to the bias of smooth 3D textures, in this crate's materials. Above 0 is softer.
    #[reflect(@-16.0..=16.0_f32)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lod_bias: Option<f32>,
    /// The sharpest mip level that smooth 3D textures use; 0 is the full size.
    #[reflect(@0.0..=16.0_f32)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lod_min: Option<f32>,
    /// Draws `Phong` materials in a cheaper way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_shading: Option<Shading>,
    /// `false` turns normal and bump maps off in Blinn-Phong and terrain, and water's second ripples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub normal_maps: Option<bool>,
    /// How shadows are filtered.
    pub shadows: TierShadows,
    /// Which effects water may show.
    #[serde(skip_serializing_if = "TierWater::is_silent")]
    pub water: TierWater,
}

impl QualityTier {
    pub(super) fn check(&self) -> Result<(), Flaw> {
        check_limits(self)?;
        if self.name.trim().is_empty() {
            return Err(Flaw::new("name", "is needed, to choose the tier by"));
        }
        for (field, value) in [
            ("msaa", self.msaa),
            ("shadows.map_size", self.shadows.map_size),
        ] {
            if let Some(value) = value.filter(|value| !value.is_power_of_two()) {
                return Err(Flaw::new(
                    field,
                    format!("takes a power of two, not {value}"),
                ));
            }
        }
        let presets = [
            ("shadows.sampler", &self.shadows.sampler),
            ("shadows.point_sampler", &self.shadows.point_sampler),
        ];
        for (field, preset) in presets {
            if matches!(preset, Some(PresetRef::Inline(preset)) if preset.compare.flatten().is_none())
            {
                return Err(Flaw::new(
                    field,
                    "needs a preset with `compare`, such as \"shadow_soft\"",
                ));
            }
        }
        Ok(())
    }
}

/// The asset of `*.quality.ron` files. It applies once it is in
/// [`ActiveQualityTiers`](crate::ActiveQualityTiers).
#[derive(Clone, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Default)]
#[serde(default, deny_unknown_fields)]
pub struct QualityTiers {
    /// The tier in force while the game has no `Quality`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    /// In menu order.
    pub tiers: Vec<QualityTier>,
}

impl QualityTiers {
    pub(crate) fn file_kind() -> FileKind {
        FileKind::new::<Self>("quality.ron")
    }

    /// `low`, `medium`, `high` and `ultra`, which can be chosen with any file or none.
    pub fn built_in() -> Self {
        let tier = |name: &str, msaa, anisotropy, filter, map_size| QualityTier {
            name: name.into(),
            msaa: Some(msaa),
            anisotropy: Some(anisotropy),
            shadows: TierShadows {
                sampler: Some(SamplerPreset::SHADOW_SOFT.into()),
                filter: Some(filter),
                map_size: Some(map_size),
                ..default()
            },
            ..default()
        };
        let no_mirror = TierWater {
            mirror: Some(false),
            ..default()
        };
        Self {
            default: None,
            tiers: vec![
                QualityTier {
                    max_shading: Some(Shading::Gouraud),
                    normal_maps: Some(false),
                    water: TierWater {
                        refraction: Some(false),
                        ..no_mirror
                    },
                    ..tier("low", 1, 1, ShadowFilter::Single, 1024)
                },
                QualityTier {
                    water: no_mirror,
                    ..tier("medium", 2, 4, ShadowFilter::Pcf3x3, 1024)
                },
                tier("high", 4, 8, ShadowFilter::Pcf5x5, 2048),
                tier("ultra", 8, 16, ShadowFilter::Pcf5x5, 4096),
            ],
        }
    }

    /// The tier of this name: one of these, or else a built-in one.
    pub fn get(&self, name: &str) -> Option<QualityTier> {
        let named = |tier: &QualityTier| same_name(&tier.name, name);
        let own = self.tiers.iter().find(|tier| named(tier)).cloned();
        own.or_else(|| Self::built_in().tiers.into_iter().find(named))
    }

    pub(super) fn unknown(&self, name: &str) -> String {
        let built_in = Self::built_in();
        let tiers = if self.tiers.is_empty() {
            &built_in.tiers
        } else {
            &self.tiers
        };
        let names: Vec<_> = tiers.iter().map(|tier| tier.name.as_str()).collect();
        spelled(name, "tier", &names).err().unwrap_or_default()
    }
}

const MAX_TIERS: usize = 64;

asset_with_dependencies!(QualityTiers);

impl Format for QualityTiers {
    const EXTENDS: bool = false;

    fn check(&self) -> Result<(), Flaw> {
        if self.tiers.len() > MAX_TIERS {
            return Err(Flaw::new("tiers", format!("takes at most {MAX_TIERS}")));
        }
        for (index, tier) in self.tiers.iter().enumerate() {
            let place = format!("tiers.{index}");
            tier.check().map_err(|flaw| flaw.within(&place))?;
            if self.tiers[..index]
                .iter()
                .any(|other| same_name(&other.name, &tier.name))
            {
                return Err(Flaw::new("name", format!("repeats \"{}\"", tier.name)).within(place));
            }
        }
        match &self.default {
            Some(name) if self.get(name).is_none() => Err(Flaw::new(
                "default",
                format!("names an {}", self.unknown(name)),
            )),
            _ => Ok(()),
        }
    }
}
