//! Views that show what depth, shadow maps and sampling do.

mod export;
mod pass;
mod shadow_maps;

use bevy::{
    ecs::entity::{EntityHashMap, EntityHashSet},
    prelude::*,
    render::{RenderApp, sync_world::RenderEntity},
};
use serde::{Deserialize, Serialize};

pub use export::{DepthExport, DepthFormat, ShadowMapChoice, pack_f32, unpack_f32};

use crate::{
    material::{Look, MIP_COLORS, ShadingPlugin},
    msaa::{DepthReaders, MsaaPlugin},
    problems::{Owner, Problem, Problems, asset_name},
    sampler::PresetRef,
    schedule::{TexelSystems, add_once, add_part},
    shadow::{Comparison, ShadowFilter},
    texture::presets::Presets,
    warming::{
        readiness::follow_setting,
        switch::{ApplySystems, Switch},
    },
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
            .add_systems(
                Last,
                (
                    gather_requests.in_set(TexelSystems::DebugViews),
                    apply_requests.in_set(ApplySystems),
                ),
            );
        follow_setting::<DebugView>(app);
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
    /// Widens the filter.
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
    in_render_world: Entity,
    reads_depth: bool,
    view: Option<DebugView>,
    split: Option<Comparison>,
    exports: Vec<(Option<ShadowMapChoice>, AssetId<Image>, DepthFormat)>,
}

impl Request {
    /// The shader def of the pass that draws its view, and whether that reads a shadow map.
    fn job(&self) -> Option<(&'static str, bool)> {
        match self.view.as_ref()?.mode {
            DebugMode::Depth => Some(("DEPTH", false)),
            DebugMode::RawDepth => Some(("RAW_DEPTH", false)),
            DebugMode::ShadowMap => Some(("SHADOW_MAP", true)),
            DebugMode::ShadowCompare => Some(("SHADOW_COMPARE", true)),
            DebugMode::ShadowMask => Some(("SHADOW_MASK", false)),
            _ => self.split.map(|_| (DIVIDER_ONLY, false)),
        }
    }
}

const DIVIDER_ONLY: &str = "DIVIDER_ONLY";

/// By main-world camera.
#[derive(Resource, Clone, Default)]
struct Requests {
    wanted: EntityHashMap<Request>,
    /// These keep their old views while a switch waits.
    in_force: EntityHashMap<Request>,
}

fn apply_requests(switch: Res<Switch>, mut requests: ResMut<Requests>) {
    let mut before = std::mem::take(&mut requests.in_force);
    let mut now = requests.wanted.clone();
    if !switch.is_open() {
        before.retain(|camera, _| switch.drawn(*camera).is_some());
        for (camera, request) in now
            .iter_mut()
            .filter(|(camera, _)| switch.drawn(**camera).is_some())
        {
            let old = before.remove(camera);
            request.reads_depth |= old.as_ref().is_some_and(|old| old.reads_depth);
            (request.view, request.split) = old.map_or((None, None), |old| (old.view, old.split));
        }
        now.extend(before.into_iter().map(|(camera, old)| {
            (
                camera,
                Request {
                    exports: Vec::new(),
                    ..old
                },
            )
        }));
    }
    requests.in_force = now;
}

fn gather_requests(
    cameras: Query<(Entity, &RenderEntity, AnyOf<(&DebugView, &DepthExport)>), With<Camera3d>>,
    render_entities: Query<&RenderEntity>,
    images: Res<Assets<Image>>,
    presets: Res<Presets>,
    server: Res<AssetServer>,
    mut requests: ResMut<Requests>,
    mut look: ResMut<Look>,
    mut switch: ResMut<Switch>,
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
    requests.wanted.clear();
    let readers = requests
        .in_force
        .iter()
        .filter(|(_, request)| request.reads_depth);
    depth_readers.0 = readers.map(|(camera, _)| *camera).collect();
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
        let request = Request {
            in_render_world: render_entity.id(),
            reads_depth,
            view,
            split,
            exports,
        };
        let shown = requests.in_force.get(&entity).and_then(Request::job);
        let new = request
            .job()
            .filter(|job| Some(*job) != shown && switch.drawn(entity).is_some());
        switch
            .wanted
            .change_view(entity, |change| change.pass = new.map(|job| job.0));
        requests.wanted.insert(entity, request);
        problems.set(Owner::Camera(entity, "debug"), found);
        gone.remove(&entity);
        reported.insert(entity);
    }
    for entity in gone {
        problems.clear(Owner::Camera(entity, "debug"));
    }
    look.debug_views = debug_views;
}
