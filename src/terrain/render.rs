//! From a [`TerrainMaterial`] to its bindings and pipelines.

use bevy::{
    asset::uuid_handle,
    mesh::MeshVertexBufferLayoutRef,
    pbr::{MaterialPipeline, MaterialPipelineKey, MeshPipelineKey},
    prelude::*,
    render::{
        RenderApp,
        render_resource::{RenderPipelineDescriptor, ShaderType, SpecializedMeshPipelineError},
    },
    shader::ShaderRef,
};

use super::{MAX_LAYERS, TerrainLayer, TerrainMaterial};
use crate::{
    material::{
        LayerSource, MISSING, MapSlot, MapSource, MaterialState, Shading, TexelMaterial, Variant,
        bind_group::texel_bind_group,
    },
    mipmap::TextureRole,
    view::wesl::{add_module, add_shader},
};

const SHADER: Handle<Shader> = uuid_handle!("6f0a9c1e-3b57-4d28-9e61-7c2b8d4a5f14");
const COLORS: &str = "layer_colors";
const NORMALS: &str = "layer_normals";

pub(super) fn load_shaders(app: &mut App) {
    if app.get_sub_app(RenderApp).is_some() {
        add_module(
            app,
            "bevy_texel::terrain_layers",
            include_str!("layers.wesl"),
        );
        add_module(app, "bevy_texel::terrain", include_str!("steps.wesl"));
        add_shader(
            app,
            &SHADER,
            "bevy_texel::terrain::entry",
            include_str!("entry.wesl"),
        );
    }
}

#[derive(Default, Reflect, ShaderType)]
pub struct Uniform {
    specular: Vec3,
    lightmap_exposure: f32,
    rules: [FourRules; MAX_LAYERS / 4],
    layers: [LayerData; MAX_LAYERS],
}

/// Where four layers lie, one in each lane.
#[derive(Clone, Copy, Default, Reflect, ShaderType)]
struct FourRules {
    height: FourRanges,
    slope: FourRanges,
    /// Times the paint, plus `unpainted`, it gives the share that the paint allows.
    paint: Mat4,
    unpainted: Vec4,
}

#[derive(Clone, Copy, Default, Reflect, ShaderType)]
struct FourRanges {
    low: Vec4,
    high: Vec4,
    /// One over the width of an edge.
    sharpness: Vec4,
}

impl FourRanges {
    fn set(&mut self, lane: usize, range: Vec2, fade: f32) {
        (self.low[lane], self.high[lane]) = range.into();
        self.sharpness[lane] = 1.0 / fade.max(1e-3);
    }
}

#[derive(Clone, Copy, Default, Reflect, ShaderType)]
struct LayerData {
    tint: Vec3,
    shininess: f32,
    /// Scales a normal's x and y.
    strength: Vec2,
    tiles_per_unit: f32,
    /// 1 with a height map and 0 without; -1 for a broken layer, which shows its tint alone.
    crispness: f32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    anti_tiling: bool,
    is_flat: bool,
    is_painted_by_vertices: bool,
}

impl TerrainMaterial {
    fn drawn_layers(&self) -> impl Iterator<Item = &TerrainLayer> {
        self.layers.iter().take(MAX_LAYERS)
    }

    fn source<'a>(&'a self, image: &'a Handle<Image>, field: &'static str) -> MapSource<'a> {
        MapSource::new(image, self.sampler.as_ref()).in_field(field)
    }

    fn color_sources(&self) -> Vec<LayerSource<'_>> {
        let layers = self.drawn_layers().map(|layer| LayerSource {
            map: layer
                .diffuse_map
                .as_ref()
                .map_or_default(|image| self.source(image, "diffuse_map")),
            alpha: layer.height_map.as_ref().map_or_default(|map| {
                self.source(&map.image, "height_map")
                    .only(Some(map.channel))
            }),
        });
        layers.collect()
    }

    fn normal_sources(&self) -> Vec<LayerSource<'_>> {
        let tilts = self.state.allows_normal_maps()
            && self.state.shading(Shading::Phong) != Shading::Gouraud;
        let layers = self.drawn_layers().map(|layer| LayerSource {
            map: layer.normal_map.as_ref().map_or_default(|map| {
                self.source(&map.image, "normal_map")
                    .packed(map.packing)
                    .drawn_if(tilts)
            }),
            ..default()
        });
        layers.collect()
    }

    fn layer_data(&self, index: usize, layer: &TerrainLayer) -> LayerData {
        let is_broken = [COLORS, NORMALS]
            .iter()
            .any(|slot| self.state.is_layer_broken(slot, index));
        let normals = layer
            .normal_map
            .as_ref()
            .filter(|_| self.state.has_layer_maps(NORMALS, index)[0]);
        LayerData {
            tint: if is_broken { MISSING } else { layer.tint }
                .to_linear()
                .to_vec3(),
            shininess: layer.shininess,
            strength: normals.map_or_default(|map| {
                Vec2::new(1.0, if map.flip_green { -1.0 } else { 1.0 }) * map.strength
            }),
            tiles_per_unit: 1.0 / layer.tile_size,
            crispness: if is_broken {
                -1.0
            } else {
                self.state.has_layer_maps(COLORS, index)[1].into()
            },
        }
    }
}

