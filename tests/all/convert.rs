//! Conversion, which the game does not notice. `bevys_light.rs` compares the two under each light.

use bevy::{
    ecs::entity_disabling::Disabled,
    material::OpaqueRendererMethod,
    pbr::{DefaultOpaqueRendererMethod, RenderMaterialInstances},
};

use crate::{
    harness::*,
    mips::{glb, glb_with},
};

/// The materials of this type that the visible meshes are drawn with.
pub fn drawn_as<M: Material>(stage: &Stage) -> Vec<AssetId<M>> {
    let meshes = &stage
        .render_world()
        .resource::<RenderMaterialInstances>()
        .instances;
    meshes
        .values()
        .filter_map(|mesh| mesh.asset_id.try_typed().ok())
        .collect()
}

fn is_converted(stage: &Stage, mesh: Entity) -> bool {
    let meshes = &stage
        .render_world()
        .resource::<RenderMaterialInstances>()
        .instances;
    meshes[&bevy::render::sync_world::MainEntity::from(mesh)]
        .asset_id
        .try_typed::<BlinnPhongMaterial>()
        .is_ok()
}

fn flat(color: Color) -> StandardMaterial {
    StandardMaterial {
        unlit: true,
        ..color.into()
    }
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
    let converted = drawn_as::<BlinnPhongMaterial>(&stage);
    assert_eq!(converted, [converted[0]; 3]);
    assert_eq!(stage.count::<MeshMaterial3d<StandardMaterial>>(), 3);
    assert_eq!(stage.count::<MeshMaterial3d<BlinnPhongMaterial>>(), 0);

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
    assert_eq!(drawn_as::<StandardMaterial>(&stage).len(), 3);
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
    for (cell, most) in (0..).zip([6.0, 6.0, 12.0, 12.0]) {
        let original = picture.crop(cell);
        let off = original.mean_difference(&picture.crop(cell + 4), &original.unlike(BLACK));
        assert!(off <= most, "ball {cell} is off by {off}");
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

#[test]
fn edits_and_swaps_show_in_the_same_frame_on_webgl2_too() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    stage.insert_resource(ConvertAllToBlinnPhong::default());
    let [own, other] = [(); 2].map(|()| stage.add(StandardMaterial::from(Color::BLACK)));
    let quads = [(0, &own), (1, &other)].map(|(cell, material)| stage.cell(cell, material.clone()));
    let middles = |picture: Picture| [0, 1].map(|cell| picture.middle(cell));
    assert_eq!(middles(stage.shot()), [BLACK; 2]);
    for (emissive, color) in [
        (LinearRgba::RED, RED),
        (LinearRgba::BLACK, BLACK),
        (LinearRgba::GREEN, GREEN),
    ] {
        stage.change(&own, |material| material.emissive = emissive);
        assert_eq!(middles(stage.after(1)), [color, BLACK]);
    }
    stage.entity(quads[1]).insert(MeshMaterial3d(own.clone()));
    assert_eq!(middles(stage.after(1)), [GREEN; 2]);
    for shown in [Visibility::Hidden, Visibility::Visible] {
        stage.entity(quads[0]).insert(shown);
        stage.frames(1);
    }
    assert!(is_converted(&stage, quads[0]) && is_converted(&stage, quads[1]));

    // The game's own choice of another type of material stands, wherever the mesh then goes.
    let blue = stage.add(glowing(Color::srgb(0.0, 0.0, 1.0)));
    let parent = stage.spawn((
        Transform::default(),
        Visibility::default(),
        ConvertToBlinnPhong::default(),
    ));
    stage
        .entity(quads[1])
        .remove::<MeshMaterial3d<StandardMaterial>>()
        .insert(MeshMaterial3d(blue));
    assert_eq!(middles(stage.shot()), [GREEN, BLUE]);
    stage.entity(quads[1]).insert(ChildOf(parent));
    stage
        .world_mut()
        .remove_resource::<ConvertAllToBlinnPhong>();
    assert_eq!(middles(stage.shot()), [GREEN, BLUE]);
    assert!(!is_converted(&stage, quads[0]));
}

#[test]
fn clones_and_pooled_entities_convert_and_kept_ones_do_not() {
    let mut stage = Stage::new(3, 1);
    stage.camera();
    let root = stage.spawn((
        Transform::default(),
        Visibility::default(),
        ConvertToBlinnPhong::default(),
    ));
    let first = stage.show(0, flat(Color::WHITE));
    stage.entity(first).insert(ChildOf(root));
    let pooled = stage.show(2, flat(Color::WHITE));
    stage.entity(pooled).insert((ChildOf(root), Disabled));
    stage.shot();
    let (clone, place) = (stage.entity(first).clone_and_spawn(), stage.place(1));
    stage.entity(clone).insert(place);
    // Bevy itself needs these again, since it has missed that they were added.
    let shown = (stage.place(2), Visibility::Visible);
    stage.entity(pooled).remove::<Disabled>().insert(shown);
    stage.shot().assert_all("all three", 0, WHITE);
    let converted = |stage: &Stage| [first, clone, pooled].map(|mesh| is_converted(stage, mesh));
    assert_eq!(converted(&stage), [true; 3]);

    stage.entity(clone).insert(KeepStandardMaterial);
    stage.after(1).assert_all("one is kept", 0, WHITE);
    assert_eq!(converted(&stage), [true, false, true]);
    stage.insert_resource(ConvertAllToBlinnPhong::default());
    stage.entity(root).insert(KeepStandardMaterial);
    stage.after(1).assert_all("all are kept", 0, WHITE);
    assert_eq!(converted(&stage), [false; 3]);
    stage.entity(root).remove::<KeepStandardMaterial>();
    stage.frames(1);
    assert_eq!(converted(&stage), [true, false, true]);
    // The pooled one loses its twin while it is disabled.
    stage
        .entity(pooled)
        .insert((Disabled, KeepStandardMaterial));
    stage.frames(4);
    stage.entity(pooled).remove::<Disabled>();
    stage.after(1).assert_all("back from the pool", 0, WHITE);
    assert_eq!(converted(&stage), [true, false, false]);
    stage.entity(root).despawn();
    stage.shot();
    assert!(
        stage
            .world()
            .resource::<Assets<BlinnPhongMaterial>>()
            .is_empty()
    );
}

#[test]
fn switching_it_on_and_off_leaves_no_frame_empty() {
    let setup = Setup {
        pipelined: true,
        async_pipelines: true,
        ..default()
    };
    let mut stage = Stage::with(1, 1, setup, |_| {});
    stage.camera();
    stage.png("a.png", 2, 2, |_, _| GREEN);
    stage.show(0, standard(&stage.load("a.png")));
    stage.shot();
    for _ in 0..2 {
        stage.insert_resource(ConvertAllToBlinnPhong::default());
        (0..6).for_each(|_| stage.after(1).assert_all("on", 0, GREEN));
        stage
            .world_mut()
            .remove_resource::<ConvertAllToBlinnPhong>();
        (0..6).for_each(|_| stage.after(1).assert_all("off", 0, GREEN));
    }
}

#[test]
fn one_material_serves_more_meshes_than_bevy_counts_handles() {
    let mut app = App::new();
    app.add_plugins((MinimalPlugins, AssetPlugin::default(), TexelPlugins))
        .init_asset::<StandardMaterial>()
        .init_resource::<ConvertAllToBlinnPhong>();
    let material = MeshMaterial3d(app.world_mut().add_asset::<StandardMaterial>(Color::WHITE));
    for _ in 0..70 {
        app.world_mut()
            .spawn_batch(vec![(Mesh3d::default(), material.clone()); 1000]);
        app.update();
    }
    assert_eq!(
        app.world().resource::<Assets<BlinnPhongMaterial>>().len(),
        1
    );
}

#[test]
fn a_picture_with_the_default_sampler_keeps_its_clamped_edges() {
    let mut stage = Stage::new(1, 1);
    stage.camera();
    stage.png("a.png", 2, 1, |x, _| [RED, BLUE][x as usize]);
    stage.show(0, standard(&stage.load("a.png")));
    stage.insert_resource(ConvertAllToBlinnPhong::default());
    let picture = stage.shot();
    assert!(drawn_as::<StandardMaterial>(&stage).is_empty());
    assert_eq!([0, 31].map(|x| picture.at(x, 16)), [RED, BLUE]);
}

#[test]
fn what_blinn_phong_cannot_show_stays_with_a_notice() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    stage.insert_resource(ConvertAllToBlinnPhong::default());
    let material = stage.add(StandardMaterial::default());
    let (quad, plain) = (
        stage.cell(0, material.clone()),
        stage.show(1, StandardMaterial::default()),
    );
    let edits: [(&str, fn(&mut StandardMaterial)); 5] = [
        ("`depth_map`", |material| {
            material.depth_map = Some(default())
        }),
        ("`thickness`", |material| {
            (material.thickness, material.specular_transmission) = (1.0, 1.0)
        }),
        ("`diffuse_transmission`", |material| {
            material.diffuse_transmission = 0.5
        }),
        ("`opaque_render_method`", |material| {
            material.opaque_render_method = OpaqueRendererMethod::Deferred
        }),
        ("`clearcoat`", |material| material.clearcoat = 1.0),
    ];
    for (field, edit) in edits {
        stage.change(&material, |material| *material = default());
        stage.frames(1);
        assert!(is_converted(&stage, quad));
        stage.assert_no_problems();
        stage.change(&material, edit);
        stage.frames(1);
        assert!(
            !is_converted(&stage, quad) && is_converted(&stage, plain),
            "{field}"
        );
        assert_eq!(stage.problems().len(), 1);
        stage.assert_problem(field);
    }
    stage.entity(quad).insert(ConvertToBlinnPhong::default());
    stage.frames(1);
    assert!(is_converted(&stage, quad));
    stage.assert_problem("notice: it is converted without its `clearcoat`");
    stage.entity(quad).despawn();

    let own = stage.show(0, matte());
    let light = stage.spawn(RectLight::default());
    stage.shot();
    assert!(!is_converted(&stage, plain));
    stage.assert_problem("keep their StandardMaterials while the scene has a `RectLight`");
    stage.assert_problem("a `RectLight` does not show on Blinn-Phong, terrain or water");
    stage.entity(light).insert(Visibility::Hidden);
    stage.entity(own).despawn();
    stage.shot();
    assert!(is_converted(&stage, plain));
    stage.assert_no_problems();
    stage.insert_resource(DefaultOpaqueRendererMethod::deferred());
    stage.shot();
    assert!(!is_converted(&stage, plain));
    stage.assert_problem("`DefaultOpaqueRendererMethod` is deferred");
}

