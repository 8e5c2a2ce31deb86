//! What a look at a normal map's texels tells.

use bevy::{prelude::*, render::render_resource::TextureFormat};

use super::{
    NormalPacking,
    codec::{self, Meaning},
};

/// How many texels the guess at a packing is made from.
const SAMPLES: usize = 61;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Survey {
    /// Whether alpha is known to hold nothing, so that smaller levels can use it.
    pub is_opaque: bool,
    /// How it seems to be packed.
    pub packing: NormalPacking,
}

impl Survey {
    pub(crate) fn of(data: &[u8], format: TextureFormat) -> Self {
        let rows = codec::rows(format, Meaning::Stored).ok();
        let is_opaque = rows.is_some_and(|rows| rows.is_opaque(data));
        let first_texel = |block: &[u8]| match format.remove_srgb_suffix() {
            TextureFormat::Bc1RgbaUnorm => Some(end_color(block)),
            TextureFormat::Bc3RgbaUnorm => Some(end_color(&block[8..])),
            TextureFormat::Bgra8Unorm => None,
            _ => rows.filter(|_| format.components() == 4).map(|rows| {
                let mut value = [Vec4::ZERO];
                rows.decode(block, &mut value);
                value[0].xyz()
            }),
        };
        let blocks = data.chunks_exact(format.block_copy_size(None).unwrap_or(1) as usize);
        let step = (blocks.len() / SAMPLES) | 1;
        let colors: Vec<_> = blocks.step_by(step).filter_map(first_texel).collect();
        let is_blank = |channel: usize| {
            let all = |test: fn(f32) -> bool| colors.iter().all(|color| test(color[channel]));
            !colors.is_empty() && (all(|value| value < 0.04) || all(|value| value > 0.96))
        };
        let has_alpha = format.remove_srgb_suffix() == TextureFormat::Bc3RgbaUnorm
            || rows.is_some() && !is_opaque;
        let packing = if has_alpha && is_blank(0) {
            NormalPacking::Dxt5nm
        } else if is_blank(2)
            && colors
                .iter()
                .all(|color| color.z < 0.5 && (color.xy() - 0.5).length() < 0.6)
        {
            NormalPacking::NoBlue
        } else {
            NormalPacking::Rgb
        };
        Self { is_opaque, packing }
    }
}

/// The first of the two colours that a compressed block blends between.
fn end_color(block: &[u8]) -> Vec3 {
    let word = u32::from(u16::from_le_bytes([block[0], block[1]]));
    UVec3::new(word >> 11, word >> 5 & 63, word & 31).as_vec3() / Vec3::new(31.0, 63.0, 31.0)
}
