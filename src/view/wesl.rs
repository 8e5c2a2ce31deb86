//! Shader modules, under names that do not depend on where their files lie. They take their
//! constants from Rust, so that each is written once.

use std::borrow::Cow;

use bevy::prelude::*;

/// Keeps the modules loaded.
#[derive(Resource, Default)]
struct Modules(Vec<Handle<Shader>>);

/// Adds a module that shaders import as `name`, such as `bevy_texel::lighting`.
pub(crate) fn add_module(app: &mut App, name: &str, source: impl Into<Cow<'static, str>>) {
    let world = app.world_mut();
    if let Some(mut shaders) = world.get_resource_mut::<Assets<Shader>>() {
        let module = shaders.add(named(name, source));
        world.get_resource_or_init::<Modules>().0.push(module);
    }
}

/// Adds a shader with entry points under a fixed handle. `name` stands for it in error messages.
pub(crate) fn add_shader(app: &mut App, handle: &Handle<Shader>, name: &str, source: &'static str) {
    let mut shaders = app.world_mut().resource_mut::<Assets<Shader>>();
    shaders
        .insert(handle, named(name, source))
        .expect("a fixed handle has no generation");
}

fn named(name: &str, source: impl Into<Cow<'static, str>>) -> Shader {
    Shader::from_wesl(
        source,
        format!("embedded://{}.wesl", name.replace("::", "/")),
    )
}

/// `source` with a `u32` constant for each name.
pub(crate) fn with_constants(source: &str, constants: &[(&str, u32)]) -> String {
    let lines = constants
        .iter()
        .map(|(name, value)| format!("const {name}: u32 = {value}u;\n"));
    source.to_owned() + &lines.collect::<String>()
}
