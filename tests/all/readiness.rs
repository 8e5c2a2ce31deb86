//! `Readiness` never says yes too early, and warms what it is asked to.

use crate::{
    harness::*,
    shadows::shadow_sun,
    warming::{GAME, kinds, pipelines},
};

fn readiness(stage: &mut Stage) -> Mut<'_, Readiness> {
    stage.world_mut().resource_mut()
}

/// The picture of the very frame that ends with a yes. It is asked before the first frame too.
fn first_ready_picture(stage: &mut Stage) -> Picture {
    let mut shares = Vec::new();
    while !readiness(stage).is_ready() {
        shares.push(readiness(stage).progress());
        stage.frames(1);
    }
    assert!(
        shares.is_sorted() && shares.last().is_some_and(|share| *share < 1.0),
        "{shares:?}"
    );
    stage.picture()
}

#[test]
fn the_first_ready_frame_is_the_final_picture() {
    let mut stage = Stage::with(4, 1, GAME, |_| {});
    stage.png("a.png", 256, 256, checker);
    stage.png("b.png", 2, 1, |x, _| [RED, BLUE][x as usize]);
    stage.write(
        "parent.blinn_phong.ron",
        r#"(unlit: true, diffuse_map: "a.png")"#,
    );
    stage.write("hard.sampler.ron", "(filter: Nearest)");
    stage.camera();
    let steps: [(&str, fn(&mut Stage)); 8] = [
        ("a file, its parent, its image and its mips", |stage| {
            let material: Handle<BlinnPhongMaterial> = stage.file(
                "a.blinn_phong.ron",
                r#"(extends: "parent.blinn_phong.ron")"#,
            );
            stage.cell(0, material);
        }),
        ("an image in a material from code", |stage| {
            _ = stage.show(1, standard(&stage.load("b.png")))
        }),
        ("rules and their preset", |stage| {
            let rules = stage.file(
                "a.textures.ron",
                r#"(rules: [(path: "b.png", sampler: "hard.sampler.ron")])"#,
            );
            stage.insert_resource(ActiveTextureRules(rules));
        }),
        ("a new kind of material, with nothing to load", |stage| {
            let turned = stage
                .place(2)
                .with_rotation(Quat::from_rotation_z(0.3))
                .with_scale(Vec3::splat(0.5));
            let material = stage.add(BlinnPhongMaterial {
                emissive: Color::WHITE,
                ..matte()
            });
            stage.mesh(Rectangle::default(), material, turned);
        }),
        ("tiers from a file", |stage| {
            let tiers = stage.file(
                "a.quality.ron",
                r#"(default: "a", tiers: [(name: "a", msaa: 4)])"#,
            );
            stage.insert_resource(ActiveQualityTiers(tiers));
        }),
        ("a request", |stage| {
            _ = stage.insert_resource(MsaaRequest(Msaa::Off))
        }),
        ("a conversion to a file", |stage| {
            let file = stage.file(
                "b.blinn_phong.ron",
                r##"(emissive: "#00ff00", shading: Flat, emissive_map: "a.png")"##,
            );
            let quad = stage.show(3, StandardMaterial::default());
            let overrides = [("Hull".to_owned(), file)].into();
            stage.entity(quad).insert((
                Name::new("Hull"),
                ConvertToBlinnPhong {
                    overrides,
                    ..default()
                },
            ));
        }),
        ("a file that is missing", |stage| {
            let place = Transform::from_xyz(0.0, 0.0, 1.0);
            stage.mesh(
                Circle::new(0.2),
                stage.load::<BlinnPhongMaterial>("none.blinn_phong.ron"),
                place,
            );
        }),
    ];
    let mut before = first_ready_picture(&mut stage);
    for (what, step) in steps {
        step(&mut stage);
        let first = first_ready_picture(&mut stage);
        assert!(first != before, "{what} shows");
        before = stage.after(12);
        before.assert_like(what, 0, &first);
    }
}

