//! Checked values that remember where they were written.

use std::sync::Arc;

use bevy::{
    asset::AssetPath,
    prelude::*,
    reflect::{
        TypeInfo, Typed,
        enums::{DynamicEnum, DynamicVariant},
        list::DynamicList,
        structs::DynamicStruct,
        tuple::DynamicTuple,
    },
};

use super::schema::{Kind, field_type};
use crate::{
    problems::{Flaw, Position, Problem, path_text},
    sampler::{PresetRef, SamplerPreset},
};

#[derive(Clone)]
pub(crate) struct Place {
    pub file: AssetPath<'static>,
    pub position: Position,
}

impl Place {
    pub(crate) fn error(&self, message: impl ToString) -> Problem {
        Problem {
            position: Some(self.position),
            ..Problem::error(path_text(&self.file), message)
        }
    }
}

#[derive(Clone)]
pub(super) struct Node {
    pub place: Place,
    pub value: Value,
}

#[derive(Clone)]
pub(super) enum Value {
    None,
    Leaf(Arc<dyn PartialReflect>),
    /// An image or a preset file.
    Link(AssetPath<'static>),
    List(Vec<Node>),
    Record(Record),
}

#[derive(Clone, Default)]
pub(super) struct Record {
    pub extends: Option<Box<Node>>,
    pub fields: Vec<(&'static str, Node)>,
    /// A named preset, or one with its own `extends`, replaces the parent's instead of merging.
    pub whole: bool,
}

impl Record {
    pub(super) fn get(&self, name: &str) -> Option<&Node> {
        let field = self.fields.iter().find(|(field, _)| *field == name);
        field.map(|(_, node)| node)
    }

    pub(super) fn take(&mut self, name: &str) -> Option<Node> {
        let index = self.fields.iter().position(|(field, _)| *field == name)?;
        Some(self.fields.swap_remove(index).1)
    }
}

/// Makes the handles that a file's paths stand for.
pub(crate) trait Handles {
    fn load<A: Asset>(&mut self, path: &AssetPath<'static>) -> Handle<A>;
}

/// For reading a file without loading what it names.
impl Handles for () {
    fn load<A: Asset>(&mut self, _: &AssetPath<'static>) -> Handle<A> {
        Handle::Uuid(bevy::asset::uuid::Uuid::nil(), default())
    }
}

pub(super) fn variant(name: &str, inner: Option<Box<dyn PartialReflect>>) -> DynamicEnum {
    let body = inner.map_or(DynamicVariant::Unit, |inner| {
        DynamicVariant::Tuple(DynamicTuple::from_iter([inner]))
    });
    DynamicEnum::new(name, body)
}

impl Node {
    /// The typed value; what the node leaves out takes the type's default.
    pub(super) fn typed<T: FromReflect + Typed>(&self, handles: &mut impl Handles) -> T {
        T::from_reflect(&*self.reflected(T::type_info(), handles))
            .expect("the node was checked against this type")
    }

    fn reflected(
        &self,
        info: &'static TypeInfo,
        handles: &mut impl Handles,
    ) -> Box<dyn PartialReflect> {
        match (Kind::of(info), &self.value) {
            // In `Option<Option<_>>` the outer level means "named", so `None` is the inner one.
            (Kind::Optional(inner), Value::None)
                if !matches!(Kind::of(inner), Kind::Optional(_)) =>
            {
                Box::new(variant("None", None))
            }
            (Kind::Optional(inner), _) => {
                Box::new(variant("Some", Some(self.reflected(inner, handles))))
            }
            (_, Value::Leaf(leaf)) => leaf.as_ref().to_dynamic(),
            (Kind::Image, Value::Link(path)) => Box::new(handles.load::<Image>(path)),
            (Kind::Preset, Value::Link(path)) => Box::new(PresetRef::Asset(handles.load(path))),
            (Kind::Preset, _) => Box::new(PresetRef::Inline(self.typed::<SamplerPreset>(handles))),
            (Kind::List(item), Value::List(nodes)) => {
                let items = nodes.iter().map(|node| node.reflected(item, handles));
                Box::new(DynamicList::from_iter(items))
            }
            (Kind::Record(info), Value::Record(record)) => {
                let mut value = DynamicStruct::default();
                for field in info.iter() {
                    if let Some(node) = record.get(field.name()) {
                        value
                            .insert_boxed(field.name(), node.reflected(field_type(field), handles));
                    }
                }
                Box::new(value)
            }
            _ => unreachable!("the node was checked against this type"),
        }
    }

    /// Puts a flaw of this node's typed value where its field was written.
    pub(super) fn locate(&self, flaw: Flaw) -> Problem {
        let mut node = self;
        for step in flaw.field.split('.') {
            let inner = match &node.value {
                Value::Record(record) => record.get(step),
                Value::List(items) => step.parse().ok().and_then(|i: usize| items.get(i)),
                _ => None,
            };
            let Some(inner) = inner else { break };
            node = inner;
        }
        node.place.error(flaw)
    }
}
