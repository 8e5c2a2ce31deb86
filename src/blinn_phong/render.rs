//! From a [`BlinnPhongMaterial`] to its bindings and pipelines.

use bevy::{
    asset::uuid_handle,
    mesh::MeshVertexBufferLayoutRef,
    pbr::{MaterialPipeline, MaterialPipelineKey, MeshPipelineKey},
    prelude::*,
    render::{
        RenderApp,
        render_resource::{
            Face, RenderPipelineDescriptor, ShaderType, SpecializedMeshPipelineError,
        },
    },
    shader::ShaderRef,
};

use super::{BlinnPhongMaterial, Cull, DEFAULT_SHININESS};
use crate::{
    material::{
        MISSING, MapSlot, MapSource, MaterialState, MotionData, NormalData, Shading, TexelMaterial,
        UvData, Variant,
        bind_group::texel_bind_group,
        maps::{cube_reflection, sphere_reflection, uv_matrix},
    },
    mipmap::{
        Channel,
        TextureRole::{Color, Data, Normal},
    },
    view::wesl::{add_module, add_shader, with_constants},
};

const SHADER: Handle<Shader> = uuid_handle!("6f0a9c1e-3b57-4d28-9e61-7c2b8d4a5f10");

/// A blended surface casts a shadow where its alpha reaches this, as with `StandardMaterial`.
const BLENDED_SHADOW_CUTOFF: f32 = 0.05;

/// What the shader skips with a branch. A variant for each would gain little, and would have to be
/// compiled whenever an edit turns one on.
const FEATURES: [(&str, u32); 10] = [
    ("HAS_EMISSIVE_MAP", 1),
    ("HAS_SPECULAR_MAP", 1 << 1),
    ("HAS_OCCLUSION_MAP", 1 << 2),
    ("HAS_METAL_OR_SHEEN", 1 << 3),
    ("TURNS_NORMALS", 1 << 4),
    ("BLENDS", 1 << 5),
    ("HAS_NORMAL_SPREAD", 1 << 6),
    ("HAS_BUMP_SPREAD", 1 << 7),
    ("SCROLLS_FIRST_SET", 1 << 8),
    ("SCROLLS_SECOND_SET", 1 << 9),
];

pub(super) fn load_shaders(app: &mut App) {
    if app.get_sub_app(RenderApp).is_some() {
        add_module(app, "bevy_texel::gouraud", include_str!("gouraud.wesl"));
        add_module(app, "bevy_texel::blinn_phong", include_str!("steps.wesl"));
        add_module(
            app,
            "bevy_texel::blinn_phong_style",
            include_str!("style.wesl"),
        );
        add_module(
            app,
            "bevy_texel::blinn_phong_surface",
            with_constants(include_str!("surface.wesl"), &FEATURES),
        );
        add_shader(
            app,
            &SHADER,
            "bevy_texel::blinn_phong::entry",
            include_str!("entry.wesl"),
        );
    }
}

#[derive(Reflect, ShaderType)]
pub struct Uniform {
    diffuse: Vec4,
    specular: Vec3,
    shininess: f32,
    emissive: Vec3,
    cutoff: f32,
    ambient: Vec3,
    opacity: f32,
    metallic: f32,
    bump_depth: f32,
    reflectivity: f32,
    blur: f32,
    uv: UvData,
    normal: NormalData,
    /// From the gradients of the normal map's UVs to those of the mesh's.
    to_mesh_gradients: Vec4,
    /// How the normal map is turned and mirrored against the mesh's UVs.
    normal_turn: Vec4,
    lightmap_exposure: f32,
    sheen: f32,
    occlusion_strength: f32,
    tinted_transmission: f32,
    features: u32,
    toon_bands: f32,
    toon_softness: f32,
    rim_color: Vec3,
    rim_width: f32,
    wind: WindData,
}

