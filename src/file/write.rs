//! Values as the RON that a person would write.

use bevy::{
    asset::AssetPath,
    prelude::*,
    reflect::{ReflectRef, TypeInfo, structs::DynamicStruct},
};

use super::{
    Format,
    attributes::{Embeds, Layered},
    color,
    limits::validate,
    schema::{Kind, fields_of, innermost, is_option},
};
use crate::problems::{Flaw, path_text};

pub(crate) fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        '\\' | '"' => format!("\\{letter}"),
        _ if letter.is_control() => letter.escape_unicode().to_string(),
        _ => letter.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// A whole file, with a line for each field that differs from its default.
pub(super) fn file<T: Format>(value: &T) -> Result<String, Flaw> {
    validate(value)?;
    let defaults = T::from_fields(&DynamicStruct::default());
    let defaults = defaults.as_ref().map(T::fields).unwrap_or_default();
    let mut lines = String::new();
    for (index, (name, value)) in value.fields().into_iter().enumerate() {
        let default = defaults.get(index);
        if default.is_some_and(|default| default.1.reflect_partial_eq(value) == Some(true)) {
            continue;
        }
        let text = match value.reflect_ref() {
            ReflectRef::List(list) if !list.is_empty() => items(list.iter(), Unset::Written)
                .map(|items| format!("[\n        {},\n    ]", items.join(",\n        "))),
            _ => text(value, Unset::Written),
        };
        lines += &format!("    {name}: {},\n", text.map_err(|flaw| flaw.within(name))?);
    }
    Ok(format!("(\n{lines})\n"))
}

/// A value on one line, without its fields that are `None`. It is `None` itself for a value that
/// is not set, or that no file can name.
#[cfg(feature = "editor")]
pub(crate) fn brief(value: &dyn PartialReflect) -> Option<String> {
    text(innermost(value)?, Unset::LeftOut).ok()
}

/// What becomes of a struct's fields that are `None`.
#[derive(Clone, Copy, PartialEq)]
enum Unset {
    /// They are written, in case their default is not `None`.
    Written,
    LeftOut,
}

fn items<'a>(
    values: impl Iterator<Item = &'a dyn PartialReflect>,
    unset: Unset,
) -> Result<Vec<String>, Flaw> {
    let item = |(index, item)| text(item, unset).map_err(|flaw| flaw.within(index));
    values.enumerate().map(item).collect()
}

fn path(path: Option<&AssetPath>) -> Result<String, Flaw> {
    let unnamed = || {
        Flaw::new(
            "",
            "holds a handle without a path, which a file cannot name",
        )
    };
    Ok(quoted(&path_text(path.ok_or_else(unnamed)?)))
}

fn text(value: &dyn PartialReflect, unset: Unset) -> Result<String, Flaw> {
    let Some(value) = innermost(value) else {
        return Ok("None".into());
    };
    let info = value.get_represented_type_info();
    let unwritable = || {
        let name = value.reflect_short_type_path();
        Flaw::new("", format!("is a `{name}`, which files do not hold"))
    };
    let info = info.ok_or_else(unwritable)?;
    Ok(match (Kind::of(info), value.reflect_ref()) {
        (Kind::Unsupported, _) => return Err(unwritable()),
        (Kind::Text, _) => quoted(value.try_downcast_ref::<String>().ok_or_else(unwritable)?),
        (Kind::Color, _) => color::text(color::of(value).ok_or_else(unwritable)?),
        (Kind::Image, _) => path(value.try_downcast_ref().and_then(Handle::<Image>::path))?,
        (Kind::Vector(_), ReflectRef::Struct(parts)) => {
            let parts = parts.iter_fields().map(|(_, part)| part);
            format!("({})", items(parts, unset)?.join(", "))
        }
        (Kind::Embedded(embeds), ReflectRef::Enum(choice)) => {
            embedded(embeds, choice.field_at(0).ok_or_else(unwritable)?)?
        }
        (_, ReflectRef::Struct(_)) => record(value, info, unset)?,
        (_, ReflectRef::List(list)) => format!("[{}]", items(list.iter(), unset)?.join(", ")),
        (_, ReflectRef::Enum(choice)) => match choice.field_at(0) {
            Some(inner) => format!("{}({})", choice.variant_name(), text(inner, unset)?),
            None => choice.variant_name().into(),
        },
        _ => value
            .try_downcast_ref::<f32>()
            .map_or_else(|| format!("{value:?}"), f32::to_string),
    })
}

fn embedded(embeds: &Embeds, inner: &dyn PartialReflect) -> Result<String, Flaw> {
    if let Some((_, file)) = (embeds.handle)(inner) {
        return path(file);
    }
    let layered = embeds.layered();
    (layered.check)(inner)?;
    let mut built_in = (layered.built_in)().into_iter();
    match built_in.find(|(_, known)| known.reflect_partial_eq(inner) == Some(true)) {
        Some((name, _)) => Ok(quoted(name)),
        None => text(inner, Unset::LeftOut),
    }
}

fn record(
    value: &dyn PartialReflect,
    info: &'static TypeInfo,
    unset: Unset,
) -> Result<String, Flaw> {
    let is_layered = info
        .as_struct()
        .is_ok_and(|info| Layered::of(info).is_some());
    let mut fields = Vec::new();
    for (name, value) in fields_of(value) {
        let is_none = matches!(value.reflect_ref(), ReflectRef::Enum(option) if option.variant_name() == "None");
        let takes_none = value
            .get_represented_type_info()
            .is_some_and(Kind::reads_none_as_unset);
        let is_left_out =
            is_none && is_option(value) && (unset == Unset::LeftOut || is_layered || !takes_none);
        let is_no_image = value.try_downcast_ref() == Some(&Handle::<Image>::default());
        if !is_left_out && !is_no_image {
            let text = text(value, unset).map_err(|flaw| flaw.within(name))?;
            fields.push(format!("{name}: {text}"));
        }
    }
    Ok(format!("({})", fields.join(", ")))
}
