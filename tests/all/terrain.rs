//! The sample scene.

#[path = "../../examples/terrain/scene/mod.rs"]
mod scene;

use bevy::image::ToExtents;

use crate::harness::*;

const PRESET: &str = "samplers/terrain.sampler.ron";

fn terrain(watch: bool) -> Stage {
    let mut stage = Stage::with(8, 5, Setup { watch, ..default() }, |app| {
        app.add_plugins(scene::Terrain::default());
    });
    stage.copy_sample_assets();
    stage
        .insert_resource(GlobalAmbientLight {
            brightness: 1500.0,
            ..default()
        })
        .insert_resource(MsaaRequest(Msaa::Off));
    stage
}

#[test]
fn a_saved_preset_reaches_the_ground_and_only_the_water_moves() {
    let mut stage = terrain(true);
    let smooth = stage.shot();
    stage.assert_no_problems();
    let original = std::fs::read_to_string(stage.path(PRESET)).unwrap();
    stage.write(
        PRESET,
        original.replace("// filter: Nearest", "filter: Nearest"),
    );
    stage.until(|stage| stage.picture().share_unlike(&smooth, 2) > 0.01);
    let nearest = stage.shot();
    stage.write(PRESET, "nonsense(");
    stage.until(|stage| stage.problems().concat().contains("terrain.sampler.ron:1:"));
    stage.shot().assert_like("after nonsense", 0, &nearest);
    stage.write(PRESET, original);
    stage.until(|stage| stage.picture() == smooth && stage.problems().is_empty());

    stage.set_time(2.0);
    let later = stage.shot();
    later.assert_matches("the hills", 0, |x, y| {
        (y < 50 || x > 200).then(|| smooth.at(x, y))
    });
    assert!(
        later.crop(32).share_unlike(&smooth.crop(32), 2) > 0.3,
        "the water moves"
    );
}

#[test]
fn mips_and_then_anisotropy_bring_far_ground_nearer_the_truth() {
    const SAMPLES: u32 = 8;
    let mut stage = terrain(false);
    stage.frame().unwrap();
    let world = stage.world_mut();
    let others: Vec<_> = world
        .query_filtered::<Entity, (With<Mesh3d>, Without<Name>)>()
        .iter(world)
        .collect();
    others.into_iter().for_each(|entity| {
        world.entity_mut(entity).insert(Visibility::Hidden);
    });
    world.remove_resource::<ActiveQualityTiers>();
    let camera = world
        .query_filtered::<Entity, With<Camera3d>>()
        .single(world)
        .unwrap();
    world.entity_mut(camera).despawn();
    // From the downs, across the ground towards the far hills.
    stage.camera_at(
        Transform::from_xyz(0.0, 14.0, 100.0).looking_to(Vec3::new(0.0, -0.2, 1.0), Vec3::Y),
        PerspectiveProjection {
            fov: 0.25,
            ..default()
        }
        .into(),
    );
    stage.shot();
    stage.edit("materials/grass.blinn_phong.ron", &format!(r#"(unlit: true, diffuse_map: (image: "textures/grass.png", sampler: "{PRESET}"), uv: (scale: 5))"#));
    let mut with = |preset: &str| {
        stage.edit(
            PRESET,
            &format!(r#"(extends: "{preset}", address: Repeat)"#),
        )
    };
    let pictures = ["anisotropic", "trilinear", "bilinear"].map(&mut with);

    let (target, size) = (stage.target.clone(), pictures[0].size);
    stage.change(&target, |image| image.resize((size * SAMPLES).to_extents()));
    let fine = stage.shot();
    let errors = pictures.map(|picture| {
        let squares = (0..size.element_product()).map(|index| {
            let (x, y) = (index % size.x, index / size.x);
            let samples = (0..SAMPLES * SAMPLES)
                .map(|n| decode(fine.at(x * SAMPLES + n % SAMPLES, y * SAMPLES + n / SAMPLES)[1]));
            (samples.sum::<f32>() / (SAMPLES * SAMPLES) as f32 - decode(picture.at(x, y)[1]))
                .powi(2)
        });
        squares.sum::<f32>()
    });
    assert!(
        errors.is_sorted_by(|a, b| a < b),
        "anisotropic, trilinear, no mips: {errors:?}"
    );
}
