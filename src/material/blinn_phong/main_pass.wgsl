#import bevy_pbr::{forward_io::Vertex, mesh_view_bindings::view, view_transformations::position_world_to_clip}
#import bevy_texel::{
    bindings as maps,
    bindings::{Coordinates, material, read_map, transformed},
    blinn_phong_surface::{Fragment, base_color, base_normal, coordinates, mapped_normal, side_of},
    lighting,
    mesh,
}
#ifdef GOURAUD
#import bevy_texel::gouraud
#endif
#ifdef LIGHTMAP
#import bevy_pbr::lightmap::lightmap
#endif

struct Varyings {
    @builtin(position) position: vec4<f32>,
    @location(0) offset: vec3<f32>,
    @location(1) @interpolate(flat) instance: vec3<u32>,
    @location(2) normal: vec3<f32>,
    @location(3) uv: vec2<f32>,
#ifdef CENTROID_UVS
    // Under MSAA a pixel's centre may lie outside its triangle, and so in another atlas tile.
    @location(4) @interpolate(perspective, centroid) inner_uv: vec2<f32>,
#endif
#ifdef VERTEX_UVS_B
    @location(5) uv_b: vec2<f32>,
#endif
#ifdef VERTEX_COLORS
    @location(6) color: vec4<f32>,
#endif
#ifdef MESH_TANGENTS
    @location(7) tangent: vec4<f32>,
#endif
#ifdef GOURAUD
    @location(7) diffuse: vec3<f32>,
    @location(8) specular: vec3<f32>,
    @location(9) shadowed_diffuse: vec4<f32>,
    @location(10) shadowed_specular: vec4<f32>,
#ifdef DOUBLE_SIDED
    @location(11) back_diffuse: vec3<f32>,
    @location(12) back_specular: vec3<f32>,
    @location(13) back_shadowed_diffuse: vec4<f32>,
    @location(14) back_shadowed_specular: vec4<f32>,
#endif
#endif
}

@vertex
fn vertex(in: Vertex) -> Varyings {
#ifdef MORPH_TARGETS
    let placed = mesh::place(in, in.instance_index, in.index);
#else
    let placed = mesh::place(in, in.instance_index, 0u);
#endif
    var out: Varyings;
    out.position = position_world_to_clip(placed.position);
    out.offset = placed.position - view.world_position;
    out.instance = placed.instance;
    out.normal = placed.normal;
#ifdef VERTEX_UVS_A
    out.uv = in.uv;
#endif
    out.uv = transformed(material.uv, out.uv);
#ifdef CENTROID_UVS
    out.inner_uv = out.uv;
#endif
#ifdef VERTEX_UVS_B
    out.uv_b = in.uv_b;
#endif
#ifdef VERTEX_COLORS
    out.color = in.color;
#endif
#ifdef MESH_TANGENTS
    out.tangent = placed.tangent;
#endif
#ifdef GOURAUD
    let to_viewer = lighting::direction_to_viewer(out.offset);
    let front = gouraud::light_vertex(placed.position, placed.normal, to_viewer, material.shininess);
    out.diffuse = front.diffuse;
    out.specular = front.specular;
    out.shadowed_diffuse = front.shadowed_diffuse;
    out.shadowed_specular = front.shadowed_specular;
#ifdef DOUBLE_SIDED
    let back = gouraud::light_vertex(placed.position, -placed.normal, to_viewer, material.shininess);
    out.back_diffuse = back.diffuse;
    out.back_specular = back.specular;
    out.back_shadowed_diffuse = back.shadowed_diffuse;
    out.back_shadowed_specular = back.shadowed_specular;
#endif
#endif
    return out;
}

fn fragment_of(in: Varyings, is_front: bool) -> Fragment {
    let first = Coordinates(in.uv, in.uv);
    let to_viewer = lighting::direction_to_viewer(in.offset);
    var out = Fragment(in.offset, to_viewer, in.normal, vec4(0.0), first, first, vec4(1.0), side_of(is_front, in.instance.x));
#ifdef CENTROID_UVS
    out.first.uv = in.inner_uv;
#endif
#ifdef VERTEX_UVS_B
    let uv_b = transformed(material.uv, in.uv_b);
    out.second = Coordinates(uv_b, uv_b);
#endif
#ifdef VERTEX_COLORS
    out.color = in.color;
#endif
#ifdef MESH_TANGENTS
    out.tangent = in.tangent;
#endif
    return out;
}

