//! Times each path beside its alternative: `cargo bench`, or `cargo bench -- mips frame/sun` for
//! some groups or cases. It writes `bench.json` and each frame's two pictures to the
//! target folder.

mod editor;
mod flash;
mod frames;
mod layers;
mod live;
mod loading;
mod mips;
mod models;
mod scale;
mod standard;
mod surfaces;
#[path = "../../examples/terrain/scene/mod.rs"]
mod terrain;
mod textures;

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use bevy::{
    app::PluginGroupBuilder, log::LogPlugin, prelude::*, render::renderer::RenderAdapterInfo,
};
use bevy_texel::cli::Headless;

/// Each case runs for about this long, and at least [`LEAST_ROUNDS`] times.
const BUDGET: Duration = Duration::from_secs(3);
const LEAST_ROUNDS: usize = 7;

const ASSETS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets");
const HD: UVec2 = UVec2::new(1280, 720);
const UHD: UVec2 = UVec2::new(3840, 2160);
/// For cases whose time is not meant to be the rasteriser's.
const SMALL: UVec2 = UVec2::splat(64);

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

fn plugins_in(root: &Path, watch: bool) -> PluginGroupBuilder {
    let assets = AssetPlugin {
        file_path: root.to_string_lossy().into(),
        watch_for_changes_override: Some(watch),
        ..default()
    };
    Headless::plugins().set(assets).disable::<LogPlugin>()
}

/// An app that reads the sample assets.
fn app(size: UVec2, configure: impl FnOnce(&mut App)) -> Headless {
    app_in(ASSETS.as_ref(), size, configure)
}

fn app_in(root: &Path, size: UVec2, configure: impl FnOnce(&mut App)) -> Headless {
    let mut app = App::new();
    configure(app.add_plugins(plugins_in(root, false)));
    Headless::new(app, size).unwrap()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Bench {
    fn wants(&self, name: &str) -> bool {
        self.words.is_empty()
            || self
                .words
                .iter()
                .any(|word| format!("{name}/").starts_with(&format!("{word}/")))
    }

    /// Times whole frames of two apps, and saves both pictures.
    fn compare_frames(&mut self, name: &str, target: Option<f64>, mut sides: [Headless; 2]) {
        for (app, side) in sides.iter_mut().zip(["ours", "baseline"]) {
            app.settle().unwrap();
            let file = format!("{}.{side}.png", name.replace('/', "-"));
            app.picture().save(&target_folder().join(file)).unwrap();
        }
        self.compare_with(name, target, [], |ours| {
            (timed(|| sides[usize::from(!ours)].frame().unwrap()), [])
        });
    }

    fn compare(
        &mut self,
        name: &str,
        target: Option<f64>,
        mut ours: impl FnMut() -> Duration,
        mut baseline: impl FnMut() -> Duration,
    ) {
        self.compare_with(name, target, [], |is_ours| {
            (if is_ours { ours() } else { baseline() }, [])
        });
    }

    /// Runs our side and the baseline in turn, and records the medians of their times. Those of
    /// the `details` that each run gives are printed below.
    fn compare_with<const N: usize>(
        &mut self,
        name: &str,
        target: Option<f64>,
        details: [&str; N],
        mut run: impl FnMut(bool) -> (Duration, [f64; N]),
    ) {
        let (start, mut rounds) = (Instant::now(), Vec::new());
        while rounds.len() < LEAST_ROUNDS || start.elapsed() < BUDGET {
            rounds.push([true, false].map(&mut run));
        }
        let medians = |of: &dyn Fn(&(Duration, [f64; N])) -> f64| {
            [0, 1].map(|side| median(rounds.iter().map(|round| of(&round[side]))))
        };
        let [ours, baseline] = medians(&|run| run.0.as_secs_f64() * 1000.0);
        let ratio = baseline / ours;
        let verdict = target.map_or(String::new(), |target| {
            format!(
                "{target}× {}",
                if ratio >= target { "met" } else { "MISSED" }
            )
        });
        println!("{name:<30}{ours:>10.3}{baseline:>12.3}{ratio:>8.2}×  {verdict}");
        for (index, detail) in details.into_iter().enumerate() {
            Self::detail(detail, medians(&|run| run.1[index]));
        }
        self.rows.push(serde_json::json!({"name": name, "ours_ms": ours, "baseline_ms": baseline, "adapter": self.adapter}));
    }

    fn detail(label: &str, [ours, baseline]: [f64; 2]) {
        println!("  {label:<28}{ours:>10.3}{baseline:>12.3}");
    }
}

/// `gpu` is last, and is left out on a software renderer unless it is named.
const GROUPS: [&str; 12] = [
    "mips", "frame", "swap", "idle", "scale", "flash", "surface", "layers", "live", "load",
    "editor", "gpu",
];

fn adapter() -> String {
    let mut app = App::new();
    app.add_plugins(plugins_in(ASSETS.as_ref(), false));
    let app = Headless::new(app, SMALL).unwrap();
    let info = app.world().resource::<RenderAdapterInfo>();
    format!(
        "{} ({:?}), {}",
        info.name, info.device_type, info.driver_info
    )
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [flag, ours, folder] = &arguments[..]
        && flag == "--load-textures"
    {
        return loading::load_textures(folder.as_ref(), ours == "true");
    }
    let words: Vec<_> = arguments
        .into_iter()
        .filter(|word| !word.starts_with('-'))
        .collect();
    let file = target_folder().join("bench.json");
    let mut bench = Bench {
        words,
        adapter: "CPU".into(),
        rows: Vec::new(),
    };
    if bench.words.is_empty() {
        let software = adapter().contains("(Cpu)");
        // Each group gets a process, since what one frees changes the cost of memory for the next.
        for group in &GROUPS[..GROUPS.len() - usize::from(software)] {
            let status = Command::new(std::env::current_exe().unwrap())
                .arg(group)
                .status();
            assert!(status.unwrap().success());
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
        bench.adapter = adapter();
        for run in [
            frames::run,
            textures::run,
            scale::run,
            flash::run,
            surfaces::run,
            layers::run,
            live::run,
            loading::run,
            editor::run,
        ] {
            run(&mut bench);
        }
        println!("adapter: {}", bench.adapter);
    }
    std::fs::write(&file, serde_json::to_string_pretty(&bench.rows).unwrap()).unwrap();
}
