//! Keeps back a material's edit, or a mesh's new material, until its pipelines are ready.
//!
//! Bevy prepares the new as it always does, and its tables have the new whenever it looks for
//! changes. Only while a frame is drawn do the old and the new change places.

use std::{any::TypeId, hash::Hash, sync::Arc};

use bevy::{
    asset::{RecursiveDependencyLoadState, UntypedAssetId},
    material::{MaterialProperties, key::ErasedMaterialKey},
    pbr::{PreparedMaterial, RenderMaterialInstances},
    platform::collections::{HashMap, HashSet},
    prelude::*,
    render::{
        Render, RenderStartup, RenderSystems,
        erased_render_asset::{ErasedRenderAssets, ExtractedAssets},
        material_bind_groups::{
            MaterialBindGroupAllocators, MaterialBindingId, RenderMaterialBindings,
        },
        mesh::RenderMesh,
        render_asset::RenderAssets,
        sync_world::{MainEntity, MainEntityHashMap},
    },
};

use super::{
    Extraction, Requeue,
    compiler::{self, Progress},
    needs::{Signature, Views, with_key},
    readiness::Findings,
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
    /// Whether something that is held in this frame will go through later.
    pub(super) is_waiting: bool,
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

    /// Returns whether it was held. Bevy must then forget its pipelines.
    pub(super) fn release_mesh(&mut self, mesh: MainEntity) -> bool {
        self.meshes.remove(&mesh).is_some()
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
            _ => _ = self.release_mesh(mesh),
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
    mut news: ResMut<Findings>,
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
        news.has_new_key = true;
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

fn requeue(mut holds: ResMut<Holds>, mut requeue: Requeue) {
    if holds.meshes.is_empty() {
        holds.old_materials.clear();
        holds.is_due &= !holds.edits.is_empty();
    }
    if holds.is_due && !holds.edits.is_empty() {
        requeue.add_users(|material| holds.holds_edit(material));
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

/// How far the pipelines of what is held have come. What is not prepared has no entry.
#[derive(Default)]
struct Survey {
    subjects: HashMap<Subject, Progress>,
    edits: HashMap<UntypedAssetId, Progress>,
}

impl Survey {
    fn of(holds: &Holds, world: &mut World) -> Self {
        let seen = &world.resource::<Seen>().meshes;
        let held_meshes = holds.meshes.keys().filter_map(|mesh| seen.get(mesh));
        let mut subjects: HashSet<_> = held_meshes.map(|known| known.subject).collect();
        if !holds.edits.is_empty() {
            let all = seen.values().map(|known| known.subject);
            subjects.extend(all.filter(|subject| holds.holds_edit(subject.material)));
        }
        let mut survey = Self::default();
        let prepared = holds
            .edits
            .keys()
            .filter(|id| world.resource::<Materials>().get(**id).is_some());
        survey
            .edits
            .extend(prepared.map(|id| (*id, Progress::Ready)));

        let (views, mut by_kind) = (Views::under(&default(), world), HashMap::new());
        let mut progress =
            |subject: &Subject, properties: Arc<MaterialProperties>, world: &mut World| {
                // A mesh that is loading has no picture to keep.
                let Some(mesh) = world
                    .resource::<RenderAssets<RenderMesh>>()
                    .get(subject.mesh)
                else {
                    return Progress::Ready;
                };
                let kind = Signature::of(&properties).kind(subject, mesh);
                if !by_kind.contains_key(&kind) {
                    let needs = views.needs(subject, mesh, &properties);
                    by_kind.insert(kind, compiler::progress(world, &needs));
                }
                by_kind[&kind]
            };
        for subject in subjects {
            let Some(material) = world.resource::<Materials>().get(subject.material) else {
                continue;
            };
            let mut new = progress(&subject, material.properties.clone(), world);
            survey.subjects.insert(subject, new);
            let edit = holds.edits.get(&subject.material);
            let old = edit.and_then(|held| held.other.as_ref()?.prepared.as_ref());
            if let Some(old) = old.filter(|_| new == Progress::Failed) {
                new = new.beside_old(progress(&subject, old.properties.clone(), world));
            }
            survey
                .edits
                .entry(subject.material)
                .and_modify(|all| *all = new.max(*all));
        }
        survey
    }
}

/// Lets through what is ready, and puts the old in place of the rest.
///
/// The changes of one frame go through together, if all their pipelines are there. Otherwise they
/// join those that wait, which all go through in one later frame. One that fails stays behind.
pub(super) fn decide(world: &mut World) {
    world.resource_scope(|world, mut holds: Mut<Holds>| {
        let holds = &mut *holds;
        let survey = Survey::of(holds, world);
        let (seen, server) = (
            &world.resource::<Seen>().meshes,
            world.resource::<AssetServer>(),
        );
        let of_edit = |id: &UntypedAssetId| survey.edits.get(id).copied();
        let of_mesh = |mesh: &MainEntity| {
            use RecursiveDependencyLoadState::{Loaded, Loading};
            let subject = seen.get(mesh)?.subject;
            let progress = survey.subjects.get(&subject).copied();
            // A material that is not on its way either is drawn as in Bevy, which is not at all.
            let is_coming = || {
                matches!(
                    server.recursive_dependency_load_state(subject.material),
                    Loading | Loaded
                )
            };
            progress
                .max(of_edit(&subject.material))
                .or_else(|| (!is_coming()).then_some(Progress::Ready))
        };
        let each = |holds: &Holds| -> Vec<_> {
            let edits = holds
                .edits
                .iter()
                .map(|(id, held)| (of_edit(id), held.is_new));
            edits
                .chain(
                    holds
                        .meshes
                        .iter()
                        .map(|(mesh, held)| (of_mesh(mesh), held.is_new)),
                )
                .collect()
        };
        let before = each(holds);
        let is_any_waiting = before.iter().any(|held| held.0 == Some(Progress::Waiting));
        let are_new_ready = !before.contains(&(Some(Progress::Waiting), true));
        let is_all_due = holds.is_due && !is_any_waiting;
        // A switch that is about to be made has warmed the old, and not the new.
        let is_frozen = world.resource::<Rehearsal>().is_ready();
        let goes = |progress, is_new: &mut bool| {
            let is_its_turn = (std::mem::take(is_new) && are_new_ready) || is_all_due;
            progress == Some(Progress::Ready) && is_its_turn && !is_frozen
        };
        let ended = holds
            .edits
            .extract_if(|id, held| goes(of_edit(id), &mut held.is_new) || held.is_removed);
        let ended: Vec<_> = ended.collect();
        holds.meshes.retain(|mesh, held| {
            let waits_for_edit = seen
                .get(mesh)
                .is_some_and(|known| holds.edits.contains_key(&known.subject.material));
            !goes(of_mesh(mesh), &mut held.is_new) || waits_for_edit
        });
        holds.old_materials = holds.meshes.values().map(|held| held.other).collect();
        holds.is_due = !is_any_waiting
            && each(holds)
                .iter()
                .any(|held| held.0 == Some(Progress::Ready));
        holds.is_waiting = is_any_waiting || holds.is_due;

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
