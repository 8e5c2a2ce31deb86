//! The RON reader, through the asset server and without a GPU.

use bevy::asset::LoadState;
use bevy_texel::TextureRole;

use crate::harness::*;

/// Loads the first of `files` in an app with no renderer, as a server would.
fn read<A: Asset + Clone>(files: &[(&str, &[u8])]) -> (Option<A>, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    let assets = AssetPlugin {
        file_path: folder.path().to_string_lossy().into(),
        watch_for_changes_override: Some(false),
        ..default()
    };
    let mut app = App::new();
    app.add_plugins((MinimalPlugins, assets, TexelPlugins));
    app.finish();
    let server = app.world().resource::<AssetServer>().clone();
    let handle = server.load::<A>(files[0].0.to_owned());
    while matches!(server.load_state(&handle), LoadState::Loading) {
        app.update();
    }
    app.update();
    let problems: Vec<_> = app
        .world()
        .resource::<Problems>()
        .iter()
        .map(ToString::to_string)
        .collect();
    let asset = app
        .world()
        .resource::<Assets<A>>()
        .get(&handle)
        .filter(|_| server.is_loaded(&handle));
    (asset.cloned(), problems.join("\n"))
}

#[test]
fn files_as_people_save_them_read_as_the_clean_one() {
    let expected = SamplerPreset {
        mag_filter: Some(MagFilter::Cubic),
        lod_bias: Some(1.0),
        ..SamplerPreset::TRILINEAR.with_address(Address::ClampToEdge)
    };
    let clean = r#"(extends: "sub/base.sampler.ron", mag_filter: Cubic, address: ClampToEdge, lod_bias: 1.0)"#;
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}")
            .encode_utf16()
            .flat_map(bytes)
            .collect::<Vec<_>>()
    };
    let texts = [
        clean.to_owned(),
        format!("\u{feff}{clean}"),
        format!("// old line ends\r{clean}\r"),
        format!(
            "// é\r\n/* textures\\*.png */ SamplerPreset{}\r\n",
            clean.replace(", ", ",\r\n").replace(')', ",)")
        ),
        clean
            .replace("Cubic", "Some(CUBIC)")
            .replace("1.0", "Some(1)"),
        clean
            .replace("mag_filter", "magFilter")
            .replace("ClampToEdge", "clamp_to_edge"),
        clean.replace("ClampToEdge", "CLAMP_TO_EDGE"),
        clean.replace('/', "\\"),
        clean.replace('/', "\\\\"),
        clean.replace("sub/", "./sub/../sub/"),
    ];
    for content in texts
        .map(String::into_bytes)
        .into_iter()
        .chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
    {
        let files = [
            ("a.sampler.ron", &content[..]),
            ("sub/base.sampler.ron", br#"(extends: "Trilinear")"#),
        ];
        assert_eq!(
            read(&files),
            (Some(expected), String::new()),
            "{}",
            String::from_utf8_lossy(&content)
        );
    }
}

