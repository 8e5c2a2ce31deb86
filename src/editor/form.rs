//! A form for any format, from its schema.

use std::ops::RangeInclusive;

use bevy::{
    prelude::*,
    reflect::{TypeInfo, enums::EnumInfo, structs::StructInfo},
};
use bevy_egui::egui::{self, Ui};
use ron2::ast::Expr;

use super::{
    catalog::Catalog,
    controls::{self, NOT_SET},
    document::{Document, SetAside},
    splice::{self, within},
};
use crate::{
    file::{
        Fields,
        attributes::{NoEffect, OtherScale, PowerOfTwo, shorthands},
        limits::limits,
        schema::{Kind, field_type, fields_of, innermost, payload, same_name},
        syntax, write,
    },
    msaa::MsaaStatus,
    problems::path_text,
};

/// A value's path, and its new RON or `None` to remove it.
pub(super) type Change = (String, Option<String>);
type Live<'a> = Option<&'a dyn PartialReflect>;

const LABEL_WIDTH: f32 = 118.0;

pub(super) struct Form<'a> {
    document: &'a Document,
    root: &'a Expr<'a>,
    catalog: &'a Catalog,
    /// The camera whose limits the `msaa` field shows.
    msaa: Option<&'a MsaaStatus>,
    changes: Vec<Change>,
    set_aside: SetAside,
}

struct Field<'a> {
    path: String,
    name: &'a str,
    /// Its doc comment.
    docs: &'static str,
    is_power_of_two: bool,
    info: &'static TypeInfo,
    limits: Option<RangeInclusive<f32>>,
    live: Live<'a>,
    /// Why it has no effect as things stand.
    disabled: Option<&'static str>,
}

/// Shows the record at `path` in a document, and makes the edits that the artist asks for.
pub(super) fn show(
    ui: &mut Ui,
    document: &mut Document,
    path: &str,
    info: &'static TypeInfo,
    live: &Fields,
    catalog: &Catalog,
    msaa: Option<&MsaaStatus>,
) {
    let masked = syntax::mask_backslashes(&document.text);
    let (Ok(root), Ok(record)) = (syntax::parse(&masked), info.as_struct()) else {
        ui.label(if document.is_ready() {
            "This file is not valid RON. See Problems, and mend it in a text editor."
        } else {
            "Reading…"
        });
        return;
    };
    let mut form = Form {
        set_aside: std::mem::take(&mut document.set_aside),
        document,
        root: &root,
        catalog,
        msaa,
        changes: Vec::new(),
    };
    if path.is_empty() && document.kind.extends {
        form.parent(ui);
    }
    form.record(ui, path, record, live);
    let Form {
        changes, set_aside, ..
    } = form;
    document.set_aside = set_aside;
    document.edit(&changes);
}

/// The first paragraph of a doc comment, as plain text.
fn hint(docs: &str) -> String {
    let lines = docs
        .lines()
        .map(str::trim)
        .take_while(|line| !line.is_empty());
    lines
        .collect::<Vec<_>>()
        .join(" ")
        .replace(['`', '[', ']'], "")
}

