//! No tile of an atlas shows in another.

use bevy::{
    mesh::{Indices, PrimitiveTopology},
    render::render_resource::TextureFormat,
};
use bevy_texel::{MipRecipe, MipmapFilter, generate_mips};

use crate::{
    harness::*,
    surfaces::{lit, lit_stage},
};

/// Separate quads on the ground, out to the horizon, each of which shows `uvs`.
pub fn floor(uvs: Rect) -> Mesh {
    let corners = [Vec2::ZERO, Vec2::Y, Vec2::ONE, Vec2::X];
    let quads = (0..120 * 120).map(|n| Vec2::new((n % 120 - 60) as f32, (n / 120 - 118) as f32));
    let places: Vec<_> = quads
        .flat_map(|at| corners.map(|corner| (at + corner).extend(0.0).xzy()))
        .collect();
    let count = places.len() / 4;
    let indices =
        (0..count as u32).flat_map(|quad| [0, 1, 2, 0, 2, 3].map(|corner| 4 * quad + corner));
    let uvs = corners
        .map(|corner| uvs.min + uvs.size() * corner)
        .repeat(count);
    Mesh::new(PrimitiveTopology::TriangleList, default())
        .with_inserted_attribute(Mesh::ATTRIBUTE_NORMAL, vec![Vec3::Y; places.len()])
        .with_inserted_attribute(Mesh::ATTRIBUTE_POSITION, places)
        .with_inserted_attribute(Mesh::ATTRIBUTE_UV_1, uvs.clone())
        .with_inserted_attribute(Mesh::ATTRIBUTE_UV_0, uvs)
        .with_inserted_indices(Indices::U32(indices.collect()))
}

pub fn over_the_floor(stage: &mut Stage) -> Entity {
    let eye = Transform::from_xyz(0.3, 1.2, 1.0).looking_at(Vec3::new(1.0, 0.4, -3.0), Vec3::Y);
    stage.camera_at(eye, default())
}

/// A red atlas whose tile (1, 2) is green. Returns that tile's UVs.
fn red_atlas(stage: &mut Stage, size: UVec2, tile: UVec2, sampler: &str) -> (Handle<Image>, Rect) {
    let place = UVec2::new(1, 2);
    stage.png("atlas.png", size.x, size.y, |x, y| {
        if UVec2::new(x, y) / tile == place {
            GREEN
        } else {
            RED
        }
    });
    let rules = format!(
        "(rules: [(sampler: {sampler}, atlas: (tile: ({}, {})))])",
        tile.x, tile.y
    );
    let rules = stage.file("game.textures.ron", &rules);
    stage.insert_resource(ActiveTextureRules(rules));
    let [min, max] = [place, place + 1].map(|corner| (corner * tile).as_vec2() / size.as_vec2());
    (stage.load("atlas.png"), Rect { min, max })
}

#[track_caller]
pub fn assert_only_green(picture: &Picture, what: &str) {
    assert!(
        picture.unlike(BLACK).len() > picture.pixels.len() / 2,
        "{what}: no floor"
    );
    picture.assert_matches(what, 0, |x, y| Some([0, picture.at(x, y)[1], 0, 255]));
}

#[test]
fn a_floor_of_one_tile_shows_no_other_at_any_distance() {
    for (size, tile, sampler) in [
        ((256, 256), (64, 64), "\"trilinear\""),
        ((256, 256), (16, 16), "\"anisotropic\""),
        ((120, 72), (24, 24), "\"pixel_art\""),
        ((100, 150), (17, 33), "\"bicubic\""),
        (
            (80, 80),
            (20, 20),
            "(mag_filter: Nearest, mip_filter: Nearest, address: MirrorRepeat)",
        ),
        ((64, 64), (16, 16), "\"bilinear\""),
    ] {
        let mut stage = Stage::new(6, 4);
        let camera = over_the_floor(&mut stage);
        let (image, uvs) = red_atlas(&mut stage, size.into(), tile.into(), sampler);
        let material = stage.add(unlit(image));
        stage.mesh(floor(uvs), material.clone(), default());
        for (msaa, uv_set) in [(Msaa::Off, 0), (Msaa::Sample4, 0), (Msaa::Sample4, 1)] {
            stage.entity(camera).insert(msaa);
            stage.change(&material, |material| {
                material.diffuse_map.as_mut().unwrap().uv_set = uv_set
            });
            assert_only_green(
                &stage.shot(),
                &format!("{tile:?}, {sampler}, {msaa:?}, set {uv_set}"),
            );
        }
        stage.assert_no_problems();
    }
}

#[test]
fn standard_material_shows_none_in_the_distance() {
    for (size, tile) in [(256, 64), (120, 24)] {
        let mut stage = Stage::new(6, 4);
        over_the_floor(&mut stage);
        let (image, uvs) = red_atlas(
            &mut stage,
            UVec2::splat(size),
            UVec2::splat(tile),
            "\"anisotropic\"",
        );
        let material = stage.add(standard(&image));
        // Half a texel inside, as any atlas needs in plain Bevy.
        stage.mesh(floor(uvs.inflate(-0.51 / size as f32)), material, default());
        let picture = stage.shot();
        let reddish = picture.pixels.iter().filter(|pixel| pixel[0] > 0).count();
        assert!(
            reddish < picture.pixels.len() / 1000,
            "{reddish} with tiles of {tile}"
        );
    }
}