#[test]
fn bad_files_are_refused_with_their_place_and_cause() {
    let huge = format!("({})", " ".repeat(1 << 20));
    let deep = "(extends:".repeat(50_000);
    for (text, message) in [
        (
            "(\n  fliter: Linear)",
            "2:3: error: unknown field `fliter`; did you mean `filter`?",
        ),
        (
            "(address: Repaet)",
            "1:11: error: unknown `address` value `Repaet`; did you mean `Repeat`?",
        ),
        (r#"(extends: "trilnear")"#, "did you mean `trilinear`?"),
        (
            "(lod_bias: NaN)",
            "1:12: error: `lod_bias` takes a number from -16 to 16, not NaN",
        ),
        ("(anisotropy: 2.5)", "`anisotropy` takes a whole number"),
        ("(anisotropy: 32)", "from 1 to 16"),
        (
            "(lod_min: 1, lodMin: 2)",
            "1:14: error: `lod_min` is repeated",
        ),
        ("(mip_filter: None)", "takes `Off`"),
        (r##"(border: Custom("#ff00f"))"##, "takes a colour"),
        (
            r#"(extends: "gone.sampler.ron")"#,
            "1:11: error: cannot read \"gone.sampler.ron\"",
        ),
        (
            r#"(extends: "../x.sampler.ron")"#,
            "outside the asset folder",
        ),
        (
            r#"(extends: "b.sampler.ron")"#,
            "cycle: a.sampler.ron -> b.sampler.ron -> a.sampler.ron",
        ),
        ("", "the file is empty"),
        (&huge, "over the limit of 1 MiB"),
        (&deep, "a.sampler.ron:1:"),
    ] {
        let files = [
            ("a.sampler.ron", text.as_bytes()),
            ("b.sampler.ron", br#"(extends: "a.sampler.ron")"#),
        ];
        let (preset, problems) = read::<SamplerPreset>(&files);
        assert!(
            preset.is_none() && problems.contains(message),
            "{message:?} is not in {problems:?}"
        );
    }
}

#[test]
fn a_chain_may_be_sixteen_files_long() {
    for length in [16, 17] {
        let text = |n| {
            if n + 1 == length {
                "(anisotropy: 4)".into()
            } else {
                format!(r#"(extends: "{}.sampler.ron")"#, n + 1)
            }
        };
        let chain: Vec<_> = (0..length)
            .map(|n| (format!("{n}.sampler.ron"), text(n)))
            .collect();
        let files: Vec<_> = chain
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_bytes()))
            .collect();
        let (preset, problems) = read::<SamplerPreset>(&files);
        assert_eq!(
            preset.and_then(|preset| preset.anisotropy),
            (length == 16).then_some(4)
        );
        assert_eq!(problems.contains("over 16 files"), length == 17);
    }
}

#[test]
fn anisotropy_from_another_layer_is_dropped_with_a_notice() {
    let (preset, problems) = read::<SamplerPreset>(&[(
        "a.sampler.ron",
        br#"(extends: "anisotropic", filter: Nearest, min_filter: Linear, compare: None)"#,
    )]);
    let nearest = SamplerPreset::EMPTY.with_filter(Filter::Nearest);
    assert_eq!(
        preset,
        Some(SamplerPreset {
            anisotropy: Some(1),
            min_filter: Some(Filter::Linear),
            compare: Some(None),
            ..nearest
        })
    );
    assert!(
        problems.starts_with("a.sampler.ron:1:34: notice: `anisotropy` is dropped"),
        "{problems}"
    );
}

#[test]
fn materials_merge_field_by_field() {
    let parent = br##"(diffuse: "#ff000080", alpha_mode: Mask(0.3), uv: (scale: (5, 3), rotation: 10), bump_map: "./x.png",
        diffuse_map: (image: "./x.png", sampler: "anisotropic"), normal_map: (image: "base/x.png", strength: 2))"##;
    let child = br#"(extends: "../base/p.blinn_phong.ron", uv: (rotation: 20), bump_map: None,
        diffuse_map: (sampler: (address: Repeat)), normal_map: (flip_green: true), emissive_map: "gone.png")"#;
    let (material, problems) = read::<BlinnPhongMaterial>(&[
        ("m/c.blinn_phong.ron", child),
        ("base/p.blinn_phong.ron", parent),
        ("base/x.png", b""),
    ]);
    let material = material.unwrap();
    assert_eq!(
        (material.diffuse, material.alpha_mode),
        (Color::srgba_u8(255, 0, 0, 128), AlphaMode::Mask(0.3))
    );
    assert_eq!(
        material.uv,
        UvTransform {
            scale: Vec2::new(5.0, 3.0),
            rotation: 20.0,
            ..default()
        }
    );
    let (diffuse, normal) = (material.diffuse_map.unwrap(), material.normal_map.unwrap());
    assert_eq!(diffuse.image.path(), Some(&"base/x.png".into()));
    assert_eq!(
        diffuse.sampler,
        Some(
            SamplerPreset::ANISOTROPIC
                .with_address(Address::Repeat)
                .into()
        )
    );
    assert_eq!(
        (normal.strength, normal.flip_green, material.bump_map),
        (2.0, true, None)
    );
    assert!(problems.starts_with("m/c.blinn_phong.ron:2:"), "{problems}");
}

