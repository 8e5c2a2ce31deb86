//! Has Bevy's file watcher report on any file, whatever its format.
//!
//! The file is loaded as a [`Watched`]. That cannot be done where it has a `.meta` file, as every
//! processed asset does, since that picks the loader. There a small embedded file is loaded, which
//! names the real one and so depends on it. Nothing can depend on a missing file, so a
//! [`Lookout`] waits for those.

use std::{hash::BuildHasher, path::PathBuf, time::Duration};

use bevy::{
    asset::{
        AssetLoader, AssetPath, LoadContext,
        io::{Reader, embedded::EmbeddedAssetRegistry},
    },
    ecs::system::SystemParam,
    platform::{collections::HashSet, hash::FixedHasher, time::Instant},
    prelude::*,
    tasks::{IoTaskPool, Task, futures::check_ready},
};

use super::{
    read::Source,
    shared::{read_up_to, reader_for},
    syntax::MAX_FILE_SIZE,
};

const POINTERS: &str = "bevy_texel/watched";
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub(super) fn plugin(app: &mut App) {
    app.init_asset::<Watched>()
        .register_asset_loader(WatchedLoader);
}

pub(super) fn fingerprint(bytes: &[u8]) -> u64 {
    FixedHasher.hash_one(bytes)
}

/// Whether a file that holds `bytes` must be watched through a pointer.
pub(crate) async fn needs_pointer(
    server: &AssetServer,
    path: &AssetPath<'_>,
    bytes: &[u8],
) -> bool {
    // Through a pointer the whole file is read, so one that is over the limit goes without.
    let (Ok(files), ..=MAX_FILE_SIZE) = (reader_for(server, path), bytes.len()) else {
        return false;
    };
    server.watching_for_changes() && files.read_meta(path.path()).await.is_ok()
}

/// While a handle to one is held, its file's changes are reported.
#[derive(Asset, TypePath)]
pub(crate) struct Watched {
    path: AssetPath<'static>,
    fingerprint: u64,
}

#[derive(TypePath)]
struct WatchedLoader;

impl AssetLoader for WatchedLoader {
    type Asset = Watched;
    type Settings = ();
    type Error = BevyError;

    async fn load(
        &self,
        reader: &mut dyn Reader,
        _: &(),
        context: &mut LoadContext<'_>,
    ) -> Result<Watched> {
        let mut path = context.path().clone();
        let mut bytes = read_up_to(reader, MAX_FILE_SIZE + 1).await?;
        if path.source().as_str() == Some("embedded") && path.path().starts_with(POINTERS) {
            path = AssetPath::try_parse(str::from_utf8(&bytes)?)?.into_owned();
            bytes = context.read_asset_bytes(&path).await?;
        }
        let fingerprint = fingerprint(&bytes);
        Ok(Watched { path, fingerprint })
    }
}

#[derive(SystemParam)]
pub(crate) struct Watcher<'w, 's> {
    server: Res<'w, AssetServer>,
    embedded: Res<'w, EmbeddedAssetRegistry>,
    watched: Res<'w, Assets<Watched>>,
    loads: MessageReader<'w, 's, AssetEvent<Watched>>,
}

impl Watcher<'_, '_> {
    pub(crate) fn watch(&self, path: &AssetPath<'static>, needs_pointer: bool) -> Handle<Watched> {
        if !needs_pointer {
            return self.server.load(path);
        }
        let target = path.to_string().into_bytes();
        let pointer = PathBuf::from(format!("{POINTERS}/{:x}", fingerprint(&target)));
        self.embedded
            .insert_asset(pointer.clone(), &pointer, target);
        self.server
            .load(AssetPath::from(pointer).with_source("embedded"))
    }

    /// The files that may have changed, each with its fingerprint.
    pub(crate) fn changes(&mut self) -> Vec<(AssetPath<'static>, u64)> {
        let loaded = self.loads.read().filter_map(|event| match event {
            AssetEvent::Added { id } | AssetEvent::Modified { id } => self.watched.get(*id),
            _ => None,
        });
        loaded
            .map(|watched| (watched.path.clone(), watched.fingerprint))
            .collect()
    }
}

/// Looks for missing files from time to time.
#[derive(Default)]
pub(super) struct Lookout {
    last_look: Option<Instant>,
    looking: Option<Task<HashSet<AssetPath<'static>>>>,
}

impl Lookout {
    /// Those of `missing` that have been found since the last call.
    pub(super) fn found<'p>(
        &mut self,
        missing: impl Iterator<Item = &'p AssetPath<'static>>,
        server: &AssetServer,
    ) -> HashSet<AssetPath<'static>> {
        if let Some(looking) = &mut self.looking {
            let found = check_ready(looking);
            self.looking.take_if(|_| found.is_some());
            return found.unwrap_or_default();
        }
        if server.watching_for_changes()
            && self.last_look.is_none_or(|at| at.elapsed() > LOOK_EVERY)
        {
            self.last_look = Some(Instant::now());
            let (missing, server): (HashSet<_>, _) = (missing.cloned().collect(), server.clone());
            self.looking =
                (!missing.is_empty()).then(|| IoTaskPool::get().spawn(readable(missing, server)));
        }
        HashSet::new()
    }
}

async fn readable(
    paths: HashSet<AssetPath<'static>>,
    server: AssetServer,
) -> HashSet<AssetPath<'static>> {
    let mut found = HashSet::new();
    for path in paths {
        if server.read(&path, 1).await.is_ok() {
            found.insert(path);
        }
    }
    found
}
