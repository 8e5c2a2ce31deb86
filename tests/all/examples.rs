//! The examples of extended and own materials, with their shaders as they ship.

#[expect(dead_code, reason = "its `main` is not run")]
#[path = "../../examples/dissolve.rs"]
mod dissolve;
#[expect(dead_code, reason = "its `main` is not run")]
#[path = "../../examples/own_material.rs"]
mod own_material;
#[expect(dead_code, reason = "its `main` is not run")]
#[path = "../../examples/retro.rs"]
mod retro;

use std::time::Duration;

use bevy::core_pipeline::prepass::DepthPrepass;
use bevy_egui::egui;
use bevy_texel::Format;
use dissolve::Dissolving;
use own_material::Flipbook;
use retro::{Retro, RetroMaterial};

use crate::{artist::*, harness::*, shadows::shadow_sun};

/// Bevy loads a material's shader as its plugin is added, so this comes first.
fn with_shader<'a>(app: &'a mut App, name: &str) -> &'a mut App {
    let file = format!("shaders/{name}.wesl");
    let text =
        std::fs::read_to_string(format!("{}/assets/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    assert!(text.lines().count() < 30, "{file}");
    let root = std::path::Path::new(&app.get_added_plugins::<AssetPlugin>()[0].file_path);
    std::fs::create_dir_all(root.join("shaders")).unwrap();
    std::fs::write(root.join(file), text).unwrap();
    app
}

/// A pattern whose left half goes at 0.5, and whose right half stays.
fn add_dissolve_files(stage: &Stage) {
    stage.png("pattern.png", 32, 1, |x, _| {
        grey([128, 255][x as usize / 16])
    });
    stage.write(
        "green.blinn_phong.ron",
        r##"(diffuse: "#00ff00", specular: "#000000")"##,
    );
}

fn dissolve_text(fields: &str) -> String {
    format!(r#"(extends: "green.blinn_phong.ron", pattern: "pattern.png", {fields})"#)
}

#[test]
fn a_dissolve_and_its_shadow_follow_its_file_on_webgl2_too() {
    let mut stage = Stage::with(2, 1, default(), |app| {
        with_shader(app, "dissolve")
            .register_texel_format::<Dissolving>("dissolve.ron")
            .add_systems(First, count::<AssetEvent<Dissolving>>);
    });
    add_dissolve_files(&stage);
    let camera = stage.camera();
    stage.entity(camera).insert(DepthPrepass);
    shadow_sun(&mut stage, Vec3::new(1.0, 0.0, 1.0), 512);
    let wall = stage.add(matte());
    stage.mesh(
        Rectangle::new(2.0, 1.0),
        wall,
        Transform::from_xyz(0.0, 0.0, -1.0),
    );
    let material = stage.file::<Dissolving>("a.dissolve.ron", &dissolve_text(""));
    stage.cell(1, material.clone());
    // The left and right halves of the shadow, then those of the surface.
    let expect = |picture: Picture, colors: [[u8; 4]; 4]| {
        for ((cell, x), color) in [(0, 8), (0, 24), (1, 8), (1, 24)].into_iter().zip(colors) {
            assert_near(picture.within(cell, x, 16), color, 2);
        }
    };
    expect(stage.shot(), [BLACK, BLACK, GREEN, GREEN]);
    let glowing = dissolve_text(r##"amount: 0.45, edge_width: 0.1, edge_color: "#ff0000""##);
    expect(
        stage.edit("a.dissolve.ron", &glowing),
        [BLACK, BLACK, [255, 255, 0, 255], GREEN],
    );
    expect(
        stage.edit("a.dissolve.ron", &dissolve_text("amount: 0.6")),
        [WHITE, BLACK, WHITE, GREEN],
    );
    for mode in ["Multiply", "AlphaToCoverage", "Opaque"] {
        let picture = stage.edit(
            "a.dissolve.ron",
            &dissolve_text(&format!("amount: 0.6, alpha_mode: {mode}")),
        );
        assert_near(picture.within(0, 8, 16), WHITE, 2);
        assert_near(picture.within(0, 24, 16), BLACK, 2);
    }
    stage.assert_no_problems();

    let saved = stage
        .world()
        .resource::<Assets<Dissolving>>()
        .get(&material)
        .unwrap()
        .to_ron();
    assert_eq!(
        saved.unwrap(),
        "(\n    amount: 0.6,\n    pattern: \"pattern.png\",\n    diffuse: \"#00ff00\",\n    specular: \"#000000\",\n)\n"
    );
    expect(
        stage.edit("a.dissolve.ron", "(\n  amount: 2)"),
        [WHITE, BLACK, WHITE, GREEN],
    );
    stage.assert_problem("a.dissolve.ron:2:11: error: `amount` takes a number from 0 to 1, not 2");
}

#[test]
fn a_dissolve_is_edited_in_the_editor() {
    let register = |app: &mut App| {
        with_shader(app, "dissolve").register_texel_format::<Dissolving>("dissolve.ron");
    };
    let mut artist = Artist::in_game(register, "()", |stage| {
        add_dissolve_files(stage);
        stage.write("a.dissolve.ron", dissolve_text("unlit: true"));
    });
    let material = artist.load::<Dissolving>("a.dissolve.ron");
    artist.cell(SCENE_CELL - 1, material);
    let left_half = |artist: &mut Artist| artist.shot().within(SCENE_CELL - 1, 8, 16);
    assert_eq!(left_half(&mut artist), GREEN);
    artist.click("Materials");
    artist.shot();
    let slider = artist.control("amount");
    artist.drag(&[0.0, 20.0, 70.0].map(|x| slider + egui::vec2(x, 0.0)));
    assert_eq!(left_half(&mut artist), BLACK);
    artist.click("Save");
    assert!(
        artist
            .text("a.dissolve.ron")
            .contains("unlit: true, amount: 0.")
    );
    artist.find("shininess");
}

fn retro_stage() -> Stage {
    Stage::with(2, 2, default(), |app| {
        with_shader(app, "retro")
            .add_plugins(MaterialPlugin::<RetroMaterial>::default())
            .register_texel_material::<RetroMaterial>();
    })
}

#[test]
fn retro_vertices_snap_to_the_grid() {
    let mut stage = retro_stage();
    let camera = stage.camera();
    stage.entity(camera).insert(DepthPrepass);
    let material = stage.add(RetroMaterial {
        base: glowing(Color::WHITE),
        extension: Retro { snap: 8.0 },
    });
    // Its edges are at pixels 13 and 51 across, and 22 and 42 down.
    stage.mesh(
        Rectangle::new(38.0 / 32.0, 20.0 / 32.0),
        material,
        default(),
    );
    stage.shot().assert_matches("snapped", 0, |x, y| {
        Some([BLACK, WHITE][usize::from((16..48).contains(&x) && (24..40).contains(&y))])
    });
}

#[test]
fn retro_uvs_ignore_perspective() {
    let mut stage = retro_stage();
    let lens = PerspectiveProjection {
        fov: std::f32::consts::FRAC_PI_2,
        ..default()
    };
    stage.camera_at(default(), lens.into());
    stage.png("a.png", 1, 2, |_, y| [RED, BLUE][y as usize]);
    let material = stage.add(RetroMaterial {
        base: unlit(TextureMap::from(stage.load("a.png")).with_sampler(SamplerPreset::NEAREST)),
        extension: Retro { snap: 1.0 },
    });
    // A floor from 1 to 4 away covers rows 64 to 40. In perspective its middle is at row 44.8.
    stage.mesh(
        Plane3d::new(Vec3::Y, Vec2::new(1.0, 1.5)),
        material,
        Transform::from_xyz(0.0, -1.0, -2.5),
    );
    stage.shot().assert_matches("affine", 0, |x, y| {
        (x == 32).then_some(match y {
            ..40 => BLACK,
            40..52 => RED,
            _ => BLUE,
        })
    });
}

#[test]
fn an_own_material_gets_an_array_a_clock_and_a_file_on_webgl2_too() {
    let mut stage = Stage::with(2, 1, default(), |app| {
        with_shader(app, "flipbook")
            .register_texel_format::<Flipbook>("flipbook.ron")
            .add_systems(First, count::<AssetEvent<Flipbook>>);
    });
    stage.camera();
    stage.png("pages.png", 128, 3 * 128, |x, y| match y / 128 {
        0 => RED,
        1 => checker(x, y),
        _ => BLUE,
    });
    let text = |more: &str| format!(r#"(pages: "pages.png", count: 3, speed: 0.1, {more})"#);
    let book = stage.file::<Flipbook>("a.flipbook.ron", &text(""));
    stage.cell(0, book);
    assert_eq!(stage.shot().middle(0), RED);
    let mut time = stage.world_mut().resource_mut::<Time<Virtual>>();
    time.advance_by(Duration::from_secs(5));
    // The layer's own mips average its black and white.
    assert_near(stage.shot().middle(0), pixel(Vec3::splat(0.5)), 2);
    let faded = stage.edit("a.flipbook.ron", &text("fades: true"));
    assert_near(faded.middle(0), pixel(Vec3::new(0.25, 0.25, 0.75)), 2);
    stage.assert_no_problems();

    stage.png("odd.png", 4, 6, |_, _| RED);
    stage.edit("a.flipbook.ron", r#"(pages: "odd.png")"#);
    stage.assert_problem("it is 4×6, and an array needs two or more square layers");
}

#[test]
fn the_examples_own_files_draw() {
    let mut stage = Stage::with(2, 1, default(), |app| {
        with_shader(app, "dissolve").register_texel_format::<Dissolving>("dissolve.ron");
        with_shader(app, "flipbook").register_texel_format::<Flipbook>("flipbook.ron");
    });
    stage.copy_sample_assets();
    let dissolving = stage.load::<Dissolving>("materials/crate.dissolve.ron");
    let book = stage.load::<Flipbook>("materials/sky.flipbook.ron");
    stage.until(|stage| {
        let server = stage.world().resource::<AssetServer>();
        server.is_loaded_with_dependencies(&dissolving) && server.is_loaded_with_dependencies(&book)
    });
    stage.camera();
    stage.sun(Vec3::Z, 1.0);
    stage.cell(0, dissolving);
    stage.cell(1, book);
    let picture = stage.shot();
    let black = Picture {
        size: UVec2::splat(CELL),
        pixels: vec![BLACK; (CELL * CELL) as usize],
    };
    let [left, sky] = [0, 1].map(|cell| picture.crop(cell).share_unlike(&black, 0));
    assert!((0.2..0.9).contains(&left) && sky == 1.0, "{left}, {sky}");
    stage.assert_no_problems();
}
