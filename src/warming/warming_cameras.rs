//! Has Bevy queue the pipelines of all that is no material: skyboxes, gizmos, sprites, 2D meshes,
//! wireframes and post-processing. Each of those makes its own keys, and only for a view.
//!
//! So a camera whose settings are to change gets a copy with the new ones. The copy is spawned
//! after `Last` and despawned before `First`, and it draws nothing.

use bevy::{
    camera::{
        Hdr, RenderTarget, RenderTargetInfo,
        primitives::Frustum,
        visibility::{RenderLayers, VisibleEntities},
    },
    core_pipeline::{
        core_3d::{AlphaMask3d, Opaque3d, Transparent3d},
        deferred::{AlphaMask3dDeferred, Opaque3dDeferred},
        oit::OrderIndependentTransparencySettings,
        prepass::{
            AlphaMask3dPrepass, DeferredPrepass, DepthPrepass, MotionVectorPrepass, NormalPrepass,
            Opaque3dPrepass,
        },
        tonemapping::{DebandDither, Tonemapping},
    },
    ecs::{component::ComponentId, entity::EntityCloner, schedule::ScheduleLabel},
    light::{AtmosphereEnvironmentMapLight, ShadowFilteringMethod, Skybox, cluster::Clusters},
    pbr::Transmissive3d,
    prelude::*,
    render::{
        Extract, Render, RenderApp, RenderSystems,
        camera::CameraRenderGraph,
        render_phase::{ViewBinnedRenderPhases, ViewSortedRenderPhases},
        sync_world::{RenderEntity, SyncToRenderWorld},
        view::{ExtractedView, RetainedViewEntity},
    },
};

use super::{
    HelperCamera,
    helper_camera::{Gap, hide, reveal},
    switch::{Switch, ViewChange},
};

/// Large enough for bloom's chain of halvings.
const SIZE: UVec2 = UVec2::splat(64);

/// The crates whose components say how a camera renders. A game's own markers must not be copied.
const RENDERING_CRATES: [&str; 8] = [
    "bevy_anti_alias",
    "bevy_camera",
    "bevy_core_pipeline",
    "bevy_light",
    "bevy_pbr",
    "bevy_post_process",
    "bevy_render",
    "bevy_sprite_render",
];

/// On a copy, with its original.
#[derive(Component)]
struct CopyOf(Entity);

/// On a copy in the render world.
#[derive(Component)]
pub(super) struct IsCopy;

#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct DrawNothing;

/// This frame's copies in the render world, each with its original.
#[derive(Resource, Default)]
struct Copies {
    pairs: Vec<[Entity; 2]>,
    views: Vec<RetainedViewEntity>,
}

pub(super) fn plugin(app: &mut App) {
    // Components are found through the registry, and a game may not register them all.
    app.register_type::<(Camera2d, Camera3d, Projection, RenderLayers, Hdr, Msaa)>()
        .register_type::<(Tonemapping, DebandDither, ShadowFilteringMethod)>()
        .register_type::<(DepthPrepass, NormalPrepass, MotionVectorPrepass)>()
        .register_type::<(DeferredPrepass, OrderIndependentTransparencySettings)>()
        .register_type::<(Skybox, EnvironmentMapLight, DistanceFog)>()
        .add_systems(Gap::BeforeFirst, despawn_copies.before(hide))
        .add_systems(Gap::AfterLast, spawn_copies.before(reveal));
    let Some(render_app) = app.get_sub_app_mut(RenderApp) else {
        return;
    };
    render_app
        .init_resource::<Copies>()
        .init_schedule(DrawNothing)
        .add_systems(ExtractSchedule, extract)
        .add_systems(
            Render,
            (
                take_formats
                    .after(RenderSystems::ExtractCommands)
                    .before(RenderSystems::PrepareAssets),
                set_phases_aside
                    .after(RenderSystems::CreateViews)
                    .before(RenderSystems::Specialize),
                put_phases_back
                    .after(RenderSystems::Specialize)
                    .before(RenderSystems::PrepareViews),
            )
                .distributive_run_if(|copies: Res<Copies>| !copies.pairs.is_empty()),
        );
}

fn despawn_copies(copies: Query<Entity, With<CopyOf>>, mut commands: Commands) {
    for copy in &copies {
        commands.entity(copy).despawn();
    }
}

pub(super) fn spawn_copies(world: &mut World) {
    let cameras = world.resource_mut::<Switch>().take_cameras_to_copy();
    for (index, (original, change)) in cameras.into_iter().enumerate() {
        spawn_copy(world, original, change, index);
    }
}

