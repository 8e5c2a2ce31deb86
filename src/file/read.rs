//! Reads a file with everything that it extends.

use std::{any::TypeId, collections::VecDeque, sync::Arc};

use bevy::{
    asset::AssetPath,
    platform::collections::{HashMap, HashSet},
    prelude::*,
    reflect::{TypeInfo, Typed},
    tasks::ConditionalSendFuture,
};

use super::{
    Format,
    layer::{Layer, Link},
    node::{Handles, Node, Place, Record, Value},
    schema::{Kind, field_type},
    syntax::{MAX_FILE_SIZE, decode},
};
use crate::{
    problems::{Position, Problem, Severity, path_text},
    sampler::SamplerPreset,
};

/// The most files in one `extends` chain.
const MAX_CHAIN: usize = 16;

/// Where files come from.
pub(crate) trait Source: Sync {
    /// At most `limit` bytes from the start of a file, or why there are none.
    fn read(
        &self,
        path: &AssetPath<'static>,
        limit: usize,
    ) -> impl ConditionalSendFuture<Output = Result<Vec<u8>, String>>;
}

/// A file's value, or the first reason to refuse it, and what else reading it found.
pub(crate) struct Reading<T> {
    pub value: Result<T, Problem>,
    /// Notices, and missing images, for which materials have a fallback.
    pub remarks: Vec<Problem>,
    /// The other files on which this result rests, each with what it held.
    pub depends_on: Vec<(AssetPath<'static>, Option<Vec<u8>>)>,
    /// The files that this one names.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub links: Vec<Link>,
}

type Key = (AssetPath<'static>, TypeId);

enum Fetched {
    Unreadable(String),
    Read(Vec<u8>, Result<Arc<Layer>, Problem>),
}

fn parse(
    path: &AssetPath<'static>,
    bytes: &[u8],
    format: &'static TypeInfo,
    extends: bool,
) -> Result<Arc<Layer>, Problem> {
    if bytes.len() > MAX_FILE_SIZE {
        let start = Place {
            file: path.clone(),
            position: Position { line: 1, column: 1 },
        };
        return Err(start.error("the file is over the limit of 1 MiB"));
    }
    Layer::parse(path, &decode(bytes), format, extends).map(Arc::new)
}

/// Reads `bytes`, the content of `path`, as a `T`.
pub(crate) async fn read<T: Format>(
    path: &AssetPath<'static>,
    bytes: &[u8],
    source: &impl Source,
    handles: &mut impl Handles,
) -> Reading<T> {
    let mut reader = Reader::default();
    let (value, links) = match parse(path, bytes, T::type_info(), T::EXTENDS) {
        Ok(layer) => {
            reader.fetch(&layer, source).await;
            let value = reader.flatten_file(path, &layer, T::type_info());
            let value = value.and_then(|(node, _)| {
                let value: T = node.typed(handles);
                value.check().map_err(|flaw| node.locate(flaw))?;
                Ok(value)
            });
            (value, layer.links.clone())
        }
        Err(problem) => (Err(problem), Vec::new()),
    };
    // On the web this check would download each image a second time.
    let images = std::mem::take(&mut reader.images);
    for (image, place) in images.into_iter().filter(|_| !cfg!(target_family = "wasm")) {
        let file = image.without_label().clone_owned();
        if let Err(why) = source.read(&file, 0).await {
            reader.remarks.push(unreadable(&place, &image, &why));
            reader.used.insert(file, None);
        }
    }
    reader.remarks.sort();
    reader.remarks.dedup();
    Reading {
        value,
        remarks: reader.remarks,
        depends_on: reader.used.into_iter().collect(),
        links,
    }
}

/// Checks a file's own text, without what it extends or names.
#[cfg(feature = "editor")]
pub(crate) fn check_alone<T: Format>(path: &AssetPath<'static>, text: &str) -> Result<(), Problem> {
    let layer = parse(path, text.as_bytes(), T::type_info(), T::EXTENDS)?;
    let value: T = layer.root.typed(&mut ());
    value.check().map_err(|flaw| layer.root.locate(flaw))
}

fn unreadable(place: &Place, path: &AssetPath, why: &str) -> Problem {
    place.error(format!("cannot read \"{}\": {why}", path_text(path)))
}

#[derive(Default)]
struct Reader {
    files: HashMap<Key, Fetched>,
    /// Each flattened parent, with the length of its chain.
    parents: HashMap<Key, (Node, usize)>,
    /// The files being flattened, outermost first.
    chain: Vec<Key>,
    /// The longest chain below the file being flattened.
    longest: usize,
    used: HashMap<AssetPath<'static>, Option<Vec<u8>>>,
    images: Vec<(AssetPath<'static>, Place)>,
    remarks: Vec<Problem>,
}

impl Reader {
    /// Fetches every RON file within reach, so that the rest need not wait.
    async fn fetch(&mut self, root: &Layer, source: &impl Source) {
        let mut queue: VecDeque<_> = root.links.iter().map(|link| (link.clone(), 1)).collect();
        let mut seen = HashSet::new();
        while let Some((link, depth)) = queue.pop_front() {
            let Some(format) = link.format else { continue };
            let key = (link.path.clone(), format.type_id());
            // A chain of materials may end in a chain of presets.
            if depth > 2 * MAX_CHAIN || !seen.insert(key.clone()) {
                continue;
            }
            let fetched = match source.read(&link.path, MAX_FILE_SIZE + 1).await {
                Ok(bytes) => {
                    let layer = parse(&link.path, &bytes, format, true);
                    let links = layer.iter().flat_map(|layer| &layer.links);
                    queue.extend(links.map(|link| (link.clone(), depth + 1)));
                    Fetched::Read(bytes, layer)
                }
                Err(why) => Fetched::Unreadable(why),
            };
            self.files.insert(key, fetched);
        }
    }

    fn flatten_file(
        &mut self,
        path: &AssetPath<'static>,
        layer: &Layer,
        format: &'static TypeInfo,
    ) -> Result<(Node, usize), Problem> {
        self.chain.push((path.clone(), format.type_id()));
        let outer = std::mem::take(&mut self.longest);
        let mut node = self.flatten(layer.root.clone(), format)?;
        let length = std::mem::replace(&mut self.longest, outer) + 1;
        self.chain.pop();
        if self.chain.is_empty() {
            self.finish(&mut node, format)?;
        }
        Ok((node, length))
    }

    /// Replaces each `extends` in `node` by the fields that it brings.
    fn flatten(&mut self, node: Node, info: &'static TypeInfo) -> Result<Node, Problem> {
        let Node { place, value } = node;
        let value = match (layered(info), value) {
            (Kind::List(item), Value::List(nodes)) => {
                let nodes = nodes.into_iter().map(|node| self.flatten(node, item));
                Value::List(nodes.collect::<Result<_, _>>()?)
            }
            (Kind::Record(fields), Value::Record(mut record)) => {
                for field in fields.iter() {
                    if let Some(node) = record.take(field.name()) {
                        let node = self.flatten(node, field_type(field))?;
                        record.fields.push((field.name(), node));
                    }
                }
                if let Some(parent) = record.extends.take() {
                    let parent = self.flatten(*parent, info)?;
                    record = self.merge(parent, record, info)?;
                }
                Value::Record(record)
            }
            (_, value) => value,
        };
        Ok(Node { place, value })
    }

    /// Lays `over` on `base`, field by field.
    fn merge(
        &mut self,
        base: Node,
        mut over: Record,
        info: &'static TypeInfo,
    ) -> Result<Record, Problem> {
        let base = match &base.value {
            Value::Link(path) => self.parent(path, &base.place, info)?,
            _ => base,
        };
        let (Kind::Record(fields), Value::Record(mut base)) = (layered(info), base.value) else {
            return Ok(over);
        };
        for field in fields.iter() {
            let name = field.name();
            let merged = match (base.take(name), over.take(name)) {
                (Some(base), Some(Node { place, value })) => {
                    let value = match value {
                        Value::Record(record) if !record.whole => {
                            Value::Record(self.merge(base, record, field_type(field))?)
                        }
                        value => value,
                    };
                    Some(Node { place, value })
                }
                (base, over) => over.or(base),
            };
            over.fields.extend(merged.map(|node| (name, node)));
        }
        Ok(over)
    }

    fn parent(
        &mut self,
        path: &AssetPath<'static>,
        place: &Place,
        info: &'static TypeInfo,
    ) -> Result<Node, Problem> {
        let format = record_type(info);
        let key = (path.clone(), format.type_id());
        if let Some(start) = self.chain.iter().position(|link| *link == key) {
            let cycle = self.chain[start..].iter().chain([&key]);
            let cycle: Vec<_> = cycle.map(|(path, _)| path_text(path)).collect();
            return Err(place.error(format!("`extends` forms a cycle: {}", cycle.join(" -> "))));
        }
        let too_long = || {
            place.error(format!(
                "the `extends` chain is over {MAX_CHAIN} files long"
            ))
        };
        let above = self.chain.iter().filter(|link| link.1 == key.1).count();
        if !self.parents.contains_key(&key) {
            let layer = match self.files.get(&key) {
                Some(Fetched::Read(bytes, layer)) if above < MAX_CHAIN => {
                    self.used.insert(path.clone(), Some(bytes.clone()));
                    layer.clone()?
                }
                Some(Fetched::Unreadable(why)) => {
                    self.used.insert(path.clone(), None);
                    return Err(unreadable(place, path, why));
                }
                _ => return Err(too_long()),
            };
            let flattened = self.flatten_file(path, &layer, format)?;
            self.parents.insert(key.clone(), flattened);
        }
        let (node, length) = &self.parents[&key];
        if above + length > MAX_CHAIN {
            return Err(too_long());
        }
        if above > 0 {
            self.longest = self.longest.max(*length);
        }
        Ok(node.clone())
    }

    /// Checks what only the merged whole shows: missing files, and presets whose layers disagree.
    fn finish(&mut self, node: &mut Node, info: &'static TypeInfo) -> Result<(), Problem> {
        match (layered(info), &mut node.value) {
            (Kind::Image, Value::Link(path)) => {
                self.images.push((path.clone(), node.place.clone()))
            }
            (_, Value::Link(path)) => {
                let key = (path.clone(), TypeId::of::<SamplerPreset>());
                if let Some(Fetched::Unreadable(why)) = self.files.get(&key) {
                    self.used.insert(path.clone(), None);
                    return Err(unreadable(&node.place, path, why));
                }
            }
            (Kind::List(item), Value::List(nodes)) => {
                for node in nodes {
                    self.finish(node, item)?;
                }
            }
            (Kind::Record(fields), Value::Record(_)) if fields.is::<SamplerPreset>() => {
                self.finish_preset(node)?;
            }
            (Kind::Record(fields), Value::Record(record)) => {
                for (name, node) in &mut record.fields {
                    if let Some(field) = fields.field(name) {
                        self.finish(node, field_type(field))?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn finish_preset(&mut self, node: &mut Node) -> Result<(), Problem> {
        let preset: SamplerPreset = node.typed(&mut ());
        if let (Some(filter), Value::Record(record)) =
            (preset.filter_against_anisotropy(), &mut node.value)
            && let (Some(mut anisotropy), Some(nearest)) =
                (record.take("anisotropy"), record.get(filter))
        {
            self.remarks.push(Problem {
                severity: Severity::Notice,
                ..nearest.place.error(format!(
                    "`anisotropy` is dropped, because `{filter}` is Nearest in another layer"
                ))
            });
            anisotropy.value = Value::Leaf(Arc::new(1_u32));
            record.fields.push(("anisotropy", anisotropy));
        }
        let preset: SamplerPreset = node.typed(&mut ());
        preset.validate().map_err(|flaw| node.locate(flaw))
    }
}

/// The type whose fields a value of `info` lists: through `Option`, and inline for a preset.
fn record_type(info: &'static TypeInfo) -> &'static TypeInfo {
    match Kind::of(info) {
        Kind::Optional(inner) => record_type(inner),
        Kind::Preset => SamplerPreset::type_info(),
        _ => info,
    }
}

fn layered(info: &'static TypeInfo) -> Kind {
    Kind::of(record_type(info))
}
