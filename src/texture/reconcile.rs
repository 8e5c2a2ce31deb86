//! Plans each marked image again, and passes on the difference: to its builds, to the materials
//! that use it, and to the GPU.

use bevy::{asset::RenderAssetUsages, prelude::*};

use super::{
    TierTextures,
    builds::{MOST_COPIES, State},
    facts::{Device, Facts},
    gpu::{Layout, Order, View},
    layers::{Merged, Merger},
    plan::{Consumer, Plan, Planner, Usage},
    presets::Presets,
    slots::{Bound, SlotState},
    table::{Entry, Textures},
    uses::{UseId, stand_in},
};
use crate::{
    mipmap::{AlphaUse, NormalPacking, Survey, TextureRole, supports},
    problems::{Owner, Problem, Problems, asset_name},
    sampler::{Hardware, PresetRef},
};

pub(super) fn reconcile(
    mut textures: ResMut<Textures>,
    mut images: ResMut<Assets<Image>>,
    presets: Res<Presets>,
    tier: Res<TierTextures>,
    server: Res<AssetServer>,
    mut problems: ResMut<Problems>,
) {
    let textures = &mut *textures;
    textures.stale.clear();
    let rebinds = textures.to_rebind.drain(..);
    textures
        .stale
        .extend(rebinds.filter(|material| !textures.edited.contains(material)));
    let dirty = std::mem::take(&mut textures.dirty);
    let Some(device) = textures.device else {
        return textures.orders.clear();
    };
    let mut merger = Merger {
        presets: &presets,
        server: &server,
        by_rules: default(),
    };
    for id in dirty {
        let Some(mut entry) = textures.entries.remove(&id) else {
            continue;
        };
        let mut pass = Pass {
            textures,
            id,
            entry: &mut entry,
            device,
            errors: Vec::new(),
            notices: Vec::new(),
        };
        pass.run(images.get(id), &mut merger, &tier);
        let found = pass.problems(&server);
        problems.set(Owner::Asset(id.untyped()), found);
        describe_variants(id, &entry, &mut images);
        textures.entries.insert(id, entry);
    }
    let edited = std::mem::take(&mut textures.edited);
    for material in edited.into_iter().chain(textures.stale.clone()) {
        textures.note_arrivals(material);
    }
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

/// Who asks for a plan.
#[derive(Clone, Copy)]
enum Asker {
    /// The image's own handle, or a variant.
    Handle(AssetId<Image>),
    /// The slots of 3D materials.
    Slots(UseId),
}

struct Request {
    asker: Asker,
    usage: Usage,
    merged: Merged,
}

/// The work on one image.
struct Pass<'a> {
    textures: &'a mut Textures,
    id: AssetId<Image>,
    entry: &'a mut Entry,
    device: Device,
    errors: Vec<String>,
    notices: Vec<String>,
}