#[test]
fn rules_and_tiers_are_checked() {
    let (rules, _) = read::<TextureRules>(&[(
        "a.textures.ron",
        br#"(rules: [(path: "a\*", role: data, mipmaps: (alpha_cutoff: 0.5))])"#,
    )]);
    let rule = &rules.unwrap().rules[0];
    assert_eq!(
        (rule.role, rule.mipmaps.alpha_cutoff),
        (Some(TextureRole::Data), Some(0.5))
    );
    let (rules, _) = read::<TextureRules>(&[(
        "art/[old]/a.textures.ron",
        br#"(rules: [(path: "./*.png"), (path: "..\**")])"#,
    )]);
    assert!(
        rules
            .unwrap()
            .rules
            .iter()
            .map(|rule| &rule.path)
            .eq(["art/[[]old[]]/*.png", "art/**"])
    );
    let explosive = format!(r#"(rules: [(path: "{}")])"#, "{a,b}".repeat(60));
    for (text, message) in [
        (
            r#"(rules: [(), (path: "[")])"#,
            "1:21: error: `rules.1.path` is not a valid pattern",
        ),
        (&explosive, "over the limit"),
    ] {
        let problems = read::<TextureRules>(&[("a.textures.ron", text.as_bytes())]).1;
        assert!(problems.contains(message), "{problems}");
    }
    for (text, message) in [
        (r#"(tiers: [(name: "a", msaa: 3)])"#, "power of two"),
        (r#"(tiers: [(name: "a"), (name: "A")])"#, "repeats"),
        (r#"(default: "hihg")"#, "did you mean `high`?"),
        (
            r#"(tiers: [(name: "a", shadows: (sampler: "nearest"))])"#,
            "needs a preset with `compare`",
        ),
    ] {
        let problems = read::<QualityTiers>(&[("a.quality.ron", text.as_bytes())]).1;
        assert!(problems.contains(message), "{problems}");
    }
}

#[test]
fn every_ron_sample_in_the_docs_is_sound() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = std::fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|page| page.unwrap().path())
        .chain([root.join("README.md")]);
    let text: String = pages
        .filter_map(|page| std::fs::read_to_string(page).ok())
        .collect();
    let samples: Vec<_> = text
        .split("```ron")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    assert!(samples.len() > 5);
    for sample in samples {
        let name = sample
            .split([' ', ',', '\r', '\n'])
            .find(|word| word.ends_with(".ron"))
            .unwrap();
        let files = [(name, sample.as_bytes())];
        let sound = match name.rsplit('.').nth(1).unwrap() {
            "sampler" => read::<SamplerPreset>(&files).0.is_some(),
            "textures" => read::<TextureRules>(&files).0.is_some(),
            "quality" => read::<QualityTiers>(&files).0.is_some(),
            "terrain" => read::<TerrainMaterial>(&files).0.is_some(),
            "water" => read::<WaterMaterial>(&files).0.is_some(),
            "blinn_phong" => read::<BlinnPhongMaterial>(&files).0.is_some(),
            // It is a shortened copy of an example's file, which `examples.rs` loads.
            _ => root.join("assets/materials").join(name).is_file(),
        };
        assert!(sound, "{sample}");
    }
}

#[test]
fn a_parent_that_appears_or_changes_reaches_its_children() {
    let mut stage = Stage::with(
        1,
        1,
        Setup {
            watch: true,
            ..default()
        },
        |_| {},
    );
    stage.camera();
    let child = stage.file::<BlinnPhongMaterial>(
        "child.blinn_phong.ron",
        r#"(extends: "parent.blinn_phong.ron", unlit: true)"#,
    );
    let quad = stage.cell(0, child);
    stage.shot().assert_all("the fallback", 0, MAGENTA);
    stage.assert_problem("child.blinn_phong.ron:1:11");
    for (text, color) in [
        (r##"(diffuse: "#00ff00")"##, GREEN),
        (r##"(diffuse: "#0000ff")"##, BLUE),
    ] {
        stage.write("parent.blinn_phong.ron", text);
        stage.until(|stage| stage.picture().middle(0) == color && stage.problems().is_empty());
    }
    stage.write(
        "parent.blinn_phong.ron",
        r#"(extends: "child.blinn_phong.ron")"#,
    );
    stage.until(|stage| stage.problems().concat().contains("cycle"));
    stage.shot().assert_all("the last good value", 0, BLUE);
    stage.entity(quad).despawn();
    stage.until(|stage| stage.problems().is_empty());
}

#[test]
fn explosive_input_is_refused() {
    let rules = |pattern: &str, count: usize| {
        let rules = (0..count).map(|n| format!("(path: \"{n}{pattern}\"),"));
        format!("(rules: [{}])", rules.collect::<String>())
    };
    for (text, message) in [
        (rules(&"{a,b}".repeat(40), 1), "32 wildcards"),
        (rules(&"a".repeat(600), 1), "512 bytes"),
        (rules("*", 5000), "at most 4096"),
        (rules(&"{a*,?b}/**/".repeat(6), 4096), "too complex"),
        ("[".repeat(1 << 19), ":1:"),
        ("Some(".repeat(1 << 17), ":1:"),
        ("/*".repeat(1 << 19), ":1:"),
        ("{(".repeat(1 << 18), ":1:"),
    ] {
        let (rules, problems) = read::<TextureRules>(&[("a.textures.ron", text.as_bytes())]);
        assert!(
            rules.is_none() && problems.contains(message),
            "{message:?} is not in {problems:?}"
        );
    }
}
