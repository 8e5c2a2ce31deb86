//! Keeps new settings back until the pipelines that they need are ready.
//!
//! In each frame the floors above tell the [`Switch`] how what is wanted differs from what is drawn.
//! They all apply their settings together, in a frame in which it [is open](Switch::is_open).

use std::collections::VecDeque;

use bevy::{
    ecs::entity::{EntityHashMap, EntityHashSet},
    light::ShadowFilteringMethod,
    pbr::MeshPipelineKey,
    prelude::*,
    render::RenderApp,
};

use super::{
    HelperCamera, Readiness,
    helper_camera::Gap,
    readiness::{Listed, Mailbox, News, Request},
    rehearsal::Verdict,
    seen::MaterialFinders,
    warming_cameras::spawn_copies,
};
use crate::schedule::TexelSystems;

/// What is to change in one camera.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ViewChange {
    pub msaa: Option<Msaa>,
    pub filter: Option<ShadowFilteringMethod>,
    /// The job of a debug view's new pass.
    pub pass: Option<&'static str>,
}

/// Stands for the settings that every material follows, which a floor above knows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LookId(pub usize);

/// The settings that choose pipelines. Those that it leaves out stay as they are.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Target {
    views: EntityHashMap<ViewChange>,
    pub look: Option<LookId>,
}

impl Target {
    pub(crate) fn change_of(&self, camera: Entity) -> ViewChange {
        self.views.get(&camera).copied().unwrap_or_default()
    }

    pub(crate) fn change_view(&mut self, camera: Entity, edit: impl FnOnce(&mut ViewChange)) {
        let mut change = self.change_of(camera);
        edit(&mut change);
        match change == default() {
            true => self.views.remove(&camera),
            false => self.views.insert(camera, change),
        };
    }
}

/// A camera's settings in the last frame.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct DrawnView {
    pub msaa: Msaa,
    pub filter: ShadowFilteringMethod,
}

/// The target that the render world is warming.
pub(super) struct Running {
    pub number: u64,
    pub target: Target,
    /// False for one that the game has asked to have warmed ahead.
    pub is_switch: bool,
    pub cameras: Copying,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Copying {
    /// The materials come first.
    Later,
    Now,
    Done,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// What is wanted needs no other pipelines.
    #[default]
    Idle,
    Warming,
    /// A pipeline does not compile. The switch goes on if its shader is mended.
    Failed,
    /// The wanted settings are applied in this frame.
    Switching,
}

/// A place in the queue of targets to warm.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Ticket(usize);

#[derive(Resource, Default)]
pub(crate) struct Switch {
    /// Filled in each frame, before [`TexelSystems::Switch`].
    pub wanted: Target,
    /// Set while helper cameras may draw what each camera sees. From that camera's key, it gives theirs.
    pub key_of_companion: Option<fn(MeshPipelineKey) -> MeshPipelineKey>,
    /// Targets to warm while no switch is wanted.
    ahead: VecDeque<Target>,
    /// How many have left that queue.
    warmed: usize,
    state: State,
    pub(super) running: Option<Running>,
    rehearsals: u64,
    drawn: EntityHashMap<DrawnView>,
}

impl Switch {
    /// Whether wanted settings may be applied now.
    pub(crate) fn is_open(&self) -> bool {
        matches!(self.state, State::Idle | State::Switching)
    }

    /// Whether settings that were kept back are applied in this frame.
    pub(crate) fn is_switching(&self) -> bool {
        self.state == State::Switching
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.state == State::Failed
    }

    /// `None` for a camera that has no picture to keep.
    pub(crate) fn drawn(&self, camera: Entity) -> Option<DrawnView> {
        self.drawn.get(&camera).copied()
    }

    /// Has a target warmed once no switch is wanted.
    pub(crate) fn warm_ahead(&mut self, target: Target) -> Ticket {
        // The first may be past the point where it would notice anything new.
        if !self.ahead.iter().skip(1).any(|queued| *queued == target) {
            self.ahead.push_back(target);
        }
        Ticket(self.warmed + self.ahead.len())
    }

    pub(crate) fn has_warmed(&self, ticket: Ticket) -> bool {
        self.warmed >= ticket.0
    }

    /// How many targets are being warmed, or wait for it.
    pub(super) fn unfinished(&self) -> usize {
        self.ahead.len() + usize::from(self.state == State::Warming)
    }

    pub(super) fn take_cameras_to_copy(&mut self) -> Vec<(Entity, ViewChange)> {
        let Some(running) = self
            .running
            .as_mut()
            .filter(|running| running.cameras == Copying::Now)
        else {
            return Vec::new();
        };
        running.cameras = Copying::Done;
        running.target.cameras_to_copy().collect()
    }

