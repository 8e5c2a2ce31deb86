//! Hides the plugins' own cameras from the game.

use bevy::{
    app::MainScheduleOrder,
    ecs::{
        entity_disabling::Disabled,
        schedule::{ScheduleLabel, SingleThreadedExecutor},
    },
    prelude::*,
};

/// Marks a camera that the plugins have spawned for their own ends.
///
/// It is `Disabled` from `First` until `PostUpdate`, so queries there do not find it. Later
/// systems, and observers, can filter on `Without<HelperCamera>`.
#[derive(Component, Clone, Copy, Debug, Default, Reflect)]
#[reflect(Component, Default)]
#[require(Disabled)]
pub struct HelperCamera;

/// Moments between Bevy's schedules, at which no system of the game's runs.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Gap {
    BeforeFirst,
    BeforePostUpdate,
    AfterLast,
}

pub(super) fn plugin(app: &mut App) {
    let mut order = app.world_mut().resource_mut::<MainScheduleOrder>();
    order.insert_before(First, Gap::BeforeFirst);
    order.insert_before(PostUpdate, Gap::BeforePostUpdate);
    order.insert_after(Last, Gap::AfterLast);
    for gap in [Gap::BeforeFirst, Gap::BeforePostUpdate, Gap::AfterLast] {
        let mut schedule = Schedule::new(gap);
        schedule.set_executor(SingleThreadedExecutor::new());
        app.add_schedule(schedule);
    }
    app.register_type::<HelperCamera>()
        .add_systems(Gap::BeforeFirst, hide)
        .add_systems(Gap::BeforePostUpdate, reveal)
        .add_systems(Gap::AfterLast, reveal);
}

pub(super) fn hide(helpers: Query<Entity, With<HelperCamera>>, mut commands: Commands) {
    for helper in &helpers {
        commands.entity(helper).insert(Disabled);
    }
}

pub(super) fn reveal(
    helpers: Query<Entity, (With<HelperCamera>, With<Disabled>)>,
    mut commands: Commands,
) {
    for helper in &helpers {
        commands.entity(helper).remove::<Disabled>();
    }
}
