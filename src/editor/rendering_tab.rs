//! The Rendering tab: the quality tier and its settings, debug views, and frame times.

use std::collections::VecDeque;

use bevy::{camera::RenderTarget, color::ColorToPacked, prelude::*, reflect::Typed};
use bevy_egui::{
    PrimaryEguiContext,
    egui::{self, Ui},
};

use super::{
    controls,
    files_tab::preset_named,
    form,
    textures_tab::Starter,
    window::{Desk, save_bar, scrolling},
};
use crate::{
    debug_view::{DebugMode, DebugView, ShadowSplit},
    file::{
        schema::fields_of,
        write::{self, quoted},
    },
    msaa::{MsaaRequest, MsaaStatus},
    quality::{ActiveQualityTiers, ChosenTier, Quality, QualityTier, QualityTiers},
    sampler::SamplerPreset,
    shadow::ShadowSampling,
};

const PLOTTED_FRAMES: usize = 180;

#[derive(Default)]
pub(super) struct RenderingTab {
    milliseconds: VecDeque<f32>,
    starter: Starter,
}

fn labelled<T>(ui: &mut Ui, label: &str, control: impl FnOnce(&mut Ui) -> T) -> T {
    let row = |ui: &mut Ui| {
        ui.label(label);
        control(ui)
    };
    ui.push_id(label, |ui| ui.horizontal(row).inner).inner
}

fn built_in_tiers_as_ron() -> String {
    let lines: String = QualityTiers::built_in()
        .tiers
        .iter()
        .filter_map(|tier| Some(format!("        {},\n", write::brief(tier)?)))
        .collect();
    format!("(\n    default: \"high\",\n    tiers: [\n{lines}    ],\n)\n")
}

impl RenderingTab {
    pub(super) fn show(&mut self, ui: &mut Ui, desk: &mut Desk) {
        self.plot(
            ui,
            desk.world.resource::<Time<Real>>().delta_secs() * 1000.0,
        );
        let mut cameras = desk.world.query_filtered::<(Entity, &Camera, &RenderTarget, Has<PrimaryEguiContext>), With<Camera3d>>();
        let on_screen = cameras
            .iter(desk.world)
            .filter(|(_, camera, target, hosts)| {
                camera.is_active && (*hosts || matches!(target, RenderTarget::Window(_)))
            });
        let camera = on_screen
            .min_by_key(|camera| camera.1.order)
            .map(|camera| camera.0);
        scrolling(ui, |ui| {
            if desk.world.contains_resource::<ChosenTier>() {
                self.tier(ui, desk, camera);
            }
            if let Some(camera) = camera {
                ui.separator();
                debug_view(ui, desk, camera);
            }
        });
    }

    fn plot(&mut self, ui: &mut Ui, milliseconds: f32) {
        self.milliseconds.push_front(milliseconds);
        self.milliseconds.truncate(PLOTTED_FRAMES);
        let worst = self
            .milliseconds
            .iter()
            .fold(1.0_f32, |worst, frame| worst.max(*frame));
        ui.label(format!("Frame {milliseconds:.1} ms, worst {worst:.1} ms"));
        let (area, _) =
            ui.allocate_exact_size([ui.available_width(), 36.0].into(), egui::Sense::hover());
        let points = self.milliseconds.iter().enumerate().map(|(age, frame)| {
            area.lerp_inside(egui::vec2(
                1.0 - age as f32 / PLOTTED_FRAMES as f32,
                1.0 - frame / worst,
            ))
        });
        ui.painter()
            .rect_filled(area, 2.0, ui.visuals().extreme_bg_color);
        ui.painter().line(
            points.collect(),
            egui::Stroke::new(1.0, ui.visuals().hyperlink_color),
        );
    }

    fn tier(&mut self, ui: &mut Ui, desk: &mut Desk, camera: Option<Entity>) {
        let built_in = QualityTiers::built_in();
        self.starter.show(
            ui,
            desk,
            QualityTiers::file_kind(),
            built_in_tiers_as_ron,
            ActiveQualityTiers,
        );

        let world = &*desk.world;
        let active = world
            .get_resource::<ActiveQualityTiers>()
            .map(|active| &active.0);
        let tiers = active.and_then(|active| world.resource::<Assets<QualityTiers>>().get(active));
        let in_force = world.resource::<ChosenTier>().0.as_ref();
        let name = in_force.map_or(controls::NOT_SET, |tier| &tier.name);
        let names = tiers
            .unwrap_or(&built_in)
            .tiers
            .iter()
            .map(|tier| tier.name.clone());
        let chosen = labelled(ui, "Tier", |ui| controls::choose(ui, name, names, |_| None));

        let status = camera.and_then(|camera| world.get::<MsaaStatus>(camera));
        if let Some(status) = status {
            let reason = status
                .reason
                .map_or(String::new(), |reason| format!(": {reason}"));
            let coming = status.pending.map_or(String::new(), |msaa| {
                format!(", with {}x on its way", msaa.samples())
            });
            ui.label(format!(
                "MSAA is {}x{coming}{reason}",
                status.in_force.samples()
            ));
        }
        for (requested, what) in [
            (world.contains_resource::<MsaaRequest>(), "MSAA"),
            (world.contains_resource::<ShadowSampling>(), "shadow preset"),
        ] {
            if requested {
                ui.colored_label(
                    ui.visuals().warn_fg_color,
                    format!("The game sets its own {what}, which beats the tier's."),
                );
            }
        }
        if let (Some(path), Some(tiers), Some(_)) = (active.and_then(Handle::path), tiers, in_force)
        {
            let document = desk
                .documents
                .get(path, QualityTiers::file_kind(), world.resource());
            save_bar(ui, document);
            match tiers
                .tiers
                .iter()
                .enumerate()
                .find(|(_, tier)| tier.name == name)
            {
                Some((index, tier)) => {
                    if tiers.default.as_deref() != Some(name)
                        && ui.button("Start the game in this tier").clicked()
                    {
                        document.edit(&[("default".into(), Some(quoted(name)))]);
                    }
                    form::show(
                        ui,
                        document,
                        &format!("tiers.{index}"),
                        QualityTier::type_info(),
                        &fields_of(tier),
                        desk.catalog,
                        status,
                    );
                }
                None if ui
                    .button("Copy this tier into the file to edit it")
                    .clicked() =>
                {
                    // The player's overrides are not the tier's, and stay out of the file.
                    let tier = built_in.get(name).unwrap_or_else(|| QualityTier {
                        name: name.into(),
                        ..default()
                    });
                    document.edit(&[(format!("tiers.{}", usize::MAX), write::brief(&tier))]);
                }
                None => {}
            }
        }
        if let Some(name) = chosen {
            desk.world.get_resource_or_init::<Quality>().tier = name;
        }
    }
}

