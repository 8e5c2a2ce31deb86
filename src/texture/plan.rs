//! A pure function from an image, its layers and one use of it to the texture and sampler that
//! the use gets.

use bevy::{
    prelude::*,
    render::render_resource::{TextureFormat, TextureViewDimension},
};

use super::facts::{Device, Facts};
use crate::{
    mipmap::{AlphaUse, MipRecipe, MipmapFilter, MipmapOptions, TextureRole},
    sampler::{
        Address, Emulation, Hardware, SamplerPreset, Sampling, Target, TierSampling, resolve,
    },
};

/// Who reads the texture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reader {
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
    Heights,
    Cube,
}

/// One use of an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Usage {
    pub reader: Reader,
    /// `None` where only the format tells.
    pub role: Option<TextureRole>,
    pub alpha: AlphaUse,
    pub cutoff: Option<f32>,
    /// Whether the binding may be one that refuses a filtering sampler.
    pub non_filtering: bool,
}

impl Usage {
    pub(crate) fn new(reader: Reader, role: Option<TextureRole>) -> Self {
        Self {
            reader,
            role,
            alpha: AlphaUse::Data,
            cutoff: None,
            non_filtering: false,
        }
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
        // In whole steps of alpha, so that a fade does not rebuild the chain in every frame.
        let step = |cutoff: f32| ((cutoff / tint * 255.0).ceil() - 0.5) / 255.0;
        self.cutoff = self
            .cutoff
            .map(step)
            .filter(|cutoff| (0.0..1.0).contains(cutoff));
        self
    }
}

/// Rules, assignments and a slot's own preset, merged.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layers {
    pub preset: SamplerPreset,
    pub role: Option<TextureRole>,
    pub alpha: Option<AlphaUse>,
    pub mipmaps: MipmapOptions,
}

/// How to make a texture from an image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Recipe {
    pub mips: MipRecipe,
    /// Whether the image is cut into six faces.
    pub cube: bool,
}

/// What a use binds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct View {
    /// The built texture; `None` for the image's own.
    pub recipe: Option<Recipe>,
    /// Whether the built levels show. A use without mips sees level 0 alone.
    pub mips: bool,
    /// `None` for the image's own sampler.
    pub sampler: Option<Hardware>,
}

impl View {
    pub(crate) const UNCHANGED: Self = Self {
        recipe: None,
        mips: false,
        sampler: None,
    };
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    pub view: View,
    /// The recipe that this use would have with mips, so that a swap can keep its texture.
    pub keeps: Option<Recipe>,
    pub sampling: Sampling,
    pub emulation: Emulation,
    pub format: TextureFormat,
    /// Whether the use must see level 0 exactly as the image has it.
    pub needs_raw: bool,
    pub notices: Vec<String>,
}

pub(crate) struct Planner<'a> {
    pub facts: &'a Facts,
    pub from_file: bool,
    pub device: Device,
    pub default_sampler: Sampling,
    pub tier: Option<&'a TierSampling>,
}

