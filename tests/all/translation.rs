//! Translates each shader variant that a test has drawn to the languages of the other platforms,
//! and checks the rules there that a Vulkan driver does not enforce. A stage does this as it ends.
//!
//! With `TEXEL_WGSL_OUT` set, each variant that WebGPU could be given is saved in that folder.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    sync::{Arc, Mutex},
};

use bevy::{
    material::descriptor::PipelineDescriptor,
    prelude::*,
    render::{
        render_resource::{CachedPipelineState, PipelineCache},
        renderer::RenderDevice,
    },
    shader::{ShaderCache, ShaderCacheSource, ShaderDefVal},
};
use naga::{
    Binding, BuiltIn, EntryPoint, Expression, Function, Module, ShaderStage, Statement, TypeInner,
    back::{glsl, hlsl, msl, spv},
    valid::{Capabilities, ModuleInfo, ValidationFlags, Validator},
};

/// What iOS and WebGL2 allow.
const MAX_INTER_STAGE_VARIABLES: usize = 15;

/// What Bevy hands to wgpu, and on WebGPU to the browser.
#[derive(Deref)]
struct Linked {
    text: String,
    #[deref]
    module: Module,
}

/// A shader with its defs.
pub struct Composed {
    pub path: String,
    pub stage: ShaderStage,
    id: u64,
    module: Arc<Linked>,
    /// The same variant as WebGL2 gets it.
    for_gl: Arc<Linked>,
}

/// Checks the variants that no other stage of this process has checked.
pub fn check_new_variants(main: &World, render: &World) {
    static SEEN: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    for shader in composed(main, render, |id| SEEN.lock().unwrap().insert(id)) {
        shader.check();
    }
}

/// Each compiled shader that is not Bevy's own, if `is_wanted` says so of its hash.
pub fn composed(main: &World, render: &World, is_wanted: impl Fn(u64) -> bool) -> Vec<Composed> {
    let (device, shaders) = (
        main.resource::<RenderDevice>(),
        main.resource::<Assets<Shader>>(),
    );
    let mut composer = ShaderCache::new((), |(), source, _| match source {
        ShaderCacheSource::Wgsl(text) => Ok(Linked {
            module: naga::front::wgsl::parse_str(&text)
                .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&text))),
            text,
        }),
        ShaderCacheSource::SpirV(_) => panic!("it is not WGSL"),
    });
    let buffers = device.limits().max_storage_buffers_per_shader_stage;
    let name = "AVAILABLE_STORAGE_BUFFER_BINDINGS";
    for (id, shader) in shaders.iter() {
        let mut shader = shader.clone();
        shader
            .shader_defs
            .push(ShaderDefVal::UInt(name.into(), buffers));
        shader.shader_defs.extend([3, 6].map(|least| {
            ShaderDefVal::Bool(format!("{name}__GE_{least}").into(), buffers >= least)
        }));
        composer.set_shader(id, shader);
    }
    let mut found = Vec::new();
    for pipeline in render.resource::<PipelineCache>().pipelines() {
        let (PipelineDescriptor::RenderPipelineDescriptor(descriptor), CachedPipelineState::Ok(_)) =
            (&pipeline.descriptor, &pipeline.state)
        else {
            continue;
        };
        let (vertex, fragment) = (&descriptor.vertex, descriptor.fragment.iter());
        let fragment =
            fragment.map(|stage| (ShaderStage::Fragment, &stage.shader, &stage.shader_defs));
        for (stage, shader, defs) in
            fragment.chain([(ShaderStage::Vertex, &vertex.shader, &vertex.shader_defs)])
        {
            let Some(Shader { path, source, .. }) = shaders.get(shader) else {
                continue;
            };
            // No other platform gets the ways round that driver, one of which WebGPU refuses.
            let mut defs = defs.clone();
            let for_lavapipe =
                ["OLD_LAVAPIPE", "MEND_CENTROID"].map(|name| ShaderDefVal::UInt(name.into(), 1));
            defs.retain(|def| !for_lavapipe.contains(def));
            let defs = &defs;
            let mut hasher = DefaultHasher::new();
            (source.as_str(), stage, defs, buffers).hash(&mut hasher);
            let (id, is_ours) = (
                hasher.finish(),
                path.contains("bevy_texel") || !path.contains("bevy_"),
            );
            if is_ours && is_wanted(id) {
                let module = composer.get(0, shader.id(), defs).unwrap();
                let for_gl = composer.get(0, shader.id(), &gl_defs(defs)).unwrap();
                found.push(Composed {
                    path: path.clone(),
                    stage,
                    id,
                    module,
                    for_gl,
                });
            }
        }
    }
    found
}

