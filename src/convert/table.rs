//! Which mesh is drawn with which stand-in.

use bevy::{
    asset::UntypedAssetId,
    ecs::entity::{EntityHashMap, EntityHashSet},
    platform::collections::{HashMap, HashSet},
    prelude::*,
};

use super::{
    support::{Lack, SceneNeeds},
    twin::{Variation, twin_of},
};
use crate::{
    blinn_phong::BlinnPhongMaterial,
    problems::{Owner, Problem, Problems, asset_name},
    texture::slots::EditedMaterials,
};

/// The meshes that are drawn with one material.
struct StandIn {
    /// Keeps the material alive.
    _handle: UntypedHandle,
    meshes: EntityHashSet,
    twin: Option<Twin>,
}

#[derive(Clone, Copy)]
struct Twin {
    original: AssetId<StandardMaterial>,
    variation: Variation,
    lack: Option<Lack>,
}

#[derive(Clone, Copy, PartialEq)]
struct Choice {
    original: AssetId<StandardMaterial>,
    stand_in: UntypedAssetId,
}

#[derive(Resource, Default)]
pub(super) struct StandIns {
    choices: EntityHashMap<Choice>,
    by_id: HashMap<UntypedAssetId, StandIn>,
    twins: HashMap<AssetId<StandardMaterial>, Vec<(Variation, AssetId<BlinnPhongMaterial>)>>,
    scene: SceneNeeds,
    /// The originals whose notices may have changed.
    to_report: HashSet<AssetId<StandardMaterial>>,
    /// The meshes that are drawn differently from this frame on. A mesh may be listed twice.
    pub changed: Vec<Entity>,
}

impl StandIns {
    pub(super) fn is_empty(&self) -> bool {
        self.choices.is_empty()
    }

    pub(super) fn has_twins(&self) -> bool {
        !self.twins.is_empty()
    }

    /// A mesh's stand-in, if the game named it.
    pub(super) fn named(&self, mesh: Entity) -> Option<UntypedAssetId> {
        let id = self.choices.get(&mesh)?.stand_in;
        self.by_id[&id].twin.is_none().then_some(id)
    }

    /// The material to draw a mesh with, as long as its own is still `original`.
    pub(super) fn drawn(
        &self,
        mesh: Entity,
        original: AssetId<StandardMaterial>,
        server: &AssetServer,
    ) -> Option<UntypedAssetId> {
        let choice = self
            .choices
            .get(&mesh)
            .filter(|choice| choice.original == original)?;
        let is_shown = match self.by_id[&choice.stand_in].twin {
            Some(twin) => !self.scene.refuses(twin.lack, twin.variation.is_optional),
            None => !server.load_state(choice.stand_in).is_loading(),
        };
        is_shown.then_some(choice.stand_in)
    }

    /// Has a mesh drawn with a material that the game named.
    pub(super) fn use_named(
        &mut self,
        mesh: Entity,
        original: AssetId<StandardMaterial>,
        material: &UntypedHandle,
    ) {
        self.by_id.entry(material.id()).or_insert_with(|| StandIn {
            _handle: material.clone(),
            meshes: default(),
            twin: None,
        });
        self.choose(mesh, original, material.id());
    }

    pub(super) fn use_twin(
        &mut self,
        mesh: Entity,
        (original, standard): (AssetId<StandardMaterial>, &StandardMaterial),
        variation: Variation,
        materials: &mut Assets<BlinnPhongMaterial>,
    ) {
        let twins = self.twins.entry(original).or_default();
        let known = twins
            .iter()
            .find(|twin| twin.0 == variation)
            .map(|twin| twin.1);
        let id = known.unwrap_or_else(|| {
            let handle = materials.add(twin_of(standard, variation));
            let (id, lack) = (handle.id(), Lack::of(standard));
            let stand_in = StandIn {
                _handle: handle.untyped(),
                meshes: default(),
                twin: Some(Twin {
                    original,
                    variation,
                    lack,
                }),
            };
            twins.push((variation, id));
            self.by_id.insert(id.untyped(), stand_in);
            self.to_report.insert(original);
            id
        });
        self.choose(mesh, original, id.untyped());
    }

