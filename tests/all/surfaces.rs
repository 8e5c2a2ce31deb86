//! Normal, bump and reflection maps, and UV transforms.

use bevy::render::render_resource::TextureFormat;
use bevy_texel::ReflectionProjection;

use crate::harness::*;

const TO_LIGHT: Vec3 = Vec3::new(0.48, 0.6, 0.64);

pub fn lit_stage(columns: u32, rows: u32) -> Stage {
    let mut stage = Stage::new(columns, rows);
    stage.camera();
    stage.sun(TO_LIGHT, 0.9);
    stage
}

pub fn lit(normal: Vec3) -> [u8; 4] {
    pixel(Vec3::splat(0.9 * normal.normalize().dot(TO_LIGHT)))
}

pub fn stored(normal: Vec3) -> [u8; 4] {
    (normal.normalize() * 127.5 + 127.5)
        .round()
        .extend(255.0)
        .to_array()
        .map(|value| value as u8)
}

pub fn with_normals(map: NormalMap) -> BlinnPhongMaterial {
    BlinnPhongMaterial {
        normal_map: Some(map),
        ..matte()
    }
}

#[test]
fn a_flat_normal_map_from_a_plain_load_changes_nothing() {
    let mut stage = lit_stage(3, 1);
    stage.png("flat.png", 4, 4, |_, _| [128, 128, 255, 255]);
    let image = stage.load::<Image>("flat.png");
    stage.show(0, with_normals(image.clone().into()));
    for (cell, normal_map_texture) in [(1, None), (2, Some(image))] {
        let material = stage.add(StandardMaterial {
            normal_map_texture,
            ..default()
        });
        stage.mesh(
            Mesh::from(Rectangle::new(1.0, 1.0))
                .with_generated_tangents()
                .unwrap(),
            material,
            stage.place(cell),
        );
    }
    for picture in [stage.shot(), stage.reload("flat.png")] {
        picture.crop(0).assert_all("flat", 2, lit(Vec3::Z));
        picture
            .crop(2)
            .assert_like("flat on StandardMaterial", 2, &picture.crop(1));
    }
}

#[test]
fn normal_maps_tilt_the_right_way_on_any_mesh() {
    let mut stage = lit_stage(9, 2);
    let tilt = Vec3::new(0.3, 0.5, 0.8).normalize();
    stage.png("up.png", 2, 2, |_, _| stored(tilt));
    stage.png("down.png", 2, 2, |_, _| {
        stored(tilt * Vec3::new(1.0, -1.0, 1.0))
    });
    let map = NormalMap::from(stage.load::<Image>("up.png"));
    let two_channels = stage.add(image_of(1, 1, TextureFormat::Rg8Unorm, |_, _| {
        stored(tilt)[..2].into()
    }));
    let quad = Mesh::from(Rectangle::new(1.0, 1.0));
    let mirrored_uvs = quad.clone().with_inserted_attribute(
        Mesh::ATTRIBUTE_UV_0,
        vec![[0.0_f32, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]],
    );
    let (flipped, plain) = (tilt * Vec3::new(-1.0, 1.0, 1.0), Transform::IDENTITY);
    let both_sides = BlinnPhongMaterial {
        double_sided: true,
        ..with_normals(map.clone())
    };
    // A quarter turn of the UVs turns the picture clockwise.
    let turned = BlinnPhongMaterial {
        uv: UvTransform {
            rotation: 90.0,
            ..default()
        },
        ..with_normals(map.clone())
    };
    let cases = [
        (quad.clone(), with_normals(map.clone()), plain, tilt),
        (
            Cuboid::from_length(1.0).into(),
            with_normals(NormalMap {
                strength: 0.0,
                ..map.clone()
            }),
            plain,
            Vec3::Z,
        ),
        (
            quad.clone(),
            with_normals(NormalMap {
                flip_green: true,
                ..stage.load::<Image>("down.png").into()
            }),
            plain,
            tilt,
        ),
        (
            quad.clone(),
            with_normals(NormalMap {
                strength: 0.5,
                ..map.clone()
            }),
            plain,
            tilt * Vec3::new(0.5, 0.5, 1.0),
        ),
        (quad.clone(), with_normals(two_channels.into()), plain, tilt),
        (mirrored_uvs, with_normals(map.clone()), plain, flipped),
        (
            quad.clone(),
            both_sides.clone(),
            plain.with_scale(Vec3::new(-1.0, 1.0, 1.0)),
            flipped,
        ),
        (
            quad.clone(),
            both_sides,
            plain.with_rotation(Quat::from_rotation_y(std::f32::consts::PI)),
            tilt * Vec3::new(1.0, -1.0, 1.0),
        ),
        (quad, turned, plain, Vec3::new(tilt.y, -tilt.x, tilt.z)),
    ];
    for (cell, (mesh, material, place, _)) in (0..).zip(cases.clone()) {
        let material = stage.add(material);
        stage.mesh(mesh.clone(), material.clone(), stage.place(cell) * place);
        stage.mesh(
            mesh.with_generated_tangents().unwrap(),
            material,
            stage.place(cell + 9) * place,
        );
    }
    stage.shot().assert_matches("normal maps", 2, |x, _| {
        Some(lit(cases[(x / CELL) as usize].3))
    });
}

