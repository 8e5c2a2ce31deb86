//! From a material's key to the shader defs and the layout of one pipeline.

use bevy::{
    asset::uuid_handle,
    mesh::{MeshAttributeCompressionFlags, MeshVertexBufferLayoutRef},
    pbr::{MATERIAL_BIND_GROUP_INDEX, MaterialPipelineKey, MeshPipelineKey},
    prelude::*,
    render::render_resource::{Face, FragmentState, RenderPipelineDescriptor},
    shader::ShaderDefVal,
};

use super::{TexelMaterial, fit, limits::DeviceLimits, slot::MAX_SLOTS};
use crate::{
    sampler::{Emulation, MagFilter},
    sheet::backdrop,
    view::frame,
};

pub(super) const DEPTH_SHADER: Handle<Shader> =
    uuid_handle!("6f0a9c1e-3b57-4d28-9e61-7c2b8d4a5f11");

/// A map's shader def holds its emulated features, and these bits.
pub(super) const SECOND_UV_SET: u32 = 1 << 16;
pub(super) const TRANSFORMED: u32 = 1 << 17;
pub(super) const SKYBOX: u32 = 1 << 18;
pub(super) const ONE_CHANNEL: u32 = 1 << 15;

/// Where a prepass has the mesh's normals.
const PREPASS_NORMAL_LOCATION: u32 = 3;

/// The `AsBindGroup::Data` of a [`TexelMaterial`]: its own key, and what its maps need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TexelKey<K> {
    /// What [`TexelMaterial::key`] gave.
    pub own: K,
    maps: [MapKey; MAX_SLOTS],
    transmits: bool,
    debug_views: bool,
    device: DeviceLimits,
}

/// A map's emulated features in the low bits, and the flags below above them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct MapKey(u32);

impl MapKey {
    const FEATURES: u32 = Emulation::ALL;
    const FOR_WGSL: u32 = Self::FEATURES | SECOND_UV_SET | TRANSFORMED | SKYBOX | ONE_CHANNEL;
    const DRAWN: u32 = 1 << 19;
    const PACKED_NORMALS: u32 = 1 << 20;
    const NEEDS_BOUND_FOOTPRINT: u32 = 1 << 21;
    /// It has hard texels, so the least step past a triangle's edge can show another colour.
    const CRISP: u32 = 1 << 22;
    const ATLAS: u32 = 1 << 23;

    fn has(self, bits: u32) -> bool {
        self.0 & bits != 0
    }
}

impl<K> TexelKey<K> {
    pub(super) fn of<M: TexelMaterial<Key = K>>(material: &M) -> Self {
        const {
            assert!(
                M::SLOTS.len() <= MAX_SLOTS,
                "a material has at most 16 slots"
            )
        };
        let state = material.state();
        let mut maps = [MapKey::default(); MAX_SLOTS];
        for (key, slot) in maps.iter_mut().zip(M::SLOTS) {
            let source = slot.source(material);
            let when = |condition: bool, bit: u32| if condition { bit } else { 0 };
            let Some((bound, _)) = state.bound(slot.name).filter(|_| !source.is_hidden) else {
                let has_room = !state.limits.device.is_tight();
                key.0 = when(
                    slot.is_branched && !source.is_hidden && has_room,
                    MapKey::DRAWN,
                );
                continue;
            };
            key.0 = MapKey::DRAWN
                | bound.emulation.features()
                | when(source.transform.is_some(), TRANSFORMED)
                | when(source.uv_set != 0, SECOND_UV_SET)
                | when(source.channel.is_some(), ONE_CHANNEL)
                | when(source.is_skybox, SKYBOX)
                | when(bound.is_packed, MapKey::PACKED_NORMALS)
                | when(bound.emulation.is_atlas(), MapKey::ATLAS)
                | when(
                    state.limits.device.old_lavapipe && bound.sampling.anisotropy > 1,
                    MapKey::NEEDS_BOUND_FOOTPRINT,
                )
                | when(
                    matches!(
                        bound.sampling.mag_filter,
                        MagFilter::Nearest | MagFilter::Sharp
                    ),
                    MapKey::CRISP,
                );
        }
        Self {
            own: material.key(),
            maps,
            transmits: state.drawn.as_ref().is_some_and(|drawn| drawn.transmits),
            debug_views: state.limits.debug_views,
            device: state.limits.device,
        }
    }
}

