// Lighting at the vertices, with shadows at the pixels.
#define_import_path bevy_texel::gouraud

#import bevy_texel::{
    frame::{LANES, frame},
    lighting::{Surface, listed_factors, receives_shadows, sun_shadow},
    reflectance::{Lit, add_light, local_light},
    shadows::local_shadow,
}

// Up to four shadowed lights are kept apart from the sum, each as its two factors.
struct VertexLight {
    diffuse: vec3<f32>,
    specular: vec3<f32>,
    shadowed_diffuse: vec4<f32>,
    shadowed_specular: vec4<f32>,
}

fn light_vertex(position: vec3<f32>, normal: vec3<f32>, to_viewer: vec3<f32>, shininess: f32) -> VertexLight {
    var out = VertexLight(vec3(0.0), vec3(0.0), vec4(0.0), vec4(0.0));
    for (var i = 0u; i < frame.light_count; i++) {
        let light = frame.lights[i];
        var arriving = vec4(light.position.xyz, 1.0);
        if light.position.w >= 0.0 {
            arriving = local_light(position, light.position.xyz, light.position.w);
        }
        let factors = listed_factors(light, arriving, normal, to_viewer, shininess);
        let lane = vec4<f32>(vec4(light.lane) == vec4(0u, 1u, 2u, 3u));
        let summed = light.color * f32(light.lane == LANES);
        out.diffuse += summed * factors.x;
        out.specular += summed * factors.y;
        out.shadowed_diffuse += lane * factors.x;
        out.shadowed_specular += lane * factors.y;
    }
    return out;
}

fn shadow_pixel(from_vertices: VertexLight, surface: Surface) -> Lit {
    var lit = Lit(from_vertices.diffuse, from_vertices.specular);
    if frame.shadowed_count > 0u {
        var i = 0u;
        loop {
            let light = frame.lights[i];
            let lane = vec4<f32>(vec4(i) == vec4(0u, 1u, 2u, 3u));
            var factors = vec2(dot(from_vertices.shadowed_diffuse, lane), dot(from_vertices.shadowed_specular, lane));
            if any(factors > vec2(0.0)) && receives_shadows(surface) {
                if light.position.w < 0.0 {
                    factors *= sun_shadow(surface, light.source.x);
                } else {
                    factors *= local_shadow(light.source.x, light.source.y != 0u, surface.position, surface.base_normal, surface.pixel);
                }
            }
            lit = add_light(lit, light.color, factors);
            continuing { i++; break if i >= frame.shadowed_count; }
        }
    }
    return lit;
}
