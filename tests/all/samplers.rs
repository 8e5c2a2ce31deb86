//! Presets on every kind of texture.

use bevy::{
    asset::RenderAssetUsages,
    image::{ImageLoaderSettings, ImageSampler},
    pbr::{ExtendedMaterial, MaterialExtension},
    render::{
        render_asset::RenderAssets,
        render_resource::{AsBindGroup, TextureFormat},
        texture::GpuImage,
    },
};

use crate::harness::*;

/// Two texels, red and blue. Near the middle of a quad, only a nearest filter gives pure red.
fn halves(x: u32, _: u32) -> [u8; 4] {
    [RED, BLUE][x as usize]
}

fn is_nearest(picture: &Picture, cell: u32) -> bool {
    let near_middle = picture.within(cell, 14, 16);
    assert!(near_middle[0] > 128, "cell {cell} is {near_middle:?}");
    near_middle == RED
}

fn gpu_image(stage: &Stage, image: &Handle<Image>) -> GpuImage {
    stage
        .render_world()
        .resource::<RenderAssets<GpuImage>>()
        .get(image)
        .unwrap()
        .clone()
}

#[derive(Asset, AsBindGroup, Clone, Default, Reflect)]
struct Extension {}

impl MaterialExtension for Extension {}

type Extended = ExtendedMaterial<StandardMaterial, Extension>;

#[test]
fn one_png_has_two_samplers_in_either_load_order() {
    for image_first in [true, false] {
        let mut stage = Stage::new(2, 1);
        stage.camera();
        stage.png("a.png", 2, 1, halves);
        let image = stage.load::<Image>("a.png");
        if image_first {
            stage.until(|stage| stage.world().resource::<Assets<Image>>().contains(&image));
        }
        let presets = [
            SamplerPreset::NEAREST.with_address(Address::Repeat),
            SamplerPreset::BILINEAR.with_address(Address::ClampToEdge),
        ];
        for (cell, preset) in (0..).zip(presets) {
            let source = image.clone();
            let variant = stage.samplers(move |samplers| samplers.variant(&source, preset));
            stage.show(
                cell,
                StandardMaterial {
                    uv_transform: bevy::math::Affine2::from_scale(Vec2::splat(2.0)),
                    ..standard(&variant)
                },
            );
        }
        let picture = stage.shot();
        picture
            .crop(0)
            .assert_matches("repeating and nearest", 0, |x, _| {
                Some(halves(x / 8 % 2, 0))
            });
        picture
            .crop(1)
            .assert_matches("clamped and linear", 2, |x, _| {
                Some(pixel(Vec3::X.lerp(
                    Vec3::Z,
                    ((x as f32 + 0.5) / 8.0 - 0.5).clamp(0.0, 1.0),
                )))
            });
        let id = image.id();
        assert_eq!(
            stage.samplers(move |samplers| samplers.info(id).unwrap().gpu_textures),
            1
        );
        stage.png("a.png", 2, 1, |_, _| GREEN);
        stage
            .reload("a.png")
            .assert_all("both follow the edit", 0, GREEN);
    }
}

#[test]
fn a_preset_changes_only_what_it_names() {
    for nearest_by_default in [false, true] {
        let mut stage = Stage::with(
            1,
            1,
            Setup {
                nearest_by_default,
                ..default()
            },
            |_| {},
        );
        stage.camera();
        stage.png("a.png", 2, 1, halves);
        let image = stage.load("a.png");
        let one_tile_on = bevy::math::Affine2::from_translation(Vec2::X);
        stage.show(
            0,
            StandardMaterial {
                uv_transform: one_tile_on,
                ..standard(&image)
            },
        );
        stage.shot().assert_all("Bevy clamps", 0, BLUE);
        let preset = stage.file::<SamplerPreset>("a.sampler.ron", "(address: Repeat)");
        stage.samplers(move |samplers| samplers.assign(&image, preset));
        assert_eq!(is_nearest(&stage.shot(), 0), nearest_by_default);
    }
}

