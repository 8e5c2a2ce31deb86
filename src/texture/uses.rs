//! Which materials bind which images.
//!
//! Slots that ask the same of an image share one [`Use`], with one plan and one stand-in. So the
//! work for an image follows the number of ways in which it is used, and not of its materials.

use bevy::{
    asset::{UntypedAssetId, uuid::Uuid},
    platform::collections::HashMap,
    prelude::*,
};

use super::{
    gpu::View,
    plan::{Layers, Planner},
    slots::{Binding, Bound, Slot, SlotState},
    table::Textures,
};
use crate::sampler::TierSampling;

pub(super) type UseId = u64;

/// The id under which the render world has what a use shows.
pub(super) fn stand_in(id: UseId) -> Uuid {
    Uuid::from_u64_pair(u64::from_be_bytes(*b"bv_texel"), id)
}

pub(super) struct Use {
    pub slot: Slot,
    pub state: SlotState,
    /// What its last plan was made from.
    pub layers: Layers,
    /// Each with its number of such slots.
    pub materials: HashMap<UntypedAssetId, usize>,
}

/// A material that binds images.
pub(super) struct User {
    slots: Vec<Filled>,
    /// Whether it has been on screen, from which an image that is loading must not take it.
    was_drawn: bool,
}

/// One slot of one material.
struct Filled {
    wanted: UseId,
    /// What the slot held before, which shows while the wanted image loads.
    meanwhile: Option<UseId>,
}

impl Textures {
    /// Records what a material binds; an empty list forgets the material.
    pub(super) fn set_slots(&mut self, material: UntypedAssetId, slots: Vec<Slot>, is_new: bool) {
        let known = self
            .users
            .get(&material)
            .map_or(&[][..], |user| &user.slots);
        if known
            .iter()
            .map(|filled| &self.uses[&filled.wanted].slot)
            .eq(&slots)
        {
            return;
        }
        let before = self.users.remove(&material).unwrap_or(User {
            slots: Vec::new(),
            was_drawn: !is_new,
        });
        let mut unmatched: Vec<_> = before.slots.iter().collect();
        let wanted_images: Vec<_> = slots
            .iter()
            .map(|slot| (slot.field, slot.image.id()))
            .collect();
        let mut filled = Vec::new();
        for slot in slots {
            let old_with = |has_image: &dyn Fn(AssetId<Image>) -> bool| {
                unmatched.iter().position(|old| {
                    let old = &self.uses[&old.wanted].slot;
                    (old.field, old.usage.consumer) == (slot.field, slot.usage.consumer)
                        && has_image(old.image.id())
                })
            };
            // Several slots may share a field's name, and an image that stays is another slot's.
            let same_slot = old_with(&|image| image == slot.image.id())
                .or_else(|| old_with(&|image| !wanted_images.contains(&(slot.field, image))));
            let shown = same_slot.map(|index| unmatched.remove(index));
            let shown = shown.map(|old| old.meanwhile.unwrap_or(old.wanted));
            let entry = self.entries.get(&self.source(slot.image.id()));
            let meanwhile = shown
                .filter(|_| entry.is_none_or(|entry| entry.facts.is_none()))
                .filter(|shown| matches!(self.uses[shown].state, SlotState::Bound(_)));
            let wanted = self.use_for(slot);
            for id in meanwhile.into_iter().chain([wanted]) {
                self.join(id, material);
            }
            filled.push(Filled { wanted, meanwhile });
        }
        for old in before.slots {
            for id in old.meanwhile.into_iter().chain([old.wanted]) {
                self.leave(id, material);
            }
        }
        if !filled.is_empty() {
            let user = User {
                slots: filled,
                ..before
            };
            self.users.insert(material, user);
        }
    }

    fn use_for(&mut self, slot: Slot) -> UseId {
        let entry = self.entries.get(&self.source(slot.image.id()));
        let mut known = entry.into_iter().flat_map(|entry| &entry.uses);
        if let Some(id) = known.find(|id| self.uses[*id].slot == slot) {
            return *id;
        }
        self.last_use += 1;
        let id = self.last_use;
        self.touch(slot.image.id()).uses.push(id);
        let new = Use {
            slot,
            state: SlotState::Unchanged,
            layers: default(),
            materials: default(),
        };
        self.uses.insert(id, new);
        id
    }

