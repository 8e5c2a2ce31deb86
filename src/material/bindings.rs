//! The bind group and the shader variants that Blinn-Phong and water share.

use bevy::{
    pbr::{MATERIAL_BIND_GROUP_INDEX, MeshPipelineKey},
    prelude::*,
    render::render_resource::{
        AsBindGroup, Face, RenderPipelineDescriptor, ShaderType, TextureFormat,
    },
    shader::ShaderDefVal,
};

use super::{
    frame,
    maps::{Map, ReflectionMap, ReflectionProjection, UvTransform},
    motion::{Motion, MotionData},
    plugin::MaterialLimits,
};
use crate::{
    mipmap::TextureRole,
    sampler::{Address, Emulation, MagFilter},
    texture::{
        plan::{Reader, Shape, Usage},
        slots::{Bound, Slot, SlotState},
    },
};

/// The places in the bind group. Water keeps its flow and ripples in those that it has no use for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    Diffuse,
    Specular,
    Emissive,
    Occlusion,
    Normal,
    Bump,
    Sphere,
    Cube,
}

/// A map that a material has.
pub(super) struct Placed {
    pub place: Place,
    pub slot: Slot,
}

impl Place {
    /// This place's entry for `map`, if that has an image.
    pub(super) fn holding(
        self,
        field: &'static str,
        map: Option<&impl Map>,
        role: TextureRole,
    ) -> Option<Placed> {
        let (image, preset) = map?.source();
        let shape = match (self, role) {
            (Self::Cube, _) => Shape::Cube,
            (Self::Bump | Self::Occlusion, TextureRole::Data) => Shape::Heights,
            _ => Shape::Flat,
        };
        (*image != Handle::default()).then(|| Placed {
            place: self,
            slot: Slot {
                field,
                image: image.clone(),
                preset: preset.clone(),
                usage: Usage::new(Reader::Texel(shape), Some(role)),
            },
        })
    }

    pub(super) fn reflection(map: Option<&ReflectionMap>) -> Option<Placed> {
        let place = match map?.projection {
            ReflectionProjection::Cube => Self::Cube,
            ReflectionProjection::Sphere => Self::Sphere,
        };
        place.holding("reflection_map", map, TextureRole::Color)
    }
}

/// What the plugins keep in a material. Leave it at its default.
#[derive(Clone, Debug, Default)]
pub struct MaterialState {
    pub(super) motions: Vec<Motion>,
    pub(super) limits: MaterialLimits,
    /// Filled in the render world's copy alone.
    pub(super) maps: Vec<(Place, SlotState, Option<Handle<Image>>)>,
}

/// Never part of what a material says.
impl PartialEq for MaterialState {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl MaterialState {
    pub(super) fn bound(&self, place: Place) -> Option<&Bound> {
        self.maps.iter().find_map(|(at, state, _)| match state {
            SlotState::Bound(bound) if *at == place => Some(bound),
            _ => None,
        })
    }

    pub(super) fn is_missing(&self, place: Place) -> bool {
        self.maps
            .iter()
            .any(|(at, state, _)| (*at, *state) == (place, SlotState::Missing))
    }

    /// The motion at `index`, which the plugins have not seen yet in a new material.
    pub(super) fn motion(&self, index: usize, speed: Vec2) -> Motion {
        self.motions
            .get(index)
            .copied()
            .unwrap_or(Motion::new(speed))
    }

    /// A UV transform for the maps in `places`.
    pub(super) fn uv_layer(&self, index: usize, uv: &UvTransform, places: &[Place]) -> UvLayer {
        let tiles = |axis: usize| {
            places
                .iter()
                .filter_map(|place| self.bound(*place))
                .all(|bound| {
                    let address = bound.sampling.address[axis];
                    matches!(address, Address::Repeat | Address::MirrorRepeat)
                        && !bound.sampling.unnormalized
                })
        };
        UvLayer {
            matrix: uv.matrix().to_cols_array().into(),
            motion: self
                .motion(index, uv.scroll)
                .data(uv.offset, BVec2::new(tiles(0), tiles(1))),
        }
    }

    pub(super) fn normal_decode(
        &self,
        place: Place,
        strength: f32,
        flip_green: bool,
    ) -> NormalDecode {
        use TextureFormat as F;
        let format = self
            .bound(place)
            .map_or(F::Rgba8Unorm, |bound| bound.format);
        let (factor, offset) = match format {
            F::Rg8Snorm
            | F::Rgba8Snorm
            | F::Rg16Snorm
            | F::Rgba16Snorm
            | F::Bc5RgSnorm
            | F::EacRg11Snorm => (1.0, 0.0),
            _ => (2.0, -1.0),
        };
        NormalDecode {
            strength: Vec2::new(1.0, if flip_green { -1.0 } else { 1.0 }) * strength,
            range: Vec4::new(factor, offset, f32::from(format.components() == 2), 0.0),
        }
    }

