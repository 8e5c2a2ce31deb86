//! Paints every texture in `assets/textures`: `cargo run --example make_textures`.

#[path = "../river/course.rs"]
mod course;
mod noise;
mod sky;

use std::{f32::consts::PI, path::PathBuf};

use bevy::math::{IVec2, Vec2, Vec3, Vec4, Vec4Swizzles};
use image::{DynamicImage, ImageBuffer, Luma, Rgba32FImage};
use noise::{cracks, hash, layered, ramp, smooth};

fn main() {
    save("grass", grass());
    save("rock", paint(256, 256, |at| rock_color(at).extend(1.0)));
    save("rock_normal", normals(256, 0.035, rock_height));
    let heights = ImageBuffer::from_fn(256, 256, |x, y| {
        Luma([(rock_height(centre(x, y, 256, 256)) * 65535.0) as u16])
    });
    DynamicImage::ImageLuma16(heights)
        .save(path("rock_height"))
        .expect("the folder is writable");
    save("water", paint(256, 256, water));
    save(
        "ripples",
        normals(256, 0.014, |at| {
            layered(at, 5, 3, 40) + 0.5 * smooth(at, IVec2::new(4, 11), 44)
        }),
    );
    save("river_flow", paint(128, 128, river_flow));
    save("bark", paint(64, 128, bark));
    save("leaves", leaves());
    save("reeds", reeds());
    save("crate", paint(128, 128, wooden_crate));
    save("sign", sign());
    save("sky", paint(1024, 256, sky::panorama));
    save("sky_cube", paint(96, 576, sky::cube));
}

fn path(name: &str) -> PathBuf {
    [
        env!("CARGO_MANIFEST_DIR"),
        "assets/textures",
        &format!("{name}.png"),
    ]
    .iter()
    .collect()
}

fn save(name: &str, picture: Rgba32FImage) {
    let opaque = picture.pixels().all(|texel| texel[3] >= 1.0);
    let picture = DynamicImage::from(picture);
    let saved = if opaque {
        picture.to_rgb8().save(path(name))
    } else {
        picture.to_rgba8().save(path(name))
    };
    saved.expect("the folder is writable");
}

fn centre(x: u32, y: u32, width: u32, height: u32) -> Vec2 {
    Vec2::new(
        (x as f32 + 0.5) / width as f32,
        (y as f32 + 0.5) / height as f32,
    )
}

fn paint(width: u32, height: u32, color: impl Fn(Vec2) -> Vec4) -> Rgba32FImage {
    ImageBuffer::from_fn(width, height, |x, y| {
        color(centre(x, y, width, height)).to_array().into()
    })
}

fn hex(color: u32) -> Vec3 {
    let [_, r, g, b] = color.to_be_bytes();
    Vec3::new(r.into(), g.into(), b.into()) / 255.0
}

/// A green-up normal map of `height`, which is `depth` tiles from 0 to 1.
fn normals(side: u32, depth: f32, height: impl Fn(Vec2) -> f32) -> Rgba32FImage {
    let step = 1.0 / side as f32;
    paint(side, side, |at| {
        let slope =
            |way: Vec2| (height(at + way * step) - height(at - way * step)) * depth / (2.0 * step);
        (Vec3::new(-slope(Vec2::X), slope(Vec2::Y), 1.0).normalize() * 0.5 + 0.5).extend(1.0)
    })
}

/// Paints a pointed leaf from `root` to `tip`, in texels. It wraps round the edges.
fn stroke(picture: &mut Rgba32FImage, root: Vec2, tip: Vec2, width: f32, color: Vec3) {
    let size = IVec2::new(picture.width() as i32, picture.height() as i32);
    let (low, high) = (
        (root.min(tip) - width - 1.0).as_ivec2(),
        (root.max(tip) + width + 1.0).as_ivec2(),
    );
    let axis = tip - root;
    for at in (low.y..=high.y).flat_map(|y| (low.x..=high.x).map(move |x| IVec2::new(x, y))) {
        let offset = at.as_vec2() + 0.5 - root;
        let along = offset.dot(axis) / axis.length_squared();
        let half_width = width * (along.clamp(0.0, 1.0).powf(0.7) * PI).sin();
        let cover =
            (half_width - offset.perp_dot(axis).abs() / axis.length() + 0.5).clamp(0.0, 1.0);
        if (0.0..1.0).contains(&along) && cover > 0.0 {
            let at = at.rem_euclid(size).as_uvec2();
            let texel = picture.get_pixel_mut(at.x, at.y);
            let under = Vec4::from(texel.0);
            let alpha = cover + under.w * (1.0 - cover);
            let mixed = under
                .xyz()
                .lerp(color * (0.85 + 0.2 * along), cover / alpha);
            *texel = mixed.extend(alpha).to_array().into();
        }
    }
}

