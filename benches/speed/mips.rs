//! Mip chains, beside `fast_image_resize`. That is the engine of `bevy_mod_mipmap_generator`, which
//! has no release for this Bevy.

use bevy::{
    image::ToExtents,
    prelude::*,
    render::render_resource::{TextureDimension, TextureFormat},
    tasks::TaskPool,
};
use bevy_texel::{MipRecipe, TextureRole, append_mips};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer, images};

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

/// Gives an RGBA8 image a box-filtered chain, with no copy of any level. It averages bytes, not light.
pub fn append_resized(image: &mut Image, weighs_alpha: bool) {
    let half = |size: &UVec2| (size.max_element() > 1).then(|| (size / 2).max(UVec2::ONE));
    let sizes: Vec<_> = std::iter::successors(Some(image.size()), half).collect();
    let bytes = |size: &UVec2| 4 * size.element_product() as usize;
    image.texture_descriptor.mip_level_count = sizes.len() as u32;
    let data = image.data.as_mut().unwrap();
    data.reserve_exact(sizes[1..].iter().map(bytes).sum());
    data.resize(sizes.iter().map(bytes).sum(), 0);
    let options = ResizeOptions::new()
        .resize_alg(ResizeAlg::Convolution(FilterType::Box))
        .use_alpha(weighs_alpha);
    let (mut resizer, mut rest) = (Resizer::new(), &mut data[..]);
    for [from, to] in sizes.array_windows() {
        let level = rest.split_off_mut(..bytes(from)).unwrap();
        let level = images::ImageRef::new(from.x, from.y, level, PixelType::U8x4).unwrap();
        let mut next =
            images::Image::from_slice_u8(to.x, to.y, &mut rest[..bytes(to)], PixelType::U8x4)
                .unwrap();
        resizer.resize(&level, &mut next, &options).unwrap();
    }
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
                timed(|| append_resized(&mut copy, case == "alpha"))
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