#[derive(Default, Reflect, ShaderType)]
struct WindData {
    bend: Vec3,
    /// 0 for the mesh's own.
    height: f32,
    painted: Vec4,
    motion: MotionData,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    /// `None` for an unlit surface.
    shading: Option<Shading>,
    face_normals: bool,
    toon: bool,
    rim: bool,
    wind: bool,
    alpha: AlphaRule,
    tinted_transmission: bool,
    double_sided: bool,
    fog: bool,
    cull: Option<Face>,
    depth_bias: i32,
}

/// What the shader does about an `AlphaMode`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum AlphaRule {
    Opaque,
    Mask,
    Blend,
    Premultiplied,
    Add,
}

impl BlinnPhongMaterial {
    fn lit_shading(&self) -> Option<Shading> {
        (!self.unlit).then(|| match self.state.shading(self.shading) {
            // Bands and rims cannot be made at the vertices, and no tier should change an art style.
            Shading::Gouraud if self.toon.is_some() || self.rim.is_some() => Shading::Phong,
            shading => shading,
        })
    }

    /// Whether maps that change the light at each pixel are drawn.
    fn lights_pixels(&self) -> bool {
        !self.unlit && self.state.shading(self.shading) != Shading::Gouraud
    }

    fn alpha_rule(&self) -> AlphaRule {
        match self.state.alpha_mode(self.alpha_mode) {
            AlphaMode::Opaque => AlphaRule::Opaque,
            AlphaMode::Mask(_) | AlphaMode::AlphaToCoverage => AlphaRule::Mask,
            AlphaMode::Blend | AlphaMode::Multiply => AlphaRule::Blend,
            AlphaMode::Premultiplied => AlphaRule::Premultiplied,
            AlphaMode::Add => AlphaRule::Add,
        }
    }

    /// The matrix from the mesh's UVs to the normal map's, and the same without any stretching.
    fn normal_transforms(&self) -> [Mat2; 2] {
        let own = self.normal_map.as_ref().and_then(|map| map.transform);
        let own = own.unwrap_or_default();
        [|scale| scale, Vec2::signum].map(|part: fn(Vec2) -> Vec2| {
            uv_matrix(part(own.scale), own.rotation)
                * uv_matrix(part(self.uv.scale), self.uv.rotation)
        })
    }

    /// The UV set along which the surface seems to move: that of the map which shows most.
    fn scrolled_uv_set(&self) -> Option<u32> {
        let lit = [
            &self.emissive_map,
            &self.specular_map,
            &self.metallic_roughness_map,
            &self.roughness_map,
            &self.occlusion_map,
        ];
        let lit = lit.into_iter().flatten().filter(|_| !self.unlit);
        let tilting = (self.normal_map.iter().map(|map| map.uv_set))
            .chain(self.bump_map.iter().map(|map| map.uv_set));
        let mut sets = (self.diffuse_map.iter().chain(lit).map(|map| map.uv_set))
            .chain(tilting.filter(|_| self.tilts()));
        sets.next().filter(|_| self.uv.scroll != Vec2::ZERO)
    }

    /// The bits of [`FEATURES`].
    fn features(&self) -> u32 {
        let is_on = [
            self.state.has_map("emissive_map"),
            self.state.has_map("specular_map"),
            self.state.has_map("occlusion_map"),
            self.metallic > 0.0 || self.sheen > 0.0,
            self.normal_transforms()[1] != Mat2::IDENTITY,
            self.alpha_rule() != AlphaRule::Opaque,
            self.state.has_spread("normal_map"),
            self.state.has_spread("bump_map"),
            self.scrolled_uv_set() == Some(0),
            self.scrolled_uv_set() == Some(1),
        ];
        FEATURES
            .iter()
            .zip(is_on)
            .map(|((_, bit), is_on)| bit * u32::from(is_on))
            .sum()
    }

    /// Whether normal and bump maps are drawn.
    fn tilts(&self) -> bool {
        self.state.allows_normal_maps() && self.lights_pixels()
    }
}

texel_bind_group!(BlinnPhongMaterial);

impl TexelMaterial for BlinnPhongMaterial {
    type Uniform = Uniform;
    type Key = Key;

