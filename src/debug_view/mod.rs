//! Views that show what depth, shadow maps and sampling do.

mod export;
mod pass;
mod shadow_maps;

use bevy::{
    ecs::entity::EntityHashSet,
    prelude::*,
    render::{RenderApp, sync_world::RenderEntity},
};
use serde::{Deserialize, Serialize};

pub use export::{DepthExport, DepthFormat, ShadowMapChoice, pack_f32, unpack_f32};

use crate::{
    material::{MIP_COLORS, MaterialLimits, ShadingPlugin},
    msaa::{DepthReaders, MsaaPlugin},
    problems::{Owner, Problem, Problems, asset_name},
    sampler::PresetRef,
    schedule::{TexelSystems, add_once, add_part},
    shadow::{Comparison, ShadowFilter},
    texture::presets::Presets,
};

/// Adds [`DebugView`] and [`DepthExport`].
#[derive(Default)]
pub struct DebugViewPlugin;

impl Plugin for DebugViewPlugin {
    fn build(&self, app: &mut App) {
        add_once::<ShadingPlugin>(app);
        add_part::<MsaaPlugin>(app);
        app.init_resource::<Requests>()
            .init_resource::<DepthReaders>()
            .register_type::<DebugView>()
            .register_type::<DepthExport>()
            .add_systems(Last, gather_requests.in_set(TexelSystems::DebugViews));
        if app.get_sub_app(RenderApp).is_some() {
            pass::plugin(app);
        }
    }
}

/// What a [`DebugView`] shows. Greys are written so that the picture's bytes are value × 255.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Reflect, Serialize, Deserialize)]
pub enum DebugMode {
    /// The scene as it is, for a [`ShadowSplit`].
    #[default]
    Scene,
    /// The distance along the view, over [`DebugView::depth_range`].
    Depth,
    /// The depth buffer's reversed values: white near, black far.
    RawDepth,
    /// A shadow map: dark near, light far.
    ShadowMap,
    /// That map compared with [`DebugView::reference`]: white where the comparison holds.
    ShadowCompare,
    /// White where the light reaches, black where it does not.
    ShadowMask,
    /// The diffuse map's level in [`DebugView::MIP_COLORS`], on this crate's materials.
    MipLevel,
    /// World normals as `0.5 * n + 0.5`, on this crate's materials.
    Normals,
}

/// A second shadow preset, right of a divider. It shows on this crate's materials, and in the
/// `ShadowMask` and `ShadowCompare` views; point lights are not split.
#[derive(Clone, Debug, PartialEq, Reflect)]
pub struct ShadowSplit {
    /// From 0 at the left edge to 1 at the right.
    pub divider: f32,
    /// A preset with `compare`.
    pub sampler: PresetRef,
    /// By default the preset's, as in [`ShadowSampling`](crate::ShadowSampling).
    pub filter: Option<ShadowFilter>,
    /// Spreads the filter's taps.
    pub softness: f32,
}

impl ShadowSplit {
    /// This preset on the right half.
    pub fn new(sampler: impl Into<PresetRef>) -> Self {
        Self {
            divider: 0.5,
            sampler: sampler.into(),
            filter: None,
            softness: 1.0,
        }
    }
}

/// On a 3D camera: shows a [`DebugMode`] over its picture.
#[derive(Component, Clone, Debug, PartialEq, Reflect)]
#[reflect(Component, Default)]
pub struct DebugView {
    /// What to show.
    pub mode: DebugMode,
    /// Where, as a share of the viewport from its top left; all of it by default.
    pub inset: Option<Rect>,
    /// The distances that `Depth` shows as black and as white.
    pub depth_range: Vec2,
    /// The map for the shadow views.
    pub shadow_map: ShadowMapChoice,
    /// The depth that `ShadowCompare` tests, 0 near and 1 far.
    pub reference: f32,
    /// Compares two shadow presets side by side.
    pub split: Option<ShadowSplit>,
}

impl Default for DebugView {
    fn default() -> Self {
        Self {
            mode: DebugMode::Scene,
            inset: None,
            depth_range: Vec2::new(0.0, 100.0),
            shadow_map: default(),
            reference: 0.95,
            split: None,
        }
    }
}

