//! [`TextureRules`]: presets and mip options by asset path.

use std::sync::OnceLock;

use bevy::prelude::*;
use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::{
    file::{
        Format,
        attributes::{FilePath, PathPattern},
        dependencies::asset_with_dependencies,
        formats::FileKind,
    },
    mipmap::{AlphaUse, MipmapOptions, TextureRole},
    problems::Flaw,
    sampler::PresetRef,
};

const MAX_RULES: usize = 4096;
const MAX_PATTERN_LENGTH: usize = 512;
/// Bounds the matcher's size, which grows with wildcards and not with plain characters.
const MAX_WILDCARDS: usize = 32;
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// Settings for the images whose paths match a pattern.
#[derive(Clone, Debug, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Default)]
#[serde(default, deny_unknown_fields)]
pub struct TextureRule {
    /// A glob over asset paths. `*` stops at `/`, `**` does not, and case counts. A pattern that
    /// matches `ship.glb` covers its embedded textures; `ship.glb#Texture0` picks one.
    #[reflect(@PathPattern)]
    pub path: String,
    /// The preset for these images.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampler: Option<PresetRef>,
    /// What the texels mean, whatever slot uses the image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<TextureRole>,
    /// What alpha means, whatever material uses the image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alpha: Option<AlphaUse>,
    /// How their mips are made.
    pub mipmaps: MipmapOptions,
    /// They are grids of tiles, which must not bleed into each other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub atlas: Option<Atlas>,
}

/// An image that is a grid of tiles, from its top left corner and without gaps.
#[derive(Clone, Copy, Debug, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Default)]
#[serde(default, deny_unknown_fields)]
pub struct Atlas {
    /// The width and the height of a tile, in texels.
    #[reflect(@1.0..=32768.0_f32)]
    #[serde(with = "as_pair")]
    pub tile: UVec2,
}

impl Default for Atlas {
    fn default() -> Self {
        Self {
            tile: UVec2::splat(16),
        }
    }
}

/// Bevy's vectors have serde's traits only with a feature that a game may leave off.
mod as_pair {
    use super::{Deserialize, Serialize, UVec2};

    pub fn serialize<S: serde::Serializer>(pair: &UVec2, to: S) -> Result<S::Ok, S::Error> {
        pair.to_array().serialize(to)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<UVec2, D::Error> {
        <[u32; 2]>::deserialize(from).map(UVec2::from)
    }
}

impl Default for TextureRule {
    fn default() -> Self {
        Self {
            path: "**".into(),
            sampler: None,
            role: None,
            alpha: None,
            mipmaps: default(),
            atlas: None,
        }
    }
}

/// Has one material of a glTF model drawn with a material file, whether or not it is converted.
#[derive(Clone, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Default)]
#[serde(default, deny_unknown_fields)]
pub struct MaterialRule {
    /// The model's file.
    #[reflect(@FilePath)]
    pub model: String,
    /// The material's name in the model.
    pub name: String,
    /// The material file to draw it with.
    #[reflect(@FilePath)]
    pub file: String,
}

/// The asset of `*.textures.ron` files. It applies once it is in [`ActiveTextureRules`].
#[derive(Clone, Debug, Default, PartialEq, Reflect, Serialize, Deserialize)]
#[reflect(Default)]
#[serde(default, deny_unknown_fields)]
// Saved scenes and `.meta` files name the type by this path.
#[type_path = "bevy_texel::sampler::rules"]
pub struct TextureRules {
    /// Every matching rule applies, and a later one wins where two name the same field.
    pub rules: Vec<TextureRule>,
    /// Files to draw models' materials with. A later entry wins.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub materials: Vec<MaterialRule>,
}

impl Format for TextureRules {
    const EXTENDS: bool = false;

