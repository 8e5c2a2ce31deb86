//! Merges two edited versions of a RON file, field by field.
//!
//! The result is their text, with its comments and layout, and my changes of value spliced in.

use std::cmp::Reverse;

use bevy::reflect::Typed;
use ron2::ast::Expr;

use super::splice::{self, within};
use crate::{
    file::{
        attributes::shorthands,
        schema::{letters, same_name},
        syntax,
    },
    sampler::SamplerPreset,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Mine,
    Theirs,
}

pub(super) struct Merge {
    pub text: String,
    /// The fields that both sides changed, each in its own way.
    pub clashes: Vec<String>,
}

/// `winner` decides the clashes. `None` if one of the texts is not RON.
pub(super) fn merge(base: &str, mine: &str, theirs: &str, winner: Side) -> Option<Merge> {
    let text = match (base == theirs, base == mine || mine == theirs) {
        (true, _) => mine.to_owned(),
        (_, true) => theirs.to_owned(),
        _ => return merge_values(base, mine, theirs, winner),
    };
    let clashes = Vec::new();
    Some(Merge { text, clashes })
}

/// `text` with its own comments and layout, and all the values of `other`.
pub(super) fn with_values_of(text: &str, other: &str) -> Option<String> {
    merge_values(text, other, text, Side::Mine).map(|merge| merge.text)
}

fn merge_values(base: &str, mine: &str, theirs: &str, winner: Side) -> Option<Merge> {
    let mut merger = Merger {
        winner,
        edits: Vec::new(),
        clashes: Vec::new(),
    };
    let mut text = theirs.to_owned();
    let [base, mine, theirs] = [base, mine, theirs].map(Value::of_file);
    merger.value("", Some(&base?), Some(&mine?), Some(&theirs?));
    for (path, edit) in merger.edits {
        text = match edit {
            Edit::Set(value) => splice::set(&text, &path, value.as_deref()),
            Edit::Insert(index, value) => splice::insert(&text, &path, index, &value),
        }
        .ok()?;
    }
    let clashes = merger.clashes;
    Some(Merge { text, clashes })
}

/// A value, which equals any other that means the same.
#[derive(Clone)]
struct Value<'t> {
    written: &'t str,
    shape: Shape<'t>,
}

type Fields<'t> = Vec<(String, Value<'t>)>;

#[derive(Clone)]
enum Shape<'t> {
    /// Spelled in one way.
    Leaf(String),
    Record(Fields<'t>),
    List(Vec<Value<'t>>),
}

fn field<'v, 't>(fields: &'v Fields<'t>, name: &str) -> Option<&'v Value<'t>> {
    let found = fields.iter().find(|(other, _)| same_name(other, name));
    found.map(|(_, value)| value)
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (&self.shape, &other.shape) {
            (Shape::Leaf(a), Shape::Leaf(b)) => a == b,
            (Shape::List(a), Shape::List(b)) => a == b,
            (Shape::Record(a), Shape::Record(b)) => {
                a.len() == b.len() && a.iter().all(|(name, value)| field(b, name) == Some(value))
            }
            _ => false,
        }
    }
}

fn spelling(expr: &Expr, text: &str) -> String {
    let all = |inner: Vec<&Expr>| -> Vec<_> { inner.iter().map(|e| spelling(e, text)).collect() };
    let written = &text[splice::range(expr.span())];
    match (expr, syntax::string(expr), syntax::named(expr)) {
        (_, Some(string), _) => format!("{string:?}"),
        (_, _, Some((name, inner))) => {
            format!("{}{:?}", String::from_iter(letters(name)), all(inner))
        }
        (Expr::Tuple(tuple), ..) => all(tuple.elements.iter().map(|e| &e.expr).collect()).join(","),
        _ => written
            .parse::<f32>()
            .map_or(written.into(), |number| number.to_string()),
    }
}

impl<'t> Value<'t> {
    fn of_file(text: &'t str) -> Option<Self> {
        let masked = syntax::mask_backslashes(text);
        let root = Self::of(&syntax::parse(&masked).ok()?, text);
        matches!(root.shape, Shape::Record(_)).then_some(root)
    }

