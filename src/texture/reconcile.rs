//! Notices what changed, and plans each affected image again.

use bevy::{
    asset::{AssetLoadFailedEvent, LoadState, RenderAssetUsages, UntypedAssetId},
    platform::collections::HashSet,
    prelude::*,
    render::renderer::RenderDevice,
};

use super::{
    facts::{Device, Facts},
    gpu::Order,
    plan::{Layers, Plan, Planner, Reader, Usage, View},
    presets::{Presets, Unusable},
    slots::{Bound, SlotState},
    table::{Entry, Textures},
};
use crate::{
    mipmap::AlphaUse,
    problems::{Owner, Problem, Problems, asset_name, path_text},
    sampler::{ActiveTextureRules, Matcher, PresetRef, SamplerPreset, TextureRules},
};

pub(super) fn follow_rules(
    active: Option<Res<ActiveTextureRules>>,
    assets: Res<Assets<TextureRules>>,
    mut events: MessageReader<AssetEvent<TextureRules>>,
    mut followed: Local<Option<AssetId<TextureRules>>>,
    server: Res<AssetServer>,
    mut textures: ResMut<Textures>,
    mut problems: ResMut<Problems>,
) {
    let id = active.map(|active| active.0.id());
    if events.read().count() == 0 && *followed == id {
        return;
    }
    *followed = id;
    let owner = Owner::Setting("rules");
    let none = TextureRules::default();
    // While another file loads, or if it is broken, the rules before it stay.
    let Some(rules) = id.map_or(Some(&none), |id| assets.get(id)) else {
        return;
    };
    let textures = &mut *textures;
    match Matcher::new(rules) {
        Ok(matcher) => textures.matcher = matcher,
        Err(flaw) => {
            let name = asset_name(&server, id.unwrap_or_default());
            return problems.set(owner, vec![Problem::error(name, flaw)]);
        }
    }
    problems.clear(owner);
    let before = std::mem::replace(&mut textures.rules, rules.clone());
    for (id, entry) in &mut textures.entries {
        let Some(path) = &entry.path else { continue };
        let matched = std::mem::replace(&mut entry.rules, textures.matcher.matches(path));
        let old = matched.iter().map(|index| &before.rules[*index]);
        if !old.eq(entry.rules.iter().map(|index| &rules.rules[*index])) {
            textures.dirty.insert(*id);
        }
    }
}

pub(super) fn follow_images(
    mut events: MessageReader<AssetEvent<Image>>,
    mut failures: MessageReader<AssetLoadFailedEvent<Image>>,
    images: Res<Assets<Image>>,
    server: Res<AssetServer>,
    device: Option<Res<RenderDevice>>,
    presets: Res<Presets>,
    mut textures: ResMut<Textures>,
    mut problems: ResMut<Problems>,
) {
    let textures = &mut *textures;
    if let Some(device) = device.filter(Res::is_changed) {
        // A new device starts empty, so everything is built and sent again.
        textures.device = Some(Device::of(&device));
        for entry in textures.entries.values_mut() {
            entry.builds.clear();
            entry.stamp += 1;
        }
        textures.touch_all();
    }
    if !presets.changed.is_empty() {
        let reads_changed =
            |entry: &Entry| entry.presets.iter().any(|p| presets.changed.contains(p));
        let affected = textures
            .entries
            .iter()
            .filter(|(_, entry)| reads_changed(entry));
        textures.dirty.extend(affected.map(|(id, _)| *id));
    }
    for failure in failures
        .read()
        .filter(|failure| server.is_managed(failure.id))
    {
        let entry = textures.touch(failure.id);
        entry.path = Some(path_text(&failure.path));
        entry.load_error = Some(failure.error.to_string());
    }
    for event in events.read() {
        match *event {
            AssetEvent::Unused { id } => {
                if textures.variants.contains_key(&id) {
                    textures.touch(id).variants.retain(|variant| *variant != id);
                    textures.variants.remove(&id);
                } else if textures.entries.remove(&id).is_some() {
                    textures.orders.push(Order::Forget(id));
                    problems.clear(Owner::Asset(id.untyped()));
                }
            }
            AssetEvent::Added { id } | AssetEvent::Modified { id } => {
                if let Some(image) = images.get(id).filter(|_| textures.source(id) == id) {
                    let path = server.get_path(id).map(|path| path_text(&path));
                    textures.image_changed(id, image, path);
                }
            }
            _ => {}
        }
    }
}

