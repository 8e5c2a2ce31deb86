//! A lake among hills, with every material and preset in a RON file under `assets/`.
//! Edit one while this runs, or press F1 for the editor.

mod scene;

use std::{path::PathBuf, process::ExitCode};

use bevy::prelude::*;
use bevy_texel::cli::{StageOptions, exit_code};
use clap::Parser;

/// Shows bevy_texel's sample scene.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    stage: StageOptions,
    /// Where the camera starts: its yaw and pitch in degrees, and its distance.
    #[arg(long, value_names = ["YAW", "PITCH", "DISTANCE"], num_args = 3, allow_negative_numbers = true)]
    camera: Option<Vec<f32>>,
}

fn main() -> ExitCode {
    let Options { stage, camera } = Options::parse();
    let mut terrain = scene::Terrain::default();
    if let Some(&[yaw, pitch, distance]) = camera.as_deref() {
        let orbit = &mut terrain.orbit;
        (orbit.yaw, orbit.pitch, orbit.distance) = (yaw.to_radians(), pitch.to_radians(), distance);
    }
    let root = match &stage.assets {
        Some(root) => root
            .canonicalize()
            .map_err(|error| format!("{}: error: {error}", root.display())),
        None if cfg!(target_family = "wasm") => Ok("assets".into()),
        None => Ok(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("assets")),
    };
    exit_code(root.and_then(|root| stage.run(App::new(), "bevy_texel terrain", &root, terrain)))
}
