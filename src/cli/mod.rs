//! The `texel` binary, and the stage that it shares with this repository's examples, tests and
//! benchmarks. Nothing here is part of the public API.

mod check;
mod headless;
mod hill;
mod orbit;
mod rendered;
mod stage;
mod view;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;

pub use headless::{Headless, Picture};
pub use orbit::Orbit;
pub use stage::{SceneCamera, StageOptions};

/// Checks and shows sampler presets, texture rules, materials and quality tiers.
#[derive(Parser)]
#[command(name = "texel", version)]
enum Command {
    /// Checks files or folders without a GPU. Exits with 1 if any has an error.
    Check {
        /// Files, or folders to search.
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// The asset root. Default: the nearest `assets` folder above each file, else its own
        /// folder, or the folder that was searched.
        #[arg(long, value_name = "DIR")]
        assets: Option<PathBuf>,
    },
    /// Shows a preset, rules, an image, a material or a glTF model, with the editor.
    View(Box<view::ViewOptions>),
}

/// Runs `texel` with the process's arguments.
pub fn main() -> ExitCode {
    exit_code(match Command::parse() {
        Command::Check { paths, assets } => check::run(&paths, assets.as_deref()),
        Command::View(options) => view::run(*options),
    })
}

/// Prints an error, if there is one.
pub fn exit_code(result: Result<(), String>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}

/// `path` in full, without `..`. A linked file keeps its own place, as it does for a game.
fn absolute(path: &Path) -> Result<PathBuf, String> {
    let full = || {
        if path.is_dir() {
            return path.canonicalize();
        }
        path.metadata()?;
        let path = std::path::absolute(path)?;
        Ok(path
            .parent()
            .unwrap_or(&path)
            .canonicalize()?
            .join(path.file_name().unwrap_or_default()))
    };
    full().map_err(|error| format!("{}: error: {error}", path.display()))
}

/// The asset root for `file`, which is absolute, and the file's path within it.
fn locate(
    file: &Path,
    given: Option<&Path>,
    fallback: &Path,
) -> Result<(PathBuf, PathBuf), String> {
    let nearest = file
        .ancestors()
        .skip(1)
        .find(|folder| folder.ends_with("assets"));
    let root = given.map_or_else(|| Ok(nearest.unwrap_or(fallback).to_owned()), absolute)?;
    match file.strip_prefix(&root) {
        Ok(within) => Ok((root.clone(), within.to_owned())),
        Err(_) => Err(format!(
            "{}: error: it is outside the asset root {}",
            file.display(),
            root.display()
        )),
    }
}
