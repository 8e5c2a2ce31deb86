//! The `materials` list of the rules in force.

use std::collections::BTreeSet;

use bevy::{asset::AssetPath, platform::collections::HashMap, prelude::*};

use crate::{
    file::{
        formats::Formats,
        schema::{same_name, spelled},
    },
    problems::{Flaw, Owner, Problem, Problems, asset_name, path_text},
    texture::{ActiveTextureRules, MaterialRule, TextureRules},
    warming::Readiness,
};

#[derive(Default)]
struct Model {
    /// Each entry's index, its name and its file.
    entries: Vec<(usize, String, UntypedHandle)>,
    /// The names of the materials that the model has been seen with.
    names: BTreeSet<String>,
}

#[derive(Resource, Default)]
pub(super) struct ModelFiles {
    rules: Vec<MaterialRule>,
    by_path: HashMap<String, Model>,
    /// Entries whose files are no materials.
    flaws: Vec<Flaw>,
    /// Whether every mesh must be looked at again.
    pub is_new: bool,
    needs_report: bool,
}

impl ModelFiles {
    pub(super) fn is_empty(&self) -> bool {
        self.by_path.is_empty()
    }

    /// The file for the material of this name in the model that `material` is part of.
    pub(super) fn find(&mut self, material: &AssetPath, name: &str) -> Option<UntypedHandle> {
        let model = self
            .by_path
            .get_mut(&path_text(&material.without_label()))?;
        if !model.names.contains(name) {
            self.needs_report |= model.names.insert(name.into());
        }
        let mut entries = model.entries.iter();
        let exact = entries.clone().rfind(|entry| entry.1 == name);
        Some(
            exact
                .or_else(|| entries.rfind(|entry| same_name(&entry.1, name)))?
                .2
                .clone(),
        )
    }

    fn replace(&mut self, rules: &[MaterialRule], formats: &Formats, server: &AssetServer) {
        // The old handles live on meanwhile, so that a file that stays is not loaded again.
        let _before = std::mem::take(self);
        for (index, rule) in rules.iter().enumerate() {
            let file = AssetPath::try_parse(&rule.file)
                .unwrap_or_default()
                .into_owned();
            let Some(kind) = formats.of(file.path()).filter(|kind| kind.is_material) else {
                let reason = "must name a material's file, such as a `.blinn_phong.ron`";
                self.flaws
                    .push(Flaw::new(format!("materials.{index}.file"), reason));
                continue;
            };
            let model = self.by_path.entry(rule.model.clone()).or_default();
            model
                .entries
                .push((index, rule.name.clone(), (kind.load)(server, &file)));
        }
        (self.rules, self.is_new, self.needs_report) = (rules.into(), true, true);
    }

    fn unmatched(&self) -> impl Iterator<Item = Flaw> {
        let seen = self
            .by_path
            .iter()
            .filter(|(_, model)| !model.names.is_empty());
        seen.flat_map(|(path, model)| {
            let names: Vec<_> = model.names.iter().map(String::as_str).collect();
            model.entries.iter().filter_map(move |(index, name, _)| {
                let advice = spelled(name, "material", &names).err()?;
                Some(Flaw::new(
                    format!("materials.{index}.name"),
                    format!("matches nothing in {path}: {advice}"),
                ))
            })
        })
    }
}

pub(super) fn follow_rules(
    active: Option<Res<ActiveTextureRules>>,
    assets: Res<Assets<TextureRules>>,
    formats: Res<Formats>,
    server: Res<AssetServer>,
    mut files: ResMut<ModelFiles>,
    mut problems: ResMut<Problems>,
    mut readiness: ResMut<Readiness>,
) {
    let id = active.map(|active| active.0.id());
    // While another file loads, or if it is broken, the rules before it stay.
    let rules = id.map_or(Some(&[][..]), |id| Some(&assets.get(id)?.materials));
    if let Some(rules) = rules.filter(|rules| *rules != files.rules) {
        files.replace(rules, &formats, &server);
        for (.., file) in files.by_path.values().flat_map(|model| &model.entries) {
            readiness.wait_if_loading(file, &server);
        }
    } else if std::mem::take(&mut files.needs_report) {
        let file = asset_name(&server, id.unwrap_or_default());
        let errors = files.flaws.iter().map(|flaw| Problem::error(&file, flaw));
        let notices = files.unmatched().map(|flaw| Problem::notice(&file, flaw));
        problems.set(
            Owner::Setting("material rules"),
            errors.chain(notices).collect(),
        );
    }
}
