//! Which textures are made from an image, and how far each has come.
//!
//! A [`Build`] is one recipe for one image. It moves through these states:
//!
//! ```text
//!   Resting ──► Queued ──► (Fetching) ──► Running ──► Ready
//!      ▲           ▲                         └──────► Failed
//!      └───────────┴── new texels, from any state
//! ```
//!
//! Only a `Ready` build is ever shown; until then a slot shows the image's own texture. This file
//! decides which builds exist, and [`builder`](super::builder) moves them along.
//!
//! Level 0 of an image's own texture always holds the game's texels, and that texture is never
//! exchanged for another, since materials that we cannot see may have bound it. So a chain goes
//! [`Inside`](Home::Inside) it only if it was made with room for one.

use bevy::{prelude::*, tasks::Task};

use super::{builder::Texels, plan::Recipe};

/// The most textures that are made for one image, beside its own.
pub(super) const MOST_COPIES: usize = 6;
/// What the cutoffs of an image are rounded to when it has more than these.
const SHARED_CUTOFFS: [f32; 3] = [0.25, 0.5, 0.75];
/// Something that changes again within this many frames is not built until it has rested as long.
pub(super) const REST_FRAMES: u64 = 16;

pub(super) enum State {
    /// The texels or the cutoff keep changing, so a result would be out of date at once.
    Resting { until: u64 },
    /// It waits for its turn. An urgent one is built within the frame if it is small enough.
    Queued { is_urgent: bool },
    /// The texels have left the main world, and this entity reads them back from the GPU.
    Fetching(Entity),
    /// Dropping the task cancels it, so no late result can arrive.
    Running(Task<Result<Texels, String>>),
    /// The GPU has it, made from the current texels.
    Ready,
    /// It is not tried again until the texels change.
    Failed(String),
}

/// Where a build's levels are kept.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Home {
    /// Below level 0 of the image's own texture.
    Inside,
    /// In a texture of its own.
    Copy,
}

/// Unique among the builds of one image.
pub(super) type BuildId = u64;

/// What a build takes up on the GPU.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    pub levels: u32,
    pub bytes: u64,
}

pub(super) struct Build {
    pub id: BuildId,
    pub recipe: Recipe,
    pub home: Home,
    pub state: State,
    /// `None` until it is first built. A rebuild writes into the same texture.
    pub footprint: Option<Footprint>,
    /// It has been shown through the image's own handle, so a material that we cannot see may
    /// hold it. Such a build is never spare.
    pub is_exposed: bool,
    /// No use needs it now. It is kept for the next one, while it is current and there is room.
    is_spare: bool,
}

/// The builds of one image.
#[derive(Default)]
pub(super) struct Builds {
    pub all: Vec<Build>,
    /// Whether the image's own texture has room for a chain.
    pub has_room: bool,
    last_id: BuildId,
    /// The frame in which the texels last changed.
    changed_in: Option<u64>,
    /// No build starts before this frame.
    rests_until: u64,
    /// Whether the uses have too many cutoffs for each to get its own chain.
    shares_cutoffs: bool,
}

impl Builds {
    pub(super) fn has_changed_in(&self, frame: u64) -> bool {
        self.changed_in == Some(frame)
    }

    /// Notes new texels, which put every build out of date.
    pub(super) fn outdate(&mut self, frame: u64) {
        let before = self.changed_in.replace(frame);
        if before.is_some_and(|before| frame < before + REST_FRAMES) {
            self.rests_until = frame + REST_FRAMES;
        }
        self.all.retain(|build| !build.is_spare);
        for build in &mut self.all {
            // Slots that show it would otherwise have to change texture, and change back.
            let is_urgent = matches!(build.state, State::Ready);
            build.state = first_state(self.rests_until, frame, is_urgent);
        }
    }

