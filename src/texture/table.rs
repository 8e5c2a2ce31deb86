//! The main world's record of images and of what uses them.

use bevy::{
    asset::{AssetHandleProvider, UntypedAssetId},
    image::ImageSamplerDescriptor,
    platform::collections::{HashMap, HashSet},
    prelude::*,
};

use super::{
    builds::{Build, Builder},
    facts::{Device, Facts},
    gpu::Order,
    plan::View,
    slots::{Slot, SlotState},
};
use crate::{
    mipmap::MipmapOptions,
    sampler::{Matcher, PresetRef, SamplerPreset, Sampling, TextureRules, TierSampling},
};

#[derive(Default)]
pub(crate) struct Entry {
    /// `None` until the image is there.
    pub facts: Option<Facts>,
    pub path: Option<String>,
    pub load_error: Option<String>,
    /// Indices of the active rules that match.
    pub rules: Vec<usize>,
    pub assigned: Option<PresetRef>,
    pub mipmaps: MipmapOptions,
    pub users: HashSet<UntypedAssetId>,
    pub variants: Vec<AssetId<Image>>,
    /// The preset assets that its last plans read.
    pub presets: Vec<AssetId<SamplerPreset>>,
    /// Counts changes of the texels.
    pub revision: u64,
    /// Counts changes of the GPU textures, after each of which materials must bind again.
    pub stamp: u64,
    pub builds: Vec<Build>,
    /// What was last sent for its own handle and for its variants.
    pub sent: Vec<(AssetId<Image>, View)>,
    pub sent_stamp: u64,
    /// What those handles resolve to.
    pub samplings: Vec<(AssetId<Image>, Sampling)>,
}

/// A second handle for an image's texture.
pub(crate) struct Variant {
    pub source: Handle<Image>,
    pub presets: Vec<PresetRef>,
}

/// A material that binds images.
#[derive(Default)]
pub(crate) struct User {
    pub slots: Vec<Slot>,
    pub states: Vec<SlotState>,
}

#[derive(Resource)]
pub(crate) struct Textures {
    pub entries: HashMap<AssetId<Image>, Entry>,
    pub variants: HashMap<AssetId<Image>, Variant>,
    pub users: HashMap<UntypedAssetId, User>,
    /// Images to plan again.
    pub dirty: HashSet<AssetId<Image>>,
    /// Materials that Bevy extracts in this frame anyway.
    pub fresh: HashSet<UntypedAssetId>,
    /// Materials that must bind again.
    pub stale: HashSet<UntypedAssetId>,
    pub rules: TextureRules,
    pub matcher: Matcher,
    pub tier: Option<TierSampling>,
    pub device: Option<Device>,
    pub default_sampler: Sampling,
    pub builder: Builder,
    pub orders: Vec<Order>,
    pub handles: AssetHandleProvider,
}

impl Textures {
    pub(super) fn new(handles: AssetHandleProvider, default: &ImageSamplerDescriptor) -> Self {
        Self {
            entries: HashMap::new(),
            variants: HashMap::new(),
            users: HashMap::new(),
            dirty: HashSet::new(),
            fresh: HashSet::new(),
            stale: HashSet::new(),
            rules: TextureRules::default(),
            matcher: Matcher::default(),
            tier: None,
            device: None,
            default_sampler: default.into(),
            builder: Builder::default(),
            orders: Vec::new(),
            handles,
        }
    }

    /// The image whose texture `id` shows: itself, unless it is a variant.
    pub(crate) fn source(&self, id: AssetId<Image>) -> AssetId<Image> {
        self.variants
            .get(&id)
            .map_or(id, |variant| variant.source.id())
    }

    /// The entry behind `id`, marked to be planned again.
    pub(super) fn touch(&mut self, id: AssetId<Image>) -> &mut Entry {
        let source = self.source(id);
        self.dirty.insert(source);
        self.entries.entry(source).or_default()
    }

    pub(super) fn touch_all(&mut self) {
        self.dirty.extend(self.entries.keys());
    }

    pub(crate) fn set_tier(&mut self, tier: Option<TierSampling>) {
        if std::mem::replace(&mut self.tier, tier) != tier {
            let used = self
                .entries
                .iter()
                .filter(|(_, entry)| !entry.users.is_empty());
            self.dirty.extend(used.map(|(id, _)| *id));
        }
    }

    /// Records what a material binds; an empty list forgets the material.
    pub(super) fn set_slots(&mut self, material: UntypedAssetId, slots: Vec<Slot>) {
        let known = self
            .users
            .get(&material)
            .map_or(&[][..], |user| &user.slots);
        if known == slots {
            return;
        }
        for slot in self.users.remove(&material).unwrap_or_default().slots {
            // The entry may have gone first, when both were dropped in one frame.
            if self.entries.contains_key(&self.source(slot.image)) {
                self.touch(slot.image).users.remove(&material);
            }
        }
        for slot in &slots {
            self.touch(slot.image).users.insert(material);
        }
        let states = vec![SlotState::Unchanged; slots.len()];
        self.orders.push(Order::Material(material, states.clone()));
        if !slots.is_empty() {
            self.users.insert(material, User { slots, states });
        }
    }
}