impl Planner<'_> {
    /// The plan for one use, or why its material cannot bind the image.
    pub(crate) fn plan(&self, usage: Usage, layers: &Layers) -> Result<Plan, String> {
        let facts = self.facts;
        let ours = matches!(usage.reader, Reader::Texel(_));
        let in_3d = ours || usage.reader == Reader::Material;
        let named_role = layers.role.or(usage.role);
        let role = named_role.unwrap_or(match facts.format.is_srgb() {
            true => TextureRole::Color,
            false => TextureRole::Data,
        });
        let cube = usage.reader == Reader::Texel(Shape::Cube)
            && facts.dimension != TextureViewDimension::Cube;
        let (format, decode_srgb) = match in_3d && named_role.is_some() && facts.readable {
            true => self.format_for(role, usage.reader),
            false => (facts.view_format, false),
        };
        if let Reader::Texel(shape) = usage.reader {
            self.check_suits(shape, cube, format)?;
        } else if usage.role.is_some() {
            // Only `StandardMaterial`'s slots have a role, and they are all 2D.
            facts.check_flat()?;
        }

        let own = facts.sampler.unwrap_or(self.default_sampler);
        let mut start = own;
        if ours && facts.sampler.is_none() {
            start.address = [Address::Repeat; 3];
        }
        // Nothing tells how an unknown shader binds 32-bit floats, and most bind them unfiltered.
        let wide_floats =
            !self.device.bare().filters(format) && format.required_features().is_empty();
        let may_refuse = usage.non_filtering || (wide_floats && usage.role.is_none());
        let depth = format.has_depth_aspect();
        let target = Target {
            emulates: ours,
            filterable: !facts.packed
                && (depth
                    && layers.preset.compare.flatten().or(own.compare).is_some()
                    && (own.compare.is_some() || usage.reader == Reader::Variant)
                    || self.device.filters(format) && (own.filters() || !may_refuse)),
            compares: match usage.reader {
                Reader::Variant if depth => None,
                _ => Some(own.compare.is_some() && !ours),
            },
            hardware_borders: self.device.hardware_borders(),
        };
        let tier = self.tier.filter(|_| in_3d && self.from_file);
        let mut resolved = resolve(start, &layers.preset, tier, target);
        let sampling = resolved.sampling;
        if ours && role != TextureRole::Color {
            resolved.emulation = resolved.emulation.with_data_border(sampling.border);
        }
        let changes_sampler = layers.preset != SamplerPreset::EMPTY
            || (target.filterable && sampling != own)
            || facts.packed
            || ours;
        if !changes_sampler {
            resolved.notices.clear();
        }

        let by_default = in_3d && self.from_file;
        let requested = layers.mipmaps.generate;
        let can_build = facts.readable && facts.filterable_on_cpu() && self.device.filters(format);
        let mips = can_build
            && match requested {
                Some(true) => sampling.mip_filter != crate::sampler::MipFilter::Off,
                Some(false) => false,
                None => by_default && sampling.uses_mips(),
            };
        let cutoff = layers.mipmaps.alpha_cutoff.or(usage.cutoff);
        let alpha = layers.alpha.unwrap_or(match layers.mipmaps.alpha_cutoff {
            Some(_) => AlphaUse::Opacity,
            None if role != TextureRole::Color => AlphaUse::Data,
            None => usage.alpha,
        });
        let filter = layers.mipmaps.filter.unwrap_or_default();
        let is_cube = cube || facts.dimension == TextureViewDimension::Cube;
        let recipe = Recipe {
            mips: MipRecipe {
                format,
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
            },
            cube,
        };
        let bleeds = can_build && by_default && recipe.mips.bleeds() && sampling.blends_texels();
        let builds = mips || bleeds || cube || format != facts.view_format;
        Ok(Plan {
            view: View {
                recipe: builds.then_some(recipe),
                mips,
                sampler: changes_sampler.then_some(resolved.hardware),
            },
            keeps: can_build.then_some(recipe),
            sampling,
            emulation: resolved.emulation.with_levels(match mips {
                true => facts.full_levels(cube),
                false => facts.levels,
            }),
            format,
            needs_raw: in_3d && format == facts.format && !recipe.mips.bleeds(),
            notices: resolved.notices,
        })
    }

    fn check_suits(&self, shape: Shape, cut: bool, format: TextureFormat) -> Result<(), String> {
        let facts = self.facts;
        let (width, height) = (facts.size.width, facts.size.height);
        let mut size = facts.size;
        if cut {
            if !(facts.is_stacked_cube() && facts.filterable_on_cpu() && facts.readable) {
                return Err(format!(
                    "it is {width}×{height}, and a cube map needs six square faces, stacked in \
                     one column or as a KTX2 cube; for a sphere map write `projection: Sphere`"
                ));
            }
            size.height = width;
        } else if shape != Shape::Cube {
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
    fn format_for(&self, role: TextureRole, reader: Reader) -> (TextureFormat, bool) {
        use TextureFormat as F;
        let facts = self.facts;
        let source = facts.view_format;
        let ours = matches!(reader, Reader::Texel(_));
        if !facts.reworkable {
            return (source, false);
        }
        let relabelled = match role {
            TextureRole::Color if ours && self.from_file && facts.filterable_on_cpu() => {
                source.add_srgb_suffix()
            }
            TextureRole::Color => source,
            _ => source.remove_srgb_suffix(),
        };
        if !facts.filterable_on_cpu() {
            return (relabelled, false);
        }
        let grey = matches!(source, F::R16Uint | F::Rg16Uint);
        let channels = match (role, source.components()) {
            (_, 1) if reader == Reader::Texel(Shape::Heights) => 1,
            (TextureRole::Color, _) if ours || self.from_file => 4,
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
            F::R8Unorm | F::Rg8Unorm if channels == 4 && self.from_file => {
                (F::Rgba8UnormSrgb, false)
            }
            F::R8Unorm | F::Rg8Unorm if channels == 4 => (F::Rgba8Unorm, false),
            F::R16Uint | F::Rg16Uint | F::R16Unorm | F::Rg16Unorm | F::Rgba16Unorm => {
                if role == TextureRole::Color && self.from_file {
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
