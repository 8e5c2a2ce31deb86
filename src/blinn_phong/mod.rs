//! [`BlinnPhongMaterial`].

mod render;
mod style;

use bevy::prelude::*;

use crate::{
    file::{
        Fields, Format,
        attributes::{NoEffect, OtherScale},
        dependencies::asset_with_dependencies,
        schema::field,
    },
    material::{
        BumpMap, MISSING, MaterialState, NormalMap, ReflectTexelMaterial, ReflectionMap, Shading,
        TexelAppExt, TextureMap, UvTransform,
    },
    problems::Flaw,
};

pub use style::{Rim, Toon, Wind};

pub(crate) fn plugin(app: &mut App) {
    app.register_texel_format::<BlinnPhongMaterial>("blinn_phong.ron");
    render::load_shaders(app);
}

/// Which triangles are not drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Reflect)]
pub enum Cull {
    /// Those that face away, unless the material is double-sided.
    #[default]
    Auto,
    /// Those that face the camera, as a mesh with a negative scale needs.
    Front,
    /// None. Unless the material is double-sided, the back is lit as the front is.
    Nothing,
}

/// A cheap lit surface; the asset of `*.blinn_phong.ron` files.
///
/// Each light adds `light * N·L / π * (diffuse + specular * (shininess + 2) / 8 * (N·H)^shininess)`,
/// in the units of Bevy's lights, so a matte surface is as bright as a rough `StandardMaterial`.
#[derive(Clone, Debug, PartialEq, Reflect)]
#[reflect(Default, Clone, TexelMaterial)]
// Saved scenes and `.meta` files name the type by this path.
#[type_path = "bevy_texel::material::blinn_phong"]
pub struct BlinnPhongMaterial {
    /// `Flat` shows the facets, `Gouraud` is the cheapest and `Phong` the smoothest. A mesh without
    /// normals is always `Flat`.
    pub shading: Shading,
    /// The surface's colour and alpha, times the diffuse map and any vertex colours.
    pub diffuse: Color,
    /// Tints the ambient light, on top of the diffuse colour.
    pub ambient: Color,
    /// The highlight's colour; black turns it off.
    pub specular: Color,
    /// Higher is a smaller, brighter highlight.
    #[reflect(@0.0..=8192.0_f32, @ROUGHNESS)]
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
    /// The picture on the surface. It multiplies `diffuse`.
    pub diffuse_map: Option<TextureMap>,
    /// Where the surface shines. It multiplies `specular`.
    pub specular_map: Option<TextureMap>,
    /// As in glTF: blue scales `metallic`, and green the roughness that `shininess` stands for.
    /// A material has this or a `specular_map`.
    pub metallic_roughness_map: Option<TextureMap>,
    /// How rough each place is. It multiplies the roughness, or stands alone if that is at its default.
    #[reflect(@NoEffect(not_under_gouraud))]
    pub roughness_map: Option<TextureMap>,
    /// Where the surface glows. It multiplies `emissive`.
    pub emissive_map: Option<TextureMap>,
    /// Darkens the shade in creases: its red multiplies the ambient light.
    pub occlusion_map: Option<TextureMap>,
    /// How much of the `occlusion_map` applies, as in glTF.
    #[reflect(@0.0..=1.0_f32)]
    pub occlusion_strength: f32,
    /// Fine shape, from a bluish normal map.
    #[reflect(@NoEffect(not_under_gouraud))]
    pub normal_map: Option<NormalMap>,
    /// Fine shape, from grey heights. It adds to the normal map.
    #[reflect(@NoEffect(not_under_gouraud))]
    pub bump_map: Option<BumpMap>,
    /// Mirrors the surroundings.
    pub reflection_map: Option<ReflectionMap>,
    /// Light in flat bands, as in a cartoon.
    pub toon: Option<Toon>,
    /// A lit edge round the shape.
    pub rim: Option<Rim>,
    /// Sways the mesh, as for trees and grass.
    pub wind: Option<Wind>,
    /// Tiles, turns and slides every map but the reflection.
    pub uv: UvTransform,
    /// How alpha is used: `Mask` cuts shapes out, and `Blend` is see-through.
    pub alpha_mode: AlphaMode,
    /// How much of what is behind shows through.
    ///
    /// It is `kt` in `(1 - kt) * reflected + kt * behind`.
    #[reflect(@0.0..=1.0_f32)]
    pub transmission: f32,
    /// How much of the diffuse colour tints what is behind, as in stained glass. A low shininess
    /// frosts it, and the highlights stay.
    #[reflect(@0.0..=1.0_f32)]
    pub tinted_transmission: f32,
    /// Shows the diffuse colour as it is.
    pub unlit: bool,
    /// Draws and lights the back too.
    pub double_sided: bool,
    /// Which triangles are not drawn. `Front` is for mirrored meshes.
    pub cull: Cull,
    /// Whether the camera's fog applies.
    pub fog: bool,
    /// Draws the surface in front of others at the same depth, as in `StandardMaterial`.
    pub depth_bias: f32,
    /// The brightness of baked light, as in `StandardMaterial`.
    #[reflect(@0.0..=1e9_f32)]
    pub lightmap_exposure: f32,
    #[doc(hidden)]
    #[reflect(ignore)]
    pub state: MaterialState,
}

