//! The editor loses nothing: not the artist's edits, and not those made outside it.

use bevy::window::{PrimaryWindow, WindowCloseRequested};
use bevy_egui::egui;

use crate::{artist::*, harness::*};

fn editing(material: impl AsRef<[u8]>) -> Artist {
    let mut artist = Artist::in_folder(material, |_| {});
    artist.click("Materials");
    artist.find("shininess");
    artist
}

fn material(artist: &mut Artist) -> BlinnPhongMaterial {
    artist.shot();
    let materials = artist.world().resource::<Assets<BlinnPhongMaterial>>();
    materials.get(&artist.load(MATERIAL)).unwrap().clone()
}

#[test]
fn outside_edits_merge_and_only_a_clash_asks() {
    let mut artist = editing("(shininess: 8, diffuse: \"#ff0000\")");
    artist.set("shininess", "64");
    artist.write(MATERIAL, "// Theirs.\n(shininess: 8, diffuse: \"#00ff00\")");
    artist.click("Save");
    let merged = "// Theirs.\n(shininess: 64, diffuse: \"#00ff00\")";
    assert_eq!(artist.text(MATERIAL), merged);
    artist.click("Undo");
    let undone = material(&mut artist);
    assert_eq!(
        (undone.shininess, undone.diffuse),
        (8.0, Color::srgb(0.0, 1.0, 0.0))
    );

    for (answer, [chosen, other]) in [("Keep mine", [8.0, 99.0]), ("Take the file's", [8.0, 50.0])]
    {
        let outside = format!("// Again.\n(shininess: {other}, diffuse: \"#0000ff\")");
        artist.write(MATERIAL, &outside);
        artist.click("Save");
        assert_eq!(artist.text(MATERIAL), outside, "it asks first");
        artist.click(answer);
        let sides = if answer == "Keep mine" {
            [chosen, other]
        } else {
            [other, chosen]
        };
        for (step, shininess) in [("Undo", sides[0]), ("Redo", sides[1])] {
            let now = material(&mut artist);
            assert_eq!(
                (now.shininess, now.diffuse),
                (shininess, Color::srgb(0.0, 0.0, 1.0))
            );
            artist.click(step);
        }
        artist.click("Save");
        assert!(artist.text(MATERIAL).starts_with("// Again."));
        // The file gets another value, over which the artist's 8 is unsaved again.
        artist.set("shininess", "7");
        artist.click("Save");
        artist.set("shininess", "8");
    }
}

#[test]
fn accents_survive_the_conversion_that_the_editor_advises() {
    let mut artist = editing(b"// caf\xe9\n(shininess: 8)");
    artist.set("shininess", "64");
    artist.click("Save");
    artist.duplicate_as("copy");
    assert_eq!(
        std::fs::read(artist.path(MATERIAL)).unwrap(),
        b"// caf\xe9\n(shininess: 8)"
    );
    assert!(!artist.path("copy.blinn_phong.ron").exists());
    artist.write(MATERIAL, "// café\n(shininess: 8)");
    artist.click("Save");
    assert_eq!(artist.text(MATERIAL), "// café\n(shininess: 64)");
    artist.click("Undo");
    artist.click("Save");
    assert_eq!(artist.text(MATERIAL), "// café\n(shininess: 8)");
}

#[test]
fn a_colour_stays_where_it_is_while_its_alpha_moves() {
    let mut artist = editing("(diffuse: \"#58c8c040\")");
    let swatch = artist.control("diffuse");
    artist.drag(&[swatch]);
    let bytes = |artist: &mut Artist| {
        bevy::color::ColorToPacked::to_u8_array(material(artist).diffuse.to_srgba())
    };
    let alpha = artist.find("A 64");
    artist.drag(&[0.0, -20.0, -400.0].map(|x| alpha + egui::vec2(x, 0.0)));
    assert_eq!(bytes(&mut artist), [0x58, 0xc8, 0xc0, 0]);
    let red = artist.find("R 88");
    artist.type_at(red, "90");
    let alpha = artist.find("A 0");
    artist.type_at(alpha, "64");
    assert_eq!(bytes(&mut artist), [90, 0xc8, 0xc0, 64]);
}

