//! Shows a scene in a window with the editor, or saves one frame of it.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use bevy::{
    asset::{
        AssetMetaCheck, RecursiveDependencyLoadState,
        io::{AssetSource, AssetSourceBuilder, AssetSourceId},
    },
    light::CascadeShadowConfig,
    log::LogPlugin,
    prelude::*,
};

use super::{Headless, Orbit, headless::assets_in_use, orbit::orbit};
use crate::{
    debug_view::{DebugMode, DebugView},
    editor::{TexelEditor, TexelEditorPlugin},
    msaa::MsaaRequest,
    plugins::TexelPlugins,
    problems::Problems,
    quality::Quality,
};

/// The options that `texel view` and the terrain example share.
#[derive(clap::Args, Clone, Debug)]
pub struct StageOptions {
    /// Opens no window: waits until everything is loaded and compiled, saves one frame and exits.
    #[arg(long, value_name = "OUT.png")]
    pub screenshot: Option<PathBuf>,
    /// The frame's size.
    #[arg(long, value_name = "WxH", default_value = "1280x720", value_parser = size)]
    pub size: UVec2,
    /// The scene's clock.
    #[arg(long, value_name = "SECONDS", default_value_t = 0.0, value_parser = seconds)]
    pub time: f64,
    /// The asset root.
    #[arg(long, value_name = "DIR")]
    pub assets: Option<PathBuf>,
    /// 1 (off), 2, 4 or 8 samples. It beats the tier.
    #[arg(long, value_name = "N", value_parser = msaa)]
    pub msaa: Option<Msaa>,
    /// The quality tier.
    #[arg(long, value_name = "TIER")]
    pub quality: Option<String>,
    /// A full-screen debug view.
    #[arg(long, value_name = "NAME")]
    pub view: Option<View>,
}

/// The debug views by their names on the command line.
#[derive(clap::ValueEnum, Clone, Copy, Debug)]
pub enum View {
    Depth,
    ShadowMap,
    ShadowCompare,
    ShadowMask,
    MipLevel,
    Normals,
}

fn size(text: &str) -> Result<UVec2, &'static str> {
    let side = |side: &str| side.parse().ok().filter(|side| (1..=16384).contains(side));
    let sides = text
        .split_once(['x', 'X'])
        .and_then(|(width, height)| side(width).zip(side(height)));
    sides
        .map(UVec2::from)
        .ok_or("expected two sides from 1 to 16384, as in 1280x720")
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.0..=1e9).contains(seconds));
    seconds.ok_or("expected a number from 0 to 1000000000")
}

fn msaa(text: &str) -> Result<Msaa, &'static str> {
    let samples = text
        .parse()
        .ok()
        .filter(|samples| [1, 2, 4, 8].contains(samples));
    samples
        .map(Msaa::from_samples)
        .ok_or("expected 1, 2, 4 or 8")
}

/// How long a saved file rests before it is read. Bevy's 300 ms is felt when tuning by eye.
const WATCHER_WAIT: Duration = Duration::from_millis(50);

impl StageOptions {
    /// Runs `scene` in `app`, with `root` as the asset root.
    pub fn run<M>(
        &self,
        mut app: App,
        title: &str,
        root: &Path,
        scene: impl bevy::app::Plugins<M>,
    ) -> Result<(), String> {
        let assets = AssetPlugin {
            file_path: root.to_string_lossy().into_owned(),
            watch_for_changes_override: Some(
                self.screenshot.is_none() && !cfg!(target_family = "wasm"),
            ),
            meta_check: if cfg!(target_family = "wasm") {
                AssetMetaCheck::Never
            } else {
                AssetMetaCheck::Always
            },
            ..default()
        };
        if self.screenshot.is_some() {
            let filter =
                "warn,bevy_render::renderer=error,bevy_pbr::cluster=error,wgpu_hal=off".into();
            app.add_plugins(Headless::plugins().set(assets).set(LogPlugin {
                filter,
                ..default()
            }));
        } else {
            let window = Window {
                title: title.into(),
                resolution: self.size.into(),
                ..default()
            };
            let windows = WindowPlugin {
                primary_window: Some(window),
                ..default()
            };
            let watcher = AssetSource::get_default_watcher(assets.file_path.clone(), WATCHER_WAIT);
            let source = AssetSourceBuilder::platform_default(&assets.file_path, None);
            app.register_asset_source(AssetSourceId::Default, source.with_watcher(watcher))
                .add_plugins(DefaultPlugins.set(assets).set(windows));
        }
        app.add_plugins((TexelPlugins, scene))
            .add_systems(Update, (orbit, fit_debug_view).chain());
        if let Some(msaa) = self.msaa {
            app.insert_resource(MsaaRequest(msaa));
        }
        if let Some(tier) = &self.quality {
            app.insert_resource(Quality::new(tier));
        }
        if let Some(view) = self.view {
            let mode = match view {
                View::Depth => DebugMode::Depth,
                View::ShadowMap => DebugMode::ShadowMap,
                View::ShadowCompare => DebugMode::ShadowCompare,
                View::ShadowMask => DebugMode::ShadowMask,
                View::MipLevel => DebugMode::MipLevel,
                View::Normals => DebugMode::Normals,
            };
            app.add_observer(move |added: On<Add<SceneCamera>>, mut commands: Commands| {
                commands.entity(added.entity).insert(DebugView::from(mode));
            });
        }
        match &self.screenshot {
            Some(path) => self.screenshot(app, path),
            None => {
                app.world_mut()
                    .resource_mut::<Time<Virtual>>()
                    .advance_to(Duration::from_secs_f64(self.time));
                app.add_plugins(TexelEditorPlugin)
                    .insert_resource(TexelEditor {
                        visible: true,
                        ..default()
                    });
                if app.run().is_success() {
                    Ok(())
                } else {
                    Err("the app ended with an error".into())
                }
            }
        }
    }

    fn screenshot(&self, app: App, path: &Path) -> Result<(), String> {
        let mut app = Headless::new(app, self.size)?;
        app.set_time(self.time);
        app.settle()?;
        let mut errors: Vec<_> = app
            .world()
            .resource::<Problems>()
            .errors()
            .map(ToString::to_string)
            .collect();
        if errors.is_empty() {
            let ids = assets_in_use(app.world_mut());
            let server = app.world().resource::<AssetServer>();
            errors.extend(ids.into_iter().filter_map(|id| {
                match server.recursive_dependency_load_state(id) {
                    RecursiveDependencyLoadState::Failed(error) => Some(format!("error: {error}")),
                    _ => None,
                }
            }));
            errors.dedup();
        }
        // A picture with fallbacks in it still helps to find what is wrong.
        app.picture().save(path)?;
        // A GPU error shows one frame after its cause.
        app.frame()?;
        if errors.is_empty() {
            Ok(())
        } else {
            Err(errors.join("\n"))
        }
    }
}

/// Marks the camera that `--view` applies to.
#[derive(Component, Default)]
pub struct SceneCamera;

/// Keeps a debug view on the orbit's target, as that moves.
fn fit_debug_view(
    mut cameras: Query<(&Orbit, &mut DebugView), Or<(Changed<Orbit>, Added<DebugView>)>>,
    suns: Query<&CascadeShadowConfig>,
) {
    for (orbit, mut view) in &mut cameras {
        view.depth_range = Vec2::new(
            (orbit.distance - orbit.reach).max(0.0),
            orbit.distance + orbit.reach,
        );
        if let Some(cascades) = suns.iter().next() {
            view.shadow_map.cascade = cascades
                .bounds
                .partition_point(|bound| *bound <= orbit.distance);
        }
    }
}