#[test]
fn the_rules_give_a_models_material_a_file() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    stage.png("a.png", 2, 2, |_, _| GREEN);
    let model = glb(&std::fs::read(stage.path("a.png")).unwrap());
    for (cell, file) in [(0, "models/ship.glb"), (1, "models/other.glb")] {
        stage.write(file, &model);
        let scene = (
            WorldAssetRoot(stage.load(&format!("{file}#Scene0"))),
            stage.place(cell),
        );
        stage.spawn(scene);
    }
    stage.write(
        "hull.blinn_phong.ron",
        r##"(unlit: true, diffuse: "#ff0000")"##,
    );
    let text = |name: &str, file: &str| {
        format!(r#"(materials: [(model: "models\ship.glb", name: "{name}", file: "{file}")])"#)
    };
    let rules = stage.file("a.textures.ron", &text("Paint", "./hull.blinn_phong.ron"));
    stage.insert_resource(ActiveTextureRules(rules));
    let middles = |picture: Picture| [0, 1].map(|cell| picture.middle(cell));
    stage.shot();
    stage.until(|stage| stage.picture().middle(0) == RED);
    assert_eq!(stage.shot().middle(1), GREEN);
    stage.assert_no_problems();
    let edited = stage.edit(
        "hull.blinn_phong.ron",
        r##"(unlit: true, diffuse: "#0000ff")"##,
    );
    assert_eq!(middles(edited), [BLUE, GREEN]);

    assert_eq!(
        middles(stage.edit("a.textures.ron", &text("pant", "hull.blinn_phong.ron"))),
        [GREEN; 2]
    );
    stage.assert_problem("a.textures.ron: notice: `materials.0.name` matches nothing in models/ship.glb: unknown material `pant`; did you mean `paint`?");
    stage.write("a.water.ron", "(waves: [(height: 2)])");
    stage.edit("a.textures.ron", &text("paint", "a.water.ron"));
    stage.until(|stage| {
        let mut bounds = stage
            .world()
            .try_query::<&bevy::camera::primitives::Aabb>()
            .unwrap();
        bounds
            .iter(stage.world())
            .any(|bounds| bounds.half_extents.y == 2.5)
    });
    stage.edit("a.textures.ron", &text("paint", "a.png"));
    stage.assert_problem("`materials.0.file` must name a material's file");
    stage.edit(
        "a.textures.ron",
        r#"(materials: [(model: "shp.glb", name: "a", file: "hull.blinn_phong.ron")])"#,
    );
    stage.assert_problem("a.textures.ron:1:22: error: cannot read \"shp.glb\"");
    stage.edit("a.textures.ron", "()");
    stage.assert_no_problems();
}

