//! From a request, through what each render target allows, to a status.

mod support;

use bevy::{
    asset::AssetTrackingSystems,
    camera::{NormalizedRenderTarget, RenderTarget},
    core_pipeline::oit::OrderIndependentTransparencySettings,
    ecs::{
        archetype::Archetype, component::Components, entity::EntityHashSet, query::QueryData,
        system::SystemParam,
    },
    platform::collections::HashMap,
    prelude::*,
    render::{
        render_resource::{TextureFormat, TextureUsages},
        renderer::{RenderAdapter, RenderDevice},
        texture::ManualTextureViews,
    },
    window::PrimaryWindow,
};
use serde::{Deserialize, Serialize};

pub use support::MsaaLimit;
use support::{Features, Neighbours};

use crate::{
    overrides::Overridable,
    problems::{Owner, Problem, Problems},
    schedule::{TexelSystems, add_once},
    warming::{
        HelperCamera, WarmingPlugin,
        readiness::follow_setting,
        switch::{ApplySystems, Switch, Target},
    },
};

/// Adds [`MsaaRequest`], [`CameraMsaaRequest`] and [`MsaaStatus`].
#[derive(Default)]
pub struct MsaaPlugin;

impl Plugin for MsaaPlugin {
    // Other parts add this one, and a game may then list it too.
    fn is_unique(&self) -> bool {
        false
    }

    fn build(&self, app: &mut App) {
        if app.world().contains_resource::<Memory>() {
            return;
        }
        add_once::<WarmingPlugin>(app);
        follow_setting::<MsaaRequest>(app);
        let reconcile = || reconcile.run_if(resource_exists::<RenderDevice>);
        app.register_type::<MsaaRequest>()
            .register_type::<CameraMsaaRequest>()
            .register_type::<MsaaStatus>()
            .init_resource::<Memory>()
            .init_resource::<TierMsaa>()
            .init_resource::<DepthReaders>()
            .add_systems(
                Last,
                (
                    reconcile().in_set(TexelSystems::Msaa),
                    reconcile()
                        .run_if(|switch: Res<Switch>| switch.is_switching())
                        .in_set(ApplySystems),
                ),
            )
            // Bevy panics in `Update` if it finds OIT with MSAA, so that cannot wait for `Last`.
            .add_systems(PreUpdate, reconcile().after(AssetTrackingSystems))
            .add_observer(make_way_for_oit);
    }

    fn finish(&self, app: &mut App) {
        app.init_resource::<Neighbours>();
    }
}