fn debug_view(ui: &mut Ui, desk: &mut Desk, camera: Entity) {
    use DebugMode::*;
    const MODES: [(&str, DebugMode); 8] = [
        ("scene", Scene),
        ("depth", Depth),
        ("raw depth", RawDepth),
        ("shadow map", ShadowMap),
        ("shadow compare", ShadowCompare),
        ("shadow mask", ShadowMask),
        ("mip level", MipLevel),
        ("normals", Normals),
    ];
    let before = desk
        .world
        .get::<DebugView>(camera)
        .cloned()
        .unwrap_or_default();
    let mut view = before.clone();
    let shown = MODES
        .iter()
        .find(|mode| mode.1 == view.mode)
        .map_or("", |mode| mode.0);
    let chosen = labelled(ui, "Debug view", |ui| {
        controls::choose(ui, shown, MODES.map(|mode| mode.0.to_owned()), |_| None)
    });
    view.mode = MODES
        .iter()
        .find(|mode| Some(mode.0) == chosen.as_deref())
        .map_or(view.mode, |mode| mode.1);

    let mut inset = view.inset.is_some();
    if view.mode != Scene && ui.checkbox(&mut inset, "In the corner").changed() {
        view.inset = inset.then_some(DebugView::CORNER);
    }
    match view.mode {
        Depth => labelled(ui, "Black and white at", |ui| {
            ui.add(egui::DragValue::new(&mut view.depth_range.x).speed(0.2));
            ui.add(egui::DragValue::new(&mut view.depth_range.y).speed(0.2));
        }),
        ShadowMap | ShadowCompare | ShadowMask => shadow_controls(ui, desk.world, &mut view),
        MipLevel => labelled(ui, "Level", |ui| {
            for (level, color) in DebugView::MIP_COLORS.into_iter().enumerate() {
                let [r, g, b] = Srgba::from(color).to_u8_array_no_alpha();
                let swatch = egui::RichText::new(format!(" {level} "))
                    .background_color(egui::Color32::from_rgb(r, g, b));
                ui.label(swatch.color(egui::Color32::BLACK));
            }
        }),
        _ => {}
    }
    let mut split = view.split.is_some();
    if ui
        .checkbox(&mut split, "Compare with another shadow preset")
        .changed()
    {
        view.split = split.then(|| ShadowSplit::new(SamplerPreset::SHADOW_HARD));
    }
    if let Some(split) = &mut view.split {
        ui.add(egui::Slider::new(&mut split.divider, 0.0..=1.0).text("divider"));
        let (shown, names) = (
            quoted(&split.sampler.to_string()),
            desk.catalog.names(SamplerPreset::type_info()),
        );
        if let Some(name) = labelled(ui, "On the right", |ui| {
            controls::choose(ui, &shown, names, |_| None)
        }) {
            split.sampler = preset_named(&name, desk.world.resource());
        }
    }
    if view != before {
        let mut camera = desk.world.entity_mut(camera);
        if view.mode == Scene && view.split.is_none() {
            camera.remove::<DebugView>();
        } else {
            camera.insert(DebugView {
                inset: view.inset.filter(|_| view.mode != Scene),
                ..view
            });
        }
    }
}

fn shadow_controls(ui: &mut Ui, world: &mut World, view: &mut DebugView) {
    let mut lights = world.query::<(
        NameOrEntity,
        AnyOf<(&DirectionalLight, &SpotLight, &PointLight)>,
    )>();
    let casting = lights.iter(world).filter(|(_, (sun, spot, point))| {
        sun.is_some_and(|light| light.shadow_maps_enabled)
            || spot.is_some_and(|light| light.shadow_maps_enabled)
            || point.is_some_and(|light| light.shadow_maps_enabled)
    });
    let lights: Vec<_> = casting
        .map(|(light, _)| (light.to_string(), light.entity))
        .collect();
    let shown = lights
        .iter()
        .find(|light| Some(light.1) == view.shadow_map.light)
        .map_or("the first", |light| &light.0);
    if let Some(name) = labelled(ui, "Light", |ui| {
        controls::choose(
            ui,
            shown,
            lights.iter().map(|light| light.0.clone()),
            |_| None,
        )
    }) {
        view.shadow_map.light = lights
            .iter()
            .find(|light| light.0 == name)
            .map(|light| light.1);
    }
    if view.mode != DebugMode::ShadowMask {
        ui.add(egui::Slider::new(&mut view.shadow_map.cascade, 0..=5).text("cascade or face"));
    }
    if view.mode == DebugMode::ShadowCompare {
        ui.add(egui::Slider::new(&mut view.reference, 0.0..=1.0).text("reference"));
    }
}
