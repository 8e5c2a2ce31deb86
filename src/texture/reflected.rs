//! Finds the images of other materials by reflection, since few declare them as dependencies.

use std::hash::Hash;

use bevy::{
    prelude::*,
    reflect::{ReflectMut, ReflectRef, TypeInfo},
    render::render_resource::AsBindGroup,
};

use super::{
    plan::{Consumer, Usage},
    slots::{
        Binding, Bindings, Redirect, Slot, SlotState, Slots, first_time, follow_2d,
        follow_and_redirect,
    },
};
use crate::mipmap::TextureRole;

pub(crate) fn register_3d<M: Material<Data: Eq + Hash + Clone> + Reflect>(app: &mut App) {
    if first_time::<M>(app) {
        follow_and_redirect::<M, _>(app, In3d);
    }
}

pub(crate) fn register_2d<M: Asset + AsBindGroup + Reflect>(app: &mut App) {
    if first_time::<M>(app) {
        follow_2d::<M, _>(app, In2d);
    }
}

struct In3d;
pub(super) struct In2d;

fn slots_of(material: &dyn PartialReflect, usage: Usage, mode: AlphaMode) -> Vec<Slot> {
    let mut slots = Vec::new();
    find(material, "", usage, mode, &mut slots);
    slots
}

/// The images of a 3D material, or of one part of it, in the order of [`redirect`].
pub(crate) fn slots_in_3d(
    value: &dyn PartialReflect,
    non_filtering: bool,
    mode: AlphaMode,
) -> Vec<Slot> {
    let usage = Usage {
        non_filtering,
        ..Usage::new(Consumer::Material, None)
    };
    slots_of(value, usage, mode)
}

impl<M: Material + Reflect> Slots<M> for In3d {
    fn slots(&self, material: &M, non_filtering: bool) -> Vec<Slot> {
        slots_in_3d(material, non_filtering, material.alpha_mode())
    }
}

impl<M: Material + Reflect> Redirect<M> for In3d {
    fn bind(&self, material: &mut M, mut bindings: Bindings) -> bool {
        let changes = |binding: &Binding| {
            binding.instead.is_some()
                || matches!(binding.state, SlotState::Absent | SlotState::Missing)
        };
        if bindings.remaining().iter().any(changes) {
            redirect(material, &mut bindings);
        }
        true
    }
}

impl<M: Reflect> Slots<M> for In2d {
    fn slots(&self, material: &M, non_filtering: bool) -> Vec<Slot> {
        let usage = Usage {
            non_filtering,
            ..Usage::new(Consumer::Image, None).with_alpha_mode(AlphaMode::Blend, 1.0)
        };
        slots_of(material, usage, AlphaMode::Blend)
    }
}

/// What a field of `StandardMaterial` holds.
fn standard_usage(
    material: &StandardMaterial,
    field: &str,
    usage: Usage,
    mode: AlphaMode,
) -> Usage {
    let role = match field {
        "base_color_texture" | "emissive_texture" | "specular_tint_texture" => TextureRole::Color,
        "normal_map_texture" | "clearcoat_normal_texture" => TextureRole::Normal,
        _ => TextureRole::Data,
    };
    let usage = Usage::new(usage.consumer, Some(role));
    match field {
        "base_color_texture" => usage.with_alpha_mode(mode, material.base_color.alpha()),
        _ => usage,
    }
}

/// Lists each image handle, in the order of [`redirect`]. In an unknown shader alpha may be
/// anything, so only `StandardMaterial`'s fields get a role, and those that declare one.
fn find(
    value: &dyn PartialReflect,
    field: &'static str,
    usage: Usage,
    mode: AlphaMode,
    slots: &mut Vec<Slot>,
) {
    if let Some(image) = value.try_downcast_ref::<Handle<Image>>() {
        return slots.push(Slot {
            field,
            image: image.clone(),
            preset: None,
            usage,
        });
    }
    let mut inner = |value: &dyn PartialReflect| find(value, field, usage, mode, slots);
    match value.reflect_ref() {
        ReflectRef::Struct(record) => {
            let standard = value.try_downcast_ref::<StandardMaterial>();
            let Some(TypeInfo::Struct(info)) = value.get_represented_type_info() else {
                return;
            };
            for (index, declared) in info.iter().enumerate() {
                let field = declared.name();
                let mut usage = standard.map_or(usage, |m| standard_usage(m, field, usage, mode));
                usage.role = declared.get_attribute().copied().or(usage.role);
                if let Some(value) = record.field_at(index) {
                    find(value, field, usage, mode, slots);
                }
            }
        }
        ReflectRef::TupleStruct(record) => record.iter_fields().for_each(inner),
        ReflectRef::Tuple(tuple) => tuple.iter_fields().for_each(inner),
        ReflectRef::List(list) => list.iter().for_each(inner),
        ReflectRef::Array(array) => array.iter().for_each(inner),
        ReflectRef::Enum(choice) => choice.iter_fields().for_each(|field| inner(field.value())),
        _ => {}
    }
}

pub(crate) fn redirect(value: &mut dyn PartialReflect, bindings: &mut Bindings) {
    if let Some(slot) = value.try_downcast_mut::<Option<Handle<Image>>>() {
        match slot.as_ref().map(|image| bindings.next(image)) {
            Some((SlotState::Absent | SlotState::Missing, _)) => *slot = None,
            Some((_, Some(instead))) => *slot = Some(instead),
            _ => {}
        }
        return;
    } else if let Some(image) = value.try_downcast_mut::<Handle<Image>>() {
        // This map cannot be left out, so the material waits for an absent one, as in Bevy.
        match bindings.next(image) {
            (SlotState::Missing, _) => *image = Handle::default(),
            (_, Some(instead)) => *image = instead,
            _ => {}
        }
        return;
    }
    for index in 0.. {
        let inner = match value.reflect_mut() {
            ReflectMut::Struct(record) => record.field_at_mut(index),
            ReflectMut::TupleStruct(record) => record.field_mut(index),
            ReflectMut::Tuple(tuple) => tuple.field_mut(index),
            ReflectMut::List(list) => list.get_mut(index),
            ReflectMut::Array(array) => array.get_mut(index),
            ReflectMut::Enum(choice) => choice.field_at_mut(index),
            _ => None,
        };
        let Some(inner) = inner else { break };
        redirect(inner, bindings);
    }
}
