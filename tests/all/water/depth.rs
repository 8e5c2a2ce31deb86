//! The effects that need the depth behind the water, which WebGL2 does without.

use bevy::{core_pipeline::prepass::DepthPrepass, render::render_resource::TextureFormat};
use bevy_texel::{Foam, QualityOverrides};

use super::*;

#[test]
fn depth_colours_the_water_and_softens_the_shore_without_a_prepass() {
    let mut stage = Stage::new(2, 1);
    let camera = stage.camera();
    stage.sun(Vec3::Z, 1.0);
    let (shallow, deep) = (
        Some(Color::srgb(0.0, 1.0, 0.0)),
        Some(Color::srgb(0.0, 0.0, 1.0)),
    );
    let water = stage.add(WaterMaterial {
        shallow,
        deep,
        depth: 1.0,
        shore: 0.5,
        specular: Color::BLACK,
        fresnel: 0.0,
        ..default()
    });
    stage.mesh(Rectangle::new(2.0, 1.0), water, default());
    let bed = stage.add(glowing(Color::srgb(1.0, 0.0, 0.0)));
    stage.mesh(
        Rectangle::new(4.0, 1.0),
        bed,
        Transform::from_xyz(0.0, 0.0, -1.0)
            .with_rotation(Quat::from_rotation_y(std::f32::consts::FRAC_PI_4)),
    );
    for msaa in [Msaa::Off, Msaa::Sample4] {
        stage.entity(camera).insert(msaa);
        stage.shot().assert_matches(
            &format!("shore under {msaa:?}"),
            if msaa == Msaa::Off { 2 } else { 12 },
            |x, _| {
                let depth = (x as f32 + 0.5) / 32.0;
                let body = Vec3::Z.lerp(Vec3::Y, 0.25_f32.powf(depth));
                (x > 4 && x != 15).then(|| pixel(Vec3::X.lerp(body, (depth / 0.5).min(1.0))))
            },
        );
    }
    assert!(!stage.entity(camera).contains::<DepthPrepass>());
}

/// A camera that looks straight down, with +X to the right and +Z downwards.
fn from_above(stage: &mut Stage) -> Entity {
    let camera = stage.camera();
    let place = Transform::from_xyz(0.0, 20.0, 0.0).looking_at(Vec3::ZERO, Vec3::NEG_Z);
    stage.entity(camera).insert(place).id()
}

#[test]
fn refraction_shifts_the_bed_by_slope_and_depth_and_pulls_in_nothing_from_above() {
    let mut stage = Stage::new(4, 2);
    let camera = from_above(&mut stage);
    // Every normal leans towards +X, with a sine of 0.6.
    let slope = stage.add(image_of(1, 1, TextureFormat::Rgba8Unorm, |_, _| {
        vec![204, 128, 230, 255]
    }));
    let water = stage.add(WaterMaterial {
        ripples: vec![slope.into()],
        refraction: 0.25,
        ..dyed(LinearRgba::NONE)
    });
    stage.mesh(square(8.0), water, default());
    let [red, green, blue] = [LinearRgba::RED, LinearRgba::GREEN, LinearRgba::BLUE]
        .map(|color| stage.add(glowing(color.into())));
    // The bed turns from red to green at x = 0. Over the water, a plank runs from x = 1 to 1.25.
    let beds = [(-4.0, red), (4.0, green)]
        .map(|(x, color)| (x, stage.mesh(square(8.0), color, default())));
    stage.mesh(
        Cuboid::new(0.25, 0.1, 4.0),
        blue,
        Transform::from_xyz(1.125, 0.5, -2.0),
    );
    // Its other half is drawn with the glass, after the opaque things.
    let glass = stage.add(StandardMaterial {
        unlit: true,
        specular_transmission: 0.1,
        ..Color::from(LinearRgba::BLUE).into()
    });
    stage.mesh(
        Cuboid::new(0.25, 0.1, 4.0),
        glass,
        Transform::from_xyz(1.125, 0.5, 2.0),
    );
    stage
        .entity(camera)
        .insert(bevy::pbr::ScreenSpaceTransmission::default());
    let mut expect = |depth: f32, shift: f32, msaa: Msaa, is_allowed: bool| {
        let overrides = QualityOverrides {
            water_refraction: Some(is_allowed),
            ..default()
        };
        stage.insert_resource(Quality {
            overrides,
            ..default()
        });
        stage.entity(camera).insert(msaa);
        for (x, bed) in beds {
            stage
                .entity(bed)
                .insert(Transform::from_xyz(x, -depth, 0.0));
        }
        stage.shot().assert_matches(
            &format!("refraction at {depth} under {msaa:?}"),
            0,
            |x, _| match (x as f32 + 0.5) / 32.0 - 2.0 {
                1.0..1.25 => Some(BLUE),
                x if (x - shift).abs() < 0.02 => None,
                x => Some(if x < shift { RED } else { GREEN }),
            },
        );
    };
    expect(1.0, 0.15, Msaa::Off, true);
    expect(3.0, 0.45, Msaa::Off, true);
    expect(3.0, 0.45, Msaa::Sample4, true);
    // Past the material's `depth` the shift grows no more.
    expect(9.0, 0.6, Msaa::Off, true);
    expect(3.0, 0.0, Msaa::Off, false);
}

