//! The parts of a stylised look: toon light, a rim and wind.

use bevy::prelude::*;

use crate::{
    file::{Fields, attributes::NoEffect, schema::field},
    mipmap::Channel,
};

/// Light in flat bands, or in the colours of a ramp, with a flat highlight.
#[derive(Clone, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct Toon {
    /// How many shades there are, from unlit to fully lit.
    #[reflect(@2.0..=16.0_f32, @NoEffect(not_with_a_ramp))]
    pub bands: u32,
    /// How wide the edges between shades are; at 0 they are one pixel.
    #[reflect(@0.0..=1.0_f32)]
    pub softness: f32,
    /// A picture of the shades in place of bands, from unlit on the left to fully lit on the right.
    pub ramp: Option<Handle<Image>>,
}

impl Default for Toon {
    fn default() -> Self {
        Self {
            bands: 3,
            softness: 0.0,
            ramp: None,
        }
    }
}

fn not_with_a_ramp(toon: &Fields) -> Option<&'static str> {
    field::<Handle<Image>>(toon, "ramp").map(|_| "The ramp has the shades.")
}

/// A lit edge round a shape.
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct Rim {
    /// It multiplies the light that reaches the edge.
    pub color: Color,
    /// How far in it reaches: 0 is nothing, and 1 is all the way to the middle.
    #[reflect(@0.0..=1.0_f32)]
    pub width: f32,
}

impl Default for Rim {
    fn default() -> Self {
        Self {
            color: Color::WHITE,
            width: 0.3,
        }
    }
}

/// Sways a mesh, while its root stays where it is.
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct Wind {
    /// How far the top bends at most, in world units.
    #[reflect(@0.0..=1000.0_f32)]
    pub strength: f32,
    /// The way that it blows, in degrees from +X towards +Z.
    pub direction: f32,
    /// How fast it sways; at 1 a sway takes two seconds.
    #[reflect(@0.0..=100.0_f32)]
    pub speed: f32,
    /// The height of the top over the mesh's origin, in its own units, so that a trunk and its leaves
    /// bend as one. By default each mesh bends from its own bottom to its own top.
    #[reflect(@0.001..=100000.0_f32)]
    pub height: Option<f32>,
    /// The channel of the vertex colours that says how far each vertex goes, in place of its height.
    pub painted: Option<Channel>,
}

impl Default for Wind {
    fn default() -> Self {
        Self {
            strength: 0.2,
            direction: 0.0,
            speed: 1.0,
            height: None,
            painted: None,
        }
    }
}

impl Wind {
    /// The furthest that it moves a vertex.
    pub(super) fn bend(&self) -> Vec3 {
        let way = Vec2::from_angle(self.direction.to_radians());
        Vec3::new(way.x, 0.0, way.y) * self.strength
    }

    pub(super) fn cycles_per_second(&self) -> Vec2 {
        Vec2::X * 0.5 * self.speed
    }
}