/// The `n`th random number of one thing among many.
fn random(thing: i32, seed: u32) -> impl Fn(i32) -> f32 {
    move |n| hash(IVec2::new(thing, n), seed)
}

/// Fastest in the middle of the river, and slow at its banks.
fn river_flow(at: Vec2) -> Vec4 {
    let (downstream, from_middle) = course::course(at);
    let current = downstream * (1.0 - 0.8 * from_middle.min(1.0).powi(2));
    ((current * 127.0 + 128.0) / 255.0).extend(0.0).extend(1.0)
}

fn grass() -> Rgba32FImage {
    // Fine detail alone: anything larger would show the tiling.
    let ground = |at| hex(0x5f8f38).lerp(hex(0x7fa845), 0.5 + 0.55 * layered(at, 12, 3, 1));
    let mut picture = paint(512, 512, |at| ground(at).extend(1.0));
    for blade in 0..16_000 {
        let random = random(blade, 2);
        let root = Vec2::new(random(0), random(1));
        let way = Vec2::from_angle(smooth(root, IVec2::splat(16), 3) * 3.0 + random(2) * 1.6);
        let color = ground(root) * (0.88 + 0.34 * random(3));
        stroke(
            &mut picture,
            root * 512.0,
            root * 512.0 + way * (5.0 + 6.0 * random(4)),
            1.0,
            color,
        );
    }
    for flower in 0..70 {
        let random = random(flower, 4);
        let at = Vec2::new(random(0), random(1)) * 512.0;
        stroke(
            &mut picture,
            at,
            at + Vec2::X * 3.0,
            1.2,
            hex(if flower % 3 == 0 { 0xf2d860 } else { 0xeef0d8 }),
        );
    }
    picture
}

fn rock_cells(at: Vec2) -> (f32, f32) {
    cracks(
        at + Vec2::new(layered(at, 4, 3, 10), layered(at, 4, 3, 14)) * 0.05,
        4,
        18,
    )
}

fn rock_height(at: Vec2) -> f32 {
    let (border, cell) = rock_cells(at);
    (0.15 + ramp(0.0, 0.16, border) * (0.3 + 0.2 * cell) + 0.28 * (0.6 + layered(at, 6, 5, 22)))
        .clamp(0.0, 1.0)
}

fn rock_color(at: Vec2) -> Vec3 {
    let (border, cell) = rock_cells(at);
    let stone = hex(0x8f8c88).lerp(hex(0xb0a696), cell) * (1.0 + 0.16 * layered(at, 8, 4, 30));
    let stone = stone.lerp(hex(0x8a9460), 0.6 * ramp(0.15, 0.45, layered(at, 3, 4, 35)));
    stone * (0.68 + 0.32 * ramp(0.0, 0.07, border))
}

fn water(at: Vec2) -> Vec4 {
    let bent = at + Vec2::new(layered(at, 8, 2, 50), layered(at, 8, 2, 53)) * 0.03;
    let lines = 1.0 - ramp(0.0, 0.22, cracks(bent, 14, 56).0);
    Vec3::splat(0.84 + 0.06 * layered(at, 6, 2, 59) + 0.1 * lines).extend(1.0)
}

fn bark(at: Vec2) -> Vec4 {
    let furrows = smooth(at, IVec2::new(9, 3), 60) + 0.5 * smooth(at, IVec2::new(19, 8), 61);
    hex(0x55402e)
        .lerp(hex(0x85694b), ramp(-0.7, 0.7, furrows))
        .extend(1.0)
}

