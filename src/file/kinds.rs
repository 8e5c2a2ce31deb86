//! The formats, for tools that meet a file by its name.

use std::path::Path;

use super::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FileKind {
    Preset,
    Rules,
    BlinnPhong,
    Water,
    Quality,
}

/// Evaluates an expression with a name for the [`FileKind`]'s asset type.
macro_rules! with_format {
    ($kind:expr, $name:ident => $body:expr) => {
        match $kind {
            FileKind::Preset => {
                type $name = $crate::SamplerPreset;
                $body
            }
            FileKind::Rules => {
                type $name = $crate::TextureRules;
                $body
            }
            FileKind::BlinnPhong => {
                type $name = $crate::BlinnPhongMaterial;
                $body
            }
            FileKind::Water => {
                type $name = $crate::WaterMaterial;
                $body
            }
            FileKind::Quality => {
                type $name = $crate::QualityTiers;
                $body
            }
        }
    };
}
pub(crate) use with_format;

impl FileKind {
    pub(crate) const ALL: [Self; 5] = [
        Self::Preset,
        Self::Rules,
        Self::BlinnPhong,
        Self::Water,
        Self::Quality,
    ];

    pub(crate) fn extension(self) -> &'static str {
        with_format!(self, T => T::EXTENSION)
    }

    pub(crate) fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let ends = |kind: &Self| {
            name.strip_suffix(kind.extension())
                .is_some_and(|stem| stem.ends_with('.'))
        };
        Self::ALL.into_iter().find(ends)
    }
}

/// Whether a file's name is that of an image that this build can load.
pub(crate) fn is_image(path: &Path) -> bool {
    let extension = path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    bevy::image::ImageLoader::SUPPORTED_FILE_EXTENSIONS.contains(&extension.as_str())
}