#[test]
fn each_gltf_texture_keeps_its_own_transform() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    let brightness = LUX / std::f32::consts::PI / 0.48;
    stage.insert_resource(GlobalAmbientLight {
        brightness,
        ..default()
    });
    // The left half is black and the right half white.
    stage.png("a.png", 64, 1, |x, _| [BLACK, WHITE][x as usize / 32]);
    let png = std::fs::read(stage.path("a.png")).unwrap();
    let moved = |transform| serde_json::json!({"index": 0, "extensions": {"KHR_texture_transform": transform}});
    let all_white = moved(serde_json::json!({"scale": [0.1, 1], "offset": [0.7, 0]}));
    // Turned by a quarter, u follows v, so that the lower half is the white one.
    let turned = moved(serde_json::json!({"rotation": std::f32::consts::FRAC_PI_2}));
    for (cell, occlusion) in (0..).zip([serde_json::json!({"index": 0}), turned]) {
        let material = serde_json::json!({
            "pbrMetallicRoughness": {"metallicFactor": 0, "baseColorTexture": all_white},
            "occlusionTexture": occlusion,
            "extensions": {"KHR_materials_specular": {"specularFactor": 0}},
        });
        stage.write(&format!("{cell}.glb"), glb_with(&png, material));
        let scene = (
            WorldAssetRoot(stage.load(&format!("{cell}.glb#Scene0"))),
            stage.place(cell),
        );
        stage.spawn((scene, ConvertToBlinnPhong::default()));
    }
    let picture = stage.shot();
    for (x, y) in [(8, 8), (24, 8), (8, 24), (24, 24)] {
        assert_near(
            picture.within(0, x, y),
            [BLACK, WHITE][usize::from(x > 16)],
            1,
        );
        assert_near(
            picture.within(1, x, y),
            [BLACK, WHITE][usize::from(y > 16)],
            1,
        );
    }
}

