//! A pure function from layered presets to a sampler that wgpu accepts, and the part of them
//! that the shader must supply.

use bevy::{
    image::{
        ImageAddressMode, ImageCompareFunction, ImageFilterMode, ImageSamplerBorderColor,
        ImageSamplerDescriptor,
    },
    math::FloatOrd,
    prelude::*,
    render::render_resource::{
        AddressMode, CompareFunction, FilterMode, MipmapFilterMode, SamplerDescriptor, ShaderType,
    },
};

use super::{Address, Border, Compare, Filter, MagFilter, MipFilter, SamplerPreset};

/// Every setting of a sampler, after all layers. The fields are those of [`SamplerPreset`].
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[expect(missing_docs, reason = "documented on `SamplerPreset`")]
pub struct Sampling {
    pub mag_filter: MagFilter,
    pub min_filter: Filter,
    pub mip_filter: MipFilter,
    /// U, V and W.
    pub address: [Address; 3],
    pub border: Border,
    pub anisotropy: u32,
    pub lod_bias: f32,
    pub lod_min: f32,
    pub lod_max: f32,
    pub unnormalized: bool,
    pub compare: Option<Compare>,
}

/// Textbook operators beside the ones that do the same on Bevy's reversed depth.
const REVERSED: [(Compare, ImageCompareFunction); 8] = [
    (Compare::Never, ImageCompareFunction::Never),
    (Compare::Less, ImageCompareFunction::Greater),
    (Compare::Equal, ImageCompareFunction::Equal),
    (Compare::LessEqual, ImageCompareFunction::GreaterEqual),
    (Compare::Greater, ImageCompareFunction::Less),
    (Compare::NotEqual, ImageCompareFunction::NotEqual),
    (Compare::GreaterEqual, ImageCompareFunction::LessEqual),
    (Compare::Always, ImageCompareFunction::Always),
];

const FIXED_BORDERS: [(Border, ImageSamplerBorderColor); 3] = [
    (
        Border::TransparentBlack,
        ImageSamplerBorderColor::TransparentBlack,
    ),
    (Border::OpaqueBlack, ImageSamplerBorderColor::OpaqueBlack),
    (Border::OpaqueWhite, ImageSamplerBorderColor::OpaqueWhite),
];

impl From<&ImageSamplerDescriptor> for Sampling {
    fn from(own: &ImageSamplerDescriptor) -> Self {
        let linear = |filter| filter == ImageFilterMode::Linear;
        let border = FIXED_BORDERS.iter().find(|b| Some(b.1) == own.border_color);
        let compare = REVERSED.iter().find(|c| Some(c.1) == own.compare);
        Self {
            mag_filter: [MagFilter::Nearest, MagFilter::Linear][linear(own.mag_filter) as usize],
            min_filter: [Filter::Nearest, Filter::Linear][linear(own.min_filter) as usize],
            mip_filter: [MipFilter::Nearest, MipFilter::Linear][linear(own.mipmap_filter) as usize],
            address: [own.address_mode_u, own.address_mode_v, own.address_mode_w].map(|mode| {
                match mode {
                    ImageAddressMode::Repeat => Address::Repeat,
                    ImageAddressMode::MirrorRepeat => Address::MirrorRepeat,
                    ImageAddressMode::ClampToEdge => Address::ClampToEdge,
                    ImageAddressMode::ClampToBorder => Address::ClampToBorder,
                }
            }),
            border: border.map_or(Border::TransparentBlack, |border| border.0),
            anisotropy: own.anisotropy_clamp.clamp(1, 16).into(),
            lod_bias: 0.0,
            lod_min: own.lod_min_clamp,
            lod_max: own.lod_max_clamp,
            unnormalized: false,
            compare: compare.map(|compare| compare.0),
        }
    }
}

impl Sampling {
    /// What a game's own shader must pass to `bevy_texel::sampling` to supply the rest of these
    /// settings, when it binds the image's own handle. Only the bias, unnormalized coordinates and
    /// `Cubic` are covered: the other emulations need a sampler made for them.
    pub fn emulation(&self) -> Emulation {
        let target = Target {
            emulates: true,
            filterable: true,
            compares: None,
            hardware_borders: true,
        };
        let mut emulation = split(self, target).1;
        emulation.features.x &= Emulation::BIAS | Emulation::UNNORMALIZED | Emulation::CUBIC;
        emulation
    }

