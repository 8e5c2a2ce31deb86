//! Sorts a view's blended meshes round its sheets.
//!
//! Bevy sorts by the distance to each mesh's centre, which says nothing about a lake. Here each
//! level is drawn whole: after the meshes whose centres lie behind it, and before the others.

use std::{cmp::Reverse, ops::Range};

use bevy::{
    core_pipeline::core_3d::{Transparent3d, TransparentSortingInfo3d},
    ecs::{entity::EntityHashMap, system::SystemParam},
    math::FloatOrd,
    pbr::{MeshInputUniform, MeshUniform, RenderMeshInstances, get_mesh_instance_world_from_local},
    platform::collections::HashMap,
    prelude::*,
    render::{
        Render, RenderSystems,
        batching::gpu_preprocessing::BatchedInstanceBuffers,
        mesh::RenderMesh,
        render_asset::RenderAssets,
        render_phase::{
            PhaseItemExtraIndex, SortedRenderPhase, ViewSortedRenderPhases, sort_phase_system,
        },
        render_resource::PipelineCache,
        sync_world::MainEntity,
        view::ExtractedView,
    },
    shape::{Aabb3d, BoundingVolume},
};

use super::{Eye, Plane, SheetMesh, Sheets, backdrop, is_used, mirror_view::MirrorView};
use crate::view::frame;

/// Each blended mesh is tested against so many levels at most. Any smaller ones are drawn first.
const MOST_LEVELS: usize = 64;

/// The sheets of one level in a view's sorted phase.
pub(super) struct Step {
    pub items: Range<usize>,
    /// `None` for the sheets that are drawn first.
    pub level: Option<usize>,
    pub prominence: f32,
}

/// Each view that draws a sheet, with its steps in order.
#[derive(Resource, Default)]
pub(super) struct Steps(pub EntityHashMap<Vec<Step>>);

pub(super) fn plugin(render_app: &mut SubApp) {
    render_app.init_resource::<Steps>().add_systems(
        Render,
        sort.run_if(is_used)
            .in_set(RenderSystems::PhaseSort)
            .after(sort_phase_system::<Transparent3d>)
            .ambiguous_with(RenderSystems::PhaseSort),
    );
}

/// A level as one view sees it.
struct Divider<'a> {
    level: usize,
    plane: Plane,
    /// Its most prominent mesh, whose waves stand for all.
    mesh: &'a SheetMesh,
    prominence: f32,
    bounds: Aabb3d,
    side: f32,
}

impl Divider<'_> {
    /// Within a mesh that is not flat, a point counts as in front, where the depth test still sorts it.
    fn hides(&self, point: Vec3) -> bool {
        self.mesh.height_of(point, self.plane) * self.side < -self.mesh.thickness
    }

    fn lies_over_or_under(&self, point: Vec3) -> bool {
        let Aabb3d { min, max } = self.bounds;
        Rect::from_corners(min.xz(), max.xz()).contains(point.xz())
    }
}

/// The levels of these meshes, in the order of drawing.
fn dividers<'a>(
    meshes: impl Iterator<Item = &'a SheetMesh>,
    planes: &[Plane],
    eye: Eye,
) -> Vec<Divider<'a>> {
    let mut levels = HashMap::<usize, Divider>::new();
    for mesh in meshes {
        let prominence = mesh.prominence(eye.position.into());
        let divider = levels.entry(mesh.level).or_insert(Divider {
            level: mesh.level,
            plane: planes[mesh.level],
            mesh,
            prominence,
            bounds: mesh.bounds,
            side: 1.0,
        });
        divider.bounds = divider.bounds.merge(&mesh.bounds);
        if prominence > divider.prominence {
            (divider.mesh, divider.prominence) = (mesh, prominence);
        }
    }
    let mut dividers: Vec<_> = levels.into_values().collect();
    dividers.sort_by_key(|divider| (Reverse(FloatOrd(divider.prominence)), divider.level));
    dividers.truncate(MOST_LEVELS);
    for divider in &mut dividers {
        divider.side = eye.side_of(divider.mesh, divider.plane);
    }
    // A waterfall stands in front of its lake, wherever their planes meet.
    dividers.sort_by_key(|Divider { plane, side, .. }| {
        let distance = plane.height_of(eye.position) * side;
        (plane.normal.y < 0.9999, Reverse(FloatOrd(distance)))
    });
    dividers
}

/// How many of the dividers are drawn before a mesh with this centre. Their planes have no end, so
/// those that really lie over or under it have the first say.
fn place_among(dividers: &[Divider], centre: Vec3) -> usize {
    let mut earliest = 0;
    for (index, divider) in dividers.iter().enumerate() {
        if divider.lies_over_or_under(centre) {
            if divider.hides(centre) {
                return index;
            }
            earliest = index + 1;
        }
    }
    let hiding = (earliest..dividers.len()).find(|index| dividers[*index].hides(centre));
    hiding.unwrap_or(dividers.len())
}

/// What an item is to the divider with the same number, in the order of drawing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Behind,
    /// An item that draws nothing. It keeps Bevy from batching the meshes of two levels.
    Gap,
    Sheet,
}