#[test]
fn a_material_that_the_game_swaps_in_beats_an_override() {
    let mut stage = Stage::new(1, 1);
    stage.camera();
    let [own, flash] = [Color::BLACK, Color::WHITE].map(|color| stage.add(flat(color)));
    let overrides = [(
        "hull".into(),
        stage.add(glowing(Color::srgb(1.0, 0.0, 0.0))),
    )]
    .into();
    let quad = stage.cell(0, own.clone());
    stage.entity(quad).insert((
        Name::new("hull"),
        ConvertToBlinnPhong {
            overrides,
            ..default()
        },
    ));
    assert_eq!(stage.shot().middle(0), RED);
    for (material, color) in [(flash, WHITE), (own, RED)] {
        stage.entity(quad).insert(MeshMaterial3d(material));
        assert_eq!(stage.after(1).middle(0), color);
    }
}

#[test]
fn each_way_of_culling_and_lighting_a_back_carries_over() {
    use bevy::render::render_resource::Face;
    let mut stage = Stage::new(6, 1);
    stage.camera();
    stage.sun(Vec3::Z, 1.0);
    let ways =
        [None, Some(Face::Front), Some(Face::Back)].map(|cull| [(cull, false), (cull, true)]);
    for (cell, (cull_mode, double_sided)) in (0..).zip(ways.concat()) {
        let material = stage.add(StandardMaterial {
            cull_mode,
            double_sided,
            reflectance: 0.0,
            ..default()
        });
        let place = stage
            .place(cell)
            .with_rotation(Quat::from_rotation_y(std::f32::consts::PI));
        stage.mesh(Rectangle::default(), material, place);
    }
    stage.insert_resource(ConvertAllToBlinnPhong::default());
    let picture = stage.shot();
    assert!(drawn_as::<StandardMaterial>(&stage).is_empty());
    for (cell, color) in (0..).zip([BLACK, WHITE, BLACK, WHITE, BLACK, BLACK]) {
        assert_near(picture.middle(cell), color, 1);
    }
}

