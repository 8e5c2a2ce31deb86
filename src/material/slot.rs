//! How a material declares its maps.

use bevy::{prelude::*, render::render_resource::TextureViewDimension};

use super::{MapTransform, MaterialState};
use crate::{
    mipmap::{Channel, NormalPacking, TextureRole},
    sampler::PresetRef,
    texture::{
        plan::{Consumer, Shape, Usage},
        slots::Slot,
    },
};

pub(super) const MAX_SLOTS: usize = 16;

/// One map of a [`TexelMaterial`](super::TexelMaterial).
///
/// For a slot named `stain`, the material's shader gets the def `STAIN` while the map is drawn, and
/// these functions. Without the map they give white.
///
/// | Shape | Functions |
/// |---|---|
/// | Flat | `read_stain(uvs)`, `stain_coordinates(uvs)` and `read_stain_at(coordinates)`, `read_stain_near(coordinates, step)`, `read_stain_blurred(uv, blur)`, `size_of_stain()`, `level_of_stain(uv)` |
/// | [`array`](Self::array) | `read_stain(uvs, layer)` |
/// | [`cube`](Self::cube) | `read_stain(direction, blur)` |
///
/// `read_stain_mirrored(direction, blur, spread)` reads a cube map, or a flat picture of a mirrored
/// ball, at the level that suits the pixel. `spread` is the variance of the normals within it.
pub struct MapSlot<M> {
    pub(super) name: &'static str,
    pub(super) field: &'static str,
    role: TextureRole,
    shape: Shape,
    pub(super) is_branched: bool,
    source: fn(&M) -> MapSource<'_>,
}

impl<M> MapSlot<M> {
    /// A flat map. `name` must suit WGSL.
    pub const fn new(
        name: &'static str,
        role: TextureRole,
        source: fn(&M) -> MapSource<'_>,
    ) -> Self {
        Self {
            name,
            field: name,
            role,
            shape: Shape::Flat,
            is_branched: false,
            source,
        }
    }

    /// The shader reads red alone, so a grey image can stay at one channel.
    pub const fn red_only(mut self) -> Self {
        self.shape = Shape::RedOnly;
        self
    }

    /// Heights in red. Where the crate makes the mips, green holds the slopes that they have lost;
    /// see [`MaterialState::has_spread`].
    pub const fn heights(mut self) -> Self {
        self.shape = Shape::Heights;
        self
    }

    /// A cube map: a KTX2 cube, or six square faces stacked in one column.
    pub const fn cube(mut self) -> Self {
        self.shape = Shape::Cube;
        self
    }

    /// A 2D array: an image with layers, or two or more squares stacked in one column. It gets
    /// what hardware samplers can do, and no emulation.
    pub const fn array(mut self) -> Self {
        self.shape = Shape::Array;
        self
    }

    /// The shader skips this map with a branch on its uniform, so it gets the map's def with or
    /// without an image, and adding one needs no other pipeline. Devices with few textures, as on
    /// the web, still leave an empty slot out.
    pub const fn branched(mut self) -> Self {
        self.is_branched = true;
        self
    }

    /// The field that messages name, where that is not the slot's name.
    pub const fn in_field(mut self, field: &'static str) -> Self {
        self.field = field;
        self
    }

    pub(super) fn dimension(&self) -> TextureViewDimension {
        self.shape.dimension()
    }

    pub(super) fn source<'m>(&self, material: &'m M) -> MapSource<'m> {
        (self.source)(material)
    }

    /// What the texture table is to provide, if the material has an image here.
    pub(super) fn filled(&self, material: &M, tiles_by_default: bool) -> Option<Slot> {
        let source = self.source(material);
        let (mode, tint) = source.alpha;
        let (shape, channel) = match (self.shape, source.channel) {
            (Shape::Heights, Some(channel)) => (Shape::Heights, channel),
            (Shape::RedOnly, Some(_)) => (Shape::Flat, Channel::R),
            (shape, _) => (shape, Channel::R),
        };
        Some(Slot {
            field: self.field,
            image: source.image?.clone(),
            preset: source.preset.cloned(),
            usage: Usage {
                tiles_by_default,
                packing: source.packing,
                channel,
                ..Usage::new(Consumer::Texel(shape), Some(self.role)).with_alpha_mode(mode, tint)
            },
        })
    }
}

/// What a material has in a [`MapSlot`]. The default is no map.
#[derive(Clone, Copy, Default)]
pub struct MapSource<'a> {
    image: Option<&'a Handle<Image>>,
    preset: Option<&'a PresetRef>,
    pub(super) uv_set: u32,
    pub(super) transform: Option<MapTransform>,
    alpha: (AlphaMode, f32),
    pub(super) is_hidden: bool,
    packing: NormalPacking,
    pub(super) channel: Option<Channel>,
    pub(super) is_skybox: bool,
}

impl<'a> MapSource<'a> {
    /// An image, and the preset that beats its rules. The default handle is no map.
    pub fn new(image: &'a Handle<Image>, preset: Option<&'a PresetRef>) -> Self {
        Self {
            image: Some(image).filter(|image| **image != Handle::default()),
            preset,
            ..default()
        }
    }

    /// The camera's `Skybox`, for a cube slot. `read_…_mirrored` applies its rotation and brightness.
    pub fn skybox(state: &'a MaterialState, preset: Option<&'a PresetRef>) -> Self {
        Self {
            image: state.skybox.as_ref(),
            preset,
            is_skybox: true,
            ..default()
        }
    }

    /// The map in a field such as an `Option<TextureMap>`.
    pub fn of<T>(map: Option<&'a T>) -> Self
    where
        Self: From<&'a T>,
    {
        map.map(Self::from).unwrap_or_default()
    }

    /// Reads it with the mesh's first UV set, 0, or its second, 1.
    pub fn on_uv_set(self, uv_set: u32) -> Self {
        Self { uv_set, ..self }
    }

    /// Moves the UVs that the shader passes before the map is read.
    pub fn transformed(self, transform: Option<MapTransform>) -> Self {
        Self { transform, ..self }
    }

    /// Reads one channel of a flat map, as an opaque grey.
    pub fn only(self, channel: Option<Channel>) -> Self {
        Self { channel, ..self }
    }

    /// Says where a normal map keeps its directions.
    pub fn packed(self, packing: NormalPacking) -> Self {
        Self { packing, ..self }
    }

    /// Its alpha, times `factor`, is used in this mode. Its mips are made to suit.
    pub fn with_alpha(self, mode: AlphaMode, factor: f32) -> Self {
        Self {
            alpha: (mode, factor),
            ..self
        }
    }

    /// Unless `is_drawn`, the map is kept ready but left out of the shader.
    pub fn drawn_if(self, is_drawn: bool) -> Self {
        Self {
            is_hidden: !is_drawn,
            ..self
        }
    }

    /// Whether there is an image.
    pub fn is_some(&self) -> bool {
        self.image.is_some()
    }
}

impl<'a> From<&'a Handle<Image>> for MapSource<'a> {
    fn from(image: &'a Handle<Image>) -> Self {
        Self::new(image, None)
    }
}
