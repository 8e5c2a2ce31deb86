//! Toon light, rims, wind, roughness and single channels.

use std::{collections::BTreeMap, f32::consts::PI};

use bevy::{
    anti_alias::taa::TemporalAntiAliasing,
    camera::{Hdr, primitives::Aabb},
    core_pipeline::prepass::DepthPrepass,
};
use bevy_texel::{Channel, Rim, Toon, Wind};

use crate::{harness::*, shadows::shadow_sun, supersampled::straight_on};

/// A ball of radius 1 that fills 128 pixels.
fn ball(material: BlinnPhongMaterial) -> (Stage, Handle<BlinnPhongMaterial>) {
    let mut stage = Stage::new(4, 4);
    straight_on(&mut stage, 2.0);
    let material = stage.add(material);
    stage.mesh(
        Sphere::new(1.0).mesh().uv(128, 64),
        material.clone(),
        default(),
    );
    (stage, material)
}

fn normal_at(x: u32, y: u32) -> Option<Vec3> {
    let at = Vec2::new(x as f32 - 63.5, 63.5 - y as f32) / 64.0;
    (at.length() < 0.97).then(|| at.extend((1.0 - at.length_squared()).sqrt()))
}

fn toon(bands: u32) -> BlinnPhongMaterial {
    BlinnPhongMaterial {
        toon: Some(Toon { bands, ..default() }),
        ..matte()
    }
}

/// The band for a surface that faces its light so squarely; `None` near an edge.
fn band(facing: f32, bands: u32) -> Option<f32> {
    let level = (facing - 0.04) * (bands - 1) as f32;
    let is_clear = (level - level.round()).abs() > 0.05 * (bands - 1) as f32;
    is_clear.then(|| (level.ceil() / (bands - 1) as f32).clamp(0.0, 1.0))
}

#[test]
fn bands_are_flat_under_each_kind_of_light_and_dark_in_the_dark() {
    let (mut stage, material) = ball(BlinnPhongMaterial {
        rim: Some(default()),
        ..toon(3)
    });
    stage.shot().assert_all("no light", 0, BLACK);
    let to_light = Vec3::new(0.6, 0.0, 0.8);
    // So far away that they are as even as the sun.
    let (place, lumens) = (
        Transform::from_translation(to_light * 500.0).looking_at(Vec3::ZERO, Vec3::Y),
        0.8 * LUX * 4.0 * PI * 250_000.0,
    );
    for kind in 0..4 {
        let light = match kind {
            0 => stage.sun(to_light, 0.8),
            1 | 2 => stage.spawn((
                PointLight {
                    intensity: lumens,
                    range: 5000.0,
                    radius: 0.01 * (kind - 1) as f32,
                    ..default()
                },
                place,
            )),
            _ => stage.spawn((
                SpotLight {
                    intensity: lumens,
                    range: 5000.0,
                    ..default()
                },
                place,
            )),
        };
        for (bands, shading) in [(3, Shading::Phong), (5, Shading::Gouraud)] {
            stage.change(&material, |material| {
                *material = BlinnPhongMaterial {
                    shading,
                    ..toon(bands)
                }
            });
            stage
                .shot()
                .assert_matches(&format!("{bands} bands, light {kind}"), 1, |x, y| {
                    Some(pixel(Vec3::splat(
                        0.8 * band(normal_at(x, y)?.dot(to_light), bands)?,
                    )))
                });
        }
        stage.entity(light).despawn();
    }
}

/// How many pixels of the ball have each value of red.
fn shades(picture: &Picture) -> BTreeMap<u8, usize> {
    let mut counts = BTreeMap::new();
    for (x, y) in (0..128 * 128)
        .map(|at| (at % 128, at / 128))
        .filter(|(x, y)| normal_at(*x, *y).is_some())
    {
        *counts.entry(picture.at(x, y)[0]).or_default() += 1;
    }
    counts
}

