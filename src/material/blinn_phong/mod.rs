//! [`BlinnPhongMaterial`].

mod render;

use bevy::prelude::*;
use serde::{Deserialize, Serialize};

pub(super) use render::PREPASS_SHADER;

use super::{
    bindings::MaterialState,
    convert,
    maps::{BumpMap, NormalMap, ReflectionMap, TextureMap, UvTransform},
    plugin::add_material,
};
use crate::{
    file::{Format, dependencies::asset_with_dependencies},
    problems::Flaw,
};

/// Adds [`BlinnPhongMaterial`] and [`ConvertToBlinnPhong`](crate::ConvertToBlinnPhong).
#[derive(Default)]
pub struct BlinnPhongPlugin;

impl Plugin for BlinnPhongPlugin {
    fn build(&self, app: &mut App) {
        add_material::<BlinnPhongMaterial>(app);
        render::load_shaders(app);
        convert::plugin(app);
    }

    #[cfg(feature = "gltf")]
    fn finish(&self, app: &mut App) {
        super::gltf::plugin(app);
    }
}

/// Where light is worked out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum Shading {
    /// With each triangle's own normal, on any mesh.
    Flat,
    /// At the vertices, with shadows at the pixels. The cheapest; it has no normal or bump maps,
    /// and uses the 32 strongest point and spot lights, with shadows from 4 lights.
    Gouraud,
    /// At each pixel.
    #[default]
    Phong,
}

/// Which triangles are not drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Reflect)]
pub enum Cull {
    /// Those that face away, unless the material is double-sided.
    #[default]
    Auto,
    /// Those that face the camera, as a mesh with a negative scale needs.
    Front,
}

/// A cheap lit surface; the asset of `*.blinn_phong.ron` files.
///
/// Each light adds `light * N·L / π * (diffuse + specular * (shininess + 2) / 8 * (N·H)^shininess)`,
/// in the units of Bevy's lights, so a matte surface is as bright as a rough `StandardMaterial`.
#[derive(Clone, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct BlinnPhongMaterial {
    /// Where light is worked out. A mesh without normals is always `Flat`.
    pub shading: Shading,
    /// The surface's colour and alpha, times the diffuse map and any vertex colours.
    pub diffuse: Color,
    /// Tints the ambient light, on top of the diffuse colour.
    pub ambient: Color,
    /// The highlight's colour.
    pub specular: Color,
    /// How tight the highlight is.
    #[reflect(@0.0..=8192.0_f32)]
    pub shininess: f32,
    /// At 1 the diffuse colour moves into the highlight, as on a metal.
    #[reflect(@0.0..=1.0_f32)]
    pub metallic: f32,
    /// How much ambient light a glossy surface mirrors, most of all at a slant.
    #[reflect(@0.0..=1.0_f32)]
    pub sheen: f32,
    /// Light that the surface gives off, whatever the exposure.
    pub emissive: Color,
    /// Scales `emissive`; above 1 for HDR glow.
    #[reflect(@0.0..=100000.0_f32)]
    pub emissive_strength: f32,
    /// Multiplies `diffuse`.
    pub diffuse_map: Option<TextureMap>,
    /// Multiplies `specular`.
    pub specular_map: Option<TextureMap>,
    /// As in glTF: blue scales `metallic`, and green the roughness that `shininess` stands for.
    /// A material has this or a `specular_map`.
    pub metallic_roughness_map: Option<TextureMap>,
    /// Multiplies `emissive`.
    pub emissive_map: Option<TextureMap>,
    /// Its red multiplies the ambient light.
    pub occlusion_map: Option<TextureMap>,
    /// How much of the `occlusion_map` applies, as in glTF.
    #[reflect(@0.0..=1.0_f32)]
    pub occlusion_strength: f32,
    /// Tilts the normal.
    pub normal_map: Option<NormalMap>,
    /// Tilts the normal further.
    pub bump_map: Option<BumpMap>,
    /// Mirrors the surroundings.
    pub reflection_map: Option<ReflectionMap>,
    /// Moves every map but the reflection.
    pub uv: UvTransform,
    /// How alpha is used.
    pub alpha_mode: AlphaMode,
    /// `kt` in `(1 - kt) * reflected + kt * behind`.
    #[reflect(@0.0..=1.0_f32)]
    pub transmission: f32,
    /// Shows the diffuse colour as it is.
    pub unlit: bool,
    /// Draws and lights the back too.
    pub double_sided: bool,
    /// Which triangles are not drawn.
    pub cull: Cull,
    /// Whether the camera's fog applies.
    pub fog: bool,
    /// Draws the surface in front of others at the same depth, as in `StandardMaterial`.
    pub depth_bias: f32,
    /// Scales a `Lightmap`, as in `StandardMaterial`.
    #[reflect(@0.0..=1e9_f32)]
    pub lightmap_exposure: f32,
    #[doc(hidden)]
    #[reflect(ignore)]
    pub state: MaterialState,
}

impl Default for BlinnPhongMaterial {
    fn default() -> Self {
        Self {
            shading: Shading::Phong,
            diffuse: Color::WHITE,
            ambient: Color::WHITE,
            specular: Color::srgb_u8(0x38, 0x38, 0x38),
            shininess: 32.0,
            metallic: 0.0,
            sheen: 0.0,
            emissive: Color::BLACK,
            emissive_strength: 1.0,
            diffuse_map: None,
            specular_map: None,
            metallic_roughness_map: None,
            emissive_map: None,
            occlusion_map: None,
            occlusion_strength: 1.0,
            normal_map: None,
            bump_map: None,
            reflection_map: None,
            uv: default(),
            alpha_mode: AlphaMode::Opaque,
            transmission: 0.0,
            unlit: false,
            double_sided: false,
            cull: Cull::Auto,
            fog: true,
            depth_bias: 0.0,
            lightmap_exposure: 1.0,
            state: default(),
        }
    }
}

impl From<Color> for BlinnPhongMaterial {
    fn from(diffuse: Color) -> Self {
        let alpha_mode = match diffuse.alpha() < 1.0 {
            true => AlphaMode::Blend,
            false => AlphaMode::Opaque,
        };
        Self {
            diffuse,
            alpha_mode,
            ..default()
        }
    }
}

impl From<Handle<Image>> for BlinnPhongMaterial {
    fn from(image: Handle<Image>) -> Self {
        Self {
            diffuse_map: Some(image.into()),
            ..default()
        }
    }
}

/// The colour of a surface whose file or diffuse map is broken.
pub(super) const MISSING: Color = Color::srgb(1.0, 0.0, 1.0);

asset_with_dependencies!(BlinnPhongMaterial);

impl Format for BlinnPhongMaterial {
    const EXTENSION: &'static str = "blinn_phong.ron";
    const EXTENDS: bool = true;

    fn check(&self) -> Result<(), Flaw> {
        if self.specular_map.is_some() && self.metallic_roughness_map.is_some() {
            return Err(Flaw::new(
                "metallic_roughness_map",
                "cannot go with a `specular_map`",
            ));
        }
        Ok(())
    }

    fn fallback() -> Option<Self> {
        Some(Self {
            unlit: true,
            ..MISSING.into()
        })
    }
}
