//! From a request, through what each render target allows, to a status.

mod support;

use bevy::{
    camera::{NormalizedRenderTarget, RenderTarget},
    core_pipeline::oit::OrderIndependentTransparencySettings,
    ecs::entity::EntityHashSet,
    platform::collections::HashMap,
    prelude::*,
    render::{
        render_resource::TextureFormat,
        renderer::{RenderAdapter, RenderDevice},
        texture::ManualTextureViews,
    },
    window::PrimaryWindow,
};

pub use support::MsaaLimit;
use support::Neighbours;

use crate::{
    CorePlugin, TexelSystems, add_once,
    problems::{Owner, Problem, Problems},
    quality::{ActiveQualityTiers, Quality, TierInForce},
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
        add_once::<CorePlugin>(app);
        app.register_type::<MsaaRequest>()
            .register_type::<CameraMsaaRequest>()
            .register_type::<MsaaStatus>()
            .init_resource::<Memory>()
            .add_systems(Last, reconcile.in_set(TexelSystems::Msaa))
            // Bevy panics in `Update` if it finds OIT with MSAA, so that cannot wait for `Last`.
            .add_systems(PreUpdate, reconcile.ambiguous_with_all())
            .add_observer(make_way_for_oit);
    }

    fn finish(&self, app: &mut App) {
        app.init_resource::<Neighbours>();
    }
}

/// The MSAA for every camera, as far as its target allows. It beats the quality tier. Until a game
/// makes some request, and again once it has none, cameras keep their own `Msaa`.
#[derive(Resource, Clone, Copy, Debug, PartialEq, Eq, Reflect)]
#[reflect(Resource)]
pub struct MsaaRequest(pub Msaa);

/// A camera's own request, which beats [`MsaaRequest`]. Cameras on one target must agree, so it
/// holds for them all, and the highest such request wins.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq, Reflect)]
#[reflect(Component)]
pub struct CameraMsaaRequest(pub Msaa);

/// On every camera: the MSAA that it has, and why.
#[derive(Component, Clone, Debug, PartialEq, Eq, Reflect)]
#[reflect(Component)]
pub struct MsaaStatus {
    /// What was asked for; the camera's own `Msaa` where there is no request.
    pub requested: Msaa,
    /// What it renders with.
    pub in_force: Msaa,
    /// Why that is less than was asked for.
    pub reason: Option<MsaaLimit>,
    /// The counts that would apply as they are, for a menu.
    pub offered: Vec<Msaa>,
    /// Why the other counts are not offered.
    pub limit: MsaaLimit,
}

/// On a camera whose `Msaa` this crate sets: the one that it had.
#[derive(Component, Clone, Copy)]
struct OwnMsaa(Msaa);

#[derive(Resource, Default)]
struct Memory {
    allowed: HashMap<(TextureFormat, Msaa), bool>,
    with_notice: EntityHashSet,
}

const COUNTS: [Msaa; 4] = [Msaa::Off, Msaa::Sample2, Msaa::Sample4, Msaa::Sample8];

fn game_request(request: Option<&MsaaRequest>, tier: &TierInForce) -> Option<Msaa> {
    let from_tier = || Some(Msaa::from_samples(tier.0.as_ref()?.msaa?));
    request.map(|request| request.0).or_else(from_tier)
}

fn make_way_for_oit(
    added: On<Add, OrderIndependentTransparencySettings>,
    mut cameras: Query<(&mut Msaa, Has<OwnMsaa>, Has<CameraMsaaRequest>)>,
    game: (
        Option<Res<MsaaRequest>>,
        Option<Res<Quality>>,
        Option<Res<ActiveQualityTiers>>,
    ),
    mut commands: Commands,
) {
    if let Ok((mut msaa, managed, asks)) = cameras.get_mut(added.entity)
        && (managed || asks || game.0.is_some() || game.1.is_some() || game.2.is_some())
    {
        commands
            .entity(added.entity)
            .try_insert_if_new(OwnMsaa(*msaa));
        *msaa = Msaa::Off;
    }
}

fn target_format(world: &World, target: &NormalizedRenderTarget) -> TextureFormat {
    let format = match target {
        NormalizedRenderTarget::Image(target) => {
            let image = world.resource::<Assets<Image>>().get(&target.handle);
            image.map(|image| image.texture_descriptor.format)
        }
        NormalizedRenderTarget::TextureView(handle) => world
            .resource::<ManualTextureViews>()
            .get(handle)
            .map(|view| view.view_format),
        _ => None,
    };
    format.unwrap_or(TextureFormat::Rgba8UnormSrgb)
}

