//! `ConvertToBlinnPhong`.

use crate::{
    harness::*,
    mips::{glb, glb_with},
};

fn materials<M: Material>(stage: &mut Stage) -> Vec<AssetId<M>> {
    let world = stage.world_mut();
    world
        .query::<&MeshMaterial3d<M>>()
        .iter(world)
        .map(|material| material.id())
        .collect()
}

#[test]
fn a_scene_converts_when_it_spawns_and_converts_back() {
    let mut stage = Stage::new(3, 1);
    stage.camera();
    stage.png("a.png", 2, 2, |_, _| GREEN);
    stage.write(
        "model.glb",
        glb(&std::fs::read(stage.path("a.png")).unwrap()),
    );
    let scene = || WorldAssetRoot(stage.load("model.glb#Scene0"));
    let scenes = [0, 1, 2].map(|cell| (scene(), stage.place(cell)));
    let root = stage.spawn((
        ConvertToBlinnPhong::default(),
        Transform::default(),
        Visibility::default(),
    ));
    let [_, _, last] = scenes.map(|scene| stage.spawn((scene, ChildOf(root))));
    stage.shot().assert_all("converted", 0, GREEN);
    let converted = materials::<BlinnPhongMaterial>(&mut stage);
    assert!(converted == [converted[0]; 3] && materials::<StandardMaterial>(&mut stage).is_empty());

    let overrides = [(
        "paint".into(),
        stage.add(glowing(Color::srgb(1.0, 0.0, 0.0))),
    )]
    .into();
    stage.entity(last).insert(ConvertToBlinnPhong {
        overrides,
        ..default()
    });
    stage.shot().assert_matches("an override", 0, |x, _| {
        Some(if x < 64 { GREEN } else { RED })
    });
    for entity in [root, last] {
        stage.entity(entity).remove::<ConvertToBlinnPhong>();
    }
    stage.shot().assert_all("restored", 0, GREEN);
    assert_eq!(materials::<StandardMaterial>(&mut stage).len(), 3);
    assert!(
        !stage
            .world()
            .resource::<Assets<BlinnPhongMaterial>>()
            .contains(converted[0])
    );
}

#[test]
fn converted_materials_look_close_and_follow_their_originals() {
    let mut stage = Stage::new(4, 2);
    stage.camera();
    stage.sun(Vec3::new(0.3, 0.4, 1.0), 0.6);
    stage.insert_resource(GlobalAmbientLight {
        brightness: 200.0,
        ..default()
    });
    let mut originals = Vec::new();
    for (cell, (metallic, perceptual_roughness)) in
        (0..).zip([(0.0, 1.0), (0.0, 0.4), (1.0, 0.9), (1.0, 0.5)])
    {
        let material = stage.add(StandardMaterial {
            base_color: Color::srgb(0.8, 0.5, 0.3),
            metallic,
            perceptual_roughness,
            ..default()
        });
        stage.mesh(Sphere::new(0.5), material.clone(), stage.place(cell));
        let copy = stage.mesh(Sphere::new(0.5), material.clone(), stage.place(cell + 4));
        stage.entity(copy).insert(ConvertToBlinnPhong::default());
        originals.push(material);
    }
    let picture = stage.shot();
    for cell in 0..4 {
        let unlike = picture.crop(cell).share_unlike(&picture.crop(cell + 4), 48);
        assert!(unlike <= 0.03, "{unlike} of ball {cell}");
    }
    stage.change(&originals[0], |material| {
        (material.unlit, material.base_color) = (true, Color::srgb(0.0, 0.0, 1.0))
    });
    assert_eq!(stage.shot().middle(4), BLUE);
}

#[test]
fn normal_scale_and_occlusion_strength_follow_the_gltf_specification() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    stage.sun(Vec3::Z, 0.4);
    // Under it, an open white surface gives back 0.5.
    let brightness = 0.5 * LUX / std::f32::consts::PI / 0.48;
    stage.insert_resource(GlobalAmbientLight {
        brightness,
        ..default()
    });
    stage.png("a.png", 1, 1, |_, _| [51, 128, 230, 255]);
    let png = std::fs::read(stage.path("a.png")).unwrap();
    for (cell, slot) in (0..).zip(["normalTexture", "occlusionTexture"]) {
        let material = serde_json::json!({
            slot: {"index": 0, "scale": 3.0, "strength": 0.25},
            "pbrMetallicRoughness": {"metallicFactor": 0},
            "extensions": {"KHR_materials_specular": {"specularFactor": 0}},
        });
        stage.write(&format!("{slot}.glb"), glb_with(&png, material));
        let scene = WorldAssetRoot(stage.load(&format!("{slot}.glb#Scene0")));
        let place = stage.place(cell);
        stage.spawn((scene, place, ConvertToBlinnPhong::default()));
    }
    let stored = Vec3::new(51.0, 128.0, 230.0) / 127.5 - 1.0;
    let normal = (stored * Vec3::new(3.0, 3.0, 1.0)).normalize();
    let picture = stage.shot();
    assert_near(picture.middle(0), grey(encode(0.5 + 0.4 * normal.z)), 1);
    assert_near(
        picture.middle(1),
        grey(encode(0.5 * (1.0 + 0.25 * (0.2 - 1.0)) + 0.4)),
        1,
    );
}
