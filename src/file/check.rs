//! Checks one file's RON against a format: names, types and ranges. Shorthands expand and
//! relative paths resolve here, in the file that wrote them.

use std::{ops::RangeInclusive, path::PathBuf, sync::Arc};

use bevy::{
    asset::AssetPath,
    prelude::*,
    reflect::{TypeInfo, enums::EnumInfo},
};
use ron2::{Span, ast::Expr};

use super::{
    attributes::{FilePath, Layered, OtherScale, PathPattern, shorthands},
    color,
    limits::{WIDEST, limits, within},
    node::{Node, Origin, Record, Value, copy_of, variant},
    schema::{Kind, field_type, fields_of, innermost, payload, same_name, spelled},
    syntax,
};
use crate::problems::{Flaw, Position, Problem, path_text};

/// A file that another one names.
#[derive(Clone)]
pub(crate) struct Link {
    pub path: AssetPath<'static>,
    /// The file's format; `None` for one that is not read, such as an image.
    pub format: Option<&'static TypeInfo>,
}

/// One file, without what it extends.
pub(super) struct CheckedFile {
    pub root: Node,
    pub links: Vec<Link>,
}

impl CheckedFile {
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
    is_pattern: bool,
    is_path: bool,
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
    fn origin(&self, span: &Span) -> Origin {
        Origin {
            file: self.file.clone(),
            position: Position {
                line: span.start.line.max(1),
                column: span.start.col.max(1),
            },
        }
    }