/// The status of each camera on one target, and whether the crate sets its count.
fn judge(
    world: &World,
    memory: &mut Memory,
    target: &NormalizedRenderTarget,
    cameras: &[EntityRef],
) -> Vec<(Entity, MsaaStatus, bool)> {
    let (device, adapter) = (
        world.resource::<RenderDevice>(),
        world.resource::<RenderAdapter>(),
    );
    let neighbours = world.resource::<Neighbours>();
    let conflict = cameras
        .iter()
        .find_map(|camera| neighbours.conflict(*camera));
    let format = target_format(world, target);
    let offered = COUNTS.into_iter().filter(|&msaa| {
        let mut formats = cameras
            .iter()
            .flat_map(|camera| support::formats(*camera, format));
        let ask = |format| support::allows(device, adapter, format, msaa);
        let allowed = |format| {
            *memory
                .allowed
                .entry((format, msaa))
                .or_insert_with(|| ask(format))
        };
        msaa == Msaa::Off || (conflict.is_none() && formats.all(allowed))
    });
    let offered: Vec<_> = offered.collect();

    let own_requests = cameras
        .iter()
        .filter_map(|camera| Some(camera.get::<CameraMsaaRequest>()?.0));
    let request = own_requests
        .max_by_key(Msaa::samples)
        .or(game_request(world.get_resource(), world.resource()));
    let has_tiers =
        world.contains_resource::<Quality>() || world.contains_resource::<ActiveQualityTiers>();
    let limit = conflict.unwrap_or(MsaaLimit::Device);
    let statuses = cameras.iter().map(|camera| {
        let own = camera
            .get::<OwnMsaa>()
            .map(|own| own.0)
            .or(camera.get().copied());
        let requested = request.or(own).unwrap_or_default();
        // A count that Bevy would panic at is not given back, nor left while a tier is on its way.
        let responsible = camera.contains::<OwnMsaa>() || (conflict.is_some() && has_tiers);
        let managed = request.is_some() || (responsible && !offered.contains(&requested));
        let best = offered
            .iter()
            .rfind(|msaa| msaa.samples() <= requested.samples());
        let in_force = *best.filter(|_| managed).unwrap_or(&requested);
        let reason = (in_force != requested).then_some(limit);
        let status = MsaaStatus {
            requested,
            in_force,
            reason,
            offered: offered.clone(),
            limit,
        };
        (camera.id(), status, managed)
    });
    statuses.collect()
}

fn reconcile(
    world: &mut World,
    cameras: &mut QueryState<(Entity, &RenderTarget), With<Camera>>,
    primary: &mut QueryState<Entity, With<PrimaryWindow>>,
) {
    if !world.contains_resource::<RenderDevice>() {
        return;
    }
    world.resource_scope(|world, mut memory: Mut<Memory>| {
        if world.is_resource_changed::<RenderDevice>() {
            memory.allowed.clear();
        }
        let window = primary.single(world).ok();
        let mut targets: HashMap<_, Vec<_>> = HashMap::new();
        for (camera, target) in cameras.iter(world) {
            if let Some(target) = target.normalize(window) {
                targets
                    .entry(target)
                    .or_default()
                    .push(world.entity(camera));
            }
        }
        let judged = targets
            .iter()
            .flat_map(|(target, cameras)| judge(world, &mut memory, target, cameras));
        let judged: Vec<_> = judged.collect();
        drop(targets);

        let mut without_notice = std::mem::take(&mut memory.with_notice);
        for (entity, status, managed) in judged {
            if let Some(reason) = status.reason {
                let (asked, has) = (status.requested.samples(), status.in_force.samples());
                let notice =
                    Problem::notice("MSAA", format!("{has}x in place of {asked}x: {reason}"));
                world
                    .resource_mut::<Problems>()
                    .set(Owner::Camera(entity, "msaa"), vec![notice]);
                without_notice.remove(&entity);
                memory.with_notice.insert(entity);
            }
            apply(world.entity_mut(entity), status, managed);
        }
        for entity in without_notice {
            world
                .resource_mut::<Problems>()
                .clear(Owner::Camera(entity, "msaa"));
        }
    });
}

fn apply(mut camera: EntityWorldMut, status: MsaaStatus, managed: bool) {
    let current = camera.get::<Msaa>().copied().unwrap_or_default();
    match (managed, camera.contains::<OwnMsaa>()) {
        (true, false) => drop(camera.insert(OwnMsaa(current))),
        (false, true) => drop(camera.remove::<OwnMsaa>()),
        _ => {}
    }
    if current != status.in_force {
        camera.insert(status.in_force);
    }
    if camera.get() != Some(&status) {
        camera.insert(status);
    }
}
