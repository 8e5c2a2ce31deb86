//! The settings that every material follows, on their way through a switch.

use std::hash::Hash;

use bevy::{
    material::key::ErasedMaterialKey,
    platform::collections::HashSet,
    prelude::*,
    render::{Extract, erased_render_asset::ExtractedAssets},
};

use super::{MaterialLimits, Shading, WaterEffects, base::Base, register::BaseSlots};
use crate::{
    sampler::TierSampling,
    schedule::{TexelSystems, add_once},
    texture::{
        TablePlugin, TierTextures,
        slots::{Rebinds, Redirect, SlotTable},
    },
    warming::{
        WarmingPlugin,
        hold::Holds,
        rehearsal::Rehearsal,
        switch::{ApplySystems, LookId, Switch},
    },
};

/// As a resource, what the tier and the debug views want.
#[derive(Resource, Clone, Copy, PartialEq)]
pub(crate) struct Look {
    pub max_shading: Shading,
    pub normal_maps: bool,
    pub water: WaterEffects,
    pub debug_views: bool,
    pub sampling: Option<TierSampling>,
}

impl Default for Look {
    fn default() -> Self {
        Self::of(&default(), &default())
    }
}

impl Look {
    fn of(limits: &MaterialLimits, textures: &TierTextures) -> Self {
        Self {
            max_shading: limits.max_shading,
            normal_maps: limits.normal_maps,
            water: limits.water,
            debug_views: limits.debug_views,
            sampling: textures.0,
        }
    }

    fn over(self, limits: MaterialLimits) -> MaterialLimits {
        MaterialLimits {
            max_shading: self.max_shading,
            normal_maps: self.normal_maps,
            water: self.water,
            debug_views: self.debug_views,
            device: limits.device,
        }
    }

    /// Without the numbers that choose no shader, so that a slider does not start a switch again.
    fn for_pipelines(mut self) -> Self {
        if let Some(sampling) = &mut self.sampling {
            sampling.lod_min = 0.0;
            // Only a bias of 0 differs. This one is unlikely to cancel a preset's.
            sampling.lod_bias = f32::from(sampling.lod_bias != 0.0) / 1024.0;
        }
        self
    }
}

/// Gives each look that has been asked for its [`LookId`].
#[derive(Resource)]
pub(crate) struct Looks {
    known: Vec<Look>,
    in_force: Look,
}

impl Looks {
    pub(crate) fn id_of(&mut self, look: Look) -> LookId {
        let look = look.for_pipelines();
        let index = self.known.iter().position(|known| *known == look);
        LookId(index.unwrap_or_else(|| {
            self.known.push(look);
            self.known.len() - 1
        }))
    }
}

#[derive(Default)]
pub(crate) struct LookPlugin;

impl Plugin for LookPlugin {
    fn build(&self, app: &mut App) {
        add_once::<TablePlugin>(app);
        add_once::<WarmingPlugin>(app);
        let differs = |wanted: Res<Look>, looks: Res<Looks>| *wanted != looks.in_force;
        app.init_resource::<MaterialLimits>()
            .init_resource::<Look>()
            .insert_resource(Looks {
                known: Vec::new(),
                in_force: default(),
            })
            .add_systems(
                Last,
                (
                    propose
                        .after(TexelSystems::Msaa)
                        .before(TexelSystems::Switch),
                    apply.in_set(ApplySystems),
                )
                    .distributive_run_if(differs),
            );
    }
}

fn propose(wanted: Res<Look>, mut looks: ResMut<Looks>, mut switch: ResMut<Switch>) {
    let differs = wanted.for_pipelines() != looks.in_force.for_pipelines();
    switch.wanted.look = differs.then(|| looks.id_of(*wanted));
}

fn apply(
    switch: Res<Switch>,
    wanted: Res<Look>,
    mut looks: ResMut<Looks>,
    mut limits: ResMut<MaterialLimits>,
    mut textures: ResMut<TierTextures>,
) {
    if switch.is_open() {
        looks.in_force = *wanted;
        limits.set_if_neq(wanted.over(*limits));
        textures.set_if_neq(TierTextures(wanted.sampling));
    }
}

/// Has every material bind again under new limits, in this frame.
pub(super) fn follow_limits<M: Material + Reflect>(
    limits: Res<MaterialLimits>,
    base: Res<Base<M>>,
    mut materials: ResMut<Assets<M>>,
    mut rebinds: Rebinds,
) {
    for id in materials.ids().collect::<Vec<_>>() {
        if let Some(material) = materials.get_mut_untracked(id) {
            base.of_mut(material).state_mut().limits = *limits;
            rebinds.add(id.untyped());
        }
    }
}

/// Works out the key that each material will have under the look that is rehearsed.
pub(super) fn forecast<M: Material<Data: Eq + Hash + Clone> + Reflect>(
    materials: Extract<Res<Assets<M>>>,
    base: Extract<Res<Base<M>>>,
    looks: Extract<Res<Looks>>,
    table: Extract<SlotTable>,
    extracted: If<Res<ExtractedAssets<MeshMaterial3d<M>>>>,
    mut rehearsal: ResMut<Rehearsal>,
    mut holds: ResMut<Holds>,
) {
    let Some(look) = rehearsal.look().map(|id| looks.known[id.0]) else {
        return;
    };
    let unknown = rehearsal
        .without_forecast()
        .filter_map(|id| id.try_typed().ok());
    let edited = extracted.extracted.iter().map(|(id, _)| *id);
    let slots = BaseSlots(base.clone());
    for id in unknown.chain(edited).collect::<HashSet<AssetId<M>>>() {
        let Some(mut material) = materials.get(id).cloned() else {
            continue;
        };
        let limits = &mut base.of_mut(&mut material).state_mut().limits;
        *limits = look.over(*limits);
        slots.bind(
            &mut material,
            table.bindings_under(id.untyped(), look.sampling.as_ref()),
        );
        let key = ErasedMaterialKey::new(material.bind_group_data());
        rehearsal.forecast(id.untyped(), key, &mut holds);
    }
}
