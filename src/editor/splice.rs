//! Changes one value in a RON file's text, and leaves every other byte as it is.
//!
//! A value's path has dots between its steps: `ripples.0.uv.scale`.

use std::ops::Range;

use bevy::asset::AssetPath;
use ron2::{Span, ast::Expr};

use crate::{
    file::{check::is_relative, schema::same_name, syntax, write::quoted},
    problems::path_text,
};

/// The path of a field or an item of the value at `path`.
pub(super) fn within(path: &str, step: impl std::fmt::Display) -> String {
    if path.is_empty() {
        step.to_string()
    } else {
        format!("{path}.{step}")
    }
}

/// The field that a name or a file's path gives, where it stands in place of the fields at `path`.
pub(super) fn field_meant_by_text(path: &str) -> &'static str {
    if path.to_ascii_lowercase().ends_with("sampler") {
        "extends"
    } else {
        "image"
    }
}

pub(super) fn range(span: &Span) -> Range<usize> {
    span.start_offset..span.end_offset
}

/// A field or a list item.
struct Entry<'e, 'a> {
    name: Option<&'e str>,
    start: usize,
    value: &'e Expr<'a>,
    comma: Option<Span>,
}

fn entries<'e, 'a>(container: &'e Expr<'a>) -> Option<Vec<Entry<'e, 'a>>> {
    Some(match container {
        Expr::Seq(list) => {
            let items = list.items.iter();
            items
                .map(|item| Entry {
                    name: None,
                    start: item.expr.span().start_offset,
                    value: &item.expr,
                    comma: item.comma,
                })
                .collect()
        }
        _ => {
            let fields = syntax::fields(container)?.iter();
            fields
                .map(|field| Entry {
                    name: Some(&field.name.name),
                    start: field.name.span.start_offset,
                    value: &field.value,
                    comma: field.comma,
                })
                .collect()
        }
    })
}

fn position(entries: &[Entry], step: &str) -> Option<usize> {
    match step.parse::<usize>() {
        Ok(index) => (index < entries.len()).then_some(index),
        Err(_) => entries
            .iter()
            .position(|entry| entry.name.is_some_and(|name| same_name(name, step))),
    }
}

/// The value that the file itself gives at `path`.
pub(super) fn find<'e, 'a>(root: &'e Expr<'a>, path: &str) -> Option<&'e Expr<'a>> {
    path.split('.').try_fold(root, |container, step| {
        let entries = entries(container)?;
        Some(syntax::without_some(
            entries[position(&entries, step)?].value,
        ))
    })
}

/// The comments in a piece of masked RON, as ranges.
pub(super) fn comments(masked: &str) -> Vec<Range<usize>> {
    let (bytes, mut found) = (masked.as_bytes(), Vec::new());
    let (mut at, mut start, mut depth, mut quoted) = (0, 0, 0, false);
    while at < bytes.len() {
        at += match &bytes[at..] {
            [b'\\', ..] if quoted => 2,
            [b'"', ..] if depth == 0 => {
                quoted = !quoted;
                1
            }
            [b'/', b'/', ..] if !quoted && depth == 0 => {
                let length = masked[at..]
                    .find('\n')
                    .map_or(bytes.len() - at, |end| end + 1);
                found.push(at..at + length);
                length
            }
            [b'/', b'*', ..] if !quoted => {
                start = if depth == 0 { at } else { start };
                depth += 1;
                2
            }
            [b'*', b'/', ..] if depth > 0 => {
                depth -= 1;
                found.extend((depth == 0).then_some(start..at + 2));
                2
            }
            _ => 1,
        };
    }
    found
}

pub(super) fn without_comments(text: &str) -> String {
    let mut bare = text.to_owned();
    for comment in comments(&syntax::mask_backslashes(text)).into_iter().rev() {
        bare.replace_range(comment, "");
    }
    bare
}

struct Text<'t> {
    text: &'t str,
    masked: &'t str,
}