impl Textures {
    fn image_changed(&mut self, id: AssetId<Image>, image: &Image, path: Option<String>) {
        let rules = path.as_ref().map(|path| self.matcher.matches(path));
        let entry = self.entries.entry(id).or_default();
        let texels_left =
            image.data.is_none() && image.asset_usage == RenderAssetUsages::RENDER_WORLD;
        if texels_left && entry.facts.as_ref().is_some_and(|facts| facts.reworkable) {
            // Bevy keeps the old texture, as it has nothing to upload.
            return;
        }
        let facts = Facts::of(image);
        if entry.facts.as_ref() != Some(&facts) || !facts.rewritten_in_place {
            entry.stamp += 1;
        }
        entry.outdate_builds(
            entry.facts.as_ref().map(|f| (f.size, f.format)) != Some((facts.size, facts.format)),
        );
        entry.facts = Some(facts);
        entry.path = path;
        entry.rules = rules.unwrap_or_default();
        entry.load_error = None;
        self.dirty.insert(id);
    }
}

/// Merges presets for one image, and notes what it met on the way.
struct Merger<'a> {
    presets: &'a Presets,
    server: &'a AssetServer,
    read: Vec<AssetId<SamplerPreset>>,
    errors: Vec<String>,
    loading: bool,
}

impl Merger<'_> {
    fn add<'p>(
        &mut self,
        mut layers: Layers,
        presets: impl IntoIterator<Item = &'p PresetRef>,
    ) -> Layers {
        for preset in presets {
            if let PresetRef::Asset(handle) = preset {
                self.read.push(handle.id());
            }
            match self.presets.get(preset, self.server) {
                Ok(preset) => layers.preset = preset.over(layers.preset),
                Err(Unusable::Loading) => self.loading = true,
                Err(Unusable::Absent) => {}
                Err(Unusable::Invalid(flaw)) => {
                    self.errors
                        .push(format!("a preset made in code is ignored: {flaw}"));
                }
            }
        }
        layers
    }
}

/// Where a plan goes.
#[derive(Clone, Copy)]
enum Destination {
    Handle(AssetId<Image>),
    Slot(UntypedAssetId, usize),
}

pub(super) fn reconcile(
    mut textures: ResMut<Textures>,
    mut images: ResMut<Assets<Image>>,
    presets: Res<Presets>,
    server: Res<AssetServer>,
    mut problems: ResMut<Problems>,
) {
    let textures = &mut *textures;
    let mut changed = HashSet::new();
    let dirty = std::mem::take(&mut textures.dirty);
    let Some(device) = textures.device else {
        textures.orders.clear();
        textures.fresh.clear();
        return;
    };
    for id in dirty {
        let Some(mut entry) = textures.entries.remove(&id) else {
            continue;
        };
        let mut merger = Merger {
            presets: &presets,
            server: &server,
            read: Vec::new(),
            errors: Vec::new(),
            loading: false,
        };
        let (states, notices) = textures.reconcile_image(id, &mut entry, device, &mut merger);
        for (material, index, state) in states {
            let known = textures
                .users
                .get_mut(&material)
                .map(|user| &mut user.states[index]);
            if let Some(known) = known.filter(|known| **known != state) {
                *known = state;
                changed.insert(material);
            }
        }
        describe_variants(id, &entry, &mut images);

        let name = || {
            entry
                .path
                .clone()
                .unwrap_or_else(|| asset_name(&server, id))
        };
        let errors = merger
            .errors
            .into_iter()
            .map(|error| Problem::error(name(), error));
        let notices = notices
            .into_iter()
            .map(|notice| Problem::notice(name(), notice));
        let mut found: Vec<_> = errors.chain(notices).collect();
        found.sort();
        found.dedup();
        problems.set(Owner::Asset(id.untyped()), found);
        entry.presets = merger.read;
        textures.entries.insert(id, entry);
    }
    for material in changed {
        let states = textures.users[&material].states.clone();
        textures.orders.push(Order::Material(material, states));
        if !textures.fresh.contains(&material) {
            textures.stale.insert(material);
        }
    }
    textures.fresh.clear();
}

