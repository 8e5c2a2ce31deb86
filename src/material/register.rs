//! Ties a material to the plugins.

use std::{any::TypeId, hash::Hash};

use bevy::{
    platform::collections::{HashMap, HashSet},
    prelude::*,
    reflect::GetTypeRegistration,
    render::{RenderApp, render_resource::AsBindGroup},
};

use super::{
    MaterialLimits, ShadingPlugin, adopt,
    base::Base,
    bounds, look,
    motion::Motion,
    sheets,
    skybox::{self, SkyboxImage},
    state::{Drawn, DrawnMap},
};
use crate::{
    file::{
        Format,
        formats::FileKind,
        limits::{check_limits, clamp_to_limits},
        loader::register_format,
    },
    problems::Problems,
    schedule::{TexelSystems, add_once},
    texture::{
        reflected,
        slots::{
            Bindings, Redirect, ReportSystems, Slot, SlotState, Slots, first_time,
            follow_and_redirect,
        },
    },
    view::wesl::add_module,
    warming::{Extraction, hold::Holds},
};

/// Ties a game's own materials to the plugins. `StandardMaterial` and `ColorMaterial` need no call.
pub trait TexelAppExt {
    /// Gives a 3D material presets, mips and the quality tier. A
    /// [`TexelMaterial`](super::TexelMaterial), or an `ExtendedMaterial` on one, is not drawn
    /// without this call.
    fn register_texel_material<M>(&mut self) -> &mut Self
    where
        M: Material<Data: Eq + Hash + Clone> + Reflect + GetTypeRegistration;

    /// Registers a material as above, and has it load from files whose names end in `ending`, such
    /// as `"dissolve.ron"`. Those get `extends`, hot reload, problems and a form in the editor.
    /// It adds the material's `MaterialPlugin`, unless the game has done so before.
    fn register_texel_format<M>(&mut self, ending: &'static str) -> &mut Self
    where
        M: Material<Data: Eq + Hash + Clone> + Format;

    /// Has a `Material2d` or a `UiMaterial` follow preset changes.
    fn register_texel_material_2d<M: Asset + AsBindGroup + Reflect>(&mut self) -> &mut Self;
}

impl TexelAppExt for App {
    fn register_texel_material<M>(&mut self) -> &mut Self
    where
        M: Material<Data: Eq + Hash + Clone> + Reflect + GetTypeRegistration,
    {
        self.register_type::<M>();
        let base = Base::<M>::find(&self.world().resource::<AppTypeRegistry>().read());
        match base {
            Some(base) if first_time::<M>(self) => register_with_base(self, base),
            Some(_) => {}
            None => reflected::register_3d::<M>(self),
        }
        self
    }

