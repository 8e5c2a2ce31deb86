//! Mip chains, beside `bevy_mod_mipmap_generator`.

use std::hint::black_box;

use bevy::{
    image::ToExtents,
    prelude::*,
    render::render_resource::{TextureDimension, TextureFormat},
    tasks::TaskPool,
};
use bevy_mod_mipmap_generator::generate_mips_texture;
use bevy_texel::{MipRecipe, TextureRole, generate_mips};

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
    for (case, side, recipe, target) in [
        ("256", 256, color, 5.0),
        ("1024", 1024, color, 5.0),
        ("alpha", 1024, color, 3.0),
        ("normals", 1024, normals, 3.0),
        ("odd", 1023, color, 3.0),
        // Last, since after it the allocator keeps freed memory, which the other side gains most from.
        ("4096", 4096, color, 5.0),
        ("1024_warm", 1024, color, 5.0),
    ] {
        if !bench.wants(&format!("mips/{case}")) {
            continue;
        }
        let image = picture(side, recipe.format, case == "alpha");
        for (threads, pool) in [("", Some(&pool)), ("/one_thread", None)] {
            let ours = || {
                let mut copy = image.clone();
                timed(|| drop(black_box(generate_mips(&mut copy, &recipe, pool).unwrap())))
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