fn leaves() -> Rgba32FImage {
    let mut picture = Rgba32FImage::new(256, 256);
    for leaf in 0..150 {
        let random = random(leaf, 70);
        let angle = random(0) * 2.0 * PI;
        let root = 128.0 + Vec2::from_angle(angle) * 88.0 * (1.0 - leaf as f32 / 150.0).sqrt();
        let tip =
            root + Vec2::from_angle(angle + random(1) * 1.8 - 0.9) * (26.0 + 10.0 * random(2));
        stroke(
            &mut picture,
            root,
            tip,
            8.5,
            hex(0x568c34).lerp(hex(0xa2c653), random(3)),
        );
    }
    picture
}

fn reeds() -> Rgba32FImage {
    let mut picture = Rgba32FImage::new(128, 128);
    for blade in 0..34 {
        let random = random(blade, 80);
        let lean = random(0) * 2.0 - 1.0;
        let root = Vec2::new(64.0 + lean * 24.0, 126.0);
        let tip = Vec2::new(
            root.x + lean * 22.0 + (random(1) - 0.5) * 24.0,
            4.0 + 66.0 * random(2),
        );
        stroke(
            &mut picture,
            root,
            tip,
            2.4,
            hex(0x6c9c3c).lerp(hex(0xc0cc68), random(3)),
        );
    }
    picture
}

fn wooden_crate(at: Vec2) -> Vec4 {
    let from_edge = at.min(1.0 - at);
    let off_brace = (at.x - at.y).abs();
    // Each board's direction along the grain, the distance to its edge, and its shade.
    let (grain, seam, shade) = if from_edge.y < 0.14 {
        (at, 0.14 - from_edge.y, 1.0)
    } else if from_edge.x < 0.14 {
        (Vec2::new(at.y, at.x), 0.14 - from_edge.x, 0.96)
    } else if off_brace < 0.1 {
        (Vec2::new(at.x + at.y, at.x - at.y), 0.1 - off_brace, 0.93)
    } else {
        let plank = (at.y - 0.14) / 0.18;
        let seam = plank.fract().min(1.0 - plank.fract()) * 0.18;
        (at + plank.floor() * 0.37, seam.min(off_brace - 0.1), 0.76)
    };
    let wood = hex(0xb5844c).lerp(
        hex(0xd8ac6c),
        0.5 + 0.5 * smooth(grain, IVec2::new(3, 40), 90),
    );
    let nail = ramp(0.014, 0.024, from_edge.distance(Vec2::splat(0.07)));
    hex(0x403830)
        .lerp(wood * shade * (0.5 + 0.5 * ramp(0.0, 0.014, seam)), nail)
        .extend(1.0)
}

fn sign() -> Rgba32FImage {
    const LETTERING: [&str; 12] = [
        "###.###.#.#.###.#..",
        ".#..#...#.#.#...#..",
        ".#..##...#..##..#..",
        ".#..#...#.#.#...#..",
        ".#..###.#.#.###.###",
        "...................",
        "...................",
        "..#....#..#.#.###..",
        "..#...#.#.#.#.#....",
        "..#...###.##..##...",
        "..#...#.#.#.#.#....",
        "..###.#.#.#.#.###..",
    ];
    ImageBuffer::from_fn(27, 20, |x, y| {
        let row = LETTERING.get((y as usize).wrapping_sub(3));
        let letter =
            row.and_then(|row| row.as_bytes().get((x as usize).wrapping_sub(4))) == Some(&b'#');
        let color = match (x, y) {
            _ if letter => hex(0xfff2cc),
            (0 | 26, _) | (_, 0 | 19) => hex(0x54361f),
            (3..=23, 16..=17) if (x / 2 + y) % 2 == 0 => hex(0x5cc0d8),
            _ => hex(0x8c5c34) * (0.9 + 0.16 * hash(IVec2::new(x as i32 / 5, y as i32), 95)),
        };
        color.extend(1.0).to_array().into()
    })
}