/// The MSAA for every camera, as far as its target allows. It beats the quality tier. Until a game
/// makes some request, and again once it has none, cameras keep their own `Msaa`, unless WebGL2
/// would panic at it.
#[derive(Resource, Clone, Copy, Debug, PartialEq, Eq, Reflect, Serialize, Deserialize)]
#[reflect(Resource)]
pub struct MsaaRequest(#[serde(with = "SerdeMsaa")] pub Msaa);

/// A camera's own request, which beats [`MsaaRequest`]. Cameras on one target must agree, so it
/// holds for them all, and the highest such request wins.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq, Reflect, Serialize, Deserialize)]
#[reflect(Component)]
pub struct CameraMsaaRequest(#[serde(with = "SerdeMsaa")] pub Msaa);

/// Bevy's `Msaa` has no serde of its own.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Msaa")]
enum SerdeMsaa {
    Off,
    Sample2,
    Sample4,
    Sample8,
}

/// On every camera: the MSAA that it has, and why.
#[derive(Component, Clone, Debug, PartialEq, Eq, Reflect)]
#[reflect(Component)]
pub struct MsaaStatus {
    /// What was asked for; the camera's own `Msaa` where there is no request.
    pub requested: Msaa,
    /// What it renders with.
    pub in_force: Msaa,
    /// The count that takes over once its pipelines are ready.
    pub pending: Option<Msaa>,
    /// Why it has, or will have, another count than was asked for.
    pub reason: Option<MsaaLimit>,
    /// The counts that would apply as they are, for a menu.
    pub offered: Vec<Msaa>,
    /// Why the other counts are not offered.
    pub limit: MsaaLimit,
}

/// The count that a request comes to.
fn best_for(offered: &[Msaa], requested: Msaa) -> Option<Msaa> {
    let mut offered = offered.iter().copied();
    offered.rfind(|msaa| msaa.samples() <= requested.samples())
}

/// Tells what a tier would do to the cameras' counts.
#[derive(SystemParam)]
pub(crate) struct MsaaForecast<'w, 's> {
    cameras:
        Query<'w, 's, (Entity, &'static MsaaStatus, Overridable<Msaa>), Without<CameraMsaaRequest>>,
    request: Option<Res<'w, MsaaRequest>>,
}

impl MsaaForecast<'_, '_> {
    pub(crate) fn note(&self, of_tier: Option<Msaa>, target: &mut Target) {
        for (camera, status, msaa) in self.cameras.iter().filter(|_| self.request.is_none()) {
            let wanted = best_for(&status.offered, of_tier.unwrap_or_else(|| msaa.own()));
            target.change_view(camera, |change| change.msaa = wanted);
        }
    }
}

/// What the quality tier asks for.
#[derive(Resource, Default)]
pub(crate) struct TierMsaa {
    pub count: Option<Msaa>,
    /// Whether the game uses tiers at all, and so leaves each camera's MSAA to this plugin.
    pub has_tiers: bool,
}

/// The cameras whose depth a debug view or an export reads in a shader.
#[derive(Resource, Default)]
pub(crate) struct DepthReaders(pub EntityHashSet);

#[derive(Resource, Default)]
struct Memory {
    allowed: HashMap<(TextureFormat, Msaa), bool>,
    with_notice: EntityHashSet,
}

const COUNTS: [Msaa; 4] = [Msaa::Off, Msaa::Sample2, Msaa::Sample4, Msaa::Sample8];

#[derive(SystemParam)]
struct GameRequest<'w> {
    request: Option<Res<'w, MsaaRequest>>,
    tier: Res<'w, TierMsaa>,
}

impl GameRequest<'_> {
    fn count(&self) -> Option<Msaa> {
        self.request
            .as_ref()
            .map(|request| request.0)
            .or(self.tier.count)
    }
}

fn make_way_for_oit(
    added: On<Add<OrderIndependentTransparencySettings>>,
    cameras: Query<(Overridable<Msaa>, Has<CameraMsaaRequest>)>,
    game: GameRequest,
    mut commands: Commands,
) {
    if let Ok((msaa, asks)) = cameras.get(added.entity)
        && (msaa.is_overridden() || asks || game.request.is_some() || game.tier.has_tiers)
    {
        msaa.set(Some(Msaa::Off), &mut commands);
    }
}

/// Everything but the cameras that decides a count.
#[derive(SystemParam)]
struct Conditions<'w> {
    device: Res<'w, RenderDevice>,
    adapter: Res<'w, RenderAdapter>,
    neighbours: Res<'w, Neighbours>,
    components: &'w Components,
    images: Res<'w, Assets<Image>>,
    manual_views: Res<'w, ManualTextureViews>,
    depth_readers: Res<'w, DepthReaders>,
    game: GameRequest<'w>,
}

impl Conditions<'_> {
    fn format_of(&self, target: &NormalizedRenderTarget) -> TextureFormat {
        let format = match target {
            NormalizedRenderTarget::Image(target) => {
                let image = self.images.get(&target.handle);
                image.map(|image| image.texture_descriptor.format)
            }
            NormalizedRenderTarget::TextureView(handle) => {
                self.manual_views.get(handle).map(|view| view.view_format)
            }
            _ => None,
        };
        format.unwrap_or(TextureFormat::Rgba8UnormSrgb)
    }

    /// The counts that suit every camera on a target, and the feature that rules MSAA out, if any.
    fn offer(
        &self,
        memory: &mut Memory,
        target: &NormalizedRenderTarget,
        cameras: &[CameraStateItem],
    ) -> (Vec<Msaa>, Option<MsaaLimit>) {
        let features = || {
            cameras
                .iter()
                .map(|camera| Features(camera.archetype, self.components))
        };
        let samples_depth = || {
            features().any(Features::has_prepass)
                || cameras.iter().any(|camera| {
                    camera.binds_depth() || self.depth_readers.0.contains(&camera.entity)
                })
        };
        let conflict = features().find_map(|features| self.neighbours.conflict(features));
        let conflict = conflict
            .or((!support::reads_samples(&self.device) && samples_depth())
                .then_some(MsaaLimit::Device));
        let format = self.format_of(target);
        let offered = COUNTS.into_iter().filter(|&msaa| {
            let mut formats = features().flat_map(|features| features.formats(format));
            let ask = |format| support::allows(&self.device, &self.adapter, format, msaa);
            let allowed = |format| {
                *memory
                    .allowed
                    .entry((format, msaa))
                    .or_insert_with(|| ask(format))
            };
            msaa == Msaa::Off || (conflict.is_none() && formats.all(allowed))
        });
        (offered.collect(), conflict)
    }
}

