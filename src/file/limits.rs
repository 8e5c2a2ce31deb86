//! Holds values made in code to the ranges that files are held to.

use std::{any::Any, ops::RangeInclusive};

use bevy::{
    prelude::*,
    reflect::{NamedField, ReflectMut, ReflectRef, TypeInfo},
};

use super::{Format, color};
use crate::problems::Flaw;

/// The range of a fraction whose field names none.
pub(super) const WIDEST: RangeInclusive<f32> = -1e9..=1e9;

/// The range in a field's `#[reflect(@0.0..=1.0)]`, whichever type its numbers have.
pub(crate) fn limits(field: &NamedField) -> Option<RangeInclusive<f32>> {
    fn of<T: Copy + Into<f64>>(field: &NamedField) -> Option<RangeInclusive<f32>>
    where
        RangeInclusive<T>: Reflect,
    {
        let range = field.get_attribute::<RangeInclusive<T>>()?;
        Some((*range.start()).into() as f32..=(*range.end()).into() as f32)
    }
    field.custom_attributes().iter().next()?;
    (of::<f32>(field).or_else(|| of::<f64>(field)))
        .or_else(|| of::<i32>(field))
        .or_else(|| of::<u32>(field))
}

/// Refuses a number outside `limits`, NaN included, in words that follow a field's name.
#[inline]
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

/// Files list the fields of a base and of its extension side by side, so neither is a level.
pub(super) fn in_field(flaw: Flaw, record: &dyn PartialReflect, name: &str) -> Flaw {
    match record.reflect_type_ident() {
        Some("ExtendedMaterial") => flaw,
        _ => flaw.within(name),
    }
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
    match record.is::<Vec2>() || record.is::<Vec3>() || record.is::<Vec4>() || record.is::<UVec2>()
    {
        true => outer,
        false => record.field_at(index),
    }
}

fn check_within(value: &dyn PartialReflect, field: Option<&NamedField>) -> Result<(), Flaw> {
    // A game may edit thousands of materials in each frame, so the common leaves skip the walk.
    let leaf = value
        .try_as_reflect()
        .map_or(&() as &dyn Any, Reflect::as_any);
    let check = |number, range| {
        within(number, range)
            .map(drop)
            .map_err(|reason| Flaw::new("", reason))
    };
    if let Some(number) = leaf.downcast_ref() {
        return check(*number, range_of(field));
    } else if let Some(color) = leaf.downcast_ref() {
        return color::split(*color)
            .1
            .into_iter()
            .try_for_each(|part| check(part, WIDEST));
    } else if let Some(pair) = leaf.downcast_ref::<Vec2>() {
        return check(pair.x, range_of(field)).and(check(pair.y, range_of(field)));
    } else if leaf.is::<bool>() {
        return Ok(());
    }
    match value.reflect_ref() {
        ReflectRef::Struct(record) => {
            let info = value.get_represented_type_info();
            for (index, inner) in (0..).map_while(|index| record.field_at(index)).enumerate() {
                check_within(inner, declared(info, index, field)).map_err(|flaw| {
                    in_field(flaw, value, record.name_at(index).unwrap_or_default())
                })?;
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
            if let Some((number, range)) = whole_number(value).zip(field.and_then(limits)) {
                check(number, range)?;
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

/// Moves each number to the nearest value in its range; NaN counts as 0.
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
    if let Some((number, range)) = whole_number(value).zip(field.and_then(limits)) {
        let nearest = number.max(range.start().ceil()).min(range.end().floor());
        if nearest != number && value.try_apply(&(nearest as u32)).is_err() {
            value.apply(&(nearest as i32));
        }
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
