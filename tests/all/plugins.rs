//! The plugins in someone else's game.

use bevy::{
    ecs::schedule::ScheduleLabel,
    render::{Render, RenderApp, RenderPlugin, settings::WgpuSettings},
};
use bevy_texel::{
    BlinnPhongPlugin, DebugViewPlugin, MsaaPlugin, QualityPlugin, ShadowPlugin, TexturePlugin,
    WaterPlugin, cli::Headless,
};

use crate::harness::*;

#[test]
fn each_plugin_works_alone_and_changes_no_picture() {
    let scene = |add: &dyn Fn(&mut App) -> &mut App| {
        let mut stage = Stage::with_plugins(1, 1, default(), |app| {
            add(app);
        });
        stage.camera();
        stage.sun(Vec3::ONE, 0.8);
        stage.png("a.png", 4, 4, checker);
        let image = stage.load("a.png");
        stage.show(
            0,
            StandardMaterial {
                unlit: false,
                ..standard(&image)
            },
        );
        stage.shot()
    };
    let without = scene(&|app| app);
    assert_ne!(without.at(4, 4), without.at(12, 4));
    let plugins: [&dyn Fn(&mut App) -> &mut App; 9] = [
        &|app| app.add_plugins(TexelPlugins),
        &|app| app.add_plugins(TexturePlugin),
        &|app| app.add_plugins(BlinnPhongPlugin),
        &|app| app.add_plugins(WaterPlugin),
        &|app| app.add_plugins(ShadowPlugin),
        &|app| app.add_plugins(DebugViewPlugin),
        &|app| app.add_plugins(MsaaPlugin),
        &|app| app.add_plugins(QualityPlugin),
        &|app| app.add_plugins((QualityPlugin, MsaaPlugin, ShadowPlugin, TexturePlugin)),
    ];
    for (index, add) in plugins.into_iter().enumerate() {
        scene(add).assert_like(&format!("plugin {index}"), 0, &without);
    }
}

#[test]
fn a_server_reads_the_files_and_knows_the_waves() {
    let assets = || AssetPlugin {
        watch_for_changes_override: Some(false),
        ..default()
    };
    let no_gpu = RenderPlugin {
        render_creation: WgpuSettings {
            backends: None,
            ..default()
        }
        .into(),
        ..default()
    };
    let mut servers = [App::new(), App::new()];
    servers[0].add_plugins((MinimalPlugins, assets()));
    servers[1].add_plugins(
        Headless::plugins()
            .set(no_gpu)
            .set(assets())
            .disable::<bevy::log::LogPlugin>(),
    );
    for mut app in servers {
        app.add_plugins(TexelPlugins)
            .insert_resource(Quality::new("low"));
        app.finish();
        app.cleanup();
        let lake = app
            .world()
            .load_asset::<WaterMaterial>("materials/lake.water.ron");
        app.world_mut()
            .spawn((MeshMaterial3d(lake.clone()), ConvertToBlinnPhong::default()));
        while app
            .world()
            .resource::<AssetServer>()
            .load_state(&lake)
            .is_loading()
        {
            app.update();
        }
        (0..3).for_each(|_| app.update());
        let lake = app
            .world()
            .resource::<Assets<WaterMaterial>>()
            .get(&lake)
            .unwrap();
        let wave = |height: f32, length: f32, degrees: f32| {
            height * (std::f32::consts::TAU * 3.0 * degrees.to_radians().cos() / length).sin()
        };
        let height = lake.height_at(Vec2::X * 3.0, &default());
        assert!((height - wave(0.1, 14.0, 30.0) - wave(0.05, 9.0, 110.0)).abs() < 1e-5);
    }
}

/// Pairs of systems whose order is left to chance, though one changes what the other uses.
fn ambiguities(world: &mut World, label: impl ScheduleLabel) -> Vec<String> {
    world.schedule_scope(label, |world, schedule| {
        schedule.initialize(world).unwrap();
        let names: std::collections::HashMap<_, _> = schedule
            .systems()
            .unwrap()
            .map(|(key, system)| (key, system.name().to_string()))
            .collect();
        // A pair with no data named has an exclusive system in it, and this crate adds none here.
        let pairs = schedule
            .graph()
            .conflicting_systems()
            .iter()
            .filter(|pair| !pair.2.is_empty());
        pairs
            .map(|(a, b, _)| format!("{} and {}", names[a], names[b]))
            .collect()
    })
}

#[test]
fn no_system_has_an_ambiguous_order() {
    let mut stage = Stage::with(1, 1, default(), |app| {
        app.add_plugins(TexelEditorPlugin);
    });
    let main = [
        PreUpdate.intern(),
        Update.intern(),
        PostUpdate.intern(),
        Last.intern(),
    ];
    let mut found = main
        .map(|label| ambiguities(stage.world_mut(), label))
        .concat();
    let render_world = stage.sub_app_mut(RenderApp).world_mut();
    found.extend(ambiguities(render_world, Render));
    assert!(!found.is_empty(), "Bevy has some of its own");
    found.retain(|pair| pair.contains("bevy_texel"));
    assert!(found.is_empty(), "{}", found.join("\n"));
}
