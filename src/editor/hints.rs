//! One line about each field, for someone who does not read Rust.

pub(super) fn hint(field: &str) -> &'static str {
    match field {
        "extends" => "Starts from another preset or file; the fields set here change it.",
        "filter" => "How neighbouring samples are blended.",
        "mag_filter" => {
            "Close up: Nearest is blocky, Linear soft, Cubic smoother, Sharp clean pixel art."
        }
        "min_filter" => "Far away: Nearest sparkles, Linear is calm.",
        "mip_filter" => "Between the smaller copies of a texture; Off uses the full size alone.",
        "address" | "address_u" | "address_v" | "address_w" => {
            "What lies past the texture's edge: U across, V down, W in depth."
        }
        "border" => "The colour past the edge with ClampToBorder.",
        "anisotropy" => "Keeps ground sharp at a slant; 16 is the sharpest.",
        "lod_bias" => "Below 0 is sharper and may shimmer; above 0 is softer.",
        "lod_min" => "The sharpest mip level used; 0 is the full size.",
        "lod_max" => "The blurriest mip level used.",
        "unnormalized" => "UVs count texels instead of tiles.",
        "compare" => "For shadow presets only; LessEqual is the usual test.",
        "shading" => "Flat shows the facets, Gouraud is the cheapest, Phong the smoothest.",
        "diffuse" => "The surface's colour and opacity.",
        "ambient" => "Tints the light in the shade.",
        "specular" => "The highlight's colour; black turns it off.",
        "shininess" => "Higher is a smaller, brighter highlight.",
        "metallic" => "At 1 the highlight takes the surface's colour, as on metal.",
        "sheen" => "A pale gloss from the ambient light, strongest at a slant.",
        "emissive" => "Light that the surface gives off.",
        "emissive_strength" => "Above 1 glows on an HDR camera.",
        "diffuse_map" => "The picture on the surface.",
        "specular_map" => "Where the surface shines.",
        "metallic_roughness_map" => "A glTF map: green is roughness and blue is metal.",
        "emissive_map" => "Where the surface glows.",
        "occlusion_map" => "Darkens the shade in creases.",
        "occlusion_strength" => "How much the occlusion map darkens; 0 is not at all.",
        "normal_map" => "Fine shape, from a bluish normal map.",
        "bump_map" => "Fine shape, from grey heights.",
        "reflection_map" => "The surroundings that the surface mirrors.",
        "image" => "The picture's file.",
        "sampler" => "The preset that it is read with.",
        "point_sampler" => "Another preset for point lights.",
        "uv_set" => "Which of the mesh's two UV layouts to use.",
        "strength" => "How strongly it tilts the surface; 0 is flat.",
        "flip_green" => "Tick it if bumps look like dents.",
        "depth" => {
            "A distance in world units: a bump map's height, or how far water takes to look deep."
        }
        "projection" => "Cube is six stacked faces; Sphere is a photo of a mirror ball.",
        "reflectivity" => "How much of the colour is reflection.",
        "blur" => "0 is a mirror, 1 fully blurred.",
        "uv" => "Tiling, turning and sliding.",
        "scale" => "How many tiles cover the mesh, across and down.",
        "offset" => "Shifts the picture, in tiles.",
        "rotation" => "Turns the picture, in degrees.",
        "scroll" => "Slides the picture, in tiles a second.",
        "alpha_mode" => "Mask cuts shapes out; Blend is see-through.",
        "transmission" => "How much of what is behind shows through.",
        "unlit" => "Shows the colour as it is, without light.",
        "double_sided" => "Draws the back too.",
        "cull" => "Front is for mirrored meshes.",
        "fog" => "Whether haze covers it.",
        "depth_bias" => "Draws it over another surface in the same place.",
        "lightmap_exposure" => "The brightness of baked light.",
        "shallow" => "The colour and opacity at the shore.",
        "deep" => "The colour and opacity far from the shore.",
        "shore" => "The depth over which the water fades in.",
        "ripples" => "Up to two sliding normal maps.",
        "flow_map" => "Makes a river follow its bends.",
        "waves" => "Up to four waves that lift the surface.",
        "height" => "From the still surface to a crest.",
        "length" => "From crest to crest.",
        "direction" => "The way that it runs, in degrees.",
        "speed" => "How fast it moves.",
        "period" => "Seconds that the picture is carried before it fades.",
        "sky" => "The colour that is mirrored without a reflection map.",
        "fresnel" => "How strongly water mirrors; 1 is real water.",
        "name" => "The tier's name in the menu.",
        "msaa" => "Smooths the edges of shapes; 1 is off.",
        "max_shading" => "Draws Phong materials in a cheaper way.",
        "normal_maps" => "Untick it to leave normal and bump maps out.",
        "shadows" => "How shadows are filtered.",
        "softness" => "Widens a filtered shadow's edge.",
        "map_size" => "Larger gives finer shadows and takes more memory.",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use bevy::reflect::{TypeInfo, Typed};

    use crate::{
        file::schema::{Kind, field_type},
        *,
    };

    fn check(info: &'static TypeInfo) {
        match Kind::of(info) {
            Kind::Optional(inner) | Kind::List(inner) => check(inner),
            Kind::Record(record) => record.iter().for_each(|field| {
                assert!(
                    !super::hint(field.name()).is_empty(),
                    "{} has no hint",
                    field.name()
                );
                check(field_type(field));
            }),
            _ => {}
        }
    }

    #[test]
    fn every_field_in_a_form_has_a_hint() {
        [
            SamplerPreset::type_info(),
            BlinnPhongMaterial::type_info(),
            WaterMaterial::type_info(),
            QualityTier::type_info(),
        ]
        .into_iter()
        .for_each(check);
    }
}
