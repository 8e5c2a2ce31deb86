//! What all materials share: the WESL modules, the frame's data and the draw commands.

use bevy::{
    prelude::*,
    render::{RenderApp, renderer::RenderDevice},
};

use super::{
    DrawnInstead, LookPlugin, draw, fit, limits, prepass, skybox, tint,
    variant::{DEPTH_SHADER, ONE_CHANNEL, SECOND_UV_SET, SKYBOX, TRANSFORMED},
};
use crate::{
    mipmap::SLOPE_SPREAD_SCALE,
    sampler::Emulation,
    schedule::{add_once, add_part, ensure_asset},
    sheet,
    texture::TexturePlugin,
    view::{
        frame,
        wesl::{add_module, add_shader, with_constants},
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
            sheet::plugin(app);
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
    macro_rules! add {
        ($name:literal $(, $constants:expr)?) => {
            let source = include_str!(concat!("shaders/", $name, ".wesl"));
            $(let source = with_constants(source, $constants);)?
            add_module(app, concat!("bevy_texel::", $name), source);
        };
    }
    add!("environment");
    add!("geometry");
    add!("lighting");
    add!("output");
    add!("reflectance");
    add!("shadows");
    add!("mesh", &tint::CONSTANTS);
    add!("sampling", &Emulation::CONSTANTS);
    add!(
        "maps",
        &[
            ("SECOND_UV_SET", SECOND_UV_SET),
            ("TRANSFORMED", TRANSFORMED),
            ("SKYBOX", SKYBOX),
            ("ONE_CHANNEL", ONE_CHANNEL),
            ("SLOPE_SPREAD_SCALE", SLOPE_SPREAD_SCALE)
        ]
    );
    add_shader(
        app,
        &DEPTH_SHADER,
        "bevy_texel::depth",
        include_str!("shaders/depth.wesl"),
    );

    let colors =
        MIP_COLORS.map(|color| format!("vec3<f32>{:?}", (color.red, color.green, color.blue)));
    let colors = format!("const MIP_COLORS = array({});", colors.join(", "));
    add_module(
        app,
        "bevy_texel::debug",
        include_str!("shaders/debug.wesl").to_owned() + &colors,
    );
}
