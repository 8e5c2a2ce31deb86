//! Random edits to a running scene.

use bevy::math::Affine2;
use fastrand::Rng;

use crate::harness::*;

const IMAGES: [&str; 2] = ["a.png", "b.png"];
const TEXTS: [(&str, &[&str]); 5] = [
    (
        "p.sampler.ron",
        &[
            "()",
            r#"(extends: "nearest")"#,
            r#"(extends: "q.sampler.ron", address: MirrorRepeat)"#,
            "(lod_min: 2)",
        ],
    ),
    (
        "q.sampler.ron",
        &[
            r#"(extends: "bilinear")"#,
            r#"(extends: "bicubic")"#,
            "(filter: Linear, lod_bias: 1)",
        ],
    ),
    (
        "r.textures.ron",
        &[
            "()",
            r#"(rules: [(sampler: "p.sampler.ron")])"#,
            r#"(rules: [(path: "a.png", role: Data, mipmaps: (filter: Kaiser))])"#,
            "(rules: [(alpha: Data, mipmaps: (generate: false))])",
        ],
    ),
    (
        "m.blinn_phong.ron",
        &[
            r#"(diffuse_map: "a.png", uv: (scale: 9))"#,
            r#"(diffuse_map: (image: "b.png", sampler: "p.sampler.ron"), alpha_mode: Mask(0.4))"#,
            r#"(diffuse_map: "a.png", alpha_mode: Blend, normal_map: "b.png")"#,
        ],
    ),
    (
        "n.blinn_phong.ron",
        &[
            r#"(extends: "m.blinn_phong.ron", uv: (scale: 5))"#,
            r#"(bump_map: "a.png", specular_map: "b.png")"#,
            r#"(diffuse_map: "b.png")"#,
        ],
    ),
];

fn write_image(stage: &Stage, file: &str, random: &mut Rng) {
    let (width, height, deep) = (random.u32(1..40), random.u32(1..40), random.u8(..4));
    let noise = image::RgbaImage::from_fn(width, height, |_, _| {
        [random.u8(..), random.u8(..), 200, random.u8(..3) * 127].into()
    });
    let noise = image::DynamicImage::from(noise);
    match deep {
        0 => noise.to_luma16().save(stage.path(file)),
        1 => noise.to_rgba16().save(stage.path(file)),
        _ => noise.save(stage.path(file)),
    }
    .unwrap();
}

fn write_sound_files(stage: &Stage, random: &mut Rng) {
    IMAGES
        .iter()
        .for_each(|file| write_image(stage, file, random));
    TEXTS
        .iter()
        .for_each(|(file, texts)| stage.write(file, texts[random.usize(..texts.len())]));
}

fn build_scene(stage: &mut Stage) -> Vec<Entity> {
    let rules = stage.load("r.textures.ron");
    stage.insert_resource(ActiveTextureRules(rules));
    let (a, b) = (stage.load(IMAGES[0]), stage.load(IMAGES[1]));
    vec![
        stage.cell::<BlinnPhongMaterial>(0, stage.load("m.blinn_phong.ron")),
        stage.cell::<BlinnPhongMaterial>(1, stage.load("n.blinn_phong.ron")),
        stage.show(
            2,
            StandardMaterial {
                uv_transform: Affine2::from_scale(Vec2::splat(3.0)),
                ..standard(&a)
            },
        ),
        stage.show(
            3,
            StandardMaterial {
                alpha_mode: AlphaMode::Blend,
                ..standard(&b)
            },
        ),
    ]
}

fn lit_stage() -> Stage {
    let mut stage = Stage::new(4, 1);
    stage.camera();
    stage.sun(Vec3::new(0.3, 0.4, 1.0), 0.9);
    stage
}

#[test]
fn after_any_edits_the_picture_is_that_of_a_fresh_start() {
    let random = &mut Rng::with_seed(4);
    let mut stage = lit_stage();
    write_sound_files(&stage, random);
    let mut quads = build_scene(&mut stage);
    let server = stage.world().resource::<AssetServer>().clone();
    let files = || TEXTS.iter().map(|text| text.0).chain(IMAGES);
    for round in 0..8 {
        for _ in 0..40 {
            let ((text_file, texts), image) = (
                TEXTS[random.usize(..TEXTS.len())],
                IMAGES[random.usize(..IMAGES.len())],
            );
            let (text, any) = (
                texts[random.usize(..texts.len())],
                [text_file, image][random.usize(..2)],
            );
            match random.u8(..10) {
                0..3 => stage.write(text_file, text),
                3..6 => write_image(&stage, image, random),
                6 => stage.write(any, &text[..text.len() / 2]),
                7 => drop(std::fs::remove_file(stage.path(any))),
                8 => stage
                    .world_mut()
                    .insert_resource(Quality::new(["low", "high"][random.usize(..2)])),
                _ => {
                    quads
                        .into_iter()
                        .for_each(|quad| stage.entity(quad).despawn());
                    stage.after(random.usize(1..6));
                    quads = build_scene(&mut stage);
                }
            }
            server.reload(text_file);
            server.reload(image);
            stage.after(random.usize(1..4));
        }
        stage.world_mut().remove_resource::<Quality>();
        stage.shot();
        write_sound_files(&stage, random);
        for file in files() {
            if server.get_path_id(file).is_some() {
                stage.reload(file);
            }
        }

        let mut fresh = lit_stage();
        files().for_each(|file| fresh.write(file, std::fs::read(stage.path(file)).unwrap()));
        build_scene(&mut fresh);
        stage
            .shot()
            .assert_like(&format!("stress round {round}"), 0, &fresh.shot());
        assert_eq!(stage.problems(), fresh.problems(), "round {round}");
    }
}
