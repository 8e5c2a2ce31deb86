//! `texel check`.

use std::{
    collections::{BTreeSet, HashSet},
    fs::File,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use bevy::{
    asset::AssetPath,
    image::{CompressedImageFormats, ImageSampler, ImageType},
    prelude::*,
    reflect::TypeInfo,
    tasks::{ParallelSlice, TaskPool, block_on},
};

use super::{absolute, locate};
use crate::{
    file::{
        attributes::Layered,
        formats::is_image,
        read::{Source, read},
        shared::NO_SUCH_FILE,
        syntax::MAX_FILE_SIZE,
    },
    plugins::BUILT_IN_FORMATS,
    problems::{Problem, Severity, path_text},
};

struct Folder<'a>(&'a Path);

impl Source for Folder<'_> {
    async fn read(&self, path: &AssetPath<'static>, limit: usize) -> Result<Vec<u8>, String> {
        // Only the game knows its other sources, such as `embedded://`, so they count as sound.
        if path.source().as_str().is_some() {
            return Ok(b"()".to_vec());
        }
        let mut bytes = Vec::with_capacity(limit.min(4096));
        let file = File::open(self.0.join(path.path()));
        match file.and_then(|file| file.take(limit.max(1) as u64).read_to_end(&mut bytes)) {
            Ok(_) => Ok(bytes),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(NO_SUCH_FILE.into()),
            Err(error) => Err(error.to_string()),
        }
    }
}

/// A file to check: its asset root, its path within that, and its format's index unless it is an image.
type Job = (PathBuf, PathBuf, Option<usize>);

fn format_index(schema: &TypeInfo) -> Option<usize> {
    BUILT_IN_FORMATS
        .0
        .iter()
        .position(|kind| kind.schema.type_id() == schema.type_id())
}

fn jobs_for(given: &Path, assets: Option<&Path>) -> Result<Vec<Job>, String> {
    let path = absolute(given)?;
    let job = |file: &Path, fallback: &Path| {
        locate(file, assets, fallback).map(|(root, within)| {
            (
                root,
                within,
                BUILT_IN_FORMATS
                    .of(file)
                    .and_then(|kind| format_index(kind.schema)),
            )
        })
    };
    if !path.is_dir() {
        if BUILT_IN_FORMATS.of(&path).is_none() && !is_image(&path) {
            let endings: Vec<_> = BUILT_IN_FORMATS.0.iter().map(|kind| kind.ending).collect();
            let known = endings.join(", .");
            return Err(format!(
                "{}: error: its name must end in .{known}, or be an image's",
                given.display()
            ));
        }
        return Ok(vec![job(&path, path.parent().unwrap_or(&path))?]);
    }
    let walk = walkdir::WalkDir::new(&path).follow_links(true).into_iter();
    let shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let mut jobs = Vec::new();
    for entry in walk.filter_entry(shown) {
        let entry = entry.map_err(|error| format!("{}: error: {error}", given.display()))?;
        if entry.file_type().is_file() && BUILT_IN_FORMATS.of(entry.path()).is_some() {
            jobs.push(job(entry.path(), &path)?);
        }
    }
    Ok(jobs)
}

fn check_image(file: &Path) -> Result<(), String> {
    let bytes = std::fs::read(file).map_err(|error| error.to_string())?;
    let extension = file.extension().unwrap_or_default().to_string_lossy();
    let formats = CompressedImageFormats::all();
    let image = Image::from_buffer(
        &bytes,
        ImageType::Extension(&extension),
        formats,
        true,
        ImageSampler::Default,
        default(),
    );
    image.map(drop).map_err(|error| error.to_string())
}

/// The problems of one file, and the RON files that it names.
fn check((root, within, kind): &Job) -> (Vec<Problem>, Vec<Job>) {
    let path = AssetPath::from(within.clone());
    let failed = |why: String| Problem::error(path_text(&path), why);
    let Some(kind) = kind.map(|index| BUILT_IN_FORMATS.0[index]) else {
        return (
            Vec::from_iter(check_image(&root.join(within)).err().map(failed)),
            Vec::new(),
        );
    };
    let folder = Folder(root);
    let bytes = match block_on(folder.read(&path, MAX_FILE_SIZE + 1)) {
        Ok(bytes) => bytes,
        Err(why) => return (vec![failed(why)], Vec::new()),
    };
    let mut reading = block_on(read(kind, &path, &bytes, &folder, default()));
    reading.remarks.extend(reading.value.err());
    let named = reading.links.into_iter().filter_map(|link| {
        let (format, file) = (link.format?, link.path.path());
        // A parent has been checked as part of this file, but a preset is an asset of its own.
        let is_preset = format.as_struct().ok().and_then(Layered::of).is_some();
        let is_here = link.path.source().as_str().is_none() && root.join(file).is_file();
        (is_preset && is_here).then(|| (root.clone(), file.to_owned(), format_index(format)))
    });
    (reading.remarks, named.collect())
}

pub(super) fn run(paths: &[PathBuf], assets: Option<&Path>) -> Result<(), String> {
    let mut queue = Vec::new();
    let mut errors = 0;
    for path in paths {
        match jobs_for(path, assets) {
            Ok(jobs) => queue.extend(jobs),
            Err(message) => {
                println!("{message}");
                errors += 1;
            }
        }
    }
    let here = absolute(Path::new(".")).unwrap_or_default();
    let mut checked = HashSet::new();
    let mut found = BTreeSet::new();
    let pool = TaskPool::new();
    while !queue.is_empty() {
        let mut jobs = std::mem::take(&mut queue);
        jobs.retain(|job| checked.insert(job.clone()));
        let results = jobs.par_chunk_map(&pool, 64, |_, jobs| {
            jobs.iter().map(check).collect::<Vec<_>>()
        });
        for ((root, ..), (problems, named)) in jobs.iter().zip(results.into_iter().flatten()) {
            queue.extend(named);
            // As a path from here, which editors and CI logs turn into a link.
            found.extend(problems.into_iter().map(|problem| {
                let file = root.join(&problem.file);
                let file = file
                    .strip_prefix(&here)
                    .unwrap_or(&file)
                    .display()
                    .to_string();
                Problem { file, ..problem }
            }));
        }
    }
    for problem in &found {
        println!("{problem}");
        errors += usize::from(problem.severity == Severity::Error);
    }
    let count = |number: usize, noun: &str| {
        format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
    };
    let summary = format!(
        "{} checked, {}",
        count(checked.len(), "file"),
        count(errors, "error")
    );
    if errors > 0 {
        return Err(summary);
    }
    println!("{summary}");
    Ok(())
}
