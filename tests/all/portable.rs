//! Rules of DirectX and WebGPU that a Vulkan driver does not enforce, checked on the composed
//! shaders.

use std::sync::Arc;

use bevy::{
    core_pipeline::oit::OrderIndependentTransparencySettings,
    material::descriptor::PipelineDescriptor,
    mesh::morph::{MeshMorphWeights, MorphAttributes},
    render::{
        render_resource::PipelineCache,
        renderer::{RenderAdapter, RenderDevice},
    },
    shader::{ShaderCache, ShaderCacheSource, ShaderDefVal},
};
use bevy_texel::ShadowSplit;
use naga::{Binding, BuiltIn, Expression, Function, Module, Statement, TypeInner};

use crate::harness::*;

/// Each of this crate's shaders that the stage has compiled, with its path.
fn composed_shaders(stage: &Stage) -> Vec<(String, Arc<Module>)> {
    let world = stage.world();
    let (device, shaders) = (
        world.resource::<RenderDevice>(),
        world.resource::<Assets<Shader>>(),
    );
    let downlevel = world
        .resource::<RenderAdapter>()
        .get_downlevel_capabilities();
    let mut composer =
        ShaderCache::new(
            (),
            device.features(),
            downlevel.flags,
            |(), source, _| match source {
                ShaderCacheSource::Naga(module) => Ok(module),
                _ => panic!("it is not WGSL"),
            },
        );
    let buffers = device.limits().max_storage_buffers_per_shader_stage;
    for (id, shader) in shaders.iter() {
        let mut shader = shader.clone();
        shader.shader_defs.push(ShaderDefVal::UInt(
            "AVAILABLE_STORAGE_BUFFER_BINDINGS".into(),
            buffers,
        ));
        composer.set_shader(id, shader);
    }
    let mut composed = Vec::new();
    for pipeline in stage.render_world().resource::<PipelineCache>().pipelines() {
        let PipelineDescriptor::RenderPipelineDescriptor(pipeline) = &pipeline.descriptor else {
            continue;
        };
        let fragment = pipeline
            .fragment
            .iter()
            .map(|stage| (&stage.shader, &stage.shader_defs));
        for (shader, defs) in
            fragment.chain([(&pipeline.vertex.shader, &pipeline.vertex.shader_defs)])
        {
            let path = &shaders.get(shader).unwrap().path;
            if path.contains("bevy_texel") || !path.contains("bevy_") {
                composed.push((path.clone(), composer.get(0, shader.id(), defs).unwrap()));
            }
        }
    }
    composed
}

/// The vertex and instance indices that a function reads from its arguments, each with whether it
/// gives the value a name.
fn indices_read(module: &Module, function: &Function) -> Vec<(BuiltIn, bool)> {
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
            let argument = &module.types[function.arguments[argument as usize].ty];
            let TypeInner::Struct { members, .. } = &argument.inner else {
                return None;
            };
            match members[index as usize].binding {
                Some(Binding::BuiltIn(read @ (BuiltIn::InstanceIndex | BuiltIn::VertexIndex))) => {
                    Some((read, function.named_expressions.contains_key(&handle)))
                }
                _ => None,
            }
        });
    reads.collect()
}

fn draw_each_kind() -> Stage {
    let mut stage = Stage::new(4, 1);
    let camera = stage.camera();
    let blended = stage.add(glowing(Color::srgba(0.0, 1.0, 0.0, 0.5)));
    let quad = || Mesh::from(Rectangle::default());
    let (mut skinned, mut morphed) = (quad(), quad());
    let skin = crate::variants::skin(&mut stage, &mut skinned, default());
    morphed.set_morph_targets(vec![MorphAttributes::default(); 4]);
    let [_, skinned, morphed] =
        [quad(), skinned, morphed].map(|mesh| stage.mesh(mesh, blended.clone(), default()));
    stage.entity(skinned).insert(skin);
    stage
        .entity(morphed)
        .insert(MeshMorphWeights::Value { weights: vec![1.0] });
    stage.show(3, WaterMaterial::default());
    let split = DebugView {
        split: Some(ShadowSplit::new(SamplerPreset::SHADOW_HARD)),
        ..default()
    };
    stage
        .entity(camera)
        .insert((OrderIndependentTransparencySettings::default(), split));
    stage.shot();
    stage
}

#[test]
fn the_shaders_keep_the_rules_of_directx_and_webgpu() {
    let shaders = composed_shaders(&draw_each_kind());
    let mut indices = Vec::new();
    for (path, module) in &shaders {
        // DirectX counts from 0 in each draw. naga adds the draw's first index only where the entry
        // point itself reads the value, and leaves it out of a `let`.
        for (_, helper) in module.functions.iter() {
            assert_eq!(
                indices_read(module, helper),
                [],
                "{path}: {:?}",
                helper.name
            );
        }
        let entry_points = module.entry_points.iter().map(|entry| &entry.function);
        indices.extend(
            entry_points
                .clone()
                .flat_map(|entry| indices_read(module, entry)),
        );

        let helpers = module.functions.iter().map(|(_, helper)| helper);
        for function in helpers
            .chain(entry_points)
            .filter(|function| function.result.is_some())
        {
            let ends_in_discard = matches!(function.body.last(), Some(Statement::Kill));
            assert!(!ends_in_discard, "{path}: {:?}", function.name);
        }
    }
    assert!(indices.iter().all(|(_, is_named)| !is_named));
    assert!(
        indices.contains(&(BuiltIn::InstanceIndex, false))
            && indices.contains(&(BuiltIn::VertexIndex, false))
    );
    for file in ["main_pass.wgsl", "water.wgsl", "debug_view.wgsl"] {
        assert!(
            shaders.iter().any(|(path, _)| path.ends_with(file)),
            "{file}"
        );
    }
}
