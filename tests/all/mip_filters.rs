//! `generate_mips` on the CPU, against sums worked out here.

use bevy::{render::render_resource::TextureFormat as Format, tasks::TaskPool};
use bevy_texel::{AlphaUse, MipRecipe, MipmapFilter, TextureRole};

use crate::harness::*;

fn data(format: Format) -> MipRecipe {
    MipRecipe {
        role: TextureRole::Data,
        alpha: AlphaUse::Data,
        ..MipRecipe::new(format)
    }
}

struct Chain {
    /// Level 0, if it changed.
    base: Option<Vec<u8>>,
    levels: Vec<Vec<u8>>,
}

fn generate_mips(
    image: &Image,
    recipe: &MipRecipe,
    pool: Option<&TaskPool>,
) -> Result<Chain, bevy_texel::MipError> {
    let mut copy = image.clone();
    let levels = bevy_texel::generate_mips(&mut copy, recipe, pool)?;
    Ok(Chain {
        base: copy.data.filter(|data| Some(data) != image.data.as_ref()),
        levels,
    })
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|bytes| f32::from_le_bytes(*bytes))
        .collect()
}

#[test]
fn any_size_gives_the_mean_of_the_area_covered() {
    let mut random = fastrand::Rng::with_seed(5);
    let pool = TaskPool::new();
    for round in 0..60 {
        let (width, height) = if round == 0 {
            (301, 700)
        } else {
            (random.u32(1..24), random.u32(2..24))
        };
        let values: Vec<u8> = (0..width * height).map(|_| random.u8(..)).collect();
        let image = image_of(width, height, Format::Rgba8UnormSrgb, |x, y| {
            grey(values[(y * width + x) as usize]).into()
        });
        let chain =
            generate_mips(&image, &MipRecipe::new(Format::Rgba8UnormSrgb), Some(&pool)).unwrap();
        assert_eq!(
            (
                chain.levels.len() as u32,
                chain.levels.last().unwrap().len()
            ),
            (width.max(height).ilog2(), 4)
        );
        let (w, h) = ((width / 2).max(1), (height / 2).max(1));
        // The texels under one result, each with its share, in steps that both grids are made of.
        let covered = |at: u32, half: u32, full: u32| {
            let share = move |texel: u32| {
                ((texel + 1) * half)
                    .min((at + 1) * full)
                    .saturating_sub((texel * half).max(at * full))
            };
            (at * full / half..full)
                .take(4)
                .map(move |texel| (texel, share(texel) as f32 / full as f32))
        };
        for (index, got) in (0..).zip(chain.levels[0].chunks(4)) {
            let terms = covered(index / w, h, height).flat_map(|(y, down)| {
                covered(index % w, w, width).map(move |(x, across)| (y * width + x, down * across))
            });
            let mean: f32 = terms
                .map(|(texel, share)| decode(values[texel as usize]) * share)
                .sum();
            assert!(
                got[0].abs_diff(encode(mean)) <= 1 && got[3] == 255,
                "{width}×{height} at {index}: {got:?}"
            );
        }
    }
}

#[test]
fn every_byte_and_format_keeps_a_flat_colour() {
    for byte in 0..=255 {
        let image = image_of(6, 5, Format::Rgba8UnormSrgb, |_, _| grey(byte).into());
        assert_eq!(
            generate_mips(&image, &MipRecipe::new(Format::Rgba8UnormSrgb), None)
                .unwrap()
                .levels[1],
            grey(byte)
        );
    }
    let formats = [
        Format::R8Unorm,
        Format::Rg8Unorm,
        Format::R16Unorm,
        Format::Rg16Unorm,
        Format::Rgba16Unorm,
        Format::R16Float,
        Format::Rg16Float,
        Format::Rgba16Float,
    ];
    for format in formats {
        let texel: Vec<u8> = (0x31..)
            .take(format.block_copy_size(None).unwrap() as usize)
            .collect();
        for filter in [
            MipmapFilter::Box,
            MipmapFilter::Kaiser,
            MipmapFilter::Lanczos,
        ] {
            let chain = generate_mips(
                &image_of(7, 4, format, |_, _| texel.clone()),
                &MipRecipe {
                    filter,
                    ..data(format)
                },
                None,
            )
            .unwrap();
            assert_eq!(chain.levels[1], texel, "{format:?} {filter:?}");
        }
    }
}

#[test]
fn wide_filters_are_centred_and_follow_the_address_mode() {
    for filter in [MipmapFilter::Kaiser, MipmapFilter::Lanczos] {
        let ramp = image_of(33, 1, Format::R32Float, |x, _| {
            (x as f32 + 0.5).to_le_bytes().into()
        });
        let level = |address| {
            floats(
                &generate_mips(
                    &ramp,
                    &MipRecipe {
                        filter,
                        address: [address; 2],
                        ..data(Format::R32Float)
                    },
                    None,
                )
                .unwrap()
                .levels[0],
            )
        };
        let (clamped, wrapped) = (level(Address::ClampToEdge), level(Address::Repeat));
        for (index, value) in clamped.iter().enumerate().take(12).skip(4) {
            assert!(
                (value - (index as f32 + 0.5) * 33.0 / 16.0).abs() < 0.05,
                "{filter:?} shifts: {clamped:?}"
            );
        }
        assert!(
            clamped[0] < 1.2 && wrapped[0] > 2.0,
            "{filter:?}: {} and {}",
            clamped[0],
            wrapped[0]
        );
    }
}