    fn register_texel_format<M>(&mut self, ending: &'static str) -> &mut Self
    where
        M: Material<Data: Eq + Hash + Clone> + Format,
    {
        add_once::<ShadingPlugin>(self);
        add_once::<MaterialPlugin<M>>(self);
        let kind = FileKind {
            is_material: true,
            ..FileKind::new::<M>(ending.trim_start_matches(['*', '.']))
        };
        register_format::<M>(self, kind);
        self.register_texel_material::<M>()
    }

    fn register_texel_material_2d<M: Asset + AsBindGroup + Reflect>(&mut self) -> &mut Self {
        reflected::register_2d::<M>(self);
        self
    }
}

/// The import paths of the bindings modules that have been added.
#[derive(Resource, Default)]
struct Declared(HashSet<&'static str>);

fn register_with_base<M>(app: &mut App, base: Base<M>)
where
    M: Material<Data: Eq + Hash + Clone> + Reflect,
{
    add_once::<ShadingPlugin>(app);
    let path = base.kind.import_path;
    if app
        .world_mut()
        .get_resource_or_init::<Declared>()
        .0
        .insert(path)
    {
        add_module(app, path, (base.kind.declarations)());
    }
    if base.kind.moves_vertices {
        bounds::plugin::<M>(app);
    }
    if base.kind.is_sheet {
        sheets::plugin::<M>(app);
    }
    adopt::plugin(app, base.clone());
    skybox::follow::<M>(app);
    follow_and_redirect::<M, BaseSlots<M>>(app, BaseSlots(base.clone()));
    app.insert_resource(base).add_systems(
        Last,
        (
            keep_state::<M>
                .run_if(on_message::<AssetEvent<M>>)
                .before(ReportSystems),
            look::follow_limits::<M>.run_if(resource_changed::<MaterialLimits>),
        )
            .in_set(TexelSystems::Slots)
            .ambiguous_with(TexelSystems::Slots),
    );
    if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
        let mut holds = render_app.world_mut().resource_mut::<Holds>();
        holds.always_held.insert(TypeId::of::<M>());
        render_app.add_systems(
            ExtractSchedule,
            look::forecast::<M>.in_set(Extraction::Forecasts),
        );
    }
}

/// The base's declared slots, then the images that reflection finds in each extension.
pub(super) struct BaseSlots<M: Material>(pub Base<M>);

impl<M: Material + Reflect> Slots<M> for BaseSlots<M> {
    fn slots(&self, material: &M, non_filtering: bool) -> Vec<Slot> {
        let own = self.0.of(material).filled_slots().into_iter();
        let extensions = self.0.extensions(material);
        let found = extensions.flat_map(|extension| {
            reflected::slots_in_3d(extension, non_filtering, material.alpha_mode())
        });
        own.map(|(.., slot)| slot).chain(found).collect()
    }
}

impl<M: Material + Reflect> Redirect<M> for BaseSlots<M> {
    fn bind(&self, material: &mut M, mut bindings: Bindings) -> bool {
        if self.0.of(material).state().is_flawed {
            clamp_to_limits(material);
        }
        let maps = self
            .0
            .of(material)
            .filled_slots()
            .into_iter()
            .map(|(name, part, slot)| {
                let (state, stand_in) = bindings.next(&slot.image);
                DrawnMap {
                    slot: name,
                    part,
                    is_transformed: self.0.of(material).is_transformed(name),
                    state,
                    image: stand_in.unwrap_or(slot.image),
                }
            });
        let maps: Vec<_> = maps.collect();
        let is_ready = maps.iter().all(|map| map.state != SlotState::Loading);
        let drawn = Drawn {
            maps,
            alpha_mode: self.0.imposed_alpha_mode(material),
            transmits: material.reads_view_transmission_texture(),
        };
        self.0.of_mut(material).state_mut().drawn = Some(drawn);
        self.0.edit_extensions(material, |extension| {
            reflected::redirect(extension, &mut bindings)
        });
        is_ready
    }
}

/// Checks each material that is about to be extracted, and writes its state. The motions are kept
/// here too, since a reload replaces the whole material.
fn keep_state<M: Material + Reflect>(
    mut events: MessageReader<AssetEvent<M>>,
    mut materials: ResMut<Assets<M>>,
    mut motions: Local<HashMap<AssetId<M>, Vec<Motion>>>,
    base: Res<Base<M>>,
    limits: Res<MaterialLimits>,
    skybox: Res<SkyboxImage>,
    time: Res<Time<Virtual>>,
    server: Res<AssetServer>,
    mut problems: ResMut<Problems>,
) {
    for event in events.read() {
        match *event {
            AssetEvent::Added { id } | AssetEvent::Modified { id } => {
                let Some(material) = materials.get_mut_untracked(id) else {
                    continue;
                };
                let out_of_range = check_limits(material).err();
                let core = base.of_mut(material);
                let before = motions.entry(id).or_default();
                let speeds = core.speeds().into_iter().enumerate();
                let now = speeds.map(|(index, speed)| match before.get(index) {
                    Some(motion) => motion.continued(speed, time.elapsed_secs_f64()),
                    None => Motion::new(speed),
                });
                *before = now.collect();
                let skybox = skybox.0.clone().filter(|_| core.follows_skybox());
                let state = core.state_mut();
                state.skybox = skybox;
                state.motions.clone_from(before);
                state.limits = *limits;
                state.is_flawed = out_of_range.is_some();
                problems.set_flaw(&server, id, out_of_range.or_else(|| core.check().err()));
            }
            AssetEvent::Removed { id } => {
                motions.remove(&id);
                problems.set_flaw(&server, id, None);
            }
            _ => {}
        }
    }
}
