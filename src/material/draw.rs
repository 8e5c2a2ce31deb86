//! The draw commands of materials: Bevy's, with the frame's bind group.

use bevy::{
    core_pipeline::{
        core_3d::{AlphaMask3d, Opaque3d, Transparent3d},
        prepass::{AlphaMask3dPrepass, Opaque3dPrepass},
    },
    ecs::system::{SystemParamItem, lifetimeless::SRes},
    material::{
        MaterialProperties,
        labels::{DrawFunctionLabel, InternedDrawFunctionLabel},
    },
    pbr::{
        DrawMesh, MATERIAL_BIND_GROUP_INDEX, MainPassAlphaMaskDrawFunction,
        MainPassOpaqueDrawFunction, MainPassTransmissiveDrawFunction,
        MainPassTransparentDrawFunction, PrepassAlphaMaskDrawFunction, PrepassOpaqueDrawFunction,
        SetMaterialBindGroup, SetMeshBindGroup, SetMeshViewBindGroup, SetPrepassViewBindGroup,
        Shadow, ShadowsDrawFunction, Transmissive3d,
    },
    prelude::*,
    render::{
        RenderApp,
        material_bind_groups::FallbackBuffer,
        render_asset::RenderAssets,
        render_phase::{
            AddRenderCommand, CachedRenderPipelinePhaseItem, DrawFunctionId, DrawFunctions,
            RenderCommand, RenderCommandResult, SetItemPipeline, TrackedRenderPass,
        },
        render_resource::PipelineCache,
        renderer::RenderDevice,
        storage::GpuShaderBuffer,
    },
};

use super::fit::{self, FittedGroups};
use crate::view::frame::SetFrameBindGroup;

type SetBevysGroup = SetMaterialBindGroup<MATERIAL_BIND_GROUP_INDEX>;

/// Sets Bevy's bind group for the material, or a smaller one if the pipeline has been fitted.
struct SetFittedGroup;

impl<P: CachedRenderPipelinePhaseItem> RenderCommand<P> for SetFittedGroup {
    type Param = (
        <SetBevysGroup as RenderCommand<P>>::Param,
        SRes<FittedGroups>,
        SRes<PipelineCache>,
        SRes<RenderDevice>,
        SRes<FallbackBuffer>,
        SRes<RenderAssets<GpuShaderBuffer>>,
    );
    type ViewQuery = ();
    type ItemQuery = ();

    fn render<'w>(
        item: &P,
        _: (),
        _: Option<()>,
        (bevys, groups, pipelines, device, fallback, buffers): SystemParamItem<'w, '_, Self::Param>,
        pass: &mut TrackedRenderPass<'w>,
    ) -> RenderCommandResult {
        let pipeline = pipelines.get_render_pipeline_descriptor(item.cached_pipeline());
        let layout = &pipeline.layout[MATERIAL_BIND_GROUP_INDEX];
        if !fit::is_fitted(layout) {
            return SetBevysGroup::render(item, (), None, bevys, pass);
        }
        let material = bevys.1.instances.get(&item.main_entity());
        let group = material.and_then(|material| {
            groups.group(
                material.asset_id,
                layout,
                &device,
                &pipelines,
                (&fallback, &buffers),
            )
        });
        let Some(group) = group else {
            return RenderCommandResult::Skip;
        };
        pass.wgpu_pass()
            .set_bind_group(MATERIAL_BIND_GROUP_INDEX as u32, &*group, &[]);
        RenderCommandResult::Success
    }
}

type DrawAfter<View> = (
    SetItemPipeline,
    View,
    SetFrameBindGroup,
    SetMeshBindGroup<2>,
    SetFittedGroup,
    DrawMesh,
);
type DrawMain = DrawAfter<SetMeshViewBindGroup<0>>;
type DrawPrepass = DrawAfter<SetPrepassViewBindGroup<0>>;

/// Each function beside the label of Bevy's that it replaces. Depth-only draws stay Bevy's: they
/// bind neither the material nor the frame.
#[derive(Resource)]
pub(super) struct OwnDrawFunctions(Vec<(InternedDrawFunctionLabel, DrawFunctionId)>);

pub(super) fn add_commands(app: &mut App) {
    let Some(render_app) = app.get_sub_app_mut(RenderApp) else {
        return;
    };
    macro_rules! add {
        ($label:expr, $phase:ty, $draw:ty) => {{
            render_app.add_render_command::<$phase, $draw>();
            let functions = render_app.world().resource::<DrawFunctions<$phase>>();
            ($label.intern(), functions.read().id::<$draw>())
        }};
    }
    let functions = vec![
        add!(MainPassOpaqueDrawFunction, Opaque3d, DrawMain),
        add!(MainPassAlphaMaskDrawFunction, AlphaMask3d, DrawMain),
        add!(MainPassTransmissiveDrawFunction, Transmissive3d, DrawMain),
        add!(MainPassTransparentDrawFunction, Transparent3d, DrawMain),
        add!(PrepassOpaqueDrawFunction, Opaque3dPrepass, DrawPrepass),
        add!(
            PrepassAlphaMaskDrawFunction,
            AlphaMask3dPrepass,
            DrawPrepass
        ),
        add!(ShadowsDrawFunction, Shadow, DrawPrepass),
    ];
    render_app.insert_resource(OwnDrawFunctions(functions));
}

impl OwnDrawFunctions {
    pub(super) fn install(&self, properties: &mut MaterialProperties) {
        for (label, function) in &mut properties.draw_functions {
            if let Some((_, own)) = self.0.iter().find(|(name, _)| name == label) {
                *function = *own;
            }
        }
    }
}