    const BINDINGS: &'static str = "bevy_texel::blinn_phong_bindings";
    const PREPASS_SHADER: Option<Handle<Shader>> = Some(SHADER);
    // Never zero under wind, so that a lull needs no other pipelines.
    const REACH: Option<fn(&Self) -> Vec3> = Some(|material| {
        material
            .wind
            .map_or(Vec3::ZERO, |wind| wind.bend().abs() + 1e-6)
    });
    const SLOTS: &'static [MapSlot<Self>] = &[
        MapSlot::new("diffuse_map", Color, |m| {
            MapSource::of(m.diffuse_map.as_ref()).with_alpha(m.alpha_mode, m.diffuse.alpha())
        }),
        MapSlot::new("toon_ramp", Color, |m: &Self| {
            MapSource::of(m.toon.as_ref().and_then(|toon| toon.ramp.as_ref())).drawn_if(!m.unlit)
        })
        .in_field("toon"),
        MapSlot::new("normal_map", Normal, |m| {
            MapSource::of(m.normal_map.as_ref()).drawn_if(m.tilts())
        }),
        MapSlot::new("emissive_map", Color, |m: &Self| {
            MapSource::of(m.emissive_map.as_ref()).drawn_if(!m.unlit)
        })
        .branched(),
        MapSlot::new("metallic_roughness_map", Data, |m| {
            MapSource::of(m.metallic_roughness_map.as_ref()).drawn_if(!m.unlit)
        }),
        MapSlot::new("roughness_map", Data, |m: &Self| {
            let is_replaced = MapSource::of(m.metallic_roughness_map.as_ref()).is_some();
            MapSource::of(m.roughness_map.as_ref()).drawn_if(m.lights_pixels() && !is_replaced)
        })
        .red_only(),
        MapSlot::new("specular_map", Color, |m: &Self| {
            let is_replaced = MapSource::of(m.metallic_roughness_map.as_ref()).is_some();
            MapSource::of(m.specular_map.as_ref()).drawn_if(!m.unlit && !is_replaced)
        })
        .branched(),
        MapSlot::new("cube_map", Color, |m: &Self| {
            cube_reflection(&m.reflection_map, &m.state).drawn_if(!m.unlit)
        })
        .cube()
        .in_field("reflection_map"),
        MapSlot::new("sphere_map", Color, |m: &Self| {
            sphere_reflection(&m.reflection_map).drawn_if(!m.unlit)
        })
        .in_field("reflection_map"),
        MapSlot::new("bump_map", Data, |m: &Self| {
            MapSource::of(m.bump_map.as_ref()).drawn_if(m.tilts())
        })
        .heights(),
        MapSlot::new("occlusion_map", Data, |m: &Self| {
            MapSource::of(m.occlusion_map.as_ref()).drawn_if(!m.unlit)
        })
        .red_only()
        .branched(),
    ];

    fn state(&self) -> &MaterialState {
        &self.state
    }

    fn state_mut(&mut self) -> &mut MaterialState {
        &mut self.state
    }

    fn speeds(&self) -> Vec<Vec2> {
        vec![
            self.uv.scroll,
            self.wind
                .map_or(Vec2::ZERO, |wind| wind.cycles_per_second()),
        ]
    }

    fn uniform(&self) -> Uniform {
        let state = &self.state;
        let normal_map = self.normal_map.clone().unwrap_or_default();
        let reflection = self.reflection_map.clone().unwrap_or_default();
        let diffuse = match state.is_broken("diffuse_map") {
            true => MISSING,
            false => self.diffuse,
        };
        let [normal_uv, normal_turn] = self.normal_transforms();
        // A picture that is squeezed to a line or a point has no directions.
        let strength = normal_map.strength * f32::from(normal_uv.determinant() != 0.0);
        Uniform {
            diffuse: diffuse.to_linear().to_vec4(),
            specular: self.specular.to_linear().to_vec3(),
            shininess: match self.shininess {
                DEFAULT_SHININESS if state.has_map("roughness_map") && self.lights_pixels() => 0.0,
                shininess => shininess,
            },
            emissive: self.emissive.to_linear().to_vec3() * self.emissive_strength,
            cutoff: match state.alpha_mode(self.alpha_mode) {
                AlphaMode::Mask(cutoff) => cutoff,
                AlphaMode::AlphaToCoverage => 0.5,
                _ => BLENDED_SHADOW_CUTOFF,
            },
            ambient: self.ambient.to_linear().to_vec3(),
            opacity: 1.0 - self.transmission,
            metallic: self.metallic,
            bump_depth: self.bump_map.as_ref().map_or(0.0, |map| map.depth),
            reflectivity: reflection.reflectivity,
            blur: reflection.blur,
            uv: state.uv(0, &self.uv, |slot| {
                !matches!(slot, "cube_map" | "sphere_map")
            }),
            normal: state.normals("normal_map", strength, normal_map.flip_green),
            to_mesh_gradients: normal_uv
                .inverse_or_zero()
                .transpose()
                .to_cols_array()
                .into(),
            normal_turn: normal_turn.to_cols_array().into(),
            lightmap_exposure: self.lightmap_exposure,
            sheen: self.sheen,
            occlusion_strength: self.occlusion_strength,
            tinted_transmission: self.tinted_transmission,
            features: self.features(),
            toon_bands: self.toon.as_ref().map_or(2.0, |toon| toon.bands as f32),
            toon_softness: self.toon.as_ref().map_or(0.0, |toon| toon.softness),
            rim_color: self
                .rim
                .map_or(Vec3::ZERO, |rim| rim.color.to_linear().to_vec3()),
            rim_width: self.rim.map_or(0.0, |rim| rim.width),
            wind: self.wind.map_or_else(default, |wind| WindData {
                bend: wind.bend(),
                height: wind.height.unwrap_or(0.0),
                painted: wind.painted.map_or(Vec4::ZERO, Channel::mask),
                motion: state.cycles(1, wind.cycles_per_second()),
            }),
        }
    }

    fn key(&self) -> Key {
        Key {
            shading: self.lit_shading(),
            face_normals: self.state.shading(self.shading) == Shading::Flat,
            toon: self.toon.is_some() && !self.unlit,
            rim: self.rim.is_some() && !self.unlit,
            wind: self.wind.is_some(),
            alpha: self.alpha_rule(),
            tinted_transmission: self.reads_view_transmission_texture(),
            double_sided: self.double_sided,
            fog: self.fog,
            cull: match self.cull {
                Cull::Auto => (!self.double_sided).then_some(Face::Back),
                Cull::Front => Some(Face::Front),
                Cull::Nothing => None,
            },
            depth_bias: self.depth_bias as i32,
        }
    }
}

