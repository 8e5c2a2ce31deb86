//! Each term and shading mode of Blinn-Phong, against the formula.

use std::f32::consts::PI;

use bevy::{camera::visibility::RenderLayers, render::render_resource::TextureFormat};

use crate::harness::*;

const MODES: [Shading; 3] = [Shading::Flat, Shading::Gouraud, Shading::Phong];
const EXPOSURE: f32 = PI / LUX;

fn formula(material: &BlinnPhongMaterial, normal: Vec3, to_light: Vec3, to_viewer: Vec3) -> Vec3 {
    let half = (to_light + to_viewer).normalize();
    let lobe =
        normal.dot(half).max(0.0).powf(material.shininess) * (material.shininess + 2.0) / 8.0;
    (material.diffuse.to_linear().to_vec3() + material.specular.to_linear().to_vec3() * lobe)
        * normal.dot(to_light).max(0.0)
}

fn glossy(shading: Shading) -> BlinnPhongMaterial {
    BlinnPhongMaterial {
        shading,
        diffuse: Color::srgb(0.7, 0.4, 0.2),
        specular: Color::srgb(0.2, 0.3, 0.4),
        shininess: 20.0,
        ..default()
    }
}

#[test]
fn every_term_matches_the_formula_in_every_mode() {
    let mut stage = Stage::new(3, 2);
    stage.camera();
    let to_light = Vec3::new(0.3, 0.4, 1.0).normalize();
    stage.sun(to_light, 0.8);
    stage.insert_resource(GlobalAmbientLight {
        brightness: 200.0,
        ..default()
    });
    let texel = |stage: &mut Stage, byte| {
        Some(
            stage
                .add(image_of(1, 1, TextureFormat::Rgba8Unorm, |_, _| {
                    grey(byte).into()
                }))
                .into(),
        )
    };
    let tinted = |shading| BlinnPhongMaterial {
        ambient: Color::linear_rgb(1.0, 0.5, 0.0),
        emissive: Color::linear_rgb(0.0, 0.02, 0.05),
        emissive_strength: 2.0,
        ..glossy(shading)
    };
    for (cell, shading) in (0..).zip(MODES) {
        stage.show(cell, tinted(shading));
        let maps = [204, 102, 51, 153].map(|byte| texel(&mut stage, byte));
        let [diffuse_map, specular_map, emissive_map, occlusion_map] = maps;
        let mapped = stage.add(BlinnPhongMaterial {
            diffuse_map,
            specular_map,
            emissive_map,
            occlusion_map,
            ..tinted(shading)
        });
        let coloured = Mesh::from(Rectangle::new(1.0, 1.0))
            .with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, vec![[0.5_f32, 0.5, 0.5, 1.0]; 4]);
        stage.mesh(coloured, mapped, stage.place(cell + 3));
    }
    stage.shot().assert_matches("all terms", 2, |_, y| {
        let [diffuse, specular, emissive, occlusion] = if y < CELL {
            [1.0; 4]
        } else {
            [0.8 * 0.5, 0.4, 0.2, 0.6]
        };
        let plain = glossy(Shading::Phong);
        let material = BlinnPhongMaterial {
            diffuse: (plain.diffuse.to_linear() * diffuse).into(),
            specular: (plain.specular.to_linear() * specular).into(),
            ..plain
        };
        let ambient = material.diffuse.to_linear().to_vec3()
            * Vec3::new(1.0, 0.5, 0.0)
            * 200.0
            * 0.48
            * EXPOSURE
            * occlusion;
        Some(pixel(
            formula(&material, Vec3::Z, to_light, Vec3::Z) * 0.8
                + ambient
                + Vec3::new(0.0, 0.04, 0.1) * emissive,
        ))
    });
}

