//! Open files. An edit changes a file's text, and the game reads that text in place of the file,
//! so what is seen is always what a save would give.

use std::collections::BTreeMap;

use bevy::{
    asset::AssetPath,
    prelude::*,
    tasks::{IoTaskPool, Task, futures::check_ready},
};

use super::{
    disk::{self, Disk},
    history::{Direction, History},
    merge::{Side, merge, with_values_of},
    splice,
    unsaved::Unsaved,
};
use crate::file::{
    Fields,
    formats::FileKind,
    loader::Files,
    read::{Source, read_alone},
    syntax::{MAX_FILE_SIZE, decode},
    watch::{Watched, Watcher, needs_pointer},
};

pub(super) struct Document {
    pub path: AssetPath<'static>,
    pub kind: FileKind,
    disk: Disk,
    pub text: String,
    /// The file as it was last read or written; `None` until it has been read.
    on_disk: Option<Vec<u8>>,
    pub conflict: Option<Conflict>,
    /// Why the last edit or save was refused.
    pub error: Option<String>,
    pub history: History,
    pub set_aside: SetAside,
    /// Edits from an earlier run, which wait for the file to be read.
    pub restoring: Vec<Unsaved>,
    /// The field that is being dragged or typed in, whose edits make one undo step.
    gesture: Option<String>,
    /// The draft that the game has.
    published: Option<String>,
    pub asset: UntypedHandle,
    watch: Option<Handle<Watched>>,
    reading: Option<Reading>,
}

/// What a field held before it was unticked or given another variant, by its path and that
/// variant. `None` is for a value that was inherited.
pub(super) type SetAside = BTreeMap<(String, String), Option<String>>;

/// A change on disk that clashes with unsaved edits.
pub(super) struct Conflict {
    bytes: Vec<u8>,
    /// The fields that clash; none where the two versions cannot be merged at all.
    pub fields: Vec<String>,
}

/// The unsaved edits merged with a change on disk.
struct Merged {
    if_mine_win: String,
    if_theirs_win: String,
    clashes: Vec<String>,
}

/// Gives the file's bytes, and whether it must be watched through a pointer.
type Reading = Task<(Result<Vec<u8>, String>, bool)>;

fn start_reading(server: &AssetServer, path: &AssetPath<'static>) -> Reading {
    let (server, path) = (server.clone(), path.clone());
    IoTaskPool::get().spawn(async move {
        let bytes = server.read(&path, MAX_FILE_SIZE + 1).await;
        let needs_pointer = match &bytes {
            Ok(bytes) => needs_pointer(&server, &path, bytes).await,
            Err(_) => false,
        };
        (bytes, needs_pointer)
    })
}

impl Document {
    pub(super) fn is_ready(&self) -> bool {
        self.on_disk.is_some()
    }

    pub(super) fn is_unsaved(&self) -> bool {
        self.on_disk
            .as_ref()
            .is_some_and(|bytes| decode(bytes) != self.text)
    }

