//! Tells the asset server which images and presets a value names, wherever they stand in it.

use bevy::{asset::UntypedAssetId, prelude::*, reflect::ReflectRef};

use crate::sampler::SamplerPreset;

pub(crate) fn visit_handles(value: &dyn PartialReflect, visit: &mut dyn FnMut(UntypedAssetId)) {
    let image = value.try_downcast_ref::<Handle<Image>>();
    let preset = value.try_downcast_ref::<Handle<SamplerPreset>>();
    if let Some(id) = image.map(UntypedAssetId::from).or(preset.map(Into::into)) {
        return visit(id);
    }
    let mut inner = |value: &dyn PartialReflect| visit_handles(value, visit);
    match value.reflect_ref() {
        ReflectRef::Struct(record) => (0..record.field_len())
            .filter_map(|index| record.field_at(index))
            .for_each(inner),
        ReflectRef::List(list) => list.iter().for_each(inner),
        ReflectRef::Enum(choice) => choice.iter_fields().for_each(|field| inner(field.value())),
        _ => {}
    }
}

/// In place of `#[derive(Asset)]`, which cannot look for handles inside an `Option` of a struct.
macro_rules! asset_with_dependencies {
    ($type:ty) => {
        impl bevy::asset::Asset for $type {}

        impl bevy::asset::VisitAssetDependencies for $type {
            fn visit_dependencies(&self, visit: &mut impl FnMut(bevy::asset::UntypedAssetId)) {
                $crate::file::dependencies::visit_handles(self, visit);
            }
        }
    };
}
pub(crate) use asset_with_dependencies;