fn shade(in: Varyings, here: Fragment, given: lighting::Surface, base: vec4<f32>) -> vec3<f32> {
    var surface = given;
    var diffuse = base.rgb;
    var specular = material.specular;
#ifdef SPECULAR_MAP
    specular *= read_map(maps::specular_map, maps::specular_sampler, coordinates(here, #{SPECULAR_MAP}u), #{SPECULAR_MAP}u, material.maps[1]).rgb;
#endif
    let surroundings = material.ambient * lighting::ambient_light(surface.pixel);
    var ambient = diffuse;
    // The square of a glTF roughness is the width of the highlight.
    var width = sqrt(2.0 / (surface.shininess + 2.0));
#ifdef METALLIC
    var metallic = material.metallic;
#ifdef METALLIC_ROUGHNESS_MAP
    let packed = read_map(maps::specular_map, maps::specular_sampler, coordinates(here, #{METALLIC_ROUGHNESS_MAP}u), #{METALLIC_ROUGHNESS_MAP}u, material.maps[1]);
    metallic *= packed.b;
    width = max(width * packed.g * packed.g, 0.0156);
    surface.shininess = 2.0 / (width * width) - 2.0;
#endif
    // A smooth metal mirrors all the ambient light; a rough one spreads its highlight's energy.
    let albedo = 1.0 - 0.5476 * sqrt(width);
    specular = mix(specular, diffuse / albedo, metallic);
    ambient *= mix(1.0, albedo / lighting::AMBIENT_SHARE, metallic);
    diffuse *= 1.0 - metallic;
#endif

#ifdef GOURAUD
    var from_vertices = gouraud::VertexLight(in.diffuse, in.specular, in.shadowed_diffuse, in.shadowed_specular);
#ifdef DOUBLE_SIDED
    if here.side < 0.0 {
        from_vertices = gouraud::VertexLight(in.back_diffuse, in.back_specular, in.back_shadowed_diffuse, in.back_shadowed_specular);
    }
#endif
    var lit = gouraud::shadow_pixel(from_vertices, surface);
#else
    var lit = lighting::direct_light(surface);
#endif
#ifdef LIGHTMAP
#ifdef VERTEX_UVS_B
    lit.diffuse += lightmap(in.uv_b, material.lightmap_exposure, in.instance.y);
#endif
#endif

#ifdef SHEEN
    let gloss = 1.0 - sqrt(width);
    let grazing = exp2(-9.28 * saturate(dot(surface.normal, surface.to_viewer)));
    ambient += material.sheen / lighting::AMBIENT_SHARE * (gloss * min(gloss * gloss, grazing) + material.specular * (0.45 + 0.55 * gloss));
#endif
    ambient *= surroundings;
#ifdef OCCLUSION_MAP
    let open = read_map(maps::occlusion_map, maps::occlusion_sampler, coordinates(here, #{OCCLUSION_MAP}u), #{OCCLUSION_MAP}u, material.maps[3]).r;
    ambient *= mix(1.0, open, material.occlusion_strength);
#endif
    var color = (ambient + diffuse * lit.diffuse + specular * lit.specular) * view.exposure;
#ifdef REFLECTION
    color = mix(color, maps::read_reflection(reflect(-surface.to_viewer, surface.normal)), material.reflectivity);
#endif
    var emissive = material.emissive;
#ifdef EMISSIVE_MAP
    emissive *= read_map(maps::emissive_map, maps::emissive_sampler, coordinates(here, #{EMISSIVE_MAP}u), #{EMISSIVE_MAP}u, material.maps[2]).rgb;
#endif
    return color + emissive;
}

@fragment
fn fragment(in: Varyings, @builtin(front_facing) is_front: bool) -> @location(0) vec4<f32> {
    mesh::begin_fragment(in.instance);
    let here = fragment_of(in, is_front);
    var color = base_color(here);
    let base = base_normal(here);
    let normal = mapped_normal(here, base);
#ifdef ALPHA_MASK
    let cut_out = color.a < material.cutoff;
#else
    let cut_out = false;
#endif
#ifndef ALPHA_BLEND
    color.a = 1.0;
#endif

    let position = in.offset + view.world_position;
    // What is cut out needs no shadow lookups.
    let flags = select(in.instance.x, 0u, cut_out);
    let surface = lighting::Surface(position, in.position.xy, normal, base * here.side, here.to_viewer, material.shininess, flags);
#ifndef UNLIT
    color = vec4(shade(in, here, surface, color), color.a);
#endif
    color = lighting::finish(color, surface);

#ifdef ALPHA_PREMULTIPLIED
    color *= material.opacity;
#else ifdef PREMULTIPLY_ALPHA
    color = vec4(color.rgb, 1.0) * (color.a * material.opacity);
#else ifdef TRANSMISSION
    color.a *= material.opacity;
#endif
#ifdef ALPHA_ADD
    color.a = 0.0;
#endif
#ifdef DEBUG_VIEWS
    color = mesh::debug_color(color, in.position.xy, normal, in.uv);
#endif
    return mesh::end_fragment(in.position, in.instance, color, cut_out);
}
