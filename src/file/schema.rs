//! What each field of a format takes, worked out from its reflected type.

use std::any::TypeId;

use bevy::{
    prelude::*,
    reflect::{
        NamedField, ReflectRef, TypeInfo, Typed,
        enums::{EnumInfo, VariantInfo},
        structs::StructInfo,
    },
};

use super::{Fields, attributes::Embeds};

/// The kind of value that a file gives for a type.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Flag,
    Number,
    Whole {
        signed: bool,
    },
    Text,
    /// With its number of parts.
    Vector(usize),
    WholePair,
    Color,
    Image,
    Embedded(&'static Embeds),
    Optional(&'static TypeInfo),
    List(&'static TypeInfo),
    Choice(&'static EnumInfo),
    Record(&'static StructInfo),
    /// A game's format may have such a field. It keeps its default.
    Unsupported,
}

impl Kind {
    pub(crate) fn of(info: &'static TypeInfo) -> Self {
        let leaves = [
            (TypeId::of::<bool>(), Self::Flag),
            (TypeId::of::<f32>(), Self::Number),
            (TypeId::of::<u32>(), Self::Whole { signed: false }),
            (TypeId::of::<i32>(), Self::Whole { signed: true }),
            (TypeId::of::<String>(), Self::Text),
            (TypeId::of::<Vec2>(), Self::Vector(2)),
            (TypeId::of::<Vec3>(), Self::Vector(3)),
            (TypeId::of::<Vec4>(), Self::Vector(4)),
            (TypeId::of::<UVec2>(), Self::WholePair),
            (TypeId::of::<Color>(), Self::Color),
            (TypeId::of::<LinearRgba>(), Self::Color),
            (TypeId::of::<Srgba>(), Self::Color),
            (TypeId::of::<Handle<Image>>(), Self::Image),
        ];
        if let Some((_, kind)) = leaves.iter().find(|(id, _)| *id == info.type_id()) {
            return *kind;
        }
        match info {
            TypeInfo::Struct(record) => Self::Record(record),
            TypeInfo::List(list) => list.item_info().map_or(Self::Unsupported, Self::List),
            TypeInfo::Enum(choice) => Self::of_enum(choice),
            _ => Self::Unsupported,
        }
    }

    fn of_enum(choice: &'static EnumInfo) -> Self {
        let is_plain = |variant: &VariantInfo| match variant {
            VariantInfo::Unit(_) => true,
            _ => payload(variant).is_some_and(|inner| inner.is::<f32>() || inner.is::<Color>()),
        };
        if let Some(inner) = choice.variant("Some").and_then(payload) {
            Self::Optional(inner)
        } else if let Some(embeds) = choice.get_attribute() {
            Self::Embedded(embeds)
        } else if choice.iter().all(is_plain) {
            Self::Choice(choice)
        } else {
            Self::Unsupported
        }
    }

    /// Whether `None` in a file makes an optional field `None`. It does not where it clears an
    /// inner option, nor where it could be taken for `Off`.
    pub(super) fn reads_none_as_unset(info: &'static TypeInfo) -> bool {
        let Self::Optional(inner) = Self::of(info) else {
            return false;
        };
        match Self::of(inner) {
            Self::Optional(_) => false,
            Self::Choice(choice) => !choice.contains_variant("Off"),
            _ => true,
        }
    }
}

pub(crate) fn field_type(field: &NamedField) -> &'static TypeInfo {
    // A dynamic type has none, and files hold it no more than they hold `()`.
    field.type_info().unwrap_or_else(<()>::type_info)
}

/// The type in a variant's parentheses, as in `Mask(0.5)`.
pub(crate) fn payload(variant: &VariantInfo) -> Option<&'static TypeInfo> {
    let tuple = variant.as_tuple_variant().ok()?;
    tuple
        .field_at(0)
        .filter(|_| tuple.field_len() == 1)?
        .type_info()
}

/// The fields of a struct, and none for any other value.
pub(crate) fn fields_of(value: &dyn PartialReflect) -> Fields<'_> {
    let (ReflectRef::Struct(record), Some(TypeInfo::Struct(info))) =
        (value.reflect_ref(), value.get_represented_type_info())
    else {
        return Vec::new();
    };
    let values = record.iter_fields().map(|(_, value)| value);
    info.field_names().iter().copied().zip(values).collect()
}

/// The field of this name, where it has this type and is not `None`.
pub(crate) fn field<'a, T: 'static>(fields: &Fields<'a>, name: &str) -> Option<&'a T> {
    let (_, value) = fields.iter().find(|field| field.0 == name)?;
    innermost(*value)?.try_downcast_ref()
}

/// A game's own enum may have a `None` too.
pub(super) fn is_option(value: &dyn PartialReflect) -> bool {
    let info = value.get_represented_type_info();
    matches!(info, Some(TypeInfo::Enum(choice)) if choice.contains_variant("Some"))
}

/// What is inside every level of `Some`, or `None` where one level is `None`.
pub(crate) fn innermost(value: &dyn PartialReflect) -> Option<&dyn PartialReflect> {
    match value.reflect_ref() {
        ReflectRef::Enum(option) if is_option(value) => innermost(option.field_at(0)?),
        _ => Some(value),
    }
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
