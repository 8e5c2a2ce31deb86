//! `TerrainMaterial`: where its layers lie, how they are projected, and what they are made from.

use bevy::{
    core_pipeline::prepass::{DepthPrepass, MotionVectorPrepass, NormalPrepass},
    render::render_resource::TextureFormat,
};
use bevy_texel::{Channel, LayerHeights, LayerNormals};

use crate::{harness::*, supersampled::straight_on};

/// 128 pixels over `side` world units, under ambient light that shows each colour as it is.
fn evenly_lit(side: f32) -> (Stage, Entity) {
    let mut stage = Stage::new(4, 4);
    let camera = straight_on(&mut stage, side);
    stage.insert_resource(GlobalAmbientLight {
        brightness: LUX / std::f32::consts::PI / 0.48,
        ..default()
    });
    (stage, camera)
}

/// Where a pixel's centre lies, from the middle of a picture that is `side` wide.
fn place_of(x: u32, y: u32, side: f32) -> Vec2 {
    Vec2::new(x as f32 - 63.5, 63.5 - y as f32) * side / 128.0
}

fn terrain(layers: impl Into<Vec<TerrainLayer>>) -> TerrainMaterial {
    TerrainMaterial {
        layers: layers.into(),
        specular: Color::BLACK,
        ..default()
    }
}

fn tinted(color: Vec3) -> TerrainLayer {
    TerrainLayer {
        tint: LinearRgba::from_vec3(color).into(),
        ..default()
    }
}

fn bare(mesh: impl Into<Mesh>) -> Mesh {
    mesh.into().with_removed_attribute(Mesh::ATTRIBUTE_UV_0)
}

fn wall(stage: &mut Stage, material: TerrainMaterial) -> Handle<TerrainMaterial> {
    let material = stage.add(material);
    stage.mesh(Rectangle::new(4.0, 4.0), material.clone(), default());
    material
}

fn inside(value: f32, from: f32, to: f32, fade: f32) -> f32 {
    let t = ((value - from).min(to - value) / fade + 0.5).clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}

#[test]
fn layers_lie_by_height_slope_and_both_without_uvs() {
    let (mut stage, _) = evenly_lit(4.0);
    // From, to and fade for the height and the slope.
    const ANY: [f32; 3] = [-1000.0, 1000.0, 1.0];
    let rules = [
        (ANY, ANY),
        ([-100.0, -1.0, 0.5], ANY),
        (ANY, [0.0, 40.0, 10.0]),
        (ANY, [60.0, 75.0, 6.0]),
        ([-0.4, 0.3, 0.3], [95.0, 180.0, 12.0]),
        ([1.7, 100.0, 0.2], ANY),
        ([0.2, 0.8, 1.0], ANY),
        (ANY, [150.0, 180.0, 20.0]),
    ];
    let color = |index: usize| {
        Vec3::from_array([1, 2, 4].map(|bit| if index & bit == 0 { 0.2 } else { 0.8 }))
    };
    let range = |rule: [f32; 3]| (rule != ANY).then(|| Vec2::new(rule[0], rule[1]));
    let layers = rules
        .iter()
        .enumerate()
        .map(|(index, (height, slope))| TerrainLayer {
            height: range(*height),
            height_fade: height[2],
            slope: range(*slope),
            slope_fade: slope[2],
            ..tinted(color(index))
        });
    let material = stage.add(terrain(layers.collect::<Vec<_>>()));
    stage.mesh(
        bare(Sphere::new(2.0).mesh().uv(256, 128)),
        material,
        default(),
    );
    stage.shot().assert_matches("eight rules", 2, |x, y| {
        let at = Some(place_of(x, y, 4.0)).filter(|at| at.length() < 1.95)?;
        let slope = (at.y / 2.0).acos().to_degrees();
        let layers = rules.iter().enumerate();
        Some(pixel(layers.fold(
            Vec3::ZERO,
            |under, (index, ([low, high, fade], [from, to, width]))| {
                let (from, to) = (
                    if *from == 0.0 { -90.0 } else { *from },
                    if *to == 180.0 { 270.0 } else { *to },
                );
                under.lerp(
                    color(index),
                    inside(at.y, *low, *high, *fade) * inside(slope, from, to, *width),
                )
            },
        )))
    });
}

