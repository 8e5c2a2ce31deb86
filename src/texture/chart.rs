//! A picture that shows what a sampler does.

use bevy::{
    image::ToExtents,
    prelude::*,
    render::render_resource::{TextureDimension, TextureFormat},
};

/// A checked square with four coloured quarters and a letter F, so that every flip shows.
pub(crate) fn chart_image() -> Image {
    const SIDE: u32 = 32;
    const QUARTERS: [[u8; 3]; 4] = [[214, 72, 64], [86, 176, 80], [64, 112, 214], [230, 190, 60]];
    let letter = [
        URect::new(10, 6, 12, 25),
        URect::new(10, 6, 22, 8),
        URect::new(10, 14, 19, 16),
    ];
    let texels = (0..SIDE * SIDE).flat_map(|index| {
        let at = UVec2::new(index % SIDE, index / SIDE);
        let quarter = QUARTERS[(at.x * 2 / SIDE + at.y * 2 / SIDE * 2) as usize];
        let [r, g, b] = match (at.x / 2 + at.y / 2) % 2 {
            _ if letter.iter().any(|stroke| stroke.contains(at)) => [255; 3],
            0 => quarter,
            _ => quarter.map(|channel| channel / 2),
        };
        [r, g, b, 255]
    });
    Image::new(
        UVec2::splat(SIDE).to_extents(),
        TextureDimension::D2,
        texels.collect(),
        TextureFormat::Rgba8UnormSrgb,
        default(),
    )
}
