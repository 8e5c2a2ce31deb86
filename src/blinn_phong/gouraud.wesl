// Lighting at the vertices, with shadows at the pixels.

import bevy_texel::{
    frame::{LANES, frame},
    lighting::{Surface, listed_factors, local_share, sun_share, through_atmosphere},
    reflectance::{Lit, add_light, ball_highlight, blinn_phong, local_light},
};

// Up to four lights are kept apart from the sum, each as its two factors, so that shadows and the
// atmosphere can dim them at each pixel.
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
        var factors = blinn_phong(normal, arriving.xyz, to_viewer, shininess);
        let radius = bitcast<f32>(light.source.w);
        if radius > 0.0 {
            factors.y = ball_highlight(normal, light.position.xyz - position, radius, to_viewer, shininess);
        }
        factors = listed_factors(light.cone, light.source.z != 0u, arriving, factors);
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
            let factors = vec2(dot(from_vertices.shadowed_diffuse, lane), dot(from_vertices.shadowed_specular, lane));
            let is_lit = any(factors > vec2(0.0));
            var color = light.color;
            if light.position.w < 0.0 {
                color *= sun_share(surface, light.source.x, is_lit) * through_atmosphere(light.source.x, surface.position);
            } else {
                color *= local_share(surface, light.source.x, light.source.y != 0u, is_lit);
            }
            lit = add_light(lit, color, factors);
            continuing { i++; break if i >= frame.shadowed_count; }
        }
    }
    return lit;
}
