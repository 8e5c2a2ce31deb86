//! Widens a mesh's bounds by as far as its material moves vertices, so that none is culled while
//! in view.

use bevy::{
    asset::UntypedAssetId,
    camera::{primitives::Aabb, visibility::VisibilitySystems},
    ecs::entity::EntityHashMap,
    prelude::*,
};

use super::base::Base;

/// The meshes that are drawn with a material that is not their own.
#[derive(Resource, Default)]
pub(crate) struct DrawnInstead(pub EntityHashMap<UntypedAssetId>);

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
    owners: Query<(Entity, &MeshMaterial3d<M>)>,
    drawn_instead: Res<DrawnInstead>,
    mut meshes: Query<(&GlobalTransform, &mut Aabb, Option<&Widened>)>,
    materials: Res<Assets<M>>,
    base: Res<Base<M>>,
    mut commands: Commands,
) {
    let others = drawn_instead
        .0
        .iter()
        .filter_map(|(mesh, material)| Some((*mesh, material.try_typed().ok()?)));
    for (entity, material) in owners
        .iter()
        .map(|(mesh, material)| (mesh, material.id()))
        .chain(others)
    {
        let Ok((transform, mut bounds, known)) = meshes.get_mut(entity) else {
            continue;
        };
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
