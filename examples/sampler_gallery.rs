//! One small picture through every filter and every address mode, with presets made in code.

use bevy::{camera::ScalingMode, core_pipeline::tonemapping::Tonemapping, prelude::*};
use bevy_texel::prelude::*;

fn main() {
    App::new()
        .add_plugins((DefaultPlugins, TexelPlugins))
        .add_systems(Startup, setup)
        .run();
}

fn setup(mut commands: Commands, assets: Res<AssetServer>) {
    let close_up = UvTransform {
        scale: Vec2::splat(0.4),
        offset: Vec2::splat(0.15),
        rotation: 10.0,
        ..default()
    };
    let filters = ["nearest", "bilinear", "bicubic", "pixel_art"].map(|name| {
        (
            name.to_owned(),
            SamplerPreset::built_in(name).unwrap(),
            close_up,
        )
    });

    let from_afar = UvTransform {
        scale: Vec2::splat(4.0),
        offset: Vec2::splat(-1.5),
        ..default()
    };
    use Address::*;
    let addresses = [Repeat, MirrorRepeat, ClampToEdge, ClampToBorder, MirrorOnce].map(|address| {
        let preset = SamplerPreset {
            border: Some(Border::Custom(Color::srgb(0.1, 0.2, 0.5))),
            ..SamplerPreset::PIXEL_ART.with_address(address)
        };
        (format!("{address:?}"), preset, from_afar)
    });

    let picture = TextureMap::from(assets.load("textures/sign.png"));
    let quad = assets.add(Rectangle::new(0.9, 0.9).into());
    for (y, row) in [(0.7, &filters[..]), (-0.6, &addresses[..])] {
        for (column, (name, preset, uv)) in row.iter().enumerate() {
            let material = BlinnPhongMaterial {
                unlit: true,
                diffuse_map: Some(picture.clone().with_sampler(*preset)),
                uv: *uv,
                ..default()
            };
            let place = Transform::from_xyz(column as f32 - 2.0, y, -1.0);
            commands.spawn((
                Mesh3d(quad.clone()),
                MeshMaterial3d(assets.add(material)),
                place,
            ));
            let below = Node {
                position_type: PositionType::Absolute,
                left: percent(20 * column + 1),
                top: percent(100.0 * (1.9 - y) / 2.8),
                ..default()
            };
            commands.spawn((Text::new(name), below));
        }
    }
    let lens = OrthographicProjection {
        scaling_mode: ScalingMode::Fixed {
            width: 5.0,
            height: 2.8,
        },
        ..OrthographicProjection::default_3d()
    };
    commands.spawn((
        Camera3d::default(),
        Projection::from(lens),
        Tonemapping::Linear,
    ));
}
