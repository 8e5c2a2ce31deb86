//! [`SamplerPreset`] and the values of its fields.

use std::fmt;

use bevy::prelude::*;
use serde::{Deserialize, Serialize};

use super::format::{LAYERED, anisotropy_needs_linear, border_needs_its_mode};
use crate::{
    file::{
        attributes::{Embeds, NoEffect},
        limits::check_limits,
        schema::same_name,
    },
    problems::{Flaw, path_text},
};

/// How texels are blended when a texture is shrunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum Filter {
    /// The nearest texel.
    Nearest,
    /// A blend of the four nearest.
    Linear,
}

/// How texels are blended when a texture is enlarged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum MagFilter {
    /// The nearest texel.
    Nearest,
    /// A blend of the four nearest.
    Linear,
    /// Catmull-Rom over 4×4 texels. Emulated.
    Cubic,
    /// Square texels with edges one pixel soft, for pixel art. Emulated.
    Sharp,
}

/// How mip levels are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum MipFilter {
    /// Level 0 alone.
    Off,
    /// The nearest level.
    Nearest,
    /// A blend of the two nearest.
    Linear,
}

/// What lies beyond a texture's edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum Address {
    /// The texture tiles.
    Repeat,
    /// It tiles, with every other tile mirrored.
    MirrorRepeat,
    /// The edge texels go on.
    ClampToEdge,
    /// The [`Border`] colour.
    ClampToBorder,
    /// It is mirrored about 0, then clamped. Emulated.
    MirrorOnce,
}

