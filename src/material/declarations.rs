//! The WESL module that declares a material's bind group. It gives the same names with and
//! without bindless, so that no other shader needs to know which is in use.

use std::any::TypeId;

use bevy::{
    prelude::*,
    reflect::{TypeInfo, Typed, structs::StructInfo},
    render::render_resource::TextureViewDimension,
};

use super::{
    MapSlot, TexelMaterial,
    bind_group::{UNIFORMS, binding_count, bindings_of, map_count},
};

/// On a struct in a uniform: the WESL module that has a struct of the same name and fields.
#[derive(Reflect)]
pub(super) struct DeclaredIn(pub &'static str);

const GROUP: &str = "@group(constants::MATERIAL_BIND_GROUP)";

pub(super) fn module<M: TexelMaterial>() -> String {
    let mut structs = Vec::new();
    let uniform = M::Uniform::type_info().as_struct();
    let mut members = members(
        uniform.expect("a uniform is a struct with named fields"),
        &mut structs,
    );
    members += &format!("    slots: array<maps::MapData, {}>,\n", map_count::<M>());
    let slots = M::SLOTS.iter().enumerate();
    let selections: String = slots
        .clone()
        .map(|(index, slot)| selection(index, slot))
        .collect();
    let functions: String = slots.map(|(index, slot)| functions(index, slot)).collect();
    let (structs, count) = (structs.concat(), binding_count::<M>());
    format!(
        "import bevy_texel::{{maps, sampling}};
{structs}
struct Material {{
{members}}}

@if(BINDLESS) {{
{GROUP} @binding(0) var<storage> index_table: array<array<u32, {count}>>;
{GROUP} @binding({UNIFORMS}) var<storage> materials: array<Material>;
var<private> material: Material;
var<private> row: u32;

fn select_material(slot: u32) {{
    material = materials[index_table[slot][0]];
    row = slot;
{selections}}}

// As `material`, but fetched where it is called, so a branch that is skipped pays nothing for it.
fn stored() -> Material {{
    return materials[index_table[row][0]];
}}
}} @else {{
{GROUP} @binding(0) var<uniform> material: Material;

fn select_material(slot: u32) {{}}

fn stored() -> Material {{
    return material;
}}
}}
{functions}"
    )
}

fn members(record: &StructInfo, structs: &mut Vec<String>) -> String {
    let lines = record.iter().map(|field| {
        format!(
            "    {}: {},\n",
            field.name(),
            type_name(field.type_info(), structs)
        )
    });
    lines.collect()
}

/// Adds the declaration of any struct that it names to `structs`.
fn type_name(info: Option<&TypeInfo>, structs: &mut Vec<String>) -> String {
    let info = info.expect("a uniform has no dynamic types");
    let built_in = [
        (TypeId::of::<f32>(), "f32"),
        (TypeId::of::<u32>(), "u32"),
        (TypeId::of::<i32>(), "i32"),
        (TypeId::of::<Vec2>(), "vec2<f32>"),
        (TypeId::of::<Vec3>(), "vec3<f32>"),
        (TypeId::of::<Vec4>(), "vec4<f32>"),
        (TypeId::of::<LinearRgba>(), "vec4<f32>"),
        (TypeId::of::<UVec2>(), "vec2<u32>"),
        (TypeId::of::<UVec3>(), "vec3<u32>"),
        (TypeId::of::<UVec4>(), "vec4<u32>"),
        (TypeId::of::<IVec2>(), "vec2<i32>"),
        (TypeId::of::<IVec3>(), "vec3<i32>"),
        (TypeId::of::<IVec4>(), "vec4<i32>"),
        (TypeId::of::<Mat2>(), "mat2x2<f32>"),
        (TypeId::of::<Mat3>(), "mat3x3<f32>"),
        (TypeId::of::<Mat4>(), "mat4x4<f32>"),
    ];
    if let Some((_, name)) = built_in.iter().find(|(id, _)| *id == info.type_id()) {
        return (*name).into();
    }
    let name = info.type_path_table().short_path();
    match info {
        TypeInfo::Array(array) => {
            format!(
                "array<{}, {}>",
                type_name(array.item_info(), structs),
                array.capacity()
            )
        }
        TypeInfo::Struct(record) if let Some(DeclaredIn(module)) = record.get_attribute() => {
            format!("{module}::{name}")
        }
        TypeInfo::Struct(record) => {
            let declaration = format!("struct {name} {{\n{}}}\n", members(record, structs));
            if !structs.contains(&declaration) {
                structs.push(declaration);
            }
            name.into()
        }
        _ => panic!("a material's uniform cannot hold a `{name}`"),
    }
}

/// A slot's two bindless indices go in one word, which a vertex stage can pass on.
fn selection<M>(index: usize, slot: &MapSlot<M>) -> String {
    let (name, def, [texture, sampler]) = (slot.name, slot.name.to_uppercase(), bindings_of(index));
    format!(
        "    @if({def}) {name}_indices = index_table[slot][{texture}] | (index_table[slot][{sampler}] << 16u);
"
    )
}

fn functions<M>(index: usize, slot: &MapSlot<M>) -> String {
    let (name, def, [texture, sampler]) = (slot.name, slot.name.to_uppercase(), bindings_of(index));
    // The two ways to bind differ only in what these stand for.
    let (map, emulation) = (
        "TEXTURE, SAMPLER",
        format!("material.slots[{index}].emulation"),
    );
    let chosen = format!("maps::chosen(uvs, constants::{def}, material.slots[{index}])");
    let color = |signature: String, body: String| (signature + " -> vec4<f32>", body, "vec4(1.0)");
    let mirrored = |shape: &str| {
        color(
            format!("read_{name}_mirrored(direction: vec3<f32>, blur: f32, spread: f32)"),
            format!(
                "maps::mirror_{shape}({map}, direction, blur, spread, constants::{def}, {emulation})"
            ),
        )
    };
    let (texture_type, functions) = match slot.dimension() {
        TextureViewDimension::Cube => (
            "texture_cube",
            vec![
                color(
                    format!("read_{name}(direction: vec3<f32>, blur: f32)"),
                    format!(
                        "maps::read_cube({map}, direction, maps::blur_level(blur, {emulation}))"
                    ),
                ),
                mirrored("cube"),
            ],
        ),
        TextureViewDimension::D2Array => (
            "texture_2d_array",
            vec![
                color(
                    format!(
                        "read_{name}_over(uv: vec2<f32>, layer: u32, derivatives: mat2x2<f32>)"
                    ),
                    format!("maps::read_layer({map}, uv, layer, derivatives)"),
                ),
                color(
                    format!("read_{name}(uvs: maps::Uvs, layer: u32)"),
                    format!(
                        "read_{name}_over({chosen}.uv, layer, maps::derivatives_of({chosen}.gradient))"
                    ),
                ),
                color(
                    format!("mean_of_{name}(layer: u32)"),
                    "maps::mean_of_layer(TEXTURE, layer)".into(),
                ),
                (
                    format!("size_of_{name}() -> vec2<f32>"),
                    "maps::size_of_layers(TEXTURE)".into(),
                    "vec2(1.0)",
                ),
            ],
        ),
        _ => (
            "texture_2d",
            vec![
                (
                    format!("{name}_coordinates(uvs: maps::Uvs) -> maps::Coordinates"),
                    chosen,
                    "uvs.first",
                ),
                color(
                    format!("read_{name}_at(at: maps::Coordinates)"),
                    format!(
                        "maps::in_channel(maps::read_flat({map}, at, constants::{def}, {emulation}), constants::{def}, material.slots[{index}].channel)"
                    ),
                ),
                color(
                    format!("read_{name}(uvs: maps::Uvs)"),
                    format!("read_{name}_at({name}_coordinates(uvs))"),
                ),
                color(
                    format!("read_{name}_near(at: maps::Coordinates, step: vec2<f32>)"),
                    format!(
                        "read_{name}_at(maps::stepped(at, step, constants::{def}, {emulation}))"
                    ),
                ),
                mirrored("sphere"),
                color(
                    format!("read_{name}_blurred(uv: vec2<f32>, blur: f32)"),
                    format!(
                        "sampling::sample_level({map}, uv, maps::blur_level(blur, {emulation}))"
                    ),
                ),
                (
                    format!("size_of_{name}() -> vec2<f32>"),
                    format!("maps::texels_per_unit(sampling::size_of(TEXTURE), constants::{def})"),
                    "vec2(1.0)",
                ),
                (
                    format!("level_of_{name}(uv: vec2<f32>) -> f32"),
                    format!(
                        "maps::level_at({name}_coordinates(maps::at_uv(uv)).uv, size_of_{name}(), {emulation})"
                    ),
                    "-1.0",
                ),
            ],
        ),
    };
    let (mut present, mut absent) = (String::new(), String::new());
    for (signature, body, without) in functions {
        present += &format!("fn {signature} {{ return {body}; }}\n");
        absent += &format!("fn {signature} {{ return {without}; }}\n");
    }
    let with = |[texture, sampler]: [String; 2]| {
        present
            .replace("(TEXTURE", &format!("({texture}"))
            .replace(", SAMPLER,", &format!(", {sampler},"))
    };
    let bindless = with(match slot.is_branched {
        // Fetched where they are used, so that a map that is skipped costs nothing.
        true => [texture, sampler].map(|column| format!("index_table[row][{column}]")),
        false => [
            format!("{name}_indices & 0xffffu"),
            format!("{name}_indices >> 16u"),
        ],
    });
    let bound = with(["texture", "sampler"].map(|kind| format!("{name}_{kind}")));
    format!(
        "
@if({def} && BINDLESS) {{
var<private> {name}_indices: u32;
{bindless}}} @elif({def}) {{
{GROUP} @binding({texture}) var {name}_texture: {texture_type}<f32>;
{GROUP} @binding({sampler}) var {name}_sampler: sampler;
{bound}}} @else {{
{absent}}}
"
    )
}
