//! What Blinn-Phong cannot show: fields of a `StandardMaterial`, and kinds of light.

use bevy::{
    light::{ClusteredDecal, DirectionalLightTexture, PointLightTexture, SpotLightTexture},
    material::OpaqueRendererMethod,
    pbr::DefaultOpaqueRendererMethod,
    prelude::*,
    reflect::tuple_struct::GetTupleStructField,
};

use super::table::StandIns;
use crate::{
    blinn_phong::BlinnPhongMaterial,
    file::schema::fields_of,
    material::DrawnInstead,
    problems::{Owner, Problem, Problems},
    terrain::TerrainMaterial,
    water::WaterMaterial,
};

/// Below this a clearcoat or an anisotropy is too faint to be missed.
const FAINT: f32 = 0.25;

/// The textures that a twin reads. Cargo features give a `StandardMaterial` more.
const CARRIED_TEXTURES: [&str; 5] = [
    "base_color_texture",
    "emissive_texture",
    "metallic_roughness_texture",
    "normal_map_texture",
    "occlusion_texture",
];

/// What a twin lacks of its original.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lack {
    /// The game has removed the original.
    Original,
    /// The original is always deferred.
    Deferred,
    /// The original is never deferred, and lacks this field's effect, if any.
    Forward(Option<&'static str>),
    Field(&'static str),
}

impl Lack {
    pub(super) fn of(material: &StandardMaterial) -> Option<Self> {
        let field = unshown_field(material);
        match Material::opaque_render_method(material) {
            OpaqueRendererMethod::Deferred if is_deferrable(material) => Some(Self::Deferred),
            OpaqueRendererMethod::Auto if is_deferrable(material) => field.map(Self::Field),
            _ => Some(Self::Forward(field)),
        }
    }
}

fn is_deferrable(material: &StandardMaterial) -> bool {
    let is_blended = !matches!(
        material.alpha_mode,
        AlphaMode::Opaque | AlphaMode::Mask(_) | AlphaMode::AlphaToCoverage
    );
    !is_blended && material.specular_transmission == 0.0
}

fn unshown_field(material: &StandardMaterial) -> Option<&'static str> {
    let [x_axis, y_axis] = [0, 1].map(|axis| material.uv_transform.matrix2.col(axis));
    let glows = material.emissive.to_vec3() != Vec3::ZERO;
    let when_lit = [
        (
            "thickness",
            material.thickness > 0.0 && material.specular_transmission > 0.0,
        ),
        ("diffuse_transmission", material.diffuse_transmission > 0.0),
        ("clearcoat", material.clearcoat > FAINT),
        ("anisotropy_strength", material.anisotropy_strength > FAINT),
        (
            "emissive_exposure_weight",
            material.emissive_exposure_weight > 0.0 && glows,
        ),
    ];
    let is_sheared = x_axis
        .normalize_or_zero()
        .dot(y_axis.normalize_or_zero())
        .abs()
        > 1e-3;
    let always = [
        ("depth_map", material.depth_map.is_some()),
        ("uv_transform", is_sheared),
    ];
    let textures = fields_of(material).into_iter().filter_map(|(name, value)| {
        let is_set = value.try_downcast_ref::<Option<Handle<Image>>>()?.is_some();
        Some((name, is_set && !CARRIED_TEXTURES.contains(&name)))
    });
    let lit = when_lit
        .into_iter()
        .chain(textures)
        .filter(|_| !material.unlit);
    always
        .into_iter()
        .chain(lit)
        .find_map(|(name, is_needed)| is_needed.then_some(name))
}

/// What the game as a whole asks of its materials.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct SceneNeeds {
    defers_by_default: bool,
    /// A kind of light that is in the scene, and that Blinn-Phong does not draw.
    light: Option<&'static str>,
}

impl SceneNeeds {
    fn is_deferred(self, lack: Option<Lack>) -> bool {
        match lack {
            Some(Lack::Deferred) => true,
            Some(Lack::Forward(_) | Lack::Original) => false,
            Some(Lack::Field(_)) | None => self.defers_by_default,
        }
    }

    fn field(lack: Option<Lack>) -> Option<&'static str> {
        match lack? {
            Lack::Forward(field) => field,
            Lack::Field(field) => Some(field),
            Lack::Original | Lack::Deferred => None,
        }
    }

    /// Whether the original is drawn in place of its twin. A twin that the game asked for by a
    /// component, and so is not optional, is drawn even if it lacks a field's effect.
    pub(super) fn refuses(self, lack: Option<Lack>, is_optional: bool) -> bool {
        lack == Some(Lack::Original)
            || self.light.is_some()
            || self.is_deferred(lack)
            || (is_optional && Self::field(lack).is_some())
    }

    /// What to say of a material. A light has one notice for all.
    pub(super) fn notice(self, lack: Option<Lack>, is_optional: bool) -> Option<String> {
        if self.is_deferred(lack) {
            let stays =
                "it stays a StandardMaterial, because its `opaque_render_method` is deferred";
            return (!self.defers_by_default).then(|| stays.into());
        }
        Self::field(lack).map(|field| match is_optional {
            true => format!(
                "it stays a StandardMaterial, because Blinn-Phong cannot show its `{field}`"
            ),
            false => {
                format!("it is converted without its `{field}`, which Blinn-Phong cannot show")
            }
        })
    }
}

pub(super) fn follow_scene(
    rect_lights: Query<&InheritedVisibility, With<RectLight>>,
    textured_lights: Query<
        &InheritedVisibility,
        Or<(
            With<PointLightTexture>,
            With<SpotLightTexture>,
            With<DirectionalLightTexture>,
        )>,
    >,
    decals: Query<&InheritedVisibility, With<ClusteredDecal>>,
    own_meshes: Query<
        (),
        Or<(
            With<MeshMaterial3d<BlinnPhongMaterial>>,
            With<MeshMaterial3d<TerrainMaterial>>,
            With<MeshMaterial3d<WaterMaterial>>,
        )>,
    >,
    method: Option<Res<DefaultOpaqueRendererMethod>>,
    drawn_instead: Res<DrawnInstead>,
    mut table: ResMut<StandIns>,
    mut problems: ResMut<Problems>,
) {
    let kinds = [
        ("a `RectLight`", rect_lights.iter().any(|shown| shown.get())),
        (
            "a light's texture",
            textured_lights.iter().any(|shown| shown.get()),
        ),
        ("a `ClusteredDecal`", decals.iter().any(|shown| shown.get())),
    ];
    let scene = SceneNeeds {
        // Bevy has no getter for it.
        defers_by_default: method
            .is_some_and(|method| method.get_field(0) == Some(&OpaqueRendererMethod::Deferred)),
        light: kinds
            .into_iter()
            .find_map(|(kind, is_there)| is_there.then_some(kind)),
    };
    table.set_scene(scene);

    let mut notices = Vec::new();
    if let Some(light) = scene.light {
        let stay = format!(
            "meshes keep their StandardMaterials while the scene has {light}, which Blinn-Phong does not draw"
        );
        notices.extend(table.has_twins().then_some(stay));
        notices.extend(
            (!own_meshes.is_empty() || !drawn_instead.0.is_empty())
                .then(|| format!("{light} does not show on Blinn-Phong, terrain or water")),
        );
    }
    if scene.defers_by_default && table.has_twins() {
        notices.push("opaque meshes keep their StandardMaterials, because the `DefaultOpaqueRendererMethod` is deferred".into());
    }
    let notices = notices
        .into_iter()
        .map(|notice| Problem::notice("the scene", notice));
    problems.set(Owner::Setting("conversion"), notices.collect());
}
