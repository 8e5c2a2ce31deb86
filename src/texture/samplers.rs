//! [`Samplers`]: presets from code, and what is in force.

use bevy::{ecs::system::SystemParam, prelude::*};

use super::{
    inventory::{Inventory, TextureInfo},
    table::{Textures, Variant},
};
use crate::{mipmap::MipmapOptions, sampler::PresetRef};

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
        Inventory(&self.textures).info(image.into())
    }
}