#[test]
fn edges_are_smoothed_and_highlights_and_shadows_are_flat() {
    let (mut stage, _) = ball(BlinnPhongMaterial {
        diffuse: Color::linear_rgb(0.3, 0.3, 0.3),
        specular: Color::linear_rgb(0.1, 0.1, 0.1),
        shininess: 30.0,
        ..toon(2)
    });
    shadow_sun(&mut stage, Vec3::new(0.6, 0.0, 0.8), 1024);
    let slab = stage.add(matte());
    stage.mesh(
        Rectangle::new(3.0, 1.0),
        slab,
        Transform::from_xyz(3.0, -1.0, 3.0),
    );
    let picture = stage.shot();
    assert_eq!(picture.at(80, 110), BLACK, "the slab's shadow");
    let (large, small): (Vec<_>, Vec<_>) = shades(&picture)
        .into_iter()
        .partition(|(_, count)| *count > 100);
    // The sun is 1.25, and the highlight's peak is 4 times its colour.
    let large: Vec<_> = large.iter().map(|shade| shade.0).collect();
    assert_eq!(large, [0, encode(1.25 * 0.3), encode(1.25 * 0.7)]);
    let blended: usize = small.iter().map(|shade| shade.1).sum();
    assert!((60..600).contains(&blended), "{blended} pixels of edges");
}

#[test]
fn a_ramp_gives_the_shades() {
    let (mut stage, material) = ball(matte());
    let colors = [[60, 20, 90, 255], [200, 90, 70, 255], [255, 230, 200, 255]];
    stage.png("ramp.png", 96, 4, |x, _| colors[x as usize / 32]);
    let ramp = Some(stage.load("ramp.png"));
    stage.change(&material, |material| {
        material.toon = Some(Toon { ramp, ..default() })
    });
    stage.shot().assert_all("no light", 0, BLACK);
    stage.sun(Vec3::X, 1.0);
    stage.shot().assert_matches("ramp", 1, |x, y| {
        let third = normal_at(x, y)?.x * 3.0;
        (third < 0.9 || (third - third.round()).abs() > 0.1).then(|| colors[third as usize])
    });
}

#[test]
fn a_rim_lights_the_outline_on_the_lit_side() {
    let rim = Some(Rim {
        color: Color::linear_rgb(0.0, 0.5, 0.0),
        width: 0.5,
    });
    let (mut stage, material) = ball(BlinnPhongMaterial {
        diffuse: Color::BLACK,
        rim,
        ..matte()
    });
    stage.sun(Vec3::X, 1.0);
    let rim_of = |strength: fn(f32) -> Option<f32>| {
        move |x, y| {
            let normal = normal_at(x, y).filter(|normal| !(0.0..0.16).contains(&normal.x))?;
            Some(pixel(
                Vec3::Y * 0.5 * strength(normal.z)? * f32::from(normal.x > 0.0),
            ))
        }
    };
    stage.shot().assert_matches(
        "smooth",
        5,
        rim_of(|z| {
            let t = (2.0 * z).min(1.0);
            Some(1.0 - t * t * (3.0 - 2.0 * t))
        }),
    );
    stage.change(&material, |material| material.toon = Some(default()));
    stage.shot().assert_matches(
        "toon",
        1,
        rim_of(|z| ((z - 0.5).abs() > 0.04).then_some(f32::from(z < 0.5))),
    );
}

/// A post from y = -1.5 to 1.5, whose mesh is half that size.
fn post(stage: &mut Stage, material: &Handle<BlinnPhongMaterial>, x: f32, z: f32) -> Entity {
    let mesh = Plane3d::new(Vec3::Z, Vec2::new(0.05, 0.75))
        .mesh()
        .subdivisions(15)
        .build();
    let places = positions(&mesh);
    let weights: Vec<_> = places
        .iter()
        .map(|at| Vec4::new(1.0, 1.0, 1.0, 0.5 - at[1] / 1.5))
        .collect();
    let mesh = mesh.with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, weights);
    stage.mesh(
        mesh,
        material.clone(),
        Transform::from_xyz(x, 0.0, z).with_scale(Vec3::splat(2.0)),
    )
}

