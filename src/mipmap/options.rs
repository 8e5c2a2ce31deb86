//! What rules and games say about mips.

use bevy::prelude::*;
use serde::{Deserialize, Serialize};

/// What an image's texels mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum TextureRole {
    /// Colour, filtered in linear light.
    Color,
    /// Directions, read as linear data and renormalised.
    Normal,
    /// Heights, masks and other linear values.
    Data,
}

/// What an image's alpha means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum AlphaUse {
    /// Opacity: it weights the colour, and transparent texels take their neighbours' colour.
    Opacity,
    /// Opacity that the colour is already multiplied by.
    Premultiplied,
    /// A fourth value, such as height, that has no effect on the colour.
    Data,
}

/// One channel of an image, or of vertex colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum Channel {
    /// Red.
    R,
    /// Green.
    G,
    /// Blue.
    B,
    /// Alpha.
    A,
}

impl Channel {
    /// The vector whose dot product with a colour gives this channel.
    pub fn mask(self) -> Vec4 {
        Vec4::AXES[self as usize]
    }
}

/// Where a normal map keeps its directions. A format with two channels needs no choice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum NormalPacking {
    /// X, Y and Z in red, green and blue: the usual bluish picture.
    #[default]
    Rgb,
    /// X and Y in red and green. Blue is empty or holds something else.
    NoBlue,
    /// X in alpha and Y in green.
    Dxt5nm,
}

/// The filter that makes each level from the one above.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum MipmapFilter {
    /// The mean of the area covered. The fastest.
    #[default]
    Box,
    /// A Kaiser-windowed sinc: sharper, with little ringing.
    Kaiser,
    /// Lanczos with three lobes: the sharpest.
    Lanczos,
}

/// How an image's mips are made. Like a preset, it changes only the fields that are `Some`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Default)]
#[serde(default, deny_unknown_fields)]
pub struct MipmapOptions {
    /// `true` gives mips to sprites, UI and images made in code too; `false` gives none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generate: Option<bool>,
    /// The filter; `Box` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<MipmapFilter>,
    /// Keeps the coverage at this alpha; by default the cutoff of a masked material.
    #[reflect(@0.0..=1.0_f32)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alpha_cutoff: Option<f32>,
}

impl MipmapOptions {
    /// Asks for mips, with the default filter.
    pub const GENERATE: Self = Self {
        generate: Some(true),
        filter: None,
        alpha_cutoff: None,
    };

    pub(crate) fn over(self, base: Self) -> Self {
        Self {
            generate: self.generate.or(base.generate),
            filter: self.filter.or(base.filter),
            alpha_cutoff: self.alpha_cutoff.or(base.alpha_cutoff),
        }
    }
}