    fn of(expr: &Expr, text: &'t str) -> Self {
        let expr = syntax::without_some(expr);
        let shape = match (expr, syntax::fields(expr)) {
            (Expr::Seq(list), _) => Shape::List(
                list.items
                    .iter()
                    .map(|item| Self::of(&item.expr, text))
                    .collect(),
            ),
            (_, Some(fields)) => {
                let fields = fields.iter();
                Shape::Record(
                    fields
                        .map(|f| (f.name.name.to_string(), Self::of(&f.value, text)))
                        .collect(),
                )
            }
            _ => Shape::Leaf(spelling(expr, text)),
        };
        let written = &text[splice::range(expr.span())];
        Self { written, shape }
    }

    /// Its fields, or the one field that a path or a name at `path` is short for.
    fn fields(&self, path: &str) -> Option<Fields<'t>> {
        match &self.shape {
            Shape::Record(fields) => Some(fields.clone()),
            Shape::Leaf(_) if !same_name(self.written, "None") => Some(vec![(
                splice::field_meant_by_text(path).into(),
                self.clone(),
            )]),
            _ => None,
        }
    }

    fn items(&self) -> Option<&[Self]> {
        match &self.shape {
            Shape::List(items) => Some(items),
            _ => None,
        }
    }

    /// What tells a rule or a tier from the others in its list.
    fn identity(&self) -> Option<&Self> {
        match &self.shape {
            Shape::Record(fields) => field(fields, "path").or(field(fields, "name")),
            _ => None,
        }
    }

    fn fields_shared_with(&self, other: &Self) -> usize {
        let (Shape::Record(own), Shape::Record(other)) = (&self.shape, &other.shape) else {
            return 0;
        };
        own.iter()
            .filter(|(name, value)| field(other, name) == Some(value))
            .count()
    }

    /// Their text has the comments already.
    fn text(&self) -> String {
        splice::without_comments(self.written)
    }
}

/// For each item of `base`, where it is in `now`: unchanged, or else edited.
fn positions(base: &[Value], now: &[Value]) -> Vec<Option<usize>> {
    let (mut found, mut is_taken) = (vec![None; base.len()], vec![false; now.len()]);
    let tests: [fn(&Value, &Value) -> bool; 2] = [
        |a, b| a == b,
        |a, b| a.identity().is_some() && a.identity() == b.identity(),
    ];
    for is_same in tests {
        // Items mostly keep their order, so each search starts after the last find.
        let mut start = 0;
        for (item, found) in base
            .iter()
            .zip(&mut found)
            .filter(|(_, found)| found.is_none())
        {
            let mut free = (start..now.len())
                .chain(0..start)
                .filter(|at| !is_taken[*at]);
            *found = free.find(|at| is_same(item, &now[*at]));
            if let Some(at) = *found {
                (is_taken[at], start) = (true, at + 1);
            }
        }
    }
    // A renamed rule, or an edited wave, is the item with which it has the most in common.
    for (item, found) in base
        .iter()
        .zip(&mut found)
        .filter(|(_, found)| found.is_none())
    {
        let free = (0..now.len()).rev().filter(|at| !is_taken[*at]);
        let scores = free.map(|at| (at, item.fields_shared_with(&now[at])));
        *found = scores
            .max_by_key(|(_, shared)| *shared)
            .filter(|(_, shared)| *shared > 0)
            .map(|(at, _)| at);
        if let Some(at) = *found {
            is_taken[at] = true;
        }
    }
    // Those without an identity that are still left pair up in order, as new ones go at the end.
    let lost = (0..base.len()).filter(|at| found[*at].is_none() && base[*at].identity().is_none());
    let new = (0..now.len()).filter(|at| !is_taken[*at] && now[*at].identity().is_none());
    let (lost, new): (Vec<_>, Vec<_>) = (lost.collect(), new.collect());
    if lost.len() <= new.len() {
        lost.into_iter()
            .zip(new)
            .for_each(|(at, now)| found[at] = Some(now));
    }
    found
}

enum Edit {
    Set(Option<String>),
    Insert(usize, String),
}

struct Merger {
    winner: Side,
    /// For their text, in an order in which each path still holds.
    edits: Vec<(String, Edit)>,
    clashes: Vec<String>,
}

