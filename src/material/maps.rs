//! The maps and the UV transform that materials are made of.

use bevy::prelude::*;

use super::{MapSource, MaterialState};
use crate::{
    mipmap::{Channel, NormalPacking},
    sampler::PresetRef,
};

/// Declares a map: an image and its preset, then fields of its own with their defaults.
/// A map that is `on uv_set` has that field and a `transform`, and one that is `with packing` or `only channel` has that.
macro_rules! map {
    ($(#[$meta:meta])* $name:ident $(on $uv_set:ident)? $(with $packing:ident)? $(only $channel:ident)? { $($(#[$($attribute:tt)*])* $field:ident: $type:ty = $default:expr,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Reflect)]
        #[reflect(Default)]
        pub struct $name {
            /// The picture's file.
            ///
            /// With the default handle the map is left out.
            pub image: Handle<Image>,
            /// The preset that it is read with, over the image's own sampler, rules and assignment.
            pub sampler: Option<PresetRef>,
            $($(#[$($attribute)*])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Handle::default().into()
            }
        }

        impl From<Handle<Image>> for $name {
            fn from(image: Handle<Image>) -> Self {
                Self { image, sampler: None, $($field: $default,)* }
            }
        }

        impl $name {
            /// This map, read through `preset`.
            pub fn with_sampler(mut self, preset: impl Into<PresetRef>) -> Self {
                self.sampler = Some(preset.into());
                self
            }
        }

        impl<'a> From<&'a $name> for $crate::material::MapSource<'a> {
            fn from(map: &'a $name) -> Self {
                Self::new(&map.image, map.sampler.as_ref())$(.on_uv_set(map.$uv_set).transformed(map.transform))?$(.packed(map.$packing))?$(.only(map.$channel))?
            }
        }
    };
}
pub(crate) use map;

map! {
    /// A picture on a surface.
    TextureMap on uv_set only channel {
        /// Which of the mesh's UV sets, 0 or 1.
        #[reflect(@0.0..=1.0_f32)]
        uv_set: u32 = 0,
        /// Tiles, turns and shifts this map alone, after the material's `uv`.
        transform: Option<MapTransform> = None,
        /// Reads this channel alone, as a grey; for a picture that holds several maps.
        channel: Option<Channel> = None,
    }
}

map! {
    /// Tangent-space normals, with two channels or three. Meshes need no tangents.
    NormalMap on uv_set with packing {
        /// Which of the mesh's UV sets, 0 or 1.
        #[reflect(@0.0..=1.0_f32)]
        uv_set: u32 = 0,
        /// Tiles, turns and shifts this map alone, after the material's `uv`.
        transform: Option<MapTransform> = None,
        /// Scales the tilt; 0 is flat.
        #[reflect(@-16.0..=16.0_f32)]
        strength: f32 = 1.0,
        /// For maps whose green points down, as DirectX tools write them. Set it if bumps look like dents.
        flip_green: bool = false,
        /// For maps that are not bluish: `NoBlue` for red and green alone, `Dxt5nm` for alpha and green.
        packing: NormalPacking = NormalPacking::Rgb,
    }
}

map! {
    /// Grey heights, which tilt the normal.
    BumpMap on uv_set only channel {
        /// Which of the mesh's UV sets, 0 or 1.
        #[reflect(@0.0..=1.0_f32)]
        uv_set: u32 = 0,
        /// Tiles, turns and shifts this map alone, after the material's `uv`.
        transform: Option<MapTransform> = None,
        /// World units from black to white.
        #[reflect(@-1000.0..=1000.0_f32)]
        depth: f32 = 0.05,
        /// Reads this channel alone, as a grey; for a picture that holds several maps.
        channel: Option<Channel> = None,
    }
}

/// How a [`ReflectionMap`] holds the surroundings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Reflect)]
pub enum ReflectionProjection {
    /// A KTX2 cube map, or the faces +X, -X, +Y, -Y, +Z and -Z stacked in one image.
    #[default]
    Cube,
    /// A picture of a mirrored ball, which turns with the camera.
    Sphere,
    /// The camera's `Skybox`, with its rotation and brightness, in place of an `image`.
    Skybox,
}

map! {
    /// Surroundings that a surface mirrors.
    ReflectionMap {
        /// `Cube` is six stacked faces, `Sphere` is a photo of a mirrored ball, and `Skybox` is the camera's sky.
        projection: ReflectionProjection = ReflectionProjection::Cube,
        /// The reflection's share of the colour, 0 to 1.
        #[reflect(@0.0..=1.0_f32)]
        reflectivity: f32 = 1.0,
        /// From a mirror at 0 to the blurriest mip level at 1, before the preset's `lod_bias`.
        #[reflect(@0.0..=1.0_f32)]
        blur: f32 = 0.0,
    }
}

/// The source for the slot that holds a cube map.
pub(crate) fn cube_reflection<'a>(
    map: &'a Option<ReflectionMap>,
    state: &'a MaterialState,
) -> MapSource<'a> {
    match map {
        Some(map) if map.projection == ReflectionProjection::Skybox => {
            MapSource::skybox(state, map.sampler.as_ref())
        }
        _ => MapSource::of(
            map.as_ref()
                .filter(|map| map.projection == ReflectionProjection::Cube),
        ),
    }
}

/// The source for the slot that holds a sphere map.
pub(crate) fn sphere_reflection(map: &Option<ReflectionMap>) -> MapSource<'_> {
    MapSource::of(
        map.as_ref()
            .filter(|map| map.projection == ReflectionProjection::Sphere),
    )
}

/// UVs become `rotate(scale * uv) + offset + scroll * t`, where `t` is virtual time.
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct UvTransform {
    /// How many tiles cover the mesh's UV square.
    pub scale: Vec2,
    /// Shifts the picture, in tiles.
    pub offset: Vec2,
    /// Turns the picture, in degrees about (0, 0), as glTF's `KHR_texture_transform` does.
    pub rotation: f32,
    /// Slides the picture, in tiles a second. When it changes, the picture goes on from where it is.
    pub scroll: Vec2,
}

impl Default for UvTransform {
    fn default() -> Self {
        Self {
            scale: Vec2::ONE,
            offset: Vec2::ZERO,
            rotation: 0.0,
            scroll: Vec2::ZERO,
        }
    }
}

impl UvTransform {
    pub(super) fn matrix(&self) -> Mat2 {
        uv_matrix(self.scale, self.rotation)
    }
}

pub(crate) fn uv_matrix(scale: Vec2, degrees: f32) -> Mat2 {
    Mat2::from_scale_angle(scale, -degrees.to_radians())
}

/// Moves one map further, after its material's [`UvTransform`] and in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct MapTransform {
    /// How many tiles of this map cover one of the material's.
    pub scale: Vec2,
    /// Shifts the picture, in tiles.
    pub offset: Vec2,
    /// Turns the picture, in degrees about (0, 0).
    pub rotation: f32,
}

impl Default for MapTransform {
    fn default() -> Self {
        Self {
            scale: Vec2::ONE,
            offset: Vec2::ZERO,
            rotation: 0.0,
        }
    }
}