    /// The asset's fields as the game has them, with what it inherits.
    pub(super) fn live<'w>(&self, world: &'w World) -> Fields<'w> {
        (self.kind.live)(world, self.asset.id()).unwrap_or_default()
    }

    /// The text after these changes, unless they would break a sound file.
    pub(super) fn with(&self, changes: &[(String, Option<String>)]) -> Result<String, String> {
        let mut changes = changes.iter();
        let text = changes.try_fold(self.text.clone(), |text, (path, value)| {
            splice::set(&text, path, value.as_deref())
        })?;
        match self.check(&text) {
            Err(why) if self.check(&self.text).is_ok() => Err(why),
            _ => Ok(text),
        }
    }

    fn check(&self, text: &str) -> Result<(), String> {
        read_alone(self.kind, &self.path, text)
            .map(drop)
            .map_err(|problem| problem.message)
    }

    pub(super) fn edit(&mut self, changes: &[(String, Option<String>)]) {
        let Some((field, _)) = changes.last() else {
            return;
        };
        match self.with(changes) {
            Ok(text) if self.gesture.as_ref() == Some(field) => self.text = text,
            Ok(text) if text == self.text => {}
            Ok(text) => {
                self.replace(text);
                self.gesture = Some(field.clone());
            }
            Err(why) => self.error = Some(why),
        }
    }

    fn replace(&mut self, text: String) {
        self.history.record(std::mem::replace(&mut self.text, text));
        (self.gesture, self.error) = (None, None);
    }

    pub(super) fn step(&mut self, direction: Direction) {
        self.history.go(direction, &mut self.text);
        (self.gesture, self.error) = (None, None);
    }

    fn saved_text(&self) -> String {
        decode(self.on_disk.as_deref().unwrap_or_default())
    }

    /// Goes back to the file, in a step that can be undone.
    pub(super) fn revert(&mut self) {
        if let Some(conflict) = self.conflict.take() {
            let merged = self.merged_with(&conflict.bytes);
            self.adopt(conflict.bytes, merged.if_mine_win);
        }
        self.replace(self.saved_text());
    }

    /// Decides a conflict, in a step that leads back to the other side.
    pub(super) fn settle(&mut self, winner: Side) {
        let Some(conflict) = self.conflict.take() else {
            return;
        };
        let merged = self.merged_with(&conflict.bytes);
        let (won, lost) = match winner {
            Side::Mine => (merged.if_mine_win, merged.if_theirs_win),
            Side::Theirs => (merged.if_theirs_win, merged.if_mine_win),
        };
        self.adopt(conflict.bytes, lost);
        self.replace(won);
    }

    fn merged_with(&self, bytes: &[u8]) -> Merged {
        let (base, mine, theirs) = (self.saved_text(), &self.text, decode(bytes));
        let may_be_unsound = self.check(mine).is_err() || self.check(&theirs).is_err();
        let [if_mine_win, if_theirs_win] = [Side::Mine, Side::Theirs].map(|winner| {
            let merge = merge(&base, mine, &theirs, winner);
            merge.filter(|merge| may_be_unsound || self.check(&merge.text).is_ok())
        });
        // Where the values do not go together, each side keeps all of its own.
        let all_mine = || with_values_of(&theirs, mine).unwrap_or(mine.clone());
        let (if_mine_win, clashes) = if_mine_win.map_or_else(
            || (all_mine(), Vec::new()),
            |merge| (merge.text, merge.clashes),
        );
        Merged {
            if_mine_win,
            if_theirs_win: if_theirs_win.map_or(theirs, |merge| merge.text),
            clashes,
        }
    }

    /// Takes `bytes` as the file, and `text` as the file with the unsaved edits.
    fn adopt(&mut self, bytes: Vec<u8>, text: String) {
        self.history
            .record_outside(self.saved_text(), decode(&bytes));
        (self.text, self.on_disk) = (text, Some(bytes));
        (self.conflict, self.gesture, self.error) = (None, None, None);
    }

    fn file_is_now(&mut self, bytes: Vec<u8>) {
        if self.on_disk.as_ref() == Some(&bytes) {
            self.conflict = None;
        } else if !self.is_unsaved() {
            let text = decode(&bytes);
            self.adopt(bytes, text);
        } else {
            let merged = self.merged_with(&bytes);
            if merged.if_mine_win == merged.if_theirs_win {
                self.adopt(bytes, merged.if_mine_win);
            } else {
                let fields = merged.clashes;
                self.conflict = Some(Conflict { bytes, fields });
            }
        }
    }

    fn restore(&mut self) {
        for Unsaved { base, text, .. } in std::mem::take(&mut self.restoring) {
            let merge = merge(&base, &text, &self.text, Side::Mine);
            self.replace(merge.map_or(text, |merge| merge.text));
        }
    }

    /// What would be lost if the game ended now.
    pub(super) fn left_over(&self) -> impl Iterator<Item = Unsaved> {
        let own = self.is_unsaved().then(|| Unsaved {
            path: self.path.to_string(),
            base: self.saved_text(),
            text: self.text.clone(),
        });
        own.into_iter().chain(self.restoring.iter().cloned())
    }

    /// The text for a copy of this file at `path`, in which its relative paths still hold.
    pub(super) fn copy_for(&self, path: &AssetPath) -> Result<String, String> {
        let bytes = self
            .on_disk
            .as_ref()
            .ok_or("the original has not been read")?;
        disk::encode("", bytes).map_err(|error| format!("not copied: {error}"))?;
        Ok(match path.parent() == self.path.parent() {
            true => self.text.clone(),
            false => splice::with_full_paths(&self.text, &self.path),
        })
    }

    pub(super) fn is_writable(&self) -> bool {
        self.disk.holds(&self.path)
    }

    pub(super) fn save(&mut self) {
        let mut write = || {
            if let Some(bytes) = self.disk.read(&self.path)? {
                self.file_is_now(bytes);
            }
            if self.conflict.is_none() && self.is_unsaved() {
                let bytes = disk::encode(&self.text, self.on_disk.as_deref().unwrap_or_default())?;
                self.disk.write(&self.path, &bytes, true)?;
                (self.on_disk, self.reading) = (Some(bytes), None);
            }
            Ok(())
        };
        self.error = write()
            .err()
            .map(|error: std::io::Error| format!("not saved: {error}"));
    }
}