#[test]
fn what_is_switched_off_and_on_again_is_back() {
    let text = r#"(unlit: true, diffuse_map: (image: "a.png", sampler: "nearest"))"#;
    let mut artist = editing(text);
    for is_ticked in [false, true] {
        let tick = artist.control("diffuse map");
        artist.drag(&[tick]);
        assert_eq!(material(&mut artist).diffuse_map.is_some(), is_ticked);
    }
    assert!(artist.is_nearest());
    artist.find("Everything is saved.");

    let preset = "(address: ClampToBorder, border: Custom(\"#123456\"))";
    artist.edit(PRESET, preset);
    artist.click("Presets");
    artist.click("Preview");
    artist.click("Custom");
    artist.click("OpaqueBlack");
    artist.find("Unsaved: a.sampler.ron");
    artist.choose("border", "Custom");
    artist.find("Everything is saved.");
}

#[test]
fn a_copy_in_another_folder_names_the_same_files() {
    let text = r#"(diffuse_map: (image: "./a.png", sampler: ".\a.sampler.ron")) // "./b.png""#;
    let mut artist = editing(text);
    artist.duplicate_as("deeper/copy");
    let copy = artist.load::<BlinnPhongMaterial>("deeper/copy.blinn_phong.ron");
    let original = material(&mut artist);
    let materials = artist.world().resource::<Assets<BlinnPhongMaterial>>();
    assert_eq!(materials.get(&copy), Some(&original));
    assert!(
        artist
            .text("deeper/copy.blinn_phong.ron")
            .ends_with("// \"./b.png\"")
    );
    artist.assert_no_problems();
}

#[test]
fn closing_the_window_asks_about_unsaved_edits() {
    let mut artist = editing("(shininess: 8)");
    let window = artist.spawn((Window::default(), PrimaryWindow));
    let close = |artist: &mut Artist| {
        artist
            .world_mut()
            .write_message(WindowCloseRequested { window });
        artist.after(4);
    };
    let is_open = |artist: &Artist| artist.world().get_entity(window).is_ok();
    artist.set("shininess", "64");
    close(&mut artist);
    assert!(is_open(&artist));
    artist.click("Cancel");
    assert!(is_open(&artist));
    close(&mut artist);
    artist.click("Save and close");
    artist.after(3);
    assert!(!is_open(&artist));
    assert_eq!(artist.text(MATERIAL), "(shininess: 64)");
}

#[test]
fn edits_that_the_game_quit_over_are_offered_at_the_next_start() {
    let mut artist = editing("(shininess: 8)");
    artist.set("shininess", "64");
    let folder = artist.stage.into_folder();
    let left_behind = std::fs::read_dir(&folder).unwrap().flatten();
    let left_behind: Vec<_> = left_behind
        .filter(|file| file.file_name() != MATERIAL)
        .collect();
    // The file has changed since, too.
    let mut artist = Artist::in_folder("(shininess: 8, fog: false)", |stage| {
        for file in &left_behind {
            stage.write(
                file.file_name().to_str().unwrap(),
                std::fs::read(file.path()).unwrap(),
            );
        }
    });
    assert_eq!(
        material(&mut artist).shininess,
        8.0,
        "they are not forced on the game"
    );
    artist.click("Restore");
    assert_eq!(material(&mut artist).shininess, 64.0);
    artist.click("Save all");
    assert_eq!(artist.text(MATERIAL), "(shininess: 64, fog: false)");
    let folder = artist.stage.into_folder();
    assert_eq!(
        std::fs::read_dir(&folder).unwrap().count(),
        3,
        "nothing is left behind"
    );
}

#[test]
fn choosing_a_tier_keeps_the_players_overrides() {
    let mut artist = Artist::new();
    let mut quality = Quality::new("low");
    quality.overrides.anisotropy = Some(2);
    artist.insert_resource(quality.clone());
    artist.click("Rendering");
    artist.click("low");
    artist.click("high");
    quality.tier = "high".into();
    assert_eq!(artist.world().resource::<Quality>(), &quality);
}