#[test]
fn a_dome_is_bright_on_top_and_a_cuboid_needs_no_tangents() {
    let mut stage = lit_stage(3, 1);
    let dome = |x: u32, y: u32| Vec3::new(x as f32 - 15.5, 15.5 - y as f32, 24.0);
    stage.png("dome.png", 32, 32, |x, y| stored(dome(x, y)));
    let material = stage.add(with_normals(stage.load::<Image>("dome.png").into()));
    stage.cell(0, material.clone());
    let (cube, turn) = (
        Mesh::from(Cuboid::from_length(0.55)),
        Quat::from_euler(EulerRot::XYZ, 0.6, 0.7, 0.0),
    );
    stage.mesh(
        cube.clone(),
        material.clone(),
        stage.place(1).with_rotation(turn),
    );
    stage.mesh(
        cube.with_generated_tangents().unwrap(),
        material,
        stage.place(2).with_rotation(turn),
    );
    let picture = stage.shot();
    picture.crop(0).assert_matches("dome", 3, |x, y| {
        Some(lit(dome(x, y))).filter(|lit| lit[0] > 90)
    });
    assert!(picture.crop(1).share_unlike(&picture.crop(2), 3) < 0.01);
}

#[test]
fn a_height_ramp_gives_the_analytic_normal_at_any_depth_size_and_distance() {
    let mut stage = Stage::new(2, 2);
    let camera = stage.camera_at(default(), default());
    stage.sun(TO_LIGHT, 0.9);
    // 8 bits cannot hold this gentle ramp, so it would show terraces if it were cut to them.
    let gentle = |side: u32| {
        image::ImageBuffer::from_fn(side, side, move |x, _| {
            image::Luma([30_000 + (x * 1024 / side) as u16])
        })
    };
    gentle(64).save(stage.path("64.png")).unwrap();
    gentle(512).save(stage.path("512.png")).unwrap();
    stage.png("8.png", 64, 64, |x, _| grey(x as u8 * 4));
    let floats = stage.add(image_of(64, 64, TextureFormat::R32Float, |x, _| {
        (x as f32 / 64.0).to_le_bytes().into()
    }));
    let material = stage.add(matte());
    stage.mesh(Rectangle::new(8.0, 8.0), material.clone(), default());
    for (image, rise) in [
        (stage.load("64.png"), 1.0 / 64.0),
        (stage.load("512.png"), 1.0 / 64.0),
        (stage.load("8.png"), 1.0),
        (floats, 1.0),
    ] {
        stage.change(&material, |material| {
            material.bump_map = Some(BumpMap {
                depth: 4.0 / rise,
                ..image.into()
            })
        });
        for away in [1.0, 6.0] {
            stage
                .entity(camera)
                .insert(Transform::from_xyz(0.0, 0.0, away));
            stage.shot().assert_all(
                &format!("ramp of {rise} from {away}"),
                if rise == 1.0 { 8 } else { 2 },
                lit(Vec3::new(-0.5, 0.0, 1.0)),
            );
        }
    }
}

