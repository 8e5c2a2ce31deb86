//! Which rules cover which images, kept so that an edit costs what it changes.

use std::collections::BTreeSet;

use bevy::{
    platform::collections::{HashMap, HashSet},
    prelude::*,
};

use super::rules::{Pattern, TextureRule, TextureRules};
use crate::problems::Flaw;

type PatternId = u64;

struct Indexed {
    pattern: Pattern,
    /// The indices of the rules that have it.
    rules: Vec<usize>,
    images: HashSet<AssetId<Image>>,
}

#[derive(Default)]
pub(super) struct RuleIndex {
    rules: Vec<TextureRule>,
    /// By a rule's `path`, as it is written.
    ids: HashMap<String, PatternId>,
    patterns: HashMap<PatternId, Indexed>,
    last_id: PatternId,
    /// Sorted, so that a new pattern looks only at the paths that start as it does. The image is
    /// always there; `None` is for the start of a range.
    paths: BTreeSet<(String, Option<AssetId<Image>>)>,
    matched: HashMap<AssetId<Image>, Vec<PatternId>>,
}

impl RuleIndex {
    /// The indices of the rules that cover an image, in file order.
    pub(super) fn covering(&self, image: AssetId<Image>) -> Vec<usize> {
        let patterns = self.matched.get(&image).into_iter().flatten();
        let rules = patterns.flat_map(|id| &self.patterns[id].rules);
        let mut rules: Vec<_> = rules.copied().collect();
        rules.sort_unstable();
        rules
    }

    pub(super) fn rule(&self, index: usize) -> &TextureRule {
        &self.rules[index]
    }

    pub(super) fn add_image(&mut self, image: AssetId<Image>, path: &str) {
        self.paths.insert((path.to_owned(), Some(image)));
        for (id, indexed) in &mut self.patterns {
            if indexed.pattern.covers(path) {
                indexed.images.insert(image);
                self.matched.entry(image).or_default().push(*id);
            }
        }
    }

    pub(super) fn remove_image(&mut self, image: AssetId<Image>, path: String) {
        self.paths.remove(&(path, Some(image)));
        for id in self.matched.remove(&image).into_iter().flatten() {
            if let Some(indexed) = self.patterns.get_mut(&id) {
                indexed.images.remove(&image);
            }
        }
    }

    /// Takes on other rules, and returns the images for which they may differ.
    pub(super) fn replace(&mut self, new: &TextureRules) -> Result<HashSet<AssetId<Image>>, Flaw> {
        new.check_count()?;
        let new = &new.rules;
        let same = |(a, b): &(&TextureRule, &TextureRule)| a == b;
        let start = self.rules.iter().zip(new).take_while(same).count();
        let (old_rest, new_rest) = (&self.rules[start..], &new[start..]);
        let from_the_end = old_rest.iter().rev().zip(new_rest.iter().rev());
        let kept = from_the_end.take_while(same).count();
        let (old_end, new_end) = (self.rules.len() - kept, new.len() - kept);

        // A refused pattern must leave the rules as they were.
        let mut added = HashMap::new();
        for (index, rule) in new.iter().enumerate().take(new_end).skip(start) {
            if !self.ids.contains_key(&rule.path) {
                added.insert(&rule.path, Pattern::new(index, rule)?);
            }
        }
        for (text, pattern) in added {
            self.add_pattern(text, pattern);
        }

        let mut edited = HashSet::new();
        for index in start..old_end.max(new_end) {
            let pair = [self.rules[..old_end].get(index), new[..new_end].get(index)];
            if pair[0] != pair[1] {
                edited.extend(pair.into_iter().flatten().map(|rule| self.ids[&rule.path]));
            }
        }
        let affected = edited.iter().flat_map(|id| &self.patterns[id].images);
        let affected = affected.copied().collect();
        self.rules
            .splice(start..old_end, new[start..new_end].iter().cloned());
        self.renumber();
        Ok(affected)
    }

    fn add_pattern(&mut self, text: &str, pattern: Pattern) {
        self.last_id += 1;
        let prefix = pattern.prefix();
        let images: HashSet<_> = (self.paths.range((prefix.to_owned(), None)..))
            .take_while(|(path, _)| path.starts_with(prefix))
            .filter(|(path, _)| pattern.covers(path))
            .filter_map(|(_, image)| *image)
            .collect();
        for image in &images {
            self.matched.entry(*image).or_default().push(self.last_id);
        }
        let indexed = Indexed {
            pattern,
            rules: Vec::new(),
            images,
        };
        self.ids.insert(text.to_owned(), self.last_id);
        self.patterns.insert(self.last_id, indexed);
    }

