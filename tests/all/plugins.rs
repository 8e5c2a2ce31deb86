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

#[test]
fn a_disabled_plugin_stays_disabled() {
    fn without<P: Plugin>() -> (Stage, Entity) {
        let mut stage = Stage::with_plugins(16, 8, default(), |app| {
            app.add_plugins((TexelPlugins.build().disable::<P>(), TexelEditorPlugin));
            assert!(!app.is_plugin_added::<P>());
        });
        let camera = stage.camera();
        stage.entity(camera).insert(bevy_egui::PrimaryEguiContext);
        stage.world_mut().resource_mut::<TexelEditor>().visible = true;
        stage.insert_resource(Quality::new("high"));
        stage.shot();
        (stage, camera)
    }
    let settings = |(stage, camera): (Stage, Entity)| {
        let map = stage
            .world()
            .resource::<bevy::light::DirectionalLightShadowMap>();
        let has_filter = stage
            .world()
            .get::<bevy::light::ShadowFilteringMethod>(camera)
            .is_some();
        assert_eq!(map.size, 2048);
        (*stage.world().get::<Msaa>(camera).unwrap(), has_filter)
    };
    assert_eq!(settings(without::<MsaaPlugin>()), (Msaa::Off, true));
    assert_eq!(settings(without::<ShadowPlugin>()), (Msaa::Sample4, false));
    assert_eq!(settings(without::<QualityPlugin>()), (Msaa::Off, false));
    without::<DebugViewPlugin>();
    without::<BlinnPhongPlugin>();
    assert!(
        !without::<WaterPlugin>()
            .0
            .world()
            .contains_resource::<Assets<WaterMaterial>>()
    );

    // Rules then do nothing, but a slot of our own materials keeps its preset.
    let (mut stage, _) = without::<TexturePlugin>();
    stage.png("a.png", 2, 1, |x, _| [RED, BLUE][x as usize]);
    let rules = stage.file("a.textures.ron", r#"(rules: [(sampler: "nearest")])"#);
    stage.insert_resource(ActiveTextureRules(rules));
    let image = stage.load("a.png");
    stage.show(14, standard(&image));
    stage.show(
        15,
        unlit(TextureMap::from(image).with_sampler(SamplerPreset::NEAREST)),
    );
    let picture = stage.shot();
    assert!(picture.within(14, 14, 16)[2] > 100);
    assert_eq!(picture.within(15, 14, 16), RED);
}

#[test]
fn a_setting_changed_before_its_set_applies_in_that_frame() {
    let mut stage = Stage::with(1, 1, default(), |app| {
        let choose = |mut quality: If<ResMut<Quality>>| quality.tier = "high".into();
        app.add_systems(Last, choose.before(bevy_texel::TexelSystems::Quality));
    });
    let camera = stage.camera();
    stage.insert_resource(Quality::new("low"));
    stage.frames(1);
    assert_eq!(stage.world().get(camera), Some(&Msaa::Sample4));
}

#[test]
fn inspectors_can_reach_every_asset() {
    let stage = Stage::new(1, 1);
    let types = stage.world().resource::<AppTypeRegistry>().read();
    for name in [
        "SamplerPreset",
        "TextureRules",
        "BlinnPhongMaterial",
        "WaterMaterial",
        "QualityTiers",
    ] {
        assert!(
            types
                .get_with_short_type_path(name)
                .unwrap()
                .contains::<bevy::asset::ReflectAsset>(),
            "{name}"
        );
    }
}

#[test]
fn saved_scenes_and_meta_files_find_their_types() {
    let stage = Stage::new(1, 1);
    let types = stage.world().resource::<AppTypeRegistry>().read();
    for path in [
        "material::convert::ConvertToBlinnPhong",
        "material::convert::LostInLoading",
        "material::blinn_phong::BlinnPhongMaterial",
        "material::water::WaterMaterial",
        "sampler::preset::SamplerPreset",
        "sampler::rules::TextureRules",
        "sampler::rules::ActiveTextureRules",
        "quality::tiers::QualityTiers",
        "quality::Quality",
    ] {
        assert!(
            types
                .get_with_type_path(&format!("bevy_texel::{path}"))
                .is_some(),
            "{path}"
        );
    }
}