/// One pipeline of a [`TexelMaterial`], while its `Material::specialize` sets it up. That must end
/// by calling [`apply`](Self::apply).
pub struct Variant<'a, M: TexelMaterial> {
    descriptor: &'a mut RenderPipelineDescriptor,
    mesh: &'a MeshVertexBufferLayoutRef,
    mesh_key: MeshPipelineKey,
    key: TexelKey<M::Key>,
    defs: Vec<(String, u32)>,
    /// Which triangles are not drawn; at first those that face away.
    pub cull: Option<Face>,
    /// The constant bias of the depth test.
    pub depth_bias: i32,
    /// For a sheet: whether its shader reads the picture behind it, which costs a copy of that.
    pub reads_color: bool,
    /// For a sheet: whether its shader reads its mirror.
    pub reads_mirror: bool,
}

impl<'a, M: TexelMaterial> Variant<'a, M> {
    /// Takes the arguments of `Material::specialize`.
    pub fn new(
        descriptor: &'a mut RenderPipelineDescriptor,
        mesh: &'a MeshVertexBufferLayoutRef,
        key: &MaterialPipelineKey<M>,
    ) -> Self {
        Self {
            descriptor,
            mesh,
            mesh_key: key.mesh_key,
            key: key.bind_group_data,
            defs: Vec::new(),
            cull: Some(Face::Back),
            depth_bias: 0,
            reads_color: false,
            reads_mirror: false,
        }
    }

    /// Sets a shader def that WESL reads as `constants::NAME`.
    pub fn value(&mut self, name: &str, value: u32) {
        self.defs.retain(|def| def.0 != name);
        self.defs.push((name.into(), value));
    }

    /// Sets a shader def for `@if`, if `on`.
    pub fn flag(&mut self, name: &str, on: bool) {
        if on {
            self.value(name, 1);
        }
    }

    /// Whether Bevy has set this shader def.
    pub fn has_def(&self, name: &str) -> bool {
        self.descriptor
            .vertex
            .shader_defs
            .contains(&name.to_owned().into())
    }

    /// Whether this pipeline is for a shadow map or a prepass.
    pub fn is_prepass(&self) -> bool {
        self.has_def("PREPASS_PIPELINE")
    }

    /// Whether the material is one of many in its bind group, which each pixel must look up.
    pub fn is_bindless(&self) -> bool {
        let entries = &self.descriptor.layout[MATERIAL_BIND_GROUP_INDEX].entries;
        entries.iter().any(|entry| entry.count.is_some())
    }

    /// Whether an extension has put a shader of its own in place of `own`.
    pub fn is_extended(&self, own: &Handle<Shader>) -> bool {
        let fragment = self.descriptor.fragment.iter().map(|stage| &stage.shader);
        let mut shaders = fragment.chain([&self.descriptor.vertex.shader]);
        self.has_declared_shaders() && shaders.any(|shader| shader != own)
    }

    /// A prepass has Bevy's shaders unless the material declares some.
    fn has_declared_shaders(&self) -> bool {
        !self.is_prepass()
            || self
                .mesh_key
                .contains(MeshPipelineKey::PREPASS_READS_MATERIAL)
    }

    /// The UV set of the map in the slot of this name, if the map is drawn.
    pub fn uv_set(&self, slot: &str) -> Option<u32> {
        let map = self.key.maps[M::SLOTS.iter().position(|known| known.name == slot)?];
        map.has(MapKey::DRAWN)
            .then_some(map.has(SECOND_UV_SET).into())
    }

    /// Whether a map would show a lookup that rounding has put just outside its triangle. The shader
    /// should then pass its UVs through `kept_inside`.
    pub fn has_hard_edges(&self) -> bool {
        let crisp = if self.is_multisampled() {
            MapKey::CRISP
        } else {
            0
        };
        self.key
            .maps
            .iter()
            .any(|map| map.has(MapKey::ATLAS | crisp))
    }

    fn is_multisampled(&self) -> bool {
        self.mesh_key.msaa_samples() > 1
    }

