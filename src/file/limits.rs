//! Holds values made in code to the ranges that files are held to.

use std::ops::RangeInclusive;

use bevy::{
    prelude::*,
    reflect::{NamedField, ReflectMut, ReflectRef, TypeInfo},
};

use super::Format;
use crate::problems::Flaw;

/// The range of a fraction whose field names none.
pub(super) const WIDEST: RangeInclusive<f32> = -1e9..=1e9;

/// The range in a field's `#[reflect(@0.0..=1.0_f32)]`, or the same without `_f32`.
pub(crate) fn limits(field: &NamedField) -> Option<RangeInclusive<f32>> {
    let wide = || field.get_attribute::<RangeInclusive<f64>>();
    let narrowed = || wide().map(|range| *range.start() as f32..=*range.end() as f32);
    field.get_attribute().cloned().or_else(narrowed)
}

/// Refuses a number outside `limits`, NaN included, in words that follow a field's name.
pub(crate) fn within(number: f32, limits: RangeInclusive<f32>) -> Result<f32, String> {
    if limits.contains(&number) {
        return Ok(number);
    }
    let (low, high) = limits.into_inner();
    Err(format!("takes a number from {low} to {high}, not {number}"))
}

/// Checks all that a file's value is checked for.
pub(crate) fn validate<T: Format>(value: &T) -> Result<(), Flaw> {
    check_limits(value)?;
    value.check()
}

/// Checks each number in a value, however deep it stands.
pub(crate) fn check_limits(value: &dyn PartialReflect) -> Result<(), Flaw> {
    check_within(value, None)
}

fn range_of(field: Option<&NamedField>) -> RangeInclusive<f32> {
    field.and_then(limits).unwrap_or(WIDEST)
}

/// The declared field that the value at `index` in a struct is held to. The parts of a vector
/// or a colour are held to the field that holds the whole.
fn declared<'a>(
    record: Option<&'static TypeInfo>,
    index: usize,
    outer: Option<&'a NamedField>,
) -> Option<&'a NamedField> {
    let record = record?.as_struct().ok()?;
    match record.is::<Vec2>() || record.is::<Vec3>() || record.is::<Vec4>() {
        true => outer,
        false => record.field_at(index),
    }
}

fn check_within(value: &dyn PartialReflect, field: Option<&NamedField>) -> Result<(), Flaw> {
    match value.reflect_ref() {
        ReflectRef::Struct(record) => {
            let info = value.get_represented_type_info();
            for (index, (name, inner)) in record.iter_fields().enumerate() {
                check_within(inner, declared(info, index, field))
                    .map_err(|flaw| flaw.within(name))?;
            }
        }
        ReflectRef::List(list) => {
            for (index, item) in list.iter().enumerate() {
                check_within(item, field).map_err(|flaw| flaw.within(index))?;
            }
        }
        ReflectRef::Enum(choice) => {
            return choice
                .field_at(0)
                .map_or(Ok(()), |inner| check_within(inner, field));
        }
        _ => {
            let checked = match (value.try_downcast_ref::<f32>(), whole_number(value)) {
                (Some(number), _) => Some((*number, range_of(field))),
                (_, count) => count.and_then(|count| Some((count, limits(field?)?))),
            };
            if let Some((number, range)) = checked {
                within(number, range).map_err(|reason| Flaw::new("", reason))?;
            }
        }
    }
    Ok(())
}

fn whole_number(value: &dyn PartialReflect) -> Option<f32> {
    let signed = || value.try_downcast_ref::<i32>().map(|number| *number as f32);
    let count = value.try_downcast_ref::<u32>().map(|count| *count as f32);
    count.or_else(signed)
}

/// Moves each fraction to the nearest value in its range; NaN counts as 0.
pub(crate) fn clamp_to_limits(value: &mut dyn PartialReflect) {
    clamp_within(value, None);
}

fn clamp_within(value: &mut dyn PartialReflect, field: Option<&NamedField>) {
    if let Some(number) = value.try_downcast_mut::<f32>() {
        let (low, high) = range_of(field).into_inner();
        *number = if number.is_nan() { 0.0 } else { *number }
            .max(low)
            .min(high);
        return;
    }
    let info = value.get_represented_type_info();
    for index in 0.. {
        let (inner, field) = match value.reflect_mut() {
            ReflectMut::Struct(record) => {
                (record.field_at_mut(index), declared(info, index, field))
            }
            ReflectMut::List(list) => (list.get_mut(index), field),
            ReflectMut::Enum(choice) => (choice.field_at_mut(index), field),
            _ => break,
        };
        let Some(inner) = inner else { break };
        clamp_within(inner, field);
    }
}
