//! Images and materials that change while the game runs.

use bevy::{
    math::Affine2,
    render::{
        render_asset::{RenderAssetBytesPerFrame, RenderAssets},
        render_resource::TextureFormat,
        texture::GpuImage,
    },
};

use crate::harness::*;

fn stage(columns: u32) -> Stage {
    let mut stage = Stage::new(columns, 1);
    stage.camera();
    stage
}

fn builds(stage: &Stage) -> usize {
    stage.world().resource::<MipProgress>().done
}

pub fn gpu_textures(stage: &mut Stage, image: &Handle<Image>) -> usize {
    let id = image.id();
    stage.samplers(move |samplers| samplers.info(id).unwrap().gpu_textures)
}

pub fn paint(stage: &mut Stage, image: &Handle<Image>, texel: &[u8]) {
    stage.change(image, |image| {
        image.data = Some(texel.repeat((image.width() * image.height()) as usize));
    });
}

/// So small on screen that it shows the image's last level.
pub fn distant(image: &Handle<Image>) -> StandardMaterial {
    StandardMaterial {
        uv_transform: Affine2::from_scale(Vec2::splat(100.3)),
        ..standard(image)
    }
}

fn quad_with_tangents() -> Mesh {
    let quad = Mesh::from(Rectangle::default());
    quad.with_generated_tangents().unwrap()
}

#[test]
fn a_painted_map_shows_each_stroke_in_its_frame() {
    type Slot = fn(&mut StandardMaterial) -> &mut Option<Handle<Image>>;
    // Bytes of 0 and 255 mean the same whether or not they are read as sRGB.
    let cases: [(&str, Slot, [[u8; 4]; 2]); 3] = [
        (
            "roughness",
            |m| &mut m.metallic_roughness_texture,
            [WHITE, GREEN],
        ),
        (
            "normal",
            |m| &mut m.normal_map_texture,
            [WHITE, [0, 255, 255, 255]],
        ),
        ("occlusion", |m| &mut m.occlusion_texture, [WHITE, BLACK]),
    ];
    let mut stage = Stage::new(3, 2);
    stage.camera();
    stage.sun(Vec3::new(0.6, 0.0, 1.0), 0.5);
    stage.insert_resource(GlobalAmbientLight {
        brightness: 300.0,
        ..default()
    });
    for (name, slot, strokes) in cases {
        // The first column is painted, and the other two hold its two states.
        let images = [0, 0, 1].map(|stroke| {
            stage.add(image_of(8, 8, TextureFormat::Rgba8UnormSrgb, |_, _| {
                strokes[stroke].into()
            }))
        });
        let mut quads = Vec::new();
        for (cell, image) in (0..).zip(&images) {
            let mut material = StandardMaterial {
                metallic: f32::from(name == "roughness"),
                perceptual_roughness: 1.0,
                ..default()
            };
            *slot(&mut material) = Some(image.clone());
            let ours = stage.add(BlinnPhongMaterial::from(&material));
            let theirs = stage.add(material);
            quads.push(stage.mesh(quad_with_tangents(), theirs, stage.place(cell)));
            quads.push(stage.mesh(quad_with_tangents(), ours, stage.place(cell + 3)));
        }
        // Painted from its first frame, and then again once it has had time to be repaired.
        for round in 0..2 {
            let frames: Vec<_> = (0..24)
                .map(|frame| {
                    paint(&mut stage, &images[0], &strokes[frame % 2]);
                    stage.after(1)
                })
                .collect();
            let settled = stage.shot();
            // Bevy's first frames may lack a pipeline.
            for (frame, picture) in (0..).zip(&frames).skip(4 - round * 4) {
                for row in [0, 3] {
                    assert_ne!(settled.middle(row + 1), settled.middle(row + 2), "{name}");
                    let wanted = settled.middle(row + 1 + frame % 2);
                    assert_eq!(
                        picture.middle(row),
                        wanted,
                        "{name}, cell {row}, frame {frame}"
                    );
                }
            }
        }
        quads
            .into_iter()
            .for_each(|quad| stage.entity(quad).despawn());
    }
}