    pub(super) fn bindings(&self, mut data: MaterialData) -> Bindings {
        let mut images = [const { None }; 8];
        for (place, state, stand_in) in &self.maps {
            if let SlotState::Bound(bound) = state {
                data.maps[*place as usize] = bound.emulation;
                images[*place as usize].clone_from(stand_in);
            }
        }
        let [
            diffuse,
            specular,
            emissive,
            occlusion,
            normal,
            bump,
            sphere,
            cube,
        ] = images;
        Bindings {
            data,
            diffuse,
            specular,
            emissive,
            occlusion,
            normal,
            bump,
            sphere,
            cube,
        }
    }
}

/// Which shader a material needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ShaderVariant {
    defs: Vec<(&'static str, u32)>,
    pub(super) cull: Option<Face>,
    pub(super) depth_bias: i32,
    /// Whether a map has hard texels, as in an atlas, which must not be read outside a triangle.
    crisp: bool,
}

impl ShaderVariant {
    pub(super) fn new(state: &MaterialState) -> Self {
        let mut variant = Self::default();
        variant.flag("TEXEL_FRAME", true);
        variant.flag("OLD_LAVAPIPE", state.limits.old_lavapipe);
        variant.flag("DEBUG_VIEWS", state.limits.debug_views);
        variant
    }

    pub(super) fn value(&mut self, name: &'static str, value: u32) {
        self.remove(name);
        self.defs.push((name, value));
    }