#[test]
fn bad_edits_keep_the_last_good_preset() {
    let mut stage = Stage::new(1, 1);
    stage.camera();
    stage.png("a.png", 2, 1, halves);
    stage.write("a.sampler.ron", "(filter: Nearest)");
    let material = stage.file::<BlinnPhongMaterial>(
        "a.blinn_phong.ron",
        r#"(unlit: true, diffuse_map: (image: "a.png", sampler: "a.sampler.ron"))"#,
    );
    stage.cell(0, material);
    let good = stage.shot();
    assert!(is_nearest(&good, 0));
    for (text, message) in [
        (
            "(filter: Nearest, anisotropy: 8)",
            "a.sampler.ron:1:31: error: `anisotropy`",
        ),
        (
            "(filter: Linear,\n lod_min: 4, lod_max: 1)",
            "a.sampler.ron:2:11: error: `lod_min`",
        ),
        ("(filter: Line", "a.sampler.ron:1:"),
        ("(filter: Nearest, compare: Less)", "error: `compare`"),
    ] {
        stage
            .edit("a.sampler.ron", text)
            .assert_like(text, 0, &good);
        stage.assert_problem(message);
    }
    assert!(!is_nearest(
        &stage.edit("a.sampler.ron", "(filter: Linear)"),
        0
    ));
    stage.assert_no_problems();
}

#[test]
fn rules_cover_a_folder_and_give_way_in_order() {
    let mut stage = Stage::new(10, 5);
    stage.camera();
    let rules = r#"(rules: [(path: "art/*", sampler: "nearest"), (path: "art/7.png", sampler: "bilinear")])"#;
    let rules = stage.file("game.textures.ron", rules);
    stage.insert_resource(ActiveTextureRules(rules));
    let mut images = Vec::new();
    for cell in 0..50 {
        let file = if cell == 49 {
            "art/deeper/49.png".into()
        } else {
            format!("art/{cell}.png")
        };
        stage.png(&file, 2, 1, halves);
        images.push(stage.load(&file));
        stage.show(cell, standard(&images[cell as usize]));
        if cell == 24 {
            stage.shot();
        }
    }
    let nearest = |picture: Picture| {
        (0..50)
            .filter(|cell| is_nearest(&picture, *cell))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        nearest(stage.shot()),
        (0..49).filter(|cell| *cell != 7).collect::<Vec<_>>()
    );
    let (seventh, first) = (images[7].id(), images[0].id());
    let (preset, rule) = stage.samplers(move |samplers| {
        let info = samplers.info(seventh).unwrap();
        (info.preset.unwrap().to_string(), info.rule.unwrap().0)
    });
    assert_eq!((preset.as_str(), rule), ("bilinear", 1));

    stage.samplers(move |samplers| samplers.assign(first, SamplerPreset::BILINEAR));
    stage.show(
        1,
        unlit(TextureMap::from(images[0].clone()).with_sampler(SamplerPreset::NEAREST)),
    );
    assert!(!is_nearest(&stage.shot(), 0), "an assignment beats a rule");
    stage.samplers(move |samplers| samplers.clear(first));
    assert!(is_nearest(&stage.shot(), 0));
    assert_eq!(
        nearest(stage.edit("game.textures.ron", "()"))
            .iter()
            .filter(|cell| **cell != 1)
            .count(),
        0
    );
}

#[test]
fn every_kind_of_material_follows_a_swap_and_a_resize() {
    let mut stage = Stage::with(3, 1, default(), |app| {
        app.add_plugins(MaterialPlugin::<Extended>::default())
            .register_texel_material::<Extended>();
    });
    stage.camera();
    stage.png("a.png", 2, 1, halves);
    let image = stage.load::<Image>("a.png");
    stage.show(0, unlit(image.clone()));
    stage.show(1, standard(&image));
    stage.show(
        2,
        Extended {
            base: standard(&image),
            extension: default(),
        },
    );
    let before = stage.shot();
    let texture = gpu_image(&stage, &image).texture.id();
    let id = image.id();
    stage.samplers(move |samplers| samplers.assign(id, SamplerPreset::NEAREST));
    let after = stage.after(2);
    assert!((0..3).all(|cell| !is_nearest(&before, cell) && is_nearest(&after, cell)));
    assert_eq!(
        gpu_image(&stage, &image).texture.id(),
        texture,
        "nothing was uploaded"
    );

    // A late event of the swap would pass for the end of the reload.
    stage.shot();
    stage.png("a.png", 4, 2, |x, _| [GREEN, WHITE][x as usize % 2]);
    stage.reload("a.png").assert_matches("resized", 0, |x, _| {
        Some([GREEN, WHITE][x as usize / 8 % 2])
    });
    let changes = stage.world().resource::<Changes>().0;
    stage.after(5);
    assert_eq!(
        stage.world().resource::<Changes>().0,
        changes,
        "idle frames modify no asset"
    );
}