#[test]
fn alpha_weights_colour_only_as_opacity() {
    let image = image_of(2, 1, Format::Rgba8UnormSrgb, |x, _| {
        [[255, 0, 0, 255], [0, 0, 255, 0]][x as usize].into()
    });
    let chain = |alpha| {
        generate_mips(
            &image,
            &MipRecipe {
                alpha,
                ..MipRecipe::new(Format::Rgba8UnormSrgb)
            },
            None,
        )
        .unwrap()
    };
    let opacity = chain(AlphaUse::Opacity);
    assert_eq!(
        (&opacity.levels[0][..3], opacity.base),
        (&[255, 0, 0][..], Some(vec![255, 0, 0, 255, 255, 0, 0, 0]))
    );
    assert!(opacity.levels[0][3].abs_diff(128) <= 1);
    for other in [chain(AlphaUse::Data), chain(AlphaUse::Premultiplied)] {
        assert_eq!(
            (&other.levels[0][..], other.base),
            (&[188, 0, 188, 128][..], None)
        );
    }
}

#[test]
fn normals_stay_of_unit_length_and_layers_apart() {
    let mut image = image_of(2, 2, Format::Rgba8Unorm, |x, y| {
        [
            [[230, 128, 204, 9], [25, 128, 204, 9]][x as usize],
            [255, 128, 128, 9],
        ][y as usize]
            .into()
    });
    image.reinterpret_stacked_2d_as_array(2).unwrap();
    let level = &generate_mips(
        &image,
        &MipRecipe {
            role: TextureRole::Normal,
            ..data(Format::Rgba8Unorm)
        },
        None,
    )
    .unwrap()
    .levels[0];
    assert!(
        level
            .iter()
            .zip([128, 128, 255, 9, 255, 128, 128, 9])
            .all(|(got, wanted)| got.abs_diff(wanted) <= 1),
        "{level:?}"
    );
}

#[test]
fn a_leaf_keeps_its_coverage_and_its_colour() {
    let leaf = |x: u32, y: u32| {
        (x as f32 * 0.21 + (y as f32 * 0.05).sin() * 3.0).sin() * (y as f32 * 0.17).sin() > 0.24
    };
    let image = image_of(256, 256, Format::Rgba8UnormSrgb, |x, y| {
        if leaf(x, y) { GREEN } else { [0; 4] }.into()
    });
    let coverage = |texels: &[u8]| {
        texels.chunks(4).filter(|texel| texel[3] >= 128).count() as f32 / (texels.len() / 4) as f32
    };
    let full = coverage(image.data.as_ref().unwrap());
    assert!((full - 0.3).abs() < 0.03, "{full}");
    let chain = generate_mips(
        &image,
        &MipRecipe {
            alpha_cutoff: Some(0.5),
            ..MipRecipe::new(Format::Rgba8UnormSrgb)
        },
        None,
    )
    .unwrap();
    for level in chain.levels[..4].iter().chain(&chain.base) {
        assert!(
            (coverage(level) - full).abs() <= 0.03,
            "{} of {} texels",
            coverage(level),
            level.len() / 4
        );
        assert!(level.chunks(4).all(|texel| texel[..3] == GREEN[..3]));
    }
}

#[test]
fn any_two_bytes_average_in_linear_light_to_within_a_rounding() {
    let image = image_of(512, 512, Format::Rgba8UnormSrgb, |x, y| {
        grey([x / 2, y / 2][x as usize % 2] as u8).into()
    });
    let chain = generate_mips(&image, &MipRecipe::new(Format::Rgba8UnormSrgb), None).unwrap();
    for (index, got) in chain.levels[0].chunks(4).enumerate() {
        let mean = (decode(index as u8) + decode((index / 256) as u8)) / 2.0;
        let exact = Srgba::gamma_function_inverse(mean) * 255.0;
        assert!(
            (f32::from(got[0]) - exact).abs() < 0.65,
            "{index}: {} for {exact}",
            got[0]
        );
    }
}

#[test]
fn an_image_with_appended_mips_has_the_same_levels_and_draws_with_them() {
    let layer = |x, y| if y < 10 { checker(x, y) } else { RED }.into();
    let mut stack = image_of(12, 20, Format::Rgba8UnormSrgb, layer);
    stack.reinterpret_stacked_2d_as_array(2).unwrap();
    let recipe = MipRecipe::new(Format::Rgba8UnormSrgb);
    let mut wanted = generate_mips(&stack, &recipe, None).unwrap().levels;
    wanted.insert(0, stack.data.clone().unwrap());
    bevy_texel::append_mips(&mut stack, &recipe, None).unwrap();
    assert_eq!(
        (stack.texture_descriptor.mip_level_count, stack.data),
        (4, Some(wanted.concat()))
    );

    let mut image = image_of(256, 256, Format::Rgba8UnormSrgb, |x, y| {
        checker(x, y).into()
    });
    bevy_texel::append_mips(&mut image, &recipe, None).unwrap();
    image.data.as_mut().unwrap()[..256 * 256 * 4].fill(0);
    let mut stage = Stage::with_plugins(1, 1, default(), |_| {});
    stage.camera();
    let image = stage.add(image);
    stage.show(0, standard(&image));
    stage.shot().assert_all("from afar", 1, grey(188));
}
