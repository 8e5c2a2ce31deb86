//! The artist's editor.

mod catalog;
mod controls;
mod disk;
mod document;
mod files_tab;
mod form;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod history;
mod merge;
mod preview;
mod rendering_tab;
mod splice;
mod textures_tab;
mod unsaved;
mod window;

use bevy::{
    camera::{NormalizedRenderTarget, RenderTarget},
    input::mouse::{AccumulatedMouseMotion, AccumulatedMouseScroll},
    prelude::*,
    render::{Extract, RenderApp, sync_world::RenderEntity},
    window::PrimaryWindow,
};
use bevy_egui::{
    EguiContext, EguiGlobalSettings, EguiInputSet, EguiPlugin, EguiPreUpdateSet,
    EguiPrimaryContextPass, EguiSchedule, PrimaryEguiContext,
    input::{EguiWantsInput, absorb_bevy_input_system},
    render::EguiCameraView,
};

use crate::{
    blinn_phong::BlinnPhongMaterial,
    debug_view::DebugViewPlugin,
    plugins::BlinnPhongPlugin,
    quality::QualityPlugin,
    schedule::{TexelSystems, add_once, add_part},
    terrain::TerrainPlugin,
    texture::TablePlugin,
    water::WaterPlugin,
};
use document::Documents;

/// Adds the editor, which F1 shows and hides; see [`TexelEditor`]. Add it after `TexelPlugins`,
/// and after `EguiPlugin` in a game that has its own egui.
#[derive(Default)]
pub struct TexelEditorPlugin;

/// The editor's switches.
#[derive(Resource, Clone, Debug, Reflect)]
#[reflect(Resource, Default)]
pub struct TexelEditor {
    /// Whether it is shown; not at first.
    pub visible: bool,
    /// The key that shows and hides it.
    pub key: KeyCode,
    /// Whether a request to close any window ends the game, for one that has turned off
    /// `WindowPlugin::close_when_requested`. Unsaved edits are asked about either way.
    pub closes_the_app: bool,
}

impl Default for TexelEditor {
    fn default() -> Self {
        Self {
            visible: false,
            key: KeyCode::F1,
            closes_the_app: false,
        }
    }
}

/// Present where the game has no egui of its own, so that the context can go while hidden.
#[derive(Resource)]
struct OwnsEgui;

impl Plugin for TexelEditorPlugin {
    fn build(&self, app: &mut App) {
        add_part::<BlinnPhongPlugin>(app);
        add_part::<TerrainPlugin>(app);
        add_part::<WaterPlugin>(app);
        add_part::<DebugViewPlugin>(app);
        add_part::<QualityPlugin>(app);
        add_once::<TablePlugin>(app);
        if !app.is_plugin_added::<EguiPlugin>() {
            app.add_plugins(EguiPlugin::default())
                .insert_resource(OwnsEgui);
            app.world_mut()
                .resource_mut::<EguiGlobalSettings>()
                .auto_create_primary_context = false;
        }
        let visible = |editor: Res<TexelEditor>| editor.visible;
        let disk = disk::Disk::of(app);
        app.init_resource::<TexelEditor>()
            .init_resource::<window::State>()
            .insert_resource(Documents::new(disk))
            .add_systems(PostStartup, unsaved::show_left_over)
            .add_systems(
                PreUpdate,
                (
                    place_context.before(EguiPreUpdateSet::InitContexts),
                    (
                        toggle,
                        unsaved::hold_closing,
                        (absorb_bevy_input_system, absorb_mouse_motion).run_if(visible),
                    )
                        .chain()
                        .after(EguiInputSet::WriteEguiEvents),
                ),
            )
            .add_systems(
                Update,
                preview::follow_state.run_if(resource_exists::<Assets<BlinnPhongMaterial>>),
            )
            .add_systems(EguiPrimaryContextPass, window::show.run_if(visible))
            .add_systems(Last, document::follow_documents.before(TexelSystems::Files));
        if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
            render_app.add_systems(ExtractSchedule, forget_removed_contexts);
        }
    }
}

fn toggle(keys: Res<ButtonInput<KeyCode>>, mut editor: ResMut<TexelEditor>) {
    if keys.just_pressed(editor.key) {
        editor.visible = !editor.visible;
    }
}

fn absorb_mouse_motion(
    wants: Res<EguiWantsInput>,
    mut motion: ResMut<AccumulatedMouseMotion>,
    mut scroll: ResMut<AccumulatedMouseScroll>,
) {
    if wants.wants_any_pointer_input() {
        (motion.delta, scroll.delta) = (Vec2::ZERO, Vec2::ZERO);
    }
}

fn is_on_screen(target: &RenderTarget, primary_window: Option<Entity>) -> bool {
    matches!(
        target.normalize(primary_window),
        Some(NormalizedRenderTarget::Window(shown)) if Some(shown.entity()) == primary_window
    )
}

/// Keeps the primary context on the window's last camera. bevy_egui gives it to the first camera
/// spawned, which may be offscreen.
fn place_context(
    editor: Res<TexelEditor>,
    owns_egui: Option<Res<OwnsEgui>>,
    cameras: Query<(Entity, &Camera, &RenderTarget, Has<PrimaryEguiContext>)>,
    window: Query<Entity, With<PrimaryWindow>>,
    mut commands: Commands,
) {
    let on_screen = |target| is_on_screen(target, window.single().ok());
    let current = cameras.iter().find(|camera| camera.3);
    let best = cameras
        .iter()
        .filter(|(_, camera, target, _)| camera.is_active && on_screen(target))
        .max_by_key(|camera| camera.1.order);
    let wanted = match (editor.visible, owns_egui.is_some()) {
        (false, true) => None,
        (false, false) => current,
        (true, false) if current.is_some_and(|camera| on_screen(camera.2)) => current,
        (true, _) => best.or(current),
    };
    let [current, wanted] = [current, wanted].map(|camera| camera.map(|camera| camera.0));
    if current != wanted {
        if let Some(camera) = current {
            commands
                .entity(camera)
                .remove_with_requires::<(PrimaryEguiContext, EguiSchedule, EguiContext)>();
        }
        if let Some(camera) = wanted {
            commands
                .entity(camera)
                .insert((EguiContext::default(), PrimaryEguiContext));
        }
    }
}

/// bevy_egui leaves a view behind on a camera that loses its context, and then panics at it.
fn forget_removed_contexts(
    mut removed: Extract<RemovedComponents<EguiContext>>,
    cameras: Extract<Query<RenderEntity, Without<EguiContext>>>,
    mut commands: Commands,
) {
    for camera in cameras.iter_many(removed.read()).matched() {
        commands.entity(camera).try_remove::<EguiCameraView>();
    }
}