    pub(super) fn flag(&mut self, name: &'static str, on: bool) {
        if on {
            self.value(name, 1);
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<u32> {
        self.defs.iter().find(|def| def.0 == name).map(|def| def.1)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.defs.retain(|def| def.0 != name);
    }

    pub(super) fn keep_only(&mut self, names: &[&str]) {
        self.defs.retain(|def| names.contains(&def.0));
    }

    /// Turns a map's code on, if the map is bound.
    pub(super) fn map(
        &mut self,
        name: &'static str,
        state: &MaterialState,
        place: Place,
        uv_set: u32,
    ) {
        let Some(bound) = state.bound(place) else {
            return;
        };
        let features = bound.emulation.features();
        self.value(name, features | uv_set.min(1) << 16);
        self.flag("EMULATED_SAMPLING", features != 0);
        self.flag(
            "BOUND_FOOTPRINTS",
            state.limits.old_lavapipe && bound.sampling.anisotropy > 1,
        );
        let normals = matches!(place, Place::Normal | Place::Bump);
        self.flag(
            "TWO_CHANNEL_NORMALS",
            normals && bound.format.components() == 2,
        );
        self.crisp |= matches!(
            bound.sampling.mag_filter,
            MagFilter::Nearest | MagFilter::Sharp
        );
    }

    pub(super) fn reflection(&mut self, state: &MaterialState) {
        let sphere = state.bound(Place::Sphere).is_some();
        self.flag("SPHERE_MAP", sphere);
        self.flag("REFLECTION", sphere || state.bound(Place::Cube).is_some());
    }

    pub(super) fn keep_uvs_inside(&mut self, mesh_key: MeshPipelineKey) {
        let needed = self.crisp && mesh_key.msaa_samples() > 1;
        self.flag("CENTROID_UVS", needed);
        self.flag("EMULATED_SAMPLING", needed);
    }

    pub(super) fn shader_defs(&self) -> impl Iterator<Item = ShaderDefVal> {
        self.defs
            .iter()
            .map(|(name, value)| ShaderDefVal::UInt((*name).into(), *value))
    }

    /// Whether a pipeline binds the material, which a depth-only one does not.
    pub(super) fn binds_material(descriptor: &RenderPipelineDescriptor) -> bool {
        !descriptor.layout[MATERIAL_BIND_GROUP_INDEX]
            .entries
            .is_empty()
    }

    /// Makes a main-pass pipeline this variant.
    pub(super) fn apply(
        &self,
        descriptor: &mut RenderPipelineDescriptor,
        mesh_key: MeshPipelineKey,
    ) {
        descriptor.layout[frame::GROUP] = frame::layout();
        descriptor.vertex.shader_defs.extend(self.shader_defs());
        if let Some(fragment) = &mut descriptor.fragment {
            fragment.shader_defs.extend(self.shader_defs());
        }
        self.apply_to_rasterizer(descriptor, mesh_key);
    }

    pub(super) fn apply_to_rasterizer(
        &self,
        descriptor: &mut RenderPipelineDescriptor,
        mesh_key: MeshPipelineKey,
    ) {
        descriptor.primitive.cull_mode = match (
            self.cull,
            mesh_key.contains(MeshPipelineKey::INVERT_CULLING),
        ) {
            (Some(Face::Back), true) => Some(Face::Front),
            (Some(Face::Front), true) => Some(Face::Back),
            (cull, _) => cull,
        };
        // wgpu allows a bias on triangles alone.
        if let Some(depth) = descriptor
            .depth_stencil
            .as_mut()
            .filter(|_| descriptor.primitive.topology.is_triangles())
        {
            depth.bias.constant = self.depth_bias;
        }
    }
}

// The structs below mirror `bindings.wgsl`, which explains their fields.

#[derive(Clone, Copy, Default, ShaderType)]
pub(super) struct UvLayer {
    matrix: Vec4,
    motion: MotionData,
}

#[derive(Clone, Copy, Default, ShaderType)]
pub(super) struct NormalDecode {
    strength: Vec2,
    range: Vec4,
}

#[derive(Clone, Copy, Default, ShaderType)]
pub(super) struct WaveData {
    pub shape: Vec4,
    pub motion: MotionData,
}

#[derive(Clone, Copy, Default, ShaderType)]
pub(super) struct WaterData {
    pub deep: Vec4,
    pub sky: Vec4,
    pub depth: f32,
    pub shore: f32,
    pub flow_reach: f32,
    pub fresnel: f32,
    pub flow: MotionData,
}

#[derive(Clone, Copy, Default, ShaderType)]
pub(super) struct MaterialData {
    pub diffuse: Vec4,
    pub specular: Vec3,
    pub shininess: f32,
    pub emissive: Vec3,
    pub cutoff: f32,
    pub ambient: Vec3,
    pub opacity: f32,
    pub metallic: f32,
    pub bump_depth: f32,
    pub reflectivity: f32,
    pub blur: f32,
    pub lightmap_exposure: f32,
    pub sheen: f32,
    pub occlusion_strength: f32,
    pub uv: UvLayer,
    pub normal: NormalDecode,
    pub water: WaterData,
    pub ripple_uvs: [UvLayer; 2],
    pub ripples: [NormalDecode; 2],
    pub waves: [WaveData; 4],
    pub maps: [Emulation; 8],
}

#[derive(AsBindGroup)]
#[data(0, MaterialData, binding_array(10))]
#[bindless]
pub(super) struct Bindings {
    data: MaterialData,
    #[texture(1)]
    #[sampler(2)]
    diffuse: Option<Handle<Image>>,
    #[texture(3)]
    #[sampler(4)]
    specular: Option<Handle<Image>>,
    #[texture(5)]
    #[sampler(6)]
    emissive: Option<Handle<Image>>,
    #[texture(7)]
    #[sampler(8)]
    occlusion: Option<Handle<Image>>,
    #[texture(9)]
    #[sampler(10)]
    normal: Option<Handle<Image>>,
    #[texture(11)]
    #[sampler(12)]
    bump: Option<Handle<Image>>,
    #[texture(13)]
    #[sampler(14)]
    sphere: Option<Handle<Image>>,
    #[texture(15, dimension = "cube")]
    #[sampler(16)]
    cube: Option<Handle<Image>>,
}

impl From<&Bindings> for MaterialData {
    fn from(bindings: &Bindings) -> Self {
        bindings.data
    }
}

/// Implements `AsBindGroup` through [`Bindings`], for a type with `data()` and `variant()`.
macro_rules! bind_through_bindings {
    ($material:ty, $label:literal) => {
        const _: () = {
            use bevy::{
                ecs::system::{SystemParamItem, lifetimeless::SRes},
                render::{
                    render_asset::RenderAssets,
                    render_resource::*,
                    renderer::RenderDevice,
                    storage::GpuShaderBuffer,
                    texture::{FallbackImage, GpuImage},
                },
            };
            use $crate::material::bindings::{Bindings, ShaderVariant};

            impl AsBindGroup for $material {
                type Data = ShaderVariant;
                type Param = (
                    SRes<RenderAssets<GpuImage>>,
                    SRes<FallbackImage>,
                    SRes<RenderAssets<GpuShaderBuffer>>,
                );

                fn label() -> &'static str {
                    $label
                }
                fn bind_group_data(&self) -> ShaderVariant {
                    self.variant()
                }
                fn unprepared_bind_group(
                    &self,
                    layout: &BindGroupLayout,
                    device: &RenderDevice,
                    param: &mut SystemParamItem<'_, '_, Self::Param>,
                    no_bindless: bool,
                ) -> Result<UnpreparedBindGroup, AsBindGroupError> {
                    let bindings = self.state.bindings(self.data());
                    bindings.unprepared_bind_group(layout, device, param, no_bindless)
                }
                fn bind_group_layout_entries(
                    device: &RenderDevice,
                    no_bindless: bool,
                ) -> Vec<BindGroupLayoutEntry> {
                    Bindings::bind_group_layout_entries(device, no_bindless)
                }
                fn bindless_slot_count() -> Option<BindlessSlabResourceLimit> {
                    Bindings::bindless_slot_count()
                }
                fn bindless_supported(device: &RenderDevice) -> bool {
                    Bindings::bindless_supported(device)
                }
                fn bindless_descriptor() -> Option<BindlessDescriptor> {
                    Bindings::bindless_descriptor()
                }
            }
        };
    };
}
pub(super) use bind_through_bindings;