#[test]
fn layers_are_painted_by_a_splat_map_or_by_vertex_colours() {
    let (mut stage, _) = evenly_lit(4.0);
    let layers = [
        tinted(Vec3::splat(0.2)),
        TerrainLayer {
            painted: Some(Channel::G),
            ..tinted(Vec3::new(0.8, 0.2, 0.2))
        },
        TerrainLayer {
            painted: Some(Channel::A),
            height: Some(Vec2::new(-1.0, 9.0)),
            ..tinted(Vec3::new(0.2, 0.2, 0.8))
        },
    ];
    let quad = Mesh::from(Rectangle::new(4.0, 4.0));
    let corners = positions(&quad);
    let paint: Vec<_> = corners
        .iter()
        .map(|at| [1.0, at[0] / 4.0 + 0.5, 0.0, 0.5 - at[1] / 4.0])
        .collect();
    let material = stage.add(terrain(layers));
    let ground = stage.mesh(
        quad.clone()
            .with_inserted_attribute(Mesh::ATTRIBUTE_COLOR, paint),
        material.clone(),
        default(),
    );
    let expected = |x, y| {
        let (at, [green, alpha]) = (
            place_of(x, y, 4.0),
            [x, y].map(|at| (at as f32 + 0.5) / 128.0),
        );
        let under = Vec3::splat(0.2).lerp(Vec3::new(0.8, 0.2, 0.2), green);
        Some(pixel(under.lerp(
            Vec3::new(0.2, 0.2, 0.8),
            alpha * inside(at.y, -1.0, 9.0, 0.5),
        )))
    };
    stage.shot().assert_matches("vertex colours", 1, expected);

    // It is coarse, so a repeat would show at the edges.
    stage.png("splat.png", 64, 64, |x, y| {
        [255, x as u8 * 4 + 2, 0, y as u8 * 4 + 2]
    });
    let (splat, plain) = (stage.load::<Image>("splat.png"), stage.add(quad));
    stage.change(&material, |material| {
        material.splat_map = Some(splat.into())
    });
    stage.entity(ground).insert(Mesh3d(plain));
    stage.shot().assert_matches("splat map", 3, expected);
}

#[test]
fn sand_fills_the_cracks_between_stones() {
    let (mut stage, _) = evenly_lit(4.0);
    // Stripes a quarter of a unit wide, high and low, in a picture's alpha.
    stage.png("stone.png", 128, 128, |x, _| {
        [255, 0, 0, if x / 8 % 2 == 0 { 230 } else { 25 }]
    });
    let image = stage.load::<Image>("stone.png");
    let stone = TerrainLayer {
        diffuse_map: Some(image.clone()),
        height_map: Some(LayerHeights {
            image,
            channel: Channel::A,
        }),
        ..default()
    };
    let sand = TerrainLayer {
        height: Some(Vec2::new(-100.0, 0.0)),
        height_fade: 4.0,
        ..tinted(Vec3::Y)
    };
    wall(&mut stage, terrain([stone, sand]));
    stage.shot().assert_matches("cracks", 1, |x, y| {
        // The sand is at a half, and the stone 0.4 above or below that.
        let lead = 2.0 * inside(place_of(x, y, 4.0).y, -100.0, 0.0, 4.0) - 1.0
            + if x / 8 % 2 == 0 { -0.38 } else { 0.38 };
        (lead.abs() > 0.09).then_some(if lead > 0.0 { GREEN } else { RED })
    });
}

/// The way out of each face of a cube, with the way that is up in its picture.
const FACES: [(Vec3, Vec3); 5] = [
    (Vec3::Y, Vec3::NEG_Z),
    (Vec3::Z, Vec3::Y),
    (Vec3::NEG_Z, Vec3::Y),
    (Vec3::X, Vec3::Y),
    (Vec3::NEG_X, Vec3::Y),
];