    fn error(&self, span: &Span, message: impl ToString) -> Problem {
        self.origin(span).error(message)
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
            origin: self.origin(expr.span()),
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
            Kind::Whole { signed } => self.whole(expr, field, signed)?,
            Kind::Vector(length) => match self.parts(expr, field, length)?[..] {
                [x, y] => leaf(Vec2::new(x, y)),
                [x, y, z] => leaf(Vec3::new(x, y, z)),
                ref four => leaf(Vec4::from_slice(four)),
            },
            Kind::WholePair => match Vec2::from_slice(&self.parts(expr, field, 2)?) {
                pair if pair.as_uvec2().as_vec2() == pair => leaf(pair.as_uvec2()),
                _ => return Err(self.expected(expr, field, "whole numbers")),
            },
            Kind::Text if field.is_pattern => leaf(self.pattern(text("a pattern in quotes")?)),
            Kind::Text if field.is_path => self.link(expr, &text("a path in quotes")?, None)?,
            Kind::Text => leaf(text("text in quotes")?),
            Kind::Color => match color::parse(expr) {
                Ok(color) if info.is::<LinearRgba>() => leaf(color.to_linear()),
                Ok(color) if info.is::<Srgba>() => leaf(color.to_srgba()),
                Ok(color) => leaf(color),
                Err(reason) => return Err(self.error(expr.span(), Flaw::new(field.name, reason))),
            },
            Kind::Image => self.link(expr, &text("a path in quotes")?, None)?,
            Kind::Embedded(embeds) => self.layered(expr, embeds.format, field)?,
            Kind::Unsupported => {
                let name = info.type_path_table().short_path();
                let reason = format!("is a `{name}`, which files do not hold");
                return Err(self.error(expr.span(), Flaw::new(field.name, reason)));
            }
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
                Some(path)
                    if record
                        .field("image")
                        .is_some_and(|image| image.is::<Handle<Image>>()) =>
                {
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
        let number = syntax::number(expr).ok_or_else(|| self.expected(expr, field, "a number"))?;
        within(number, field.limits.clone().unwrap_or(WIDEST))
            .map_err(|reason| self.error(expr.span(), Flaw::new(field.name, reason)))
    }

    fn whole(&self, expr: &Expr, field: &Field, signed: bool) -> Result<Value, Problem> {
        if field.limits.is_some() {
            self.number(expr, field)?;
        }
        match syntax::number::<f64>(expr) {
            Some(number) if signed && f64::from(number as i32) == number => Ok(leaf(number as i32)),
            Some(number) if !signed && f64::from(number as u32) == number => {
                Ok(leaf(number as u32))
            }
            _ => Err(self.expected(expr, field, "a whole number")),
        }
    }

    /// One number stands for all the parts.
    fn parts(&self, expr: &Expr, field: &Field, length: usize) -> Result<Vec<f32>, Problem> {
        let parts = match (expr, syntax::tuple(expr)) {
            (_, Some(parts)) if parts.len() == length => parts,
            (Expr::Number(_), _) => vec![expr; length],
            _ => {
                let forms = [
                    "two numbers, as in (1, 2)",
                    "three numbers, as in (1, 2, 3)",
                    "four numbers, as in (1, 2, 3, 4)",
                ];
                return Err(self.expected(expr, field, forms[length - 2]));
            }
        };
        parts
            .into_iter()
            .map(|part| self.number(part, field))
            .collect()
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
                Value::Leaf(inner) => Some(copy_of(&*inner)),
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

    /// Fields in parentheses, a path, or a built-in name.
    fn layered(
        &mut self,
        expr: &Expr,
        format: &'static TypeInfo,
        field: &Field,
    ) -> Result<Value, Problem> {
        let Some(layered) = layered_of(format).filter(|_| syntax::fields(expr).is_none()) else {
            return self.record(expr, format, true);
        };
        let written = syntax::string(expr)
            .or_else(|| syntax::named(expr).map(|(name, _)| name.to_owned()))
            .ok_or_else(|| self.expected(expr, field, "a built-in name, a path or `(…)`"))?;
        if written.contains(['.', '/', '\\']) {
            return self.link(expr, &written, Some(format));
        }
        let built_in = (layered.built_in)();
        let names: Vec<_> = built_in.iter().map(|(name, _)| *name).collect();
        let name = spelled(
            written.trim(),
            &format!("built-in {}", layered.noun),
            &names,
        )
        .map_err(|message| self.error(expr.span(), message))?;
        let named = built_in.into_iter().filter(|known| known.0 == name);
        let fields = named.flat_map(|(_, value)| fields_of(value));
        let fields = fields.filter_map(|(name, value)| {
            let value = Value::Leaf(copy_of(innermost(value)?).into());
            let origin = self.origin(expr.span());
            Some((name, Node { origin, value }))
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
        let info = format
            .as_struct()
            .map_err(|error| self.error(expr.span(), error))?;
        let shorthands = shorthands(info);
        let mut names = info.field_names().to_vec();
        names.extend(shorthands.iter().map(|shorthand| shorthand.name));
        let scales: Vec<(_, &OtherScale)> = (info.iter())
            .filter_map(|field| Some((field.name(), field.get_attribute()?)))
            .filter(|(_, scale): &(_, &OtherScale)| info.field(scale.name).is_none())
            .collect();
        names.extend(scales.iter().map(|(_, scale)| scale.name));
        names.extend(extends.then_some("extends"));
        let written = syntax::fields(expr).ok_or_else(|| {
            let message = format!(
                "expected fields in parentheses, as in `({}: …)`",
                names.first().unwrap_or(&"name")
            );
            self.error(expr.span(), message)
        })?;

        let mut record = Record::default();
        for entry in written {
            let name = spelled(&entry.name.name, "field", &names)
                .map_err(|message| self.error(&entry.name.span, message))?;
            if let Some(first) = record.get(name) {
                let line = first.origin.position.line;
                let message = format!("`{name}` is repeated; it is first set on line {line}");
                return Err(self.error(&entry.name.span, message));
            }
            let declared = info.field(name);
            let is_scale = scales.iter().any(|(_, scale)| scale.name == name);
            let field = Field {
                name,
                limits: declared.and_then(limits).or(is_scale.then_some(0.0..=1.0)),
                is_path: declared.is_some_and(|field| field.has_attribute::<FilePath>()),
                is_pattern: declared.is_some_and(|field| field.has_attribute::<PathPattern>()),
            };
            let shorthand = shorthands.iter().find(|shorthand| shorthand.name == name);
            let takes = declared.map(field_type).or(shorthand.map(|s| (s.takes)()));
            let takes = takes.or(is_scale.then(<f32 as bevy::reflect::Typed>::type_info));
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
        for (name, scale) in scales {
            let Some(mut node) = record.take(scale.name) else {
                continue;
            };
            if record.get(name).is_some() {
                let other = scale.name;
                return Err(node.origin.error(format!(
                    "`{other}` and `{name}` set the same thing; keep one"
                )));
            }
            if let Value::Leaf(number) = &node.value
                && let Some(number) = number.try_downcast_ref()
            {
                node.value = leaf((scale.to_field)(*number));
            }
            record.fields.push((name, node));
        }
        let parent = record.take("extends");
        record.extends = parent
            .filter(|parent| !matches!(parent.value, Value::None))
            .map(Box::new);
        record.whole = record.extends.is_some();

        let node = self.node(expr, |_| Ok(Value::Record(record)))?;
        if let Some(layered) = Layered::of(info) {
            (layered.check)(&*node.reflected(format, &mut default()))
                .map_err(|flaw| node.locate(flaw))?;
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
        } else if layered_of(format).is_some() {
            self.layered(expr, format, field)
        } else if let Some(path) = syntax::string(expr) {
            self.link(expr, &path, Some(format))
        } else {
            Err(self.expected(expr, field, "a path in quotes"))
        }
    }
}

fn layered_of(format: &'static TypeInfo) -> Option<&'static Layered> {
    Layered::of(format.as_struct().ok()?)
}