#[test]
fn a_bump_map_matches_the_normal_map_of_its_heights_and_adds_to_one() {
    let mut stage = lit_stage(3, 1);
    let angle = |texel: u32| (texel as f32 + 0.5) / 32.0 * std::f32::consts::TAU;
    let height = |x, y| 0.5 + 0.25 * angle(x).sin() + 0.25 * angle(y).cos();
    let slope = |x, y| {
        Vec3::new(-angle(x).cos(), -angle(y).sin(), 0.0) * 0.25 * std::f32::consts::TAU * 0.2
    };
    image::ImageBuffer::from_fn(32, 32, |x, y| {
        image::Luma([(height(x, y) * 65535.0) as u16])
    })
    .save(stage.path("heights.png"))
    .unwrap();
    stage.png("normals.png", 32, 32, |x, y| stored(slope(x, y) + Vec3::Z));
    let bump_map = Some(BumpMap {
        depth: 0.2,
        ..stage.load::<Image>("heights.png").into()
    });
    let normals = with_normals(stage.load::<Image>("normals.png").into());
    stage.show(
        0,
        BlinnPhongMaterial {
            bump_map: bump_map.clone(),
            ..matte()
        },
    );
    stage.show(1, normals.clone());
    stage.show(
        2,
        BlinnPhongMaterial {
            bump_map,
            ..normals
        },
    );
    stage.shot().assert_matches("bump and normal", 3, |x, y| {
        Some(lit(
            slope(x % 32, y) * if x < 64 { 1.0 } else { 2.0 } + Vec3::Z
        ))
        .filter(|lit| lit[0] > 60)
    });
}

#[test]
fn reflections_find_the_right_face_and_level() {
    let mut stage = Stage::new(6, 1);
    stage.camera();
    let faces = [RED, GREEN, BLUE, WHITE, MAGENTA, grey(90)];
    stage.png("cube.png", 8, 48, |_, y| faces[y as usize / 8]);
    stage.png("ball.png", 8, 8, |_, y| if y < 4 { RED } else { BLUE });
    let cube = ReflectionMap::from(stage.load::<Image>("cube.png"));
    let ball = ReflectionMap {
        projection: ReflectionProjection::Sphere,
        ..stage.load::<Image>("ball.png").into()
    };
    let biased = ball.clone().with_sampler(SamplerPreset {
        lod_bias: Some(3.0),
        ..default()
    });
    let maps = [
        cube.clone(),
        ReflectionMap {
            reflectivity: 0.5,
            ..cube
        },
        ball.clone(),
        ReflectionMap { blur: 1.0, ..ball },
        biased,
    ];
    for (cell, map) in (0..).zip(maps) {
        let material = stage.add(BlinnPhongMaterial {
            reflection_map: Some(map),
            ..matte()
        });
        stage.mesh(
            Sphere::new(0.5).mesh().uv(64, 32),
            material,
            stage.place(cell),
        );
    }
    let picture = stage.shot();
    let seen =
        [(27, 16), (4, 16), (16, 4), (16, 27), (16, 16)].map(|(x, y)| picture.within(0, x, y));
    assert_eq!(
        seen,
        [RED, GREEN, BLUE, WHITE, grey(90)],
        "+Z is the cube's -Z face, as in Bevy's skybox"
    );
    assert_near(picture.within(1, 27, 16), [188, 0, 0, 255], 1);
    assert_eq!(
        [picture.within(2, 16, 6), picture.within(2, 16, 26)],
        [RED, BLUE]
    );
    for cell in [3, 4] {
        assert_near(picture.within(cell, 16, 6), [188, 0, 188, 255], 1);
    }
}