#[test]
fn point_and_spot_lights_match_the_formula() {
    // With many small lights, Phong finds them all through Bevy's clusters.
    for (shading, dark_lights) in MODES
        .map(|mode| (mode, 0))
        .into_iter()
        .chain([(Shading::Phong, 9), (Shading::Phong, 200)])
    {
        let mut stage = Stage::new(2, 2);
        stage.camera();
        for _ in 0..dark_lights {
            stage.spawn((
                PointLight {
                    intensity: 0.0,
                    range: 0.2,
                    ..default()
                },
                Transform::from_xyz(0.0, 0.0, 1.0),
            ));
        }
        let material = stage.add(glossy(shading));
        stage.mesh(
            Plane3d::new(Vec3::Z, Vec2::ONE).mesh().subdivisions(127),
            material,
            default(),
        );
        let (point, spot) = (Vec3::new(-0.5, 0.3, 1.0), Vec3::new(0.4, -0.2, 1.5));
        stage.spawn((
            PointLight {
                intensity: 15_000.0,
                range: 3.0,
                ..default()
            },
            Transform::from_translation(point),
        ));
        stage.spawn((
            SpotLight {
                intensity: 30_000.0,
                range: 3.0,
                inner_angle: 0.2,
                outer_angle: 0.6,
                ..default()
            },
            Transform::from_translation(spot),
        ));
        stage.spawn((
            PointLight::default(),
            Transform::from_xyz(0.0, 0.0, 1.0),
            RenderLayers::layer(1),
        ));
        stage
            .shot()
            .assert_matches(&format!("local lights {shading:?}"), 3, |x, y| {
                let at = Vec3::new(
                    (x as f32 + 0.5) / 32.0 - 1.0,
                    1.0 - (y as f32 + 0.5) / 32.0,
                    0.0,
                );
                let light = |from: Vec3, lumens: f32| {
                    let square = from.distance_squared(at);
                    let falloff = (1.0 - (square / 9.0).powi(2)).max(0.0).powi(2) / square;
                    formula(&glossy(shading), Vec3::Z, (from - at).normalize(), Vec3::Z) * lumens
                        / (4.0 * PI)
                        * falloff
                        / LUX
                };
                let cone = (((spot - at).normalize().z - 0.6_f32.cos())
                    / (0.2_f32.cos() - 0.6_f32.cos()))
                .clamp(0.0, 1.0)
                .powi(2);
                Some(pixel(light(point, 15_000.0) + light(spot, 30_000.0) * cone))
            });
    }
}

#[test]
fn a_lamp_is_as_bright_in_any_number_of_parts() {
    let mut stage = Stage::new(1, 1);
    stage.camera();
    stage.insert_resource(bevy::light::PointLightShadowMap { size: 16 });
    stage.show(0, matte());
    // The list's end for plain lamps is at 192, and for those with shadows at 4.
    for (count, shadowed) in [(1, 0), (9, 1), (64, 4), (64, 5), (192, 0), (193, 0)] {
        // There Bevy's clusters overflow, and `StandardMaterial` is black too.
        if crate::webgl2::is_on() && (count > 192 || shadowed > 4) {
            continue;
        }
        let lamp = |n| PointLight {
            intensity: 60_000.0 / count as f32,
            // Those that reach the camera are taken in fours, and the others one by one.
            range: if n % 7 == 2 { 7.9 } else { 100.0 },
            shadow_maps_enabled: n < shadowed,
            ..default()
        };
        let lamps: Vec<_> = (0..count)
            .map(|n| stage.spawn((lamp(n), Transform::from_xyz(0.0, 0.0, 2.0))))
            .collect();
        let lux = 60_000.0 / (4.0 * PI) / 4.0;
        let (got, wanted) = (stage.shot().middle(0)[0], encode(lux / LUX));
        assert!(
            got.abs_diff(wanted) <= 1,
            "{count} lamps, {shadowed} with shadows: {got}"
        );
        lamps
            .into_iter()
            .for_each(|lamp| stage.entity(lamp).despawn());
    }
}

#[test]
fn gouraud_converges_on_phong_and_flat_follows_the_faces() {
    let mut stage = Stage::new(6, 1);
    stage.camera();
    stage.sun(Vec3::new(0.3, 0.4, 1.0), 0.8);
    for (cell, (shading, detail)) in (0..).zip([
        (Shading::Phong, 30),
        (Shading::Gouraud, 30),
        (Shading::Phong, 0),
        (Shading::Gouraud, 0),
        (Shading::Flat, 0),
        (Shading::Gouraud, 0),
    ]) {
        let mut ball = Sphere::new(0.48).mesh().ico(detail).unwrap();
        if cell == 5 {
            ball.remove_attribute(Mesh::ATTRIBUTE_NORMAL);
        }
        let material = stage.add(glossy(shading));
        stage.mesh(ball, material, stage.place(cell));
    }
    let picture = stage.shot();
    picture.crop(1).assert_matches("a dense sphere", 3, |x, y| {
        Some(picture.at(x, y)).filter(|phong| phong[0] > 30)
    });
    assert!(
        picture.crop(3).share_unlike(&picture.crop(2), 8) > 0.1,
        "a coarse one differs"
    );
    picture
        .crop(5)
        .assert_like("without normals it is flat", 1, &picture.crop(4));
    let mut shades: Vec<_> = picture
        .crop(4)
        .pixels
        .iter()
        .map(|pixel| pixel[0] / 2)
        .collect();
    shades.sort();
    shades.dedup();
    assert!(
        (4..=16).contains(&shades.len()),
        "one shade for each face: {shades:?}"
    );
}