    fn with(self, preset: &SamplerPreset) -> Self {
        let [u, v, w] = self.address;
        Self {
            mag_filter: preset.mag_filter.unwrap_or(self.mag_filter),
            min_filter: preset.min_filter.unwrap_or(self.min_filter),
            mip_filter: preset.mip_filter.unwrap_or(self.mip_filter),
            address: [
                preset.address_u.unwrap_or(u),
                preset.address_v.unwrap_or(v),
                preset.address_w.unwrap_or(w),
            ],
            border: preset.border.unwrap_or(self.border),
            anisotropy: preset.anisotropy.unwrap_or(self.anisotropy),
            lod_bias: preset.lod_bias.unwrap_or(self.lod_bias),
            lod_min: preset.lod_min.unwrap_or(self.lod_min),
            lod_max: preset.lod_max.unwrap_or(self.lod_max),
            unnormalized: preset.unnormalized.unwrap_or(self.unnormalized),
            compare: preset.compare.unwrap_or(self.compare),
        }
    }

    /// Whether neighbouring texels are ever blended.
    pub(crate) fn blends_texels(&self) -> bool {
        self.mag_filter != MagFilter::Nearest || self.min_filter == Filter::Linear
    }

    /// Whether wgpu counts the sampler as filtering.
    pub(crate) fn filters(&self) -> bool {
        self.blends_texels() || self.mip_filter == MipFilter::Linear
    }

    pub(crate) fn uses_mips(&self) -> bool {
        self.min_filter == Filter::Linear && self.mip_filter != MipFilter::Off
    }

    fn has_nearest_filter(&self) -> bool {
        self.mag_filter == MagFilter::Nearest
            || self.min_filter == Filter::Nearest
            || self.mip_filter == MipFilter::Nearest
    }

    fn apply_tier(&mut self, tier: &TierSampling, names_anisotropy: bool) {
        let smooth = matches!(self.mag_filter, MagFilter::Linear | MagFilter::Cubic);
        // Pixel art, and textures that ask for no mips, keep their look in every tier.
        if !smooth || !self.uses_mips() {
            return;
        }
        self.mip_filter = tier.mip_filter.unwrap_or(self.mip_filter);
        self.lod_bias += tier.lod_bias;
        self.lod_min = self.lod_min.max(tier.lod_min.min(self.lod_max));
        self.anisotropy = match tier.anisotropy {
            _ if self.mip_filter != MipFilter::Linear => 1,
            Some(most) if names_anisotropy => self.anisotropy.min(most),
            Some(given) => given.clamp(1, 16),
            None => self.anisotropy,
        };
    }
}

/// A quality tier's share in sampling.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TierSampling {
    pub anisotropy: Option<u32>,
    pub mip_filter: Option<MipFilter>,
    pub lod_bias: f32,
    pub lod_min: f32,
}

/// What the binding, the texture and the device allow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    /// The shader reads through `bevy_texel::sampling`.
    pub emulates: bool,
    pub filterable: bool,
    /// The binding takes a comparison sampler; `None` where presets may decide.
    pub compares: Option<bool>,
    pub hardware_borders: bool,
}

/// A sampler descriptor that wgpu accepts, in a form that can key a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hardware {
    address: [AddressMode; 3],
    linear: [bool; 3],
    lod: [FloatOrd; 2],
    anisotropy: u16,
    /// An index into [`FIXED_BORDERS`].
    border: Option<usize>,
    compare: Option<CompareFunction>,
}

impl Hardware {
    pub(crate) fn isotropic(self) -> Self {
        Self {
            anisotropy: 1,
            ..self
        }
    }

    /// The nearest that hardware comes to keeping an atlas's tiles apart: far away it reads one
    /// texel from each of two levels, and no level past `last_level`.
    pub(crate) fn unblended(self, last_level: u32) -> Self {
        // Vulkan takes the min filter only above level 0.
        let last = FloatOrd((last_level as f32).max(0.25));
        Self {
            linear: [self.linear[0], false, self.linear[2] && last_level > 0],
            lod: self.lod.map(|lod| lod.min(last)),
            ..self.isotropic()
        }
    }

