//! How a material declares its maps.

use bevy::{prelude::*, render::render_resource::TextureViewDimension};

use super::{MapTransform, MaterialState};
use crate::{
    mipmap::{Channel, NormalPacking, TextureRole},
    sampler::PresetRef,
    texture::{
        gathered::{Contents, Ingredient},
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
/// | [`array`](Self::array), [`gathered`](Self::gathered) | `read_stain(uvs, layer)`, `read_stain_over(uv, layer, derivatives)` for use in a branch, `mean_of_stain(layer)`, `size_of_stain()` |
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
    source: Source<M>,
}

enum Source<M> {
    One(fn(&M) -> MapSource<'_>),
    Layers(fn(&M) -> Vec<LayerSource<'_>>),
}

/// What a material has for one layer of a [`gathered`](MapSlot::gathered) slot.
#[derive(Clone, Copy, Default)]
pub struct LayerSource<'a> {
    /// Gives red, green and blue. Without it the layer is white, or flat.
    pub map: MapSource<'a>,
    /// Its red, or the channel that it names, becomes alpha, which is otherwise a half. A slot for
    /// normals has their spread there instead.
    pub alpha: MapSource<'a>,
}

/// Which of a slot's images is meant: its layer, and 0 for the map or 1 for the alpha.
pub(super) type Part = [usize; 2];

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
            source: Source::One(source),
        }
    }

    /// A 2D array that is made of ordinary images, of any size and format. It has the largest
    /// width and height among them, up to 2048, with 8 bits a channel and mips. It is read through
    /// what hardware can do of its first image's preset.
    pub const fn gathered(
        name: &'static str,
        role: TextureRole,
        layers: fn(&M) -> Vec<LayerSource<'_>>,
    ) -> Self {
        Self {
            name,
            field: name,
            role,
            shape: Shape::Array,
            is_branched: false,
            source: Source::Layers(layers),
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

    pub(super) fn is_gathered(&self) -> bool {
        matches!(self.source, Source::Layers(_))
    }

    /// Of a gathered slot, the first that has an image.
    pub(super) fn source<'m>(&self, material: &'m M) -> MapSource<'m> {
        match self.source {
            Source::One(source) => source(material),
            Source::Layers(layers) => {
                let mut all = layers(material)
                    .into_iter()
                    .flat_map(|layer| [layer.map, layer.alpha]);
                all.find(MapSource::is_some).unwrap_or_default()
            }
        }
    }

    /// What a gathered slot's array is made of, once the plugins have bound its images.
    pub(super) fn contents(&self, material: &M, state: &MaterialState) -> Option<Contents> {
        let Source::Layers(layers) = self.source else {
            return None;
        };
        state
            .bound(self.name)
            .filter(|_| !self.source(material).is_hidden)?;
        let layers = layers(material)
            .into_iter()
            .enumerate()
            .map(|(index, layer)| {
                [0, 1].map(|half| {
                    let (bound, image) = state.bound_part(self.name, [index, half])?;
                    Some(Ingredient::new(
                        image.id(),
                        bound,
                        layer.alpha.channel.filter(|_| half == 1),
                    ))
                })
            });
        Some(Contents {
            role: self.role,
            layers: layers.collect(),
        })
    }

    /// What the texture table is to provide for each image that the material has here.
    pub(super) fn filled(
        &self,
        material: &M,
        tiles_by_default: bool,
        mut add: impl FnMut(Part, Slot),
    ) {
        let mut add = |part, source, shape, role| {
            if let Some(slot) = self.slot_for(source, shape, role, tiles_by_default) {
                add(part, slot);
            }
        };
        match self.source {
            Source::One(source) => add([0, 0], source(material), self.shape, self.role),
            Source::Layers(layers) => {
                for (index, layer) in layers(material).into_iter().enumerate() {
                    add([index, 0], layer.map, Shape::Ingredient, self.role);
                    add(
                        [index, 1],
                        layer.alpha,
                        Shape::Ingredient,
                        TextureRole::Data,
                    );
                }
            }
        }
    }

    fn slot_for(
        &self,
        source: MapSource,
        shape: Shape,
        role: TextureRole,
        tiles_by_default: bool,
    ) -> Option<Slot> {
        let (mode, tint) = source.alpha;
        let (shape, channel) = match (shape, source.channel) {
            (Shape::Heights, Some(channel)) => (Shape::Heights, channel),
            (Shape::RedOnly, Some(_)) => (Shape::Flat, Channel::R),
            (shape, _) => (shape, Channel::R),
        };
        Some(Slot {
            field: source.field.unwrap_or(self.field),
            image: source.image?.clone(),
            preset: source.preset.cloned(),
            usage: Usage {
                tiles_by_default: tiles_by_default && !source.is_used_once,
                packing: source.packing,
                channel,
                ..Usage::new(Consumer::Texel(shape), Some(role)).with_alpha_mode(mode, tint)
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
    is_used_once: bool,
    field: Option<&'static str>,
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

    /// It covers its mesh once, so with the default sampler it is clamped and does not repeat.
    pub fn used_once(self) -> Self {
        Self {
            is_used_once: true,
            ..self
        }
    }

    /// The field that messages name, where that is not the slot's.
    pub fn in_field(self, field: &'static str) -> Self {
        Self {
            field: Some(field),
            ..self
        }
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