#[test]
fn a_gouraud_floor_keeps_a_light_that_leaves_the_view() {
    let mut stage = Stage::new(2, 2);
    let camera = stage.camera_at(Transform::from_xyz(0.0, 1.0, 0.0), default());
    let floor = stage.add(BlinnPhongMaterial {
        shading: Shading::Gouraud,
        ..matte()
    });
    stage.mesh(Plane3d::new(Vec3::Y, Vec2::splat(10.0)), floor, default());
    for corner in [
        Vec2::ONE,
        -Vec2::ONE,
        Vec2::new(1.0, -1.0),
        Vec2::new(-1.0, 1.0),
    ] {
        stage.spawn((
            PointLight {
                intensity: 15_000.0,
                range: 4.0,
                ..default()
            },
            Transform::from_xyz(corner.x * 10.0, 1.0, corner.y * 10.0),
        ));
    }
    let expected = pixel(Vec3::splat(
        15_000.0 / (4.0 * PI) / LUX * (1.0 - 1.0 / 256.0_f32).powi(2),
    ));
    for turn in [0.0, 0.8, 2.0] {
        stage.entity(camera).insert(
            Transform::from_xyz(0.0, 1.0, 0.0).with_rotation(Quat::from_euler(
                EulerRot::YXZ,
                turn,
                -0.4,
                0.0,
            )),
        );
        assert_near(stage.shot().at(32, 60), expected, 2);
    }
}

#[test]
fn beyond_its_cap_gouraud_fades_lights_and_does_not_pop() {
    let mut stage = Stage::new(1, 1);
    stage.camera();
    stage.show(
        0,
        BlinnPhongMaterial {
            shading: Shading::Gouraud,
            ..matte()
        },
    );
    stage.spawn((
        PointLight {
            intensity: 100_000.0,
            ..default()
        },
        Transform::from_xyz(0.0, 0.0, 2.0),
    ));
    let lit = decode(stage.shot().middle(0)[0]);
    for _ in 0..32 {
        stage.spawn((
            PointLight {
                range: 0.5,
                ..default()
            },
            Transform::from_xyz(0.0, 0.0, 9.0),
        ));
    }
    let fade: Vec<_> = (0..20)
        .map(|_| decode(stage.after(1).middle(0)[0]) / lit)
        .collect();
    assert!(
        fade[0] > 0.9 && fade[19] == 0.0 && fade.windows(2).all(|pair| pair[0] - pair[1] < 0.08),
        "{fade:?}"
    );
}

#[test]
fn a_matte_surface_is_as_bright_as_a_rough_standard_one() {
    let mut stage = Stage::new(2, 1);
    let camera = stage.camera();
    let diffuse = Color::srgb(0.6, 0.6, 0.6);
    stage.show(0, BlinnPhongMaterial { diffuse, ..matte() });
    stage.show(
        1,
        StandardMaterial {
            base_color: diffuse,
            perceptual_roughness: 1.0,
            ..default()
        },
    );
    let compare = |stage: &mut Stage, what: &str| {
        let picture = stage.shot();
        let ratio = decode(picture.at(31, 16)[0]) / decode(picture.at(32, 16)[0]);
        assert!((0.9..1.1).contains(&ratio), "{what}: {ratio}");
    };
    stage.insert_resource(GlobalAmbientLight {
        brightness: 600.0,
        ..default()
    });
    compare(&mut stage, "ambient");
    stage.sun(Vec3::new(0.0, 0.6, 1.0), 0.7);
    compare(&mut stage, "sun");
    stage.spawn((
        PointLight {
            intensity: 100_000.0,
            ..default()
        },
        Transform::from_xyz(0.0, 0.0, 2.0),
    ));
    compare(&mut stage, "point");
    let fog = DistanceFog {
        color: Color::srgb(0.1, 0.5, 0.9),
        falloff: FogFalloff::Linear {
            start: 0.0,
            end: 20.0,
        },
        ..default()
    };
    stage.entity(camera).insert((
        fog,
        bevy::camera::Exposure { ev100: 11.0 },
        bevy::core_pipeline::tonemapping::Tonemapping::TonyMcMapface,
    ));
    compare(&mut stage, "fog, exposure and tonemapping");
    stage.entity(camera).insert(bevy::camera::Hdr);
    compare(&mut stage, "HDR");
}

