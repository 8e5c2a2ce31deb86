//! A camera that turns about a point.

use bevy::{
    input::mouse::{AccumulatedMouseMotion, AccumulatedMouseScroll, MouseScrollPixelsPerLine},
    prelude::*,
};

/// Drag to turn, drag with the right button to slide, and scroll to zoom. It rests without input.
#[derive(Component, Clone, Copy, Debug)]
#[require(super::SceneCamera)]
pub struct Orbit {
    /// The point that it looks at.
    pub target: Vec3,
    /// How far away it is.
    pub distance: f32,
    /// In radians from +Z towards +X.
    pub yaw: f32,
    /// In radians above the horizon.
    pub pitch: f32,
    /// How far the scene reaches from the target, which the depth view is fitted to.
    pub reach: f32,
}

pub(super) fn orbit(
    mut cameras: Query<(&mut Orbit, &mut Transform)>,
    buttons: Res<ButtonInput<MouseButton>>,
    motion: Res<AccumulatedMouseMotion>,
    scroll: Res<AccumulatedMouseScroll>,
    pixels_per_line: Res<MouseScrollPixelsPerLine>,
) {
    for (mut orbit, mut transform) in &mut cameras {
        if buttons.pressed(MouseButton::Left) {
            orbit.yaw -= motion.delta.x * 0.005;
            orbit.pitch = (orbit.pitch + motion.delta.y * 0.005).clamp(-1.5, 1.5);
        } else if buttons.any_pressed([MouseButton::Right, MouseButton::Middle]) {
            let slide = Vec3::new(-motion.delta.x, motion.delta.y, 0.0) * orbit.distance * 0.001;
            orbit.target += transform.rotation * slide;
        }
        let notches = scroll.to_lines(&pixels_per_line).delta.y;
        if notches != 0.0 {
            orbit.distance = (orbit.distance * ops::powf(0.9, notches))
                .clamp(orbit.reach * 0.01, orbit.reach * 20.0);
        }
        transform.set_if_neq(orbit.transform());
    }
}

impl Orbit {
    /// Where the camera is.
    pub fn transform(&self) -> Transform {
        let rotation = Quat::from_euler(EulerRot::YXZ, self.yaw, -self.pitch, 0.0);
        Transform::from_translation(self.target + rotation * Vec3::Z * self.distance)
            .with_rotation(rotation)
    }
}
