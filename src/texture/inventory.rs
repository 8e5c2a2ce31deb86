//! What the table knows, for reading.

use bevy::{
    prelude::*,
    render::render_resource::{TextureDimension, TextureFormat},
};

use super::rules::TextureRule;
use super::{
    builds::{Home, State},
    slots::SlotState,
    table::Textures,
};
use crate::sampler::{PresetRef, Sampling};

/// What is in force for an image.
#[derive(Clone, Debug)]
pub struct TextureInfo<'a> {
    /// The strongest preset that is assigned or given by a rule.
    pub preset: Option<&'a PresetRef>,
    /// The rule that gave [`preset`](Self::preset), with its index; `None` for an assignment.
    pub rule: Option<(usize, &'a TextureRule)>,
    /// The settings of the image's own handle; a material's slot and the tier may add to them.
    pub sampling: Sampling,
    /// The size of level 0.
    pub size: UVec2,
    /// The image's format.
    pub format: TextureFormat,
    /// The most levels that any of its textures has.
    pub mip_levels: u32,
    /// The number of GPU textures made from it: its own, and up to 6 that slots need.
    pub gpu_textures: usize,
    /// Their size together, with any room that is kept for mips.
    pub gpu_bytes: u64,
    /// The presets that material slots lay over it.
    pub slot_presets: Vec<&'a PresetRef>,
}

/// The images that the plugins follow.
#[derive(Clone, Copy)]
pub(crate) struct Inventory<'w>(pub(super) &'w Textures);

impl<'w> Inventory<'w> {
    pub(crate) fn info(self, image: AssetId<Image>) -> Option<TextureInfo<'w>> {
        let textures = self.0;
        let source = textures.source(image);
        let entry = textures.entries.get(&source)?;
        let facts = entry.facts.as_ref()?;
        let variant = textures.variants.get(&image).and_then(|v| v.presets.last());
        let assigned = variant.or(entry.assigned.as_ref());
        let rules = textures.rules.covering(source).into_iter();
        let rule = rules
            .map(|index| (index, textures.rules.rule(index)))
            .rfind(|(_, rule)| rule.sampler.is_some() && assigned.is_none());

        let own_levels = match entry.builds.has_room {
            true => facts.full_levels(false),
            false => facts.levels,
        };
        let own_bytes = (0..own_levels).map(|level| {
            let size = facts.size.mip_level_size(level, TextureDimension::D2);
            let format = facts.format;
            format.theoretical_memory_footprint(size.physical_size(format))
        });
        let builds = || entry.builds.all.iter();
        let copies = builds().filter(|build| build.home == Home::Copy);
        let copies: Vec<_> = copies
            .filter_map(|build| Some(build.footprint?.bytes))
            .collect();
        let ready = builds().filter(|build| matches!(build.state, State::Ready));
        let built_levels = ready.filter_map(|build| Some(build.footprint?.levels));
        let uses = entry.uses.iter().map(|id| &textures.uses[id]);
        let bound = uses.filter(|used| matches!(used.state, SlotState::Bound(_)));
        let mut samplings = entry.samplings.iter();
        Some(TextureInfo {
            preset: assigned.or(rule.and_then(|(_, rule)| rule.sampler.as_ref())),
            rule,
            sampling: samplings.find(|(handle, _)| *handle == image)?.1,
            size: UVec2::new(facts.size.width, facts.size.height),
            format: facts.format,
            mip_levels: built_levels.fold(facts.levels, u32::max),
            gpu_textures: 1 + copies.len(),
            gpu_bytes: own_bytes.chain(copies).sum(),
            slot_presets: bound.filter_map(|used| used.slot.preset.as_ref()).collect(),
        })
    }
}

#[cfg(feature = "editor")]
impl<'w> Inventory<'w> {
    pub(crate) fn of(world: &'w World) -> Option<Self> {
        world.get_resource().map(Self)
    }

    pub(crate) fn image_count(self) -> usize {
        self.0.entries.len()
    }

    /// The images that come from files, with their paths.
    pub(crate) fn files(self) -> impl Iterator<Item = (&'w str, AssetId<Image>)> {
        let entries = self.0.entries.iter();
        entries.filter_map(|(id, entry)| Some((entry.path.as_deref()?, *id)))
    }

    /// Whether a shader for plain pictures can bind the image.
    pub(crate) fn is_drawable(self, id: AssetId<Image>) -> bool {
        let entry = self.0.entries.get(&id);
        let facts = entry.and_then(|entry| entry.facts.as_ref());
        facts.zip(self.0.device).is_some_and(|(facts, device)| {
            facts.sampled && facts.check_flat().is_ok() && device.filters(facts.view_format)
        })
    }
}
