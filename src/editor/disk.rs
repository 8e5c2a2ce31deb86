//! The asset folder: what is in it, and writing to it without losing anything.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use bevy::{asset::AssetPath, prelude::*};

/// Bounds the search where the asset root is some huge folder, as it can be in `texel view`.
const MOST_FILES: usize = 100_000;

/// `None` on the web, which has no folder to write to.
#[derive(Clone, Default)]
pub(super) struct Disk(Option<PathBuf>);

impl Disk {
    pub(super) fn of(app: &App) -> Self {
        #[cfg(not(target_family = "wasm"))]
        let base = Some(bevy::asset::io::file::FileAssetReader::get_base_path());
        #[cfg(target_family = "wasm")]
        let base = None::<PathBuf>;
        let plugins = app.get_added_plugins::<AssetPlugin>();
        Self(
            base.zip(plugins.first())
                .map(|(base, plugin)| base.join(&plugin.file_path)),
        )
    }

    /// Whether `path` is a file in the folder, and not embedded or from another source.
    pub(super) fn holds(&self, path: &AssetPath) -> bool {
        self.0.is_some() && path.source().as_str().is_none()
    }

    pub(super) fn files(&self) -> Vec<AssetPath<'static>> {
        let in_root = |root: &PathBuf| {
            let files = walkdir::WalkDir::new(root)
                .into_iter()
                .flatten()
                .take(MOST_FILES);
            files
                .filter_map(|file| Some(file.path().strip_prefix(root).ok()?.to_owned().into()))
                .collect()
        };
        self.0.as_ref().map(in_root).unwrap_or_default()
    }

    /// Where a file really is, after links, which must be inside the folder.
    fn locate(&self, path: &AssetPath) -> io::Result<PathBuf> {
        let outside = || io::Error::other("it is outside the asset folder");
        let root = self
            .0
            .as_ref()
            .filter(|_| self.holds(path) && !path.is_unapproved())
            .ok_or_else(outside)?;
        let (root, file) = (root.canonicalize()?, root.join(path.path()));
        let existing = file
            .ancestors()
            .find(|part| part.exists())
            .ok_or_else(outside)?;
        let rest = file.strip_prefix(existing).map_err(io::Error::other)?;
        let real: PathBuf = existing
            .canonicalize()?
            .components()
            .chain(rest.components())
            .collect();
        if real.starts_with(root) {
            Ok(real)
        } else {
            Err(outside())
        }
    }

    /// The file's bytes, or `None` if it is gone.
    pub(super) fn read(&self, path: &AssetPath) -> io::Result<Option<Vec<u8>>> {
        let file = self.locate(path)?;
        file.exists().then(|| fs::read(file)).transpose()
    }

    pub(super) fn remove(&self, path: &AssetPath) -> io::Result<()> {
        fs::remove_file(self.locate(path)?)
    }

    /// Writes beside the file and renames, so that a crash leaves the old file or the new one.
    pub(super) fn write(
        &self,
        path: &AssetPath,
        bytes: &[u8],
        may_replace: bool,
    ) -> io::Result<()> {
        let file = self.locate(path)?;
        let folder = file.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let create = |path: &Path| fs::File::create_new(path);
        let mut draft = tempfile::Builder::new().make_in(folder, create)?;
        if let Ok(old) = fs::metadata(&file) {
            if !may_replace {
                return Err(io::Error::other("a file of that name exists"));
            } else if old.permissions().readonly() {
                return Err(io::Error::other("the file is read-only"));
            }
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        let kept = if may_replace {
            draft.persist(file)
        } else {
            draft.persist_noclobber(file)
        };
        kept.map(drop).map_err(|error| error.error)
    }
}

/// `text` in the encoding of the file that held `like`, with its byte order mark.
pub(super) fn encode(text: &str, like: &[u8]) -> io::Result<Vec<u8>> {
    let (_, encoding, damaged) = encoding_rs::UTF_8.decode(like);
    if damaged {
        return Err(io::Error::other(
            "it is not UTF-8, so saving would damage its accents; convert it in a text editor",
        ));
    }
    let mark = &like[..encoding_rs::Encoding::for_bom(like).map_or(0, |(_, length)| length)];
    let body = match encoding.name() {
        "UTF-16LE" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.as_bytes().to_vec(),
    };
    Ok([mark, &body].concat())
}

/// The test runs itself as a second process, which saves two texts in turn until it is killed.
#[test]
fn a_killed_save_leaves_the_old_file_or_the_new_one() {
    const FOLDER: &str = "TEXEL_FOLDER_TO_SAVE_IN";
    let texts = [vec![b'a'; 1 << 20], vec![b'b'; 1 << 19]];
    if let Some(folder) = std::env::var_os(FOLDER) {
        let disk = Disk(Some(folder.into()));
        for text in texts.iter().cycle().take(10_000) {
            disk.write(&"a.ron".into(), text, true).unwrap();
        }
        return;
    }
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..20 {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("a.ron");
        let mut saver = std::process::Command::new(std::env::current_exe().unwrap())
            .arg("a_killed_save")
            .env(FOLDER, folder.path())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        while !file.exists() {
            assert_eq!(saver.try_wait().unwrap(), None);
        }
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..20_000)));
        saver.kill().unwrap();
        saver.wait().unwrap();
        assert!(texts.contains(&fs::read(file).unwrap()));
    }
}
