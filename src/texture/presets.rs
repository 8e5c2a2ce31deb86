//! The last good value of every preset asset.

use bevy::{
    asset::{AssetLoadFailedEvent, LoadState},
    platform::collections::{HashMap, HashSet},
    prelude::*,
};

use crate::{
    problems::{Flaw, Owner, Problem, Problems, asset_name},
    sampler::{PresetRef, SamplerPreset},
};

#[derive(Resource, Default)]
pub(crate) struct Presets {
    good: HashMap<AssetId<SamplerPreset>, SamplerPreset>,
    /// Those that changed, or stopped loading, in this frame.
    pub changed: HashSet<AssetId<SamplerPreset>>,
}

/// Why a preset has no value.
pub(crate) enum Unusable {
    Loading,
    /// It has never been sound, which is reported already.
    Absent,
    Invalid(Flaw),
}

impl Presets {
    pub(crate) fn get(
        &self,
        preset: &PresetRef,
        server: &AssetServer,
    ) -> Result<SamplerPreset, Unusable> {
        match preset {
            PresetRef::Inline(preset) => preset
                .validate()
                .map(|()| *preset)
                .map_err(Unusable::Invalid),
            PresetRef::Asset(handle) => self.good.get(&handle.id()).copied().ok_or_else(|| {
                match server.load_state(handle) {
                    LoadState::Loading => Unusable::Loading,
                    _ => Unusable::Absent,
                }
            }),
        }
    }
}

pub(super) fn follow_presets(
    mut events: MessageReader<AssetEvent<SamplerPreset>>,
    mut failures: MessageReader<AssetLoadFailedEvent<SamplerPreset>>,
    assets: Res<Assets<SamplerPreset>>,
    server: Res<AssetServer>,
    mut presets: ResMut<Presets>,
    mut problems: ResMut<Problems>,
) {
    presets.changed.clear();
    presets
        .changed
        .extend(failures.read().map(|failure| failure.id));
    for event in events.read() {
        let (AssetEvent::Added { id } | AssetEvent::Modified { id } | AssetEvent::Removed { id }) =
            *event
        else {
            continue;
        };
        presets.changed.insert(id);
        let flaw = match assets.get(id).map(|preset| (preset, preset.validate())) {
            Some((_, Err(flaw))) => Some(Problem::error(asset_name(&server, id), flaw)),
            Some((preset, Ok(()))) => presets.good.insert(id, *preset).and(None),
            None => presets.good.remove(&id).and(None),
        };
        problems.set(Owner::Asset(id.untyped()), Vec::from_iter(flaw));
    }
}
