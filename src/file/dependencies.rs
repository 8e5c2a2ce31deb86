//! Tells the asset server which images and presets a value names, wherever they stand in it.

use bevy::{asset::UntypedAssetId, prelude::*, reflect::ReflectRef};

use super::attributes::Embeds;

pub(crate) fn visit_handles(value: &dyn PartialReflect, visit: &mut dyn FnMut(UntypedAssetId)) {
    if let Some(image) = value.try_downcast_ref::<Handle<Image>>() {
        return visit(image.into());
    }
    match value.reflect_ref() {
        ReflectRef::Struct(record) => record
            .iter_fields()
            .for_each(|(_, field)| visit_handles(field, visit)),
        ReflectRef::List(list) => list.iter().for_each(|item| visit_handles(item, visit)),
        ReflectRef::Enum(choice) => {
            let Some(inner) = choice.field_at(0) else {
                return;
            };
            let info = choice.get_represented_enum_info();
            let embeds = info.and_then(|info| info.get_attribute::<Embeds>());
            match embeds.and_then(|embeds| (embeds.handle)(inner)) {
                Some((id, _)) => visit(id),
                None => visit_handles(inner, visit),
            }
        }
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
