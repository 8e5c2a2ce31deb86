//! [`Tint`].
//!
//! The distinct tints are texels of a table that vertex shaders read. A mesh holds its tint's
//! number in 11 bits of its flags that Bevy leaves unused, so it stays in its batch and keeps its
//! tag. A number too large for those bits goes in the tag, on a mesh that has no `MeshTag`.

use bevy::{
    mesh::MeshTag,
    pbr::{MeshInputUniform, MeshUniform, RenderMeshInstances, collect_meshes_for_gpu_building},
    platform::collections::HashMap,
    prelude::*,
    render::{
        Extract, Render, RenderApp, RenderStartup, RenderSystems,
        batching::gpu_preprocessing::BatchedInstanceBuffers,
        render_resource::{
            Extent3d, TexelCopyBufferLayout, Texture, TextureDescriptor, TextureDimension,
            TextureFormat, TextureUsages,
        },
        renderer::{RenderDevice, RenderQueue},
        sync_world::{MainEntity, MainEntityHashMap},
    },
};

use super::Widened;
use crate::view::frame::SharedFrame;

/// Colours or flashes one mesh entity, without a material of its own. It shows on this crate's
/// materials and their extensions, and the mesh stays in its batch.
///
/// ```
/// # use bevy::prelude::*;
/// # use bevy_texel::Tint;
/// let red_team = Tint::new(Color::srgb(1.0, 0.4, 0.4));
/// let just_hit = red_team.with_flash(Color::WHITE, 0.8);
/// ```
#[derive(Component, Clone, Copy, Debug, PartialEq, Reflect)]
#[reflect(Component, Default)]
pub struct Tint {
    /// Multiplies the surface's colour and alpha before it is lit.
    pub color: Color,
    /// The colour that the lit surface is mixed towards, whatever the light and the exposure.
    pub flash_color: Color,
    /// How far it is mixed, from 0 to 1.
    pub flash: f32,
}

impl Default for Tint {
    fn default() -> Self {
        Self::new(Color::WHITE)
    }
}

impl Tint {
    /// Multiplies by `color`, with no flash.
    pub fn new(color: impl Into<Color>) -> Self {
        Self {
            color: color.into(),
            flash_color: Color::WHITE,
            flash: 0.0,
        }
    }

    /// This tint, mixed towards `color` by `amount`.
    pub fn with_flash(self, color: impl Into<Color>, amount: f32) -> Self {
        Self {
            flash_color: color.into(),
            flash: amount,
            ..self
        }
    }

    /// Two texels: the colour; then what the flash adds and the share that it keeps, each as the
    /// upper half of an `f32`, and the mesh's lowest y and its height.
    fn texels(&self, bounds: Option<&Widened>) -> Texels {
        let [lowest, height] = bounds
            .map_or([0.0, 1.0], Widened::own_span)
            .map(f32::to_bits);
        let bounded = |values: Vec4| {
            values
                .to_array()
                .map(|value| if value > 0.0 { value.min(1e9) } else { 0.0 })
        };
        let [amount, ..] = bounded(Vec4::splat(self.flash)).map(|amount| amount.min(1.0));
        let flash = (self.flash_color.to_linear().to_vec3() * amount).extend(1.0 - amount);
        let [r, g, b, kept] =
            bounded(flash).map(|value| u32::from(half::bf16::from_f32(value).to_bits()));
        [
            bounded(self.color.to_linear().to_vec4()).map(f32::to_bits),
            [r << 16 | g, b << 16 | kept, lowest, height],
        ]
    }
}

type Texels = [[u32; 4]; 2];

const SHIFT: u32 = 16;
/// The largest value of the bits. It says that the number is in the tag.
const IN_TAG: u32 = (1 << 11) - 1;
const TINTS_PER_ROW: u32 = 1024;

/// For `mesh.wesl`.
pub(super) const CONSTANTS: [(&str, u32); 3] = [
    ("TINT_SHIFT", SHIFT),
    ("TINT_IN_TAG", IN_TAG),
    ("TINTS_PER_ROW", TINTS_PER_ROW),
];

#[derive(Resource, Default)]
struct Tints {
    /// Each tinted mesh's number in the table. 0 is no tint.
    numbers: MainEntityHashMap<u32>,
    /// The meshes that have lost their tints in this frame.
    cleared: Vec<MainEntity>,
    /// The table, until it is uploaded.
    table: Option<Vec<Texels>>,
    texture: Option<Texture>,
}

pub(super) fn plugin(app: &mut App) {
    app.sub_app_mut(RenderApp)
        .init_resource::<Tints>()
        .add_systems(RenderStartup, |mut tints: ResMut<Tints>| {
            tints.texture = None
        })
        .add_systems(ExtractSchedule, extract)
        .add_systems(
            Render,
            (
                mark_meshes
                    .run_if(|tints: Res<Tints>| {
                        !tints.numbers.is_empty() || !tints.cleared.is_empty()
                    })
                    .after(RenderSystems::PrepareMeshes)
                    .after(collect_meshes_for_gpu_building)
                    .before(RenderSystems::CreateViews),
                upload
                    .run_if(|tints: Res<Tints>| tints.table.is_some())
                    .in_set(RenderSystems::PrepareResources),
            ),
        );
}

