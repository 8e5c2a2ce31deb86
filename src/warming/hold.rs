//! Keeps back a material's edit, or a mesh's new material, until its pipelines are ready.
//!
//! Bevy prepares the new as it always does, and its tables have the new whenever it looks for
//! changes. Only while a frame is drawn do the old and the new change places.

use std::{any::TypeId, hash::Hash};

use bevy::{
    asset::{RecursiveDependencyLoadState, UntypedAssetId},
    material::key::ErasedMaterialKey,
    pbr::{
        MaterialBindGroupAllocators, MaterialBindingId, PreparedMaterial, RenderMaterialBindings,
        RenderMaterialInstances,
    },
    platform::collections::{HashMap, HashSet},
    prelude::*,
    render::{
        Render, RenderStartup, RenderSystems,
        erased_render_asset::{ErasedRenderAssets, ExtractedAssets},
        mesh::RenderMesh,
        render_asset::RenderAssets,
        sync_world::{MainEntity, MainEntityHashMap},
    },
};

use super::{
    Extraction, Requeue,
    compiler::{self, Progress},
    needs::{Signature, Views, with_key},
    readiness::News,
    rehearsal::Rehearsal,
    seen::{Seen, Subject},
    watch::Watch,
};

type Materials = ErasedRenderAssets<PreparedMaterial>;

/// One version of a material, as Bevy's two tables have it.
#[derive(Default)]
struct Version {
    prepared: Option<PreparedMaterial>,
    binding: Option<MaterialBindingId>,
}

impl Version {
    /// Changes places with the version in the tables.
    fn exchange(&mut self, id: UntypedAssetId, world: &mut World) {
        let mut materials = world.resource_mut::<Materials>();
        self.prepared = match self.prepared.take() {
            Some(prepared) => materials.insert(id, prepared),
            None => materials.remove(id),
        };
        let mut bindings = world.resource_mut::<RenderMaterialBindings>();
        self.binding = match self.binding {
            Some(binding) => bindings.insert(id, binding),
            None => bindings.remove(&id),
        };
    }

    fn free(self, id: UntypedAssetId, world: &mut World) {
        let mut allocators = world.resource_mut::<MaterialBindGroupAllocators>();
        if let Some((allocator, binding)) = allocators.get_mut(&id.type_id()).zip(self.binding) {
            allocator.free(binding);
        }
    }
}

struct HeldEdit {
    /// The version that is not in the tables. `None` until the old one has been taken out.
    other: Option<Version>,
    /// That of the newest edit.
    signature: Signature,
    /// The newest edit's key under the settings that are rehearsed.
    forecast: Option<ErasedMaterialKey>,
    is_new: bool,
    is_removed: bool,
}

struct HeldMesh {
    /// The material that is not in Bevy's table.
    other: UntypedAssetId,
    is_new: bool,
}

#[derive(Resource, Default)]
pub(crate) struct Holds {
    edits: HashMap<UntypedAssetId, HeldEdit>,
    meshes: MainEntityHashMap<HeldMesh>,
    /// The types that are held even where Bevy compiles inside the frame, and so loses no mesh.
    pub always_held: HashSet<TypeId>,
    /// The materials that held meshes are drawn with.
    pub(super) old_materials: HashSet<UntypedAssetId>,
    /// Whether one of those binds again in this frame, which its meshes must hear of.
    has_moved_binding: bool,
    /// Whether all was ready in the last frame. Bevy is then told of each mesh, so it can change.
    is_due: bool,
    /// How many materials wait for their pipelines.
    pub(super) waiting: usize,
}

impl Holds {
    /// Whether an older version of this material is drawn.
    pub(crate) fn holds_edit(&self, material: UntypedAssetId) -> bool {
        self.edits.contains_key(&material)
    }

    /// The material that a mesh is drawn with in place of its new one.
    pub(super) fn old_material(&self, mesh: MainEntity) -> Option<UntypedAssetId> {
        let held = self.meshes.get(&mesh)?;
        Some(held.other)
    }

    /// Takes the forecast of a material whose edit is held, or else gives it back.
    pub(super) fn keep_forecast(
        &mut self,
        material: UntypedAssetId,
        key: ErasedMaterialKey,
    ) -> Option<ErasedMaterialKey> {
        let Some(held) = self.edits.get_mut(&material) else {
            return Some(key);
        };
        held.forecast = Some(key);
        None
    }

    fn applies_to(&self, material: UntypedAssetId, watch: &Watch) -> bool {
        watch.is_asynchronous || self.always_held.contains(&material.type_id())
    }

    pub(super) fn release_mesh(&mut self, mesh: MainEntity) {
        self.meshes.remove(&mesh);
    }

    pub(super) fn note_new_material(
        &mut self,
        mesh: MainEntity,
        [before, now]: [UntypedAssetId; 2],
        keeps_pipelines: bool,
        watch: &Watch,
    ) {
        let is_needed = before != now
            && !keeps_pipelines
            && (self.applies_to(before, watch) || self.applies_to(now, watch));
        match self.old_material(mesh).or(is_needed.then_some(before)) {
            Some(other) if other != now => {
                self.meshes.insert(
                    mesh,
                    HeldMesh {
                        other,
                        is_new: true,
                    },
                );
                self.old_materials.insert(other);
            }
            _ => self.release_mesh(mesh),
        }
    }

