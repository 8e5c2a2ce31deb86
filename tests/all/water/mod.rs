//! Scrolling, and water.

mod depth;
mod mirrors;
mod order;
mod sky;
mod waves;

use bevy::render::render_resource::TextureFormat;
use bevy_texel::FlowMap;

use crate::harness::*;

/// Opaque water that shows its map as it is under [`Stage::sun`].
fn plain(map: TextureMap) -> WaterMaterial {
    WaterMaterial {
        diffuse_map: Some(map),
        ..dyed(LinearRgba::WHITE)
    }
}

/// Water of one colour at any depth, which mirrors nothing.
fn dyed(color: LinearRgba) -> WaterMaterial {
    WaterMaterial {
        shallow: Some(color.into()),
        deep: Some(color.into()),
        specular: Color::BLACK,
        fresnel: 0.0,
        ..default()
    }
}

/// Ambient light under which a white surface is this bright.
fn light_evenly(stage: &mut Stage, brightness: f32) {
    stage.insert_resource(GlobalAmbientLight {
        brightness: brightness * LUX / std::f32::consts::PI / 0.48,
        ..default()
    });
}

/// A level square.
fn square(side: f32) -> bevy::mesh::PlaneMeshBuilder {
    Plane3d::default().mesh().size(side, side)
}

fn looking(from: [f32; 3], to: [f32; 3]) -> Transform {
    Transform::from_translation(from.into()).looking_at(to.into(), Vec3::Y)
}

/// Where a camera has a point in its target.
fn on_screen(stage: &Stage, camera: Entity, point: Vec3) -> Vec2 {
    let camera = stage.world().entity(camera);
    let (lens, place) = camera.components::<(&Camera, &GlobalTransform)>();
    lens.world_to_viewport(place, point).unwrap()
}

/// The ray through the middle of a pixel.
fn ray_at(stage: &Stage, camera: Entity, x: u32, y: u32) -> Ray3d {
    let camera = stage.world().entity(camera);
    let (lens, place) = camera.components::<(&Camera, &GlobalTransform)>();
    lens.viewport_to_world(place, UVec2::new(x, y).as_vec2() + 0.5)
        .unwrap()
}

/// Too low to see, but it makes the water a surface that may cover itself.
const HINT_OF_A_WAVE: Wave = Wave {
    height: 1e-4,
    length: 10.0,
    direction: 0.0,
    speed: 0.0,
    steepness: 0.0,
};

fn ramp(stage: &mut Stage) -> Handle<Image> {
    stage.add(image_of(256, 1, TextureFormat::Rgba8UnormSrgb, |x, _| {
        grey(x as u8).into()
    }))
}

#[test]
fn uvs_advance_by_scroll_times_time_for_ever() {
    let mut stage = Stage::new(3, 1);
    stage.camera();
    stage.sun(Vec3::Z, 1.0);
    let map = TextureMap::from(ramp(&mut stage));
    let mut speed = 0.0137_f32;
    let uv = UvTransform {
        scroll: Vec2::X * speed,
        ..tiled(0.125)
    };
    let repeating = stage.add(BlinnPhongMaterial {
        uv,
        ..unlit(map.clone())
    });
    stage.cell(0, repeating.clone());
    let mirrored = stage.add(BlinnPhongMaterial {
        uv,
        ..unlit(map.clone().with_sampler(SamplerPreset::MIRROR))
    });
    stage.cell(1, mirrored.clone());
    let water = stage.add(WaterMaterial { uv, ..plain(map) });
    stage.cell(2, water.clone());
    let (mut before, mut travelled) = (0.0, 0.0);
    for time in [
        0.0, 10.5, 3599.9, 3600.1, 3680.0, 360_000.0, 360_000.3, 360_020.0, 360_021.0,
    ] {
        travelled += f64::from(speed) * (time - before);
        before = time;
        stage.set_time(time);
        if time == 360_000.3 {
            speed = -0.21;
            stage.change(&repeating, |material| material.uv.scroll.x = speed);
            stage.change(&mirrored, |material| material.uv.scroll.x = speed);
            stage.change(&water, |material| material.uv.scroll.x = speed);
            stage.shot();
        }
        let changes = stage.world().resource::<Changes>().0;
        let picture = if time == 0.0 {
            stage.shot()
        } else {
            stage.after(1)
        };
        assert!(
            time == 0.0 || changes == stage.world().resource::<Changes>().0,
            "no material is modified"
        );
        picture.assert_matches(&format!("scrolled for {time} s"), 1, |x, _| {
            let u = (travelled + (f64::from(x % CELL) + 0.5) / 256.0).rem_euclid(2.0);
            let u = if x / CELL == 1 {
                u.min(2.0 - u)
            } else {
                u.fract()
            };
            (0.01..0.99)
                .contains(&u)
                .then(|| grey((u * 256.0 - 0.5).round() as u8))
        });
    }
}