#[test]
fn within_its_tile_an_atlas_is_filtered_as_a_clamped_image_is() {
    let texel = |x: u32, y: u32| {
        [
            (x * 8) as u8,
            ((x / 3 + y / 2) % 2 * 255) as u8,
            (y * 8) as u8,
            255,
        ]
    };
    for (preset, tolerance) in [
        ("trilinear", 1.5),
        ("anisotropic", 7.0),
        ("bicubic", 1.5),
        ("pixel_art", 1.5),
    ] {
        let mut stage = Stage::new(6, 4);
        over_the_floor(&mut stage);
        stage.png("alone.png", 32, 32, texel);
        stage.png("atlas.png", 96, 64, |x, y| {
            if (x / 32, y / 32) == (1, 1) {
                texel(x - 32, y - 32)
            } else {
                RED
            }
        });
        let rules = format!(
            "(rules: [(sampler: (extends: \"{preset}\", address: ClampToEdge)), (path: \"atlas.png\", atlas: (tile: 32))])"
        );
        let rules = stage.file("game.textures.ron", &rules);
        stage.insert_resource(ActiveTextureRules(rules));
        let [alone, atlas] = [
            ("alone.png", Rect::new(0.0, 0.0, 1.0, 1.0)),
            ("atlas.png", Rect::new(1.0 / 3.0, 0.5, 2.0 / 3.0, 1.0)),
        ]
        .map(|(file, uvs)| {
            let material = unlit(stage.load::<Image>(file));
            let material = stage.add(material);
            let mesh = stage.mesh(floor(uvs), material, default());
            let picture = stage.shot();
            stage.entity(mesh).despawn();
            picture
        });
        let difference = atlas.mean_difference(&alone, &alone.unlike(BLACK));
        assert!(difference < tolerance, "{preset}: {difference}");
    }
}

#[test]
fn a_flat_tile_of_a_bump_map_has_no_ridge_at_its_edge() {
    let mut stage = lit_stage(1, 1);
    let (image, uvs) = red_atlas(
        &mut stage,
        UVec2::splat(64),
        UVec2::splat(16),
        "\"trilinear\"",
    );
    let uv = UvTransform {
        scale: uvs.size(),
        offset: uvs.min,
        ..default()
    };
    stage.show(
        0,
        BlinnPhongMaterial {
            bump_map: Some(image.into()),
            uv,
            ..matte()
        },
    );
    stage.shot().assert_all("flat", 1, lit(Vec3::Z));
}

#[test]
fn no_level_mixes_tiles_or_borrows_their_colour() {
    let mut random = fastrand::Rng::with_seed(20);
    for _ in 0..60 {
        let size = UVec2::new(random.u32(1..90), random.u32(1..90));
        let tile = UVec2::new(random.u32(1..40), random.u32(1..40));
        let color = |at: UVec2| [(at.x * 50) as u8, (at.y * 50) as u8, 9];
        let mut image = image_of(size.x, size.y, TextureFormat::Rgba8Unorm, |x, y| {
            let at = UVec2::new(x, y);
            // A tile's first texel is always solid, and has its colour.
            let is_solid = (at % tile).element_sum() % 5 < 2;
            if is_solid {
                [&color(at / tile)[..], &[255]].concat()
            } else {
                vec![0; 4]
            }
        });
        let recipe = MipRecipe {
            tile: Some(tile),
            filter: [MipmapFilter::Box, MipmapFilter::Box, MipmapFilter::Kaiser][random.usize(..3)],
            ..MipRecipe::new(TextureFormat::Rgba8Unorm)
        };
        for (level, texels) in (1..).zip(generate_mips(&mut image, &recipe, None).unwrap()) {
            let shrunk = (size >> level as u32).max(UVec2::ONE);
            for (index, texel) in (0..)
                .zip(texels.chunks(4))
                .filter(|(_, texel)| texel[3] > 8)
            {
                let centre =
                    (UVec2::new(index % shrunk.x, index / shrunk.x) * 2 + 1) * size / (shrunk * 2);
                let wanted = [&color(centre / tile)[..], &[255]].concat();
                assert_near(texel.try_into().unwrap(), wanted.try_into().unwrap(), 1);
            }
        }
    }
}

#[test]
fn a_tile_is_a_whole_number_of_texels() {
    let mut stage = Stage::new(1, 1);
    let _rules = [("a", "0"), ("b", "16.5")].map(|(name, tile)| {
        stage.file::<TextureRules>(
            &format!("{name}.textures.ron"),
            &format!("(rules: [(atlas: (tile: {tile}))])"),
        )
    });
    stage.until(|stage| stage.problems().len() == 2);
    stage.assert_problem("a.textures.ron:1:25: error: `tile` takes a number from 1 to 32768");
    stage.assert_problem("b.textures.ron:1:25: error: `tile` takes whole numbers");
}
