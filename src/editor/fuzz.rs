//! What must hold for any bytes at all. `scripts/fuzz` searches for bytes that break it.

use bevy::{asset::AssetPath, tasks::block_on};

use super::{
    disk::encode,
    merge::{Side, merge},
    splice,
};
use crate::{
    file::{
        formats::FileKind,
        node::Handles,
        read::{self, Source, read_alone},
        syntax,
    },
    plugins::BUILT_IN_FORMATS,
};

/// Every path leads to one of these texts, so that any `extends` finds something.
struct AnyFile<'a>(Vec<&'a [u8]>);

impl Source for AnyFile<'_> {
    async fn read(&self, path: &AssetPath<'static>, limit: usize) -> Result<Vec<u8>, String> {
        let index = path.to_string().len() % (self.0.len() + 1);
        let bytes = self.0.get(index).ok_or("it is missing")?;
        Ok(bytes[..limit.min(bytes.len())].to_vec())
    }
}

/// Reading gives a value or a message with a place. A byte 1 separates one file from the next.
pub fn read(data: &[u8]) {
    let files = AnyFile(data.split(|byte| *byte == 1).collect());
    let path = AssetPath::from("folder/file.ron");
    for kind in &BUILT_IN_FORMATS.0 {
        let refusal = block_on(read::read(
            *kind,
            &path,
            files.0[0],
            &files,
            Handles::Unloaded,
        ))
        .value
        .err();
        if let Some(problem) = refusal {
            assert!(problem.position.is_some(), "{problem}");
        }
    }
}

/// Edits that the editor makes, each with the ending of a format that has the field.
const EDITS: [(&str, &str, &str); 11] = [
    ("sampler.ron", "lod_bias", "-0.5"),
    ("sampler.ron", "border", "Custom(\"#ff00ff\")"),
    ("sampler.ron", "extends", "\"nearest\""),
    ("textures.ron", "rules.0.sampler", "\"pixel_art\""),
    ("textures.ron", "rules.0.mipmaps.filter", "Kaiser"),
    ("blinn_phong.ron", "uv.scale", "(2, 3)"),
    ("blinn_phong.ron", "normal_map.sampler.lod_min", "0"),
    ("blinn_phong.ron", "diffuse_map", "\"a // \\\" b.png\""),
    ("terrain.ron", "layers.0.tile_size", "2"),
    ("water.ron", "waves.0.height", "2"),
    ("quality.ron", "tiers.0.shadows.map_size", "512"),
];

/// An edit reads back and keeps every comment, also when it is merged with a change on disk. A file
/// that is not edited keeps its bytes.
pub fn save(data: &[u8]) {
    let text = syntax::decode(data);
    if let Ok(bytes) = encode(&text, data) {
        assert_eq!(bytes, data);
    }
    let comments = |text: &str| {
        let masked = syntax::mask_backslashes(text);
        let found = splice::comments(&masked).into_iter();
        let mut found: Vec<_> = found.map(|at| masked[at].trim().to_owned()).collect();
        found.sort();
        found
    };
    let is_sound = |kind: &&FileKind| read_alone(**kind, &"file.ron".into(), &text).is_ok();
    let sound: Vec<_> = BUILT_IN_FORMATS
        .0
        .iter()
        .filter(is_sound)
        .map(|kind| kind.ending)
        .collect();
    // Another file may be refused, but must not panic.
    drop(splice::set(
        &text,
        EDITS[data.len() % EDITS.len()].1,
        Some("1"),
    ));
    for (_, field, value) in EDITS.into_iter().filter(|edit| sound.contains(&edit.0)) {
        for value in [Some(value), None] {
            let edited = splice::set(&text, field, value).expect("a sound file takes any edit");
            let masked = syntax::mask_backslashes(&edited);
            let root = syntax::parse(&masked).unwrap_or_else(|error| panic!("{error}: {edited}"));
            let found =
                splice::find(&root, field).map(|found| &edited[splice::range(found.span())]);
            assert_eq!(found, value, "{field} in {edited}");
            assert_eq!(comments(&edited), comments(&text), "{field} in {edited}");

            let theirs = format!("{text}\n// Outside.\n");
            let merged = merge(&text, &edited, &theirs, Side::Theirs).expect("all three are RON");
            assert_eq!(merged.clashes, [""; 0], "{field} in {edited}");
            assert_eq!(comments(&merged.text), comments(&theirs), "{}", merged.text);
            // Against an empty file, any value that the two do not share is a clash.
            let compared = merge("()", &edited, &merged.text, Side::Mine).expect("it is RON");
            assert_eq!(
                (compared.clashes, compared.text),
                (Vec::new(), merged.text),
                "{field} in {edited}"
            );
        }
    }
}

#[test]
fn mutated_sample_files_read_and_save() {
    let assets = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/assets"));
    let samples: Vec<_> = (assets.sort_by_file_name().into_iter().flatten())
        .filter(|file| BUILT_IN_FORMATS.of(file.path()).is_some())
        .map(|file| std::fs::read(file.path()).unwrap())
        .collect();
    let tokens: Vec<_> = "/*|*/|//|\"|\\|\r|\r\n|\u{feff}|é|r#\"|Some(|)|,|None|()|[]|\u{1}|Name"
        .split('|')
        .collect();
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..3000 {
        let mut data = random.choice(&samples).unwrap().clone();
        for _ in 0..random.usize(..3) {
            let token = random.choice(&tokens).unwrap().bytes();
            let at = random.usize(..=data.len());
            if random.bool() {
                data.splice(at..at, token);
                continue;
            }
            let other = random.choice(&samples).unwrap();
            let piece = other.iter().skip(random.usize(..other.len()));
            let piece: Vec<_> = piece.take(random.usize(..12)).copied().collect();
            data.splice(at..data.len().min(at + random.usize(..12)), piece);
        }
        read(&data);
        save(&data);
    }
}
