//! Values as the RON that a person would write.

use bevy::{prelude::*, reflect::ReflectRef};

use crate::{PresetRef, file::schema::innermost, problems::path_text};

pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

pub(super) fn color(color: Srgba) -> String {
    quoted(&color.to_hex().to_lowercase())
}

/// `None` for a value that is not set, or that no file can name.
pub(super) fn of(value: &dyn PartialReflect) -> Option<String> {
    let value = innermost(value)?;
    if let Some(text) = value.try_downcast_ref::<String>() {
        return Some(quoted(text));
    } else if let Some(pair) = value.try_downcast_ref::<Vec2>() {
        return Some(format!("({}, {})", pair.x, pair.y));
    } else if let Some(given) = value.try_downcast_ref::<Color>() {
        return Some(color(given.to_srgba()));
    } else if let Some(image) = value.try_downcast_ref::<Handle<Image>>() {
        return Some(quoted(&path_text(image.path()?)));
    } else if let Some(preset) = value.try_downcast_ref::<PresetRef>() {
        return match (preset, preset.to_string()) {
            (PresetRef::Inline(fields), name) if name.starts_with('(') => of(fields),
            (_, name) => Some(quoted(&name)),
        };
    }
    Some(match value.reflect_ref() {
        ReflectRef::Struct(record) => {
            let field = |index| {
                Some(format!(
                    "{}: {}",
                    record.name_at(index)?,
                    of(record.field_at(index)?)?
                ))
            };
            let fields = (0..record.field_len()).filter_map(field);
            format!("({})", fields.collect::<Vec<_>>().join(", "))
        }
        ReflectRef::List(list) => format!(
            "[{}]",
            list.iter().filter_map(of).collect::<Vec<_>>().join(", ")
        ),
        ReflectRef::Enum(choice) => match choice.field_at(0) {
            Some(inner) => format!("{}({})", choice.variant_name(), of(inner)?),
            None => choice.variant_name().into(),
        },
        _ => format!("{value:?}"),
    })
}
