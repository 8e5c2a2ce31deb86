//! A pure function from an image, its layers and one use of it to the texture and sampler that
//! the use gets.

use bevy::{
    prelude::*,
    render::render_resource::{TextureFormat, TextureViewDimension},
};

use super::{
    facts::{Device, Facts},
    ktx2,
};
use crate::{
    mipmap::{
        AlphaUse, Channel, MipRecipe, MipmapFilter, MipmapOptions, NormalPacking, Survey,
        TextureRole, last_level_in_step, last_level_with_all_tiles,
    },
    sampler::{
        Address, Emulation, Filter, Hardware, MipFilter, SamplerPreset, Sampling, Target,
        TierSampling, resolve,
    },
};

/// Who reads the texture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Consumer {
    /// Whatever binds the image's own handle: sprites, UI, 2D and unregistered materials.
    Image,
    /// The same through a handle from `Samplers::variant`.
    Variant,
    /// A registered 3D material with a shader of its own.
    Material,
    /// One of this crate's materials.
    Texel(Shape),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    Flat,
    /// Flat, and only the first channel is read.
    RedOnly,
    /// As `RedOnly`, for heights. Green gets the slopes that each level has lost.
    Heights,
    Cube,
    Array,
    /// A flat image that is drawn into a layer of an array, which has mips of its own.
    Ingredient,
}

impl Shape {
    pub(crate) fn dimension(self) -> TextureViewDimension {
        match self {
            Self::Flat | Self::RedOnly | Self::Heights | Self::Ingredient => {
                TextureViewDimension::D2
            }
            Self::Cube => TextureViewDimension::Cube,
            Self::Array => TextureViewDimension::D2Array,
        }
    }
}

/// One use of an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Usage {
    pub consumer: Consumer,
    /// `None` where only the format tells.
    pub role: Option<TextureRole>,
    pub alpha: AlphaUse,
    pub cutoff: Option<f32>,
    /// Kept apart from `cutoff`, since a NaN there would make a usage unequal to itself.
    pub has_nan_cutoff: bool,
    /// Whether the binding may be one that refuses a filtering sampler.
    pub non_filtering: bool,
    /// Whether an image with the default sampler repeats.
    pub tiles_by_default: bool,
    pub packing: NormalPacking,
    /// Where a slot for heights has them.
    pub channel: Channel,
}

impl Usage {
    pub(crate) fn new(consumer: Consumer, role: Option<TextureRole>) -> Self {
        Self {
            consumer,
            role,
            alpha: AlphaUse::Data,
            cutoff: None,
            has_nan_cutoff: false,
            non_filtering: false,
            tiles_by_default: false,
            packing: NormalPacking::Rgb,
            channel: Channel::R,
        }
    }

    pub(super) fn is_ours(&self) -> bool {
        matches!(self.consumer, Consumer::Texel(_))
    }

    pub(super) fn is_cut_into_squares(&self) -> bool {
        matches!(self.consumer, Consumer::Texel(Shape::Cube | Shape::Array))
    }

    /// For the map whose alpha, times `tint`, a material uses in this mode.
    pub(crate) fn with_alpha_mode(mut self, mode: AlphaMode, tint: f32) -> Self {
        (self.alpha, self.cutoff) = match mode {
            AlphaMode::Opaque => (AlphaUse::Data, None),
            AlphaMode::Premultiplied => (AlphaUse::Premultiplied, None),
            AlphaMode::Mask(cutoff) => (AlphaUse::Opacity, Some(cutoff)),
            AlphaMode::AlphaToCoverage => (AlphaUse::Opacity, Some(0.5)),
            _ => (AlphaUse::Opacity, None),
        };
        self.has_nan_cutoff = self.cutoff.is_some_and(f32::is_nan);
        // In whole steps of alpha, since cutoffs within one step need the same chain.
        let step = |cutoff: f32| ((cutoff / tint * 255.0).ceil() - 0.5) / 255.0;
        self.cutoff = self
            .cutoff
            .map(step)
            .filter(|cutoff| (0.0..1.0).contains(cutoff));
        self
    }
}