impl Merger {
    /// Notes a clash, and returns whether my side is to be written.
    fn clash(&mut self, path: &str) -> bool {
        self.clashes.push(path.to_owned());
        self.winner == Side::Mine
    }

    fn value(
        &mut self,
        path: &str,
        base: Option<&Value>,
        mine: Option<&Value>,
        theirs: Option<&Value>,
    ) {
        if base == mine || mine == theirs {
            return;
        }
        let mut sides = [base, mine, theirs].into_iter().flatten();
        let is_record = sides.any(|side| matches!(side.shape, Shape::Record(_)));
        if let (Some(mine), Some(theirs)) = (mine, theirs) {
            if is_record
                && let (Some(mine), Some(theirs)) = (mine.fields(path), theirs.fields(path))
            {
                let base = base.and_then(|base| base.fields(path)).unwrap_or_default();
                return self.record(path, &base, &mine, &theirs);
            } else if let (Some(mine), Some(theirs)) = (mine.items(), theirs.items()) {
                let base = base.and_then(Value::items).unwrap_or_default();
                return self.list(path, base, mine, theirs);
            }
        }
        if base == theirs || self.clash(path) {
            self.edits
                .push((path.to_owned(), Edit::Set(mine.map(Value::text))));
        }
    }

    fn record(&mut self, path: &str, base: &Fields, mine: &Fields, theirs: &Fields) {
        let removed = base.iter().filter(|(name, _)| field(mine, name).is_none());
        for (name, _) in mine.iter().chain(removed) {
            let [base, mine, theirs] = [base, mine, theirs].map(|side| field(side, name));
            self.value(&within(path, name), base, mine, theirs);
        }
        self.shorthands(path, base, mine, theirs);
    }

    /// `filter` sets `mag_filter` too, so the two sides can clash under different names.
    fn shorthands(&mut self, path: &str, base: &Fields, mine: &Fields, theirs: &Fields) {
        let preset = SamplerPreset::type_info().as_struct().into_iter();
        for shorthand in preset.flat_map(shorthands) {
            for name in shorthand.sets {
                let [was, mine_is, theirs_is] = [base, mine, theirs]
                    .map(|side| field(side, name).or(field(side, shorthand.name)));
                let clash = within(path, name);
                if was == mine_is || was == theirs_is || mine_is == theirs_is {
                    continue;
                }
                let both_changed = |name| {
                    [mine, theirs]
                        .iter()
                        .all(|side| field(side, name) != field(base, name))
                };
                if !both_changed(name) && !both_changed(shorthand.name) {
                    let value = if self.clash(&clash) {
                        mine_is
                    } else {
                        theirs_is
                    };
                    self.edits.push((clash, Edit::Set(value.map(Value::text))));
                }
            }
        }
    }