/// GL cannot load depth, nor read one texture through two samplers. Only a web build has the defs
/// that steer round those. Other variants are left as they are, which spares composing them twice.
fn gl_defs(defs: &[ShaderDefVal]) -> Vec<ShaderDefVal> {
    let is = |def: &ShaderDefVal, names: &[&str]| {
        let (ShaderDefVal::Bool(name, _)
        | ShaderDefVal::Int(name, _)
        | ShaderDefVal::UInt(name, _)) = def;
        names.contains(&name.as_ref())
    };
    let mut defs = defs.to_vec();
    if crate::webgl2::is_on()
        || defs.iter().any(|def| {
            is(
                def,
                &[
                    "DEBUG_VIEWS",
                    "READS_DEPTH",
                    "CONTACT_SHADOWS",
                    "TINTED_TRANSMISSION",
                ],
            )
        })
    {
        defs.retain(|def| !is(def, &["READS_DEPTH", "MULTISAMPLED_SOURCE"]));
        defs.extend(
            [
                "WEBGL2",
                "NO_ARRAY_TEXTURES_SUPPORT",
                "NO_CUBE_ARRAY_TEXTURES_SUPPORT",
            ]
            .map(Into::into),
        );
    }
    defs
}

fn validated(module: &Module) -> ModuleInfo {
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    validator.validate(module).unwrap()
}

impl Composed {
    fn entry_point(&self) -> &EntryPoint {
        let mut entries = self.module.entry_points.iter();
        entries.find(|entry| entry.stage == self.stage).unwrap()
    }

    /// The types of the bindings that the entry point uses.
    fn bound_types(&self, info: &ModuleInfo) -> Vec<&TypeInner> {
        let mut entries = self.module.entry_points.iter();
        let uses =
            info.get_entry_point(entries.position(|entry| entry.stage == self.stage).unwrap());
        let used = self
            .module
            .global_variables
            .iter()
            .filter(|(handle, _)| !uses[*handle].is_empty());
        used.map(|(_, global)| &self.module.types[global.ty].inner)
            .collect()
    }

    fn hlsl(&self, info: &ModuleInfo) -> String {
        let mut options = hlsl::Options {
            special_constants_binding: Some(default()),
            ..default()
        };
        for binding in self
            .module
            .global_variables
            .iter()
            .filter_map(|(_, global)| global.binding)
        {
            let target = hlsl::BindTarget {
                binding_array_size: self.is_array(binding).then_some(2048),
                ..default()
            };
            options.binding_map.insert(binding, target);
        }
        let entry = hlsl::PipelineOptions {
            entry_point: Some((self.stage, self.entry_point().name.clone())),
        };
        let mut text = String::new();
        let written =
            hlsl::Writer::new(&mut text, &options, &entry).write(&self.module, info, None);
        assert!(
            written.unwrap().entry_point_names.iter().all(Result::is_ok),
            "{}",
            self.path
        );
        text
    }

    fn is_array(&self, binding: naga::ResourceBinding) -> bool {
        self.module.global_variables.iter().any(|(_, global)| {
            global.binding == Some(binding)
                && matches!(
                    self.module.types[global.ty].inner,
                    TypeInner::BindingArray { .. }
                )
        })
    }