#[test]
fn a_checker_on_any_wall_is_square_and_upright() {
    let (mut stage, camera) = evenly_lit(4.0);
    let colors = [RED, GREEN, BLUE, WHITE];
    stage.png("checker.png", 2, 2, |x, y| colors[(x + 2 * y) as usize]);
    let material = stage.file::<TerrainMaterial>(
        "a.terrain.ron",
        r#"(layers: [(diffuse_map: "checker.png", tile_size: 1)], sampler: "nearest")"#,
    );
    stage.mesh(bare(Cuboid::from_length(4.0)), material, default());
    for (out, up) in FACES {
        stage
            .entity(camera)
            .insert(Transform::from_translation(out * 10.0).looking_at(Vec3::ZERO, up));
        stage
            .shot()
            .assert_matches(&format!("from {out}"), 0, |x, y| {
                Some(colors[(x / 16 % 2 + y / 16 % 2 * 2) as usize])
            });
    }
    stage.assert_no_problems();
}

#[test]
fn normals_lean_the_same_way_on_every_side() {
    let mut stage = Stage::with(
        4,
        4,
        Setup {
            motion_vectors: true,
            ..default()
        },
        |_| {},
    );
    let camera = straight_on(&mut stage, 4.0);
    stage.entity(camera).insert((
        DepthPrepass,
        NormalPrepass,
        MotionVectorPrepass,
        Msaa::Sample4,
    ));
    let lean = Vec3::new(0.48, 0.36, 0.8);
    let [r, g, b] = (lean * 127.5 + 128.0).to_array().map(|value| value as u8);
    stage.png("lean.png", 4, 4, |_, _| [r, g, b, 255]);
    stage.png("packed.png", 6, 3, |_, _| [0, 255 - g, 0, r]);
    let packed = LayerNormals {
        flip_green: true,
        packing: bevy_texel::NormalPacking::Dxt5nm,
        ..stage.load::<Image>("packed.png").into()
    };
    let material = stage.add(terrain([TerrainLayer::default()]));
    stage.mesh(bare(Cuboid::from_length(5.0)), material.clone(), default());
    for map in [stage.load::<Image>("lean.png").into(), packed] {
        stage.change(&material, |material| {
            material.layers[0].normal_map = Some(map)
        });
        for (out, up) in FACES {
            let view = Transform::from_translation(out * 10.0).looking_at(Vec3::ZERO, up);
            stage.entity(camera).insert(view);
            let to_light = Vec3::new(0.7, -0.3, 0.6).normalize();
            let sun = stage.sun(view.rotation * to_light, 1.0);
            stage.shot().assert_all(
                &format!("from {out}"),
                2,
                pixel(Vec3::splat(lean.dot(to_light))),
            );
            stage.entity(sun).despawn();
        }
    }
}

#[test]
fn anti_tiling_removes_the_peak_at_one_tile_and_keeps_the_contrast() {
    let (mut stage, _) = evenly_lit(4.0);
    let mut random = fastrand::Rng::with_seed(4);
    let noise: Vec<_> = (0..64).map(|_| encode(0.25 + 0.3 * random.f32())).collect();
    stage.png("noise.png", 8, 8, |x, y| grey(noise[(x + 8 * y) as usize]));
    let layer = TerrainLayer {
        diffuse_map: Some(stage.load("noise.png")),
        tile_size: 0.5,
        ..default()
    };
    let sampler = Some(SamplerPreset::NEAREST.into());
    let material = wall(
        &mut stage,
        TerrainMaterial {
            sampler,
            ..terrain([layer])
        },
    );
    let [tiled, untiled] = [false, true].map(|anti_tiling| {
        stage.change(&material, |material| material.anti_tiling = anti_tiling);
        let values: Vec<_> = stage
            .shot()
            .pixels
            .iter()
            .map(|pixel| decode(pixel[0]))
            .collect();
        let mean = crate::supersampled::mean(&values);
        let covariance = |right: usize, down: usize| {
            let products = (0..128 * 128).map(|at| {
                (values[at] - mean)
                    * (values[(at + right) % 128 + (at / 128 + down) % 128 * 128] - mean)
            });
            products.sum::<f32>() / values.len() as f32
        };
        let peak = [covariance(16, 0), covariance(0, 16), covariance(16, 16)]
            .into_iter()
            .fold(0.0, f32::max);
        (mean, covariance(0, 0).sqrt(), peak / covariance(0, 0))
    });
    assert!(tiled.2 > 0.99 && untiled.2 < 0.1, "{tiled:?} {untiled:?}");
    assert!(
        (untiled.0 / tiled.0 - 1.0).abs() < 0.02,
        "{tiled:?} {untiled:?}"
    );
    assert!(
        (untiled.1 / tiled.1 - 1.0).abs() < 0.06,
        "{tiled:?} {untiled:?}"
    );
}

