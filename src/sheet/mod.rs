//! Draws see-through surfaces, such as water, in their place among the other blended things.
//!
//! The main world lists the [`Sheets`] in each frame, grouped into levels by the plane that they
//! lie in, and gives a level that asks for one a [`mirror`]. The render world puts each view's
//! blended meshes in [`order`] round those levels. The [`pass`] draws them, and copies what is
//! behind each level into the [`backdrop`] that its shader reads.

pub(crate) mod backdrop;
mod mirror;
mod mirror_view;
mod order;
mod pass;
mod reflection;

use std::sync::Arc;

use bevy::{
    camera::primitives::Aabb,
    ecs::entity::EntityHashMap,
    platform::collections::HashMap,
    prelude::*,
    render::{Extract, RenderApp},
    shape::{Aabb3d, BoundingVolume},
};

/// How a [`TexelMaterial`](crate::TexelMaterial) that is a sheet lies in this frame.
#[derive(Clone, Default)]
pub struct Sheet {
    /// How far its shader lifts the surface at a world position (x, z), if it does. The material's
    /// `REACH` must cover that.
    pub lift: Option<Arc<dyn Fn(Vec2) -> f32 + Send + Sync>>,
    /// Asks for a reflection of the scene, at this share of the camera's width and height.
    pub mirror: Option<f32>,
}

/// One entity that is drawn with a sheet.
#[derive(Clone)]
struct SheetMesh {
    sheet: Sheet,
    /// The most that it is moved.
    reach: Vec3,
    /// Half of its extent across its plane, where it is not flat.
    thickness: f32,
    bounds: Aabb3d,
    level: usize,
}

impl SheetMesh {
    /// How far a point is over the surface, on the side of the normal of its level's plane.
    fn height_of(&self, point: Vec3, plane: Plane) -> f32 {
        let still = plane.height_of(point);
        match &self.sheet.lift {
            Some(lift) if still.abs() <= self.reach.y => still - lift(point.xz()) * plane.normal.y,
            _ => still,
        }
    }

    /// The plane to reflect in, which faces the eye. It sinks with a trough that the eye is in or just
    /// over, since it must stay below that.
    fn mirror_plane(&self, plane: Plane, eye: Eye) -> Plane {
        let side = eye.side_of(self, plane);
        let nearness = (2.0 - plane.height_of(eye.position) * side / self.reach.y).clamp(0.0, 1.0);
        let lift = self
            .sheet
            .lift
            .as_ref()
            .filter(|_| nearness > 0.0 && eye.parallel.is_none());
        let lift = lift.map_or(0.0, |lift| {
            lift(eye.position.xz()) * plane.normal.y * nearness
        });
        Plane {
            normal: plane.normal * side,
            offset: plane.offset * side + (lift * side).min(0.0),
        }
    }

    /// About how much of the picture it takes.
    fn prominence(&self, eye: Vec3A) -> f32 {
        let size = self.bounds.half_size().length_squared();
        size / (size + self.bounds.closest_point(eye).distance_squared(eye)).max(1e-12)
    }
}

/// Planes that are nearer to each other than this are one level.
const SAME_LEVEL: f32 = 0.01;

/// The points `p` for which `normal.dot(p)` is `offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Plane {
    normal: Vec3,
    offset: f32,
}

impl Plane {
    fn height_of(self, point: Vec3) -> f32 {
        self.normal.dot(point) - self.offset
    }

    /// Planes that are as good as one have the same key, or keys whose `w`s differ by 1.
    fn key(self) -> IVec4 {
        let scaled = (self.normal * 973.0).extend(self.offset / SAME_LEVEL);
        scaled.round().as_ivec4()
    }
}

/// Every mesh that is drawn with a sheet and is not hidden, in either world.
#[derive(Resource, Clone, Default)]
pub(crate) struct Sheets {
    meshes: EntityHashMap<SheetMesh>,
    /// The plane of each level.
    planes: Vec<Plane>,
    levels: HashMap<IVec4, usize>,
    /// It stays set, since a mesh keeps its old material until a new one is ready.
    has_been_used: bool,
}

impl Sheets {
    /// A mesh lies in the plane across its thinnest side.
    pub(crate) fn add(
        &mut self,
        entity: Entity,
        (sheet, reach): (Sheet, Vec3),
        place: &GlobalTransform,
        bounds: Aabb,
    ) {
        self.has_been_used = true;
        let (centre, half) = (bounds.center, bounds.half_extents);
        let axes = place.affine().matrix3;
        let extents = [1, 0, 2].map(|axis| (axis, half[axis] * axes.col(axis).length()));
        let thinnest = extents.into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
        let (axis, thickness) = thinnest.unwrap_or_default();
        let across = axes.col((axis + 1) % 3).cross(axes.col((axis + 2) % 3));
        let centre = place.affine().transform_point3a(centre);
        let Some(normal) = Vec3::from(across).try_normalize() else {
            return;
        };
        // Tiles that face opposite ways share a level too.
        let normal = normal * normal.dot(Vec3::new(0.013, 1.0, 0.11)).signum();
        let plane = Plane {
            normal,
            offset: normal.dot(centre.into()),
        };
        let keys = [0, -1, 1].map(|step| plane.key().saturating_add(IVec4::W * step));
        let mut near = keys.iter().filter_map(|key| self.levels.get(key).copied());
        let known =
            near.find(|level| (self.planes[*level].offset - plane.offset).abs() <= SAME_LEVEL);
        let level = known.unwrap_or_else(|| {
            self.levels.insert(plane.key(), self.planes.len());
            self.planes.push(plane);
            self.planes.len() - 1
        });
        let mesh = SheetMesh {
            sheet,
            reach,
            thickness,
            bounds: Aabb3d::new(centre, axes.abs() * half.abs()),
            level,
        };
        self.meshes.insert(entity, mesh);
    }
}

/// The systems that add to [`Sheets`], in `PostUpdate`.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ListSheets;

fn is_used(sheets: Res<Sheets>) -> bool {
    sheets.has_been_used
}

pub(crate) fn plugin(app: &mut App) {
    let clear = |mut sheets: ResMut<Sheets>| {
        sheets.meshes.clear();
        sheets.planes.clear();
        sheets.levels.clear();
    };
    app.init_resource::<Sheets>()
        .add_systems(PostUpdate, clear.before(ListSheets));
    backdrop::plugin(app);
    mirror::plugin(app);
    let render_app = app.sub_app_mut(RenderApp);
    render_app
        .init_resource::<Sheets>()
        .add_systems(ExtractSchedule, extract);
    mirror_view::plugin(render_app);
    order::plugin(render_app);
    pass::plugin(render_app);
}

fn extract(main: Extract<Res<Sheets>>, mut sheets: ResMut<Sheets>) {
    sheets.clone_from(&main);
}

/// Where a camera looks from.
#[derive(Clone, Copy)]
struct Eye {
    position: Vec3,
    /// For an orthographic camera, the way towards it from everywhere.
    parallel: Option<Vec3>,
}

impl Eye {
    fn new(place: &GlobalTransform, clip_from_view: &Mat4) -> Self {
        Self {
            position: place.translation(),
            parallel: (clip_from_view.w_axis.w == 1.0).then(|| *place.back()),
        }
    }

    /// 1 if it sees a mesh from the side that its plane's normal points to, or else -1.
    fn side_of(self, mesh: &SheetMesh, plane: Plane) -> f32 {
        let height = match self.parallel {
            Some(back) => back.dot(plane.normal),
            None => mesh.height_of(self.position, plane),
        };
        height.signum()
    }
}