/// What rules and the game say about an image's texels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct BuildOptions {
    pub role: Option<TextureRole>,
    pub alpha: Option<AlphaUse>,
    pub mipmaps: MipmapOptions,
    pub tile: Option<UVec2>,
}

/// What the min filter in a model's file says about an image's mips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "gltf"), allow(dead_code))]
pub(super) enum ModelMips {
    None,
    #[default]
    Unsaid,
    Wanted,
}

/// Rules, assignments and a slot's own preset, merged.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Layers {
    pub preset: SamplerPreset,
    pub options: BuildOptions,
}

/// How to make a texture from an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Recipe {
    pub mips: MipRecipe,
    /// What an image of stacked squares is cut into: a cube or an array.
    pub cut: Option<TextureViewDimension>,
    /// Whether the texels come from the file again; see [`ktx2`].
    pub rereads_file: bool,
    /// Whether it only adds levels, and repairs nothing.
    pub keeps_level_0: bool,
}

impl Recipe {
    /// Whether the two are the same, or differ in their cutoffs alone.
    pub(super) fn is_but_for_cutoff(mut self, other: &Self) -> bool {
        self.mips.alpha_cutoff = other.mips.alpha_cutoff;
        self == *other
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Plan {
    /// `None` where the image's own texture is all that the use needs.
    pub recipe: Option<Recipe>,
    /// Whether the use sees the built levels.
    pub mips: bool,
    /// `None` for the image's own sampler.
    pub sampler: Option<Hardware>,
    /// Whether the image's own texture can be bound while there is no build.
    pub own_texture_serves: bool,
    /// Whether the image is a stack that only the GPU can cut.
    pub is_cut_live: bool,
    pub sampling: Sampling,
    pub emulation: Emulation,
    /// Where the image itself has its normals.
    pub packing: NormalPacking,
    pub notices: Vec<String>,
}

impl Plan {
    /// Whether its chain can be kept in the image's own texture.
    pub(super) fn can_go_inside(&self) -> bool {
        self.recipe.is_some_and(|recipe| recipe.keeps_level_0)
    }
}

pub(super) struct Planner<'a> {
    pub facts: &'a Facts,
    /// `None` for an image that is made in code.
    pub path: Option<&'a str>,
    pub survey: Survey,
    pub model_mips: ModelMips,
    pub device: Device,
    pub default_sampler: Sampling,
    pub tier: Option<&'a TierSampling>,
}

impl Planner<'_> {
    /// The plan for one use, or why its material cannot bind the image.
    pub(super) fn plan(&self, usage: Usage, layers: &Layers) -> Result<Plan, String> {
        let facts = self.facts;
        let ours = usage.is_ours();
        let is_ingredient = usage.consumer == Consumer::Texel(Shape::Ingredient);
        let (options, from_file) = (layers.options, self.path.is_some());
        let in_3d = ours || usage.consumer == Consumer::Material;
        let named_role = options.role.or(usage.role);
        let role = named_role.unwrap_or(match facts.format.is_srgb() {
            true => TextureRole::Color,
            false => TextureRole::Data,
        });
        let shape = match usage.consumer {
            Consumer::Texel(shape) => shape.dimension(),
            _ => TextureViewDimension::D2,
        };
        let cut = Some(shape)
            .filter(|shape| ![TextureViewDimension::D2, facts.dimension].contains(shape));
        let may_repair = in_3d && named_role.is_some() && facts.readable;
        let (format, decode_srgb) = match may_repair {
            true => self.format_for(role, usage),
            false => (facts.view_format, false),
        };
        if ours {
            self.check_suits(shape, cut.is_some(), format)?;
        } else if usage.role.is_some() {
            // Outside this crate's materials, only a 2D slot has a role.
            facts.check_flat()?;
        }

        let is_cut_live = cut.is_some() && !(facts.filterable_on_cpu() && facts.readable);
        let cut = cut.filter(|_| !is_cut_live);

        let own = facts.sampler.unwrap_or(self.default_sampler);
        let mut start = own;
        if usage.tiles_by_default && (facts.sampler.is_none() || is_ingredient) {
            start.address = [Address::Repeat; 3];
        }
        let requested = options.mipmaps.generate;
        // Under anisotropy Bevy leaves a model's filters out.
        let model_mips = if own.anisotropy > 1 {
            ModelMips::Unsaid
        } else {
            self.model_mips
        };
        if (model_mips == ModelMips::None && requested != Some(true))
            || (is_ingredient && requested == Some(false))
        {
            start.mip_filter = MipFilter::Off;
        }
        // Nothing tells how an unknown shader binds 32-bit floats, and most bind them unfiltered.
        let wide_floats =
            !self.device.bare().filters(format) && format.required_features().is_empty();
        let may_refuse = usage.non_filtering || (wide_floats && usage.role.is_none());
        let depth = format.has_depth_aspect();
        let target = Target {
            emulates: ours && !is_ingredient && shape != TextureViewDimension::D2Array,
            filterable: !facts.packed
                && (depth
                    && layers.preset.compare.flatten().or(own.compare).is_some()
                    && (own.compare.is_some() || usage.consumer == Consumer::Variant)
                    || self.device.filters(format) && (own.filters() || !may_refuse)),
            compares: match usage.consumer {
                Consumer::Variant if depth => None,
                _ => Some(own.compare.is_some() && !ours),
            },
            hardware_borders: self.device.hardware_borders(),
        };
        let tier = self.tier.filter(|_| in_3d && from_file);
        let mut resolved = resolve(start, &layers.preset, tier, target);
        let sampling = resolved.sampling;
        if ours && role != TextureRole::Color {
            resolved.emulation = resolved.emulation.with_data_border(sampling.border);
        }
        let mut changes_sampler = layers.preset != SamplerPreset::EMPTY
            || (target.filterable && sampling != own)
            || facts.packed
            || ours;
        if !changes_sampler {
            resolved.notices.clear();
        }

        let by_default = in_3d && from_file;
        // Nearest texels get mips only where the image's own sampler asks for both.
        let asks_for_mips = (model_mips == ModelMips::Wanted
            || (own.min_filter, own.mip_filter) == (Filter::Nearest, MipFilter::Linear)
                && facts.sampler.is_some())
            && (sampling.min_filter, sampling.mip_filter) == (own.min_filter, own.mip_filter);
        let can_build = !is_ingredient
            && facts.readable
            && facts.filterable_on_cpu()
            && self.device.filters(format);
        let mips = can_build
            && match requested {
                Some(true) => sampling.mip_filter != MipFilter::Off,
                Some(false) => false,
                None => by_default && (sampling.uses_mips() || asks_for_mips),
            };
        let is_flat = !is_ingredient && [shape, facts.dimension] == [TextureViewDimension::D2; 2];
        let size = UVec2::new(facts.size.width, facts.size.height);
        let tile = options.tile.map(|tile| tile.min(size)).filter(|_| is_flat);
        match tile {
            // A file's own mips were made without regard to its tiles.
            Some(tile) if ours && facts.levels > 1 => {
                resolved.filter_in_tiles(tile, last_level_in_step(size, tile))
            }
            Some(tile) if ours => {
                resolved.filter_in_tiles(tile, last_level_with_all_tiles(size, tile))
            }
            Some(tile) if target.filterable && (mips || facts.levels > 1) => {
                resolved.hardware = resolved.hardware.unblended(last_level_in_step(size, tile));
                changes_sampler = true;
            }
            _ => {}
        }
        let packing = match facts.view_format.components() {
            _ if role != TextureRole::Normal || !ours => NormalPacking::Rgb,
            2 => NormalPacking::NoBlue,
            _ => usage.packing,
        };
        if ours
            && role == TextureRole::Normal
            && packing == NormalPacking::Rgb
            && self.survey.packing != packing
        {
            let seems = self.survey.packing;
            resolved.notices.push(format!(
                "does not look like a bluish normal map; try `packing: {seems:?}`"
            ));
        }
        let spread_format = self
            .spread_format(usage, role, format)
            .filter(|_| can_build && in_3d);
        let cutoff = options.mipmaps.alpha_cutoff.or(usage.cutoff);
        let alpha = options.alpha.unwrap_or(match options.mipmaps.alpha_cutoff {
            Some(_) => AlphaUse::Opacity,
            None if role != TextureRole::Color => AlphaUse::Data,
            None => usage.alpha,
        });
        let filter = options.mipmaps.filter.unwrap_or_default();
        let is_cube = [shape, facts.dimension].contains(&TextureViewDimension::Cube);
        let mip_recipe = MipRecipe {
            format: spread_format.unwrap_or(format),
            tile,
            packing,
            channel: spread_format.map_or(Channel::R, |_| usage.channel),
            records_spread: spread_format.is_some(),
            decode_srgb,
            role,
            // Without weighting, premultiplied colour and data are filtered alike.
            alpha: match alpha {
                AlphaUse::Opacity => AlphaUse::Opacity,
                _ => AlphaUse::Data,
            },
            filter,
            alpha_cutoff: cutoff.filter(|_| alpha == AlphaUse::Opacity),
            address: match filter == MipmapFilter::Box || is_cube {
                true => [Address::ClampToEdge; 2],
                false => [sampling.address[0], sampling.address[1]],
            },
        };
        let bleeds = can_build && by_default && mip_recipe.bleeds() && sampling.blends_texels();
        let may_be_decoded = |path| facts.reworkable && ktx2::may_be_decoded(path, facts.format);
        let rereads_file = may_repair && self.path.is_some_and(may_be_decoded);
        let converts = format != facts.view_format || decode_srgb;
        let repairs = bleeds || cut.is_some() || rereads_file || converts;
        let recipe = Recipe {
            mips: mip_recipe,
            cut,
            rereads_file,
            keeps_level_0: !repairs
                && spread_format.is_none_or(|with_spread| {
                    with_spread == format
                        && role == TextureRole::Normal
                        && packing == NormalPacking::Rgb
                        && self.survey.is_opaque
                }),
        };
        // What is too large for the device is too large with mips as well. A cut one was checked above.
        let fits_device = || {
            cut.is_some()
                || self
                    .device
                    .refusal(&Facts {
                        format,
                        ..facts.clone()
                    })
                    .is_none()
        };
        Ok(Plan {
            recipe: ((mips || repairs) && fits_device()).then_some(recipe),
            mips,
            sampler: changes_sampler.then_some(resolved.hardware),
            is_cut_live,
            own_texture_serves: cut.is_none()
                && self.device.refusal(facts).is_none()
                && (!converts || self.device.filters(facts.view_format)),
            sampling,
            emulation: resolved.emulation,
            packing,
            notices: resolved.notices,
        })
    }

