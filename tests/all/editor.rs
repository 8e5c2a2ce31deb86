//! The editor's real widgets, driven by injected input.

use bevy::window::WindowCloseRequested;
use bevy_egui::{
    EguiContext, EguiOutput, PrimaryEguiContext,
    egui::{self, accesskit},
    input::EguiInputEvent,
};

use crate::harness::*;

const PRESET: &str = "a.sampler.ron";
const ORIGINAL: &str = "\u{feff}// Kept.\r\n(\r\n    extends: \"trilinear\", // and this\r\n)\r\n";
/// A cell on the right, clear of the editor.
const SCENE_CELL: u32 = 15;

#[derive(Deref, DerefMut)]
struct Artist {
    #[deref]
    stage: Stage,
    camera: Entity,
}

impl Artist {
    fn new() -> Self {
        let mut stage = Stage::with(16, 24, default(), |app| {
            app.add_plugins(TexelEditorPlugin)
                .insert_resource(TexelEditor {
                    visible: true,
                    closes_the_app: true,
                    ..default()
                });
        });
        stage.png("a.png", 2, 1, |x, _| [RED, BLUE][x as usize]);
        stage.write(PRESET, ORIGINAL);
        let material = stage.file::<BlinnPhongMaterial>(
            "a.blinn_phong.ron",
            r#"(unlit: true, diffuse_map: (image: "a.png", sampler: "a.sampler.ron"))"#,
        );
        stage.cell(SCENE_CELL, material);
        let (camera, mut context) = (stage.camera(), EguiContext::default());
        context.get_mut().enable_accesskit();
        context
            .get_mut()
            .all_styles_mut(|style| style.animation_time = 0.0);
        stage.entity(camera).insert((context, PrimaryEguiContext));
        let mut artist = Self { stage, camera };
        artist.shot();
        artist.find("mag filter");
        artist
    }

    fn widgets(&self) -> Vec<(String, accesskit::Rect)> {
        let output = &self
            .world()
            .get::<EguiOutput>(self.camera)
            .unwrap()
            .platform_output;
        let nodes = output
            .accesskit_update
            .iter()
            .flat_map(|update| &update.nodes);
        nodes
            .filter_map(|(_, node)| {
                Some((node.label().or(node.value())?.to_owned(), node.bounds()?))
            })
            .collect()
    }

    #[track_caller]
    fn find(&mut self, text: &str) -> egui::Pos2 {
        for _ in 0..100 {
            if let Some((_, area)) = self
                .widgets()
                .into_iter()
                .filter(|widget| widget.0 == text)
                .max_by(|a, b| a.1.y0.total_cmp(&b.1.y0))
            {
                return egui::pos2(area.x0 as f32 + 4.0, (area.y0 + area.y1) as f32 / 2.0);
            }
            self.frame().unwrap();
        }
        panic!(
            "no {text:?} among {:?}",
            self.widgets()
                .iter()
                .map(|widget| &widget.0)
                .collect::<Vec<_>>()
        );
    }

    fn send(&mut self, event: egui::Event) {
        let context = self.camera;
        self.world_mut()
            .write_message(EguiInputEvent { context, event });
        self.frame().unwrap();
    }

    fn drag(&mut self, path: &[egui::Pos2]) {
        let button = |pos, pressed| egui::Event::PointerButton {
            pos,
            pressed,
            button: egui::PointerButton::Primary,
            modifiers: default(),
        };
        self.send(egui::Event::PointerMoved(path[0]));
        self.send(button(path[0], true));
        path[1..]
            .iter()
            .for_each(|at| self.send(egui::Event::PointerMoved(*at)));
        self.send(button(path[path.len() - 1], false));
        self.after(2);
    }

    #[track_caller]
    fn click(&mut self, text: &str) {
        let at = self.find(text);
        self.drag(&[at]);
    }

    /// The start of the control beside a field's label.
    fn control(&mut self, field: &str) -> egui::Pos2 {
        self.find(field) + egui::vec2(130.0, 0.0)
    }

    fn choose(&mut self, field: &str, option: &str) {
        let at = self.control(field);
        self.drag(&[at]);
        // The list opens below its button, over the rows that show the same word.
        let below = self
            .widgets()
            .into_iter()
            .filter(|(text, area)| text == option && area.y0 > f64::from(at.y));
        let area = below
            .map(|widget| widget.1)
            .min_by(|a, b| a.y0.total_cmp(&b.y0))
            .unwrap();
        self.drag(&[egui::pos2(at.x + 10.0, (area.y0 + area.y1) as f32 / 2.0)]);
    }

    fn is_nearest(&mut self) -> bool {
        self.shot().within(SCENE_CELL, 14, 16) == RED
    }

    fn text(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap()
    }
}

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
    artist.write(PRESET, "(filter: Linear, lod_min: 1)");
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
        let field = artist.find("New") - egui::vec2(30.0, 0.0);
        artist.drag(&[field]);
        let select_all = egui::Event::Key {
            key: egui::Key::A,
            physical_key: None,
            pressed: true,
            repeat: false,
            modifiers: egui::Modifiers::COMMAND,
        };
        artist.send(select_all);
        artist.send(egui::Event::Text(name.into()));
        artist.click("Duplicate");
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
