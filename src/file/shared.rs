//! Reading files on other threads: from the asset source, the editor's drafts, or memory.

use std::sync::{Arc, Mutex, MutexGuard};

use async_lock::OnceCell;
use bevy::{
    asset::{
        AssetPath, AssetServerMode,
        io::{AssetReaderError, ErasedAssetReader, Reader},
    },
    platform::collections::HashMap,
    prelude::*,
    tasks::futures_lite::AsyncReadExt,
};

use super::{
    formats::FileKind,
    node::Handles,
    read::{Source, read},
    watch::{self, Watched},
};
use crate::{locking::lock, problems::Problem};

/// What the loaders, on their own threads, share with the main world.
#[derive(Clone, Default)]
pub(super) struct Shared(Arc<Mutex<SharedState>>);

#[derive(Default)]
pub(super) struct SharedState {
    pub server: Option<AssetServer>,
    /// Unsaved text from the editor, which is read in place of the file.
    pub drafts: HashMap<AssetPath<'static>, String>,
    pub reports: Vec<Report>,
    /// While a changed file's children reload: what they read, so that it is read once for all.
    pub memo: Option<Memo>,
    /// What each sound file held when it was last loaded.
    pub texts: HashMap<AssetPath<'static>, Text>,
    pub rereads: Vec<(Text, Option<Box<dyn Reflect>>, Report)>,
}

pub(super) type Text = (FileKind, Arc<[u8]>);

#[derive(Default)]
pub(super) struct Memo {
    /// By path and limit.
    reads: HashMap<(AssetPath<'static>, usize), Arc<OnceCell<Result<Vec<u8>, String>>>>,
    needs_pointer: HashMap<AssetPath<'static>, Arc<OnceCell<bool>>>,
}

pub(super) struct Report {
    pub path: AssetPath<'static>,
    pub refused: bool,
    pub problems: Vec<Problem>,
    pub depends_on: Vec<Dependency>,
}

impl Shared {
    pub(super) fn lock(&self) -> MutexGuard<'_, SharedState> {
        lock(&self.0)
    }

    /// The result of `work`, which runs once for all who find the same cell in the memo.
    async fn once<T: Clone>(
        &self,
        cell_in: impl FnOnce(&mut Memo) -> &mut Arc<OnceCell<T>>,
        work: impl Future<Output = T>,
    ) -> T {
        let cell = self.lock().memo.as_mut().map(|memo| cell_in(memo).clone());
        cell.unwrap_or_default().get_or_init(|| work).await.clone()
    }

    pub(super) async fn read_file(
        &self,
        kind: FileKind,
        path: AssetPath<'static>,
        bytes: &[u8],
        handles: Handles<'_, '_>,
    ) -> (Result<Box<dyn Reflect>, Problem>, Report) {
        let reading = read(kind, &path, bytes, self, handles).await;
        let server = self.lock().server.clone();
        let mut depends_on = Vec::new();
        for (path, bytes) in reading.depends_on {
            depends_on.push(Dependency {
                needs_pointer: match server.as_ref().zip(bytes.as_ref()) {
                    Some((server, bytes)) => {
                        let check = watch::needs_pointer(server, &path, bytes);
                        self.once(
                            |memo| memo.needs_pointer.entry(path.clone()).or_default(),
                            check,
                        )
                        .await
                    }
                    None => false,
                },
                path,
                fingerprint: bytes.as_deref().map(watch::fingerprint),
                watch: None,
            });
        }
        let report = Report {
            path,
            refused: reading.value.is_err(),
            problems: match &reading.value {
                Ok(_) => reading.remarks,
                Err(problem) => vec![problem.clone()],
            },
            depends_on,
        };
        (reading.value, report)
    }

    /// Reads files from the text that they were loaded with, since only what they rest on has changed.
    pub(super) async fn reread(self, files: Vec<(AssetPath<'static>, Text)>, server: AssetServer) {
        for (path, text) in files {
            let (value, report) = self
                .read_file(text.0, path, &text.1, Handles::Server(&server))
                .await;
            self.lock().rereads.push((text, value.ok(), report));
        }
    }

    pub(super) fn draft(&self, path: &AssetPath<'static>) -> Option<Vec<u8>> {
        Some(self.lock().drafts.get(path)?.clone().into_bytes())
    }
}

pub(super) async fn read_up_to(reader: &mut dyn Reader, limit: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    AsyncReadExt::read_to_end(&mut reader.take(limit as u64), &mut bytes).await?;
    Ok(bytes)
}

pub(crate) const NO_SUCH_FILE: &str = "there is no such file (letter case counts)";

/// The source that the game's assets at `path` are read from.
pub(super) fn reader_for<'s>(
    server: &'s AssetServer,
    path: &AssetPath,
) -> Result<&'s dyn ErasedAssetReader, String> {
    let source = server
        .get_source(path.source())
        .map_err(|e| e.to_string())?;
    match server.mode() {
        AssetServerMode::Unprocessed => Ok(source.reader()),
        AssetServerMode::Processed => source.processed_reader().map_err(|e| e.to_string()),
    }
}

/// Reads straight from an asset source, past the editor's drafts.
impl Source for AssetServer {
    async fn read(&self, path: &AssetPath<'static>, limit: usize) -> Result<Vec<u8>, String> {
        let files = reader_for(self, path)?;
        let mut file = files.read(path.path()).await.map_err(|error| match error {
            AssetReaderError::NotFound(_) => NO_SUCH_FILE.to_owned(),
            error => error.to_string(),
        })?;
        let bytes = read_up_to(&mut *file, limit).await;
        bytes.map_err(|error| error.to_string())
    }
}

impl Source for Shared {
    async fn read(&self, path: &AssetPath<'static>, limit: usize) -> Result<Vec<u8>, String> {
        if let Some(draft) = self.draft(path) {
            return Ok(draft);
        }
        let server = self.lock().server.clone().ok_or("the app has ended")?;
        let read = server.read(path, limit);
        self.once(
            |memo| memo.reads.entry((path.clone(), limit)).or_default(),
            read,
        )
        .await
    }
}

pub(super) struct Dependency {
    pub path: AssetPath<'static>,
    /// What the file held when it was read; `None` if it was missing.
    pub fingerprint: Option<u64>,
    pub needs_pointer: bool,
    pub watch: Option<Handle<Watched>>,
}