#[test]
fn a_flow_map_never_pulses_and_leaves_still_water_still() {
    let mut stage = Stage::new(1, 2);
    stage.camera();
    stage.sun(Vec3::Z, 1.0);
    let map = TextureMap::from(ramp(&mut stage)).with_sampler(SamplerPreset::BILINEAR);
    for (cell, red) in [(0, 255), (1, 128)] {
        let flow = stage.add(image_of(1, 1, TextureFormat::Rgba8Unorm, |_, _| {
            vec![red, 128, 0, 255]
        }));
        stage.show(
            cell,
            WaterMaterial {
                flow_map: Some(FlowMap {
                    speed: 0.05,
                    period: 2.0,
                    ..flow.into()
                }),
                ..plain(map.clone())
            },
        );
    }
    let first = stage.shot();
    for step in 1..=8 {
        stage.set_time(f64::from(step) * 0.25);
        let picture = stage.after(1);
        picture
            .crop(1)
            .assert_like("still water", 0, &first.crop(1));
        // The two copies lie either side of the still picture, so the whole never brightens or dims.
        picture.crop(0).assert_matches("no pulse", 3, |x, y| {
            (4..28).contains(&x).then(|| first.within(1, x, y))
        });
    }
}

#[test]
fn a_flow_map_carries_the_picture_its_way_at_its_speed() {
    let mut stage = Stage::new(4, 1);
    stage.camera();
    stage.sun(Vec3::Z, 1.0);
    // Red rises along U and green along V, in linear light, so any blend of two copies tells how far they have gone.
    let ramps = stage.add(image_of(256, 256, TextureFormat::Rgba8UnormSrgb, |x, y| {
        let [red, green] = [x, y].map(|at| encode(at as f32 / 255.0));
        vec![red, green, 0, 255]
    }));
    let ways = [IVec2::X, IVec2::NEG_X, IVec2::Y, IVec2::NEG_Y];
    for (cell, way) in (0..).zip(ways) {
        let stored = way * 127 + 128;
        let flow = stage.add(image_of(1, 1, TextureFormat::Rgba8Unorm, |_, _| {
            vec![stored.x as u8, stored.y as u8, 0, 255]
        }));
        let water = WaterMaterial {
            flow_map: Some(FlowMap {
                speed: 0.25,
                period: 600.0,
                ..flow.into()
            }),
            ..plain(ramps.clone().into())
        };
        stage.show(cell, water);
    }
    let before = stage.shot();
    stage.set_time(0.5);
    let after = stage.after(1);
    // Half a second is an eighth of the cell. So long a period hardly changes the copies' shares meanwhile.
    for (cell, way) in (0..).zip(ways) {
        let shift_of = |channel: usize| {
            let pixels = (0..CELL * CELL).map(|index| {
                let [before, after] = [&before, &after]
                    .map(|picture| picture.within(cell, index % CELL, index / CELL));
                decode(before[channel]) - decode(after[channel])
            });
            // The median leaves out the pixels where a copy has wrapped round.
            let mut shifts: Vec<_> = pixels.collect();
            shifts.sort_by(f32::total_cmp);
            shifts[shifts.len() / 2]
        };
        let shift = Vec2::new(shift_of(0), shift_of(1));
        assert!(
            shift.abs_diff_eq(way.as_vec2() / 8.0, 0.01),
            "{shift} for {way}"
        );
    }
}

#[test]
fn the_colour_goes_by_the_depth_or_on_webgl2_by_the_angle() {
    let mut stage = Stage::new(1, 1);
    stage.camera();
    stage.sun(Vec3::Z, 1.0);
    let water = WaterMaterial {
        deep: Some(LinearRgba::BLUE.into()),
        refraction: 0.3,
        foam: Some(default()),
        ..dyed(LinearRgba::GREEN)
    };
    stage.show(0, water);
    // There is no bed, so the water is as deep as can be.
    let green = if crate::webgl2::is_on() { 0.5 } else { 0.0 };
    stage
        .shot()
        .assert_all("no bed", 1, pixel(Vec3::new(0.0, green, 1.0 - green)));
}
