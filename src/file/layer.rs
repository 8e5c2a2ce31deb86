//! Checks one file's RON against a format: names, types and ranges. Shorthands expand and
//! relative paths resolve here, in the file that wrote them.

use std::{ops::RangeInclusive, path::PathBuf, sync::Arc};

use bevy::{
    asset::AssetPath,
    prelude::*,
    reflect::{
        TypeInfo, Typed,
        enums::EnumInfo,
        structs::{Struct, StructInfo},
    },
};
use ron2::{Span, ast::Expr};

use super::{
    node::{Node, Place, Record, Value, variant},
    schema::{
        Kind, field_type, innermost, limits, payload, same_name, shorthands, spelled, within,
    },
    syntax,
};
use crate::{
    problems::{Flaw, Position, Problem, path_text},
    sampler::SamplerPreset,
};

/// A file that another one names.
#[derive(Clone)]
pub(crate) struct Link {
    pub path: AssetPath<'static>,
    /// The file's format; `None` for an image.
    pub format: Option<&'static TypeInfo>,
}

/// One file, without what it extends.
pub(super) struct Layer {
    pub root: Node,
    pub links: Vec<Link>,
}

impl Layer {
    pub(super) fn parse(
        file: &AssetPath<'static>,
        text: &str,
        format: &'static TypeInfo,
        extends: bool,
    ) -> Result<Self, Problem> {
        let mut checker = Checker {
            file,
            links: Vec::new(),
        };
        let masked = syntax::mask_backslashes(text);
        let expr =
            syntax::parse(&masked).map_err(|error| checker.error(error.span(), error.kind()))?;
        let root = checker.node(&expr, |checker| checker.record(&expr, format, extends))?;
        Ok(Self {
            root,
            links: checker.links,
        })
    }
}

/// The field that a value is for.
#[derive(Clone)]
struct Field {
    name: &'static str,
    limits: Option<RangeInclusive<f32>>,
}

struct Checker<'a> {
    file: &'a AssetPath<'static>,
    links: Vec<Link>,
}

pub(crate) fn is_relative(path: &str) -> bool {
    path.starts_with("./") || path.starts_with("../")
}

fn leaf(value: impl PartialReflect) -> Value {
    Value::Leaf(Arc::new(value))
}

