//! `Tint`.

use bevy::{
    core_pipeline::core_3d::Opaque3d, ecs::entity_disabling::Disabled, mesh::MeshTag,
    render::render_phase::ViewBinnedRenderPhases,
};

use crate::{harness::*, shadows::shadow_sun};

#[test]
fn it_colours_and_flashes_one_entity_in_the_same_frame_on_webgl2_too() {
    let mut stage = Stage::new(4, 1);
    stage.camera();
    stage.sun(Vec3::Z, 0.5);
    let (shared, mesh) = (
        stage.add(matte()),
        stage.add(Mesh::from(Rectangle::default())),
    );
    let quads = [0, 1, 2].map(|cell| {
        let place = stage.place(cell);
        stage.spawn((Mesh3d(mesh.clone()), MeshMaterial3d(shared.clone()), place))
    });
    let water = WaterMaterial {
        shallow: Some(Color::WHITE),
        deep: Some(Color::WHITE),
        specular: Color::BLACK,
        fresnel: 0.0,
        ..default()
    };
    let water = stage.show(3, water);
    let grey = Vec3::splat(0.5);
    let expect = |picture: Picture, colors: [Vec3; 4]| {
        (0..)
            .zip(colors)
            .for_each(|(cell, color)| assert_near(picture.middle(cell), pixel(color), 1));
    };
    expect(stage.shot(), [grey; 4]);

    let orange = Tint::new(LinearRgba::rgb(1.0, 0.5, 0.0));
    let flashed = orange.with_flash(LinearRgba::rgb(0.0, 0.0, 2.0), 0.25);
    stage.entity(quads[0]).insert(orange);
    stage.entity(quads[1]).insert(flashed);
    stage.entity(water).insert(flashed);
    let (lit, mixed) = (Vec3::new(0.5, 0.25, 0.0), Vec3::new(0.375, 0.1875, 0.5));
    expect(stage.after(1), [lit, mixed, grey, mixed]);
    let phases = stage
        .render_world()
        .resource::<ViewBinnedRenderPhases<Opaque3d>>();
    let bins = phases
        .values()
        .map(|phase| phase.batchable_meshes.len() + phase.multidrawable_meshes.len());
    assert_eq!(bins.sum::<usize>(), 1, "the three stay in one batch");

    // Bevy writes a mesh's data anew when it moves or is shown again.
    stage
        .entity(quads[0])
        .get_mut::<Transform>()
        .unwrap()
        .translation
        .z = 1.0;
    stage.entity(quads[1]).insert(Visibility::Hidden);
    stage.entity(water).remove::<Tint>();
    expect(stage.after(1), [lit, Vec3::ZERO, grey, grey]);
    stage.entity(quads[0]).remove::<Tint>();
    stage.entity(quads[1]).insert(Visibility::Visible);
    stage
        .entity(quads[2])
        .insert(Tint::default().with_flash(Color::BLACK, f32::NAN));
    expect(stage.after(1), [grey, mixed, grey, grey]);

    // A pool swaps one tinted entity for another.
    stage.entity(quads[0]).insert((orange, Disabled));
    stage.frames(2);
    stage.entity(quads[0]).remove::<Disabled>();
    stage.entity(quads[2]).insert(Disabled);
    assert_near(stage.shot().middle(0), pixel(lit), 1);
    stage
        .entity(water)
        .insert(Tint::default().with_flash(Color::WHITE, 1.0));
    assert_eq!(stage.after(1).middle(3), WHITE);
    stage.entity(water).get_mut::<Tint>().unwrap().color = Color::NONE;
    assert_eq!(stage.after(1).middle(3), BLACK);
}

#[test]
fn thousands_of_different_tints_all_show_on_webgl2_too() {
    let mut stage = Stage::new(2, 2);
    stage.camera();
    let (white, dot) = (
        stage.add(glowing(Color::WHITE)),
        stage.add(Mesh::from(Rectangle::from_length(1.0 / 32.0))),
    );
    let color = |x: u32, y: u32| [4 * x as u8, 4 * y as u8, 99, 255];
    let mut dots = Vec::new();
    for (x, y) in (0..64 * 64).map(|index| (index % 64, index / 64)) {
        let place = Transform::from_xyz((x as f32 - 31.5) / 32.0, (31.5 - y as f32) / 32.0, 0.0);
        let tint = Tint::new(Srgba::from_u8_array(color(x, y)));
        dots.push(stage.spawn((
            Mesh3d(dot.clone()),
            MeshMaterial3d(white.clone()),
            place,
            tint,
        )));
    }
    for dot in &dots[4000..] {
        stage.entity(*dot).insert(MeshTag::new(7));
    }
    stage
        .shot()
        .assert_matches("tints", 1, |x, y| Some(color(x, y)));
    for dot in &dots[..64 * 48] {
        stage.entity(*dot).remove::<Tint>();
    }
    stage.after(1).assert_matches("fewer tints", 1, |x, y| {
        Some(if y < 48 { WHITE } else { color(x, y) })
    });
    assert_eq!(stage.world().get::<MeshTag>(dots[4000]).unwrap().value, 7);
}

#[test]
fn its_alpha_cuts_a_masked_surface_and_its_shadow() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    shadow_sun(&mut stage, Vec3::new(1.0, 0.0, 1.0), 256);
    let wall = stage.add(matte());
    stage.mesh(
        Rectangle::new(2.0, 1.0),
        wall,
        Transform::from_xyz(0.0, 0.0, -1.0),
    );
    let masked = BlinnPhongMaterial {
        alpha_mode: AlphaMode::Mask(0.5),
        ..glowing(Color::srgb(0.0, 1.0, 0.0))
    };
    let quad = stage.show(1, masked);
    for (alpha, colors) in [(0.6, [BLACK, GREEN]), (0.4, [WHITE, WHITE])] {
        stage
            .entity(quad)
            .insert(Tint::new(Color::WHITE.with_alpha(alpha)));
        let picture = stage.shot();
        (0..)
            .zip(colors)
            .for_each(|(cell, color)| assert_near(picture.middle(cell), color, 2));
    }
}