    /// `format` with a channel for the fine shape that its mips lose, if this use is to get one.
    fn spread_format(
        &self,
        usage: Usage,
        role: TextureRole,
        format: TextureFormat,
    ) -> Option<TextureFormat> {
        use TextureFormat as F;
        let [two, four] = match format.block_copy_size(None)? / u32::from(format.components()) {
            1 => [F::Rg8Unorm, F::Rgba8Unorm],
            2 if format.required_features().is_empty() => [F::Rg16Float, F::Rgba16Float],
            2 => [F::Rg16Unorm, F::Rgba16Unorm],
            _ => [F::Rg32Float, F::Rgba32Float],
        };
        match (role, usage.consumer) {
            (TextureRole::Data, Consumer::Texel(Shape::Heights)) => Some(two),
            (TextureRole::Normal, Consumer::Texel(_)) => Some(four),
            // Where alpha holds nothing, other materials can share this crate's chain.
            (TextureRole::Normal, _) => (format == four && self.survey.is_opaque).then_some(four),
            _ => None,
        }
    }

    fn check_suits(
        &self,
        shape: TextureViewDimension,
        cut: bool,
        format: TextureFormat,
    ) -> Result<(), String> {
        let facts = self.facts;
        let (width, height) = (facts.size.width, facts.size.height);
        let mut size = facts.size;
        // The GPU cuts what the CPU cannot, but only from one flat column.
        let can_cut = (facts.filterable_on_cpu() && facts.readable)
            || (facts.check_flat().is_ok() && size.depth_or_array_layers == 1);
        if cut && shape == TextureViewDimension::D2Array {
            let layers = facts
                .stacked_squares()
                .filter(|layers| can_cut && *layers > 1);
            size.depth_or_array_layers = layers.ok_or_else(|| {
                format!("it is {width}×{height}, and an array needs two or more square layers, stacked in one column or as a KTX2 array")
            })?;
            size.height = width;
        } else if cut {
            if !(can_cut && facts.stacked_squares() == Some(6)) {
                return Err(format!(
                    "it is {width}×{height}, and a cube map needs six square faces, stacked in \
                     one column or as a KTX2 cube; for a sphere map write `projection: Sphere`"
                ));
            }
            size.height = width;
        } else if shape == TextureViewDimension::D2 {
            facts.check_flat()?;
        }
        if !facts.sampled {
            return Err("shaders cannot sample it; see its usages and sample count".into());
        }
        if let Some(refusal) = self.device.refusal(&Facts {
            format,
            size,
            ..facts.clone()
        }) {
            return Err(refusal);
        }
        if facts.packed || !self.device.filters(format) {
            return Err(format!("its format, {format:?}, cannot be filtered"));
        }
        Ok(())
    }