impl Checker<'_> {
    fn place(&self, span: &Span) -> Place {
        Place {
            file: self.file.clone(),
            position: Position {
                line: span.start.line.max(1),
                column: span.start.col.max(1),
            },
        }
    }

    fn error(&self, span: &Span, message: impl ToString) -> Problem {
        self.place(span).error(message)
    }

    fn expected(&self, expr: &Expr, field: &Field, what: &str) -> Problem {
        self.error(expr.span(), format!("`{}` takes {what}", field.name))
    }

    fn node(
        &mut self,
        expr: &Expr,
        value: impl FnOnce(&mut Self) -> Result<Value, Problem>,
    ) -> Result<Node, Problem> {
        Ok(Node {
            place: self.place(expr.span()),
            value: value(self)?,
        })
    }

    fn value(
        &mut self,
        expr: &Expr,
        info: &'static TypeInfo,
        field: &Field,
    ) -> Result<Value, Problem> {
        let expr = syntax::without_some(expr);
        let text = |what| syntax::string(expr).ok_or_else(|| self.expected(expr, field, what));
        Ok(match Kind::of(info) {
            Kind::Optional(inner) if syntax::is_none(expr) => match Kind::of(inner) {
                Kind::Choice(choice) if choice.contains_variant("Off") => {
                    let advice = "`Off` to turn it off; leave it out to inherit it";
                    return Err(self.expected(expr, field, advice));
                }
                _ => Value::None,
            },
            Kind::Optional(inner) => self.value(expr, inner, field)?,
            Kind::Flag => match syntax::named(expr) {
                Some((name, _)) if same_name(name, "true") => leaf(true),
                Some((name, _)) if same_name(name, "false") => leaf(false),
                _ => return Err(self.expected(expr, field, "`true` or `false`")),
            },
            Kind::Number => leaf(self.number(expr, field)?),
            Kind::Count => match self.number(expr, field)? {
                count if count >= 0.0 && count.fract() == 0.0 => leaf(count as u32),
                _ => return Err(self.expected(expr, field, "a whole number")),
            },
            Kind::Pair => leaf(match expr {
                Expr::Tuple(pair) if pair.elements.len() == 2 => Vec2::new(
                    self.number(&pair.elements[0].expr, field)?,
                    self.number(&pair.elements[1].expr, field)?,
                ),
                Expr::Number(_) => Vec2::splat(self.number(expr, field)?),
                _ => return Err(self.expected(expr, field, "two numbers, as in (1, 2)")),
            }),
            Kind::Text if field.name == "path" => leaf(self.pattern(text("a pattern in quotes")?)),
            Kind::Text => leaf(text("text in quotes")?),
            Kind::Color => {
                let what = "a colour, \"#rrggbb\" or \"#rrggbbaa\"";
                let color = Srgba::hex(text(what)?.trim());
                leaf(Color::from(
                    color.map_err(|_| self.expected(expr, field, what))?,
                ))
            }
            Kind::Image => self.link(expr, &text("a path in quotes")?, None)?,
            Kind::Preset => self.preset(expr, field)?,
            Kind::Choice(choice) => self.choice(expr, choice, field)?,
            Kind::List(item) => {
                let Expr::Seq(list) = expr else {
                    return Err(self.expected(expr, field, "a list in [brackets]"));
                };
                let nodes = list.items.iter().map(|entry| {
                    self.node(&entry.expr, |this| this.value(&entry.expr, item, field))
                });
                Value::List(nodes.collect::<Result<_, _>>()?)
            }
            Kind::Record(record) => match syntax::string(expr) {
                Some(path) if record.field("image").is_some() => {
                    let image = self.node(expr, |this| this.link(expr, &path, None))?;
                    Value::Record(Record {
                        fields: vec![("image", image)],
                        ..default()
                    })
                }
                _ => self.record(expr, info, false)?,
            },
        })
    }

    fn number(&self, expr: &Expr, field: &Field) -> Result<f32, Problem> {
        let number = match expr {
            Expr::Number(number) => number.raw.replace('_', "").parse::<f32>().ok(),
            _ => None,
        };
        let number = number.ok_or_else(|| self.expected(expr, field, "a number"))?;
        within(number, field.limits.clone().unwrap_or(-1e9..=1e9))
            .map_err(|reason| self.error(expr.span(), Flaw::new(field.name, reason)))
    }

    fn choice(&mut self, expr: &Expr, info: &EnumInfo, field: &Field) -> Result<Value, Problem> {
        let names = info.variant_names();
        let quoted = syntax::string(expr);
        let Some((written, inner)) = syntax::named(expr).or(quoted.as_deref().map(|q| (q, vec![])))
        else {
            return Err(self.expected(expr, field, &format!("one of {}", names.join(", "))));
        };
        let name = spelled(written, &format!("`{}` value", field.name), names)
            .map_err(|message| self.error(expr.span(), message))?;
        let inner = match (info.variant(name).and_then(payload), &inner[..]) {
            (None, []) => None,
            (Some(takes), [inner]) => match self.value(inner, takes, field)? {
                Value::Leaf(inner) => Some(inner.as_ref().to_dynamic()),
                _ => unreachable!("variants hold numbers and colours"),
            },
            (None, _) => return Err(self.expected(expr, field, &format!("`{name}` alone"))),
            (Some(_), _) => {
                return Err(self.expected(expr, field, &format!("one value in `{name}(…)`")));
            }
        };
        Ok(leaf(variant(name, inner)))
    }

    fn link(
        &mut self,
        expr: &Expr,
        written: &str,
        format: Option<&'static TypeInfo>,
    ) -> Result<Value, Problem> {
        let written = written.trim().replace('\\', "/");
        let refuse = |why: &str| self.error(expr.span(), format!("the path \"{written}\" {why}"));
        let parsed = AssetPath::try_parse(&written)
            .map_err(|error| refuse(&format!("is malformed: {error}")))?;
        let path = if is_relative(&written) {
            self.file.resolve_embed(&parsed)
        } else if parsed.is_unapproved() {
            parsed.into_owned()
        } else {
            AssetPath::default().resolve(&parsed)
        };
        if path.is_unapproved() {
            return Err(refuse("leads outside the asset folder"));
        }
        if path.path().file_name().is_none() {
            return Err(refuse("names no file"));
        }
        self.links.push(Link {
            path: path.clone(),
            format,
        });
        Ok(Value::Link(path))
    }

    /// A rule's pattern, which like any path may start at the file's own folder.
    fn pattern(&self, written: String) -> String {
        let slashed = written.trim().replace('\\', "/");
        if !is_relative(&slashed) {
            return written;
        }
        let own_file = PathBuf::from(globset::escape(&path_text(&AssetPath::from_path(
            self.file.path(),
        ))));
        let own_file = AssetPath::from(own_file).with_source(self.file.source().clone_owned());
        own_file
            .resolve_embed_str(&slashed)
            .map_or(written, |pattern| path_text(&pattern))
    }

    fn preset(&mut self, expr: &Expr, field: &Field) -> Result<Value, Problem> {
        if syntax::fields(expr).is_some() {
            return self.record(expr, SamplerPreset::type_info(), true);
        }
        let written = syntax::string(expr)
            .or_else(|| syntax::named(expr).map(|(name, _)| name.to_owned()))
            .ok_or_else(|| self.expected(expr, field, "a built-in name, a path or `(…)`"))?;
        if written.contains(['.', '/', '\\']) {
            return self.link(expr, &written, Some(SamplerPreset::type_info()));
        }
        let names = SamplerPreset::BUILT_IN.map(|(name, _)| name);
        let name = spelled(written.trim(), "built-in preset", &names)
            .map_err(|message| self.error(expr.span(), message))?;
        let preset = SamplerPreset::built_in(name).unwrap_or_default();
        let fields = record_of::<SamplerPreset>().field_names().iter();
        let fields = fields.filter_map(|name| {
            let value = Value::Leaf(innermost(preset.field(name)?)?.to_dynamic().into());
            let place = self.place(expr.span());
            Some((*name, Node { place, value }))
        });
        Ok(Value::Record(Record {
            fields: fields.collect(),
            whole: true,
            extends: None,
        }))
    }

    fn record(
        &mut self,
        expr: &Expr,
        format: &'static TypeInfo,
        extends: bool,
    ) -> Result<Value, Problem> {
        let info = format.as_struct().expect("records are structs");
        let shorthands = shorthands(info);
        let mut names = info.field_names().to_vec();
        names.extend(shorthands.iter().map(|shorthand| shorthand.name));
        names.extend(extends.then_some("extends"));
        let written = syntax::fields(expr).ok_or_else(|| {
            let message = format!("expected fields in parentheses, as in `({}: …)`", names[0]);
            self.error(expr.span(), message)
        })?;

        let mut record = Record::default();
        for entry in written {
            let name = spelled(&entry.name.name, "field", &names)
                .map_err(|message| self.error(&entry.name.span, message))?;
            if let Some(first) = record.get(name) {
                let line = first.place.position.line;
                let message = format!("`{name}` is repeated; it is first set on line {line}");
                return Err(self.error(&entry.name.span, message));
            }
            let declared = info.field(name);
            let field = Field {
                name,
                limits: declared.and_then(limits),
            };
            let shorthand = shorthands.iter().find(|shorthand| shorthand.name == name);
            let takes = declared.map(field_type).or(shorthand.map(|s| s.takes));
            let node = self.node(&entry.value, |this| match takes {
                Some(takes) => this.value(&entry.value, takes, &field),
                None => this.parent(syntax::without_some(&entry.value), format, &field),
            })?;
            record.fields.push((name, node));
        }

        for shorthand in shorthands {
            if let Some(node) = record.take(shorthand.name) {
                for name in shorthand.sets {
                    if record.get(name).is_none() {
                        record.fields.push((name, node.clone()));
                    }
                }
            }
        }
        let parent = record.take("extends");
        record.extends = parent
            .filter(|parent| !matches!(parent.value, Value::None))
            .map(Box::new);
        record.whole = record.extends.is_some();

        let node = self.node(expr, |_| Ok(Value::Record(record)))?;
        if info.is::<SamplerPreset>() {
            let preset: SamplerPreset = node.typed(&mut ());
            preset.validate().map_err(|flaw| node.locate(flaw))?;
        }
        Ok(node.value)
    }

    /// The value of `extends`.
    fn parent(
        &mut self,
        expr: &Expr,
        format: &'static TypeInfo,
        field: &Field,
    ) -> Result<Value, Problem> {
        if syntax::is_none(expr) {
            Ok(Value::None)
        } else if format.is::<SamplerPreset>() {
            self.preset(expr, field)
        } else if let Some(path) = syntax::string(expr) {
            self.link(expr, &path, Some(format))
        } else {
            Err(self.expected(expr, field, "a path in quotes"))
        }
    }
}

fn record_of<T: Typed>() -> &'static StructInfo {
    T::type_info().as_struct().expect("records are structs")
}
