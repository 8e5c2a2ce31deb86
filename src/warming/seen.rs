//! The meshes that have been on screen, and those that the game has asked to have warmed. A change
//! waits for all of them, so that none is missing when the camera turns back to it.

use std::any::TypeId;

use bevy::{
    asset::UntypedAssetId,
    camera::visibility::{RenderLayers, VisibilityRange},
    ecs::{
        entity_disabling::Disabled,
        query::{Allow, QueryData},
        system::SystemParam,
    },
    light::NotShadowCaster,
    mesh::skinning::SkinnedMesh,
    pbr::{
        Lightmap, MeshPipelineKey as Key, MeshesToReextractNextFrame, PreparedMaterial,
        RenderMaterialInstances,
    },
    platform::collections::HashSet,
    prelude::*,
    render::{
        Extract, MainWorld,
        camera::DirtySpecializations,
        erased_render_asset::ErasedRenderAssets,
        mesh::RenderMesh,
        render_asset::RenderAssets,
        sync_world::{MainEntity, MainEntityHashMap},
    },
};

use super::{
    Extraction, Readiness,
    hold::Holds,
    needs::Signature,
    readiness::{Findings, Listed},
    watch::Watch,
};

/// Finds the material that an entity is drawn with, if it is of one type.
type Finder = fn(&World, Entity) -> Option<UntypedAssetId>;

/// Bevy lists the materials of visible meshes alone. These find the others'; the first answer holds.
#[derive(Resource, Default)]
pub(crate) struct MaterialFinders {
    finders: Vec<Finder>,
    types: HashSet<TypeId>,
}

impl MaterialFinders {
    /// Returns whether the type is new.
    pub(super) fn add<M: Material>(&mut self) -> bool {
        let is_new = self.types.insert(TypeId::of::<M>());
        let finder: Finder =
            |world, mesh| Some(world.get::<MeshMaterial3d<M>>(mesh)?.id().untyped());
        self.finders.extend(is_new.then_some(finder));
        is_new
    }

    pub(crate) fn add_first(&mut self, finder: Finder) {
        self.finders.insert(0, finder);
    }

    pub(super) fn find(&self, world: &World, mesh: Entity) -> Option<UntypedAssetId> {
        self.finders.iter().find_map(|finder| finder(world, mesh))
    }
}

/// Has Bevy look again at a mesh's material and pipelines, as it does after an edit. A mesh that is
/// out of view needs that too, since Bevy keeps its pipelines.
#[derive(SystemParam)]
pub(crate) struct Requeue<'w> {
    to_extract: Option<ResMut<'w, MeshesToReextractNextFrame>>,
    to_specialize: ResMut<'w, DirtySpecializations>,
    seen: Res<'w, Seen>,
}

impl Requeue<'_> {
    pub(crate) fn add(&mut self, mesh: MainEntity) {
        self.add_all([mesh]);
    }

    /// Adds each mesh whose material is one of these.
    pub(crate) fn add_users(&mut self, is_among: impl Fn(UntypedAssetId) -> bool) {
        let users = self
            .seen
            .meshes
            .iter()
            .filter(|(_, known)| is_among(known.subject.material));
        self.add_all(users.map(|(mesh, _)| *mesh).collect::<Vec<_>>());
    }

    fn add_all(&mut self, meshes: impl IntoIterator<Item = MainEntity>) {
        for mesh in meshes {
            self.to_specialize.changed_renderables.insert(mesh);
            if let Some(to_extract) = &mut self.to_extract {
                to_extract.insert(mesh);
            }
        }
    }
}

/// All that chooses an entity's pipelines, besides the views.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Subject {
    pub mesh: AssetId<Mesh>,
    pub material: UntypedAssetId,
    pub traits: Traits,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Traits {
    /// The bits that come from its components.
    pub key: Key,
    pub layers: u64,
    pub casts_shadows: bool,
}

/// Layers that are 64 apart share a bit, which at worst warms a pipeline too many.
pub(super) fn layer_bits(layers: Option<&RenderLayers>) -> u64 {
    let words = layers.unwrap_or_default().bits().iter();
    words.fold(0, |all, word| all | word)
}

#[derive(QueryData)]
struct Parts {
    mesh: &'static Mesh3d,
    in_scene: &'static InheritedVisibility,
    layers: Option<&'static RenderLayers>,
    lightmap: Option<&'static Lightmap>,
    range: Option<&'static VisibilityRange>,
    is_skinned: Has<SkinnedMesh>,
    casts_no_shadow: Has<NotShadowCaster>,
}

impl PartsItem<'_, '_> {
    fn subject(&self, material: UntypedAssetId) -> Subject {
        let mut key = Key::NONE;
        key.set(Key::LIGHTMAPPED, self.lightmap.is_some());
        key.set(
            Key::LIGHTMAP_BICUBIC_SAMPLING,
            self.lightmap.is_some_and(|map| map.bicubic_sampling),
        );
        key.set(
            Key::VISIBILITY_RANGE_DITHER,
            self.range.is_some_and(|range| !range.is_abrupt()),
        );
        key.set(Key::HAS_PREVIOUS_SKIN, self.is_skinned);
        Subject {
            mesh: self.mesh.id(),
            material,
            traits: Traits {
                key,
                layers: layer_bits(self.layers),
                casts_shadows: !self.casts_no_shadow,
            },
        }
    }
}

