//! The render world's half of a [mirror](super::mirror).

use bevy::{
    core_pipeline::{
        Core3d, Core3dSystems, core_3d::main_opaque_pass_3d, prepass::DeferredPrepass,
    },
    pbr::{ExtractedAtmosphere, ViewLightEntities},
    prelude::*,
    render::{
        Extract, Render, RenderSystems,
        camera::SortedCameras,
        render_resource::{LoadOp, RenderPassDescriptor},
        renderer::{RenderContext, ViewQuery},
        sync_world::RenderEntity,
        view::{ExtractedView, ViewTarget},
    },
};

use super::{Plane, is_used, mirror::Mirror};
use crate::warming::HelperCamera;

/// As [`Mirror`], with the render world's entity of its camera.
#[derive(Component)]
pub(super) struct MirrorView {
    pub camera: Entity,
    pub level: usize,
    pub plane: Plane,
    clipped_from_view: Mat4,
    shares_shadows: bool,
}

pub(super) fn plugin(render_app: &mut SubApp) {
    render_app
        .add_systems(ExtractSchedule, extract)
        .add_systems(
            Render,
            (
                clip.after(RenderSystems::ExtractCommands)
                    .before(RenderSystems::PrepareAssets),
                go_before_cameras
                    .after(RenderSystems::Prepare)
                    .before(RenderSystems::Render),
            )
                .distributive_run_if(is_used)
                .ambiguous_with_all(),
        )
        .add_systems(
            Core3d,
            clear
                .after(Core3dSystems::Prepass)
                .before(Core3dSystems::MainPass)
                .before(main_opaque_pass_3d),
        );
}

fn extract(
    helpers: Extract<Query<(RenderEntity, Option<&Mirror>), With<HelperCamera>>>,
    in_render_world: Extract<Query<RenderEntity>>,
    mut commands: Commands,
) {
    for (helper, mirror) in &helpers {
        let view = mirror.and_then(|mirror| {
            Some(MirrorView {
                camera: in_render_world.get(mirror.camera).ok()?,
                level: mirror.level,
                plane: mirror.plane,
                clipped_from_view: mirror.clipped_from_view,
                shares_shadows: mirror.shares_shadows,
            })
        });
        match view {
            Some(view) => commands.entity(helper).try_insert(view),
            None => commands.entity(helper).try_remove::<MirrorView>(),
        };
    }
}

/// Only meshes get the clipped projection, since skies and light clusters go wrong at its horizon.
/// Deferred lighting needs it too, to find each pixel's position from its depth.
fn clip(mut mirrors: Query<(&MirrorView, &mut ExtractedView, Has<DeferredPrepass>)>) {
    for (mirror, mut view, is_deferred) in &mut mirrors {
        view.clip_from_world =
            Some(mirror.clipped_from_view * view.world_from_view.affine().inverse());
        if is_deferred {
            view.clip_from_view = mirror.clipped_from_view;
        }
    }
}

/// All cameras take turns with one set of shadow maps. So a camera's mirrors are drawn just before
/// it, and the first of them draws its maps.
fn go_before_cameras(
    mirrors: Query<&MirrorView>,
    mut shadow_views: Query<&mut ViewLightEntities>,
    mut sorted: ResMut<SortedCameras>,
) {
    let helpers = sorted
        .0
        .extract_if(.., |view| mirrors.contains(view.entity));
    for helper in helpers.collect::<Vec<_>>() {
        let Ok(mirror) = mirrors.get(helper.entity) else {
            continue;
        };
        let Some(index) = sorted
            .0
            .iter()
            .position(|view| view.entity == mirror.camera)
        else {
            continue;
        };
        if mirror.shares_shadows
            && let Ok([mut own, mut cameras]) =
                shadow_views.get_many_mut([helper.entity, mirror.camera])
        {
            own.lights = std::mem::take(&mut cameras.lights);
        }
        sorted.0.insert(index, helper);
    }
}

/// What is left clear shows the material's own sky. An atmosphere draws the sky, but leaves alpha as it is.
fn clear(
    view: ViewQuery<(&ViewTarget, Has<ExtractedAtmosphere>), With<MirrorView>>,
    mut context: RenderContext,
) {
    let (target, has_atmosphere) = view.into_inner();
    let mut attachment = target.get_color_attachment();
    attachment.ops.load = LoadOp::Clear(match has_atmosphere {
        true => wgpu::Color::BLACK,
        false => wgpu::Color::TRANSPARENT,
    });
    context
        .command_encoder()
        .begin_render_pass(&RenderPassDescriptor {
            label: Some("texel_mirror_clear"),
            color_attachments: &[Some(attachment)],
            ..default()
        });
}