impl Text<'_> {
    /// Comments inside the range stay, in front of the new text.
    fn replace(&self, range: Range<usize>, new: &str) -> String {
        let inside = &self.text[range.clone()];
        let kept: String = comments(&self.masked[range.clone()])
            .into_iter()
            .map(|comment| &inside[comment])
            .collect();
        [
            &self.text[..range.start],
            &kept,
            new,
            &self.text[range.end..],
        ]
        .concat()
    }

    /// Where the line starts, if only spaces come before `at` on it.
    fn indent_start(&self, at: usize) -> Option<usize> {
        let before = self.text[..at].trim_end_matches([' ', '\t']);
        before.ends_with('\n').then_some(before.len())
    }

    fn remove(&self, entry: &Entry) -> String {
        let mut range = entry.start..entry.comma.unwrap_or(*entry.value.span()).end_offset;
        let after = self.text[range.end..].trim_start_matches([' ', '\t']);
        let next_line = after.strip_prefix('\r').unwrap_or(after).strip_prefix('\n');
        match (self.indent_start(range.start), next_line) {
            (Some(start), Some(next_line)) => range = start..self.text.len() - next_line.len(),
            _ => range.end = self.text.len() - after.len(),
        }
        self.replace(range, "")
    }

    /// Adds an entry after the others, on a line of its own where the closing bracket has one.
    fn append(&self, container: &Expr, entries: &[Entry], new: &str) -> String {
        let close = container.span().end_offset - 1;
        let last = entries
            .last()
            .map(|last| (last, last.value.span().end_offset));
        let Some(line) = self.indent_start(close) else {
            return match last {
                Some((_, end)) => self.replace(end..end, &format!(", {new}")),
                None => self.replace(close..close, new),
            };
        };
        let own_indent = last.and_then(|(last, _)| {
            Some(self.text[self.indent_start(last.start)?..last.start].to_owned())
        });
        let indent = own_indent.unwrap_or_else(|| format!("{}    ", &self.text[line..close]));
        let line_end = if self.text[..line].ends_with("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        let mut text = self.replace(line..line, &format!("{indent}{new},{line_end}"));
        if let Some((_, end)) = last.filter(|(last, _)| last.comma.is_none()) {
            text.insert(end, ',');
        }
        text
    }
}

/// `text` with `path` set to the RON in `value`, or removed. An index past a list's end appends.
pub(super) fn set(text: &str, path: &str, value: Option<&str>) -> Result<String, String> {
    let masked = syntax::mask_backslashes(text);
    let root =
        syntax::parse(&masked).map_err(|error| format!("mend the file's RON first: {error}"))?;
    let source = Text {
        text,
        masked: &masked,
    };
    let steps: Vec<_> = path.split('.').collect();
    let mut container = &root;
    for (depth, step) in steps.iter().enumerate() {
        let Some(entries) = entries(container) else {
            if value.is_none() {
                break;
            }
            // A name, a path or `None` stands here, which becomes the fields that it stands for.
            let written = &text[range(container.span())];
            let spelled_out = match steps[..depth].last() {
                None => return Err("the file must hold fields in parentheses".into()),
                _ if syntax::is_none(container) => "()".into(),
                Some(field) => format!("({}: {written})", field_meant_by_text(field)),
            };
            return set(
                &source.replace(range(container.span()), &spelled_out),
                path,
                value,
            );
        };
        let labelled = |step: &str, value: &str| match step.parse::<usize>() {
            Ok(_) => value.to_owned(),
            Err(_) => format!("{step}: {value}"),
        };
        match (position(&entries, step).map(|index| &entries[index]), value) {
            (Some(entry), _) if depth + 1 < steps.len() => {
                container = syntax::without_some(entry.value)
            }
            (Some(entry), Some("None")) => {
                return Ok(source.replace(range(entry.value.span()), "None"));
            }
            (Some(entry), Some(value)) => {
                return Ok(source.replace(range(syntax::without_some(entry.value).span()), value));
            }
            (Some(entry), None) => return Ok(source.remove(entry)),
            (None, None) => break,
            (None, Some(value)) => {
                let nested = steps[depth + 1..]
                    .iter()
                    .rfold(value.to_owned(), |inner, step| {
                        match step.parse::<usize>() {
                            Ok(_) => format!("[{inner}]"),
                            Err(_) => format!("({step}: {inner})"),
                        }
                    });
                return Ok(source.append(container, &entries, &labelled(step, &nested)));
            }
        }
    }
    Ok(text.to_owned())
}

