//! Mip chains, beside `bevy_mod_mipmap_generator`.

use bevy::{
    image::ToExtents,
    prelude::*,
    render::render_resource::{TextureDimension, TextureFormat},
    tasks::TaskPool,
};
use bevy_mod_mipmap_generator::generate_mips_texture;
use bevy_texel::{MipRecipe, TextureRole, append_mips};

use crate::{Bench, timed};

/// Noise; with `alpha`, in round patches with soft edges and about half transparent.
pub fn picture(side: u32, format: TextureFormat, alpha: bool) -> Image {
    let mut random = fastrand::Rng::with_seed(1);
    let texels = (0..side * side).flat_map(|index| {
        let patches = ((index % side) as f32 * 0.07).sin() * ((index / side) as f32 * 0.05).sin();
        [
            random.u8(..),
            random.u8(..),
            random.u8(128..),
            if alpha { (patches * 2000.0) as u8 } else { 255 },
        ]
    });
    Image::new(
        UVec2::splat(side).to_extents(),
        TextureDimension::D2,
        texels.collect(),
        format,
        default(),
    )
}

pub fn run(bench: &mut Bench) {
    let pool = TaskPool::new();
    let color = MipRecipe::new(TextureFormat::Rgba8UnormSrgb);
    let normals = MipRecipe {
        role: TextureRole::Normal,
        ..MipRecipe::new(TextureFormat::Rgba8Unorm)
    };
    // Once it has freed a large block, the allocator keeps those of that size, as in a running game.
    drop(std::hint::black_box(vec![1_u8; 30 << 20]));
    for (case, side, recipe, target) in [
        ("256_warm", 256, color, 2.0),
        ("700_warm", 700, color, 2.0),
        ("1024_warm", 1024, color, 2.0),
        ("2048_warm", 2048, color, 2.0),
        ("alpha", 1024, color, 2.0),
        ("normals", 1024, normals, 2.0),
        ("odd", 1023, color, 2.0),
        // Too large for the allocator to keep.
        ("4096", 4096, color, 5.0),
    ] {
        if !bench.wants(&format!("mips/{case}")) {
            continue;
        }
        let image = picture(side, recipe.format, case == "alpha");
        for (threads, pool) in [("", Some(&pool)), ("/one_thread", None)] {
            let ours = || {
                let mut copy = image.clone();
                timed(|| append_mips(&mut copy, &recipe, pool).unwrap())
            };
            let baseline = || {
                let mut copy = image.clone();
                timed(|| generate_mips_texture(&mut copy, &default(), &mut 0).unwrap())
            };
            bench.compare(
                &format!("mips/{case}{threads}"),
                Some(target),
                ours,
                baseline,
            );
        }
    }
}