impl Pass<'_> {
    fn run(&mut self, image: Option<&Image>, merger: &mut Merger, tier: &TierTextures) {
        self.choose_guide();
        let requests = self.requests(merger);
        if requests.iter().any(|request| request.usage.is_ours()) {
            self.errors.extend(self.entry.load_error.clone());
        }
        let is_loading = match self.entry.facts.clone() {
            None => self.show_without_image(merger.server),
            Some(facts) => {
                self.survey(image, &requests);
                let path = self.entry.path.clone();
                let planner = Planner {
                    facts: &facts,
                    path: path.as_deref(),
                    survey: self.entry.survey.unwrap_or_default(),
                    model_mips: self.entry.strongest_model_mips(),
                    device: self.device,
                    default_sampler: self.textures.default_sampler,
                    tier: tier.0.as_ref(),
                };
                let plan = |request: &Request| planner.plan(request.usage, &request.merged.layers);
                let plans: Vec<_> = requests.iter().map(plan).collect();
                self.update_builds(image, &planner, &requests, &plans);
                self.show(&facts, &requests, plans);
                requests.iter().any(|request| request.merged.is_loading)
            }
        };
        match is_loading && !self.entry.uses.is_empty() {
            true => self.textures.loading.insert(self.id),
            false => self.textures.loading.remove(&self.id),
        };
    }

    /// Looks at the texels of a normal map, or of what may be one and is about to leave this world.
    fn survey(&mut self, image: Option<&Image>, requests: &[Request]) {
        let is_normals = |request: &Request| {
            request.merged.layers.options.role.or(request.usage.role) == Some(TextureRole::Normal)
        };
        if let Some((image, data)) = image.and_then(|image| Some((image, image.data.as_ref()?)))
            && self.entry.survey.is_none()
            && (requests.iter().any(is_normals)
                || (self.entry.is_arriving
                    && !image.texture_descriptor.format.is_srgb()
                    && !image.asset_usage.contains(RenderAssetUsages::MAIN_WORLD)))
        {
            self.entry.survey = Some(Survey::of(data, image.texture_descriptor.format));
        }
    }

    /// Sprites and UI blend by alpha; a 3D slot knows better, and the two then share a chain. Once
    /// that is exposed it must stay, so the choice stays too.
    fn choose_guide(&mut self) {
        if self.entry.builds.all.iter().all(|build| !build.is_exposed) {
            let usages = self
                .entry
                .uses
                .iter()
                .map(|id| self.textures.uses[id].slot.usage);
            self.entry.guide = usages.min_by_key(|usage| {
                let cutoff = usage.cutoff.map(f32::to_bits);
                (usage.alpha == AlphaUse::Opacity, cutoff)
            });
        }
    }

    /// Every way in which the image is read, its own handle first.
    fn requests(&mut self, merger: &mut Merger) -> Vec<Request> {
        let (textures, entry) = (&*self.textures, &*self.entry);
        let mut base = merger.rules_of(self.id, &textures.rules);
        merger.add_presets(&mut base, &entry.assigned);
        base.add_mipmaps(entry.mipmaps);
        let mut presets_read = std::mem::take(&mut base.presets_read);
        self.errors.append(&mut base.errors);
        let mut request = |asker, usage, handle, slot_preset: Option<&PresetRef>| {
            let variant = textures.variants.get(&handle);
            let presets = variant.into_iter().flat_map(|variant| &variant.presets);
            let mut merged = base.clone();
            merger.add_presets(&mut merged, presets.chain(slot_preset));
            presets_read.append(&mut merged.presets_read);
            self.errors.append(&mut merged.errors);
            Request {
                asker,
                usage,
                merged,
            }
        };

        let slots = || entry.uses.iter().map(|id| (*id, &textures.uses[id].slot));
        let guide = entry.guide;
        let of_handle = |reader| Usage {
            alpha: guide.map_or(AlphaUse::Opacity, |usage| usage.alpha),
            cutoff: guide.and_then(|usage| usage.cutoff),
            non_filtering: slots().any(|(_, slot)| slot.usage.non_filtering),
            ..Usage::new(reader, None)
        };
        let variants = entry.variants.iter().map(|id| (*id, Consumer::Variant));
        let handles = [(self.id, Consumer::Image)].into_iter().chain(variants);
        let mut requests: Vec<_> = handles
            .map(|(id, reader)| request(Asker::Handle(id), of_handle(reader), id, None))
            .collect();
        for (id, slot) in slots().filter(|(_, slot)| slot.usage.consumer != Consumer::Image) {
            let (image, preset) = (slot.image.id(), slot.preset.as_ref());
            requests.push(request(Asker::Slots(id), slot.usage, image, preset));
        }
        self.textures
            .set_presets_read(self.id, &self.entry.presets, &presets_read);
        self.entry.presets = presets_read;
        requests
    }

    /// Returns whether the image is on its way.
    fn show_without_image(&mut self, server: &AssetServer) -> bool {
        let has_failed = self.entry.load_error.is_some();
        let is_loading = !has_failed && server.load_state(self.id).is_loading();
        for id in &self.entry.uses {
            let state = match self.textures.uses[id].slot.usage.is_ours() {
                _ if is_loading => SlotState::Loading,
                true if has_failed => SlotState::Missing,
                true => SlotState::Absent,
                false => SlotState::Unchanged,
            };
            self.textures.set_state(*id, state);
        }
        is_loading
    }

    fn update_builds(
        &mut self,
        image: Option<&Image>,
        planner: &Planner,
        requests: &[Request],
        plans: &[Result<Plan, String>],
    ) {
        let Textures {
            builder, orders, ..
        } = self.textures;
        let (entry, layers) = (&mut *self.entry, &requests[0].merged.layers);
        if std::mem::take(&mut entry.is_arriving) {
            // Games often load their images long before they make the materials.
            let likely = || planner.plan(Usage::new(Consumer::Material, None), layers);
            entry.builds.has_room = plans.iter().flatten().any(Plan::can_go_inside)
                || (entry.uses.is_empty() && likely().is_ok_and(|plan| plan.can_go_inside()));
            entry.builds.has_room &= planner.facts.is_rewritable && planner.facts.uploaded;
        }
        // A preset that is still loading may well ask for another texture.
        let settled = requests.iter().zip(plans);
        let settled = settled.filter(|(request, _)| !request.merged.is_loading);
        let wanted: Vec<_> = settled
            .flat_map(|(_, plan)| plan)
            .filter_map(|plan| Some((plan.recipe?, !plan.own_texture_serves)))
            .collect();
        let keeps_spares = std::mem::replace(&mut entry.options, layers.options) == layers.options;
        entry.builds.want(&wanted, keeps_spares, builder.frame);
        if let Some(image) = image {
            builder.build_urgent(self.id, image, &mut entry.builds, orders);
        }
        entry.builds.trim();
        if entry.builds.are_under_way() {
            builder.busy.insert(self.id);
        }
    }

    /// Gives each handle and each use the best that there is now.
    fn show(&mut self, facts: &Facts, requests: &[Request], plans: Vec<Result<Plan, String>>) {
        let refusal = self.device.refusal(facts);
        let mut views = Vec::new();
        self.entry.samplings.clear();
        for (request, plan) in requests.iter().zip(plans) {
            let state = match (plan, request.asker) {
                (Ok(plan), _) => self.state_for(facts, request, plan),
                (Err(why), Asker::Slots(id)) => {
                    let field = self.textures.uses[&id].slot.field;
                    self.errors.push(format!("cannot be a `{field}`: {why}"));
                    SlotState::Missing
                }
                (Err(_), Asker::Handle(_)) => continue,
            };
            let view = match state {
                SlotState::Bound(bound) => bound.view,
                _ => View::OWN,
            };
            match request.asker {
                Asker::Slots(id) => {
                    views.extend((view != View::OWN).then_some((stand_in(id).into(), view)));
                    self.textures.set_state(id, state);
                    if let Some(used) = self.textures.uses.get_mut(&id) {
                        used.layers = request.merged.layers;
                    }
                }
                Asker::Handle(handle) => {
                    views.push((handle, view));
                    for build in &mut self.entry.builds.all {
                        build.is_exposed |= view.build == Some(build.id);
                    }
                    // 2D and UI materials bind the handle itself, so they follow it.
                    for id in &self.entry.uses {
                        let slot = &self.textures.uses[id].slot;
                        if (slot.usage.consumer, slot.image.id()) == (Consumer::Image, handle) {
                            self.textures.set_state(*id, state);
                        }
                    }
                }
            }
        }
        if let Some(why) = refusal.filter(|_| facts.uploaded && self.entry.builds.all.is_empty())
            && self.errors.is_empty()
        {
            self.errors.push(format!("cannot be used: {why}"));
        }

        let builds = &self.entry.builds;
        let made = builds.all.iter().filter(|build| build.footprint.is_some());
        let layout = Layout {
            room: builds.has_room.then(|| facts.full_levels(false)),
            builds: made.map(|build| build.id).collect(),
            views,
        };
        let is_untouched = |layout: &Layout| {
            let is_own = |view: &(AssetId<Image>, View)| *view == (self.id, View::OWN);
            layout.room.is_none() && layout.builds.is_empty() && layout.views.iter().all(is_own)
        };
        if layout != self.entry.layout
            && !(is_untouched(&layout) && is_untouched(&self.entry.layout))
        {
            self.entry.layout = layout.clone();
            self.textures.orders.push(Order::Layout(self.id, layout));
        }
    }

    /// What a plan comes to now: its build if that is ready, and else the image's own texture.
    fn state_for(&mut self, facts: &Facts, request: &Request, plan: Plan) -> SlotState {
        if request.merged.layers.preset.compare.flatten().is_some()
            && plan.sampling.compare.is_none()
        {
            let why = "`compare` is refused: it is for depth textures bound for comparison";
            self.errors.push(why.into());
        }
        if request.usage.has_nan_cutoff {
            self.errors
                .push("a material masks it at a cutoff of NaN".into());
        }
        if let Asker::Handle(handle) = request.asker {
            self.entry.samplings.push((handle, plan.sampling));
        }
        // An image that only 3D materials use may well be in no sprite.
        let is_2d = |id| self.textures.uses[id].slot.usage.consumer == Consumer::Image;
        let uses = &self.entry.uses;
        if matches!(request.asker, Asker::Slots(_)) || uses.is_empty() || uses.iter().any(is_2d) {
            self.notices.extend(plan.notices);
        }

        let builds = &self.entry.builds;
        let is_coming = match plan
            .recipe
            .map(|recipe| builds.of(recipe).map(|build| &build.state))
        {
            None => false,
            Some(Some(State::Failed(why))) => {
                self.errors
                    .push(format!("is shown without mips or repairs: {why}"));
                false
            }
            Some(None) if !request.merged.is_loading => {
                self.notices.push(format!(
                    "is read in more ways than its {MOST_COPIES} further textures allow, so some \
                     slots have no mips or repairs"
                ));
                false
            }
            Some(_) => true,
        };
        let build = plan.recipe.and_then(|recipe| builds.to_show(recipe));
        if build.is_none() && !plan.own_texture_serves {
            return match is_coming {
                true => SlotState::Absent,
                false => SlotState::Missing,
            };
        }
        let mips = plan.mips && build.is_some();
        let made = build.map(|build| build.recipe.mips);
        let mut size = UVec2::new(facts.size.width, facts.size.height);
        if request.usage.is_cut_into_squares() {
            size.y = size.x;
        }
        SlotState::Bound(Bound {
            view: View {
                build: build.map(|build| build.id),
                mips,
                // Without mips, anisotropy takes older lavapipe minutes for one frame.
                sampler: match plan.mips && !mips {
                    true => plan.sampler.map(Hardware::isotropic),
                    false => plan.sampler,
                },
            },
            generation: self.entry.generation,
            sampling: plan.sampling,
            is_cut_live: plan.is_cut_live,
            emulation: plan.emulation.with_texture(
                size,
                match build.and_then(|build| build.footprint) {
                    Some(footprint) if mips => footprint.levels,
                    _ => facts.levels,
                },
            ),
            format: made.map_or(facts.view_format, |made| made.format),
            is_packed: plan.packing != NormalPacking::Rgb,
            packing: match made {
                Some(made) if made.format.components() == 4 && supports(made.format) => {
                    NormalPacking::Rgb
                }
                _ => plan.packing,
            },
            has_moved_channel: made
                .is_some_and(|made| made.records_spread && made.role == TextureRole::Data),
            has_spread: mips && made.is_some_and(|made| made.records_spread),
        })
    }

    fn problems(self, server: &AssetServer) -> Vec<Problem> {
        let name = || (self.entry.path.clone()).unwrap_or_else(|| asset_name(server, self.id));
        let errors = self
            .errors
            .iter()
            .map(|error| Problem::error(name(), error));
        let notices = self
            .notices
            .iter()
            .map(|notice| Problem::notice(name(), notice));
        let mut found: Vec<_> = errors.chain(notices).collect();
        found.sort();
        found.dedup();
        found
    }
}