    /// Only a light's view names its projection.
    fn is_shadow_pass(&self) -> bool {
        self.is_prepass()
            && self
                .mesh_key
                .intersects(MeshPipelineKey::VIEW_PROJECTION_RESERVED_BITS)
    }

    /// Leaves out each map for whose slot's name `is_needed` is false.
    pub fn keep_maps(&mut self, is_needed: impl Fn(&str) -> bool) {
        for (map, slot) in self.key.maps.iter_mut().zip(M::SLOTS) {
            if !is_needed(slot.name) {
                *map = default();
            }
        }
    }

    /// Writes the variant into the pipeline.
    pub fn apply(mut self) {
        self.set_rasterizer();
        let layout = &self.descriptor.layout[MATERIAL_BIND_GROUP_INDEX];
        if layout.entries.is_empty() {
            return self.take_over_depth();
        }
        let is_prepass = self.is_prepass();
        let has_own_group = self.key.device.has_group_for_frame && !is_prepass;
        let group = frame::add_to_pipeline(self.descriptor, has_own_group);
        if self.is_sheet() {
            self.add_backdrop(group);
        }
        let is_drawn: Vec<_> = self
            .key
            .maps
            .iter()
            .map(|map| map.has(MapKey::DRAWN))
            .collect();
        for left_out in fit::fit_layout(self.descriptor, M::SLOTS, &is_drawn, self.key.device) {
            self.key.maps[left_out] = default();
        }
        if is_prepass && !self.take_over_prepass() {
            return;
        }
        self.value("TEXEL_FRAME", group);
        self.flag("OLD_LAVAPIPE", self.key.device.old_lavapipe);
        // Mesa 22 corrects a centroid's perspective as if it were at the pixel's centre.
        self.flag(
            "MEND_CENTROID",
            self.key.device.old_lavapipe && self.is_multisampled(),
        );
        self.flag("DEBUG_VIEWS", self.key.debug_views && !is_prepass);
        // Bevy 0.20's lookup in a single map does not compile for a mesh with a lightmap.
        let can_look_up =
            self.has_def("MULTIPLE_LIGHT_PROBES_IN_ARRAY") || !self.has_def("LIGHTMAP");
        let has_environment = self.has_def("ENVIRONMENT_MAP") && can_look_up;
        self.flag("TEXEL_ENVIRONMENT", has_environment);
        self.flag(
            "INDIRECT_LIGHT",
            has_environment || self.has_def("IRRADIANCE_VOLUME"),
        );
        self.set_map_defs();
        let defs = self
            .defs
            .into_iter()
            .map(|(name, value)| ShaderDefVal::UInt(name.into(), value));
        let defs: Vec<_> = defs.collect();
        if let Some(fragment) = &mut self.descriptor.fragment {
            fragment.shader_defs.extend(defs.iter().cloned());
        }
        self.descriptor.vertex.shader_defs.extend(defs);
    }

    /// An extension may have moved it out of the phase of blended meshes.
    fn is_sheet(&self) -> bool {
        let blend = self.mesh_key & MeshPipelineKey::BLEND_RESERVED_BITS;
        M::SHEET.is_some()
            && blend == MeshPipelineKey::BLEND_ALPHA
            && !self.is_prepass()
            && !(self.key.transmits
                && self
                    .mesh_key
                    .contains(MeshPipelineKey::VIEW_TRANSMISSION_TEXTURE))
    }

    fn add_backdrop(&mut self, frame_group: u32) {
        // Order-independent transparency sorts each pixel's layers itself, after all are drawn.
        let is_drawn_at_once = !self.has_def("MATERIAL_OIT_ENABLED");
        let parts = backdrop::Parts {
            depth: self.key.device.copies_depth,
            color: self.reads_color && is_drawn_at_once,
            mirror: self.reads_mirror,
        };
        let entries = parts.layout_entries(self.is_multisampled());
        self.descriptor.layout[frame_group as usize]
            .entries
            .extend(entries);
        if let Some(depth) = &mut self.descriptor.depth_stencil {
            depth.depth_write_enabled = Some(is_drawn_at_once);
        }
        self.flag("BACKDROP_DEPTH", parts.depth);
        self.flag("BACKDROP_COLOR", parts.color);
        self.flag("BACKDROP_MIRROR", parts.mirror);
        self.value("BACKDROP_SAMPLES", self.mesh_key.msaa_samples());
    }