    /// Makes the list fit the recipes that the image's uses want, each with whether it is urgent.
    pub(super) fn want(&mut self, wanted: &[(Recipe, bool)], keeps_spares: bool, frame: u64) {
        let mut cutoffs: Vec<_> = wanted
            .iter()
            .filter_map(|(recipe, _)| recipe.mips.alpha_cutoff)
            .collect();
        cutoffs.sort_by(f32::total_cmp);
        cutoffs.dedup();
        self.shares_cutoffs = cutoffs.len() > SHARED_CUTOFFS.len();
        let wanted: Vec<_> = wanted
            .iter()
            .map(|(recipe, is_urgent)| (self.shared(*recipe), *is_urgent))
            .collect();

        self.all.retain_mut(|build| {
            let is_wanted = wanted.iter().any(|(recipe, _)| *recipe == build.recipe);
            build.is_spare = !is_wanted && !build.is_exposed;
            let is_worth_keeping = !matches!(build.state, State::Resting { .. } | State::Failed(_));
            !build.is_spare || (keeps_spares && is_worth_keeping)
        });
        let earlier = self.all.len();
        for (recipe, is_urgent) in wanted {
            if self.all.iter().any(|build| build.recipe == recipe) {
                continue;
            }
            // A cutoff may be the first step of a fade, and a near chain serves until that is clear.
            let is_near = |build: &Build| build.recipe.is_but_for_cutoff(&recipe);
            let until = match self.all[..earlier].iter().any(is_near) {
                true => frame + REST_FRAMES,
                false => self.rests_until,
            };
            self.add(recipe, first_state(until, frame, is_urgent));
        }
    }

    fn add(&mut self, recipe: Recipe, state: State) {
        let is_free = self.has_room && self.all.iter().all(|build| build.home == Home::Copy);
        let home = match is_free && recipe.keeps_level_0 {
            true => Home::Inside,
            false => Home::Copy,
        };
        let copies = self.all.iter().filter(|build| build.home == Home::Copy);
        if home == Home::Copy && copies.filter(|build| !build.is_spare).count() >= MOST_COPIES {
            return;
        }
        self.last_id += 1;
        self.all.push(Build {
            id: self.last_id,
            recipe,
            home,
            state,
            footprint: None,
            is_exposed: false,
            is_spare: false,
        });
    }

    /// Drops the oldest spare textures, as far as the bounds on their number need.
    pub(super) fn trim(&mut self) {
        let bounds: [(fn(&Build) -> bool, usize); 2] = [
            (
                |build| build.recipe.mips.alpha_cutoff.is_some(),
                SHARED_CUTOFFS.len(),
            ),
            (|build| build.home == Home::Copy, MOST_COPIES),
        ];
        for (is_bounded, most) in bounds {
            let counts = |build: &Build| is_bounded(build) && build.footprint.is_some();
            let count = self.all.iter().filter(|build| counts(build)).count();
            let mut excess = count.saturating_sub(most);
            self.all.retain(|build| {
                let goes = excess > 0 && build.is_spare && counts(build);
                excess -= usize::from(goes);
                !goes
            });
        }
    }

    fn shared(&self, mut recipe: Recipe) -> Recipe {
        if let Some(cutoff) = recipe.mips.alpha_cutoff.filter(|_| self.shares_cutoffs) {
            let distance = |shared: &f32| (shared - cutoff).abs();
            let nearest = SHARED_CUTOFFS
                .into_iter()
                .min_by(|a, b| distance(a).total_cmp(&distance(b)));
            recipe.mips.alpha_cutoff = nearest;
        }
        recipe
    }

    /// The build for a recipe; `None` if the image has too many for it to get one.
    pub(super) fn of(&self, recipe: Recipe) -> Option<&Build> {
        let recipe = self.shared(recipe);
        self.all.iter().find(|build| build.recipe == recipe)
    }

    /// The build to show for a recipe now: its own, or else the ready one with the nearest cutoff.
    pub(super) fn to_show(&self, recipe: Recipe) -> Option<&Build> {
        let cutoff = |recipe: Recipe| recipe.mips.alpha_cutoff.unwrap_or(-1.0);
        let wanted = cutoff(self.shared(recipe));
        let distance = |build: &Build| (cutoff(build.recipe) - wanted).abs();
        self.all
            .iter()
            .filter(|build| matches!(build.state, State::Ready))
            .filter(|build| build.recipe.is_but_for_cutoff(&recipe))
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// Whether any build has a step left to take.
    pub(super) fn are_under_way(&self) -> bool {
        let has_ended = |build: &Build| matches!(build.state, State::Ready | State::Failed(_));
        !self.all.iter().all(has_ended)
    }
}

fn first_state(rests_until: u64, frame: u64, is_urgent: bool) -> State {
    match frame < rests_until {
        true => State::Resting { until: rests_until },
        false => State::Queued { is_urgent },
    }
}
