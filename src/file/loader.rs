//! Loads formats through the asset server, and reloads a file when one that it rests on changes.
//!
//! Bevy's own loader dependencies do not serve: it records none for a failed load or a missing
//! file, so mending a parent would not mend its children, and it follows a cycle for ever.

use std::{collections::VecDeque, marker::PhantomData, sync::Arc};

use bevy::{
    asset::{
        AssetLoadFailedEvent, AssetLoader, AssetPath, AssetTrackingSystems, LoadContext, io::Reader,
    },
    platform::collections::{HashMap, HashSet},
    prelude::*,
    tasks::IoTaskPool,
};

use super::{
    Format,
    formats::{FileKind, Formats},
    node::Handles,
    shared::{Dependency, Shared, read_up_to},
    syntax::MAX_FILE_SIZE,
    watch::{self, Lookout, Watcher},
};
use crate::{
    problems::{Owner, Problem, Problems, path_text},
    schedule::{SchedulePlugin, TexelSystems, add_once, ensure_asset},
};

/// How many files are loaded again at once. Each takes a thread of a pool that has 500, and a full
/// pool stalls for a second.
const RELOADS_AT_ONCE: usize = 128;

/// Makes `T`, the type of `kind`, an asset that loads from its files.
pub(crate) fn register_format<T: Format>(app: &mut App, kind: FileKind) {
    if !app.world().contains_resource::<Files>() {
        add_once::<SchedulePlugin>(app);
        let shared = Shared::default();
        shared.lock().server = Some(app.world().resource::<AssetServer>().clone());
        watch::plugin(app);
        app.insert_resource(Files {
            shared,
            loaded: default(),
            reads: 0,
            stale: default(),
            reloading: default(),
            queued: default(),
            lookout: default(),
        })
        .add_systems(
            PreUpdate,
            take_rereads
                .run_if(|files: Res<Files>| !files.reloading.is_empty())
                .after(AssetTrackingSystems),
        )
        .add_systems(Last, follow_files.in_set(TexelSystems::Files));
    }
    ensure_asset::<T>(app);
    let shared = app.world().resource::<Files>().shared.clone();
    app.world_mut()
        .get_resource_or_init::<Formats>()
        .0
        .push(kind);
    app.register_asset_reflect::<T>()
        .register_asset_loader(FormatLoader::<T>(shared, kind, PhantomData))
        .add_systems(
            Last,
            stand_in::<T>
                .run_if(on_message::<AssetEvent<T>>.or_eager(on_message::<AssetLoadFailedEvent<T>>))
                .in_set(TexelSystems::Files)
                .ambiguous_with(TexelSystems::Files),
        );
}

#[derive(TypePath)]
struct FormatLoader<T>(Shared, FileKind, PhantomData<T>);

impl<T: Format> AssetLoader for FormatLoader<T> {
    type Asset = T;
    type Settings = ();
    type Error = Problem;

    async fn load(
        &self,
        reader: &mut dyn Reader,
        _: &(),
        context: &mut LoadContext<'_>,
    ) -> Result<T, Problem> {
        let path = context.path().clone();
        let bytes = match self.0.draft(&path) {
            Some(draft) => draft,
            None => read_up_to(reader, MAX_FILE_SIZE + 1)
                .await
                .map_err(|error| Problem::error(path_text(&path), error))?,
        };
        let handles = Handles::Context(context);
        let (value, report) = self
            .0
            .read_file(self.1, path.clone(), &bytes, handles)
            .await;
        let mut shared = self.0.lock();
        match value {
            Ok(_) => shared.texts.insert(path, (self.1, bytes.into())),
            Err(_) => shared.texts.remove(&path),
        };
        shared.reports.push(report);
        Ok(value?.take().expect("the kind was made for this type"))
    }

    fn extensions(&self) -> &[&str] {
        std::slice::from_ref(&self.1.ending)
    }
}

/// The RON files in use.
#[derive(Resource)]
pub(crate) struct Files {
    shared: Shared,
    loaded: HashMap<AssetPath<'static>, Vec<Dependency>>,
    /// How many times a file has been read.
    pub reads: usize,
    stale: HashSet<AssetPath<'static>>,
    /// One reload of a file runs at a time, so that an older result cannot land last.
    reloading: HashSet<AssetPath<'static>>,
    /// Those of them that wait for their turn to be loaded.
    queued: VecDeque<AssetPath<'static>>,
    lookout: Lookout,
}

impl Drop for Files {
    fn drop(&mut self) {
        // The server owns the loaders, so their way back to it would keep both alive.
        self.shared.lock().server = None;
    }
}

impl Files {
    /// How many files are being read again, or wait for it.
    pub(crate) fn reloads(&self) -> usize {
        self.stale.len() + self.reloading.len()
    }
}

#[cfg(feature = "editor")]
impl Files {
    /// Every file that has been read, sound or not.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &AssetPath<'static>> {
        self.loaded.keys()
    }

    /// Has the game use `text` in place of the file, or the file again.
    pub(crate) fn set_draft(&mut self, path: &AssetPath<'static>, text: Option<String>) {
        let mut shared = self.shared.lock();
        match text {
            Some(text) => shared.drafts.insert(path.clone(), text),
            None => shared.drafts.remove(path),
        };
        shared.memo = Some(default());
        shared.texts.remove(path);
        let affected = self.loaded.iter().filter(|(file, dependencies)| {
            *file == path || dependencies.iter().any(|other| other.path == *path)
        });
        self.stale.extend(affected.map(|(file, _)| file.clone()));
    }
}