#[derive(Resource)]
pub(super) struct Documents {
    pub open: BTreeMap<String, Document>,
    pub disk: Disk,
    /// Edits that an earlier run left unsaved.
    pub offered: Vec<Unsaved>,
}

impl Documents {
    pub(super) fn new(disk: Disk) -> Self {
        Self {
            open: BTreeMap::new(),
            offered: Vec::new(),
            disk,
        }
    }

    pub(super) fn get(
        &mut self,
        path: &AssetPath<'static>,
        kind: FileKind,
        server: &AssetServer,
    ) -> &mut Document {
        self.open
            .entry(path.to_string())
            .or_insert_with(|| Document {
                path: path.clone(),
                kind,
                disk: self.disk.clone(),
                text: String::new(),
                on_disk: None,
                conflict: None,
                error: None,
                history: default(),
                set_aside: default(),
                restoring: Vec::new(),
                gesture: None,
                published: None,
                asset: (kind.load)(server, path),
                watch: None,
                reading: Some(start_reading(server, path)),
            })
    }

    pub(super) fn unsaved(&mut self) -> impl Iterator<Item = &mut Document> {
        self.open
            .values_mut()
            .filter(|document| document.is_unsaved())
    }

    pub(super) fn save_all(&mut self) {
        self.unsaved().for_each(Document::save);
    }

    pub(super) fn end_gestures(&mut self) {
        self.open
            .values_mut()
            .for_each(|document| document.gesture = None);
    }
}

/// Follows the files on disk, and gives the game each unsaved text.
pub(super) fn follow_documents(
    mut documents: ResMut<Documents>,
    mut watcher: Watcher,
    mut files: ResMut<Files>,
    server: Res<AssetServer>,
) {
    let changes = watcher.changes();
    for document in documents.open.values_mut() {
        if changes.iter().any(|(path, _)| *path == document.path) {
            document.reading = Some(start_reading(&server, &document.path));
        }
        if let Some((result, needs_pointer)) = document.reading.as_mut().and_then(check_ready) {
            document.reading = None;
            if document.watch.is_none() || needs_pointer {
                document.watch = Some(watcher.watch(&document.path, needs_pointer));
            }
            match result {
                Ok(bytes) if bytes.len() <= MAX_FILE_SIZE => document.file_is_now(bytes),
                Ok(_) => document.error = Some("the file is over the limit of 1 MiB".into()),
                Err(why) => document.error = Some(why),
            }
        }
        if document.is_ready() {
            document.restore();
        }
        let draft = document.is_unsaved().then_some(&document.text);
        if draft != document.published.as_ref() {
            document.published = draft.cloned();
            files.set_draft(&document.path, draft.cloned());
        }
    }
}