/// What gives a mesh an entry in the table.
type Entry = AnyOf<(Ref<'static, Tint>, Ref<'static, Widened>)>;

fn extract(all: Extract<Query<(Entity, Entry, Option<Ref<MeshTag>>)>>, mut tints: ResMut<Tints>) {
    tints.cleared.clear();
    let is_new = |(entity, (tint, bounds), tag): (
        Entity,
        (Option<Ref<Tint>>, Option<Ref<Widened>>),
        Option<Ref<MeshTag>>,
    )| {
        tint.is_some_and(|tint| tint.is_changed())
            || bounds.is_some_and(|bounds| bounds.is_changed())
            || tag.is_some_and(|tag| tag.is_added())
            || !tints.numbers.contains_key(&MainEntity::from(entity))
    };
    if tints.texture.is_some() && all.count() == tints.numbers.len() && !all.iter().any(is_new) {
        return;
    }
    let Tints {
        numbers, cleared, ..
    } = &mut *tints;
    cleared.extend(
        numbers
            .drain()
            .map(|(entity, _)| entity)
            .filter(|entity| !all.contains(entity.id())),
    );
    let mut table = vec![Tint::default().texels(None)];
    let mut known = HashMap::new();
    // Meshes with a tag go first, since only the low numbers fit in their flags.
    for with_tags in [true, false] {
        for (entity, (tint, bounds), _) in all.iter().filter(|(.., tag)| tag.is_some() == with_tags)
        {
            let texels = tint
                .as_deref()
                .copied()
                .unwrap_or_default()
                .texels(bounds.as_deref());
            let mut number = *known.entry(texels).or_insert_with_key(|texels| {
                table.push(*texels);
                table.len() as u32 - 1
            });
            if with_tags && number >= IN_TAG {
                warn_once!(
                    "meshes with a `MeshTag` can have {} different tints; the rest have none",
                    IN_TAG - 1
                );
                number = 0;
            }
            numbers.insert(entity.into(), number);
        }
    }
    tints.table = Some(table);
}

fn upload(
    mut tints: ResMut<Tints>,
    mut frame: ResMut<SharedFrame>,
    device: Res<RenderDevice>,
    queue: Res<RenderQueue>,
) {
    let mut table = tints.table.take().unwrap_or_default();
    let most_rows = device.limits().max_texture_dimension_2d;
    let rows = (table.len() as u32).div_ceil(TINTS_PER_ROW).min(most_rows);
    table.resize((rows * TINTS_PER_ROW) as usize, default());
    let size = Extent3d {
        width: 2 * TINTS_PER_ROW,
        height: rows,
        depth_or_array_layers: 1,
    };
    tints.texture.take_if(|texture| texture.height() < rows);
    let texture = tints.texture.get_or_insert_with(|| {
        let texture = device.create_texture(&TextureDescriptor {
            label: Some("texel_tints"),
            size,
            mip_level_count: 1,
            sample_count: 1,
            dimension: TextureDimension::D2,
            format: TextureFormat::Rgba32Uint,
            usage: TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST,
            view_formats: &[],
        });
        frame.tints = Some(texture.create_view(&default()));
        texture
    });
    let layout = TexelCopyBufferLayout {
        bytes_per_row: Some(TINTS_PER_ROW * size_of::<Texels>() as u32),
        ..default()
    };
    queue.write_texture(
        texture.as_image_copy(),
        bytemuck::cast_slice(&table),
        layout,
        size,
    );
}

/// A mesh's flags and tag with this tint's number in them.
fn marked(flags: u32, tag: u32, number: u32) -> (u32, u32) {
    let was_in_tag = (flags >> SHIFT) & IN_TAG == IN_TAG;
    let tag = match number {
        IN_TAG.. => number,
        _ if was_in_tag => 0,
        _ => tag,
    };
    (
        flags & !(IN_TAG << SHIFT) | number.min(IN_TAG) << SHIFT,
        tag,
    )
}

/// This runs in each frame, since Bevy writes a mesh's data anew whenever the mesh changes.
fn mark_meshes(
    tints: Res<Tints>,
    mut meshes: ResMut<RenderMeshInstances>,
    buffers: Option<Res<BatchedInstanceBuffers<MeshUniform, MeshInputUniform>>>,
) {
    let mut mark = |entity: &MainEntity, number: u32| {
        match &mut *meshes {
            RenderMeshInstances::CpuBuilding(meshes) => {
                let mesh = meshes.get_mut(entity)?;
                let (flags, tag) = marked(mesh.transforms.flags, mesh.tag(), number);
                mesh.transforms.flags = flags;
                mesh.set_tag(tag);
            }
            RenderMeshInstances::GpuBuilding(meshes) => {
                let inputs = &buffers.as_ref()?.current_input_buffer;
                let index = meshes.get(entity)?.gpu_specific.current_uniform_index();
                let input = inputs.get_unchecked(index);
                let (flags, tag) = marked(input.flags, input.tag, number);
                if (flags, tag) != (input.flags, input.tag) {
                    inputs.set(
                        index,
                        MeshInputUniform {
                            flags,
                            tag,
                            ..input
                        },
                    );
                }
            }
        }
        Some(())
    };
    for (entity, number) in &tints.numbers {
        mark(entity, *number);
    }
    for entity in &tints.cleared {
        mark(entity, 0);
    }
}
