//! Widens a mesh's bounds by as far as its material moves vertices, so that none is culled while
//! in view.

use bevy::{
    asset::{AssetEventSystems, UntypedAssetId},
    camera::{primitives::Aabb, visibility::VisibilitySystems},
    ecs::entity::EntityHashMap,
    platform::collections::HashSet,
    prelude::*,
};

use super::base::Base;

/// The meshes that are drawn with a material that is not their own.
#[derive(Resource, Default)]
pub(crate) struct DrawnInstead(pub EntityHashMap<UntypedAssetId>);

/// A mesh has one material, so their order does not matter.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct BoundsSystems;

pub(super) fn plugin<M: Material + Reflect>(app: &mut App) {
    app.add_systems(
        PostUpdate,
        widen_bounds::<M>
            .in_set(BoundsSystems)
            .ambiguous_with(BoundsSystems)
            .after(AssetEventSystems)
            .after(VisibilitySystems::CalculateBounds)
            .before(VisibilitySystems::CheckVisibility),
    );
}

/// On a mesh whose `Aabb` has been widened.
#[derive(Component)]
pub(crate) struct Widened {
    pub own: Aabb,
    /// Where the `Aabb` differs from this, Bevy or the game has set a new one.
    wide: Aabb,
}

impl Widened {
    /// The mesh's own lowest y, and its height.
    pub(super) fn own_span(&self) -> [f32; 2] {
        [self.own.min().y, 2.0 * self.own.half_extents.y]
    }
}

fn widen_bounds<M: Material + Reflect>(
    owners: Query<(Entity, &MeshMaterial3d<M>)>,
    drawn_instead: Res<DrawnInstead>,
    mut meshes: Query<(&GlobalTransform, &mut Aabb, Option<&Widened>)>,
    materials: Res<Assets<M>>,
    base: Res<Base<M>>,
    mut events: MessageReader<AssetEvent<M>>,
    mut moving: Local<HashSet<AssetId<M>>>,
    mut commands: Commands,
) {
    let reach = |id| {
        materials
            .get(id)
            .map_or(Vec3::ZERO, |material| base.of(material).reach())
    };
    let had_any = !moving.is_empty();
    for event in events.read() {
        if let AssetEvent::Added { id } | AssetEvent::Modified { id } | AssetEvent::Removed { id } =
            *event
        {
            match reach(id) == Vec3::ZERO {
                true => moving.remove(&id),
                false => moving.insert(id),
            };
        }
    }
    if moving.is_empty() && !had_any {
        return;
    }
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
        let (was_widened, moves) = (known.is_some(), moving.contains(&material));
        if !was_widened && !moves {
            continue;
        }
        let known = known.filter(|known| known.wide == *bounds);
        let own = known.map_or(*bounds, |known| known.own);
        let margin = transform.affine().matrix3.inverse().abs() * Vec3A::from(reach(material));
        let wide = Aabb {
            half_extents: own.half_extents + margin,
            ..own
        };
        if !moves {
            bounds.set_if_neq(own);
            commands.entity(entity).try_remove::<Widened>();
        } else if margin.is_finite() && (bounds.set_if_neq(wide) || !was_widened) {
            commands.entity(entity).try_insert(Widened { own, wide });
        }
    }
}
