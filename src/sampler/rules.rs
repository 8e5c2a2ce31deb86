//! [`TextureRules`]: presets and mip options by asset path.

use bevy::prelude::*;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::PresetRef;
use crate::{
    file::Format,
    mipmap::{AlphaUse, MipmapOptions, TextureRole},
    problems::Flaw,
};

const MAX_RULES: usize = 4096;
const MAX_PATTERN_LENGTH: usize = 512;
/// Bounds the matcher's size, which grows with wildcards and not with plain characters.
const MAX_WILDCARDS: usize = 32;

/// Settings for the images whose paths match a pattern.
#[derive(Clone, Debug, PartialEq, Reflect)]
#[reflect(Default)]
pub struct TextureRule {
    /// A glob over asset paths. `*` stops at `/`, `**` does not, and case counts. A pattern that
    /// matches `ship.glb` covers its embedded textures; `ship.glb#Texture0` picks one.
    pub path: String,
    /// The preset for these images.
    pub sampler: Option<PresetRef>,
    /// What the texels mean, whatever slot uses the image.
    pub role: Option<TextureRole>,
    /// What alpha means, whatever material uses the image.
    pub alpha: Option<AlphaUse>,
    /// How their mips are made.
    pub mipmaps: MipmapOptions,
}

impl Default for TextureRule {
    fn default() -> Self {
        Self {
            path: "**".into(),
            sampler: None,
            role: None,
            alpha: None,
            mipmaps: default(),
        }
    }
}

/// The asset of `*.textures.ron` files. It applies once it is in [`ActiveTextureRules`].
#[derive(Asset, Clone, Debug, Default, PartialEq, Reflect)]
#[reflect(Default)]
pub struct TextureRules {
    /// Every matching rule applies, and a later one wins where two name the same field.
    pub rules: Vec<TextureRule>,
}

impl Format for TextureRules {
    const EXTENSION: &'static str = "textures.ron";
    const EXTENDS: bool = false;

    fn check(&self) -> Result<(), Flaw> {
        Matcher::new(self).map(drop)
    }
}

/// The rules in force. Removing the resource restores every image.
#[derive(Resource, Clone, Debug, Reflect)]
#[reflect(Resource)]
pub struct ActiveTextureRules(pub Handle<TextureRules>);

/// The patterns of a [`TextureRules`], compiled.
#[derive(Default)]
pub(crate) struct Matcher(GlobSet);

impl Matcher {
    pub(crate) fn new(rules: &TextureRules) -> Result<Self, Flaw> {
        if rules.rules.len() > MAX_RULES {
            return Err(Flaw::new("rules", format!("takes at most {MAX_RULES}")));
        }
        let mut set = GlobSetBuilder::new();
        for (index, rule) in rules.rules.iter().enumerate() {
            let refuse = |reason: String| Flaw::new(format!("rules.{index}.path"), reason);
            let pattern = rule.path.trim().replace('\\', "/");
            if pattern.len() > MAX_PATTERN_LENGTH
                || pattern.matches(['*', '?', '[', '{']).count() > MAX_WILDCARDS
            {
                return Err(refuse(format!(
                    "is over the limit of {MAX_PATTERN_LENGTH} bytes or {MAX_WILDCARDS} wildcards"
                )));
            }
            let glob = GlobBuilder::new(&pattern)
                .literal_separator(true)
                .build()
                .map_err(|error| refuse(format!("is not a valid pattern: {}", error.kind())))?;
            set.add(glob);
        }
        let set = set.build().map_err(|error| {
            Flaw::new(
                "rules",
                format!("are too complex to match: {}", error.kind()),
            )
        })?;
        Ok(Self(set))
    }

    /// The rules that cover an image, in file order.
    pub(crate) fn matches(&self, path: &str) -> Vec<usize> {
        let mut rules = self.0.matches(path);
        if let Some((file, _label)) = path.split_once('#') {
            rules.extend(self.0.matches(file));
            rules.sort_unstable();
            rules.dedup();
        }
        rules
    }
}
