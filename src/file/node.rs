//! Checked values that remember where they were written.

use std::sync::Arc;

use bevy::{
    asset::{AssetPath, LoadContext},
    prelude::*,
    reflect::{
        TypeInfo,
        enums::{DynamicEnum, DynamicVariant},
        list::DynamicList,
        structs::DynamicStruct,
        tuple::DynamicTuple,
    },
};

use super::{
    formats::FileKind,
    schema::{Kind, field_type},
};
use crate::problems::{Flaw, Position, Problem, path_text};

/// Where a value was written.
#[derive(Clone)]
pub(crate) struct Origin {
    pub file: AssetPath<'static>,
    pub position: Position,
}

impl Origin {
    pub(crate) fn error(&self, message: impl ToString) -> Problem {
        Problem {
            position: Some(self.position),
            ..Problem::error(path_text(&self.file), message)
        }
    }
}

#[derive(Clone)]
pub(super) struct Node {
    pub origin: Origin,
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

/// Makes the handles that a file's paths stand for. By default it loads nothing.
#[derive(Default)]
pub(crate) enum Handles<'a, 'c> {
    #[default]
    Unloaded,
    Context(&'a mut LoadContext<'c>),
    Server(&'a AssetServer),
}

impl Handles<'_, '_> {
    pub(super) fn load<A: Asset>(&mut self, path: &AssetPath<'static>) -> Handle<A> {
        match self {
            Self::Context(context) => context.load(path),
            Self::Server(server) => server.load(path),
            Self::Unloaded => Handle::Uuid(bevy::asset::uuid::Uuid::nil(), default()),
        }
    }
}

pub(super) fn variant(name: &str, inner: Option<Box<dyn PartialReflect>>) -> DynamicEnum {
    let body = inner.map_or(DynamicVariant::Unit, |inner| {
        DynamicVariant::Tuple(DynamicTuple::from_iter([inner]))
    });
    DynamicEnum::new(name, body)
}

/// A copy of a value that a file can hold.
pub(super) fn copy_of(value: &dyn PartialReflect) -> Box<dyn PartialReflect> {
    value.to_dynamic().expect("a file's values can be cloned")
}

impl Node {
    /// The checked value; what the node leaves out takes its default.
    pub(super) fn typed(
        &self,
        kind: FileKind,
        handles: &mut Handles,
    ) -> Result<Box<dyn Reflect>, Problem> {
        let value = (kind.make)(&*self.reflected(kind.schema, handles)).ok_or_else(|| {
            self.origin.error(format!(
                "a field is left out, and `{}` has no default for it; it and each struct in it need `#[reflect(Default)]`",
                kind.schema.type_path_table().short_path()
            ))
        })?;
        value.map_err(|flaw| self.locate(flaw))
    }

    pub(super) fn reflected(
        &self,
        info: &'static TypeInfo,
        handles: &mut Handles,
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
            (_, Value::Leaf(leaf)) => copy_of(&**leaf),
            (Kind::Text, Value::Link(path)) => Box::new(path_text(path)),
            (Kind::Image, Value::Link(path)) => Box::new(handles.load::<Image>(path)),
            (Kind::Embedded(embeds), Value::Link(path)) => {
                Box::new(variant("Asset", Some((embeds.load)(handles, path))))
            }
            (Kind::Embedded(embeds), _) => Box::new(variant(
                "Inline",
                Some(self.reflected(embeds.format, handles)),
            )),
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
        node.origin.error(flaw)
    }
}