    fn check(&self) -> Result<(), Flaw> {
        self.check_count()?;
        for (index, rule) in self.materials.iter().enumerate() {
            let fields = [
                ("model", &rule.model),
                ("name", &rule.name),
                ("file", &rule.file),
            ];
            if let Some((field, _)) = fields.iter().find(|field| field.1.is_empty()) {
                return Err(Flaw::new(format!("materials.{index}.{field}"), "is needed"));
            }
        }
        let mut together = GlobSetBuilder::new();
        for (index, rule) in self.rules.iter().enumerate() {
            together.add(Pattern::new(index, rule)?.glob);
        }
        together.build().map(drop).map_err(|error| {
            let reason = format!("are too complex to match: {}", error.kind());
            Flaw::new("rules", reason)
        })
    }
}

impl TextureRules {
    pub(crate) fn file_kind() -> FileKind {
        FileKind::new::<Self>("textures.ron")
    }

    pub(crate) fn check_count(&self) -> Result<(), Flaw> {
        match [
            ("rules", self.rules.len()),
            ("materials", self.materials.len()),
        ]
        .iter()
        .find(|list| list.1 > MAX_RULES)
        {
            Some((list, _)) => Err(Flaw::new(list, format!("takes at most {MAX_RULES}"))),
            None => Ok(()),
        }
    }
}

asset_with_dependencies!(TextureRules);

/// The rules in force. Removing the resource restores every image.
#[derive(Resource, Clone, Debug, Reflect)]
#[reflect(Resource)]
// Saved scenes and `.meta` files name the type by this path.
#[type_path = "bevy_texel::sampler::rules"]
pub struct ActiveTextureRules(pub Handle<TextureRules>);

/// A rule's `path`, ready to match.
pub(crate) struct Pattern {
    glob: Glob,
    /// Text that every matching path contains. Most paths are ruled out by it alone.
    literal: String,
    /// Compiled when a path first has that text.
    matcher: OnceLock<GlobSet>,
}

impl Pattern {
    pub(crate) fn new(index: usize, rule: &TextureRule) -> Result<Self, Flaw> {
        let refuse = |reason: String| Flaw::new(format!("rules.{index}.path"), reason);
        let pattern = rule.path.trim().replace('\\', "/");
        if pattern.len() > MAX_PATTERN_LENGTH || pattern.matches(WILDCARDS).count() > MAX_WILDCARDS
        {
            return Err(refuse(format!(
                "is over the limit of {MAX_PATTERN_LENGTH} bytes or {MAX_WILDCARDS} wildcards"
            )));
        }
        let glob = GlobBuilder::new(&pattern)
            .literal_separator(true)
            .build()
            .map_err(|error| refuse(format!("is not a valid pattern: {}", error.kind())))?;
        // What stands between brackets or braces is a choice, and `**` may swallow a slash.
        let ends = [
            pattern.split(['[', '{']).next(),
            pattern.rsplit([']', '}']).next(),
        ];
        let pieces = ends
            .into_iter()
            .flatten()
            .flat_map(|end| end.split(['*', '?']));
        let literal = pieces
            .map(|piece| piece.trim_matches('/'))
            .max_by_key(|piece| piece.len());
        Ok(Self {
            literal: literal.unwrap_or_default().to_owned(),
            glob,
            matcher: OnceLock::new(),
        })
    }

    /// What every matching path starts with.
    pub(crate) fn prefix(&self) -> &str {
        let plain = self.glob.glob().split(WILDCARDS).next();
        plain.unwrap_or_default().trim_end_matches('/')
    }

    /// Whether it matches an image's path, or that of the file that the image is embedded in.
    pub(crate) fn covers(&self, path: &str) -> bool {
        if !path.contains(&self.literal) {
            return false;
        }
        // The limits on a pattern keep it far below the size at which compiling fails.
        let compile = || GlobSetBuilder::new().add(self.glob.clone()).build();
        let matcher = self.matcher.get_or_init(|| compile().unwrap_or_default());
        let file = path.split_once('#').map(|(file, _label)| file);
        matcher.is_match(path) || file.is_some_and(|file| matcher.is_match(file))
    }
}