/// `text` with `value` in the list at `path`, before the item at `index` or else at the end.
pub(super) fn insert(text: &str, path: &str, index: usize, value: &str) -> Result<String, String> {
    let masked = syntax::mask_backslashes(text);
    let root = syntax::parse(&masked).map_err(|error| error.to_string())?;
    let items = find(&root, path).and_then(entries).unwrap_or_default();
    let Some(&Entry { start, .. }) = items.get(index) else {
        return set(text, &within(path, usize::MAX), Some(value));
    };
    let source = Text {
        text,
        masked: &masked,
    };
    let gap = source.indent_start(start).map_or(" ", |line| {
        let line_end = if text[..line].ends_with("\r\n") { 2 } else { 1 };
        &text[line - line_end..start]
    });
    Ok(source.replace(start..start, &format!("{value},{gap}")))
}

/// The text of `file`, with its relative paths written from the asset folder instead.
pub(super) fn with_full_paths(text: &str, file: &AssetPath) -> String {
    let masked = syntax::mask_backslashes(text);
    let root = syntax::parse(&masked).ok();
    let (mut values, mut text) = (Vec::from_iter(&root), text.to_owned());
    // The stack gives the last value first, so that the places of the others hold.
    while let Some(value) = values.pop().map(syntax::without_some) {
        values.extend(
            entries(value)
                .into_iter()
                .flatten()
                .map(|entry| entry.value),
        );
        let path = syntax::string(value).map(|path| path.trim().replace('\\', "/"));
        let relative = path.filter(|path| is_relative(path));
        if let Some(Ok(full)) = relative.map(|path| file.resolve_embed_str(&path)) {
            text.replace_range(range(value.span()), &quoted(&path_text(&full)));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_touches_its_own_bytes_alone() {
        for (before, path, value, after) in [
            (
                "( lodBias : Some(1) /* a */ )",
                "lod_bias",
                Some("2"),
                "( lodBias : Some(2) /* a */ )",
            ),
            (
                "(\r\n\ta: 1 // one\r\n)",
                "b.c",
                Some("2"),
                "(\r\n\ta: 1, // one\r\n\tb: (c: 2),\r\n)",
            ),
            (
                "(\n    a: 1,\n    b: \"x\\y\",\n)",
                "a",
                None,
                "(\n    b: \"x\\y\",\n)",
            ),
            (
                "(map: \"a.png\")",
                "map.uv_set",
                Some("1"),
                "(map: (image: \"a.png\", uv_set: 1))",
            ),
            (
                "()",
                "rules.0.path",
                Some("\"a\""),
                "(rules: [(path: \"a\")])",
            ),
        ] {
            assert_eq!(set(before, path, value).unwrap(), after);
        }
    }

    #[test]
    fn any_edit_reads_back_and_keeps_every_comment() {
        const PATHS: [&str; 8] = [
            "shininess",
            "fog",
            "uv",
            "uv.rotation",
            "normal_map",
            "normal_map.strength",
            "normal_map.sampler.lod_min",
            "bump_map.depth",
        ];
        let tokens = r#"Name ( shininess : 8 , uv : ( rotation : Some ( 3 ) ) , normal_map : ( image : "a//b\c" , sampler : "x" ) , bump_map : None )"#;
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let (mut text, mut written) = (String::new(), Vec::new());
            for (index, token) in tokens.split(' ').enumerate() {
                let comment = [
                    format!("// \"c{index}.\n"),
                    format!("/* c{index}. /* é */ */"),
                    format!("//c{index}.\r\n"),
                ];
                match random.usize(..9) {
                    kind @ 0..3 => {
                        text += &comment[kind];
                        written.push(comment[kind].clone());
                    }
                    kind => text += ["", " ", "\n  "][kind % 3],
                }
                text += token;
            }
            for _ in 0..6 {
                let path = PATHS[random.usize(..PATHS.len())];
                let value = match random.bool() {
                    true if ["uv", "normal_map"].contains(&path) => Some("()".to_owned()),
                    true => Some(random.u8(..).to_string()),
                    false => None,
                };
                text = set(&text, path, value.as_deref()).unwrap();
                let masked = syntax::mask_backslashes(&text);
                let root = syntax::parse(&masked).unwrap_or_else(|error| panic!("{error}: {text}"));
                assert_eq!(
                    find(&root, path).map(|found| &text[range(found.span())]),
                    value.as_deref(),
                    "{text}"
                );
                assert!(
                    written.iter().all(|comment| text.contains(comment)),
                    "{text}"
                );
            }
        }
    }
}
