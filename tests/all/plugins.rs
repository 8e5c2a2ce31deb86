//! The plugins in someone else's game.

use bevy_texel::{
    BlinnPhongPlugin, DebugViewPlugin, MsaaPlugin, QualityPlugin, ShadowPlugin, TexturePlugin,
    WaterPlugin,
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
