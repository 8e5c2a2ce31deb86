//! Widens a mesh's bounds by as far as its material moves vertices, so that none is culled while
//! in view.

use bevy::{
    camera::{primitives::Aabb, visibility::VisibilitySystems},
    prelude::*,
};

use super::base::Base;

/// A mesh has one material, so their order does not matter.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
struct BoundsSystems;

pub(super) fn plugin<M: Material + Reflect>(app: &mut App) {
    app.add_systems(
        PostUpdate,
        widen_bounds::<M>
            .in_set(BoundsSystems)
            .ambiguous_with(BoundsSystems)
            .after(VisibilitySystems::CalculateBounds)
            .before(VisibilitySystems::CheckVisibility),
    );
}

#[derive(Component)]
struct Widened {
    own: Aabb,
    /// Where the `Aabb` differs from this, Bevy or the game has set a new one.
    wide: Aabb,
}

fn widen_bounds<M: Material + Reflect>(
    mut meshes: Query<(
        Entity,
        &MeshMaterial3d<M>,
        &GlobalTransform,
        &mut Aabb,
        Option<&Widened>,
    )>,
    materials: Res<Assets<M>>,
    base: Res<Base<M>>,
    mut commands: Commands,
) {
    for (entity, material, transform, mut bounds, known) in &mut meshes {
        let known = known.filter(|known| known.wide == *bounds);
        let own = known.map_or(*bounds, |known| known.own);
        let reach = materials
            .get(material)
            .map_or(Vec3::ZERO, |material| base.of(material).reach());
        let margin = transform.affine().matrix3.inverse().abs() * Vec3A::from(reach);
        let wide = Aabb {
            half_extents: own.half_extents + margin,
            ..own
        };
        if margin.is_finite() && bounds.set_if_neq(wide) {
            commands.entity(entity).try_insert(Widened { own, wide });
        }
    }
}
