//! Reads a file with everything that it extends.

use std::{any::TypeId, collections::VecDeque, sync::Arc};

use bevy::{
    asset::AssetPath,
    platform::collections::{HashMap, HashSet},
    prelude::*,
    reflect::TypeInfo,
    tasks::ConditionalSendFuture,
};

use super::{
    attributes::Layered,
    check::{CheckedFile, Link},
    formats::FileKind,
    node::{Handles, Node, Origin, Record, Value},
    schema::{Kind, field_type},
    syntax::{MAX_FILE_SIZE, decode},
};
use crate::problems::{Position, Problem, Severity, path_text};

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
pub(crate) struct Reading {
    pub value: Result<Box<dyn Reflect>, Problem>,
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
    Read(Vec<u8>, Result<Arc<CheckedFile>, Problem>),
}

fn parse(
    path: &AssetPath<'static>,
    bytes: &[u8],
    format: &'static TypeInfo,
    extends: bool,
) -> Result<Arc<CheckedFile>, Problem> {
    if bytes.len() > MAX_FILE_SIZE {
        let start = Origin {
            file: path.clone(),
            position: Position { line: 1, column: 1 },
        };
        return Err(start.error("the file is over the limit of 1 MiB"));
    }
    CheckedFile::parse(path, &decode(bytes), format, extends).map(Arc::new)
}

/// Reads `bytes`, the content of `path`, as a file of this kind.
pub(crate) async fn read(
    kind: FileKind,
    path: &AssetPath<'static>,
    bytes: &[u8],
    source: &impl Source,
    mut handles: Handles<'_, '_>,
) -> Reading {
    let mut flattener = Flattener::default();
    let (value, links) = match parse(path, bytes, kind.schema, kind.extends) {
        Ok(checked) => {
            flattener.fetch(&checked, source).await;
            let value = flattener.flatten_file(path, &checked, kind.schema);
            let value = value.and_then(|(node, _)| node.typed(kind, &mut handles));
            (value, checked.links.clone())
        }
        Err(problem) => (Err(problem), Vec::new()),
    };
    // On the web this check would download each image a second time.
    let images = std::mem::take(&mut flattener.images);
    for (image, origin) in images.into_iter().filter(|_| !cfg!(target_family = "wasm")) {
        let file = image.without_label().clone_owned();
        if let Err(why) = source.read(&file, 0).await {
            flattener.remarks.push(unreadable(&origin, &image, &why));
            flattener.used.insert(file, None);
        }
    }
    flattener.remarks.sort();
    flattener.remarks.dedup();
    Reading {
        value,
        remarks: flattener.remarks,
        depends_on: flattener.used.into_iter().collect(),
        links,
    }
}

/// Reads a file's own text, without what it extends or names.
pub(crate) fn read_alone(
    kind: FileKind,
    path: &AssetPath<'static>,
    text: &str,
) -> Result<Box<dyn Reflect>, Problem> {
    let checked = parse(path, text.as_bytes(), kind.schema, kind.extends)?;
    checked.root.typed(kind, &mut default())
}

fn unreadable(origin: &Origin, path: &AssetPath, why: &str) -> Problem {
    origin.error(format!("cannot read \"{}\": {why}", path_text(path)))
}