/// A layer for each band of 16 pixels, from the top.
fn bands(fields: &[&str]) -> String {
    let layers = fields.iter().enumerate().map(|(index, fields)| {
        format!(
            "({fields}, height: (-9, {}), height_fade: 0),",
            2.0 - 0.5 * index as f32
        )
    });
    format!("(layers: [{}])", layers.collect::<String>())
}

fn assert_bands(picture: &Picture, colors: &[[u8; 4]]) {
    picture.assert_matches("bands", 1, |_, y| {
        Some(colors[(y as usize / 16).min(colors.len() - 1)])
    });
}

#[test]
fn images_of_any_size_and_format_reload_and_a_bad_one_spoils_its_layer_alone() {
    let (mut stage, _) = evenly_lit(4.0);
    stage.png("one.png", 1, 1, |_, _| [200, 100, 50, 255]);
    stage.png("odd.png", 37, 91, |_, _| [10, 120, 240, 0]);
    // It is so fine that its mips show.
    stage.png("fine.png", 2048, 2, checker);
    image::ImageBuffer::from_pixel(5, 5, image::Luma([0x8080_u16]))
        .save(stage.path("grey.png"))
        .unwrap();
    stage.write("text.png", "no picture");
    let fields = [
        r#"diffuse_map: "one.png""#,
        r#"diffuse_map: "odd.png""#,
        r#"diffuse_map: "fine.png""#,
        r#"diffuse_map: "grey.png", height_map: "grey.png""#,
        r#"diffuse_map: "absent.png""#,
        r#"diffuse_map: "one.png", normal_map: "text.png""#,
    ];
    let material = stage.file::<TerrainMaterial>("a.terrain.ron", &bands(&fields));
    stage.mesh(Rectangle::new(4.0, 4.0), material.clone(), default());
    let mut colors = [
        [200, 100, 50, 255],
        [10, 120, 240, 255],
        grey(encode(0.5)),
        grey(128),
        MAGENTA,
        MAGENTA,
    ];
    assert_bands(&stage.shot(), &colors);
    stage.assert_problem("absent.png");
    stage.assert_problem("text.png");

    for (file, side, band, color) in [
        ("one.png", 1, 0, GREEN),
        ("odd.png", 300, 1, RED),
        ("absent.png", 3, 4, BLUE),
    ] {
        stage.png(file, side, side, |_, _| color);
        colors[band] = color;
        assert_bands(&stage.reload(file), &colors);
    }

    let mut cube = image_of(1, 6, TextureFormat::Rgba8UnormSrgb, |_, _| WHITE.into());
    cube.reinterpret_stacked_2d_as_array(6).unwrap();
    let cube = stage.add(cube);
    stage.change(&material, |material| {
        material.layers[1].height_map = Some(cube.into())
    });
    colors[1] = MAGENTA;
    assert_bands(&stage.shot(), &colors);
    stage.assert_problem("cannot be a `height_map`");
}

