//! The render world's half of a [switch](super::switch): it warms every seen mesh for a target.

use bevy::{
    asset::UntypedAssetId,
    material::key::ErasedMaterialKey,
    pbr::PreparedMaterial,
    platform::collections::{HashMap, HashSet},
    prelude::*,
    render::{
        Extract, Render, RenderStartup, RenderSystems, erased_render_asset::ErasedRenderAssets,
        mesh::RenderMesh, render_asset::RenderAssets,
    },
};

use super::{
    Extraction,
    compiler::{self, Progress},
    hold::Holds,
    needs::{Signature, Views, with_key},
    readiness::{self, Mailbox},
    seen::{Seen, Subject},
    switch::{Copying, LookId, Switch, Target},
    watch::{self, Watch},
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Verdict {
    #[default]
    Waiting,
    /// The materials are ready, so it is time for the warming cameras.
    NeedsCameras,
    /// Final, since the main world may be acting on it.
    Ready,
    Failed,
}

#[derive(Resource, Default)]
pub(crate) struct Rehearsal {
    /// `None` while there is nothing to warm.
    number: Option<u64>,
    target: Target,
    is_switch: bool,
    has_had_cameras: bool,
    subjects: HashSet<Subject>,
    /// The held meshes with their old materials, which they keep if the new ones fail.
    held_subjects: HashSet<Subject>,
    /// Each material's key under the target's look.
    forecasts: HashMap<UntypedAssetId, ErasedMaterialKey>,
    /// The forecasts, for the one frame in which their switch is made.
    switched: HashMap<UntypedAssetId, ErasedMaterialKey>,
    materials: Progress,
    verdict: Verdict,
}

impl Rehearsal {
    pub(crate) fn target(&self) -> Option<&Target> {
        self.number.map(|_| &self.target)
    }

    pub(crate) fn look(&self) -> Option<LookId> {
        self.target.look
    }

    /// The materials whose keys under the look are not known.
    pub(crate) fn without_forecast(&self) -> impl Iterator<Item = UntypedAssetId> {
        let materials = self
            .subjects
            .iter()
            .chain(&self.held_subjects)
            .map(|subject| subject.material);
        materials.filter(|material| !self.forecasts.contains_key(material))
    }

    /// Notes the key that the newest value of a material has under the look.
    pub(crate) fn forecast(
        &mut self,
        material: UntypedAssetId,
        key: ErasedMaterialKey,
        holds: &mut Holds,
    ) {
        let key = holds.keep_forecast(material, key);
        self.forecasts.extend(key.map(|key| (material, key)));
    }

    pub(super) fn replace_forecast(
        &mut self,
        material: UntypedAssetId,
        key: Option<ErasedMaterialKey>,
    ) {
        self.forecasts.remove(&material);
        self.forecasts.extend(key.map(|key| (material, key)));
    }

    pub(super) fn key_since_switch(&self, material: UntypedAssetId) -> Option<&ErasedMaterialKey> {
        self.switched.get(&material)
    }

    /// Whether the main world is about to switch.
    pub(super) fn is_ready(&self) -> bool {
        self.is_switch && self.verdict == Verdict::Ready
    }
}

pub(super) fn plugin(render_app: &mut SubApp) {
    render_app
        .init_resource::<Rehearsal>()
        .add_systems(RenderStartup, |mut rehearsal: ResMut<Rehearsal>| {
            *rehearsal = default()
        })
        .add_systems(ExtractSchedule, extract.in_set(Extraction::Rehearsal))
        .add_systems(
            Render,
            judge
                .run_if(is_running)
                .after(watch::follow)
                .before(readiness::report)
                .before(RenderSystems::Cleanup),
        );
}

pub(super) fn is_running(rehearsal: Res<Rehearsal>) -> bool {
    rehearsal.number.is_some() && rehearsal.verdict != Verdict::Ready
}

fn extract(
    switch: Extract<Res<Switch>>,
    meshes: Extract<Option<Res<Assets<Mesh>>>>,
    holds: Res<Holds>,
    mut seen: ResMut<Seen>,
    mut rehearsal: ResMut<Rehearsal>,
) {
    seen.key_of_companion = switch.key_of_companion;
    let running = switch.running.as_ref();
    rehearsal.switched.clear();
    if rehearsal.number != running.map(|running| running.number) {
        let before = std::mem::take(&mut *rehearsal);
        if switch.is_switching() {
            rehearsal.switched = before.forecasts;
        }
    }
    let Some(running) = running else { return };
    if rehearsal.number.replace(running.number).is_none() {
        (rehearsal.target, rehearsal.is_switch) = (running.target.clone(), running.is_switch);
        seen.listed.retain(|subject| {
            meshes
                .as_ref()
                .is_some_and(|meshes| meshes.contains(subject.mesh))
        });
    }
    rehearsal.has_had_cameras = running.cameras == Copying::Done;
    let rehearsal = &mut *rehearsal;
    rehearsal.subjects.clear();
    rehearsal.subjects.extend(&seen.listed);
    rehearsal.held_subjects.clear();
    for (mesh, known) in &seen.meshes {
        rehearsal.subjects.insert(known.subject);
        let old = holds.old_material(*mesh);
        rehearsal.held_subjects.extend(old.map(|material| Subject {
            material,
            ..known.subject
        }));
    }
}

pub(super) fn warm_materials(world: &mut World) {
    world.resource_scope(|world, mut rehearsal: Mut<Rehearsal>| {
        // What is held is about to be replaced, so it is not worth warming.
        rehearsal.materials = match world.resource::<Holds>().is_waiting {
            false => rehearsal.warm(world),
            true => Progress::Waiting,
        };
    });
}

impl Rehearsal {
    fn warm(&self, world: &mut World) -> Progress {
        let [views, views_now] =
            [&self.target, &default()].map(|target| Views::under(target, world));
        let (mut kinds, mut all) = (HashSet::new(), Progress::Ready);
        let still_held = &world.resource::<Holds>().old_materials;
        let held = self
            .held_subjects
            .iter()
            .filter(|subject| still_held.contains(&subject.material));
        for subject in self.subjects.iter().chain(held.collect::<Vec<_>>()) {
            let mesh = world
                .resource::<RenderAssets<RenderMesh>>()
                .get(subject.mesh);
            let materials = world.get_resource::<ErasedRenderAssets<PreparedMaterial>>();
            let material = materials.and_then(|materials| materials.get(subject.material));
            let Some((mesh, PreparedMaterial { properties, .. })) = mesh.zip(material) else {
                continue;
            };
            let key = self.forecasts.get(&subject.material);
            let key = key.unwrap_or(&properties.material_key);
            if !kinds.insert(Signature::with_key(properties, key).kind(subject, mesh)) {
                continue;
            }
            let needs = views.needs(subject, mesh, &with_key(properties, key));
            let needs_now = views_now.needs(subject, mesh, properties);
            all = all.max(match compiler::progress(world, &needs) {
                Progress::Failed if !self.is_switch => Progress::Ready,
                Progress::Failed => {
                    Progress::Failed.beside_old(compiler::progress(world, &needs_now))
                }
                progress => progress,
            });
        }
        all
    }
}

fn judge(mut rehearsal: ResMut<Rehearsal>, watch: Res<Watch>, mailbox: Res<Mailbox>) {
    rehearsal.verdict = match rehearsal.materials {
        Progress::Failed => Verdict::Failed,
        Progress::Ready if !rehearsal.has_had_cameras => Verdict::NeedsCameras,
        Progress::Ready if watch.waiting() == 0 => Verdict::Ready,
        _ => Verdict::Waiting,
    };
    mailbox.lock().verdict = rehearsal.number.map(|number| (number, rehearsal.verdict));
}