#[test]
fn it_counts_each_kind_and_waits_for_what_it_is_given() {
    let mut stage = Stage::with(1, 1, GAME, |_| {});
    stage.camera();
    stage.shot();
    stage.png("a.png", 2048, 2048, checker);
    let material: Handle<BlinnPhongMaterial> =
        stage.file("a.blinn_phong.ron", r#"(diffuse_map: "a.png")"#);
    readiness(&mut stage).wait_for(&material);
    assert!(!readiness(&mut stage).is_ready());
    let mut most = [0; 3];
    while !readiness(&mut stage).is_ready() {
        stage.frames(1);
        let now = readiness(&mut stage).pending();
        most = std::array::from_fn(|kind| most[kind].max([now.files, now.images, now.mips][kind]));
    }
    assert_eq!(most, [1; 3]);
    assert_eq!(stage.world().resource::<MipProgress>().done, 1);
}

#[test]
fn a_game_that_never_stops_changing_is_ready_all_the_same() {
    #[derive(Resource, Default)]
    struct WasReady(bool);
    for period in [1, 2, 3, 5] {
        let mut stage = Stage::with(1, 1, GAME, |app| {
            let spawn = |world: &mut World| {
                let material = world.add_asset::<BlinnPhongMaterial>(glowing(Color::WHITE));
                let mesh = world.add_asset::<Mesh>(Circle::new(0.3));
                world.spawn((Mesh3d(mesh), MeshMaterial3d(material)));
            };
            let is_time =
                move |frames: Res<bevy::diagnostic::FrameCount>| frames.0.is_multiple_of(period);
            let check = |readiness: Res<Readiness>, mut was: ResMut<WasReady>| {
                was.0 |= readiness.is_ready()
            };
            app.init_resource::<WasReady>()
                .add_systems(Update, (spawn.run_if(is_time), check).chain());
        });
        stage.camera();
        stage.until(|stage| stage.world().resource::<WasReady>().0);
        assert_eq!(stage.picture().middle(0), WHITE);
    }
}

#[test]
fn what_is_warmed_needs_no_pipeline_when_it_shows_in_any_tier() {
    let mut stage = Stage::new(6, 1);
    stage.write(
        "a.quality.ron",
        r#"(default: "b", tiers: [
        (name: "a", msaa: 1, max_shading: Gouraud, lod_bias: 1, shadows: (sampler: "shadow_hard")),
        (name: "b", msaa: 4),
    ])"#,
    );
    let tiers = stage.load("a.quality.ron");
    stage.insert_resource(ActiveQualityTiers(tiers));
    stage.png("a.png", 4, 4, checker);
    let from_file: Handle<BlinnPhongMaterial> =
        stage.file("a.blinn_phong.ron", r#"(diffuse_map: "a.png")"#);
    let ball = stage.add(Mesh::from(Sphere::new(0.4)));
    let level = stage.spawn((
        Transform::default(),
        Visibility::Hidden,
        ConvertToBlinnPhong::default(),
    ));
    let mut quads = vec![stage.show(0, StandardMaterial::from(Color::srgba(1.0, 1.0, 1.0, 0.5)))];
    quads.extend(
        (1..)
            .zip(kinds().take(2))
            .map(|(cell, kind)| stage.show(cell, kind)),
    );
    stage.entity(level).add_children(&quads);
    stage.camera();
    shadow_sun(&mut stage, Vec3::ONE, 64);
    // Something is drawn, so that Bevy's own passes are there.
    stage.show(4, glowing(Color::WHITE));
    readiness(&mut stage).warm(&from_file, &ball);
    readiness(&mut stage).warm_entity(level);
    readiness(&mut stage).warm_tiers();
    readiness(&mut stage).warm_tier("bb");
    assert_eq!(stage.shot().middle(1), BLACK);
    stage.assert_problem("Readiness::warm_tier");

    let warmed = pipelines(&stage);
    stage.entity(level).insert(Visibility::Visible);
    stage.spawn((Mesh3d(ball), MeshMaterial3d(from_file), stage.place(5)));
    for tier in ["b", "a"] {
        stage.insert_resource(Quality::new(tier));
        assert!(stage.shot().middle(1)[0] > 200);
        assert_eq!(pipelines(&stage), warmed, "tier {tier}");
    }
}
