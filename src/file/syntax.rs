//! From a file's bytes to RON expressions.

use ron2::ast::{Expr, StructBody, StructField, parse_document};

use super::schema::same_name;

/// The largest file that is read, in bytes.
pub(crate) const MAX_FILE_SIZE: usize = 1 << 20;

/// Stands in for a lone backslash while RON is parsed. It is one byte too, so spans hold.
const BACKSLASH: char = '\u{1f}';

/// UTF-8, or UTF-16 with a byte order mark.
pub(crate) fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// Hides the backslashes of `"textures\rock.png"`, which RON would take for escapes.
pub(crate) fn mask_backslashes(text: &str) -> String {
    // A lone CR ends a line too, and with it a comment.
    let text = text.replace("\r\n", " \n").replace('\r', "\n");
    let mut masked = String::with_capacity(text.len());
    let mut rest = text.as_str();
    while let Some((before, after)) = rest.split_once('\\') {
        masked.push_str(before);
        let escape = ["\\", "\"", "'", "u{"]
            .into_iter()
            .find(|escape| after.starts_with(escape));
        masked.push(if escape.is_some() { '\\' } else { BACKSLASH });
        let escape = escape.unwrap_or_default();
        masked.push_str(escape);
        rest = &after[escape.len()..];
    }
    masked + rest
}

/// The value of a file that went through [`mask_backslashes`].
pub(crate) fn parse(masked: &str) -> Result<Expr<'_>, ron2::Error> {
    parse_document(masked)?.value.ok_or_else(|| {
        let message = "the file is empty; the shortest one is `()`";
        ron2::Error::at_start(ron2::ErrorKind::Message(message.into()))
    })
}

pub(crate) fn string(expr: &Expr) -> Option<String> {
    match expr {
        Expr::String(string) => Some(string.value.replace(BACKSLASH, "\\")),
        _ => None,
    }
}

pub(crate) fn number<T: std::str::FromStr>(expr: &Expr) -> Option<T> {
    match expr {
        Expr::Number(number) => number.raw.replace('_', "").parse().ok(),
        _ => None,
    }
}

/// The values in `(1, 2)`.
pub(crate) fn tuple<'e, 'a>(expr: &'e Expr<'a>) -> Option<Vec<&'e Expr<'a>>> {
    match expr {
        Expr::Tuple(tuple) => Some(tuple.elements.iter().map(|part| &part.expr).collect()),
        _ => None,
    }
}

/// A bare name, and what follows it in parentheses.
pub(crate) fn named<'e, 'a>(expr: &'e Expr<'a>) -> Option<(&'e str, Vec<&'e Expr<'a>>)> {
    match expr {
        Expr::Bool(flag) => Some((if flag.value { "true" } else { "false" }, Vec::new())),
        Expr::Option(option) => Some(match &option.value {
            Some(some) => ("Some", vec![&some.expr]),
            None => ("None", Vec::new()),
        }),
        Expr::Struct(item) => match &item.body {
            None => Some((&item.name.name, Vec::new())),
            Some(StructBody::Tuple(body)) => {
                let inner = body.elements.iter().map(|element| &element.expr);
                Some((&item.name.name, inner.collect()))
            }
            Some(StructBody::Fields(_)) => None,
        },
        _ => None,
    }
}

/// The expression inside any `Some(…)`.
pub(crate) fn without_some<'e, 'a>(expr: &'e Expr<'a>) -> &'e Expr<'a> {
    match named(expr) {
        Some((name, inner)) if same_name(name, "Some") && inner.len() == 1 => {
            without_some(inner[0])
        }
        _ => expr,
    }
}

pub(crate) fn is_none(expr: &Expr) -> bool {
    named(expr).is_some_and(|(name, inner)| same_name(name, "None") && inner.is_empty())
}

/// The fields of `(a: 1)`, `Name(a: 1)`, `Name()` or `()`.
pub(crate) fn fields<'e, 'a>(expr: &'e Expr<'a>) -> Option<&'e [StructField<'a>]> {
    match expr {
        Expr::Unit(_) => Some(&[]),
        Expr::Tuple(tuple) if tuple.elements.is_empty() => Some(&[]),
        Expr::AnonStruct(record) => Some(&record.fields),
        Expr::Struct(record) => match record.body.as_ref()? {
            StructBody::Fields(body) => Some(&body.fields),
            StructBody::Tuple(body) => body.elements.is_empty().then_some(&[]),
        },
        _ => None,
    }
}