/// The colour beyond the edge under [`Address::ClampToBorder`].
#[derive(Clone, Copy, Debug, PartialEq, Reflect, Serialize, Deserialize)]
pub enum Border {
    /// (0, 0, 0, 0).
    TransparentBlack,
    /// (0, 0, 0, 1).
    OpaqueBlack,
    /// (1, 1, 1, 1).
    OpaqueWhite,
    /// Any colour. Emulated.
    Custom(#[serde(with = "crate::file::color")] Color),
}

impl Border {
    pub(crate) fn color(self) -> Color {
        match self {
            Self::TransparentBlack => Color::NONE,
            Self::OpaqueBlack => Color::BLACK,
            Self::OpaqueWhite => Color::WHITE,
            Self::Custom(color) => color,
        }
    }
}

/// A depth test, `reference OP stored`, with depth 0 near and 1 far: `LessEqual` means lit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names are the operators")]
pub enum Compare {
    Never,
    Less,
    Equal,
    LessEqual,
    Greater,
    NotEqual,
    GreaterEqual,
    Always,
}

/// How a texture is read; the asset of `*.sampler.ron` files.
///
/// A preset changes only the fields that are `Some`; the rest come from weaker layers, down to
/// the image's own sampler.
///
/// ```
/// # use bevy_texel::prelude::*;
/// let ground = SamplerPreset {
///     lod_bias: Some(-0.5),
///     ..SamplerPreset::ANISOTROPIC.with_address(Address::Repeat)
/// };
/// assert!(ground.validate().is_ok());
/// ```
#[derive(Asset, Clone, Copy, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Default, PartialEq, @LAYERED)]
#[serde(default, deny_unknown_fields)]
pub struct SamplerPreset {
    /// Close up: `Nearest` is blocky, `Linear` soft, `Cubic` smoother and `Sharp` clean pixel art.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mag_filter: Option<MagFilter>,
    /// Far away: `Nearest` sparkles, and `Linear` is calm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_filter: Option<Filter>,
    /// Between the smaller copies of a texture, its mip levels. `Off` uses the full size alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mip_filter: Option<MipFilter>,
    /// What lies past the texture's left and right edges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_u: Option<Address>,
    /// What lies past its top and bottom edges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_v: Option<Address>,
    /// What lies past the front and back of a 3D texture.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_w: Option<Address>,
    /// The colour past the edge with `ClampToBorder`.
    #[reflect(@NoEffect(border_needs_its_mode))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub border: Option<Border>,
    /// Keeps ground sharp at a slant; 16 is the sharpest. Above 1 no filter may be nearest.
    #[reflect(@1.0..=16.0_f32, @NoEffect(anisotropy_needs_linear))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anisotropy: Option<u32>,
    /// Added to the mip level: below 0 is sharper and may shimmer, above 0 is softer. Emulated.
    #[reflect(@-16.0..=16.0_f32)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lod_bias: Option<f32>,
    /// The sharpest mip level used; 0 is the full size.
    #[reflect(@0.0..=1000.0_f32)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lod_min: Option<f32>,
    /// The blurriest mip level used.
    #[reflect(@0.0..=1000.0_f32)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lod_max: Option<f32>,
    /// Whether UVs count texels instead of tiles. Emulated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unnormalized: Option<bool>,
    /// The test for a shadow map or another depth texture; `LessEqual` is the usual one.
    ///
    /// `Some(None)` clears a weaker layer's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compare: Option<Option<Compare>>,
}

impl SamplerPreset {
    /// Changes nothing.
    pub const EMPTY: Self = Self {
        mag_filter: None,
        min_filter: None,
        mip_filter: None,
        address_u: None,
        address_v: None,
        address_w: None,
        border: None,
        anisotropy: None,
        lod_bias: None,
        lod_min: None,
        lod_max: None,
        unnormalized: None,
        compare: None,
    };
    /// `nearest`: hard texels, no mips.
    pub const NEAREST: Self = Self::EMPTY.with_filter(Filter::Nearest).without_mips();
    /// `bilinear`: blended texels, no mips.
    pub const BILINEAR: Self = Self::TRILINEAR.without_mips();
    /// `trilinear`: blended texels and levels.
    pub const TRILINEAR: Self = Self::EMPTY.with_filter(Filter::Linear);
    /// `anisotropic`: trilinear that stays sharp at a slant.
    pub const ANISOTROPIC: Self = Self {
        anisotropy: Some(16),
        ..Self::TRILINEAR
    };
    /// `bicubic`: trilinear with smoother enlargement.
    pub const BICUBIC: Self = Self {
        mag_filter: Some(MagFilter::Cubic),
        ..Self::TRILINEAR
    };
    /// `pixel_art`: square texels that do not shimmer.
    pub const PIXEL_ART: Self = Self {
        mag_filter: Some(MagFilter::Sharp),
        ..Self::TRILINEAR
    };
    /// `repeat`: tiles.
    pub const REPEAT: Self = Self::EMPTY.with_address(Address::Repeat);
    /// `mirror`: tiles, mirrored.
    pub const MIRROR: Self = Self::EMPTY.with_address(Address::MirrorRepeat);
    /// `clamp`: does not tile.
    pub const CLAMP: Self = Self::EMPTY.with_address(Address::ClampToEdge);
    /// `shadow_hard`: one comparison for each shadow texel.
    pub const SHADOW_HARD: Self = Self {
        compare: Some(Some(Compare::LessEqual)),
        ..Self::CLAMP.with_filter(Filter::Nearest)
    };
    /// `shadow_soft`: four comparisons, blended.
    pub const SHADOW_SOFT: Self = Self::SHADOW_HARD.with_filter(Filter::Linear);

