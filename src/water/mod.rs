//! [`WaterMaterial`].

mod render;
mod waves;

use bevy::prelude::*;

use waves::Swell;
pub use waves::Wave;

use crate::{
    file::{Format, dependencies::asset_with_dependencies},
    material::{
        MISSING, MaterialState, ReflectTexelMaterial, ReflectionMap, TexelAppExt, TextureMap,
        UvTransform, maps::map,
    },
    mipmap::NormalPacking,
    problems::Flaw,
    sampler::PresetRef,
};

const MAX_RIPPLES: usize = 2;
const MAX_WAVES: usize = 4;

/// Adds [`WaterMaterial`].
#[derive(Default)]
pub struct WaterPlugin;

impl Plugin for WaterPlugin {
    fn build(&self, app: &mut App) {
        app.register_texel_format::<WaterMaterial>("water.ron");
        render::load_shaders(app);
    }
}

map! {
    /// A normal map that slides over the water.
    Ripples with packing {
        /// Scales the tilt; 0 is flat.
        #[reflect(@-16.0..=16.0_f32)]
        strength: f32 = 1.0,
        /// For maps whose green points down.
        flip_green: bool = false,
        /// For maps that are not bluish: `NoBlue` for red and green alone, `Dxt5nm` for alpha and green.
        packing: NormalPacking = NormalPacking::Rgb,
        /// This layer's own tiling and scroll.
        uv: UvTransform = UvTransform::default(),
    }
}

map! {
    /// The current at each point of the mesh's UV square: red along U and green along V, with
    /// 128 for still water.
    FlowMap {
        /// The speed at 255, in the mesh's UV units a second.
        #[reflect(@-100.0..=100.0_f32)]
        speed: f32 = 0.05,
        /// Seconds that a layer is carried before it fades. Longer smears it more in bends.
        #[reflect(@0.05..=600.0_f32)]
        period: f32 = 2.0,
    }
}

/// A reflection of the scene in the water.
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct Mirror {
    /// Its width and height, as a share of the camera's. Lower is cheaper and softer.
    #[reflect(@0.05..=1.0_f32)]
    pub resolution: f32,
}

impl Default for Mirror {
    fn default() -> Self {
        Self { resolution: 0.5 }
    }
}

/// Foam at the shore, round things that stand in the water, and on crests.
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct Foam {
    /// Its colour and opacity.
    pub color: Color,
    /// How far it reaches over the water, in world units. Its pattern grows with this.
    #[reflect(@0.0..=1000.0_f32)]
    pub width: f32,
    /// How much of each wave it covers, from the top: 0 is none, and 1 is down to the troughs.
    #[reflect(@0.0..=1.0_f32)]
    pub crests: f32,
}

impl Default for Foam {
    fn default() -> Self {
        Self {
            color: Color::WHITE,
            width: 0.4,
            crests: 0.2,
        }
    }
}

/// Scrolling, see-through water; the asset of `*.water.ron` files.
#[derive(Clone, Debug, PartialEq, Reflect)]
#[reflect(Default, Clone, TexelMaterial)]
// Saved scenes and `.meta` files name the type by this path.
#[type_path = "bevy_texel::material::water"]
pub struct WaterMaterial {
    /// The colour and opacity at the shore. By default turquoise, or white under a `diffuse_map`.
    pub shallow: Option<Color>,
    /// The colour and opacity far from it. By default dark blue, or white under a `diffuse_map`.
    pub deep: Option<Color>,
    /// The distance through water at which the colour is three quarters of the way to `deep`.
    #[reflect(@0.001..=10000.0_f32)]
    pub depth: f32,
    /// The depth over which the water fades in at the shore.
    #[reflect(@0.001..=1000.0_f32)]
    pub shore: f32,
    /// A picture that multiplies the colour.
    pub diffuse_map: Option<TextureMap>,
    /// Tiles, turns and slides the `diffuse_map`.
    pub uv: UvTransform,
    /// Up to two normal maps that slide over the water.
    pub ripples: Vec<Ripples>,
    /// Carries the colour map and the ripples along a current.
    pub flow_map: Option<FlowMap>,
    /// Up to four waves that lift the surface.
    pub waves: Vec<Wave>,
    /// The colour of glints.
    pub specular: Color,
    /// How tight the glints are.
    #[reflect(@0.0..=8192.0_f32)]
    pub shininess: f32,
    /// What is mirrored by day without a `reflection_map` or an environment map.
    pub sky: Color,
    /// The surroundings that the water mirrors, as they are by day.
    pub reflection_map: Option<ReflectionMap>,
    /// Scales the mirroring, which grows towards the horizon; 1 is real water's.
    #[reflect(@0.0..=1.0_f32)]
    pub fresnel: f32,
    /// Reflects the scene, by drawing it once more.
    pub mirror: Option<Mirror>,
    /// How much waves and ripples bend what is under the surface; 0.25 is real water's.
    #[reflect(@0.0..=4.0_f32)]
    pub refraction: f32,
    /// Foam at the shore, round things in the water, and on crests.
    pub foam: Option<Foam>,
    #[doc(hidden)]
    #[reflect(ignore)]
    pub state: MaterialState,
}

impl Default for WaterMaterial {
    fn default() -> Self {
        Self {
            shallow: None,
            deep: None,
            depth: 4.0,
            shore: 0.2,
            diffuse_map: None,
            uv: default(),
            ripples: Vec::new(),
            flow_map: None,
            waves: Vec::new(),
            specular: Color::srgb_u8(0x30, 0x30, 0x30),
            shininess: 512.0,
            sky: Color::srgb_u8(0xa6, 0xc8, 0xe6),
            reflection_map: None,
            fresnel: 1.0,
            mirror: None,
            refraction: 0.0,
            foam: None,
            state: default(),
        }
    }
}

// The indices of a water material's motions.
const RIPPLE_MOTIONS: usize = 1;
const FLOW_MOTION: usize = RIPPLE_MOTIONS + MAX_RIPPLES;
const FOAM_MOTION: usize = FLOW_MOTION + 1;
const WAVE_MOTIONS: usize = FOAM_MOTION + 1;

impl WaterMaterial {
    /// How far the waves lift the surface at a world position (x, z), as it is drawn in this frame.
    /// Between vertices the drawn surface is flat, so give the mesh several for each wavelength.
    pub fn height_at(&self, position: Vec2, time: &Time<Virtual>) -> f32 {
        Swell::of(self, time).height_at(position)
    }

    /// The waves' normal at a world position (x, z).
    pub fn normal_at(&self, position: Vec2, time: &Time<Virtual>) -> Dir3 {
        Swell::of(self, time).normal_at(position)
    }
}

asset_with_dependencies!(WaterMaterial);

impl Format for WaterMaterial {
    fn check(&self) -> Result<(), Flaw> {
        if self.ripples.len() > MAX_RIPPLES {
            return Err(Flaw::new(
                "ripples",
                format!("takes at most {MAX_RIPPLES} layers"),
            ));
        }
        if self.waves.len() > MAX_WAVES {
            return Err(Flaw::new("waves", format!("takes at most {MAX_WAVES}")));
        }
        if self.diffuse_map.as_ref().is_some_and(|map| map.uv_set != 0) {
            return Err(Flaw::new("diffuse_map.uv_set", "must be 0 on water"));
        }
        Ok(())
    }

    fn fallback() -> Option<Self> {
        Some(Self {
            shallow: Some(MISSING),
            deep: Some(MISSING),
            ..default()
        })
    }
}