#[test]
fn a_painted_grey_image_shows_each_stroke_and_rests_as_grey() {
    let mut stage = stage(1);
    let image = stage.add(image_of(8, 8, TextureFormat::R8Unorm, |_, _| vec![0]));
    stage.show(0, unlit(image.clone()));
    for frame in 0..24 {
        let byte = 20 + frame * 9;
        paint(&mut stage, &image, &[byte]);
        let red = stage.after(1).middle(0)[0];
        assert!(
            frame < 4 || red.abs_diff(encode(f32::from(byte) / 255.0)) <= 1,
            "frame {frame}"
        );
    }
    assert!(builds(&stage) <= 1, "it is not rebuilt for each stroke");
    paint(&mut stage, &image, &[55]);
    stage.shot().assert_all("at rest", 1, grey(128));
    paint(&mut stage, &image, &[255]);
    stage
        .after(1)
        .assert_all("a single stroke stays grey", 0, WHITE);
}

#[test]
fn no_level_keeps_an_old_picture() {
    // One that is rebuilt within the frame of a single stroke, and one that is too large for that.
    for side in [64, 1500] {
        let mut stage = stage(3);
        stage.png("a.png", side, side, |_, _| RED);
        let image = stage.load("a.png");
        stage.show(0, distant(&image));
        stage.show(1, BlinnPhongMaterial::from(&distant(&image)));
        let blended = StandardMaterial {
            alpha_mode: AlphaMode::Blend,
            ..distant(&image)
        };
        stage.show(2, blended);
        stage.shot().assert_all("before", 0, RED);
        let before = builds(&stage);
        for (frame, color) in [GREEN, BLUE, WHITE].repeat(4).into_iter().enumerate() {
            paint(&mut stage, &image, &color);
            stage
                .after(1)
                .assert_all(&format!("stroke {frame} on {side}"), 0, color);
        }
        assert!(
            builds(&stage) <= before + 2,
            "only the first stroke may be built"
        );
        stage.change(&image, |image| {
            let texels = (0..side * side).flat_map(|index| checker(index % side, index / side));
            image.data = Some(texels.collect());
        });
        stage.shot().assert_all("its mips are back", 2, grey(188));
    }
}

#[test]
fn a_flipbook_animates_and_each_page_is_built_once() {
    let mut stage = stage(1);
    stage.sun(Vec3::new(1.0, 0.0, 1.0), 0.9);
    let pages: Vec<Handle<Image>> = (0..8)
        .map(|page| {
            let file = format!("{page}.png");
            stage.png(&file, 16, 16, |_, _| [128 + page * 16, 128, 255, 255]);
            stage.load(&file)
        })
        .collect();
    stage.until(|stage| {
        let images = stage.world().resource::<Assets<Image>>();
        pages.iter().all(|page| images.contains(page))
    });
    let material = stage.add(BlinnPhongMaterial {
        normal_map: Some(pages[0].clone().into()),
        ..matte()
    });
    stage.cell(0, material.clone());
    stage.shot();
    let play = |stage: &mut Stage| {
        let frames = pages.iter().map(|page| {
            stage.change(&material, |material| {
                material.normal_map = Some(page.clone().into())
            });
            stage.after(1).middle(0)
        });
        frames.collect::<Vec<_>>()
    };
    assert!(play(&mut stage).windows(2).all(|pair| pair[0] != pair[1]));
    stage.shot();
    for _ in 0..3 {
        for (page, seen) in (0..).zip(play(&mut stage)) {
            let normal = Vec3::new(f32::from(128_u8 + page * 16) / 127.5 - 1.0, 0.0, 1.0);
            let light = 0.9 * normal.normalize().dot(Vec3::new(1.0, 0.0, 1.0).normalize());
            assert_near(seen, pixel(Vec3::splat(light)), 2);
        }
    }
    assert_eq!(builds(&stage), 8);
}

