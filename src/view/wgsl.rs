//! WGSL modules that take their constants from Rust, so that each is written once.

use bevy::prelude::*;

/// Keeps the modules loaded.
#[derive(Resource, Default)]
struct Modules(Vec<Handle<Shader>>);

/// Adds a module for shaders to import. `name` stands for it in error messages.
pub(crate) fn add_module(app: &mut App, name: &str, source: String) {
    let world = app.world_mut();
    if let Some(mut shaders) = world.get_resource_mut::<Assets<Shader>>() {
        let module = shaders.add(Shader::from_wgsl(source, format!("bevy_texel/{name}")));
        world.get_resource_or_init::<Modules>().0.push(module);
    }
}

/// `source` with a `u32` constant for each name.
pub(crate) fn with_constants(source: &str, constants: &[(&str, u32)]) -> String {
    let lines = constants
        .iter()
        .map(|(name, value)| format!("const {name}: u32 = {value}u;\n"));
    source.to_owned() + &lines.collect::<String>()
}
