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
    /// The most that it is lifted.
    reach: f32,
    /// Half of its extent across its plane, where it is not flat.
    thickness: f32,
    bounds: Aabb3d,
    level: usize,
}

impl SheetMesh {
    /// About how much of the picture it takes.
    fn prominence(&self, eye: Vec3A) -> f32 {
        let size = self.bounds.half_size().length_squared();
        size / (size + self.bounds.closest_point(eye).distance_squared(eye)).max(1e-12)
    }
}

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

    /// The same for planes within about a centimetre. The odd scales keep round numbers away from
    /// the edges between keys.
    fn key(self) -> IVec4 {
        let scaled = (self.normal * 973.0).extend(self.offset * 97.3);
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
    /// A mesh lies in the plane across its thinnest side. One without bounds is taken to face its own Y.
    pub(crate) fn add(
        &mut self,
        entity: Entity,
        (sheet, reach): (Sheet, Vec3),
        place: &GlobalTransform,
        bounds: Option<&Aabb>,
    ) {
        self.has_been_used = true;
        let (centre, half) = bounds.map_or((Vec3A::ZERO, Vec3A::new(1e6, 0.0, 1e6)), |bounds| {
            (bounds.center, bounds.half_extents)
        });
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
        let level = *self.levels.entry(plane.key()).or_insert_with(|| {
            self.planes.push(plane);
            self.planes.len() - 1
        });
        let mesh = SheetMesh {
            sheet,
            reach: reach.y,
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

    /// 1 if it sees a plane from the side that its normal points to, or else -1. `height_of` gives
    /// a point's height over the surface.
    fn side_of(self, plane: Plane, height_of: impl Fn(Vec3) -> f32) -> f32 {
        let height = match self.parallel {
            Some(back) => back.dot(plane.normal),
            None => height_of(self.position),
        };
        height.signum()
    }
}