#[test]
fn a_limit_on_uploads_only_delays_them() {
    let mut stage = stage(4);
    let materials = [(); 4].map(|()| stage.add(StandardMaterial::default()));
    for (cell, material) in (0..).zip(&materials) {
        stage.cell(cell, material.clone());
    }
    stage.shot();
    stage.insert_resource(RenderAssetBytesPerFrame::new(1));
    let images = [0, 1, 2, 3].map(|cell| {
        let file = format!("{cell}.png");
        stage.png(&file, 8, 8, checker);
        let image = stage.load(&file);
        stage.change(&materials[cell], |material| *material = distant(&image));
        image
    });
    let on_gpu = |stage: &Stage| {
        let uploaded = stage.render_world().resource::<RenderAssets<GpuImage>>();
        images
            .iter()
            .filter_map(|image| uploaded.get(image))
            .count()
    };
    while on_gpu(&stage) < 4 {
        let before = on_gpu(&stage);
        stage.frames(1);
        assert!(on_gpu(&stage) <= before + 1);
    }
    stage.shot().assert_all("with mips", 1, grey(188));
    for image in &images {
        paint(&mut stage, image, &GREEN);
    }
    stage.after(1).assert_all("painted", 0, GREEN);
    assert_eq!(gpu_textures(&mut stage, &images[3]), 1);
}

fn masked(image: &Handle<Image>, cutoff: f32) -> StandardMaterial {
    StandardMaterial {
        alpha_mode: AlphaMode::Mask(cutoff),
        ..standard(image)
    }
}

/// How many of a cell's columns are not cut out.
fn width_drawn(picture: &Picture, cell: u32) -> u32 {
    (0..CELL)
        .filter(|x| picture.within(cell, *x, 16) == WHITE)
        .count() as u32
}

fn alpha_ramp(stage: &mut Stage) -> Handle<Image> {
    stage.png("a.png", 32, 32, |x, _| [255, 255, 255, x as u8 * 8]);
    stage.load("a.png")
}

#[test]
fn many_cutoffs_share_a_few_textures() {
    let mut stage = Stage::new(10, 4);
    stage.camera();
    let image = alpha_ramp(&mut stage);
    let cutoff = |cell: u32| (cell as f32 * 6.0 + 1.0) / 255.0;
    for cell in 0..40 {
        stage.show(cell, masked(&image, cutoff(cell)));
        if cell < 5 {
            stage.shot();
        }
    }
    let picture = stage.shot();
    for cell in 0..40 {
        assert_eq!(
            width_drawn(&picture, cell),
            32 - (cell * 6 + 1).div_ceil(8),
            "{cell}"
        );
    }
    assert!(gpu_textures(&mut stage, &image) <= 4);
    stage.assert_no_problems();
}

#[test]
fn a_rising_cutoff_rebuilds_nothing() {
    let mut stage = stage(1);
    let image = alpha_ramp(&mut stage);
    let material = stage.add(masked(&image, 0.01));
    stage.cell(0, material.clone());
    stage.shot();
    let before = builds(&stage);
    for step in 1..60 {
        let cutoff = (step * 4 + 1) as f32 / 255.0;
        stage.change(&material, |material| *material = masked(&image, cutoff));
        assert_eq!(
            width_drawn(&stage.after(1), 0),
            32 - (step * 4_u32 + 1).div_ceil(8)
        );
    }
    assert_eq!(builds(&stage), before);
}

#[test]
fn a_build_that_fails_leaves_the_mesh_and_says_why() {
    let mut stage = stage(3);
    let mut trailing = image_of(4, 4, TextureFormat::Rgba8UnormSrgb, |_, _| GREEN.into());
    trailing.data.as_mut().unwrap().extend([0; 12]);
    let trailing = stage.add(trailing);
    stage.png("a.png", 4, 4, |_, _| GREEN);
    let file = stage.load::<Image>("a.png");
    let id = file.id();
    stage.samplers(move |samplers| {
        let options = MipmapOptions {
            alpha_cutoff: Some(f32::NAN),
            ..MipmapOptions::GENERATE
        };
        samplers.set_mipmaps(id, options);
    });
    for (cell, image) in (0..).zip([&trailing, &file]) {
        let material = StandardMaterial {
            base_color: Color::srgb(0.0, 1.0, 0.0),
            unlit: true,
            occlusion_texture: Some(image.clone()),
            ..default()
        };
        stage.show(cell, material);
    }
    let ours = BlinnPhongMaterial {
        normal_map: Some(trailing.clone().into()),
        ..unlit(file.clone())
    };
    stage.show(2, ours);
    stage.after(30).assert_all("as in Bevy", 0, GREEN);
    stage.assert_problem("Image made in code: error: ");
    stage.assert_problem("a.png: error: ");
    stage.assert_problem("`alpha_cutoff`");

    stage.change(&trailing, |image| image.data.as_mut().unwrap().truncate(64));
    stage.samplers(move |samplers| samplers.set_mipmaps(id, default()));
    stage.shot().assert_all("mended", 0, GREEN);
    stage.assert_no_problems();
    let _unseen = stage.add(masked(&file, f32::NAN));
    stage.shot();
    stage.assert_problem("NaN");
}

