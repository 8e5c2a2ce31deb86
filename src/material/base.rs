//! Finds the [`TexelMaterial`] in a registered material, under any number of `ExtendedMaterial`s.
//!
//! This goes by reflection, so that one `register_texel_material` serves every material.

use std::marker::PhantomData;

use bevy::{
    prelude::*,
    reflect::{CreateTypeData, GetTypeRegistration, TypeRegistry},
};

use super::{MaterialState, TexelMaterial, declarations, slot::Part};
use crate::{
    file::Format,
    problems::Flaw,
    sheet::Sheet,
    texture::{gathered::Contents, slots::Slot},
};

/// The methods of a [`TexelMaterial`] that need no type.
pub(super) trait Core {
    /// Each image, with the name of its slot.
    fn filled_slots(&self) -> Vec<(&'static str, Part, Slot)>;
    fn gathered(&self) -> Vec<Contents>;
    fn is_transformed(&self, slot: &str) -> bool;
    fn follows_skybox(&self) -> bool;
    fn speeds(&self) -> Vec<Vec2>;
    fn reach(&self) -> Vec3;
    fn sheet(&self, time: &Time<Virtual>) -> Option<Sheet>;
    fn alpha_mode(&self) -> AlphaMode;
    fn check(&self) -> Result<(), Flaw>;
    fn state_mut(&mut self) -> &mut MaterialState;
    fn state(&self) -> &MaterialState;
}

impl<M: TexelMaterial> Core for M {
    fn filled_slots(&self) -> Vec<(&'static str, Part, Slot)> {
        let (tiles, mut all) = (!TexelMaterial::state(self).has_bevys_edges, Vec::new());
        for slot in M::SLOTS {
            slot.filled(self, tiles, |part, filled| {
                all.push((slot.name, part, filled))
            });
        }
        all
    }
    fn gathered(&self) -> Vec<Contents> {
        let slots = M::SLOTS.iter();
        slots
            .filter_map(|slot| slot.contents(self, TexelMaterial::state(self)))
            .collect()
    }
    fn is_transformed(&self, name: &str) -> bool {
        M::SLOTS
            .iter()
            .any(|slot| slot.name == name && slot.source(self).transform.is_some())
    }
    fn follows_skybox(&self) -> bool {
        M::SLOTS.iter().any(|slot| slot.source(self).is_skybox)
    }
    fn speeds(&self) -> Vec<Vec2> {
        TexelMaterial::speeds(self)
    }
    fn reach(&self) -> Vec3 {
        M::REACH.map_or(Vec3::ZERO, |reach| reach(self))
    }
    fn sheet(&self, time: &Time<Virtual>) -> Option<Sheet> {
        M::SHEET.map(|sheet| sheet(self, time))
    }
    fn alpha_mode(&self) -> AlphaMode {
        Material::alpha_mode(self)
    }
    fn check(&self) -> Result<(), Flaw> {
        Format::check(self)
    }
    fn state_mut(&mut self) -> &mut MaterialState {
        TexelMaterial::state_mut(self)
    }
    fn state(&self) -> &MaterialState {
        TexelMaterial::state(self)
    }
}

/// What `#[reflect(TexelMaterial)]` records about a type.
#[derive(Clone)]
pub struct ReflectTexelMaterial {
    get: fn(&dyn PartialReflect) -> Option<&dyn Core>,
    get_mut: fn(&mut dyn PartialReflect) -> Option<&mut dyn Core>,
    pub(super) import_path: &'static str,
    pub(super) declarations: fn() -> String,
    pub(super) prepass_shader: Option<Handle<Shader>>,
    pub(super) casts_shadows: bool,
    pub(super) has_prepass: bool,
    pub(super) moves_vertices: bool,
    pub(super) is_sheet: bool,
}

impl<M: TexelMaterial> CreateTypeData<M> for ReflectTexelMaterial {
    fn create_type_data((): ()) -> Self {
        Self {
            get: |value| Some(value.try_downcast_ref::<M>()?),
            get_mut: |value| Some(value.try_downcast_mut::<M>()?),
            import_path: M::BINDINGS,
            declarations: declarations::module::<M>,
            prepass_shader: M::PREPASS_SHADER,
            casts_shadows: M::enable_shadows(),
            has_prepass: M::enable_prepass(),
            moves_vertices: M::REACH.is_some(),
            is_sheet: M::SHEET.is_some(),
        }
    }
}

/// Where `M` has its [`TexelMaterial`].
#[derive(Resource, Clone)]
pub(super) struct Base<M: Material> {
    /// How many extensions lie over it.
    depth: usize,
    pub kind: ReflectTexelMaterial,
    material: PhantomData<M>,
}

const FOUND: &str = "the type was searched when it was registered";

fn part<'a>(extended: &'a dyn PartialReflect, name: &str) -> &'a dyn PartialReflect {
    let record = extended.reflect_ref().as_struct().ok();
    record.and_then(|record| record.field(name)).expect(FOUND)
}

fn part_mut<'a>(extended: &'a mut dyn PartialReflect, name: &str) -> &'a mut dyn PartialReflect {
    let record = extended.reflect_mut().as_struct().ok();
    record
        .and_then(|record| record.field_mut(name))
        .expect(FOUND)
}

impl<M: Material + Reflect> Base<M> {
    pub(super) fn find(types: &TypeRegistry) -> Option<Self>
    where
        M: GetTypeRegistration,
    {
        let (mut info, mut depth) = (M::get_type_registration().type_info(), 0);
        while info.type_path_table().ident() == Some("ExtendedMaterial") {
            info = info.as_struct().ok()?.field("base")?.type_info()?;
            depth += 1;
        }
        Some(Self {
            depth,
            kind: types
                .get_type_data::<ReflectTexelMaterial>(info.type_id())?
                .clone(),
            material: PhantomData,
        })
    }

    fn level(material: &M, depth: usize) -> &dyn PartialReflect {
        (0..depth).fold(material, |outer, _| part(outer, "base"))
    }

    fn level_mut(material: &mut M, depth: usize) -> &mut dyn PartialReflect {
        (0..depth).fold(material, |outer, _| part_mut(outer, "base"))
    }

    pub(super) fn of<'m>(&self, material: &'m M) -> &'m dyn Core {
        (self.kind.get)(Self::level(material, self.depth)).expect(FOUND)
    }

    pub(super) fn of_mut<'m>(&self, material: &'m mut M) -> &'m mut dyn Core {
        (self.kind.get_mut)(Self::level_mut(material, self.depth)).expect(FOUND)
    }

    /// The mode that the extensions impose on their base.
    pub(super) fn imposed_alpha_mode(&self, material: &M) -> Option<AlphaMode> {
        let mode = material.alpha_mode();
        (self.depth > 0 && self.of(material).alpha_mode() != mode).then_some(mode)
    }

    /// The extensions, outermost first.
    pub(super) fn extensions<'m>(
        &self,
        material: &'m M,
    ) -> impl Iterator<Item = &'m dyn PartialReflect> + use<'m, M> {
        (0..self.depth).map(|depth| part(Self::level(material, depth), "extension"))
    }

    pub(super) fn edit_extensions(
        &self,
        material: &mut M,
        mut edit: impl FnMut(&mut dyn PartialReflect),
    ) {
        for depth in 0..self.depth {
            edit(part_mut(Self::level_mut(material, depth), "extension"));
        }
    }
}
