//! Mips and texture repairs, as they are drawn.

use bevy::{math::Affine2, render::render_resource::TextureFormat};

use crate::harness::*;

fn far(image: &Handle<Image>) -> BlinnPhongMaterial {
    BlinnPhongMaterial {
        uv: tiled(100.3),
        ..unlit(image.clone())
    }
}

fn levels(stage: &mut Stage, image: &Handle<Image>) -> u32 {
    let id = image.id();
    stage.samplers(move |samplers| samplers.info(id).unwrap().mip_levels)
}

/// A GLB that holds one quad with an embedded PNG.
pub fn glb(png: &[u8]) -> Vec<u8> {
    let material = serde_json::json!({"name": "paint", "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}, "extensions": {"KHR_materials_unlit": {}}});
    glb_with(png, material)
}

pub fn glb_with(png: &[u8], material: serde_json::Value) -> Vec<u8> {
    let floats = [
        -0.5_f32, 0.5, 0.0, -0.5, -0.5, 0.0, 0.5, 0.5, 0.0, 0.5, -0.5, 0.0, 0.0, 0.0, 0.0, 1.0,
        1.0, 0.0, 1.0, 1.0,
    ];
    let json = serde_json::json!({
        "asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "mode": 5, "material": 0}]}],
        "materials": [material],
        "textures": [{"source": 0}], "images": [{"bufferView": 1, "mimeType": "image/png"}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3", "min": [-0.5, -0.5, 0], "max": [0.5, 0.5, 0]},
            {"bufferView": 0, "byteOffset": 48, "componentType": 5126, "count": 4, "type": "VEC2"},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": 80}, {"buffer": 0, "byteOffset": 80, "byteLength": png.len()}],
        "buffers": [{"byteLength": 80 + png.len()}],
    });
    let chunk = |kind: &[u8], mut bytes: Vec<u8>| {
        bytes.resize(bytes.len().next_multiple_of(4), b' ');
        [&(bytes.len() as u32).to_le_bytes(), kind, &bytes].concat()
    };
    let binary = [floats.map(f32::to_le_bytes).as_flattened(), png].concat();
    let body = [
        chunk(b"JSON", json.to_string().into()),
        chunk(b"BIN\0", binary),
    ]
    .concat();
    [
        b"glTF".as_slice(),
        &2_u32.to_le_bytes(),
        &(body.len() as u32 + 12).to_le_bytes(),
        &body,
    ]
    .concat()
}

/// A 2×2 KTX2 of one colour, whose own second level is another.
fn ktx2(top: [u8; 4], below: [u8; 4]) -> Vec<u8> {
    let header = [
        43_u32, 1, 2, 2, 0, 0, 1, 2, 0, 128, 4, 0, 0, 0, 0, 0, 0, 136, 0, 16, 0, 16, 0, 132, 0, 4,
        0, 4, 0, 4,
    ];
    [
        b"\xabKTX 20\xbb\r\n\x1a\n",
        header.map(u32::to_le_bytes).as_flattened(),
        &below,
        [top; 4].as_flattened(),
    ]
    .concat()
}

#[test]
fn files_in_3d_materials_get_a_full_chain_unless_they_have_one() {
    let mut stage = Stage::new(3, 1);
    stage.camera();
    stage.png("big.png", 256, 256, checker);
    stage.write(
        "model.glb",
        glb(&std::fs::read(stage.path("big.png")).unwrap()),
    );
    stage.png("thin.png", 1, 64, checker);
    stage.write("own.ktx2", ktx2(RED, GREEN));
    stage.spawn((
        WorldAssetRoot(stage.load("model.glb#Scene0")),
        stage.place(0),
    ));
    let images =
        ["model.glb#Texture0", "thin.png", "own.ktx2", "big.png"].map(|file| stage.load(file));
    stage.show(1, far(&images[1]));
    stage.show(2, far(&images[2]));
    stage.shot().assert_matches("the last levels", 1, |x, _| {
        Some(if x < 64 { grey(188) } else { GREEN })
    });
    assert_eq!(
        images.each_ref().map(|image| levels(&mut stage, image)),
        [9, 7, 2, 1]
    );
    assert_eq!(
        *stage.world().resource::<MipProgress>(),
        MipProgress {
            done: 2,
            pending: 0
        }
    );
    let image = stage
        .world()
        .resource::<Assets<Image>>()
        .get(&images[1])
        .unwrap();
    assert_eq!(
        (
            image.texture_descriptor.mip_level_count,
            image.data.as_ref().unwrap().len()
        ),
        (1, 256),
        "the game's image is as it was"
    );

    stage.write("own.ktx2", ktx2(RED, BLUE));
    assert_eq!(
        stage.reload("own.ktx2").middle(2),
        BLUE,
        "a file's own mips reload too"
    );
    for path in ["*.glb", "model.glb#Texture0"] {
        let rule = TextureRule {
            path: path.into(),
            sampler: Some(SamplerPreset::NEAREST.into()),
            ..default()
        };
        let rules = stage.add(TextureRules {
            rules: vec![rule],
            ..default()
        });
        stage.insert_resource(ActiveTextureRules(rules));
        assert!(
            [BLACK, WHITE].contains(&stage.shot().middle(0)),
            "{path} covers the embedded texture"
        );
    }
}

#[test]
fn mips_follow_a_reload_and_an_edit_in_code() {
    let mut stage = Stage::new(3, 1);
    stage.camera();
    stage.png("a.png", 64, 64, |_, _| RED);
    let image = stage.load("a.png");
    stage.show(0, unlit(image.clone()));
    stage.show(1, far(&image));
    stage.show(
        2,
        StandardMaterial {
            uv_transform: Affine2::from_scale(Vec2::splat(50.0)),
            ..standard(&image)
        },
    );
    stage.shot().assert_all("before", 0, RED);
    stage.png("a.png", 64, 64, |_, _| BLUE);
    stage.reload("a.png").assert_all("reloaded", 0, BLUE);
    for color in [WHITE, RED, BLACK, GREEN] {
        stage.change(&image, |image| image.data = Some(color.repeat(64 * 64)));
        stage.after(1);
    }
    stage.shot().assert_all("no late result wins", 0, GREEN);
}

#[test]
fn each_slot_gets_the_image_in_its_own_role() {
    let mut stage = Stage::new(3, 1);
    stage.camera();
    stage.insert_resource(GlobalAmbientLight {
        brightness: LUX / std::f32::consts::PI / 0.48,
        ..default()
    });
    stage.png("a.png", 64, 64, checker);
    let image = stage.load("a.png");
    stage.show(0, far(&image));
    stage.show(
        1,
        BlinnPhongMaterial {
            occlusion_map: Some(image.clone().into()),
            uv: tiled(100.3),
            ..matte()
        },
    );
    let in_code = stage.add(image_of(64, 64, TextureFormat::Rgba8UnormSrgb, |x, y| {
        checker(x, y).into()
    }));
    stage.show(2, far(&in_code));
    let picture = stage.shot();
    picture.crop(0).assert_all("as colour", 1, grey(188));
    picture
        .crop(1)
        .assert_all("as data", 1, pixel(Vec3::splat(128.0 / 255.0)));
    assert_eq!(levels(&mut stage, &in_code), 1);
    stage.samplers(move |samplers| samplers.set_mipmaps(&in_code, MipmapOptions::GENERATE));
    let rules = stage.file(
        "a.textures.ron",
        r#"(rules: [(path: "a.png", role: Color)])"#,
    );
    stage.insert_resource(ActiveTextureRules(rules));
    stage
        .shot()
        .assert_all("on request, and by a rule's role", 1, grey(188));
}

#[test]
fn a_sprite_sees_no_mips_until_it_asks() {
    let mut stage = Stage::new(1, 1);
    stage.spawn((Camera2d, Msaa::Off));
    stage.png("a.png", 96, 96, checker);
    let image = stage.load::<Image>("a.png");
    let _in_3d = stage.add(standard(&image));
    stage.spawn(Sprite {
        image: image.clone(),
        custom_size: Some(Vec2::splat(32.0)),
        ..default()
    });
    stage
        .shot()
        .assert_matches("every third texel", 2, |x, y| Some(checker(x, y)));
    assert_eq!(levels(&mut stage, &image), 7);
    stage.samplers(move |samplers| samplers.set_mipmaps(&image, MipmapOptions::GENERATE));
    stage.shot().assert_all("with mips", 1, grey(188));
}

#[test]
fn transparent_texels_leave_no_fringe_and_spoil_no_other_use() {
    let mut stage = Stage::new(3, 1);
    stage.camera();
    stage.insert_resource(ClearColor(Color::srgb(0.0, 1.0, 0.0)));
    stage.png(
        "a.png",
        4,
        4,
        |x, y| if (x, y) == (1, 1) { GREEN } else { [0; 4] },
    );
    let image = stage.load::<Image>("a.png");
    stage.show(
        0,
        BlinnPhongMaterial {
            alpha_mode: AlphaMode::Blend,
            ..unlit(image.clone())
        },
    );
    stage.show(
        1,
        StandardMaterial {
            alpha_mode: AlphaMode::Blend,
            ..standard(&image)
        },
    );
    stage.shot().assert_all("green on green", 1, GREEN);
    stage.show(2, standard(&image));
    let picture = stage.shot();
    assert_eq!(
        picture.within(2, 28, 28),
        BLACK,
        "an opaque material sees the colour under the alpha"
    );
    picture.crop(0).assert_all("still green on green", 1, GREEN);
}

#[test]
fn sixteen_bit_pngs_are_srgb_and_grey_is_grey() {
    for limited in [false, true] {
        let mut stage = Stage::with(
            3,
            2,
            Setup {
                limited,
                ..default()
            },
            |_| {},
        );
        stage.camera();
        let wide = |byte: u16| byte * 257;
        image::ImageBuffer::from_pixel(4, 4, image::Luma([wide(90)]))
            .save(stage.path("0.png"))
            .unwrap();
        image::ImageBuffer::from_pixel(4, 4, image::LumaA([wide(90), 65535]))
            .save(stage.path("1.png"))
            .unwrap();
        image::ImageBuffer::from_pixel(4, 4, image::Rgb([20, 90, 200].map(wide)))
            .save(stage.path("2.png"))
            .unwrap();
        for cell in 0..3 {
            let image = stage.load(&format!("{cell}.png"));
            stage.show(cell, far(&image));
            stage.show(cell + 3, standard(&image));
        }
        stage.shot().assert_matches("16-bit", 1, |x, _| {
            Some(if x < 64 { grey(90) } else { [20, 90, 200, 255] })
        });
        stage.assert_no_problems();
    }
}