// These two give the varyings that few variants need their locations, of which iOS and WebGL2 have
// 14. Each returns whether that leaves room to pass the material on.

fn place_squares(
    variant: &mut Variant<BlinnPhongMaterial>,
    is_extended: bool,
    lights_two_sides: bool,
) -> bool {
    // Vertex light for two sides and an extension's own varying leave no location at all.
    let is_placed = variant.has_hard_edges() && !(is_extended && lights_two_sides);
    if is_placed {
        variant.value("SQUARES_LOCATION", if is_extended { 11 } else { 5 });
    }
    !(lights_two_sides || is_placed && is_extended)
}

fn place_corner(variant: &mut Variant<BlinnPhongMaterial>, has_tangents: bool) -> bool {
    let is_placed = (variant.uv_set("normal_map").is_some() && !has_tangents)
        || variant.uv_set("bump_map").is_some()
        || (variant.is_prepass() && variant.has_def("MOTION_VECTOR_PREPASS"));
    if is_placed {
        variant.value("CORNER_LOCATION", if has_tangents { 9 } else { 7 });
    }
    !(is_placed && has_tangents)
}

impl Material for BlinnPhongMaterial {
    fn vertex_shader() -> ShaderRef {
        SHADER.into()
    }

    fn fragment_shader() -> ShaderRef {
        SHADER.into()
    }