#[test]
fn a_slot_that_waits_for_its_file_holds_back_no_other_edit() {
    let mut stage = stage(2);
    stage.png("old.png", 2, 2, |_, _| [255, 255, 0, 255]);
    stage.png("new.png", 2, 2, |_, _| [0, 255, 255, 255]);
    let old = stage.load("old.png");
    let (ours, theirs) = (stage.add(unlit(old.clone())), stage.add(standard(&old)));
    drop(old);
    stage.cell(0, ours.clone());
    stage.cell(1, theirs.clone());
    stage.shot();
    let (release, held) = std::sync::mpsc::channel::<()>();
    let held = std::sync::Mutex::new(held);
    let slow: Handle<Image> = stage
        .world()
        .resource::<AssetServer>()
        .add_async(async move {
            while held.lock().unwrap().try_recv().is_err() {
                bevy::tasks::futures_lite::future::yield_now().await;
            }
            let image = image_of(1, 1, TextureFormat::Rgba8UnormSrgb, |_, _| BLACK.into());
            Ok::<_, std::io::Error>(image)
        });
    let green = Color::srgb(0.0, 1.0, 0.0);
    stage.change(&ours, |material| {
        (material.diffuse_map, material.diffuse) = (Some(slow.clone().into()), green);
    });
    stage.change(&theirs, |material| {
        (material.base_color_texture, material.base_color) = (Some(slow.clone()), green);
    });
    let meanwhile: Vec<_> = (0..6).map(|_| stage.after(1)).collect();
    release.send(()).unwrap();
    for picture in meanwhile {
        picture.assert_all("the new tint on the old map", 0, GREEN);
    }
    stage.shot().assert_all("the new map", 0, BLACK);
}

#[test]
fn a_material_made_in_code_waits_for_what_it_names() {
    use bevy::asset::VisitAssetDependencies;
    fn dependencies(asset: &impl VisitAssetDependencies) -> usize {
        let mut count = 0;
        asset.visit_dependencies(&mut |_| count += 1);
        count
    }
    let mut stage = stage(1);
    let (image, preset) = (
        stage.load::<Image>("missing.png"),
        stage.file::<SamplerPreset>("a.sampler.ron", "()"),
    );
    let map = TextureMap::from(image.clone()).with_sampler(preset.clone());
    let water = WaterMaterial {
        diffuse_map: Some(map.clone()),
        ripples: vec![image.clone().into(); 2],
        ..default()
    };
    let rules = vec![TextureRule {
        sampler: Some(preset.into()),
        ..default()
    }];
    assert_eq!(dependencies(&water), 4);
    assert_eq!(dependencies(&TextureRules { rules, ..default() }), 1);

    let server = stage.world().resource::<AssetServer>().clone();
    stage.png("a.png", 2, 2, checker);
    let sound = server.add(unlit(stage.load::<Image>("a.png")));
    let broken = server.add(unlit(map));
    stage.until(|_| server.is_loaded_with_dependencies(&sound));
    assert!(server.is_loaded(&stage.load::<Image>("a.png")));
    stage.until(|_| server.recursive_dependency_load_state(&broken).is_failed());
}

#[test]
fn a_stacked_cube_map_has_the_levels_of_one_face() {
    let mut stage = stage(1);
    stage.png("cube.png", 64, 64 * 6, checker);
    let image = stage.load::<Image>("cube.png");
    let mirror = BlinnPhongMaterial {
        reflection_map: Some(image.clone().into()),
        ..default()
    };
    stage.show(0, mirror);
    stage.shot();
    let (levels, bytes) = stage.samplers(move |samplers| {
        let info = samplers.info(&image).unwrap();
        (info.mip_levels, info.gpu_bytes)
    });
    let chain = 6 * 4 * (4096 + 1024 + 256 + 64 + 16 + 4 + 1);
    assert_eq!((levels, bytes), (7, 64 * 64 * 6 * 4 + chain));
}
