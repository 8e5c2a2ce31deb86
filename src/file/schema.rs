//! What each field of a format takes, worked out from its reflected type.

use std::{any::TypeId, ops::RangeInclusive};

use bevy::{
    prelude::*,
    reflect::{
        NamedField, ReflectRef, TypeInfo,
        enums::{EnumInfo, VariantInfo},
        structs::{Struct, StructInfo},
    },
};

use crate::{
    problems::Flaw,
    sampler::{Address, Filter, PresetRef, SamplerPreset},
};

/// The kind of value that a file gives for a type.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Flag,
    Number,
    Count,
    Text,
    Pair,
    Color,
    Image,
    Preset,
    Optional(&'static TypeInfo),
    List(&'static TypeInfo),
    Choice(&'static EnumInfo),
    Record(&'static StructInfo),
}

impl Kind {
    pub(crate) fn of(info: &'static TypeInfo) -> Self {
        let leaves = [
            (TypeId::of::<bool>(), Self::Flag),
            (TypeId::of::<f32>(), Self::Number),
            (TypeId::of::<u32>(), Self::Count),
            (TypeId::of::<String>(), Self::Text),
            (TypeId::of::<Vec2>(), Self::Pair),
            (TypeId::of::<Color>(), Self::Color),
            (TypeId::of::<Handle<Image>>(), Self::Image),
            (TypeId::of::<PresetRef>(), Self::Preset),
        ];
        if let Some((_, kind)) = leaves.iter().find(|(id, _)| *id == info.type_id()) {
            return *kind;
        }
        match info {
            TypeInfo::Struct(record) => Self::Record(record),
            TypeInfo::List(list) => Self::List(list.item_info().expect(STATIC)),
            TypeInfo::Enum(choice) => match choice.variant("Some").and_then(payload) {
                Some(inner) => Self::Optional(inner),
                None => Self::Choice(choice),
            },
            _ => unreachable!("no format has a field of type {}", info.type_path()),
        }
    }
}

const STATIC: &str = "formats are made of static types";

pub(crate) fn field_type(field: &NamedField) -> &'static TypeInfo {
    field.type_info().expect(STATIC)
}

/// The type in a variant's parentheses, as in `Mask(0.5)`.
pub(crate) fn payload(variant: &VariantInfo) -> Option<&'static TypeInfo> {
    variant.as_tuple_variant().ok()?.field_at(0)?.type_info()
}

/// The range in a field's `#[reflect(@0.0..=1.0_f32)]`.
pub(crate) fn limits(field: &NamedField) -> Option<RangeInclusive<f32>> {
    field.get_attribute::<RangeInclusive<f32>>().cloned()
}

/// What is inside every level of `Some`, or `None` where one level is `None`.
pub(crate) fn innermost(value: &dyn PartialReflect) -> Option<&dyn PartialReflect> {
    match value.reflect_ref() {
        ReflectRef::Enum(option) if matches!(option.variant_name(), "Some" | "None") => {
            innermost(option.field_at(0)?)
        }
        _ => Some(value),
    }
}

/// Holds a value made in code to the ranges that files are held to.
pub(crate) fn check_limits(value: &dyn Struct) -> Result<(), Flaw> {
    let fields = value.get_represented_struct_info().into_iter();
    for field in fields.flat_map(StructInfo::iter) {
        let number = value
            .field(field.name())
            .and_then(innermost)
            .and_then(|value| {
                let count = value.try_downcast_ref::<u32>().map(|count| *count as f32);
                count.or(value.try_downcast_ref().copied())
            });
        if let (Some(number), Some(limits)) = (number, limits(field)) {
            within(number, limits).map_err(|reason| Flaw::new(field.name(), reason))?;
        }
    }
    Ok(())
}

/// Refuses a number outside `limits`, NaN included, in words that follow a field's name.
pub(crate) fn within(number: f32, limits: RangeInclusive<f32>) -> Result<f32, String> {
    if limits.contains(&number) {
        return Ok(number);
    }
    let (low, high) = limits.into_inner();
    Err(format!("takes a number from {low} to {high}, not {number}"))
}

/// A field that exists only in files, and sets several others.
pub(crate) struct Shorthand {
    pub name: &'static str,
    pub takes: &'static TypeInfo,
    pub sets: [&'static str; 3],
}

pub(crate) fn shorthands(record: &StructInfo) -> Vec<Shorthand> {
    use bevy::reflect::Typed;
    if !record.is::<SamplerPreset>() {
        return Vec::new();
    }
    vec![
        Shorthand {
            name: "filter",
            takes: Filter::type_info(),
            sets: ["mag_filter", "min_filter", "mip_filter"],
        },
        Shorthand {
            name: "address",
            takes: Address::type_info(),
            sets: ["address_u", "address_v", "address_w"],
        },
    ]
}

/// A name without its case and underscores.
pub(crate) fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars()
        .filter(|c| *c != '_')
        .map(|c| c.to_ascii_lowercase())
}

/// Whether two names differ only in case and underscores.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

/// The one of `names` that `written` spells, or a message that offers the nearest.
pub(crate) fn spelled<'a>(written: &str, what: &str, names: &[&'a str]) -> Result<&'a str, String> {
    if let Some(name) = names.iter().find(|name| same_name(name, written)) {
        return Ok(name);
    }
    let shown: String = written.chars().take(60).collect();
    let plain: String = letters(&shown).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&plain, &letters(name).collect::<String>());
    let nearest = names
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    Err(match nearest {
        Some(nearest) if likeness(nearest) > 0.8 => {
            format!("unknown {what} `{shown}`; did you mean `{nearest}`?")
        }
        Some(nearest) => format!(
            "unknown {what} `{shown}`; did you mean `{nearest}`? The choices are {}",
            names.join(", ")
        ),
        None => format!("unknown {what} `{shown}`; there are none"),
    })
}