    fn list(&mut self, path: &str, base: &[Value], mine: &[Value], theirs: &[Value]) {
        let (in_mine, in_theirs) = (positions(base, mine), positions(base, theirs));
        // What to do at each of their indices: to change that item, or to insert before it.
        let mut steps = Vec::new();
        let mut origins = vec![None; mine.len()];
        for (at, item) in base.iter().enumerate() {
            match (in_mine[at], in_theirs[at]) {
                (Some(in_mine), _) => origins[in_mine] = Some(at),
                (None, Some(in_theirs)) => steps.push((in_theirs, false, Some(item), None)),
                (None, None) => {}
            }
        }
        let mut is_new = vec![true; theirs.len()];
        in_theirs
            .iter()
            .flatten()
            .for_each(|at| is_new[*at] = false);
        let mut next = theirs.len();
        for (item, origin) in mine.iter().zip(origins).rev() {
            let is_twin = |at: &usize| {
                let other = &theirs[*at];
                is_new[*at]
                    && (other == item
                        || item
                            .identity()
                            .is_some_and(|id| other.identity() == Some(id)))
            };
            let place = origin.map_or_else(|| (0..theirs.len()).find(is_twin), |at| in_theirs[at]);
            let was = origin.map(|at| &base[at]);
            match (place, origin) {
                (Some(at), _) => {
                    next = at;
                    steps.push((at, false, was, Some(item)));
                }
                // They have removed it, which stands unless I have edited it.
                (None, Some(at)) if was == Some(item) || !self.clash(&within(path, at)) => {}
                (None, _) => steps.push((next, true, None, Some(item))),
            }
        }
        steps.sort_by_key(|(at, inserts, ..)| (Reverse(*at), *inserts));
        for (at, inserts, was, item) in steps {
            match item.filter(|_| inserts) {
                Some(item) => self
                    .edits
                    .push((path.to_owned(), Edit::Insert(at, item.text()))),
                None => self.value(&within(path, at), was, item, theirs.get(at)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_to_different_fields_are_both_kept() {
        for [base, mine, theirs, merged] in [
            [
                "(a: 1, b: 2)",
                "(b: 2)",
                "(B: 3, a: Some(1.0)) // c",
                "(B: 3, ) // c",
            ],
            [
                "()",
                "(uv: (scale: 2))",
                "(uv: (offset: 1))",
                "(uv: (offset: 1, scale: 2))",
            ],
            ["(a: 1)", "(a: 2)", "(a: 2.0 /* c */)", "(a: 2.0 /* c */)"],
            [
                r#"(map: "a.png")"#,
                r#"(map: (image: "a.png", uv_set: 1))"#,
                r#"(map: "b.png")"#,
                r#"(map: (image: "b.png", uv_set: 1))"#,
            ],
            [
                r#"(rules: [(path: "a"), (path: "b", x: 1)])"#,
                r#"(rules: [(path: "a"), (path: "b", x: 2), (path: "c"), (path: "d")])"#,
                r#"(rules: [(path: "z"), (path: "b", x: 1, y: 1)])"#,
                r#"(rules: [(path: "z"), (path: "b", x: 2, y: 1), (path: "c"), (path: "d")])"#,
            ],
            [
                "(waves: [(h: 1)])",
                "(waves: [(h: 2), ()])",
                "(waves: [(h: 1, l: 9), (h: 5)])",
                "(waves: [(h: 2, l: 9), (h: 5), ()])",
            ],
            [
                r#"(tiers: [(name: "a", msaa: 1)])"#,
                r#"(tiers: [(name: "a", msaa: 4)])"#,
                r#"(tiers: [(name: "b", msaa: 1)])"#,
                r#"(tiers: [(name: "b", msaa: 4)])"#,
            ],
            [
                "(waves: [(h: 1), (h: 3)])",
                "(waves: [(h: 1), (h: 2), (h: 3)])",
                "(waves: [(h: 1), (h: 3, l: 9)])",
                "(waves: [(h: 1), (h: 2), (h: 3, l: 9)])",
            ],
            [
                "(waves: [(h: 1), (h: 2), (h: 3)])",
                "(waves: [(h: 1), (h: 2), (h: 4)])",
                "(waves: [(h: 2), (h: 3)])",
                "(waves: [(h: 2), (h: 4)])",
            ],
        ] {
            let merge = merge(base, mine, theirs, Side::Theirs).unwrap();
            assert_eq!((merge.text.as_str(), merge.clashes.len()), (merged, 0));
        }
    }

    #[test]
    fn a_clash_goes_to_the_winner_and_the_rest_is_merged() {
        for [base, mine, theirs, clash, mine_wins, theirs_win] in [
            [
                "(a: 1)",
                "(a: 2, b: 1)",
                "(a: 3)",
                "a",
                "(a: 2, b: 1)",
                "(a: 3, b: 1)",
            ],
            [
                "(m: (a: 1))",
                "(m: None)",
                "(m: (a: 2))",
                "m",
                "(m: None)",
                "(m: (a: 2))",
            ],
            [
                "(l: [(a: 1)])",
                "(l: [(a: 2)])",
                "(l: [])",
                "l.0",
                "(l: [(a: 2)])",
                "(l: [])",
            ],
            [
                "()",
                "(filter: Nearest)",
                "(mag_filter: Cubic)",
                "mag_filter",
                "(mag_filter: Nearest, filter: Nearest)",
                "(mag_filter: Cubic, filter: Nearest)",
            ],
        ] {
            for (winner, text) in [(Side::Mine, mine_wins), (Side::Theirs, theirs_win)] {
                let merge = merge(base, mine, theirs, winner).unwrap();
                assert_eq!(
                    (merge.text.as_str(), merge.clashes),
                    (text, vec![clash.into()])
                );
            }
        }
    }
}
