//! Open files. An edit changes a file's text, and the game reads that text in place of the file,
//! so what is seen is always what a save would give.

use std::collections::BTreeMap;

use bevy::{
    asset::AssetPath,
    prelude::*,
    reflect::{TypeInfo, Typed},
    tasks::{IoTaskPool, Task, futures::check_ready},
};

use super::{
    disk::{self, Disk},
    splice,
};
use crate::file::{
    Format,
    kinds::{FileKind, with_format},
    loader::{Files, Watched},
    read::{Source, check_alone},
    syntax::{MAX_FILE_SIZE, decode},
};

pub(super) struct Document {
    pub path: AssetPath<'static>,
    pub kind: FileKind,
    disk: Disk,
    pub text: String,
    /// The file as it was last read or written; `None` until it has been read.
    on_disk: Option<Vec<u8>>,
    /// What the file became while there were unsaved edits.
    pub conflict: Option<Vec<u8>>,
    /// Why the last edit or save was refused.
    pub error: Option<String>,
    pub undo: Vec<String>,
    pub redo: Vec<String>,
    /// The field that is being dragged or typed in, whose edits make one undo step.
    gesture: Option<String>,
    /// The draft that the game has.
    published: Option<String>,
    pub asset: UntypedHandle,
    watch: Handle<Watched>,
    reading: Option<Task<Result<Vec<u8>, String>>>,
}

fn start_reading(server: &AssetServer, path: &AssetPath<'static>) -> Task<Result<Vec<u8>, String>> {
    let (server, path) = (server.clone(), path.clone());
    IoTaskPool::get().spawn(async move { server.read(&path, MAX_FILE_SIZE + 1).await })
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

    pub(super) fn format(&self) -> (&'static TypeInfo, bool) {
        with_format!(self.kind, T => (T::type_info(), T::EXTENDS))
    }

    /// The asset as the game has it, with what it inherits.
    pub(super) fn live<'w>(&self, world: &'w World) -> Option<&'w dyn PartialReflect> {
        with_format!(self.kind, T => Some(world.get_resource::<Assets<T>>()?.get(self.asset.id().typed::<T>())?))
    }

    /// The text after these changes, unless they would break a sound file.
    pub(super) fn with(&self, changes: &[(String, Option<String>)]) -> Result<String, String> {
        let mut changes = changes.iter();
        let text = changes.try_fold(self.text.clone(), |text, (path, value)| {
            splice::set(&text, path, value.as_deref())
        })?;
        let check = |text| with_format!(self.kind, T => check_alone::<T>(&self.path, text));
        match check(&text) {
            Err(problem) if check(&self.text).is_ok() => Err(problem.message),
            _ => Ok(text),
        }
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
        self.undo.push(std::mem::replace(&mut self.text, text));
        self.redo.clear();
        (self.gesture, self.error) = (None, None);
    }

    pub(super) fn step(&mut self, back: bool) {
        let (from, to) = if back {
            (&mut self.undo, &mut self.redo)
        } else {
            (&mut self.redo, &mut self.undo)
        };
        if let Some(text) = from.pop() {
            to.push(std::mem::replace(&mut self.text, text));
            (self.gesture, self.error) = (None, None);
        }
    }

    /// Goes back to the file, in a step that can be undone.
    pub(super) fn revert(&mut self) {
        self.keep_mine();
        self.replace(decode(self.on_disk.as_deref().unwrap_or_default()));
    }

    /// Settles a conflict, so that the next save replaces the file.
    pub(super) fn keep_mine(&mut self) {
        self.on_disk = self.conflict.take().or(self.on_disk.take());
    }

    fn file_is_now(&mut self, bytes: Vec<u8>) {
        if self.on_disk.as_ref() == Some(&bytes) {
            self.conflict = None;
        } else if self.is_unsaved() && decode(&bytes) != self.text {
            self.conflict = Some(bytes);
        } else {
            // Older steps would silently take back what was changed outside.
            self.undo.clear();
            self.redo.clear();
            (self.text, self.on_disk, self.conflict, self.error) =
                (decode(&bytes), Some(bytes), None, None);
        }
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

#[derive(Resource, Default)]
pub(super) struct Documents {
    pub open: BTreeMap<String, Document>,
    pub disk: Disk,
}

impl Documents {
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
                undo: Vec::new(),
                redo: Vec::new(),
                gesture: None,
                published: None,
                asset: with_format!(kind, T => server.load::<T>(path).untyped()),
                watch: server.load(path),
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
    mut changes: MessageReader<AssetEvent<Watched>>,
    mut files: ResMut<Files>,
    server: Res<AssetServer>,
) {
    let changes: Vec<_> = changes.read().collect();
    for document in documents.open.values_mut() {
        if changes
            .iter()
            .any(|change| change.is_modified(&document.watch) || change.is_added(&document.watch))
        {
            document.reading = Some(start_reading(&server, &document.path));
        }
        if let Some(result) = document.reading.as_mut().and_then(check_ready) {
            document.reading = None;
            match result {
                Ok(bytes) if bytes.len() <= MAX_FILE_SIZE => document.file_is_now(bytes),
                Ok(_) => document.error = Some("the file is over the limit of 1 MiB".into()),
                Err(why) => document.error = Some(why),
            }
        }
        let draft = document.is_unsaved().then_some(&document.text);
        if draft != document.published.as_ref() {
            document.published = draft.cloned();
            files.set_draft(&document.path, draft.cloned());
        }
    }
}