#[test]
fn sprites_ui_and_2d_materials_follow() {
    let mut stage = Stage::new(4, 1);
    stage.spawn((Camera2d, Msaa::Off, IsDefaultUiCamera));
    stage.png("a.png", 2, 1, halves);
    let image = stage.load::<Image>("a.png");
    let size = Vec2::splat(CELL as f32);
    let sprite = |image| Sprite {
        image,
        custom_size: Some(size),
        ..default()
    };
    stage.spawn((sprite(image.clone()), Transform::from_xyz(-48.0, 0.0, 0.0)));
    stage.spawn((
        ImageNode::new(image.clone()).with_mode(NodeImageMode::Stretch),
        Node {
            left: px(32),
            width: px(32),
            height: px(32),
            ..default()
        },
    ));
    let (mesh, material) = (
        stage.add(Mesh::from(Rectangle::from_size(size))),
        stage.add(ColorMaterial::from(image.clone())),
    );
    stage.spawn((
        Mesh2d(mesh),
        MeshMaterial2d(material),
        Transform::from_xyz(16.0, 0.0, 0.0),
    ));
    let source = image.clone();
    let variant =
        stage.samplers(move |samplers| samplers.variant(&source, SamplerPreset::BILINEAR));
    stage.spawn((sprite(variant), Transform::from_xyz(48.0, 0.0, 0.0)));
    stage.until(|stage| stage.world().resource::<Assets<Image>>().contains(&image));
    let filters = |picture: Picture| [0, 1, 2, 3].map(|cell| is_nearest(&picture, cell));
    assert_eq!(filters(stage.shot()), [false; 4]);
    let id = image.id();
    stage.samplers(move |samplers| samplers.assign(id, SamplerPreset::NEAREST));
    assert_eq!(filters(stage.after(2)), [true, true, true, false]);
}

#[test]
fn a_render_world_only_image_swaps_and_gets_mips_later() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    stage.png("a.png", 2, 1, halves);
    let loader = stage.world().resource::<AssetServer>().load_builder();
    let image: Handle<Image> = loader
        .with_settings(|s: &mut ImageLoaderSettings| {
            s.asset_usage = RenderAssetUsages::RENDER_WORLD
        })
        .load("a.png");
    stage.until(|stage| {
        stage
            .world()
            .resource::<Assets<Image>>()
            .get(&image)
            .is_some_and(|image| image.data.is_none())
    });
    stage.show(0, standard(&image));
    stage.show(
        1,
        BlinnPhongMaterial {
            uv: tiled(64.0),
            ..unlit(image.clone())
        },
    );
    stage
        .shot()
        .crop(1)
        .assert_all("its last level", 1, [188, 0, 188, 255]);
    let texture = gpu_image(&stage, &image).texture.id();
    let id = image.id();
    stage.samplers(move |samplers| samplers.assign(id, SamplerPreset::NEAREST));
    assert!(is_nearest(&stage.after(2), 0));
    assert_eq!(gpu_image(&stage, &image).texture.id(), texture);
    stage.samplers(move |samplers| samplers.clear(id));
    stage.change(&image, |image| image.sampler = ImageSampler::nearest());
    assert!(
        is_nearest(&stage.shot(), 0),
        "its own sampler can still change"
    );
    stage.change(&image, |image| image.texture_descriptor.size.width = 1);
    stage
        .shot()
        .assert_all("so can its size, for a blank texture", 0, BLACK);
    stage.assert_no_problems();
}

#[derive(Asset, AsBindGroup, Clone, Reflect)]
struct Unfiltered {
    #[texture(0, filterable = false)]
    #[sampler(1, sampler_type = "non_filtering")]
    floats: Handle<Image>,
    #[texture(2, sample_type = "u_int")]
    #[sampler(3, sampler_type = "non_filtering")]
    integers: Handle<Image>,
}

impl Material for Unfiltered {}

