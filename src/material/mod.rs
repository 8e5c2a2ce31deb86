//! The core that Blinn-Phong, terrain, water and a game's own materials stand on.
//!
//! A [`TexelMaterial`] declares its [`slot`]s, its uniform and its key. From those come its
//! [`bind_group`], the WGSL [`declarations`] for that, and each pipeline's [`variant`].
//! [`register`] ties a material, or an extension of one, to the texture table and gives it its
//! [`state`]; [`adopt`] then has it drawn by the commands in [`draw`].

mod adopt;
mod base;
#[doc(hidden)]
pub mod bind_group;
mod bounds;
mod declarations;
mod draw;
mod fit;
mod limits;
mod look;
pub(crate) mod maps;
mod motion;
mod plugin;
mod prepass;
mod register;
mod sheets;
mod skybox;
mod slot;
mod state;
mod tint;
mod variant;

use std::hash::Hash;

use bevy::{
    prelude::*,
    reflect::Typed,
    render::render_resource::{ShaderType, encase::internal::WriteInto},
};

pub use base::ReflectTexelMaterial;
pub(crate) use bounds::{DrawnInstead, Widened};
use limits::MaterialLimits;
pub use limits::{Shading, WaterEffects};
pub(crate) use look::{Look, LookPlugin, Looks};
pub use maps::{
    BumpMap, MapTransform, NormalMap, ReflectionMap, ReflectionProjection, TextureMap, UvTransform,
};
pub use motion::MotionData;
pub(crate) use plugin::{MIP_COLORS, ShadingPlugin};
pub use register::TexelAppExt;
pub use slot::{LayerSource, MapSlot, MapSource};
pub use state::{MaterialState, NormalData, UvData};
pub use tint::Tint;
pub use variant::{TexelKey, Variant};

use crate::{file::Format, sheet::Sheet};

/// The colour of a surface whose file or diffuse map is broken.
pub(crate) const MISSING: Color = Color::srgb(1.0, 0.0, 1.0);

/// A material whose maps get presets, roles, mips and emulated sampling, and whose shader gets
/// the frame's clock and lights. [`BlinnPhongMaterial`](crate::BlinnPhongMaterial) is one.
///
/// Give the type `#[reflect(TexelMaterial)]` and a [`texel_bind_group!`](crate::texel_bind_group),
/// apply a [`Variant`] in `Material::specialize`, and register it through [`TexelAppExt`].
/// `examples/own_material.rs` shows all four.
pub trait TexelMaterial: Material<Data = TexelKey<Self::Key>> + Format {
    /// What the shader reads as `material`. Its WGSL struct is made from its fields, which may be
    /// `f32`, `u32`, `i32`, vectors, `Mat4`, [`UvData`], [`NormalData`], [`MotionData`], and
    /// arrays and structs of those.
    type Uniform: ShaderType + WriteInto + Typed;

    /// All that chooses its shader, besides its maps.
    type Key: Copy + Eq + Hash + Send + Sync + 'static;

    /// The import path of the WESL module that is made for its bindings. That has `material`,
    /// `select_material`, and a `read_…` function for each slot.
    const BINDINGS: &'static str;

    /// Its maps, up to 16. Where a device has no room for them all, the last are left out.
    const SLOTS: &'static [MapSlot<Self>];

    /// A shader with both entry points for shadows and prepasses. Unlike a shader that `Material`
    /// names, it is not used for depth alone, so that opaque materials cast their shadows in one
    /// batch. Mark the clip position `@invariant`, so that all passes agree on depth.
    const PREPASS_SHADER: Option<Handle<Shader>> = None;

    /// How far its shader may move a vertex along each world axis. Its meshes' bounds grow by that,
    /// and unless it is zero, they are drawn with the `PREPASS_SHADER` in every pass.
    const REACH: Option<fn(&Self) -> Vec3> = None;

    /// Makes it a sheet, as water is. Under `AlphaMode::Blend` it then writes depth, is drawn between
    /// the blended meshes behind its plane and those in front, and can use `bevy_texel::backdrop`.
    const SHEET: Option<fn(&Self, &Time<Virtual>) -> Sheet> = None;

    /// Whether materials of this type share a bind group where the device allows, so that they are
    /// drawn together. A type with few materials and a large uniform is faster without.
    const IS_BINDLESS: bool = true;

    /// The field that the plugins keep up to date.
    fn state(&self) -> &MaterialState;

    /// The same field.
    fn state_mut(&mut self) -> &mut MaterialState;

    /// The values for the shader.
    fn uniform(&self) -> Self::Uniform;

    /// The choices that `Material::specialize` turns into shader defs.
    fn key(&self) -> Self::Key;

    /// The speed of each thing that moves with time. Each keeps its index from edit to edit, and
    /// goes on from where it is when its speed changes.
    fn speeds(&self) -> Vec<Vec2> {
        Vec::new()
    }
}
