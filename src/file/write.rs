//! Values as the RON that a person would write.

use bevy::{
    asset::{AssetPath, uuid::Uuid},
    prelude::*,
    reflect::{ReflectRef, TypeInfo, enums::Enum, structs::DynamicStruct},
};

use super::{
    Format,
    attributes::{Embeds, Layered},
    color,
    formats::FileKind,
    limits::{in_field, validate},
    read::read_alone,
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
    let text = format!("(\n{lines})\n");
    // A game's type can hold what no file can say, so the text is tried.
    let read =
        read_alone(FileKind::new::<T>(""), &"file.ron".into(), &text).map_err(|problem| {
            Flaw::new(
                T::short_type_path(),
                format!("would not load: {}", problem.message),
            )
        })?;
    check_same(value, read.as_partial_reflect())?;
    Ok(text)
}

/// Names the first field that has not come back as it was. Handles are written by path, so they do.
fn check_same(value: &dyn PartialReflect, read: &dyn PartialReflect) -> Result<(), Flaw> {
    let is_same = match (value.reflect_ref(), read.reflect_ref()) {
        (_, ReflectRef::Enum(handle)) if is_unloaded_handle(handle) => true,
        (ReflectRef::Struct(own), ReflectRef::Struct(other)) => {
            for ((name, own), (_, other)) in own.iter_fields().zip(other.iter_fields()) {
                check_same(own, other).map_err(|flaw| in_field(flaw, value, name))?;
            }
            true
        }
        (ReflectRef::List(own), ReflectRef::List(other)) => {
            for (index, (own, other)) in own.iter().zip(other.iter()).enumerate() {
                check_same(own, other).map_err(|flaw| flaw.within(index))?;
            }
            own.len() == other.len()
        }
        (ReflectRef::Enum(own), ReflectRef::Enum(other))
            if own.variant_name() == other.variant_name() =>
        {
            let mut fields = own.iter_fields().zip(other.iter_fields());
            return fields.try_for_each(|(own, other)| check_same(own.value(), other.value()));
        }
        _ => value.reflect_partial_eq(read) != Some(false),
    };
    is_same
        .then_some(())
        .ok_or_else(|| Flaw::new("", "has a value that no file can give it"))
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

/// Whether this is what the reader makes for a path when it loads nothing.
fn is_unloaded_handle(handle: &dyn Enum) -> bool {
    let id = handle
        .field_at(0)
        .and_then(|id| id.try_downcast_ref::<Uuid>());
    handle.reflect_type_ident() == Some("Handle") && id == Some(&Uuid::nil())
}

fn is_supported(value: &dyn PartialReflect) -> bool {
    let info = innermost(value)
        .unwrap_or(value)
        .get_represented_type_info();
    info.is_some_and(|info| !matches!(Kind::of(info), Kind::Unsupported))
}

fn path(path: Option<&AssetPath>) -> Result<String, Flaw> {
    let unnamed = || {
        Flaw::new(
            "",
            "holds a handle without a path, which a file cannot name",
        )
    };
    // In a file, `./` would start at that file's own folder.
    Ok(quoted(&path_text(
        &AssetPath::default().resolve(path.ok_or_else(unnamed)?),
    )))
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
        (Kind::Vector(_) | Kind::WholePair, ReflectRef::Struct(parts)) => {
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
        if !is_left_out && !is_no_image && is_supported(value) {
            let text = text(value, unset).map_err(|flaw| flaw.within(name))?;
            fields.push(format!("{name}: {text}"));
        }
    }
    Ok(format!("({})", fields.join(", ")))
}
