//! Blinn-Phong and water, and what the two share.

mod bindings;
mod blinn_phong;
mod convert;
pub(crate) mod frame;
#[cfg(feature = "gltf")]
mod gltf;
mod lights;
mod maps;
mod motion;
mod plugin;
mod water;

pub use bindings::{MaterialState, ShaderVariant};
pub use blinn_phong::{BlinnPhongMaterial, BlinnPhongPlugin, Cull, Shading};
pub use convert::ConvertToBlinnPhong;
pub(crate) use lights::directional_lights_in_order;
pub use maps::{BumpMap, NormalMap, ReflectionMap, ReflectionProjection, TextureMap, UvTransform};
pub(crate) use plugin::{MaterialLimits, ShadingPlugin};
pub use water::{FlowMap, Ripples, WaterMaterial, WaterPlugin, Wave};
