//! Sampler presets, and what they come to on a device.

mod format;
mod preset;
mod resolve;

pub use preset::{
    Address, Border, Compare, Filter, MagFilter, MipFilter, PresetRef, SamplerPreset,
};
pub use resolve::{Emulation, Sampling};
pub(crate) use resolve::{Hardware, Target, TierSampling, resolve};
