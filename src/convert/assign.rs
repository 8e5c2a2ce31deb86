//! Chooses the stand-in of each mesh that something has changed for.

use bevy::{
    ecs::{
        entity::{EntityHashMap, EntityHashSet},
        entity_disabling::Disabled,
        query::Allow,
        system::SystemParam,
    },
    prelude::*,
};

use super::{
    ConvertAllToBlinnPhong, ConvertToBlinnPhong, KeepStandardMaterial,
    rules::ModelFiles,
    table::StandIns,
    twin::{LostInLoading, Variation},
};
use crate::{blinn_phong::BlinnPhongMaterial, material::DrawnInstead, warming::Readiness};

#[cfg(feature = "gltf")]
type MaterialName = bevy::gltf::GltfMaterialName;
#[cfg(not(feature = "gltf"))]
type MaterialName = Name;

pub(super) type Original = MeshMaterial3d<StandardMaterial>;
/// A pooled entity is ready for the frame in which it is enabled.
type Any<'w, 's, D, F = ()> = Query<'w, 's, D, (F, Allow<Disabled>)>;

#[derive(SystemParam)]
pub(super) struct Changes<'w, 's> {
    changed: Any<
        'w,
        's,
        Entity,
        Or<(
            Changed<ConvertToBlinnPhong>,
            Added<KeepStandardMaterial>,
            Changed<ChildOf>,
            Changed<Original>,
            Added<Mesh3d>,
        )>,
    >,
    unconverted: RemovedComponents<'w, 's, ConvertToBlinnPhong>,
    unkept: RemovedComponents<'w, 's, KeepStandardMaterial>,
    orphaned: RemovedComponents<'w, 's, ChildOf>,
    gone: RemovedComponents<'w, 's, Original>,
    converted_all: Local<'s, bool>,
    /// Meshes whose own material has not loaded yet.
    waiting: Local<'s, Vec<Entity>>,
    /// The material that each mesh had when a stand-in was first found for it by name. The name
    /// outlives that material, and one that the game gives the mesh later must show.
    named_for: Local<'s, EntityHashMap<AssetId<StandardMaterial>>>,
}

#[derive(SystemParam)]
pub(super) struct Tree<'w, 's> {
    nodes: Any<
        'w,
        's,
        (
            Option<&'static ChildOf>,
            Option<&'static ConvertToBlinnPhong>,
            Has<KeepStandardMaterial>,
        ),
    >,
    children: Any<'w, 's, &'static Children>,
    roots: Any<'w, 's, (), With<ConvertToBlinnPhong>>,
}

impl Tree<'_, '_> {
    /// The nearest conversion at or above an entity; the outer `None` where it is kept out of all.
    fn conversion(&self, entity: Entity) -> Option<Option<&ConvertToBlinnPhong>> {
        let (mut nearest, mut next) = (None, Some(entity));
        while let Some((parent, conversion, is_kept)) =
            next.and_then(|entity| self.nodes.get(entity).ok())
        {
            if is_kept {
                return None;
            }
            (nearest, next) = (nearest.or(conversion), parent.map(ChildOf::parent));
        }
        Some(nearest)
    }
}

pub(super) fn assign(
    mut changes: Changes,
    tree: Tree,
    // A meshlet has no `Mesh3d`, and only `StandardMaterial` can draw it.
    meshes: Any<
        (
            Entity,
            &Original,
            Option<&LostInLoading>,
            Option<&MaterialName>,
            Option<&Name>,
        ),
        With<Mesh3d>,
    >,
    all: Option<Res<ConvertAllToBlinnPhong>>,
    mut files: ResMut<ModelFiles>,
    standards: Res<Assets<StandardMaterial>>,
    mut materials: ResMut<Assets<BlinnPhongMaterial>>,
    mut table: ResMut<StandIns>,
    mut drawn_instead: ResMut<DrawnInstead>,
    (server, mut readiness): (Res<AssetServer>, ResMut<Readiness>),
) {
    table.changed.clear();
    let was_all = std::mem::replace(&mut *changes.converted_all, all.is_some());
    if table.is_empty() && tree.roots.is_empty() && all.is_none() && files.is_empty() {
        changes.named_for.clear();
        return changes.waiting.clear();
    }
    let Changes {
        changed,
        unconverted,
        unkept,
        orphaned,
        gone,
        waiting,
        named_for,
        ..
    } = &mut changes;
    let mut stack = std::mem::take(&mut **waiting);
    stack.extend(
        changed
            .iter()
            .chain(unconverted.read())
            .chain(unkept.read()),
    );
    stack.extend(orphaned.read().chain(gone.read()));
    if all.as_ref().map_or(was_all, |all| all.is_changed()) || std::mem::take(&mut files.is_new) {
        stack.extend(meshes.iter().map(|mesh| mesh.0));
    }

    let mut seen = EntityHashSet::with_capacity(stack.len());
    while let Some(entity) = stack.pop() {
        if !seen.insert(entity) {
            continue;
        }
        stack.extend(tree.children.get(entity).into_iter().flatten());
        let Ok((_, original, lost, material_name, name)) = meshes.get(entity) else {
            named_for.remove(&entity);
            table.release(entity);
            continue;
        };
        let name = material_name.map(|name| &**name).or(name.map(Name::as_str));
        let file = name.and_then(|name| files.find(original.0.path()?, name));
        let Some(own) = tree.conversion(entity) else {
            table.release(entity);
            continue;
        };
        let conversion = own.or(all.as_ref().map(|all| &all.0));
        let named = conversion
            .zip(name)
            .and_then(|(conversion, name)| conversion.overrides.get(name));
        let named = named.map(|named| named.clone().untyped()).or(file);
        let named =
            named.filter(|_| *named_for.entry(entity).or_insert(original.id()) == original.id());
        match (named, conversion, standards.get(original)) {
            (Some(named), ..) => {
                readiness.wait_if_loading(&named, &server);
                table.use_named(entity, original.id(), &named);
            }
            (None, Some(conversion), Some(standard)) => {
                let variation = Variation {
                    shading: conversion.shading,
                    lost: lost.copied().unwrap_or_default(),
                    is_optional: own.is_none(),
                };
                table.use_twin(entity, (original.id(), standard), variation, &mut materials);
            }
            (None, conversion, _) => {
                table.release(entity);
                waiting.extend(conversion.map(|_| entity));
            }
        }
    }
    for mesh in &table.changed {
        match table.named(*mesh) {
            Some(material) => drawn_instead.0.insert(*mesh, material),
            None => drawn_instead.0.remove(mesh),
        };
    }
}
