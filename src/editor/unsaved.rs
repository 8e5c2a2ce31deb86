//! Unsaved edits when the game ends: a window that is closed asks about them, and any other end
//! leaves them in a file, to be offered at the next start.

use bevy::{
    asset::AssetPath,
    camera::RenderTarget,
    ecs::message::MessageCursor,
    prelude::*,
    window::{PrimaryWindow, WindowCloseRequested},
};
use bevy_egui::{PrimaryEguiContext, egui::Ui};
use serde::{Deserialize, Serialize};

use super::{
    TexelEditor,
    disk::Disk,
    document::{Document, Documents},
    is_on_screen,
    window::{State, obstacles},
};
use crate::file::formats::Formats;

/// In the asset folder.
const LEFT_OVER: &str = ".texel-unsaved.ron";

/// The edits to one file.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Unsaved {
    pub path: String,
    /// The file as it was, since it may change before the edits are restored.
    pub base: String,
    pub text: String,
}

fn left_over(disk: &Disk) -> Vec<Unsaved> {
    let bytes = disk.read(&LEFT_OVER.into()).ok().flatten();
    let parsed = bytes.and_then(|bytes| ron::de::from_bytes(&bytes).ok());
    parsed.unwrap_or_default()
}

/// The world is dropped however the game ends, a panic included.
impl Drop for Documents {
    fn drop(&mut self) {
        let unsaved: Vec<_> = self.open.values().flat_map(Document::left_over).collect();
        if unsaved.is_empty() || !self.disk.holds(&LEFT_OVER.into()) {
            return;
        }
        let all = [left_over(&self.disk), unsaved].concat();
        let text = ron::ser::to_string_pretty(&all, default()).unwrap_or_default();
        match self.disk.write(&LEFT_OVER.into(), text.as_bytes(), true) {
            Ok(()) => warn!("unsaved edits are kept in {LEFT_OVER}, for the next start"),
            Err(error) => error!("unsaved edits could not be kept in {LEFT_OVER}: {error}"),
        }
    }
}

pub(super) fn show_left_over(mut documents: ResMut<Documents>, mut editor: ResMut<TexelEditor>) {
    documents.offered = left_over(&documents.disk);
    editor.visible |= !documents.offered.is_empty();
}

pub(super) fn offer(
    ui: &mut Ui,
    documents: &mut Documents,
    formats: &Formats,
    server: &AssetServer,
) {
    if documents.offered.is_empty() {
        return;
    }
    let paths: Vec<_> = documents
        .offered
        .iter()
        .map(|edits| edits.path.as_str())
        .collect();
    let question = format!("The game ended with unsaved edits to {}.", paths.join(", "));
    ui.colored_label(ui.visuals().warn_fg_color, question);
    let buttons =
        ui.horizontal(|ui| ["Restore", "Discard"].map(|label| ui.button(label).clicked()));
    let [restore, discard] = buttons.inner;
    if !restore && !discard {
        return;
    }
    for edits in std::mem::take(&mut documents.offered) {
        let path = AssetPath::try_parse(&edits.path)
            .unwrap_or_default()
            .into_owned();
        if let Some(kind) = formats.of(path.path()).filter(|_| restore) {
            documents.get(&path, kind, server).restoring.push(edits);
        }
    }
    if let Err(error) = documents.disk.remove(&LEFT_OVER.into()) {
        error!("{LEFT_OVER} could not be deleted: {error}");
    }
}

/// Holds back a request that would end the game over unsaved edits, before anything acts on it.
pub(super) fn hold_closing(
    mut requests: ResMut<Messages<WindowCloseRequested>>,
    mut cursor: Local<MessageCursor<WindowCloseRequested>>,
    windows: Query<(Entity, Has<PrimaryWindow>), With<Window>>,
    cameras: Query<(&Camera, &RenderTarget, Has<PrimaryEguiContext>)>,
    mut editor: ResMut<TexelEditor>,
    mut documents: ResMut<Documents>,
    mut state: ResMut<State>,
    mut exit: MessageWriter<AppExit>,
) {
    let ends_game = |request: &WindowCloseRequested| {
        let is_primary = windows.get(request.window).is_ok_and(|window| window.1);
        editor.closes_the_app || is_primary || windows.iter().all(|other| other.0 == request.window)
    };
    let (ending, others): (Vec<_>, Vec<_>) = cursor.read(&requests).cloned().partition(ends_game);
    let Some(request) = ending.into_iter().next() else {
        return;
    };
    // If no camera could show the question, the window would never close.
    let primary = windows
        .iter()
        .find(|window| window.1)
        .map(|window| window.0);
    let can_ask = cameras.iter().any(|(camera, target, has_editor)| {
        camera.is_active && (has_editor || is_on_screen(target, primary))
    });
    if can_ask && documents.unsaved().next().is_some() {
        requests.clear();
        requests.write_batch(others);
        (editor.visible, state.closing) = (true, Some(request));
    } else if editor.closes_the_app {
        exit.write(AppExit::Success);
    }
}

/// Asks about the edits, and passes the request on once none is unsaved.
pub(super) fn ask_to_close(
    ui: &mut Ui,
    closing: &mut Option<WindowCloseRequested>,
    world: &mut World,
    documents: &mut Documents,
) {
    ui.heading("Save your edits?");
    for document in documents.unsaved() {
        ui.label(document.path.to_string());
        ui.push_id(document.path.to_string(), |ui| obstacles(ui, document));
    }
    let buttons = ui.horizontal(|ui| {
        ["Save and close", "Close without saving", "Cancel"].map(|label| ui.button(label).clicked())
    });
    match buttons.inner {
        [true, ..] => documents.save_all(),
        [_, true, _] => documents.unsaved().for_each(Document::revert),
        [.., true] => *closing = None,
        _ => {}
    }
    if let Some(request) = closing.take_if(|_| documents.unsaved().next().is_none()) {
        world.write_message(request);
    }
}
