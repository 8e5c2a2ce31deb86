//! [`TerrainMaterial`].

mod render;

use bevy::prelude::*;

use crate::{
    file::{
        Fields, Format, attributes::NoEffect, dependencies::asset_with_dependencies, schema::field,
    },
    material::{MISSING, MaterialState, ReflectTexelMaterial, TexelAppExt, TextureMap},
    mipmap::{Channel, NormalPacking},
    problems::Flaw,
    sampler::PresetRef,
};

const MAX_LAYERS: usize = 8;

/// Adds [`TerrainMaterial`].
#[derive(Default)]
pub struct TerrainPlugin;

impl Plugin for TerrainPlugin {
    fn build(&self, app: &mut App) {
        app.register_texel_format::<TerrainMaterial>("terrain.ron");
        render::load_shaders(app);
    }
}

/// Ground of up to eight layers; the asset of `*.terrain.ron` files.
///
/// The layers lie in world space, so a mesh needs no UVs or tangents, and neighbouring meshes join.
#[derive(Clone, Debug, PartialEq, Reflect)]
#[reflect(Default, Clone, TexelMaterial)]
pub struct TerrainMaterial {
    /// Up to eight. The first lies everywhere, and a later one covers those before it.
    pub layers: Vec<TerrainLayer>,
    /// A picture over the mesh's UVs, whose channels say where `painted` layers lie.
    pub splat_map: Option<TextureMap>,
    /// The preset that the layers are read with.
    pub sampler: Option<PresetRef>,
    /// Shifts the layers from patch to patch, which hides their repeat.
    pub anti_tiling: bool,
    /// The colour of highlights.
    pub specular: Color,
    /// Multiplies a lightmap, as in `StandardMaterial`.
    pub lightmap_exposure: f32,
    #[doc(hidden)]
    #[reflect(ignore)]
    pub state: MaterialState,
}

impl Default for TerrainMaterial {
    fn default() -> Self {
        Self {
            layers: Vec::new(),
            splat_map: None,
            sampler: None,
            anti_tiling: false,
            specular: Color::srgb_u8(0x28, 0x28, 0x28),
            lightmap_exposure: 1.0,
            state: default(),
        }
    }
}

/// One kind of ground. It lies where all of its `height`, `slope` and `painted` allow.
#[derive(Clone, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct TerrainLayer {
    /// For people to tell the layers apart.
    pub name: String,
    /// Its colours, which `tint` multiplies.
    pub diffuse_map: Option<Handle<Image>>,
    /// Its fine shape.
    pub normal_map: Option<LayerNormals>,
    /// Makes its edges crisp: where two layers meet, the higher one shows.
    pub height_map: Option<LayerHeights>,
    /// The side of one tile, in world units.
    #[reflect(@0.001..=100000.0_f32)]
    pub tile_size: f32,
    /// Multiplies its colours.
    pub tint: Color,
    /// How tight its highlight is.
    #[reflect(@0.0..=8192.0_f32)]
    pub shininess: f32,
    /// The lowest and the highest world y at which it lies.
    pub height: Option<Vec2>,
    /// How wide its edges by `height` are, in world units.
    #[reflect(@0.0..=10000.0_f32, @NoEffect(needs_height))]
    pub height_fade: f32,
    /// The least and the greatest slope on which it lies, in degrees: 0 is level, and 90 a wall.
    pub slope: Option<Vec2>,
    /// How wide its edges by `slope` are, in degrees.
    #[reflect(@0.0..=180.0_f32, @NoEffect(needs_slope))]
    pub slope_fade: f32,
    /// The channel of the `splat_map`, or else of the vertex colours, that says where it lies.
    pub painted: Option<Channel>,
}

impl Default for TerrainLayer {
    fn default() -> Self {
        Self {
            name: String::new(),
            diffuse_map: None,
            normal_map: None,
            height_map: None,
            tile_size: 4.0,
            tint: Color::WHITE,
            shininess: 12.0,
            height: None,
            height_fade: 0.5,
            slope: None,
            slope_fade: 10.0,
            painted: None,
        }
    }
}

fn needs_height(layer: &Fields) -> Option<&'static str> {
    field::<Vec2>(layer, "height")
        .is_none()
        .then_some("The layer has no height.")
}

fn needs_slope(layer: &Fields) -> Option<&'static str> {
    field::<Vec2>(layer, "slope")
        .is_none()
        .then_some("The layer has no slope.")
}

/// The normal map of a [`TerrainLayer`].
#[derive(Clone, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct LayerNormals {
    /// The picture's file.
    pub image: Handle<Image>,
    /// Scales the tilt; 0 is flat.
    #[reflect(@-16.0..=16.0_f32)]
    pub strength: f32,
    /// For maps whose green points down, as DirectX tools write them.
    pub flip_green: bool,
    /// For maps that are not bluish: `NoBlue` for red and green alone, `Dxt5nm` for alpha and green.
    pub packing: NormalPacking,
}

impl From<Handle<Image>> for LayerNormals {
    fn from(image: Handle<Image>) -> Self {
        Self {
            image,
            strength: 1.0,
            flip_green: false,
            packing: NormalPacking::Rgb,
        }
    }
}

impl Default for LayerNormals {
    fn default() -> Self {
        Handle::default().into()
    }
}

/// The height map of a [`TerrainLayer`].
#[derive(Clone, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct LayerHeights {
    /// The picture's file.
    pub image: Handle<Image>,
    /// The channel that has the heights.
    pub channel: Channel,
}

impl From<Handle<Image>> for LayerHeights {
    fn from(image: Handle<Image>) -> Self {
        Self {
            image,
            channel: Channel::R,
        }
    }
}

impl Default for LayerHeights {
    fn default() -> Self {
        Handle::default().into()
    }
}

asset_with_dependencies!(TerrainMaterial);

impl Format for TerrainMaterial {
    fn check(&self) -> Result<(), Flaw> {
        if self.layers.len() > MAX_LAYERS {
            return Err(Flaw::new("layers", format!("takes at most {MAX_LAYERS}")));
        }
        for (index, layer) in self.layers.iter().enumerate() {
            for (name, range) in [("height", layer.height), ("slope", layer.slope)] {
                if range.is_some_and(|range| range.x > range.y) {
                    return Err(Flaw::new(
                        format!("layers.{index}.{name}"),
                        "must give the lower number first",
                    ));
                }
            }
        }
        Ok(())
    }

    fn fallback() -> Option<Self> {
        Some(Self {
            layers: vec![TerrainLayer {
                tint: MISSING,
                ..default()
            }],
            ..default()
        })
    }
}
