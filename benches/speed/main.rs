//! Times each path beside its alternative: `cargo bench`, or `cargo bench -- mips frame/sun` for
//! some groups or cases. It writes `bench.json` and each frame's two pictures to the
//! target folder.

mod frames;
mod live;
mod mips;
#[path = "../../examples/terrain/scene/mod.rs"]
mod terrain;
mod textures;

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use bevy::{log::LogPlugin, prelude::*, render::renderer::RenderAdapterInfo};
use bevy_texel::cli::Headless;

/// Each case runs for about this long, and at least [`LEAST_ROUNDS`] times.
const BUDGET: Duration = Duration::from_secs(3);
const LEAST_ROUNDS: usize = 7;

struct Bench {
    words: Vec<String>,
    adapter: String,
    rows: Vec<serde_json::Value>,
}

fn target_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("")
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

impl Bench {
    fn wants(&self, name: &str) -> bool {
        self.words.is_empty()
            || self
                .words
                .iter()
                .any(|word| format!("{name}/").starts_with(&format!("{word}/")))
    }

    /// An app that reads the sample assets.
    fn app(&mut self, size: UVec2, configure: impl FnOnce(&mut App)) -> Headless {
        self.app_in(
            concat!(env!("CARGO_MANIFEST_DIR"), "/assets").as_ref(),
            size,
            configure,
        )
    }

    fn app_in(&mut self, root: &Path, size: UVec2, configure: impl FnOnce(&mut App)) -> Headless {
        let file_path = root.to_string_lossy().into();
        let assets = AssetPlugin {
            file_path,
            watch_for_changes_override: Some(false),
            ..default()
        };
        let mut app = App::new();
        app.add_plugins(Headless::plugins().set(assets).disable::<LogPlugin>());
        configure(&mut app);
        let app = Headless::new(app, size).unwrap();
        let info = app.world().resource::<RenderAdapterInfo>();
        self.adapter = format!("{}, {}", info.name, info.driver_info);
        app
    }

    /// Runs the two sides in turn, and records their medians.
    fn compare(
        &mut self,
        name: &str,
        target: Option<f64>,
        mut ours: impl FnMut() -> Duration,
        mut baseline: impl FnMut() -> Duration,
    ) {
        let (start, mut rounds) = (Instant::now(), Vec::new());
        while rounds.len() < LEAST_ROUNDS || start.elapsed() < BUDGET {
            rounds.push([ours(), baseline()]);
        }
        let [ours, baseline] = [0, 1].map(|side| {
            rounds.sort_by_key(|round| round[side]);
            rounds[rounds.len() / 2][side].as_secs_f64() * 1000.0
        });
        let ratio = baseline / ours;
        let verdict = target.map_or(String::new(), |target| {
            format!(
                "{target}× {}",
                if ratio >= target { "met" } else { "MISSED" }
            )
        });
        println!("{name:<30}{ours:>10.3}{baseline:>12.3}{ratio:>8.2}×  {verdict}");
        let adapter = if name.starts_with("mips") {
            "CPU"
        } else {
            &self.adapter
        };
        self.rows.push(serde_json::json!({"name": name, "ours_ms": ours, "baseline_ms": baseline, "adapter": adapter}));
    }
}

const GROUPS: [&str; 5] = ["mips", "frame", "swap", "idle", "live"];

fn main() {
    let words: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let file = target_folder().join("bench.json");
    let mut bench = Bench {
        words,
        adapter: "none".into(),
        rows: Vec::new(),
    };
    if bench.words.is_empty() {
        // Each group gets a process, since what one frees changes the cost of memory for the next.
        for group in GROUPS {
            assert!(
                Command::new(std::env::current_exe().unwrap())
                    .arg(group)
                    .status()
                    .unwrap()
                    .success()
            );
            bench
                .rows
                .extend(serde_json::from_slice::<Vec<_>>(&std::fs::read(&file).unwrap()).unwrap());
        }
    } else {
        println!(
            "\n{:<30}{:>10}{:>12}{:>9}  target",
            "case", "ours ms", "baseline ms", "ratio"
        );
        mips::run(&mut bench);
        frames::run(&mut bench);
        textures::run(&mut bench);
        live::run(&mut bench);
        println!("adapter: {}", bench.adapter);
    }
    std::fs::write(&file, serde_json::to_string_pretty(&bench.rows).unwrap()).unwrap();
}