    /// Tells each pattern its rules, and forgets those that have none.
    fn renumber(&mut self) {
        for indexed in self.patterns.values_mut() {
            indexed.rules.clear();
        }
        for (index, rule) in self.rules.iter().enumerate() {
            if let Some(indexed) = self.patterns.get_mut(&self.ids[&rule.path]) {
                indexed.rules.push(index);
            }
        }
        let unused = self
            .patterns
            .extract_if(|_, indexed| indexed.rules.is_empty());
        let images: HashSet<_> = unused.flat_map(|(_, indexed)| indexed.images).collect();
        for image in images {
            if let Some(matched) = self.matched.get_mut(&image) {
                matched.retain(|id| self.patterns.contains_key(id));
            }
        }
        self.ids.retain(|_, id| self.patterns.contains_key(id));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sampler::SamplerPreset;

    fn image(number: usize) -> AssetId<Image> {
        bevy::asset::uuid::Uuid::from_u128(number as u128).into()
    }

    fn rule(path: impl Into<String>) -> TextureRule {
        TextureRule {
            path: path.into(),
            ..default()
        }
    }

    #[test]
    fn an_edit_reaches_the_images_of_its_own_rule_alone() {
        let mut index = RuleIndex::default();
        let rules = (0..400)
            .map(|folder| rule(format!("**/{folder}/**")))
            .collect();
        let mut rules = TextureRules { rules, ..default() };
        for number in 0..2000 {
            index.add_image(image(number), &format!("art/{}/{number}.png", number % 400));
        }
        assert_eq!(index.replace(&rules).unwrap().len(), 2000);
        let of_folder_7: HashSet<_> = (7..2000).step_by(400).map(image).collect();
        rules.rules[7].sampler = Some(SamplerPreset::NEAREST.into());
        assert_eq!(index.replace(&rules).unwrap(), of_folder_7);
        rules.rules.remove(7);
        assert_eq!(index.replace(&rules).unwrap(), of_folder_7);
        assert_eq!(index.last_id, 400, "no pattern was compiled again");
    }

    #[test]
    fn after_any_edits_it_agrees_with_matching_each_pattern() {
        let patterns = [
            "**",
            "a/**",
            "**/b/**",
            "a/*.png",
            "**/c.png",
            "a/c.png",
            "{a,b}/c.*",
            "a/[bc].png",
            "?/b/*",
            "m.glb",
            "m.glb#T0",
            "*.glb#T?",
            "a\\b\\**",
            " c.png ",
            "a/**/c.png",
        ];
        let paths = [
            "c.png",
            "a/c.png",
            "a/b/c.png",
            "b/c.jpg",
            "m.glb#T0",
            "m.glb#T1",
            "a",
        ];
        let covers = |rule: &TextureRule, path: &str| {
            let pattern = rule.path.trim().replace('\\', "/");
            let glob = globset::GlobBuilder::new(&pattern)
                .literal_separator(true)
                .build();
            let glob = glob.unwrap().compile_matcher();
            glob.is_match(path) || glob.is_match(path.split('#').next().unwrap())
        };
        let (mut index, mut rules) = (RuleIndex::default(), TextureRules::default());
        let mut random = fastrand::Rng::with_seed(6);
        for (number, path) in paths.iter().enumerate() {
            index.add_image(image(number), path);
        }
        for _ in 0..150 {
            let of_each = |rules: &TextureRules| {
                paths.map(|path| {
                    Vec::from_iter(
                        rules
                            .rules
                            .iter()
                            .filter(|rule| covers(rule, path))
                            .cloned(),
                    )
                })
            };
            let before = of_each(&rules);
            for _ in 0..random.usize(1..3) {
                let (at, new) = (
                    random.usize(..=rules.rules.len()),
                    rule(random.choice(patterns).unwrap()),
                );
                let end = rules.rules.len().min(at + random.usize(..3));
                rules.rules.splice(at..end, [new]);
            }
            let affected = index.replace(&rules).unwrap();
            let again = random.usize(..paths.len());
            index.remove_image(image(again), paths[again].into());
            index.add_image(image(again), paths[again]);
            for (number, (before, now)) in before.into_iter().zip(of_each(&rules)).enumerate() {
                let covering = index.covering(image(number));
                assert!(covering.iter().map(|at| index.rule(*at)).eq(&now));
                assert!(before == now || affected.contains(&image(number)));
            }
        }
    }
}
