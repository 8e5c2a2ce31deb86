//! Turns the tiers that a game asks to have warmed into targets. Each names all its settings,
//! since others may be in force by the time that it is warmed.

use bevy::prelude::*;

use super::{ActiveQualityTiers, Quality, QualityTier, QualityTiers};
use crate::{
    material::{Look, Looks},
    msaa::MsaaForecast,
    problems::{Owner, Problem, Problems},
    shadow::FilterForecast,
    warming::{
        Readiness,
        switch::{Switch, Target},
    },
};

pub(super) fn warm_tiers(
    readiness: Res<Readiness>,
    (active, assets): (Option<Res<ActiveQualityTiers>>, Res<Assets<QualityTiers>>),
    quality: Option<Res<Quality>>,
    (look, mut looks): (Res<Look>, ResMut<Looks>),
    (msaa, filters): (MsaaForecast, FilterForecast),
    mut switch: ResMut<Switch>,
    mut problems: ResMut<Problems>,
) {
    let built_in = QualityTiers::built_in();
    let tiers = active
        .and_then(|active| assets.get(&active.0))
        .unwrap_or(&built_in);
    let overrides = quality.map(|quality| quality.overrides).unwrap_or_default();
    let (mut asked, mut unknown) = (Vec::new(), Vec::new());
    for name in readiness.tiers_to_warm() {
        match name.map(|name| tiers.get(name).ok_or_else(|| tiers.unknown(name))) {
            None => asked.extend(tiers.tiers.iter().cloned()),
            Some(Ok(tier)) => asked.push(tier),
            Some(Err(message)) => unknown.push(Problem::error("Readiness::warm_tier", message)),
        }
    }
    problems.set(Owner::Setting("warmed tiers"), unknown);
    let asked = asked.into_iter().map(|tier| overrides.over(tier));
    for tier in asked.filter(|tier| tier.check().is_ok()) {
        let mut target = Target::default();
        target.look = Some(looks.id_of(QualityTier::look_of(Some(&tier), *look)));
        msaa.note(tier.msaa.map(Msaa::from_samples), &mut target);
        filters.note(tier.shadows.sampling().as_ref(), &mut target);
        switch.warm_ahead(target);
    }
}
