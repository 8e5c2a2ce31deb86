//! The helper cameras that draw reflections: one for each camera and each level in its view.

use std::cmp::Reverse;

use bevy::{
    camera::{
        CameraOutputMode, CameraUpdateSystems, Exposure, Hdr, RenderTarget, RenderTargetInfo,
        primitives::{Aabb, CascadesFrusta, Frustum},
        visibility::{RenderLayers, VisibilitySystems},
    },
    core_pipeline::{
        prepass::{DeferredPrepass, DepthPrepass},
        tonemapping::{DebandDither, Tonemapping},
    },
    ecs::{entity::EntityHashMap, entity_disabling::Disabled},
    light::{
        Cascades, ShadowFilteringMethod, SimulationLightSystems, Skybox, cluster::ClusterConfig,
    },
    math::FloatOrd,
    pbr::{AtmosphereSettings, MeshPipelineKey as Key},
    platform::collections::HashMap,
    prelude::*,
    render::{
        occlusion_culling::OcclusionCulling, render_resource::TextureFormat,
        view::NoIndirectDrawing,
    },
    shape::{BoundingVolume, HalfSpace, ViewFrustum},
};

use super::{Eye, ListSheets, Plane, SheetMesh, Sheets, reflection::Reflection};
use crate::warming::{
    HelperCamera,
    switch::{Switch, Ticket},
};

/// A camera reflects in so many levels at most. Less prominent ones mirror the sky alone.
const MOST_MIRRORS: usize = 4;

/// On a helper camera that is drawn in this frame.
#[derive(Component)]
pub(super) struct Mirror {
    pub camera: Entity,
    pub level: usize,
    pub plane: Plane,
    pub clipped_from_view: Mat4,
    /// Whether it reads its camera's shadow maps, and has none of its own.
    pub shares_shadows: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    /// No mesh asks for a mirror.
    #[default]
    Unwanted,
    /// The pipelines of all that has been seen are being made for a mirror's view.
    Warming(Ticket),
    Drawing,
}

#[derive(Resource, Default)]
struct Mirrors {
    state: State,
    /// Each camera's helpers. One that is not needed stays, inactive.
    helpers: EntityHashMap<Vec<Entity>>,
    spawned: u32,
}

pub(super) fn plugin(app: &mut App) {
    use SimulationLightSystems::*;
    let is_drawing = |mirrors: Res<Mirrors>| mirrors.state == State::Drawing;
    let has_work =
        |mirrors: Res<Mirrors>| mirrors.state == State::Drawing || !mirrors.helpers.is_empty();
    app.init_resource::<Mirrors>().add_systems(
        PostUpdate,
        (
            (follow_wishes, aim_helpers.run_if(has_work))
                .chain_ignore_deferred()
                .after(ListSheets)
                .after(CameraUpdateSystems)
                .after(VisibilitySystems::UpdateFrusta)
                .before(VisibilitySystems::CheckVisibility)
                .before(UpdateDirectionalLightCascades),
            share_cascades
                .run_if(is_drawing)
                .after(UpdateDirectionalLightCascades)
                .after(UpdateLightFrusta)
                .before(CheckLightVisibility)
                .ambiguous_with_all(),
        ),
    );
}

/// The key of the views that reflect for a camera with this key. It follows `spawn_helper` and
/// `copy_settings`.
fn key_of_mirror(camera: Key) -> Key {
    let copied = Key::ENVIRONMENT_MAP
        | Key::IRRADIANCE_VOLUME
        | Key::ATMOSPHERE
        | Key::DISTANCE_FOG
        | Key::INVERT_CULLING
        | Key::VIEW_PROJECTION_RESERVED_BITS
        | Key::DEPTH_PREPASS
        | Key::DEFERRED_PREPASS;
    (camera & copied)
        | Key::from_msaa_samples(1)
        | Key::from_target_format(TextureFormat::Rgba16Float)
        | Key::SHADOW_FILTER_METHOD_HARDWARE_2X2
}