/// Keeps an `Image` without data behind each variant, since sprites and UI ask for its size.
fn describe_variants(id: AssetId<Image>, entry: &Entry, images: &mut ResMut<Assets<Image>>) {
    for variant in &entry.variants {
        let Some(source) = images.get(id) else { return };
        let descriptor = &source.texture_descriptor;
        if images
            .get(*variant)
            .is_none_or(|image| image.texture_descriptor != *descriptor)
        {
            let image = Image {
                data: None,
                texture_descriptor: descriptor.clone(),
                texture_view_descriptor: source.texture_view_descriptor.clone(),
                asset_usage: RenderAssetUsages::MAIN_WORLD,
                ..default()
            };
            images.insert(*variant, image).ok();
        }
    }
}

type States = Vec<(UntypedAssetId, usize, SlotState)>;

impl Textures {
    /// Every use of an image, with its layers and whether one of those is still loading.
    fn uses(
        &self,
        id: AssetId<Image>,
        entry: &Entry,
        merger: &mut Merger,
    ) -> Vec<(Destination, Usage, Layers, bool)> {
        let mut base = Layers::default();
        for rule in entry.rules.iter().map(|index| &self.rules.rules[*index]) {
            base = merger.add(base, &rule.sampler);
            base.role = rule.role.or(base.role);
            base.alpha = rule.alpha.or(base.alpha);
            base.mipmaps = rule.mipmaps.over(base.mipmaps);
        }
        base = merger.add(base, &entry.assigned);
        base.mipmaps = entry.mipmaps.over(base.mipmaps);
        let base_loading = merger.loading;
        let variant_presets = |handle| {
            self.variants
                .get(&handle)
                .into_iter()
                .flat_map(|v| &v.presets)
        };

        let mut uses = Vec::new();
        let mut non_filtering = false;
        for material in &entry.users {
            let slots = self.users[material].slots.iter().enumerate();
            for (index, slot) in slots.filter(|(_, slot)| self.source(slot.image) == id) {
                merger.loading = base_loading;
                let layers = merger.add(base, variant_presets(slot.image).chain(&slot.preset));
                non_filtering |= slot.usage.non_filtering;
                uses.push((
                    Destination::Slot(*material, index),
                    slot.usage,
                    layers,
                    merger.loading,
                ));
            }
        }
        // Sprites and UI blend by alpha; a 3D slot knows better, and the two then share a chain.
        let guide = uses.iter().map(|(_, usage, ..)| *usage);
        let guide = guide.min_by_key(|usage| {
            (
                usage.alpha == AlphaUse::Opacity,
                usage.cutoff.map(f32::to_bits),
            )
        });
        for handle in [id].into_iter().chain(entry.variants.iter().copied()) {
            let reader = if handle == id {
                Reader::Image
            } else {
                Reader::Variant
            };
            let usage = Usage {
                alpha: guide.map_or(AlphaUse::Opacity, |usage| usage.alpha),
                cutoff: guide.and_then(|usage| usage.cutoff),
                non_filtering,
                ..Usage::new(reader, None)
            };
            let layers = merger.add(base, variant_presets(handle));
            uses.push((Destination::Handle(handle), usage, layers, false));
        }
        uses
    }