texel_bind_group!(TerrainMaterial);

impl TexelMaterial for TerrainMaterial {
    type Uniform = Uniform;
    type Key = Key;

    const BINDINGS: &'static str = "bevy_texel::terrain_bindings";
    const PREPASS_SHADER: Option<Handle<Shader>> = Some(SHADER);
    const IS_BINDLESS: bool = false;
    const SLOTS: &'static [MapSlot<Self>] = &[
        MapSlot::gathered(COLORS, TextureRole::Color, Self::color_sources).in_field("diffuse_map"),
        MapSlot::new("splat_map", TextureRole::Data, |m| {
            MapSource::of(m.splat_map.as_ref()).used_once()
        }),
        MapSlot::gathered(NORMALS, TextureRole::Normal, Self::normal_sources)
            .in_field("normal_map"),
    ];

    fn state(&self) -> &MaterialState {
        &self.state
    }

    fn state_mut(&mut self) -> &mut MaterialState {
        &mut self.state
    }

    fn uniform(&self) -> Uniform {
        const ALL: Vec2 = Vec2::new(-1e30, 1e30);
        let mut uniform = Uniform {
            specular: self.specular.to_linear().to_vec3(),
            lightmap_exposure: self.lightmap_exposure,
            ..default()
        };
        uniform
            .rules
            .iter_mut()
            .for_each(|rules| rules.paint = Mat4::ZERO);
        let plain = TerrainLayer::default();
        let layers = self
            .drawn_layers()
            .chain(self.layers.is_empty().then_some(&plain));
        for (index, layer) in layers.enumerate() {
            uniform.layers[index] = self.layer_data(index, layer);
            let placed = if index == 0 { &plain } else { layer };
            let (rules, lane) = (&mut uniform.rules[index / 4], index % 4);
            // A slope has nothing beyond 0 and 180 to fade into.
            let slope = placed.slope.map_or(ALL, |slope| {
                Vec2::select(BVec2::new(slope.x <= 0.0, slope.y >= 180.0), ALL, slope)
            });
            rules
                .height
                .set(lane, placed.height.unwrap_or(ALL), placed.height_fade);
            rules.slope.set(lane, slope, placed.slope_fade);
            match placed.painted {
                Some(channel) => rules.paint.col_mut(channel as usize)[lane] = 1.0,
                None => rules.unpainted[lane] = 1.0,
            }
        }
        uniform
    }

    fn key(&self) -> Key {
        Key {
            anti_tiling: self.anti_tiling,
            is_flat: self.state.shading(Shading::Phong) == Shading::Flat,
            is_painted_by_vertices: !MapSource::of(self.splat_map.as_ref()).is_some()
                && self.drawn_layers().any(|layer| layer.painted.is_some()),
        }
    }
}

impl Material for TerrainMaterial {
    fn vertex_shader() -> ShaderRef {
        SHADER.into()
    }

    fn fragment_shader() -> ShaderRef {
        SHADER.into()
    }

    fn specialize(
        _: &MaterialPipeline,
        descriptor: &mut RenderPipelineDescriptor,
        mesh: &MeshVertexBufferLayoutRef,
        key: MaterialPipelineKey<Self>,
    ) -> Result<(), SpecializedMeshPipelineError> {
        let own = key.bind_group_data.own;
        let mut variant = Variant::new(descriptor, mesh, &key);
        let is_extended = variant.is_extended(&SHADER);
        variant.flag("EXTENDED", is_extended);
        variant.flag("CUTS_OUT", is_extended);
        if variant.is_prepass()
            && !is_extended
            && !key.mesh_key.contains(MeshPipelineKey::NORMAL_PREPASS)
        {
            variant.keep_maps(|_| false);
        } else {
            variant.flag("ANTI_TILING", own.anti_tiling);
            variant.flag(
                "FACE_NORMALS",
                own.is_flat || !mesh.0.contains(Mesh::ATTRIBUTE_NORMAL),
            );
            variant.flag(
                "VERTEX_PAINT",
                own.is_painted_by_vertices && mesh.0.contains(Mesh::ATTRIBUTE_COLOR),
            );
        }
        variant.apply();
        Ok(())
    }
}
