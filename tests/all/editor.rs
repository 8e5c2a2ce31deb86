//! The editor's tabs.

use bevy::window::WindowCloseRequested;
use bevy_egui::{PrimaryEguiContext, egui};

use crate::{artist::*, harness::*};

#[test]
fn an_edit_shows_undoes_and_saves_without_loss() {
    let mut artist = Artist::new();
    assert!(!artist.is_nearest());
    artist.choose("mag filter", "Nearest");
    assert!(artist.is_nearest() && artist.text(PRESET) == ORIGINAL);
    artist.click("Undo");
    assert!(!artist.is_nearest());
    artist.click("Redo");
    artist.reload("a.blinn_phong.ron");
    assert!(
        artist.is_nearest(),
        "it survives the reload of another file"
    );

    let slider = artist.control("lod bias");
    artist.drag(&[0.0, 20.0, 40.0, 70.0].map(|x| slider + egui::vec2(x, 0.0)));
    let bias = |artist: &Artist| {
        artist
            .world()
            .resource::<Assets<SamplerPreset>>()
            .get(&artist.load(PRESET))
            .unwrap()
            .lod_bias
    };
    artist.shot();
    assert!(bias(&artist).is_some());
    artist.click("Undo");
    artist.shot();
    assert_eq!(bias(&artist), None, "a drag is one step");

    artist.click("Save");
    assert_eq!(
        artist.text(PRESET),
        ORIGINAL.replace("this\r\n", "this\r\n    mag_filter: Nearest,\r\n")
    );
    assert!(artist.is_nearest());
    artist.find("Everything is saved.");
}

#[test]
fn a_conflict_or_a_failed_write_loses_nothing() {
    let mut artist = Artist::new();
    artist.choose("mag filter", "Nearest");
    artist.write(PRESET, "(filter: Linear)");
    artist.click("Save");
    assert_eq!(artist.text(PRESET), "(filter: Linear)");
    artist.click("Take the file's");
    assert!(!artist.is_nearest());
    artist.click("Undo");
    artist.write(PRESET, "(filter: Linear, mag_filter: Cubic)");
    artist.click("Save");
    artist.click("Keep mine");
    assert!(artist.text(PRESET).contains("mag_filter: Nearest") && artist.is_nearest());

    artist.click("Undo");
    let mut permissions = std::fs::metadata(artist.path(PRESET))
        .unwrap()
        .permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(artist.path(PRESET), permissions).unwrap();
    artist.click("Save");
    artist.find("not saved: the file is read-only");
    assert!(!artist.is_nearest(), "the edit is kept");
    artist.world_mut().write_message(WindowCloseRequested {
        window: Entity::PLACEHOLDER,
    });
    artist.after(3);
    assert_eq!(artist.should_exit(), None);
    artist.click("Close without saving");
    assert_eq!(artist.should_exit(), Some(AppExit::Success));
}

#[test]
fn new_files_stay_in_the_folder_and_replace_nothing() {
    let mut artist = Artist::new();
    for (name, message) in [
        (
            "a",
            "a.sampler.ron was not created: a file of that name exists",
        ),
        (
            "../b",
            "../b.sampler.ron was not created: it is outside the asset folder",
        ),
        ("copy", "copy.sampler.ron"),
    ] {
        artist.duplicate_as(name);
        artist.find(message);
    }
    assert_eq!(
        (artist.text(PRESET), artist.text("copy.sampler.ron")),
        (ORIGINAL.into(), ORIGINAL[3..].into())
    );
}

#[test]
fn rules_and_tiers_are_created_and_edited() {
    let mut artist = Artist::new();
    artist.edit(PRESET, "()");
    artist.click("Textures");
    artist.click("Create game.textures.ron");
    artist.shot();
    artist.click("not set");
    artist.click("nearest");
    assert!(artist.is_nearest());
    artist.click("Save");
    assert!(
        artist
            .text("game.textures.ron")
            .contains("        (path: \"a.png\", sampler: \"nearest\"),\n")
    );

    artist.click("Rendering");
    artist.click("Create game.quality.ron");
    artist.shot();
    artist.choose("msaa", "1");
    artist.click("Save all");
    artist.shot();
    assert!(
        artist
            .text("game.quality.ron")
            .contains("name: \"high\", msaa: 1")
    );
    assert_eq!(artist.world().get(artist.camera), Some(&Msaa::Off));
    artist.assert_no_problems();
}

#[test]
fn the_editor_goes_to_the_window_when_the_first_camera_is_offscreen() {
    let mut artist = Artist::new();
    for msaa in [Msaa::Off, Msaa::Sample4] {
        artist.insert_resource(MsaaRequest(msaa));
        let picture = artist.shot();
        assert!(
            picture.at(200, 700) != BLACK && picture.within(SCENE_CELL, 8, 16)[0] > 240,
            "both show under {msaa:?}"
        );
    }
    artist.spawn((Window::default(), bevy::window::PrimaryWindow));
    let on_screen = artist.spawn(Camera3d::default());
    artist
        .stage
        .entity(on_screen)
        .insert(bevy::camera::RenderTarget::default());
    artist.after(2);
    let hosts = |artist: &Artist| {
        [artist.camera, on_screen]
            .map(|camera| artist.world().get::<PrimaryEguiContext>(camera).is_some())
    };
    assert_eq!(hosts(&artist), [false, true]);
    artist.world_mut().resource_mut::<TexelEditor>().visible = false;
    artist.after(2);
    assert_eq!(
        hosts(&artist),
        [false, false],
        "hidden, it has no context at all"
    );
}

#[test]
fn previewing_a_shadow_preset_is_no_error() {
    let mut artist = Artist::new();
    let preview = |artist: &mut Artist| artist.shot().crop(5 * 16 + 2);
    let before = preview(&mut artist);
    artist.click("a.sampler.ron");
    artist.click("shadow_hard");
    assert!(preview(&mut artist) != before, "the preview follows");
    artist.assert_no_problems();
}
