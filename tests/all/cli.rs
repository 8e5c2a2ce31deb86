//! The `texel` binary.

use std::{path::Path, process::Command};

use crate::harness::*;

fn texel(folder: &Path, arguments: &[&str]) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_texel"))
        .current_dir(folder)
        .args(arguments)
        .output()
        .unwrap();
    (
        output.status.code(),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).replace('\\', "/"),
    )
}

fn view(folder: &Path, arguments: &[&str]) -> Picture {
    let out = tempfile::tempdir().unwrap();
    let file = out.path().join("out.png");
    let (code, output) = texel(
        folder,
        &[&["view", "--screenshot", file.to_str().unwrap()], arguments].concat(),
    );
    assert_eq!(code, Some(0), "{output}");
    let picture = image::open(file).unwrap().to_rgba8();
    Picture {
        size: picture.dimensions().into(),
        pixels: picture.as_chunks().0.to_vec(),
    }
}

#[test]
fn check_passes_the_sample_assets_and_names_faults() {
    let (code, output) = texel(Path::new(env!("CARGO_MANIFEST_DIR")), &["check", "assets"]);
    assert_eq!(code, Some(0), "{output}");
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("assets/m")).unwrap();
    std::fs::write(
        folder.path().join("assets/m/a.water.ron"),
        r#"(diffuse_map: (image: "gone.png", sampler: "b.sampler.ron"))"#,
    )
    .unwrap();
    std::fs::write(
        folder.path().join("assets/b.sampler.ron"),
        "(\nfilter: Linaer)",
    )
    .unwrap();
    let (code, output) = texel(folder.path(), &["check", "assets/m/a.water.ron", "absent"]);
    assert_eq!(code, Some(1));
    for message in [
        "assets/m/a.water.ron:1:23: error: cannot read",
        "assets/b.sampler.ron:2:9: error:",
        "absent: error:",
    ] {
        assert!(output.contains(message), "{output}");
    }
    assert_eq!(
        texel(
            folder.path(),
            &[
                "view",
                "assets/b.sampler.ron",
                "--size",
                "8x8",
                "--screenshot",
                "out.png"
            ]
        )
        .0,
        Some(1)
    );
}

#[test]
fn view_draws_a_chart_with_the_given_uvs() {
    let folder = tempfile::tempdir().unwrap();
    let texels = [RED, GREEN, BLUE, [255, 255, 255, 0]];
    image::RgbaImage::from_fn(2, 2, |x, y| texels[(y * 2 + x) as usize].into())
        .save(folder.path().join("a.png"))
        .unwrap();
    std::fs::write(
        folder.path().join("a.sampler.ron"),
        r##"(extends: "nearest", address: ClampToBorder, border: Custom("#ff00ff"))"##,
    )
    .unwrap();
    let picture = view(
        folder.path(),
        &[
            "a.sampler.ron",
            "--image",
            "a.png",
            "--uv",
            "-1,0,1,1",
            "--size",
            "40x20",
        ],
    );
    picture.assert_matches("chart", 0, |x, y| {
        Some(if x < 20 {
            MAGENTA
        } else {
            texels[(y / 10 * 2 + x / 10 - 2) as usize]
        })
    });
}

#[test]
fn view_frames_materials_the_same_each_time() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let arguments = [
        "assets/materials/lake.water.ron",
        "--size",
        "64x48",
        "--time",
        "2",
        "--msaa",
        "1",
        "--quality",
        "medium",
    ];
    assert!(view(root, &arguments) == view(root, &arguments));
    let normals = view(
        root,
        &[
            "assets/materials/ball_phong.blinn_phong.ron",
            "--shape",
            "plane",
            "--size",
            "64x48",
            "--view",
            "normals",
        ],
    );
    assert_near(normals.at(32, 24), [128, 128, 255, 255], 1);
}

#[test]
#[ignore = "needs TEXEL_SAMPLES"]
fn every_kind_of_png_shows_as_it_is() {
    for file in std::fs::read_dir(samples().join("png"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if let Ok(expected) = image::open(&file) {
            let (expected, name) = (expected.to_rgba8(), file.to_str().unwrap());
            view(&samples(), &[name, "--uv", "0,0,1,1", "--size", "32x32"]).assert_matches(
                name,
                1,
                |x, y| Some(expected[(x, y)].0),
            );
        }
    }
}

#[test]
#[ignore = "needs TEXEL_SAMPLES"]
fn converted_models_look_like_their_originals() {
    // TextureSettingsTest is left out: Bevy itself draws its wrap modes wrongly.
    for model in [
        "AlphaBlendModeTest",
        "Fox",
        "NormalTangentTest",
        "TextureTransformTest",
        "TwoSidedPlane",
        "VertexColorTest",
    ] {
        let file = format!("gltf/{model}/glTF/{model}.gltf");
        let [converted, original] = ["--shading=phong", "--standard"]
            .map(|mode| view(&samples(), &[&file, "--size", "320x180", mode]));
        let covered = original.unlike(original.at(0, 0));
        let off = converted.mean_difference(&original, &covered);
        assert!(off <= 6.0, "{model} is off by {off}");
    }
}
