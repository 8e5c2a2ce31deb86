//! Debug views and depth exports.

use bevy::{
    asset::uuid_handle,
    camera::{Hdr, Viewport},
    render::render_resource::{AsBindGroup, TextureFormat},
    shader::ShaderRef,
};
use bevy_texel::{DepthExport, DepthFormat, ShadowSplit, pack_f32, unpack_f32};

use crate::{
    harness::*,
    shadows::{half_shaded, penumbra},
};

#[test]
fn depth_is_shown_under_msaa_hdr_viewports_and_insets() {
    let mut stage = Stage::new(2, 2);
    let camera = stage.camera_at(Transform::from_xyz(0.0, 0.0, 4.0), default());
    let wall = stage.add(glowing(Color::srgb(1.0, 0.0, 0.0)));
    stage.mesh(Rectangle::new(20.0, 20.0), wall, default());
    let view = DebugView {
        depth_range: Vec2::new(2.0, 7.0),
        ..DebugMode::Depth.into()
    };
    stage.entity(camera).insert(view.clone());
    stage.shot().assert_all("linear", 1, grey(102));
    stage
        .entity(camera)
        .insert((Msaa::Sample4, Hdr, DebugView::from(DebugMode::RawDepth)));
    stage
        .shot()
        .assert_all("raw: the near plane over the distance", 1, grey(6));

    let half = |x| Camera {
        viewport: Some(Viewport {
            physical_position: UVec2::new(x, 0),
            physical_size: UVec2::new(32, 64),
            ..default()
        }),
        order: x as isize,
        ..default()
    };
    stage.entity(camera).insert((
        half(0),
        DebugView {
            inset: Some(Rect::new(0.0, 0.5, 1.0, 1.0)),
            ..view.clone()
        },
    ));
    let second = stage.camera_at(Transform::from_xyz(0.0, 0.0, 6.0), default());
    stage
        .entity(second)
        .insert((half(32), Msaa::Sample4, Hdr, view));
    stage.shot().assert_matches("two cameras", 1, |x, y| {
        Some(if x >= 32 {
            grey(204)
        } else if y >= 32 {
            grey(102)
        } else {
            RED
        })
    });
    for camera in [camera, second] {
        stage.entity(camera).remove::<DebugView>();
    }
    stage.shot().assert_all("removed", 0, RED);
}

#[test]
fn shadow_views_agree_with_the_map_and_the_scene() {
    let (mut stage, camera) = half_shaded();
    stage.insert_resource(ShadowSampling::new(SamplerPreset::SHADOW_HARD));
    let scene = stage.shot();
    stage
        .entity(camera)
        .insert(DebugView::from(DebugMode::ShadowMask));
    stage.shot().assert_matches("mask", 0, |x, y| {
        Some(if scene.at(x, y) == BLACK {
            BLACK
        } else {
            WHITE
        })
    });

    let image = stage.add(DepthFormat::Float.image(UVec2::new(128, 64)));
    stage.entity(camera).insert((
        DebugView::from(DebugMode::ShadowMap),
        DepthExport {
            lights: vec![(default(), image.clone())],
            ..default()
        },
    ));
    let map = stage.shot();
    let stored = stage.read(image.id());
    let depth = |x, y| 1.0 - f32::from_le_bytes(stored.at(x, y));
    map.assert_matches("map", 1, |x, y| {
        Some(grey((depth(x, y) * 255.0).round() as u8))
    });
    assert!(
        map.pixels.contains(&WHITE) && map.pixels.iter().any(|pixel| pixel[0] < 128),
        "far is light and near is dark"
    );

    // The empty part of the map is exactly 1, so that reference tells equal from nearly equal.
    let operators: [(Compare, fn(&f32, &f32) -> bool); 8] = [
        (Compare::Never, |_, _| false),
        (Compare::Less, f32::lt),
        (Compare::Equal, f32::eq),
        (Compare::LessEqual, f32::le),
        (Compare::Greater, f32::gt),
        (Compare::NotEqual, f32::ne),
        (Compare::GreaterEqual, f32::ge),
        (Compare::Always, |_, _| true),
    ];
    for ((compare, holds), reference) in operators
        .into_iter()
        .flat_map(|operator| [(operator, 0.95), (operator, 1.0)])
    {
        stage.insert_resource(ShadowSampling::new(SamplerPreset {
            compare: Some(Some(compare)),
            ..SamplerPreset::SHADOW_HARD
        }));
        stage.entity(camera).insert(DebugView {
            reference,
            ..DebugMode::ShadowCompare.into()
        });
        stage
            .shot()
            .assert_matches(&format!("{compare:?} {reference}"), 0, |x, y| {
                Some(if holds(&reference, &depth(x, y)) {
                    WHITE
                } else {
                    BLACK
                })
            });
    }
    stage.insert_resource(ShadowSampling::default());
    stage
        .entity(camera)
        .insert(DebugView::from(DebugMode::ShadowCompare));
    // Two pixels span a texel, so each takes a quarter from the texel beside it.
    stage.shot().assert_matches("the blended share", 2, |x, y| {
        let lit = |x: u32| f32::from(0.95 <= depth(x.min(127), y));
        Some(grey(
            (255.0
                * (0.75 * lit(x)
                    + 0.25
                        * lit(if x % 2 == 0 {
                            x.saturating_sub(1)
                        } else {
                            x + 1
                        })))
            .round() as u8,
        ))
    });
}

