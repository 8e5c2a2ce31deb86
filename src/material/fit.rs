//! Keeps a pipeline within the textures and samplers that the device allows.
//!
//! The web allows 16 of each, and Bevy takes more of them the more features a camera has. A
//! pipeline that would be over the limit gets a layout without some of the material's slots: the
//! empty ones first, then the last declared. Bevy's bind group does not fit such a layout, so one
//! that does is made when the material is first drawn with it.

use std::sync::Mutex;

use bevy::{
    asset::UntypedAssetId,
    pbr::MATERIAL_BIND_GROUP_INDEX,
    platform::collections::HashMap,
    prelude::*,
    render::{
        MainWorld, Render, RenderApp, RenderStartup, RenderSystems,
        material_bind_groups::FallbackBuffer,
        render_asset::RenderAssets,
        render_resource::{
            BindGroup, BindGroupBuilder, BindGroupEntry, BindGroupLayoutDescriptor, BindingType,
            BufferInitDescriptor, BufferUsages, PipelineCache, RenderPipelineDescriptor,
            ShaderStages, UnpreparedBindingResource,
        },
        renderer::RenderDevice,
        storage::GpuShaderBuffer,
    },
};

use super::{MapSlot, bind_group::bindings_of, limits::DeviceLimits};
use crate::{
    locking::lock,
    problems::{Owner, Problem, Problems, path_text},
    warming::hold::Holds,
};

/// Starts the label of a fitted layout. The maps that it leaves out follow.
const LABEL: &str = "fitted without: ";

pub(super) fn plugin(app: &mut App) {
    app.sub_app_mut(RenderApp)
        .init_resource::<FittedGroups>()
        .add_systems(RenderStartup, |mut groups: ResMut<FittedGroups>| {
            groups.materials.clear();
            groups.newer.clear();
        })
        .add_systems(
            Render,
            take_newer
                .run_if(|groups: Res<FittedGroups>| !groups.newer.is_empty())
                .in_set(RenderSystems::PrepareBindGroups),
        )
        .add_systems(
            ExtractSchedule,
            report.run_if(|groups: Res<FittedGroups>| !lock(&groups.news).is_empty()),
        );
}

/// Takes slots out of the material's layout until the pipeline fits, and returns their indices.
pub(super) fn fit_layout<M>(
    descriptor: &mut RenderPipelineDescriptor,
    slots: &[MapSlot<M>],
    is_drawn: &[bool],
    device: DeviceLimits,
) -> Vec<usize> {
    let mut groups = descriptor.layout.clone();
    let mut needs_hidden_slot = false;
    for entry in &mut groups[MATERIAL_BIND_GROUP_INDEX].entries {
        if entry.visibility.is_empty()
            && let Some(slot) =
                (0..slots.len()).find(|slot| bindings_of(*slot).contains(&entry.binding))
        {
            entry.visibility = ShaderStages::VERTEX_FRAGMENT;
            needs_hidden_slot |= is_drawn[slot];
        }
    }
    let over = |is_kind: fn(&BindingType) -> bool, limit: u8| {
        let in_stage = |stage| {
            let entries = groups.iter().flat_map(|group| &group.entries);
            // Binding arrays have limits of their own.
            let counted = entries.filter(|entry| {
                entry.visibility.contains(stage) && entry.count.is_none() && is_kind(&entry.ty)
            });
            counted.count()
        };
        in_stage(ShaderStages::FRAGMENT)
            .max(in_stage(ShaderStages::VERTEX))
            .saturating_sub(limit.into())
    };
    let excess = over(
        |ty| matches!(ty, BindingType::Texture { .. }),
        device.textures,
    )
    .max(over(
        |ty| matches!(ty, BindingType::Sampler(_)),
        device.samplers,
    ));
    let layout = &mut groups[MATERIAL_BIND_GROUP_INDEX];
    if (excess == 0 && !needs_hidden_slot)
        || layout.entries.iter().any(|entry| entry.count.is_some())
    {
        return Vec::new();
    }
    let mut left_out: Vec<_> = (0..slots.len()).rev().collect();
    left_out.sort_by_key(|index| is_drawn[*index]);
    left_out.truncate(excess);
    let removed: Vec<_> = left_out.iter().copied().flat_map(bindings_of).collect();
    layout
        .entries
        .retain(|entry| !removed.contains(&entry.binding));
    let lost = left_out.iter().filter(|index| is_drawn[**index]);
    let lost: Vec<_> = lost
        .map(|index| format!("`{}`", slots[*index].field))
        .collect();
    layout.label = format!("{LABEL}{}", lost.join(", ")).into();
    descriptor.layout = groups;
    left_out
}

