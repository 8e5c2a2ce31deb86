//! What all materials share: the WGSL modules, the frame's data and the draw commands.

use bevy::{
    asset::load_internal_asset,
    prelude::*,
    render::{RenderApp, renderer::RenderDevice},
    shader::load_shader_library,
};

use super::{
    DrawnInstead, LookPlugin, draw, fit, limits, prepass, skybox, tint,
    variant::{DEPTH_SHADER, SECOND_UV_SET, SKYBOX, TRANSFORMED},
};
use crate::{
    mipmap::SLOPE_SPREAD_SCALE,
    sampler::Emulation,
    schedule::{add_once, add_part, ensure_asset},
    texture::TexturePlugin,
    view::{
        frame,
        wgsl::{add_module, with_constants},
    },
};

/// What the mip level view shows for levels 0 to 6, and for all beyond.
pub(crate) const MIP_COLORS: [LinearRgba; 8] = [
    LinearRgba::BLUE,
    LinearRgba::rgb(0.0, 1.0, 1.0),
    LinearRgba::GREEN,
    LinearRgba::rgb(1.0, 1.0, 0.0),
    LinearRgba::rgb(1.0, 0.2, 0.0),
    LinearRgba::RED,
    LinearRgba::rgb(1.0, 0.0, 1.0),
    LinearRgba::WHITE,
];

#[derive(Default)]
pub(crate) struct ShadingPlugin;

impl Plugin for ShadingPlugin {
    fn build(&self, app: &mut App) {
        add_part::<TexturePlugin>(app);
        add_once::<LookPlugin>(app);
        ensure_asset::<Mesh>(app);
        let is_new_device = resource_exists_and_changed::<RenderDevice>;
        app.init_resource::<DrawnInstead>()
            .register_type::<tint::Tint>()
            .add_systems(PreUpdate, limits::follow_device.run_if(is_new_device));
        skybox::plugin(app);
        if app.get_sub_app(RenderApp).is_some() {
            add_shaders(app);
            frame::plugin(app);
            tint::plugin(app);
            fit::plugin(app);
            prepass::plugin(app);
        }
    }

    fn finish(&self, app: &mut App) {
        draw::add_commands(app);
    }
}

fn add_shaders(app: &mut App) {
    // Bevy takes a variable that is named like an imported module for an item of this one, and
    // would wait for it for ever without a word.
    add_module(app, "root.wgsl", "#define_import_path bevy_texel\n".into());
    load_shader_library!(app, "shaders/environment.wgsl");
    load_shader_library!(app, "shaders/geometry.wgsl");
    load_shader_library!(app, "shaders/lighting.wgsl");
    load_shader_library!(app, "shaders/output.wgsl");
    load_shader_library!(app, "shaders/reflectance.wgsl");
    load_shader_library!(app, "shaders/shadows.wgsl");
    load_internal_asset!(app, DEPTH_SHADER, "shaders/depth.wgsl", Shader::from_wgsl);
    macro_rules! add_with_constants {
        ($file:literal, $constants:expr) => {
            add_module(app, $file, with_constants(include_str!($file), $constants))
        };
    }
    add_with_constants!(
        "shaders/maps.wgsl",
        &[
            ("SECOND_UV_SET", SECOND_UV_SET),
            ("TRANSFORMED", TRANSFORMED),
            ("SKYBOX", SKYBOX),
            ("SLOPE_SPREAD_SCALE", SLOPE_SPREAD_SCALE)
        ]
    );
    add_with_constants!("shaders/mesh.wgsl", &tint::CONSTANTS);
    add_with_constants!("shaders/sampling.wgsl", &Emulation::CONSTANTS);

    let colors =
        MIP_COLORS.map(|color| format!("vec3<f32>{:?}", (color.red, color.green, color.blue)));
    let colors = format!("const MIP_COLORS = array({});", colors.join(", "));
    add_module(
        app,
        "shaders/debug.wgsl",
        include_str!("shaders/debug.wgsl").to_owned() + &colors,
    );
}