/// Merges a file with what it extends.
#[derive(Default)]
struct Flattener {
    files: HashMap<Key, Fetched>,
    /// Each flattened parent, with the length of its chain.
    parents: HashMap<Key, (Node, usize)>,
    /// The files being flattened, outermost first.
    chain: Vec<Key>,
    /// The longest chain below the file being flattened.
    longest: usize,
    used: HashMap<AssetPath<'static>, Option<Vec<u8>>>,
    images: Vec<(AssetPath<'static>, Origin)>,
    remarks: Vec<Problem>,
}

impl Flattener {
    /// Fetches every RON file within reach, so that the rest need not wait.
    async fn fetch(&mut self, root: &CheckedFile, source: &impl Source) {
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
                    let checked = parse(&link.path, &bytes, format, true);
                    let links = checked.iter().flat_map(|checked| &checked.links);
                    queue.extend(links.map(|link| (link.clone(), depth + 1)));
                    Fetched::Read(bytes, checked)
                }
                Err(why) => Fetched::Unreadable(why),
            };
            self.files.insert(key, fetched);
        }
    }

    fn flatten_file(
        &mut self,
        path: &AssetPath<'static>,
        checked: &CheckedFile,
        format: &'static TypeInfo,
    ) -> Result<(Node, usize), Problem> {
        self.chain.push((path.clone(), format.type_id()));
        let outer = std::mem::take(&mut self.longest);
        let mut node = self.flatten(checked.root.clone(), format)?;
        let length = std::mem::replace(&mut self.longest, outer) + 1;
        self.chain.pop();
        if self.chain.is_empty() {
            self.finish(&mut node, format)?;
        }
        Ok((node, length))
    }

    /// Replaces each `extends` in `node` by the fields that it brings.
    fn flatten(&mut self, node: Node, info: &'static TypeInfo) -> Result<Node, Problem> {
        let Node { origin, value } = node;
        let value = match (listed(info), value) {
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
        Ok(Node { origin, value })
    }

    /// Lays `over` on `base`, field by field.
    fn merge(
        &mut self,
        base: Node,
        mut over: Record,
        info: &'static TypeInfo,
    ) -> Result<Record, Problem> {
        let base = match &base.value {
            Value::Link(path) => self.parent(path, &base.origin, info)?,
            _ => base,
        };
        let (Kind::Record(fields), Value::Record(mut base)) = (listed(info), base.value) else {
            return Ok(over);
        };
        for field in fields.iter() {
            let name = field.name();
            let merged = match (base.take(name), over.take(name)) {
                (Some(base), Some(Node { origin, value })) => {
                    let value = match value {
                        Value::Record(record) if !record.whole => {
                            Value::Record(self.merge(base, record, field_type(field))?)
                        }
                        value => value,
                    };
                    Some(Node { origin, value })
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
        origin: &Origin,
        info: &'static TypeInfo,
    ) -> Result<Node, Problem> {
        let format = record_type(info);
        let key = (path.clone(), format.type_id());
        if let Some(start) = self.chain.iter().position(|link| *link == key) {
            let cycle = self.chain[start..].iter().chain([&key]);
            let cycle: Vec<_> = cycle.map(|(path, _)| path_text(path)).collect();
            return Err(origin.error(format!("`extends` forms a cycle: {}", cycle.join(" -> "))));
        }
        let too_long = || {
            origin.error(format!(
                "the `extends` chain is over {MAX_CHAIN} files long"
            ))
        };
        let above = self.chain.iter().filter(|link| link.1 == key.1).count();
        if !self.parents.contains_key(&key) {
            let checked = match self.files.get(&key) {
                Some(Fetched::Read(bytes, checked)) if above < MAX_CHAIN => {
                    self.used.insert(path.clone(), Some(bytes.clone()));
                    checked.clone()?
                }
                Some(Fetched::Unreadable(why)) => {
                    self.used.insert(path.clone(), None);
                    return Err(unreadable(origin, path, why));
                }
                _ => return Err(too_long()),
            };
            let flattened = self.flatten_file(path, &checked, format)?;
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
        match (listed(info), &mut node.value) {
            (Kind::Image | Kind::Text, Value::Link(path)) => {
                self.images.push((path.clone(), node.origin.clone()))
            }
            (_, Value::Link(path)) => {
                let key = (path.clone(), record_type(info).type_id());
                if let Some(Fetched::Unreadable(why)) = self.files.get(&key) {
                    self.used.insert(path.clone(), None);
                    return Err(unreadable(&node.origin, path, why));
                }
            }
            (Kind::List(item), Value::List(nodes)) => {
                for node in nodes {
                    self.finish(node, item)?;
                }
            }
            (Kind::Record(fields), Value::Record(_)) if let Some(layered) = Layered::of(fields) => {
                self.settle(node, record_type(info), layered)?;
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

    fn settle(
        &mut self,
        node: &mut Node,
        format: &'static TypeInfo,
        layered: &Layered,
    ) -> Result<(), Problem> {
        if let Some(concession) = (layered.settle)(&*node.reflected(format, &mut default()))
            && let Value::Record(record) = &mut node.value
            && let (Some(mut loser), Some(winner)) =
                (record.take(concession.field), record.get(concession.winner))
        {
            self.remarks.push(Problem {
                severity: Severity::Notice,
                ..winner.origin.error(concession.notice)
            });
            loser.value = Value::Leaf(concession.value.into());
            record.fields.push((concession.field, loser));
        }
        (layered.check)(&*node.reflected(format, &mut default())).map_err(|flaw| node.locate(flaw))
    }
}

/// The type whose fields a value of `info` lists: through `Option`, and inline for a preset.
fn record_type(info: &'static TypeInfo) -> &'static TypeInfo {
    match Kind::of(info) {
        Kind::Optional(inner) => record_type(inner),
        Kind::Embedded(embeds) => embeds.format,
        _ => info,
    }
}

fn listed(info: &'static TypeInfo) -> Kind {
    Kind::of(record_type(info))
}