    fn alpha_mode(&self) -> AlphaMode {
        match self.alpha_mode {
            AlphaMode::Opaque | AlphaMode::Mask(_) | AlphaMode::AlphaToCoverage
                if self.transmission > 0.0 =>
            {
                AlphaMode::Blend
            }
            mode => mode,
        }
    }

    fn reads_view_transmission_texture(&self) -> bool {
        self.tinted_transmission > 0.0 && !self.unlit
    }

    fn depth_bias(&self) -> f32 {
        self.depth_bias
    }

    fn specialize(
        _: &MaterialPipeline,
        descriptor: &mut RenderPipelineDescriptor,
        mesh: &MeshVertexBufferLayoutRef,
        key: MaterialPipelineKey<Self>,
    ) -> Result<(), SpecializedMeshPipelineError> {
        let (own, mesh_key) = (key.bind_group_data.own, key.mesh_key);
        let mut variant = Variant::new(descriptor, mesh, &key);
        (variant.cull, variant.depth_bias) = (own.cull, own.depth_bias);
        let (is_prepass, is_extended) = (variant.is_prepass(), variant.is_extended(&SHADER));
        let has_normals = mesh.0.contains(Mesh::ATTRIBUTE_NORMAL);
        let blend = mesh_key.intersection(MeshPipelineKey::BLEND_RESERVED_BITS);
        let coverage = blend == MeshPipelineKey::BLEND_ALPHA_TO_COVERAGE;

        let masks = match is_prepass {
            true => own.alpha != AlphaRule::Opaque,
            false => own.alpha == AlphaRule::Mask && !coverage,
        };
        variant.flag("WIND", own.wind);
        variant.flag("ALPHA_MASK", masks);
        variant.flag("CUTS_OUT", masks || is_extended);
        variant.flag("EXTENDED", is_extended);
        variant.flag(
            "SMOOTH_COLOR",
            is_extended || mesh.0.contains(Mesh::ATTRIBUTE_COLOR),
        );

        // Before any map is left out, so that all passes read at the same UVs.
        let is_gouraud = own.shading == Some(Shading::Gouraud) && has_normals;
        let has_room = place_squares(&mut variant, is_extended, is_gouraud && own.double_sided);

        let mut has_tangents = false;
        // A prepass gets only the defs that it needs, so that more materials share its shader.
        if !is_prepass || is_extended || mesh_key.contains(MeshPipelineKey::NORMAL_PREPASS) {
            let face_normals = own.face_normals || !has_normals;
            variant.flag("FACE_NORMALS", face_normals);
            // A mesh's tangents belong to its own normals and to its first UV set.
            has_tangents = variant.has_def("VERTEX_TANGENTS")
                && !face_normals
                && variant.uv_set("normal_map") == Some(0);
            variant.flag("MESH_TANGENTS", has_tangents);
            if own.double_sided {
                let is_inverted = mesh_key.contains(MeshPipelineKey::INVERT_CULLING);
                variant.value("DOUBLE_SIDED", 1 + u32::from(is_inverted));
            }
        } else {
            variant.keep_maps(|slot| slot == "diffuse_map");
        }
        let has_room = has_room & place_corner(&mut variant, has_tangents);
        if is_prepass {
            variant.flag("ALPHA_TO_COVERAGE", coverage);
        } else {
            variant.flag("UNLIT", own.shading.is_none());
            variant.flag("TOON", own.toon);
            variant.flag("NOTES_SHARES", own.toon || own.rim);
            variant.flag("GOURAUD", is_gouraud);
            variant.flag("PASSES_MATERIAL", variant.is_bindless() && has_room);
            variant.flag("ALPHA_PREMULTIPLIED", own.alpha == AlphaRule::Premultiplied);
            variant.flag("ALPHA_ADD", own.alpha == AlphaRule::Add);
            variant.flag("TINTED_TRANSMISSION", own.tinted_transmission);
            variant.flag("NO_FOG", !own.fog && variant.has_def("DISTANCE_FOG"));
        }
        variant.apply();
        Ok(())
    }
}