    fn exchange(&mut self, world: &mut World) {
        for (id, held) in &mut self.edits {
            held.other.get_or_insert_default().exchange(*id, world);
        }
        let instances = &mut world.resource_mut::<RenderMaterialInstances>().instances;
        for (mesh, held) in &mut self.meshes {
            if let Some(instance) = instances.get_mut(mesh) {
                std::mem::swap(&mut instance.asset_id, &mut held.other);
            }
        }
    }
}

pub(super) fn plugin(render_app: &mut SubApp) {
    let forget_device = |mut holds: ResMut<Holds>| {
        *holds = Holds {
            always_held: std::mem::take(&mut holds.always_held),
            ..default()
        }
    };
    render_app
        .add_systems(RenderStartup, forget_device)
        .add_systems(ExtractSchedule, requeue.in_set(Extraction::Finish))
        .add_systems(
            Render,
            (
                take_out_old_versions
                    .after(RenderSystems::ExtractCommands)
                    .before(RenderSystems::PrepareAssets),
                put_back_new.after(RenderSystems::Cleanup),
            )
                .distributive_run_if(is_holding),
        );
}

pub(super) fn is_holding(holds: Res<Holds>) -> bool {
    !holds.edits.is_empty() || !holds.meshes.is_empty()
}

pub(super) fn follow_edits<M: Material<Data: Eq + Hash + Clone>>(render_app: &mut SubApp) {
    render_app.add_systems(ExtractSchedule, note_edits::<M>.in_set(Extraction::Edits));
}

fn note_edits<M: Material<Data: Eq + Hash + Clone>>(
    mut extracted: If<ResMut<ExtractedAssets<MeshMaterial3d<M>>>>,
    materials: If<Res<Materials>>,
    watch: Res<Watch>,
    mut holds: ResMut<Holds>,
    mut news: ResMut<News>,
    // The game has dropped these, but a held mesh is still drawn with them.
    mut kept: Local<HashSet<AssetId<M>>>,
) {
    let extracted = &mut **extracted;
    kept.retain(|id| !extracted.added.contains(id));
    kept.extend(extracted.removed.drain());
    let unused = kept.extract_if(|id| !holds.old_materials.contains(&id.untyped()));
    extracted.removed.extend(unused);
    for id in &extracted.removed {
        if let Some(held) = holds.edits.get_mut(&id.untyped()) {
            held.is_removed = true;
        }
    }

    for (id, material) in &extracted.extracted {
        let id = id.untyped();
        holds.has_moved_binding |= holds.old_materials.contains(&id);
        let held = holds.edits.get(&id);
        let old = held.and_then(|held| held.other.as_ref()?.prepared.as_ref());
        let Some(old) = old.or(materials.get(id)) else {
            continue;
        };
        let signature = Signature::of_edit(material, &old.properties);
        if signature == held.map_or_else(|| Signature::of(&old.properties), |held| held.signature) {
            continue;
        }
        news.has_any = true;
        if holds.applies_to(id, &watch) {
            let other = holds.edits.remove(&id).and_then(|held| held.other);
            let held = HeldEdit {
                other,
                signature,
                forecast: None,
                is_new: true,
                is_removed: false,
            };
            holds.edits.insert(id, held);
        }
    }
}

fn requeue(mut holds: ResMut<Holds>, seen: Res<Seen>, mut requeue: Requeue) {
    if holds.meshes.is_empty() {
        holds.old_materials.clear();
        holds.is_due &= !holds.edits.is_empty();
    }
    if holds.is_due && !holds.edits.is_empty() {
        for (mesh, known) in &seen.meshes {
            if holds.holds_edit(known.subject.material) {
                requeue.add(*mesh);
            }
        }
    }
    if std::mem::take(&mut holds.has_moved_binding) || holds.is_due {
        holds.meshes.keys().for_each(|mesh| requeue.add(*mesh));
    }
}

/// Bevy would free the old version's binding when it prepares the new one.
fn take_out_old_versions(world: &mut World) {
    world.resource_scope(|world, mut holds: Mut<Holds>| {
        for (id, held) in holds
            .edits
            .iter_mut()
            .filter(|(_, held)| held.other.is_none())
        {
            held.other.get_or_insert_default().exchange(*id, world);
        }
    });
}

fn put_back_new(world: &mut World) {
    world.resource_scope(|world, mut holds: Mut<Holds>| holds.exchange(world));
}

