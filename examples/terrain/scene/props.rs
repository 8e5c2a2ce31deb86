//! The meshes of rocks, trees and reeds.

use std::f32::consts::{PI, TAU};

use bevy::prelude::*;
use fastrand::Rng;

use super::land::swell;

fn direction(random: &mut Rng) -> Vec3 {
    let up = random.f32() * 2.0 - 1.0;
    let around = Vec2::from_angle(random.f32() * TAU) * (1.0 - up * up).sqrt();
    Vec3::new(around.x, up, around.y)
}

fn merged(parts: impl IntoIterator<Item = Mesh>) -> Mesh {
    let whole = parts.into_iter().reduce(|mut whole, part| {
        whole
            .merge(&part)
            .expect("the parts have the same attributes");
        whole
    });
    whole.expect("there is a part")
}

fn positions(mesh: &Mesh) -> Vec<Vec3> {
    let positions = mesh
        .attribute(Mesh::ATTRIBUTE_POSITION)
        .and_then(|values| values.as_float3());
    positions
        .into_iter()
        .flatten()
        .map(|position| Vec3::from(*position))
        .collect()
}

/// A ball with slices cut off it, about 1 in radius.
pub fn rock(random: &mut Rng) -> Mesh {
    let cuts: Vec<_> = (0..22)
        .map(|_| (direction(random), 0.62 + 0.3 * random.f32()))
        .collect();
    let ball = Sphere::new(1.0)
        .mesh()
        .ico(4)
        .expect("4 subdivisions are few");
    let shaped = positions(&ball).into_iter().map(|way| {
        let reach = cuts
            .iter()
            .map(|(normal, distance)| distance / way.dot(*normal).max(1e-3));
        way * reach.fold(1.1, f32::min)
    });
    let shaped: Vec<_> = shaped.collect();
    let rock = ball
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, shaped)
        .with_computed_area_weighted_normals();
    let rock = rock.with_duplicated_vertices();
    // Each triangle takes the texture from the side of a box that it is nearest to.
    let corners = positions(&rock);
    let uvs = corners.chunks(3).flat_map(|triangle| {
        let side = triangle.iter().sum::<Vec3>().abs().max_position();
        triangle
            .iter()
            .map(move |corner| [corner.zy(), corner.xz(), corner.xy()][side] * 0.5)
    });
    rock.with_inserted_attribute(Mesh::ATTRIBUTE_UV_0, uvs.collect::<Vec<_>>())
}

/// A square with the same normals on both sides, so that a clump of them shades as one shape.
fn card(place: Transform, normal: impl Fn(Vec3) -> Vec3, shade: impl Fn(Vec3) -> f32) -> Mesh {
    let front = Rectangle::new(1.0, 1.0)
        .mesh()
        .build()
        .transformed_by(place);
    let corners = positions(&front);
    let colors = corners
        .iter()
        .map(|corner| Vec3::splat(shade(*corner)).extend(1.0));
    let normals = corners.iter().map(|corner| normal(*corner).normalize());
    let front = front
        .with_inserted_attribute(Mesh::ATTRIBUTE_NORMAL, normals.collect::<Vec<_>>())
        .with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, colors.collect::<Vec<_>>());
    let back = front
        .clone()
        .with_inverted_winding()
        .expect("a rectangle is a triangle list");
    merged([front, back])
}

/// The leaves of a tree that is about 8 tall.
pub fn crown(random: &mut Rng) -> Mesh {
    let centre = Vec3::Y * 5.2;
    merged((0..40).map(|_| {
        let out = direction(random);
        let lumps = 1.0 + 0.25 * swell(out.xz() + out.y, 2.0);
        let place = Transform::from_translation(centre + out * Vec3::new(2.0, 1.7, 2.0) * lumps)
            .looking_to(-(out + direction(random) * 0.7), direction(random))
            .with_scale(Vec3::splat(2.7));
        card(
            place,
            |at| at - centre + Vec3::Y,
            |at| 0.85 + 0.12 * (at.y - centre.y),
        )
    }))
}

pub fn trunk() -> Mesh {
    let limb = |radius: f32, length: f32, from: f32, turn: f32, lean: f32| {
        let shape = ConicalFrustum {
            radius_top: radius * 0.45,
            radius_bottom: radius,
            height: length,
        };
        let rotation = Quat::from_rotation_y(turn) * Quat::from_rotation_x(lean);
        shape
            .mesh()
            .resolution(8)
            .build()
            .translated_by(Vec3::Y * length / 2.0)
            .rotated_by(rotation)
            .translated_by(Vec3::Y * from)
    };
    merged([
        limb(0.48, 6.5, -1.0, 0.0, 0.0),
        limb(0.2, 2.6, 2.4, 0.5, 0.7),
        limb(0.18, 2.4, 2.9, 3.4, 0.75),
    ])
}

/// Three crossed cards, 1 tall.
pub fn tuft() -> Mesh {
    merged((0..3).map(|n| {
        let place = Transform::from_xyz(0.0, 0.42, 0.0)
            .with_rotation(Quat::from_rotation_y(n as f32 * PI / 3.0));
        card(place, |_| Vec3::Y, |at| 0.8 + 0.4 * at.y)
    }))
}

/// A foot, a column and a cap, with its top at 0.
pub fn plinth() -> Mesh {
    let block = |side: f32, tall: f32, y: f32| {
        Cuboid::new(side, tall, side)
            .mesh()
            .build()
            .translated_by(Vec3::Y * y)
    };
    merged([
        block(1.9, 0.35, -0.175),
        block(1.4, 1.3, -0.9),
        block(2.0, 2.0, -2.4),
    ])
}
