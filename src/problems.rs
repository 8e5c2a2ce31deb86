//! The one list of errors and notices that the log, `texel check` and the editor read.

use std::{collections::BTreeMap, fmt};

use bevy::{
    asset::{AssetPath, UntypedAssetId},
    platform::collections::HashMap,
    prelude::*,
};

/// How serious a [`Problem`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Reflect)]
pub enum Severity {
    /// Something was refused; the last good value or a fallback is in use.
    Error,
    /// Something applies only in part.
    Notice,
}

/// A place in a text file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Reflect)]
pub struct Position {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1.
    pub column: usize,
}

/// One error or notice. It displays as `file:line:column: error: message`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Reflect)]
pub struct Problem {
    /// Whether something was refused.
    pub severity: Severity,
    /// The asset path, or a description of a value made in code.
    pub file: String,
    /// Where in the file, for a problem that has a place.
    pub position: Option<Position>,
    /// The cause.
    pub message: String,
}

impl Problem {
    pub(crate) fn error(file: impl ToString, message: impl ToString) -> Self {
        Self {
            severity: Severity::Error,
            file: file.to_string(),
            position: None,
            message: message.to_string(),
        }
    }

    pub(crate) fn notice(file: impl ToString, message: impl ToString) -> Self {
        Self {
            severity: Severity::Notice,
            ..Self::error(file, message)
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file)?;
        if let Some(Position { line, column }) = self.position {
            write!(f, ":{line}:{column}")?;
        }
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Notice => "notice",
        };
        write!(f, ": {severity}: {}", self.message)
    }
}

impl std::error::Error for Problem {}

/// A value that breaks a rule of its type.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("`{field}` {reason}")]
pub struct Flaw {
    /// The field, with dots between the levels: `rules.2.path`.
    pub field: String,
    /// The rest of a sentence that starts with the field.
    pub reason: String,
}

impl Flaw {
    /// A flaw that displays as `` `field` reason``.
    pub fn new(field: impl ToString, reason: impl ToString) -> Self {
        Self {
            field: field.to_string(),
            reason: reason.to_string(),
        }
    }

    pub(crate) fn within(self, parent: impl fmt::Display) -> Self {
        match self.field.as_str() {
            "" => Self::new(parent, self.reason),
            field => Self::new(format!("{parent}.{field}"), self.reason),
        }
    }
}

/// What found a problem, and so may withdraw it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    File(AssetPath<'static>),
    Asset(UntypedAssetId),
    /// The check of an asset's value, which code may have made or changed.
    Value(UntypedAssetId),
    /// What a converted material cannot show.
    Conversion(UntypedAssetId),
    /// The maps of a material that the device has no room for.
    Room(UntypedAssetId),
    Camera(Entity, &'static str),
    Setting(&'static str),
}

/// Every current error and notice. Each is logged once, and leaves the list when it is mended.
#[derive(Resource, Default)]
pub struct Problems {
    by_owner: HashMap<Owner, Vec<Problem>>,
    /// How many owners report each problem: a broken parent file is one problem, not one a child.
    counts: BTreeMap<Problem, usize>,
}

impl Problems {
    /// All problems, errors first.
    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.counts.keys()
    }

    /// The errors alone.
    pub fn errors(&self) -> impl Iterator<Item = &Problem> {
        self.iter().take_while(|p| p.severity == Severity::Error)
    }

    /// Replaces what `owner` reported before, and logs what is new.
    pub(crate) fn set(&mut self, owner: Owner, problems: Vec<Problem>) {
        for problem in problems.iter().filter(|p| !self.counts.contains_key(p)) {
            match problem.severity {
                Severity::Error => error!("{problem}"),
                Severity::Notice => warn!("{problem}"),
            }
        }
        self.set_unlogged(owner, problems);
    }

    /// As [`set`](Self::set), for a failed load, which Bevy logs itself.
    pub(crate) fn set_unlogged(&mut self, owner: Owner, problems: Vec<Problem>) {
        for problem in &problems {
            *self.counts.entry(problem.clone()).or_default() += 1;
        }
        let withdrawn = if problems.is_empty() {
            self.by_owner.remove(&owner)
        } else {
            self.by_owner.insert(owner, problems)
        };
        for problem in withdrawn.into_iter().flatten() {
            match self.counts.get_mut(&problem) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.counts.remove(&problem)),
            }
        }
    }

    /// Reports an asset's flaw, or that it has none. Only the first of a run is logged, since a
    /// value that is animated out of its range has a new one in each frame.
    pub(crate) fn set_flaw<A: Asset>(
        &mut self,
        server: &AssetServer,
        id: AssetId<A>,
        flaw: Option<Flaw>,
    ) {
        let owner = Owner::Value(id.untyped());
        let problem = flaw.map(|flaw| Problem::error(asset_name(server, id), flaw));
        match self.by_owner.contains_key(&owner) {
            true => self.set_unlogged(owner, Vec::from_iter(problem)),
            false => self.set(owner, Vec::from_iter(problem)),
        }
    }

    pub(crate) fn clear(&mut self, owner: Owner) {
        self.set_unlogged(owner, Vec::new());
    }
}

/// How messages name an asset: by its path, or else as made in code.
pub(crate) fn asset_name<A: Asset>(server: &AssetServer, id: AssetId<A>) -> String {
    server.get_path(id).map_or_else(
        || format!("{} made in code", A::short_type_path()),
        |path| path_text(&path),
    )
}

/// An asset path with forward slashes on every platform.
pub(crate) fn path_text(path: &AssetPath) -> String {
    path.to_string().replace('\\', "/")
}
