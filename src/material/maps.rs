//! The maps and the UV transform that materials are made of.

use bevy::prelude::*;

use crate::sampler::PresetRef;

/// Declares a map: an image and its preset, then fields of its own with their defaults.
macro_rules! map {
    ($(#[$meta:meta])* $name:ident { $($(#[$($attribute:tt)*])* $field:ident: $type:ty = $default:expr,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Reflect)]
        #[reflect(Default)]
        pub struct $name {
            /// The picture. With the default handle the map is left out.
            pub image: Handle<Image>,
            /// A preset over the image's own sampler, its rules and its assignment.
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

        impl $crate::material::maps::Map for $name {
            fn source(&self) -> (&Handle<Image>, &Option<PresetRef>) {
                (&self.image, &self.sampler)
            }
        }
    };
}
pub(super) use map;

pub(super) trait Map {
    fn source(&self) -> (&Handle<Image>, &Option<PresetRef>);
}

map! {
    /// A picture on a surface.
    TextureMap {
        /// Which of the mesh's UV sets, 0 or 1.
        #[reflect(@0.0..=1.0_f32)]
        uv_set: u32 = 0,
    }
}

map! {
    /// Tangent-space normals, with two channels or three. Meshes need no tangents.
    NormalMap {
        /// Which of the mesh's UV sets, 0 or 1.
        #[reflect(@0.0..=1.0_f32)]
        uv_set: u32 = 0,
        /// Scales the tilt; 0 is flat.
        #[reflect(@-16.0..=16.0_f32)]
        strength: f32 = 1.0,
        /// For maps whose green points down, as DirectX tools write them.
        flip_green: bool = false,
    }
}

map! {
    /// Grey heights, which tilt the normal.
    BumpMap {
        /// Which of the mesh's UV sets, 0 or 1.
        #[reflect(@0.0..=1.0_f32)]
        uv_set: u32 = 0,
        /// World units from black to white.
        #[reflect(@-1000.0..=1000.0_f32)]
        depth: f32 = 0.05,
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
}

map! {
    /// Surroundings that a surface mirrors.
    ReflectionMap {
        /// The image's layout.
        projection: ReflectionProjection = ReflectionProjection::Cube,
        /// The reflection's share of the colour, 0 to 1.
        #[reflect(@0.0..=1.0_f32)]
        reflectivity: f32 = 1.0,
        /// From the sharpest mip level at 0 to the last at 1, before the preset's `lod_bias`.
        #[reflect(@0.0..=1.0_f32)]
        blur: f32 = 0.0,
    }
}

/// UVs become `rotate(scale * uv) + offset + scroll * t`, where `t` is virtual time.
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct UvTransform {
    /// How many tiles cover the mesh's UV square.
    pub scale: Vec2,
    /// In tiles.
    pub offset: Vec2,
    /// In degrees about (0, 0), turning as glTF's `KHR_texture_transform` does.
    pub rotation: f32,
    /// In tiles a second. When it changes, the picture goes on from where it is.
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
        Mat2::from_scale_angle(self.scale, -self.rotation.to_radians())
    }
}