fn follow_files(
    mut files: ResMut<Files>,
    mut problems: ResMut<Problems>,
    mut watcher: Watcher,
    server: Res<AssetServer>,
) {
    let files = &mut *files;
    let reports = std::mem::take(&mut files.shared.lock().reports);
    files.reads += reports.len();
    for mut report in reports {
        files.reloading.remove(&report.path);
        let owner = Owner::File(report.path.clone());
        if report.refused {
            problems.set_unlogged(owner, report.problems);
        } else {
            problems.set(owner, report.problems);
        }
        for dependency in &mut report.depends_on {
            let watch = || watcher.watch(&dependency.path, dependency.needs_pointer);
            let exists = dependency.fingerprint.is_some();
            dependency.watch = (exists && server.watching_for_changes()).then(watch);
        }
        files.loaded.insert(report.path, report.depends_on);
    }

    let changed: HashMap<_, _> = watcher.changes().into_iter().collect();
    let dependencies = files.loaded.values().flatten();
    let missing = dependencies.filter(|dependency| dependency.fingerprint.is_none());
    let found = files
        .lookout
        .found(missing.map(|dependency| &dependency.path), &server);
    if !changed.is_empty() || !found.is_empty() {
        files.shared.lock().memo = Some(default());
        // A file that is being read may have got any version, whichever it had before.
        let outdated = |file, dependency: &Dependency| match dependency.fingerprint {
            Some(then) => changed
                .get(&dependency.path)
                .is_some_and(|now| *now != then || files.reloading.contains(file)),
            None => found.contains(&dependency.path),
        };
        let stale = files
            .loaded
            .iter()
            .filter(|(file, all)| all.iter().any(|dependency| outdated(*file, dependency)));
        files.stale.extend(stale.map(|(path, _)| path.clone()));
    }

    let (mut shared, mut known) = (files.shared.lock(), Vec::new());
    files.stale.retain(|path| {
        let starts = files.reloading.insert(path.clone());
        match shared.texts.get(path).filter(|_| starts) {
            Some(text) => known.push((path.clone(), text.clone())),
            None => files.queued.extend(starts.then(|| path.clone())),
        }
        !starts
    });
    shared.memo.take_if(|_| files.reloading.is_empty());
    // Without threads, a task runs as it is spawned, and would find the lock taken.
    drop(shared);
    if !known.is_empty() {
        IoTaskPool::get()
            .spawn(files.shared.clone().reread(known, server.clone()))
            .detach();
    }
    let running = files.reloading.len().saturating_sub(files.queued.len());
    let room = RELOADS_AT_ONCE
        .saturating_sub(running)
        .max(1)
        .min(files.queued.len());
    files
        .queued
        .drain(..room)
        .for_each(|path| server.reload(path));
}

/// Puts in each value that was read from memory, or else has its file loaded.
fn take_rereads(world: &mut World) {
    let shared = world.resource::<Files>().shared.clone();
    let mut shared = shared.lock();
    for ((kind, text), value, report) in std::mem::take(&mut shared.rereads) {
        // The file itself may have been saved meanwhile.
        let is_current = shared
            .texts
            .get(&report.path)
            .is_some_and(|now| Arc::ptr_eq(&now.1, &text));
        let value = value.filter(|_| is_current);
        match value.is_some_and(|value| (kind.replace)(world, &report.path, value)) {
            true => shared.reports.push(report),
            false => world.resource_mut::<Files>().queued.push_back(report.path),
        }
    }
}

/// Covers for files that cannot be loaded, and forgets those that the game has dropped.
fn stand_in<T: Format>(
    mut failures: MessageReader<AssetLoadFailedEvent<T>>,
    mut events: MessageReader<AssetEvent<T>>,
    mut assets: ResMut<Assets<T>>,
    mut paths: Local<HashMap<AssetId<T>, AssetPath<'static>>>,
    mut files: ResMut<Files>,
    mut problems: ResMut<Problems>,
    server: Res<AssetServer>,
) {
    for failure in failures.read() {
        if server.get_path(failure.id).is_none() {
            continue;
        }
        paths.insert(failure.id, failure.path.clone());
        if let bevy::asset::AssetLoadError::AssetReaderError(error) = &failure.error {
            let problem = Problem::error(path_text(&failure.path), error);
            problems.set_unlogged(Owner::File(failure.path.clone()), vec![problem]);
            files.reloading.remove(&failure.path);
            files.shared.lock().texts.remove(&failure.path);
        }
        if let Some(fallback) = T::fallback().filter(|_| !assets.contains(failure.id)) {
            assets.insert(failure.id, fallback).ok();
        }
    }
    for event in events.read() {
        match *event {
            AssetEvent::Added { id } => {
                paths.extend(server.get_path(id).map(|path| (id, path.into_owned())));
            }
            AssetEvent::Unused { id } => {
                let path = paths.remove(&id);
                if let Some(path) = path.filter(|path| server.get_handle::<T>(path).is_none()) {
                    files.loaded.remove(&path);
                    files.shared.lock().texts.remove(&path);
                    files.reloading.remove(&path);
                    files.stale.remove(&path);
                    problems.clear(Owner::File(path));
                }
            }
            _ => {}
        }
    }
}