    /// Returns the HLSL.
    pub fn check(&self) -> String {
        let (module, path, info) = (&**self.module, &self.path, validated(&self.module));
        let name = &self.entry_point().name;
        self.check_discards();
        self.check_inter_stage_variables();
        let hlsl = self.hlsl(&info);
        self.check_first_indices(&hlsl);

        let entry = spv::PipelineOptions {
            shader_stage: self.stage,
            entry_point: name.clone(),
        };
        spv::write_vec(module, &info, &default(), Some(&entry)).expect(path);

        let options = msl::Options {
            lang_version: (3, 0),
            ..default()
        };
        let entry = msl::PipelineOptions {
            entry_point: Some((self.stage, name.clone())),
            ..default()
        };
        let (_, translated) = msl::write_string(module, &info, &options, &entry).expect(path);
        assert!(
            translated.entry_point_names.iter().all(Result::is_ok),
            "{path}"
        );

        // GL and WebGPU have no binding arrays, so they never get such a variant.
        let types = self.bound_types(&info);
        if !types
            .iter()
            .any(|ty| matches!(ty, TypeInner::BindingArray { .. }))
        {
            self.check_glsl();
            if let Some(folder) = std::env::var_os("TEXEL_WGSL_OUT") {
                let stem = Path::new(path).file_stem().unwrap().display();
                std::fs::write(
                    Path::new(&folder).join(format!("{stem}-{:x}.wgsl", self.id)),
                    &self.module.text,
                )
                .unwrap();
            }
        }
        hlsl
    }

    fn check_glsl(&self) {
        let options = glsl::Options {
            version: match crate::webgl2::is_on() {
                true => glsl::Version::Embedded {
                    version: 300,
                    is_webgl: true,
                },
                false => glsl::Version::Desktop(450),
            },
            ..default()
        };
        let entry = glsl::PipelineOptions {
            shader_stage: self.stage,
            entry_point: self.entry_point().name.clone(),
            multiview: None,
        };
        let mut text = String::new();
        let info = validated(&self.for_gl);
        let written =
            glsl::Writer::new(&mut text, &self.for_gl, &info, &options, &entry, default())
                .and_then(|mut writer| writer.write());
        if let Err(error) = written {
            panic!("{}: {error}", self.path);
        }
    }

    fn check_discards(&self) {
        let helpers = self.module.functions.iter().map(|(_, helper)| helper);
        for function in helpers.chain([&self.entry_point().function]) {
            let ends_in_discard = matches!(function.body.last(), Some(Statement::Kill));
            assert!(
                !(ends_in_discard && function.result.is_some()),
                "{}: {:?}",
                self.path,
                function.name
            );
        }
    }

    fn check_inter_stage_variables(&self) {
        let arguments = self.entry_point().function.arguments.iter();
        let bindings = arguments.flat_map(|argument| match &self.module.types[argument.ty].inner {
            TypeInner::Struct { members, .. } => {
                members.iter().map(|member| &member.binding).collect()
            }
            _ => vec![&argument.binding],
        });
        let counted = bindings
            .filter(|binding| !matches!(binding, Some(Binding::BuiltIn(BuiltIn::Position { .. }))));
        let count = counted.count();
        assert!(
            self.stage == ShaderStage::Vertex || count <= MAX_INTER_STAGE_VARIABLES,
            "{}: {count}",
            self.path
        );
    }

    /// DirectX counts from 0 in each draw. naga adds the draw's first index only where the entry
    /// point itself reads the value, and leaves it out of a `let`.
    fn check_first_indices(&self, hlsl: &str) {
        for (_, helper) in self.module.functions.iter() {
            assert_eq!(
                self.indices_read(helper),
                [],
                "{}: {:?}",
                self.path,
                helper.name
            );
        }
        for (index, is_named) in self.indices_read(&self.entry_point().function) {
            let offset = match index {
                BuiltIn::InstanceIndex => "_NagaConstants.first_instance + ",
                _ => "_NagaConstants.first_vertex + ",
            };
            assert!(
                !is_named && hlsl.contains(offset),
                "{}: {index:?}",
                self.path
            );
        }
    }

    /// The vertex and instance indices that a function reads from its arguments, each with whether it
    /// gives the value a name.
    fn indices_read(&self, function: &Function) -> Vec<(BuiltIn, bool)> {
        let reads = function
            .expressions
            .iter()
            .filter_map(|(handle, expression)| {
                let &Expression::AccessIndex { base, index } = expression else {
                    return None;
                };
                let Expression::FunctionArgument(argument) = function.expressions[base] else {
                    return None;
                };
                let argument = &self.module.types[function.arguments[argument as usize].ty];
                let TypeInner::Struct { members, .. } = &argument.inner else {
                    return None;
                };
                match members[index as usize].binding {
                    Some(Binding::BuiltIn(
                        read @ (BuiltIn::InstanceIndex | BuiltIn::VertexIndex),
                    )) => Some((read, function.named_expressions.contains_key(&handle))),
                    _ => None,
                }
            });
        reads.collect()
    }
}