fn rendering_components(world: &World, camera: EntityRef) -> Vec<ComponentId> {
    let types = world.resource::<AppTypeRegistry>().read();
    // These belong to one entity, or would start work of their own.
    let left_out = [
        world.component_id::<RenderEntity>(),
        world.component_id::<SyncToRenderWorld>(),
        world.component_id::<Camera>(),
        world.component_id::<RenderTarget>(),
        world.component_id::<CameraRenderGraph>(),
        world.component_id::<AtmosphereEnvironmentMapLight>(),
        world.component_id::<GeneratedEnvironmentMapLight>(),
        // A headlamp would shine twice.
        world.component_id::<DirectionalLight>(),
        world.component_id::<PointLight>(),
        world.component_id::<SpotLight>(),
        world.component_id::<InheritedVisibility>(),
        world.component_id::<ViewVisibility>(),
    ];
    let crate_of = |id: ComponentId| {
        let registration = types.get(world.components().get_info(id)?.type_id()?)?;
        registration.type_info().type_path_table().crate_name()
    };
    let components = camera.archetype().iter_components();
    components
        .filter(|id| !left_out.contains(&Some(*id)))
        .filter(|id| crate_of(*id).is_some_and(|name| RENDERING_CRATES.contains(&name)))
        .collect()
}

fn spawn_copy(world: &mut World, original: Entity, change: ViewChange, index: usize) {
    let Ok(source) = world.get_entity(original) else {
        return;
    };
    let Ok((camera, place, frustum, visible)) =
        source.get_components::<(&Camera, &GlobalTransform, &Frustum, &VisibleEntities)>()
    else {
        return;
    };
    if !camera.is_active {
        return;
    }
    let mut camera = Camera {
        viewport: None,
        order: isize::MIN + index as isize,
        // Bevy prepares a camera without a target only if it does not clear.
        clear_color: ClearColorConfig::None,
        ..camera.clone()
    };
    camera.computed.target_info = Some(RenderTargetInfo {
        physical_size: SIZE,
        scale_factor: 1.0,
    });
    let view = (camera, *place, *frustum, visible.clone());
    let settings = rendering_components(world, source);
    let nowhere = (
        RenderTarget::None { size: SIZE },
        CameraRenderGraph::new(DrawNothing),
    );
    let copy = world.spawn((HelperCamera, CopyOf(original), view, nowhere));
    let copy = copy.id();
    EntityCloner::build_opt_in(world)
        .without_required_components(|cloner| _ = cloner.allow_by_ids(settings))
        .clone_entity(original, copy);

    let mut copy = world.entity_mut(copy);
    // Without clusters Bevy gives the view no lights, and so no shadow maps.
    copy.remove::<Clusters>();
    if let Some(msaa) = change.msaa {
        copy.insert(msaa);
    }
    if let Some(filter) = change.filter {
        copy.insert(filter);
    }
}

fn extract(
    spawned: Extract<Query<(Entity, RenderEntity, &CopyOf)>>,
    in_render_world: Extract<Query<RenderEntity>>,
    mut copies: ResMut<Copies>,
    mut commands: Commands,
) {
    *copies = default();
    for (entity, copy, original) in &spawned {
        commands.entity(copy).insert(IsCopy);
        let original = in_render_world.get(original.0);
        copies
            .pairs
            .extend(original.map(|original| [copy, original]));
        copies
            .views
            .push(RetainedViewEntity::new(entity.into(), None, 0));
    }
}

fn take_formats(copies: Res<Copies>, mut views: Query<&mut ExtractedView>) {
    for pair in &copies.pairs {
        if let Ok([mut copy, original]) = views.get_many_mut(*pair) {
            copy.target_format = original.target_format;
        }
    }
}

/// How to give the copies their phases again.
#[derive(Resource)]
struct PhasesAside(Vec<Box<dyn FnOnce(&mut World) + Send + Sync>>);

/// Bevy skips the materials of a view without phases. It would queue all their pipelines at once,
/// and for the materials as they are before the switch.
fn set_phases_aside(world: &mut World) {
    let mut aside = PhasesAside(Vec::new());
    for view in world.resource::<Copies>().views.clone() {
        macro_rules! set_aside {
            ($phases:ident: $($item:ty),*) => {$(
                let phases = world.get_resource_mut::<$phases<$item>>();
                if let Some(phase) = phases.and_then(|mut phases| phases.0.remove(&view)) {
                    aside.0.push(Box::new(move |world| {
                        world.resource_mut::<$phases<$item>>().0.insert(view, phase);
                    }));
                }
            )*};
        }
        set_aside!(ViewSortedRenderPhases: Transmissive3d, Transparent3d);
        set_aside!(ViewBinnedRenderPhases: Opaque3d, Opaque3dPrepass, Opaque3dDeferred);
        set_aside!(ViewBinnedRenderPhases: AlphaMask3d, AlphaMask3dPrepass, AlphaMask3dDeferred);
    }
    world.insert_resource(aside);
}

fn put_phases_back(world: &mut World) {
    let aside = world.remove_resource::<PhasesAside>();
    for put_back in aside.into_iter().flat_map(|aside| aside.0) {
        put_back(world);
    }
}