#[test]
fn a_split_shows_two_presets() {
    let (mut stage, camera) = half_shaded();
    stage.insert_resource(ShadowSampling::new(SamplerPreset::SHADOW_HARD));
    for mode in [DebugMode::Scene, DebugMode::ShadowMask] {
        for (divider, soft) in [(0.125, true), (0.875, false)] {
            stage.entity(camera).insert(DebugView {
                split: Some(ShadowSplit {
                    divider,
                    ..ShadowSplit::new(SamplerPreset::SHADOW_SOFT)
                }),
                ..mode.into()
            });
            let picture = stage.shot();
            assert_eq!(picture.at((divider * 128.0) as u32, 16), [255, 203, 0, 255]);
            assert_eq!(
                penumbra(&picture, 16).len() > 4,
                soft,
                "{mode:?} at {divider}"
            );
        }
    }
}

#[test]
fn mip_levels_and_normals_are_shown() {
    let mut stage = Stage::new(4, 1);
    let camera = stage.camera();
    stage.png("a.png", 32, 32, checker);
    for level in 0..4 {
        stage.show(
            level,
            BlinnPhongMaterial {
                uv: tiled((1 << level) as f32),
                ..stage.load::<Image>("a.png").into()
            },
        );
    }
    stage
        .entity(camera)
        .insert(DebugView::from(DebugMode::MipLevel));
    stage.shot().assert_matches("levels", 1, |x, _| {
        Some(pixel(DebugView::MIP_COLORS[(x / CELL) as usize].to_vec3()))
    });
    stage
        .entity(camera)
        .insert(DebugView::from(DebugMode::Normals));
    stage.shot().assert_all("normals", 1, [128, 128, 255, 255]);
}

#[test]
fn exported_depth_keeps_every_bit() {
    let mut stage = Stage::new(1, 1);
    let camera = stage.camera_at(Transform::from_xyz(0.0, 0.0, 3.0), default());
    let wall = stage.add(matte());
    stage.mesh(Rectangle::new(20.0, 20.0), wall, default());
    let images = [DepthFormat::Float, DepthFormat::Packed]
        .map(|format| stage.add(format.image(UVec2::splat(32))));
    let [float, packed] = images.each_ref().map(|image| {
        stage.entity(camera).insert(DepthExport {
            camera: Some(image.clone()),
            ..default()
        });
        stage.shot();
        stage.read(image.id())
    });
    assert!((unpack_f32(packed.middle(0)) - 0.1 / 3.0).abs() < 1e-7 && float == packed);

    let id = images[1].id();
    stage.samplers(move |samplers| samplers.assign(id, SamplerPreset::TRILINEAR));
    let narrow = stage.add(Image::new_target_texture(
        32,
        32,
        TextureFormat::Rgba8Unorm,
        None,
    ));
    stage.entity(camera).insert(DepthExport {
        camera: Some(narrow),
        ..default()
    });
    stage.shot();
    stage.assert_problem("would lose precision");
    assert_eq!(
        stage.samplers(move |samplers| samplers.info(id).unwrap().sampling.min_filter),
        Filter::Nearest
    );
}

const REPACK: Handle<Shader> = uuid_handle!("1d5f0b52-6a3e-4c0f-8b7a-52f1c9e0d3a4");

#[derive(Asset, AsBindGroup, Clone, TypePath)]
struct Repack {
    #[texture(0)]
    packed: Handle<Image>,
}

impl Material for Repack {
    fn fragment_shader() -> ShaderRef {
        REPACK.into()
    }
}

#[test]
fn any_float_survives_the_wgsl_packing() {
    let mut stage = Stage::with(1, 1, default(), |app| {
        app.add_plugins(MaterialPlugin::<Repack>::default());
    });
    let source = "import bevy_texel::packing::{pack_f32, unpack_f32};
        @group(constants::MATERIAL_BIND_GROUP) @binding(0) var packed: texture_2d<f32>;
        @fragment fn fragment(@builtin(position) at: vec4<f32>) -> @location(0) vec4<f32> {
            return pack_f32(-unpack_f32(textureLoad(packed, vec2<i32>(at.xy), 0)));
        }";
    stage
        .world_mut()
        .resource_mut::<Assets<Shader>>()
        .insert(&REPACK, Shader::from_wesl(source, "repack.wesl"))
        .unwrap();
    let mut random = fastrand::Rng::with_seed(9);
    let floats: Vec<_> = std::iter::repeat_with(|| f32::from_bits(random.u32(..)))
        .filter(|float| float.is_normal())
        .take(1024)
        .collect();
    let packed = stage.add(image_of(32, 32, TextureFormat::Rgba8Unorm, |x, y| {
        pack_f32(floats[(y * 32 + x) as usize]).into()
    }));
    stage.show(0, Repack { packed });
    let (camera, target) = (
        stage.camera(),
        stage.add(DepthFormat::Packed.image(UVec2::splat(32))),
    );
    stage
        .entity(camera)
        .insert(bevy::camera::RenderTarget::from(target.clone()));
    stage.shot();
    assert!(
        stage
            .read(target.id())
            .pixels
            .iter()
            .zip(floats)
            .all(|(texel, float)| unpack_f32(*texel) == -float)
    );
}