    pub(crate) fn descriptor(&self) -> SamplerDescriptor<'static> {
        let filter = |linear: bool| [FilterMode::Nearest, FilterMode::Linear][linear as usize];
        SamplerDescriptor {
            label: Some("texel_sampler"),
            address_mode_u: self.address[0],
            address_mode_v: self.address[1],
            address_mode_w: self.address[2],
            mag_filter: filter(self.linear[0]),
            min_filter: filter(self.linear[1]),
            mipmap_filter: [MipmapFilterMode::Nearest, MipmapFilterMode::Linear]
                [self.linear[2] as usize],
            lod_min_clamp: self.lod[0].0,
            lod_max_clamp: self.lod[1].0,
            compare: self.compare,
            anisotropy_clamp: self.anisotropy,
            border_color: self.border.map(|index| FIXED_BORDERS[index].1.into()),
        }
    }
}

/// The part of a preset that the WESL module `bevy_texel::sampling` supplies; it matches that
/// module's `Emulation` struct.
#[derive(Clone, Copy, Debug, Default, PartialEq, Reflect, ShaderType)]
pub struct Emulation {
    border: Vec4,
    /// Bias, lowest level, highest level and anisotropy.
    lod: Vec4,
    features: UVec4,
}

impl Emulation {
    const BIAS: u32 = 1;
    const UNNORMALIZED: u32 = 1 << 1;
    const MIRROR_ONCE: [u32; 2] = [1 << 2, 1 << 3];
    const BORDER: [u32; 2] = [1 << 4, 1 << 5];
    const CUBIC: u32 = 1 << 6;
    const SHARP: u32 = 1 << 7;
    const MAG_NEAREST: u32 = 1 << 8;
    const MIN_NEAREST: u32 = 1 << 9;
    const MIP_NEAREST: u32 = 1 << 10;
    const ATLAS: u32 = 1 << 11;
    /// An atlas's shader must know which tile a mirrored repeat comes to.
    const MIRRORED_ATLAS: [u32; 2] = [1 << 12, 1 << 13];
    /// Set by a shader whose derivatives come from other coordinates than the ones looked up.
    const OTHER_GRADIENT: u32 = 1 << 14;
    /// All the bits that a preset can set.
    pub(crate) const ALL: u32 = Self::OTHER_GRADIENT - 1;

    /// For `sampling.wesl`.
    pub(crate) const CONSTANTS: [(&str, u32); 15] = [
        ("BIAS", Self::BIAS),
        ("UNNORMALIZED", Self::UNNORMALIZED),
        ("MIRROR_ONCE_U", Self::MIRROR_ONCE[0]),
        ("MIRROR_ONCE_V", Self::MIRROR_ONCE[1]),
        ("BORDER_U", Self::BORDER[0]),
        ("BORDER_V", Self::BORDER[1]),
        ("CUBIC", Self::CUBIC),
        ("SHARP", Self::SHARP),
        ("MAG_NEAREST", Self::MAG_NEAREST),
        ("MIN_NEAREST", Self::MIN_NEAREST),
        ("MIP_NEAREST", Self::MIP_NEAREST),
        ("ATLAS", Self::ATLAS),
        ("MIRRORED_ATLAS_U", Self::MIRRORED_ATLAS[0]),
        ("MIRRORED_ATLAS_V", Self::MIRRORED_ATLAS[1]),
        ("OTHER_GRADIENT", Self::OTHER_GRADIENT),
    ];

    /// The `features` argument of `sample_emulated`; 0 when the hardware does everything.
    pub fn features(&self) -> u32 {
        self.features.x
    }

    /// WebGL2 shaders cannot ask a texture for its number of levels.
    pub(crate) fn with_texture(mut self, size: UVec2, levels: u32) -> Self {
        (self.features.y, self.features.z) = (levels, in_one_word(size));
        self
    }

    pub(crate) fn is_atlas(&self) -> bool {
        self.features.x & Self::ATLAS != 0
    }

    /// The bits that tell a shader which chooses its own levels what the filters are.
    fn nearest_filters([mag, min, mip]: [bool; 3]) -> u32 {
        when(!mag, Self::MAG_NEAREST)
            | when(!min, Self::MIN_NEAREST)
            | when(!mip, Self::MIP_NEAREST)
    }