const DEFAULT_SHININESS: f32 = 32.0;

const ROUGHNESS: OtherScale = OtherScale {
    name: "roughness",
    hint: "The shininess as glTF gives it, from a mirror at 0 to matte at 1.",
    to_field: BlinnPhongMaterial::shininess_for,
    from_field: |shininess| (2.0 / (shininess + 2.0)).sqrt().sqrt(),
};

impl BlinnPhongMaterial {
    /// The `shininess` that `roughness` in a file stands for: that of a `StandardMaterial` whose
    /// `perceptual_roughness` it is.
    pub fn shininess_for(roughness: f32) -> f32 {
        (2.0 / roughness.powi(4) - 2.0).clamp(0.0, 8192.0)
    }
}

impl Default for BlinnPhongMaterial {
    fn default() -> Self {
        Self {
            shading: Shading::Phong,
            diffuse: Color::WHITE,
            ambient: Color::WHITE,
            specular: Color::srgb_u8(0x38, 0x38, 0x38),
            shininess: DEFAULT_SHININESS,
            metallic: 0.0,
            sheen: 0.0,
            emissive: Color::BLACK,
            emissive_strength: 1.0,
            diffuse_map: None,
            specular_map: None,
            metallic_roughness_map: None,
            roughness_map: None,
            emissive_map: None,
            occlusion_map: None,
            occlusion_strength: 1.0,
            normal_map: None,
            bump_map: None,
            reflection_map: None,
            toon: None,
            rim: None,
            wind: None,
            uv: default(),
            alpha_mode: AlphaMode::Opaque,
            transmission: 0.0,
            tinted_transmission: 0.0,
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

fn not_under_gouraud(material: &Fields) -> Option<&'static str> {
    (field(material, "shading") == Some(&Shading::Gouraud))
        .then_some("Gouraud shading has no normal, bump or roughness maps.")
}

asset_with_dependencies!(BlinnPhongMaterial);

impl Format for BlinnPhongMaterial {
    fn check(&self) -> Result<(), Flaw> {
        let others = [
            ("specular_map", &self.specular_map),
            ("roughness_map", &self.roughness_map),
        ];
        match others
            .iter()
            .find(|(_, map)| map.is_some() && self.metallic_roughness_map.is_some())
        {
            Some((other, _)) => Err(Flaw::new(
                "metallic_roughness_map",
                format!("cannot go with a `{other}`"),
            )),
            None => Ok(()),
        }
    }

    fn fallback() -> Option<Self> {
        Some(Self {
            unlit: true,
            ..MISSING.into()
        })
    }
}
