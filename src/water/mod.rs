//! [`WaterMaterial`].

mod render;

use std::f64::consts::TAU;

use bevy::prelude::*;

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

/// A sine wave that lifts the vertices. It runs in world space, so neighbouring meshes join.
#[derive(Clone, Copy, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct Wave {
    /// From the still surface to a crest.
    #[reflect(@0.0..=1000.0_f32)]
    pub height: f32,
    /// From crest to crest.
    #[reflect(@0.001..=100000.0_f32)]
    pub length: f32,
    /// The way that it runs, in degrees from +X towards +Z.
    pub direction: f32,
    /// How fast it runs, in world units a second.
    pub speed: f32,
}

impl Default for Wave {
    fn default() -> Self {
        Self {
            height: 0.1,
            length: 10.0,
            direction: 0.0,
            speed: 1.0,
        }
    }
}

impl Wave {
    fn cycles_per_unit(&self) -> Vec2 {
        Vec2::from_angle(self.direction.to_radians()) / self.length.max(1e-3)
    }

    fn cycles_per_second(&self) -> Vec2 {
        Vec2::X * self.speed / self.length.max(1e-3)
    }
}

/// Scrolling, see-through water; the asset of `*.water.ron` files.
///
/// With a `DepthPrepass` on the camera its colour follows the real depth, and it has a soft shore.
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
    /// What is mirrored without a `reflection_map` or an environment map.
    pub sky: Color,
    /// The surroundings that the water mirrors.
    pub reflection_map: Option<ReflectionMap>,
    /// Scales the mirroring, which grows towards the horizon; 1 is real water's.
    #[reflect(@0.0..=1.0_f32)]
    pub fresnel: f32,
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
            state: default(),
        }
    }
}

// The indices of a water material's motions.
const RIPPLE_MOTIONS: usize = 1;
const FLOW_MOTION: usize = RIPPLE_MOTIONS + MAX_RIPPLES;
const WAVE_MOTIONS: usize = FLOW_MOTION + 1;

impl WaterMaterial {
    /// How far the waves lift the surface at a world position (x, z), as it is drawn in this frame.
    /// Between vertices the drawn surface is flat, so give the mesh several for each wavelength.
    pub fn height_at(&self, position: Vec2, time: &Time<Virtual>) -> f32 {
        self.sum_waves(position, time).x
    }

    /// The waves' normal at a world position (x, z).
    pub fn normal_at(&self, position: Vec2, time: &Time<Virtual>) -> Dir3 {
        let sum = self.sum_waves(position, time);
        Dir3::from_xyz(-sum.y, 1.0, -sum.z).unwrap_or(Dir3::Y)
    }

    /// The height, and its slope along x and z. `waves` in `steps.wesl` is the GPU's copy.
    fn sum_waves(&self, position: Vec2, time: &Time<Virtual>) -> Vec3 {
        let waves = self.waves.iter().take(MAX_WAVES).enumerate();
        let terms = waves.map(|(index, wave)| {
            let run = self
                .state
                .distance(WAVE_MOTIONS + index, wave.cycles_per_second(), time);
            let cycles = wave.cycles_per_unit().as_dvec2();
            let phase = cycles.dot(position.as_dvec2()) - run.x;
            let (sin, cos) = (TAU * phase.fract()).sin_cos();
            let slope = (cycles * TAU * cos).as_vec2();
            Vec3::new(sin as f32, slope.x, slope.y) * wave.height
        });
        terms.sum()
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