#[test]
fn a_broad_rule_spares_what_cannot_filter() {
    let mut stage = Stage::with(
        1,
        1,
        Setup {
            limited: true,
            nearest_by_default: true,
            ..default()
        },
        |app| {
            app.add_plugins(MaterialPlugin::<Unfiltered>::default())
                .register_texel_material::<Unfiltered>();
        },
    );
    stage.camera();
    let rules = stage.file(
        "all.textures.ron",
        r#"(rules: [(path: "**", sampler: "anisotropic")])"#,
    );
    stage.insert_resource(ActiveTextureRules(rules));
    image::ImageBuffer::from_pixel(2, 2, image::Luma([9_u16]))
        .save(stage.path("integers.png"))
        .unwrap();
    stage.write(
        "floats.hdr",
        b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n\x80\x80\x80\x81",
    );
    let loader = stage.world().resource::<AssetServer>().load_builder();
    let integers = loader
        .with_settings(|settings: &mut bevy::image::ImageLoaderSettings| {
            settings.texture_format = Some(TextureFormat::Rgba16Uint)
        })
        .load("integers.png");
    stage.show(
        0,
        Unfiltered {
            floats: stage.load("floats.hdr"),
            integers,
        },
    );
    stage
        .shot()
        .assert_all("Bevy's default shader ran", 0, MAGENTA);
    stage.assert_problem("integers.png: notice: `filter` stays Nearest");
    stage.assert_problem("floats.hdr: notice: `filter` stays Nearest");
}

#[test]
fn what_hardware_lacks_is_named_in_a_notice() {
    let mut stage = Stage::new(1, 1);
    stage.camera();
    stage.png("a.png", 2, 1, halves);
    let image = stage.load("a.png");
    stage.show(0, standard(&image));
    stage.samplers(move |samplers| {
        samplers.assign(
            &image,
            SamplerPreset {
                lod_bias: Some(1.0),
                ..SamplerPreset::PIXEL_ART
            },
        )
    });
    assert!(is_nearest(&stage.shot(), 0));
    stage.assert_problem("a.png: notice: `lod_bias`");
    stage.assert_problem("a.png: notice: `mag_filter`");
}

#[test]
fn samplers_are_shared_and_nothing_outlives_its_use() {
    let mut stage = Stage::new(1, 1);
    stage.camera();
    let live = |stage: &mut Stage| {
        stage.shot();
        let report = stage
            .render_world()
            .resource::<bevy::render::renderer::RenderInstance>()
            .generate_report()
            .unwrap();
        (
            report.hub.samplers.num_kept_from_user,
            stage
                .render_world()
                .resource::<RenderAssets<GpuImage>>()
                .iter()
                .count(),
        )
    };
    let at_rest = live(&mut stage);
    let image = || Image {
        sampler: ImageSampler::Default,
        ..image_of(2, 1, TextureFormat::Rgba8UnormSrgb, |x, y| {
            halves(x, y).into()
        })
    };
    let images = [stage.add(image()), stage.add(image())];
    let ids = images.each_ref().map(Handle::id);
    for step in 0..40 {
        let preset = SamplerPreset {
            lod_max: Some(step as f32),
            ..default()
        };
        stage.samplers(move |samplers| ids.map(|id| samplers.assign(id, preset)));
        stage.after(1);
    }
    assert_eq!(
        gpu_image(&stage, &images[0]).sampler.id(),
        gpu_image(&stage, &images[1]).sampler.id()
    );
    assert_eq!(live(&mut stage).0, at_rest.0 + 1);
    let source = images[0].clone();
    drop((
        stage.samplers(move |samplers| samplers.variant(&source, SamplerPreset::NEAREST)),
        images,
    ));
    stage.shot();
    assert_eq!(live(&mut stage), at_rest);
    assert!(!stage.world().resource::<Assets<Image>>().contains(ids[0]));
}

#[test]
fn an_image_too_large_for_the_device_is_refused_by_name() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    stage.png("a.png", 2, 1, |_, _| GREEN);
    stage.show(0, unlit(stage.load::<Image>("a.png")));
    stage.show(1, standard(&stage.load("a.png")));
    stage.shot();
    stage.png("a.png", 70_000, 1, |_, _| RED);
    let picture = stage.reload("a.png");
    picture.crop(0).assert_all("the fallback", 0, MAGENTA);
    picture.crop(1).assert_all("left out", 0, WHITE);
    stage.assert_problem("70000×1");
    stage.png("a.png", 2, 1, |_, _| BLUE);
    stage.reload("a.png").assert_all("mended", 0, BLUE);
    stage.assert_no_problems();
}
