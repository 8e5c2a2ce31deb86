//! The folders of `src` import only from the floors below them, as the architecture page lays out.

use std::path::Path;

const FLOORS: [&[&str]; 12] = [
    &["problems", "overrides", "locking"],
    &["schedule"],
    &["file"],
    &["sampler", "mipmap"],
    &["warming"],
    &["view", "texture"],
    &["sheet"],
    &["material"],
    &["blinn_phong", "terrain", "water"],
    &["convert", "shadow", "msaa"],
    &["quality", "debug_view", "plugins"],
    &["editor", "cli"],
];

/// The imports within one floor, none of which has a way back.
const SIDEWAYS: [(&str, &str); 4] = [
    ("mipmap", "sampler"),
    ("plugins", "quality"),
    ("plugins", "debug_view"),
    ("cli", "editor"),
];

/// The first name of each path that follows `crate::`.
fn imported(code: &str) -> Vec<&str> {
    fn name(path: &str) -> &str {
        path.trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap()
    }
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        names.push(name(rest));
        let mut depth = 0;
        for (at, letter) in rest.char_indices().take_while(|_| rest.starts_with('{')) {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (0, _) => break,
                (1, '{' | ',') => names.push(name(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn no_folder_imports_from_above_or_through_the_root() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let floor = |name: &str| FLOORS.iter().position(|floor| floor.contains(&name));
    let mut count = 0;
    for file in walkdir::WalkDir::new(&source).into_iter().flatten() {
        let path = file.path().strip_prefix(&source).unwrap();
        let top = path
            .iter()
            .next()
            .unwrap_or_default()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        if path.extension().is_none_or(|ending| ending != "rs") || ["lib", "bin"].contains(&top) {
            continue;
        }
        // Docs may link to anything, and a public macro must go through the root.
        let text = std::fs::read_to_string(file.path())
            .unwrap()
            .replace("$crate::", "");
        let code: Vec<_> = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        for other in imported(&code.join("\n")) {
            let is_below = floor(other).is_some_and(|other| other < floor(top).expect(top));
            assert!(
                is_below || other == top || SIDEWAYS.contains(&(top, other)),
                "{} imports `{other}`",
                path.display()
            );
            count += 1;
        }
    }
    assert!(count > 100);
}