#[derive(QueryData)]
struct CameraState {
    entity: Entity,
    archetype: &'static Archetype,
    target: &'static RenderTarget,
    camera: &'static Camera,
    msaa: Overridable<Msaa>,
    request: Option<&'static CameraMsaaRequest>,
    status: Option<&'static MsaaStatus>,
    in_3d: Option<&'static Camera3d>,
}

impl CameraStateItem<'_, '_> {
    fn binds_depth(&self) -> bool {
        let usages = self
            .in_3d
            .map(|camera| TextureUsages::from(camera.depth_texture_usages));
        usages.is_some_and(|usages| usages.contains(TextureUsages::TEXTURE_BINDING))
    }
}

fn reconcile(
    cameras: Query<CameraState, Without<HelperCamera>>,
    window: Query<Entity, With<PrimaryWindow>>,
    conditions: Conditions,
    mut memory: ResMut<Memory>,
    mut switch: ResMut<Switch>,
    mut problems: ResMut<Problems>,
    mut commands: Commands,
) {
    if conditions.device.is_changed() {
        memory.allowed.clear();
    }
    let mut targets: HashMap<_, Vec<_>> = HashMap::new();
    for camera in &cameras {
        if let Some(target) = camera.target.normalize(window.single().ok()) {
            // An inactive camera shares its target with nothing, so it is a group of its own.
            let alone = (!camera.camera.is_active).then_some(camera.entity);
            targets.entry((target, alone)).or_default().push(camera);
        }
    }
    let mut without_notice = std::mem::take(&mut memory.with_notice);
    for ((target, _), cameras) in &targets {
        let (offered, conflict) = conditions.offer(&mut memory, target, cameras);
        let limit = conflict.unwrap_or(MsaaLimit::Device);
        let must_step_in = conflict.is_some_and(|conflict| {
            conflict == MsaaLimit::Device || conditions.game.tier.has_tiers
        });
        let own_requests = cameras.iter().filter_map(|camera| Some(camera.request?.0));
        let request = own_requests
            .max_by_key(Msaa::samples)
            .or(conditions.game.count());
        let drawn = |camera: &CameraStateItem| {
            let drawn = switch.drawn(camera.entity).map(|view| view.msaa);
            // A count that would crash now cannot stay for a single frame.
            drawn.filter(|msaa| camera.camera.is_active && offered.contains(msaa))
        };
        // Under a request the cameras of one target agree, so a new one takes the others' count.
        let shared = request.and(cameras.iter().find_map(drawn));
        let kept: Vec<_> = cameras
            .iter()
            .map(|camera| shared.or(drawn(camera)))
            .collect();
        for (camera, kept) in cameras.iter().zip(kept) {
            let requested = request.unwrap_or_else(|| camera.msaa.own());
            // Without a request a camera keeps its own count, unless drawing with that count would
            // crash. So a camera that was lowered gets its count back only once that is offered.
            let responsible = camera.msaa.is_overridden() || must_step_in;
            let managed = request.is_some() || (responsible && !offered.contains(&requested));
            let best = best_for(&offered, requested);
            let wanted = best.filter(|_| managed).unwrap_or(requested);
            if wanted != requested && camera.camera.is_active {
                let (asked, has) = (requested.samples(), wanted.samples());
                let notice =
                    Problem::notice("MSAA", format!("{has}x in place of {asked}x: {limit}"));
                problems.set(Owner::Camera(camera.entity, "msaa"), vec![notice]);
                without_notice.remove(&camera.entity);
                memory.with_notice.insert(camera.entity);
            }
            let is_ours = managed || camera.msaa.is_overridden();
            let kept = kept.filter(|kept| is_ours && *kept != wanted && !switch.is_switching());
            let pending = kept.map(|_| wanted);
            switch
                .wanted
                .change_view(camera.entity, |change| change.msaa = pending);
            let has_failed = pending.is_some() && switch.has_failed();
            let status = MsaaStatus {
                requested,
                in_force: kept.unwrap_or(wanted),
                pending: pending.filter(|_| !has_failed),
                reason: match has_failed {
                    true => Some(MsaaLimit::Shader),
                    false => (wanted != requested).then_some(limit),
                },
                offered: offered.clone(),
                limit,
            };
            camera
                .msaa
                .set(kept.or(managed.then_some(wanted)), &mut commands);
            if camera.status != Some(&status) {
                commands.entity(camera.entity).try_insert(status);
            }
        }
    }
    for entity in without_notice {
        problems.clear(Owner::Camera(entity, "msaa"));
    }
}