/// How far the pipelines of each new material have come; `None` where it is not prepared.
fn progress_by_material(
    holds: &Holds,
    world: &mut World,
) -> HashMap<UntypedAssetId, Option<Progress>> {
    let mut subjects: HashSet<Subject> = HashSet::new();
    let seen = &world.resource::<Seen>().meshes;
    let held_meshes = holds.meshes.keys().filter_map(|mesh| seen.get(mesh));
    subjects.extend(held_meshes.map(|known| known.subject));
    if !holds.edits.is_empty() {
        let all = seen.values().map(|known| known.subject);
        subjects.extend(all.filter(|subject| holds.holds_edit(subject.material)));
    }

    let materials = world.resource::<Materials>();
    let ids = (holds.edits.keys().copied()).chain(subjects.iter().map(|subject| subject.material));
    let mut by_material: HashMap<_, _> = ids
        .map(|id| (id, materials.get(id).map(|_| Progress::Ready)))
        .collect();
    let views = Views::under(&default(), world);
    let mut by_kind = HashMap::new();
    for subject in subjects {
        let mesh = world
            .resource::<RenderAssets<RenderMesh>>()
            .get(subject.mesh);
        let material = world.resource::<Materials>().get(subject.material);
        let Some((mesh, PreparedMaterial { properties, .. })) = mesh.zip(material) else {
            continue;
        };
        let kind = Signature::of(properties).kind(&subject, mesh);
        if !by_kind.contains_key(&kind) {
            let needs = views.needs(&subject, mesh, properties);
            by_kind.insert(kind, compiler::progress(world, &needs));
        }
        let progress = by_material.entry(subject.material).or_default();
        *progress = Some(by_kind[&kind]).max(*progress);
    }
    by_material
}

/// Lets through what is ready, and puts the old in place of the rest.
///
/// The changes of one frame go through together, if all their pipelines are there. Otherwise they
/// join those that wait, which all go through in one later frame. One that fails stays behind.
pub(super) fn decide(world: &mut World) {
    world.resource_scope(|world, mut holds: Mut<Holds>| {
        let holds = &mut *holds;
        let progress = progress_by_material(holds, world);
        let is = |wanted, id: &UntypedAssetId| progress.get(id) == Some(&Some(wanted));
        let seen = &world.resource::<Seen>().meshes;
        let material_of = |mesh| seen.get(mesh).map(|known| known.subject.material);
        let new_edits = holds.edits.iter().filter(|(_, held)| held.is_new);
        let new_meshes = holds.meshes.iter().filter(|(_, held)| held.is_new);
        let mut new = (new_edits.map(|(id, _)| *id))
            .chain(new_meshes.filter_map(|(mesh, _)| material_of(mesh)));
        let are_new_ready = !new.any(|id| is(Progress::Waiting, &id));
        holds.waiting = progress
            .keys()
            .filter(|id| is(Progress::Waiting, id))
            .count();

        // A switch that is about to be made has warmed the old, and not the new.
        let is_frozen = world.resource::<Rehearsal>().is_ready();
        let is_all_due = holds.is_due && holds.waiting == 0;
        let goes = |id: &UntypedAssetId, is_new: bool| {
            is(Progress::Ready, id) && !is_frozen && (is_all_due || (is_new && are_new_ready))
        };
        let ended = holds
            .edits
            .extract_if(|id, held| held.is_removed || goes(id, std::mem::take(&mut held.is_new)));
        let ended: Vec<_> = ended.collect();

        let (materials, server) = (
            world.resource::<Materials>(),
            world.resource::<AssetServer>(),
        );
        let is_coming = |id: UntypedAssetId| {
            use RecursiveDependencyLoadState::*;
            materials.get(id).is_some()
                || matches!(server.recursive_dependency_load_state(id), Loading | Loaded)
        };
        holds.meshes.retain(|mesh, held| {
            let is_new = std::mem::take(&mut held.is_new);
            let has_old =
                materials.get(held.other).is_some() || holds.edits.contains_key(&held.other);
            seen.get(mesh)
                .map(|known| known.subject.material)
                .is_some_and(|id| {
                    let has_gone = goes(&id, is_new) && !holds.edits.contains_key(&id);
                    has_old && is_coming(id) && !has_gone
                })
        });
        holds.old_materials = holds.meshes.values().map(|held| held.other).collect();
        let mut left = (holds.edits.keys().copied()).chain(
            holds
                .meshes
                .keys()
                .filter_map(|mesh| Some(seen.get(mesh)?.subject.material)),
        );
        holds.is_due = holds.waiting == 0 && left.any(|id| is(Progress::Ready, &id));
        holds.waiting += usize::from(holds.is_due);

        for (id, held) in ended {
            held.other.unwrap_or_default().free(id, world);
            world
                .resource_mut::<Rehearsal>()
                .replace_forecast(id, held.forecast);
        }
        follow_switch(holds, world.resource());
        holds.exchange(world);
    });
}

/// An edit may arrive just as a switch is made. The old version then takes the key that was warmed.
fn follow_switch(holds: &mut Holds, rehearsal: &Rehearsal) {
    for (id, held) in &mut holds.edits {
        let old = held.other.as_mut().and_then(|old| old.prepared.as_mut());
        if let Some((old, key)) = old.zip(rehearsal.key_since_switch(*id)) {
            old.properties = with_key(&old.properties, key);
        }
    }
}
