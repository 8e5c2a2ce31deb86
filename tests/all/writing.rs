//! Assets written as files, serde, and values made in code.

use std::fmt::Debug;

use bevy::{
    pbr::{ExtendedMaterial, MaterialExtension},
    render::render_resource::AsBindGroup,
};
use bevy_texel::{
    AlphaUse, CameraMsaaRequest, CameraShadowFilter, FlowMap, Format, MipmapFilter, QualityTier,
    ShadowBudget, TextureRole,
};
use serde::{Serialize, de::DeserializeOwned};

use crate::harness::*;

#[track_caller]
fn loaded<A: Asset + Clone>(stage: &mut Stage, ending: &str, text: &str) -> A {
    let handle = stage.file::<A>(&format!("{}.{ending}", fastrand::u64(..)), text);
    stage.until(|stage| {
        !stage
            .world()
            .resource::<AssetServer>()
            .load_state(&handle)
            .is_loading()
    });
    stage.frames(2);
    assert_eq!(stage.problems(), [""; 0], "{text}");
    stage
        .world()
        .resource::<Assets<A>>()
        .get(&handle)
        .unwrap()
        .clone()
}

#[track_caller]
fn assert_loads_back<A: Format + Clone + PartialEq + Debug>(
    stage: &mut Stage,
    ending: &str,
    value: &A,
) {
    let text = value.to_ron().unwrap();
    assert_eq!(&loaded::<A>(stage, ending, &text), value, "{text}");
}

/// The value as ron writes it, plainly and with every option, each checked to read back.
#[track_caller]
fn through_serde<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) -> [String; 3] {
    let named = ron::ser::PrettyConfig::new().struct_names(true);
    let implicit =
        ron::ser::PrettyConfig::new().extensions(ron::extensions::Extensions::IMPLICIT_SOME);
    let pretty = |options| ron::ser::to_string_pretty(value, options).unwrap();
    let texts = [
        ron::to_string(value).unwrap(),
        pretty(named),
        pretty(implicit),
    ];
    for text in &texts {
        assert_eq!(ron::from_str::<T>(text).as_ref(), Ok(value), "{text}");
    }
    texts
}

fn random_color(random: &mut fastrand::Rng) -> Color {
    let [a, b, c, alpha] = [(); 4].map(|()| random.f32());
    let colors = [
        Color::srgb_u8(random.u8(..), 0, 255),
        Color::srgba(a, b, c, alpha),
        Color::srgb(a * 9.0, b, c),
        Color::linear_rgba(a, b, c, alpha),
        Color::hsl(a * 360.0, b, c),
        Color::oklcha(a, b, c * 360.0, alpha),
    ];
    random.choice(colors).unwrap()
}

fn random_preset(random: &mut fastrand::Rng) -> SamplerPreset {
    let border = Border::Custom(random_color(random));
    let (_, built_in) = random.choice(SamplerPreset::BUILT_IN).unwrap();
    let changed = SamplerPreset {
        border: random.bool().then_some(border),
        lod_bias: random.bool().then(|| random.f32() - 0.5),
        address_v: random.bool().then_some(Address::MirrorOnce),
        compare: random
            .choice([None, Some(None), Some(Some(Compare::Less))])
            .unwrap(),
        ..built_in
    };
    random
        .choice([built_in, changed, changed, SamplerPreset::EMPTY])
        .unwrap()
}

#[test]
fn presets_rules_and_tiers_go_through_serde_and_the_loader() {
    let (mut stage, mut random) = (Stage::new(1, 1), fastrand::Rng::with_seed(16));
    fn check<A>(stage: &mut Stage, ending: &str, value: &A)
    where
        A: Format + Clone + Serialize + DeserializeOwned + PartialEq + Debug,
    {
        assert_loads_back(stage, ending, value);
        for text in through_serde(value) {
            assert_eq!(&loaded::<A>(stage, ending, &text), value, "{text}");
        }
    }
    let mut rules = TextureRules::default();
    for index in 0..24 {
        let preset = random_preset(&mut random);
        check(&mut stage, "sampler.ron", &preset);
        rules.rules.push(TextureRule {
            atlas: random.bool().then(|| bevy_texel::Atlas {
                tile: UVec2::new(random.u32(1..99), random.u32(1..99)),
            }),
            path: format!("Mum's \"art\"/é{index}/*.png"),
            sampler: (index % 5 != 0).then_some(preset.into()),
            role: random.bool().then_some(TextureRole::Normal),
            alpha: random.bool().then_some(AlphaUse::Data),
            mipmaps: MipmapOptions {
                filter: random.bool().then_some(MipmapFilter::Kaiser),
                ..default()
            },
        });
    }
    check(&mut stage, "textures.ron", &rules);
    let mut tiers = QualityTiers::built_in();
    tiers.default = Some("Mum's".into());
    tiers.tiers.push(QualityTier {
        name: "Mum's".into(),
        mip_filter: Some(MipFilter::Off),
        ..default()
    });
    check(&mut stage, "quality.ron", &tiers);

    through_serde(&Quality::new("low"));
    through_serde(&ShadowSampling::new(SamplerPreset::SHADOW_HARD));
    through_serde(&CameraShadowFilter {
        filter: ShadowFilter::Pcf3x3,
        softness: 1.5,
    });
    through_serde(&ShadowBudget { mebibytes: 64 });
    through_serde(&MsaaRequest(Msaa::Sample2));
    through_serde(&CameraMsaaRequest(Msaa::Off));
}

