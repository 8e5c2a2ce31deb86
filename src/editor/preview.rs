//! Two presets side by side, each on the address chart and on a receding plane.

use bevy::{
    camera::{RenderTarget, visibility::RenderLayers},
    core_pipeline::tonemapping::Tonemapping,
    prelude::*,
    reflect::Typed,
    render::render_resource::TextureFormat,
};
use bevy_egui::{
    EguiTextureHandle, EguiUserTextures,
    egui::{self, Ui},
};

use super::{
    TexelEditor, controls,
    files_tab::preset_named,
    window::{Desk, State, Tab},
};
use crate::{
    blinn_phong::BlinnPhongMaterial,
    material::UvTransform,
    mipmap::MipmapOptions,
    msaa::CameraMsaaRequest,
    sampler::{PresetRef, SamplerPreset},
    texture::{
        Samplers,
        chart::chart_image,
        presets::{Presets, Unusable},
    },
    warming::HelperCamera,
};

const SIZE: UVec2 = UVec2::new(360, 150);
/// Far above the layers that games use.
const LAYER: usize = 61;

#[derive(Default)]
pub(super) struct Preview {
    /// The names of the two presets, while the preview is open.
    wanted: Option<[String; 2]>,
    other: Option<String>,
    scene: Option<PreviewScene>,
}

struct PreviewScene {
    /// With their names.
    presets: [(String, PresetRef); 2],
    root: Entity,
    picture: Handle<Image>,
    /// Each side's chart and plane.
    materials: [[Handle<BlinnPhongMaterial>; 2]; 2],
}

impl Preview {
    pub(super) fn show(&mut self, ui: &mut Ui, desk: &mut Desk, chosen: &str) {
        self.wanted = None;
        egui::CollapsingHeader::new("Preview")
            .default_open(true)
            .show_unindented(ui, |ui| {
                let other = self.other.get_or_insert_with(|| "\"trilinear\"".into());
                let textures = desk.world.resource::<EguiUserTextures>();
                let size = egui::Vec2::from(SIZE.as_vec2().to_array());
                match self
                    .scene
                    .as_ref()
                    .and_then(|scene| textures.image_id(&scene.picture))
                {
                    Some(picture) => drop(ui.image((picture, size))),
                    None => drop(ui.allocate_space(size)),
                }
                ui.horizontal(|ui| {
                    ui.label("This one on the left, beside");
                    if let Some(name) = controls::choose(
                        ui,
                        other,
                        desk.catalog.names(SamplerPreset::type_info()),
                        |_| None,
                    ) {
                        *other = name;
                    }
                });
                self.wanted = Some([chosen.to_owned(), other.clone()]);
            });
    }
}

/// The preview's entities exist only while it is seen.
pub(super) fn follow_state(
    editor: Res<TexelEditor>,
    mut state: ResMut<State>,
    server: Res<AssetServer>,
    presets: Res<Presets>,
    mut materials: ResMut<Assets<BlinnPhongMaterial>>,
    mut images: ResMut<Assets<Image>>,
    mut textures: ResMut<EguiUserTextures>,
    mut samplers: Samplers,
    mut commands: Commands,
) {
    let seen = editor.visible && state.tab == Tab::Presets;
    let Preview { wanted, scene, .. } = &mut state.preview;
    let Some(names) = wanted.as_ref().filter(|_| seen) else {
        if let Some(scene) = scene.take() {
            commands.entity(scene.root).try_despawn();
            textures.remove_image(&scene.picture);
        }
        return;
    };
    let scene = scene.get_or_insert_with(|| {
        let chart = images.add(chart_image());
        samplers.set_mipmaps(&chart, MipmapOptions::GENERATE);
        let picture = images.add(Image::new_target_texture(
            SIZE.x,
            SIZE.y,
            TextureFormat::Rgba8UnormSrgb,
            None,
        ));
        textures.add_image(EguiTextureHandle::Weak(picture.id()));
        let camera = Camera {
            order: -100,
            clear_color: Color::srgb(0.1, 0.1, 0.1).into(),
            ..default()
        };
        let view = (
            HelperCamera,
            Camera3d::default(),
            camera,
            RenderTarget::from(picture.clone()),
            Tonemapping::Linear,
            CameraMsaaRequest(Msaa::Off),
        );
        let root = commands
            .spawn((Name::new("texel preview"), view, RenderLayers::layer(LAYER)))
            .id();
        let mut quad = |mesh: Plane3d, at: Vec3, scale: Vec2, offset: f32| {
            let uv = UvTransform {
                scale,
                offset: Vec2::splat(offset),
                ..default()
            };
            let material = materials.add(BlinnPhongMaterial {
                unlit: true,
                uv,
                ..chart.clone().into()
            });
            let parts = (
                Mesh3d(server.add(mesh.into())),
                MeshMaterial3d(material.clone()),
                Transform::from_translation(at),
            );
            commands.spawn((parts, RenderLayers::layer(LAYER), ChildOf(root)));
            material
        };
        let materials = [-1.0, 1.0].map(|side| {
            [
                quad(
                    Plane3d::new(Vec3::Z, Vec2::splat(0.21)),
                    Vec3::new(side * 0.5, 0.19, -1.0),
                    Vec2::splat(2.0),
                    -0.5,
                ),
                quad(
                    Plane3d::new(Vec3::Y, Vec2::splat(10.0)),
                    Vec3::new(side * 10.02, -0.6, -11.0),
                    Vec2::splat(30.0),
                    -15.0,
                ),
            ]
        });
        PreviewScene {
            presets: default(),
            root,
            picture,
            materials,
        }
    });
    for (side, name) in names.iter().enumerate() {
        // Only once, since each load of a broken file reads and logs it again.
        if scene.presets[side].0 != *name {
            scene.presets[side] = (name.clone(), preset_named(name, &server));
        }
        let preset = match presets.get(&scene.presets[side].1, &server) {
            Err(Unusable::Loading) => continue,
            other => other.unwrap_or_default(),
        };
        // A shadow preset shows its filter; its comparison would be refused on a picture.
        let shown = Some(
            SamplerPreset {
                compare: None,
                ..preset
            }
            .into(),
        );
        for handle in &scene.materials[side] {
            if let Some(mut material) = materials.get_mut(handle)
                && material
                    .diffuse_map
                    .as_ref()
                    .is_some_and(|map| map.sampler != shown)
                && let Some(map) = &mut material.diffuse_map
            {
                map.sampler.clone_from(&shown);
            }
        }
    }
}
