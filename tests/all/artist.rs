//! Drives the editor's real widgets by injected input.

use bevy_egui::{
    EguiContext, EguiOutput, PrimaryEguiContext,
    egui::{self, accesskit},
    input::EguiInputEvent,
};

use crate::harness::*;

pub const PRESET: &str = "a.sampler.ron";
pub const MATERIAL: &str = "a.blinn_phong.ron";
pub const ORIGINAL: &str =
    "\u{feff}// Kept.\r\n(\r\n    extends: \"trilinear\", // and this\r\n)\r\n";
/// A cell on the right, clear of the editor.
pub const SCENE_CELL: u32 = 15;

#[derive(Deref, DerefMut)]
pub struct Artist {
    #[deref]
    pub stage: Stage,
    pub camera: Entity,
}

impl Artist {
    pub fn new() -> Self {
        let material = r#"(unlit: true, diffuse_map: (image: "a.png", sampler: "a.sampler.ron"))"#;
        let mut artist = Self::in_folder(material, |_| {});
        artist
            .world_mut()
            .resource_mut::<TexelEditor>()
            .closes_the_app = true;
        artist.find("mag filter");
        artist
    }

    /// The editor as the README adds it, beside a quad whose material file holds `material`.
    pub fn in_folder(material: impl AsRef<[u8]>, add_files: impl FnOnce(&Stage)) -> Self {
        Self::in_game(|_| {}, material, add_files)
    }

    pub fn in_game(
        configure: impl FnOnce(&mut App),
        material: impl AsRef<[u8]>,
        add_files: impl FnOnce(&Stage),
    ) -> Self {
        let mut stage = Stage::with(16, 24, default(), |app| {
            configure(app);
            app.add_plugins(TexelEditorPlugin);
            app.world_mut().resource_mut::<TexelEditor>().visible = true;
        });
        stage.png("a.png", 2, 1, |x, _| [RED, BLUE][x as usize]);
        stage.write(PRESET, ORIGINAL);
        stage.write(MATERIAL, material);
        add_files(&stage);
        stage.cell::<BlinnPhongMaterial>(SCENE_CELL, stage.load(MATERIAL));
        let (camera, mut context) = (stage.camera(), EguiContext::default());
        context.get_mut().enable_accesskit();
        context
            .get_mut()
            .all_styles_mut(|style| style.animation_time = 0.0);
        stage.entity(camera).insert((context, PrimaryEguiContext));
        let mut artist = Self { stage, camera };
        artist.shot();
        artist
    }

    pub fn widgets(&self) -> Vec<(String, accesskit::Rect)> {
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
    pub fn find(&mut self, text: &str) -> egui::Pos2 {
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

    pub fn send(&mut self, event: egui::Event) {
        let context = self.camera;
        self.world_mut()
            .write_message(EguiInputEvent { context, event });
        self.frame().unwrap();
    }

    pub fn drag(&mut self, path: &[egui::Pos2]) {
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
    pub fn click(&mut self, text: &str) {
        let at = self.find(text);
        self.drag(&[at]);
    }

    /// The start of the control beside a field's label.
    pub fn control(&mut self, field: &str) -> egui::Pos2 {
        self.find(field) + egui::vec2(130.0, 0.0)
    }

    pub fn choose(&mut self, field: &str, option: &str) {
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

    /// Clicks a text field or a number, and types over what it holds.
    pub fn type_at(&mut self, at: egui::Pos2, text: &str) {
        let key = |key, modifiers| egui::Event::Key {
            key,
            physical_key: None,
            pressed: true,
            repeat: false,
            modifiers,
        };
        self.drag(&[at]);
        self.send(key(egui::Key::A, egui::Modifiers::COMMAND));
        self.send(egui::Event::Text(text.into()));
        self.send(key(egui::Key::Enter, default()));
        self.after(2);
    }

    pub fn set(&mut self, field: &str, text: &str) {
        let at = self.control(field);
        self.type_at(at, text);
    }

    pub fn duplicate_as(&mut self, name: &str) {
        let field = self.find("New") - egui::vec2(30.0, 0.0);
        self.type_at(field, name);
        self.click("Duplicate");
    }

    pub fn is_nearest(&mut self) -> bool {
        self.shot().within(SCENE_CELL, 14, 16) == RED
    }

    pub fn text(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap()
    }
}
