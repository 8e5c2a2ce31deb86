//! The camera that sees what another one sees in a plane.

use bevy::{
    camera::primitives::Frustum,
    math::Affine3A,
    prelude::*,
    shape::{HalfSpace, ViewFrustum},
};

use super::Plane;

/// The plane stays at least this far from a perspective camera, or every depth would be the same.
const LEAST_DISTANCE: f32 = 0.05;

/// A reflected camera would turn every triangle inside out, so this one is also flipped from left
/// to right. Its picture is then the reflection, back to front.
pub(super) struct Reflection {
    pub place: GlobalTransform,
    pub clip_from_view: Mat4,
    /// The same, but with the plane as its near side. That cuts off what is beyond the surface.
    pub clipped_from_view: Mat4,
    pub frustum: Frustum,
}

impl Reflection {
    /// The plane's normal points to the camera's side. `None` if the camera cannot see the plane.
    pub(super) fn new(
        place: &GlobalTransform,
        clip_from_view: Mat4,
        far: f32,
        Plane { normal, offset }: Plane,
    ) -> Option<Self> {
        let turned = Vec3::AXES.map(|axis| axis.reflect(normal));
        let reflect = Affine3A::from_mat3_translation(
            Mat3::from_cols(turned[0], turned[1], turned[2]),
            2.0 * offset * normal,
        );
        let flip = Affine3A::from_scale(Vec3::new(-1.0, 1.0, 1.0));
        let place = GlobalTransform::from(reflect * place.affine() * flip);
        let clip_from_view = Mat4::from(flip) * clip_from_view * Mat4::from(flip);

        let plane = normal.extend(-offset);
        let mut near = place.to_matrix().transpose() * plane;
        if clip_from_view.w_axis.w == 0.0 {
            near.w = near.w.min(-LEAST_DISTANCE);
        }
        // Depth is 1 on the plane, and falls to 0 at the corner of the view that is furthest from it.
        let view_from_clip = clip_from_view.inverse();
        let corners = [(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)];
        let beyond = corners.map(|(x, y)| near.dot(view_from_clip * Vec4::new(x, y, 0.0, 1.0)));
        let furthest = Vec4::from(beyond).max_element();
        let mut rows = clip_from_view.transpose();
        rows.z_axis = rows.w_axis - near / furthest;

        let mut frustum = ViewFrustum::from_clip_from_world_custom_far(
            &(clip_from_view * place.affine().inverse()),
            &place.translation(),
            &place.back(),
            far,
        );
        frustum.half_spaces[ViewFrustum::NEAR_PLANE_IDX] = HalfSpace::new(plane);
        (furthest > 0.0 && rows.is_finite()).then(|| Self {
            place,
            clip_from_view,
            clipped_from_view: rows.transpose(),
            frustum: Frustum(frustum),
        })
    }
}