pub(super) fn is_fitted(layout: &BindGroupLayoutDescriptor) -> bool {
    layout.label.starts_with(LABEL)
}

/// On a device with tight limits: what each material binds.
#[derive(Resource, Default)]
pub(super) struct FittedGroups {
    materials: HashMap<UntypedAssetId, Mutex<Fitted>>,
    /// Edits, until they are drawn.
    newer: HashMap<UntypedAssetId, Fitted>,
    /// The materials whose notices may have changed.
    news: Mutex<Vec<UntypedAssetId>>,
}

struct Fitted {
    type_name: &'static str,
    resources: BindGroupBuilder,
    groups: HashMap<BindGroupLayoutDescriptor, BindGroup>,
}

impl FittedGroups {
    pub(super) fn insert<M: Asset>(&mut self, id: AssetId<M>, resources: BindGroupBuilder) {
        let fitted = Fitted {
            type_name: M::short_type_path(),
            resources,
            groups: default(),
        };
        self.newer.insert(id.untyped(), fitted);
    }

    pub(super) fn remove(&mut self, id: UntypedAssetId) {
        self.newer.remove(&id);
        if self
            .materials
            .remove(&id)
            .is_some_and(|before| !lock(&before).groups.is_empty())
        {
            lock(&self.news).push(id);
        }
    }

    pub(super) fn group(
        &self,
        id: UntypedAssetId,
        layout: &BindGroupLayoutDescriptor,
        device: &RenderDevice,
        pipelines: &PipelineCache,
        (fallback, buffers): (&FallbackBuffer, &RenderAssets<GpuShaderBuffer>),
    ) -> Option<BindGroup> {
        let fitted = &mut *lock(self.materials.get(&id)?);
        if let Some(group) = fitted.groups.get(layout) {
            return Some(group.clone());
        }
        let BindGroupBuilder {
            binding_resources,
            data_buffer,
        } = &mut fitted.resources;
        for (_, resource) in binding_resources.iter_mut() {
            if let UnpreparedBindingResource::Data(range) = resource {
                let buffer = BufferInitDescriptor {
                    label: Some("texel_material"),
                    contents: &data_buffer[range.start as usize..range.end as usize],
                    usage: BufferUsages::UNIFORM,
                };
                *resource =
                    UnpreparedBindingResource::Buffer(device.create_buffer_with_data(&buffer));
            }
        }
        let kept = fitted
            .resources
            .iter()
            .filter(|(binding, _)| layout.entries.iter().any(|entry| entry.binding == *binding));
        let entries = kept.map(|(binding, resource)| BindGroupEntry {
            binding: *binding,
            resource: resource.get_binding(fallback, buffers),
        });
        let entries: Vec<_> = entries.collect();
        let group = device.create_bind_group(
            "texel_material",
            &pipelines.get_bind_group_layout(layout),
            &entries,
        );
        fitted.groups.insert(layout.clone(), group.clone());
        lock(&self.news).push(id);
        Some(group)
    }
}

fn take_newer(mut groups: ResMut<FittedGroups>, holds: Res<Holds>) {
    let drawn = groups.newer.extract_if(|id, _| !holds.holds_edit(*id));
    for (id, fitted) in drawn.collect::<Vec<_>>() {
        groups.remove(id);
        groups.materials.insert(id, Mutex::new(fitted));
    }
}

fn report(groups: Res<FittedGroups>, mut main: ResMut<MainWorld>) {
    let news = std::mem::take(&mut *lock(&groups.news));
    for id in news {
        let path = main
            .resource::<AssetServer>()
            .get_path(id)
            .map(|path| path_text(&path));
        let mut notices = Vec::new();
        if let Some(fitted) = groups.materials.get(&id).map(lock) {
            let name = path.unwrap_or_else(|| format!("{} made in code", fitted.type_name));
            let lost = fitted
                .groups
                .keys()
                .map(|layout| &layout.label[LABEL.len()..]);
            notices.extend(lost.filter(|maps| !maps.is_empty()).map(|maps| {
                let why = "the camera's features leave the device no room for more textures";
                Problem::notice(&name, format!("it is drawn without {maps}, because {why}"))
            }));
        }
        main.resource_mut::<Problems>()
            .set(Owner::Room(id), notices);
    }
}