/// Finds where an item is now. Bevy keeps the centre that a mesh had when it was queued.
#[derive(SystemParam)]
struct Centres<'w> {
    instances: Res<'w, RenderMeshInstances>,
    buffers: Option<Res<'w, BatchedInstanceBuffers<MeshUniform, MeshInputUniform>>>,
    meshes: Res<'w, RenderAssets<RenderMesh>>,
}

impl Centres<'_> {
    fn of_mesh(&self, entity: MainEntity) -> Option<Vec3> {
        let instance = self.instances.render_mesh_queue_data(entity)?;
        let own = self.meshes.get(instance.mesh_asset_id())?.aabb_center;
        let (index, buffers) = (instance.current_uniform_index, self.buffers.as_deref());
        let place = get_mesh_instance_world_from_local(entity, index, &self.instances, buffers);
        Some(place.transform_point3(own))
    }

    /// `None` for an item that Bevy draws before all others.
    fn of(&self, item: &Transparent3d) -> Option<Vec3> {
        match item.sorting_info {
            TransparentSortingInfo3d::Sorted { mesh_center, .. } => {
                Some(self.of_mesh(item.entity.1).unwrap_or(mesh_center))
            }
            TransparentSortingInfo3d::AlwaysOnTop => None,
        }
    }
}

fn sort_phase(
    phase: &mut SortedRenderPhase<Transparent3d>,
    sheets: &Sheets,
    centres: &Centres,
    eye: Eye,
    is_sheet: impl Fn(&Transparent3d) -> bool,
) -> Vec<Step> {
    let Some(first) = phase.items.values().find(|item| is_sheet(item)) else {
        return Vec::new();
    };
    let (pipeline, draw_function) = (first.pipeline, first.draw_function);
    let mesh_of = |item: &Transparent3d| sheets.meshes.get(&item.entity.1.id());
    let in_view = phase.items.values().filter(|item| is_sheet(item));
    let dividers = dividers(in_view.filter_map(mesh_of), &sheets.planes, eye);
    let steps: HashMap<_, _> = (dividers.iter().map(|divider| divider.level).zip(1..)).collect();
    let step_of = |item: &Transparent3d| {
        let step = || mesh_of(item).and_then(|mesh| steps.get(&mesh.level).copied());
        is_sheet(item).then(|| step().unwrap_or(0))
    };
    // The dividers' steps are numbered from 1, and 0 is for the sheets that have none.
    let turn_of = |item| match step_of(item) {
        Some(step) => (step, Role::Sheet),
        None => {
            let step = centres
                .of(item)
                .map(|centre| 1 + place_among(&dividers, centre));
            (step.unwrap_or(0), Role::Behind)
        }
    };
    let mut turns: Vec<_> = phase.items.values().map(turn_of).collect();
    for (step, name) in (1..=dividers.len()).zip((0..).filter_map(Entity::from_raw_u32)) {
        phase.add_transient(Transparent3d {
            sorting_info: TransparentSortingInfo3d::AlwaysOnTop,
            distance: 0.0,
            pipeline,
            entity: (name, Entity::PLACEHOLDER.into()),
            draw_function,
            batch_range: 0..0,
            extra_index: PhaseItemExtraIndex::None,
            indexed: false,
        });
        turns.push((step, Role::Gap));
    }
    let mut sorted: Vec<_> = turns.into_iter().zip(phase.items.drain(..)).collect();
    sorted.sort_by_key(|(turn, _)| *turn);
    let steps = (0..=dividers.len()).map(|step| {
        let divider = step.checked_sub(1).map(|index| &dividers[index]);
        let start = sorted.partition_point(|(turn, _)| *turn < (step, Role::Sheet));
        Step {
            items: start..sorted.partition_point(|(turn, _)| turn.0 <= step),
            level: divider.map(|divider| divider.level),
            prominence: divider.map_or(0.0, |divider| divider.prominence),
        }
    });
    let steps = steps.filter(|step| !step.items.is_empty()).collect();
    phase.items.extend(sorted.into_iter().map(|(_, item)| item));
    steps
}

fn sort(
    views: Query<(Entity, &ExtractedView, Option<&MirrorView>), With<Camera3d>>,
    sheets: Res<Sheets>,
    centres: Centres,
    pipelines: Res<PipelineCache>,
    mut phases: ResMut<ViewSortedRenderPhases<Transparent3d>>,
    mut steps: ResMut<Steps>,
) {
    steps.0.clear();
    let is_sheet = |item: &Transparent3d| match backdrop::descriptor_of(item, &pipelines) {
        Some(descriptor) => frame::extended_layout(descriptor).is_some(),
        None => sheets.meshes.contains_key(&item.entity.1.id()),
    };
    for (entity, view, mirror) in &views {
        if let Some(phase) = phases.get_mut(&view.retained_view_entity) {
            let eye = Eye::new(&view.world_from_view, &view.clip_from_view);
            let mut own = sort_phase(phase, &sheets, &centres, eye, is_sheet);
            // A sheet without a step is not drawn, and a mirror must not show its own.
            own.retain(|step| mirror.is_none_or(|mirror| step.level != Some(mirror.level)));
            steps.0.extend((!own.is_empty()).then_some((entity, own)));
        }
    }
}