    fn join(&mut self, id: UseId, material: UntypedAssetId) {
        if let Some(used) = self.uses.get_mut(&id) {
            *used.materials.entry(material).or_default() += 1;
        }
    }

    fn leave(&mut self, id: UseId, material: UntypedAssetId) {
        let Some(used) = self.uses.get_mut(&id) else {
            return;
        };
        match used.materials.get_mut(&material) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(used.materials.remove(&material)),
        }
        if used.materials.is_empty() {
            let image = used.slot.image.id();
            self.touch(image).uses.retain(|other| *other != id);
            self.uses.remove(&id);
        }
    }

    /// Gives a use its new state. Its materials bind again if that differs.
    pub(super) fn set_state(&mut self, id: UseId, state: SlotState) {
        if let Some(used) = self.uses.get_mut(&id).filter(|used| used.state != state) {
            used.state = state;
            let materials = used.materials.keys();
            self.stale
                .extend(materials.filter(|material| !self.edited.contains(*material)));
        }
    }

    /// Lets go of what a material showed while its images loaded, as far as they have.
    pub(super) fn note_arrivals(&mut self, material: UntypedAssetId) {
        let Some(user) = self.users.get_mut(&material) else {
            return;
        };
        let (mut released, mut is_whole) = (Vec::new(), true);
        for filled in &mut user.slots {
            match self.uses[&filled.wanted].state {
                SlotState::Loading => is_whole = false,
                _ => released.extend(filled.meanwhile.take()),
            }
        }
        user.was_drawn |= is_whole;
        released.into_iter().for_each(|id| self.leave(id, material));
    }

    /// A use's state, with the sampling and the emulation that another tier would give it.
    pub(super) fn state_under(&self, used: &Use, tier: Option<&TierSampling>) -> SlotState {
        let entry = self.entries.get(&self.source(used.slot.image.id()));
        let plan = entry.and_then(|entry| {
            let planner = Planner {
                facts: entry.facts.as_ref()?,
                path: entry.path.as_deref(),
                survey: entry.survey.unwrap_or_default(),
                model_mips: entry.strongest_model_mips(),
                device: self.device?,
                default_sampler: self.default_sampler,
                tier,
            };
            planner.plan(used.slot.usage, &used.layers).ok()
        });
        match (used.state, plan) {
            (SlotState::Bound(bound), Some(plan)) => SlotState::Bound(Bound {
                sampling: plan.sampling,
                emulation: plan.emulation,
                ..bound
            }),
            (state, _) => state,
        }
    }

    /// What each of a material's slots is to bind, in order.
    pub(super) fn bindings(
        &self,
        material: UntypedAssetId,
        state_of: impl Fn(&Use) -> SlotState,
    ) -> Vec<Binding> {
        let Some(user) = self.users.get(&material) else {
            return Vec::new();
        };
        let binding = |filled: &Filled| {
            let id = filled.meanwhile.unwrap_or(filled.wanted);
            let shown = &self.uses[&id];
            Binding {
                own: self.uses[&filled.wanted].slot.image.id(),
                state: match state_of(shown) {
                    SlotState::Loading if user.was_drawn => SlotState::Absent,
                    state => state,
                },
                instead: match shown.state {
                    SlotState::Bound(bound) if bound.view != View::OWN => Some(stand_in(id).into()),
                    _ => filled.meanwhile.map(|_| shown.slot.image.clone()),
                },
            }
        };
        user.slots.iter().map(binding).collect()
    }
}

#[test]
fn one_more_material_of_a_kind_gives_its_image_no_work() {
    use super::plan::{Consumer, Usage};
    let images = Assets::<Image>::default();
    let mut textures = Textures::new(images.get_handle_provider(), &default());
    let slot = Slot {
        field: "map",
        image: images.reserve_handle(),
        preset: None,
        usage: Usage::new(Consumer::Material, None),
    };
    let material = |number| AssetId::<StandardMaterial>::from(Uuid::from_u128(number)).untyped();
    for number in 0..10_000 {
        textures.set_slots(material(number), vec![slot.clone()], true);
        assert_eq!(textures.dirty.drain().count(), usize::from(number == 0));
    }
    assert_eq!(textures.entries[&slot.image.id()].uses.len(), 1);
    for number in 0..10_000 {
        textures.set_slots(material(number), Vec::new(), false);
        assert_eq!(textures.dirty.len(), usize::from(number == 9_999));
    }
    assert!(textures.uses.is_empty() && textures.users.is_empty());
}