fn follow_wishes(sheets: Res<Sheets>, mut mirrors: ResMut<Mirrors>, mut switch: ResMut<Switch>) {
    // Water that is hidden, or streamed out, is likely to come back as it was.
    let is_wanted = match sheets.meshes.is_empty() {
        true => mirrors.state != State::Unwanted,
        false => sheets
            .meshes
            .values()
            .any(|mesh| mesh.sheet.mirror.is_some()),
    };
    switch.key_of_companion = is_wanted.then_some(key_of_mirror);
    mirrors.state = match mirrors.state {
        _ if !is_wanted => State::Unwanted,
        State::Unwanted => State::Warming(switch.warm_ahead(default())),
        State::Warming(ticket) if !switch.has_warmed(ticket) => State::Warming(ticket),
        _ => State::Drawing,
    };
}

/// A reflection that a camera needs in this frame.
struct Wish {
    level: usize,
    plane: Plane,
    size: UVec2,
    reflection: Reflection,
}

/// For each level in a camera's view that asks for a mirror: its most prominent mesh, and the highest
/// resolution that it asks for.
fn levels_in_view<'w>(world: &'w World, camera: EntityRef, eye: Vec3) -> Vec<(&'w SheetMesh, f32)> {
    let layers = camera.get::<RenderLayers>().unwrap_or_default();
    let prominence = |mesh: &SheetMesh| FloatOrd(mesh.prominence(eye.into()));
    let mut levels = HashMap::new();
    for (entity, mesh) in &world.resource::<Sheets>().meshes {
        let (Some(resolution), Some(frustum)) = (mesh.sheet.mirror, camera.get::<Frustum>()) else {
            continue;
        };
        let bounds = Aabb {
            center: mesh.bounds.center(),
            half_extents: mesh.bounds.half_size() + Vec3A::from(mesh.reach),
        };
        if layers.intersects(world.get(*entity).unwrap_or_default())
            && frustum.intersects_obb(&bounds, &default(), true, false)
        {
            let (first, most) = levels.entry(mesh.level).or_insert((mesh, 0.0));
            *first = std::cmp::max_by_key(*first, mesh, |mesh| prominence(mesh));
            *most = resolution.max(*most).min(1.0);
        }
    }
    let mut levels: Vec<_> = levels.into_values().collect();
    levels.sort_by_key(|(mesh, _)| (Reverse(prominence(mesh)), mesh.level));
    levels.truncate(MOST_MIRRORS);
    levels
}

fn wishes_of(world: &World, entity: Entity) -> Option<Vec<Wish>> {
    let entity = world.entity(entity);
    let parts = entity.get_components::<(&Camera, &GlobalTransform, &Projection)>();
    let (camera, place, projection) = parts.ok().filter(|parts| parts.0.is_active)?;
    let size = camera
        .physical_viewport_size()
        .filter(|size| size.min_element() > 0)?;
    let eye = Eye::new(place, &camera.clip_from_view());
    let levels = levels_in_view(world, entity, eye.position).into_iter();
    let wishes = levels.filter_map(|(mesh, resolution)| {
        let plane = mesh.mirror_plane(world.resource::<Sheets>().planes[mesh.level], eye);
        Some(Wish {
            level: mesh.level,
            plane,
            size: (size.as_vec2() * resolution)
                .ceil()
                .as_uvec2()
                .max(UVec2::ONE),
            reflection: Reflection::new(place, camera.clip_from_view(), projection.far(), plane)?,
        })
    });
    Some(wishes.collect())
}

/// It draws in linear light, without MSAA, and with the cheapest shadows.
fn spawn_helper(world: &mut World, number: u32) -> Entity {
    let camera = Camera {
        output_mode: CameraOutputMode::Skip,
        // Bevy prepares a camera without a target only if it does not clear.
        clear_color: ClearColorConfig::None,
        ..default()
    };
    // Cameras with equal targets share their textures, so this size is only a name.
    let nowhere = RenderTarget::None {
        size: UVec2::new(number, 0),
    };
    let plain = (Hdr, Msaa::Off, Tonemapping::None, DebandDither::Disabled);
    let filter = ShadowFilteringMethod::Hardware2x2;
    let mut helper = world.spawn((
        HelperCamera,
        Camera3d::default(),
        camera,
        nowhere,
        plain,
        filter,
    ));
    helper.remove::<Disabled>().id()
}

