//! Recovers the texels of a KTX2 file with one or two bytes a texel.
//!
//! No GPU format holds those as sRGB, so by default Bevy's loader decodes them into 8 linear bits.
//! That bends normals and merges dark greys, and the `Image` does not say whether it happened.

use bevy::{
    asset::AssetPath,
    image::{CompressedImageFormats, ImageSampler, ImageType},
    prelude::*,
    render::render_resource::TextureFormat,
};

use crate::file::read::Source;

/// Whether Bevy's loader may have decoded this file.
pub(super) fn may_be_decoded(path: &str, format: TextureFormat) -> bool {
    matches!(format, TextureFormat::R8Unorm | TextureFormat::Rg8Unorm)
        && path.to_ascii_lowercase().ends_with(".ktx2")
}

/// Gives `image` the values that its file stores. What the game has painted since stays.
pub(super) async fn undo_decoding(
    image: &mut Image,
    server: &AssetServer,
    path: &AssetPath<'static>,
) {
    let Ok(file) = server.read(path, usize::MAX).await else {
        return;
    };
    let [stored, decoded] = [false, true].map(|is_srgb| {
        let (kind, formats) = (ImageType::Extension("ktx2"), CompressedImageFormats::NONE);
        Image::from_buffer(
            &file,
            kind,
            formats,
            is_srgb,
            ImageSampler::Default,
            default(),
        )
        .ok()
        .and_then(|image| image.data)
    });
    let (Some(stored), Some(decoded), Some(held)) = (stored, decoded, &mut image.data) else {
        return;
    };
    let shared_with = |other: &[u8]| held.iter().zip(other).filter(|(a, b)| a == b).count();
    if shared_with(&decoded) < shared_with(&stored) || held.len() != stored.len() {
        return;
    }
    for ((held, stored), decoded) in held.iter_mut().zip(stored).zip(decoded) {
        *held = match *held == decoded {
            true => stored,
            false => {
                (Srgba::gamma_function_inverse(f32::from(*held) / 255.0) * 255.0).round() as u8
            }
        };
    }
}