    fn reconcile_image(
        &mut self,
        id: AssetId<Image>,
        entry: &mut Entry,
        device: Device,
        merger: &mut Merger,
    ) -> (States, Vec<String>) {
        let uses = self.uses(id, entry, merger);
        let ours = |usage: &Usage| matches!(usage.reader, Reader::Texel(_));
        if uses.iter().any(|(_, usage, ..)| ours(usage)) {
            merger.errors.extend(entry.load_error.clone());
        }
        let Some(facts) = entry.facts.clone() else {
            let loading = matches!(merger.server.load_state(id), LoadState::Loading);
            let states = uses.iter().filter_map(|(destination, usage, ..)| {
                let Destination::Slot(material, index) = *destination else {
                    return None;
                };
                let state = match (ours(usage), entry.load_error.is_some()) {
                    (true, true) => SlotState::Missing,
                    (true, false) if !loading => SlotState::Absent,
                    (_, false) if loading => SlotState::Waiting,
                    _ => SlotState::Unchanged,
                };
                Some((material, index, state))
            });
            return (states.collect(), Vec::new());
        };

        let planner = Planner {
            facts: &facts,
            from_file: entry.path.is_some(),
            device,
            default_sampler: self.default_sampler,
            tier: self.tier.as_ref(),
        };
        let plans: Vec<_> = uses
            .iter()
            .map(|(_, usage, layers, _)| planner.plan(*usage, layers))
            .collect();
        let sound: Vec<&Plan> = plans.iter().flatten().collect();
        self.builder.want(id, entry, &sound);

        let mut states = Vec::new();
        let mut handles = Vec::new();
        entry.samplings.clear();
        let mut notices = Vec::new();
        for ((destination, usage, layers, loading), plan) in uses.into_iter().zip(plans) {
            let plan = match (plan, destination) {
                (Ok(plan), _) => plan,
                (Err(why), Destination::Slot(material, index)) => {
                    let field = self.users[&material].slots[index].field;
                    merger.errors.push(format!("cannot be a `{field}`: {why}"));
                    states.push((material, index, SlotState::Missing));
                    continue;
                }
                (Err(_), _) => continue,
            };
            if layers.preset.compare.flatten().is_some() && plan.sampling.compare.is_none() {
                let why = "`compare` is refused: it is for depth textures bound for comparison";
                merger.errors.push(why.into());
            }
            let view = entry.available(plan.view);
            match destination {
                Destination::Handle(handle) => {
                    handles.push((handle, view.unwrap_or(View::UNCHANGED)));
                    entry.samplings.push((handle, plan.sampling));
                    // An image that materials use may well be in no sprite.
                    if entry.users.is_empty() {
                        notices.extend(plan.notices);
                    }
                }
                Destination::Slot(material, index) => {
                    let state = match view.filter(|_| !loading) {
                        Some(view) => SlotState::Bound(Bound {
                            source: id,
                            view,
                            stamp: entry.stamp,
                            sampling: plan.sampling,
                            emulation: plan.emulation,
                            format: plan.format,
                        }),
                        None => SlotState::Waiting,
                    };
                    let refused = !ours(&usage)
                        && plan.view.recipe.is_none()
                        && device.refusal(&facts).is_some();
                    states.push((
                        material,
                        index,
                        if refused { SlotState::Missing } else { state },
                    ));
                    notices.extend(plan.notices);
                }
            }
        }
        let rebuilt = entry.builds.iter().any(|build| build.wanted);
        if let Some(why) = device
            .refusal(&facts)
            .filter(|_| !rebuilt && facts.uploaded)
            && merger.errors.is_empty()
        {
            merger.errors.push(format!("cannot be used: {why}"));
        }

        let untouched = handles == [(id, View::UNCHANGED)] && entry.builds.is_empty();
        let changed = entry.sent != handles || entry.sent_stamp != entry.stamp;
        if changed && !(untouched && entry.sent.is_empty()) {
            self.orders.push(Order::Image {
                id,
                handles: handles.clone(),
                builds: entry.installed_builds(),
            });
            (entry.sent, entry.sent_stamp) = (handles, entry.stamp);
        }
        (states, notices)
    }
}
