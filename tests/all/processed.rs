//! Files with a `.meta` file, which every processed asset has.

use bevy::{asset::AssetMode, log::LogPlugin};
use bevy_texel::cli::Headless;

use crate::harness::*;

#[test]
fn children_follow_a_parent_that_is_processed() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    std::fs::create_dir(path("assets")).unwrap();
    let write = |file: &str, text: &str| std::fs::write(path("assets").join(file), text).unwrap();
    write("parent.sampler.ron", "(lod_bias: 1)");
    write("child.sampler.ron", r#"(extends: "parent.sampler.ron")"#);
    let assets = AssetPlugin {
        file_path: path("assets").to_string_lossy().into(),
        processed_file_path: path("processed").to_string_lossy().into(),
        mode: AssetMode::Processed,
        use_asset_processor_override: Some(true),
        watch_for_changes_override: Some(true),
        ..default()
    };
    let mut app = App::new();
    app.add_plugins((
        Headless::plugins().set(assets).disable::<LogPlugin>(),
        TexelPlugins,
    ));
    let processor = app
        .world()
        .resource::<bevy::asset::processor::AssetProcessor>();
    processor
        .data()
        .set_log_factory(Box::new(
            bevy::asset::processor::FileTransactionLogFactory {
                file_path: path("log"),
            },
        ))
        .unwrap();
    let mut app = Headless::new(app, UVec2::ONE).unwrap();
    let child = app.world().load_asset::<SamplerPreset>("child.sampler.ron");
    let mut until = |what: &str, done: &dyn Fn(Option<f32>, usize) -> bool| {
        let start = std::time::Instant::now();
        loop {
            app.frame().unwrap();
            let preset = app.world().resource::<Assets<SamplerPreset>>().get(&child);
            let problems = app.world().resource::<Problems>().iter().count();
            if done(preset.and_then(|preset| preset.lod_bias), problems) {
                break;
            }
            assert!(start.elapsed().as_secs() < 30, "{what} never arrived");
        }
    };
    until("the first value", &|bias, _| bias == Some(1.0));
    write("parent.sampler.ron", "(lod_bias: 2)");
    until("an edit", &|bias, _| bias == Some(2.0));
    write("parent.sampler.ron", r#"(extends: "later.sampler.ron")"#);
    until("a problem", &|bias, problems| {
        (bias, problems) == (Some(2.0), 1)
    });
    for bias in [3.0, 4.0] {
        write("later.sampler.ron", &format!("(lod_bias: {bias})"));
        until("a new file", &|now, problems| {
            (now, problems) == (Some(bias), 0)
        });
    }
}
