//! Quality tiers: named bundles of settings for an options menu.

mod tiers;

use bevy::prelude::*;
use serde::{Deserialize, Serialize};

pub use tiers::{QualityTier, QualityTiers, TierShadows};

use crate::{
    file::{limits::validate, loader::register_format},
    material::{MaterialLimits, Shading},
    msaa::{MsaaPlugin, TierMsaa},
    problems::{Owner, Problem, Problems},
    sampler::{MipFilter, TierSampling},
    schedule::{TexelSystems, add_once, add_part},
    shadow::{ShadowFilter, ShadowPlugin, TierShadowSettings},
    texture::{TablePlugin, TexturePlugin, TierTextures},
};

/// Adds [`QualityTiers`] and [`Quality`].
#[derive(Default)]
pub struct QualityPlugin;

impl Plugin for QualityPlugin {
    fn build(&self, app: &mut App) {
        add_part::<TexturePlugin>(app);
        add_part::<ShadowPlugin>(app);
        add_part::<MsaaPlugin>(app);
        add_once::<TablePlugin>(app);
        register_format::<QualityTiers>(app, QualityTiers::file_kind());
        let world = app.world();
        let has_tiers =
            world.contains_resource::<Quality>() || world.contains_resource::<ActiveQualityTiers>();
        app.init_resource::<MaterialLimits>()
            .init_resource::<TierInForce>()
            .init_resource::<TierShadowSettings>()
            .insert_resource(TierMsaa {
                count: None,
                has_tiers,
            })
            // A camera that is spawned right after this may have to give up its MSAA at once.
            .add_observer(
                |_: On<Add, (Quality, ActiveQualityTiers)>, mut msaa: ResMut<TierMsaa>| {
                    msaa.has_tiers = true
                },
            )
            .register_type::<Quality>()
            .register_type::<ActiveQualityTiers>()
            .add_systems(
                Last,
                (
                    report_flaws.run_if(on_message::<AssetEvent<QualityTiers>>),
                    choose_tier,
                    apply_tier.run_if(resource_changed::<TierInForce>),
                )
                    .chain()
                    .in_set(TexelSystems::Quality),
            );
    }
}

/// The tiers on offer. Without it the built-in ones are.
#[derive(Resource, Clone, Debug, Reflect)]
#[reflect(Resource)]
pub struct ActiveQualityTiers(pub Handle<QualityTiers>);

/// The player's choice, which serialises into a game's own settings file. Removing it goes back to
/// the file's `default`, or to no tier.
#[derive(Resource, Clone, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Resource, Default)]
#[serde(default)]
pub struct Quality {
    /// The tier's name; empty for the file's `default`.
    pub tier: String,
    /// Single settings that beat the tier's.
    pub overrides: QualityOverrides,
}

impl Quality {
    /// This tier as it is.
    pub fn new(tier: impl Into<String>) -> Self {
        Self {
            tier: tier.into(),
            overrides: default(),
        }
    }
}

/// A player's changes to a tier. The fields are those of [`QualityTier`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Default)]
#[serde(default)]
#[expect(missing_docs, reason = "documented on `QualityTier`")]
pub struct QualityOverrides {
    pub msaa: Option<u32>,
    pub anisotropy: Option<u32>,
    pub mip_filter: Option<MipFilter>,
    pub lod_bias: Option<f32>,
    pub lod_min: Option<f32>,
    pub max_shading: Option<Shading>,
    pub normal_maps: Option<bool>,
    pub shadow_filter: Option<ShadowFilter>,
    pub shadow_map_size: Option<u32>,
}

impl QualityOverrides {
    fn over(self, tier: QualityTier) -> QualityTier {
        QualityTier {
            name: tier.name,
            msaa: self.msaa.or(tier.msaa),
            anisotropy: self.anisotropy.or(tier.anisotropy),
            mip_filter: self.mip_filter.or(tier.mip_filter),
            lod_bias: self.lod_bias.or(tier.lod_bias),
            lod_min: self.lod_min.or(tier.lod_min),
            max_shading: self.max_shading.or(tier.max_shading),
            normal_maps: self.normal_maps.or(tier.normal_maps),
            shadows: TierShadows {
                filter: self.shadow_filter.or(tier.shadows.filter),
                map_size: self.shadow_map_size.or(tier.shadows.map_size),
                ..tier.shadows
            },
        }
    }
}

