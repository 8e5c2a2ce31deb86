//! KTX2 files with one or two bytes a texel, which Bevy's loader decodes from sRGB by default.

use bevy::image::ImageLoaderSettings;

use crate::harness::*;

const R8_UNORM: u32 = 9;
const R8_SRGB: u32 = 15;
const RG8_UNORM: u32 = 16;

/// A 4×4 file of one texel, with this many levels.
fn ktx2(format: u32, levels: u32, texel: &[u8]) -> Vec<u8> {
    let descriptor_at = 80 + 24 * levels;
    let mut words = vec![format, 1, 4, 4, 0, 0, 1, levels, 0, descriptor_at, 4];
    words.extend([0; 6]);
    let mut data = Vec::new();
    for level in 0..levels {
        let bytes = texel.repeat(16 >> (2 * level));
        let (at, length) = (descriptor_at + 4 + data.len() as u32, bytes.len() as u32);
        words.extend([at, 0, length, 0, length, 0]);
        data.extend(bytes);
    }
    words.push(4);
    let header: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    [b"\xabKTX 20\xbb\r\n\x1a\n".as_slice(), &header, &data].concat()
}

/// The same texel with and without its own mips, each loaded as sRGB and as linear.
fn four_ways(stage: &Stage, format: u32, texel: &[u8]) -> [Handle<Image>; 4] {
    [(1, true), (3, true), (1, false), (3, false)].map(|(levels, is_srgb)| {
        let file = format!("{format}_{}_{levels}_{is_srgb}.ktx2", texel[0]);
        stage.write(&file, ktx2(format, levels, texel));
        let loader = stage.world().resource::<AssetServer>().load_builder();
        loader
            .with_settings(move |settings: &mut ImageLoaderSettings| settings.is_srgb = is_srgb)
            .load(file)
    })
}

#[test]
fn as_colour_they_are_the_grey_that_they_store() {
    let mut stage = Stage::new(4, 2);
    stage.camera();
    // Bevy's decoding takes everything below 13 to 0.
    for (format, texel) in [
        (R8_SRGB, &[128][..]),
        (R8_UNORM, &[9]),
        (RG8_UNORM, &[70, 255]),
    ] {
        let mut quads = Vec::new();
        for (cell, image) in (0..).zip(four_ways(&stage, format, texel)) {
            quads.push(stage.show(cell, unlit(image.clone())));
            quads.push(stage.show(cell + 4, standard(&image)));
        }
        stage.shot().assert_all("grey", 0, grey(texel[0]));
        quads
            .into_iter()
            .for_each(|quad| stage.entity(quad).despawn());
    }
    stage.assert_no_problems();
}

#[test]
fn as_normals_they_are_the_slope_that_they_store() {
    let mut stage = Stage::new(4, 1);
    stage.camera();
    let to_light = Vec3::new(-1.0, 0.0, 1.0).normalize();
    stage.sun(to_light, 1.0);
    for texel in [[191, 166], [40, 128]] {
        let mut quads = Vec::new();
        for (cell, image) in (0..).zip(four_ways(&stage, RG8_UNORM, &texel)) {
            let material = BlinnPhongMaterial {
                normal_map: Some(image.into()),
                ..matte()
            };
            quads.push(stage.show(cell, material));
        }
        let across = Vec2::from(texel.map(f32::from)) / 127.5 - 1.0;
        let normal = across.extend((1.0 - across.length_squared()).sqrt());
        stage
            .shot()
            .assert_all("lit", 1, pixel(Vec3::splat(normal.dot(to_light))));
        quads
            .into_iter()
            .for_each(|quad| stage.entity(quad).despawn());
    }
}