impl From<DebugMode> for DebugView {
    fn from(mode: DebugMode) -> Self {
        Self { mode, ..default() }
    }
}

impl DebugView {
    /// The bottom right corner, for [`inset`](Self::inset).
    pub const CORNER: Rect = Rect {
        min: Vec2::new(0.66, 0.66),
        max: Vec2::new(0.99, 0.99),
    };

    /// The colours of mip levels 0 to 6, and of all beyond.
    pub const MIP_COLORS: [LinearRgba; 8] = MIP_COLORS;
}

/// Whether a camera's depth texture must be one that a shader can read.
fn reads_depth(view: Option<&DebugView>, export: Option<&DepthExport>) -> bool {
    use DebugMode::*;
    view.is_some_and(|view| {
        view.split.is_some() || matches!(view.mode, Depth | RawDepth | ShadowMask)
    }) || export.is_some_and(|export| export.camera.is_some())
}

/// One camera's wishes, checked, with lights as their render-world entities.
#[derive(Clone)]
struct Request {
    reads_depth: bool,
    view: Option<DebugView>,
    split: Option<Comparison>,
    exports: Vec<(Option<ShadowMapChoice>, AssetId<Image>, DepthFormat)>,
}

/// By render-world camera.
#[derive(Resource, Clone, Default)]
struct Requests(Vec<(Entity, Request)>);

fn gather_requests(
    cameras: Query<(Entity, &RenderEntity, AnyOf<(&DebugView, &DepthExport)>), With<Camera3d>>,
    render_entities: Query<&RenderEntity>,
    images: Res<Assets<Image>>,
    presets: Res<Presets>,
    server: Res<AssetServer>,
    mut requests: ResMut<Requests>,
    mut limits: ResMut<MaterialLimits>,
    mut depth_readers: ResMut<DepthReaders>,
    mut problems: ResMut<Problems>,
    mut reported: Local<EntityHashSet>,
) {
    let in_render_world = |choice: ShadowMapChoice| ShadowMapChoice {
        light: choice.light.map(|light| {
            render_entities
                .get(light)
                .map_or(Entity::PLACEHOLDER, RenderEntity::id)
        }),
        ..choice
    };
    let mut gone = std::mem::take(&mut *reported);
    let mut debug_views = false;
    requests.0.clear();
    depth_readers.0.clear();
    for (entity, render_entity, (view, export)) in &cameras {
        let mut found = Vec::new();
        let split = view.and_then(|view| view.split.as_ref()).and_then(|split| {
            let comparison = Comparison::of(&split.sampler, &presets, &server);
            comparison.map_err(|problem| found.extend(problem)).ok()
        });
        let targets = export.into_iter().flat_map(|export| {
            let lights = export
                .lights
                .iter()
                .map(|(choice, image)| (Some(in_render_world(*choice)), image));
            lights.chain(export.camera.iter().map(|image| (None, image)))
        });
        let exports = targets.filter_map(|(choice, image)| {
            let format = DepthFormat::of(images.get(image)?);
            if format.is_none() {
                let why = "`DepthExport` would lose precision here; make the image with `DepthFormat::image`";
                found.push(Problem::error(asset_name(&server, image.id()), why));
            }
            Some((choice, image.id(), format?))
        });
        let exports = exports.collect();
        debug_views |= split.is_some()
            || view
                .is_some_and(|view| matches!(view.mode, DebugMode::MipLevel | DebugMode::Normals));
        let view = view.map(|view| DebugView {
            shadow_map: in_render_world(view.shadow_map),
            ..view.clone()
        });
        let reads_depth = reads_depth(view.as_ref(), export);
        depth_readers.0.extend(reads_depth.then_some(entity));
        requests.0.push((
            render_entity.id(),
            Request {
                reads_depth,
                view,
                split,
                exports,
            },
        ));
        problems.set(Owner::Camera(entity, "debug"), found);
        gone.remove(&entity);
        reported.insert(entity);
    }
    for entity in gone {
        problems.clear(Owner::Camera(entity, "debug"));
    }
    limits.set_if_neq(MaterialLimits {
        debug_views,
        ..*limits
    });
}