    /// Starts on `target`, in place of any other, and tells how far it has come.
    fn rehearse(&mut self, target: Target, is_switch: bool, mailbox: &Mailbox) -> Verdict {
        self.running
            .take_if(|running| (&running.target, running.is_switch) != (&target, is_switch));
        let running = self.running.get_or_insert_with(|| {
            self.rehearsals += 1;
            let needs_copies = target.cameras_to_copy().next().is_some();
            Running {
                number: self.rehearsals,
                cameras: if needs_copies {
                    Copying::Later
                } else {
                    Copying::Done
                },
                target,
                is_switch,
            }
        });
        let verdict = mailbox
            .lock()
            .verdict
            .filter(|(number, _)| *number == running.number);
        let verdict = verdict.map_or(Verdict::Waiting, |(_, verdict)| verdict);
        if (verdict, running.cameras) == (Verdict::NeedsCameras, Copying::Later) {
            running.cameras = Copying::Now;
        }
        verdict
    }
}

impl Target {
    fn cameras_to_copy(&self) -> impl Iterator<Item = (Entity, ViewChange)> {
        let views = self.views.iter().map(|(camera, change)| (*camera, *change));
        views.filter(|(_, change)| change.msaa.is_some() || change.filter.is_some())
    }
}

/// The systems that apply settings, after the switch has decided.
#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ApplySystems;

pub(super) fn plugin(app: &mut App) {
    app.init_resource::<Switch>()
        // Each has settings of its own, so their order does not matter.
        .configure_sets(
            Last,
            ApplySystems
                .in_set(TexelSystems::Switch)
                .after(decide)
                .ambiguous_with(ApplySystems),
        )
        .add_systems(
            Last,
            (
                take_requests.run_if(|readiness: Res<Readiness>| readiness.has_due_requests()),
                decide,
            )
                .chain()
                .in_set(TexelSystems::Switch),
        );
    app.add_systems(Gap::BeforeFirst, |mut switch: ResMut<Switch>| {
        if switch.is_switching() {
            switch.state = State::Idle;
        }
    });
    if app.get_sub_app(RenderApp).is_some() {
        app.add_systems(Gap::AfterLast, note_drawn.before(spawn_copies));
    }
}

/// Lists what the game has asked to have warmed, now that its files are there.
fn take_requests(world: &mut World) {
    let requests = std::mem::take(&mut world.resource_mut::<Readiness>().requests);
    let mut listed = Vec::new();
    for request in requests {
        match request {
            Request::Pair(material, mesh) => listed.push(Listed::Pair(material, mesh)),
            Request::Tree(root) => {
                let mut stack = vec![root];
                while let Some(entity) = stack.pop() {
                    stack.extend(world.get::<Children>(entity).into_iter().flatten());
                    let material = world.resource::<MaterialFinders>().find(world, entity);
                    listed.extend(material.map(|material| Listed::Entity(material, entity)));
                }
            }
            // The tiers' plugin has seen to these by now, if the game has it.
            Request::Tier(_) => {}
        }
    }
    world.resource_mut::<Readiness>().list(listed);
    world.resource_mut::<Switch>().warm_ahead(default());
}

fn decide(mut switch: ResMut<Switch>, mailbox: Res<Mailbox>) {
    let wanted = std::mem::take(&mut switch.wanted);
    let is_wanted = wanted != default();
    switch.state = match is_wanted {
        false => State::Idle,
        true if switch.drawn.is_empty() => State::Switching,
        true => match switch.rehearse(wanted, true, &mailbox) {
            Verdict::Ready => State::Switching,
            Verdict::Failed => State::Failed,
            Verdict::Waiting | Verdict::NeedsCameras => State::Warming,
        },
    };
    if switch.drawn.is_empty() || switch.has_failed() {
        switch.warmed += std::mem::take(&mut switch.ahead).len();
    }
    let is_running = match (switch.state, switch.ahead.front().cloned()) {
        (State::Idle, Some(target)) => {
            let verdict = switch.rehearse(target, false, &mailbox);
            let is_over = matches!(verdict, Verdict::Ready | Verdict::Failed);
            switch.warmed += usize::from(is_over);
            switch.ahead.pop_front_if(|_| is_over).is_none()
        }
        _ => !switch.is_open(),
    };
    switch.running.take_if(|_| !is_running);
}

/// Runs just before extraction, so it notes what this frame is drawn with.
fn note_drawn(
    cameras: Query<(Entity, &Camera, &Msaa, Option<&ShadowFilteringMethod>), Without<HelperCamera>>,
    mut switch: ResMut<Switch>,
    mut readiness: ResMut<Readiness>,
    mut known: Local<EntityHashSet>,
) {
    let active = cameras.iter().filter(|(_, camera, ..)| camera.is_active);
    let drawn = active.map(|(camera, _, msaa, filter)| {
        (
            camera,
            DrawnView {
                msaa: *msaa,
                filter: filter.copied().unwrap_or_default(),
            },
        )
    });
    let drawn: EntityHashMap<_> = drawn.collect();
    if drawn != switch.drawn {
        readiness.note(News::Camera);
        known.retain(|camera| cameras.contains(*camera));
        let new = drawn.keys().filter(|camera| known.insert(**camera)).count();
        // What was listed may have been warmed for no camera, or for another kind.
        if readiness.has_listed && new > 0 {
            switch.warm_ahead(default());
        }
        switch.drawn = drawn;
    }
}
