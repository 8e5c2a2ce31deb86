//! Quality tiers: named bundles of settings for an options menu.

mod ahead;
mod tiers;

use bevy::prelude::*;
use serde::{Deserialize, Serialize};

pub use tiers::{QualityTier, QualityTiers, TierShadows, TierWater};

use crate::{
    file::{limits::validate, loader::register_format},
    material::{Look, LookPlugin, Shading},
    msaa::{MsaaPlugin, TierMsaa},
    problems::{Owner, Problem, Problems},
    sampler::{MipFilter, TierSampling},
    schedule::{TexelSystems, add_once, add_part},
    shadow::{ShadowFilter, ShadowPlugin, TierShadowSettings},
    texture::TexturePlugin,
    warming::{
        Readiness,
        readiness::follow_setting,
        switch::{ApplySystems, Switch},
    },
};

/// Adds [`QualityTiers`], [`Quality`] and [`QualityStatus`].
#[derive(Default)]
pub struct QualityPlugin;

impl Plugin for QualityPlugin {
    fn build(&self, app: &mut App) {
        add_part::<TexturePlugin>(app);
        add_part::<ShadowPlugin>(app);
        add_part::<MsaaPlugin>(app);
        add_once::<LookPlugin>(app);
        follow_setting::<Quality>(app);
        follow_setting::<ActiveQualityTiers>(app);
        register_format::<QualityTiers>(app, QualityTiers::file_kind());
        let world = app.world();
        let has_tiers =
            world.contains_resource::<Quality>() || world.contains_resource::<ActiveQualityTiers>();
        app.init_resource::<QualityStatus>()
            .init_resource::<ChosenTier>()
            .init_resource::<TierShadowSettings>()
            .insert_resource(TierMsaa {
                count: None,
                has_tiers,
            })
            // A camera that is spawned right after this may have to give up its MSAA at once.
            .add_observer(
                |_: On<Add<(Quality, ActiveQualityTiers)>>, mut msaa: ResMut<TierMsaa>| {
                    msaa.has_tiers = true
                },
            )
            .register_type::<Quality>()
            .register_type::<QualityStatus>()
            .register_type::<ActiveQualityTiers>()
            .add_systems(
                Last,
                (
                    report_flaws.run_if(on_message::<AssetEvent<QualityTiers>>),
                    choose_tier,
                    hand_down.run_if(resource_changed::<ChosenTier>),
                    ahead::warm_tiers
                        .run_if(|readiness: Res<Readiness>| readiness.has_due_requests()),
                )
                    .chain()
                    .in_set(TexelSystems::Quality),
            )
            .add_systems(Last, update_status.in_set(ApplySystems));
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

/// The tier that the game is drawn in, for an options menu. Overrides without a tier are `"custom"`.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq, Reflect)]
#[reflect(Resource, Default)]
#[non_exhaustive]
pub struct QualityStatus {
    /// The last sound choice.
    pub requested: Option<String>,
    /// The tier on screen. It stays if a shader does not compile under the requested one.
    pub in_force: Option<String>,
    /// Whether a change of the tier, or of one of its settings, waits for its pipelines.
    pub is_pending: bool,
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
    pub water_mirror: Option<bool>,
    pub water_refraction: Option<bool>,
    pub water_foam: Option<bool>,
    pub water_steepness: Option<bool>,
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
            water: TierWater {
                mirror: self.water_mirror.or(tier.water.mirror),
                refraction: self.water_refraction.or(tier.water.refraction),
                foam: self.water_foam.or(tier.water.foam),
                steepness: self.water_steepness.or(tier.water.steepness),
            },
        }
    }
}

/// The last good tier, with the player's overrides.
#[derive(Resource, Default, PartialEq)]
pub(crate) struct ChosenTier(pub Option<QualityTier>);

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
    mut last_good: ResMut<ChosenTier>,
    mut readiness: ResMut<Readiness>,
    mut msaa: ResMut<TierMsaa>,
    mut problems: ResMut<Problems>,
) {
    msaa.has_tiers = quality.is_some() || active.is_some();
    let none = QualityTiers::default();
    let tiers = match active.map(|active| (assets.get(&active.0), active.0.id())) {
        Some((Some(tiers), _)) => tiers,
        Some((None, id)) if server.load_state(id).is_loading() => return readiness.wait_for(id),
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
        .map(|tier| last_good.set_if_neq(ChosenTier(tier)))
        .err();
    let problem = problem.map(|message| Problem::error("Quality", message));
    problems.set(Owner::Setting("quality"), Vec::from_iter(problem));
}

impl QualityTier {
    /// `look` with the share that a tier has in it.
    fn look_of(tier: Option<&Self>, look: Look) -> Look {
        Look {
            max_shading: tier.and_then(|tier| tier.max_shading).unwrap_or_default(),
            normal_maps: tier.and_then(|tier| tier.normal_maps).unwrap_or(true),
            water: tier.map(|tier| tier.water).unwrap_or_default().effects(),
            sampling: tier.map(|tier| TierSampling {
                anisotropy: tier.anisotropy,
                mip_filter: tier.mip_filter,
                lod_bias: tier.lod_bias.unwrap_or(0.0),
                lod_min: tier.lod_min.unwrap_or(0.0),
            }),
            ..look
        }
    }
}

fn hand_down(
    chosen: Res<ChosenTier>,
    mut look: ResMut<Look>,
    mut shadows: ResMut<TierShadowSettings>,
    mut msaa: ResMut<TierMsaa>,
) {
    *look = QualityTier::look_of(chosen.0.as_ref(), *look);
    let tier = chosen.0.clone().unwrap_or_default();
    msaa.count = tier.msaa.map(Msaa::from_samples);
    *shadows = TierShadowSettings {
        sampling: tier.shadows.sampling(),
        map_size: tier.shadows.map_size,
    };
}

fn update_status(
    chosen: Res<ChosenTier>,
    switch: Res<Switch>,
    mut status: ResMut<QualityStatus>,
    mut in_force: Local<Option<QualityTier>>,
) {
    if switch.is_open() && *in_force != chosen.0 {
        in_force.clone_from(&chosen.0);
    }
    let name = |tier: &Option<QualityTier>| tier.as_ref().map(|tier| tier.name.clone());
    status.set_if_neq(QualityStatus {
        requested: name(&chosen.0),
        in_force: name(&in_force),
        is_pending: *in_force != chosen.0 && !switch.has_failed(),
    });
}
