//! Widens each water mesh's bounds by its waves, so that no crest is culled while in view.

use bevy::{
    camera::{primitives::Aabb, visibility::VisibilitySystems},
    prelude::*,
};

use super::{MAX_WAVES, WaterMaterial};

pub(super) fn plugin(app: &mut App) {
    app.add_systems(
        PostUpdate,
        widen_bounds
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

fn widen_bounds(
    mut waters: Query<(
        Entity,
        &MeshMaterial3d<WaterMaterial>,
        &GlobalTransform,
        &mut Aabb,
        Option<&Widened>,
    )>,
    materials: Res<Assets<WaterMaterial>>,
    mut commands: Commands,
) {
    for (entity, material, transform, mut bounds, known) in &mut waters {
        let known = known.filter(|known| known.wide == *bounds);
        let own = known.map_or(*bounds, |known| known.own);
        let waves = materials
            .get(material)
            .map_or(&[][..], |water| &water.waves);
        let lift: f32 = waves
            .iter()
            .take(MAX_WAVES)
            .map(|wave| wave.height.abs())
            .sum();
        let margin = (transform.affine().matrix3.inverse().y_axis * lift).abs();
        let wide = Aabb {
            half_extents: own.half_extents + margin,
            ..own
        };
        if margin.is_finite() && bounds.set_if_neq(wide) {
            commands.entity(entity).try_insert(Widened { own, wide });
        }
    }
}
