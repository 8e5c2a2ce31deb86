//! Merges the rules, assignments and presets that apply to an image.

use bevy::{platform::collections::HashMap, prelude::*};

use super::{
    plan::Layers,
    presets::{Presets, Unusable},
    rule_index::RuleIndex,
};
use crate::{
    file::limits::check_limits,
    mipmap::MipmapOptions,
    sampler::{PresetRef, SamplerPreset},
};

/// Some layers, and what merging them met on the way.
#[derive(Clone, Default)]
pub(super) struct Merged {
    pub layers: Layers,
    pub presets_read: Vec<AssetId<SamplerPreset>>,
    pub errors: Vec<String>,
    /// Whether a preset is left out because it has not loaded yet.
    pub is_loading: bool,
}

pub(super) struct Merger<'a> {
    pub presets: &'a Presets,
    pub server: &'a AssetServer,
    /// By the indices of the rules, since whole folders of images have the same ones.
    pub by_rules: HashMap<Vec<usize>, Merged>,
}

impl Merger<'_> {
    pub(super) fn rules_of(&mut self, image: AssetId<Image>, index: &RuleIndex) -> Merged {
        let covering = index.covering(image);
        if let Some(merged) = self.by_rules.get(&covering) {
            return merged.clone();
        }
        let mut merged = Merged::default();
        for rule in covering.iter().map(|at| index.rule(*at)) {
            self.add_presets(&mut merged, &rule.sampler);
            merged.add_mipmaps(rule.mipmaps);
            let options = &mut merged.layers.options;
            options.role = rule.role.or(options.role);
            options.alpha = rule.alpha.or(options.alpha);
            match check_limits(&rule.atlas) {
                Ok(()) => options.tile = rule.atlas.map(|atlas| atlas.tile).or(options.tile),
                Err(flaw) => merged
                    .errors
                    .push(format!("its `atlas` is ignored: {flaw}")),
            }
        }
        merged.presets_read.sort();
        merged.presets_read.dedup();
        self.by_rules.insert(covering, merged.clone());
        merged
    }

    pub(super) fn add_presets<'p>(
        &self,
        merged: &mut Merged,
        presets: impl IntoIterator<Item = &'p PresetRef>,
    ) {
        for preset in presets {
            if let PresetRef::Asset(handle) = preset {
                merged.presets_read.push(handle.id());
            }
            match self.presets.get(preset, self.server) {
                Ok(preset) => merged.layers.preset = preset.over(merged.layers.preset),
                Err(Unusable::Loading) => merged.is_loading = true,
                Err(Unusable::Absent) => {}
                Err(Unusable::Invalid(flaw)) => {
                    let error = format!("a preset made in code is ignored: {flaw}");
                    merged.errors.push(error);
                }
            }
        }
    }
}

impl Merged {
    pub(super) fn add_mipmaps(&mut self, mut mipmaps: MipmapOptions) {
        if mipmaps.alpha_cutoff.is_some()
            && let Err(flaw) = check_limits(&mipmaps)
        {
            self.errors.push(format!("a mip option is ignored: {flaw}"));
            mipmaps.alpha_cutoff = None;
        }
        let options = &mut self.layers.options;
        options.mipmaps = mipmaps.over(options.mipmaps);
    }
}