    fn set_map_defs(&mut self) {
        self.flag("CENTROID", self.is_multisampled());
        for (map, slot) in self.key.maps.into_iter().zip(M::SLOTS) {
            if map.has(MapKey::DRAWN) {
                self.value(&slot.name.to_uppercase(), map.0 & MapKey::FOR_WGSL);
            }
            self.flag("EMULATED_SAMPLING", map.has(MapKey::FEATURES));
            self.flag("BOUND_FOOTPRINTS", map.has(MapKey::NEEDS_BOUND_FOOTPRINT));
            self.flag("PACKED_NORMALS", map.has(MapKey::PACKED_NORMALS));
        }
    }

    fn is_dithered(&self) -> bool {
        self.mesh_key
            .contains(MeshPipelineKey::VISIBILITY_RANGE_DITHER)
    }

    fn set_fragment_shader(&mut self, shader: Handle<Shader>) {
        self.descriptor.fragment = Some(FragmentState {
            shader,
            shader_defs: self.descriptor.vertex.shader_defs.clone(),
            ..self.descriptor.fragment.take().unwrap_or_default()
        });
    }

    /// A pipeline for depth alone binds no material. It must still fade its mesh out, and give a
    /// camera the very depth that the main pass will.
    fn take_over_depth(mut self) {
        if M::PREPASS_SHADER.is_some() && (self.is_dithered() || !self.is_shadow_pass()) {
            self.descriptor.vertex.shader = DEPTH_SHADER;
            if self.is_dithered() {
                self.set_fragment_shader(DEPTH_SHADER);
            }
        }
    }

    /// Puts the material's shader where Bevy's would be wrong. Returns false if Bevy's stays.
    fn take_over_prepass(&mut self) -> bool {
        let key = self.mesh_key;
        let blend = key.intersection(MeshPipelineKey::BLEND_RESERVED_BITS);
        let cuts = self.is_dithered() || blend == MeshPipelineKey::BLEND_ALPHA_TO_COVERAGE;
        match (M::PREPASS_SHADER, self.has_declared_shaders()) {
            (Some(own), true) if cuts && self.descriptor.fragment.is_none() => {
                self.set_fragment_shader(own);
            }
            (_, true) => {}
            (Some(own), false) if cuts || !self.is_shadow_pass() => {
                self.descriptor.vertex.shader = own.clone();
                self.set_fragment_shader(own);
            }
            (_, false) => return false,
        }
        self.flag("SHADOW_PASS", self.is_shadow_pass());
        // A vertex may be moved along its normal, which Bevy gives to the normal prepass alone.
        let normals = [Mesh::ATTRIBUTE_NORMAL.at_shader_location(PREPASS_NORMAL_LOCATION)];
        if !self.has_def("VERTEX_NORMALS")
            && let Ok(layout) = self.mesh.0.get_layout(&normals)
        {
            self.descriptor.vertex.buffers[0]
                .attributes
                .extend(layout.attributes);
            self.flag("VERTEX_NORMALS", true);
            let compression = self.mesh.0.get_attribute_compression();
            self.flag(
                "VERTEX_NORMALS_COMPRESSED",
                compression.contains(MeshAttributeCompressionFlags::COMPRESS_NORMAL),
            );
        }
        true
    }

    fn set_rasterizer(&mut self) {
        let is_inverted = self.mesh_key.contains(MeshPipelineKey::INVERT_CULLING);
        let primitive = &mut self.descriptor.primitive;
        primitive.cull_mode = match (self.cull, is_inverted) {
            (Some(Face::Back), true) => Some(Face::Front),
            (Some(Face::Front), true) => Some(Face::Back),
            (cull, _) => cull,
        };
        // wgpu allows a bias on triangles alone.
        if let Some(depth) = &mut self.descriptor.depth_stencil
            && primitive.topology.is_triangles()
        {
            depth.bias.constant = self.depth_bias;
        }
    }
}