#[test]
fn a_lightmap_replaces_the_lights_that_are_baked_into_it() {
    let mut stage = Stage::new(3, 1);
    stage.camera();
    let sun = stage.sun(Vec3::Z, 0.5);
    stage
        .entity(sun)
        .get_mut::<DirectionalLight>()
        .unwrap()
        .affects_lightmapped_mesh_diffuse = false;
    let image = stage.add(image_of(1, 1, TextureFormat::Rgba8Unorm, |_, _| {
        vec![51, 102, 0, 255]
    }));
    for (cell, shading) in (0..).zip(MODES) {
        let material = stage.add(BlinnPhongMaterial {
            shading,
            lightmap_exposure: 1.0 / EXPOSURE,
            ..matte()
        });
        let mesh = Mesh::from(Rectangle::new(1.0, 1.0))
            .with_inserted_attribute(Mesh::ATTRIBUTE_UV_1, vec![[0.5_f32; 2]; 4]);
        let quad = stage.mesh(mesh, material, stage.place(cell));
        stage.entity(quad).insert(bevy::pbr::Lightmap {
            image: image.clone(),
            ..default()
        });
    }
    stage
        .shot()
        .assert_all("lightmap", 2, pixel(Vec3::new(0.2, 0.4, 0.0)));
}

#[test]
fn alpha_modes_and_transmission_blend_as_stated() {
    let mut stage = Stage::new(8, 1);
    let camera = stage.camera();
    let (behind, color) = (Vec3::new(0.1, 0.2, 0.4), Vec3::new(0.5, 0.25, 0.0));
    stage.insert_resource(ClearColor(LinearRgba::from_vec3(behind).into()));
    let cases = [
        (AlphaMode::Opaque, 0.0, color),
        (AlphaMode::Mask(0.2), 0.0, color),
        (AlphaMode::Mask(0.3), 0.0, behind),
        (AlphaMode::Blend, 0.0, behind.lerp(color, 0.25)),
        (AlphaMode::Premultiplied, 0.0, behind * 0.75 + color),
        (AlphaMode::Add, 0.0, behind + color * 0.25),
        (
            AlphaMode::Multiply,
            0.0,
            behind * Vec3::ONE.lerp(color, 0.25),
        ),
        (AlphaMode::Opaque, 0.3, color * 0.7 + behind * 0.3),
    ];
    let diffuse = LinearRgba::from_vec3(color).with_alpha(0.25).into();
    for (cell, (alpha_mode, transmission, _)) in (0..).zip(cases) {
        stage.show(
            cell,
            BlinnPhongMaterial {
                alpha_mode,
                transmission,
                ..glowing(diffuse)
            },
        );
    }
    let expected = |x: u32, _| Some(pixel(cases[(x / CELL) as usize].2));
    stage.shot().assert_matches("alpha modes", 2, expected);
    // Bevy's order-independent transparency needs storage buffers.
    if crate::webgl2::is_on() {
        return;
    }
    stage
        .entity(camera)
        .insert(bevy::core_pipeline::oit::OrderIndependentTransparencySettings::default());
    stage
        .shot()
        .assert_matches("alpha modes with OIT", 3, expected);
}

#[test]
fn alpha_to_coverage_covers_its_share_of_samples() {
    let mut stage = Stage::new(1, 1);
    let camera = stage.camera();
    stage.entity(camera).insert(Msaa::Sample4);
    // On WebGL2 a prepass would turn MSAA off.
    if !crate::webgl2::is_on() {
        stage
            .entity(camera)
            .insert(bevy::core_pipeline::prepass::DepthPrepass);
    }
    stage.show(
        0,
        BlinnPhongMaterial {
            alpha_mode: AlphaMode::AlphaToCoverage,
            ..glowing(Color::srgba(1.0, 0.0, 0.0, 0.5))
        },
    );
    let behind = stage.add(glowing(Color::srgb(0.0, 0.0, 1.0)));
    stage.mesh(
        Rectangle::new(1.0, 1.0),
        behind,
        Transform::from_xyz(0.0, 0.0, -1.0),
    );
    let picture = stage.shot();
    let mean = |channel: usize| {
        picture
            .pixels
            .iter()
            .map(|pixel| decode(pixel[channel]))
            .sum::<f32>()
            / 1024.0
    };
    // Older lavapipe resolves sRGB without decoding it, which turns a half into 0.21.
    assert!(
        (mean(0) - mean(2)).abs() < 0.05 && mean(0) > 0.2,
        "{} red and {} blue",
        mean(0),
        mean(2)
    );
}