/// The last good tier, with the player's overrides.
#[derive(Resource, Default, PartialEq)]
pub(crate) struct TierInForce(pub Option<QualityTier>);

/// Checks tiers that were made or changed in code, as a file's are checked.
fn report_flaws(
    mut events: MessageReader<AssetEvent<QualityTiers>>,
    assets: Res<Assets<QualityTiers>>,
    server: Res<AssetServer>,
    mut problems: ResMut<Problems>,
) {
    for event in events.read() {
        if let AssetEvent::Added { id } | AssetEvent::Modified { id } | AssetEvent::Removed { id } =
            *event
        {
            problems.set_flaw(
                &server,
                id,
                assets.get(id).and_then(|tiers| validate(tiers).err()),
            );
        }
    }
}

fn choose_tier(
    quality: Option<Res<Quality>>,
    active: Option<Res<ActiveQualityTiers>>,
    assets: Res<Assets<QualityTiers>>,
    server: Res<AssetServer>,
    mut in_force: ResMut<TierInForce>,
    mut msaa: ResMut<TierMsaa>,
    mut problems: ResMut<Problems>,
) {
    msaa.has_tiers = quality.is_some() || active.is_some();
    let none = QualityTiers::default();
    let tiers = match active.map(|active| (assets.get(&active.0), server.load_state(&active.0))) {
        Some((Some(tiers), _)) => tiers,
        Some((None, state)) if state.is_loading() => return,
        _ => &none,
    };
    let chosen = quality
        .as_ref()
        .map(|quality| &quality.tier)
        .filter(|name| !name.is_empty());
    let overrides = quality
        .as_ref()
        .map(|quality| quality.overrides)
        .unwrap_or_default();
    let tier = match chosen.or(tiers.default.as_ref()) {
        Some(name) => tiers.get(name).map(Some).ok_or_else(|| tiers.unknown(name)),
        None => Ok(quality.is_some().then(|| QualityTier {
            name: "custom".into(),
            ..default()
        })),
    };
    let tier = tier.and_then(|tier| {
        let tier = tier.map(|tier| overrides.over(tier));
        tier.as_ref()
            .map_or(Ok(()), QualityTier::check)
            .map_err(|flaw| flaw.to_string())?;
        Ok(tier)
    });
    let problem = tier
        .map(|tier| in_force.set_if_neq(TierInForce(tier)))
        .err();
    let problem = problem.map(|message| Problem::error("Quality", message));
    problems.set(Owner::Setting("quality"), Vec::from_iter(problem));
}

fn apply_tier(
    in_force: Res<TierInForce>,
    mut textures: ResMut<TierTextures>,
    mut limits: ResMut<MaterialLimits>,
    mut shadows: ResMut<TierShadowSettings>,
    mut msaa: ResMut<TierMsaa>,
) {
    let tier = in_force.0.clone().unwrap_or_default();
    msaa.count = tier.msaa.map(Msaa::from_samples);
    *shadows = TierShadowSettings {
        sampling: tier.shadows.sampling(),
        map_size: tier.shadows.map_size,
    };
    textures.set_if_neq(TierTextures(in_force.0.is_some().then_some(TierSampling {
        anisotropy: tier.anisotropy,
        mip_filter: tier.mip_filter,
        lod_bias: tier.lod_bias.unwrap_or(0.0),
        lod_min: tier.lod_min.unwrap_or(0.0),
    })));
    limits.set_if_neq(MaterialLimits {
        max_shading: tier.max_shading.unwrap_or_default(),
        normal_maps: tier.normal_maps.unwrap_or(true),
        ..*limits
    });
}
