//! [`Samplers`]: presets from code, and what is in force.

use bevy::{ecs::system::SystemParam, prelude::*, render::render_resource::TextureFormat};

use super::{
    slots::SlotState,
    table::{Textures, Variant},
};
use crate::{
    mipmap::MipmapOptions,
    sampler::{PresetRef, Sampling, TextureRule},
};

/// Gives images presets from code. No pixels are uploaded, and a change shows within two frames.
///
/// ```
/// # use bevy::prelude::*;
/// # use bevy_texel::prelude::*;
/// fn crisp_icons(mut samplers: Samplers, assets: Res<AssetServer>, mut commands: Commands) {
///     let icon = assets.load("icon.png");
///     commands.spawn(Sprite::from_image(samplers.variant(&icon, SamplerPreset::NEAREST)));
/// }
/// ```
#[derive(SystemParam)]
pub struct Samplers<'w> {
    textures: ResMut<'w, Textures>,
}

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
    /// The number of GPU textures made from it: 1, unless slots need other formats or roles.
    pub gpu_textures: usize,
    /// Their size together.
    pub gpu_bytes: u64,
    /// The preset of each material slot that has one of its own.
    pub slot_presets: Vec<&'a PresetRef>,
}

impl Samplers<'_> {
    /// Lays `preset` over the image's own sampler and its rules, in place of an earlier one.
    /// The image need not be loaded yet, and is not kept alive.
    pub fn assign(&mut self, image: impl Into<AssetId<Image>>, preset: impl Into<PresetRef>) {
        self.set(image.into(), Some(preset.into()));
    }

    /// Removes an assignment.
    pub fn clear(&mut self, image: impl Into<AssetId<Image>>) {
        self.set(image.into(), None);
    }

    fn set(&mut self, image: AssetId<Image>, preset: Option<PresetRef>) {
        match self.textures.variants.get_mut(&image) {
            Some(variant) => variant.presets = Vec::from_iter(preset),
            None => self.textures.touch(image).assigned = preset,
        }
        self.textures.touch(image);
    }

    /// A new handle for the same GPU texture, with `preset` over the image's other layers.
    /// It follows the image's reloads, and keeps the image alive.
    pub fn variant(
        &mut self,
        image: &Handle<Image>,
        preset: impl Into<PresetRef>,
    ) -> Handle<Image> {
        let textures = &mut *self.textures;
        let (source, mut presets) = match textures.variants.get(&image.id()) {
            Some(variant) => (variant.source.clone(), variant.presets.clone()),
            None => (image.clone(), Vec::new()),
        };
        presets.push(preset.into());
        let handle = textures.handles.reserve_handle().typed::<Image>();
        textures.touch(source.id()).variants.push(handle.id());
        textures
            .variants
            .insert(handle.id(), Variant { source, presets });
        handle
    }

    /// Lays `options` over those of the image's rules. [`MipmapOptions::GENERATE`] gives mips to a
    /// sprite or to an image made in code.
    pub fn set_mipmaps(&mut self, image: impl Into<AssetId<Image>>, options: MipmapOptions) {
        self.textures.touch(image.into()).mipmaps = options;
    }

    /// What was in force at the end of the last frame; `None` until the image has loaded.
    pub fn info(&self, image: impl Into<AssetId<Image>>) -> Option<TextureInfo<'_>> {
        self.textures.info(image.into())
    }
}

impl Textures {
    pub(crate) fn info(&self, image: AssetId<Image>) -> Option<TextureInfo<'_>> {
        let source = self.source(image);
        let entry = self.entries.get(&source)?;
        let facts = entry.facts.as_ref()?;
        let variant = self.variants.get(&image).and_then(|v| v.presets.last());
        let assigned = variant.or(entry.assigned.as_ref());
        let mut rules = entry
            .rules
            .iter()
            .map(|index| (*index, &self.rules.rules[*index]));
        let rule = rules.rfind(|(_, rule)| rule.sampler.is_some() && assigned.is_none());

        let size = UVec2::new(facts.size.width, facts.size.height);
        let built_levels = match facts.filterable_on_cpu() {
            true => facts.full_levels(false),
            false => facts.levels,
        };
        let installed = || {
            entry
                .builds
                .iter()
                .filter(|build| build.installed.is_some())
        };
        let own =
            (!installed().any(|build| build.in_place)).then_some((facts.format, facts.levels));
        let textures: Vec<_> = installed()
            .map(|b| (b.recipe.mips.format, built_levels))
            .chain(own)
            .collect();
        let bytes = |&(format, levels): &(TextureFormat, u32)| -> u64 {
            let dimension = bevy::render::render_resource::TextureDimension::D2;
            let sizes = (0..levels).map(|level| facts.size.mip_level_size(level, dimension));
            sizes
                .map(|size| format.theoretical_memory_footprint(size.physical_size(format)))
                .sum()
        };
        let slots = entry.users.iter().flat_map(|user| {
            let user = &self.users[user];
            user.slots.iter().zip(&user.states)
        });
        let slots =
            slots.filter(|(_, state)| matches!(state, SlotState::Bound(b) if b.source == source));
        Some(TextureInfo {
            preset: assigned.or(rule.and_then(|(_, rule)| rule.sampler.as_ref())),
            rule,
            sampling: entry
                .samplings
                .iter()
                .find(|(handle, _)| *handle == image)?
                .1,
            size,
            format: facts.format,
            mip_levels: textures.iter().map(|texture| texture.1).max().unwrap_or(1),
            gpu_textures: textures.len(),
            gpu_bytes: textures.iter().map(bytes).sum(),
            slot_presets: slots.filter_map(|(slot, _)| slot.preset.as_ref()).collect(),
        })
    }
}
