//! An options menu: click a line to step through the quality tiers or the MSAA counts on offer.

use bevy::{prelude::*, ui::RelativeCursorPosition};
use bevy_texel::prelude::*;

#[derive(Component, Clone, Copy)]
enum Line {
    Tier,
    Msaa,
}

fn main() {
    App::new()
        .add_plugins((DefaultPlugins, TexelPlugins))
        .insert_resource(Quality::new("high"))
        .add_systems(Startup, setup)
        .add_systems(Update, (click, label).chain())
        .run();
}

fn setup(mut commands: Commands, assets: Res<AssetServer>, mut readiness: ResMut<Readiness>) {
    // So that each choice shows within a few frames.
    readiness.warm_tiers();
    commands.spawn((
        Camera3d::default(),
        Transform::from_xyz(3.0, 2.0, 4.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    commands.spawn((
        DirectionalLight {
            shadow_maps_enabled: true,
            ..default()
        },
        Transform::from_xyz(-1.0, 1.5, 1.0).looking_at(Vec3::ZERO, Vec3::Y),
    ));
    let material = |name| {
        MeshMaterial3d::<BlinnPhongMaterial>(
            assets.load(format!("materials/{name}.blinn_phong.ron")),
        )
    };
    commands.spawn((
        Mesh3d(assets.add(Plane3d::new(Vec3::Y, Vec2::splat(20.0)).into())),
        material("grass"),
    ));
    commands.spawn((
        Mesh3d(assets.add(Cuboid::default().into())),
        material("rock"),
        Transform::from_xyz(0.0, 0.5, 0.0),
    ));
    for (line, top) in [(Line::Tier, 12), (Line::Msaa, 44)] {
        let node = Node {
            position_type: PositionType::Absolute,
            left: px(12),
            top: px(top),
            ..default()
        };
        commands.spawn((
            line,
            RelativeCursorPosition::default(),
            Text::default(),
            node,
            BackgroundColor(Color::BLACK),
        ));
    }
}

fn click(
    lines: Query<(&Line, &RelativeCursorPosition)>,
    mouse: Res<ButtonInput<MouseButton>>,
    status: Single<&MsaaStatus>,
    mut quality: ResMut<Quality>,
) {
    let is_click = mouse.just_pressed(MouseButton::Left);
    for (line, _) in lines
        .iter()
        .filter(|(_, cursor)| is_click && cursor.cursor_over())
    {
        match line {
            Line::Tier => {
                let tiers = QualityTiers::built_in().tiers;
                let current = tiers
                    .iter()
                    .position(|tier| tier.name == quality.tier)
                    .unwrap_or(0);
                *quality = Quality::new(&tiers[(current + 1) % tiers.len()].name);
            }
            Line::Msaa => {
                let mut counts = status.offered.iter().map(Msaa::samples);
                quality.overrides.msaa = counts
                    .find(|count| *count > status.pending.unwrap_or(status.in_force).samples())
                    .or(Some(1));
            }
        }
    }
}

fn label(
    mut lines: Query<(&Line, &mut Text)>,
    status: Single<&MsaaStatus>,
    tier: Res<QualityStatus>,
) {
    let waiting = if tier.is_pending { " ..." } else { "" };
    for (line, mut text) in &mut lines {
        let reason = status
            .reason
            .map_or(String::new(), |reason| format!(" ({reason})"));
        text.set_if_neq(Text(match line {
            Line::Tier => format!(
                "Quality: {}{waiting}",
                tier.requested.as_deref().unwrap_or_default()
            ),
            Line::Msaa => format!("MSAA: {}x{reason}", status.in_force.samples()),
        }));
    }
}
