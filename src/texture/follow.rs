//! Notices what has changed, and marks the images that it affects.

use bevy::{
    asset::{AssetLoadFailedEvent, RenderAssetUsages},
    prelude::*,
    render::renderer::RenderDevice,
};

use super::{
    TierTextures,
    facts::{Device, Facts},
    gpu::Order,
    presets::Presets,
    rules::{ActiveTextureRules, TextureRules},
    table::{Entry, Textures},
};
use crate::problems::{Owner, Problem, Problems, asset_name, path_text};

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
    let none = TextureRules::default();
    // While another file loads, or if it is broken, the rules before it stay.
    let Some(rules) = id.map_or(Some(&none), |id| assets.get(id)) else {
        return;
    };
    let outcome = textures.rules.replace(rules);
    let flaw = outcome.map(|images| textures.dirty.extend(images)).err();
    let problem =
        flaw.map(|flaw| Problem::error(asset_name(&server, id.unwrap_or_default()), flaw));
    problems.set(Owner::Setting("rules"), Vec::from_iter(problem));
}

pub(super) fn follow_images(
    mut events: MessageReader<AssetEvent<Image>>,
    mut failures: MessageReader<AssetLoadFailedEvent<Image>>,
    images: Res<Assets<Image>>,
    server: Res<AssetServer>,
    device: Option<Res<RenderDevice>>,
    presets: Res<Presets>,
    tier: Res<TierTextures>,
    mut textures: ResMut<Textures>,
    mut problems: ResMut<Problems>,
) {
    let textures = &mut *textures;
    textures.builder.begin_frame();
    if let Some(device) = device.filter(Res::is_changed) {
        // A new device starts empty, so everything is built and sent again.
        textures.device = Some(Device::of(&device));
        for (id, entry) in &mut textures.entries {
            entry.renew();
            entry.layout = default();
            textures.dirty.insert(*id);
        }
    }
    if tier.is_changed() {
        let used = textures
            .entries
            .iter()
            .filter(|(_, entry)| !entry.uses.is_empty());
        textures.dirty.extend(used.map(|(id, _)| *id));
    }
    for preset in &presets.changed {
        let readers = textures.preset_readers.get(preset);
        textures.dirty.extend(readers.into_iter().flatten());
    }
    for failure in failures
        .read()
        .filter(|failure| server.is_managed(failure.id))
    {
        textures.touch(failure.id).load_error = Some(failure.error.to_string());
        textures.learn_path(failure.id, &server);
    }
    for event in events.read() {
        match *event {
            AssetEvent::Unused { id } => {
                textures.forget(id);
                problems.clear(Owner::Asset(id.untyped()));
            }
            AssetEvent::Added { id } | AssetEvent::Modified { id } => {
                if let Some(image) = images.get(id).filter(|_| textures.source(id) == id) {
                    textures.image_changed(id, image);
                    textures.learn_path(id, &server);
                }
            }
            _ => {}
        }
    }
}

impl Entry {
    /// Notes that Bevy makes it a new texture, which nothing that was built before fits.
    fn renew(&mut self) {
        self.builds.all.clear();
        self.generation += 1;
        self.is_arriving = true;
    }
}

impl Textures {
    fn learn_path(&mut self, id: AssetId<Image>, server: &AssetServer) {
        if let Some(entry) = self
            .entries
            .get_mut(&id)
            .filter(|entry| entry.path.is_none())
            && let Some(path) = server.get_path(id)
        {
            self.rules
                .add_image(id, entry.path.insert(path_text(&path)));
        }
    }

    fn image_changed(&mut self, id: AssetId<Image>, image: &Image) {
        let entry = self.entries.entry(id).or_default();
        self.dirty.insert(id);
        let facts = Facts::of(image);
        let texels_left =
            image.data.is_none() && image.asset_usage == RenderAssetUsages::RENDER_WORLD;
        if let Some(before) = entry.facts.as_mut().filter(|before| before.reworkable)
            && texels_left
            && before.descriptors == facts.descriptors
        {
            // Bevy keeps the texture and its texels, and takes the sampler alone.
            entry.generation += u64::from(before.sampler != facts.sampler);
            before.sampler = facts.sampler;
            return;
        }
        match &entry.facts {
            Some(before) if facts.rewrites(before) => {
                entry.generation += u64::from(before.sampler != facts.sampler);
            }
            _ => entry.renew(),
        }
        // Several events in one frame are one change.
        if !entry.builds.has_changed_in(self.builder.frame) {
            entry.builds.outdate(self.builder.frame);
        }
        entry.facts = Some(facts);
        entry.survey = None;
        entry.load_error = None;
    }

    fn forget(&mut self, id: AssetId<Image>) {
        if self.variants.contains_key(&id) {
            self.touch(id).variants.retain(|variant| *variant != id);
            self.variants.remove(&id);
        } else if let Some(entry) = self.entries.remove(&id) {
            self.set_presets_read(id, &entry.presets, &[]);
            if let Some(path) = entry.path {
                self.rules.remove_image(id, path);
            }
            self.loading.remove(&id);
            self.orders.push(Order::Forget(id));
        }
    }
}