#[test]
fn uvs_scale_turn_and_shift_in_that_order_on_either_set() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    let coordinates = stage.add(image_of(64, 64, TextureFormat::Rgba8UnormSrgb, |x, y| {
        vec![x as u8 * 4, y as u8 * 4, 0, 255]
    }));
    let uv = UvTransform {
        scale: Vec2::new(0.3, 0.4),
        rotation: 30.0,
        offset: Vec2::new(0.2, 0.4),
        ..default()
    };
    let quad = Mesh::from(Rectangle::new(1.0, 1.0))
        .with_inserted_attribute(Mesh::ATTRIBUTE_UV_1, vec![[0.5_f32, 0.25]; 4]);
    for uv_set in 0..2 {
        let material = stage.add(BlinnPhongMaterial {
            uv,
            ..unlit(TextureMap {
                uv_set,
                ..coordinates.clone().into()
            })
        });
        stage.mesh(quad.clone(), material, stage.place(uv_set));
    }
    stage.shot().assert_matches("UV transform", 2, |x, y| {
        let own = if x < CELL {
            (UVec2::new(x, y).as_vec2() + 0.5) / 32.0
        } else {
            Vec2::new(0.5, 0.25)
        };
        let (Vec2 { x: u, y: v }, (sin, cos)) = (own * uv.scale, 30_f32.to_radians().sin_cos());
        let at = (Vec2::new(cos * u + sin * v, cos * v - sin * u) + uv.offset) * 256.0 - 2.0;
        Some([at.x.round() as u8, at.y.round() as u8, 0, 255])
    });
}

#[test]
fn an_atlas_tile_does_not_bleed_under_msaa() {
    let mut stage = Stage::new(2, 2);
    let camera = stage.camera();
    stage.entity(camera).insert(Msaa::Sample4);
    stage.png("atlas.png", 48, 48, |x, y| {
        if (x / 16, y / 16) == (1, 1) {
            GREEN
        } else {
            MAGENTA
        }
    });
    let uv = UvTransform {
        offset: Vec2::splat(1.0 / 3.0 + 1e-4),
        ..tiled(1.0 / 3.0 - 2e-4)
    };
    let material = stage.add(BlinnPhongMaterial {
        uv,
        ..unlit(
            TextureMap::from(stage.load::<Image>("atlas.png")).with_sampler(SamplerPreset::NEAREST),
        )
    });
    stage.mesh(
        Rectangle::new(1.2, 1.2),
        material,
        Transform::from_rotation(Quat::from_rotation_z(0.3)),
    );
    let picture = stage.shot();
    assert!(picture.at(32, 32) == GREEN && picture.pixels.iter().all(|pixel| pixel[0] == 0));
}

#[test]
fn missing_and_unsuitable_images_are_named_and_leave_the_mesh_visible() {
    let mut stage = lit_stage(4, 1);
    stage.png("flat.png", 8, 8, |_, _| RED);
    stage.write("broken.png", "not a picture");
    let integers = stage.add(image_of(1, 1, TextureFormat::R32Uint, |_, _| vec![0; 4]));
    stage.show(0, unlit(stage.load::<Image>("gone.png")));
    stage.show(1, unlit(integers));
    stage.show(
        2,
        BlinnPhongMaterial {
            reflection_map: Some(stage.load::<Image>("flat.png").into()),
            ..matte()
        },
    );
    stage.show(3, with_normals(stage.load::<Image>("broken.png").into()));
    stage.shot().assert_matches("fallbacks", 1, |x, _| {
        Some(if x < 64 { MAGENTA } else { lit(Vec3::Z) })
    });
    for message in [
        "gone.png: error",
        "broken.png: error",
        "R32Uint",
        "flat.png: error: cannot be a `reflection_map`",
    ] {
        stage.assert_problem(message);
    }
}
