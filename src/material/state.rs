//! What the plugins keep in a material, and the uniform data that depends on it.

use bevy::{
    math::DVec2,
    prelude::*,
    render::render_resource::{ShaderType, TextureFormat},
};

use super::{
    MaterialLimits, MotionData, Shading, UvTransform, WaterEffects, declarations::DeclaredIn,
    motion::Motion, slot::Part,
};
use crate::{
    mipmap::NormalPacking,
    sampler::Address,
    texture::{
        gathered::is_signed,
        slots::{Bound, SlotState},
    },
};

/// What the plugins keep in a [`TexelMaterial`](super::TexelMaterial): its clocks, the quality
/// tier, and what each map has come to. Leave it at its default, and mark it `#[reflect(ignore)]`.
/// It is never saved, and any two are equal.
#[derive(Clone, Debug, Default)]
pub struct MaterialState {
    pub(super) motions: Vec<Motion>,
    pub(super) limits: MaterialLimits,
    /// Whether a number is out of its range, so that the drawn copy must be clamped.
    pub(super) is_flawed: bool,
    /// Whether an image with the default sampler keeps Bevy's address modes instead of tiling.
    pub(super) has_bevys_edges: bool,
    /// The camera's skybox, if a slot follows it.
    pub(super) skybox: Option<Handle<Image>>,
    /// Set in the render world's copy alone.
    pub(super) drawn: Option<Drawn>,
}

#[derive(Clone, Debug)]
pub(super) struct Drawn {
    pub maps: Vec<DrawnMap>,
    /// The mode that an extension imposes.
    pub alpha_mode: Option<AlphaMode>,
    /// Whether it, or an extension, asks for Bevy's transmissive phase.
    pub transmits: bool,
}

#[derive(Clone, Debug)]
pub(super) struct DrawnMap {
    pub slot: &'static str,
    pub part: Part,
    pub state: SlotState,
    pub image: Handle<Image>,
    /// Whether it has a transform of its own, after which a whole tile of scroll is no whole tile.
    pub is_transformed: bool,
}

impl PartialEq for MaterialState {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl MaterialState {
    /// The state for a material that stands in for one of Bevy's. In it, an image with the default
    /// sampler has the edges that Bevy gives it, where otherwise it would tile.
    pub fn with_bevys_edges() -> Self {
        Self {
            has_bevys_edges: true,
            ..default()
        }
    }

    fn maps(&self) -> &[DrawnMap] {
        self.drawn.as_ref().map_or(&[], |drawn| &drawn.maps)
    }

    pub(super) fn bound(&self, slot: &str) -> Option<(&Bound, &Handle<Image>)> {
        self.maps().iter().find_map(|map| match &map.state {
            SlotState::Bound(bound) if map.slot == slot => Some((bound, &map.image)),
            _ => None,
        })
    }

    pub(super) fn bound_part(&self, slot: &str, part: Part) -> Option<(&Bound, &Handle<Image>)> {
        self.maps().iter().find_map(|map| match &map.state {
            SlotState::Bound(bound) if (map.slot, map.part) == (slot, part) => {
                Some((bound, &map.image))
            }
            _ => None,
        })
    }

    /// Whether a layer of a gathered slot has its map, and whether it has the image for its alpha.
    pub fn has_layer_maps(&self, slot: &str, layer: usize) -> [bool; 2] {
        [0, 1].map(|half| self.bound_part(slot, [layer, half]).is_some())
    }

    /// Whether an image of this layer of a gathered slot failed to load or does not suit it.
    pub fn is_layer_broken(&self, slot: &str, layer: usize) -> bool {
        let mut maps = self.maps().iter();
        maps.any(|map| (map.slot, map.part[0], map.state) == (slot, layer, SlotState::Missing))
    }

    /// Whether the slot of this name has an image that is ready.
    pub fn has_map(&self, slot: &str) -> bool {
        self.bound(slot).is_some()
    }

    /// Whether the mips in the slot of this name record the fine shape that they have lost, as
    /// [`MipRecipe::records_spread`](crate::MipRecipe::records_spread) describes.
    pub fn has_spread(&self, slot: &str) -> bool {
        self.bound(slot).is_some_and(|(bound, _)| bound.has_spread)
    }

