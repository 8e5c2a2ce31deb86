//! Sampler presets, the rules that hand them out, and what they come to on a device.

mod preset;
mod resolve;
mod rules;

pub use preset::{
    Address, Border, Compare, Filter, MagFilter, MipFilter, PresetRef, SamplerPreset,
};
pub use resolve::{Emulation, Sampling};
pub(crate) use resolve::{Hardware, Target, TierSampling, resolve};
pub(crate) use rules::Pattern;
pub use rules::{ActiveTextureRules, TextureRule, TextureRules};
