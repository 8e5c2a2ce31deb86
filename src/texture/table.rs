//! The main world's record of images and of what uses them.

use bevy::{
    asset::{AssetHandleProvider, UntypedAssetId},
    image::ImageSamplerDescriptor,
    platform::collections::{HashMap, HashSet},
    prelude::*,
};

use super::{
    builder::Builder,
    builds::Builds,
    facts::{Device, Facts},
    gpu::{Layout, Order},
    plan::{BuildOptions, ModelMips, Usage},
    rule_index::RuleIndex,
    uses::{Use, UseId, User},
};
use crate::{
    mipmap::{MipmapOptions, Survey},
    sampler::{PresetRef, SamplerPreset, Sampling},
};

/// All that is known of one image.
#[derive(Default)]
pub(super) struct Entry {
    /// `None` until the image is there.
    pub facts: Option<Facts>,
    pub path: Option<String>,
    /// `None` until a use as a normal map needs it.
    pub survey: Option<Survey>,
    /// What each model that uses it says, by the model's path.
    pub model_mips: HashMap<String, ModelMips>,
    pub load_error: Option<String>,
    pub assigned: Option<PresetRef>,
    pub mipmaps: MipmapOptions,
    pub uses: Vec<UseId>,
    pub variants: Vec<AssetId<Image>>,
    pub builds: Builds,
    /// Counts the textures, views and samplers that Bevy has made for it. After each, materials
    /// must bind again.
    pub generation: u64,
    /// Bevy is about to make its texture, which is the one moment to give that room for a chain.
    pub is_arriving: bool,

    // What its last plans read and gave.
    pub presets: Vec<AssetId<SamplerPreset>>,
    pub options: BuildOptions,
    /// The slot whose alpha the chain of its own handle follows.
    pub guide: Option<Usage>,
    pub layout: Layout,
    /// What its own handle and its variants resolve to.
    pub samplings: Vec<(AssetId<Image>, Sampling)>,
}

impl Entry {
    /// All models share one sampler for an image file, so one that wants mips decides.
    pub(super) fn strongest_model_mips(&self) -> ModelMips {
        self.model_mips.values().copied().max().unwrap_or_default()
    }
}

/// A second handle for an image's texture.
pub(super) struct Variant {
    pub source: Handle<Image>,
    pub presets: Vec<PresetRef>,
}

#[derive(Resource)]
pub(super) struct Textures {
    pub entries: HashMap<AssetId<Image>, Entry>,
    pub variants: HashMap<AssetId<Image>, Variant>,
    pub uses: HashMap<UseId, Use>,
    pub users: HashMap<UntypedAssetId, User>,
    pub last_use: UseId,
    /// The images whose plans read each preset.
    pub preset_readers: HashMap<AssetId<SamplerPreset>, HashSet<AssetId<Image>>>,
    /// Images to plan again.
    pub dirty: HashSet<AssetId<Image>>,
    /// Images that are loading for a slot, or whose plans wait for a preset.
    pub loading: HashSet<AssetId<Image>>,
    /// Materials that Bevy extracts in this frame anyway.
    pub edited: HashSet<UntypedAssetId>,
    /// The other materials that must bind again in this frame.
    pub stale: HashSet<UntypedAssetId>,
    /// Materials that are to be stale in this frame, whatever their images do.
    pub to_rebind: Vec<UntypedAssetId>,
    pub rules: RuleIndex,
    pub device: Option<Device>,
    pub default_sampler: Sampling,
    pub builder: Builder,
    pub orders: Vec<Order>,
    pub handles: AssetHandleProvider,
}

impl Textures {
    pub(super) fn new(handles: AssetHandleProvider, sampler: &ImageSamplerDescriptor) -> Self {
        Self {
            entries: default(),
            variants: default(),
            uses: default(),
            users: default(),
            last_use: 0,
            preset_readers: default(),
            dirty: default(),
            loading: default(),
            edited: default(),
            stale: default(),
            to_rebind: Vec::new(),
            rules: default(),
            device: None,
            default_sampler: sampler.into(),
            builder: default(),
            orders: Vec::new(),
            handles,
        }
    }

    /// The image whose texture `id` shows: itself, unless it is a variant.
    pub(super) fn source(&self, id: AssetId<Image>) -> AssetId<Image> {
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

    /// Records which presets an image's plans read, in place of those in `before`.
    pub(super) fn set_presets_read(
        &mut self,
        image: AssetId<Image>,
        before: &[AssetId<SamplerPreset>],
        now: &[AssetId<SamplerPreset>],
    ) {
        if before == now {
            return;
        }
        for preset in before {
            let readers = self.preset_readers.entry(*preset).or_default();
            readers.remove(&image);
            if readers.is_empty() {
                self.preset_readers.remove(preset);
            }
        }
        for preset in now {
            let readers = self.preset_readers.entry(*preset).or_default();
            readers.insert(image);
        }
    }
}
