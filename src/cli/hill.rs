//! The ground on which `texel view` shows a terrain material.

use bevy::{mesh::VertexAttributeValues, prelude::*};

use crate::terrain::TerrainMaterial;

/// A hill with a cliff, scaled to reach each layer's heights and to show several tiles. Its vertex
/// colours paint a patch of each channel, unless the material would take them for a tint.
pub(super) fn hill_for(material: &TerrainMaterial) -> Mesh {
    let tile = material
        .layers
        .iter()
        .map(|layer| layer.tile_size)
        .fold(1.0, f32::max);
    // An end that lies far out usually stands for no end.
    let ends = material.layers.iter().filter_map(|layer| layer.height);
    let ends: Vec<_> = ends
        .flat_map(|range| {
            let near = if range.x.abs() < range.y.abs() {
                range.x
            } else {
                range.y
            };
            range.to_array().map(|end| {
                if end.abs() >= 50.0 && end.abs() > 4.0 * near.abs() {
                    near
                } else {
                    end
                }
            })
        })
        .collect();
    let [low, high] =
        [f32::min, f32::max].map(|pick| ends.iter().copied().reduce(pick).unwrap_or(0.0));
    let rise = (1.5 * (high - low)).max(1.5 * tile);
    let (floor, reach) = (low - 0.2 * rise, 1.9 * rise);

    let mut mesh = Plane3d::new(Vec3::Y, Vec2::ONE)
        .mesh()
        .subdivisions(127)
        .build();
    let mut paint = Vec::new();
    if let Some(VertexAttributeValues::Float32x3(positions)) =
        mesh.attribute_mut(Mesh::ATTRIBUTE_POSITION)
    {
        for [x, y, z] in positions {
            let at = Vec2::new(*x, *z);
            let dome = ops::exp(-2.4 * at.length_squared());
            let cliff = 0.5
                - 0.5 * ops::tanh(22.0 * (at.x + 0.5 * at.y - 0.25 + 0.05 * ops::sin(9.0 * at.y)));
            paint.push(Vec4::from_array([-0.75, -0.5, -0.25, 0.0].map(|x| {
                (2.0 - 14.0 * at.distance(Vec2::new(x, 0.45))).clamp(0.0, 1.0)
            })));
            (*x, *y, *z) = (
                at.x * reach,
                floor + rise * dome * (0.3 + 0.7 * cliff),
                at.y * reach,
            );
        }
    }
    if material.splat_map.is_none() && material.layers.iter().any(|layer| layer.painted.is_some()) {
        mesh.insert_attribute(Mesh::ATTRIBUTE_COLOR, paint);
    }
    mesh.with_computed_smooth_normals()
}