#[test]
fn painted_texels_and_edits_show_in_the_next_frame() {
    let (mut stage, _) = evenly_lit(4.0);
    let image = stage.add(image_of(4, 4, TextureFormat::Rgba8UnormSrgb, |_, _| {
        RED.into()
    }));
    let layer = TerrainLayer {
        diffuse_map: Some(image.clone()),
        tile_size: 0.01,
        ..default()
    };
    let material = wall(&mut stage, terrain([layer]));
    stage.shot().assert_all("first", 0, RED);
    for color in [GREEN, BLUE, WHITE] {
        stage.change(&image, |image| image.data = Some(color.repeat(16)));
        stage.after(1).assert_all("painted", 0, color);
    }
    stage.change(&material, |material| material.layers.push(tinted(Vec3::X)));
    stage.after(1).assert_all("a new layer", 0, RED);
}

#[test]
fn a_file_is_refused_for_a_ninth_layer_or_a_backward_range() {
    let (mut stage, _) = evenly_lit(4.0);
    let material = stage.file::<TerrainMaterial>("a.terrain.ron", "()");
    stage.mesh(Rectangle::new(4.0, 4.0), material, default());
    stage.shot().assert_all("no layers", 0, WHITE);
    stage
        .edit("a.terrain.ron", &bands(&["name: \"a\""; 9]))
        .assert_all("kept", 0, WHITE);
    stage.assert_problem("`layers` takes at most 8");
    stage.edit("a.terrain.ron", "(layers: [(),\n(slope: (40, 10))])");
    stage.assert_problem("a.terrain.ron:2:");
    stage.assert_problem("must give the lower number first");
}

#[test]
fn the_sample_draws_at_a_slant_in_every_tier() {
    let mut stage = Stage::new(4, 4);
    stage.copy_sample_assets();
    stage.camera_at(
        Transform::from_xyz(0.0, 4.0, 14.0).looking_at(Vec3::ZERO, Vec3::Y),
        default(),
    );
    stage.sun(Vec3::ONE, 1.0);
    let material = stage.load::<TerrainMaterial>("materials/hills.terrain.ron");
    stage.mesh(Sphere::new(5.0), material.clone(), default());
    stage.mesh(
        Plane3d::new(Vec3::Y, Vec2::splat(500.0)),
        material,
        Transform::from_xyz(0.0, 1.2, 0.0),
    );
    for tier in ["high", "medium", "low"] {
        stage.insert_resource(Quality::new(tier));
        let picture = stage.shot();
        let ([red, green, blue, _], snow) = (picture.at(10, 120), picture.at(66, 15));
        assert!(
            green > red && green > blue && snow[2] > 180,
            "{tier}: {red} {green} {blue}, {snow:?}"
        );
        assert_eq!(stage.world().resource::<Problems>().errors().count(), 0);
    }
}

#[test]
fn a_compressed_image_with_a_clamping_sampler_tiles() {
    let (mut stage, _) = evenly_lit(4.0);
    // Two BC1 blocks, each of its first colour alone.
    let blocks = [0xf800_u64, 0x001f].map(u64::to_le_bytes).concat();
    let mut image = image_of(8, 4, TextureFormat::Rgba8UnormSrgb, |_, _| BLACK.into());
    (image.data, image.texture_descriptor.format) = (Some(blocks), TextureFormat::Bc1RgbaUnormSrgb);
    image.sampler = bevy::image::ImageSampler::nearest();
    let layer = TerrainLayer {
        diffuse_map: Some(stage.add(image)),
        tile_size: 1.0,
        ..default()
    };
    wall(&mut stage, terrain([layer]));
    // WebGL2's limits here come without compression.
    let colors = if crate::webgl2::is_on() {
        [MAGENTA; 2]
    } else {
        [RED, BLUE]
    };
    stage
        .shot()
        .assert_matches("stripes", 0, |x, _| Some(colors[x as usize / 16 % 2]));
}

#[test]
fn the_editor_changes_a_layer() {
    const FILE: &str = "0.terrain.ron";
    let mut artist = crate::artist::Artist::in_folder("()", |stage| {
        stage.write(FILE, "(layers: [(name: \"sand\")])")
    });
    artist.click("Materials");
    artist.choose("File", FILE);
    artist.set("tile size", "7");
    artist.click("Save");
    assert_eq!(
        artist.text(FILE),
        "(layers: [(name: \"sand\", tile_size: 7)])"
    );
}