    /// The presets that files name without a path.
    pub const BUILT_IN: [(&'static str, Self); 11] = [
        ("nearest", Self::NEAREST),
        ("bilinear", Self::BILINEAR),
        ("trilinear", Self::TRILINEAR),
        ("anisotropic", Self::ANISOTROPIC),
        ("bicubic", Self::BICUBIC),
        ("pixel_art", Self::PIXEL_ART),
        ("repeat", Self::REPEAT),
        ("mirror", Self::MIRROR),
        ("clamp", Self::CLAMP),
        ("shadow_hard", Self::SHADOW_HARD),
        ("shadow_soft", Self::SHADOW_SOFT),
    ];

    /// The built-in preset of this name, in any letter case.
    pub fn built_in(name: &str) -> Option<Self> {
        let mut presets = Self::BUILT_IN.into_iter();
        presets.find_map(|(known, preset)| same_name(known, name).then_some(preset))
    }

    /// Sets all three filters, as `filter` does in a file.
    pub const fn with_filter(mut self, filter: Filter) -> Self {
        self.min_filter = Some(filter);
        (self.mag_filter, self.mip_filter) = match filter {
            Filter::Nearest => (Some(MagFilter::Nearest), Some(MipFilter::Nearest)),
            Filter::Linear => (Some(MagFilter::Linear), Some(MipFilter::Linear)),
        };
        self
    }

    /// Sets all three address modes, as `address` does in a file.
    pub const fn with_address(mut self, address: Address) -> Self {
        self.address_u = Some(address);
        self.address_v = Some(address);
        self.address_w = Some(address);
        self
    }

    const fn without_mips(mut self) -> Self {
        self.mip_filter = Some(MipFilter::Off);
        self.anisotropy = Some(1);
        self
    }

    /// This preset, with `base` filling the fields that it leaves out.
    pub fn over(self, base: Self) -> Self {
        Self {
            mag_filter: self.mag_filter.or(base.mag_filter),
            min_filter: self.min_filter.or(base.min_filter),
            mip_filter: self.mip_filter.or(base.mip_filter),
            address_u: self.address_u.or(base.address_u),
            address_v: self.address_v.or(base.address_v),
            address_w: self.address_w.or(base.address_w),
            border: self.border.or(base.border),
            anisotropy: self.anisotropy.or(base.anisotropy),
            lod_bias: self.lod_bias.or(base.lod_bias),
            lod_min: self.lod_min.or(base.lod_min),
            lod_max: self.lod_max.or(base.lod_max),
            unnormalized: self.unnormalized.or(base.unnormalized),
            compare: self.compare.or(base.compare),
        }
    }

    /// The first filter that is named as nearest.
    pub(crate) fn nearest_filter(&self) -> Option<&'static str> {
        [
            ("mag_filter", self.mag_filter == Some(MagFilter::Nearest)),
            ("min_filter", self.min_filter == Some(Filter::Nearest)),
            ("mip_filter", self.mip_filter == Some(MipFilter::Nearest)),
        ]
        .into_iter()
        .find_map(|(name, nearest)| nearest.then_some(name))
    }

    pub(crate) fn filter_against_anisotropy(&self) -> Option<&'static str> {
        self.nearest_filter().filter(|_| self.anisotropy > Some(1))
    }

    /// Checks the ranges, and that the fields do not contradict each other.
    pub fn validate(&self) -> Result<(), Flaw> {
        check_limits(self)?;
        if let Some(filter) = self.filter_against_anisotropy() {
            let reason = format!("above 1 needs linear filters, but `{filter}` is Nearest");
            return Err(Flaw::new("anisotropy", reason));
        }
        match (self.lod_min, self.lod_max) {
            (Some(min), Some(max)) if min > max => {
                let reason = format!("({min}) is above `lod_max` ({max})");
                Err(Flaw::new("lod_min", reason))
            }
            _ => Ok(()),
        }
    }
}

/// A preset by handle or by value. It displays as its path, its built-in name or `(inline)`.
#[derive(Clone, Debug, PartialEq, Reflect)]
#[reflect(Default, @Embeds::new::<SamplerPreset>())]
pub enum PresetRef {
    /// An asset, whose edits are followed.
    Asset(Handle<SamplerPreset>),
    /// A value, such as [`SamplerPreset::NEAREST`].
    Inline(SamplerPreset),
}

impl Default for PresetRef {
    fn default() -> Self {
        Self::Inline(SamplerPreset::EMPTY)
    }
}

impl From<SamplerPreset> for PresetRef {
    fn from(preset: SamplerPreset) -> Self {
        Self::Inline(preset)
    }
}

impl From<Handle<SamplerPreset>> for PresetRef {
    fn from(handle: Handle<SamplerPreset>) -> Self {
        Self::Asset(handle)
    }
}

impl fmt::Display for PresetRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Asset(handle) => match handle.path() {
                Some(path) => f.write_str(&path_text(path)),
                None => f.write_str("(made in code)"),
            },
            Self::Inline(preset) => {
                let known = SamplerPreset::BUILT_IN.iter().find(|(_, p)| p == preset);
                f.write_str(known.map_or("(inline)", |(name, _)| name))
            }
        }
    }
}