pub(super) struct SeenMesh {
    pub subject: Subject,
    /// False if it is hidden, or was only listed. It then has no picture to keep.
    is_in_scene: bool,
}

#[derive(Resource, Default)]
pub(super) struct Seen {
    pub meshes: MainEntityHashMap<SeenMesh>,
    /// Pairs of a mesh and a material that need not have an entity.
    pub listed: HashSet<Subject>,
    /// As the [`Switch`](super::switch::Switch) has it.
    pub key_of_companion: Option<fn(Key) -> Key>,
    /// The [kinds](Signature::kind) that Bevy has been given to draw.
    kinds: HashSet<u64>,
}

pub(super) fn plugin(render_app: &mut SubApp) {
    render_app.init_resource::<Seen>().add_systems(
        ExtractSchedule,
        (follow_meshes, take_listed)
            .chain()
            .in_set(Extraction::Meshes),
    );
}

fn follow_meshes(
    shown_or_hidden: Extract<Query<Entity, (With<Mesh3d>, Changed<ViewVisibility>)>>,
    parts: Extract<Query<Parts, Allow<Disabled>>>,
    main: Res<MainWorld>,
    mut dirty: ResMut<DirtySpecializations>,
    instances: Res<RenderMaterialInstances>,
    meshes: Res<RenderAssets<RenderMesh>>,
    materials: Res<ErasedRenderAssets<PreparedMaterial>>,
    watch: Res<Watch>,
    (mut seen, mut holds, mut news): (ResMut<Seen>, ResMut<Holds>, ResMut<Findings>),
) {
    let (seen, finders) = (&mut *seen, main.resource::<MaterialFinders>());
    for entity in &dirty.removed_renderables {
        if !instances.instances.contains_key(entity) {
            seen.meshes.remove(entity);
            holds.release_mesh(*entity);
        }
    }
    let mut released = Vec::new();
    let changed = dirty.changed_renderables.iter().map(|mesh| (*mesh, true));
    let others = shown_or_hidden.iter().map(|mesh| (mesh.into(), false));
    for (entity, is_changed) in changed.chain(others) {
        let Ok(parts) = parts.get(entity.id()) else {
            continue;
        };
        let drawn_with = instances
            .instances
            .get(&entity)
            .map(|instance| instance.asset_id);
        let material = drawn_with.or_else(|| {
            let known = seen.meshes.get(&entity)?.subject.material;
            Some(
                is_changed
                    .then(|| finders.find(&main, entity.id()))
                    .flatten()
                    .unwrap_or(known),
            )
        });
        let Some(subject) = material.map(|material| parts.subject(material)) else {
            continue;
        };
        // A pooled entity that is hidden, and comes back with another material, is a new thing.
        let is_in_scene = parts.in_scene.get();
        let now = SeenMesh {
            subject,
            is_in_scene,
        };
        let before = seen
            .meshes
            .insert(entity, now)
            .filter(|before| before.is_in_scene && is_in_scene);
        let before = before.map(|before| before.subject);
        if before == Some(subject) {
            continue;
        }
        let kind = |subject: &Subject| {
            let signature = Signature::of(&materials.get(subject.material)?.properties);
            Some(signature.kind(subject, meshes.get(subject.mesh)?))
        };
        let kind_now = kind(&subject);
        match kind_now {
            Some(kind) => news.has_new_kind |= drawn_with.is_some() && seen.kinds.insert(kind),
            None => news
                .unprepared
                .extend([subject.material, subject.mesh.untyped()]),
        }
        // Only the types that are followed are kept alive for a hold.
        let can_stay = |before: &Subject| {
            before.mesh == subject.mesh && finders.types.contains(&before.material.type_id())
        };
        match before.filter(can_stay) {
            Some(before) => {
                let keeps_pipelines = kind_now.is_some() && kind(&before) == kind_now;
                holds.note_new_material(
                    entity,
                    [before.material, subject.material],
                    keeps_pipelines,
                    &watch,
                );
            }
            None => released.extend(holds.release_mesh(entity).then_some(entity)),
        }
    }
    dirty.changed_renderables.extend(released);
}

fn take_listed(
    readiness: Extract<Res<Readiness>>,
    parts: Extract<Query<Parts, Allow<Disabled>>>,
    mut seen: ResMut<Seen>,
) {
    for listed in &readiness.to_extract {
        match *listed {
            Listed::Pair(material, mesh) => {
                let traits = Traits {
                    key: Key::NONE,
                    layers: layer_bits(None),
                    casts_shadows: true,
                };
                seen.listed.insert(Subject {
                    mesh,
                    material,
                    traits,
                });
            }
            Listed::Entity(material, entity) => {
                if let Ok(parts) = parts.get(entity) {
                    let known = seen.meshes.get(&MainEntity::from(entity));
                    if known.is_none_or(|known| !known.is_in_scene) {
                        let subject = parts.subject(material);
                        seen.meshes.insert(
                            entity.into(),
                            SeenMesh {
                                subject,
                                is_in_scene: false,
                            },
                        );
                    }
                }
            }
        }
    }
}