    /// Whether the image in the slot of this name failed to load or does not suit it.
    pub fn is_broken(&self, slot: &str) -> bool {
        let mut maps = self.maps().iter();
        maps.any(|map| map.slot == slot && map.state == SlotState::Missing)
    }

    /// The shading that the quality tier allows a material that asks for `wanted`.
    pub fn shading(&self, wanted: Shading) -> Shading {
        match wanted {
            Shading::Phong => self.limits.max_shading,
            cheaper => cheaper,
        }
    }

    /// Whether the quality tier allows normal maps.
    pub fn allows_normal_maps(&self) -> bool {
        self.limits.normal_maps
    }

    /// The effects that the quality tier allows water.
    pub fn water_effects(&self) -> WaterEffects {
        self.limits.water
    }

    /// The material's `own` mode, unless an extension imposes another.
    pub fn alpha_mode(&self, own: AlphaMode) -> AlphaMode {
        let imposed = self.drawn.as_ref().and_then(|drawn| drawn.alpha_mode);
        imposed.unwrap_or(own)
    }

    /// The plugins have not seen a new material's motions yet, so it starts at `speed`.
    fn motion(&self, index: usize, speed: Vec2) -> Motion {
        self.motions
            .get(index)
            .copied()
            .unwrap_or(Motion::new(speed))
    }

    /// How far the motion at `index` of [`speeds`](super::TexelMaterial::speeds) has run.
    pub fn distance(&self, index: usize, speed: Vec2, time: &Time<Virtual>) -> DVec2 {
        self.motion(index, speed).at(time.elapsed_secs_f64())
    }

    /// The motion at `index`, for something that repeats at each whole number.
    pub fn cycles(&self, index: usize, speed: Vec2) -> MotionData {
        self.motion(index, speed).data(Vec2::ZERO, BVec2::TRUE)
    }

    /// A UV transform whose scroll is the motion at `index`. `moves` tells by a slot's name whether
    /// its map is read through it.
    pub fn uv(&self, index: usize, uv: &UvTransform, moves: impl Fn(&str) -> bool) -> UvData {
        let tiles = |axis: usize| {
            let mut moved = self.maps().iter().filter(|map| moves(map.slot));
            moved.all(|map| match &map.state {
                SlotState::Bound(Bound { sampling, .. }) => {
                    matches!(
                        sampling.address[axis],
                        Address::Repeat | Address::MirrorRepeat
                    ) && !sampling.unnormalized
                        && !map.is_transformed
                }
                _ => true,
            })
        };
        UvData {
            matrix: uv.matrix().to_cols_array().into(),
            motion: self
                .motion(index, uv.scroll)
                .data(uv.offset, BVec2::new(tiles(0), tiles(1))),
        }
    }

    /// How to read the normal map in the slot of this name.
    pub fn normals(&self, slot: &str, strength: f32, flip_green: bool) -> NormalData {
        let (format, packing) = self.bound(slot).map_or(
            (TextureFormat::Rgba8Unorm, NormalPacking::Rgb),
            |(bound, _)| (bound.format, bound.packing),
        );
        let (factor, offset) = if is_signed(format) {
            (1.0, 0.0)
        } else {
            (2.0, -1.0)
        };
        NormalData {
            strength: Vec2::new(1.0, if flip_green { -1.0 } else { 1.0 }) * strength,
            range: Vec4::new(
                factor,
                offset,
                f32::from(packing as u8),
                self.has_spread(slot).into(),
            ),
        }
    }
}

/// A [`UvTransform`] in a uniform, for `transformed` in `bevy_texel::maps`.
#[derive(Clone, Copy, Default, Reflect, ShaderType)]
#[reflect(@DeclaredIn("bevy_texel::maps"))]
pub struct UvData {
    matrix: Vec4,
    motion: MotionData,
}

/// A normal map's strength and encoding in a uniform, for `decode_normal` in `bevy_texel::maps`.
#[derive(Clone, Copy, Default, Reflect, ShaderType)]
#[reflect(@DeclaredIn("bevy_texel::maps"))]
pub struct NormalData {
    strength: Vec2,
    range: Vec4,
}