fn copy_settings(world: &mut World, camera: Entity, helper: Entity) {
    fn set<C: Component>(world: &mut World, helper: Entity, value: Option<C>) {
        match value {
            Some(value) => world.entity_mut(helper).insert(value),
            None => world.entity_mut(helper).remove::<C>(),
        };
    }
    macro_rules! copy {
        ($($setting:ty),*) => {$(
            let value = world.get::<$setting>(camera).cloned();
            set(world, helper, value);
        )*};
    }
    copy!(
        Projection,
        RenderLayers,
        Exposure,
        ClusterConfig,
        DeferredPrepass
    );
    copy!(
        AmbientLight,
        EnvironmentMapLight,
        Skybox,
        DistanceFog,
        AtmosphereSettings
    );
    let camera = world.entity(camera);
    // Decals and soft particles do not compile without it.
    let depth = camera.contains::<DepthPrepass>().then_some(DepthPrepass);
    let direct = camera
        .contains::<NoIndirectDrawing>()
        .then_some(NoIndirectDrawing);
    set(world, helper, depth);
    set(world, helper, direct);
}

fn aim(world: &mut World, camera: Entity, helper: Entity, wish: Wish, shares_shadows: bool) {
    copy_settings(world, camera, helper);
    let own = world
        .get::<Camera>(camera)
        .map(|own| (own.order, own.invert_culling));
    let mut helper = world.entity_mut(helper);
    if let Some((mut settings, own)) = helper.get_mut::<Camera>().zip(own) {
        (settings.order, settings.invert_culling) = own;
        settings.is_active = true;
        settings.computed.clip_from_view = wish.reflection.clip_from_view;
        settings.computed.target_info = Some(RenderTargetInfo {
            physical_size: wish.size,
            scale_factor: 1.0,
        });
    }
    let mirror = Mirror {
        camera,
        level: wish.level,
        plane: wish.plane,
        clipped_from_view: wish.reflection.clipped_from_view,
        shares_shadows,
    };
    helper.insert((wish.reflection.place, wish.reflection.frustum, mirror));
}

/// Runs after Bevy has placed the cameras, and before it asks what they see.
fn aim_helpers(
    world: &mut World,
    cameras: &mut QueryState<Entity, (With<Camera3d>, Without<HelperCamera>)>,
    culling_suns: &mut QueryState<(), (With<DirectionalLight>, With<OcclusionCulling>)>,
) {
    world.resource_scope(|world, mut mirrors: Mut<Mirrors>| {
        let is_drawing = mirrors.state == State::Drawing;
        // Such a light's maps are drawn in two passes, which only their own camera runs.
        let shares_shadows = culling_suns.iter(world).next().is_none();
        let mut unused = std::mem::take(&mut mirrors.helpers);
        for camera in cameras
            .iter(world)
            .filter(|_| is_drawing)
            .collect::<Vec<_>>()
        {
            let wishes = wishes_of(world, camera).unwrap_or_default();
            let mut helpers = unused.remove(&camera).unwrap_or_default();
            // A game may despawn every camera at the end of a level.
            helpers.retain(|helper| world.get::<Camera>(*helper).is_some());
            while helpers.len() < wishes.len() {
                mirrors.spawned += 1;
                helpers.push(spawn_helper(world, mirrors.spawned));
            }
            for helper in &helpers[wishes.len()..] {
                let mut helper = world.entity_mut(*helper);
                if let Some(mut settings) = helper.remove::<Mirror>().get_mut::<Camera>() {
                    settings.is_active = false;
                }
            }
            for (helper, wish) in helpers.iter().zip(wishes) {
                aim(world, camera, *helper, wish, shares_shadows);
            }
            mirrors.helpers.insert(camera, helpers);
        }
        for helper in unused.values().flatten() {
            world.try_despawn(*helper).ok();
        }
    });
}

/// Gives each mirror its camera's cascades, and nothing to draw into them.
fn share_cascades(
    mirrors: Query<(Entity, &Mirror)>,
    mut suns: Query<(&mut Cascades, &mut CascadesFrusta)>,
) {
    let nothing = Frustum(ViewFrustum {
        half_spaces: [HalfSpace::new(Vec3::Y.extend(f32::MIN)); 6],
    });
    for (helper, mirror) in mirrors.iter().filter(|(_, mirror)| mirror.shares_shadows) {
        for (mut cascades, mut frusta) in &mut suns {
            if let Some(own) = cascades.cascades.get(&mirror.camera).cloned() {
                frusta.frusta.insert(helper, vec![nothing; own.len()]);
                cascades.cascades.insert(helper, own);
            }
        }
    }
}