impl<'a> Form<'a> {
    /// The RON that this file has at `path`.
    fn own(&self, path: &str) -> Option<&'a str> {
        let span = splice::find(self.root, path)?.span();
        Some(&self.document.text[span.start_offset..span.end_offset])
    }

    fn set(&mut self, path: &str, value: Option<String>) {
        self.changes
            .extend(value.map(|value| (path.to_owned(), Some(value))));
    }

    /// Takes a field from one variant to another. That gets what it held before, or else `fresh`.
    fn switch(&mut self, path: &str, [from, to]: [&str; 2], fresh: String) {
        let own = self.own(path).map(splice::without_comments);
        self.set_aside.insert((path.into(), from.into()), own);
        // Only a value with fields or a number in it is worth bringing back.
        let before = self.set_aside.remove(&(path.into(), to.into()));
        let before = before.filter(|_| fresh.contains('('));
        self.changes
            .push((path.to_owned(), before.unwrap_or(Some(fresh))));
    }

    /// A label that is bright where this file sets the field, a control, and a reset button.
    fn row(
        &mut self,
        ui: &mut Ui,
        path: &str,
        (name, docs): (&str, &str),
        disabled: Option<&str>,
        control: impl FnOnce(&mut Self, &mut Ui),
    ) {
        let is_own = self.own(path).is_some();
        let row = |ui: &mut Ui| {
            let text = egui::RichText::new(name.replace('_', " "));
            let origin = if is_own {
                "Set in this file."
            } else {
                "Inherited, or the default."
            };
            ui.scope(|ui| {
                ui.set_width(LABEL_WIDTH);
                let label = egui::Label::new(if is_own { text.strong() } else { text }).truncate();
                ui.add(label)
                    .on_hover_ui(|ui| drop(ui.label(format!("{} {origin}", hint(docs)))));
            });
            let enabled = ui.add_enabled_ui(disabled.is_none(), |ui| control(self, ui));
            enabled
                .response
                .on_disabled_hover_text(disabled.unwrap_or_default());
            if is_own
                && ui
                    .small_button("↺")
                    .on_hover_text("Remove it from this file, so that it is inherited.")
                    .clicked()
            {
                self.changes.push((path.to_owned(), None));
            }
        };
        ui.push_id(path, |ui| ui.horizontal(row));
    }

    fn parent(&mut self, ui: &mut Ui) {
        let docs = "Starts from another preset or file; the fields set here change it.";
        self.row(ui, "extends", ("extends", docs), None, |form, ui| {
            let itself = write::quoted(&path_text(&form.document.path));
            let others = form
                .catalog
                .names(form.document.kind.schema)
                .chain(
                    form.document
                        .kind
                        .base
                        .into_iter()
                        .flat_map(|base| form.catalog.names(base)),
                )
                .filter(|name| *name != itself);
            let chosen =
                controls::choose(ui, form.own("extends").unwrap_or(NOT_SET), others, |_| None);
            form.set("extends", chosen);
        });
    }

    fn record(&mut self, ui: &mut Ui, path: &str, info: &'static StructInfo, live: &Fields) {
        let value = |name| Some(live.iter().find(|field| field.0 == name)?.1);
        let shorthands = shorthands(info);
        for field in info.iter() {
            let name = field.name();
            if let Some(shorthand) = shorthands
                .iter()
                .find(|shorthand| shorthand.sets[0] == name)
            {
                let texts = shorthand
                    .sets
                    .map(|name| value(name).and_then(write::brief));
                let agreed = value(name).filter(|_| texts.iter().all(|text| *text == texts[0]));
                let all = Field {
                    path: within(path, shorthand.name),
                    name: shorthand.name,
                    docs: shorthand.hint,
                    is_power_of_two: false,
                    info: (shorthand.takes)(),
                    limits: None,
                    live: agreed,
                    disabled: None,
                };
                let before = self.changes.len();
                self.field(ui, all);
                // Setting all three at once takes back the ones that were set singly.
                if self
                    .changes
                    .get(before)
                    .is_some_and(|change| change.1.is_some())
                {
                    self.changes.splice(
                        before..before,
                        shorthand.sets.map(|name| (within(path, name), None)),
                    );
                }
            }
            let scale = field
                .get_attribute::<OtherScale>()
                .filter(|scale| info.field(scale.name).is_none());
            let before = self.changes.len();
            if let Some(scale) = scale {
                let number = value(name).and_then(|value| value.try_downcast_ref());
                let rounded =
                    number.map(|number| ((scale.from_field)(*number) * 1000.0).round() / 1000.0);
                let other = Field {
                    path: within(path, scale.name),
                    name: scale.name,
                    docs: scale.hint,
                    is_power_of_two: false,
                    info: <f32 as bevy::reflect::Typed>::type_info(),
                    limits: Some(0.0..=1.0),
                    live: rounded.as_ref().map(PartialReflect::as_partial_reflect),
                    disabled: None,
                };
                self.field(ui, other);
            }
            let disabled = field
                .get_attribute()
                .and_then(|NoEffect(reason)| reason(live));
            self.field(
                ui,
                Field {
                    path: within(path, name),
                    name,
                    docs: field.docs().unwrap_or_default(),
                    is_power_of_two: field.has_attribute::<PowerOfTwo>(),
                    info: field_type(field),
                    limits: limits(field),
                    live: value(name),
                    disabled,
                },
            );
            // A file may have only one of the two, so setting either takes the other out.
            if let Some((scale, (set, Some(_)))) = scale.zip(self.changes.get(before)) {
                let both = [name, scale.name].map(|name| within(path, name));
                let other = both.into_iter().find(|other| other != set);
                self.changes
                    .splice(before..before, other.map(|other| (other, None)));
            }
        }
    }

    fn field(&mut self, ui: &mut Ui, field: Field) {
        let (mut kind, mut optional) = (Kind::of(field.info), false);
        while let Kind::Optional(inner) = kind {
            (kind, optional) = (Kind::of(inner), true);
        }
        if matches!(kind, Kind::Unsupported) {
            return;
        }
        let (path, live) = (field.path.as_str(), field.live.and_then(innermost));
        let own = self.own(path);
        let cleared = own.is_some_and(|own| same_name(own, "None"));
        let shown = own
            .map(str::to_owned)
            .or_else(|| write::brief(live?))
            .filter(|_| !cleared);
        let shown = shown.as_deref();
        self.row(
            ui,
            path,
            (field.name, field.docs),
            field.disabled,
            |form, ui| {
                let new = match kind {
                    Kind::Flag => controls::flag(ui, shown),
                    Kind::Whole { .. } if field.is_power_of_two => {
                        form.power_of_two(ui, &field, shown)
                    }
                    Kind::Number | Kind::Whole { .. } => controls::number(
                        ui,
                        shown,
                        field.limits.clone(),
                        !matches!(kind, Kind::Number),
                    ),
                    Kind::Vector(length) => {
                        controls::vector(ui, shown, length, field.limits.clone(), false)
                    }
                    Kind::WholePair => controls::vector(ui, shown, 2, field.limits.clone(), true),
                    Kind::Color => controls::color(ui, shown),
                    Kind::Image => controls::choose(
                        ui,
                        shown.unwrap_or(NOT_SET),
                        form.catalog.images(),
                        |_| None,
                    ),
                    Kind::Embedded(embeds) => controls::choose(
                        ui,
                        shown.unwrap_or(NOT_SET),
                        form.catalog.names(embeds.format),
                        |option| form.refusal(path, option),
                    ),
                    Kind::Choice(choice) => form.choice(ui, path, choice, shown),
                    Kind::Record(_) if optional => {
                        let on = controls::flag(ui, Some(&shown.is_some().to_string()));
                        match on.as_deref() {
                            Some("true") => form.switch(path, ["None", ""], "()".into()),
                            Some(_) => form.switch(path, ["", "None"], "None".into()),
                            None => {}
                        }
                        None
                    }
                    Kind::List(item) if matches!(Kind::of(item), Kind::Record(_)) => {
                        if ui.small_button("Add").clicked() {
                            form.own_the_list(path, shown);
                            form.set(&within(path, usize::MAX), Some("()".into()));
                        }
                        None
                    }
                    Kind::Text | Kind::List(_) => {
                        ui.label(shown.unwrap_or_default().trim_matches('"'));
                        None
                    }
                    Kind::Record(_) | Kind::Optional(_) | Kind::Unsupported => None,
                };
                form.set(path, new);
            },
        );
        if shown.is_some() && field.disabled.is_none() {
            self.nested(ui, path, kind, live, shown);
        }
    }

    fn nested(&mut self, ui: &mut Ui, path: &str, kind: Kind, live: Live, shown: Option<&str>) {
        match kind {
            Kind::Record(record) => drop(ui.indent(path, |ui| {
                self.record(ui, path, record, &live.map(fields_of).unwrap_or_default())
            })),
            Kind::List(item) => {
                let items = live.and_then(|live| live.reflect_ref().as_list().ok());
                let before = self.changes.len();
                for (index, live) in items.iter().flat_map(|items| items.iter()).enumerate() {
                    let (path, Kind::Record(record)) = (within(path, index), Kind::of(item)) else {
                        continue;
                    };
                    ui.indent(&path, |ui| {
                        self.record(ui, &path, record, &fields_of(live));
                        if ui.small_button("Remove").clicked() {
                            self.changes.push((path.clone(), None));
                        }
                    });
                }
                let edits = self.changes.split_off(before);
                if !edits.is_empty() {
                    self.own_the_list(path, shown);
                    self.changes.extend(edits);
                }
            }
            _ => {}
        }
    }

    /// A list replaces its parent's, so an inherited one is copied here before it is changed.
    fn own_the_list(&mut self, path: &str, shown: Option<&str>) {
        if self.own(path).is_none() {
            self.set(path, shown.map(str::to_owned));
        }
    }

    fn refusal(&self, path: &str, option: &str) -> Option<String> {
        self.document
            .with(&[(path.to_owned(), Some(option.to_owned()))])
            .err()
    }

    fn power_of_two(&self, ui: &mut Ui, field: &Field, shown: Option<&str>) -> Option<String> {
        let sizes = (0..14).map(|power| 1_u32 << power).filter(|size| {
            field
                .limits
                .as_ref()
                .is_some_and(|limits| limits.contains(&(*size as f32)))
        });
        let status = self.msaa.filter(|_| field.name == "msaa");
        let unavailable = |count: &str| {
            status.filter(|status| {
                !status
                    .offered
                    .iter()
                    .any(|msaa| msaa.samples().to_string() == count)
            })
        };
        controls::choose(
            ui,
            shown.unwrap_or(NOT_SET),
            sizes.map(|size| size.to_string()),
            |count| unavailable(count).map(|status| status.limit.to_string()),
        )
    }

    fn choice(
        &mut self,
        ui: &mut Ui,
        path: &str,
        info: &EnumInfo,
        shown: Option<&str>,
    ) -> Option<String> {
        let (written, inner) = shown.map_or((NOT_SET, ""), |shown| {
            shown.split_once('(').unwrap_or((shown, ""))
        });
        let inner = inner.strip_suffix(')');
        let current = info
            .iter()
            .find(|variant| same_name(variant.name(), written.trim()));
        let takes = |name: &str| info.variant(name).and_then(payload).map(Kind::of);
        let in_full = |name: &str| match takes(name) {
            Some(Kind::Color) => format!("{name}(\"#ff00ff\")"),
            Some(_) => format!("{name}(0.5)"),
            None => name.to_owned(),
        };
        let name = current.map_or(written, |variant| variant.name());
        let edited = match takes(name) {
            Some(Kind::Color) => controls::color(ui, inner),
            Some(_) => controls::number(ui, inner, None, false),
            None => None,
        };
        let names = info.variant_names().iter().map(ToString::to_string);
        let chosen = controls::choose(ui, name, names, |option| {
            self.refusal(path, &in_full(option))
        });
        match chosen {
            Some(chosen) if takes(name).or(takes(&chosen)).is_some() => {
                self.switch(path, [name, &chosen], in_full(&chosen));
                None
            }
            chosen => chosen.or(edited.map(|inner| format!("{name}({inner})"))),
        }
    }
}

#[test]
fn every_field_in_a_form_has_a_hint() {
    fn check(info: &'static TypeInfo) {
        match Kind::of(info) {
            Kind::Optional(inner) | Kind::List(inner) => check(inner),
            Kind::Record(record) => record.iter().for_each(|field| {
                let hint = hint(field.docs().unwrap_or_default());
                assert!(hint.ends_with('.'), "{}: {hint}", field.name());
                assert!(!hint.contains("crate::"), "{}: {hint}", field.name());
                check(field_type(field));
            }),
            Kind::Unsupported => panic!("files cannot hold a {}", info.type_path()),
            _ => {}
        }
    }
    let formats = &crate::plugins::BUILT_IN_FORMATS.0;
    assert_eq!(formats.len(), 6);
    formats.iter().for_each(|kind| check(kind.schema));
}