#[test]
fn a_preset_by_path_is_written_for_the_loader_and_refused_by_serde() {
    let mut stage = Stage::new(1, 1);
    let rules = |preset: Handle<SamplerPreset>| TextureRules {
        rules: vec![TextureRule {
            sampler: Some(preset.into()),
            ..default()
        }],
        ..default()
    };
    let by_path = rules(stage.file("a.sampler.ron", "()"));
    let text = ron::to_string(&by_path).unwrap();
    assert_eq!(
        loaded::<TextureRules>(&mut stage, "textures.ron", &text),
        by_path
    );
    let error = ron::from_str::<TextureRules>(&text)
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("a.sampler.ron") && error.contains("asset server"),
        "{error}"
    );

    let unnamed = rules(stage.add(SamplerPreset::NEAREST));
    assert!(
        ron::to_string(&unnamed)
            .unwrap_err()
            .to_string()
            .contains("no path")
    );
    assert_eq!(unnamed.to_ron().unwrap_err().field, "rules.0.sampler");
}

#[test]
fn materials_load_back_equal() {
    let (mut stage, mut random) = (Stage::new(1, 1), fastrand::Rng::with_seed(17));
    stage.png("it's.png", 2, 2, checker);
    let (image, preset) = (
        stage.load::<Image>("it's.png"),
        stage.file::<SamplerPreset>("a.sampler.ron", "()"),
    );
    assert_loads_back(
        &mut stage,
        "blinn_phong.ron",
        &BlinnPhongMaterial::default(),
    );
    for _ in 0..16 {
        let uv = UvTransform {
            scale: Vec2::new(random.f32(), -1e-7),
            rotation: random.f32() * 1e6,
            ..default()
        };
        let material = BlinnPhongMaterial {
            diffuse: random_color(&mut random),
            emissive: random_color(&mut random),
            shininess: random.f32() * 100.0,
            alpha_mode: AlphaMode::Mask(random.f32()),
            diffuse_map: Some(TextureMap::from(image.clone()).with_sampler(SamplerPreset {
                compare: Some(None),
                ..random_preset(&mut random)
            })),
            emissive_map: Some(TextureMap::from(image.clone()).with_sampler(preset.clone())),
            normal_map: random.bool().then(default),
            uv,
            ..default()
        };
        assert_loads_back(&mut stage, "blinn_phong.ron", &material);
        let water = WaterMaterial {
            deep: random.bool().then(|| random_color(&mut random)),
            ripples: vec![
                Ripples {
                    uv,
                    ..image.clone().into()
                };
                random.usize(..3)
            ],
            flow_map: Some(FlowMap::from(image.clone())),
            mirror: random.bool().then(default),
            refraction: random.f32(),
            foam: random.bool().then(default),
            waves: vec![
                Wave {
                    height: random.f32(),
                    steepness: random.f32(),
                    ..default()
                };
                random.usize(..5)
            ],
            ..default()
        };
        assert_loads_back(&mut stage, "water.ron", &water);
    }
    let painted = BlinnPhongMaterial::from(stage.add(Image::default()));
    assert_eq!(
        painted.to_ron().unwrap_err().to_string(),
        "`diffuse_map.image` holds a handle without a path, which a file cannot name"
    );
}

#[test]
fn a_colour_may_be_numbers() {
    let mut stage = Stage::new(1, 1);
    let material: BlinnPhongMaterial = loaded(
        &mut stage,
        "blinn_phong.ron",
        "(diffuse: (1, 0.5, 0), ambient: (0, 0, 1, 0.25), emissive: linear_rgba(4, 2, 1))",
    );
    assert_eq!(
        [material.diffuse, material.ambient, material.emissive],
        [
            Color::srgb(1.0, 0.5, 0.0),
            Color::srgba(0.0, 0.0, 1.0, 0.25),
            Color::linear_rgb(4.0, 2.0, 1.0)
        ]
    );
    let _kept = stage.file::<BlinnPhongMaterial>("a.blinn_phong.ron", "(diffuse: (255, 128, 0))");
    stage.until(|stage| !stage.problems().is_empty());
    stage.assert_problem("a.blinn_phong.ron:1:11: error: `diffuse` takes sRGB numbers from 0 to 1");
    stage.edit("a.blinn_phong.ron", "(diffuse: (1, 1))");
    stage.assert_problem("`diffuse` takes a colour");
}