fn foamy(width: f32, crests: f32) -> WaterMaterial {
    WaterMaterial {
        shore: 0.001,
        foam: Some(Foam {
            color: LinearRgba::RED.into(),
            width,
            crests,
        }),
        ..dyed(LinearRgba::BLUE)
    }
}

/// The mean red of the pixels whose `measure` is in this range.
fn foam_where(
    picture: &Picture,
    measure: impl Fn(Vec2) -> f32,
    range: std::ops::Range<f32>,
) -> f32 {
    let pixels = (0..).zip(&picture.pixels).filter(|(index, _)| {
        let at = UVec2::new(index % picture.size.x, index / picture.size.x).as_vec2() + 0.5;
        range.contains(&measure((at - picture.size.as_vec2() / 2.0) / CELL as f32))
    });
    let reds: Vec<_> = pixels.map(|(_, pixel)| decode(pixel[0])).collect();
    assert!(!reds.is_empty());
    reds.iter().sum::<f32>() / reds.len() as f32
}

/// `distance` is from land, in widths of the foam.
#[track_caller]
fn assert_one_width(picture: &Picture, distance: impl Fn(Vec2) -> f32) {
    let [near, middle, beyond] =
        [0.03..0.15, 0.45..0.6, 1.15..9.0].map(|range| foam_where(picture, &distance, range));
    assert!(
        near > 0.85 && (0.1..0.7).contains(&middle) && beyond == 0.0,
        "{near} {middle} {beyond}"
    );
}

#[test]
fn foam_is_as_wide_on_any_slope_of_shore() {
    let mut stage = Stage::new(4, 8);
    light_evenly(&mut stage, 1.0);
    let camera = from_above(&mut stage);
    let water = stage.add(foamy(1.0, 0.0));
    stage.mesh(square(10.0), water.clone(), default());
    let black = stage.add(glowing(Color::BLACK));
    let shore = stage.mesh(square(40.0), black, default());
    for (width, degrees, msaa) in [
        (1.0, 10.0_f32, Msaa::Off),
        (1.0, 60.0, Msaa::Off),
        (0.5, 30.0, Msaa::Sample4),
    ] {
        stage.change(&water, |water| *water = foamy(width, 0.0));
        stage.entity(camera).insert(msaa);
        stage
            .entity(shore)
            .insert(Transform::from_rotation(Quat::from_rotation_z(
                -degrees.to_radians(),
            )));
        assert_one_width(&stage.shot(), |at| at.x / width);
    }
    let overrides = QualityOverrides {
        water_foam: Some(false),
        ..default()
    };
    stage.insert_resource(Quality {
        overrides,
        ..default()
    });
    assert_eq!(foam_where(&stage.shot(), |at| at.x, 0.0..9.0), 0.0);
}

#[test]
fn foam_rings_what_stands_in_the_water_but_not_what_flies_over_it() {
    let mut stage = Stage::new(6, 6);
    light_evenly(&mut stage, 1.0);
    from_above(&mut stage);
    let water = stage.add(foamy(0.5, 0.0));
    stage.mesh(square(10.0), water, default());
    let black = stage.add(glowing(Color::BLACK));
    stage.mesh(Cylinder::new(1.2, 2.0), black.clone(), default());
    stage.mesh(Sphere::new(0.4), black, Transform::from_xyz(2.2, 6.0, 2.2));
    assert_one_width(&stage.shot(), |at| (at.length() - 1.2) / 0.5);
}

#[test]
fn foam_covers_its_share_of_each_crest() {
    let mut stage = Stage::new(8, 8);
    light_evenly(&mut stage, 1.0);
    from_above(&mut stage);
    let wave = Wave {
        height: 0.3,
        length: 4.0,
        ..HINT_OF_A_WAVE
    };
    let water = stage.add(WaterMaterial {
        waves: vec![wave],
        ..foamy(0.4, 0.25)
    });
    stage.mesh(square(10.0).subdivisions(63), water, default());
    let picture = stage.shot();
    let height = |at: Vec2| (at.x * std::f32::consts::TAU / 4.0).sin();
    let [top, below] = [0.95..1.1, -1.1..0.5].map(|range| foam_where(&picture, height, range));
    assert!(top > 0.4 && below == 0.0, "{top} {below}");
}