    fn choose(
        &mut self,
        mesh: Entity,
        original: AssetId<StandardMaterial>,
        stand_in: UntypedAssetId,
    ) {
        let choice = Choice { original, stand_in };
        let before = self.choices.insert(mesh, choice);
        if before.map(|before| before.stand_in) != Some(stand_in) {
            self.changed.push(mesh);
            if let Some(joined) = self.by_id.get_mut(&stand_in) {
                joined.meshes.insert(mesh);
            }
            before
                .into_iter()
                .for_each(|before| self.leave(mesh, before.stand_in));
        }
    }

    /// Has a mesh drawn with its own material.
    pub(super) fn release(&mut self, mesh: Entity) {
        if let Some(before) = self.choices.remove(&mesh) {
            self.changed.push(mesh);
            self.leave(mesh, before.stand_in);
        }
    }

    fn leave(&mut self, mesh: Entity, id: UntypedAssetId) {
        let is_unused = self
            .by_id
            .get_mut(&id)
            .is_some_and(|left| left.meshes.remove(&mesh) && left.meshes.is_empty());
        let dropped = is_unused.then(|| self.by_id.remove(&id)).flatten();
        if let Some(Twin { original, .. }) = dropped.and_then(|dropped| dropped.twin) {
            self.to_report.insert(original);
            let twins = self.twins.entry(original).or_default();
            twins.retain(|twin| twin.1 != id.typed_unchecked());
            if twins.is_empty() {
                self.twins.remove(&original);
            }
        }
    }

    pub(super) fn set_scene(&mut self, scene: SceneNeeds) {
        if std::mem::replace(&mut self.scene, scene) != scene {
            self.changed.extend(self.choices.keys());
            self.to_report.extend(self.twins.keys());
        }
    }

    fn twins_of(&self, original: AssetId<StandardMaterial>) -> impl Iterator<Item = Twin> {
        let ids = self.twins.get(&original).into_iter().flatten();
        ids.filter_map(|(_, id)| self.by_id[&id.untyped()].twin)
    }
}

/// Passes each edit of an original on to its twins. Bevy has sent this frame's events by now, so
/// theirs are sent by hand.
pub(super) fn follow_originals(
    mut events: MessageReader<AssetEvent<StandardMaterial>>,
    standards: Res<Assets<StandardMaterial>>,
    mut materials: ResMut<Assets<BlinnPhongMaterial>>,
    mut edits: MessageWriter<AssetEvent<BlinnPhongMaterial>>,
    mut table: ResMut<StandIns>,
    server: Res<AssetServer>,
    mut problems: ResMut<Problems>,
) {
    let table = &mut *table;
    for event in events.read() {
        let (AssetEvent::Added { id: original }
        | AssetEvent::Modified { id: original }
        | AssetEvent::Removed { id: original }) = *event
        else {
            continue;
        };
        for (variation, id) in table.twins.get(&original).into_iter().flatten() {
            let Some(StandIn {
                twin: Some(twin),
                meshes,
                ..
            }) = table.by_id.get_mut(&id.untyped())
            else {
                continue;
            };
            let standard = standards.get(original);
            let lack = standard.map_or(Some(Lack::Original), Lack::of);
            if std::mem::replace(&mut twin.lack, lack) != lack {
                table.changed.extend(meshes.iter());
                table.to_report.insert(original);
            }
            if let Some(fresh) = standard.map(|standard| twin_of(standard, *variation))
                && let Some(material) = materials
                    .get_mut_untracked(*id)
                    .filter(|material| **material != fresh)
            {
                *material = fresh;
                edits.write(AssetEvent::Modified { id: *id });
            }
        }
    }
    for original in std::mem::take(&mut table.to_report) {
        let notices = table
            .twins_of(original)
            .filter_map(|twin| table.scene.notice(twin.lack, twin.variation.is_optional));
        let notices = notices.map(|notice| Problem::notice(asset_name(&server, original), notice));
        problems.set(Owner::Conversion(original.untyped()), notices.collect());
    }
}

/// Bevy tells a mesh when its own material is edited, but knows nothing of its stand-in.
pub(super) fn follow_stand_ins(edited: EditedMaterials, mut table: ResMut<StandIns>) {
    let StandIns { by_id, changed, .. } = &mut *table;
    for stand_in in edited.iter().filter_map(|id| by_id.get(id)) {
        changed.extend(stand_in.meshes.iter());
    }
}
