//! Overrides a setting of the game's, and gives back what the game last wrote.

use bevy::{
    ecs::{change_detection::Tick, query::QueryData},
    prelude::*,
};

/// A component, or a resource, that the plugins may override.
pub(crate) trait Setting: Component + Clone + Default + PartialReflect {}

impl<T: Component + Clone + Default + PartialReflect> Setting for T {}

/// Beside a setting, for as long as it is overridden.
#[derive(Component, Clone)]
pub(crate) struct Overridden<T: Setting> {
    /// What the game last wrote.
    own: T,
    imposed: T,
    /// When that was set. A later change is the game's, even if it is to the same value.
    imposed_at: Tick,
}

/// Query this to override `T`. A missing `T` counts as the default.
#[derive(QueryData)]
pub(crate) struct Overridable<T: Setting> {
    entity: Entity,
    current: Option<Ref<'static, T>>,
    overridden: Option<&'static Overridden<T>>,
}

/// By reflection, since not all of Bevy's settings have `PartialEq`.
fn same<T: Setting>(a: &T, b: &T) -> bool {
    a.reflect_partial_eq(b) == Some(true)
}

impl<T: Setting> OverridableItem<'_, '_, T> {
    pub(crate) fn is_overridden(&self) -> bool {
        self.overridden.is_some()
    }

    /// The override, unless the game has written the setting since it was imposed.
    fn untouched(&self) -> Option<&Overridden<T>> {
        let current = self.current.as_ref()?;
        self.overridden.filter(|overridden| {
            let is_ours = !current.is_changed() || current.last_changed() == overridden.imposed_at;
            is_ours && same(&**current, &overridden.imposed)
        })
    }

    /// What the game last wrote.
    pub(crate) fn own(&self) -> T {
        let remembered = self.untouched().map(|overridden| &overridden.own);
        remembered
            .or(self.current.as_deref())
            .cloned()
            .unwrap_or_default()
    }

    /// Imposes a value, or with `None` gives back the game's own. Call it in every frame.
    pub(crate) fn set(&self, wanted: Option<T>, commands: &mut Commands) {
        let is_settled = match (&wanted, self.untouched()) {
            (Some(wanted), Some(overridden)) => same(wanted, &overridden.imposed),
            (wanted, _) => wanted.is_none() && !self.is_overridden(),
        };
        if is_settled {
            return;
        }
        let own = self.own();
        let write = move |mut entity: EntityWorldMut| {
            // A default is written and not removed, since Bevy's render world would keep the old.
            let value = wanted.as_ref().unwrap_or(&own);
            if !entity.get().is_some_and(|current| same(current, value)) {
                entity.insert(value.clone());
            }
            let changed = entity.get_ref::<T>().map(|setting| setting.last_changed());
            match wanted.zip(changed) {
                Some((imposed, imposed_at)) => entity.insert(Overridden {
                    own,
                    imposed,
                    imposed_at,
                }),
                None => entity.remove::<Overridden<T>>(),
            };
        };
        commands.entity(self.entity).queue_silenced(write);
    }
}