    /// The format that shows the image rightly in a role, and whether sRGB must be decoded.
    fn format_for(&self, role: TextureRole, usage: Usage) -> (TextureFormat, bool) {
        use TextureFormat as F;
        let consumer = usage.consumer;
        let facts = self.facts;
        let (source, from_file) = (facts.view_format, self.path.is_some());
        let ours = matches!(consumer, Consumer::Texel(_));
        // The shader that gathers an array undoes sRGB itself, which spares a copy.
        if !facts.reworkable || (consumer == Consumer::Texel(Shape::Ingredient) && source.is_srgb())
        {
            return (source, false);
        }
        let relabelled = match role {
            TextureRole::Color if ours && from_file && facts.filterable_on_cpu() => {
                source.add_srgb_suffix()
            }
            TextureRole::Color => source,
            _ => source.remove_srgb_suffix(),
        };
        if !crate::mipmap::supports(source) {
            return (relabelled, false);
        }
        let grey = matches!(source, F::R16Uint | F::Rg16Uint);
        let channels = match (role, source.components()) {
            (_, 1) if matches!(consumer, Consumer::Texel(Shape::RedOnly | Shape::Heights)) => 1,
            (TextureRole::Color, _) if ours || from_file => 4,
            (TextureRole::Data, _) if grey => 4,
            (_, channels) => channels,
        };
        let of = |formats: [F; 3]| formats[channels as usize / 2];
        let half = of([F::R16Float, F::Rg16Float, F::Rgba16Float]);
        let single = of([F::R32Float, F::Rg32Float, F::Rgba32Float]);
        let first_filterable = |formats: &[F]| {
            let mut formats = formats.iter().copied();
            formats
                .find(|format| self.device.filters(*format))
                .unwrap_or(half)
        };
        match source {
            F::R8Unorm | F::Rg8Unorm if channels == 4 && from_file => (F::Rgba8UnormSrgb, false),
            F::R8Unorm | F::Rg8Unorm if channels == 4 => (F::Rgba8Unorm, false),
            F::R16Uint | F::Rg16Uint | F::R16Unorm | F::Rg16Unorm | F::Rgba16Unorm => {
                // A file with mips of its own is no PNG, and has no 16-bit sRGB.
                if role == TextureRole::Color && from_file && facts.levels == 1 {
                    (half, true)
                } else {
                    let unorm = of([F::R16Unorm, F::Rg16Unorm, F::Rgba16Unorm]);
                    (first_filterable(&[unorm, single]), false)
                }
            }
            F::R16Float | F::Rg16Float => (half, false),
            F::R32Float | F::Rg32Float | F::Rgba32Float => (first_filterable(&[single]), false),
            _ => (relabelled, false),
        }
    }
}