#[derive(Clone, Debug, Default, PartialEq, Reflect)]
enum Glow {
    None,
    #[default]
    Soft,
}

#[derive(Clone, Debug, Default, PartialEq, Reflect)]
#[reflect(Default)]
struct Band {
    low: f32,
    id: usize,
}

/// Has no default for the fields that a file leaves out.
#[derive(Clone, Debug, Default, PartialEq, Reflect)]
struct Bare {
    low: f32,
    high: f32,
}

#[derive(Asset, AsBindGroup, Clone, Debug, Default, PartialEq, Reflect)]
struct Odd {
    seed: u32,
    #[reflect(@-4..=4)]
    steps: i32,
    axis: Vec3,
    weights: Vec<f32>,
    glow: Glow,
    band: Band,
    bare: Bare,
    turn: Quat,
    size: usize,
    /// The base has a field of this name too.
    fog: f32,
}

impl MaterialExtension for Odd {}

#[test]
fn a_games_format_may_have_any_fields() {
    type Oddity = ExtendedMaterial<BlinnPhongMaterial, Odd>;
    let mut stage = Stage::with(1, 1, default(), |app| {
        app.register_texel_format::<Oddity>("odd.ron");
    });
    let mut value = Oddity {
        base: matte(),
        extension: Odd {
            seed: u32::MAX,
            steps: -3,
            axis: Vec3::new(1.0, 2.0, 3.0),
            weights: vec![0.5, 0.25],
            glow: Glow::None,
            band: Band { low: 1.0, id: 0 },
            bare: default(),
            turn: Quat::from_rotation_x(1.0),
            fog: 0.5,
            size: 0,
        },
    };
    let read: Oddity = loaded(&mut stage, "odd.ron", &value.to_ron().unwrap());
    assert_eq!(
        (&read.base, &read.extension),
        (&value.base, &value.extension)
    );
    value.base.fog = false;
    assert_eq!(
        value.to_ron().unwrap_err().to_string(),
        "`fog` has a value that no file can give it"
    );
    (value.base.fog, value.extension.steps) = (true, 5);
    assert_eq!(
        value.to_ron().unwrap_err().to_string(),
        "`steps` takes a number from -4 to 4, not 5"
    );
    (value.extension.steps, value.extension.band.id) = (0, 1);
    assert_eq!(value.to_ron().unwrap_err().field, "band.id");
    value.extension.size = 1;
    assert_eq!(
        value.to_ron().unwrap_err().to_string(),
        "`size` is a `usize`, which files do not hold"
    );

    let _kept = stage.file::<Oddity>("a.odd.ron", "(size: 1)");
    stage.until(|stage| !stage.problems().is_empty());
    stage.assert_problem("a.odd.ron:1:8: error: `size` is a `usize`");
    stage.edit("a.odd.ron", "(bare: (low: 1))");
    stage.assert_problem("need `#[reflect(Default)]`");
}

#[test]
fn values_from_code_are_reported_and_drawn_within_their_ranges() {
    let mut stage = Stage::new(2, 1);
    stage.camera();
    stage.sun(Vec3::Z, 0.5);
    let material = stage.add(BlinnPhongMaterial {
        shininess: f32::NAN,
        transmission: -3.0,
        ..matte()
    });
    stage.cell(0, material.clone());
    assert_near(stage.shot().middle(0), pixel(Vec3::splat(0.5)), 1);
    stage.assert_problem("BlinnPhongMaterial made in code: error: `shininess` takes a number from 0 to 8192, not NaN");
    stage.change(&material, |material| *material = matte());
    let water = stage.add(WaterMaterial {
        waves: vec![
            default(),
            Wave {
                length: 0.0,
                ..default()
            },
        ],
        ..default()
    });
    let tiers = stage.add(QualityTiers {
        tiers: vec![default()],
        default: None,
    });
    stage.insert_resource(ShadowSampling {
        softness: -1.0,
        ..default()
    });
    stage.shot();
    stage.assert_problem("`waves.1.length` takes a number from 0.001");
    stage.assert_problem("`tiers.0.name` is needed");
    stage.assert_problem("`softness` takes a number from 0 to 8, not -1");
    stage.change(&water, |water| water.waves = vec![default(); 5]);
    stage.shot();
    stage.assert_problem("`waves` takes at most 4");
    drop((water, tiers));
    stage.world_mut().remove_resource::<ShadowSampling>();
    stage.shot();
    stage.assert_no_problems();
}