/// The world x of the middle of the pixels in a row that pass a test.
fn middle_of(picture: &Picture, y: u32, is_wanted: impl Fn(u32, [u8; 4]) -> bool) -> f32 {
    let found: Vec<_> = (0..128)
        .filter(|x| is_wanted(*x, picture.at(*x, y)))
        .collect();
    assert!(found.len() > 3, "nothing in row {y}");
    (found.iter().sum::<u32>() as f32 / found.len() as f32 - 63.5) / 32.0
}

fn windy(wind: Wind) -> BlinnPhongMaterial {
    BlinnPhongMaterial {
        wind: Some(wind),
        ..glowing(Color::srgb(1.0, 0.0, 0.0))
    }
}

#[test]
fn wind_bends_a_post_from_its_root_and_its_shadow_follows() {
    let mut stage = Stage::new(4, 4);
    let camera = straight_on(&mut stage, 4.0);
    stage.entity(camera).insert(DepthPrepass);
    shadow_sun(&mut stage, Vec3::new(1.0, 0.0, 1.0), 1024);
    let (wall, material) = (
        stage.add(matte()),
        stage.add(windy(Wind {
            strength: 0.8,
            ..default()
        })),
    );
    stage.mesh(Rectangle::new(9.0, 9.0), wall, default());
    post(&mut stage, &material, 0.5, 2.0);
    let mut tops = Vec::new();
    for step in 0..8 {
        stage.set_time(f64::from(step) * 0.25);
        let picture = stage.shot();
        let [top, middle, root] = [17, 64, 110].map(|y| {
            let post = middle_of(&picture, y, |_, pixel| pixel == RED);
            let shadow = middle_of(&picture, y, |_, pixel| pixel[0] < 128);
            assert!(
                (post - 2.0 - shadow).abs() < 0.06,
                "row {y}: {post} and {shadow}"
            );
            post - 0.5
        });
        assert!(
            root.abs() < 0.03 && (middle - top / 4.0).abs() < 0.04,
            "{top}, {middle}, {root}"
        );
        tops.push(top);
    }
    let [least, most] = [f32::min, f32::max].map(|pick| tops.iter().copied().reduce(pick).unwrap());
    assert!(
        (-0.02..0.25).contains(&least) && (0.55..0.82).contains(&most),
        "{tops:?}"
    );
}

#[test]
fn wind_follows_paint_is_out_of_step_and_widens_bounds() {
    let mut stage = Stage::new(4, 4);
    straight_on(&mut stage, 4.0);
    let material = stage.add(windy(Wind {
        strength: 0.8,
        painted: Some(Channel::A),
        ..default()
    }));
    let posts = [(-1.5, 0.0), (0.5, -7.0)].map(|(x, z)| post(&mut stage, &material, x, z));
    let picture = stage.shot();
    let bend = |y, left: bool| {
        middle_of(&picture, y, |x, pixel| pixel == RED && (x < 64) == left)
            - if left { -1.5 } else { 0.5 }
    };
    // The paint is strongest at the bottom.
    assert!(bend(17, true).abs() < 0.03 && bend(17, false).abs() < 0.03);
    let apart = [0.5, 1.0, 1.5].map(|time| {
        stage.set_time(time);
        let picture = stage.shot();
        let [left, right] = [true, false]
            .map(|left| middle_of(&picture, 110, |x, pixel| pixel == RED && (x < 64) == left));
        (right - left - 2.0).abs()
    });
    assert!(apart.iter().any(|apart| *apart > 0.1), "{apart:?}");
    let half_width =
        |stage: &mut Stage| stage.entity(posts[0]).get::<Aabb>().unwrap().half_extents.x;
    assert!((half_width(&mut stage) - 0.45).abs() < 1e-5);
    stage.change(&material, |material| {
        material.wind.as_mut().unwrap().strength = 0.0;
        material.alpha_mode = AlphaMode::Mask(0.5);
    });
    assert_eq!(stage.shot().at(16, 17), RED, "paint stays hidden in a lull");
    stage.change(&material, |material| {
        *material = glowing(Color::srgb(1.0, 0.0, 0.0))
    });
    let still = stage.shot();
    assert!((half_width(&mut stage) - 0.05).abs() < 1e-5);
    assert!((middle_of(&still, 110, |x, pixel| pixel == RED && x < 64) + 1.5).abs() < 0.02);
}