    /// Gives a custom border as written, for maps that hold data and not colour.
    pub(crate) fn with_data_border(mut self, border: Border) -> Self {
        self.border = border.color().to_srgba().to_vec4();
        self
    }
}

fn in_one_word(size: UVec2) -> u32 {
    size.x & 0xffff | size.y << 16
}

fn when(applies: bool, bit: u32) -> u32 {
    if applies { bit } else { 0 }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Resolved {
    pub sampling: Sampling,
    pub hardware: Hardware,
    pub emulation: Emulation,
    pub notices: Vec<String>,
}

impl Resolved {
    /// Leaves all filtering to the shader, which keeps it inside one tile of an atlas.
    pub(crate) fn filter_in_tiles(&mut self, tile: UVec2, last_level: u32) {
        let Emulation { features, lod, .. } = &mut self.emulation;
        features.x |= Emulation::ATLAS | Emulation::nearest_filters(self.hardware.linear);
        for (mode, bit) in self
            .sampling
            .address
            .into_iter()
            .zip(Emulation::MIRRORED_ATLAS)
        {
            features.x |= when(mode == Address::MirrorRepeat, bit);
        }
        features.w = in_one_word(tile);
        // Without a level above 0, the shader could not tell which of the two filters applies.
        let last = (last_level as f32).max(1e-6);
        (lod.y, lod.z) = (lod.y.min(last), lod.z.min(last));
        self.hardware = Hardware {
            linear: [true; 3],
            lod: [0.0, 32.0].map(FloatOrd),
            ..self.hardware.isotropic()
        };
    }
}

/// Lays `preset`, which is valid layers merged, and then `tier` over an image's own sampler.
pub(crate) fn resolve(
    own: Sampling,
    preset: &SamplerPreset,
    tier: Option<&TierSampling>,
    target: Target,
) -> Resolved {
    let mut notices = Vec::new();
    let mut sampling = own.with(preset);

    match target.compares {
        Some(true) => sampling.compare = sampling.compare.or(own.compare),
        Some(false) => sampling.compare = None,
        None => {}
    }
    if !target.filterable && sampling.filters() {
        if sampling != own {
            notices.push("`filter` stays Nearest: this format or binding cannot filter".into());
        }
        sampling = sampling.with(&SamplerPreset::EMPTY.with_filter(Filter::Nearest));
        sampling.anisotropy = 1;
    }
    if sampling.anisotropy > 1 && sampling.has_nearest_filter() {
        notices.push("`anisotropy` is dropped: another layer sets a Nearest filter".into());
        sampling.anisotropy = 1;
    }
    if sampling.lod_min > sampling.lod_max {
        notices.push("`lod_min` is lowered to the `lod_max` of another layer".into());
        sampling.lod_min = sampling.lod_max;
    }
    let asked = sampling;
    if let Some(tier) = tier {
        sampling.apply_tier(tier, preset.anisotropy.is_some());
    }

    let (hardware, emulation) = split(&sampling, target);
    if !target.emulates {
        notices.extend(beyond_hardware(&asked, target).map(|(field, nearest)| {
            format!("`{field}` needs a bevy_texel material; elsewhere {nearest}")
        }));
    }
    Resolved {
        sampling,
        hardware,
        emulation,
        notices,
    }
}

/// The fields that no hardware sampler can follow, each with what it does instead.
fn beyond_hardware(
    sampling: &Sampling,
    target: Target,
) -> impl Iterator<Item = (&'static str, &'static str)> {
    let uses = |mode| sampling.address.contains(&mode);
    let border = uses(Address::ClampToBorder);
    let custom = matches!(sampling.border, Border::Custom(_));
    [
        (sampling.lod_bias != 0.0, "lod_bias", "it is 0"),
        (sampling.unnormalized, "unnormalized", "it is false"),
        (
            sampling.mag_filter == MagFilter::Cubic,
            "mag_filter",
            "Cubic is Linear",
        ),
        (
            sampling.mag_filter == MagFilter::Sharp,
            "mag_filter",
            "Sharp is Nearest",
        ),
        (
            uses(Address::MirrorOnce),
            "address",
            "MirrorOnce is MirrorRepeat",
        ),
        (
            border && !target.hardware_borders,
            "address",
            "ClampToBorder is ClampToEdge on this device",
        ),
        (
            border && target.hardware_borders && custom,
            "border",
            "it is the nearest fixed colour",
        ),
    ]
    .into_iter()
    .filter_map(|(applies, field, nearest)| applies.then_some((field, nearest)))
}

/// Divides the work between the hardware sampler and the shader.
fn split(sampling: &Sampling, target: Target) -> (Hardware, Emulation) {
    let custom = matches!(sampling.border, Border::Custom(_));
    let hardware_border = target.hardware_borders && !(custom && target.emulates);
    let address = sampling.address.map(|mode| match mode {
        Address::Repeat => AddressMode::Repeat,
        Address::MirrorRepeat => AddressMode::MirrorRepeat,
        Address::MirrorOnce if !target.emulates => AddressMode::MirrorRepeat,
        Address::ClampToBorder if hardware_border => AddressMode::ClampToBorder,
        _ => AddressMode::ClampToEdge,
    });
    let border = sampling.border.color().to_linear().to_vec4();
    let distance = |index: &usize| {
        let fixed = FIXED_BORDERS[*index].0.color().to_srgba().to_vec4();
        FloatOrd(fixed.distance_squared(sampling.border.color().to_srgba().to_vec4()))
    };

    let mag_linear = match sampling.mag_filter {
        MagFilter::Nearest => false,
        MagFilter::Sharp => target.emulates,
        MagFilter::Linear | MagFilter::Cubic => true,
    };
    let anisotropy = if mag_linear { sampling.anisotropy } else { 1 };
    // Vulkan's recipe for "no mips" is nearest levels up to 0.25, which keeps the min filter in
    // play. Anisotropy needs linear levels, but then the two filters are the same.
    let (mip_linear, top) = match sampling.mip_filter {
        MipFilter::Off if anisotropy > 1 => (true, 0.0),
        MipFilter::Off => (false, 0.25),
        mip_filter => (mip_filter == MipFilter::Linear, f32::MAX),
    };
    let lod = [sampling.lod_min, sampling.lod_max].map(|lod| lod.min(top));

    let mut features = when(sampling.lod_bias != 0.0, Emulation::BIAS)
        | when(sampling.unnormalized, Emulation::UNNORMALIZED)
        | when(sampling.mag_filter == MagFilter::Cubic, Emulation::CUBIC)
        | when(sampling.mag_filter == MagFilter::Sharp, Emulation::SHARP);
    for (axis, mode) in sampling.address[..2].iter().enumerate() {
        let soft_border = *mode == Address::ClampToBorder && !hardware_border;
        features |= when(*mode == Address::MirrorOnce, Emulation::MIRROR_ONCE[axis])
            | when(soft_border, Emulation::BORDER[axis]);
    }
    // A border is blended in level by level, so the shader must choose the levels itself.
    let picks_levels =
        target.emulates && features & (Emulation::BORDER[0] | Emulation::BORDER[1]) != 0;
    let linear = [
        mag_linear,
        sampling.min_filter == Filter::Linear,
        mip_linear,
    ];
    features |= when(picks_levels, Emulation::nearest_filters(linear));

    let compare = REVERSED.iter().find(|c| Some(c.0) == sampling.compare);
    let hardware = Hardware {
        address,
        linear,
        lod: if picks_levels { [0.0, 32.0] } else { lod }.map(FloatOrd),
        // With these two filters the shader spreads its own lookups.
        anisotropy: match features & (Emulation::CUBIC | Emulation::SHARP) {
            1.. if target.emulates => 1,
            _ => anisotropy as u16,
        },
        border: (0..FIXED_BORDERS.len())
            .min_by_key(distance)
            .filter(|_| address.contains(&AddressMode::ClampToBorder)),
        compare: compare.map(|compare| compare.1.into()),
    };
    let emulation = Emulation {
        border,
        lod: Vec4::new(sampling.lod_bias, lod[0], lod[1], anisotropy as f32),
        features: UVec4::new(when(target.emulates, features), 0, 0, 0),
    };
    (hardware, emulation)
}
