//! The control for each kind of value. Each shows RON text, and returns new text when it is used.

use std::ops::RangeInclusive;

use bevy::{color::ColorToPacked, prelude::Srgba};
use bevy_egui::egui::{self, Ui, color_picker};

use crate::file::{color, syntax};

pub(super) const NOT_SET: &str = "not set";

/// `refusal` says why an option cannot be chosen.
pub(super) fn choose(
    ui: &mut Ui,
    shown: &str,
    options: impl IntoIterator<Item = String>,
    refusal: impl Fn(&str) -> Option<String>,
) -> Option<String> {
    let plain = |ron: &str| ron.trim_matches('"').to_owned();
    let file_name = plain(shown)
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_owned();
    let mut chosen = None;
    let width = (ui.available_width() - 30.0).min(200.0);
    let menu = egui::ComboBox::from_id_salt("choice")
        .selected_text(file_name)
        .width(width)
        .height(420.0)
        .truncate();
    ui.scope(|ui| {
        ui.set_max_width(width);
        menu.show_ui(ui, |ui| {
            for option in options {
                let why = refusal(&option);
                let button = ui.add_enabled(
                    why.is_none(),
                    egui::Button::selectable(option == shown, plain(&option)),
                );
                if button
                    .on_disabled_hover_text(why.unwrap_or_default())
                    .clicked()
                {
                    chosen = Some(option);
                }
            }
        })
    });
    chosen
}

fn rounded(value: f64) -> String {
    ((value * 1e4).round() / 1e4).to_string()
}

pub(super) fn number(
    ui: &mut Ui,
    shown: Option<&str>,
    limits: Option<RangeInclusive<f32>>,
    whole: bool,
) -> Option<String> {
    let (low, high) = limits.map_or((-1e9, 1e9), |limits| {
        (f64::from(*limits.start()), f64::from(*limits.end()))
    });
    let mut value = shown
        .and_then(|shown| shown.parse().ok())
        .unwrap_or(low.max(0.0));
    let text = |value: f64, _| {
        if shown.is_some() {
            rounded(value)
        } else {
            "–".into()
        }
    };
    let response = if high - low <= 32.0 {
        let slider = egui::Slider::new(&mut value, low..=high)
            .clamping(egui::SliderClamping::Edits)
            .custom_formatter(text);
        ui.add(if whole { slider.integer() } else { slider })
    } else {
        let speed = (value.abs() * 0.01).max(if whole { 0.2 } else { 0.005 });
        ui.add(
            egui::DragValue::new(&mut value)
                .range(low..=high)
                .clamp_existing_to_range(false)
                .speed(speed)
                .max_decimals(4)
                .custom_formatter(text),
        )
    };
    response
        .changed()
        .then(|| rounded(if whole { value.round() } else { value }))
}

pub(super) fn vector(
    ui: &mut Ui,
    shown: Option<&str>,
    length: usize,
    limits: Option<RangeInclusive<f32>>,
    is_whole: bool,
) -> Option<String> {
    let parts = shown.unwrap_or("0").trim_matches(['(', ')']).split(',');
    // One number stands for all the parts.
    let mut parts: Vec<_> = parts
        .map(|part| part.trim().to_owned())
        .cycle()
        .take(length)
        .collect();
    let mut is_changed = false;
    for part in &mut parts {
        // Sliders would not fit side by side, so the range is applied afterwards.
        if let Some(new) = number(ui, Some(part), None, is_whole) {
            let clamped = limits.as_ref().zip(new.parse::<f32>().ok());
            *part = clamped.map_or(new, |(limits, new)| {
                new.clamp(*limits.start(), *limits.end()).to_string()
            });
            is_changed = true;
        }
    }
    is_changed.then(|| format!("({})", parts.join(", ")))
}

pub(super) fn flag(ui: &mut Ui, shown: Option<&str>) -> Option<String> {
    let mut on = shown.is_some_and(|shown| shown.eq_ignore_ascii_case("true"));
    let checkbox = egui::Checkbox::without_text(&mut on).indeterminate(shown.is_none());
    ui.add(checkbox).changed().then(|| on.to_string())
}

/// egui's picker multiplies a colour by its alpha and so loses it, which is why alpha has a
/// slider of its own here.
pub(super) fn color(ui: &mut Ui, shown: Option<&str>) -> Option<String> {
    const POPUP_WIDTH: f32 = 275.0;
    let color = shown.and_then(|shown| color::parse(&syntax::parse(shown).ok()?).ok());
    let hex = color.map_or(NOT_SET.into(), |color| {
        color.to_srgba().to_hex().to_lowercase()
    });
    let before = color.map_or(Srgba::WHITE, Srgba::from).to_u8_array();
    let [r, g, b, mut alpha] = before;
    let mut opaque = egui::Color32::from_rgb(r, g, b);
    let (area, swatch) = ui.allocate_exact_size(ui.spacing().interact_size, egui::Sense::click());
    swatch.widget_info(|| egui::WidgetInfo::new(egui::WidgetType::ColorButton));
    let with_alpha = egui::Color32::from_rgba_unmultiplied(r, g, b, alpha);
    color_picker::show_color_at(ui.painter(), with_alpha, area);
    egui::Popup::menu(&swatch)
        .close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside)
        .show(|ui| {
            ui.spacing_mut().slider_width = POPUP_WIDTH;
            color_picker::color_picker_color32(ui, &mut opaque, color_picker::Alpha::Opaque);
            ui.spacing_mut().slider_width -= ui.spacing().interact_size.x + 12.0;
            ui.add(egui::Slider::new(&mut alpha, 0..=255).prefix("A "));
        });
    ui.weak(hex);
    let now = [opaque.r(), opaque.g(), opaque.b(), alpha];
    (now != before).then(|| color::text(Srgba::from_u8_array(now).into()))
}