#[test]
fn wind_leaves_no_trail_under_taa() {
    let [sharp, blended] = [false, true].map(|has_taa| {
        let mut stage = Stage::new(4, 4);
        let camera = stage.camera_at(Transform::from_xyz(0.0, 0.0, 4.0), default());
        stage.entity(camera).insert(Hdr);
        if has_taa {
            stage.entity(camera).insert(TemporalAntiAliasing::default());
        }
        stage.png("dots.png", 64, 64, |x, y| {
            grey((x / 2 * 83 + y / 2 * 149 + x / 2 * (y / 2) * 31) as u8)
        });
        let wind = Some(Wind {
            strength: 0.6,
            height: Some(0.001),
            ..default()
        });
        let material = stage.add(BlinnPhongMaterial {
            wind,
            ..unlit(stage.load::<Image>("dots.png"))
        });
        let sheet = Plane3d::new(Vec3::Z, Vec2::splat(3.0))
            .mesh()
            .subdivisions(20)
            .build();
        stage.mesh(
            sheet.translated_by(Vec3::Y * 4.0),
            material,
            Transform::from_xyz(0.0, -4.0, 0.0),
        );
        stage.shot();
        for frame in 1..30 {
            stage.set_time(f64::from(frame) * 0.04);
            stage.frames(1);
        }
        stage.picture()
    });
    let difference = blended.mean_difference(&sharp, &sharp.unlike(MAGENTA));
    assert!(difference < 6.0, "{difference}");
}

#[test]
fn roughness_and_channels_read_a_packed_set() {
    let mut stage = Stage::new(3, 3);
    stage.camera();
    stage.sun(Vec3::new(0.3, 0.1, 1.0), 0.5);
    stage.insert_resource(GlobalAmbientLight {
        brightness: 400.0,
        ..default()
    });
    stage.png("packed.png", 32, 32, |x, _| [0, 60, x as u8 * 4, 102]);
    stage.png("green.png", 32, 32, |_, _| grey(60));
    stage.png("blue.png", 32, 32, |x, _| grey(x as u8 * 4));
    stage.write("shiny.blinn_phong.ron", "(shininess: 900)");
    let files = [
        "(shininess: 76.125)",
        r#"(extends: "shiny.blinn_phong.ron", roughness: 0.4)"#,
        r#"(roughness_map: (image: "packed.png", channel: A))"#,
        "(roughness: 0.2)",
        r#"(roughness: 0.5, roughness_map: (image: "packed.png", channel: A))"#,
        r#"(occlusion_map: "green.png")"#,
        r#"(occlusion_map: (image: "packed.png", channel: G))"#,
        r#"(bump_map: (image: "blue.png", depth: 0.6))"#,
        r#"(bump_map: (image: "packed.png", depth: 0.6, channel: B))"#,
    ];
    for (cell, text) in (0..).zip(files) {
        let material = stage.file::<BlinnPhongMaterial>(&format!("{cell}.blinn_phong.ron"), text);
        stage.cell(cell, material);
    }
    let picture = stage.shot();
    for (first, second) in [(0, 1), (0, 2), (3, 4), (5, 6), (7, 8)] {
        picture
            .crop(second)
            .assert_like(files[second as usize], 1, &picture.crop(first));
    }
    let all: std::collections::BTreeSet<_> = [0, 3, 5, 7].map(|cell| picture.middle(cell)).into();
    assert_eq!(all.len(), 4);
    stage.assert_no_problems();
    stage.edit("0.blinn_phong.ron", "(shininess: 8, roughness: 0.5)");
    stage.assert_problem("1:27: error: `roughness` and `shininess` set the same thing");
}

#[test]
fn the_editor_keeps_a_file_to_one_of_the_two() {
    let mut artist = crate::artist::Artist::in_folder("(roughness: 0.5)", |_| {});
    artist.click("Materials");
    artist.find("shininess");
    artist.set("shininess", "64");
    artist.click("Save");
    assert_eq!(
        artist.text(crate::artist::MATERIAL).trim(),
        "(shininess: 64)"
    );
}
