//! How presets stand in files, and in what serde reads and writes.

use std::fmt;

use bevy::{prelude::*, reflect::Typed};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{
        self, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor, value::MapAccessDeserializer,
    },
    ser,
};

use super::{Address, Filter, MagFilter, MipFilter, PresetRef, SamplerPreset};
use crate::{
    file::{
        Fields, Format,
        attributes::{Concession, Layered, Shorthand},
        formats::FileKind,
        schema::field,
    },
    problems::{Flaw, path_text},
};

impl SamplerPreset {
    pub(crate) fn file_kind() -> FileKind {
        FileKind::new::<Self>("sampler.ron")
    }
}

impl Format for SamplerPreset {
    fn check(&self) -> Result<(), Flaw> {
        self.validate()
    }
}

pub(super) const LAYERED: Layered = Layered {
    noun: "preset",
    shorthands: &[
        Shorthand {
            name: "filter",
            takes: Filter::type_info,
            sets: ["mag_filter", "min_filter", "mip_filter"],
            hint: "How neighbouring texels are blended, near and far.",
        },
        Shorthand {
            name: "address",
            takes: Address::type_info,
            sets: ["address_u", "address_v", "address_w"],
            hint: "What lies past the texture's edges.",
        },
    ],
    built_in: || {
        let presets: &[_] = &SamplerPreset::BUILT_IN;
        presets
            .iter()
            .map(|(name, preset)| (*name, preset as _))
            .collect()
    },
    check: |fields| {
        SamplerPreset::from_reflect(fields)
            .unwrap_or_default()
            .validate()
    },
    settle: |fields| {
        let filter = SamplerPreset::from_reflect(fields)?.filter_against_anisotropy()?;
        Some(Concession {
            field: "anisotropy",
            value: Box::new(1_u32),
            winner: filter,
            notice: format!(
                "`anisotropy` is dropped, because `{filter}` is Nearest in another layer"
            ),
        })
    },
};

pub(super) fn anisotropy_needs_linear(preset: &Fields) -> Option<&'static str> {
    let is_nearest = field(preset, "mag_filter") == Some(&MagFilter::Nearest)
        || field(preset, "min_filter") == Some(&Filter::Nearest)
        || field(preset, "mip_filter") == Some(&MipFilter::Nearest);
    is_nearest.then_some("Anisotropy needs every filter to be linear.")
}

pub(super) fn border_needs_its_mode(preset: &Fields) -> Option<&'static str> {
    let is_other =
        |axis| field::<Address>(preset, axis).is_some_and(|mode| *mode != Address::ClampToBorder);
    let is_unused = ["address_u", "address_v", "address_w"]
        .into_iter()
        .all(is_other);
    is_unused.then_some("A border shows only with ClampToBorder.")
}

/// A value is written as its fields, and an asset as its path.
impl Serialize for PresetRef {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Inline(preset) => preset.serialize(to),
            Self::Asset(handle) => match handle.path() {
                Some(path) => to.serialize_str(&path_text(path)),
                None => Err(ser::Error::custom(
                    "a preset's handle has no path, so it cannot be written",
                )),
            },
        }
    }
}

/// Reads fields or a built-in name. A path is an error, since only the asset server makes handles.
impl<'de> Deserialize<'de> for PresetRef {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(PresetVisitor).map(Self::Inline)
    }
}

struct PresetVisitor;

impl<'de> Visitor<'de> for PresetVisitor {
    type Value = SamplerPreset;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a preset's fields or a built-in name")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<SamplerPreset, A::Error> {
        SamplerPreset::deserialize(MapAccessDeserializer::new(fields))
    }

    fn visit_unit<E>(self) -> Result<SamplerPreset, E> {
        Ok(SamplerPreset::EMPTY)
    }

    /// ron gives an empty struct with a name as a sequence.
    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<SamplerPreset, A::Error> {
        match items.next_element::<IgnoredAny>()? {
            None => Ok(SamplerPreset::EMPTY),
            Some(_) => Err(de::Error::invalid_type(Unexpected::Seq, &self)),
        }
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<SamplerPreset, E> {
        SamplerPreset::built_in(name).ok_or_else(|| {
            E::custom(format!("\"{name}\" is no built-in preset; a file that names a preset's path must be loaded through the asset server"))
        })
    }
}