#[test]
fn a_saved_scene_keeps_its_material_and_converts_again() {
    let mut stage = Stage::new(1, 1);
    stage.camera();
    let quad = stage.show(0, flat(Color::WHITE));
    stage.entity(quad).insert(ConvertToBlinnPhong::default());
    stage.shot();
    let types = stage.world().resource::<AppTypeRegistry>().clone();
    let saved = DynamicWorldBuilder::from_world(stage.world(), &types.read())
        .allow_component::<Mesh3d>()
        .allow_component::<MeshMaterial3d<StandardMaterial>>()
        .allow_component::<ConvertToBlinnPhong>()
        .allow_component::<Visibility>()
        .extract_entity(quad)
        .build();
    stage.entity(quad).despawn();
    assert_eq!(stage.shot().middle(0), BLACK);
    saved
        .write_to_world(stage.world_mut(), &mut default())
        .unwrap();
    assert_eq!(stage.shot().middle(0), WHITE);
    assert_eq!(drawn_as::<BlinnPhongMaterial>(&stage).len(), 1);
}

#[test]
fn light_textures_and_decals_hold_the_conversion_back() {
    use bevy::light::{ClusteredDecal, SpotLightTexture};
    let mut stage = Stage::new(1, 1);
    stage.camera();
    stage.insert_resource(ConvertAllToBlinnPhong::default());
    let quad = stage.show(0, flat(Color::WHITE));
    let lights: [(&str, fn(&mut Stage) -> Entity); 2] = [
        ("a light's texture", |stage| {
            stage.spawn(SpotLightTexture { image: default() })
        }),
        ("a `ClusteredDecal`", |stage| {
            stage.spawn(ClusteredDecal::default())
        }),
    ];
    for (name, spawn) in lights {
        let light = spawn(&mut stage);
        stage.shot();
        assert!(!is_converted(&stage, quad));
        stage.assert_problem(name);
        stage.entity(light).despawn();
        stage.shot();
        assert!(is_converted(&stage, quad));
    }
}
