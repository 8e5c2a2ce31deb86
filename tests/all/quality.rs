//! Quality tiers.

use bevy::{light::DirectionalLightShadowMap, math::Affine2};
use bevy_texel::QualityOverrides;

use crate::harness::*;

fn stripes(x: u32, _: u32) -> [u8; 4] {
    checker(x / 8, 0)
}

fn contrast(picture: &Picture, cell: u32) -> u8 {
    picture.within(cell, 12, 16)[0].abs_diff(picture.within(cell, 20, 16)[0])
}

#[test]
fn anisotropy_sharpens_3d_textures_and_spares_pixel_art_and_ui() {
    let mut stage = Stage::new(5, 1);
    let camera = stage.camera();
    // Squeezed down the stripes, so that only anisotropy keeps them apart.
    let squeeze = Vec2::new(1.0, 16.0);
    let slanted = |stage: &mut Stage, cell, file: &str| {
        stage.png(file, 32, 32, stripes);
        let image = stage.load(file);
        stage.show(
            cell,
            StandardMaterial {
                uv_transform: Affine2::from_scale(squeeze),
                ..standard(&image)
            },
        );
        stage.samplers(move |samplers| samplers.assign(&image, SamplerPreset::REPEAT));
    };
    slanted(&mut stage, 0, "a.png");
    let image = stage.load::<Image>("a.png");
    let with = |preset| BlinnPhongMaterial {
        uv: UvTransform {
            scale: squeeze,
            ..default()
        },
        ..unlit(TextureMap::from(image.clone()).with_sampler(preset))
    };
    stage.show(2, with(SamplerPreset::PIXEL_ART));
    stage.show(3, with(SamplerPreset::ANISOTROPIC));
    stage.spawn((
        ImageNode::new(image.clone()),
        Node {
            left: px(128),
            width: px(32),
            height: px(32),
            ..default()
        },
        UiTargetCamera(camera),
    ));
    let tiers =
        r#"(tiers: [(name: "low", anisotropy: 1, lod_min: 5), (name: "high", anisotropy: 16)])"#;
    let tiers = stage.file("a.quality.ron", tiers);
    stage.insert_resource(ActiveQualityTiers(tiers));
    let none = stage.shot();
    assert!(
        contrast(&none, 0) < 10 && contrast(&none, 3) > 150,
        "no tier applies yet"
    );

    stage.insert_resource(Quality::new("low"));
    let low = stage.shot();
    assert!(
        contrast(&low, 3) < 10,
        "the tier caps a preset's anisotropy"
    );
    stage.insert_resource(Quality::new("HIGH"));
    stage.shot();
    slanted(&mut stage, 1, "later.png");
    let high = stage.shot();
    assert!([0, 1, 3].iter().all(|cell| contrast(&high, *cell) > 150));
    for (picture, cell) in [(&low, 2), (&low, 4), (&high, 2), (&high, 4)] {
        picture
            .crop(cell)
            .assert_like("pixel art and UI", 0, &none.crop(cell));
    }
    assert!(
        contrast(
            &stage.edit(
                "a.quality.ron",
                r#"(tiers: [(name: "high", anisotropy: 1)])"#
            ),
            3
        ) < 10
    );
}

#[test]
fn one_write_switches_everything_and_back() {
    let mut stage = Stage::new(2, 2);
    let camera = stage.camera();
    crate::shadows::shadow_sun(&mut stage, Vec3::new(0.5, 0.3, 1.0), 512);
    stage.png("n.png", 8, 8, |x, _| [64 + x as u8 * 16, 128, 230, 255]);
    let material = stage.add(BlinnPhongMaterial {
        diffuse: Color::srgb(0.5, 0.5, 0.5),
        normal_map: Some(stage.load::<Image>("n.png").into()),
        ..default()
    });
    stage.mesh(
        Sphere::new(0.5),
        material.clone(),
        Transform::from_xyz(0.0, 0.0, 1.0),
    );
    stage.mesh(Rectangle::new(2.0, 2.0), material.clone(), default());
    let own = stage.shot();
    stage.insert_resource(Quality::new("high"));
    let high = stage.shot();
    assert_eq!(
        (
            stage.entity(camera).get().copied(),
            stage.world().resource::<DirectionalLightShadowMap>().size
        ),
        (Some(Msaa::Sample4), 2048)
    );
    stage.insert_resource(Quality::new("low"));
    let low = stage.shot();
    assert_eq!(low.at(2, 2), low.at(60, 2), "the normal map is off");
    assert_ne!(high.at(2, 2), high.at(50, 2));
    stage.insert_resource(Quality::new("lwo"));
    stage
        .shot()
        .assert_like("an unknown tier keeps the last", 0, &low);
    stage.assert_problem("did you mean `low`?");
    stage.insert_resource(Quality::new("high"));
    stage.shot().assert_like("back to high", 0, &high);
    stage.world_mut().remove_resource::<Quality>();
    stage.shot().assert_like("back to none", 0, &own);

    let chosen = Quality {
        overrides: QualityOverrides {
            msaa: Some(4),
            ..default()
        },
        ..Quality::new("low")
    };
    stage.insert_resource(ron::from_str::<Quality>(&ron::to_string(&chosen).unwrap()).unwrap());
    stage.shot();
    assert_eq!(stage.entity(camera).get(), Some(&Msaa::Sample4));
}
